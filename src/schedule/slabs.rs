//! Runs a job that would need much temporary memory on one *slab* of a batch after another.
//!
//! A second graph then adds up the slabs' sums along the batch, and gives the results that lack it.

use super::dimensions::{Batch, widest_batch};
use super::memory::{Address, Base};
use super::operands::{ArrayLayout, CallOperand, Terms};
use super::outcome::Schedule;
use super::tasks::{Task, TaskTree};
use crate::engine::recipe::{Arena, Recipe};
use crate::error::Result;
use crate::expr::ViewLayout;
use crate::graph::{ArrayGraph, MAIN_LEVEL, NodeId, NodeOp, Parts};
use crate::shape::ElementType;
use std::sync::Arc;

/// The temporaries of a slab that stays in the cache. That repays its launches, if there are few such slabs and the job
/// mostly waits for memory.
const CACHED_BYTES: usize = 48 << 20;
const MOST_CACHED_SLABS: usize = 8;
/// Other slabs cost some time, so temporaries may take this many times what the arguments and results do.
const LARGEST_MULTIPLE: usize = 2;
const MOST_SLABS: usize = 1024;
/// What the slabs together may move of what the whole does. Work that lacks the batch is done again for each.
const MOST_TRAFFIC: f64 = 1.25;

/// A graph with some of a job's results. `places` says where each of its operands is in a call.
struct Portion {
    graph: ArrayGraph,
    operands: Vec<CallOperand>,
    places: Vec<Address>,
}

fn of_caller(index: usize, step: isize) -> Address {
    Address { base: Base::Word(2 * index), offset: 0, step }
}

fn dense(shape: &[usize]) -> CallOperand {
    CallOperand::Array(ArrayLayout::new(ViewLayout::row_major(shape), true))
}

struct Slabs<'a> {
    graph: &'a ArrayGraph,
    operands: &'a [CallOperand],
    batch: &'a Batch,
    count: usize,
}

impl Slabs<'_> {
    /// Where each slab writes each of its sums, at the start of the temporary memory, and the bytes of them all.
    fn partials(&self) -> (Vec<Address>, usize) {
        let mut end = 0;
        let place = |&sum: &NodeId| {
            let (start, bytes) = (end, self.graph[sum].count() * self.graph[sum].element.bytes());
            end = (start + self.count * bytes).next_multiple_of(Arena::ALIGNMENT);
            Address { base: Base::Temporary, offset: start as isize, step: bytes as isize }
        };
        (self.batch.sums.iter().map(place).collect(), end)
    }

    fn first_result(&self) -> usize {
        self.operands.len() - self.graph.results.len()
    }

    /// One slab of an operand, which is an array like this node, of such elements.
    fn slab_of(&self, index: usize, node: NodeId, element: ElementType) -> (CallOperand, Address) {
        let (CallOperand::Array(array), Some(axis)) =
            (&self.operands[index], self.batch.axes[node])
        else {
            return (self.operands[index].clone(), of_caller(index, 0));
        };
        let mut layout = array.layout.clone();
        layout.shape[axis] /= self.count;
        let step = layout.shape[axis] as isize * layout.strides[axis];
        let aligned = array.aligned && (element.complex || step % 2 == 0);
        (
            CallOperand::Array(ArrayLayout::new(layout, aligned)),
            of_caller(index, step * element.bytes() as isize),
        )
    }

    fn each_slab(&self) -> Portion {
        let (Self { batch, count, .. }, mut graph) = (self, self.graph.clone());
        let mut operands = Vec::from_iter(
            (0..self.first_result()).map(|it| (self.operands[it].clone(), of_caller(it, 0))),
        );
        for (id, node) in graph.nodes.iter().enumerate() {
            if let NodeOp::Argument { slot, .. } = node.op {
                operands[slot] = self.slab_of(slot, id, node.element);
            }
        }
        graph.results.clear();
        for (at, parts) in
            self.graph.results.iter().enumerate().filter(|(_, it)| batch.axes[it[0]].is_some())
        {
            operands.push(self.slab_of(self.first_result() + at, parts[0], graph.type_of(parts)));
            graph.results.push(parts.clone());
        }
        for (&sum, place) in batch.sums.iter().zip(self.partials().0) {
            let is_aligned = graph[sum].element.complex || graph[sum].count().is_multiple_of(2);
            operands.push((
                CallOperand::Array(ArrayLayout::new(
                    ViewLayout::row_major(&graph[sum].shape),
                    is_aligned,
                )),
                place,
            ));
            let parts = graph.parts_of(sum);
            graph.results.push(parts);
        }
        let graph = graph.rewritten(|new, id, mut op| {
            match (&mut op, batch.axes.get(id).copied().flatten()) {
                (NodeOp::Argument { shape, .. }, Some(axis)) => shape[axis] /= count,
                (NodeOp::View(_, reindex), Some(axis)) => {
                    Arc::make_mut(reindex).shape[axis] /= count
                }
                _ => {}
            }
            new.graph.add(op)
        });
        let (operands, places) = operands.into_iter().unzip();
        Portion { graph, operands, places }
    }

    fn after_all(&self) -> Portion {
        let (Self { batch, count, .. }, first) = (self, self.first_result());
        let own = |index: usize| (self.operands[index].clone(), of_caller(index, 0));
        let partials = |sum: NodeId| [&[*count][..], &self.graph[sum].shape].concat();
        let mut operands = Vec::from_iter((0..first).map(own));
        operands.extend(
            batch
                .sums
                .iter()
                .zip(self.partials().0)
                .map(|(&sum, it)| (dense(&partials(sum)), Address { step: 0, ..it })),
        );
        let lacks_it = |(_, parts): &(usize, &Parts)| batch.axes[parts[0]].is_none();
        let mut graph = self.graph.clone();
        graph.results.clear();
        for (at, parts) in self.graph.results.iter().enumerate().filter(lacks_it) {
            operands.push(own(first + at));
            graph.results.push(parts.clone());
        }
        let graph =
            graph.rewritten(|new, id, op| match (op, batch.sums.iter().position(|&it| it == id)) {
                (NodeOp::Reduce { reducer, .. }, Some(at)) => {
                    let (element, shape) = (self.graph[id].element, partials(id));
                    let operand = new.graph.add_whole(NodeOp::Argument {
                        slot: first + at,
                        level: MAIN_LEVEL,
                        element,
                        shape,
                    });
                    new.graph.add(NodeOp::Reduce { operand, reducer, axes: vec![0], tag: 0 })
                }
                (op, _) => new.graph.add(op),
            });
        let (operands, places) = operands.into_iter().unzip();
        // The nodes that led to the sums are no longer needed.
        Portion { graph: graph.rewritten(|new, _, op| new.graph.add(op)), operands, places }
    }

    fn schedule(
        &self,
        schedule: impl Fn(&ArrayGraph, &[CallOperand]) -> Result<Schedule>,
    ) -> Result<Schedule> {
        let (partial_bytes, mut fixed_bytes) = (self.partials().1, 0);
        let [each, after] =
            [self.each_slab(), self.after_all()].map(|Portion { graph, operands, places }| {
                let mut own = schedule(&graph, &operands)?;
                let moved = |Address { base, offset, .. }: Address| match base {
                    // A scalar's second part is in the word after its first.
                    Base::Word(word) if word % 2 == 1 => Address { base, offset, step: 0 },
                    Base::Word(word) => {
                        Address { offset: places[word / 2].offset + offset, ..places[word / 2] }
                    }
                    Base::Temporary => {
                        Address { base, offset: offset + partial_bytes as isize, step: 0 }
                    }
                    Base::Fixed => Address { base, offset: offset + fixed_bytes as isize, step: 0 },
                };
                let mut moved = |task: Task<Address>| Ok(task.with_addresses(moved));
                (own.setup, own.main) = (
                    TaskTree::try_map(own.setup, &mut moved)?,
                    TaskTree::try_map(own.main, &mut moved)?,
                );
                own.tables.iter_mut().for_each(|(start, _)| *start += fixed_bytes);
                fixed_bytes += own.fixed_bytes;
                Ok(own)
            });
        let (mut all, after): (Schedule, Schedule) = (each?, after?);
        all.main = [TaskTree::Repeat { count: self.count, body: all.main }]
            .into_iter()
            .chain(after.main)
            .collect();
        all.setup.extend(after.setup);
        all.tables.extend(after.tables);
        let temporary_bytes =
            [0, 1].map(|it| partial_bytes + all.temporary_bytes[it].max(after.temporary_bytes[it]));
        Ok(Schedule { fixed_bytes, temporary_bytes, ..all })
    }
}

