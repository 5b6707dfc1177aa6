//! Finds the loops that stay on chip, and turns others so that a round ends after its first transform.
//!
//! A round that ends with an inverse along rows, where the next begins with a transform along rows, would
//! write the rows only to read them again. Turned, the loop carries the transformed rows, and one pass does both.

use super::usage::Usage;
use crate::engine::native::Planner;
use crate::engine::options::Form;
use crate::engine::recipe::Method;
use crate::error::Result;
use crate::graph::{
    ArrayGraph, AxisTransform, Direction, Loop, LoopVariable, NodeId, NodeOp, Parts,
};
use crate::shape::{Format, is_along_memory};
use rustc_hash::FxHashMap;

/// A pass repeats a formula for each of a thread's elements, so a larger one would compile for long.
pub(super) const LARGEST_STAGE: usize = 300;
pub(super) const LARGEST_PASS: usize = 2 * LARGEST_STAGE;
pub(super) const MOST_LINKS: usize = 6;

/// A transform along one axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct LineTransform {
    pub along: AxisTransform,
    pub direction: Direction,
    pub is_real: bool,
    pub format: Format,
    pub part_of: Option<usize>,
}

pub(super) fn format_of(graph: &ArrayGraph, id: NodeId) -> Format {
    graph[id].element.format()
}

/// What the scheduler asks of the engine that will do its transforms.
pub(super) struct Engine {
    pub method: Method,
    /// For `f32` and for `f64`. They remember their answers.
    planners: [Planner; 2],
    /// The tags of the sums that have found no pass to join.
    pub unfused: Vec<usize>,
}

impl Engine {
    pub fn new(method: Method) -> Self {
        let planner = |format| Planner::new(method.hardware, 0, format);
        Self { method, planners: [Format::F32, Format::F64].map(planner), unfused: Vec::new() }
    }

    /// What a node does, if it is a transform in a pass.
    pub fn line_transform(&self, graph: &ArrayGraph, id: NodeId) -> Option<LineTransform> {
        let NodeOp::Transform { ref axes, direction, is_real, part_of, .. } = graph[id].op else {
            return None;
        };
        let format = format_of(graph, id);
        (self.method.form == Form::Generated).then(|| LineTransform {
            along: axes[0],
            direction,
            is_real,
            format,
            part_of,
        })
    }

    /// Whether several such transforms of an array of this shape can be one pass.
    pub fn stays_on_chip(&mut self, transform: LineTransform, shape: &[usize]) -> bool {
        let LineTransform { along: AxisTransform { axis, len }, is_real, format, .. } = transform;
        let strided = !is_along_memory(axis, shape);
        self.planners[usize::from(format == Format::F64)].chains_on_chip(len, is_real, strided)
    }

    /// The length of the first part, if a real filter of this length could be split so that it takes three passes.
    pub fn real_split(
        &mut self,
        LineTransform { along, format, .. }: LineTransform,
    ) -> Option<usize> {
        self.planners[usize::from(format == Format::F64)].real_split(along.len)
    }

    /// The smooth length that is cheapest for a filter of an array of this shape to pad an axis to.
    pub fn padded_len(
        &mut self,
        along: AxisTransform,
        format: Format,
        shape: &[usize],
    ) -> Result<usize> {
        let strided = !is_along_memory(along.axis, shape);
        self.planners[usize::from(format == Format::F64)].padded_len(2 * along.len, strided)
    }

    /// Whether a pass of this many such transforms could add up its lines.
    pub fn can_sum(&mut self, transform: LineTransform, links: usize, shape: &[usize]) -> bool {
        let LineTransform {
            along: AxisTransform { axis, len }, is_real, direction, format, ..
        } = transform;
        self.stays_on_chip(transform, shape)
            || (links == 1
                && is_along_memory(axis, shape)
                && self.planners[usize::from(format == Format::F64)]
                    .transforms_on_chip(len, is_real, direction))
    }

    /// The transforms of a loop's body in order, if one pass can do the whole loop.
    pub fn loop_on_chip(&mut self, graph: &ArrayGraph, of_loop: &Loop) -> Option<Vec<NodeId>> {
        let [LoopVariable { state, next, .. }] = &of_loop.variables[..] else { return None };
        let (mut transforms, mut roots, mut size) = (Vec::new(), &next[..], 0);
        loop {
            let usage = Usage::nearby(graph, roots).filter(|it| it.size <= LARGEST_STAGE)?;
            let mut own =
                usage.reads.iter().filter(|read| graph[read.whole].level() == of_loop.level);
            let read = own.next().filter(|read| read.is_identity && own.next().is_none())?;
            size += usage.size;
            if read.whole == *state {
                break;
            }
            self.line_transform(graph, read.whole).filter(|_| transforms.len() < MOST_LINKS)?;
            transforms.insert(0, read.whole);
            roots = &graph[read.whole].operands;
        }
        let (first, state) = (self.line_transform(graph, *transforms.first()?)?, &graph[*state]);
        let is_alike = |&id: &NodeId| {
            let own = self.line_transform(graph, id);
            own.is_some_and(|own| {
                own == LineTransform { direction: own.direction, is_real: false, ..first }
            }) && (&graph[id].shape, graph[id].element) == (&state.shape, state.element)
        };
        let fits =
            size <= LARGEST_PASS && transforms.len() % 2 == 0 && transforms.iter().all(is_alike);
        (fits && self.stays_on_chip(first, &state.shape)).then_some(transforms)
    }

