//! Decides which scalar nodes are stored. Any other is computed again by each kernel that needs it, which is
//! usually cheaper than a trip through memory.

use super::loops::{Engine, LARGEST_STAGE};
use super::operands::CallOperand;
use super::usage::{Usage, size_of_op};
use super::wholes::convolution;
use crate::engine::options::Form;
use crate::engine::recipe::{Buffer, FULLY_ALIGNED};
use crate::graph::{ArrayGraph, Direction, FIXED_LEVEL, Loop, MAIN_LEVEL, NodeId, NodeOp, Parts};
use crate::shape::{Format, Primitive};
use rustc_hash::{FxHashMap, FxHashSet};

/// From these sizes on, storing beats computing for each of several kernels, and for each of several elements.
/// One division is below both. They are doubled for `f64`, which takes twice the memory.
const COSTLY_TO_SHARE: usize = 48;
const COSTLY_TO_REPEAT: usize = 32;
/// A larger array that depends on no argument is not kept, unless it is also broadcast.
const LARGEST_KEPT: usize = 1 << 22;
/// What one value may take of a kernel's code, its parameters and the scheduler's stack.
const LARGEST_VALUE: Extent = Extent { size: 512, reads: 16, depth: 80 };
/// How far to look for the other values of one operation, such as a complex division.
const NEARBY_NODES: usize = 128;
/// The nodes from one part of a complex sum or product to the other. Cut by itself, each would read all that both do.
const LONGEST_PART: usize = 2;

/// Upper bounds on what a node takes in a kernel.
#[derive(Clone, Copy, Default)]
struct Extent {
    size: usize,
    reads: usize,
    depth: usize,
}

impl Extent {
    /// Whether it is more than `times` what a value may take.
    fn is_wider(&self, times: usize) -> bool {
        self.size > times * LARGEST_VALUE.size || self.reads > times * LARGEST_VALUE.reads
    }

    fn is_deeper(&self, times: usize) -> bool {
        self.depth > times * LARGEST_VALUE.depth
    }
}

/// The kernel that needs a node.
#[derive(Clone, Copy, Default, PartialEq)]
enum User {
    #[default]
    None,
    One(NodeId),
    Several,
}

#[derive(Clone, Copy, Default)]
struct Demand {
    user: User,
    /// Whether it is an operand of something that only one kernel needs.
    borders_one: bool,
    /// The elements that views take from it, or that it is broadcast to.
    elements: usize,
    /// Whether it is needed more often than it changes.
    is_hoisted: bool,
}

/// The complex values by their later part, and those that are stored in any case.
struct Values {
    by_last: FxHashMap<NodeId, Parts>,
    wanted: FxHashSet<NodeId>,
}

fn last_of(parts: &[NodeId]) -> NodeId {
    parts.iter().copied().max().expect("a value has a part")
}

impl Values {
    fn new(
        graph: &ArrayGraph,
        is_needed: &[bool],
        operands: &[CallOperand],
        engine: &mut Engine,
    ) -> Self {
        let mut by_last = FxHashMap::default();
        for pair in graph.pairs.iter().filter(|pair| pair.iter().all(|&part| is_needed[part])) {
            by_last.entry(last_of(pair)).or_insert_with(|| Parts::from_slice(pair));
        }
        // Nothing reads a result that has gaps, so that is stored apart in any case.
        let results = graph.results.iter().zip(operands.len() - graph.results.len()..);
        let dense = results.filter(|&(_, slot)| CallOperand::is_dense(operands, slot));
        let mut written = Vec::from_iter(dense.map(|(parts, _)| (parts.clone(), MAIN_LEVEL)));
        for (id, node) in graph.nodes.iter().enumerate() {
            let NodeOp::Loop(it) = &node.op else { continue };
            let mut live = (**it).clone();
            live.variables.retain(|variable| is_needed[id] && is_needed[variable.state]);
            if engine.loop_on_chip(graph, &live).is_none() {
                written
                    .extend(live.variables.into_iter().map(|variable| (variable.next, it.level)));
            }
        }
        let mut wanted = FxHashSet::default();
        for (parts, level) in written {
            let last = &graph[last_of(&parts)];
            if matches!(last.op, NodeOp::Apply(..)) && last.level() == level {
                wanted.insert(last_of(&parts));
                by_last.insert(last_of(&parts), parts);
            }
        }
        Self { by_last, wanted }
    }
}

