//! Does a real transform again for an inverse that follows it, where other work needs its spectrum too.
//!
//! The inverse then has its spectrum on chip. Storing that and reading it back takes longer than a second transform of
//! what is no larger, and gradients have many such spectra.

use super::loops::{Engine, LineTransform};
use super::usage::Usage;
use crate::graph::Direction::{Forward, Inverse};
use crate::graph::{ArrayGraph, Index, NodeId, NodeOp, Reindex};
use rustc_hash::FxHashMap;

/// What the work before a transform may take, if it is to be done again.
const LARGEST_OPERAND: usize = 48;

/// The forward transform that an inverse could follow in its pass, if that is cheap to do again.
fn cheap_source(graph: &ArrayGraph, inverse: NodeId, engine: &mut Engine) -> Option<NodeId> {
    let line =
        engine.line_transform(graph, inverse).filter(|it| it.is_real && it.direction == Inverse)?;
    let is_forward = |&id: &NodeId| {
        engine.line_transform(graph, id) == Some(LineTransform { direction: Forward, ..line })
            && matches!(graph[id].op, NodeOp::Transform { screen: None, .. })
            && graph[id].level() == graph[inverse].level()
    };
    let source =
        Usage::nearby(graph, &graph[inverse].operands)?.in_line().filter(is_forward).max()?;
    let Usage { reads, size } = Usage::nearby(graph, &graph[source].operands)?;
    let bytes = |id: NodeId| graph[id].count() * graph[id].element.bytes();
    let is_cheap = size <= LARGEST_OPERAND
        && reads.iter().map(|read| bytes(read.whole)).sum::<usize>() <= bytes(source);
    (is_cheap && engine.stays_on_chip(line, &graph[source].shape)).then_some(source)
}

/// A scalar node as it is where some nodes have been replaced by their `copies`. It has been measured, so it is not deep.
fn redirected(
    graph: &mut ArrayGraph,
    id: NodeId,
    copies: &mut FxHashMap<NodeId, NodeId>,
) -> NodeId {
    if let Some(&copy) = copies.get(&id).or(graph[id].op.is_whole().then_some(&id)) {
        return copy;
    }
    let mut op = graph[id].op.clone();
    op.visit_operands(&mut |operand| *operand = redirected(graph, *operand, copies));
    let copy = graph.add(op);
    copies.insert(id, copy);
    copy
}

pub(super) fn recomputed(graph: ArrayGraph, engine: &mut Engine) -> ArrayGraph {
    let sources =
        (0..graph.nodes.len()).filter_map(|id| Some((id, cheap_source(&graph, id, engine)?)));
    let mut sources = FxHashMap::from_iter(sources);
    if sources.is_empty() {
        return graph;
    }
    // For each node, one whole node or result that takes it, and whether there is another.
    let (mut takers, is_needed) = (vec![(None, false); graph.nodes.len()], graph.needed());
    graph.results.iter().flatten().for_each(|&part| takers[part].0 = Some(graph.nodes.len()));
    for (id, node) in graph.nodes.iter().enumerate().rev().filter(|(id, _)| is_needed[*id]) {
        let (taker, are_several) = if node.op.is_whole() { (Some(id), false) } else { takers[id] };
        for &operand in &node.operands {
            let (known, were_several) = takers[operand];
            takers[operand] =
                (taker, are_several || were_several || known.is_some_and(|it| Some(it) != taker));
        }
    }
    sources.retain(|_, source| takers[*source].1);
    let mut latest = FxHashMap::default();
    graph.rewritten(|new, id, mut op| {
        if let Some(&source) = sources.get(&id) {
            let (source, graph) = (new.parts(&[source])[0], &mut new.graph);
            // Equal nodes are one, so each copy reads through one more view that changes nothing.
            let mut again = graph[*latest.get(&source).unwrap_or(&source)].op.clone();
            again.visit_operands(&mut |part| {
                let (indices, shape) =
                    (Index::identity(&graph[*part].shape), graph[*part].shape.clone());
                *part =
                    graph.add(NodeOp::View(*part, Reindex { shape, indices, pads: false }.into()));
            });
            let mut copies = FxHashMap::from_iter([(source, graph.add(again))]);
            latest.insert(source, copies[&source]);
            op.visit_operands(&mut |part| *part = redirected(graph, *part, &mut copies));
        }
        new.graph.add(op)
    })
}
