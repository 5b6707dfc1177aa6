//! A typed builder of PTX. It is pure: it needs no compiler, driver or GPU.
//!
//! A kernel is a Rust function that runs once, on the host. Its [`Value`]s are symbols, and each
//! operation on them appends an instruction. So Rust's own loops, arrays and recursion unroll, and
//! whatever the host knows becomes a constant. Only the kernel's own methods, such as
//! [`Kernel::when`] and [`Kernel::repeat`], branch on the device.
//!
//! The types rule out what ptxas would find late or not at all: mixing number types, branching on
//! a number, writing to an input, and using one kernel's value in another. Only a user's
//! expression, which Rust has already checked, is written with [`Dynamic`] values.
//!
//! A kernel is written once for all GPUs. Only [`Ptx::text`] tells their generations apart.

#[cfg(feature = "expr")]
mod angle;
mod bf16;
#[cfg(feature = "expr")]
mod cells;
#[cfg(feature = "expr")]
mod complex;
#[cfg(feature = "expr")]
mod dynamic;
#[cfg(feature = "expr")]
mod fallback;
#[cfg(feature = "expr")]
mod floats;
#[cfg(feature = "expr")]
mod frame;
#[cfg(feature = "expr")]
mod group;
#[cfg(feature = "expr")]
mod huge_angle;
mod kernel;
mod listing;
mod math;
mod number;
mod opcode;
mod pointer;
#[cfg(feature = "expr")]
mod precision;
#[cfg(feature = "expr")]
mod quotient;
#[cfg(feature = "expr")]
mod size;
mod value;

#[cfg(feature = "expr")]
pub(crate) use angle::Circular;
#[cfg(feature = "expr")]
pub(crate) use cells::Cells;
#[cfg(feature = "expr")]
pub(crate) use complex::ComplexValue;
#[cfg(feature = "expr")]
pub(crate) use dynamic::{Dynamic, Operation};
#[cfg(feature = "expr")]
pub(crate) use floats::{Floats, with_float};
#[cfg(feature = "expr")]
pub(crate) use frame::Frame;
#[cfg(feature = "expr")]
pub(crate) use group::ReducedAngle;
pub(crate) use kernel::{Kernel, Parameter, Ptx, WARP};
#[cfg(feature = "fft")]
pub(crate) use kernel::{PORTABLE_SHARED_BYTES, REGISTERS_PER_MULTIPROCESSOR};
pub(crate) use number::{PtxFloat, PtxInteger, Stored};
pub(crate) use pointer::{Input, Output, Pointer, ReadOnly, Shared, Space, Streamable, Writable};
pub(crate) use value::{Predicate, Value};
