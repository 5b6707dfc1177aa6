//! Roots of unity on the device. They come from tables, and from a few products of those.

use super::tables::root;
use crate::codegen::{ComplexValue, Floats, Kernel, PtxFloat, ReadOnly, Value};
use num_complex::Complex;

/// More roots than this are the products of two tables' entries.
const LARGEST_TABLE: usize = 1024;

pub(super) fn table<'k, F: PtxFloat>(
    k: Kernel<'k>,
    values: impl Iterator<Item = Complex<f64>>,
) -> Floats<'k, F, ReadOnly> {
    k.table(values.flat_map(|value| [value.re, value.im].map(F::of))).into()
}

/// The forward `n`th root of unity to any power up to a limit.
pub(super) struct Roots<'k, F> {
    k: Kernel<'k>,
    fine: Floats<'k, F, ReadOnly>,
    /// With the power that its entries are apart.
    coarse: Option<(Floats<'k, F, ReadOnly>, u32)>,
}

impl<'k, F: PtxFloat> Roots<'k, F> {
    pub fn new(k: Kernel<'k>, n: usize, highest: usize) -> Self {
        let count = highest + 1;
        let step = if count <= LARGEST_TABLE { count } else { count.isqrt().next_power_of_two() };
        let coarse = (0..count).step_by(step).map(|power| root(power, n));
        Self {
            k,
            fine: table(k, (0..step).map(|power| root(power, n))),
            coarse: (step < count).then(|| (table(k, coarse), step as u32)),
        }
    }

    pub fn at(&self, power: Value<'k, u32>) -> ComplexValue<'k, F> {
        let entry = |table: Floats<'k, F, ReadOnly>, index| {
            table.step(index, 2).load_complex(self.k.always())
        };
        match self.coarse {
            None => entry(self.fine, power),
            Some((coarse, step)) => entry(self.fine, power % step) * entry(coarse, power / step),
        }
    }
}

/// `start * w^i` for each `i` below `count`. `exact` gives `w` to the powers 1, 4, 16 and so on,
/// and no result is more than a few products from those.
pub(super) fn powers<'k, F: PtxFloat>(
    start: ComplexValue<'k, F>,
    count: usize,
    exact: impl Fn(usize) -> ComplexValue<'k, F>,
) -> Vec<ComplexValue<'k, F>> {
    let mut all = vec![start];
    while all.len() < count {
        let (known, once) = (all.len(), exact(all.len()));
        let twice = once * once;
        let steps = [once, twice, twice * once];
        for index in known..count.min(4 * known) {
            all.push(all[index % known] * steps[index / known - 1]);
        }
    }
    all
}
