//! Copies between an [`Array`] and the host arrays of the crate `ndarray`.

use super::array::Array;
use super::axes::count_of;
use crate::driver::Stream;
use crate::error::{Result, error};
use bytemuck::Pod;
use ndarray::{ArrayD, ArrayRef, Dimension};

impl<T: Pod> Array<T> {
    /// A new array with a copy of a host array or view, which may have any strides.
    ///
    /// ```
    /// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
    /// let host = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let transposed = Array::from_ndarray(&stream, &host.t())?;
    /// assert_eq!(stream.download(&transposed)?, [1, 4, 2, 5, 3, 6]);
    /// assert_eq!(transposed.to_ndarray(&stream)?, host.t().into_dyn());
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if there are more than 16 axes. It fails with
    /// `OutOfMemory` if the device has no room, or if the host has none for the row-major copy that any
    /// other layout takes.
    pub fn from_ndarray<D: Dimension>(stream: &Stream, host: &ArrayRef<T, D>) -> Result<Self> {
        if let Some(row_major) = host.as_slice() {
            return Self::upload(stream, row_major, host.shape());
        }
        let (count, mut row_major) = (count_of(host.shape())?, Vec::new());
        row_major.try_reserve_exact(count).map_err(|_| {
            error!(OutOfMemory, "cannot allocate host memory to reorder {count} elements")
        })?;
        host.iter().for_each(|&element| row_major.push(element));
        Self::upload(stream, &row_major, host.shape())
    }

    /// Waits for the array, and copies it to the host with its shape.
    ///
    /// # Errors
    /// It fails as [`Stream::download`] does.
    pub fn to_ndarray(&self, stream: &Stream) -> Result<ArrayD<T>> {
        let host = ArrayD::from_shape_vec(self.shape(), stream.download(self)?);
        Ok(host.expect("an array fills its shape"))
    }
}
