//! Shapes, strides and walks over strided arrays. Everything here is pure and checked for
//! overflow, because these bounds are what keeps device work inside its buffers.

mod dims;
mod extent;
mod format;

pub(crate) use dims::{Dim, Dims};
pub(crate) use extent::{
    MAX_RANK, broadcast, check_axes, check_len, count_of, dense_strides, element_count, extent,
    is_along_memory, overlaps, spliced,
};
pub(crate) use format::{ElementType, Format, Primitive};
