//! Roots of unity on the device. They come from tables, and from a few products of those.

use super::tables::root;
use crate::codegen::{ComplexValue, Floats, Kernel, PtxFloat, ReadOnly, Value};
use num_complex::Complex;

/// More roots than this are the products of two tables' entries.
const LARGEST_TABLE: usize = 1024;
/// More than this take three tables, since two would be most of a kernel's text and of its time to compile.
const MOST_FROM_TWO_TABLES: usize = 1 << 26;

pub(super) fn table<'k, F: PtxFloat>(
    k: Kernel<'k>,
    values: impl Iterator<Item = Complex<f64>>,
) -> Floats<'k, F, ReadOnly> {
    k.table(values.flat_map(|value| [value.re, value.im].map(F::of))).into()
}

/// The forward `n`th root of unity to any power up to a limit.
pub(super) struct Roots<'k, F> {
    k: Kernel<'k>,
    /// One for each digit of a power, lowest first.
    tables: Vec<Floats<'k, F, ReadOnly>>,
    base: u32,
}

impl<'k, F: PtxFloat> Roots<'k, F> {
    pub fn new(k: Kernel<'k>, n: usize, highest: usize) -> Self {
        let count = highest + 1;
        let (digits, base) = match count {
            _ if count <= LARGEST_TABLE => (1, count),
            _ if count <= MOST_FROM_TWO_TABLES => (2, count.isqrt().next_power_of_two()),
            _ => (3, 1 << count.ilog2().div_ceil(3)),
        };
        let of_digit = |digit: u32| {
            let end = if digit + 1 < digits { base.pow(digit + 1) } else { count };
            table(k, (0..end).step_by(base.pow(digit)).map(|power| root(power, n)))
        };
        Self { k, tables: (0..digits).map(of_digit).collect(), base: base as u32 }
    }

    pub fn at(&self, power: Value<'k, u32>) -> ComplexValue<'k, F> {
        let entry = |(digit, table): (usize, &Floats<'k, F, ReadOnly>)| {
            let rest = power / self.base.pow(digit as u32);
            let index = if digit + 1 < self.tables.len() { rest % self.base } else { rest };
            table.step(index, 2).load_complex(self.k.always())
        };
        let entries = self.tables.iter().enumerate().map(entry);
        entries.reduce(|product, entry| product * entry).expect("there is a table")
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
