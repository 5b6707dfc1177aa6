//! What a resampler sums, as plain data.
//!
//! Output `m` lies at `m * down + shift` on a grid that is `up` times as fine as the input's. Outputs
//! that are `up` apart meet the same taps, which are one *phase* of the filter.

use crate::shape::Format;

#[derive(Clone, Copy)]
pub(super) struct Phases {
    pub format: Format,
    /// The scalars in a sample.
    pub parts: usize,
    pub up: usize,
    pub down: usize,
    /// The length of the filter, which the taps of all the phases make up.
    pub len: usize,
}

impl Phases {
    /// The most taps that one output meets. The last is padding in some phases.
    pub fn taps(&self) -> usize {
        self.len.div_ceil(self.up)
    }

    /// How many phases have the last tap.
    pub fn long_phases(&self) -> usize {
        self.len - (self.taps() - 1) * self.up
    }

    pub fn sample_bytes(&self) -> usize {
        self.parts * self.format.bytes(false)
    }
}

/// The samples of one call.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub channels: usize,
    /// The inputs of each channel.
    pub len: usize,
    /// The outputs of each channel.
    pub count: usize,
    /// The samples of each channel's history, which come before its input.
    pub remembered: usize,
    pub shift: usize,
    /// The outputs of its period that came before the first, which says where its taps are.
    pub turn: usize,
}
