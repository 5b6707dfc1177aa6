//! The ways in which a pass can add up its results before it writes them, as plain data.

use super::linear::Label;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) enum Sum {
    Sweep(Sweep),
    Bands(Arc<Bands>),
}

/// Each line takes a run of frames in turn, and keeps their sum in its registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sweep {
    /// Before the sum this counts frames. After it, it counts runs, or with an overlap, hops.
    pub label: Label,
    pub frames: usize,
    pub run: usize,
    pub overlap: Option<FrameOverlap>,
}

/// After each frame, the first `hop` places of the sum are written, and the rest move up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameOverlap {
    pub hop: usize,
    /// How many are written. Any frames beyond the last are zeros.
    pub hops: usize,
    /// The frames before a run that reach into it.
    pub lead: usize,
}

impl Sweep {
    pub fn runs(&self) -> usize {
        self.overlap.map_or(self.frames, |it| it.hops).div_ceil(self.run)
    }

    pub(super) fn lead(&self) -> usize {
        self.overlap.map_or(0, |it| it.lead)
    }
}

/// Weighed sums of neighbours in a real line, which take the line's place.
#[derive(Debug)]
pub(crate) struct Bands {
    /// Of the line. Each band lies within it.
    pub len: usize,
    pub bands: Vec<Band>,
}

#[derive(Debug)]
pub(crate) struct Band {
    pub first: usize,
    pub weights: Vec<f64>,
}

/// Some bands, all as wide as the widest, and still within the line.
pub(crate) struct PaddedBands<'a> {
    bands: &'a [Band],
    len: usize,
    pub width: usize,
}

impl Bands {
    pub fn evened(&self, which: Range<usize>) -> PaddedBands<'_> {
        let bands = &self.bands[which];
        let width = bands.iter().map(|band| band.weights.len()).fold(1, usize::max);
        PaddedBands { bands, len: self.len, width }
    }
}

impl PaddedBands<'_> {
    pub fn first(&self, band: usize) -> usize {
        self.bands[band].first.min(self.len - self.width)
    }

    pub fn weight(&self, band: usize, tap: usize) -> f64 {
        let Band { first, weights } = &self.bands[band];
        (self.first(band) + tap)
            .checked_sub(*first)
            .and_then(|at| weights.get(at))
            .map_or(0.0, |it| *it)
    }
}
