//! Products with banded matrices.

use super::indexing::Boundary;
use super::recording::{added, parts_of, shape_of};
use super::sources::{arange, constant};
use crate::error::{Result, ensure};
use crate::expr::axes::axis_of;
use crate::expr::{Expr, Float, Int, nearest};
use crate::graph::{Band, Bands, NodeOp, Summing};
use std::sync::Arc;

fn check_bands(bands: &[Band], axis: usize, shape: &[usize]) -> Result<()> {
    ensure!(shape[axis] > 0, "axis {axis} of the shape {shape:?} has no elements to weigh");
    for (index, Band { first, weights }) in bands.iter().enumerate() {
        ensure!(
            first.saturating_add(weights.len()) <= shape[axis],
            "band {index} has {} weights from {first} on, which reach beyond axis {axis} of the shape {shape:?}",
            weights.len()
        );
    }
    Ok(())
}

impl<T: Float> Expr<T> {
    /// Replaces an axis by a weighed sum of neighbours for each band, as a mel filter bank does. That is the product
    /// with a matrix whose rows are the bands, so a NaN or an infinity may reach other bands than its own. After a
    /// transform along that axis, the sums are part of its pass. It works only in a [`Job`](crate::job::Job).
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let octaves = Job::new(|x: Expr<f32>| x.band_sums(0, &[Band::new(1, [1.0]), Band::new(2, [0.5, 0.5])]));
    /// let levels = octaves.call(&stream, &stream.upload(&[9.0f32, 1.0, 2.0, 4.0])?)?;
    /// assert_eq!(stream.download(&levels)?, [1.0, 3.0]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn band_sums(self, axis: impl Int, bands: &[Band]) -> Self {
        self.composed(|shape| {
            let axis = axis_of(axis, shape)?;
            check_bands(bands, axis, shape)?;
            summed_in_bands(self, axis, Bands { len: shape[axis], bands: bands.into() })
        })
    }
}

pub(in crate::job) fn summed_in_bands<T: Float>(
    x: Expr<T>,
    axis: usize,
    bands: Bands,
) -> Result<Expr<T>> {
    let (shape, count, bands) = (shape_of(x)?, bands.bands.len(), Arc::new(bands));
    let even = bands.evened(0..count);
    let firsts = constant::<i64>(
        &Vec::from_iter((0..count).map(|band| even.first(band) as i64)),
        [count, 1],
    );
    let weights = (0..count * even.width)
        .map(|at| nearest::<T>(even.weight(at / even.width, at % even.width)));
    let weights = constant::<T>(
        &Vec::from_iter(weights),
        [&[count, even.width][..], &vec![1; shape.len() - axis - 1]].concat(),
    );
    let plain = (x.take(axis, firsts + arange(even.width), Boundary::Zero) * weights).sum(axis + 1);
    let (operand, plain) = (parts_of(x)?, parts_of(plain)?);
    added(|graph| {
        Ok(graph.either(&plain, |tag| NodeOp::Summed {
            operand,
            axis,
            summing: Summing::Bands(bands),
            tag,
        }))
    })
}
