//! Whole jobs that are written as a `Job`. Each one's steps are printed to standard error.
//!
//! The default is checked against an answer in `f64` at a reduced size, and `Fusion::Off` against the default at full size.

#![forbid(unsafe_code)]

mod definitions;
mod host;
mod layers;
mod problem;
mod problems;
mod vorticity;

use crate::bench::{Bench, CALLS, ROUNDS, per_call};
use crate::failure::Result;
use crate::race::{Case, Outcome, Side, case, race};
use cuguard::fft::Fusion;
use layers::LAYERS;
use problems::{Maker, PROBLEMS, Size};
use std::time::Instant;

/// The calls in a sample and the rounds, for a job that takes a tenth of a second. `benches/peers.py` has the same.
const SLOW: [usize; 2] = [1, 4];

pub fn cases() -> Vec<Case> {
    let named = |family: &str, &(name, make): &(&str, Maker)| {
        let name = format!("{family}/{name}");
        case(&name.clone(), move |bench| race_fusions(bench, &name, make))
    };
    PROBLEMS
        .iter()
        .map(|it| named("job", it))
        .chain(LAYERS.iter().map(|it| named("grad", it)))
        .collect()
}

fn race_fusions(bench: &Bench, name: &str, make: Maker) -> Result<Vec<Outcome>> {
    let [calls, rounds] = if name.starts_with("job/flow") { SLOW } else { [CALLS, ROUNDS] };
    let (stream, problem) = (&bench.stream, make(&bench.stream, Size::Full)?);
    let mut first_results = None;
    let sides =
        [("cuguard", Fusion::default()), ("cuguard-off", Fusion::Off)].map(|(side, fusion)| {
            Side::attempt(side, |side| {
                let mut planned = problem.plan(stream, fusion)?;
                eprint!("{name}, {side}:\n{}", planned.explanation);
                let results = planned.run_and_read(stream)?;
                match &first_results {
                    Some(first) => {
                        problem.compare(&results, Vec::as_slice(first), "the default's")?
                    }
                    None => {
                        make(stream, Size::Reduced)?.check_answer(stream, fusion)?;
                        // No NaN or infinity passes even this.
                        problem.compare(&results, &results, "themselves")?;
                        first_results = Some(results);
                    }
                }
                let note = format!("{} MiB", planned.peak_bytes() >> 20);
                let sample = move || {
                    stream.synchronize()?;
                    let start = Instant::now();
                    (0..calls).try_for_each(|_| planned.run(stream))?;
                    stream.synchronize()?;
                    Ok(per_call(start.elapsed(), calls))
                };
                Ok(Side { note, ..Side::new(side, sample) })
            })
        });
    race(bench, rounds, sides.into(), |_| Ok(()))
}
