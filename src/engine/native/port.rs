//! Arrays as a pass sees them, and the work that it does on their elements.

use super::linear::{Label, Lengths, Linear};
use super::sums::{Sum, Sweep};
use crate::codegen::Parameter;
use crate::engine::kernels::TileAxis;
use crate::engine::options::Direction;
use crate::engine::recipe::Buffer;
use crate::error::{Result, error};
use crate::expr::Mapping;
use crate::graph::Reducer;
use crate::shape::{ElementType, Format, Primitive};
use std::sync::Arc;

/// An element exists where `index` is at least 0 and below `len`.
#[derive(Clone, Debug, Hash)]
pub(super) struct Bound {
    pub index: Linear,
    pub len: usize,
    /// In a template, it may take the place of `len`.
    pub open_len: Option<Parameter>,
}

/// Elements in memory. Those outside the bounds read as zero, and are not written.
#[derive(Clone, Debug, Hash)]
pub(crate) struct MemoryView {
    pub(super) buffer: Buffer,
    pub(super) primitive: Primitive,
    pub(super) complex: bool,
    /// In scalars.
    pub(super) offset: Linear,
    pub(super) bounds: Vec<Bound>,
}

impl MemoryView {
    /// `strides` are in elements.
    pub fn new(
        buffer: Buffer,
        format: Format,
        complex: bool,
        strides: impl IntoIterator<Item = (Label, usize)>,
    ) -> Self {
        let strides = strides.into_iter().map(|(label, stride)| (label, stride as isize));
        Self::of(buffer, ElementType::float(format, complex), strides)
    }

    /// Like [`Self::new`], for any type and for strides of either sign.
    pub fn of(
        buffer: Buffer,
        ElementType { primitive, complex }: ElementType,
        strides: impl IntoIterator<Item = (Label, isize)>,
    ) -> Self {
        let term = |(label, stride)| Linear::of(label) * (stride << u8::from(complex));
        let offset = strides.into_iter().map(term).fold(Linear::default(), |sum, term| sum + term);
        Self { buffer, primitive, complex, offset, bounds: Vec::new() }
    }

    /// An axis of length 1 is broadcast, whatever stride it was given.
    pub(super) fn without_unit_axes(mut self, shape: &[usize]) -> Self {
        self.offset.terms.retain(|&label, _| shape.get(label) != Some(&1));
        self
    }

    /// Moves it by some elements.
    pub fn starting_at(mut self, origin: isize) -> Self {
        self.offset.origin += origin << u8::from(self.complex);
        self
    }

    /// Its elements that have this value of an index.
    pub fn at(mut self, label: Label, index: usize) -> Self {
        self.offset.substitute(label, &(Linear::default() + index as isize));
        self
    }

    /// Leaves only the elements where `index` is at least 0 and below `len`.
    pub fn bounded(mut self, index: Linear, len: usize) -> Self {
        self.bounds.push(Bound { index, len, open_len: None });
        self
    }

    /// The bytes from its first element to its last.
    pub(super) fn reach(&self, lengths: &Lengths) -> usize {
        let (least, greatest) = self.offset.range(lengths);
        greatest.abs_diff(least) * self.primitive.bytes()
    }

    /// How many scalars apart neighbours along an index are.
    pub(super) fn stride(&self, label: Label) -> usize {
        self.offset.coefficient(label).unsigned_abs()
    }
}

/// What a real transform of `n` points does with an element and its mirror image.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum Folding {
    /// Gives the whole spectrum from its first half.
    Extend,
    /// Gives the `n / 2` elements whose inverse has the signal's pairs as its real and imaginary parts.
    Pack,
    /// Gives the first half of the spectrum, from the transform of those pairs.
    Unpack,
}

