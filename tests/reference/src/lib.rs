//! The answers that cuguard's tests expect, computed on the host in f64.
//!
//! This is a crate of its own so that it is optimised, which the tests are not. No public function
//! is generic, since that would be compiled with its caller.

mod arrays;
mod cosine;
mod fourier;
mod philox;
pub mod programs;
mod sums;

pub use arrays::{dense, offsets, relative_error, scaled, weigh};
pub use cosine::{Cosine, Norm};
pub use fourier::{forward, inverse};
pub use philox::{normal_at, philox, uniform_at};
pub use sums::{band_sums, convolve_full, filtered};

pub type C64 = rustfft::num_complex::Complex<f64>;
