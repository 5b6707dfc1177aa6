//! NVIDIA's libraries as tables of function pointers.
//!
//! Nothing is linked: each library is found and opened on first use, so a build needs no toolkit
//! and one binary serves CUDA 12.4+ and 13. A library that has loaded stays loaded; a failure is
//! not remembered, so the caller can set a path and try again.

#[allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, unused_imports)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
pub(crate) mod bindings {
    #[cfg(feature = "buildtime-bindgen")]
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
    #[cfg(not(feature = "buildtime-bindgen"))]
    include!("bindings.rs");
}

mod choice;
mod compiler;
mod cufft;
mod driver;
pub(crate) mod fork;
mod generations;
pub(crate) mod host_function;
mod loader;
mod locations;
#[cfg_attr(not(feature = "nccl"), allow(dead_code, reason = "only its version is asked for"))]
pub(crate) mod nccl;
mod queries;
mod table;

pub(crate) use choice::{
    check_callback_libraries, check_links, cufft, nvjitlink, nvjitlink_for, nvrtc, nvrtc_for,
};
pub(crate) use compiler::{NvJitLink, Nvrtc};
pub(crate) use cufft::{Cufft, CufftTables};
pub(crate) use driver::{ContextCalls, Driver, OptionalCalls, driver};
pub(crate) use locations::toolkit_roots;
pub use queries::driver_symbol;
