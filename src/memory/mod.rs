//! Device and pinned memory, and the copies between them.
//!
//! Every operation names the allocations that it reads and writes, and `raw` orders it. Slices
//! share their buffer's tracking; only [`DeviceBuffer::split_off`] makes parts independent.

mod allocate;
mod buffer;
mod copy;
mod lend;
mod pinned;
mod pool;
mod region;
mod settled;
mod slice;
mod staging;
mod transfer;

pub use buffer::DeviceBuffer;
pub use lend::Lend;
pub use pinned::PinnedBuffer;
pub use pool::PoolUsage;
pub(crate) use region::{Allocation, Region, byte_size};
pub use slice::{DeviceSlice, DeviceSliceMut};
