//! CUDA C++ to device code: NVRTC, nvJitLink, the disk cache, and [`Program`].
//!
//! Compiling needs no context and no GPU. Its result is plain bytes, which a context then loads.

mod cache;
mod compiled;
mod cubin;
mod includes;
mod link;
mod nvrtc;
mod program;
mod source;
mod target;
mod toolkit;

pub use cache::DiskCache;
pub use compiled::Compiled;
pub(crate) use includes::stamp;
pub use link::Linker;
pub use program::Program;
pub use source::Source;
pub(crate) use source::{is_identifier, known_arch};
pub use target::{Arch, Target};
