//! What a direct sum computes, as plain data.

use crate::shape::{Dims, Format};

/// One convolved axis. Output `i` takes `taps` samples, from `i + origin` on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SumAxis {
    pub samples: usize,
    pub taps: usize,
    pub outputs: usize,
    pub origin: isize,
}

impl SumAxis {
    /// Rows that have nothing to do with each other.
    const fn of_batch(len: usize) -> Self {
        Self { samples: len, taps: 1, outputs: len, origin: 0 }
    }
}

/// Which samples are summed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Summed {
    All,
    /// Those that [`screen`](crate::engine::kernels::screen) has kept out of the outputs. The kernel does nothing
    /// unless the flag is set, and it clears the flag.
    NonFinite,
}

/// The arrays are dense, and the signal is zero beyond its ends.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DirectSum {
    pub(super) format: Format,
    pub(super) complex: bool,
    pub(super) summed: Summed,
    /// If not, the taps are read back to front. If so, they are conjugated.
    pub(super) correlates: bool,
    /// Whether another array has the `taps - 1` samples that come before each row.
    pub(super) has_history: bool,
    pub(super) planes: SumAxis,
    pub(super) rows: SumAxis,
    pub(super) columns: SumAxis,
    /// Innermost first, with the signal's strides in `from` and the taps' in `factor`.
    pub(super) batch: Dims,
}

impl DirectSum {
    /// A convolution along `axes`, of which the outermost comes first. The output is not empty.
    pub fn new(
        (format, complex): (Format, bool),
        batch: Dims,
        axes: &[SumAxis],
        correlates: bool,
    ) -> Self {
        let (mut batch, single) = (batch.simplified(), SumAxis::of_batch(1));
        let mut inner_first = axes.iter().rev().copied().filter(|axis| *axis != single);
        let columns = inner_first.next().unwrap_or(single);
        // Short rows that have the same taps can then share a block.
        let rows = inner_first.next().unwrap_or_else(|| match batch.0.first() {
            Some(dim) if dim.factor == 0 => SumAxis::of_batch(batch.0.remove(0).len),
            _ => single,
        });
        let planes = inner_first.next().unwrap_or(single);
        let (summed, has_history) = (Summed::All, false);
        Self { format, complex, summed, correlates, has_history, planes, rows, columns, batch }
    }

    /// A causal filter of rows that carry on from a history. `channels` has one dimension.
    pub fn streaming(
        (format, complex): (Format, bool),
        channels: Dims,
        samples: usize,
        taps: usize,
    ) -> Self {
        Self {
            format,
            complex,
            summed: Summed::All,
            correlates: false,
            has_history: true,
            planes: SumAxis::of_batch(1),
            rows: SumAxis::of_batch(1),
            columns: SumAxis { samples, taps, outputs: samples, origin: 1 - taps as isize },
            batch: channels,
        }
    }

    pub fn of_non_finite(self) -> Self {
        Self { summed: Summed::NonFinite, ..self }
    }

    /// The scalars in an element.
    pub(super) fn parts(&self) -> usize {
        1 + usize::from(self.complex)
    }

    /// The bytes of an element on chip.
    pub(super) fn computed_bytes(&self) -> usize {
        self.format.computed().bytes(self.complex)
    }
}
