//! Finds the batches of a job: axes that run through its arrays, along which each index is worked on by itself.

use crate::graph::{ArrayGraph, FIXED_LEVEL, GridStep, MAIN_LEVEL, NodeId, NodeOp, Summing};
use crate::shape::{Format, Primitive};
use rustc_hash::FxHashMap;

/// The classes of axes that are looked at, which keeps the time linear in the graph.
const TRIED: usize = 4;

pub(super) struct Batch {
    pub len: usize,
    /// For each node, its axis that is the batch, if any.
    pub axes: Vec<Option<usize>>,
    /// The sums along it. Nothing that needs one has the batch.
    pub sums: Vec<NodeId>,
}

/// The axes of all the nodes, in classes of those that are one.
struct Dimensions<'a> {
    graph: &'a ArrayGraph,
    /// The number of each node's first axis. The class of 0 has those that are no batch.
    firsts: Vec<usize>,
    parents: Vec<usize>,
}

impl Dimensions<'_> {
    fn class(&mut self, mut number: usize) -> usize {
        while self.parents[number] != number {
            self.parents[number] = self.parents[self.parents[number]];
            number = self.parents[number];
        }
        number
    }

    fn join(&mut self, numbers: [usize; 2]) {
        let [a, b] = numbers.map(|it| self.class(it));
        self.parents[a.max(b)] = a.min(b);
    }

    /// `place` gives the axis of `id` that each of an operand's is, if there is one.
    fn pass(&mut self, operand: NodeId, id: NodeId, place: impl Fn(usize) -> Option<usize>) {
        for axis in
            (0..self.graph[operand].shape.len()).filter(|&axis| self.graph[operand].shape[axis] > 1)
        {
            self.join([
                self.firsts[operand] + axis,
                place(axis).map_or(0, |own| self.firsts[id] + own),
            ]);
        }
    }

    fn rule_out(&mut self, id: NodeId, is_mixed: impl Fn(usize) -> bool) {
        for axis in (0..self.graph[id].shape.len()).filter(|&axis| is_mixed(axis)) {
            self.join([self.firsts[id] + axis, 0]);
        }
    }

    fn add(&mut self, id: NodeId) {
        let (graph, node) = (self.graph, &self.graph[id]);
        let mut broadcast = &node.operands[..];
        // A setting is read once for all slabs, and a loop's next round needs the whole of a sum.
        if node.level() > MAIN_LEVEL
            || matches!(node.op, NodeOp::Argument { level: FIXED_LEVEL, .. })
        {
            self.rule_out(id, |_| true);
        }
        match &node.op {
            NodeOp::Constant(..)
            | NodeOp::Argument { .. }
            | NodeOp::Apply(..)
            | NodeOp::Part { .. } => {}
            NodeOp::Either { .. } | NodeOp::Stored { .. } => {}
            NodeOp::View(source, reindex) => {
                let kept = |axis: usize| reindex.keeps(axis, graph[*source].shape[axis]);
                self.pass(*source, id, kept);
                let is_read = |own: usize| reindex.indices.iter().any(|index| index.mentions(own));
                self.rule_out(id, |own| {
                    is_read(own) && (0..reindex.indices.len()).all(|it| kept(it) != Some(own))
                });
                broadcast = &broadcast[1..];
            }
            NodeOp::Reduce { axes, reducer, tag, .. } => {
                let is_wide =
                    matches!(node.element.primitive, Primitive::Float(Format::F32 | Format::F64));
                for &operand in std::mem::take(&mut broadcast) {
                    for axis in 0..graph[operand].shape.len() {
                        let number = self.firsts[operand] + axis;
                        match axes.binary_search(&axis) {
                            Err(before) => self.join([number, self.firsts[id] + axis - before]),
                            Ok(_) if reducer.adds() && is_wide && *tag == 0 => {
                                self.join([number, self.firsts[node.operands[0]] + axis])
                            }
                            Ok(_) => self.join([number, 0]),
                        }
                    }
                }
            }
            NodeOp::Gridding(it) if matches!(it.step, GridStep::Spread | GridStep::Interpolate) => {
                let of_points = if it.step == GridStep::Spread {
                    graph.shape_of(&it.values)
                } else {
                    &node.shape
                };
                let place = |axis: usize| (axis + 1 < of_points.len()).then_some(axis);
                self.pass(it.points[0], id, |_| None);
                it.values.iter().for_each(|&part| self.pass(part, id, place));
                self.rule_out(id, |own| place(own).is_none());
                broadcast = &[];
            }
            op => {
                let place = |axis: usize| match *op {
                    NodeOp::Transform { ref axes, ends: None, .. } => {
                        axes.iter().all(|it| it.axis != axis).then_some(axis)
                    }
                    NodeOp::Summed { axis: first, ref summing, .. } => {
                        let merged = usize::from(matches!(summing, Summing::Overlaps { .. }));
                        (!(first..=first + merged).contains(&axis))
                            .then(|| if axis < first { axis } else { axis - merged })
                    }
                    _ => None,
                };
                std::mem::take(&mut broadcast)
                    .iter()
                    .for_each(|&operand| self.pass(operand, id, place));
                self.rule_out(id, |own| {
                    (0..=node.shape.len()).all(|axis| place(axis) != Some(own))
                });
            }
        }
        for &operand in broadcast {
            self.pass(operand, id, |axis| {
                Some(axis + node.shape.len() - graph[operand].shape.len())
            });
        }
    }

    fn batch(&mut self, class: usize, needed: &[NodeId]) -> Option<Batch> {
        let (graph, mut is_summed) = (self.graph, vec![false; self.graph.nodes.len()]);
        let mut batch = Batch { len: 0, axes: vec![None; graph.nodes.len()], sums: Vec::new() };
        for &id in needed {
            let mut own = (0..graph[id].shape.len())
                .filter(|axis| self.class(self.firsts[id] + axis) == class);
            let (axis, operands) = (own.next(), &graph[id].operands);
            is_summed[id] = operands.iter().any(|&it| is_summed[it]);
            if own.next().is_some() || (axis.is_some() && is_summed[id]) {
                return None;
            }
            (batch.axes[id], batch.len) =
                (axis, axis.map_or(batch.len, |axis| graph[id].shape[axis]));
            if axis.is_none() && operands.iter().any(|&it| batch.axes[it].is_some()) {
                is_summed[id] = true;
                batch.sums.push(id);
            }
        }
        Some(batch)
    }
}

