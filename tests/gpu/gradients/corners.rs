//! Where a function has no derivative, the gradient is the one that PyTorch gives.

use super::{Field, Real};
use crate::support::*;
use cuguard::job::Job;
use cuguard::{Context, Result, Stream};

fn slopes(stream: &Stream, function: fn(Real) -> Real, x: &[f64]) -> Result<Vec<f64>> {
    stream.download(&Job::new(function).vjp(|x| x).call(stream, (&stream.upload(x)?, 1.0))?)
}

pub fn corners_are_those_of_pytorch() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let at = |function| slopes(&stream, function, &[-1.0, 0.0, 1.0, 2.0]);
    assert_eq!(at(|x| x.abs())?, [-1.0, 0.0, 1.0, 1.0]);
    assert_eq!(at(|x| x.cast::<cuguard::Complex<f64>>().abs())?, [-1.0, 0.0, 1.0, 1.0]);
    assert_eq!(at(|x| Field::complex(x, x * 0.0).arg())?, [0.0; 4]);
    assert_eq!(at(|x| x.max(0.0))?, [0.0, 0.5, 1.0, 1.0]);
    assert_eq!(at(|x| x.min(1.0))?, [1.0, 1.0, 0.5, 0.0]);
    assert_eq!(at(|x| x.clamp(0.0, 1.0))?, [0.0, 1.0, 1.0, 0.0]);
    assert_eq!(at(|x| x.gt(0.0).select(x * 3.0, -x))?, [-1.0, -1.0, 3.0, 3.0]);
    assert_eq!(at(|x| x.powf(0.0))?, [0.0; 4]);
    assert_eq!(at(|x| Real::from(0.0).powf(x.abs()))?, [0.0; 4]);
    // As there, the side that is not chosen gets a 0, which its own infinite slope can still spoil.
    assert!(at(|x| x.gt(0.0).select(x.sqrt(), 0.0))?[1].is_nan());
    // The direction of a tiny number is as good as any other's.
    let tiny =
        slopes(&stream, |x| Field::complex(x.at(0, 0), x.at(0, 1)).abs(), &[3e-310, -4e-310])?;
    assert!((tiny[0] - 0.6).abs() < 1e-12 && (tiny[1] + 0.8).abs() < 1e-12, "{tiny:?}");
    Ok(())
}

pub fn ties_of_a_reduction_are_those_of_pytorch() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let at = |function| slopes(&stream, function, &[1.0, 5.0, 1.0, 5.0, 1.0, 1.0]);
    assert_eq!(at(|x| x.amax(0))?, [0.0, 0.5, 0.0, 0.5, 0.0, 0.0]);
    assert_eq!(at(|x| x.amin(0))?, [0.25, 0.0, 0.25, 0.0, 0.25, 0.25]);
    assert_eq!(at(|x| x.max_with_index(0).0)?, [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
    assert_eq!(at(|x| x.reshape([3, 2]).min_with_index(0).0)?, [1.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    Ok(())
}
