//! Loops that are long enough to be swept in stretches.

use super::differences::{check_twice, noise};
use super::{Field, Real};
use crate::jobs::poison_the_pool;
use crate::support::*;
use cuguard::Context;
use cuguard::expr::Expr;
use cuguard::job::{Job, repeat};

type State = (Field, Real, Expr<i32>);

/// A split step whose strength drifts, with a state of each kind.
fn step((u, drift, round): State, response: Field, strength: Real) -> State {
    let kicked = u * Field::cis(u.norm_sqr() * (strength + drift) + round.cast::<f64>() * 0.01);
    ((kicked.fft(..) * response).ifft(..), drift * 0.9 + u.re().mean(..) * 0.01, round + 1)
}

pub fn long_loops_agree_with_their_unrolled_forms() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (field, phases) = (stream.upload(&noise(1, 24))?, stream.upload(&noise(2, 24))?);
    for count in [1, 8, 9, 14, 30] {
        let gradient = |is_unrolled: bool| {
            let job = Job::new(move |u: Real, phases: Real, strength: Real| {
                let (start, response) = (
                    (u.reshape([4, 6]).cast(), 0.0.into(), 0.into()),
                    Field::cis(phases.reshape([4, 6])),
                );
                let (last, ..) = match is_unrolled {
                    true => (0..count).fold(start, |state, _| step(state, response, strength)),
                    false => repeat(count, start, |state| step(state, response, strength)),
                };
                last.re().powi(3).sum(..)
            });
            poison_the_pool(&stream)?;
            let (_, all) = job
                .value_and_gradient(|(u, phases, strength)| [u, phases, strength])
                .call(&stream, (&field, &phases, 0.2))?;
            all.iter().map(|it| stream.download(it)).collect::<cuguard::Result<Vec<_>>>()
        };
        for (looped, unrolled) in
            gradient(false)?.concat().into_iter().zip(gradient(true)?.concat())
        {
            assert!(
                (looped - unrolled).abs() < 1e-9 * (1.0 + unrolled.abs()),
                "{count} rounds give {looped}, not {unrolled}"
            );
        }
    }
    Ok(())
}

pub fn nested_loops_have_two_derivatives() -> Outcome {
    check_twice(&Context::primary(0)?.new_stream()?, "nested loops", &noise(4, 6), |x| {
        repeat(10, x, |outer| {
            repeat(3, outer, |inner| inner.roll(0, 1) * 0.8 + (outer * x).sin() * 0.2)
        })
    })
}

pub fn a_loop_keeps_the_root_of_its_count_of_states() -> Outcome {
    let (context, len) = (Context::primary(0)?, 1 << 16);
    let states = |count: usize, body: fn(Real) -> Real| {
        let job = Job::new(move |x: Real| repeat(count, x, body)).vjp(|x| x);
        job.temporary_bytes(&context, &[&[len], &[len]]).map(|bytes| bytes / (8 * len))
    };
    for root in [10, 100, 1000] {
        let kept = states(root * root + 7, |x| x.roll(0, 1).sin())?;
        assert!((root..2 * root + 10).contains(&kept), "{kept} states for {root}² rounds");
    }
    assert!(states(1_000_000, |x| x.roll(0, 1) * 0.5)? < 8, "a linear loop needs no states");
    Ok(())
}

pub fn a_state_that_does_not_matter_spreads_no_nan() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let job = Job::new(|x: Real| repeat(10, [x, x], |[x, _]| [x * 2.0, (x * 0.0).sqrt()])[0]);
    assert_eq!(stream.download(&job.vjp(|x| x).call(&stream, (1.0, 1.0))?)?, [1024.0]);
    Ok(())
}
