//! The transforms between points and modes.

use super::checks::{check_count, check_strengths, check_tolerance, points_of};
use super::design::{Demand, OVERSAMPLINGS, least_tolerance};
use super::modes::Modes;
use crate::engine::lengths::quick_len;
use crate::error::{Result, ensure, error};
use crate::expr::{Expr, Float, Inexact, IntoExpr};
use crate::fft::Scaling;
use crate::graph::{FineGrid, Kaiser};
use crate::job::{GridPoints, made};
use crate::shape::Format;
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeFrom;

/// A non-uniform Fourier transform between points and a grid of modes, whose values have the precision `F`.
///
/// It is only a description, and its methods are operations of a [`Job`](crate::job::Job). A coordinate is an angle, so
/// the points repeat every 2π. An axis of `n` modes has the whole frequencies from `-(n / 2)` on, in rising order. The
/// signs and that order are FINUFFT's defaults. To get the opposite signs, negate the coordinates.
///
/// ```
/// # use cuguard::{*, expr::*, job::*, nufft::*}; cuguard_doctest::start!(context, stream);
/// let nufft = Nufft::<f64>::new(&[4, 6], 1e-9)?;
/// let coordinates = Array::upload(&stream, &[0.1, 0.2, 0.3, -1.0, 2.0, 30.0], &[2, 3])?;
/// let points = Job::new(move |x: Expr<f64>| nufft.sort(x)).call(&stream, &coordinates)?;
///
/// let to_modes = Job::new(move |points: Expr<u32>, strengths: Expr<f64>| nufft.type1(points, strengths));
/// let modes = to_modes.call(&stream, (&points, &stream.upload(&[1.0, 2.0, 4.0])?))?;
/// assert!((stream.download(&modes)?[2 * 6 + 3] - 7.0).norm() < 1e-8); // frequency 0 is the sum
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Nufft<F> {
    lens: [usize; 3],
    rank: usize,
    tolerance: f64,
    precision: PhantomData<F>,
}

/// Calls `$work::<C>(..)` with the precision that `$points` are gridded in.
macro_rules! in_precision {
    ($points:expr, $receiver:ident.$work:ident($($argument:expr),+)) => {
        match $points.grid.stencil.format {
            Format::F64 => $receiver.$work::<f64, _>($($argument),+),
            _ => $receiver.$work::<f32, _>($($argument),+),
        }
    };
}

impl<F: Float> Nufft<F> {
    /// A transform with so many `modes` along each of 1 to 3 axes. Each term of its sums has a relative error within the
    /// `tolerance`, and so has the result, unless those terms cancel.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if there are no modes or too many, if the tolerance is not between 0 and
    /// 1, or if `F` cannot keep it. The message then says which tolerance it can keep.
    pub fn new(modes: &[usize], tolerance: f64) -> Result<Self> {
        ensure!(
            (1..=3).contains(&modes.len()) && modes.iter().all(|len| (1..=1 << 30).contains(len)),
            "the modes are {modes:?}; give 1 to 3 lengths, each from 1 to 2^30"
        );
        check_tolerance(tolerance)?;
        let nufft = Self::unchecked(modes, tolerance);
        nufft.for_points(0).map(|_| nufft)
    }

    fn unchecked(modes: &[usize], tolerance: f64) -> Self {
        let lens = std::array::from_fn(|axis| modes.get(axis).copied().unwrap_or(1));
        Self { lens, rank: modes.len(), tolerance, precision: PhantomData }
    }

    /// Like [`Self::new`], without the search for what to say.
    pub(super) fn unless_refused(modes: &[usize], tolerance: f64) -> Option<Self> {
        Some(Self::unchecked(modes, tolerance)).filter(|it| it.grid(0, tolerance).is_some())
    }

    /// The length of each axis.
    pub fn modes(&self) -> &[usize] {
        &self.lens[..self.rank]
    }

