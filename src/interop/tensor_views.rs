//! Lets expressions read and write DLPack tensors, and exports their arrays.

use super::dlpack::{Element, Tensor};
use crate::error::Result;
use crate::expr::{Array, View, ViewMut};

impl<T: Element> Tensor<T> {
    /// A view with the tensor's shape and strides.
    ///
    /// ```
    /// # use cuguard::{*, dlpack::Tensor, expr::*}; cuguard_doctest::start!(context, stream);
    /// # let from_torch = Tensor::new(stream.upload(&[1, 2, 3, 4, 5, 6])?, &[2, 3])?.export(&stream)?.as_ptr();
    /// let image = unsafe { Tensor::<i32>::import(&stream, from_torch) }?;
    /// let mirrored = image.view().flip(-1)?.to_array(&stream)?;
    /// assert_eq!(stream.download(&mirrored)?, [3, 2, 1, 6, 5, 4]);
    /// let to_cupy = Tensor::from(mirrored).export(&stream)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn view(&self) -> View<'_, T> {
        View::strided(self.as_slice(), self.shape(), self.strides())
            .expect("a tensor lies within its buffer")
    }

    /// A view with the tensor's shape and strides, for writing.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the tensor is read-only, or if its elements overlap,
    /// as they do after a broadcast.
    pub fn view_mut(&mut self) -> Result<ViewMut<'_, T>> {
        let (shape, strides) = (self.shape().to_vec(), self.strides().to_vec());
        ViewMut::strided(self.as_mut_slice()?, &shape, &strides)
    }
}

impl<T: Element> From<Array<T>> for Tensor<T> {
    fn from(array: Array<T>) -> Self {
        let shape = array.shape().to_vec();
        Self::new(array.into_buffer(), &shape).expect("an array fills its shape")
    }
}
