//! Sharpens an image whose blur is known, by Richardson-Lucy deconvolution.
//!
//! `richardson_lucy [BLURRED.png BLUR.png NEW.png [STEPS]]` gives what scikit-image's function of
//! that name does. `BLUR.png` is the image of one point, and is scaled to a sum of 1. With no files
//! it sharpens two stars that have run together.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it finds the simulator where there is no GPU")]
mod common;
#[path = "common/image.rs"]
mod image;

use cuguard::expr::Expr;
use cuguard::fft::Mode;
use cuguard::job::{Job, repeat, zeros};
use cuguard::{Result, Stream};
use image::Image;
use std::path::PathBuf;
use std::process::ExitCode;

const STEPS: usize = 50;

fn richardson_lucy(observed: Expr<f32>, blur: Expr<f32>, steps: usize) -> Expr<f32> {
    let blur = blur / blur.sum(..);
    let sharp = repeat(steps, zeros::<f32>(observed.shape()) + 0.5, |estimate| {
        let blurred = estimate.convolve(.., blur, Mode::Same);
        let ratio = observed.gt(0.0).select::<f32>(observed / (blurred + 1e-12), 0.0);
        estimate * ratio.convolve(.., blur.flip(..), Mode::Same)
    });
    sharp.clamp(0.0, 1.0)
}

fn deconvolve(stream: &Stream, image: &Image, blur: &Image, steps: usize) -> Result<Image> {
    let job = Job::new(move |observed, blur| richardson_lucy(observed, blur, steps));
    let sharp = job.call(stream, (&image.upload(stream)?, &blur.upload(stream)?))?;
    Ok(Image { shape: image.shape, pixels: stream.download(&sharp)? })
}

fn two_stars(stream: &Stream) -> common::Result {
    let spot = |y: usize, x: usize, centre: [f32; 2]| {
        (-((y as f32 - centre[0]).powi(2) + (x as f32 - centre[1]).powi(2)) / 8.0).exp()
    };
    let blur = Image::from_fn([15, 15], |y, x| spot(y, x, [7.0, 7.0]));
    let sky = Image::from_fn([40, 48], |y, x| {
        0.001 + 0.03 * (spot(y, x, [20.0, 22.0]) + spot(y, x, [20.0, 26.0]))
    });
    let sharp = deconvolve(stream, &sky, &blur, 2 * STEPS)?;
    for (name, image) in [("blurred", sky), ("sharpened", sharp)] {
        let row = &image.pixels[20 * 48..][..48];
        println!(
            "{name}: the gap between the stars is {:.2} times as bright as they are",
            row[24] / row[22]
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> common::Result {
    let arguments = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let (image, blur, output, steps) = match &arguments[..] {
        [] => return two_stars(&common::open_context()?.new_stream()?),
        [image, blur, output] => (image, blur, output, STEPS),
        [image, blur, output, steps] => {
            let count = steps.to_string_lossy().parse();
            (
                image,
                blur,
                output,
                count.map_err(|_| format!("`{}` is not a number of steps", steps.display()))?,
            )
        }
        _ => return Err("usage: richardson_lucy [BLURRED.png BLUR.png NEW.png [STEPS]]".into()),
    };
    let (image, blur) = (Image::read(image)?, Image::read(blur)?);
    if blur.pixels.iter().all(|&weight| weight == 0.0) {
        return Err("the blur is all black".into());
    }
    deconvolve(&common::open_context()?.new_stream()?, &image, &blur, steps)?.write(output)
}
