//! The ways in which a pass can add up its results before it writes them, as plain data.

use super::linear::Label;
use crate::codegen::Parameter;
use crate::graph::Bands;
use std::sync::Arc;

#[derive(Clone, Debug, Hash)]
pub(crate) enum Sum {
    Sweep(Sweep),
    Bands(Arc<Bands>),
}

/// Each line takes a run of frames in turn, and keeps their sum in its registers.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Sweep {
    /// Before the sum this counts frames. After it, it counts runs, or with an overlap, hops.
    pub label: Label,
    pub frames: usize,
    pub run: usize,
    pub overlap: Option<FrameOverlap>,
    /// In a template, these may take the places of `frames`, `run` and the overlap's `hops`.
    pub(super) open: [Option<Parameter>; 3],
}

/// After each frame, the first `hop` places of the sum are written, and the rest move up.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct FrameOverlap {
    pub hop: usize,
    /// How many are written. Any frames beyond the last are zeros.
    pub hops: usize,
    /// The frames before a run that reach into it.
    pub lead: usize,
}

impl Sweep {
    pub fn new(label: Label, [frames, run]: [usize; 2], overlap: Option<FrameOverlap>) -> Self {
        Self { label, frames, run, overlap, open: [None; 3] }
    }

    pub fn runs(&self) -> usize {
        self.overlap.map_or(self.frames, |it| it.hops).div_ceil(self.run)
    }

    pub(super) fn lead(&self) -> usize {
        self.overlap.map_or(0, |it| it.lead)
    }
}
