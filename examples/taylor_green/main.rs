//! A pseudo-spectral Navier-Stokes solver for the Taylor-Green vortex, run once on a stream and
//! once by replaying its time step as a graph.

#[path = "../common/mod.rs"]
mod common;

use cuguard::fft::{FftPlan, Real};
use cuguard::{Complex, DeviceBuffer, LaunchConfig, Program, Result, Stream};
use std::f64::consts::TAU;
use std::process::ExitCode;

static KERNELS: Program = Program::from_ptx(include_str!("kernels.ptx"));

const N: usize = 32;
const POINTS: usize = N * N * N;
const MODES: usize = N * N * (N / 2 + 1);
const VISCOSITY: f64 = 0.000625;
const DT: f64 = 0.01;
const STEPS: usize = 10;
/// The energy and enstrophy that spectralDNS publishes for these settings.
const PUBLISHED: [f64; 2] = [0.124953117517, 0.375249930801];

type Spectrum = DeviceBuffer<Complex<f64>>;

struct Solver {
    vector_plan: FftPlan<Real<f64>>,
    /// Transforms the velocity and its curl as one batch of six.
    both_plan: FftPlan<Real<f64>>,
    velocity: Spectrum,
    /// The velocity at the start of the step, and where the next slope is taken.
    start: Spectrum,
    trial: Spectrum,
    both: DeviceBuffer<f64>,
    both_spectrum: Spectrum,
    product: DeviceBuffer<f64>,
    product_spectrum: Spectrum,
}

impl Solver {
    fn new(stream: &Stream) -> Result<Self> {
        let plan = |components| {
            FftPlan::builder(&[components, N, N, N]).axes(&[1, 2, 3]).build(stream.context())
        };
        Ok(Self {
            vector_plan: plan(3)?,
            both_plan: plan(6)?,
            velocity: stream.zeros(3 * MODES)?,
            start: stream.zeros(3 * MODES)?,
            trial: stream.zeros(3 * MODES)?,
            both: stream.zeros(6 * POINTS)?,
            both_spectrum: stream.zeros(6 * MODES)?,
            product: stream.zeros(3 * POINTS)?,
            product_spectrum: stream.zeros(3 * MODES)?,
        })
    }

    fn reset(&mut self, stream: &Stream) -> Result<()> {
        let mut field = vec![0.0; 3 * POINTS];
        for i in 0..POINTS {
            let [x, y, z] =
                [i / N / N, i / N % N, i % N].map(|index| index as f64 * TAU / N as f64);
            field[i] = x.sin() * y.cos() * z.cos();
            field[POINTS + i] = -x.cos() * y.sin() * z.cos();
        }
        self.vector_plan.forward(stream, &stream.upload(&field)?, &mut self.velocity)
    }

    /// Fills `both` with the trial velocity and its curl on the grid.
    fn evaluate_trial(&mut self, stream: &Stream) -> Result<()> {
        let args = (&self.trial, &mut self.both_spectrum, N);
        // SAFETY: the buffers have three and six components of `MODES`.
        unsafe { KERNELS.launch("vortex_curl", stream, LaunchConfig::for_elements(MODES), args) }?;
        self.both_plan.inverse(stream, &mut self.both_spectrum, &mut self.both)
    }

    /// One step of the classical Runge-Kutta method.
    fn step(&mut self, stream: &Stream) -> Result<()> {
        stream.copy(&self.velocity, &mut self.start)?;
        stream.copy(&self.velocity, &mut self.trial)?;
        for (weight, reach) in
            [(DT / 6.0, DT / 2.0), (DT / 3.0, DT / 2.0), (DT / 3.0, DT), (DT / 6.0, 0.0)]
        {
            self.evaluate_trial(stream)?;
            let args = (&self.both, &mut self.product, POINTS);
            // SAFETY: the buffers have six and three components of `POINTS`.
            unsafe {
                KERNELS.launch("vortex_cross", stream, LaunchConfig::for_elements(POINTS), args)
            }?;
            self.vector_plan.forward(stream, &self.product, &mut self.product_spectrum)?;

            let Self { product_spectrum, start, trial, velocity, .. } = self;
            let args = (&*product_spectrum, &*start, trial, velocity, N, VISCOSITY, weight, reach);
            // SAFETY: all four buffers have three components of `MODES`.
            unsafe {
                KERNELS.launch("vortex_stage", stream, LaunchConfig::for_elements(MODES), args)
            }?;
        }
        Ok(())
    }

    fn energy_and_enstrophy(&mut self, stream: &Stream) -> Result<[f64; 2]> {
        stream.copy(&self.velocity, &mut self.trial)?;
        self.evaluate_trial(stream)?;
        let both = stream.download(&self.both)?;
        let half_mean_square = |field: &[f64]| {
            field.iter().map(|value| value * value).sum::<f64>() / (2 * POINTS) as f64
        };
        Ok([&both[..3 * POINTS], &both[3 * POINTS..]].map(half_mean_square))
    }
}

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> common::Result {
    let context = common::open_context()?;
    println!("device: {}", context.device().name()?);
    let stream = context.new_stream()?;
    let mut solver = Solver::new(&stream)?;

    solver.reset(&stream)?;
    (0..STEPS).try_for_each(|_| solver.step(&stream))?;
    let direct = solver.energy_and_enstrophy(&stream)?;

    // The graph works on the solver's own buffers, which stay usable between replays.
    let step = context.record(|stream| solver.step(stream))?;
    solver.reset(&stream)?;
    (0..STEPS).try_for_each(|_| step.replay(&stream))?;
    let replayed = solver.energy_and_enstrophy(&stream)?;

    for (name, [energy, enstrophy]) in
        [("stream", direct), ("graph", replayed), ("published", PUBLISHED)]
    {
        println!("{name:9}  energy {energy:.12}  enstrophy {enstrophy:.12}");
    }
    let published = |values: [f64; 2]| {
        values.iter().zip(PUBLISHED).all(|(ours, theirs)| (ours - theirs).abs() <= 1e-9)
    };
    if !(published(direct) && published(replayed)) {
        return Err("the results are more than 1e-9 from the published ones".into());
    }
    if direct != replayed {
        return Err(format!("the stream gave {direct:?} but the graph gave {replayed:?}").into());
    }
    Ok(())
}