fn demands(graph: &ArrayGraph, is_needed: &[bool], values: &Values) -> Vec<Demand> {
    // Reductions along the same axes share a kernel, unless one needs the other.
    let (mut depths, mut reductions) = (Vec::<usize>::new(), FxHashMap::default());
    let mut users = Vec::from_iter((0..graph.nodes.len()).map(User::One));
    for (id, node) in graph.nodes.iter().enumerate() {
        let depth = node.operands.iter().map(|&it| depths[it]).max().unwrap_or(0);
        depths.push(depth + usize::from(node.op.is_computed()));
        if let NodeOp::Reduce { operand, axes, .. } = &node.op {
            users[id] =
                *reductions.entry((graph.shape_of(operand), axes, depth)).or_insert(users[id]);
        }
    }
    let mut is_written = vec![false; graph.nodes.len()];
    for &last in &values.wanted {
        values.by_last[&last]
            .iter()
            .for_each(|&part| (is_written[part], users[part]) = (true, User::One(last)));
    }

    let mut demands = vec![Demand::default(); graph.nodes.len()];
    let note = |demand: &mut Demand, user: User| {
        demand.user = if [User::None, user].contains(&demand.user) { user } else { User::Several };
        demand.borders_one |= user != User::Several;
    };
    for parts in &graph.results {
        for &part in parts {
            note(&mut demands[part], User::One(last_of(parts)));
            demands[part].is_hoisted |= graph[part].level() == FIXED_LEVEL;
        }
    }
    for (id, node) in graph.nodes.iter().enumerate().rev().filter(|(id, _)| is_needed[*id]) {
        let user = if node.op.is_whole() || is_written[id] { users[id] } else { demands[id].user };
        // A view is never stored for its own sake, so it passes on what is asked of it.
        let passed =
            if matches!(node.op, NodeOp::View(..)) { demands[id] } else { Demand::default() };
        for &operand in &node.operands {
            let (demand, own) = (&mut demands[operand], &graph[operand]);
            note(demand, user);
            demand.borders_one |= passed.borders_one;
            demand.is_hoisted |= passed.is_hoisted || own.level() < node.level();
            demand.elements = match &node.op {
                NodeOp::View(_, reindex) if reindex.pads => {
                    demand.elements.saturating_add(own.count().min(node.count()))
                }
                NodeOp::View(..) => {
                    demand.elements.saturating_add(node.count().max(passed.elements))
                }
                NodeOp::Apply(..) if node.count() > own.count() => {
                    demand.elements.max(node.count())
                }
                _ => demand.elements,
            };
        }
    }
    demands
}

/// For each node, the last that takes it, or 0.
fn last_uses(graph: &ArrayGraph, is_needed: &[bool]) -> Vec<NodeId> {
    let mut uses = vec![0; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate().filter(|(id, _)| is_needed[*id]) {
        node.operands.iter().for_each(|&operand| uses[operand] = id);
    }
    uses
}

/// Whether the next nodes need nothing else that was computed just before this value. A cut anywhere else is followed
/// by one for each of those others, and each of their kernels repeats the work that led to them.
fn is_waist(graph: &ArrayGraph, parts: &[NodeId], last_uses: &[NodeId]) -> bool {
    let last = last_of(parts);
    let soon = last + 1..last + NEARBY_NODES;
    let is_open =
        |id: NodeId| matches!(graph[id].op, NodeOp::Apply(..)) && soon.contains(&last_uses[id]);
    !(last.saturating_sub(NEARBY_NODES)..last).any(|id| is_open(id) && !parts.contains(&id))
}

struct Cutter<'a> {
    operands: &'a [CallOperand],
    engine: &'a mut Engine,
    /// For each node of the new graph, as far as it has been measured.
    extents: Vec<Extent>,
    /// The nodes that are computed straight into a result or a loop's state.
    claimed: FxHashSet<NodeId>,
}

