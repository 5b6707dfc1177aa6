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

use cuguard::expr::{Expr, InPlace, Map, Reduce, View, ViewMut};
use cuguard::fft::{FftPlan, Filter, Real, next_fast_len};
use cuguard::{Complex, Result, Stream};
use image::Image;
use std::path::PathBuf;
use std::process::ExitCode;

const STEPS: usize = 50;

/// The blur or its mirror image, with its centre at the origin of a periodic array.
fn centred(blur: &Image, padded: [usize; 2], mirrored: bool) -> Image {
    let index = |at: usize, axis: usize| {
        let len = blur.shape[axis];
        let index = Some((at + (len - 1) / 2) % padded[axis]).filter(|&index| index < len)?;
        Some(if mirrored { len - 1 - index } else { index })
    };
    Image::from_fn(padded, |y, x| {
        index(y, 0).zip(index(x, 1)).map_or(0.0, |(y, x)| blur.pixels[y * blur.shape[1] + x])
    })
}

fn deconvolve(stream: &Stream, image: &Image, blur: &Image, steps: usize) -> Result<Image> {
    // The transforms are periodic, so a margin of zeros keeps the edges apart.
    let (context, shape) = (stream.context(), image.shape);
    let half = |axis: usize| next_fast_len((shape[axis] + blur.shape[axis]).div_ceil(2));
    let padded = [2 * half(0)?, 2 * half(1)?];
    let (len, strides) = (padded[0] * padded[1], [padded[1], 1]);
    let (mut observed, mut estimate, mut ratio) =
        (stream.zeros(len)?, stream.zeros(len)?, stream.zeros(len)?);
    let start = Map::new(|pixel: Expr<f32>| (pixel, Expr::from(0.5f32)));
    let [first, second] =
        [&mut observed, &mut estimate].map(|it| ViewMut::strided(it, &shape, &strides));
    start.run(stream, &stream.upload(&image.pixels)?, (first?, second?))?;

    let mut total = stream.zeros(1)?;
    Reduce::sum(|weight: Expr<f32>| weight).run(
        stream,
        &stream.upload(&blur.pixels)?,
        &mut total,
    )?;
    let normalise = Map::new(|weight: Expr<f32>, total: Expr<f32>| weight / total);
    let plan = FftPlan::<Real<f32>>::builder(&padded).build_forward(context, &normalise, ())?;
    let mut responses = [stream.zeros(plan.output_len())?, stream.zeros(plan.output_len())?];
    for (response, mirrored) in responses.iter_mut().zip([false, true]) {
        let weights = stream.upload(&centred(blur, padded, mirrored).pixels)?;
        plan.run(stream, ((&weights, &total), ()), response)?;
    }

    let convolve = Map::new(|z: Expr<Complex<f32>>, response: Expr<Complex<f32>>| z * response);
    let divide = Map::new(|blurred: Expr<f32>, observed: Expr<f32>| {
        observed.gt(0.0).select::<f32>(observed / (blurred + 1e-12), 0.0)
    });
    let multiply = Map::new(|correction: Expr<f32>, estimate: Expr<f32>| estimate * correction);
    let filter = Filter::<Real<f32>>::builder(&padded);
    let compare = filter.build_fused(context, (), &convolve, &divide)?;
    let correct = filter.build_fused(context, (), &convolve, &multiply)?;
    for _ in 0..steps {
        compare.run(stream, (&estimate, &responses[0], &observed), &mut ratio)?;
        correct.run(stream, (&ratio, &responses[1], InPlace(0)), &mut estimate)?;
    }

    let (clip, mut sharp) =
        (Map::new(|pixel: Expr<f32>| pixel.clamp(0.0, 1.0)), stream.zeros(image.pixels.len())?);
    clip.run(stream, View::strided(&estimate, &shape, &strides)?, &mut sharp)?;
    Ok(Image { shape, pixels: stream.download(&sharp)? })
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
