//! A tokio service whose tasks each want small transforms, and get them in batches.
//!
//! No thread blocks on the device, and nothing here is unsafe.

#![deny(unsafe_code)]

mod batcher;
#[allow(unsafe_code)]
#[path = "../common/mod.rs"]
mod common;

use batcher::{Client, Error, POINTS, WORKERS};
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
    let pairs = (0..WORKERS).map(|_| batcher::new(&context));
    let (clients, workers): (Vec<_>, Vec<_>) = pairs.collect::<Result<_, _>>()?;
    let signals = common::noise(TASKS * REQUESTS_PER_TASK * POINTS);

    let (runtime, started) = (tokio::runtime::Runtime::new()?, Instant::now());
    let workers: Vec<_> = workers.into_iter().map(|worker| runtime.spawn(worker.run())).collect();
    let shares = signals.chunks(REQUESTS_PER_TASK * POINTS).zip(clients.into_iter().cycle());
    let tasks: Vec<_> =
        shares.map(|(share, client)| runtime.spawn(send_all(client, share.into()))).collect();
    let mut spectra = Vec::new();
    for task in tasks {
        spectra.extend(runtime.block_on(task)??);
    }
    let elapsed = started.elapsed();
    let batches = workers.into_iter().map(|it| runtime.block_on(it)).sum::<Result<usize, _>>()?;

    let error =
        common::check_transform(&signals, &spectra, POINTS).map_err(|error| error.to_string())?;
    let requests = TASKS * REQUESTS_PER_TASK;
    println!(
        "{requests} requests in {batches} batches took {elapsed:.1?}; relative error {error:.1e}"
    );
    Ok(())
}
