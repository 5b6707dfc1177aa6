//! Contiguous copies and fills on the device.

use super::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Region, byte_size};
use crate::driver::Stream;
use crate::error::{Result, ensure, error};
use crate::raw::{Access, Claim, cu};
use bytemuck::Pod;

#[inline]
pub(super) fn check_lengths(source: usize, destination: usize) -> Result<()> {
    ensure!(
        source == destination,
        "cannot copy {source} elements into {destination}; slice the longer side"
    );
    Ok(())
}

impl Stream {
    /// Copies between two buffers or slices of the same length in this stream's context.
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if either side is not of this stream's context. It fails
    /// with `InvalidArgument` if their lengths differ, or if they overlap, as two lookups of one module
    /// global can.
    pub fn copy<'s, 'd, T: Pod>(
        &self,
        source: impl Into<DeviceSlice<'s, T>>,
        destination: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        let (source, destination) = (source.into(), destination.into());
        check_lengths(source.len(), destination.len())?;
        self.copy_bytes(source.region(), destination.region())
    }

    /// A new buffer with a copy of `source`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if `source` is not of this stream's context, and with
    /// `OutOfMemory` if the device has no room for the copy.
    pub fn duplicate<'s, T: Pod>(
        &self,
        source: impl Into<DeviceSlice<'s, T>>,
    ) -> Result<DeviceBuffer<T>> {
        let source = source.into();
        // The copy writes every element, and on failure the buffer is dropped.
        let memory = self.allocate_buffer(byte_size::<T>(source.len())?)?;
        self.copy_bytes(source.region(), memory.region())?;
        Ok(DeviceBuffer::new(self.context(), memory, source.len()))
    }

    /// Like [`copy`](Self::copy), but one side may be in any other context, on any device. The
    /// driver chooses the route, which between devices may go through the host.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the lengths differ or the two sides overlap, and
    /// with `WrongContext` if neither side is of this stream's context. A copy between two contexts
    /// fails with `Capture` if the stream is being recorded.
    pub fn copy_peer<'s, 'd, T: Pod>(
        &self,
        source: impl Into<DeviceSlice<'s, T>>,
        destination: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        let (source, destination) = (source.into(), destination.into());
        check_lengths(source.len(), destination.len())?;
        self.copy_peer_bytes(source.region(), destination.region())
    }

    /// The destination is at least as long as the source.
    pub(crate) fn copy_bytes(&self, from: Region, to: Region) -> Result<()> {
        from.check_disjoint(to)?;
        let claims = [
            from.claim(Access::Read, "the source", &self.raw)?,
            to.claim(Access::Write, "the destination", &self.raw)?,
        ];
        self.raw.submit(claims, |current| match from.bytes {
            0 => Ok(()),
            // SAFETY: both regions are claimed and hold this many bytes.
            bytes => unsafe {
                cu!(current.cuMemcpyDtoDAsync_v2(
                    to.address,
                    from.address,
                    bytes,
                    self.raw.handle.0
                ))
            },
        })
    }

    fn copy_peer_bytes(&self, from: Region, to: Region) -> Result<()> {
        let (ours, source, destination) =
            (&self.raw.context, &from.resource.context, &to.resource.context);
        if ours.id != source.id && ours.id != destination.id {
            return Err(error!(
                WrongContext,
                "cannot copy from {source} to {destination} on a stream of {ours}; use a stream of either side"
            ));
        }
        if source.id == destination.id {
            return self.copy_bytes(from, to);
        }
        self.raw.check_not_recorder("copy between contexts")?;
        from.check_disjoint(to)?;
        // No pool is opened to its peer: after that, some drivers' peer copies silently write zeros.
        let claims =
            [Claim::new(from.resource, Access::Read), Claim::new(to.resource, Access::Write)];
        self.raw.submit(claims, |current| match from.bytes {
            0 => Ok(()),
            // SAFETY: both regions are claimed, hold this many bytes, and keep their contexts alive.
            bytes => unsafe {
                cu!(current.cuMemcpyPeerAsync(
                    to.address,
                    destination.handle.0,
                    from.address,
                    source.handle.0,
                    bytes,
                    self.raw.handle.0
                ))
            },
        })
    }

    pub(crate) fn set_bytes(&self, to: Region, byte: u8) -> Result<()> {
        self.raw.submit(
            [to.claim(Access::Write, "the destination", &self.raw)?],
            |current| match to.bytes {
                0 => Ok(()),
                // SAFETY: the region is claimed and holds this many bytes.
                bytes => unsafe {
                    cu!(current.cuMemsetD8Async(to.address, byte, bytes, self.raw.handle.0))
                },
            },
        )
    }
}
