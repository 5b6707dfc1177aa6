//! The Kaiser-Bessel window that ties a point to the cells around it. Lengths are in cells, and frequencies in turns
//! for each cell.

use num_complex::Complex;
use std::f64::consts::{PI, TAU};

/// Where the error is sampled, and what it may be between those places.
const OFFSETS: usize = 8;
const FREQUENCIES: usize = 16;
const MARGIN: f64 = 1.1;

/// The modified Bessel function of the first kind and order 0.
pub(crate) fn bessel(x: f64) -> f64 {
    let (mut sum, mut term) = (1.0, 1.0);
    for k in 1.. {
        term *= (x / f64::from(2 * k)).powi(2);
        sum += term;
        if term <= sum * f64::EPSILON / 4.0 || !sum.is_finite() {
            break;
        }
    }
    sum
}

/// A point's *taps* are the `width` cells nearest to it. Its *offset* goes from -1 to 1 while those stay the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kaiser {
    pub width: usize,
    /// That of the polynomials which stand for it.
    pub degree: usize,
    /// The cells that it needs for every four modes.
    pub cells_per_four_modes: usize,
}

impl Kaiser {
    pub fn oversampling(self) -> f64 {
        self.cells_per_four_modes as f64 / 4.0
    }

    /// The highest frequency that it serves.
    pub fn band(self) -> f64 {
        0.5 / self.oversampling()
    }

    /// Its spectrum falls to the level of its ripples at about the band's first alias.
    pub fn beta(self) -> f64 {
        PI * ((self.width as f64 * (1.0 - self.band())).powi(2) - 0.7).sqrt()
    }

    /// Its spectrum is this times `exp(s - beta) * (1 - exp(-2s)) / s`, where `s² = beta² - (π * width * frequency)²`.
    pub fn spectrum_scale(self) -> f64 {
        self.width as f64 / 2.0 * self.beta().exp() / bessel(self.beta())
    }

    /// That spectrum over its scale.
    fn falloff(self, frequency: f64) -> f64 {
        let (beta, square) = (self.beta(), (PI * self.width as f64 * frequency).powi(2));
        let root = (beta * beta - square).sqrt();
        (-square / (root + beta)).exp() * -(-2.0 * root).exp_m1() / root
    }

    /// How much more than the lowest frequency the highest must be amplified, and its errors with it.
    pub fn gain(self) -> f64 {
        self.falloff(0.0) / self.falloff(self.band())
    }

    fn distance(self, tap: usize, offset: f64) -> f64 {
        tap as f64 + (1.0 - offset - self.width as f64) / 2.0
    }

    /// Each tap's weight as a polynomial in the offset, from the constant term on. It is exact at Chebyshev's points.
    pub fn polynomials(self) -> Vec<Vec<f64>> {
        let (count, beta, peak) = (self.degree + 1, self.beta(), bessel(self.beta()));
        let nodes =
            Vec::from_iter((0..count).map(|at| (PI * (at as f64 + 0.5) / count as f64).cos()));
        let of_tap = |tap: usize| {
            let weight = |&node: &f64| {
                let place = 2.0 * self.distance(tap, node) / self.width as f64;
                bessel(beta * ((1.0 - place) * (1.0 + place)).sqrt()) / peak
            };
            // Newton's divided differences, which are then multiplied out.
            let mut terms = Vec::from_iter(nodes.iter().map(weight));
            for order in 1..count {
                for at in (order..count).rev() {
                    terms[at] = (terms[at] - terms[at - 1]) / (nodes[at] - nodes[at - order]);
                }
            }
            for order in (0..count - 1).rev() {
                (order..count - 1).for_each(|at| terms[at] -= nodes[order] * terms[at + 1]);
            }
            terms
        };
        (0..self.width).map(of_tap).collect()
    }

    /// The most by which it misses any wave of the band at any point, relative to that wave.
    pub fn error(self) -> f64 {
        let (polynomials, scale, mut most) = (self.polynomials(), self.spectrum_scale(), 0.0f64);
        for offset in (0..=OFFSETS).map(|at| at as f64 / OFFSETS as f64) {
            let weight =
                |terms: &Vec<f64>| terms.iter().rfold(0.0, |sum, term| sum * offset + term);
            let weights = Vec::from_iter(polynomials.iter().map(weight));
            for frequency in
                (0..=FREQUENCIES).map(|at| self.band() * at as f64 / FREQUENCIES as f64)
            {
                let step = Complex::cis(TAU * frequency);
                let wave =
                    weights.iter().rfold(Complex::<f64>::ZERO, |sum, weight| sum * step + weight)
                        * Complex::cis(TAU * frequency * self.distance(0, offset));
                most = most.max((wave / (scale * self.falloff(frequency)) - 1.0).norm());
            }
        }
        MARGIN * most
    }
}
