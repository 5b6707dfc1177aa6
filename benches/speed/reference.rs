//! Expected outputs at sampled points, by direct sums in `f64`.
//!
//! Nearly every job here is linear and separable: an output element is the sum of the inputs, each
//! weighted by one number per axis. So a point costs one pass over one transform.

use crate::failure::Result;
use cuguard::bytemuck::Pod;
use cuguard::{Complex, DeviceSlice, Stream};
use std::f64::consts::TAU;

pub type C32 = Complex<f32>;
pub type C64 = Complex<f64>;
/// The inputs along one axis that an output depends on, with their weights.
pub type Weights = Vec<(usize, C64)>;

/// The precision of a job.
pub trait Scalar: Pod + Into<f64> {
    /// Far above its rounding, and far below any mistake.
    const TOLERANCE: f64;

    fn nearest(value: f64) -> Self;
}

impl Scalar for f32 {
    const TOLERANCE: f64 = 2e-5;

    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Scalar for f64 {
    const TOLERANCE: f64 = 1e-12;

    fn nearest(value: f64) -> Self {
        value
    }
}

/// An element of the random data, seen as complex or as real.
pub trait Sample: Copy {
    fn widen(self) -> C64;
}

impl Sample for C32 {
    fn widen(self) -> C64 {
        C64::new(self.re.into(), self.im.into())
    }
}

impl Sample for f32 {
    fn widen(self) -> C64 {
        f64::from(self).into()
    }
}

pub fn narrow<T: Scalar>(value: C64) -> Complex<T> {
    Complex::new(T::nearest(value.re), T::nearest(value.im))
}

pub fn random(len: usize) -> Vec<C32> {
    let mut generator = fastrand::Rng::new();
    let mut part = || generator.f32() * 2.0 - 1.0;
    (0..len).map(|_| C32::new(part(), part())).collect()
}

pub fn phases(len: usize) -> Vec<C64> {
    (0..len).map(|_| C64::cis(fastrand::f64() * TAU)).collect()
}

/// The row-major outer product of one vector per axis.
pub fn outer<T: Scalar>(vectors: &[Vec<C64>]) -> Vec<Complex<T>> {
    let Some((last, rest)) = vectors.split_last() else { return vec![narrow(C64::ONE)] };
    outer::<f64>(rest).iter().flat_map(|row| last.iter().map(move |it| narrow(row * it))).collect()
}

/// The index along each axis of a row-major array's element.
pub fn unravel(flat: usize, shape: &[usize]) -> Vec<usize> {
    let index = |axis: usize| flat / shape[axis + 1..].iter().product::<usize>() % shape[axis];
    (0..shape.len()).map(index).collect()
}

pub fn pick(index: usize) -> Weights {
    vec![(index, C64::ONE)]
}

/// Row `k` of the forward transform of length `n`, with each weight passed through `adjust`.
pub fn dft_row(n: usize, k: usize, adjust: impl Fn(usize, C64) -> C64) -> Weights {
    (0..n).map(|j| (j, adjust(j, C64::cis(-TAU * (j * k % n) as f64 / n as f64)))).collect()
}

pub fn inverse_row(n: usize, k: usize) -> Weights {
    dft_row(n, k, |_, weight| weight.conj() / n as f64)
}

fn contract(data: &[impl Sample], shape: &[usize], weights: &[Weights]) -> C64 {
    let stride: usize = shape[1..].iter().product();
    let inner = |index: usize| match shape.len() {
        1 => data[index].widen(),
        _ => contract(&data[index * stride..], &shape[1..], &weights[1..]),
    };
    weights[0].iter().map(|&(index, weight)| weight * inner(index)).sum()
}

/// The last of `len` indices, where a short grid would show, then random ones without end.
pub fn sample_indices(len: usize) -> impl Iterator<Item = usize> {
    [len - 1].into_iter().chain(std::iter::repeat_with(move || fastrand::usize(..len)))
}

/// Expected values, by their index in the output seen as real numbers.
pub struct Probes(pub Vec<(usize, f64)>);

impl Probes {
    /// For a complex output of shape `to`, from `data` of shape `from`. `weights` takes an axis and
    /// the output's index along it.
    pub fn separable(
        data: &[impl Sample],
        (from, to): (&[usize], &[usize]),
        weights: impl Fn(usize, usize) -> Weights,
    ) -> Self {
        let (mut probes, mut terms) = (Vec::new(), 0);
        for (taken, flat) in sample_indices(to.iter().product()).take(64).enumerate() {
            // Long transforms get few points, to keep the run short.
            if taken >= 4 && terms >= 1 << 21 {
                break;
            }
            let at = unravel(flat, to);
            let weights: Vec<_> = (0..to.len()).map(|axis| weights(axis, at[axis])).collect();
            let value = contract(data, from, &weights);
            probes.extend([(2 * flat, value.re), (2 * flat + 1, value.im)]);
            terms += weights.iter().map(Vec::len).product::<usize>();
        }
        Self(probes)
    }

    /// For the unscaled forward transform of `axes`.
    pub fn transform(data: &[C32], shape: &[usize], axes: &[usize]) -> Self {
        Self::separable(data, (shape, shape), |axis, k| match axes.contains(&axis) {
            true => dft_row(shape[axis], k, |_, weight| weight),
            false => pick(k),
        })
    }

    /// For an output that holds only the real parts.
    pub fn real_parts(self) -> Self {
        Self(self.0.into_iter().step_by(2).map(|(index, value)| (index / 2, value)).collect())
    }

    pub fn check_host(&self, output: &[f32]) -> Result {
        self.check([1.0; 2], |index| Ok(output[index]))
    }

    /// `output` should hold the expected values times `gain`, with the rounding of `steps` transforms.
    pub fn check_device<T: Scalar>(
        &self,
        stream: &Stream,
        output: DeviceSlice<T>,
        [gain, steps]: [f64; 2],
    ) -> Result {
        self.check([gain, steps], |index| Ok(stream.download(output.slice(index..=index)?)?[0]))
    }

    fn check<T: Scalar>(
        &self,
        [gain, steps]: [f64; 2],
        read: impl Fn(usize) -> Result<T>,
    ) -> Result {
        let (mut error, mut norm) = (0.0, 0.0);
        for &(index, expected) in &self.0 {
            error += (read(index)?.into() / gain - expected).powi(2);
            norm += expected.powi(2);
        }
        match (error / norm).sqrt() {
            relative if relative <= T::TOLERANCE * steps.sqrt() => Ok(()),
            relative => {
                Err(format!("wrong output, with a relative error of {relative:.1e}").into())
            }
        }
    }
}
