//! The seeded programs of `jobs`, each as a function from one flat array to another.

use super::differences::{check_parts, flattened, slope_of};
use super::{Field, Real};
use crate::jobs::random::motifs::Theme;
use crate::jobs::random::programs;
use crate::jobs::random::tracing::{indices_of, inputs_of, job_of};
use crate::support::reference::programs::{Input, Program, Tensor};
use crate::support::*;
use cuguard::Context;
use cuguard::job::{Job, constant};
use std::ops::Range;

/// Also returns its arguments' values, and where each argument lies in them.
fn flat_job(program: &Program) -> (Job<f64, f64>, Vec<f64>, Vec<Range<usize>>) {
    let ([reals, complexes], mut values, mut parts) =
        ([false, true].map(|it| inputs_of(program, it)), Vec::new(), Vec::new());
    let mut add = |input: Input| {
        let (start, own) = (values.len(), Tensor::of(&input).values);
        values.extend(
            own.iter().map(|z| z.re).chain(own.iter().filter(|_| input.is_complex).map(|z| z.im)),
        );
        parts.push(start..values.len());
        (start, input.shape)
    };
    let (reals, complexes, program) =
        (reals.map(&mut add), complexes.map(&mut add), program.clone());
    let job = Job::new(move |all: Real| {
        let part = |(start, shape): &(usize, Vec<usize>), part: usize| {
            let len: usize = shape.iter().product();
            all.slice(0, start + part * len..start + (part + 1) * len).reshape(shape)
        };
        let x = reals.each_ref().map(|it| part(it, 0));
        let z = complexes.each_ref().map(|it| Field::complex(part(it, 0), part(it, 1)));
        let indices = constant::<i64>(indices_of(&program).0, indices_of(&program).1);
        let arguments =
            ((x[0], [x[1], x[2]], x[3]), (z[0], [z[1], z[2]], z[3]), indices, program.seed.into());
        let (reals, complexes, _) = job_of::<f64>(&program).apply(arguments);
        flattened(&reals, &complexes)
    });
    (job, values, parts)
}

fn agree(theme: Theme, count: u64, is_second: bool) -> Outcome {
    let (stream, mut strict) = (Context::primary(0)?.new_stream()?, Vec::new());
    for program in programs(theme, count) {
        let report = scopeguard::guard((), |()| println!("{program}"));
        let (job, values, parts) = flat_job(&program);
        strict.push(check_parts(
            &stream,
            &if is_second { slope_of(&job) } else { job },
            &values,
            &parts,
        )?);
        scopeguard::ScopeGuard::into_inner(report);
    }
    // A few are chaotic, or lie near a corner.
    assert!(4 * strict.iter().filter(|&&it| it).count() >= 3 * strict.len(), "{strict:?}");
    Ok(())
}

pub fn random_views_have_their_gradients() -> Outcome {
    agree(Theme::Views, effort(80, 60), false)
}

pub fn random_transforms_have_their_gradients() -> Outcome {
    agree(Theme::Transforms, effort(40, 16), false)
}

pub fn random_reductions_have_their_gradients() -> Outcome {
    agree(Theme::Reductions, effort(30, 16), false)
}

pub fn random_loops_have_their_gradients() -> Outcome {
    agree(Theme::Loops, effort(30, 16), false)
}

pub fn random_long_spectra_have_their_gradients() -> Outcome {
    agree(Theme::LongSpectra, effort(4, 8), false)
}

pub fn random_mixtures_have_their_gradients() -> Outcome {
    agree(Theme::Everything, effort(40, 16), false)
}

pub fn random_mixtures_have_second_derivatives() -> Outcome {
    agree(Theme::Everything, effort(16, 8), true)
}
