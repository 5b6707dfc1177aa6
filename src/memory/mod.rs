//! One file for each kind of memory, and the copies between them.
//!
//! Every operation names the allocations that it reads and writes, and `raw` orders it. Slices
//! share their buffer's tracking; only [`DeviceBuffer::split_off`] makes parts independent.

mod allocate;
mod buffer;
mod copy;
mod growable;
mod ipc;
mod lend;
mod managed;
mod owned;
mod pinned;
mod pitched;
mod pool;
mod queued;
mod region;
mod registered;
mod settled;
mod slice;
mod staging;
mod transfer;

pub use buffer::DeviceBuffer;
pub use growable::GrowableBuffer;
pub use lend::Lend;
pub(crate) use lend::claims_and_pointers;
pub use managed::{Advice, ManagedBuffer, Residence};
pub(crate) use owned::Owned;
pub use pinned::PinnedBuffer;
pub use pitched::Pitched;
pub use pool::PoolUsage;
pub use queued::Download;
pub(crate) use region::{Allocation, Region, byte_size, check_buffers};
pub use slice::{DeviceSlice, DeviceSliceMut};
