//! Finds the cells around a point, and their weights.

use crate::codegen::{Kernel, Pointer, Predicate, PtxFloat, ReadOnly, Value};
use crate::graph::{FineGrid, Kaiser, Stencil};
use crate::kernels::Numbers;

/// The bit of a record's first word that is set for a point which is not finite.
pub(super) const NOT_FINITE: u32 = 1 << 31;

/// One axis of the fine grid.
#[derive(Clone, Copy)]
pub(super) struct Axis<'k> {
    pub len: Value<'k, u32>,
    /// From a point back to where its first tap begins, in 2^-64 turns.
    reach: Value<'k, u64>,
}

impl<'k> Axis<'k> {
    pub fn push_all(numbers: &mut Numbers, grid: &FineGrid) {
        let half_cells = grid.stencil.window.width as u128 - 2;
        numbers.push(
            grid.lens.iter().flat_map(|&len| [len, ((half_cells << 63) / len as u128) as usize]),
        );
    }

    pub fn read_all(k: Kernel<'k>, stencil: Stencil) -> Vec<Self> {
        (0..stencil.rank).map(|_| Self { len: k.parameter(), reach: k.parameter() }).collect()
    }

    /// The first tap of a coordinate, which is below `len`, and its offset. Integers keep both exact.
    pub fn place<F: PtxFloat>(self, turns: Value<'k, u64>) -> (Value<'k, u32>, Value<'k, F>) {
        let (start, len) = (turns - self.reach, self.len.cast::<u64>());
        let centred = ((start * len) ^ (1 << 63)).to_bits::<i64>();
        let offset = match size_of::<F>() {
            8 => centred.cast::<F>() * F::of(0.5f64.powi(63)),
            _ => (centred >> 32).cast::<i32>().cast::<F>() * F::of(0.5f64.powi(31)),
        };
        (start.mul_high(len).cast(), offset)
    }

    /// The cell with an index that is below twice the length.
    pub fn wrap(self, index: Value<'k, u32>) -> Value<'k, u32> {
        index.min(index - self.len)
    }
}

pub(super) struct Point<'k, F> {
    /// Among the caller's points, if it `is_listed`. Records from elsewhere may name any.
    pub index: Value<'k, u32>,
    pub is_listed: Predicate<'k>,
    is_finite: Predicate<'k>,
    /// Its first tap and its offset along each axis.
    pub places: Vec<(Value<'k, u32>, Value<'k, F>)>,
}

impl<'k, F: PtxFloat> Point<'k, F> {
    /// The record with this number, or the last of `count`.
    pub fn read(
        k: Kernel<'k>,
        (records, stencil, axes): (Pointer<'k, u32, ReadOnly>, Stencil, &[Axis<'k>]),
        [number, count]: [Value<'k, u32>; 2],
    ) -> Self {
        let record = records.step(number.min(count - 1), stencil.record_len() as isize);
        let word = |at: usize| record.offset(at as isize).load(1, k.always())[0];
        let place = |(at, axis): (usize, &Axis<'k>)| {
            let high = word((at + 1) * stencil.words).cast::<u64>() << 32;
            axis.place(if stencil.words == 1 {
                high
            } else {
                high + word(2 * at + 1).cast::<u64>()
            })
        };
        let first = word(0);
        let index = first & !NOT_FINITE;
        Self {
            index,
            is_listed: index.is_below(count),
            is_finite: first.is_below(NOT_FINITE),
            places: axes.iter().enumerate().map(place).collect(),
        }
    }

    /// As in a direct sum, a point that is not finite makes NaN of what it touches.
    pub fn or_nan(&self, value: Value<'k, F>) -> Value<'k, F> {
        self.is_finite.select(value, F::of(f64::NAN))
    }
}

/// `terms` starts with the constant one.
pub(super) fn horner<'k, F: PtxFloat>(
    terms: impl DoubleEndedIterator<Item = Value<'k, F>>,
    x: Value<'k, F>,
) -> Value<'k, F> {
    terms.rev().reduce(|sum, term| sum.mul_add(x, term)).expect("it has a term")
}

/// The weight of each tap. Those that mirror each other differ only in the signs of their odd terms.
pub(super) fn weights<F: PtxFloat>(window: Kaiser, offset: Value<F>) -> Vec<Value<F>> {
    let (square, mut all) = (offset * offset, vec![offset; window.width]);
    for (tap, terms) in window.polynomials().iter().enumerate().take(window.width.div_ceil(2)) {
        let half = |first: usize| {
            horner(terms[first..].iter().step_by(2).map(|&it| offset.with(F::of(it))), square)
        };
        let (even, mirror) = (half(0), window.width - 1 - tap);
        [all[tap], all[mirror]] = match Some(mirror).filter(|&it| it != tap).map(|_| half(1)) {
            Some(odd) => [odd.mul_add(offset, even), odd.mul_add(-offset, even)],
            None => [even; 2],
        };
    }
    all
}
