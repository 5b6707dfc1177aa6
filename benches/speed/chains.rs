//! Recursive filters and the other steps of a signal chain, each beside a copy of as many values.

use crate::bench::{Bench, ELEMENTS};
use crate::failure::Result;
use crate::race::{Case, Outcome, Side, case};
use crate::reference::{C32, C64, Probes, Sample, sample_indices};
use cuguard::bytemuck::cast_slice;
use cuguard::expr::{Expr, View, ViewMut};
use cuguard::job::{Job, constant, normal};
use cuguard::signal::{Passband, butter};
use std::f64::consts::TAU;

/// The filter has forgotten a sample after this many.
const MEMORY: usize = 2000;
const PROBES: usize = 64;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::from_iter([1, 64, 16384].map(|rows| {
        case(&format!("sosfilt/{rows}x{}", ELEMENTS / rows), move |bench| sosfilt(bench, rows))
    }));
    cases.extend([
        case("sosfiltfilt", sosfiltfilt),
        case("cumsum", cumsum),
        case("envelope/4096", envelope),
        case("normal", noise),
        case("zoom/1000", zoom),
    ]);
    cases
}

fn samples(bench: &Bench) -> &[f32] {
    &cast_slice(&bench.data)[..ELEMENTS]
}

/// `expected` gives the output at an index, which is at least `margin` from the ends of its row.
fn of_rows(
    bench: &Bench,
    (rows, margin): (usize, usize),
    job: Job<f32, f32>,
    expected: impl Fn(&[f32], usize) -> f64,
) -> Result<Vec<Outcome>> {
    let (shape @ [_, len], input) =
        ([rows, ELEMENTS / rows], bench.input.as_slice().cast::<f32>()?.slice(..ELEMENTS)?);
    let probe = |(row, at): (usize, usize)| {
        (row * len + margin + at, expected(&samples(bench)[row * len..][..len], margin + at))
    };
    let probes = Probes(
        sample_indices(rows)
            .zip(sample_indices(len - 2 * margin))
            .take(PROBES)
            .map(probe)
            .collect(),
    );
    let side = Side::new("cuguard", || {
        bench.complete(ELEMENTS / 2, |out| {
            Ok(job.run(
                &bench.stream,
                View::new(input, &shape)?,
                ViewMut::new(out.cast::<f32>()?, &shape)?,
            )?)
        })
    });
    bench.race_with_copy::<f32>(ELEMENTS / 2, &probes, vec![side])
}

fn sections() -> Vec<[f64; 6]> {
    butter(8, Passband::Below(0.1), 2.0).expect("the options are valid")
}

fn filtered(signal: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut all = Vec::from_iter(sections().into_iter().map(|it| (it, [0.0; 2])));
    let section = |x: f64, ([b0, b1, b2, _, a1, a2], state): &mut ([f64; 6], [f64; 2])| {
        let y = *b0 * x + state[0];
        *state = [*b1 * x - *a1 * y + state[1], *b2 * x - *a2 * y];
        y
    };
    signal.map(|x| all.iter_mut().fold(x, section)).collect()
}

fn sosfilt(bench: &Bench, rows: usize) -> Result<Vec<Outcome>> {
    let job =
        Job::new(|x: Expr<f32>| x.sosfilt(-1, constant::<f64>(sections().as_flattened(), [4, 6])));
    of_rows(bench, (rows, 0), job, |row, at| {
        filtered(row[at.saturating_sub(MEMORY)..=at].iter().map(|&it| it.into()))[at.min(MEMORY)]
    })
}

fn sosfiltfilt(bench: &Bench) -> Result<Vec<Outcome>> {
    let job = Job::new(|x: Expr<f32>| {
        x.sosfiltfilt(-1, constant::<f64>(sections().as_flattened(), [4, 6]))
    });
    of_rows(bench, (64, MEMORY), job, |row, at| {
        filtered(
            filtered(row[at - MEMORY..=at + MEMORY].iter().map(|&it| it.into())).into_iter().rev(),
        )[MEMORY]
    })
}

fn cumsum(bench: &Bench) -> Result<Vec<Outcome>> {
    let add =
        |sum: &mut f64, &x: &f32| Some(std::mem::replace(sum, *sum + f64::from(x)) + f64::from(x));
    let sums = Vec::from_iter(samples(bench).iter().scan(0.0, add));
    of_rows(bench, (1, 0), Job::new(|x: Expr<f32>| x.cumsum(-1)), |_, at| sums[at])
}

fn envelope(bench: &Bench) -> Result<Vec<Outcome>> {
    const LEN: usize = 4096;
    of_rows(bench, (ELEMENTS / LEN, 0), Job::new(|x: Expr<f32>| x.hilbert(-1).abs()), |row, at| {
        let term = |lag: usize| {
            f64::from(row[(at + LEN - lag) % LEN]) * 2.0
                / LEN as f64
                / (TAU * lag as f64 / (2 * LEN) as f64).tan()
        };
        f64::from(row[at]).hypot((1..LEN).step_by(2).map(term).sum())
    })
}

/// The suite checks the numbers' distribution. Here they are compared with those of a job that picks a few.
fn noise(bench: &Bench) -> Result<Vec<Outcome>> {
    let (stream, job) = (&bench.stream, Job::new(|seed: Expr<u64>| normal::<f32>(seed, ELEMENTS)));
    let step = ELEMENTS / PROBES + 1;
    let few = stream.download(
        &Job::new(move |seed: Expr<u64>| normal::<f32>(seed, ELEMENTS).step_by(0, step))
            .call(stream, 1)?,
    )?;
    let probes = Probes((0..).step_by(step).zip(few.into_iter().map(f64::from)).collect());
    let side = Side::new("cuguard", || {
        bench.complete(ELEMENTS / 2, |out| Ok(job.run(stream, 1, out.cast::<f32>()?)?))
    });
    bench.race_with_copy::<f32>(ELEMENTS / 2, &probes, vec![side])
}

fn zoom(bench: &Bench) -> Result<Vec<Outcome>> {
    const SHAPE: [usize; 2] = [33_000, 1000];
    let ([rows, len], job) =
        (SHAPE, Job::new(|x: Expr<C32>| x.zoom_fft(-1, SHAPE[1], [0.1, 0.2], 2.0)));
    let probe = |at: usize| {
        let frequency = 0.05 + 0.05 * (at % len) as f64 / len as f64;
        let terms = bench.data[at / len * len..][..len].iter().enumerate();
        let sum: C64 =
            terms.map(|(time, x)| x.widen() * C64::cis(-TAU * frequency * time as f64)).sum();
        [(2 * at, sum.re), (2 * at + 1, sum.im)]
    };
    let (probes, input) = (
        Probes(sample_indices(rows * len).take(PROBES).flat_map(probe).collect()),
        bench.input.slice(..rows * len)?,
    );
    let side = Side::new("cuguard", || {
        bench.complete(rows * len, |out| {
            Ok(job.run(&bench.stream, View::new(input, &SHAPE)?, ViewMut::new(out, &SHAPE)?)?)
        })
    });
    bench.race_with_copy::<f32>(rows * len, &probes, vec![side])
}
