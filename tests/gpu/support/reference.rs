//! Transforms on the host in f64, by rustfft and by NumPy's definitions.

use cuguard::bytemuck::{Pod, cast_slice};
use cuguard::fft::Precision;
use cuguard::{Complex, DeviceBuffer, Result, Stream};
use fastrand::Rng;
use rustfft::{FftDirection, FftPlanner};

pub type C64 = Complex<f64>;

pub trait Float: Precision + Into<f64> + PartialEq {
    /// The relative L2 error that one transform may have.
    const TOLERANCE: f64;

    fn round(value: f64) -> Self;
}

macro_rules! floats {
    ($($type:ty: $tolerance:expr, $round:expr;)+) => {$(
        impl Float for $type {
            const TOLERANCE: f64 = $tolerance;

            fn round(value: f64) -> Self {
                $round(value)
            }
        }
    )+};
}

floats! { f32: 1e-6, |value| value as f32; f64: 5e-15, f64::from; }
#[cfg(feature = "half")]
floats! { half::f16: 4e-3, half::f16::from_f64; half::bf16: 3e-2, half::bf16::from_f64; }

/// Values that `T` holds exactly.
pub fn random<T: Float>(rng: &mut Rng, count: usize, complex: bool) -> Vec<C64> {
    let mut part = || T::round(2.0 * rng.f64() - 1.0).into();
    (0..count).map(|_| C64::new(part(), if complex { part() } else { 0.0 })).collect()
}

/// Uploads as elements `E`, which are `T` or `Complex<T>`.
pub fn upload<T: Float, E: Pod>(stream: &Stream, values: &[C64]) -> Result<DeviceBuffer<E>> {
    let parts = values
        .iter()
        .flat_map(|value| [value.re, value.im].into_iter().take(size_of::<E>() / size_of::<T>()));
    stream.upload(cast_slice(&parts.map(T::round).collect::<Vec<_>>()))
}

pub fn download<T: Float, E: Pod>(stream: &Stream, buffer: &DeviceBuffer<E>) -> Result<Vec<C64>> {
    let scalars = stream.download(buffer.as_slice().cast::<T>()?)?;
    Ok(scalars.chunks(size_of::<E>() / size_of::<T>()).map(widen).collect())
}

pub fn widen<T: Float>(parts: &[T]) -> C64 {
    C64::new(parts[0].into(), parts.get(1).map_or(0.0, |&im| im.into()))
}

#[track_caller]
pub fn assert_close(actual: &[C64], expected: &[C64], tolerance: f64, what: impl std::fmt::Debug) {
    assert_eq!(actual.len(), expected.len(), "{what:?}");
    let off: f64 = actual.iter().zip(expected).map(|(a, e)| (a - e).norm_sqr()).sum();
    let error =
        (off / expected.iter().map(C64::norm_sqr).sum::<f64>().max(f64::MIN_POSITIVE)).sqrt();
    assert!(
        error <= tolerance,
        "a relative error of {error:.2e}, above {tolerance:.0e}, for {what:?}"
    );
}

/// The offset of each element, in row-major order.
pub fn offsets(shape: &[usize], strides: &[usize]) -> Vec<usize> {
    shape.iter().zip(strides).fold(vec![0], |outer, (&len, &stride)| {
        outer.iter().flat_map(|at| (0..len).map(move |i| at + i * stride)).collect()
    })
}

pub fn dense(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|inner| shape[inner..].iter().product()).collect()
}

/// Replaces each line along `axis` by one of `new_len`.
fn map_lines(
    data: &[C64],
    shape: &mut [usize],
    axis: usize,
    new_len: usize,
    map: impl Fn(&mut Vec<C64>),
) -> Vec<C64> {
    let (len, inner) = (std::mem::replace(&mut shape[axis], new_len), dense(shape)[axis]);
    let mut result = vec![C64::ZERO; shape.iter().product()];
    for (outer, column) in (0..data.len() / len).map(|line| (line / inner, line % inner)) {
        let mut line = (0..len).map(|i| data[(outer * len + i) * inner + column]).collect();
        map(&mut line);
        (0..new_len).for_each(|i| result[(outer * new_len + i) * inner + column] = line[i]);
    }
    result
}

/// `fftn` or `rfftn`, unscaled.
pub fn forward(signal: &[C64], shape: &[usize], axes: &[usize], real: bool) -> Vec<C64> {
    let mut shape = shape.to_vec();
    axes.iter().rev().fold(signal.to_vec(), |data, &axis| {
        let (n, halved) = (shape[axis], real && Some(&axis) == axes.last());
        let fft = FftPlanner::new().plan_fft(n, FftDirection::Forward);
        map_lines(&data, &mut shape, axis, if halved { n / 2 + 1 } else { n }, |line| {
            fft.process(line)
        })
    })
}

/// `ifftn` or `irfftn`, unscaled. `shape` is the signal's.
pub fn inverse(spectrum: &[C64], shape: &[usize], axes: &[usize], real: bool) -> Vec<C64> {
    let (mut current, last) = (shape.to_vec(), axes[axes.len() - 1]);
    current[last] = if real { shape[last] / 2 + 1 } else { shape[last] };
    axes.iter().fold(spectrum.to_vec(), |data, &axis| {
        let (n, fft) =
            (shape[axis], FftPlanner::new().plan_fft(shape[axis], FftDirection::Inverse));
        map_lines(&data, &mut current, axis, n, |line| {
            (line.len()..n).for_each(|k| line.push(line[n - k].conj()));
            fft.process(line);
            line.iter_mut().filter(|_| real && axis == last).for_each(|value| value.im = 0.0);
        })
    })
}

pub fn scaled(values: Vec<C64>, scale: f64) -> Vec<C64> {
    values.into_iter().map(|value| value * scale).collect()
}

/// Multiplies by a factor that has only the transformed axes of `shape`.
pub fn weigh(values: &[C64], factor: &[C64], shape: &[usize], axes: &[usize]) -> Vec<C64> {
    let own: Vec<_> =
        (0..shape.len()).map(|axis| if axes.contains(&axis) { shape[axis] } else { 1 }).collect();
    let strides: Vec<_> = dense(&own)
        .into_iter()
        .zip(own)
        .map(|(stride, len)| if len > 1 { stride } else { 0 })
        .collect();
    values.iter().zip(offsets(shape, &strides)).map(|(value, at)| value * factor[at]).collect()
}
