//! Some sums can be part of a transform's pass, and are otherwise best done as element-wise work. The graph has
//! both ways, and this takes one.

use crate::graph::{ArrayGraph, NodeOp};

pub(super) fn has_choices(graph: &ArrayGraph) -> bool {
    graph.nodes.iter().any(|node| matches!(node.op, NodeOp::Either { .. }))
}

pub(super) fn chosen(graph: &ArrayGraph, is_fused: impl Fn(usize) -> bool) -> ArrayGraph {
    let chosen = graph.rewritten(|new, _, op| match op {
        NodeOp::Either { fused, tag, .. } if is_fused(tag) => fused,
        NodeOp::Either { plain, .. } => plain,
        op => new.graph.add(op),
    });
    chosen.rewritten(|new, _, op| new.graph.add(op))
}
