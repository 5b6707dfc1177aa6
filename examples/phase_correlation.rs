//! Finds how far one image has moved against another, to the nearest pixel.
//!
//! `phase_correlation [REFERENCE.png MOVED.png]` prints the shift that brings the second back onto
//! the first, as scikit-image's `phase_cross_correlation` does. With no files it moves some noise.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it finds the simulator where there is no GPU")]
mod common;
#[path = "common/image.rs"]
mod image;

use cuguard::expr::{Expr, InPlace, Map, Reduce};
use cuguard::fft::{FftPlan, Filter, Real};
use cuguard::{Complex, Result, Stream};
use image::Image;
use std::path::PathBuf;
use std::process::ExitCode;

/// The shift along each axis, within half of the image either way.
fn find_shift(stream: &Stream, reference: &Image, moved: &Image) -> Result<[i64; 2]> {
    let (context, shape) = (stream.context(), reference.shape);
    let plan = FftPlan::<Real<f32>>::builder(&shape).build(context)?;
    let mut spectrum = stream.zeros(plan.spectrum_len())?;
    plan.forward(stream, &stream.upload(&moved.pixels)?, &mut spectrum)?;

    // With only the phases kept, the correlation is one sharp peak.
    let cross_power = Map::new(|a: Expr<Complex<f32>>, b: Expr<Complex<f32>>| {
        let product = a * b.conj();
        product / product.abs().max(100.0 * f32::EPSILON)
    });
    let correlate =
        Filter::<Real<f32>>::builder(&shape).build_fused(context, (), &cross_power, ())?;
    let (mut surface, mut peak) = (stream.upload(&reference.pixels)?, stream.zeros(1)?);
    correlate.run(stream, (InPlace(0), &spectrum, ()), &mut surface)?;
    Reduce::argmax(|height: Expr<f32>| height.abs()).run(stream, &surface, &mut peak)?;

    let (peak, [height, width]) = (stream.download(&peak)?[0], shape.map(|len| len as i64));
    Ok([(peak / width, height), (peak % width, width)]
        .map(|(at, len)| if at > len / 2 { at - len } else { at }))
}

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> common::Result {
    let [reference, moved] = match &Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from))[..]
    {
        [] => {
            let noise = common::noise(120 * 160);
            [[0, 0], [7, 149]].map(|[down, right]| {
                Image::from_fn([120, 160], |y, x| {
                    noise[(y + down) % 120 * 160 + (x + right) % 160].re
                })
            })
        }
        [reference, moved] => [Image::read(reference)?, Image::read(moved)?],
        _ => return Err("usage: phase_correlation [REFERENCE.png MOVED.png]".into()),
    };
    if reference.shape != moved.shape {
        return Err(
            format!("the images' shapes are {:?} and {:?}", reference.shape, moved.shape).into()
        );
    }
    let [rows, columns] = find_shift(&common::open_context()?.new_stream()?, &reference, &moved)?;
    println!("shift: {rows} rows, {columns} columns");
    Ok(())
}
