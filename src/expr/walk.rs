//! How a thread finds an element in each of a closure's arrays, and reads its arguments there.
//!
//! An element's flat index is split into coordinates, and lengths and strides are parameters. So
//! one kernel serves every shape with as many axes. A position is an offset in an array that does
//! not exist, with a stride of 1 along its axis.

use super::binding::{Binding, OperandKind};
use super::evaluation::{ElementInputs, Evaluated};
use super::formula::Formula;
use crate::codegen::{
    Cells, Dynamic, Input, Kernel, Output, Predicate, PtxInteger, Space, Value, Writable,
};
use crate::error::{Result, ensure};
use crate::kernels::{Divisor, Numbers};
use crate::shape::{ElementType, Primitive};
use smallvec::SmallVec;

/// What a kernel's 4 KiB of parameters have room for, besides its addresses.
pub(crate) const MOST_STRIDES: usize = 360;
/// Repeating a formula beyond this size would only make it slower to compile.
const LARGEST_UNROLLED: usize = 512;

/// The type of indices and offsets. Strides and offsets are in two's complement, so their sums wrap.
pub(super) trait IndexType: PtxInteger + From<u32> {
    const PRIMITIVE: Primitive = Primitive::Unsigned(size_of::<Self>() as u8);

    /// The element at `offset` in an array whose elements have this many parts.
    fn step<'k, S: Space>(
        array: Cells<'k, S>,
        offset: Value<'k, Self>,
        parts: usize,
    ) -> Cells<'k, S>;
}

impl IndexType for u32 {
    fn step<'k, S: Space>(
        array: Cells<'k, S>,
        offset: Value<'k, Self>,
        parts: usize,
    ) -> Cells<'k, S> {
        array.step(offset, parts as isize)
    }
}

impl IndexType for u64 {
    fn step<'k, S: Space>(
        array: Cells<'k, S>,
        offset: Value<'k, Self>,
        parts: usize,
    ) -> Cells<'k, S> {
        array.far_step(offset, parts)
    }
}

/// The elements that a thread takes at once, so that it has about this many bytes in flight.
pub(super) fn unroll(formula: &Formula, in_flight: usize) -> usize {
    let read = formula.inputs().iter().enumerate().filter(|&(slot, _)| formula.reads(slot));
    // A narrow value takes a whole register all the same.
    let bytes: usize = read.map(|(_, element)| element.bytes().max(4)).sum();
    let most = (in_flight / bytes.max(4)).min(LARGEST_UNROLLED / formula.size.max(1));
    1 << most.max(1).ilog2()
}

#[inline]
fn words(formula: &Formula, binding: &Binding) -> usize {
    binding.strides.len() + binding.shape.len() * (formula.positions.len() + 3)
}

/// The parameters that are left for a formula's constants.
#[inline]
pub(super) fn spare_words(formula: &Formula, binding: &Binding) -> usize {
    MOST_STRIDES.saturating_sub(words(formula, binding))
}

/// Refuses a shape that lacks a position's axis, or whose strides would not fit in a kernel's parameters.
#[inline]
pub(super) fn check_shape(formula: &Formula, binding: &Binding) -> Result<()> {
    let rank = binding.shape.len();
    ensure!(
        words(formula, binding) <= MOST_STRIDES,
        "with {rank} axes, a call takes at most {} arrays and positions",
        MOST_STRIDES / rank - 3
    );
    for axis in &formula.positions {
        let shape = &binding.shape[..];
        ensure!(
            *axis < rank,
            "the closure takes the position along axis {axis}, but the shape is {shape:?}"
        );
    }
    Ok(())
}

/// The strides of a binding's arrays along one axis, and then those of the formula's positions.
#[inline]
pub(super) fn strides_along<'a>(
    formula: &'a Formula,
    binding: &'a Binding,
    axis: usize,
) -> impl Iterator<Item = isize> + 'a {
    let positions = formula.positions.iter().map(move |&own| isize::from(own == axis));
    binding.rows().map(move |row| row[axis]).chain(positions)
}

/// Some axes, innermost first, with the strides of several arrays along each.
pub(super) struct OperandWalk<'k, I> {
    axes: Vec<WalkAxis<'k, I>>,
}

/// Its length, which the outermost does not need, and its strides.
type WalkAxis<'k, I> = (Option<Divisor<'k, I>>, Vec<Value<'k, I>>);

