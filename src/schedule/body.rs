//! Writes a kernel's element-wise work as a formula, with the operands that it takes.
//!
//! An access whose offset is a plain sum of the kernel's indices becomes a strided operand. Any other is computed in
//! the formula. Either kind is left out along each axis whose index is not sure to be inside the array, and that is
//! what keeps a job's kernels in bounds.

use super::placing::Storages;
use super::storage::{Home, StorageId};
use super::usage::{MOST_COMPLEX_INDEX, Places};
use crate::codegen::Operation::{self, *};
use crate::expr::{Formula, FormulaNodes, MOST_STRIDES, Node, Writing};
use crate::graph::{ArrayGraph, Atom, Index, NodeId, NodeOp, Placed, Reindex};
use crate::shape::{ElementType, Format, Primitive};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

const INDEX: Primitive = Primitive::Signed(8);
const ADDRESS: Primitive = Primitive::Unsigned(8);
/// A pass compares indices in 31 bits, and works out addresses for its padding too.
const WIDEST_BOUND: i64 = 1 << 29;
const WIDEST_OFFSET: i64 = 1 << 50;
const MOST_STRIDED: usize = 48;

/// The elements at `offset`, where each index in `bounds` is at least 0 and below its length.
#[derive(Clone, PartialEq)]
pub(super) struct Access {
    pub storage: StorageId,
    pub offset: Index,
    pub bounds: Vec<(Index, usize)>,
}

#[derive(Clone, PartialEq)]
pub(super) enum BodyOperand {
    /// What a transform gives to the formula, or takes from it.
    Carried,
    /// One layer of the deck that lies on chip.
    Layer(usize),
    Scalar(StorageId),
    /// That of an array which the formula reads or writes by index.
    Address(StorageId),
    Strided(Access),
    /// Several of one array, of which at most one has each element. The first bound of each says which it has.
    Patches(Vec<Access>),
}

pub(super) struct Body {
    pub formula: Formula,
    /// Its inputs, and then its outputs.
    pub operands: Vec<BodyOperand>,
}

/// A node of the formula.
type Term = usize;

pub(super) struct BodyWriter<'a> {
    graph: &'a ArrayGraph,
    storages: &'a Storages<'a>,
    shape: &'a [usize],
    /// Whether its strided operands may have bounds.
    is_in_a_pass: bool,
    /// The type of the elements that a pass has at this stage.
    pub line: Option<ElementType>,
    /// The whole node whose elements are carried.
    pub carried: Option<NodeId>,
    /// The whole node that lies on chip as a deck, and the axis of its layers.
    pub deck: Option<(NodeId, usize)>,
    /// The stored nodes that this kernel computes, and so need not read.
    pub computed: Vec<NodeId>,
    /// Further operands have their addresses computed.
    pub most_strided: usize,
    nodes: FormulaNodes,
    places: Places,
    known: FxHashMap<(NodeId, usize), Term>,
    operands: [Vec<(ElementType, BodyOperand)>; 2],
    results: Vec<Term>,
}

impl<'a> BodyWriter<'a> {
    pub fn new(
        graph: &'a ArrayGraph,
        storages: &'a Storages,
        shape: &'a [usize],
        is_in_a_pass: bool,
    ) -> Self {
        let (carried, computed, nodes, places, known, operands, results) = Default::default();
        Self {
            graph,
            storages,
            shape,
            is_in_a_pass,
            line: None,
            deck: None,
            most_strided: MOST_STRIDED,
            carried,
            computed,
            nodes,
            places,
            known,
            operands,
            results,
        }
    }

    pub fn finish(self) -> Body {
        let types =
            self.operands.each_ref().map(|all| all.iter().map(|(element, _)| *element).collect());
        let operands = self.operands.into_iter().flatten().map(|(_, operand)| operand).collect();
        Body { formula: self.nodes.finish(self.results, types), operands }
    }

    pub fn apply(&mut self, operation: Operation, operands: &[Term]) -> Term {
        self.nodes.add(Node::Apply(operation, operands.into()))
    }

    fn constant(&mut self, primitive: Primitive, value: i64) -> Term {
        self.nodes.add(Node::Constant(primitive, value as u64))
    }

