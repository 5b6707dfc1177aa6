//! `--refit` measures the constants of the cost model on this GPU, under the names that they have in
//! `src/engine/native/hardware.rs` and `model.rs`.

use crate::bench::{Bench, ELEMENTS, ROUNDS};
use crate::failure::Result;
use crate::race::Timing;
use cuguard::Complex;
use cuguard::expr::{Expr, Float};
use cuguard::job::{Job, repeat};

/// What the model counts for an element of one transform of this many points, in two stages.
const POINTS: usize = 256;
const INSTRUCTIONS: f64 = 32.4;
const TRANSFORMS: usize = 32;
const LAUNCHES: usize = 100;

fn median_ns(mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
    Ok(Timing::of((0..ROUNDS).map(|_| sample()).collect::<Result<_>>()?)?.median_ns)
}

/// For a transform of all the input's bytes that never leaves the chip.
fn on_chip_ns<T: Float<Stored = T>>(bench: &Bench) -> Result<f64>
where
    Complex<T>: cuguard::bytemuck::Pod,
{
    let turns = Job::new(|rows: Expr<Complex<T>>| {
        repeat(TRANSFORMS / 2, rows, |z| z.fft(-1).conj().ifft(-1))
    });
    let input = bench.input.as_slice().cast::<Complex<T>>()?;
    let plan = turns.plan(&bench.context, &[&[input.len() / POINTS, POINTS]])?;
    let run = || {
        bench.complete(ELEMENTS, |out| {
            Ok(plan.run(&bench.stream, input, out.cast::<Complex<T>>()?)?)
        })
    };
    Ok(median_ns(run)? / TRANSFORMS as f64)
}

/// For each of a graph's passes over this many elements.
fn replayed_ns(bench: &Bench, len: usize) -> Result<f64> {
    let (input, job) =
        (bench.input.slice(..len)?, Job::new(|rows: Expr<Complex<f32>>| rows.fft(-1)));
    let plan = job.plan(&bench.context, &[&[len / POINTS, POINTS]])?;
    let graph = bench.with_output(len, |mut out| {
        Ok(bench.context.record(|recorder| {
            (0..LAUNCHES).try_for_each(|_| plan.run(recorder, input, &mut out))
        })?)
    })?;
    Ok(median_ns(|| bench.complete(0, |_| Ok(graph.replay(&bench.stream)?)))? / LAUNCHES as f64)
}

pub fn refit(bench: &Bench) -> Result {
    let copy =
        median_ns(|| bench.complete(ELEMENTS, |out| Ok(bench.stream.copy(&bench.input, out)?)))?;
    let (single, double) = (on_chip_ns::<f32>(bench)?, on_chip_ns::<f64>(bench)?);
    println!("{}", bench.describe()?);
    println!("instructions_in_a_copy: {:.0}", INSTRUCTIONS * copy / single);
    println!("f64_slowdown: {:.1}", double / single);
    println!("COPIED_BYTES_PER_NS: {:.0}", (8 * ELEMENTS) as f64 / copy);
    println!("LAUNCH_NS: {:.0}", replayed_ns(bench, POINTS)?);
    Ok(())
}