/// Gives a launch the numbers that [`OperandWalk::read`] takes: each axis's length and strides.
#[inline]
pub(super) fn push_walk<S: Iterator<Item = isize>>(
    numbers: &mut Numbers,
    is_wide: bool,
    mut axes: impl ExactSizeIterator<Item = (usize, S)>,
) {
    while let Some((len, strides)) = axes.next() {
        match (axes.len(), is_wide) {
            (0, _) => {}
            (_, false) => Divisor::<u32>::push(numbers, len.max(1)),
            (_, true) => Divisor::<u64>::push(numbers, len.max(1)),
        }
        numbers.push(strides.map(isize::cast_unsigned));
    }
}

impl<'k, I: IndexType> OperandWalk<'k, I> {
    pub fn read(k: Kernel<'k>, rank: usize, arrays: usize) -> Self {
        let axis = |axis| {
            let divisor = (axis + 1 < rank).then(|| Divisor::read(k));
            (divisor, (0..arrays).map(|_| k.parameter()).collect())
        };
        Self { axes: (0..rank).map(axis).collect() }
    }

    /// Adds the offsets of the element with this flat index to `offsets`.
    pub fn advance(
        &self,
        mut offsets: Vec<Value<'k, I>>,
        mut index: Value<'k, I>,
    ) -> Vec<Value<'k, I>> {
        for (divisor, strides) in &self.axes {
            let coordinate = divisor.map_or(index, |divisor| divisor.take(&mut index));
            for (offset, &stride) in offsets.iter_mut().zip(strides) {
                *offset = coordinate.mul_add(stride, *offset);
            }
        }
        offsets
    }
}

/// An array of elements at one of the launch's addresses.
#[derive(Clone, Copy)]
pub(super) struct Elements<'k, S> {
    cells: Cells<'k, S>,
    parts: usize,
    /// The parts that one access moves.
    lanes: usize,
}

impl<'k, S: Space> Elements<'k, S> {
    pub fn read(k: Kernel<'k>, element: ElementType, role: OperandKind) -> Self {
        let parts = element.parts();
        let lanes = if role == (OperandKind::Array { aligned: true }) { parts } else { 1 };
        Self { cells: Cells::new(k.array(), element.primitive), parts, lanes }
    }

    fn accesses<I: IndexType>(self, offset: Value<'k, I>) -> impl Iterator<Item = Cells<'k, S>> {
        let first = I::step(self.cells, offset, self.parts);
        (0..self.parts).step_by(self.lanes).map(move |part| first.offset(part as isize))
    }

    pub fn load<I: IndexType>(
        self,
        offset: Value<'k, I>,
        guard: Predicate<'k>,
    ) -> Vec<Dynamic<'k>> {
        self.accesses(offset).flat_map(|cells| cells.load(self.lanes, guard)).collect()
    }

    pub fn store<I: IndexType>(
        self,
        offset: Value<'k, I>,
        parts: &[Dynamic<'k>],
        guard: Predicate<'k>,
    ) where
        S: Writable,
    {
        let accesses = self.accesses(offset).zip(parts.chunks(self.lanes));
        accesses.for_each(|(cells, parts)| cells.store(parts, guard));
    }
}

enum KernelInput<'k> {
    /// What the kernel itself gives for each element.
    Carried,
    Scalar(Vec<Dynamic<'k>>),
    Array(Elements<'k, Input>),
}

/// A formula's arguments and then the arrays that it writes, which are the launch's first addresses.
pub(super) struct Operands<'k, 'a> {
    k: Kernel<'k>,
    formula: &'a Formula,
    arguments: Vec<KernelInput<'k>>,
    outputs: Vec<Elements<'k, Output>>,
}

impl<'k, 'a> Operands<'k, 'a> {
    pub fn new(k: Kernel<'k>, formula: &'a Formula, roles: &[OperandKind]) -> Self {
        Self::carrying(k, formula, roles, false)
    }

    /// If it `carries`, the first input comes from the kernel, and has no role.
    pub fn carrying(
        k: Kernel<'k>,
        formula: &'a Formula,
        roles: &[OperandKind],
        carries: bool,
    ) -> Self {
        let inputs = &formula.inputs()[usize::from(carries)..];
        let argument = |(&element, &role): (&ElementType, &OperandKind)| match role {
            OperandKind::Scalar => KernelInput::Scalar(
                (0..element.parts()).map(|_| k.dynamic_argument(element.primitive)).collect(),
            ),
            OperandKind::Array { .. } => KernelInput::Array(Elements::read(k, element, role)),
        };
        let arguments = carries
            .then_some(KernelInput::Carried)
            .into_iter()
            .chain(inputs.iter().zip(roles).map(argument))
            .collect();
        let outputs = formula.outputs().iter().zip(&roles[inputs.len()..]);
        let outputs = outputs.map(|(&it, &role)| Elements::read(k, it, role)).collect();
        Self { k, formula, arguments, outputs }
    }

    /// Asks the cache for the element at these offsets of each array that is read.
    #[cfg(feature = "fft")]
    pub fn prefetch<I: IndexType>(&self, guard: Predicate<'k>, offsets: &[Value<'k, I>]) {
        let arrays = self
            .arguments
            .iter()
            .filter_map(|it| if let KernelInput::Array(array) = it { Some(array) } else { None });
        arrays
            .zip(offsets)
            .for_each(|(array, &offset)| I::step(array.cells, offset, array.parts).prefetch(guard));
    }

    pub fn arrays_written(&self) -> usize {
        self.outputs.len()
    }

    /// The formula's outputs for several elements, each with its guard and with offsets that start
    /// with those of the arrays and end with the positions. All the loads come first, and the writes last.
    pub fn evaluate<I: IndexType>(
        &self,
        elements: &[(Predicate<'k>, Vec<Value<'k, I>>)],
    ) -> Vec<Evaluated<'k>> {
        self.evaluate_with(elements, &[])
    }