    /// The operation on an index and a constant.
    fn with(&mut self, operation: Operation, index: Term, constant: i64) -> Term {
        let constant = self.constant(INDEX, constant);
        self.apply(operation, &[index, constant])
    }

    pub fn input(&mut self, element: ElementType, operand: BodyOperand, part: usize) -> Term {
        let inputs = &mut self.operands[0];
        let slot = inputs.iter().position(|(_, known)| *known == operand).unwrap_or_else(|| {
            inputs.push((element, operand));
            inputs.len() - 1
        });
        self.nodes.add(Node::Input { slot, part })
    }

    pub fn output(&mut self, element: ElementType, operand: BodyOperand, parts: &[Term]) {
        self.operands[1].push((element, operand));
        self.results.extend(parts);
    }

    /// The values of some nodes, which broadcast to the first, at these indices of that.
    pub fn values(&mut self, nodes: &[NodeId], indices: &[Index]) -> Vec<Term> {
        let (graph, place) = (self.graph, self.places.add(indices.into()));
        nodes.iter().map(|&id| self.broadcast_value(id, place, graph.shape_of(nodes))).collect()
    }

    fn broadcast_value(&mut self, id: NodeId, place: usize, shape: &[usize]) -> Term {
        let place = self.places.broadcast(place, shape, &self.graph[id].shape);
        if let Some(&known) = self.known.get(&(id, place)) {
            return known;
        }
        let term = self.value(id, place);
        self.known.insert((id, place), term);
        term
    }

    fn value(&mut self, id: NodeId, place: usize) -> Term {
        let node = &self.graph[id];
        match node.op {
            NodeOp::Constant(primitive, bits) => self.nodes.add(Node::Constant(primitive, bits)),
            NodeOp::Apply(operation, ref operands) => {
                let terms = Vec::from_iter(
                    operands.iter().map(|&it| self.broadcast_value(it, place, &node.shape)),
                );
                self.apply(operation, &terms)
            }
            NodeOp::Arange(_) => self.index(&self.places.get(place)[0].clone()),
            NodeOp::View(source, ref reindex) => self.view(source, reindex, place),
            NodeOp::Part { whole, part } => match &self.graph[whole].op {
                _ if self.carried == Some(whole) => {
                    self.input(self.graph[whole].element, BodyOperand::Carried, part)
                }
                NodeOp::Stored { value, .. } if self.computed.contains(&whole) => {
                    self.broadcast_value(value[part], place, &node.shape)
                }
                _ => {
                    let indices = self.places.get(place).to_vec();
                    let Some((_, axis)) = self.deck.filter(|it| it.0 == whole) else {
                        return self.load(self.storages.of[&whole], &indices, part);
                    };
                    assert!(indices[axis].terms.is_empty(), "each read is of one layer");
                    let layer = BodyOperand::Layer(indices[axis].origin as usize);
                    self.input(self.graph[whole].element, layer, part)
                }
            },
            _ => unreachable!("only a part reads a whole node"),
        }
    }

    /// What `indices`, which are sums over `own`, are where an array of that shape is at `at`.
    pub fn indices_at(&mut self, indices: &[Index], own: &[usize], at: &[Index]) -> Vec<Index> {
        let (place, shape) = (self.places.add(at.into()), self.shape);
        let substituted = |index: &Index| {
            let index =
                index.substituted(at, shape, &mut |node| self.broadcast_value(node, place, own));
            if index.complexity() > MOST_COMPLEX_INDEX {
                Index::of(Atom::Value(self.index(&index)))
            } else {
                index
            }
        };
        indices.iter().map(substituted).collect()
    }

    fn view(&mut self, source: NodeId, reindex: &Reindex, place: usize) -> Term {
        let (own, at) = (&self.graph[source], self.places.get(place).to_vec());
        let indices = self.indices_at(&reindex.indices, &reindex.shape, &at);
        let is_loaded = matches!(own.op, NodeOp::Part { whole, .. }
            if self.carried != Some(whole) && !self.computed.contains(&whole));
        let bounds = if reindex.pads && !is_loaded {
            self.bounds(&indices, &own.shape)
        } else {
            Some(Vec::new())
        };
        let zero = self.constant(own.element.primitive, 0);
        let Some(bounds) = bounds else { return zero };
        let place = self.places.add(indices);
        let value = self.broadcast_value(source, place, &own.shape);
        self.admits(&bounds).map_or(value, |inside| self.apply(Select, &[inside, value, zero]))
    }

