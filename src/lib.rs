//! Safe Rust over the CUDA driver, cuFFT and NVRTC, for authors of GPU libraries.
//!
//! No call disturbs the thread's current context, a handle is refused in any context but its own,
//! and buffers are ordered across streams for you. The libraries are opened on first use, so a build
//! needs no toolkit.
//!
//! ```
//! # cuguard_doctest::start!();
//! use cuguard::fft::{FftPlan, Real};
//!
//! let context = cuguard::Context::primary(0)?;
//! let stream = context.new_stream()?;
//! let signal = stream.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
//! let plan = FftPlan::<Real<f32>>::builder(&[4]).build(&context)?;
//! let mut spectrum = stream.zeros(plan.spectrum_len())?;
//! plan.forward(&stream, &signal, &mut spectrum)?;
//! assert_eq!(stream.download(&spectrum)?[0].re, 10.0);
//! # Ok::<(), cuguard::Error>(())
//! ```
//!
//! | For | Start at |
//! |---|---|
//! | devices and queues | [`Context`], [`Stream`] |
//! | memory | [`DeviceBuffer`], [`PinnedBuffer`], [`ManagedBuffer`], [`GrowableBuffer`], [`IpcHandle`] |
//! | async services | [`Stream::synchronize_async`], [`Stream::download_async`] |
//! | whole computations, written as in NumPy | [`job`] |
//! | element-wise work and reductions | [`expr`] |
//! | your own kernels | [`Program`], [`Source`], [`Function::launch`] |
//! | transforms, filters and convolution | [`fft`] |
//! | spectrograms, cosine transforms and resampling | [`signal`] |
//! | transforms of samples off the grid | [`nufft`] |
//! | transforms on several GPUs or machines | [`distributed`] |
//! | graphs | [`Context::record`] |
//! | other libraries | [`Stream::with_pointers`], [`Stream::from_raw_borrowed`] |
//!
//! With `default-features = false` you get only the core: contexts, streams, memory, PTX, launches and graphs.
//! The default features add `nvrtc` for CUDA C++, and the modules `expr`, `fft`, `signal`, `nufft` and `distributed`.
//! The feature `dlpack` adds tensor exchange, `half` adds `f16` and `bf16`, `nccl` adds transforms across
//! processes, `ndarray` adds copies to and from that crate's arrays, and `buildtime-bindgen` generates the
//! bindings from your own headers.

#![deny(missing_docs, missing_debug_implementations, clippy::missing_errors_doc)]
#![cfg_attr(docsrs, feature(doc_cfg))]
// Lower layers have helpers that only a feature calls, and docs that point to what it adds.
#![cfg_attr(
    not(all(feature = "nvrtc", feature = "signal", feature = "nufft", feature = "distributed")),
    allow(dead_code, unused_imports, unused_macros, rustdoc::broken_intra_doc_links)
)]

#[cfg(not(target_pointer_width = "64"))]
compile_error!("CUDA needs a 64-bit host");

#[cfg(any(feature = "expr", feature = "nvrtc"))]
mod cache;
mod codegen;
#[cfg(feature = "distributed")]
pub mod distributed;
mod driver;
#[cfg(feature = "fft")]
mod engine;
mod error;
mod exec;
#[cfg(feature = "expr")]
pub mod expr;
#[cfg(feature = "fft")]
pub mod fft;
#[cfg(feature = "expr")]
mod graph;
#[cfg(feature = "dlpack")]
mod interop;
#[cfg(feature = "fft")]
pub mod job;
mod kernels;
mod library;
mod memory;
#[cfg(feature = "nufft")]
pub mod nufft;
#[cfg(feature = "nvrtc")]
mod nvrtc;
mod program;
mod raw;
#[cfg(feature = "fft")]
mod schedule;
mod shape;
#[cfg(feature = "signal")]
pub mod signal;
mod sync;
mod sys;

#[cfg(any(feature = "expr", feature = "nvrtc"))]
pub use cache::DiskCache;
pub use driver::{
    Context, Device, DeviceAttribute, Event, IpcHandle, PerThreadStream, Refused, Stream,
};
pub use error::{Error, ErrorCode, ErrorKind, Result};
pub use exec::{
    Args, ByValue, CapturedWork, Edge, Function, FunctionAttribute, Graph, Indirect, KernelArg,
    KernelArgs, LaunchConfig, Module, Recorder, TensorMap, TensorMapBuilder, Texel, Texture,
    TextureBuilder,
};
#[cfg(feature = "dlpack")]
pub use interop::dlpack;
pub use kernels::BoxAt;
pub use library::{Library, Version};
pub use memory::{
    Advice, DeviceBuffer, DeviceSlice, DeviceSliceMut, Download, GrowableBuffer, Lend,
    ManagedBuffer, PinnedBuffer, Pitched, PoolUsage, Residence,
};
#[cfg(feature = "nvrtc")]
pub use nvrtc::{Arch, Compiled, Linker, Source, Target};
pub use program::Program;
pub use sys::driver_symbol;

pub use bytemuck;
#[cfg(feature = "half")]
pub use half;
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex;
pub use num_complex::Complex;

/// Compiles the examples in the README and the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/choosing.md")]
#[doc = include_str!("../docs/dependants.md")]
#[doc = include_str!("../docs/expressions.md")]
#[doc = include_str!("../docs/fft.md")]
#[doc = include_str!("../docs/filters.md")]
#[doc = include_str!("../docs/gradients.md")]
#[doc = include_str!("../docs/interop.md")]
#[doc = include_str!("../docs/jobs.md")]
#[doc = include_str!("../docs/kernels.md")]
#[doc = include_str!("../docs/memory.md")]
#[doc = include_str!("../docs/nufft.md")]
#[doc = include_str!("../docs/safety.md")]
#[doc = include_str!("../docs/services.md")]
#[doc = include_str!("../docs/signal.md")]
#[cfg_attr(feature = "nccl", doc = include_str!("../docs/distributed.md"))]
struct Manual;