    fn grid(self, count: usize, tolerance: f64) -> Option<FineGrid> {
        let lens = |window: Kaiser| {
            let least = |&len: &usize| {
                (len * window.cells_per_four_modes).div_ceil(4).max(2 * window.width)
            };
            self.modes().iter().map(least).map(quick_len).collect()
        };
        Demand {
            tolerance,
            format: F::TYPE.format(),
            count,
            oversamplings: &OVERSAMPLINGS,
            lens: &lens,
        }
        .cheapest()
    }

    fn for_points(self, count: usize) -> Result<GridPoints> {
        check_count(count)?;
        let (modes, format, grid) =
            (self.modes(), F::TYPE.format(), |tolerance| self.grid(count, tolerance));
        let refusal = || match least_tolerance(self.tolerance, |it| grid(it).is_some()) {
            Some(least) => error!(
                InvalidArgument,
                "the tolerance is {:e}, and {} allows {least:e} for the modes {modes:?}",
                self.tolerance,
                format.name()
            ),
            None => error!(
                InvalidArgument,
                "the modes {modes:?} need a grid of 2^31 cells or more; transform fewer"
            ),
        };
        Ok(GridPoints { grid: grid(self.tolerance).ok_or_else(refusal)?.into(), count })
    }

    fn of_records(self, records: Expr<u32>) -> Result<GridPoints> {
        let shape = records.shape();
        let points = self.for_points(shape.first().copied().unwrap_or(0))?;
        ensure!(
            shape == points.grid.stencil.records_shape(points.count),
            "the points have the shape {shape:?}, so `sort` did not make them for {self:?}"
        );
        Ok(points)
    }

    fn check_modes(self, modes: Expr<Complex<F>>) -> Result<()> {
        let (shape, own) = (modes.shape(), self.modes());
        ensure!(
            shape.ends_with(own),
            "the modes have the shape {shape:?}, which does not end with {own:?}"
        );
        Ok(())
    }

    /// Prepares points for this transform, in an array that means nothing else. Keep that, and pass it to each job that
    /// transforms values at those points.
    ///
    /// `coordinates` has a row for each axis of the modes, or for one axis is a plain list. Any finite coordinate is
    /// wrapped exactly. One that is not finite gives NaN wherever the direct sum would.
    #[track_caller]
    pub fn sort<C: Float>(self, coordinates: Expr<C>) -> Expr<u32> {
        made(|| {
            let (shape, modes) = (coordinates.shape(), self.modes());
            let [rank, count] = points_of(&shape)?;
            ensure!(
                rank == self.rank,
                "the coordinates have the shape {shape:?}; give a row for each axis of the modes {modes:?}"
            );
            self.for_points(count)?.sort(coordinates)
        })
    }

    /// From points to modes: the sum of `strengths[j] * exp(i k·x[j])` for each frequency `k`.
    ///
    /// The last axis of `strengths` has a value for each point, in the order of their coordinates, and any others are a
    /// batch. Real strengths cost about half as much as complex ones. The last bits may differ from run to run.
    #[track_caller]
    pub fn type1<T: Inexact<Real = F>>(
        self,
        points: Expr<u32>,
        strengths: Expr<T>,
    ) -> Expr<Complex<F>> {
        made(|| {
            let (own, shape) = (self.of_records(points)?, strengths.shape());
            check_strengths(&shape, own.count)?;
            in_precision!(own, self.to_modes(&own, points, strengths))
        })
    }

    fn to_modes<C: Float, T: Inexact>(
        self,
        points: &GridPoints,
        records: Expr<u32>,
        strengths: Expr<T>,
    ) -> Result<Expr<Complex<F>>> {
        let modes = Modes { grid: &points.grid, lens: self.modes() };
        Ok(match T::TYPE.complex {
            true => modes.of_grids::<C>(points.spread(records, strengths.convert())?).convert(),
            false => {
                modes.of_real_grids::<C>(points.spread(records, strengths.convert())?).convert()
            }
        })
    }

