//! Arrays that come from no argument.

use super::recording::{added, made};
use crate::error::ensure;
use crate::expr::axes::shape_of;
use crate::expr::{Element, Expr, Float, Ints};
use crate::graph::{NodeOp, filled_with_zeros};
use crate::shape::count_of;

/// An array of zeros.
#[track_caller]
pub fn zeros<T: Element>(shape: impl Ints) -> Expr<T> {
    made(|| added(|graph| Ok(filled_with_zeros(graph, T::TYPE, &shape_of(&shape)?))))
}

/// A dense array of values from the host, such as a window. It is uploaded when the job is planned.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let gray = Job::new(|pixels: Expr<f32>| (pixels * constant::<f32>(&[0.25, 0.5, 0.25], 3)).sum(-1));
/// let pixels = Array::upload(&stream, &[4.0f32, 8.0, 0.0], &[1, 3])?;
/// assert_eq!(stream.download(&gray.call(&stream, &pixels)?)?, [5.0]);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn constant<T: Element>(values: &[T::Stored], shape: impl Ints) -> Expr<T> {
    made(|| {
        let (shape, len) = (shape_of(&shape)?, values.len());
        ensure!(count_of(&shape)? == len, "there are {len} values for the shape {shape:?}");
        let bytes = bytemuck::cast_slice(values).into();
        added(|graph| Ok(graph.add_whole(NodeOp::Table { bytes, element: T::TYPE, shape })))
    })
}

/// The numbers from 0 to below `len`.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let table = Job::new(|| arange(2).insert_axis(1) * 10 + arange(3));
/// assert_eq!(stream.download(&table.call(&stream, ())?)?, [0, 1, 2, 10, 11, 12]);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn arange(len: usize) -> Expr<i64> {
    made(|| {
        count_of(&[len])
            .and_then(|_| added(|graph| Ok([graph.add(NodeOp::Arange(len))].into_iter().collect())))
    })
}

/// The indices along an axis of `len`, as an array that broadcasts to a shape of `rank` axes.
pub(in crate::job) fn along(axis: usize, len: usize, rank: usize) -> Expr<i64> {
    arange(len).with_trailing_axes((axis + 1..rank).len())
}

/// The frequency of each element of a complex spectrum of `n` samples that are `spacing` apart.
#[track_caller]
pub fn fftfreq<T: Float>(n: usize, spacing: f64) -> Expr<T> {
    made(|| {
        let index = arange(n);
        Ok(frequency(index.lt(n.div_ceil(2) as i64).select(index, index - n as i64), n, spacing))
    })
}

/// Like [`fftfreq`], for the `n / 2 + 1` elements of a real transform's halved axis.
#[track_caller]
pub fn rfftfreq<T: Float>(n: usize, spacing: f64) -> Expr<T> {
    made(|| Ok(frequency(arange(n.min(n / 2 + 1)), n, spacing)))
}

fn frequency<T: Float>(index: Expr<i64>, n: usize, spacing: f64) -> Expr<T> {
    (index.cast::<f64>() * (1.0 / (n as f64 * spacing))).cast()
}
