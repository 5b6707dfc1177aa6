//! The helpers of `numpy.fft` and `scipy.fft`.

use crate::driver::Stream;
use crate::engine::lengths::seven_smooth;
use crate::error::{Result, ensure};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use crate::shape::{Dim, check_axes, dense_strides, element_count};
use bytemuck::Pod;

/// The frequency of each element of a complex spectrum of `n` samples that are `spacing` apart.
///
/// ```
/// assert_eq!(cuguard::fft::fftfreq(4, 0.5), [0.0, 0.5, -1.0, -0.5]);
/// ```
pub fn fftfreq(n: usize, spacing: f64) -> Vec<f64> {
    let signed = |k: usize| if k < n.div_ceil(2) { k as f64 } else { k as f64 - n as f64 };
    (0..n).map(|k| signed(k) / (n as f64 * spacing)).collect()
}

/// Like [`fftfreq`], for the `n / 2 + 1` elements of a real transform's halved axis.
///
/// ```
/// assert_eq!(cuguard::fft::rfftfreq(4, 0.5), [0.0, 0.5, 1.0]);
/// ```
pub fn rfftfreq(n: usize, spacing: f64) -> Vec<f64> {
    (0..n.min(n / 2 + 1)).map(|k| k as f64 / (n as f64 * spacing)).collect()
}

/// The least length from `len` on whose prime factors are at most 7, which cuFFT does fastest.
///
/// ```
/// assert_eq!(cuguard::fft::next_fast_len(1001)?, 1008);
/// # Ok::<(), cuguard::Error>(())
/// ```
///
/// # Errors
/// It fails with `ErrorKind::InvalidArgument` if `len` is 2^57 or more.
pub fn next_fast_len(len: usize) -> Result<usize> {
    Ok(seven_smooth(element_count(&[len])?.max(1))[0])
}

/// Copies a row-major array of `shape`, moving frequency 0 to the middle of each of `axes`.
///
/// # Errors
/// It fails with `ErrorKind::InvalidArgument` if the shape does not have 1 to 16 axes, an axis is out of
/// range or repeated, a buffer does not have as many elements as the shape, or the two overlap. It fails
/// with `WrongContext` if a buffer is not of the stream's context.
#[track_caller]
pub fn fftshift<'s, 'd, T: Pod>(
    stream: &Stream,
    shape: &[usize],
    axes: &[usize],
    source: impl Into<DeviceSlice<'s, T>>,
    destination: impl Into<DeviceSliceMut<'d, T>>,
) -> Result<()> {
    rotate(stream, shape, axes, source.into(), destination.into(), |len| len.div_ceil(2))
}

/// Undoes [`fftshift`]. The two differ at odd lengths.
///
/// # Errors
/// It fails as [`fftshift`] does.
#[track_caller]
pub fn ifftshift<'s, 'd, T: Pod>(
    stream: &Stream,
    shape: &[usize],
    axes: &[usize],
    source: impl Into<DeviceSlice<'s, T>>,
    destination: impl Into<DeviceSliceMut<'d, T>>,
) -> Result<()> {
    rotate(stream, shape, axes, source.into(), destination.into(), |len| len / 2)
}

/// `first` gives the index of the element that goes first along an axis of that length.
#[track_caller]
fn rotate<T: Pod>(
    stream: &Stream,
    shape: &[usize],
    axes: &[usize],
    from: DeviceSlice<T>,
    to: DeviceSliceMut<T>,
    first: fn(usize) -> usize,
) -> Result<()> {
    let count = element_count(shape)?;
    check_axes(shape, axes)?;
    ensure!(
        from.len() == count && to.len() == count,
        "the source has {} elements and the destination {}, but the shape {shape:?} needs {count}",
        from.len(),
        to.len()
    );
    let dim = |(axis, stride): (usize, usize)| {
        let len = shape[axis];
        Dim {
            rotation: if axes.contains(&axis) { first(len) } else { 0 },
            ..Dim::new(len, stride, stride)
        }
    };
    // SAFETY: both arrays are dense in this shape, and each rotation is within its axis.
    unsafe {
        stream.copy_strided(
            from.region(),
            to.region(),
            size_of::<T>(),
            dense_strides(shape).into_iter().enumerate().map(dim),
        )
    }
}
