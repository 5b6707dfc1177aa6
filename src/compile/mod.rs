//! CUDA C++ to device code: NVRTC, nvJitLink, the disk cache, and [`Program`].
//!
//! Compiling needs no context and no GPU. Its result is plain bytes, which a context then loads.

mod cache;
mod compiled;
mod cubin;
mod directives;
mod includes;
mod link;
mod nvrtc;
mod options;
mod program;
mod source;
mod stand_ins;
mod standard;
mod target;
mod text;
mod toolkit;

pub use cache::DiskCache;
pub use compiled::Compiled;
pub use link::Linker;
pub use program::Program;
pub use source::Source;
pub(crate) use source::known_arch;
pub use target::{Arch, Target};
pub(crate) use text::{is_identifier, stamp};
