//! Says when one node may be written where another lies.

use super::chain::{Block, Group};
use super::uses::Uses;
use crate::graph::{ArrayGraph, ConvolutionKind, Index, NodeId, NodeOp};
use rustc_hash::FxHashMap;

/// When a node reads and is written: in which step, in which of its groups, and at which stage.
#[derive(Clone, Copy)]
struct Turn {
    step: usize,
    group: usize,
    stages: [usize; 2],
    /// Whether a thread reads, and writes, only at the places of its own lines.
    in_line: [bool; 2],
    /// The axis of its chain, if it is written within the chain's lines, in any order.
    along: Option<usize>,
}

/// How an array lies in the memory of the one that is to replace it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overlay {
    ByElement,
    /// Each line along this axis lies in the other's line, and in no other.
    ByLine(usize),
    /// The same holds of the rows along axis 0.
    ByRow,
    Anyhow,
}

/// The order of one block's reads and writes.
pub(super) struct Hazards<'a> {
    graph: &'a ArrayGraph,
    uses: &'a Uses,
    turns: FxHashMap<NodeId, Turn>,
}

/// Whether some indices over `shape` are its own, on every axis but one.
fn keeps_all_but(axis: usize, indices: &[Index], shape: &[usize]) -> bool {
    let mut pairs = indices.iter().zip(Index::identity(shape)).enumerate();
    indices.len() == shape.len() && pairs.all(|(at, (index, own))| at == axis || *index == own)
}

fn turns_of(
    graph: &ArrayGraph,
    block: &Block,
    finals: &FxHashMap<NodeId, NodeId>,
) -> FxHashMap<NodeId, Turn> {
    let mut turns = FxHashMap::default();
    for (step, groups) in block.steps.iter().enumerate() {
        for (group, own) in groups.iter().enumerate() {
            let alone = Turn { step, group, stages: [0; 2], in_line: [false; 2], along: None };
            match own {
                Group::Chain(chain) => {
                    turns.extend(chain.members().map(|(id, stages, in_line)| {
                        let keeps_others = |axis: &usize| match &graph[id].op {
                            NodeOp::Assembled { pieces, .. } => pieces.iter().all(|it| {
                                keeps_all_but(*axis, &it.indices, graph.shape_of(&it.values))
                            }),
                            _ => {
                                in_line
                                    || chain.stages.iter().any(|stage| {
                                        let own = stage.stores.iter().filter(|it| it.node == id);
                                        let mut indices = own
                                            .filter_map(|it| Some(&it.inverse.as_ref()?.indices));
                                        indices.any(|it| keeps_all_but(*axis, it, &stage.shape))
                                    })
                            }
                        };
                        let along = chain
                            .line
                            .map(|it| it.along.axis)
                            .filter(|_| chain.keeps_its_lines(graph))
                            .filter(keeps_others);
                        let reduces = chain.reductions.contains(&id);
                        (
                            id,
                            Turn { stages, in_line: [in_line || reduces, in_line], along, ..alone },
                        )
                    }))
                }
                Group::Single(id) => turns.extend([(*id, alone)]),
                Group::Scan(id, then) => {
                    turns.extend(then.iter().chain([id]).map(|&it| (it, alone)))
                }
                Group::Loop(id, _) => {
                    turns.insert(*id, alone);
                    // A state's memory is first written with its initial value.
                    for variable in &graph.as_loop(*id).variables {
                        let initial =
                            turns[&graph.whole_of(&variable.initial).expect("it is stored")];
                        turns.extend(finals.get(&variable.state).map(|&last| (last, initial)));
                    }
                }
            }
        }
    }
    turns
}

impl<'a> Hazards<'a> {
    /// `finals` has the node of each state after its loop.
    pub fn new(
        graph: &'a ArrayGraph,
        uses: &'a Uses,
        block: &Block,
        finals: &FxHashMap<NodeId, NodeId>,
    ) -> Self {
        Self { graph, uses, turns: turns_of(graph, block, finals) }
    }

