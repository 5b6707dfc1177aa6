#![deny(missing_docs, missing_debug_implementations)]
//! x

mod compile;
mod driver;
mod error;
mod exec;
pub mod fft;
#[cfg(feature = "dlpack")]
mod interop;
mod kernels;
mod library;
mod memory;
mod raw;
mod sync;
mod sys;

pub use compile::{Arch, Compiled, DiskCache, Linker, Program, Source, Target};
pub use driver::{Context, Device, DeviceAttribute, Event, Stream};
pub use error::{Error, ErrorCode, ErrorKind, Result};
pub use exec::{
    Args, ByValue, CapturedWork, Function, FunctionAttribute, Graph, Indirect, KernelArg,
    KernelArgs, LaunchConfig, Module,
};
#[cfg(feature = "dlpack")]
pub use interop::dlpack;
pub use kernels::BoxAt;
pub use library::{Library, Version};
pub use memory::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Lend, PinnedBuffer, PoolUsage};
pub use sys::driver_symbol;

pub use bytemuck;
#[cfg(feature = "half")]
pub use half;
pub use num_complex;
pub use num_complex::Complex;
