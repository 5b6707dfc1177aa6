//! A tokio service whose tasks each want small transforms, and get them in batches.
//!
//! No thread blocks on the device, and nothing here is unsafe.

#![deny(unsafe_code)]

mod batcher;
#[allow(unsafe_code)]
#[path = "../common/mod.rs"]
mod common;

use batcher::{Client, Error, POINTS};
use cuguard::Complex;
use std::process::ExitCode;
use std::time::Instant;

const TASKS: usize = 64;
const REQUESTS_PER_TASK: usize = 8;

fn main() -> ExitCode {
    common::exit_code(run().map_err(|error| error as _))
}

/// Sends one signal after another, and returns all their spectra.
async fn send_all(client: Client, signals: Vec<Complex<f32>>) -> Result<Vec<Complex<f32>>, Error> {
    let mut spectra = Vec::new();
    for signal in signals.chunks(POINTS) {
        spectra.extend(*client.transform(Box::new(signal.try_into()?)).await?);
    }
    Ok(spectra)
}

fn run() -> Result<(), Error> {
    let context = common::open_context().map_err(|error| error.to_string())?;
    println!("device: {}", context.device().name()?);
    let (client, worker) = batcher::new(&context)?;
    let signals = common::noise(TASKS * REQUESTS_PER_TASK * POINTS);

    let (runtime, started) = (tokio::runtime::Runtime::new()?, Instant::now());
    let worker = runtime.spawn(worker.run());
    let start = |share: &[_]| runtime.spawn(send_all(client.clone(), share.into()));
    let tasks: Vec<_> = signals.chunks(REQUESTS_PER_TASK * POINTS).map(start).collect();
    drop(client);
    let mut spectra = Vec::new();
    for task in tasks {
        spectra.extend(runtime.block_on(task)??);
    }
    let (batches, elapsed) = (runtime.block_on(worker)?, started.elapsed());

    let error =
        common::check_transform(&signals, &spectra, POINTS).map_err(|error| error.to_string())?;
    let requests = TASKS * REQUESTS_PER_TASK;
    println!(
        "{requests} requests in {batches} batches took {elapsed:.1?}; relative error {error:.1e}"
    );
    Ok(())
}
