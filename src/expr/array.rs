//! Device memory that knows its shape.

use super::axes::{Ints, count_of, reshaped};
use super::layout::ViewLayout;
use super::view::{View, ViewMut};
use crate::driver::{Refused, Stream};
use crate::error::Result;
use crate::memory::{DeviceBuffer, DeviceSlice, DeviceSliceMut};
use bytemuck::Pod;
use std::fmt;

/// A [`DeviceBuffer`] with a shape of 0 to 16 axes, dense and in row-major order.
///
/// Whatever reads or writes a buffer accepts an array, and expressions also see its shape. Its
/// [views](Self::view) can be sliced, permuted, flipped, reshaped and broadcast with no copy.
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// let matrix = Array::upload(&stream, &[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// let mut total = Array::zeros(&stream, &[])?; // no axes, and one element
/// Reduce::sum(|x: Expr<i32>| x).run(&stream, matrix.view().at(1, -1)?, &mut total)?;
/// assert_eq!(stream.download(&total)?, [3 + 6]);
/// # Ok::<(), Error>(())
/// ```
pub struct Array<T> {
    buffer: DeviceBuffer<T>,
    layout: ViewLayout,
}

impl<T: Pod> Array<T> {
    /// Gives a buffer a shape.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the shape has more than 16 axes, or not as many
    /// elements as the buffer. The buffer is then dropped; to keep it, use [`try_new`](Self::try_new).
    pub fn new(buffer: DeviceBuffer<T>, shape: &[usize]) -> Result<Self> {
        Self::try_new(buffer, shape).map_err(Refused::into_error)
    }

    /// Like [`new`](Self::new), but a refusal gives the buffer back.
    ///
    /// # Errors
    /// It fails as [`new`](Self::new) does.
    pub fn try_new(
        buffer: DeviceBuffer<T>,
        shape: &[usize],
    ) -> Result<Self, Refused<DeviceBuffer<T>>> {
        let (buffer, layout) = Refused::unless(ViewLayout::dense(buffer.len(), shape), buffer)?;
        Ok(Self::from_parts(buffer, layout))
    }

    /// `layout` is a [row-major](ViewLayout::row_major) one.
    #[inline]
    pub(crate) fn from_parts(buffer: DeviceBuffer<T>, layout: ViewLayout) -> Self {
        assert_eq!(buffer.len(), layout.count(), "an array fills its buffer");
        debug_assert!(layout.first == 0 && layout.is_dense());
        Self { buffer, layout }
    }

    /// A new array with a copy of `data`, which is in row-major order.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the shape has more than 16 axes, or not as many
    /// elements as `data`. Otherwise it fails as [`Stream::upload`] does.
    pub fn upload(stream: &Stream, data: &[T], shape: &[usize]) -> Result<Self> {
        let layout = ViewLayout::dense(data.len(), shape)?;
        Ok(Self::from_parts(stream.upload(data)?, layout))
    }

    /// A new array of zeros.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the shape has more than 16 axes, or its size
    /// overflows. Otherwise it fails as [`Stream::zeros`] does.
    pub fn zeros(stream: &Stream, shape: &[usize]) -> Result<Self> {
        Ok(Self::from_parts(stream.zeros(count_of(shape)?)?, ViewLayout::row_major(shape)))
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The number of elements, which is 1 if there are no axes.
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    #[inline]
    pub(crate) fn layout(&self) -> &ViewLayout {
        &self.layout
    }

    /// The elements, without their shape.
    #[inline]
    pub fn as_slice(&self) -> DeviceSlice<'_, T> {
        self.buffer.as_slice()
    }

    /// The elements, without their shape, for writing.
    #[inline]
    pub fn as_mut_slice(&mut self) -> DeviceSliceMut<'_, T> {
        self.buffer.as_mut_slice()
    }

    /// A view of the whole array.
    pub fn view(&self) -> View<'_, T> {
        View { slice: self.buffer.as_slice(), layout: self.layout.clone() }
    }

    /// A view of the whole array, for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut { slice: self.buffer.as_mut_slice(), layout: self.layout.clone() }
    }

    /// The buffer, without its shape.
    pub fn into_buffer(self) -> DeviceBuffer<T> {
        self.buffer
    }

    /// The same elements in another shape. One of the `lengths` may be -1, for whatever is left.
    ///
    /// ```
    /// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
    /// let pixels = Array::<u8>::zeros(&stream, &[4, 5, 3])?.reshape([-1, 3])?;
    /// assert_eq!(pixels.shape(), [20, 3]);
    /// let pixels = pixels.try_reshape([7, -1]).unwrap_err().into_inner();
    /// assert_eq!(pixels.shape(), [20, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the new shape has more than 16 axes, or another
    /// number of elements. The array is then dropped; to keep it, use
    /// [`try_reshape`](Self::try_reshape).
    pub fn reshape(self, lengths: impl Ints) -> Result<Self> {
        self.try_reshape(lengths).map_err(Refused::into_error)
    }

    /// Like [`reshape`](Self::reshape), but a refusal gives the array back.
    ///
    /// # Errors
    /// It fails as [`reshape`](Self::reshape) does.
    // A refusal is hardly larger than the array that it holds.
    #[allow(clippy::result_large_err)]
    pub fn try_reshape(self, lengths: impl Ints) -> Result<Self, Refused<Self>> {
        let (array, shape) = Refused::unless(reshaped(&lengths, self.shape()), self)?;
        Ok(Self::from_parts(array.buffer, ViewLayout::row_major(&shape)))
    }
}

impl<'a, T: Pod> From<&'a Array<T>> for DeviceSlice<'a, T> {
    #[inline]
    fn from(array: &'a Array<T>) -> Self {
        array.as_slice()
    }
}

impl<'a, T: Pod> From<&'a mut Array<T>> for DeviceSliceMut<'a, T> {
    #[inline]
    fn from(array: &'a mut Array<T>) -> Self {
        array.as_mut_slice()
    }
}

impl<T> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Array").field(&self.buffer).field(&self.layout.shape).finish()
    }
}
