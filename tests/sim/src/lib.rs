//! A strict CPU stand-in for the CUDA driver and cuFFT.
//!
//! The shared library exports their C entry points. Work runs as soon as it is enqueued, and a
//! happens-before checker reports what could have gone wrong had it run later. Misuse is stored as
//! a *violation*, a line of text that a test collects through [`Control`].

#[macro_use]
mod entry;

mod context;
mod control;
mod copy;
mod device;
mod event;
mod fft;
mod graph;
mod image;
pub mod kernels;
mod launch;
mod link;
mod memory;
mod module;
mod order;
mod pinned;
mod pool;
mod ptr;
mod state;
mod status;
mod stream;
mod twin;

pub use control::{Control, library_path};