/// One step in the work on a line.
#[derive(Clone, Debug, Hash)]
pub(crate) enum Op {
    Transform(Direction),
    /// The transform of a prime number of points, as a convolution of one fewer with this response.
    Rader(Direction, MemoryView),
    /// By the `f64` with these bits.
    Scale(u64),
    Conjugate,
    /// [`screen`](crate::engine::kernels::screen), with the flag in this buffer.
    Screen(Buffer),
    Weigh(MemoryView),
    /// Multiplies by the `n`th root of unity to the power of the element's index times `other`.
    /// This joins the two halves of an axis that was split.
    Twiddle {
        other: Linear,
        n: usize,
        direction: Direction,
    },
    /// Combines the element at `frequency` with the one that `mirror` reads.
    Fold {
        folding: Folding,
        mirror: Box<Port>,
        frequency: Linear,
        n: usize,
    },
    /// [`Folding::Unpack`] for a line that is on chip, which gains one element.
    Unpack,
    /// Unpacks such a line, does a product or a closure, and packs it again. The second is the mirror
    /// image of the first.
    Packed(Box<[Op; 2]>),
    Map(Box<Evaluation>),
    Sum(Sum),
    /// Its transforms are even in number, so each round leaves the elements in their places.
    Loop {
        count: usize,
        ops: Vec<Op>,
    },
}

/// A user's closure, as each element of a line meets it.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Evaluation {
    pub(super) mapping: Arc<Mapping>,
    /// The array of what it takes from the line or gives to it. Only its type and bounds count.
    pub(super) domain: MemoryView,
    /// Its inputs, and then its outputs.
    pub(super) slots: Vec<OperandPlace>,
    pub(super) positions: Vec<Linear>,
    /// The last outputs are the partial results of these. Each thread combines its elements, and writes that in
    /// the place of its first.
    pub(super) reducers: Vec<Reducer>,
}

#[derive(Clone, Debug, Hash)]
pub(crate) enum OperandPlace {
    Carried,
    Scalar {
        word: usize,
        element: ElementType,
    },
    /// It is whole if it is not repeated along any axis.
    Array {
        view: MemoryView,
        aligned: bool,
        is_whole: bool,
    },
    /// Floats that lie in these views. The first bound of each says which elements it has.
    Patches {
        views: Vec<MemoryView>,
        aligned: bool,
        /// The same elements as they lie in memory, if the patches only reorder them.
        in_order: Option<MemoryView>,
    },
}

impl Evaluation {
    pub(super) fn visit_views(&mut self, visit: &mut dyn FnMut(&mut MemoryView)) {
        visit(&mut self.domain);
        for slot in &mut self.slots {
            match slot {
                OperandPlace::Array { view, .. } => visit(view),
                OperandPlace::Patches { views, in_order, .. } => {
                    views.iter_mut().chain(in_order).for_each(&mut *visit)
                }
                _ => {}
            }
        }
    }

    /// The arrays that it reads, which are whole or are not.
    fn sources(&self, whole: bool) -> impl Iterator<Item = &MemoryView> {
        let read =
            self.slots.iter().enumerate().filter(|(index, _)| self.mapping.formula.reads(*index));
        read.filter_map(move |(_, slot)| match slot {
            OperandPlace::Array { view, is_whole, .. } if *is_whole == whole => Some(view),
            OperandPlace::Patches { in_order, .. } if whole => in_order.as_ref(),
            _ => None,
        })
    }
}

impl Op {
    /// What it reads again for other lines.
    pub(super) fn factors(&self) -> Vec<&MemoryView> {
        match self {
            Self::Weigh(view) => vec![view],
            Self::Map(work) => work.sources(false).collect(),
            Self::Loop { ops, .. } => ops.iter().flat_map(Self::factors).collect(),
            _ => Vec::new(),
        }
    }

    /// What it reads once. Overlapping patches are left out, since prefetching them gains nothing.
    pub(super) fn sources(&self) -> Vec<&MemoryView> {
        match self {
            Self::Map(work) => work.sources(true).collect(),
            Self::Packed(ops) => ops[0].sources(),
            _ => Vec::new(),
        }
    }

    /// Whether it takes a line's elements one scalar at a time, in another order.
    pub(super) fn reorders(&self) -> bool {
        let is_reordered =
            |slot: &OperandPlace| matches!(slot, OperandPlace::Patches { in_order: Some(_), .. });
        matches!(self, Self::Map(work) if work.slots.iter().any(is_reordered))
    }