fn stored(graph: &mut ArrayGraph, value: &[NodeId]) -> Parts {
    graph.add_whole(NodeOp::Stored { value: value.into(), level: FIXED_LEVEL, tag: 0 })
}

/// An array that nothing else reads.
fn stored_apart(graph: &mut ArrayGraph, value: &[NodeId], level: u32) -> Parts {
    graph.add_whole(NodeOp::Stored { value: value.into(), level, tag: graph.new_tag() })
}

/// The value, which is stored if it is too much work for a pass.
fn fitting_a_stage(graph: &mut ArrayGraph, value: &[NodeId]) -> Parts {
    if Usage::of(graph, value).size > LARGEST_STAGE { stored(graph, value) } else { value.into() }
}

impl Cutter<'_> {
    /// Whether a value takes more than it may. It may take twice as much while it `waits` for its other part, and
    /// twice as much code on the way to a good place for a cut.
    fn is_too_large(
        &mut self,
        graph: &ArrayGraph,
        parts: &[NodeId],
        waits: bool,
        is_good_place: impl Fn() -> bool,
    ) -> bool {
        for node in &graph.nodes[self.extents.len()..] {
            let add = |sum: Extent, &operand: &NodeId| {
                let Extent { size, reads, depth } = self.extents[operand];
                let (size, reads) =
                    (sum.size.saturating_add(size), sum.reads.saturating_add(reads));
                Extent { size, reads, depth: sum.depth.max(depth + 1) }
            };
            self.extents.push(match node.op.is_whole() {
                true => Extent { reads: 1, ..Extent::default() },
                false => node
                    .operands
                    .iter()
                    .fold(Extent { size: size_of_op(graph, &node.op), ..Extent::default() }, add),
            });
        }
        // The bounds count a shared operand twice. Measuring only now and then keeps the time linear.
        parts.iter().any(|&part| {
            let extent = &mut self.extents[part];
            let is_due = extent.is_wider(4);
            if is_due {
                let Usage { reads, size } = Usage::of(graph, &[part]);
                *extent = Extent { size, reads: reads.len(), ..*extent };
            }
            let exceeds = |times| (is_due && extent.is_wider(times)) || extent.is_deeper(times);
            let reads_many = is_due && extent.reads > LARGEST_VALUE.reads;
            exceeds(2) || (exceeds(1) && !waits && (reads_many || is_good_place()))
        })
    }

    /// The value as a dense array, for a library or a kernel that takes no other.
    fn dense(&self, graph: &mut ArrayGraph, value: &[NodeId]) -> Parts {
        let is_dense = graph.whole_of(value).is_some_and(|whole| match graph[whole].op {
            NodeOp::Argument { slot, .. } => CallOperand::is_dense(self.operands, slot),
            // Their rows may be padded.
            NodeOp::Transform { .. } | NodeOp::State { .. } | NodeOp::Final { .. } => {
                self.engine.method.form != Form::Generated
            }
            _ => true,
        });
        if is_dense { value.into() } else { stored(graph, value) }
    }

    /// The value as an array that is written once at `level`, wherever it is wanted.
    fn written(&mut self, graph: &mut ArrayGraph, value: &[NodeId], level: u32) -> Parts {
        let is_free =
            |&whole: &NodeId| graph[whole].op.is_computed() && graph[whole].level() == level;
        match graph.whole_of(value).filter(is_free).is_some_and(|whole| self.claimed.insert(whole))
        {
            true => value.into(),
            false => stored_apart(graph, value, level),
        }
    }

    /// Has a whole node take its operands in the way that its kernel can.
    fn adapt(&mut self, graph: &mut ArrayGraph, op: &mut NodeOp) {
        match op {
            NodeOp::Transform { operand, .. } if self.engine.method.form == Form::Generated => {
                *operand = fitting_a_stage(graph, operand)
            }
            NodeOp::Transform { ends: Some(_), .. } => {}
            NodeOp::Transform { operand, axes, direction, is_real, .. } => {
                let (mut shape, consumes) = (
                    graph.shape_of(operand).to_vec(),
                    *is_real && *direction == Direction::Inverse,
                );
                axes.iter().for_each(|it| shape[it.axis] = it.len);
                axes.last().filter(|_| consumes).inspect(|it| shape[it.axis] = it.len / 2 + 1);
                let padded = graph.resized(operand, &shape);
                *operand = if consumes {
                    stored_apart(graph, &padded, FIXED_LEVEL)
                } else {
                    self.dense(graph, &padded)
                };
            }
            NodeOp::Updated { base, .. } if graph.whole_of(base).is_none() => {
                *base = stored(graph, base)
            }
            NodeOp::Scan(it) => {
                for stack in &mut it.stacks {
                    let source = graph.strided_source(*stack).map(|(whole, _)| &graph[whole].op);
                    if !matches!(source, Some(NodeOp::Scan(_))) {
                        *stack = self.dense(graph, &[*stack])[0];
                    }
                }
            }
            NodeOp::Gridding(it) => {
                for parts in
                    [&mut it.points, &mut it.values].into_iter().filter(|it| !it.is_empty())
                {
                    *parts = self.dense(graph, parts);
                }
            }
            NodeOp::Convolve(it) => {
                it.signal = self.dense(graph, &it.signal);
                let kernel = self.dense(graph, &it.kernel);
                // A failure is reported when the recipe is wanted.
                let Ok(lowered) = convolution(&it.of, self.engine.method, FULLY_ALIGNED) else {
                    return it.kernel.clear();
                };
                let is_setting = graph.whole_of(&kernel).is_some_and(|whole| {
                    matches!(graph[whole].op, NodeOp::Argument { level: FIXED_LEVEL, .. })
                });
                it.kernel = match lowered.main.reads(Buffer::Taps) {
                    true if is_setting => stored(graph, &kernel),
                    true => kernel.clone(),
                    false => Parts::new(),
                };
                // A node of its own is computed only as often as the kernel changes.
                let len = lowered.response_bytes / (2 * it.of.element.primitive.bytes());
                if len > 0 {
                    it.response =
                        graph.add_whole(NodeOp::Response { kernel, of: it.of.clone(), len });
                }
            }
            NodeOp::Loop(it) if self.engine.loop_on_chip(graph, it).is_none() => {
                let bare = graph.add(NodeOp::Loop(it.clone()));
                let (outside, Loop { level, variables, .. }) = (graph[bare].level(), &mut **it);
                for variable in variables {
                    variable.initial = stored_apart(graph, &variable.initial, outside);
                    variable.next = self.written(graph, &variable.next, *level);
                }
            }
            NodeOp::Loop(it) => {
                it.variables[0].initial = fitting_a_stage(graph, &it.variables[0].initial)
            }
            _ => {}
        }
    }
}

