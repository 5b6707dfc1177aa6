//! The way from any emitted PTX to a launch, and the kernel of strided copies and fills.
//!
//! Such kernels take shapes and strides as parameters, so a few variants serve every array. Each
//! variant is written with `codegen`, and compiled when a context first needs it.

mod catalog;
mod copy;
mod launch;
mod strided;
mod walk;

pub(crate) use catalog::{Catalog, Variant};
pub(crate) use launch::{Launch, Numbers, named_numbers};
pub use strided::BoxAt;
pub(crate) use walk::{
    DimFields, Divisor, Index, MOST_BLOCKS, Pieces, THREADS, Walk, grid, padded_rank, tasks,
};

#[cfg(feature = "expr")]
mod families;
#[cfg(feature = "expr")]
mod load;
#[cfg(feature = "expr")]
pub(crate) use families::{Families, Instance, Lookup, Opener, Ready, Template};