    /// From modes to points: the sum of `modes[k] * exp(-i k·x[j])` for each point `j`. It is the adjoint of
    /// [`type1`](Self::type1). Any axes before those of the modes are a batch.
    #[track_caller]
    pub fn type2(self, points: Expr<u32>, modes: Expr<Complex<F>>) -> Expr<Complex<F>> {
        made(|| self.at_points(points, modes))
    }

    /// The real part of [`type2`](Self::type2), at about half its cost.
    #[track_caller]
    pub fn real_type2(self, points: Expr<u32>, modes: Expr<Complex<F>>) -> Expr<F> {
        made(|| self.at_points(points, modes))
    }

    fn at_points<T: Inexact>(self, records: Expr<u32>, modes: Expr<Complex<F>>) -> Result<Expr<T>> {
        let points = self.check_modes(modes).and_then(|()| self.of_records(records))?;
        in_precision!(points, self.to_points(&points, records, modes))
    }

    fn to_points<C: Float, T: Inexact>(
        self,
        points: &GridPoints,
        records: Expr<u32>,
        values: Expr<Complex<F>>,
    ) -> Result<Expr<T>> {
        let modes = Modes { grid: &points.grid, lens: self.modes() };
        Ok(match T::TYPE.complex {
            true => points.interpolate(records, modes.to_grids::<C>(values.convert()))?.convert(),
            false => {
                points.interpolate(records, modes.to_real_grids::<C>(values.convert()))?.convert()
            }
        })
    }

    fn axes(self) -> RangeFrom<isize> {
        -(self.rank as isize)..
    }

    /// The modes of the filter that is the normal operator.
    fn padded_modes(self) -> Vec<usize> {
        self.modes().iter().map(|len| quick_len(2 * len)).collect()
    }

    /// What [`normal`](Self::normal) needs to know of some points, with a weight for each or one for all. It takes their
    /// `coordinates` as [`sort`](Self::sort) does.
    #[track_caller]
    pub fn normal_response<C: Float>(
        self,
        coordinates: Expr<C>,
        weights: impl IntoExpr<Expr<F>>,
    ) -> Expr<F> {
        let weights: Expr<F> = weights.lift();
        made(|| {
            let wide = Self::new(&self.padded_modes(), self.tolerance).map_err(|error| {
                error.during(format_args!(
                    "pad the modes {:?} for their normal operator",
                    self.modes()
                ))
            })?;
            let weights = match weights.shape()[..] {
                [] => weights.broadcast_to(coordinates.len_along(-1)),
                _ => weights,
            };
            let lags = wide.type1(wide.sort(coordinates), weights).ifftshift(self.axes());
            Ok(lags.cast::<Complex<f64>>().fft((self.axes(), Scaling::Forward)).re().cast())
        })
    }

    /// The normal operator, which is [`type1`](Self::type1) of the weights times [`type2`](Self::type2). It is one padded
    /// filter with the [`response`](Self::normal_response), so its cost does not depend on the number of points.
    #[track_caller]
    pub fn normal(self, response: Expr<F>, modes: Expr<Complex<F>>) -> Expr<Complex<F>> {
        made(|| {
            self.check_modes(modes)?;
            let (shape, padded, own) = (response.shape(), self.padded_modes(), self.for_points(0)?);
            ensure!(
                shape.ends_with(&padded),
                "the response has the shape {shape:?}, so `normal_response` did not make it for {self:?}"
            );
            Ok(in_precision!(own, self.filtered(response, modes)))
        })
    }

    fn filtered<C: Float, T: Inexact>(self, response: Expr<F>, modes: Expr<T>) -> Expr<T> {
        let spectrum = modes.convert::<Complex<C>>().fft((self.axes(), self.padded_modes()));
        let whole = (spectrum * response.cast::<C>()).ifft((self.axes(), Scaling::None));
        self.axes()
            .zip(self.modes())
            .fold(whole, |it, (axis, &len)| it.slice(axis, ..len))
            .convert()
    }
}

impl<F> fmt::Debug for Nufft<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Nufft({:?}, {:e})", &self.lens[..self.rank], self.tolerance)
    }
}
