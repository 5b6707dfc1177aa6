//! Work for the device as plain data. Everything here is pure.
//!
//! A [`Recipe`] is a list of steps over named buffers. The scheduler writes most of them itself. Those of a transform
//! by cuFFT and of a convolution come from here.

mod array;
mod buffer;
mod chunks;
mod convolve;
mod cufft_call;
mod cufft_cost;
mod general;
mod layout;
mod lowering;
mod method;
mod schedule;
mod step;
mod tiled_passes;
mod tiles;
mod transform;

pub(crate) use array::Array;
pub(crate) use buffer::{Arena, Buffer, Table};
pub(crate) use chunks::Chunks;
pub(crate) use convolve::Convolve;
pub(crate) use cufft_call::{CufftCall, Embedding};
pub(crate) use layout::{Layout, Request};
pub(crate) use lowering::{FULLY_ALIGNED, Lowered};
pub(crate) use method::{Method, WORTHWHILE};
pub(crate) use step::{Action, Recipe, RecipeStep};
pub(crate) use transform::{Multiplication, Spectrum, Transform, UserHook, Weight};
