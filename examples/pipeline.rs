//! Uploads, transforms and downloads in chunks on three streams, so that all three overlap.
//!
//! There is no event here and nothing unsafe: each buffer knows which stream used it last.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod common;

use cuguard::Complex;
use cuguard::fft::FftPlan;
use std::process::ExitCode;
use std::time::Instant;

const ROW: usize = 4096;
const ROWS_PER_CHUNK: usize = 64;
const CHUNK: usize = ROWS_PER_CHUNK * ROW;
const CHUNKS: usize = 16;

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> common::Result {
    let context = common::open_context()?;
    println!("device: {}", context.device().name()?);
    let (upload, compute, download) =
        (context.new_stream()?, context.new_stream()?, context.new_stream()?);
    let plan =
        FftPlan::<Complex<f32>>::builder(&[ROWS_PER_CHUNK, ROW]).axes(&[1]).build(&context)?;
    let input = context.pinned_from(&common::noise(CHUNKS * CHUNK))?;
    let mut output = context.pinned_zeros(input.len())?;
    // One buffer for each stage to work on.
    let mut slots = [upload.zeros(CHUNK)?, upload.zeros(CHUNK)?, upload.zeros(CHUNK)?];

    let started = Instant::now();
    for chunk in 0..CHUNKS {
        let slot = &mut slots[chunk % slots.len()];
        upload.upload_pinned(&input, chunk * CHUNK, &mut *slot)?;
        plan.forward_in_place(&compute, &mut *slot)?;
        download.download_pinned(&*slot, &mut output, chunk * CHUNK)?;
    }
    // This is the only place where the host waits.
    let spectrum = output.as_slice()?;
    let elapsed = started.elapsed();

    let error = common::check_transform(input.as_slice()?, spectrum, ROW)?;
    let mebibytes = size_of_val(spectrum) >> 20;
    println!("{mebibytes} MiB in {CHUNKS} chunks took {elapsed:.1?}; relative error {error:.1e}");
    Ok(())
}
