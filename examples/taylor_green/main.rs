//! A pseudo-spectral Navier-Stokes solver for the Taylor-Green vortex.
//!
//! With no arguments it runs on one GPU, once on a stream and once by replaying its time step as a graph.
//! With the feature `nccl`, `--ranks COUNT` runs it in that many processes of this machine, and
//! `--ranks COUNT --rank RANK --id FILE` is one such process, on any machine that sees the file.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it finds the simulator where there is no GPU")]
#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "nccl")]
mod ranks;
mod solver;

use cuguard::fft::{FftPlan, Real};
use cuguard::{DeviceBuffer, Result, Stream};
use solver::{N, Part, STEPS, Solver, Space, Spectrum};
use std::process::ExitCode;

/// The energy and enstrophy that spectralDNS publishes for these settings.
const PUBLISHED: [f64; 2] = [0.124953117517, 0.375249930801];

/// Transforms all the components as one batch.
struct OneGpu {
    of_three: FftPlan<Real<f64>>,
    of_six: FftPlan<Real<f64>>,
}

impl Space for OneGpu {
    fn parts(&self) -> [Part; 2] {
        [[N; 3], [N, N, N / 2 + 1]].map(|shape| Part { offsets: [0; 3], shape })
    }

    fn forward(
        &self,
        stream: &Stream,
        field: &DeviceBuffer<f64>,
        spectrum: &mut Spectrum,
    ) -> Result<()> {
        self.of_three.forward(stream, field, spectrum)
    }

    fn inverse(
        &self,
        stream: &Stream,
        spectrum: &mut Spectrum,
        field: &mut DeviceBuffer<f64>,
    ) -> Result<()> {
        self.of_six.inverse(stream, spectrum, field)
    }

    fn complete(&self, _: &Stream, _: &mut DeviceBuffer<f64>) -> Result<()> {
        Ok(())
    }
}

fn main() -> ExitCode {
    common::exit_code(match std::env::args_os().nth(1) {
        #[cfg(feature = "nccl")]
        Some(first) if first == "--ranks" => ranks::run(),
        #[cfg(not(feature = "nccl"))]
        Some(first) if first == "--ranks" => {
            Err("`--ranks` needs a build with `--features nccl`".into())
        }
        _ => run_alone(),
    })
}

fn run_alone() -> common::Result {
    let context = common::open_context()?;
    println!("device: {}", context.device().name()?);
    let stream = context.new_stream()?;
    let plan =
        |components| FftPlan::builder(&[components, N, N, N]).axes(&[1, 2, 3]).build(&context);
    let mut solver = Solver::new(&stream, OneGpu { of_three: plan(3)?, of_six: plan(6)? })?;
    let direct = solver.solve(&stream)?;

    // The graph works on the solver's own buffers, which stay usable between replays.
    let step = context.record(|stream| solver.step(stream))?;
    solver.reset(&stream)?;
    (0..STEPS).try_for_each(|_| step.replay(&stream))?;
    let replayed = solver.energy_and_enstrophy(&stream)?;

    report(&[("stream", direct), ("graph", replayed)])?;
    if direct != replayed {
        return Err(format!("the stream gave {direct:?} but the graph gave {replayed:?}").into());
    }
    Ok(())
}

fn report(results: &[(&str, [f64; 2])]) -> common::Result {
    let mut all_agree = true;
    for &(name, values @ [energy, enstrophy]) in results.iter().chain(&[("published", PUBLISHED)]) {
        println!("{name:9}  energy {energy:.12}  enstrophy {enstrophy:.12}");
        all_agree &=
            values.iter().zip(PUBLISHED).all(|(ours, theirs)| (ours - theirs).abs() <= 1e-9);
    }
    if all_agree {
        Ok(())
    } else {
        Err("the results are more than 1e-9 from the published ones".into())
    }
}
