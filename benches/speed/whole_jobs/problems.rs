//! Each job's sizes and inputs. `benches/whole_jobs.py` has the same full sizes.

use super::host::{self, Values};
use super::problem::{Problem, Widen};
use super::{definitions, vorticity};
use crate::failure::Result;
use cuguard::expr::Expr;
use cuguard::job::Job;
use cuguard::{Complex, Stream};
use fastrand::Rng;

type C32 = Complex<f32>;

#[derive(Clone, Copy)]
pub enum Size {
    Full,
    /// Small enough for the host, and for the simulator.
    Reduced,
}

impl Size {
    pub fn choose<T>(self, full: T, reduced: T) -> T {
        match self {
            Self::Full => full,
            Self::Reduced => reduced,
        }
    }
}

pub type Maker = fn(&Stream, Size) -> Result<Problem>;

pub const PROBLEMS: &[(&str, Maker)] = &[
    ("sense", sense),
    ("ptycho", ptycho),
    #[cfg(feature = "half")]
    ("long_convolution-4096", |stream, size| long_convolution(stream, size, [8, 768, 4096])),
    #[cfg(feature = "half")]
    ("long_convolution-32768", |stream, size| long_convolution(stream, size, [2, 256, 32768])),
    ("filter_bank", filter_bank),
    ("matched", matched),
    ("flow-256", |stream, size| flow(stream, size, 256)),
    ("flow-512", |stream, size| flow(stream, size, 512)),
    ("einsum-matvec", matrix_times_vector),
    ("einsum-beams", beams),
];

/// Seeded, so that a check's verdict does not change from run to run.
pub struct Noise(Rng);

impl Noise {
    pub fn new() -> Self {
        Self(Rng::with_seed(1))
    }

    pub fn array<T>(&mut self, shape: &[usize], mut draw: impl FnMut(&mut Rng) -> T) -> Vec<T> {
        (0..shape.iter().product()).map(|_| draw(&mut self.0)).collect()
    }
}

pub fn real(rng: &mut Rng) -> f32 {
    rng.f32() * 2.0 - 1.0
}

pub fn complex(rng: &mut Rng) -> C32 {
    C32::new(real(rng), real(rng))
}

fn wide<T: Widen>(values: &[T]) -> Values {
    values.iter().map(|it| it.widen()).collect()
}

fn sense(stream: &Stream, size: Size) -> Result<Problem> {
    const WEIGHT: f32 = 0.01;
    let ([coils, side, steps], mut noise) = (size.choose([16, 320, 20], [4, 20, 4]), Noise::new());
    let (shape, gain) = ([coils, side, side], (1.5 / coils as f32).sqrt());
    let maps = noise.array(&shape, |rng| complex(rng) * gain);
    let mask = noise.array(&shape[1..], |rng| f32::from(rng.u8(..3) == 0));
    let mut kspace = noise.array(&shape, complex);
    kspace.iter_mut().zip(mask.iter().cycle()).for_each(|(sample, taken)| *sample *= taken);
    let (a, b, c) = (stream.upload(&maps)?, stream.upload(&mask)?, stream.upload(&kspace)?);
    let problem = Problem::new(
        Job::new(move |maps, mask, kspace| definitions::sense(maps, mask, kspace, steps, WEIGHT)),
        &[&shape, &shape[1..], &shape],
        move |plan, stream| plan.call(stream, (&a, &b, &c)),
        move || {
            vec![host::sense([wide(&maps), wide(&mask), wide(&kspace)], side, steps, WEIGHT.into())]
        },
    );
    Ok(problem.within(1e-4).replayed())
}

fn ptycho(stream: &Stream, size: Size) -> Result<Problem> {
    let ([patches, side, width], mut noise) =
        (size.choose([1024, 128, 1024], [20, 16, 40]), Noise::new());
    // These are divided by, so they stay away from 0.
    let mut near_one = |shape: &[usize]| noise.array(shape, |rng| 1.0 + 0.5 * complex(rng));
    let (shape, image, probe) =
        ([patches, side, side], near_one(&[width, width]), near_one(&[side, side]));
    let waves = noise.array(&shape, complex);
    let amplitudes = noise.array(&shape, |rng| side as f32 * (0.5 + rng.f32()));
    let corners = noise
        .array(&[patches], |rng| rng.usize(..=width - side) * width + rng.usize(..=width - side));
    let patch =
        |corner| (0..side * side).map(move |at| (corner + at / side * width + at % side) as i32);
    let index = Vec::from_iter(corners.into_iter().flat_map(patch));
    let (a, b, c) = (stream.upload(&image)?, stream.upload(&probe)?, stream.upload(&waves)?);
    let (d, e) = (stream.upload(&amplitudes)?, stream.upload(&index)?);
    Ok(Problem::new(
        Job::new(definitions::ptycho),
        &[&[width * width], &shape[1..], &shape, &shape, &shape],
        move |plan, stream| plan.call(stream, (&a, &b, &c, &d, &e)),
        move || {
            host::ptycho(
                [wide(&image), wide(&probe), wide(&waves), wide(&amplitudes)],
                &index,
                side,
            )
        },
    )
    .within(1e-4))
}

