//! Finds how far one image has moved against another, to the nearest pixel.
//!
//! `phase_correlation [REFERENCE.png MOVED.png]` prints the shift that brings the second back onto
//! the first, as scikit-image's `phase_cross_correlation` does. With no files it moves some noise.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it finds the simulator where there is no GPU")]
mod common;
#[path = "common/image.rs"]
mod image;

use cuguard::expr::Expr;
use cuguard::job::Job;
use cuguard::{Result, Stream};
use image::Image;
use std::path::PathBuf;
use std::process::ExitCode;

/// Where the images' correlation peaks. With only the phases kept, the peak is sharp.
fn correlation_peak(reference: Expr<f32>, moved: Expr<f32>) -> Expr<i64> {
    let product = reference.rfft(..) * moved.rfft(..).conj();
    let phases = product / product.abs().max(100.0 * f32::EPSILON);
    phases.irfft(..).abs().argmax(..)
}

/// The shift along each axis, within half of the image either way.
fn find_shift(stream: &Stream, reference: &Image, moved: &Image) -> Result<[i64; 2]> {
    let (reference, moved, shape) = (reference.upload(stream)?, moved.upload(stream)?, moved.shape);
    let peak = Job::new(correlation_peak).call(stream, (&reference, &moved))?;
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
