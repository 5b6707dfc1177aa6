//! Memory stays flat over many jobs. Those tests that need the GPU to themselves run with
//! `--ignored --test-threads 1`.

mod jobs;
mod usage;

use crate::growth::fill_the_device;
use crate::support::*;
use cuguard::fft::FftPlan;
use cuguard::*;
use fastrand::Rng;
use jobs::{Fixtures, KINDS, Kind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use usage::Usage;

tests! {
    no_kind_of_job_leaves_memory_or_handles_behind [Simulator],
    a_plan_builds_after_a_full_device_is_dropped_unsynchronised [Gpu, Patience],
    sixteen_threads_leave_memory_and_threads_flat [Gpu, Patience],
}

/// The rounds that are judged together.
const ROUNDS: usize = 6;
const MOST_ROUNDS: usize = 10;
const ROUND: Duration = Duration::from_secs(18);
const MOST_SPELLS: usize = 12;
/// Each kind of job first runs alone, in spells of this length.
const SPELL: Duration = Duration::from_millis(1500);

fn at_rest(fixtures: &Fixtures) -> Result<Usage> {
    fixtures.plans.clear();
    Usage::at_rest(&fixtures.contexts)
}

/// What a pooled stream keeps for reuse grows by steps, up to a bound. A leak grows in every spell.
fn no_kind_of_job_leaves_memory_or_handles_behind() -> Outcome {
    const JOBS: i64 = 16;
    let (fixtures, rng) = (Fixtures::new()?, &mut Rng::with_seed(1));
    for kind in KINDS {
        let mut spell = || {
            (0..JOBS).try_for_each(|_| fixtures.run(kind, rng))?;
            at_rest(&fixtures)?;
            let handles = simulator().unwrap().live_objects().len();
            Result::<_>::Ok((allocations::live_bytes() as i64, handles as i64))
        };
        let (mut last, mut growth) = (spell()?, Vec::new());
        let is_flat = |&(bytes, handles): &(i64, i64)| bytes < JOBS && handles <= 0;
        while !growth.last().is_some_and(is_flat) {
            assert!(growth.len() < 50, "{}: bytes and handles grew by {growth:?}", kind.name);
            let now = spell()?;
            growth.push((now.0 - last.0, now.1 - last.1));
            last = now;
        }
        println!("{}: bytes and handles grew by {growth:?}", kind.name);
    }
    Ok(())
}

/// cuFFT and modules need memory outside the pool, which has to wait for the frees and give it back.
fn a_plan_builds_after_a_full_device_is_dropped_unsynchronised() -> Outcome {
    let rig = Rig::primary()?;
    for (len, keeps_stream) in [(1_000_003, true), (1_000_033, false)] {
        let [stream] = rig.streams();
        let hogs = fill_the_device(&stream);
        rig.hold(&stream)?;
        drop(hogs);
        let _stream = keeps_stream.then_some(stream);
        assert_eq!(
            FftPlan::<Complex<f32>>::builder(&[len]).build(&rig.context)?.spectrum_len(),
            len
        );
    }
    Ok(rig.context.trim()?)
}

/// Returns how many jobs finished. One that runs out of memory while another has taken it all is skipped.
fn run_for(
    fixtures: &Fixtures,
    kinds: &[&Kind],
    (threads, time): (usize, Duration),
    rng: &mut Rng,
) -> std::result::Result<usize, Box<dyn std::error::Error + Send + Sync>> {
    let (jobs, seed, end) = (AtomicUsize::new(0), rng.u64(..), Instant::now() + time);
    on_threads(threads, |thread| {
        let rng = &mut Rng::with_seed(seed ^ thread as u64);
        while Instant::now() < end {
            match fixtures.run(kinds[rng.usize(..kinds.len())], rng) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => continue,
                result => result?,
            }
            jobs.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    })?;
    Ok(jobs.into_inner())
}

/// The driver's caches grow by steps, and then stop. A leak grows in every spell.
fn check_alone(fixtures: &Fixtures, kind: &Kind, rng: &mut Rng) -> Outcome {
    run_for(fixtures, &[kind], (1, SPELL), rng)?;
    let mut before = at_rest(fixtures)?;
    for _ in 0..MOST_SPELLS {
        let (jobs, after) = (run_for(fixtures, &[kind], (1, SPELL), rng)?, at_rest(fixtures)?);
        let growth = after.since(std::mem::replace(&mut before, after));
        println!("{:>22}: {jobs:6} jobs added {growth}", kind.name);
        if growth.device <= 0 && growth.malloc <= 128 && growth.resident <= 1024 {
            return Ok(());
        }
    }
    Err(format!("{} grows in every spell", kind.name).into())
}

fn sixteen_threads_leave_memory_and_threads_flat() -> Outcome {
    usage::keep_malloc_from_hoarding();
    let (fixtures, rng) = (Fixtures::new()?, &mut Rng::with_seed(1));
    KINDS.iter().try_for_each(|kind| check_alone(&fixtures, kind, rng))?;
    let mixture = Vec::from_iter(KINDS.iter().flat_map(|it| std::iter::repeat_n(it, it.weight)));
    let mut samples = Vec::with_capacity(MOST_ROUNDS);
    for round in 0..MOST_ROUNDS {
        let jobs = run_for(&fixtures, &mixture, (16, ROUND), rng)?;
        KINDS.iter().filter(|it| it.weight == 0).try_for_each(|kind| fixtures.run(kind, rng))?;
        samples.push(at_rest(&fixtures)?);
        println!("round {round}: {jobs:6} jobs left {}", samples[round]);
        assert!(jobs > 0);
        if samples.len() >= ROUNDS && check_flat(&samples).is_ok() {
            return Ok(());
        }
    }
    check_flat(&samples)
}

/// The first two rounds fill the caches of the driver and of each thread's allocator.
fn check_flat(samples: &[Usage]) -> Outcome {
    let (last, recent) = (samples[samples.len() - 1], &samples[samples.len() - ROUNDS..]);
    // NVIDIA's libraries reach their full heap in a few steps of 16 MiB, of which one may come late.
    let (growth, lately) = (last.since(samples[1]), last.since(recent[1]));
    // Rust's heap and the driver's caches on the device swing both ways from round to round.
    let (early, late) = (&samples[..ROUNDS / 2], &recent[ROUNDS / 2..]);
    let has_risen = |of: fn(&Usage) -> i64, by: i64| {
        late.iter().map(of).min() > early.iter().map(of).max().map(|most| most + by)
    };
    let has_grown = [
        ("the crate has", has_risen(|it| it.rust, 0) || growth.pool > 0),
        ("NVIDIA's libraries have", lately.malloc > 4 << 10),
        ("the process has", lately.resident > 16 << 10 || growth.threads > 0),
        ("the device has", has_risen(|it| it.device, 8 << 10)),
    ];
    match has_grown.into_iter().find(|it| it.1) {
        Some((who, _)) => Err(format!("{who} grown by {growth}").into()),
        None => Ok(()),
    }
}
