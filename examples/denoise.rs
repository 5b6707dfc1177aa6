//! Takes steady noise out of a sound, by spectral gating.
//!
//! `denoise [NOISY.wav NEW.wav]` writes one channel of floats. With no files it cleans a noisy sweep.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it finds the simulator where there is no GPU")]
mod common;
#[allow(dead_code, reason = "the spectrogram uses the rest")]
#[path = "common/sound.rs"]
mod sound;
#[path = "common/wav.rs"]
mod wav;

use cuguard::expr::Expr;
use cuguard::job::{Boundary, Job, constant};
use cuguard::signal::Window;
use cuguard::{Result, Stream};
use sound::Sound;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

const FRAME: usize = 1024;
const HOP: usize = FRAME / 4;
/// The gate is half open where a frequency has this many times its usual power.
const THRESHOLD: f32 = 12.0;

fn gate(signal: Expr<f32>) -> Expr<f32> {
    let window = constant::<f64>(&Window::Hann.periodic(FRAME), FRAME).cast::<f32>();
    let frames = signal.pad(0, FRAME / 2, FRAME / 2, Boundary::Reflect).frames(0, FRAME, HOP);
    let spectra = (frames * window).rfft(-1);

    // A mean of logarithms hardly notices the loud moments, so it finds the noise of each frequency.
    let power = spectra.norm_sqr() + 1e-20;
    let noise = power.ln().mean(0).exp();
    let gated = spectra / (1.0 + (THRESHOLD * noise / power).powi(3).min(1e6));

    let coverage = window.powi(2).broadcast_to(frames.shape()).overlap_add(0, HOP);
    let clean = (gated.irfft(-1) * window).overlap_add(0, HOP) / coverage;
    clean.slice(0, FRAME / 2..FRAME / 2 + signal.len_along(0))
}

fn denoise(stream: &Stream, samples: &[f32]) -> Result<Vec<f32>> {
    stream.download(&Job::new(gate).call(stream, &stream.upload(samples)?)?)
}

fn noisy_sweep(stream: &Stream) -> Result<()> {
    let time = (0..64_000).map(|at| f64::from(at) / 16_000.0);
    let clean = Vec::from_iter(
        time.map(|t| 0.3 * (std::f64::consts::TAU * (200.0 + 700.0 * t) * t).sin() as f32),
    );
    let noisy = Vec::from_iter(
        clean.iter().zip(common::noise(clean.len())).map(|(it, noise)| it + 0.5 * noise.re),
    );
    for (name, samples) in [("after", denoise(stream, &noisy)?), ("before", noisy)].iter().rev() {
        let off: f32 = samples.iter().zip(&clean).map(|(a, b)| (a - b).powi(2)).sum();
        let ratio = clean.iter().map(|it| it * it).sum::<f32>() / off;
        println!("{name}: the sweep is {:.1} dB above the noise", 10.0 * ratio.log10());
    }
    Ok(())
}

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> common::Result {
    let paths = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let (input, output) = match &paths[..] {
        [] => return Ok(noisy_sweep(&common::open_context()?.new_stream()?)?),
        [input, output] => (input, output),
        _ => return Err("usage: denoise [NOISY.wav NEW.wav]".into()),
    };
    let sound =
        Sound::read(input).map_err(|error| format!("cannot use {}: {error}", input.display()))?;
    let (padded, original) = sound.padded_to(FRAME);
    let samples = denoise(&common::open_context()?.new_stream()?, &padded)?;
    let file = wav::encode(&samples[original], sound.rate as u32)?;
    (std::fs::File::create_new(output).and_then(|mut it| it.write_all(&file)))
        .map_err(|error| format!("cannot write {}: {error}", output.display()).into())
}
