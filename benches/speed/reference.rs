//! Expected outputs at sampled points, by direct sums in `f64`.
//!
//! Nearly every job here is linear and separable: an output element is the sum of the inputs, each
//! weighted by one number per axis. So a point costs one pass over one transform.

use crate::Result;
use cuguard::{Complex, DeviceSlice, Stream};
use std::f64::consts::TAU;

pub type C32 = Complex<f32>;
pub type C64 = Complex<f64>;
/// The inputs along one axis that an output depends on, with their weights.
pub type Weights = Vec<(usize, C64)>;

/// Far above `f32` rounding, and far below any mistake.
const TOLERANCE: f64 = 2e-5;

pub fn random(len: usize) -> Vec<C32> {
    let mut generator = fastrand::Rng::new();
    let mut part = || generator.f32() * 2.0 - 1.0;
    (0..len).map(|_| C32::new(part(), part())).collect()
}

pub fn phases(len: usize) -> Vec<C64> {
    (0..len).map(|_| C64::cis(fastrand::f64() * TAU)).collect()
}

/// The row-major outer product of one vector per axis.
pub fn outer(vectors: &[Vec<C64>]) -> Vec<C32> {
    let Some((last, rest)) = vectors.split_last() else { return vec![C32::ONE] };
    let last: Vec<_> = last.iter().map(|it| C32::new(it.re as f32, it.im as f32)).collect();
    outer(rest).iter().flat_map(|row| last.iter().map(move |it| row * it)).collect()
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

fn contract(data: &[C32], shape: &[usize], weights: &[Weights]) -> C64 {
    let stride: usize = shape[1..].iter().product();
    let inner = |index: usize| match shape.len() {
        1 => C64::new(data[index].re.into(), data[index].im.into()),
        _ => contract(&data[index * stride..], &shape[1..], &weights[1..]),
    };
    weights[0].iter().map(|&(index, weight)| weight * inner(index)).sum()
}

/// The last of `len` indices, where a short grid would show, then random ones without end.
pub fn sample_indices(len: usize) -> impl Iterator<Item = usize> {
    [len - 1].into_iter().chain(std::iter::repeat_with(move || fastrand::usize(..len)))
}

/// Expected values, by their index in the output seen as `f32`s.
pub struct Probes(pub Vec<(usize, f64)>);

impl Probes {
    /// For a complex output of shape `to`, from `data` of shape `from`. `weights` takes an axis and
    /// the output's index along it.
    pub fn separable(
        data: &[C32],
        (from, to): (&[usize], &[usize]),
        weights: impl Fn(usize, usize) -> Weights,
    ) -> Self {
        let (mut probes, mut terms) = (Vec::new(), 0);
        for (taken, flat) in sample_indices(to.iter().product()).take(64).enumerate() {
            // Long transforms get few points, to keep the run short.
            if taken >= 4 && terms >= 1 << 21 {
                break;
            }
            let index = |axis: usize| flat / to[axis + 1..].iter().product::<usize>() % to[axis];
            let weights: Vec<_> = (0..to.len()).map(|axis| weights(axis, index(axis))).collect();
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
        self.check(|index| Ok(output[index]))
    }

    pub fn check_device(&self, stream: &Stream, output: DeviceSlice<f32>) -> Result {
        self.check(|index| Ok(stream.download(output.slice(index..=index)?)?[0]))
    }

    fn check(&self, read: impl Fn(usize) -> Result<f32>) -> Result {
        let (mut error, mut norm) = (0.0, 0.0);
        for &(index, expected) in &self.0 {
            error += (f64::from(read(index)?) - expected).powi(2);
            norm += expected.powi(2);
        }
        match (error / norm).sqrt() {
            relative if relative <= TOLERANCE => Ok(()),
            relative => {
                Err(format!("wrong output, with a relative error of {relative:.1e}").into())
            }
        }
    }
}
