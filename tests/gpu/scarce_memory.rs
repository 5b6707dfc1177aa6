//! Where the preferred engine cannot get its memory, the other one does the job.

use crate::support::*;
use cuguard::expr::*;
use cuguard::fft::*;
use cuguard::*;
use std::f32::consts::TAU;

tests! {
    most_of_a_simulated_device_is_transformed_in_place [Simulator],
    most_of_a_gpu_is_transformed_in_place [Gpu, Patience],
    a_plan_on_a_full_device_takes_the_engine_that_needs_no_memory [Simulator],
    a_run_on_a_full_device_takes_the_engine_that_needs_no_memory [Simulator],
}

type C32 = Complex<f32>;

/// Column `j` has a tone of frequency `j % len`.
fn write_tones(stream: &Stream, data: &mut DeviceBuffer<C32>, shape: [usize; 2]) -> Result<()> {
    let len = shape[0] as i64;
    let tones = Map::new(|| {
        let turns = (position(0) * (position(1) % len) % len).cast::<f32>() / len as f32;
        Expr::from_polar(Expr::from(1.0), turns * TAU)
    });
    tones.run(stream, (), ViewMut::new(data, &shape)?)
}

fn check_peaks(stream: &Stream, data: &DeviceBuffer<C32>, shape: [usize; 2]) -> Outcome {
    let (len, mut worst) = (shape[0] as i64, stream.zeros(1)?);
    let error = Reduce::max(|z: Expr<C32>| {
        (z / len as f32 - position(0).eq(position(1) % len).cast::<f32>()).abs()
    });
    error.run(stream, View::new(data, &shape)?, &mut worst)?;
    assert!(stream.download(&worst)?[0] < 1e-5, "{shape:?}");
    Ok(())
}

/// The array takes 55% of the device, and is allocated before the plan or after it.
fn transform_most_of_the_device(len: usize) -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (context, bytes) = (stream.context(), Device::get(0)?.total_memory()? / 100 * 55);
    let shape = [len, bytes / size_of::<C32>() / len];
    for plans_first in [false, true] {
        let plan = || FftPlan::<C32>::builder(&shape).axes(&[0]).build(context);
        let early = plans_first.then(plan).transpose()?;
        let mut data = stream.zeros(shape[0] * shape[1])?;
        let plan = early.map_or_else(plan, Ok)?;
        write_tones(&stream, &mut data, shape)?;
        plan.forward_in_place(&stream, &mut data)?;
        check_peaks(&stream, &data, shape)?;
    }
    Ok(())
}

fn most_of_a_simulated_device_is_transformed_in_place() -> Outcome {
    set_variable("CUGUARD_SIM_MEMORY", "3");
    transform_most_of_the_device(64)
}

/// It needs the GPU to itself.
fn most_of_a_gpu_is_transformed_in_place() -> Outcome {
    [64, 1000, 4096].into_iter().try_for_each(transform_most_of_the_device)
}

/// Leaves less than 128 KiB.
fn fill_device(stream: &Stream) -> Result<Vec<DeviceBuffer<u8>>> {
    let spare = stream.zeros::<u8>(32 << 10)?;
    let ballast = std::iter::from_fn(|| stream.zeros(64 << 10).ok()).collect();
    drop(spare);
    Ok(ballast)
}

/// On the GPU that these tests ask for, cuFFT is preferred for multiples of 37.
const SHAPE: [usize; 2] = [74, 4096];

fn a_plan_on_a_full_device_takes_the_engine_that_needs_no_memory() -> Outcome {
    set_variable("CUGUARD_SIM_MEMORY", "64");
    set_variable("CUGUARD_SIM_GPU", "sm_86");
    let stream = Context::primary(0)?.new_stream()?;
    let (context, mut data) = (stream.context(), stream.zeros(SHAPE[0] * SHAPE[1])?);
    let plan = FftPlan::<C32>::builder(&SHAPE).axes(&[0]).only(Direction::Forward);
    let area = WorkArea::new(context);
    // Its work area is there already, but with cuFFT each run needs an array for the spectrum.
    let filter = Filter::<Real<f32>>::builder(&[4096, 148]).axes(&[1]).work_area(&area);
    let is_cuffts = |fusion| matches!(fusion, Fusion::Exact { forward: Form::Unfused, .. });
    assert!(is_cuffts(plan.build(context)?.fusion()) && is_cuffts(filter.build(context)?.fusion()));

    let _ballast = fill_device(&stream)?;
    refused(plan.clone().fusion(Fusion::Off).build(context), ErrorKind::OutOfMemory, &[]);
    write_tones(&stream, &mut data, SHAPE)?;
    plan.build(context)?.forward_in_place(&stream, &mut data)?;
    check_peaks(&stream, &data, SHAPE)?;
    let mut doubling = filter.build(context)?;
    doubling.set_response(&stream, &stream.upload(&[C32::from(2.0); 75])?)?;
    stream.fill(&mut data, C32::new(1.0, 1.0))?;
    doubling.apply_in_place(&stream, data.slice_mut(..)?.cast()?)?;
    assert!(stream.download(&data)?.iter().all(|it| (it - C32::new(2.0, 2.0)).norm() < 1e-5));
    Ok(())
}

fn a_run_on_a_full_device_takes_the_engine_that_needs_no_memory() -> Outcome {
    set_variable("CUGUARD_SIM_MEMORY", "64");
    set_variable("CUGUARD_SIM_GPU", "sm_86");
    let stream = Context::primary(0)?.new_stream()?;
    let (context, mut data) = (stream.context(), stream.zeros(SHAPE[0] * SHAPE[1])?);
    let same = Map::new(|z: Expr<C32>| z.conj().conj() * 1.0);
    let fused = FftPlan::<C32>::builder(&SHAPE).axes(&[0]).build_forward(context, &same, ())?;
    let inverse = FftPlan::<Real<f32>>::builder(&[512, 126]).axes(&[1]).build(context)?;
    let mut signal = stream.zeros(inverse.signal_len())?;

    let _ballast = fill_device(&stream)?;
    for _ in 0..2 {
        write_tones(&stream, &mut data, SHAPE)?;
        fused.run(&stream, (InPlace(0), ()), &mut data)?;
        check_peaks(&stream, &data, SHAPE)?;
    }
    stream.fill(&mut data, C32::ONE)?;
    inverse.inverse_preserving(&stream, data.slice(..inverse.spectrum_len())?, &mut signal)?;
    let impulses = stream.download(&signal)?.into_iter().enumerate();
    impulses.for_each(|(at, value)| assert!((value - f32::from(at % 126 == 0)).abs() < 1e-6));
    Ok(())
}
