//! A filter's random response. It is separable, and so a circular convolution along each axis.

use crate::batch::{Batch, Element};
use crate::reference::{C64, Probes, Sample, Scalar, outer, phases, pick};
use cuguard::Complex;
use rustfft::FftPlanner;

pub struct Response {
    is_real: bool,
    /// By axis.
    spectra: Vec<Vec<C64>>,
    /// The inverse transforms of `spectra`.
    pub impulses: Vec<Vec<C64>>,
}

/// The spectrum of a real signal.
fn hermitian_phases(n: usize) -> Vec<C64> {
    let phases = phases(n);
    (0..n).map(|k| phases[k] * phases[(n - k) % n].conj()).collect()
}

fn impulse(spectrum: &[C64]) -> Vec<C64> {
    let mut values: Vec<_> = spectrum.iter().map(|it| it / spectrum.len() as f64).collect();
    FftPlanner::new().plan_fft_inverse(values.len()).process(&mut values);
    values
}

impl Response {
    pub fn random(batch: &Batch) -> Self {
        let is_real = batch.element == Element::Real32;
        let spectrum = if is_real { hermitian_phases } else { phases };
        let spectra: Vec<_> = batch.lengths.iter().map(|&n| spectrum(n)).collect();
        Self { is_real, impulses: spectra.iter().map(|it| impulse(it)).collect(), spectra }
    }

    /// In the shape of the signal's spectrum, which has half of a real signal's last axis.
    pub fn values<T: Scalar>(&self) -> Vec<Complex<T>> {
        let mut spectra = self.spectra.clone();
        if let Some(last) = spectra.last_mut().filter(|_| self.is_real) {
            last.truncate(last.len() / 2 + 1);
        }
        outer(&spectra)
    }

    /// At every frequency, with the `1/n` of the inverse transform folded in.
    pub fn folded<T: Scalar>(&self) -> Vec<Complex<T>> {
        let fold = |axis: &Vec<C64>| axis.iter().map(|it| it / axis.len() as f64).collect();
        outer(&self.spectra.iter().map(fold).collect::<Vec<_>>())
    }

    /// For the filtered `data` of this shape, whose first axis is the batch.
    pub fn probes(&self, data: &[impl Sample], shape: &[usize]) -> Probes {
        let probes = Probes::separable(data, (shape, shape), |axis, k| match (axis, shape[axis]) {
            (0, _) => pick(k),
            (_, n) => (0..n).map(|j| (j, self.impulses[axis - 1][(k + n - j) % n])).collect(),
        });
        if self.is_real { probes.real_parts() } else { probes }
    }
}
