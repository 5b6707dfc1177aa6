//! Copies a view's elements into an array of their own.

use super::array::Array;
use super::binding::Call;
use super::element::Number;
use super::formula::Formula;
use super::layout::ViewLayout;
use super::map;
use super::map_kernel::Mapping;
use super::view::View;
use crate::driver::Stream;
use crate::error::Result;
use crate::shape::{ElementType, Primitive};
use std::sync::OnceLock;

/// The map that copies such elements. It takes them as integers, so that even a NaN keeps its bits.
fn copier(ElementType { primitive, complex }: ElementType) -> &'static Mapping {
    static BY_WIDTH: [[OnceLock<Mapping>; 2]; 4] = [const { [const { OnceLock::new() }; 2] }; 4];
    let bits = ElementType { primitive: Primitive::Unsigned(primitive.bytes() as u8), complex };
    BY_WIDTH[primitive.bytes().ilog2() as usize][usize::from(complex)]
        .get_or_init(|| Mapping::new(Formula::identity(vec![bits])))
}

impl<T: Number> View<'_, T> {
    /// A new array with a copy of the view's elements.
    ///
    /// ```
    /// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
    /// let matrix = Array::upload(&stream, &[1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// let transposed = matrix.view().permute([1, 0])?.to_array(&stream)?;
    /// assert_eq!(transposed.shape(), [3, 2]);
    /// assert_eq!(stream.download(&transposed)?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if the view is not of the stream's context, and with
    /// `OutOfMemory` if there is no room for the array.
    #[track_caller]
    pub fn to_array(&self, stream: &Stream) -> Result<Array<T>> {
        let (first, count) = (self.layout.first, self.layout.count());
        // SAFETY: either copy below writes every element, and on failure the buffer is dropped.
        let buffer = unsafe { stream.uninit(count) }?;
        let mut array = Array::from_parts(buffer, ViewLayout::row_major(self.shape()));
        match self.layout.is_dense() {
            true => stream.copy(self.slice.slice(first..first + count)?, &mut array),
            false => map::run(copier(T::TYPE), stream, &Call::new::<T, T>(self, &&mut array)),
        }
        .map_err(|error| error.during("copy a view"))?;
        Ok(array)
    }
}
