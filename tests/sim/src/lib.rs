//! A strict CPU stand-in for the CUDA driver, cuFFT and NCCL.
//!
//! The shared library exports their C entry points. Work runs as soon as it is enqueued, and a
//! happens-before checker reports what could have gone wrong had it run later. Kernels run on a PTX
//! interpreter. Misuse is stored as a *violation*, a line of text that a test collects through
//! [`Control`].

#[macro_use]
mod entry;

mod call;
mod context;
mod control;
mod copy;
mod device;
mod event;
mod fft;
mod graph;
mod host_function;
mod image;
mod ipc;
mod jit;
mod launch;
mod link;
mod managed;
mod memory;
mod module;
mod nccl;
mod order;
mod pinned;
mod pitched;
mod pool;
mod ptr;
mod ptx;
mod state;
mod status;
mod stream;
mod views;
mod virtual_memory;

pub use control::{Control, library_path};
pub use ptx::interpret;

/// Its presence tells cuguard to compile to PTX what it would compile to a cubin for a real driver.
#[unsafe(no_mangle)]
extern "C" fn cuguard_runs_only_ptx() {}
