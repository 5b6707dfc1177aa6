//! Host time per call. cudarc is as its users get it: on a stream of its own, tracking events.

use crate::Result;
use crate::bench::Bench;
use crate::race::{Outcome, Side, per_call, race};
use crate::raw::{Handle, Plan, Raw, call, handle};
use crate::reference::{C32, Probes};
use cudarc::cufft::sys::{cufftType, float2};
use cudarc::cufft::{CudaFft, FftDirection};
use cudarc::driver::{self, CudaContext, PushKernelArg};
use cuguard::bytemuck::cast_slice;
use cuguard::fft::FftPlan;
use cuguard::{Context, DeviceBuffer, Function, LaunchConfig, Stream};
use std::cell::RefCell;
use std::hint::{black_box, spin_loop};
use std::ptr::null_mut;
use std::thread;
use std::time::{Duration, Instant};

/// Short enough never to fill the launch queue, and for all sides to see the same machine.
const BATCH: usize = 128;
const ROUNDS: usize = 300;
const PTX: &str = include_str!("kernels.ptx");
const COUNT: u32 = 256;
const FACTOR: f32 = 1.5;

/// Times a batch of calls, and then waits for them.
fn host_time<E>(
    mut call: impl FnMut() -> Result,
    wait: impl FnOnce() -> std::result::Result<(), E>,
) -> Result<f64>
where
    E: std::error::Error + Send + Sync + 'static,
{
    // The first call after a wait may wake the device, or refill a pool that the wait emptied.
    call()?;
    let start = Instant::now();
    (0..BATCH).try_for_each(|_| call())?;
    let elapsed = start.elapsed();
    wait()?;
    Ok(per_call(elapsed, BATCH))
}

/// A stream, and the arrays that the kernel uses on it.
struct Lane {
    stream: Stream,
    input: DeviceBuffer<f32>,
    output: DeviceBuffer<f32>,
}

impl Lane {
    fn new(bench: &Bench, values: &[f32]) -> Result<Self> {
        let stream = bench.context.new_stream()?;
        Ok(Self { input: stream.upload(values)?, output: stream.zeros(values.len())?, stream })
    }

    fn launch(&mut self, gain: &Function) -> Result {
        let config = LaunchConfig::new([1, 1, 1], [COUNT as usize, 1, 1]);
        // SAFETY: the arguments are the kernel's, and both arrays have `COUNT` elements.
        Ok(unsafe {
            gain.launch(&self.stream, config, (&mut self.output, &self.input, FACTOR, COUNT))
        }?)
    }

    fn launch_raw(&mut self, raw: &Raw, gain: &Function) -> Result {
        let mut values = (self.output.as_raw(), self.input.as_raw(), FACTOR, COUNT);
        let mut pointers = [
            (&raw mut values.0).cast(),
            (&raw mut values.1).cast(),
            (&raw mut values.2).cast(),
            (&raw mut values.3).cast(),
        ];
        let (gain, stream, args) =
            (gain.as_raw() as Handle, handle(&self.stream), pointers.as_mut_ptr());
        // SAFETY: as in `launch`, and the arrays are used on this stream only.
        unsafe {
            call!(raw, cuLaunchKernel(gain, 1, 1, 1, COUNT, 1, 1, 0, stream, args, null_mut()))
        }
    }
}

/// The kernel, its input and its expected output.
fn gain(bench: &Bench) -> Result<(Function, &[f32], Probes)> {
    let values: &[f32] = &cast_slice(&bench.data)[..COUNT as usize];
    let expected = values.iter().map(|&value| f64::from(value) * f64::from(FACTOR));
    Ok((
        bench.context.load_ptx(PTX)?.function("gain")?,
        values,
        Probes(expected.enumerate().collect()),
    ))
}

fn check_lanes(lanes: &RefCell<Vec<Lane>>, side: &mut Side, probes: &Probes) -> Result {
    lanes.borrow_mut().iter_mut().try_for_each(|it| it.stream.fill(&mut it.output, f32::NAN))?;
    (side.sample)()?;
    lanes.borrow().iter().try_for_each(|it| probes.check_host(&it.stream.download(&it.output)?))
}

