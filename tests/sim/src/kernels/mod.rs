//! Host twins of the device kernels that tests launch, looked up by name.

mod arithmetic;
mod basic;
mod copy;
mod examples;
mod walk;

pub use crate::twin::{Fault, Launch};

#[derive(Clone, Copy)]
pub struct Kernel {
    /// The size of each parameter in bytes. A launch checks them against the image.
    pub params: &'static [usize],
    /// Does the work of the whole grid.
    pub run: fn(&mut Launch) -> Result<(), Fault>,
}

/// Each file's own `find`.
const FILES: &[fn(&str) -> Option<Kernel>] =
    &[arithmetic::find, basic::find, copy::find, examples::find];

pub fn find(name: &str) -> Option<Kernel> {
    FILES.iter().find_map(|find| find(name))
}
