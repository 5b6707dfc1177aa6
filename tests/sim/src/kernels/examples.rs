//! Twins of the kernels in `examples/`.

use super::Kernel;

pub fn find(_name: &str) -> Option<Kernel> {
    None
}