pub fn launch(bench: &Bench) -> Result<Vec<Outcome>> {
    let (gain, values, probes) = gain(bench)?;
    let lanes = RefCell::new(vec![Lane::new(bench, values)?]);
    let stream = lanes.borrow()[0].stream.clone();
    let ours = || {
        let lane = &mut lanes.borrow_mut()[0];
        host_time(|| lane.launch(&gain), || stream.synchronize())
    };
    let raw = || {
        let lane = &mut lanes.borrow_mut()[0];
        host_time(|| lane.launch_raw(&bench.raw, &gain), || stream.synchronize())
    };

    let peer = CudaContext::new(0)?.new_stream()?;
    let kernel = peer.context().load_module(PTX.into())?.load_function("gain")?;
    let (input, output) = (peer.clone_htod(values)?, RefCell::new(peer.alloc_zeros(values.len())?));
    let config =
        driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (COUNT, 1, 1), shared_mem_bytes: 0 };
    let cudarc = || {
        let output = &mut *output.borrow_mut();
        let launch = || {
            let mut builder = peer.launch_builder(&kernel);
            builder.arg(&mut *output).arg(&input).arg(&FACTOR).arg(&COUNT);
            // SAFETY: as in `Lane::launch`.
            unsafe { builder.launch(config) }?;
            Ok(())
        };
        host_time(launch, || peer.synchronize())
    };

    let sides =
        vec![Side::new("cuguard", ours), Side::new("raw", raw), Side::new("cudarc", cudarc)];
    race(bench, ROUNDS, sides, |side| {
        if side.name != "cudarc" {
            return check_lanes(&lanes, side, &probes);
        }
        (side.sample)()?;
        let written = peer.clone_dtoh(&*output.borrow())?;
        peer.synchronize()?;
        probes.check_host(&written)
    })
}

/// The seconds from the first thread's start to the last one's end, over the calls that each made.
fn time_threads(
    lanes: &mut [Lane],
    enter: impl Fn() -> Result + Sync,
    launch: impl Fn(&mut Lane) -> Result + Sync,
) -> Result<f64> {
    // A set time starts the threads closer together than a barrier, and cannot hang if one fails.
    let go = Instant::now() + Duration::from_millis(5);
    let run = |lane: &mut Lane| -> Result<_> {
        enter()?;
        launch(lane)?;
        while Instant::now() < go {
            spin_loop();
        }
        let start = Instant::now();
        (0..BATCH).try_for_each(|_| launch(lane))?;
        Ok((start, Instant::now()))
    };
    let spans = thread::scope(|scope| {
        let threads: Vec<_> = lanes.iter_mut().map(|lane| scope.spawn(|| run(lane))).collect();
        threads.into_iter().map(|it| it.join().map_err(|_| "panicked")?).collect::<Result<Vec<_>>>()
    })?;
    lanes.iter().try_for_each(|lane| lane.stream.synchronize())?;
    let (start, end) = spans.iter().fold(spans[0], |all, it| (all.0.min(it.0), all.1.max(it.1)));
    Ok(per_call(end - start, BATCH))
}

pub fn launch_from_threads(bench: &Bench) -> Result<Vec<Outcome>> {
    let ((gain, values, probes), raw) = (gain(bench)?, &bench.raw);
    let lanes = RefCell::new((0..8).map(|_| Lane::new(bench, values)).collect::<Result<Vec<_>>>()?);
    let context = bench.context.as_raw() as Handle;
    // SAFETY: the context outlives the threads.
    let enter = || unsafe { call!(raw, cuCtxSetCurrent(context)) };
    let ours = || time_threads(&mut lanes.borrow_mut(), || Ok(()), |lane| lane.launch(&gain));
    let bare = || time_threads(&mut lanes.borrow_mut(), enter, |lane| lane.launch_raw(raw, &gain));
    let sides = vec![Side::new("cuguard", ours), Side::new("raw", bare)];
    race(bench, 72, sides, |side| check_lanes(&lanes, side, &probes))
}

