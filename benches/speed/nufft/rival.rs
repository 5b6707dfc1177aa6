//! Finds cuFINUFFT's best plans for a problem.

use super::problem::Problem;
use crate::failure::Result;
use crate::peers::cufinufft::{Cufinufft, Options, Plan};
use cuguard::Stream;
use cuguard::expr::Float;
use std::time::Instant;

/// An error that a tighter tolerance lowers by less than this factor is as low as the rival can get.
const STALLED: f64 = 1.5;
/// A first run this much slower than the best is not repeated, unless it may only have been loading its kernels.
const HOPELESS: f64 = 3.0;
const LOADING_SECONDS: f64 = 0.1;

#[derive(Clone, Copy)]
struct Trial {
    options: Options,
    error: f64,
    seconds: f64,
}

pub struct Rival<'a, F> {
    problem: &'a Problem<F>,
    pub plan: Plan<'a>,
    pub error: f64,
}

impl<'a, F: Float + Into<f64>> Rival<'a, F> {
    fn new(
        stream: &Stream,
        library: &'a Cufinufft,
        problem: &'a Problem<F>,
        options: Options,
    ) -> Result<Self> {
        let (start, count) = (problem.coordinates.as_slice().as_raw(), problem.shape.count);
        let axes = [1, 2, 3].map(|at| {
            options
                .rank
                .checked_sub(at)
                .map_or(0, |row| start + (row * count * size_of::<F>()) as u64)
        });
        // SAFETY: the problem has those rows, and outlives the plan.
        let plan = unsafe { library.plan(stream, options, count, axes) }?;
        Ok(Self { problem, plan, error: f64::NAN })
    }

    pub fn run(&self) -> Result {
        let mut arrays =
            [&self.problem.input, &self.problem.output.borrow()].map(|it| it.as_slice().as_raw());
        arrays.rotate_left(self.plan.options.kind - 1);
        // SAFETY: both have the plan's shapes, and all work on them is on its stream.
        unsafe { self.plan.run(arrays[0], arrays[1]) }
    }

    fn trial(&self, stream: &Stream, best: f64) -> Result<Trial> {
        let time = || {
            let start = stream.synchronize().map(|()| Instant::now())?;
            self.run()
                .and_then(|()| Ok(stream.synchronize()?))
                .map(|()| start.elapsed().as_secs_f64())
        };
        let mut seconds = 0.0;
        let error = self.problem.error_of(stream, || time().map(|it| seconds = it))?;
        if seconds < LOADING_SECONDS + HOPELESS * best {
            seconds = time()?.min(time()?);
        }
        Ok(Trial { options: self.plan.options, error, seconds })
    }

    /// The fastest that is as accurate as `ours` or as it can be, and the fastest that is asked for our tolerance.
    pub fn best(
        stream: &Stream,
        library: &'a Cufinufft,
        problem: &'a Problem<F>,
        ours: f64,
    ) -> Result<[Self; 2]> {
        let (shape, mut trials) = (problem.shape, Vec::<Trial>::new());
        let (kind, rank) = (shape.kind, shape.modes.len());
        let base = Options {
            kind,
            rank,
            modes: [1, 2, 3].map(|at| rank.checked_sub(at).map_or(1, |axis| shape.modes[axis])),
            sign: if kind == 1 { 1 } else { -1 },
            batch: shape.batch,
            is_double: usize::from(size_of::<F>() == 8),
            method: 0,
            tolerance: 0.0,
            oversampling: 0.0,
        };
        for oversampling in [2.0, 1.25].into_iter().take(if rank == 3 { 2 } else { 1 }) {
            for &method in [&[3, 2, 1][..], &[1, 2]][kind - 1] {
                let mut last = f64::INFINITY;
                for tolerance in [1.0, 0.1, 0.01].map(|it| it * shape.tolerance) {
                    let best = trials.iter().map(|it| it.seconds).fold(f64::INFINITY, f64::min);
                    // Some methods refuse some shapes.
                    let rival = Self::new(
                        stream,
                        library,
                        problem,
                        Options { method, tolerance, oversampling, ..base },
                    );
                    let Ok(trial) = rival.and_then(|it| it.trial(stream, best)) else { break };
                    trials.push(trial);
                    let is_hopeless =
                        trials.iter().any(|it| it.error <= ours && it.seconds < trial.seconds);
                    if trial.error <= ours
                        || is_hopeless
                        || STALLED * trial.error > std::mem::replace(&mut last, trial.error)
                    {
                        break;
                    }
                }
            }
        }
        let least = trials.iter().map(|it| it.error).fold(f64::INFINITY, f64::min);
        let allowed = if least <= ours { ours } else { STALLED * least };
        let fastest = |is_fit: &dyn Fn(&Trial) -> bool| -> Result<Self> {
            let trial = trials
                .iter()
                .filter(|it| is_fit(it))
                .min_by(|a, b| a.seconds.total_cmp(&b.seconds));
            let trial = trial.ok_or("no method of cuFINUFFT works")?;
            Ok(Self { error: trial.error, ..Self::new(stream, library, problem, trial.options)? })
        };
        Ok([
            fastest(&|it| it.error <= allowed)?,
            fastest(&|it| it.options.tolerance == shape.tolerance && it.error < 0.5)?,
        ])
    }
}
