//! Recovers the phase of a wave from the brightness of its diffraction patterns, by gradient descent.
//!
//! `phase_retrieval [IMAGE.png] NEW.png` makes an image the phase of a wave, and sends that through a few random masks
//! onto a detector, which sees no phase. It then finds the wave again from the patterns alone, and writes its phase.
//! With no image it draws some rings.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it finds the simulator where there is no GPU")]
mod common;
#[path = "common/image.rs"]
mod image;

use cuguard::expr::{Array, Expr, InPlace};
use cuguard::fft::Scaling;
use cuguard::job::{Job, uniform};
use cuguard::{Complex, Stream};
use image::Image;
use std::f32::consts::TAU;
use std::path::PathBuf;
use std::process::ExitCode;

type Real = Expr<f32>;
type Wave = Expr<Complex<f32>>;

const MASKS: usize = 6;
/// The phase of white, in radians. That of black is 0.
const DEPTH: f32 = 2.0;
const MOMENTUM: f32 = 0.7;
const STEP: f32 = 0.8 / MASKS as f32;
const MOST_STEPS: usize = 500;
/// It has converged when the patterns' amplitudes are this near to the measured ones, whose mean square is 1.
const TOLERANCE: f32 = 1e-4;

/// The amplitude at the detector, behind each mask.
fn diffracted(wave: Wave, masks: Wave) -> Real {
    (wave * masks).fft((-2.., Scaling::Ortho)).abs()
}

fn recover(stream: &Stream, image: &Image) -> common::Result<Image> {
    let measure = Job::new(|image: Real| {
        let masks =
            Wave::cis(uniform::<f32>(1, [MASKS, image.len_along(0), image.len_along(1)]) * TAU);
        (masks, diffracted(Wave::cis(image * DEPTH), masks))
    });
    let (masks, measured) = measure.call(stream, &image.upload(stream)?)?;

    let misfit = Job::new(|wave: Wave, masks: Wave, measured: Real| {
        (diffracted(wave, masks) - measured).powi(2).sum(..)
    });
    let slope = misfit.value_and_gradient(|(wave, ..)| wave);
    // The gradient is a job like any other, so the whole step is fused with it.
    let descend = Job::new(move |wave: Wave, velocity: Wave, masks: Wave, measured: Real| {
        let (misfit, slope) = slope.apply((wave, masks, measured));
        let velocity = velocity * MOMENTUM - slope * STEP;
        (wave + velocity, velocity, misfit)
    });

    let flat = vec![Complex::new(1.0, 0.0); image.pixels.len()];
    let mut wave = Array::upload(stream, &flat, &image.shape)?;
    let (mut velocity, mut misfit) = (Array::zeros(stream, &image.shape)?, stream.zeros(1)?);
    let mut error = f32::INFINITY;
    for step in 1..=MOST_STEPS {
        let arguments = (InPlace(0), InPlace(1), &masks, &measured);
        descend.run(stream, arguments, (&mut wave, &mut velocity, &mut misfit))?;
        error = (stream.download(&misfit)?[0] / measured.len() as f32).sqrt();
        if error < TOLERANCE {
            println!("converged in {step} steps");
            return Ok(Image { shape: image.shape, pixels: phase_of(stream, &wave, image)? });
        }
    }
    Err(format!("after {MOST_STEPS} steps the patterns are still wrong by {error:.1e}").into())
}

/// No pattern changes if the whole wave is turned by one angle, so that is taken from the original.
fn phase_of(
    stream: &Stream,
    wave: &Array<Complex<f32>>,
    original: &Image,
) -> cuguard::Result<Vec<f32>> {
    let phase = Job::new(|wave: Wave, original: Real| {
        let turn = (Wave::cis(original * DEPTH) * wave.conj()).mean(..);
        (wave * turn).arg() / DEPTH
    });
    stream.download(&phase.call(stream, (wave, &original.upload(stream)?))?)
}

fn rings() -> Image {
    Image::from_fn([48, 64], |y, x| {
        let radius = (y as f32 - 20.0).hypot(x as f32 - 26.0);
        0.5 + 0.5 * (radius * radius / 40.0).cos()
    })
}

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> common::Result {
    let arguments = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let (image, output) = match &arguments[..] {
        [output] => (rings(), output),
        [image, output] => (Image::read(image)?, output),
        _ => return Err("usage: phase_retrieval [IMAGE.png] NEW.png".into()),
    };
    let found = recover(&common::open_context()?.new_stream()?, &image)?;
    let errors =
        found.pixels.iter().zip(&image.pixels).map(|(found, original)| (found - original).abs());
    let worst = errors.fold(0.0, f32::max);
    println!("the worst pixel is wrong by {worst:.1e} of white");
    if worst > 0.01 {
        return Err("the wave fits the patterns, but is not the original".into());
    }
    found.write(output)
}
