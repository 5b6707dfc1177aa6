//! A pseudo-spectral Navier-Stokes solver for the Taylor-Green vortex, run once on a stream and
//! once by replaying its time step as a graph.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it finds the simulator where there is no GPU")]
mod common;

use cuguard::bytemuck::Pod;
use cuguard::expr::{Expr, InPlace, Map, Reduce, View, ViewMut, position};
use cuguard::fft::{FftPlan, Real};
use cuguard::{Complex, DeviceBuffer, Result, Stream};
use std::array::from_fn;
use std::f64::consts::TAU;
use std::ops::{Mul, Sub};
use std::process::ExitCode;

const N: usize = 32;
const GRID: [usize; 3] = [N; 3];
const WAVES: [usize; 3] = [N, N, N / 2 + 1];
const POINTS: usize = N * N * N;
const MODES: usize = N * N * WAVES[2];
const VISCOSITY: f64 = 0.000625;
const DT: f64 = 0.01;
const STEPS: usize = 10;
/// The energy and enstrophy that spectralDNS publishes for these settings.
const PUBLISHED: [f64; 2] = [0.124953117517, 0.375249930801];

type C64 = Complex<f64>;
type Vector<T> = [Expr<T>; 3];
type Spectrum = DeviceBuffer<C64>;

/// A field is its components one after another, and each of them is an argument of its own.
fn read<'a, T: Pod, const K: usize>(
    field: &'a DeviceBuffer<T>,
    shape: &[usize],
) -> Result<[View<'a, T>; K]> {
    let parts = field.as_slice().chunks(field.len() / K)?.map(|part| View::new(part, shape));
    Ok(parts.collect::<Result<Vec<_>>>()?.try_into().expect("there are K parts"))
}

fn write<'a, T: Pod, const K: usize>(
    field: &'a mut DeviceBuffer<T>,
    shape: &[usize],
) -> Result<[ViewMut<'a, T>; K]> {
    let len = field.len() / K;
    let parts = field.as_mut_slice().chunks_mut(len)?.map(|part| ViewMut::new(part, shape));
    Ok(parts.collect::<Result<Vec<_>>>()?.try_into().expect("there are K parts"))
}

fn wave_vector() -> Vector<f64> {
    let n = N as i64;
    from_fn(|axis| {
        position(axis).le(n / 2).select::<i64>(position(axis), position(axis) - n).cast()
    })
}

fn cross<A: Copy + Mul<B, Output = B>, B: Copy + Sub<Output = B>>(a: [A; 3], b: [B; 3]) -> [B; 3] {
    from_fn(|c| a[(c + 1) % 3] * b[(c + 2) % 3] - a[(c + 2) % 3] * b[(c + 1) % 3])
}

fn vortex() -> Vector<f64> {
    let [x, y, z] = from_fn(|axis| position(axis).cast::<f64>() * (TAU / N as f64));
    [x.sin() * y.cos() * z.cos(), -x.cos() * y.sin() * z.cos(), 0.0.into()]
}

/// The velocity, and then its curl, `i k × u`.
fn with_curl(u: Vector<C64>) -> [Expr<C64>; 6] {
    let curl = cross(wave_vector(), u).map(|part| part * C64::I);
    from_fn(|c| if c < 3 { u[c] } else { curl[c - 3] })
}

/// One Runge-Kutta stage. The slope is the product, dealiased and with its divergence removed, less
/// the viscous term. `sum` gains `weight` times that, and `trial` becomes `start` plus `reach` times it.
fn stage(
    [product, start]: [Vector<C64>; 2],
    [sum, trial]: [Vector<C64>; 2],
    [weight, reach]: [Expr<f64>; 2],
) -> [Vector<C64>; 2] {
    let k = wave_vector();
    let k2 = k[0] * k[0] + k[1] * k[1] + k[2] * k[2];
    let kept = (3.0 * k[0].abs().max(k[1].abs()).max(k[2].abs())).lt(N as f64).cast::<f64>();
    let divergence = (k[0] * product[0] + k[1] * product[1] + k[2] * product[2]) / k2.max(1.0);
    let slope: Vector<C64> =
        from_fn(|c| kept * (product[c] - k[c] * divergence) - VISCOSITY * k2 * trial[c]);
    [from_fn(|c| sum[c] + weight * slope[c]), from_fn(|c| start[c] + reach * slope[c])]
}

type Pair = [[C64; 3]; 2];

struct Solver {
    with_curl: Map<[C64; 3], [C64; 6]>,
    cross: Map<[f64; 6], [f64; 3]>,
    stage: Map<(Pair, Pair, [f64; 2]), Pair>,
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
            with_curl: Map::new(with_curl),
            cross: Map::new(|[u, v, w, x, y, z]: [Expr<f64>; 6]| cross([u, v, w], [x, y, z])),
            stage: Map::new(stage),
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
        Map::new(vortex).run(stream, (), write(&mut self.product, &GRID)?)?;
        self.vector_plan.forward(stream, &self.product, &mut self.velocity)
    }

    /// Fills `both` with the trial velocity and its curl on the grid.
    fn evaluate_trial(&mut self, stream: &Stream) -> Result<()> {
        self.with_curl.run(
            stream,
            read(&self.trial, &WAVES)?,
            write(&mut self.both_spectrum, &WAVES)?,
        )?;
        self.both_plan.inverse(stream, &mut self.both_spectrum, &mut self.both)
    }

    /// One step of the classical Runge-Kutta method.
    fn step(&mut self, stream: &Stream) -> Result<()> {
        stream.copy(&self.velocity, &mut self.start)?;
        stream.copy(&self.velocity, &mut self.trial)?;
        for weights in [[DT / 6.0, DT / 2.0], [DT / 3.0, DT / 2.0], [DT / 3.0, DT], [DT / 6.0, 0.0]]
        {
            self.evaluate_trial(stream)?;
            self.cross.run(stream, read(&self.both, &GRID)?, write(&mut self.product, &GRID)?)?;
            self.vector_plan.forward(stream, &self.product, &mut self.product_spectrum)?;

            let given = [read(&self.product_spectrum, &WAVES)?, read(&self.start, &WAVES)?];
            let updated = [write(&mut self.velocity, &WAVES)?, write(&mut self.trial, &WAVES)?];
            let so_far = [[0, 1, 2].map(InPlace), [3, 4, 5].map(InPlace)];
            self.stage.run(stream, (given, so_far, weights), updated)?;
        }
        Ok(())
    }

    fn energy_and_enstrophy(&mut self, stream: &Stream) -> Result<[f64; 2]> {
        stream.copy(&self.velocity, &mut self.trial)?;
        self.evaluate_trial(stream)?;
        let (half_square, mut means) =
            (|value: Expr<f64>| value * value / (2 * POINTS) as f64, stream.zeros(2)?);
        Reduce::sum(half_square).axes(&[1]).run(
            stream,
            View::new(&self.both, &[2, 3 * POINTS])?,
            &mut means,
        )?;
        stream.download(&means).map(|means| [means[0], means[1]])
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
