//! What follows from a signal's half spectrum: its analytic signal, and its samples at another rate.

use super::sources::arange;
use crate::engine::options::Scaling;
use crate::error::ensure;
use crate::expr::axes::axis_of;
use crate::expr::{Expr, Float, Inexact, Int};
use num_complex::Complex;

/// These work only in a [`Job`](crate::job::Job), and take the signal to repeat along the axis.
impl<T: Float> Expr<T> {
    /// The analytic signal, as SciPy's `hilbert`. Its [`abs`](Expr::abs) is the signal's envelope.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let envelope = Job::new(|x: Expr<f32>| x.hilbert(-1).abs());
    /// let tone = stream.upload(&[3.0f32, 0.0, -3.0, 0.0])?;
    /// assert_eq!(stream.download(&envelope.call(&stream, &tone)?)?, [3.0; 4]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn hilbert(self, axis: impl Int) -> Expr<Complex<T>> {
        self.composed(|shape| {
            let axis = axis_of(axis, shape)?;
            // The inverse drops what this makes of the lowest and the highest frequency.
            let spectrum = self.rfft(axis);
            let turned = Expr::<Complex<T>>::complex(spectrum.im(), -spectrum.re());
            Ok(Expr::<Complex<T>>::complex(self, turned.irfft((axis, shape[axis]))))
        })
    }
}

impl<T: Inexact> Expr<T> {
    /// The signal with `len` samples along an axis, as SciPy's `resample`, which cuts or pads its spectrum. It works only
    /// in a [`Job`](crate::job::Job). For a signal that does not repeat, use a `Resampler`.
    #[track_caller]
    pub fn resample(self, axis: impl Int, len: usize) -> Self {
        self.composed(|shape| {
            let axis = axis_of(axis, shape)?;
            let (own, kept) = (shape[axis], shape[axis].min(len));
            ensure!(kept > 0, "{own} samples cannot be resampled to {len}; make both at least 1");
            // The highest frequency of an even length stands for two.
            let highest = if kept % 2 == 1 {
                1.0
            } else {
                [2.0, 1.0, 0.5][(len.cmp(&own) as isize + 1) as usize]
            };
            let [highest, others] =
                [highest, 1.0].map(|it| Expr::<T::Real>::literal(it / own as f64));
            let weights = arange(kept / 2 + 1)
                .eq(kept as i64 / 2)
                .select::<T::Real>(highest, others)
                .with_trailing_axes(shape.len() - 1 - axis);
            let of_part = |part: Expr<T::Real>| {
                (part.rfft(axis).slice(axis, ..kept / 2 + 1) * weights).irfft((
                    axis,
                    len,
                    Scaling::None,
                ))
            };
            Ok(match T::TYPE.complex {
                true => Expr::<Complex<T::Real>>::complex(of_part(self.re()), of_part(self.im()))
                    .convert(),
                false => of_part(self.re()).convert(),
            })
        })
    }
}