    /// The indices that may be outside `shape`, unless one always is.
    fn bounds(&self, indices: &[Index], shape: &[usize]) -> Option<Vec<(Index, usize)>> {
        let mut bounds = Vec::new();
        for (index, &len) in indices.iter().zip(shape) {
            let range = index.range(self.shape);
            if *range.end() < 0 || *range.start() >= len as i64 || len == 0 {
                return None;
            }
            bounds.extend((!index.is_within(len, self.shape)).then(|| (index.clone(), len)));
        }
        Some(bounds)
    }

    fn admits(&mut self, bounds: &[(Index, usize)]) -> Option<Term> {
        bounds.iter().fold(None, |all, (index, len)| {
            let (index, len) = (self.index(index), self.constant(ADDRESS, *len as i64));
            let index = self.apply(Cast(ADDRESS), &[index]);
            let inside = self.apply(Less, &[index, len]);
            Some(all.map_or(inside, |all| self.apply(And, &[all, inside])))
        })
    }

    /// Its value as an `i64`.
    pub fn index(&mut self, index: &Index) -> Term {
        let origin = self.constant(INDEX, index.origin);
        index.terms.iter().fold(origin, |sum, (atom, by)| {
            let term = match atom {
                Atom::Axis(axis) => self.nodes.add(Node::Position { axis: *axis }),
                Atom::Quotient(of, by) => self.divided(of, *by)[1],
                Atom::Remainder(of, by) => {
                    let [dividend, quotient] = self.divided(of, *by);
                    let terms = [quotient, self.constant(INDEX, -by), dividend];
                    self.apply(MulAdd, &terms)
                }
                Atom::Piecewise(of, pieces) => {
                    let of = self.index(of);
                    let values = Vec::from_iter(pieces.iter().map(|it| {
                        let [step, origin] =
                            [it.step, it.origin].map(|it| self.constant(INDEX, it));
                        self.apply(MulAdd, &[of, step, origin])
                    }));
                    pieces.iter().zip(&values).skip(1).fold(values[0], |earlier, (piece, &own)| {
                        let is_before = self.with(Less, of, piece.start);
                        self.apply(Select, &[is_before, earlier, own])
                    })
                }
                Atom::Value(term) => *term,
            };
            let by = self.constant(INDEX, *by);
            self.apply(MulAdd, &[term, by, sum])
        })
    }

    /// An index and its quotient.
    fn divided(&mut self, of: &Index, by: i64) -> [Term; 2] {
        let dividend = self.index(of);
        [dividend, self.quotient(dividend, of.range(self.shape), by)]
    }

    /// A division is slow, so that is left for indices of over 31 bits.
    fn quotient(&mut self, dividend: Term, range: RangeInclusive<i64>, by: i64) -> Term {
        let (bits, least) = (i64::from((by - 1).ilog2() + 1), range.start().div_euclid(by));
        if by == 1 << bits {
            return self.with(Shr, dividend, bits);
        }
        if *range.start() > -(1 << 62)
            && range.end().saturating_sub(least * by) < 1 << 31
            && bits <= 31
        {
            let multiplier = (1u64 << (31 + bits)).div_ceil(by as u64);
            let lifted = self.with(Sub, dividend, least * by);
            let product = self.with(Mul, lifted, multiplier as i64);
            let quotient = self.with(Shr, product, 31 + bits);
            return self.with(Add, quotient, least);
        }
        // Flipping the bits of a negative number, and back, rounds down.
        let sign = self.with(Shr, dividend, 63);
        let magnitude = self.apply(Xor, &[dividend, sign]);
        let quotient = self.with(Div, magnitude, by);
        self.apply(Xor, &[quotient, sign])
    }

