//! Splits each transform into one for each axis. Those commute, so they are ordered to start along the axis where
//! the transform before them ended, which lets one pass do both.

use super::usage::Usage;
use crate::graph::{ArrayGraph, AxisTransform, Direction, NodeId, NodeOp};
use rustc_hash::FxHashMap;

/// The last transform that `id`, which is one too, reads element by element.
fn predecessor(graph: &ArrayGraph, id: NodeId) -> Option<NodeId> {
    let is_alike = |&other: &NodeId| {
        matches!(graph[other].op, NodeOp::Transform { .. })
            && graph[other].level() == graph[id].level()
    };
    Usage::nearby(graph, &graph[id].operands)?.in_line().filter(is_alike).max()
}

pub(super) fn by_axes(graph: &ArrayGraph) -> ArrayGraph {
    let is_needed = graph.needed();
    let is_transform =
        |id: &NodeId| is_needed[*id] && matches!(graph[*id].op, NodeOp::Transform { .. });
    let links = (0..graph.nodes.len())
        .filter(is_transform)
        .filter_map(|id| Some((id, predecessor(graph, id)?)));
    let before = FxHashMap::from_iter(links);
    let mut after = FxHashMap::<NodeId, NodeId>::default();
    for (&id, &earlier) in &before {
        after.entry(earlier).and_modify(|first| *first = id.min(*first)).or_insert(id);
    }
    let mut orders = FxHashMap::<NodeId, Vec<AxisTransform>>::default();
    graph.rewritten(|new, id, op| {
        let NodeOp::Transform { mut operand, axes, direction, is_real, mut screen } = op else {
            return new.graph.add(op);
        };
        let halved = axes.last().copied().filter(|_| is_real);
        let mut order = axes[..axes.len() - usize::from(is_real)].to_vec();
        // With nothing to meet, a transform starts with its rows. A filter has its rows in the middle, unless
        // they are real. Either way, the passes that keep axis 0 apart are neighbours, and can go in chunks.
        order.sort_by_key(|it| it.axis);
        if is_real || !after.contains_key(&id) {
            order.reverse();
        }
        let earlier = before.get(&id).map_or(&[][..], |earlier| &orders[earlier]);
        order.sort_by_key(|it| {
            earlier.iter().rev().position(|own| own.axis == it.axis).unwrap_or(usize::MAX)
        });
        let is_joined = halved.is_none_or(|_| direction == Direction::Inverse)
            && earlier.last().zip(order.first()).is_some_and(|(a, b)| a == b);
        if let Some(NodeOp::Transform { axes: later, is_real, .. }) =
            after.get(&id).map(|&it| &graph[it].op)
        {
            let free = &mut order[usize::from(is_joined)..];
            let later = &later[..later.len() - usize::from(*is_real)];
            if let Some(at) = free.iter().rposition(|it| later.contains(it)) {
                free[at..].rotate_left(1);
            }
        }
        let place = if direction == Direction::Forward { 0 } else { order.len() };
        order.splice(place..place, halved);

        let mut whole = 0;
        for &axis in &order {
            let (axes, is_real) = ([axis].into_iter().collect(), Some(axis) == halved);
            whole = new.graph.add(NodeOp::Transform {
                operand,
                axes,
                direction,
                is_real,
                screen: screen.take(),
            });
            operand = new.graph.parts_of(whole);
        }
        orders.insert(id, order);
        whole
    })
}