    /// The same with the parts that are carried for each.
    pub fn evaluate_with<I: IndexType>(
        &self,
        elements: &[(Predicate<'k>, Vec<Value<'k, I>>)],
        carried: &[Vec<Dynamic<'k>>],
    ) -> Vec<Evaluated<'k>> {
        let load = |at: usize, (guard, offsets): &(Predicate<'k>, Vec<Value<'k, I>>)| {
            let mut offsets = offsets.iter();
            let argument = |(slot, argument): (usize, &KernelInput<'k>)| match argument {
                KernelInput::Carried => carried[at].clone(),
                KernelInput::Scalar(parts) => parts.clone(),
                KernelInput::Array(array) => {
                    let offset = offsets.next().filter(|_| self.formula.reads(slot));
                    offset.map_or_else(Vec::new, |&offset| array.load(offset, *guard))
                }
            };
            Vec::from_iter(self.arguments.iter().enumerate().map(argument))
        };
        let given =
            |(at, element @ (guard, offsets)): (usize, &(Predicate<'k>, Vec<Value<'k, I>>))| {
                let positions = &offsets[offsets.len() - self.formula.positions.len()..];
                let positions = positions.iter().map(|&it| Dynamic::of(it, I::PRIMITIVE));
                ElementInputs {
                    inputs: load(at, element),
                    positions: positions.collect(),
                    may_load: *guard,
                }
            };
        let given = Vec::from_iter(elements.iter().enumerate().map(given));
        let groups = given.chunks(self.formula.group_len().unwrap_or(1));
        let all = Vec::from_iter(groups.flat_map(|group| self.formula.evaluate(self.k, group)));
        for ((guard, offsets), results) in elements.iter().zip(&all) {
            let first = offsets.len() - self.formula.positions.len() - self.outputs.len();
            for ((output, &offset), parts) in
                self.outputs.iter().zip(&offsets[first..]).zip(&results.outputs)
            {
                output.store(offset, parts, *guard);
            }
            results.scatter(*guard);
        }
        all
    }
}

/// What a kernel of a formula is compiled for.
#[derive(Clone, PartialEq, Hash)]
pub(super) struct WalkVariant {
    pub roles: SmallVec<[OperandKind; 16]>,
    pub rank: usize,
    pub is_wide: bool,
}

impl WalkVariant {
    #[inline(always)]
    pub fn of(formula: &Formula, binding: &Binding) -> Self {
        let mut roles = SmallVec::new();
        for (&role, element) in binding.roles.iter().zip(&formula.types) {
            // A real array is read one primitive at a time, wherever it starts.
            let is_real_array = role != OperandKind::Scalar && !element.complex;
            roles.push(if is_real_array { OperandKind::Array { aligned: true } } else { role });
        }
        Self {
            roles,
            rank: binding.shape.len(),
            is_wide: binding.is_wide || binding.count() >= super::binding::NARROW,
        }
    }

    pub fn arrays(&self) -> usize {
        self.roles.iter().filter(|&&role| role != OperandKind::Scalar).count()
    }
}
