//! Points of several distributions, and the direct sums.

use crate::support::reference::{C64, Float, download, upload};
use cuguard::bytemuck::Pod;
use cuguard::expr::Array;
use cuguard::{Result, Stream};
use fastrand::Rng;
use std::f64::consts::{PI, TAU};

pub trait Real: Float + cuguard::expr::Float {}

impl<F: Float + cuguard::expr::Float> Real for F {}

#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    Uniform,
    /// Over many periods.
    Wide,
    Radial,
    Clustered,
    /// On the edges of cells and of the period.
    Regular,
}

pub const DISTRIBUTIONS: [Distribution; 5] = {
    use Distribution::*;
    [Uniform, Wide, Radial, Clustered, Regular]
};

/// A row of coordinates for each axis.
#[derive(Clone)]
pub struct Points(pub Vec<Vec<f64>>);

impl Points {
    /// `F` holds the coordinates exactly.
    pub fn random<F: Real>(
        rng: &mut Rng,
        distribution: Distribution,
        [rank, count]: [usize; 2],
    ) -> Self {
        let mut row = || {
            let (centre, mut direction) = ([0.0, PI, 1.0][rng.usize(..3)], 0.0);
            let coordinate = |at: usize| {
                let noise = 2.0 * rng.f64() - 1.0;
                direction = if at.is_multiple_of(16) { noise } else { direction };
                match distribution {
                    Distribution::Uniform => PI * noise,
                    Distribution::Wide => 40.0 * noise,
                    Distribution::Radial => direction * PI * ((at % 16) as f64 / 8.0 - 1.0),
                    Distribution::Clustered => centre + 1e-3 * noise,
                    Distribution::Regular => TAU * (8.0 * noise).round() / 16.0,
                }
            };
            (0..count).map(coordinate).map(|it| F::round(it).into()).collect()
        };
        Self((0..rank).map(|_| row()).collect())
    }

    pub fn count(&self) -> usize {
        self.0[0].len()
    }

    pub fn upload<F: Real>(&self, stream: &Stream) -> Result<Array<F>> {
        let coordinates = Vec::from_iter(self.0.iter().flatten().map(|&it| F::round(it)));
        Array::upload(stream, &coordinates, &[self.0.len(), self.count()])
    }

    /// `exp(i k·x)` for each mode.
    pub fn waves(&self, point: usize, modes: &[usize]) -> Vec<C64> {
        self.0.iter().zip(modes).fold(vec![C64::ONE], |outer, (row, &len)| {
            let own =
                Vec::from_iter((0..len).map(|at| wave(at as f64 - (len / 2) as f64, row[point])));
            outer.iter().flat_map(|outer| own.iter().map(move |own| outer * own)).collect()
        })
    }

    /// Of each row of a batch, as are the others.
    pub fn type1(&self, modes: &[usize], strengths: &[C64]) -> Vec<C64> {
        let len = modes.iter().product();
        let mut sums = vec![C64::ZERO; strengths.len() / self.count() * len];
        for point in 0..self.count() {
            let waves = self.waves(point, modes);
            for (sums, row) in sums.chunks_mut(len).zip(strengths.chunks(self.count())) {
                sums.iter_mut().zip(&waves).for_each(|(sum, wave)| *sum += row[point] * wave);
            }
        }
        sums
    }

    pub fn type2(&self, modes: &[usize], values: &[C64]) -> Vec<C64> {
        let sum = |row: &[C64], point| {
            self.waves(point, modes).iter().zip(row).map(|(wave, it)| it * wave.conj()).sum()
        };
        values
            .chunks(modes.iter().product())
            .flat_map(|row| (0..self.count()).map(move |it| sum(row, it)))
            .collect()
    }

    pub fn type3(&self, targets: &Self, strengths: &[C64]) -> Vec<C64> {
        let term = |[source, target]: [usize; 2]| -> C64 {
            self.0.iter().zip(&targets.0).map(|(x, s)| wave(s[target], x[source])).product()
        };
        let sum = |row: &[C64], target| {
            row.iter().enumerate().map(|(at, it)| it * term([at, target])).sum()
        };
        strengths
            .chunks(self.count())
            .flat_map(|row| (0..targets.count()).map(move |it| sum(row, it)))
            .collect()
    }
}

/// The product is exact, as the sum of two numbers.
pub fn wave(frequency: f64, coordinate: f64) -> C64 {
    let product = frequency * coordinate;
    C64::cis(product) * C64::cis(frequency.mul_add(coordinate, -product))
}

pub fn array<F: Real, E: Pod>(
    stream: &Stream,
    values: &[C64],
    shape: &[usize],
) -> Result<Array<E>> {
    Array::new(upload::<F, E>(stream, values)?, shape)
}

pub fn values<F: Real, E: Pod>(stream: &Stream, array: Array<E>) -> Result<Vec<C64>> {
    download::<F, E>(stream, &array.into_buffer())
}

pub fn real_parts(values: &[C64]) -> Vec<C64> {
    values.iter().map(|it| it.re.into()).collect()
}
