//! Compares a job's gradient with central differences of its values.

use super::{Field, Real};
use crate::jobs::poison_the_pool;
use crate::support::*;
use cuguard::fft::Fusion;
use cuguard::job::{Job, concatenate, constant};
use cuguard::{Result, Stream};
use fastrand::Rng;
use std::ops::Range;

const STEP: f64 = 1e-6;

/// Each number is from -1 to 1.
pub fn noise(seed: u64, len: usize) -> Vec<f64> {
    let mut rng = Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * rng.f64() - 1.0).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn flattened(reals: &[Real], complexes: &[Field]) -> Real {
    let parts = reals.iter().copied().chain(complexes.iter().flat_map(|z| [z.re(), z.im()]));
    concatenate(
        0,
        &Vec::from_iter(parts.map(|it| it.reshape(it.shape().iter().product::<usize>()))),
    )
}

/// The job whose result is the gradient of this one's, for a seed of noise.
pub fn slope_of(job: &Job<f64, f64>) -> Job<f64, f64> {
    let (job, vjp) = (job.clone(), job.vjp(|x| x));
    Job::new(move |x: Real| {
        let shape = job.apply(x).shape();
        vjp.apply((x, constant::<f64>(&noise(3, shape.iter().product()), shape)))
    })
}

/// Checks the slope in a random direction within each of some `parts` of `x`, by default and under `Off`. It says
/// whether the differences were exact enough for all those checks.
pub fn check_parts(
    stream: &Stream,
    job: &Job<f64, f64>,
    x: &[f64],
    parts: &[Range<usize>],
) -> Result<bool> {
    let at = |x: &[f64]| stream.download(&job.call(stream, &stream.upload(x)?)?);
    let values = job.call(stream, &stream.upload(x)?)?;
    let seed = noise(1, values.len());
    let (given, seeds) =
        (stream.upload(x)?, cuguard::expr::Array::upload(stream, &seed, values.shape())?);
    let gradient = |fusion| {
        poison_the_pool(stream)?;
        stream.download(&job.vjp(|x| x).fusion(fusion).call(stream, (&given, &seeds))?)
    };
    let (gradients, values, mut is_strict) =
        ([gradient(Fusion::On)?, gradient(Fusion::Off)?], stream.download(&values)?, true);
    for part in parts.iter().filter(|part| !part.is_empty()) {
        let mut direction = vec![0.0; x.len()];
        direction[part.clone()].copy_from_slice(&noise(2, part.len()));
        let difference = |step: f64| -> Result<f64> {
            let moved =
                |by: f64| at(&Vec::from_iter(x.iter().zip(&direction).map(|(x, it)| x + by * it)));
            let rises =
                moved(step)?.into_iter().zip(moved(-step)?).map(|(after, before)| after - before);
            Ok(dot(&Vec::from_iter(rises), &seed) / (2.0 * step))
        };
        let (coarse, fine) = (difference(STEP)?, difference(STEP / 3.0)?);
        let tolerance = 20.0 * (coarse - fine).abs()
            + 1e-6 * fine.abs()
            + 1e-8 * (1.0 + dot(&values, &values).sqrt());
        if tolerance > 1e-3 * fine.abs() && fine.abs() > 1e-6 {
            is_strict = false;
            continue;
        }
        for (fusion, gradient) in ["On", "Off"].iter().zip(&gradients) {
            let slope = dot(gradient, &direction);
            assert!(
                (slope - fine).abs() <= tolerance,
                "under {fusion}, {part:?} has the slope {slope} and not {fine} within {tolerance:.1e}"
            );
        }
    }
    simulator().inspect(|it| assert_eq!(it.take_violations(), [""; 0]));
    Ok(is_strict)
}

/// Checks the first and the second derivative of a smooth function, for each half of `x`.
pub fn check_twice(
    stream: &Stream,
    name: &str,
    x: &[f64],
    function: impl Fn(Real) -> Real + Clone + Send + Sync + 'static,
) -> Outcome {
    let (job, halves) = (Job::new(function), [0..x.len() / 2, x.len() / 2..x.len()]);
    println!("{name}");
    for job in [job.clone(), slope_of(&job)] {
        assert!(check_parts(stream, &job, x, &halves)?, "the differences of {name} are too rough");
    }
    Ok(())
}
