//! Tests that need the GPU to themselves, and so run with `--ignored --test-threads 1`.

use crate::growth::fill_the_device;
use crate::support::products::check_filter;
use crate::support::*;
use cuguard::fft::{FftPlan, Fusion, PlanCache, Real};
use cuguard::*;
use fastrand::Rng;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

tests! {
    a_plan_builds_after_a_full_device_is_dropped_unsynchronised [Gpu, Patience],
    sixteen_threads_leave_memory_and_threads_flat [Gpu, Patience],
}

const ROUNDS: usize = 6;
const ROUND: Duration = Duration::from_secs(30);

fn one_job(context: &Context, plans: &PlanCache, rng: &mut Rng) -> Result<()> {
    let stream = if rng.bool() { context.new_stream()? } else { context.pooled_stream()? };
    let len = [64, 131, 1000, 4093][rng.usize(..4)];
    match rng.u32(..400) {
        0 => {
            let over_half = context.device().total_memory()? / 20 * 11;
            // SAFETY: the memory is never read.
            let _both =
                unsafe { (stream.uninit::<u8>(over_half)?, stream.uninit::<u8>(over_half)?) };
        }
        1..80 => drop(check_filter::<Real<f32>>(&stream, (&[3, len], &[1]), Fusion::Off)?),
        80..200 => {
            let (rig, salt, mut data) =
                (Rig::of(context.clone())?, rng.u32(..1000), stream.zeros::<u32>(len)?);
            let graph = context.record(|stream| rig.mix(stream, &mut data, None, salt))?;
            drop(rig);
            graph.replay(&stream)?;
            graph.replay(&context.pooled_stream()?)?;
            assert_eq!(stream.download(&data)?, vec![4 * salt; len]);
        }
        _ => {
            let plan = plans.get(context, &FftPlan::<Complex<f32>>::builder(&[len]))?;
            let (mut host, mut data) =
                (context.pinned_from(&vec![Complex::ONE; len])?, stream.zeros(len)?);
            stream.upload_pinned(&host, 0, &mut data)?;
            plan.forward_in_place(&context.pooled_stream()?, &mut data)?;
            stream.download_pinned(&data, &mut host, 0)?;
            assert!((host.as_slice()?[0] / len as f32 - 1.0).norm() < 1e-5);
        }
    }
    Ok(())
}

fn process_status(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok())
        .unwrap()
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

fn sixteen_threads_leave_memory_and_threads_flat() -> Outcome {
    let (contexts, plans) = (
        [Context::primary(0)?, Context::create(0)?, Context::create(0)?],
        PlanCache::new(8, 1 << 28),
    );
    let (jobs, exhausted, mut samples) = (AtomicUsize::new(0), AtomicUsize::new(0), Vec::new());
    for round in 0..ROUNDS {
        let end = Instant::now() + ROUND;
        on_threads(16, |thread| {
            let mut rng = Rng::with_seed((round * 16 + thread) as u64);
            while Instant::now() < end {
                let counter = match one_job(&contexts[rng.usize(..3)], &plans, &mut rng) {
                    Err(error) if error.kind() == ErrorKind::OutOfMemory => &exhausted,
                    result => result.map(|()| &jobs)?,
                };
                counter.fetch_add(1, Ordering::Relaxed);
            }
            Ok(())
        })?;
        plans.clear();
        for context in &contexts {
            context
                .synchronize()
                .and_then(|()| context.synchronize())
                .and_then(|()| context.trim())?;
            assert_eq!(context.pool_usage()?.used, 0);
        }
        let device = contexts[0].device().total_memory()? - contexts[0].free_memory()?;
        samples.push([device >> 20, process_status("VmRSS:") >> 10, process_status("Threads:")]);
        println!(
            "{jobs:?} jobs, {exhausted:?} out of memory; device MiB, host MiB and threads: {:?}",
            samples[round]
        );
    }
    let (warm, last) = (samples[1], samples[ROUNDS - 1]);
    assert!(exhausted.into_inner() > 0);
    assert!(last[0] <= warm[0] + 32 && last[1] <= warm[1] + 64 && last[2] <= warm[2]);
    Ok(())
}
