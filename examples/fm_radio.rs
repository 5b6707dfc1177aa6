//! Demodulates a broadcast FM station from raw 8-bit I/Q samples, as `rtl_sdr` records them.
//!
//! `fm_radio [SAMPLES.iq RATE NEW.wav]` takes the station in the middle of the band, and writes one channel of floats.
//! With no file it makes a station that sends a tone, and checks what comes out.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it finds the simulator where there is no GPU")]
mod common;
#[allow(dead_code, reason = "other examples read sounds too")]
#[path = "common/wav.rs"]
mod wav;

use common::Result;
use cuguard::expr::{Array, Expr, InPlace};
use cuguard::fft::Real;
use cuguard::job::{Job, concatenate, constant};
use cuguard::signal::Resampler;
use cuguard::{Complex, Stream};
use std::f64::consts::TAU;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::ExitCode;

/// The rates of the station's own band and of the sound, and how far a full-scale sound moves the frequency.
const STATION_RATE: usize = 240_000;
const SOUND_RATE: usize = 48_000;
const DEVIATION: f64 = 75_000.0;
/// Stations boost the treble with this time constant, in seconds. In the Americas it is 75 µs.
const EMPHASIS: f64 = 50e-6;
const CHUNK_BYTES: u64 = 1 << 18;

type Wave = Expr<Complex<f32>>;

/// It also takes the sample before the chunk and the filter's state, and gives the next ones.
fn demodulate(chunk: Wave, before: Wave, state: Expr<f64>) -> (Expr<f32>, Wave, Expr<f64>) {
    let all = concatenate(0, &[before, chunk]);
    let turns =
        (chunk * all.slice(0, (0, -1)).conj()).arg() * (STATION_RATE as f64 / TAU / DEVIATION);
    let pole = (-1.0 / (EMPHASIS * STATION_RATE as f64)).exp();
    let (sound, state) =
        turns.lfilter_from(0, constant::<f64>(&[1.0 - pole], 1), constant(&[1.0, -pole], 2), state);
    (sound, all.slice(0, -1..), state)
}

/// `progress` gets the bytes that are done.
fn listen(
    stream: &Stream,
    mut source: impl Read,
    rate: usize,
    progress: impl Fn(u64),
) -> Result<Vec<f32>> {
    let mut tuner =
        Resampler::<Complex<f32>>::builder(1, STATION_RATE, rate).build(stream.context())?;
    let mut speaker =
        Resampler::<Real<f32>>::builder(1, SOUND_RATE, STATION_RATE).build(stream.context())?;
    let centre = Job::new(|pairs: Expr<u8>| {
        let [re, im] = (pairs.cast::<f32>() - 127.5).unstack(1);
        Wave::complex(re, im)
    });
    let (demodulate, mut before, mut state) =
        (Job::new(demodulate), stream.zeros(1)?, stream.zeros(1)?);
    let (mut sound, mut done) = (Vec::new(), 0);
    loop {
        let mut bytes = Vec::new();
        let len = source.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes)?;
        if len < 2 {
            return Ok(sound);
        }
        let wide =
            centre.call(stream, &Array::upload(stream, &bytes[..len / 2 * 2], &[len / 2, 2])?)?;
        let mut station = stream.zeros(tuner.process_samples(wide.len()))?;
        tuner.process(stream, &wide, &mut station)?;
        let mut turns = stream.zeros(station.len())?;
        demodulate.run(
            stream,
            (&station, InPlace(1), InPlace(2)),
            (&mut turns, &mut before, &mut state),
        )?;
        let mut samples = stream.zeros(speaker.process_samples(turns.len()))?;
        speaker.process(stream, &turns, &mut samples)?;
        sound.extend(stream.download(&samples)?);
        done += len as u64;
        progress(done);
    }
}

fn hear_a_tone(stream: &Stream) -> Result {
    let (rate, pitch, loudness) = (1_024_000, 1000.0, 0.5);
    let bytes = Vec::from_iter((0..300_000).flat_map(|at| {
        let phase =
            loudness * DEVIATION / pitch * (TAU * pitch * f64::from(at) / rate as f64).sin();
        [phase.cos(), phase.sin()].map(|it| (127.5 + 100.0 * it).round() as u8)
    }));
    // The filters have settled after the first hundredth of a second.
    let sound = &listen(stream, &bytes[..], rate, |_| {})?[480..][..9600];
    let turned = sound.iter().enumerate().map(|(at, &it)| {
        Complex::from_polar(f64::from(it), TAU * pitch * at as f64 / SOUND_RATE as f64)
    });
    let amplitude = 2.0 * turned.sum::<Complex<f64>>().norm() / sound.len() as f64;
    let power = sound.iter().map(|&it| f64::from(it * it)).sum::<f64>() / sound.len() as f64;
    let (expected, share) =
        (loudness / (TAU * pitch * EMPHASIS).hypot(1.0), amplitude * amplitude / 2.0 / power);
    println!(
        "the tone of {pitch} Hz has an amplitude of {amplitude:.3}, and {:.2}% of the power",
        100.0 * share
    );
    if (amplitude / expected - 1.0).abs() > 0.01 || share < 0.999 {
        return Err(format!("it should have {expected:.3}, and nearly all of the power").into());
    }
    Ok(())
}

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> Result {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let (input, rate, output) = match &arguments[..] {
        [] => return hear_a_tone(&common::open_context()?.new_stream()?),
        [input, rate, output] => (Path::new(input), rate.to_string_lossy(), Path::new(output)),
        _ => return Err("usage: fm_radio [SAMPLES.iq RATE NEW.wav]".into()),
    };
    let rate = (rate.parse().ok().filter(|&it| it >= STATION_RATE)).ok_or_else(|| {
        format!(
            "the rate is `{rate}`; give the samples in a second, which are at least {STATION_RATE}"
        )
    })?;
    let cannot_write =
        |error: &dyn std::fmt::Display| format!("cannot write {}: {error}", output.display());
    if output.exists() {
        return Err(cannot_write(&"it exists").into());
    }
    let file =
        File::open(input).map_err(|error| format!("cannot read {}: {error}", input.display()))?;
    let seconds = |bytes: u64| bytes as f64 / 2.0 / rate as f64;
    let total = seconds(file.metadata()?.len());
    let sound = listen(&common::open_context()?.new_stream()?, file, rate, |done| {
        eprint!("\r{:.1} of {total:.1} s", seconds(done))
    });
    eprintln!();
    let sound = sound.map_err(|error| format!("cannot use {}: {error}", input.display()))?;
    if sound.is_empty() {
        return Err(format!("{} has no samples", input.display()).into());
    }
    let bytes = wav::encode(&sound, SOUND_RATE as u32)?;
    File::create_new(output)
        .and_then(|mut it| it.write_all(&bytes))
        .map_err(|error| cannot_write(&error).into())
}
