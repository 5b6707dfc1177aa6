//! Fourier transforms, spectrograms and fused jobs for candle's CUDA tensors, with gradients.
//!
//! [`Spectral`] adds the transforms to `Tensor`, and an [`Operation`] does the same for any
//! [`Job`](cuguard::job::Job). A complex value is a last axis of 2.
//!
//! ```no_run
//! use candle_core::{Device, Var};
//! use cuguard_candle::Spectral;
//!
//! let signal = Var::randn(0f32, 1.0, (8, 1000), &Device::new_cuda(0)?)?;
//! let spectrum = signal.rfft(-1)?;
//! assert_eq!(spectrum.dims(), [8, 501, 2]);
//! let gradients = spectrum.sqr()?.sum_all()?.backward()?;
//! # Ok::<(), candle_core::Error>(())
//! ```

#![deny(missing_docs, missing_debug_implementations)]

// `spectral` finds the `operation` of one of the `transforms`. That has a `runner` call its job on the tensors'
// `storage` and on candle's `streams`, and joins the results to candle's graph for `backward`.
mod backward;
mod elements;
mod operation;
mod options;
mod runner;
mod spectral;
mod storage;
mod streams;
mod transforms;

pub use cuguard;
pub use elements::Elements;
pub use operation::Operation;
pub use options::{Along, Frames, LogMel};
pub use spectral::Spectral;

/// Compiles the README's example.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
