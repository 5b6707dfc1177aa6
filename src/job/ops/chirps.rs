//! The chirp-z transform, by Bluestein's convolution. Its tables are computed in `f64` when the job is planned.

use super::sources::arange;
use crate::engine::lengths::quick_len;
use crate::engine::options::Scaling;
use crate::error::{Result, ensure};
use crate::expr::axes::axes_of;
use crate::expr::{Axes, Expr, Float, Inexact};
use num_complex::Complex;
use std::f64::consts::TAU;

const MOST_POINTS: usize = 1 << 30;

/// The points `exp(first - k * ratio)` for `k` below `len`.
#[derive(Clone, Copy)]
struct Spiral {
    len: usize,
    first: Complex<f64>,
    ratio: Complex<f64>,
}

impl Spiral {
    fn along<F: Float>(self, signal: Expr<Complex<F>>, axis: usize) -> Expr<Complex<F>> {
        let (Self { len, first, ratio }, own) = (self, signal.len_along(axis));
        let padded = quick_len(own + len - 1);
        let times =
            |by: Complex<f64>, x: Expr<f64>| Expr::<Complex<f64>>::complex(x * by.re, x * by.im);
        let chirp = |index: Expr<i64>| times(ratio / 2.0, (index * index).cast());
        let table = |values: Expr<Complex<f64>>| {
            values
                .cast::<Complex<F>>()
                .with_trailing_axes(signal.shape().len().saturating_sub(1 + axis))
        };
        let place = arange(padded);
        let lag = place.lt(len as i64).select::<i64>(place, place - padded as i64);
        let kernel =
            lag.gt(-(own as i64)).select::<Complex<f64>>((-chirp(lag)).exp(), Complex::ZERO);
        let weighted =
            signal * table((chirp(arange(own)) - times(first, arange(own).cast())).exp());
        let product = weighted.fft((axis, padded)) * table(kernel.fft(0) / padded as f64);
        product.ifft((axis, Scaling::None)).slice(axis, ..len) * table(chirp(arange(len)).exp())
    }

    fn transform<T: Inexact>(
        self,
        signal: Expr<T>,
        axes: impl Axes,
        shape: &[usize],
    ) -> Result<Expr<Complex<T::Real>>> {
        let (axes, len) = (axes_of(&axes, shape)?, self.len);
        ensure!(
            axes.iter()
                .map(|&axis| shape[axis])
                .chain([len])
                .all(|it| (1..=MOST_POINTS).contains(&it)),
            "the axes {axes:?} of the shape {shape:?} are to give {len} points; make each length from 1 to 2^30"
        );
        Ok(match T::TYPE.primitive.bytes() {
            8 => axes
                .iter()
                .fold(signal.convert(), |it, &axis| self.along::<f64>(it, axis))
                .convert(),
            _ => axes
                .iter()
                .fold(signal.convert(), |it, &axis| self.along::<f32>(it, axis))
                .convert(),
        })
    }
}

/// These work only in a [`Job`](crate::job::Job). Each of the axes gets `len` points.
impl<T: Inexact> Expr<T> {
    /// The z-transform at the points `a * w^-k`, as SciPy's `czt`. As there, a spiral that leaves the unit circle far
    /// loses accuracy.
    #[track_caller]
    pub fn czt(
        self,
        axes: impl Axes,
        len: usize,
        w: Complex<f64>,
        a: Complex<f64>,
    ) -> Expr<Complex<T::Real>> {
        self.composed(|shape| {
            let (first, ratio) = (a.ln(), w.ln());
            ensure!(
                first.is_finite() && ratio.is_finite(),
                "`w` is {w} and `a` is {a}; make both finite and not 0"
            );
            Spiral { len, first, ratio }.transform(self, axes, shape)
        })
    }

    /// The spectrum from the first frequency of `band` to below the second, for samples at this `rate`, as SciPy's
    /// `zoom_fft`.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let pitch = Job::new(|x: Expr<f32>| 430 + x.zoom_fft(-1, 20, [430.0, 450.0], 8000.0).abs().argmax(-1));
    /// let tone = Vec::from_iter((0..800).map(|at| (std::f32::consts::TAU * 443.0 / 8000.0 * at as f32).sin()));
    /// assert_eq!(stream.download(&pitch.call(&stream, &stream.upload(&tone)?)?)?, [443]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn zoom_fft(
        self,
        axes: impl Axes,
        len: usize,
        band: [f64; 2],
        rate: f64,
    ) -> Expr<Complex<T::Real>> {
        self.composed(|shape| {
            let [from, to] = band.map(|it| Complex::new(0.0, TAU * it / rate));
            ensure!(
                rate > 0.0 && (to - from).is_finite(),
                "the band is {band:?} and the rate {rate}; make them finite, and the rate above 0"
            );
            Spiral { len, first: from, ratio: (from - to) / len.max(1) as f64 }
                .transform(self, axes, shape)
        })
    }
}
