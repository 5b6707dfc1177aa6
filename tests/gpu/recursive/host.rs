//! Arrays on the host, and filters as plain loops.

use crate::support::reference::{C64, Float, random};
use cuguard::expr::{Array, Expr, Inexact};
use cuguard::job::constant;
use cuguard::{Complex, Result, Stream, bytemuck};
use fastrand::Rng;

/// A type of signal, with the error that one rounding to it may have.
pub trait Sample: Inexact<Real: Float> + std::fmt::Debug {
    const IS_COMPLEX: bool = size_of::<Self>() > size_of::<Self::Real>();
    const EPSILON: f64 = if size_of::<Self::Real>() == 4 { 6e-8 } else { 1.2e-16 };
}

impl<T: Inexact<Real: Float> + std::fmt::Debug> Sample for T {}

/// Runs a generic test for each type of signal.
macro_rules! for_each_sample {
    ($test:ident($($argument:expr),*)) => {{
        $test::<f32>($($argument),*)?;
        $test::<f64>($($argument),*)?;
        $test::<cuguard::Complex<f32>>($($argument),*)?;
        $test::<cuguard::Complex<f64>>($($argument),*)?;
    }};
}
pub(super) use for_each_sample;

pub fn noise<T: Sample>(rng: &mut Rng, shape: &[usize]) -> Vec<C64> {
    random::<T::Real>(rng, shape.iter().product(), T::IS_COMPLEX)
}

pub fn upload<T: Sample>(stream: &Stream, values: &[C64], shape: &[usize]) -> Result<Array<T>> {
    let parts = values
        .iter()
        .flat_map(|it| [it.re, it.im].into_iter().take(1 + usize::from(T::IS_COMPLEX)));
    Array::upload(
        stream,
        bytemuck::cast_slice(&Vec::from_iter(parts.map(<T::Real as Float>::round))),
        shape,
    )
}

pub fn download<T: Sample>(stream: &Stream, array: &Array<T>) -> Result<Vec<C64>> {
    let values = stream.download(array)?;
    Ok(values
        .chunks(1)
        .map(|it| crate::support::reference::widen::<T::Real>(bytemuck::cast_slice(it)))
        .collect())
}

pub fn sections_of(rows: &[[f64; 6]]) -> Expr<f64> {
    constant(rows.as_flattened(), [rows.len(), 6])
}

/// An axis, and a shape with a line of up to `longest` along it and a few such lines.
pub fn random_lines(rng: &mut Rng, longest: usize) -> (usize, Vec<usize>) {
    let mut shape = Vec::from_iter((0..rng.usize(1..4)).map(|_| rng.usize(1..4)));
    let axis = rng.usize(..shape.len());
    shape[axis] = (longest as f64).powf(rng.f64().sqrt()) as usize;
    (axis, shape)
}

/// Replaces each line by what `work` makes of its number and its values.
pub fn by_lines(
    values: &[C64],
    (axis, shape): (usize, &[usize]),
    mut work: impl FnMut(usize, Vec<C64>) -> Vec<C64>,
) -> Vec<C64> {
    let (len, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let line = |at: usize| {
        work(
            at,
            (0..len).map(|time| values[(at / inner * len + time) * inner + at % inner]).collect(),
        )
    };
    let lines = Vec::from_iter((0..values.len() / len).map(line));
    lines
        .chunks(inner)
        .flat_map(|group| {
            (0..group[0].len()).flat_map(move |time| group.iter().map(move |it| it[time]))
        })
        .collect()
}

/// The second transposed direct form, with each result rounded as `round` says.
pub fn lfilter_rounded(
    [b, a]: [&[C64]; 2],
    signal: &[C64],
    state: &mut [C64],
    round: fn(C64) -> C64,
) -> Vec<C64> {
    let coefficient = |all: &[C64], at: usize| all.get(at).map_or(C64::ZERO, |it| it / a[0]);
    let step = |&x: &C64| {
        let y = round(round(coefficient(b, 0) * x) + state.first().unwrap_or(&C64::ZERO));
        for at in 0..state.len() {
            let terms =
                round(round(coefficient(b, at + 1) * x) - round(coefficient(a, at + 1) * y));
            state[at] = round(terms + state.get(at + 1).unwrap_or(&C64::ZERO));
        }
        y
    };
    signal.iter().map(step).collect()
}

pub fn sosfilt_rounded(
    sos: &[C64],
    signal: &[C64],
    state: &mut [C64],
    round: fn(C64) -> C64,
) -> Vec<C64> {
    let section = |signal: Vec<C64>, (own, state): (&[C64], _)| {
        lfilter_rounded([&own[..3], &own[3..]], &signal, state, round)
    };
    sos.chunks(6).zip(state.chunks_mut(2)).fold(signal.into(), section)
}

pub fn sosfilt(sos: &[C64], signal: &[C64], state: &mut [C64]) -> Vec<C64> {
    sosfilt_rounded(sos, signal, state, |it| it)
}

pub fn widened(rows: &[[f64; 6]]) -> Vec<C64> {
    rows.as_flattened().iter().map(Complex::from).collect()
}
