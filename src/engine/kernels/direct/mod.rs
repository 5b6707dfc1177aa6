//! Convolution by its definition, in 1 to 3 axes. An output is touched only by its own samples.
//!
//! A block takes a *tile* of one plane's outputs. For each *chunk* of the taps, it brings those taps and
//! the *window* of samples that they meet to shared memory. A thread sums a few neighbouring outputs,
//! so that it uses each sample that it loads many times. Where the outputs are too few to fill the device,
//! several *slices* of threads share the taps.

mod blocking;
mod kernel;
mod sum;

pub(crate) use blocking::Blocking;
pub(crate) use sum::{DirectSum, SumAxis};
