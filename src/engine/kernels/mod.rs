//! The element-wise kernels, tables, direct sums and gridding that go with transforms. They take shapes and strides as
//! parameters, so a few variants serve every array.

mod chirp;
mod direct;
mod gridding;
mod hermitian;
mod multiply;
mod screen;
mod tiles;
mod trial_data;

pub(crate) use chirp::ChirpTable;
pub(crate) use direct::{Blocking, DirectSum, SumAxis};
pub(crate) use gridding::{GridWork, key_count, runs_of_a_slot};
pub(crate) use hermitian::{Hermitian, MirrorAxis};
pub(crate) use multiply::Multiply;
pub(crate) use screen::screen;
pub(crate) use tiles::{TileAxis, TileMove, Tiling};
pub(crate) use trial_data::{distance, fill_random};
