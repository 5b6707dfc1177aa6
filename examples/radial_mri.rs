//! Reconstructs an image from the radial samples of an MRI scanner with several coils, by conjugate gradients.
//!
//! `radial_mri [IMAGE.png] NEW.png` simulates a scan of an image, finds the image again from the samples alone, and
//! writes it. With no image it draws a phantom of a head.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it finds the simulator where there is no GPU")]
mod common;
#[path = "common/image.rs"]
mod image;

use cuguard::expr::Expr;
use cuguard::job::{Job, arange, repeat, stack, zeros};
use cuguard::nufft::Nufft;
use cuguard::{Complex, Stream};
use image::Image;
use std::f32::consts::{PI, TAU};
use std::path::PathBuf;
use std::process::ExitCode;

type Real = Expr<f32>;
type Field = Expr<Complex<f32>>;

const COILS: usize = 4;
const ITERATIONS: usize = 12;
/// Spokes that are this far apart cover the circle evenly, however many there are.
const GOLDEN_ANGLE: f32 = 1.941_611;

/// From -1 to below 1.
fn ramp(len: usize) -> Real {
    arange(len).cast::<f32>() * (2.0 / len as f32) - 1.0
}

/// Each coil sits at the rim, and sees what is near it best.
fn sensitivities([height, width]: [usize; 2]) -> Field {
    let angle = (arange(COILS).cast::<f32>() * (TAU / COILS as f32)).reshape([COILS, 1, 1]);
    let nearness = ramp(height).insert_axis(1) * angle.sin() + ramp(width) * angle.cos();
    Field::from_polar((0.5 * nearness).exp(), angle + nearness)
}

/// The frequencies that are sampled, and how much of the plane each stands for.
fn trajectory(size: usize) -> (Real, Real) {
    let (angles, radii) =
        (arange(size).cast::<f32>().insert_axis(1) * GOLDEN_ANGLE, ramp(2 * size) * PI);
    let weights = radii.abs().max(PI / (4 * size) as f32).broadcast_to([size, 2 * size]);
    (stack(0, &[radii * angles.sin(), radii * angles.cos()]).reshape([2, -1]), weights.reshape(-1))
}

fn dot(a: Field, b: Field) -> Real {
    (a.conj() * b).re().sum(..)
}

/// Also returns the share of the first residual that is left.
fn scan_and_reconstruct(stream: &Stream, original: &Image) -> common::Result<(Image, f32)> {
    let (shape, nufft) = (original.shape, Nufft::<f32>::new(&original.shape, 1e-4)?);
    let scan = Job::new(move |image: Real| {
        let (coordinates, weights) = trajectory(shape[0].max(shape[1]));
        (coordinates, weights, nufft.type2(nufft.sort(coordinates), sensitivities(shape) * image))
    });
    let (coordinates, weights, samples) = scan.call(stream, &original.upload(stream)?)?;

    let reconstruct = Job::new(move |coordinates: Real, weights: Real, samples: Field| {
        let (coils, response) = (sensitivities(shape), nufft.normal_response(coordinates, weights));
        let combined = |images: Field| (coils.conj() * images).sum(0);
        let first = combined(nufft.type1(nufft.sort(coordinates), samples * weights));
        let start = (zeros::<Complex<f32>>(shape), first, first, dot(first, first));
        let (image, .., left) = repeat(ITERATIONS, start, |(image, residual, direction, size)| {
            // No iteration visits the samples.
            let change = combined(nufft.normal(response, coils * direction));
            let step = size / dot(direction, change).max(f32::MIN_POSITIVE);
            let residual = residual - change * step;
            let next = dot(residual, residual);
            (
                image + direction * step,
                residual,
                residual + direction * (next / size.max(f32::MIN_POSITIVE)),
                next,
            )
        });
        (image.abs(), (left / start.3.max(f32::MIN_POSITIVE)).sqrt())
    });
    let (image, left) = reconstruct.call(stream, (&coordinates, &weights, &samples))?;
    Ok((Image { shape, pixels: stream.download(&image)? }, stream.download(&left)?[0]))
}

/// Ellipses with soft edges, each given by its centre, its radii and its brightness.
fn phantom() -> Image {
    const SIZE: usize = 64;
    const ELLIPSES: [[f32; 5]; 5] = [
        [0.0, 0.0, 0.9, 0.7, 1.0],
        [0.0, 0.0, 0.8, 0.6, -0.6],
        [0.0, 0.22, 0.3, 0.12, -0.3],
        [0.0, -0.22, 0.4, 0.15, -0.3],
        [-0.5, 0.0, 0.15, 0.2, 0.3],
    ];
    Image::from_fn([SIZE; 2], |row, column| {
        let [y, x] = [row, column].map(|it| 2.0 * it as f32 / SIZE as f32 - 1.0);
        let ellipse = |&[down, across, height, width, level]: &[f32; 5]| {
            let depth =
                (1.0 - ((y - down) / height).hypot((x - across) / width)) * width * SIZE as f32
                    / 2.0;
            level * (0.5 + 0.5 * depth.tanh())
        };
        ELLIPSES.iter().map(ellipse).sum()
    })
}

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> common::Result {
    let arguments = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let (original, output) = match &arguments[..] {
        [output] => (phantom(), output),
        [image, output] => (Image::read(image)?, output),
        _ => return Err("usage: radial_mri [IMAGE.png] NEW.png".into()),
    };
    let (found, left) = scan_and_reconstruct(&common::open_context()?.new_stream()?, &original)?;
    let squares = found
        .pixels
        .iter()
        .zip(&original.pixels)
        .map(|(found, original)| (found - original).powi(2));
    let error = (squares.sum::<f32>() / found.pixels.len() as f32).sqrt();
    println!(
        "{ITERATIONS} iterations leave {left:.1e} of the residual, and pixels that are wrong by {error:.1e} of white"
    );
    if left > 0.05 || left.is_nan() {
        return Err("the iterations have not converged".into());
    }
    found.write(output)
}