#[cfg(feature = "half")]
fn long_convolution(stream: &Stream, size: Size, full: [usize; 3]) -> Result<Problem> {
    let (shape, mut noise) = (size.choose(full, [2, 3, 128]), Noise::new());
    let u = noise.array(&shape, |rng| cuguard::half::bf16::from_f32(real(rng)));
    let kernel = noise.array(&shape[1..], real);
    let (a, b) = (stream.upload(&u)?, stream.upload(&kernel)?);
    let problem = Problem::new(
        Job::new(definitions::long_convolution),
        &[&shape, &shape[1..]],
        move |plan, stream| plan.call(stream, (&a, &b)),
        move || vec![host::long_convolution(&wide(&u), &wide(&kernel), shape[2])],
    );
    // The result is rounded to 8 bits.
    Ok(problem.within(4e-3))
}

fn filter_bank(stream: &Stream, size: Size) -> Result<Problem> {
    const TAPS: usize = 8;
    let ([averaged, channels], mut noise) = (size.choose([1024, 4096], [20, 32]), Noise::new());
    let shape = [16 * averaged + TAPS - 1, channels];
    let samples = noise.array(&shape, |rng| Complex::new(rng.i8(..), rng.i8(..)));
    let window = noise.array(&[TAPS, channels], real);
    let (a, b) = (stream.upload(&samples)?, stream.upload(&window)?);
    Ok(Problem::new(
        Job::new(definitions::filter_bank),
        &[&shape, &[TAPS, channels]],
        move |plan, stream| plan.call(stream, (&a, &b)),
        move || vec![host::filter_bank(&wide(&samples), &wide(&window), channels)],
    ))
}

fn matched(stream: &Stream, size: Size) -> Result<Problem> {
    let ([templates, len], mut noise) = (size.choose([256, 1 << 20], [3, 1024]), Noise::new());
    let shape = [templates, len / 2 + 1];
    let (series, bank) = (noise.array(&[len], real), noise.array(&shape, complex));
    let (a, b) = (stream.upload(&series)?, stream.upload(&bank)?);
    Ok(Problem::new(
        Job::new(definitions::matched),
        &[&[len], &shape],
        move |plan, stream| plan.call(stream, (&a, &b)),
        move || host::matched(&wide(&series), &wide(&bank)),
    ))
}

fn flow(stream: &Stream, size: Size, full_side: usize) -> Result<Problem> {
    let [side, steps] = size.choose([full_side, 1000], [16, 3]);
    let w = vorticity::smoothed(&wide(&Noise::new().array(&[side, side], real)), side);
    let (slopes, weights) = (vorticity::slopes(side), vorticity::weights(side));
    let (a, b, c) =
        (stream.upload(&w)?, stream.upload(&slopes)?, stream.upload(&weights.concat())?);
    let modes = [side, side / 2 + 1];
    let problem = Problem::new(
        Job::new(move |w, slopes, weights: Expr<f64>| {
            definitions::flow(w, slopes, weights.unstack(0), steps)
        }),
        &[&modes, &[4, side, modes[1]], &[6, side, modes[1]]],
        move |plan, stream| plan.call(stream, (&a, &b, &c)),
        move || vec![host::flow(&w, &slopes, &weights, side, steps)],
    );
    Ok(problem.within(1e-11).replayed())
}

/// `einsum("bij,bj->bi")`
fn matrix_times_vector(stream: &Stream, size: Size) -> Result<Problem> {
    let (shape, mut noise) = ([size.choose(1 << 16, 5), 16, 16], Noise::new());
    let (matrices, vectors) = (noise.array(&shape, complex), noise.array(&shape[..2], complex));
    let (a, b) = (stream.upload(&matrices)?, stream.upload(&vectors)?);
    Ok(Problem::new(
        Job::new(|matrix: Expr<C32>, vector: Expr<C32>| (matrix * vector.insert_axis(1)).sum(-1)),
        &[&shape, &shape[..2]],
        move |plan, stream| plan.call(stream, (&a, &b)),
        move || vec![host::matrix_times_vector(&wide(&matrices), &wide(&vectors), shape[1])],
    ))
}

/// `einsum("bc,ctf->btf")`
fn beams(stream: &Stream, size: Size) -> Result<Problem> {
    let (shape, mut noise) = (size.choose([32, 512, 512], [32, 5, 8]), Noise::new());
    let (weights, samples) = (noise.array(&[8, shape[0]], complex), noise.array(&shape, complex));
    let (a, b) = (stream.upload(&weights)?, stream.upload(&samples)?);
    Ok(Problem::new(
        Job::new(|weights: Expr<C32>, samples: Expr<C32>| {
            (weights.insert_axis(-1).insert_axis(-1) * samples).sum(1)
        }),
        &[&[8, shape[0]], &shape],
        move |plan, stream| plan.call(stream, (&a, &b)),
        move || vec![host::beams(&wide(&weights), &wide(&samples), shape[0])],
    ))
}