/// Whether storing a value saves more than it costs.
fn is_worth_storing(graph: &ArrayGraph, parts: &[NodeId], demands: &[Demand]) -> bool {
    let (count, level) = (graph[parts[0]].count(), parts.iter().map(|&it| graph[it].level()).max());
    let is_shared = demands.iter().any(|it| it.user == User::Several && it.borders_one);
    let is_spread = demands.iter().any(|it| it.elements >= 2 * count);
    let is_hoisted = demands.iter().any(|it| it.is_hoisted);
    let is_too_large_to_keep = level == Some(FIXED_LEVEL) && count > LARGEST_KEPT && !is_spread;
    let is_view = |&part: &NodeId| matches!(graph[part].op, NodeOp::View(..));
    if !(is_shared || is_spread || is_hoisted) || is_too_large_to_keep || parts.iter().all(is_view)
    {
        return false;
    }
    let Usage { reads, size } = Usage::of(graph, parts);
    let large = reads.iter().map(|read| &graph[read.whole]).filter(|it| 2 * it.count() > count);
    let costly = if is_spread || is_hoisted { COSTLY_TO_REPEAT } else { COSTLY_TO_SHARE };
    let is_double = graph.type_of(parts).primitive == Primitive::Float(Format::F64);
    size >= costly << usize::from(is_double)
        || large.map(|it| it.element.bytes()).sum::<usize>() > 2 * graph.type_of(parts).bytes()
}

