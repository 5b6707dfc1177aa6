//! Slices of device memory with a shape and strides.

use super::axes::{Axes, Int, Ints, Span};
use super::layout::ViewLayout;
use crate::error::{Result, ensure};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use crate::shape::overlaps;
use bytemuck::Pod;
use std::fmt;

/// A buffer or slice as an array of 0 to 16 axes, for an expression to read.
///
/// Its methods choose and reorder elements as NumPy's do, and copy nothing. A negative axis or index counts
/// from the end.
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// let image = Array::upload(&stream, &Vec::from_iter(0..12), &[3, 4])?;
/// let part = image.view().slice(0, 1..)?.flip(1)?.step_by(1, 2)?; // image[1:, ::-2]
/// assert_eq!((part.shape(), part.strides()), (&[2, 2][..], &[4, -2][..]));
/// assert_eq!(stream.download(&part.to_array(&stream)?)?, [7, 5, 11, 9]);
/// # Ok::<(), Error>(())
/// ```
///
/// A view can also be laid over any buffer or slice:
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// let (two_rows, mut three_rows) = (stream.upload(&[1, 2, 3, 4, 5, 6])?, stream.zeros(6)?);
/// let transposed = View::strided(&two_rows, &[3, 2], &[1, 3])?;
/// Map::new(|x: Expr<i32>| x).run(&stream, transposed, &mut three_rows)?;
/// assert_eq!(stream.download(&three_rows)?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct View<'a, T> {
    pub(super) slice: DeviceSlice<'a, T>,
    pub(super) layout: ViewLayout,
}

/// Like a [`View`], for an expression to write. No two of its elements share memory.
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// let mut matrix = stream.zeros(3 * 3)?;
/// let diagonal = ViewMut::strided(&mut matrix, &[3], &[4])?;
/// Map::new(|x: Expr<i32>| x + 1).run(&stream, InPlace(0), diagonal)?;
/// assert_eq!(stream.download(&matrix)?, [1, 0, 0, 0, 1, 0, 0, 0, 1]);
/// # Ok::<(), Error>(())
/// ```
pub struct ViewMut<'a, T> {
    pub(super) slice: DeviceSliceMut<'a, T>,
    pub(super) layout: ViewLayout,
}

impl<'a, T: Pod> View<'a, T> {
    /// A dense, row-major array.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the shape has at most 16 axes, and as many
    /// elements as the buffer.
    pub fn new(buffer: impl Into<DeviceSlice<'a, T>>, shape: &[usize]) -> Result<Self> {
        let slice = buffer.into();
        Ok(Self { layout: ViewLayout::dense(slice.len(), shape)?, slice })
    }

    /// An array with these strides, in elements. They may be 0, or make elements overlap.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless there are at most 16 axes with a stride for each,
    /// and every element lies within the buffer.
    pub fn strided(
        buffer: impl Into<DeviceSlice<'a, T>>,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        let slice = buffer.into();
        Ok(Self { layout: ViewLayout::strided(slice.len(), shape, strides)?, slice })
    }

    /// Repeats the view to fill `shape`, along new first axes and along axes of length 1.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the view does not broadcast to `shape`, or if that has
    /// a negative length, more than 16 axes, or a size that overflows.
    pub fn broadcast_to(self, shape: impl Ints) -> Result<Self> {
        Ok(Self { layout: self.layout.broadcast_to(shape)?, ..self })
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// A dense, row-major array.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the shape has at most 16 axes, and as many
    /// elements as the buffer.
    pub fn new(buffer: impl Into<DeviceSliceMut<'a, T>>, shape: &[usize]) -> Result<Self> {
        let slice = buffer.into();
        Ok(Self { layout: ViewLayout::dense(slice.len(), shape)?, slice })
    }

    /// An array with these strides, in elements. What lies between its elements is left alone.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless there are at most 16 axes with a stride for each,
    /// and every element has a place of its own within the buffer.
    pub fn strided(
        buffer: impl Into<DeviceSliceMut<'a, T>>,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        let slice = buffer.into();
        let layout = ViewLayout::strided(slice.len(), shape, strides)?;
        ensure!(
            !overlaps(shape, strides),
            "the shape {shape:?} with strides {strides:?} overlaps itself, so it cannot be written"
        );
        Ok(Self { slice, layout })
    }

    /// The same elements, for reading.
    pub fn view(&self) -> View<'_, T> {
        View { slice: (&self.slice).into(), layout: self.layout.clone() }
    }