    pub fn access(&self, storage: StorageId, indices: &[Index]) -> Option<Access> {
        let own = &self.storages.all[storage];
        assert!(!own.terms.is_padded, "its strides are not known");
        let term =
            |sum: Index, (index, &stride): (&Index, &isize)| sum + index.clone() * stride as i64;
        let offset = indices.iter().zip(&own.strides).fold(Index::default(), term).recombined();
        Some(Access { storage, offset, bounds: self.bounds(indices, &own.shape)? })
    }

    pub fn can_be_strided(&self, access: &Access) -> bool {
        let (rank, operands) = (self.shape.len(), self.operands.iter().flatten());
        let is_plain = |index: &Index, widest: i64| {
            let range = index.range(self.shape);
            index.complexity() == 0 && -widest < *range.start() && *range.end() < widest
        };
        let strided =
            Vec::from_iter(operands.filter_map(|(_, it)| {
                if let BodyOperand::Strided(it) = it { Some(it) } else { None }
            }));
        // Positions and a reduction's outputs take rows of strides too.
        let room =
            (2 * MOST_STRIDES / 3 / rank.max(1)).saturating_sub(rank + 4).min(self.most_strided);
        is_plain(&access.offset, WIDEST_OFFSET)
            && access
                .bounds
                .iter()
                .all(|(index, _)| self.is_in_a_pass && is_plain(index, WIDEST_BOUND))
            && (strided.len() < room || strided.contains(&access))
    }

    /// The same elements as a few strided accesses, if it has one atom that is made of pieces.
    fn patches(&self, access: &Access) -> Option<Vec<Access>> {
        let sums = access.bounds.iter().map(|(index, _)| index).chain([&access.offset]);
        let (atom, _) =
            sums.flat_map(|index| &index.terms).find(|(atom, _)| !matches!(atom, Atom::Axis(_)))?;
        let patch = |(value, own): (Index, (Index, usize))| {
            let others = access
                .bounds
                .iter()
                .map(|(index, len)| (index.clone().replaced(atom, &value), *len));
            let offset = access.offset.clone().replaced(atom, &value);
            Some(Access { offset, bounds: [own].into_iter().chain(others).collect(), ..*access })
                .filter(|it| self.can_be_strided(it))
        };
        atom.as_pieces(self.shape)?.into_iter().map(patch).collect()
    }

    /// The address of one part of an element, and whether to touch it.
    fn address(&mut self, access: &Access, part: usize) -> [Term; 2] {
        let own = &self.storages.all[access.storage];
        // Threads also work on places beyond the shape, whose results they drop.
        let ([least, most], mut bounds) = (own.reach(), access.bounds.clone());
        bounds.push((access.offset.clone() + -least as i64, most.abs_diff(least) + 1));
        let inside = self.admits(&bounds).expect("there is a bound");
        let bytes = access.offset.clone() * own.element.bytes() as i64;
        let (bytes, base) = (self.index(&bytes), BodyOperand::Address(access.storage));
        let base = self.input(ElementType::real(INDEX), base, 0);
        let first = self.apply(Add, &[base, bytes]);
        [self.with(Add, first, (part * own.element.primitive.bytes()) as i64), inside]
    }

    /// The same for an array whose rows are padded, unless the element is never there.
    fn address_in_rows(
        &mut self,
        storage: StorageId,
        indices: &[Index],
        part: usize,
    ) -> Option<[Term; 2]> {
        let (own, last) = (&self.storages.all[storage], indices.len() - 1);
        let (words, outer) = (own.real_rows.filter(|_| own.bytes > 0)?, &own.shape[..last]);
        let (row, mut bounds) =
            (Index::flat(&indices[..last], outer), self.bounds(&indices[..last], outer)?);
        bounds.push((row.clone(), outer.iter().product()));
        let element = self.storages.all[words].element;
        let [base, len] = [0, 1].map(|part| self.input(element, BodyOperand::Scalar(words), part));
        let (row, place) = (self.index(&row), self.index(&indices[last]));
        let unsigned = [place, len].map(|it| self.apply(Cast(ADDRESS), &[it]));
        let inside = [self.admits(&bounds)?, self.apply(Less, &unsigned)];
        let terms = [
            self.apply(MulAdd, &[row, len, place]),
            self.constant(INDEX, own.element.bytes() as i64),
            base,
        ];
        let first = self.apply(MulAdd, &terms);
        Some([
            self.with(Add, first, (part * own.element.primitive.bytes()) as i64),
            self.apply(And, &inside),
        ])
    }

