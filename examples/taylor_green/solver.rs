//! The solver, for any part of the grid.

use cuguard::bytemuck::Pod;
use cuguard::expr::{Expr, InPlace, Map, Reduce, View, ViewMut, position};
use cuguard::{Complex, DeviceBuffer, Result, Stream};
use std::array::from_fn;
use std::f64::consts::TAU;
use std::ops::{Mul, Sub};

pub const N: usize = 32;
const VISCOSITY: f64 = 0.000625;
const DT: f64 = 0.01;
pub const STEPS: usize = 10;

type C64 = Complex<f64>;
type Vector<T> = [Expr<T>; 3];
pub type Spectrum = DeviceBuffer<C64>;

/// The box of the grid, or of its spectrum, that one solver has.
#[derive(Clone, Copy)]
pub struct Part {
    pub offsets: [usize; 3],
    pub shape: [usize; 3],
}

impl Part {
    pub fn len(self) -> usize {
        self.shape.iter().product()
    }

    fn index(self, axis: usize) -> Expr<i64> {
        position(axis) + self.offsets[axis] as i64
    }
}

/// What involves the whole grid.
pub trait Space {
    /// The solver's parts of the grid and of the spectrum.
    fn parts(&self) -> [Part; 2];
    /// Transforms three components.
    fn forward(
        &self,
        stream: &Stream,
        field: &DeviceBuffer<f64>,
        spectrum: &mut Spectrum,
    ) -> Result<()>;
    /// Transforms six components.
    fn inverse(
        &self,
        stream: &Stream,
        spectrum: &mut Spectrum,
        field: &mut DeviceBuffer<f64>,
    ) -> Result<()>;
    /// Adds the other parts' sums to these.
    fn complete(&self, stream: &Stream, sums: &mut DeviceBuffer<f64>) -> Result<()>;
}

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

fn wave_vector(waves: Part) -> Vector<f64> {
    let (n, indices) = (N as i64, from_fn(|axis| waves.index(axis)));
    indices.map(|index| index.le(n / 2).select::<i64>(index, index - n).cast())
}

fn cross<A: Copy + Mul<B, Output = B>, B: Copy + Sub<Output = B>>(a: [A; 3], b: [B; 3]) -> [B; 3] {
    from_fn(|c| a[(c + 1) % 3] * b[(c + 2) % 3] - a[(c + 2) % 3] * b[(c + 1) % 3])
}

fn vortex(grid: Part) -> Vector<f64> {
    let [x, y, z] = from_fn(|axis| grid.index(axis).cast::<f64>() * (TAU / N as f64));
    [x.sin() * y.cos() * z.cos(), -x.cos() * y.sin() * z.cos(), 0.0.into()]
}

/// The velocity, and then its curl, `i k × u`.
fn with_curl(k: Vector<f64>, u: Vector<C64>) -> [Expr<C64>; 6] {
    let curl = cross(k, u).map(|part| part * C64::I);
    from_fn(|c| if c < 3 { u[c] } else { curl[c - 3] })
}

/// One Runge-Kutta stage. The slope is the product, dealiased and with its divergence removed, less
/// the viscous term. `sum` gains `weight` times that, and `trial` becomes `start` plus `reach` times it.
fn stage(
    k: Vector<f64>,
    [product, start]: [Vector<C64>; 2],
    [sum, trial]: [Vector<C64>; 2],
    [weight, reach]: [Expr<f64>; 2],
) -> [Vector<C64>; 2] {
    let k2 = k[0] * k[0] + k[1] * k[1] + k[2] * k[2];
    let kept = (3.0 * k[0].abs().max(k[1].abs()).max(k[2].abs())).lt(N as f64).cast::<f64>();
    let divergence = (k[0] * product[0] + k[1] * product[1] + k[2] * product[2]) / k2.max(1.0);
    let slope: Vector<C64> =
        from_fn(|c| kept * (product[c] - k[c] * divergence) - VISCOSITY * k2 * trial[c]);
    [from_fn(|c| sum[c] + weight * slope[c]), from_fn(|c| start[c] + reach * slope[c])]
}

type Pair = [[C64; 3]; 2];

