//! Axes, ranges and shapes as a caller writes them, with NumPy's negative numbers.

use crate::error::{Result, ensure, error};
pub(crate) use crate::shape::count_of;
use crate::shape::{MAX_RANK, broadcast, check_axes};
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo};

pub(crate) mod sealed {
    pub trait Signed: Copy {
        /// Any number beyond `isize` is too large for every use, so it saturates.
        fn signed(self) -> isize;
    }

    pub trait ListIntegers {
        fn integers(&self) -> Vec<isize>;
    }

    pub trait ListAxes {
        fn axes(&self, rank: usize) -> Vec<isize>;
    }

    pub trait Ends {
        /// The first index, and the one after the last.
        fn ends(&self) -> [isize; 2];
    }
}

/// An axis or an index, as an `i32`, `i64`, `isize` or `usize`. A negative one counts from the end, as in
/// NumPy. This trait is sealed.
pub trait Int: sealed::Signed {}

/// One [`Int`], or an array, slice or vector of them. This trait is sealed.
pub trait Ints: sealed::ListIntegers {}

/// Some axes: [`Ints`] such as `-1` or `[0, 2]`, or a range such as `-2..`, or `..` for all. This trait is
/// sealed.
pub trait Axes: sealed::ListAxes {}

/// A range of [`Int`]s, such as `1..`, `..-1` or `2..=5`. As in NumPy, it is cut to the axis. A pair
/// `(start, end)` is the range `start..end`, for those such as `1..-1`, which Clippy takes for empty. This trait is
/// sealed.
pub trait Span: sealed::Ends {}

impl<I: Int> Ints for I {}
impl<I: Int, const N: usize> Ints for [I; N] {}
impl<I: Int, const N: usize> Ints for &[I; N] {}
impl<I: Int> Ints for &[I] {}
impl<I: Int> Ints for Vec<I> {}
impl<I: Int> Ints for &Vec<I> {}
impl<A: sealed::ListAxes> Axes for A {}
impl<S: sealed::Ends> Span for S {}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl sealed::Signed for $type {
            fn signed(self) -> isize {
                self.try_into().unwrap_or(isize::MAX)
            }
        }

        impl Int for $type {}
    )+};
}

integers!(i32, i64, isize, usize);

impl<I: Int> sealed::ListIntegers for I {
    fn integers(&self) -> Vec<isize> {
        vec![self.signed()]
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<I: Int, $($generics)*> sealed::ListIntegers for $type {
            fn integers(&self) -> Vec<isize> {
                self.iter().map(|it| it.signed()).collect()
            }
        }
    )+};
}

lists!([const N: usize] [I; N], [const N: usize] &[I; N], [] &[I], [] Vec<I>, [] &Vec<I>);

impl<L: Ints> sealed::ListAxes for L {
    fn axes(&self, _: usize) -> Vec<isize> {
        self.integers()
    }
}

impl sealed::ListAxes for RangeFull {
    fn axes(&self, rank: usize) -> Vec<isize> {
        (0..rank as isize).collect()
    }
}

impl<I: Int> sealed::ListAxes for RangeFrom<I> {
    fn axes(&self, rank: usize) -> Vec<isize> {
        let first = self.start.signed();
        (first..if first < 0 { 0 } else { rank as isize }).take(MAX_RANK + 1).collect()
    }
}

impl<I: Int> sealed::Ends for Range<I> {
    fn ends(&self) -> [isize; 2] {
        [self.start.signed(), self.end.signed()]
    }
}

impl<I: Int> sealed::Ends for RangeInclusive<I> {
    fn ends(&self) -> [isize; 2] {
        let last = self.end().signed();
        [self.start().signed(), if last == -1 { isize::MAX } else { last.saturating_add(1) }]
    }
}

impl<I: Int> sealed::Ends for RangeFrom<I> {
    fn ends(&self) -> [isize; 2] {
        [self.start.signed(), isize::MAX]
    }
}

impl<I: Int> sealed::Ends for RangeTo<I> {
    fn ends(&self) -> [isize; 2] {
        [0, self.end.signed()]
    }
}

impl<I: Int> sealed::Ends for (I, I) {
    fn ends(&self) -> [isize; 2] {
        [self.0.signed(), self.1.signed()]
    }
}

impl sealed::Ends for RangeFull {
    fn ends(&self) -> [isize; 2] {
        [0, isize::MAX]
    }
}

/// The place among `len` that `index` names, if there is one.
pub(crate) fn place_of(index: impl Int, len: usize) -> Option<usize> {
    let index = index.signed();
    (if index < 0 { len } else { 0 }).checked_add_signed(index).filter(|&place| place < len)
}

pub(crate) fn axis_of(axis: impl Int, shape: &[usize]) -> Result<usize> {
    place_of(axis, shape.len()).ok_or_else(|| {
        error!(InvalidArgument, "axis {} is out of range for the shape {shape:?}", axis.signed())
    })
}

/// In the caller's order. None is repeated.
pub(crate) fn axes_of(axes: &impl Axes, shape: &[usize]) -> Result<Vec<usize>> {
    let axes = axes.axes(shape.len()).into_iter().map(|axis| axis_of(axis, shape));
    let axes = axes.collect::<Result<Vec<_>>>()?;
    check_axes(shape, &axes).map(|()| axes)
}

/// Like [`axes_of`], where every axis must be named.
pub(crate) fn permutation_of(axes: &impl Axes, shape: &[usize]) -> Result<Vec<usize>> {
    let axes = axes_of(axes, shape)?;
    ensure!(axes.len() == shape.len(), "{axes:?} does not name every axis of the shape {shape:?}");
    Ok(axes)
}

pub(crate) fn range_of(span: &impl Span, len: usize) -> Range<usize> {
    let [start, end] = span.ends().map(|index| match index {
        ..0 => len.saturating_add_signed(index),
        _ => len.min(index as usize),
    });
    start..end.max(start)
}

/// A shape that [`count_of`] accepts.
pub(crate) fn shape_of(lengths: &impl Ints) -> Result<Vec<usize>> {
    let lengths = lengths.integers();
    ensure!(lengths.iter().all(|&len| len >= 0), "the shape {lengths:?} has a negative length");
    let shape = Vec::from_iter(lengths.iter().map(|&len| len as usize));
    count_of(&shape).map(|_| shape)
}

/// The new shape of an array of `shape`. One of the `lengths` may be -1, for whatever is left.
pub(crate) fn reshaped(lengths: &impl Ints, shape: &[usize]) -> Result<Vec<usize>> {
    let (asked, count) = (lengths.integers(), count_of(shape)?);
    let (open, mut known) = (asked.iter().position(|&len| len == -1), asked.clone());
    open.inspect(|&axis| known[axis] = 1);
    let misfit = || error!(InvalidArgument, "the shape {shape:?} cannot be reshaped to {asked:?}");
    let mut new = shape_of(&known).map_err(|_| misfit())?;
    if let Some(axis) = open {
        new[axis] = count.checked_div(count_of(&new)?).ok_or_else(misfit)?;
    }
    if count_of(&new)? == count { Ok(new) } else { Err(misfit()) }
}

/// Refuses a shape that `shape` cannot be repeated to fill.
pub(crate) fn check_broadcast(shape: &[usize], to: &[usize]) -> Result<()> {
    ensure!(
        broadcast([shape, to]).is_ok_and(|both| both == to),
        "the shape {shape:?} does not broadcast to {to:?}"
    );
    Ok(())
}
