//! Finds the neighbouring chains that can keep whole images on chip, and so share one pass.

use super::chain::Chain;
use super::loops::LineTransform;
use super::uses::Uses;
use crate::engine::native::{ImageDesign, LineWork, Planner};
use crate::graph::{ArrayGraph, NodeId, NodeOp, other_factor};

/// A pass over images must promise this share of the time of separate passes.
pub(super) const WORTHWHILE: f64 = 0.9;

/// Its transforms, if it does nothing else but element-wise work.
fn plain_line(graph: &ArrayGraph, chain: &Chain) -> Option<LineTransform> {
    let is_transform = |&link: &NodeId| matches!(graph[link].op, NodeOp::Transform { .. });
    let is_plain = chain.reductions.is_empty()
        && chain.regrouping.is_none()
        && chain.links.iter().all(is_transform);
    chain.line.filter(|line| is_plain && line.part_of.is_none())
}

/// The first axis of the images that two chains would share, if the result of the first goes only to the second,
/// element by element.
pub(super) fn joint(
    graph: &ArrayGraph,
    uses: &Uses,
    [first, second]: [&Chain; 2],
) -> Option<usize> {
    let (before, after) = plain_line(graph, first).zip(plain_line(graph, second))?;
    let (last, next) = (*first.links.last()?, second.links[0]);
    let is_direct = uses.readers_of(last) == [next]
        && uses.of[&next].only_read(last)?.is_identity
        && graph[last].element == graph.type_of(&graph[next].operands)
        && graph[last].element.complex
        && first.tail().stores.is_empty()
        && second.stages[0].stores.is_empty();
    is_direct.then_some(before.along.axis.min(after.along.axis))
}

/// A run of chains that is one pass.
pub(super) struct Images {
    pub chains: usize,
    pub first_axis: usize,
    pub design: ImageDesign,
}

pub(super) fn work_of<'a>(graph: &'a ArrayGraph, chain: &'a Chain) -> Option<LineWork<'a>> {
    let (LineTransform { along, is_real, .. }, last) =
        (plain_line(graph, chain)?, *chain.links.last()?);
    let direction = |&link: &NodeId| match graph[link].op {
        NodeOp::Transform { direction, .. } => direction,
        _ => unreachable!("it is plain"),
    };
    let ends = [
        (&chain.stages[0].shape[..], graph[chain.links[0]].operands.len() == 2),
        (&chain.tail().shape[..], graph[last].element.complex),
    ];
    Some(LineWork {
        label: along.axis,
        len: along.len,
        is_real,
        directions: chain.links.iter().map(direction).collect(),
        ends,
        operations: chain.stages.iter().map(|stage| stage.size).sum(),
        layers: 1,
    })
}

/// Whether each of their transforms takes the one before as it is, but for the middle one, which takes its product with
/// an array that the batch shares.
fn only_multiplies(graph: &ArrayGraph, chains: &[&Chain]) -> bool {
    let links = Vec::from_iter(chains.iter().flat_map(|it| it.links.iter().copied()));
    let follows = |at: usize| {
        let (before, operand) = (links[at - 1], &graph[links[at]].operands);
        match at == links.len() / 2 {
            true => other_factor(graph, operand, before)
                .is_some_and(|it| graph[it].count() < graph[before].count()),
            false => graph.whole_of(operand) == Some(before),
        }
    };
    let middle = chains[chains.len() / 2];
    middle.stages.iter().all(|it| it.stores.is_empty()) && (1..links.len()).all(follows)
}

/// The longest run at the start of `chains` that is best done as one pass over images. A single chain of short rows
/// can be one too.
pub(super) fn images_at(
    graph: &ArrayGraph,
    uses: &Uses,
    planner: &Planner,
    chains: &[&Chain],
) -> Option<Images> {
    let mut work = vec![work_of(graph, chains[0])?];
    for (at, pair) in chains.windows(2).enumerate() {
        // A phase must not read what another has written to memory.
        let earlier =
            Vec::from_iter(chains[..=at].iter().flat_map(|it| it.members()).map(|(id, ..)| id));
        let reads = pair[1].members().flat_map(|(id, ..)| &uses.of[&id].reads);
        let is_joined = joint(graph, uses, [pair[0], pair[1]]).is_some()
            && reads.filter(|read| earlier.contains(&read.whole)).count() == 1;
        let Some(next) = work_of(graph, pair[1]).filter(|_| is_joined) else { break };
        work.push(next);
    }
    (1..=work.len()).rev().find_map(|count| {
        let (work, first_axis) = (&work[..count], work[..count].iter().map(|it| it.label).min()?);
        let paired = only_multiplies(graph, &chains[..count])
            .then(|| planner.paired_design(first_axis, work));
        let designs = [paired.flatten(), planner.image_design(first_axis, work)];
        let design = designs.into_iter().flatten().min_by(|a, b| a.cost().total_cmp(&b.cost()))?;
        let apart: f64 = work.iter().map(|it| planner.line_cost(it)).sum();
        (design.cost() < WORTHWHILE * apart).then_some(Images { chains: count, first_axis, design })
    })
}
