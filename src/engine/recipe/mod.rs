//! A job as plain data, and the choice between ways to do it. Everything here is pure.
//!
//! A [`Problem`] says what is wanted. Lowering it in some [`Form`](crate::fft::Form) gives a [`Recipe`]:
//! a list of steps over named buffers. There are two lowerings. The *general* one puts element-wise
//! kernels around cuFFT calls, and the *generated* one plans passes of the crate's own engine.

mod array;
mod buffer;
mod choice;
mod chunks;
mod cufft_cost;
mod general;
mod generated;
mod layout;
mod lowering;
mod method;
mod problem;
mod schedule;
mod step;
mod tiles;

pub(crate) use array::Array;
pub(crate) use buffer::{Arena, Buffer, Table};
pub(crate) use choice::{Choice, Policy, WORTHWHILE};
pub(crate) use chunks::Chunks;
pub(crate) use layout::{Layout, Request};
pub(crate) use lowering::{FULLY_ALIGNED, Lowered};
pub(crate) use method::Method;
pub(crate) use problem::{
    Convolve, Hooks, Multiplication, Problem, Spectrum, Transform, UserHook, Weight,
};
pub(crate) use step::{Action, CufftCall, Embedding, Recipe, RecipeStep};
