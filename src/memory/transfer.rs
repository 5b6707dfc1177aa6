//! Copies to and from ordinary host memory.
//!
//! A borrowed slice may itself be pinned, which would make CUDA's copy truly asynchronous, so these
//! calls always wait for the stream before they give the slice back.

use super::copy::check_lengths;
use super::staging::Host;
use super::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Region, byte_size};
use crate::driver::Stream;
use crate::error::{Result, error};
use crate::raw::{Access, Current, LoanTo, cu};
use bytemuck::Pod;

/// A recording keeps a device copy of each upload for as long as the graph lives.
const LARGEST_SNAPSHOT: usize = 64 << 20;

impl Stream {
    /// A new buffer with a copy of `data`. It waits for the stream; to avoid that, see
    /// [`enqueue_upload`](Self::enqueue_upload) and [`upload_pinned`](Self::upload_pinned).
    ///
    /// # Errors
    /// It fails as [`zeros`](Self::zeros) does if the buffer cannot be allocated, and as
    /// [`upload_into`](Self::upload_into) does if it cannot be filled.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<DeviceBuffer<T>> {
        // The upload writes every element, and on failure the buffer is dropped.
        let memory = self.allocate_buffer(byte_size::<T>(data.len())?)?;
        let mut buffer = DeviceBuffer::new(self.context(), memory, data.len());
        self.upload_into(data, &mut buffer)?;
        Ok(buffer)
    }

    /// Copies `data` into a buffer or slice of the same length, and waits for the stream.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the lengths differ, `WrongContext` if `destination`
    /// is not of this stream's context, and `OutOfMemory` if there is no memory to stage the data in. It
    /// fails with `Capture` if the stream is being recorded and `data` has more than 64 MiB.
    pub fn upload_into<'d, T: Pod>(
        &self,
        data: &[T],
        destination: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        let destination = destination.into();
        check_lengths(data.len(), destination.len())?;
        self.upload_bytes(bytemuck::cast_slice(data), destination.region())
    }

    /// Waits for the stream and returns a copy of `source`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if `source` is not of this stream's context, with
    /// `Capture` if the stream is being recorded, and with `OutOfMemory` if host memory runs out.
    pub fn download<'s, T: Pod>(&self, source: impl Into<DeviceSlice<'s, T>>) -> Result<Vec<T>> {
        let source = source.into();
        let mut data = bytemuck::try_zeroed_vec(source.len()).map_err(|()| {
            error!(
                OutOfMemory,
                "cannot allocate {} bytes of host memory for a download",
                source.region().bytes
            )
        })?;
        self.download_into(source, &mut data)?;
        Ok(data)
    }

    /// Waits for the stream and copies `source` into `data`, which has the same length.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the lengths differ, `WrongContext` if `source` is
    /// not of this stream's context, `Capture` if the stream is being recorded, and `OutOfMemory` if
    /// there is no pinned memory to stage a large copy in.
    pub fn download_into<'s, T: Pod>(
        &self,
        source: impl Into<DeviceSlice<'s, T>>,
        data: &mut [T],
    ) -> Result<()> {
        let source = source.into();
        check_lengths(source.len(), data.len())?;
        self.raw.check_not_recorder("download")?;
        self.transfer(Host::Destination(bytemuck::cast_slice_mut(data)), source.region())
    }

    pub(crate) fn upload_bytes(&self, data: &[u8], to: Region) -> Result<()> {
        if !self.raw.is_recorder() {
            return self.transfer(Host::Source(data), to);
        }
        if data.len() > LARGEST_SNAPSHOT {
            return Err(error!(
                Capture,
                "cannot record an upload of {} bytes, above the limit of {LARGEST_SNAPSHOT}; upload it before recording",
                data.len()
            ));
        }
        let snapshot = self.context().setup_stream()?.upload(data)?;
        self.copy_bytes(snapshot.as_slice().region(), to)
    }

    fn transfer(&self, host: Host, device: Region) -> Result<()> {
        let access = if matches!(host, Host::Source(_)) { Access::Write } else { Access::Read };
        let claims = [device.claim(access, "the buffer", &self.raw)?];
        self.raw.lend(&claims, LoanTo::Transfer, || {
            match self.transfer_staged(host, device.address)? {
                Some(host) => self.transfer_directly(host, device.address),
                None => Ok(()),
            }
        })??;
        self.context().tidy_after_waiting(self.raw.row());
        Ok(())
    }

    /// The caller has borrowed as many bytes at `address` as `host` has.
    fn transfer_directly(&self, host: Host, address: u64) -> Result<()> {
        let (stream, bytes) = (self.raw.handle.0, host.len());
        // SAFETY: both sides are borrowed until the wait has returned.
        self.copy_and_wait(|current| unsafe {
            match host {
                _ if bytes == 0 => Ok(()),
                Host::Source(data) => {
                    cu!(current.cuMemcpyHtoDAsync_v2(address, data.as_ptr().cast(), bytes, stream))
                }
                Host::Destination(data) => {
                    cu!(current.cuMemcpyDtoHAsync_v2(
                        data.as_mut_ptr().cast(),
                        address,
                        bytes,
                        stream
                    ))
                }
            }
        })
    }

    /// Within a loan, runs `copy` and waits for the stream, even if it failed.
    pub(super) fn copy_and_wait(&self, copy: impl FnOnce(&Current) -> Result<()>) -> Result<()> {
        self.raw.context.enter(|current| {
            let copied = copy(current);
            // SAFETY: `self` keeps the stream valid.
            let wait = || unsafe { cu!(current.cuStreamSynchronize(self.raw.handle.0)) };
            // A wait that keeps failing means a faulted device, which copies nothing more.
            copied.and(wait().inspect_err(|_| drop(wait())))
        })
    }
}
