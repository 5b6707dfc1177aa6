//! The reciprocal-space energy of charges in a periodic unit cube, by smooth particle-mesh Ewald.

use cuguard::expr::{Expr, Map, Reduce, position};
use cuguard::fft::{FftPlan, Real};
use cuguard::{Complex, LaunchConfig, Program, Result, Source, Stream};
use std::f64::consts::{PI, TAU};

pub const SPREAD: &str = include_str!("spread.cu");
const ORDER: usize = 6;
/// The spline's values at 1 to 5.
const SPLINE: [f64; ORDER - 1] =
    [1.0 / 120.0, 26.0 / 120.0, 66.0 / 120.0, 26.0 / 120.0, 1.0 / 120.0];
const SIDE: usize = 32;
/// The inverse of the width of the Gaussians that screen the charges.
const ALPHA: f64 = 5.0;

/// Three coordinates, and a charge.
pub type Particle = [f64; 4];

/// A neutral set that is spread all over the cube.
pub fn particles() -> Vec<Particle> {
    let particle = |index: u32| {
        let [x, y, z] = [2f64, 3.0, 5.0].map(|it| (it.sqrt() * f64::from(index * index)).fract());
        [x, y, z, if index.is_multiple_of(2) { 1.0 } else { -1.0 }]
    };
    (0..40).map(particle).collect()
}

/// `kernel` is the text of [`SPREAD`].
pub fn energy_by_mesh(stream: &Stream, particles: &[Particle], kernel: &str) -> Result<f64> {
    let program = Program::new(Source::new("spread.cu", kernel).define("ORDER", ORDER));
    let (count, particles) = (particles.len(), stream.upload(particles)?);
    let mut grid = stream.zeros::<f64>(SIDE * SIDE * SIDE)?;
    let arguments = (&particles, count, &mut grid, SIDE as i32);
    // SAFETY: the kernel reads `count` particles, and wraps every index into the grid.
    unsafe { program.launch("spread", stream, LaunchConfig::for_elements(count), arguments) }?;

    let term = Map::new(|structure: Expr<Complex<f64>>| {
        let m =
            [0, 1, 2].map(|axis| position(axis).min(SIDE as i64 - position(axis)).cast::<f64>());
        let m2 = m[0] * m[0] + m[1] * m[1] + m[2] * m[2];
        let [x, y, z] = m.map(smoothing);
        // A real transform keeps one of each pair of opposite frequencies.
        let copies = (position(2) % (SIDE as i64 / 2)).eq(0).select::<f64>(1.0, 2.0);
        let weight = copies * (-(PI / ALPHA).powi(2) * m2).exp() / (TAU * m2 * (x * y * z).powi(2));
        m2.eq(0.0).select::<f64>(0.0, weight * structure.norm_sqr())
    });
    let plan =
        FftPlan::<Real<f64>>::builder(&[SIDE; 3]).build_forward(stream.context(), (), &term)?;
    let (mut terms, mut sum) = (stream.zeros(plan.output_len())?, stream.zeros(1)?);
    plan.run(stream, (&grid, ()), &mut terms)?;
    Reduce::sum(|term: Expr<f64>| term).run(stream, &terms, &mut sum)?;
    Ok(stream.download(&sum)?[0])
}

/// What spreading multiplies a frequency by along one axis.
fn smoothing(frequency: Expr<f64>) -> Expr<f64> {
    let cosine = (frequency * (TAU / SIDE as f64)).cos();
    SPLINE[2] + 2.0 * SPLINE[1] * cosine + 2.0 * SPLINE[0] * (2.0 * cosine * cosine - 1.0)
}

/// Ewald's own sum, over every wave vector that matters.
pub fn energy_directly(particles: &[Particle]) -> f64 {
    let range = || (-10..=10).map(f64::from);
    let waves = range().flat_map(|x| range().flat_map(move |y| range().map(move |z| [x, y, z])));
    let term = |m: [f64; 3]| {
        let phase = |it: &Particle| TAU * (m[0] * it[0] + m[1] * it[1] + m[2] * it[2]);
        let structure: Complex<f64> =
            particles.iter().map(|it| Complex::from_polar(it[3], phase(it))).sum();
        let m2: f64 = m.iter().map(|it| it * it).sum();
        (-(PI / ALPHA).powi(2) * m2).exp() / (TAU * m2) * structure.norm_sqr()
    };
    waves.filter(|&m| m != [0.0; 3]).map(term).sum()
}
