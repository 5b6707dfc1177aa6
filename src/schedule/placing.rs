//! Gives each array that needs memory a storage. A result is computed in the caller's array, and a loop's next
//! state in the place of the last, unless that would overwrite something that has yet to be read.

use super::chain::{Block, Group};
use super::hazards::{Hazards, Overlay};
use super::nesting::Nesting;
use super::operands::{CallOperand, Terms};
use super::storage::{Home, Storage, StorageId};
use super::uses::Uses;
use crate::engine::options::Form;
use crate::graph::{ArrayGraph, FIXED_LEVEL, NodeId, NodeOp};
use crate::shape::{ElementType, Primitive, dense_strides};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// Rows between passes start on cache lines, if they are this long.
const SHORTEST_ALIGNED_ROW: usize = 100;
const ROW_ALIGNMENT: usize = 64;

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
struct Placing<'a> {
    hazards: Hazards<'a>,
    /// What a storage holds when the block begins.
    occupants: Occupants,
}

type Occupants = FxHashMap<StorageId, Vec<(NodeId, Overlay)>>;

impl Placing<'_> {
    fn may_take(&self, id: NodeId, storage: StorageId) -> bool {
        let mut occupants = self.occupants.get(&storage).into_iter().flatten();
        occupants.all(|&occupant| self.hazards.may_overwrite(occupant, id))
    }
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
            terms: Terms { is_fully_aligned: true, ..Terms::default() },
            real_rows: None,
            bytes: padded.iter().product::<usize>() * element.bytes(),
            depth: self.depth,
            is_private: false,
            host: None,
        });
        self.all.len() - 1
    }

    fn of_operand(&mut self, index: usize, like: NodeId) -> StorageId {
        let node = &self.graph[like];
        let Some((index, array)) = CallOperand::array(self.operands, index) else {
            return self.add(Home::Scalar(index), node.element, &[], false);
        };
        let storage = self.add(Home::Caller(index), node.element, &node.shape, false);
        let words = ElementType { primitive: Primitive::Signed(8), complex: true };
        let real_rows =
            array.terms.is_padded.then(|| self.add(Home::Scalar(index), words, &[], false));
        let own = &mut self.all[storage];
        own.real_rows = real_rows;
        (own.aligned, own.terms) = (array.aligned, array.terms);
        if !array.layout.is_dense() {
            own.strides = array.layout.strides.to_vec();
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

    /// Lets the setup drop an array whose one reader takes a copy of it.
    pub fn release_if_only_read_once(&mut self, id: NodeId) {
        let (storage, readers) = (&mut self.all[self.of[&id]], self.uses.readers_of(id));
        if storage.home == Home::Fixed && readers.len() == 1 {
            storage.home = Home::Temporary;
        }
    }

    /// New memory for a node, whose rows are aligned if a pass computes `filled_by`, or if only passes read
    /// what the setup keeps.
    fn add_for(&mut self, id: NodeId, filled_by: NodeId) -> StorageId {
        let (node, home) =
            (&self.graph[id], if self.is_kept(id) { Home::Fixed } else { Home::Temporary });
        let is_a_factor = home == Home::Fixed
            && matches!(node.op, NodeOp::Stored { .. })
            && self.uses.readers_of(id).iter().all(|&reader| self.is_in_a_pass(reader));
        let aligns_rows = is_a_factor || self.is_in_a_pass(filled_by);
        let storage = self.add(home, node.element, &node.shape, aligns_rows);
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
        let (mut occupants, mut consumed) = (Occupants::default(), None);
        for (id, node) in graph.nodes.iter().enumerate() {
            let NodeOp::Argument { slot, .. } = node.op else { continue };
            assert!(!self.is_kept(id), "a call has no address for a setting");
            let storage = match self.operands[slot] {
                CallOperand::InPlace(output) => wanted[output - first].1,
                _ => self.of_operand(slot, id),
            };
            self.of.insert(id, storage);
            occupants.entry(storage).or_default().push((id, Overlay::ByElement));
            let (own, result) = (&self.all[storage], wanted.first().map(|it| it.1));
            if let Some(result) = result.filter(|_| own.terms.may_be_the_result) {
                occupants.entry(result).or_default().push((id, own.overlay(&self.all[result])));
            }
            consumed = consumed.or(own.terms.is_consumed.then_some(storage));
        }
        let result = wanted.first().copied();
        let placing = self.place(&mut block, wanted, occupants);
        if let Some((consumed, result)) = consumed.zip(result) {
            self.reuse(&placing, consumed, result);
        }
        self.nest(&placing);
        block
    }

    fn nest(&mut self, Placing { hazards, occupants }: &Placing) {
        let &mut Self { graph, uses, of: ref homes, all: ref mut storages, .. } = self;
        Nesting { graph, uses, hazards, homes, storages }.apply(|it| !occupants.contains_key(&it));
    }

    /// Moves a temporary that passes work on into the memory of an argument that may be overwritten.
    fn reuse(
        &mut self,
        placing: &Placing,
        consumed: StorageId,
        (result, output): (NodeId, StorageId),
    ) {
        let (own, mut tenants) = (&self.all[consumed], BTreeMap::<_, Vec<_>>::new());
        self.of.iter().for_each(|(&id, &storage)| tenants.entry(storage).or_default().push(id));
        let overlay = Some(own.overlay(&self.all[output])).filter(|_| own.terms.may_be_the_result);
        let fits = |&id: &NodeId| {
            let is_read_in_time = |overlay| placing.hazards.may_overwrite((id, overlay), result);
            self.is_in_a_pass(id)
                && placing.may_take(id, consumed)
                && overlay.is_none_or(is_read_in_time)
        };
        // What stays in the cache for a chunk would only be written back to memory.
        let is_alike = |it: &Storage| {
            it.home == Home::Temporary
                && !it.is_private
                && (it.element, &it.shape) == (own.element, &own.shape)
        };
        let found =
            tenants.into_iter().find(|(it, ids)| is_alike(&self.all[*it]) && ids.iter().all(fits));
        self.of.extend(found.into_iter().flat_map(|(_, ids)| ids).map(|id| (id, consumed)));
    }

    pub fn place_setup(&mut self, mut block: Block) -> Block {
        self.place(&mut block, Vec::new(), FxHashMap::default());
        block
    }

    fn place(
        &mut self,
        block: &mut Block,
        wanted: Vec<(NodeId, StorageId)>,
        occupants: Occupants,
    ) -> Placing<'a> {
        let (graph, uses) = (self.graph, self.uses);
        let placing =
            Placing { hazards: Hazards::new(graph, uses, block, &self.finals), occupants };
        for (id, storage) in wanted {
            if placing.may_take(id, storage) {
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
                            self.all[storage].is_private = placing.hazards.stays_in_its_step(id);
                        }
                        self.share(&placing, id, &operands);
                    }
                }
                Group::Single(id) | Group::Scan(id, None) | Group::Scan(_, Some(id)) => {
                    if !self.of.contains_key(id) {
                        self.add_for(*id, *id);
                    }
                }
                Group::Loop(id, body) => self.place_loop(*id, body),
            }
        }
        placing
    }

    /// Has one of the transforms that a chain reads lie where it will write `id`, so that the cache holds one array
    /// and not two.
    fn share(&mut self, placing: &Placing, id: NodeId, operands: &FxHashSet<NodeId>) {
        let Some(&storage) = self.of.get(&id).filter(|&&it| self.all[it].suits_passes()) else {
            return;
        };
        let (own, hazards) = (&self.graph[id], &placing.hazards);
        let fits = |&&other: &&NodeId| {
            !self.of.contains_key(&other)
                && self.is_in_a_pass(other)
                && !self.is_kept(other)
                && hazards.step_of(other).is_some()
                && (self.graph[other].element, &self.graph[other].shape)
                    == (own.element, &own.shape)
                && hazards.may_overwrite((other, Overlay::ByElement), id)
                && placing.may_take(other, storage)
        };
        if let Some(&other) = operands.iter().filter(fits).max() {
            self.all[storage].is_private &= hazards.step_of(other) == hazards.step_of(id);
            self.of.insert(other, storage);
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
            occupants.insert(storage, vec![(variable.state, Overlay::ByElement)]);
        }
        self.depth += 1;
        let placing = self.place(body, wanted, occupants);
        self.nest(&placing);
        self.depth -= 1;
    }
}