/// What the temporaries of a job should come down to, if they take too much.
fn room(graph: &ArrayGraph, whole: &Schedule) -> Option<usize> {
    let bytes = |id: NodeId| graph[id].count().saturating_mul(graph[id].element.bytes());
    let arguments =
        (0..graph.nodes.len()).filter(|&id| matches!(graph[id].op, NodeOp::Argument { .. }));
    let ends = arguments
        .chain(graph.results.iter().flatten().copied())
        .map(bytes)
        .fold(0, usize::saturating_add);
    let (needed, little) = (whole.temporary_bytes[1], MOST_CACHED_SLABS * CACHED_BYTES);
    let waits_for_memory = || {
        whole.total(|it| it.passes().filter(|pass| pass.has_heavy_closures()).count() as f64) == 0.0
    };
    let room = match needed <= little && needed > ends && waits_for_memory() {
        true => CACHED_BYTES,
        false => ends.saturating_mul(LARGEST_MULTIPLE).max(little),
    };
    (needed > room).then_some(room)
}

/// What `schedule` makes of the job, in slabs if that saves much memory and takes little longer.
pub(super) fn in_slabs(
    graph: &ArrayGraph,
    operands: &[CallOperand],
    schedule: impl Fn(&ArrayGraph, &[CallOperand]) -> Result<Schedule>,
) -> Result<Schedule> {
    let whole = schedule(graph, operands)?;
    let is_plain = |operand: &CallOperand| match operand {
        CallOperand::Array(array) => array.terms == Terms::default(),
        other => *other == CallOperand::Scalar,
    };
    let room =
        room(graph, &whole).filter(|_| operands.iter().all(is_plain) && graph.writes.is_none());
    let Some((room, batch)) = room.and_then(|room| Some((room, widest_batch(graph)?))) else {
        return Ok(whole);
    };
    // A slab has at least two rows, so that its axis is still one.
    let divides = |count: &usize| *count <= batch.len / 2 && batch.len.is_multiple_of(*count);
    let needed = whole.temporary_bytes[1];
    let least = needed.div_ceil(room).min(MOST_SLABS);
    let counts = (least..4 * least).find(divides).into_iter().chain((2..least).rev().find(divides));
    let is_better = |it: &Schedule| {
        it.temporary_bytes[1] <= needed / 4 * 3
            && it.total(Recipe::moved_bytes) <= MOST_TRAFFIC * whole.total(Recipe::moved_bytes)
    };
    let slabs = counts.filter_map(|count| {
        Slabs { graph, operands, batch: &batch, count }.schedule(&schedule).ok()
    });
    Ok({ slabs }.find(is_better).unwrap_or(whole))
}
