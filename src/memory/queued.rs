//! Copies to and from ordinary host memory that do not wait for the stream. The device never sees the
//! user's memory, only a copy of it.

use super::copy::check_lengths;
use super::pinned::PinnedBytes;
use super::{DeviceBuffer, DeviceSlice, DeviceSliceMut, PinnedBuffer, Region, byte_size};
use crate::driver::Stream;
use crate::error::{Result, error};
use crate::raw::{Access, LARGEST_SOURCE, Watch};
use bytemuck::Pod;
use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll};

impl Stream {
    /// Like [`upload`](Self::upload), but it does not wait for the stream. It has still finished reading
    /// `data` when it returns.
    ///
    /// An upload of up to 16 KiB, such as a shape or a table of pointers, costs little more than a raw
    /// copy. A larger one goes through a pinned buffer of its size.
    ///
    /// ```
    /// # cuguard_doctest::start!(context, stream);
    /// let shape = stream.enqueue_upload(&[32usize, 3, 224, 224])?;
    /// assert_eq!(stream.download(&shape)?, [32, 3, 224, 224]);
    /// # Ok::<(), cuguard::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails with `ErrorKind::OutOfMemory` if device memory or pinned memory runs out, and with
    /// `Capture` if the stream is being recorded and `data` has more than 64 MiB.
    #[inline]
    pub fn enqueue_upload<T: Pod>(&self, data: &[T]) -> Result<DeviceBuffer<T>> {
        // The upload writes every element, and on failure the buffer is dropped.
        let memory = self.allocate_buffer(byte_size::<T>(data.len())?)?;
        self.enqueue_bytes(bytemuck::cast_slice(data), memory.region())?;
        Ok(DeviceBuffer::new(self.context(), memory, data.len()))
    }

    /// Like [`enqueue_upload`](Self::enqueue_upload), into a buffer or slice.
    ///
    /// # Errors
    /// It fails as [`upload_into`](Self::upload_into) does.
    pub fn enqueue_upload_into<'d, T: Pod>(
        &self,
        data: &[T],
        destination: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        let destination = destination.into();
        check_lengths(data.len(), destination.len())?;
        self.enqueue_bytes(bytemuck::cast_slice(data), destination.region())
    }

    /// `to` is as long as `data`.
    fn enqueue_bytes(&self, data: &[u8], to: Region) -> Result<()> {
        if self.raw.is_recorder() {
            return self.upload_bytes(data, to);
        }
        if data.len() > LARGEST_SOURCE {
            let destination = DeviceSlice::new(to.resource, to.address, to.bytes).into_mut();
            return self.upload_pinned(&self.context().pinned_from(data)?, 0, destination);
        }
        crate::sys::fork::check()?;
        let destination = to.claim(Access::Write, "the buffer", &self.raw)?;
        self.raw.submit_upload(data, destination, |current, copy| match to.bytes {
            0 => Ok(()),
            // SAFETY: both sides hold this many bytes, and stay as they are until this has run.
            bytes => current.call_in_place("cuMemcpyHtoDAsync_v2", |calls| unsafe {
                (calls.cuMemcpyHtoDAsync_v2)(to.address, copy.cast(), bytes, self.raw.handle.0)
            }),
        })
    }

    /// Enqueues a download now, and returns a future of its result. The future is otherwise like
    /// [`Event::synchronize_async`](crate::Event::synchronize_async). It does not borrow `source`, which
    /// you may change or drop at once.
    ///
    /// The data comes through a pinned buffer, from which the last poll copies it. To avoid that copy,
    /// await the stream after [`download_pinned`](Self::download_pinned).
    ///
    /// ```
    /// # cuguard_doctest::start!(context, stream);
    /// # cuguard_doctest::block_on(async {
    /// let data = stream.enqueue_upload(&[1.0f32, 2.0])?;
    /// assert_eq!(stream.download_async(&data).await?, [1.0, 2.0]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// The future finishes with `ErrorKind::WrongContext` if `source` is of another context, `Capture`
    /// if the stream is being recorded, `OutOfMemory` if host memory runs out, and `DeviceFault` if the
    /// device faults.
    pub fn download_async<'s, T: Pod>(&self, source: impl Into<DeviceSlice<'s, T>>) -> Download<T> {
        let source = source.into();
        let start = || {
            self.raw.check_not_recorder("download")?;
            let bytes = PinnedBytes::new(self.context(), byte_size::<T>(source.len())?)?;
            // The copy writes every element, and on failure the buffer is dropped.
            let mut host = PinnedBuffer::new(self.context(), bytes, source.len());
            self.download_pinned(source, &mut host, 0)?;
            Ok((self.watch_tail()?, host))
        };
        Download(start())
    }
}

/// The future of [`Stream::download_async`].
#[must_use = "the data can be had only by awaiting this"]
pub struct Download<T>(Result<(Watch, PinnedBuffer<T>)>);

impl<T> Unpin for Download<T> {}

impl<T: Pod> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let (watch, host) = self.0.as_mut().map_err(|error| error.clone())?;
        task::ready!(Pin::new(watch).poll(task))?;
        let (elements, mut data) = (host.as_slice()?, Vec::new());
        data.try_reserve_exact(elements.len()).map_err(|_| {
            let bytes = size_of_val(elements);
            error!(OutOfMemory, "cannot allocate {bytes} bytes of host memory for a download")
        })?;
        data.extend_from_slice(elements);
        Poll::Ready(Ok(data))
    }
}

impl<T> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Download").field(&self.0.as_ref().map(|(_, host)| host)).finish()
    }
}
