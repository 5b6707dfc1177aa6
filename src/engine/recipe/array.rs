//! One of a job's arrays, and the check that a buffer can hold it.

use crate::error::{Result, ensure, error};
use crate::shape::{Format, dense_strides, element_count, extent, overlaps};

#[derive(Clone, Debug)]
pub(crate) struct Array {
    /// What errors call it.
    pub name: &'static str,
    pub format: Format,
    pub complex: bool,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    /// Elements that a buffer needs.
    pub len: usize,
    /// Whether the user gave the strides, and so may pass a longer buffer.
    pub has_own_strides: bool,
    pub overlaps: bool,
}

impl Array {
    pub fn new(
        name: &'static str,
        (format, complex): (Format, bool),
        shape: &[usize],
        given: Option<&[usize]>,
    ) -> Result<Self> {
        element_count(shape)?;
        let strides = given.map_or_else(|| dense_strides(shape), <[_]>::to_vec);
        ensure!(
            strides.len() == shape.len(),
            "the {name} has {} strides for the {} axes of {shape:?}",
            strides.len(),
            shape.len()
        );
        let len = extent(shape, &strides).ok_or_else(|| {
            error!(
                InvalidArgument,
                "the extent of the {name}'s shape {shape:?} with strides {strides:?} overflows"
            )
        })?;
        let (overlaps, has_own_strides) = (overlaps(shape, &strides), given.is_some());
        Ok(Self {
            name,
            format,
            complex,
            shape: shape.into(),
            strides,
            len,
            has_own_strides,
            overlaps,
        })
    }

    /// Whether it is row-major with no gaps.
    pub fn is_dense(&self) -> bool {
        (self.shape.iter().zip(&self.strides).zip(dense_strides(&self.shape)))
            .all(|((&len, &stride), dense)| len == 1 || stride == dense)
    }

    /// The strides with 0 on the axes of length 1, along which the array is repeated.
    pub fn broadcast_strides(&self) -> Vec<usize> {
        self.strides
            .iter()
            .zip(&self.shape)
            .map(|(&stride, &len)| if len > 1 { stride } else { 0 })
            .collect()
    }

    #[inline]
    pub fn element_bytes(&self) -> usize {
        self.format.bytes(self.complex)
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.len * self.element_bytes()
    }

    /// Refuses a buffer of the wrong size. cuFFT checks nothing.
    #[inline]
    pub fn check_buffer(&self, bytes: usize) -> Result<()> {
        let Self { name, shape, len, has_own_strides, .. } = self;
        ensure!(
            bytes == self.bytes() || (bytes > self.bytes() && *has_own_strides),
            "the {name} has {} elements but its shape {shape:?} needs {}{len}",
            bytes / self.element_bytes(),
            if *has_own_strides { "at least " } else { "" }
        );
        Ok(())
    }
}
