//! Gives each array that needs memory a storage. A result is computed in the caller's array, and a loop's next
//! state in the place of the last, unless that would overwrite something that has yet to be read.

use super::chain::{Block, Group};
use super::uses::Uses;
use crate::engine::options::Form;
use crate::expr::ViewLayout;
use crate::graph::{ArrayGraph, FIXED_LEVEL, Index, NodeId, NodeOp};
use crate::shape::{ElementType, dense_strides};
use rustc_hash::{FxHashMap, FxHashSet};

/// Rows between passes start on cache lines, if they are this long.
const SHORTEST_ALIGNED_ROW: usize = 100;
const ROW_ALIGNMENT: usize = 64;

/// What kernels are compiled for in one of a call's arrays.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ArrayLayout {
    /// It starts at 0, and its strides are 0 along axes of length 1.
    pub layout: ViewLayout,
    /// Whether one access can take two neighbouring primitives.
    pub aligned: bool,
}

/// An argument or a result. Each has two of a call's words: the parts of a scalar, or an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CallOperand {
    Scalar,
    Array(ArrayLayout),
    /// An argument that is the operand with this index.
    InPlace(usize),
}

impl CallOperand {
    /// The operand that holds the array of the one at `index`, and its layout.
    pub fn array(all: &[Self], index: usize) -> Option<(usize, &ArrayLayout)> {
        match &all[index] {
            Self::Scalar => None,
            Self::Array(array) => Some((index, array)),
            Self::InPlace(output) => Self::array(all, *output),
        }
    }

    pub(super) fn is_dense(all: &[Self], index: usize) -> bool {
        Self::array(all, index).is_some_and(|(_, it)| it.aligned && it.layout.is_dense())
    }
}

pub(super) type StorageId = usize;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    /// The operand with this index.
    Caller(usize),
    Scalar(usize),
    Table(NodeId),
    /// What the setup leaves for every call.
    Fixed,
    Temporary,
}

#[derive(Clone)]
pub(super) struct Storage {
    pub home: Home,
    pub element: ElementType,
    pub shape: Vec<usize>,
    /// They are 0 along axes of length 1.
    pub strides: Vec<isize>,
    pub aligned: bool,
    pub bytes: usize,
    /// The loops around the block that it belongs to.
    pub depth: usize,
    /// Whether only the chains of one step use it, so that a chunk of it would do.
    pub is_private: bool,
}

impl Storage {
    /// The least and the greatest offset of an element.
    pub fn reach(&self) -> [isize; 2] {
        let steps =
            self.shape.iter().zip(&self.strides).map(|(&len, stride)| (len as isize - 1) * stride);
        steps.fold([0; 2], |[least, most], step| [least + step.min(0), most + step.max(0)])
    }
}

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

pub(super) struct Storages<'a> {
    graph: &'a ArrayGraph,
    uses: &'a Uses,
    operands: &'a [CallOperand],
    form: Form,
    pub all: Vec<Storage>,
    pub of: FxHashMap<NodeId, StorageId>,
    /// The node of each state after its loop.
    finals: FxHashMap<NodeId, NodeId>,
    /// The loops around the block that is being placed.
    pub depth: usize,
}

/// One block, while its nodes are being placed.
struct Placing {
    turns: FxHashMap<NodeId, Turn>,
    /// What a storage holds when the block begins.
    occupants: FxHashMap<StorageId, Vec<NodeId>>,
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
                            _ => in_line,
                        };
                        let along = chain
                            .line
                            .map(|it| it.along.axis)
                            .filter(|_| chain.keeps_its_lines(graph))
                            .filter(keeps_others);
                        let reduces = chain.line.is_some() && chain.reductions.contains(&id);
                        (
                            id,
                            Turn { stages, in_line: [in_line || reduces, in_line], along, ..alone },
                        )
                    }))
                }
                Group::Single(id) => turns.extend([(*id, alone)]),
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

impl<'a> Storages<'a> {
    pub fn new(
        graph: &'a ArrayGraph,
        uses: &'a Uses,
        operands: &'a [CallOperand],
        form: Form,
    ) -> Self {
        let (all, of, finals) = Default::default();
        let mut storages = Self { graph, uses, operands, form, all, of, finals, depth: 0 };
        for (id, node) in graph.nodes.iter().enumerate() {
            match node.op {
                NodeOp::Final { state, .. } => {
                    storages.finals.insert(state, id);
                }
                NodeOp::Table { .. } => {
                    let storage = storages.add(Home::Table(id), node.element, &node.shape, false);
                    storages.of.insert(id, storage);
                }
                _ => {}
            }
        }
        storages
    }

