//! Slices of device memory with a shape and strides.

use crate::error::{Result, ensure, error};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use crate::shape::{check_len, dense_strides, element_count, extent, overlaps};
use bytemuck::Pod;
use smallvec::SmallVec;
use std::fmt;

pub(super) type PerAxis = SmallVec<[usize; 4]>;

/// It lies within its buffer.
#[derive(Clone, Debug)]
pub(crate) struct ViewLayout {
    pub(super) shape: PerAxis,
    pub(super) strides: PerAxis,
}

impl ViewLayout {
    fn dense(len: usize, shape: &[usize]) -> Result<Self> {
        check_len("buffer", len, shape)?;
        Ok(Self { shape: shape.into(), strides: dense_strides(shape).into() })
    }

    fn strided(len: usize, shape: &[usize], strides: &[usize]) -> Result<Self> {
        element_count(shape)?;
        let count = strides.len();
        ensure!(count == shape.len(), "there are {count} strides for the shape {shape:?}");
        extent(shape, strides).filter(|&needed| needed <= len).ok_or_else(|| {
            error!(
                InvalidArgument,
                "the shape {shape:?} with strides {strides:?} reaches beyond the buffer's {len} elements"
            )
        })?;
        Ok(Self { shape: shape.into(), strides: strides.into() })
    }
}

/// A buffer or slice as an array of up to 16 axes, for an expression to read.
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

/// Like a [`View`], for an expression to write.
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
    /// It fails with `ErrorKind::InvalidArgument` unless the shape has 1 to 16 axes, and as many
    /// elements as the buffer.
    pub fn new(buffer: impl Into<DeviceSlice<'a, T>>, shape: &[usize]) -> Result<Self> {
        let slice = buffer.into();
        Ok(Self { layout: ViewLayout::dense(slice.len(), shape)?, slice })
    }

    /// An array with these strides, in elements. They may be 0, or make elements overlap.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless there are 1 to 16 axes with a stride for each,
    /// and every element lies within the buffer.
    pub fn strided(
        buffer: impl Into<DeviceSlice<'a, T>>,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        let slice = buffer.into();
        Ok(Self { layout: ViewLayout::strided(slice.len(), shape, strides)?, slice })
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// A dense, row-major array.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the shape has 1 to 16 axes, and as many
    /// elements as the buffer.
    pub fn new(buffer: impl Into<DeviceSliceMut<'a, T>>, shape: &[usize]) -> Result<Self> {
        let slice = buffer.into();
        Ok(Self { layout: ViewLayout::dense(slice.len(), shape)?, slice })
    }

    /// An array with these strides, in elements. What lies between its elements is left alone.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless there are 1 to 16 axes with a stride for each,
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
}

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