/// The same graph with a `Stored` node for each value that is stored. Each result, and each value that a loop
/// puts in its state, becomes a whole node of its own.
pub(super) fn with_stores(
    graph: &ArrayGraph,
    operands: &[CallOperand],
    engine: &mut Engine,
) -> ArrayGraph {
    let is_needed = graph.needed();
    let values = Values::new(graph, &is_needed, operands, engine);
    let demands = demands(graph, &is_needed, &values);
    let last_uses = last_uses(graph, &is_needed);
    let with_last = |parts: &Parts| parts.clone().into_iter().zip([last_of(parts); 2]);
    let later_parts = FxHashMap::from_iter(values.by_last.values().flat_map(with_last));
    let mut cutter =
        Cutter { operands, engine, extents: Vec::new(), claimed: FxHashSet::default() };
    let mut new = graph.rewritten(|new, id, mut op| {
        cutter.adapt(&mut new.graph, &mut op);
        let added = new.graph.add(op);
        if !matches!(new.graph[added].op, NodeOp::Apply(..) | NodeOp::View(..)) {
            return added;
        }
        new.renamed[id] = Some(added);
        // The earlier part of a complex value waits for the other, as long as it can.
        let waits = later_parts.contains_key(&id) && !values.by_last.contains_key(&id);
        let old = values.by_last.get(&id).cloned().unwrap_or_else(|| [id].into_iter().collect());
        let (parts, demands) = (new.parts(&old), Vec::from_iter(old.iter().map(|&it| demands[it])));
        let is_good_place = || is_waist(graph, &old, &last_uses);
        let is_about_to_end = waits && later_parts[&id] - id <= LONGEST_PART;
        if (!is_about_to_end && cutter.is_too_large(&new.graph, &parts, waits, is_good_place))
            || values.wanted.contains(&id)
            || (!waits && is_worth_storing(&new.graph, &parts, &demands))
        {
            for ((&old, &part), together) in
                old.iter().zip(&parts).zip(stored(&mut new.graph, &parts))
            {
                // A part that changes less often stays as it is, for the nodes that need only it.
                if new.graph[together].changes_with(&new.graph[part]) {
                    new.renamed[old] = Some(together);
                } else if cutter.extents[part].is_wider(1) || cutter.extents[part].is_deeper(1) {
                    new.renamed[old] = Some(stored(&mut new.graph, &[part])[0]);
                }
            }
        }
        new.parts(&[id])[0]
    });
    let first_result = operands.len() - new.results.len();
    for index in 0..new.results.len() {
        let value = new.results[index].clone();
        let whole = new.whole_of(&value).map(|whole| &new[whole].op);
        let takes_strides = matches!(whole, Some(NodeOp::Transform { ends: Some(_), .. }));
        new.results[index] =
            match takes_strides || CallOperand::is_dense(operands, first_result + index) {
                true => cutter.written(&mut new, &value, MAIN_LEVEL),
                false => stored_apart(&mut new, &value, MAIN_LEVEL),
            };
    }
    new
}
