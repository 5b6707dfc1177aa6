//! Transforms along the last axis inside a job, for code in which the signal may be real or complex.

use crate::error::{Result, ensure};
use crate::expr::{Element, Expr, Float, nearest};
use crate::fft::{Bin, Scaling, SignalKind, is_real};
use crate::job::constant;

/// The spectrum of each line, which is padded with zeros to `len` points.
pub(super) fn spectra<K: SignalKind>(lines: Expr<K::Signal>, len: usize) -> Expr<Bin<K>> {
    if is_real::<K>() { lines.re().rfft((-1, len)) } else { lines.fft((-1, len)) }
}

/// The lines of `len` points that have these spectra, times `len`.
pub(super) fn unscaled_inverse<K: SignalKind>(
    spectra: Expr<Bin<K>>,
    len: usize,
) -> Expr<K::Signal> {
    let along = (-1, len, Scaling::None);
    if is_real::<K>() { spectra.irfft(along).convert() } else { spectra.ifft(along).convert() }
}

/// A table that was worked out in `f64`, in a job's own precision.
pub(super) fn rounded<T: Float>(values: &[f64]) -> Expr<T> {
    constant(&Vec::from_iter(values.iter().map(|&value| nearest::<T>(value))), values.len())
}

/// Refuses an array in a job that has not the shape which a builder was given.
pub(super) fn check_shape<T: Element>(name: &str, array: Expr<T>, shape: &[usize]) -> Result<()> {
    let own = array.shape();
    ensure!(own == shape, "the {name} has the shape {own:?}, and the builder is for {shape:?}");
    Ok(())
}
