//! New device memory, on a live stream or in a recording.

use super::{Allocation, DeviceBuffer, byte_size};
use crate::driver::{Context, Stream};
use crate::error::{ErrorKind, Result, error};
use crate::raw::{Lifespan, Recording, Release, Resource, Shortage, Temporary};
use bytemuck::Pod;

impl Context {
    /// Refuses a size that no trimming could make room for.
    #[inline]
    pub(super) fn check_device_holds(&self, bytes: usize) -> Result<()> {
        let (total, raw) = (self.limits().total_memory, self.raw());
        if bytes > total {
            return Err(error!(
                OutOfMemory,
                "cannot allocate {bytes} bytes in {raw}: the device has only {total}"
            ));
        }
        Ok(())
    }
}

impl Stream {
    /// A new buffer of `len` zeroed elements.
    ///
    /// # Errors
    /// It fails with `ErrorKind::OutOfMemory` if the device has no room, even after dropped memory has
    /// been reclaimed. It fails with `InvalidArgument` if the size in bytes overflows an `isize`, or `T`
    /// needs more than 256-byte alignment.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let allocation = self.allocate_buffer(byte_size::<T>(len)?)?;
        self.set_bytes(allocation.region(), 0)?;
        Ok(DeviceBuffer::new(self.context(), allocation, len))
    }

    /// A new buffer of `len` elements, without the cost of filling it. In a recording it may carry
    /// data from one replay to the next, so the graph never reuses its memory.
    ///
    /// # Errors
    /// It fails as [`zeros`](Self::zeros) does.
    ///
    /// # Safety
    /// Each element must be written before it is read.
    #[inline]
    pub unsafe fn uninit<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let bytes = byte_size::<T>(len)?;
        let allocation = match self.raw.is_recorder() {
            true => self.allocate_for_graph(bytes)?,
            false => self.allocate_live(bytes)?,
        };
        Ok(DeviceBuffer::new(self.context(), allocation, len))
    }

    /// A temporary: bytes that the caller will have this stream write before anything reads them, and
    /// will drop once its work is enqueued.
    #[inline]
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Allocation> {
        self.allocate_overwritten(bytes, Lifespan::OneStep)
    }

    /// Like [`Self::allocate`], for a buffer that the user may keep.
    #[inline]
    pub(crate) fn allocate_buffer(&self, bytes: usize) -> Result<Allocation> {
        self.allocate_overwritten(bytes, Lifespan::Unknown)
    }

    #[inline]
    fn allocate_overwritten(&self, bytes: usize, lifespan: Lifespan) -> Result<Allocation> {
        match &self.raw.recording {
            Some(recording) if bytes > 0 => self.reuse_or_allocate(recording, bytes, lifespan),
            _ => self.allocate_live(bytes),
        }
    }

    fn reuse_or_allocate(
        &self,
        recording: &Recording,
        bytes: usize,
        lifespan: Lifespan,
    ) -> Result<Allocation> {
        let setup = self.context().setup_stream()?;
        let Temporary { resource, address, .. } =
            match recording.reuse(bytes, lifespan, &setup.raw.queue)? {
                Ok(block) => block,
                Err(shortage) => {
                    let roomy = self.size_to_grow_into(bytes, shortage)?;
                    let Allocation { resource, address, bytes } = match self
                        .allocate_for_graph(roomy)
                    {
                        Err(error) if error.kind() == ErrorKind::OutOfMemory && roomy > bytes => {
                            self.allocate_for_graph(bytes)?
                        }
                        result => result?,
                    };
                    let block = Temporary { resource, address, capacity: bytes };
                    recording.add_temporary(&block)?;
                    block
                }
            };
        Ok(Allocation { resource, address, bytes })
    }

    /// A graph keeps the blocks that it outgrows. Doubling holds their sum below twice the largest
    /// request, and stopping near the size of the other data keeps the whole near twice the live figure.
    fn size_to_grow_into(
        &self,
        bytes: usize,
        Shortage { outgrown, held }: Shortage,
    ) -> Result<usize> {
        if 2 * outgrown <= bytes {
            return Ok(bytes);
        }
        let other_data = self.context().pool().used()?.saturating_sub(held);
        // A real array's spectrum is a little larger than the array.
        let ceiling = other_data + other_data / 16;
        Ok(if bytes <= ceiling { ceiling.min(2 * outgrown) } else { 2 * outgrown })
    }

    /// Zeroed at once, because recorded writes happen only on replay and it can be read before that.
    fn allocate_for_graph(&self, bytes: usize) -> Result<Allocation> {
        let setup = self.context().setup_stream()?;
        let allocation = setup.allocate_live(bytes)?;
        setup.set_bytes(allocation.region(), 0)?;
        Ok(allocation)
    }

    /// Uninitialised bytes, usable on this stream at once and elsewhere in order.
    #[inline]
    fn allocate_live(&self, bytes: usize) -> Result<Allocation> {
        let (context, raw) = (self.context(), self.context().raw());
        if bytes == 0 {
            crate::sys::fork::check()?;
            return Ok(Allocation {
                resource: Resource::new(raw, Release::Nothing),
                address: 0,
                bytes,
            });
        }
        context.check_device_holds(bytes)?;
        let attempt = || Resource::allocate(context.pool(), &self.raw.queue, bytes);
        match context.retry_after_trim(Some(&self.raw), attempt) {
            Ok((resource, address)) => Ok(Allocation { resource, address, bytes }),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Err((error
                .during(format_args!("allocate {bytes} bytes")))
            .with_note("drop some buffers, plans or graphs, and try again")),
            Err(error) => Err(error),
        }
    }
}