    pub fn add(
        &mut self,
        home: Home,
        element: ElementType,
        shape: &[usize],
        aligns_rows: bool,
    ) -> StorageId {
        let mut padded = shape.to_vec();
        if let [_, .., row] = &mut padded[..]
            && aligns_rows
            && *row >= SHORTEST_ALIGNED_ROW
        {
            *row = row.next_multiple_of(ROW_ALIGNMENT / element.bytes());
        }
        let strides = dense_strides(&padded).into_iter().zip(shape);
        self.all.push(Storage {
            home,
            element,
            shape: shape.into(),
            strides: strides
                .map(|(stride, &len)| if len > 1 { stride as isize } else { 0 })
                .collect(),
            aligned: true,
            bytes: padded.iter().product::<usize>() * element.bytes(),
            depth: self.depth,
            is_private: false,
        });
        self.all.len() - 1
    }

    fn of_operand(&mut self, index: usize, like: NodeId) -> StorageId {
        let node = &self.graph[like];
        let Some((index, ArrayLayout { layout, aligned })) =
            CallOperand::array(self.operands, index)
        else {
            return self.add(Home::Scalar(index), node.element, &[], false);
        };
        let storage = self.add(Home::Caller(index), node.element, &node.shape, false);
        self.all[storage].aligned = *aligned;
        if !layout.is_dense() {
            self.all[storage].strides = layout.strides.to_vec();
        }
        storage
    }

    fn is_in_a_pass(&self, id: NodeId) -> bool {
        self.form == Form::Generated && matches!(self.graph[id].op, NodeOp::Transform { .. })
    }

    /// Whether the setup computes it for the calls.
    fn is_kept(&self, id: NodeId) -> bool {
        let is_later = |&reader: &NodeId| self.graph[reader].level() > FIXED_LEVEL;
        self.graph[id].level() == FIXED_LEVEL && self.uses.readers_of(id).iter().any(is_later)
    }

    /// New memory for a node, whose rows are aligned if a pass computes `filled_by`.
    fn add_for(&mut self, id: NodeId, filled_by: NodeId) -> StorageId {
        let (node, home) =
            (&self.graph[id], if self.is_kept(id) { Home::Fixed } else { Home::Temporary });
        let storage = self.add(home, node.element, &node.shape, self.is_in_a_pass(filled_by));
        self.of.insert(id, storage);
        storage
    }

    pub fn place_main(&mut self, mut block: Block) -> Block {
        let (graph, first) = (self.graph, self.operands.len() - self.graph.results.len());
        let results =
            graph.results.iter().map(|parts| graph.whole_of(parts).expect("it is stored"));
        let wanted = Vec::from_iter(
            results.enumerate().map(|(at, id)| (id, self.of_operand(first + at, id))),
        );
        let mut occupants = FxHashMap::<_, Vec<_>>::default();
        for (id, node) in graph.nodes.iter().enumerate() {
            let NodeOp::Argument { slot, .. } = node.op else { continue };
            let storage = match self.operands[slot] {
                CallOperand::InPlace(output) => wanted[output - first].1,
                _ => self.of_operand(slot, id),
            };
            self.of.insert(id, storage);
            occupants.entry(storage).or_default().push(id);
        }
        self.place(&mut block, wanted, occupants);
        block
    }

    pub fn place_setup(&mut self, mut block: Block) -> Block {
        self.place(&mut block, Vec::new(), FxHashMap::default());
        block
    }

    /// Whether all that reads `old` is done with each element by the time that `new` is written in its place.
    fn may_overwrite(&self, placing: &Placing, old: NodeId, new: NodeId) -> bool {
        let (graph, writing) = (self.graph, placing.turns[&new]);
        let is_done = |(&reader, reading): (&NodeId, &Turn)| {
            let reads = || self.uses.of[&reader].reads.iter().filter(|read| read.whole == old);
            let by_element = reading.in_line[0]
                && writing.in_line[1]
                && (reading.group, reading.stages[0]) <= (writing.group, writing.stages[1])
                && reads().all(|read| read.is_identity);
            // A transform has all of a line before it gives any of it.
            let by_line = |axis: usize| {
                let (NodeOp::Transform { operand, .. }, true) =
                    (&graph[reader].op, reading.group == writing.group)
                else {
                    return false;
                };
                let is_within =
                    |indices: &Vec<Index>| keeps_all_but(axis, indices, graph.shape_of(operand));
                reading.stages[0] < writing.stages[1]
                    && reads().all(|read| read.indices.as_ref().is_some_and(is_within))
            };
            let is_alike = reading.step == writing.step && graph[old].shape == graph[new].shape;
            reading.step < writing.step
                || (is_alike && (by_element || writing.along.is_some_and(by_line)))
        };
        let readers = self.uses.readers_of(old).iter().filter(|&&reader| reader != old);
        readers.filter_map(|reader| Some((reader, placing.turns.get(reader)?))).all(is_done)
    }

