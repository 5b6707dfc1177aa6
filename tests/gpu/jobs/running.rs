//! What a job compiles and holds, and its calls from recordings, streams, threads and contexts.

use super::{Field, Real};
use crate::support::*;
use cuguard::expr::{Array, InPlace};
use cuguard::fft::Fusion;
use cuguard::job::*;
use cuguard::*;

const SHAPE: [usize; 2] = [8, 32];

/// Adds `step` to each element, by way of a table, a setup, transforms, a loop and temporaries.
fn adder() -> Job<(f64, f64), f64> {
    Job::new(|x: Real, step: Real| {
        let ones = constant::<f64>(&[1.0, 0.0], 2).fft((0, 17));
        let same = repeat(2, x, |x| (x.rfft(..) * ones).irfft(..).flip(0));
        same + step + (x.mean(..) - same.mean(..))
    })
}

#[track_caller]
fn assert_all(stream: &Stream, array: &Array<f64>, expected: f64) {
    let values = stream.download(array).unwrap();
    assert!(values.iter().all(|it| (it - expected).abs() < 1e-9), "{values:?} for {expected}");
}

fn loads() -> [u64; 4] {
    ["cuLink", "cuModule", "cufftXtMakePlan", "cuMemcpyHtoD"]
        .map(|it| simulator().unwrap().call_count(it))
}

pub fn new_scalars_and_planned_calls_load_nothing() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (zeros, mut output) = (Array::zeros(&stream, &SHAPE)?, Array::zeros(&stream, &SHAPE)?);
    for job in [adder(), adder().fusion(Fusion::Off)] {
        let unplanned = loads();
        let plan = job.plan(stream.context(), &[&SHAPE, &[]])?;
        let planned = loads();
        assert_ne!(planned, unplanned);
        for step in [0.0, 1.0, -2.5] {
            assert_all(&stream, &plan.call(&stream, (&zeros, step))?, step);
            assert_all(&stream, &job.call(&stream, (&zeros, step))?, step);
            plan.run(&stream, (zeros.as_slice(), step), output.as_mut_slice())?;
            assert_all(&stream, &output, step);
        }
        assert_eq!(loads(), planned);
    }
    Ok(())
}

pub fn jobs_are_recorded_ordered_and_shared() -> Outcome {
    let (jobs, primary) = ([adder(), adder().fusion(Fusion::Off)], Rig::primary()?);
    on_threads(4, |thread| {
        let _turn = one_at_a_time_if_sanitized();
        let rig = if thread < 2 { primary.clone() } else { Rig::created()? };
        for (job, uses_cufft) in jobs.iter().zip([false, true]) {
            let [first, second] = rig.streams();
            let (mut data, mut later) = (Array::zeros(&first, &SHAPE)?, None);
            // The first use is in a recording, except that cuFFT cannot plan there.
            if uses_cufft {
                job.run(&first, (InPlace(0), 0.0), &mut data)?;
                job.plan(&rig.context, &[&SHAPE, &[]])?;
            }
            let graph = rig.context.record(|stream| {
                job.run(stream, (InPlace(0), 1.0), &mut data)?;
                job.call(stream, (&data, 0.5)).map(|result| later = Some(result))
            })?;
            for round in [1.0, 2.0] {
                rig.hold(&first)?;
                job.run(&first, (InPlace(0), 10.0), &mut data)?;
                graph.replay(&second)?;
                assert_all(&first, later.as_ref().unwrap(), 11.0 * round + 0.5);
            }
            rig.hold(&first)?;
            let result = job.call(&first, (&data, 3.0))?;
            job.run(&second, (&result, 4.0), &mut data)?;
            assert_all(&first, &data, 29.0);
        }
        Ok(())
    })
}

