//! Where an array's elements lie in a slice, and the changes to that which need no copy.

use super::axes::{
    Axes, Int, Ints, Span, axes_of, axis_of, check_broadcast, count_of, permutation_of, place_of,
    range_of, reshaped, shape_of,
};
use crate::error::{Result, ensure, error};
use crate::shape::{dense_strides, extent};
use smallvec::SmallVec;

pub(crate) type PerAxis = SmallVec<[usize; 4]>;

/// A shape of up to 16 axes, with signed strides in elements.
///
/// Every element lies within the slice that it was made for, which is what keeps kernels in bounds. The
/// constructors check that, and the other methods only choose among the elements, so their offsets cannot
/// overflow. The stride of an axis of length 1 may be anything, and is never multiplied.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ViewLayout {
    pub shape: PerAxis,
    pub strides: SmallVec<[isize; 4]>,
    /// The offset of the element `[0, .., 0]`, or 0 if there is none.
    pub first: usize,
}

impl ViewLayout {
    /// For a shape that [`count_of`] has accepted.
    pub fn row_major(shape: &[usize]) -> Self {
        let strides = dense_strides(shape).into_iter().map(|stride| stride as isize).collect();
        Self { shape: shape.into(), strides, first: 0 }
    }

    /// The row-major layout that fills a slice of `len` elements.
    pub fn dense(len: usize, shape: &[usize]) -> Result<Self> {
        let needed = count_of(shape)?;
        ensure!(
            len == needed,
            "the buffer has {len} elements but its shape {shape:?} needs {needed}"
        );
        Ok(Self::row_major(shape))
    }

    pub fn strided(len: usize, shape: &[usize], strides: &[usize]) -> Result<Self> {
        count_of(shape)?;
        let count = strides.len();
        ensure!(count == shape.len(), "there are {count} strides for the shape {shape:?}");
        extent(shape, strides).filter(|&needed| needed <= len).ok_or_else(|| {
            error!(
                InvalidArgument,
                "the shape {shape:?} with strides {strides:?} reaches beyond the buffer's {len} elements"
            )
        })?;
        // Only a stride that is never taken can be too large.
        let strides = strides.iter().map(|&stride| stride.try_into().unwrap_or(0)).collect();
        Ok(Self { shape: shape.into(), strides, first: 0 }.reset_if_empty())
    }

    /// No slice bounds the offsets of an array with no elements, so it gets harmless ones.
    fn reset_if_empty(self) -> Self {
        if self.shape.contains(&0) { Self::row_major(&self.shape) } else { self }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether the elements follow each other in row-major order, from `first` on.
    pub fn is_dense(&self) -> bool {
        let mut axes = self.shape.iter().zip(&self.strides).zip(dense_strides(&self.shape));
        axes.all(|((&len, &stride), dense)| len == 1 || stride == dense as isize)
    }

    /// Moves the first element to an index that the axis has.
    fn start_at(&mut self, axis: usize, index: usize) {
        self.first = self.first.wrapping_add_signed(index as isize * self.strides[axis]);
    }

    pub fn slice(mut self, axis: impl Int, span: impl Span) -> Result<Self> {
        let axis = axis_of(axis, &self.shape)?;
        let range = range_of(&span, self.shape[axis]);
        if !range.is_empty() {
            self.start_at(axis, range.start);
        }
        self.shape[axis] = range.len();
        Ok(self.reset_if_empty())
    }

    pub fn step_by(mut self, axis: impl Int, step: usize) -> Result<Self> {
        let axis = axis_of(axis, &self.shape)?;
        ensure!(step > 0, "a step must not be 0");
        self.shape[axis] = self.shape[axis].div_ceil(step);
        if self.shape[axis] > 1 {
            self.strides[axis] *= step as isize;
        }
        Ok(self.reset_if_empty())
    }

    pub fn at(mut self, axis: impl Int, index: impl Int) -> Result<Self> {
        let axis = axis_of(axis, &self.shape)?;
        let place = place_of(index, self.shape[axis]).ok_or_else(|| {
            error!(
                InvalidArgument,
                "index {} is out of range for axis {axis} of the shape {:?}",
                index.signed(),
                self.shape
            )
        })?;
        self.start_at(axis, place);
        self.shape.remove(axis);
        self.strides.remove(axis);
        Ok(self.reset_if_empty())
    }

    pub fn insert_axis(mut self, axis: impl Int) -> Result<Self> {
        let place = place_of(axis, self.shape.len() + 1).ok_or_else(|| {
            error!(
                InvalidArgument,
                "a new axis {} is out of range for the shape {:?}",
                axis.signed(),
                self.shape
            )
        })?;
        self.shape.insert(place, 1);
        self.strides.insert(place, 0);
        count_of(&self.shape).map(|_| self.reset_if_empty())
    }

    pub fn permute(self, axes: impl Axes) -> Result<Self> {
        let axes = permutation_of(&axes, &self.shape)?;
        let (shape, strides) =
            axes.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Ok(Self { shape, strides, first: self.first }.reset_if_empty())
    }

    pub fn flip(mut self, axes: impl Axes) -> Result<Self> {
        for axis in axes_of(&axes, &self.shape)? {
            if self.shape[axis] > 1 {
                self.start_at(axis, self.shape[axis] - 1);
                self.strides[axis] *= -1;
            }
        }
        Ok(self.reset_if_empty())
    }

    pub fn reshape(self, lengths: impl Ints) -> Result<Self> {
        let mut new = Self::row_major(&reshaped(&lengths, &self.shape)?);
        if self.count() == 0 {
            return Ok(new);
        }
        // Each new axis must lie within one run. `left` is what the inner axes have left of it.
        let (mut runs, mut left, mut step) = (self.runs().into_iter(), 1, 1);
        for (&len, stride) in new.shape.iter().zip(&mut new.strides).rev() {
            if left == 1 && len > 1 {
                (left, step) = runs.next().expect("both shapes have as many elements");
            }
            ensure!(
                left.is_multiple_of(len),
                "a view of the shape {:?} with strides {:?} cannot be reshaped to {:?} without a copy; \
                 make one with `to_array`",
                self.shape,
                self.strides,
                new.shape
            );
            (*stride, left, step) = (step, left / len, step * len as isize);
        }
        Ok(Self { first: self.first, ..new })
    }

    /// The length and stride of each run of axes whose elements are evenly spaced, innermost first.
    fn runs(&self) -> Vec<(usize, isize)> {
        let mut runs = Vec::<(usize, isize)>::new();
        let axes = self.shape.iter().zip(&self.strides).rev();
        for (&len, &stride) in axes.filter(|(len, _)| **len > 1) {
            match runs.last_mut() {
                Some((inner, step)) if *step * *inner as isize == stride => *inner *= len,
                _ => runs.push((len, stride)),
            }
        }
        runs
    }

    /// The only change that can make elements overlap.
    pub fn broadcast_to(self, shape: impl Ints) -> Result<Self> {
        let shape = shape_of(&shape)?;
        check_broadcast(&self.shape, &shape)?;
        let mut strides = SmallVec::from_elem(0, shape.len() - self.shape.len());
        let own = self.shape.iter().zip(&self.strides);
        strides.extend(own.map(|(&len, &stride)| if len == 1 { 0 } else { stride }));
        Ok(Self { shape: shape.into(), strides, first: self.first }.reset_if_empty())
    }
}