    fn may_take(&self, placing: &Placing, id: NodeId, storage: StorageId) -> bool {
        let mut occupants = placing.occupants.get(&storage).into_iter().flatten();
        occupants.all(|&occupant| self.may_overwrite(placing, occupant, id))
    }

    fn place(
        &mut self,
        block: &mut Block,
        wanted: Vec<(NodeId, StorageId)>,
        occupants: FxHashMap<StorageId, Vec<NodeId>>,
    ) {
        let (graph, uses) = (self.graph, self.uses);
        let placing = Placing { turns: turns_of(graph, block, &self.finals), occupants };
        for (id, storage) in wanted {
            if self.may_take(&placing, id, storage) {
                self.of.insert(id, storage);
            } else {
                block.copies.push([self.add_for(id, id), storage]);
            }
        }
        // Backwards, so that a pass's operand can take the memory of its result.
        for group in block.steps.iter_mut().flatten().rev() {
            match group {
                Group::Chain(chain) => {
                    let members = Vec::from_iter(chain.members().map(|(id, ..)| id));
                    let read =
                        members.iter().flat_map(|id| &uses.of[id].reads).map(|read| read.whole);
                    let operands = FxHashSet::from_iter(read.filter(|id| !members.contains(id)));
                    for &id in &members {
                        if !self.of.contains_key(&id)
                            && uses.readers_of(id).iter().any(|it| !members.contains(it))
                        {
                            let storage = self.add_for(id, id);
                            self.all[storage].is_private = self.stays_in_its_step(&placing, id);
                        }
                        self.share(&placing, id, &operands);
                    }
                }
                Group::Single(id) if !self.of.contains_key(id) => {
                    self.add_for(*id, *id);
                }
                Group::Single(_) => {}
                Group::Loop(id, body) => self.place_loop(*id, body),
            }
        }
    }

    fn stays_in_its_step(&self, placing: &Placing, id: NodeId) -> bool {
        let step = |id: &NodeId| placing.turns.get(id).map(|turn| turn.step);
        self.uses.readers_of(id).iter().all(|reader| step(reader) == step(&id))
    }

    /// Has one of the transforms that a chain reads lie where it will write `id`, so that the cache holds one array
    /// and not two.
    fn share(&mut self, placing: &Placing, id: NodeId, operands: &FxHashSet<NodeId>) {
        let Some(&storage) = self.of.get(&id) else { return };
        let (own, target) = (&self.graph[id], &self.all[storage]);
        let fits = |&&other: &&NodeId| {
            !self.of.contains_key(&other)
                && self.is_in_a_pass(other)
                && !self.is_kept(other)
                && placing.turns.contains_key(&other)
                && (self.graph[other].element, &self.graph[other].shape)
                    == (own.element, &own.shape)
                && self.may_overwrite(placing, other, id)
                && self.may_take(placing, other, storage)
        };
        let is_plain = !matches!(target.home, Home::Caller(index) if !CallOperand::is_dense(self.operands, index));
        if let Some(&other) = operands.iter().filter(fits).max().filter(|_| is_plain) {
            self.of.insert(other, storage);
            self.all[storage].is_private &= placing.turns[&other].step == placing.turns[&id].step;
        }
    }

    fn place_loop(&mut self, id: NodeId, body: &mut Block) {
        let (graph, mut wanted, mut occupants) = (self.graph, Vec::new(), FxHashMap::default());
        for variable in &graph.as_loop(id).variables {
            let [initial, next] = [&variable.initial, &variable.next]
                .map(|it| graph.whole_of(it).expect("it is stored"));
            let last = self.finals.get(&variable.state).copied().unwrap_or(variable.state);
            let storage = self.of.get(&last).copied().unwrap_or_else(|| self.add_for(last, next));
            self.of.extend([(initial, storage), (variable.state, storage)]);
            wanted.push((next, storage));
            occupants.insert(storage, vec![variable.state]);
        }
        self.depth += 1;
        self.place(body, wanted, occupants);
        self.depth -= 1;
    }
}