    pub fn load(&mut self, storage: StorageId, indices: &[Index], part: usize) -> Term {
        let own = &self.storages.all[storage];
        if own.terms.is_padded {
            return match self.address_in_rows(storage, indices, part) {
                Some(place) => self.apply(Load(own.element.primitive), &place),
                None => self.constant(own.element.primitive, 0),
            };
        }
        match self.access(storage, indices) {
            None => self.constant(own.element.primitive, 0),
            Some(_) if matches!(own.home, Home::Scalar(_)) => {
                self.input(own.element, BodyOperand::Scalar(storage), part)
            }
            Some(access) if self.can_be_strided(&access) => {
                self.input(own.element, BodyOperand::Strided(access), part)
            }
            Some(access) => {
                let fits = |line: ElementType| {
                    line.primitive == own.element.primitive && line.complex >= own.element.complex
                };
                if let Some(patches) = self.patches(&access).filter(|_| self.line.is_some_and(fits))
                {
                    return self.input(own.element, BodyOperand::Patches(patches), part);
                }
                if own.aligned && own.element == ElementType::float(Format::F32, true) {
                    let place = self.address(&access, 0);
                    let both = self.apply(Load(Primitive::Unsigned(8)), &place);
                    return self.apply(Half(part as u8), &[both]);
                }
                let place = self.address(&access, part);
                self.apply(Load(own.element.primitive), &place)
            }
        }
    }

    pub fn store(
        &mut self,
        storage: StorageId,
        indices: &[Index],
        parts: &[Term],
        writing: Writing,
    ) {
        self.store_within((storage, indices), &[], parts, writing);
    }

    /// Writes only where each index in `window` is at least 0 and below its length.
    pub fn store_within(
        &mut self,
        (storage, indices): (StorageId, &[Index]),
        window: &[(Index, usize)],
        parts: &[Term],
        writing: Writing,
    ) {
        if self.storages.all[storage].terms.is_padded {
            for (part, &value) in parts.iter().enumerate() {
                let Some([address, inside]) = self.address_in_rows(storage, indices, part) else {
                    return;
                };
                let inside =
                    self.admits(window).map_or(inside, |it| self.apply(And, &[inside, it]));
                self.nodes.add(Node::Store(writing, [address, inside, value]));
            }
            return;
        }
        let Some(mut access) = self.access(storage, indices) else { return };
        access.bounds.extend_from_slice(window);
        let strided = if self.can_be_strided(&access) {
            Some(vec![access.clone()])
        } else {
            self.patches(&access)
        };
        if let Some(patches) = strided.filter(|_| writing == Writing::Replaces) {
            let element = self.storages.all[storage].element;
            return patches
                .into_iter()
                .for_each(|it| self.output(element, BodyOperand::Strided(it), parts));
        }
        for (part, &value) in parts.iter().enumerate() {
            let [address, inside] = self.address(&access, part);
            self.nodes.add(Node::Store(writing, [address, inside, value]));
        }
    }

    /// Writes values that have the kernel's own shape at their indices.
    pub fn place(
        &mut self,
        storage: StorageId,
        Placed { values, indices }: &Placed,
        writing: Writing,
    ) {
        let own = Index::identity(self.shape);
        let (parts, indices) =
            (self.values(values, &own), self.indices_at(indices, self.shape, &own));
        self.store(storage, &indices, &parts, writing);
    }

    pub fn write_by_address(&mut self, writes: &[[NodeId; 3]]) {
        let terms = self.values(writes.as_flattened(), &Index::identity(self.shape));
        for &[value, address, condition] in terms.as_chunks().0 {
            self.nodes.add(Node::Store(Writing::Replaces, [address, condition, value]));
        }
    }
}