    /// The operations of its closures, for each element.
    pub(super) fn operations(&self) -> usize {
        match self {
            Self::Map(work) => work.mapping.formula.size,
            Self::Packed(ops) => ops[0].operations(),
            Self::Loop { ops, .. } => ops.iter().map(Self::operations).sum(),
            _ => 0,
        }
    }

    /// What it reads besides the line, if that is the same array backwards.
    pub(super) fn mirror(&self) -> Option<&MemoryView> {
        if let Self::Fold { mirror, .. } = self { Some(&mirror.view) } else { None }
    }

    pub(super) fn sweep(&self) -> Option<Sweep> {
        if let Self::Sum(Sum::Sweep(sweep)) = self { Some(*sweep) } else { None }
    }

    pub(super) fn visit_views(&mut self, visit: &mut dyn FnMut(&mut MemoryView)) {
        match self {
            Self::Weigh(view) | Self::Rader(_, view) => visit(view),
            Self::Packed(ops) => ops.iter_mut().for_each(|op| op.visit_views(visit)),
            Self::Loop { ops, .. } => ops.iter_mut().for_each(|op| op.visit_views(visit)),
            Self::Map(work) => work.visit_views(visit),
            Self::Fold { mirror, .. } => mirror.visit_views(visit),
            _ => {}
        }
    }

    pub(super) fn visit_sums(&mut self, visit: &mut dyn FnMut(&mut Linear)) {
        self.visit_views(&mut |view| view.visit_sums(visit));
        self.visit_indices(visit);
    }

    /// The sums whose ranges decide which roots of unity its kernel has tables of.
    pub(super) fn table_indices(&self) -> Vec<&Linear> {
        match self {
            Self::Twiddle { other, .. } => vec![other],
            Self::Fold { frequency, mirror, .. } => {
                mirror.ops.iter().flat_map(Self::table_indices).chain([frequency]).collect()
            }
            Self::Loop { ops, .. } => ops.iter().flat_map(Self::table_indices).collect(),
            _ => Vec::new(),
        }
    }

    /// The sums that belong to no view.
    fn visit_indices(&mut self, visit: &mut dyn FnMut(&mut Linear)) {
        match self {
            Self::Twiddle { other, .. } => visit(other),
            Self::Fold { frequency, mirror, .. } => {
                visit(frequency);
                mirror.ops.iter_mut().for_each(|op| op.visit_indices(visit));
            }
            Self::Packed(ops) => ops.iter_mut().for_each(|op| op.visit_indices(visit)),
            Self::Loop { ops, .. } => ops.iter_mut().for_each(|op| op.visit_indices(visit)),
            Self::Map(work) => work.positions.iter_mut().for_each(visit),
            _ => {}
        }
    }
}

impl MemoryView {
    pub(super) fn visit_sums(&mut self, visit: &mut dyn FnMut(&mut Linear)) {
        visit(&mut self.offset);
        self.bounds.iter_mut().for_each(|bound| visit(&mut bound.index));
    }
}

/// One end of some passes: an array, with the work that follows its read or precedes its write.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Port {
    pub(super) view: MemoryView,
    pub ops: Vec<Op>,
    pub(super) lengths: Lengths,
}

impl Port {
    /// An array whose axes are labelled by their numbers.
    pub fn new(view: MemoryView, shape: &[usize]) -> Self {
        let lengths = shape.iter().copied().enumerate().collect();
        Self { view: view.without_unit_axes(shape), ops: Vec::new(), lengths }
    }

    /// The end where a closure with these operands makes or takes the elements of `domain`, which is nowhere.
    pub fn of_closure(
        mapping: Arc<Mapping>,
        slots: Vec<OperandPlace>,
        reducers: Vec<Reducer>,
        domain: MemoryView,
        shape: &[usize],
    ) -> Self {
        let positions = mapping.formula.positions.iter().map(|&axis| Linear::of(axis)).collect();
        let mut port = Self::new(domain, shape);
        let work = Evaluation { mapping, domain: port.view.clone(), slots, positions, reducers };
        port.ops.push(Op::Map(Box::new(work)));
        port
    }

    pub fn len(&self, label: Label) -> usize {
        self.lengths.get(&label).copied().unwrap_or(1)
    }

