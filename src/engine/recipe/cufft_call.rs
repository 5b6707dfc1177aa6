//! A transform as cuFFT is told of it.

use super::transform::UserHook;
use crate::shape::Format;

/// The arguments of one cuFFT plan.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CufftCall {
    pub format: Format,
    pub lengths: Vec<usize>,
    pub batch: usize,
    pub input: Embedding,
    pub output: Embedding,
    /// The user's functions that cuFFT links into its kernels.
    pub callbacks: Vec<UserHook>,
}

/// One array in cuFFT's terms.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Embedding {
    pub complex: bool,
    pub embed: Vec<usize>,
    pub stride: usize,
    pub distance: usize,
}