    /// Those that the block computes.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.turns.keys().copied()
    }

    /// The step that computes a node, and its group in that.
    pub fn turn_of(&self, id: NodeId) -> Option<(usize, usize)> {
        self.turns.get(&id).map(|turn| (turn.step, turn.group))
    }

    /// The axis of the pass that writes a node line by line, if one does.
    pub fn line_of(&self, id: NodeId) -> Option<usize> {
        self.turns.get(&id)?.along
    }

    /// The step that computes a node, if the block has one.
    pub fn step_of(&self, id: NodeId) -> Option<usize> {
        self.turn_of(id).map(|(step, _)| step)
    }

    pub fn stays_in_its_step(&self, id: NodeId) -> bool {
        self.uses.readers_of(id).iter().all(|&reader| self.step_of(reader) == self.step_of(id))
    }

    /// Whether all that reads `old` is done with each element by the time that `new` is written over it.
    pub fn may_overwrite(&self, (old, overlay): (NodeId, Overlay), new: NodeId) -> bool {
        let (graph, writing) = (self.graph, self.turns[&new]);
        let is_done = |(&reader, reading): (&NodeId, &Turn)| {
            let reads = || self.uses.of[&reader].reads.iter().filter(|read| read.whole == old);
            let reads_in_line = reading.in_line[0] && reads().all(|read| read.is_identity);
            let by_element = reads_in_line
                && writing.in_line[1]
                && (reading.group, reading.stages[0]) <= (writing.group, writing.stages[1]);
            // A transform has all of a line before it gives any of it.
            let by_line = |axis: usize| {
                let (NodeOp::Transform { operand, .. }, true) =
                    (&graph[reader].op, reading.group == writing.group)
                else {
                    return false;
                };
                // A pass takes a repeated element for one that nothing writes.
                let shape = graph.shape_of(operand);
                let moves = |index: &Index| {
                    shape[axis] == 1 || index.strides(shape.len()).is_none_or(|it| it[axis] != 0)
                };
                let is_within = |indices: &Vec<Index>| {
                    keeps_all_but(axis, indices, shape) && moves(&indices[axis])
                };
                reading.stages[0] < writing.stages[1]
                    && reads().all(|read| read.indices.as_ref().is_some_and(is_within))
            };
            // The groups of a step take the same rows along axis 0 in turn.
            let by_row = reads_in_line && reading.group < writing.group && writing.along.is_some();
            let in_one_step = || match overlay {
                _ if reader == new && works_in_place(&graph[new].op) => true,
                Overlay::ByElement if reader == new && updates(graph, new, old) => {
                    reads().count() == 1
                }
                Overlay::ByElement => by_element || by_row || writing.along.is_some_and(by_line),
                Overlay::ByLine(axis) => {
                    (by_row && axis > 0) || (writing.along == Some(axis) && by_line(axis))
                }
                Overlay::ByRow => by_row,
                Overlay::Anyhow => false,
            };
            reading.step < writing.step || (reading.step == writing.step && in_one_step())
        };
        let readers = self.uses.readers_of(old).iter().filter(|&&reader| reader != old);
        readers.filter_map(|reader| Some((reader, self.turns.get(reader)?))).all(is_done)
    }
}

fn updates(graph: &ArrayGraph, new: NodeId, old: NodeId) -> bool {
    matches!(&graph[new].op, NodeOp::Updated { base, .. } if graph.whole_of(base) == Some(old))
}

/// Whether it is a plan's work for cuFFT. Its steps take care of any input that the plan allows to be the output.
fn works_in_place(op: &NodeOp) -> bool {
    match op {
        NodeOp::Transform { ends, .. } => ends.is_some(),
        NodeOp::Convolve(it) => matches!(it.of.kind, ConvolutionKind::Circular { .. }),
        _ => false,
    }
}
