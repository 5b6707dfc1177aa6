//! The arithmetic, in f64 on packed row-major batches.

use std::sync::Arc;

use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

/// A forward transform for each axis.
pub struct Axes(Vec<Arc<dyn Fft<f64>>>);

fn conjugate(data: &mut [Complex64]) {
    data.iter_mut().for_each(|value| value.im = -value.im);
}

/// Transforms each of `axes`, the last of which has a step of `step` elements.
fn forward(axes: &[Arc<dyn Fft<f64>>], data: &mut [Complex64], mut step: usize) {
    for fft in axes.iter().rev() {
        let len = fft.len();
        if step == 1 {
            fft.process(data);
        } else {
            let at = |i: usize| i / (len * step) * len * step + i % len * step + i / len % step;
            let mut lines: Vec<_> = (0..data.len()).map(|i| data[at(i)]).collect();
            fft.process(&mut lines);
            lines.into_iter().enumerate().for_each(|(i, value)| data[at(i)] = value);
        }
        step *= len;
    }
}

impl Axes {
    pub fn new(dims: &[usize]) -> Axes {
        let mut planner = FftPlanner::new();
        Axes(dims.iter().map(|&len| planner.plan_fft_forward(len)).collect())
    }

    fn row(&self) -> usize {
        self.0[self.0.len() - 1].len()
    }

    /// The transform whose input and output are each complex or not.
    pub fn between(
        &self,
        complex: [bool; 2],
        data: Vec<Complex64>,
        inverse: bool,
    ) -> Vec<Complex64> {
        match complex {
            [false, _] => self.real_to_complex(data),
            [_, false] => self.complex_to_real(data),
            _ => self.complex(data, inverse),
        }
    }

    fn complex(&self, mut data: Vec<Complex64>, inverse: bool) -> Vec<Complex64> {
        if inverse {
            conjugate(&mut data);
        }
        forward(&self.0, &mut data, 1);
        if inverse {
            conjugate(&mut data);
        }
        data
    }

    fn real_to_complex(&self, data: Vec<Complex64>) -> Vec<Complex64> {
        let (full, row) = (self.complex(data, false), self.row());
        full.chunks(row).flat_map(|line| &line[..row / 2 + 1]).copied().collect()
    }

    fn complex_to_real(&self, mut data: Vec<Complex64>) -> Vec<Complex64> {
        let (outer, last) = self.0.split_at(self.0.len() - 1);
        let (row, half) = (self.row(), self.row() / 2 + 1);
        conjugate(&mut data);
        forward(outer, &mut data, half);
        let mirrored = data.chunks(half).flat_map(|line| {
            (0..row).map(move |k| if k < half { line[k] } else { line[row - k].conj() })
        });
        let mut full: Vec<_> = mirrored.collect();
        forward(last, &mut full, 1);
        // Only input that is not Hermitian leaves an imaginary part. NumPy drops it; cuFFT may not.
        full.iter().map(|value| (value.re + value.im).into()).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    #[test]
    fn real_transforms_match_the_definition() {
        let axes = Axes::new(&[3, 5]);
        let signal: Vec<_> = (0..30).map(|i| Complex64::from(f64::from(i * i % 7))).collect();
        let spectrum = axes.real_to_complex(signal.clone());
        let phase = |i: usize| -TAU * ((i / 5) as f64 / 3.0 + (i % 5 * 2) as f64 / 5.0);
        let bin: Complex64 = (0..15).map(|i| signal[15 + i] * Complex64::cis(phase(i))).sum();
        assert!((spectrum[9 + 3 + 2] - bin).norm() < 1e-9);
        let back = axes.complex_to_real(spectrum);
        assert!(back.iter().zip(&signal).all(|(a, b)| (a / 15.0 - b).norm() < 1e-9));
    }

    #[test]
    fn an_imaginary_mean_is_not_ignored() {
        let back = Axes::new(&[2]).complex_to_real(vec![Complex64::I, Complex64::ZERO]);
        assert!(back[0].re.abs() > 0.5);
    }
}
