//! The inputs of `flow`: a smooth vorticity, and the weights that advance it. It is too tame to be chaotic.

use cuguard_reference::{C64, forward};

const VISCOSITY: f64 = 1e-3;
const DT: f64 = 1e-3;

/// The wave vector of each element of a square's half spectrum.
fn waves(side: usize) -> impl Iterator<Item = [f64; 2]> {
    let signed = move |k: usize| k as f64 - if 2 * k < side { 0.0 } else { side as f64 };
    (0..side).flat_map(move |row| (0..=side / 2).map(move |column| [signed(row), column as f64]))
}

/// 0 for the modes that a product would alias, and otherwise 1.
fn kept([x, y]: [f64; 2], side: usize) -> f64 {
    (3.0 * x.abs().max(y) < side as f64).into()
}

/// The half spectrum of `noise`, with only its long waves, at a size of about 1 on the grid.
pub fn smoothed(noise: &[C64], side: usize) -> Vec<C64> {
    let spectrum = forward(noise, &[side, side], &[0, 1], true).into_iter().zip(waves(side));
    spectrum
        .map(|(mode, [x, y])| mode * 0.2 * side as f64 * (-(x * x + y * y) / 32.0).exp())
        .collect()
}

/// What turns the vorticity into the two velocities, and into its two derivatives.
pub fn slopes(side: usize) -> Vec<C64> {
    let slope = |which: usize, [x, y]: [f64; 2]| {
        let square = (x * x + y * y).max(1.0);
        C64::I * [y / square, -x / square, x, y][which] * kept([x, y], side)
    };
    (0..4).flat_map(|which| waves(side).map(move |wave| slope(which, wave))).collect()
}

/// The φ function of exponential integrators, by its series, which is exact for an argument this small.
fn phi(order: u32, z: f64) -> f64 {
    let series = (1..16).rev().fold(1.0, |tail, term| 1.0 + tail * z / f64::from(order + term));
    series / f64::from((1..=order).product::<u32>())
}

/// `e`, `e2`, `q`, `f1`, `f2` and `f3`. The last four also negate and dealias the advection.
pub fn weights(side: usize) -> [Vec<f64>; 6] {
    let of_wave = |[x, y]: [f64; 2]| {
        let (z, step) = (-VISCOSITY * DT * (x * x + y * y), -DT * kept([x, y], side));
        let [first, second, third] = [1, 2, 3].map(|order| step * phi(order, z));
        let q = step / 2.0 * phi(1, z / 2.0);
        let f1 = first - 3.0 * second + 4.0 * third;
        [z.exp(), (z / 2.0).exp(), q, f1, 2.0 * second - 4.0 * third, 4.0 * third - second]
    };
    let all = Vec::from_iter(waves(side).map(of_wave));
    std::array::from_fn(|which| all.iter().map(|it| it[which]).collect())
}