pub struct Solver<S> {
    space: S,
    grid: Part,
    waves: Part,
    with_curl: Map<[C64; 3], [C64; 6]>,
    cross: Map<[f64; 6], [f64; 3]>,
    stage: Map<(Pair, Pair, [f64; 2]), Pair>,
    velocity: Spectrum,
    /// The velocity at the start of the step, and where the next slope is taken.
    start: Spectrum,
    trial: Spectrum,
    both: DeviceBuffer<f64>,
    both_spectrum: Spectrum,
    product: DeviceBuffer<f64>,
    product_spectrum: Spectrum,
}

impl<S: Space> Solver<S> {
    pub fn new(stream: &Stream, space: S) -> Result<Self> {
        let [grid, waves] = space.parts();
        let (points, modes) = (grid.len(), waves.len());
        Ok(Self {
            space,
            grid,
            waves,
            with_curl: Map::new(|u: Vector<C64>| with_curl(wave_vector(waves), u)),
            cross: Map::new(|[u, v, w, x, y, z]: [Expr<f64>; 6]| cross([u, v, w], [x, y, z])),
            stage: Map::new(
                |given: [Vector<C64>; 2], so_far: [Vector<C64>; 2], weights: [Expr<f64>; 2]| {
                    stage(wave_vector(waves), given, so_far, weights)
                },
            ),
            velocity: stream.zeros(3 * modes)?,
            start: stream.zeros(3 * modes)?,
            trial: stream.zeros(3 * modes)?,
            both: stream.zeros(6 * points)?,
            both_spectrum: stream.zeros(6 * modes)?,
            product: stream.zeros(3 * points)?,
            product_spectrum: stream.zeros(3 * modes)?,
        })
    }

    pub fn reset(&mut self, stream: &Stream) -> Result<()> {
        Map::new(|| vortex(self.grid)).run(
            stream,
            (),
            write(&mut self.product, &self.grid.shape)?,
        )?;
        self.space.forward(stream, &self.product, &mut self.velocity)
    }

    /// The energy and the enstrophy after all the steps from the start.
    pub fn solve(&mut self, stream: &Stream) -> Result<[f64; 2]> {
        self.reset(stream)?;
        (0..STEPS).try_for_each(|_| self.step(stream))?;
        self.energy_and_enstrophy(stream)
    }

    /// Fills `both` with the trial velocity and its curl on the grid.
    fn evaluate_trial(&mut self, stream: &Stream) -> Result<()> {
        self.with_curl.run(
            stream,
            read(&self.trial, &self.waves.shape)?,
            write(&mut self.both_spectrum, &self.waves.shape)?,
        )?;
        self.space.inverse(stream, &mut self.both_spectrum, &mut self.both)
    }

    /// One step of the classical Runge-Kutta method.
    pub fn step(&mut self, stream: &Stream) -> Result<()> {
        stream.copy(&self.velocity, &mut self.start)?;
        stream.copy(&self.velocity, &mut self.trial)?;
        for weights in [[DT / 6.0, DT / 2.0], [DT / 3.0, DT / 2.0], [DT / 3.0, DT], [DT / 6.0, 0.0]]
        {
            self.evaluate_trial(stream)?;
            self.cross.run(
                stream,
                read(&self.both, &self.grid.shape)?,
                write(&mut self.product, &self.grid.shape)?,
            )?;
            self.space.forward(stream, &self.product, &mut self.product_spectrum)?;

            let given = [
                read(&self.product_spectrum, &self.waves.shape)?,
                read(&self.start, &self.waves.shape)?,
            ];
            let updated = [
                write(&mut self.velocity, &self.waves.shape)?,
                write(&mut self.trial, &self.waves.shape)?,
            ];
            let so_far = [[0, 1, 2].map(InPlace), [3, 4, 5].map(InPlace)];
            self.stage.run(stream, (given, so_far, weights), updated)?;
        }
        Ok(())
    }

    pub fn energy_and_enstrophy(&mut self, stream: &Stream) -> Result<[f64; 2]> {
        stream.copy(&self.velocity, &mut self.trial)?;
        self.evaluate_trial(stream)?;
        let (half_square, mut means) =
            (|value: Expr<f64>| value * value / (2 * N * N * N) as f64, stream.zeros(2)?);
        Reduce::sum(half_square).axes(&[1]).run(
            stream,
            View::new(&self.both, &[2, 3 * self.grid.len()])?,
            &mut means,
        )?;
        self.space.complete(stream, &mut means)?;
        stream.download(&means).map(|means| [means[0], means[1]])
    }
}