    /// The same elements for a shorter time, so that a method can consume that view and leave this one.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut { slice: self.slice.as_mut_slice(), layout: self.layout.clone() }
    }
}

/// What both kinds of view can do. None of it makes two elements share memory.
macro_rules! layout_methods {
    ($($view:ident),+) => {$(
        impl<T> $view<'_, T> {
            /// The length of each axis.
            pub fn shape(&self) -> &[usize] {
                &self.layout.shape
            }

            /// The stride of each axis, in elements. It is negative where the axis is flipped, and means
            /// nothing where the axis has length 1 or the view is empty.
            pub fn strides(&self) -> &[isize] {
                &self.layout.strides
            }

            /// Keeps a range of an axis, such as `1..` or `..-1`. As in NumPy, the range is cut to the
            /// axis, and may be empty.
            ///
            /// # Errors
            /// It fails with `ErrorKind::InvalidArgument` if there is no such axis.
            pub fn slice(self, axis: impl Int, span: impl Span) -> Result<Self> {
                Ok(Self { layout: self.layout.slice(axis, span)?, ..self })
            }

            /// Keeps the indices 0, `step`, `2 * step` and so on of an axis. For NumPy's negative steps,
            /// [`flip`](Self::flip) it first.
            ///
            /// # Errors
            /// It fails with `ErrorKind::InvalidArgument` if there is no such axis, or `step` is 0.
            pub fn step_by(self, axis: impl Int, step: usize) -> Result<Self> {
                Ok(Self { layout: self.layout.step_by(axis, step)?, ..self })
            }

            /// Keeps one index of an axis, and drops the axis.
            ///
            /// # Errors
            /// It fails with `ErrorKind::InvalidArgument` if there is no such axis or index.
            pub fn at(self, axis: impl Int, index: impl Int) -> Result<Self> {
                Ok(Self { layout: self.layout.at(axis, index)?, ..self })
            }

            /// Adds an axis of length 1, which is `axis` of the result.
            ///
            /// # Errors
            /// It fails with `ErrorKind::InvalidArgument` if the result would have no such axis, or more
            /// than 16.
            pub fn insert_axis(self, axis: impl Int) -> Result<Self> {
                Ok(Self { layout: self.layout.insert_axis(axis)?, ..self })
            }

            /// Reorders the axes, so that axis `i` of the result is `axes[i]` of this view.
            ///
            /// # Errors
            /// It fails with `ErrorKind::InvalidArgument` unless `axes` names each axis once.
            pub fn permute(self, axes: impl Axes) -> Result<Self> {
                Ok(Self { layout: self.layout.permute(axes)?, ..self })
            }

            /// Reverses the order of the elements along these axes.
            ///
            /// # Errors
            /// It fails with `ErrorKind::InvalidArgument` if an axis is out of range or repeated.
            pub fn flip(self, axes: impl Axes) -> Result<Self> {
                Ok(Self { layout: self.layout.flip(axes)?, ..self })
            }

            /// The same elements, in the same row-major order, with another shape. One of the `lengths`
            /// may be -1, for whatever is left.
            ///
            /// # Errors
            /// It fails with `ErrorKind::InvalidArgument` if the new shape has more than 16 axes or
            /// another number of elements, or if no strides can describe it, where NumPy would copy.
            pub fn reshape(self, lengths: impl Ints) -> Result<Self> {
                Ok(Self { layout: self.layout.reshape(lengths)?, ..self })
            }
        }
    )+};
}

layout_methods!(View, ViewMut);

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("View").field(&self.slice).field(&self.layout).finish()
    }
}

impl<T> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewMut").field(&self.slice).field(&self.layout).finish()
    }
}
