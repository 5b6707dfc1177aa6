//! Allocation from the context's pool, and the controls over what the pool keeps.

use super::{Allocation, DeviceBuffer, byte_size};
use crate::driver::{Context, Stream};
use crate::error::{ErrorKind, Result, error};
use crate::raw::{RawStream, Release, Resource};
use crate::sys::bindings::*;
use bytemuck::Pod;
use std::sync::Arc;

/// How much device memory a context's pool holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolUsage {
    /// Bytes in live buffers, plans and graphs.
    pub used: usize,
    /// Bytes taken from the device, `used` included.
    pub reserved: usize,
}

impl Context {
    /// How much device memory this context's pool holds.
    pub fn pool_usage(&self) -> Result<PoolUsage> {
        Ok(PoolUsage {
            used: self.pool_attribute(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            reserved: self.pool_attribute(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
        })
    }

    /// How many bytes the pool may keep across a synchronisation, to make later allocations fast.
    /// The default is a sixteenth of the device's memory.
    pub fn pool_retention(&self) -> Result<usize> {
        self.pool_attribute(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    }

    /// Sets [`pool_retention`](Self::pool_retention).
    pub fn set_pool_retention(&self, bytes: usize) -> Result<()> {
        self.raw().enter(|current| self.raw().pool.set_retention(current, bytes))
    }

    fn pool_attribute(&self, attribute: CUmemPool_attribute) -> Result<usize> {
        self.raw().enter(|current| self.raw().pool.attribute(current, attribute))
    }

    /// Bytes that are free on the device, not counting what pools have reserved.
    pub fn free_memory(&self) -> Result<usize> {
        self.raw().enter(|current| Ok(current.memory_info()?.0))
    }

    /// Gives back what the context holds but does not use: the pool's spare memory, the staging
    /// buffers, and dropped modules, plans and pinned buffers, whose last use it waits for.
    ///
    /// A dropped buffer's memory is spare only once its stream has been synchronised.
    pub fn trim(&self) -> Result<()> {
        self.release_staging()?;
        self.graveyard().drain();
        self.trim_pool()
    }

    fn trim_pool(&self) -> Result<()> {
        self.raw().enter(|current| self.raw().pool.trim(current))
    }

    /// Runs `attempt`, and if memory runs out, again after trimming every pool of ours on the device.
    #[inline]
    pub(crate) fn retry_after_trim<R>(
        &self,
        stream: Option<&RawStream>,
        attempt: impl Fn() -> Result<R>,
    ) -> Result<R> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                stream.map_or(Ok(()), RawStream::synchronize)?;
                for context in self.neighbours() {
                    context.release_finished();
                    context.trim_pool()?;
                }
                attempt()
            }
            result => result,
        }
    }

    /// Uninitialised bytes, usable on `stream` at once and elsewhere in order.
    #[inline]
    fn allocate(&self, stream: &Arc<RawStream>, bytes: usize) -> Result<Allocation> {
        let raw = self.raw();
        if bytes == 0 {
            crate::sys::fork::check()?;
            return Ok(Allocation {
                resource: Resource::new(raw, Release::Nothing),
                address: 0,
                bytes,
            });
        }
        let total = self.limits().total_memory;
        if bytes > total {
            return Err(error!(
                OutOfMemory,
                "cannot allocate {bytes} bytes in {raw}: the device has only {total}"
            ));
        }
        let attempt = || {
            raw.enter(|current| {
                stream.check_live(current, "allocate")?;
                raw.pool.allocate(current, stream, bytes)
            })
        };
        let address = self.retry_after_trim(Some(stream), attempt).map_err(|error| match error
            .kind()
        {
            ErrorKind::OutOfMemory => (error.during(format_args!("allocate {bytes} bytes")))
                .with_note("drop some buffers or plans, synchronise their streams, and try again"),
            _ => error,
        })?;
        let resource =
            Resource::written_on(stream, Release::Pooled { address, home: stream.clone() })?;
        Ok(Allocation { resource, address, bytes })
    }
}

impl Stream {
    /// A new buffer of `len` zeroed elements.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let allocation = self.allocate(byte_size::<T>(len)?)?;
        self.set_bytes(allocation.region(), 0)?;
        Ok(DeviceBuffer::new(self.context(), allocation, len))
    }

    /// A new buffer of `len` elements, without the cost of filling it.
    ///
    /// # Safety
    /// Each element must be written before it is read.
    #[inline]
    pub unsafe fn uninit<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        Ok(DeviceBuffer::new(self.context(), self.allocate(byte_size::<T>(len)?)?, len))
    }

    /// Bytes that the caller will have this stream write before anything reads them.
    #[inline]
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let Some(side) = self.side() else { return self.context().allocate(&self.raw, bytes) };
        // Recorded writes happen only on replay, and the buffer can be read before that.
        let allocation = side.allocate(bytes)?;
        side.set_bytes(allocation.region(), 0)?;
        Ok(allocation)
    }

    /// The live stream that stands beside a recording's.
    #[inline]
    pub(crate) fn side(&self) -> Option<Stream> {
        self.raw.side().map(|side| Stream::new(self.context(), side.clone()))
    }
}