pub fn a_recording_outlives_its_job() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let mut data = Array::zeros(&stream, &SHAPE)?;
    let graph =
        stream.context().record(|stream| adder().run(stream, (InPlace(0), 1.0), &mut data))?;
    stream.context().synchronize()?;
    super::poison_the_pool(&stream)?;
    (0..3).try_for_each(|_| graph.replay(&stream))?;
    assert_all(&stream, &data, 3.0);
    Ok(())
}

pub fn arrays_and_plans_of_another_context_are_refused() -> Outcome {
    let (ours, theirs) = (Context::primary(0)?, Context::create(0)?);
    let (here, there, job) = (ours.new_stream()?, theirs.new_stream()?, adder());
    let (local, foreign) = (Array::zeros(&here, &SHAPE)?, Array::zeros(&there, &SHAPE)?);
    crossed(job.call(&here, (&foreign, 1.0)), &ours, &theirs);
    crossed(job.run(&here, (&local, 1.0), &mut Array::zeros(&there, &SHAPE)?), &ours, &theirs);
    crossed(job.plan(&ours, &[&SHAPE, &[]])?.call(&there, (&foreign, 1.0)), &ours, &theirs);
    assert_all(&there, &job.call(&there, (&foreign, 2.0))?, 2.0);
    assert_all(&here, &job.call(&here, (&local, 1.0))?, 1.0);
    Ok(())
}

pub fn a_dropped_job_frees_its_kernels_and_memory() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let held = || -> Result<_> {
        stream.context().synchronize().and_then(|()| stream.context().trim())?;
        let objects = simulator().unwrap().live_objects();
        let count =
            |kind: &str| objects.iter().filter(|it| it.to_lowercase().contains(kind)).count();
        Ok([stream.context().pool_usage()?.used, count("module"), count("plan")])
    };
    let data = Array::zeros(&stream, &SHAPE)?;
    for fusion in [Fusion::Auto, Fusion::Off] {
        // The context keeps the fixed kernels that every job shares.
        adder().fusion(fusion).call(&stream, (&data, 1.0))?;
        let (before, job) = (held()?, adder().fusion(fusion));
        job.call(&stream, (&data, 1.0))?;
        let during = held()?;
        assert!(during[0] > before[0] && during[1] > before[1], "{during:?} after {before:?}");
        drop(job);
        assert_eq!(held()?, before);
    }
    Ok(())
}

pub fn a_measured_job_is_timed_once() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let timings = || simulator().map(|it| it.call_count("cuEventElapsedTime"));
    let (mut data, measured) =
        (Array::zeros(&stream, &SHAPE)?, || adder().fusion(Fusion::Measured));
    measured().run(&stream, (InPlace(0), 2.0), data.view_mut().flip(1)?)?;
    let first = timings();
    measured().run(&stream, (InPlace(0), 3.0), data.view_mut().flip(1)?)?;
    assert!(first != Some(0) && timings() == first);
    assert_all(&stream, &data, 5.0);
    Ok(())
}

pub fn planning_grows_with_the_nodes_and_not_with_the_rounds() -> Outcome {
    type Step = fn(Field) -> Field;
    let context = Context::primary(0)?;
    let allocations = |steps: usize, rounds: usize, step: Step| {
        let job =
            Job::new(move |z: Field| repeat(rounds, z, |z| (0..steps).fold(z, |z, _| step(z))));
        let before = allocations::count();
        job.plan(&context, &[&[4, 32]]).map(|_| allocations::count() - before)
    };
    let steps: [(usize, Step); 4] = [
        (60, |z| z * z + z.conj()),
        (12, |z| z.roll(0, 1) + z.flip(1)),
        (4, |z| z - z.mean(1).insert_axis(1)),
        (3, |z| (z.fft(..) * z).ifft(..)),
    ];
    for (count, step) in steps {
        let (few, many) = (allocations(count, 3, step)?, allocations(10 * count, 3, step)?);
        assert!(many <= 15 * few, "{many} against {few} for {count} steps");
        let endless = allocations(count, 1 << 30, step)?;
        assert!(endless <= few + few / 10, "{endless} against {few}");
    }
    Ok(())
}