    /// The body's transform that would meet one at the end of the round before.
    fn head_of(&mut self, graph: &ArrayGraph, of_loop: &Loop) -> Option<NodeId> {
        let Loop { level, variables, .. } = of_loop;
        let body = graph.reachable(variables.iter().flat_map(|it| it.next.clone()), *level);
        if body.iter().any(|&id| matches!(graph[id].op, NodeOp::Loop(_))) {
            return None;
        }
        let tails_of = |state: NodeId| {
            let variable = variables.iter().find(|it| it.state == state)?;
            Some(Vec::from_iter(Usage::nearby(graph, &variable.next)?.in_line()))
        };
        body.into_iter().find(|&id| {
            let Some(head) = self.line_transform(graph, id) else { return false };
            let Some(usage) = Usage::nearby(graph, &graph[id].operands) else { return false };
            let mut own =
                usage.reads.iter().map(|read| &graph[read.whole]).filter(|it| it.level() == *level);
            let meets = |tail: NodeId| {
                let turned =
                    |tail: LineTransform| LineTransform { direction: head.direction, ..tail };
                graph[tail].level() == *level
                    && self.line_transform(graph, tail).map(turned) == Some(head)
            };
            own.all(|node| matches!(node.op, NodeOp::State { .. }))
                && usage.in_line().filter_map(tails_of).flatten().any(meets)
                && self.stays_on_chip(head, &graph[id].shape)
        })
    }
}

/// Copies the nodes at `level` that `roots` need, with other arrays in the places of some whole nodes.
fn instantiate(
    graph: &mut ArrayGraph,
    roots: &[Parts],
    level: u32,
    replaced: &FxHashMap<NodeId, Parts>,
) -> Vec<Parts> {
    let (body, mut copies) =
        (graph.reachable(roots.iter().flatten().copied(), level), FxHashMap::default());
    for &id in &body {
        let copy = match graph[id].op.clone() {
            NodeOp::Part { whole, part } if replaced.contains_key(&whole) => replaced[&whole][part],
            mut op => {
                op.visit_operands(&mut |operand| {
                    *operand = *copies.get(operand).unwrap_or(operand)
                });
                graph.add(op)
            }
        };
        copies.insert(id, copy);
    }
    let copy = |id: &NodeId| *copies.get(id).unwrap_or(id);
    let pairs = graph.pairs.iter().rev().take_while(|[re, im]| body.first() <= Some(re.max(im)));
    let pairs = pairs.filter(|pair| pair.iter().any(|part| copies.contains_key(part)));
    let pairs = Vec::from_iter(pairs.map(|pair| pair.each_ref().map(copy)));
    graph.pairs.extend(pairs.into_iter().rev());
    roots.iter().map(|parts| parts.iter().map(copy).collect()).collect()
}

/// Adds the loop that also carries `head`, and returns the final value of each of the old loop's states.
fn turn(graph: &mut ArrayGraph, old: &Loop, head: NodeId) -> FxHashMap<NodeId, Parts> {
    let Loop { count, level, ref variables } = *old;
    let wholes = Vec::from_iter(variables.iter().map(|it| it.state).chain([head]));
    let named =
        |values: &[Parts]| FxHashMap::from_iter(wholes.iter().copied().zip(values.to_vec()));
    let (nexts, head_parts) =
        (Vec::from_iter(variables.iter().map(|it| it.next.clone())), graph.parts_of(head));
    let with_head = |graph: &mut ArrayGraph, mut values: Vec<Parts>| {
        let replaced = named(&values);
        values.extend(instantiate(graph, std::slice::from_ref(&head_parts), level, &replaced));
        values
    };

    let initial = with_head(graph, variables.iter().map(|it| it.initial.clone()).collect());
    let new_state = |&whole: &NodeId| {
        let (element, shape) = (graph[whole].element, graph[whole].shape.clone());
        graph.add(NodeOp::State { element, shape, level, tag: graph.new_tag() })
    };
    let states = Vec::from_iter(wholes.iter().map(new_state));
    let current = Vec::from_iter(states.iter().map(|&state| graph.parts_of(state)));
    let next = instantiate(graph, &nexts, level, &named(&current));
    let values = initial.into_iter().zip(with_head(graph, next));
    let variables = states.iter().zip(values).map(|(&state, (initial, next))| LoopVariable {
        state,
        initial,
        next,
    });
    let of_loop = graph
        .add(NodeOp::Loop(Loop { count: count - 1, level, variables: variables.collect() }.into()));
    let finals = Vec::from_iter(
        states.iter().map(|&state| graph.add_whole(NodeOp::Final { of_loop, state })),
    );
    named(&instantiate(graph, &nexts, level, &named(&finals)))
}

pub(super) fn rotated(graph: ArrayGraph, engine: &mut Engine) -> ArrayGraph {
    if !graph.nodes.iter().any(|node| matches!(node.op, NodeOp::Loop(_))) {
        return graph;
    }
    let mut finals = FxHashMap::default();
    graph.rewritten(|new, _, op| {
        match &op {
            // Turning takes one round out of the loop, and a pass's loop has to have one left.
            NodeOp::Loop(it) if it.count > 1 && engine.loop_on_chip(&new.graph, it).is_none() => {
                if let Some(head) = engine.head_of(&new.graph, it) {
                    finals.extend(turn(&mut new.graph, it, head));
                }
            }
            NodeOp::Part { whole, part } => {
                if let NodeOp::Final { state, .. } = new.graph[*whole].op
                    && let Some(parts) = finals.get(&state)
                {
                    return parts[*part];
                }
            }
            _ => {}
        }
        new.graph.add(op)
    })
}
