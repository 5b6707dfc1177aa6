//! Splits each transform into one for each axis. Those commute, so they are ordered to start along the axis where
//! the transform before them ended, which lets one pass do both.

use super::loops::format_of;
use super::usage::Usage;
use super::views::layered_axis;
use crate::codegen::Operation;
use crate::engine::native::Hardware;
use crate::graph::{
    ArrayGraph, AxisTransform, Direction, Ends, FIXED_LEVEL, NodeId, NodeOp, Parts, converted,
    with_constant,
};
use crate::shape::{Format, Primitive};
use rustc_hash::{FxHashMap, FxHashSet};

/// The last transform that `id`, which is one too, reads element by element.
fn predecessor(graph: &ArrayGraph, id: NodeId) -> Option<NodeId> {
    let is_alike = |&other: &NodeId| {
        matches!(graph[other].op, NodeOp::Transform { .. })
            && graph[other].level() == graph[id].level()
    };
    Usage::nearby(graph, &graph[id].operands)?.in_line().filter(is_alike).max()
}

/// The transforms whose results are taken apart into layers, at once or after some element-wise work.
fn layered(graph: &ArrayGraph) -> FxHashSet<NodeId> {
    let (mut sources, mut layered) = (Vec::<Option<NodeId>>::new(), FxHashSet::default());
    for (id, node) in graph.nodes.iter().enumerate() {
        let latest = node.operands.iter().filter_map(|&it| sources[it]).max();
        sources.push(match &node.op {
            NodeOp::Transform { .. } => Some(id),
            NodeOp::Part { .. } | NodeOp::Apply(..) => {
                latest.filter(|&it| graph[it].shape == node.shape)
            }
            NodeOp::View(of, view) => {
                let takes_layer =
                    |_: &_| layered_axis(&view.indices, &view.shape, &graph[*of].shape).is_some();
                layered.extend(sources[*of].filter(takes_layer));
                None
            }
            _ => None,
        });
    }
    layered
}

/// Whether only one image of an array's last two axes fits on a multiprocessor. No other block then hides the short reads
/// of a pass that starts along rows.
fn fills_a_multiprocessor(graph: &ArrayGraph, id: NodeId, hardware: &Hardware) -> bool {
    let [.., rows, len] = graph[id].shape[..] else { return false };
    let bytes = rows * len * format_of(graph, id).computed().bytes(true);
    2 * bytes > hardware.shared_per_multiprocessor && bytes <= hardware.shared_per_block
}

pub(super) fn by_axes(graph: &ArrayGraph, hardware: &Hardware) -> ArrayGraph {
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
    let layered = layered(graph);
    let mut orders = FxHashMap::<NodeId, Vec<AxisTransform>>::default();
    let mut results = FxHashMap::<NodeId, Parts>::default();
    graph.rewritten(|new, id, op| {
        let NodeOp::Transform { operand, axes, direction, is_real, screen, ends, .. } = op else {
            return match graph[id].op {
                NodeOp::Part { whole, part } if results.contains_key(&whole) => {
                    results[&whole][part]
                }
                _ => new.graph.add(op),
            };
        };
        let halved = axes.last().copied().filter(|_| is_real);
        let mut order = axes[..axes.len() - usize::from(is_real)].to_vec();
        order.retain(|it| it.len > 1);
        // With nothing to meet, a transform starts with its rows. A filter has its rows in the middle, unless
        // they are real. Either way, the passes that keep axis 0 apart are neighbours, and can go in chunks.
        // Layers are combined on chip only after a transform of their rows, so that comes last.
        order.sort_by_key(|it| it.axis);
        let starts_with_rows = match after.get(&id) {
            _ if is_real => direction == Direction::Forward,
            Some(later) => layered.contains(later),
            None => !layered.contains(&id) && !fills_a_multiprocessor(graph, id, hardware),
        };
        if starts_with_rows {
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

        let (element, mut taken) =
            (new.graph.type_of(&operand), new.graph.shape_of(&operand).to_vec());
        for it in &axes {
            let is_half = Some(*it) == halved && direction == Direction::Inverse;
            taken[it.axis] = taken[it.axis].min(if is_half { it.len / 2 + 1 } else { it.len });
        }
        let operand = new.graph.resized(&operand, &taken);
        let steps = Steps { order: &order, halved, direction, screen, ends: ends.as_deref() };
        let result = steps.add(&mut new.graph, &operand, format_of(graph, id));
        let result = converted(&mut new.graph, &result, element.primitive);
        orders.insert(id, order);
        results.entry(id).or_insert(result)[0]
    })
}

/// A transform whose axes have their order.
struct Steps<'a> {
    order: &'a [AxisTransform],
    halved: Option<AxisTransform>,
    direction: Direction,
    screen: Option<usize>,
    ends: Option<&'a Ends>,
}

impl Steps<'_> {
    fn add(self, graph: &mut ArrayGraph, operand: &[NodeId], format: Format) -> Parts {
        let Self { order, halved, direction, mut screen, ends } = self;
        let mut operand = converted(graph, operand, Primitive::Float(format.computed()));
        for (at, &along) in order.iter().enumerate() {
            let (axes, is_real) = ([along].into_iter().collect(), Some(along) == halved);
            let screen = screen.take();
            operand = graph.add_whole(NodeOp::Transform {
                operand,
                axes,
                direction,
                is_real,
                screen,
                ends: None,
                part_of: None,
            });
            // What is cut off is neither written nor transformed again.
            let mut kept = graph.shape_of(&operand).to_vec();
            if let Some(ends) = ends.filter(|it| it.shape[along.axis] < kept[along.axis]) {
                kept[along.axis] = ends.shape[along.axis];
                operand = graph.resized(&operand, &kept);
                if at + 1 < order.len() {
                    operand = graph.add_whole(NodeOp::Stored {
                        value: operand,
                        level: FIXED_LEVEL,
                        tag: 0,
                    });
                }
            }
        }
        match ends.map(|it| f64::from_bits(it.scale)).filter(|&scale| scale != 1.0) {
            Some(scale) => with_constant(graph, &operand, Operation::Mul, scale),
            None => operand,
        }
    }
}