/// The batch that runs through the most of a job's work, if there is one.
pub(super) fn widest_batch(graph: &ArrayGraph) -> Option<Batch> {
    let (is_needed, mut count) = (graph.needed(), 1);
    let needed = Vec::from_iter((0..graph.nodes.len()).filter(|&id| is_needed[id]));
    let mut firsts = Vec::new();
    for node in &graph.nodes {
        firsts.push(count);
        count += node.shape.len();
    }
    let mut dimensions = Dimensions { graph, firsts, parents: (0..count).collect() };
    needed.iter().for_each(|&id| dimensions.add(id));
    // The parts of a value have their axes in common.
    let pairs = graph
        .pairs
        .iter()
        .map(|pair| &pair[..])
        .chain(graph.results.iter().map(|parts| &parts[..]));
    for parts in pairs.filter(|parts| parts.iter().all(|&part| is_needed[part])) {
        dimensions.pass(parts[0], parts[parts.len() - 1], Some);
    }
    let mut covered = FxHashMap::<usize, usize>::default();
    for &id in needed.iter().filter(|&&id| graph[id].op.is_computed()) {
        for axis in (0..graph[id].shape.len()).filter(|&axis| graph[id].shape[axis] > 1) {
            let elements =
                covered.entry(dimensions.class(dimensions.firsts[id] + axis)).or_default();
            *elements = elements.saturating_add(graph[id].count());
        }
    }
    let mut classes = Vec::from_iter(covered.into_iter().filter(|&(class, _)| class != 0));
    classes.sort_unstable_by_key(|&(class, elements)| (std::cmp::Reverse(elements), class));
    classes.into_iter().take(TRIED).find_map(|(class, _)| dimensions.batch(class, &needed))
}
