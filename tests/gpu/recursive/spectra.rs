//! The analytic signal, resampling by transform, and the chirp-z transform.

use super::host::*;
use crate::support::reference::{self, C64, assert_close};
use crate::support::*;
use cuguard::expr::Expr;
use cuguard::fft::Fusion;
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;
use std::f64::consts::TAU;

/// The line of `len` samples whose frequency `k` is `weight(k)` times this one's, for signed frequencies.
fn weighted(line: &[C64], len: usize, weight: impl Fn(isize) -> f64) -> Vec<C64> {
    let (own, mut spectrum) = (line.len() as isize, vec![C64::ZERO; len]);
    let given = reference::forward(line, &[line.len()], &[0], false);
    for k in -own / 2..=own / 2 {
        // The highest frequency of an even length is half positive and half negative.
        let share = if 2 * k.abs() == own { 0.5 } else { 1.0 };
        spectrum[k.rem_euclid(len as isize) as usize] +=
            given[k.rem_euclid(own) as usize] * share * weight(k) / own as f64;
    }
    reference::inverse(&spectrum, &[len], &[0], false)
}

fn analytic_case<T: Sample>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let (axis, shape) = random_lines(rng, 60);
    let (signal, len) = (
        noise::<T>(rng, &shape),
        [shape[axis], rng.usize(1..100), 2 * rng.usize(1..20)][rng.usize(..3)],
    );
    let job = Job::new(move |x: Expr<T>| (x.resample(axis, len), x.re().hilbert(axis).im()));
    let (resampled, turned) = job
        .fusion([Fusion::On, Fusion::Off][rng.usize(..2)])
        .call(stream, &upload::<T>(stream, &signal, &shape)?)?;
    let (tolerance, what) = (100.0 * T::EPSILON, (axis, &shape, len));
    let expected = by_lines(&signal, (axis, &shape), |_, line| {
        weighted(&line, len, |k| f64::from(2 * k.unsigned_abs() <= len))
    });
    assert_close(&download(stream, &resampled)?, &expected, tolerance, what);
    let reals = Vec::from_iter(signal.iter().map(|it| C64::from(it.re)));
    let analytic = by_lines(&reals, (axis, &shape), |_, line| {
        weighted(&line, line.len(), |k| 1.0 + k.signum() as f64)
    });
    let actual = stream
        .download(&turned)?
        .into_iter()
        .zip(&reals)
        .map(|(im, re)| C64::new(re.re, im.into()));
    assert_close(&Vec::from_iter(actual), &analytic, tolerance, what);
    Ok(())
}

pub fn analytic_signals_and_resampling_follow_their_definitions() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(7));
    for _ in 0..6 {
        for_each_sample!(analytic_case(&stream, rng));
    }
    Ok(())
}

fn chirp_case<T: Sample>(stream: &Stream, rng: &mut Rng) -> Outcome
where
    Complex<T::Real>: Sample,
{
    let ((axis, shape), len) = (random_lines(rng, 100), rng.usize(1..40));
    let (w, a, band) = (
        C64::from_polar(1.0 + 2e-4 * rng.f64(), -rng.f64()),
        C64::from_polar(1.01, rng.f64()),
        [10.0 * rng.f64(), -30.0],
    );
    let signal = noise::<T>(rng, &shape);
    let job =
        Job::new(move |x: Expr<T>| (x.czt(axis, len, w, a), x.zoom_fft(.., len, band, 100.0)));
    let (spiral, zoomed) = job.call(stream, &upload::<T>(stream, &signal, &shape)?)?;
    let at = |line: &[C64], z: C64| line.iter().rev().fold(C64::ZERO, |sum, x| sum / z + x);
    let (tolerance, what) = (50.0 * T::EPSILON + 1e-11, (axis, &shape, len));
    let expected = by_lines(&signal, (axis, &shape), |_, line| {
        (0..len as i32).map(|k| at(&line, a * w.powi(-k))).collect()
    });
    assert_close(&download(stream, &spiral)?, &expected, tolerance, what);
    let (mut expected, mut own) = (signal, shape.clone());
    for axis in 0..shape.len() {
        let point = |k: usize| {
            C64::cis(TAU * (band[0] + (band[1] - band[0]) * k as f64 / len as f64) / 100.0)
        };
        expected = by_lines(&expected, (axis, &own), |_, line| {
            (0..len).map(|k| at(&line, point(k))).collect()
        });
        own[axis] = len;
    }
    assert_close(&download(stream, &zoomed)?, &expected, tolerance, what);
    Ok(())
}

pub fn chirps_follow_their_definition() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(8));
    for _ in 0..2 {
        for_each_sample!(chirp_case(&stream, rng));
    }
    Ok(())
}