pub fn fft(bench: &Bench) -> Result<Vec<Outcome>> {
    const POINTS: usize = 1024;
    let (stream, signal) = (&bench.stream, bench.input.slice(..POINTS)?);
    let plan = FftPlan::<C32>::builder(&[POINTS]).build(&bench.context)?;
    let ours = || {
        bench.with_output(POINTS, |mut out| {
            host_time(
                || Ok(plan.forward(stream, signal, out.as_mut_slice())?),
                || stream.synchronize(),
            )
        })
    };
    // SAFETY: the stream outlives the plan.
    let raw_plan = unsafe { Plan::new(&bench.raw, &[1, POINTS], handle(stream)) }?;
    let raw = || {
        bench.with_output(POINTS, |out| {
            // SAFETY: both arrays have the plan's length, and are used on this stream only.
            let forward = || unsafe { raw_plan.forward(signal.as_raw(), out.as_raw()) };
            host_time(forward, || stream.synchronize())
        })
    };

    let peer = CudaContext::new(0)?.new_stream()?;
    let peer_plan = CudaFft::plan_1d(POINTS as i32, cufftType::CUFFT_C2C, 1, peer.clone())?;
    let values: Vec<_> =
        bench.data[..POINTS].iter().map(|it| float2 { x: it.re, y: it.im }).collect();
    let (mut input, output) = (peer.clone_htod(&values)?, RefCell::new(peer.alloc_zeros(POINTS)?));
    let cudarc = || {
        let output = &mut *output.borrow_mut();
        let forward = || Ok(peer_plan.exec_c2c(&mut input, output, FftDirection::Forward)?);
        host_time(forward, || peer.synchronize())
    };

    let probes = Probes::transform(&bench.data, &[POINTS], &[0]);
    let sides =
        vec![Side::new("cuguard", ours), Side::new("raw", raw), Side::new("cudarc", cudarc)];
    race(bench, ROUNDS, sides, |side| {
        if side.name != "cudarc" {
            return bench.check::<f32>(side, &probes);
        }
        (side.sample)()?;
        let written: Vec<float2> = peer.clone_dtoh(&*output.borrow())?;
        peer.synchronize()?;
        probes.check_host(&written.iter().flat_map(|it| [it.x, it.y]).collect::<Vec<_>>())
    })
}

pub fn alloc(bench: &Bench) -> Result<Vec<Outcome>> {
    const BYTES: usize = 1 << 20;
    let (stream, peer) = (&bench.stream, CudaContext::new(0)?.new_stream()?);
    let ours = || {
        // SAFETY: nothing reads the memory.
        black_box(unsafe { stream.uninit::<u8>(BYTES) }?);
        Ok(())
    };
    let raw = || {
        let mut address = 0;
        // SAFETY: the memory is freed once, on its own stream.
        unsafe {
            call!(bench.raw, cuMemAllocAsync(&mut address, BYTES, handle(stream)))?;
            call!(bench.raw, cuMemFreeAsync(address, handle(stream)))
        }
    };
    let cudarc = || {
        // SAFETY: nothing reads the memory.
        black_box(unsafe { peer.alloc::<u8>(BYTES) }?);
        Ok(())
    };
    let sides = vec![
        Side::new("cuguard", || host_time(ours, || stream.synchronize())),
        Side::new("raw", || host_time(raw, || stream.synchronize())),
        Side::new("cudarc", || host_time(cudarc, || peer.synchronize())),
    ];
    // There is no output, so success is all there is to check.
    race(bench, ROUNDS, sides, |side| (side.sample)().map(drop))
}

/// Allocates, launches from a buffer that every stream reads, and drops: among 20,000 live buffers
/// on 200 streams, and in a second context among a tenth as many.
pub fn crowded(bench: &Bench) -> Result<Vec<Outcome>> {
    let side = |name, crowd: usize| -> Result<Side> {
        let context = Context::create(0)?;
        let gain = context.load_ptx(PTX)?.function("gain")?;
        let streams: Vec<_> =
            (0..crowd).map(|_| context.new_stream()).collect::<cuguard::Result<_>>()?;
        let live = streams
            .iter()
            .cycle()
            .take(100 * crowd)
            .map(|stream| stream.zeros::<f32>(COUNT as usize));
        let (live, mut turn) = (live.collect::<cuguard::Result<Vec<_>>>()?, 0);
        Ok(Side::new(name, move || {
            let operation = || {
                turn += 1;
                let (stream, config) =
                    (&streams[turn % crowd], LaunchConfig::for_elements(COUNT as usize));
                // SAFETY: the arguments are the kernel's, and it writes all of the new array.
                Ok(unsafe {
                    gain.launch(
                        stream,
                        config,
                        (&mut stream.uninit::<f32>(COUNT as usize)?, &live[0], FACTOR, COUNT),
                    )
                }?)
            };
            host_time(operation, || context.synchronize())
        }))
    };
    race(bench, ROUNDS / 3, vec![side("cuguard", 200)?, side("cuguard-tenth", 20)?], |side| {
        (side.sample)().map(drop)
    })
}
