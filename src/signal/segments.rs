//! How Welch's method cuts a signal into segments, and takes away their trends.

use super::blocks::fit_one_block;
use super::transforms::{rounded, spectra};
use crate::expr::Expr;
use crate::fft::{Bin, SignalKind, bins, is_real};
use crate::job::arange;
use num_complex::Complex;
use std::sync::Arc;

/// What is taken away from each segment before it is windowed.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let builder = Welch::<Real<f64>>::builder(&[256], &Window::Hann.periodic(64));
/// let welch = builder.detrend(Detrend::Linear).build(&context)?;
/// let (ramp, mut power) = (Vec::from_iter((0..256).map(f64::from)), stream.zeros(33)?);
/// welch.power(&stream, &stream.upload(&ramp)?, &mut power)?;
/// assert!(stream.download(&power)?.iter().all(|&x| x < 1e-12));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Detrend {
    /// Nothing.
    None,
    /// Its mean.
    #[default]
    Constant,
    /// The line that fits it best.
    Linear,
}

#[derive(Clone)]
pub(super) struct Segments {
    pub channels: usize,
    /// The samples and the segments in a channel.
    pub len: usize,
    pub count: usize,
    pub hop: usize,
    pub fft_len: usize,
    /// Scaled so that the sum of the segments' powers is their mean, in the result's units. So no
    /// square or sum on the way is larger than the result.
    window: Arc<[f64]>,
    detrend: Detrend,
}

impl Segments {
    /// `gain` is what a segment's spectrum is to be divided by.
    pub fn new(
        [channels, len]: [usize; 2],
        (window, hop, fft_len): (&[f64], usize, usize),
        gain: f64,
        detrend: Detrend,
    ) -> Self {
        let count = 1 + (len - window.len()) / hop;
        let window = window.iter().map(|value| value / gain / (count as f64).sqrt()).collect();
        Self { channels, len, count, hop, fft_len, window, detrend }
    }

    pub fn fit_one_block<K: SignalKind>(&self) -> bool {
        fit_one_block::<K::Scalar>([self.channels, self.count], self.fft_len)
    }

    /// The samples that some neighbouring segments cover.
    pub fn span(&self, segments: usize) -> usize {
        segments.saturating_sub(1) * self.hop + self.window.len()
    }

    /// What is transformed, for an array of channels and samples.
    pub fn windowed<K: SignalKind>(&self, signal: Expr<K::Signal>) -> Expr<K::Signal> {
        let (width, segments) = (self.window.len(), signal.frames(1, self.window.len(), self.hop));
        let middle = (width - 1) as f64 / 2.0;
        let spread =
            (0..width).map(|at| (at as f64 - middle).powi(2)).sum::<f64>().max(f64::MIN_POSITIVE);
        // Each term is weighed before it is added, so that no sum overflows.
        let fit = |weights: Expr<K::Scalar>| segments.scale(weights).sum(2).insert_axis(2);
        let (mut rest, from_middle) = (segments, arange(width).cast::<K::Scalar>() - middle);
        if self.detrend != Detrend::None {
            rest -= fit(Expr::literal(1.0 / width as f64));
        }
        if self.detrend == Detrend::Linear {
            rest -= fit(from_middle * spread.recip()).scale(from_middle);
        }
        rest.scale(rounded::<K::Scalar>(&self.window))
    }

    /// What each frequency counts for. A real signal's negative ones are counted with the positive ones.
    pub fn sides<K: SignalKind>(&self) -> Expr<K::Scalar> {
        let bin = arange(bins::<K>(self.fft_len));
        let is_double = bin.gt(0) & (bin * 2).lt(self.fft_len as i64) & is_real::<K>();
        is_double.cast::<K::Scalar>() + 1.0
    }

    /// The sum of the segments' powers.
    ///
    /// Two real segments travel as one complex line. Their powers need no taking apart, since the line's powers at a
    /// frequency and at its opposite add up to twice their sum.
    pub fn powers<K: SignalKind>(&self, signal: Expr<K::Signal>) -> Expr<K::Scalar> {
        let sum = |z: Expr<Bin<K>>| z.re().mul_add(z.re(), z.im() * z.im()).sum(1);
        let (segments, lines) = (self.windowed::<K>(signal), self.count.div_ceil(2));
        if !is_real::<K>() {
            return sum(spectra::<K>(segments, self.fft_len));
        }
        let [first, mut second] =
            [0, self.count - lines].map(|start| segments.re().slice(1, start..start + lines));
        // The last segments start in the middle, which an odd number of them would have twice. One
        // formula serves both cases, so that they share their kernels.
        let doubled = (arange(lines).insert_axis(1) + self.count as i64) * 2 + 1;
        second = doubled.lt(4 * lines as i64).select(Expr::literal(0.0), second);
        let both = sum(Expr::<Complex<K::Scalar>>::complex(first, second).fft((-1, self.fft_len)));
        let [own, opposite] =
            [both, both.flip(1).roll(1, 1)].map(|it| it.slice(1, ..bins::<K>(self.fft_len)));
        // Each is halved first, since their sum may overflow where the result does not.
        let half = self.sides::<K>() * 0.5;
        own.mul_add(half, opposite * half)
    }
}
