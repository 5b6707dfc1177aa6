//! The crate's own kernels: strided copies, tiles, and elementwise arithmetic.
//!
//! They are CUDA C++ in `cuda/`, with their PTX committed in `ptx/`, so that nothing here needs
//! NVRTC. Each PTX file is loaded only when a context first needs it.

mod arithmetic;
mod copy;
mod tiles;
mod walk;

pub(crate) use arithmetic::{Arithmetic, Format, Multiply};
pub use copy::BoxAt;
pub(crate) use tiles::{TileAxis, Tiling};
#[cfg(feature = "dlpack")]
pub(crate) use walk::MAX_RANK;
pub(crate) use walk::{Dim, Dims, dense_strides, element_count, extent};

use crate::driver::Stream;
use crate::error::Result;
use crate::exec::{Kernel, LaunchConfig};
use crate::raw::{Access, Claim};
use std::panic::Location;

/// The parameters of one of our kernels, from places that hold them.
macro_rules! arguments {
    ($($value:expr),+) => { &mut [$((&raw const $value).cast_mut().cast::<std::ffi::c_void>()),+] };
}

pub(crate) use arguments;

/// Submits one of our kernels by itself.
///
/// # Safety
/// As for [`Kernel::enqueue`], apart from the claim on the module.
#[track_caller]
unsafe fn submit(
    stream: &Stream,
    kernel: &Kernel,
    config: LaunchConfig,
    memory: &[Claim],
    arguments: &mut [*mut std::ffi::c_void],
) -> Result<()> {
    let claims = memory.iter().copied().chain([Claim::new(&kernel.module, Access::Keep)]);
    // SAFETY: passed on to the caller.
    stream.raw.submit(claims, |current| unsafe {
        kernel.enqueue(current, &stream.raw, &config, arguments)
    })?;
    stream.raw.launched(&kernel.name, Location::caller())
}