    /// The work of this port on a line along `label`, then `sum`, and then the work of `after`.
    pub fn summed_into(mut self, sum: Sum, mut after: Self, label: Label) -> Self {
        if let Sum::Sweep(sweep) = &sum {
            after.resize(label, self.len(label));
            self.lengths.insert(sweep.label, sweep.runs());
        }
        self.ops.extend([Op::Sum(sum)].into_iter().chain(after.ops));
        self
    }

    /// For a port between two transforms. One with no work of its own multiplies the line by its array.
    pub(super) fn with_its_work(mut self) -> Self {
        self.ops.extend(self.ops.is_empty().then(|| Op::Weigh(self.view.clone())));
        self
    }

    /// The array that its closure writes, if there is only one and that could hold its lines as they are.
    pub(super) fn only_output(&self) -> Option<Self> {
        let [Op::Map(work)] = &self.ops[..] else { return None };
        let outputs = &work.slots[work.mapping.formula.inputs().len()..];
        let [OperandPlace::Array { view, aligned: true, is_whole: true }] = outputs else {
            return None;
        };
        let is_alike =
            view.complex && view.primitive == self.view.primitive && view.bounds.is_empty();
        (is_alike && work.reducers.is_empty()).then(|| Self {
            view: view.clone(),
            ops: Vec::new(),
            lengths: self.lengths.clone(),
        })
    }

    /// The same layout in another buffer.
    pub fn moved_to(mut self, buffer: Buffer) -> Self {
        let old = self.view.buffer;
        self.visit_views(&mut |view| {
            view.buffer = if view.buffer == old { buffer } else { view.buffer }
        });
        self
    }

    fn visit_views(&mut self, visit: &mut dyn FnMut(&mut MemoryView)) {
        visit(&mut self.view);
        self.ops.iter_mut().for_each(|op| op.visit_views(visit));
    }

    /// Refuses an axis whose addresses, which are worked out for its padding too, could overflow.
    pub(super) fn check_span(&mut self, label: Label, len: usize) -> Result<()> {
        let mut stride = 0;
        self.visit_views(&mut |view| {
            stride = stride.max(view.stride(label) >> u8::from(view.complex))
        });
        if stride.saturating_mul(len) > 1 << 51 {
            return Err(error!(
                Unsupported,
                "{len} points with a stride of {stride} span over 2^51 elements"
            ));
        }
        Ok(())
    }

    pub(super) fn bound(&mut self, index: Linear, len: usize) {
        self.visit_views(&mut |view| {
            view.bounds.push(Bound { index: index.clone(), len, open_len: None })
        });
    }

    /// Puts `value` in the place of an index. `lengths` has those of the indices in `value`.
    pub fn substitute(&mut self, label: Label, value: Linear, lengths: &[(Label, usize)]) {
        self.view.visit_sums(&mut |sum| sum.substitute(label, &value));
        self.ops.iter_mut().for_each(|op| op.visit_sums(&mut |sum| sum.substitute(label, &value)));
        self.lengths.extend(lengths.iter().copied());
    }

    /// Cuts an axis, or lengthens it with elements that do not exist.
    pub fn resize(&mut self, label: Label, len: usize) {
        if len > self.len(label) {
            self.bound(Linear::of(label), self.len(label));
        }
        self.lengths.insert(label, len);
    }

    /// Turns an axis into a place within a tile. `tile` says which tile.
    pub(super) fn cut_into_tiles(&mut self, label: Label, tile: Linear, axis: &TileAxis) {
        let within = Linear::of(label) + -(axis.offset as isize);
        self.bound(Linear::of(label), axis.array);
        let index = tile * axis.step as isize + within.clone() + axis.origin;
        self.substitute(label, index, &[(label, axis.tile)]);
        self.bound(within, axis.extent);
    }

    /// Whether some other index has closer neighbours than this one.
    pub(super) fn is_strided(&self, label: Label) -> bool {
        let others = self.lengths.iter().filter(|&(_, &len)| len > 1);
        { others }
            .any(|(&other, _)| (1..self.view.stride(label)).contains(&self.view.stride(other)))
    }
}
