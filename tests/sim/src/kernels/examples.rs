//! Twins of the kernels in `examples/`, whose sources say what each one does.

use std::f32::consts::PI;

use rustfft::num_complex::{Complex32, Complex64};

use super::{Fault, Kernel, Launch};

pub fn find(name: &str) -> Option<Kernel> {
    Some(match name {
        "spectrogram_window" => Kernel { params: &[8; 6], run: spectrogram_window },
        "spectrogram_power" => Kernel { params: &[8; 3], run: spectrogram_power },
        "vortex_curl" => Kernel { params: &[8; 3], run: vortex_curl },
        "vortex_cross" => Kernel { params: &[8; 3], run: vortex_cross },
        "vortex_stage" => Kernel { params: &[8; 8], run: vortex_stage },
        _ => return None,
    })
}

/// How many of `count` elements get a thread.
fn covered(launch: &Launch, count: usize) -> usize {
    launch.threads().min(count as u64) as usize
}

fn spectrogram_window(launch: &mut Launch) -> Result<(), Fault> {
    let samples = launch.read::<f32>(launch.arg(0), launch.arg(1))?;
    let [count, frame, hop] = [3, 4, 5].map(|index| launch.arg::<usize>(index));
    let window: Vec<_> = (0..frame).map(|i| (PI * i as f32 / frame as f32).sin().powi(2)).collect();
    let windowed = |i| {
        samples.get(i / frame * hop + i % frame).map_or(0.0, |sample| sample * window[i % frame])
    };
    let frames: Vec<f32> = (0..covered(launch, count)).map(windowed).collect();
    launch.write(launch.arg(2), &frames)
}

fn spectrogram_power(launch: &mut Launch) -> Result<(), Fault> {
    let spectrum = launch.read::<Complex32>(launch.arg(0), covered(launch, launch.arg(2)))?;
    launch.write(launch.arg(1), &spectrum.iter().map(Complex32::norm_sqr).collect::<Vec<_>>())
}

fn mode_count(n: usize) -> usize {
    n * n * (n / 2 + 1)
}

fn wave_vector(mode: usize, n: usize) -> [f64; 3] {
    let half = n / 2 + 1;
    [mode / half / n, mode / half % n, mode % half]
        .map(|index| index as f64 - if index <= n / 2 { 0.0 } else { n as f64 })
}

/// Each component of a cross product, with the two that make it.
const CYCLES: [[usize; 3]; 3] = [[0, 1, 2], [1, 2, 0], [2, 0, 1]];

fn vortex_curl(launch: &mut Launch) -> Result<(), Fault> {
    let (n, modes) = (launch.arg(2), mode_count(launch.arg(2)));
    let u = launch.read::<Complex64>(launch.arg(0), 3 * modes)?;
    let mut both = vec![Complex64::ZERO; 6 * modes];
    for i in 0..covered(launch, modes) {
        let k = wave_vector(i, n);
        for [c, a, b] in CYCLES {
            both[c * modes + i] = u[c * modes + i];
            both[(3 + c) * modes + i] =
                Complex64::I * (k[a] * u[b * modes + i] - k[b] * u[a * modes + i]);
        }
    }
    launch.write(launch.arg(1), &both)
}

fn vortex_cross(launch: &mut Launch) -> Result<(), Fault> {
    let points: usize = launch.arg(2);
    let both = launch.read::<f64>(launch.arg(0), 6 * points)?;
    let (u, curl) = both.split_at(3 * points);
    let mut product = vec![0.0; 3 * points];
    for i in 0..covered(launch, points) {
        for [c, a, b] in CYCLES.map(|cycle| cycle.map(|component| component * points + i)) {
            product[c] = u[a] * curl[b] - u[b] * curl[a];
        }
    }
    launch.write(launch.arg(1), &product)
}

fn vortex_stage(launch: &mut Launch) -> Result<(), Fault> {
    let (n, modes) = (launch.arg(4), mode_count(launch.arg(4)));
    let [viscosity, weight, reach] = [5, 6, 7].map(|index| launch.arg::<f64>(index));
    let mut field = |index| launch.read::<Complex64>(launch.arg(index), 3 * modes);
    let (product, start, mut trial, mut sum) = (field(0)?, field(1)?, field(2)?, field(3)?);
    for i in 0..covered(launch, modes) {
        let k = wave_vector(i, n);
        let k2: f64 = k.iter().map(|k| k * k).sum();
        let kept = f64::from(k.iter().all(|k| 3.0 * k.abs() < n as f64));
        let divergence: Complex64 = (0..3).map(|c| k[c] * product[c * modes + i]).sum();
        for (at, k) in (i..).step_by(modes).zip(k) {
            let slope =
                kept * (product[at] - k / k2.max(1.0) * divergence) - viscosity * k2 * trial[at];
            sum[at] += weight * slope;
            trial[at] = start[at] + reach * slope;
        }
    }
    launch.write(launch.arg(2), &trial)?;
    launch.write(launch.arg(3), &sum)
}
