//! Constants that are worked out on the host, in `f64`.

use super::design::LARGEST_PRIME;
use crate::engine::lengths::prime_factors;
use crate::engine::recipe::Table;
use num_complex::Complex;
use std::f64::consts::FRAC_PI_2;

/// `exp(-2πi power / n)`. Whole quarter turns are exact, and the rest is at most an eighth of one.
pub(super) fn root(power: usize, n: usize) -> Complex<f64> {
    let quarters = 4 * (power % n);
    let nearest = (quarters + n / 2) / n;
    let rest = Complex::cis(-FRAC_PI_2 * (quarters as f64 - (nearest * n) as f64) / n as f64);
    (0..nearest).fold(rest, |turned, _| Complex::new(turned.im, -turned.re))
}

fn chirp(index: usize, len: usize) -> Complex<f64> {
    root(index * index, 2 * len)
}

/// The numbers from 1 to below `prime`, in the order of the powers of one of them.
pub(super) fn generator_powers(prime: usize) -> Vec<usize> {
    let cycle = |base: usize| {
        let next = |power: &usize| Some(power * base % prime).filter(|&power| power != 1);
        Vec::from_iter(std::iter::successors(Some(1), next))
    };
    (1..prime).map(cycle).find(|powers| powers.len() == prime - 1).expect("a prime has a generator")
}

/// For a table that is short enough to be worked out here.
pub(crate) fn table_values(table: Table) -> Vec<Complex<f64>> {
    match table {
        Table::Chirp { len } => (0..len).map(|index| chirp(index, len)).collect(),
        Table::ChirpSpectrum { len, padded } => {
            let wrapped = (0..padded).map(|index| index.min(padded - index));
            let kernel = wrapped
                .map(|index| chirp(index, len).conj() * f64::from(index < len) / padded as f64);
            transform(kernel.collect())
        }
        Table::RaderSpectrum { len } => {
            let roots = generator_powers(len).into_iter().map(|power| root(power, len).conj());
            transform(roots.collect()).iter().map(|value| value.conj() / (len - 1) as f64).collect()
        }
    }
}

/// Stockham's algorithm, for a smooth length.
fn transform(mut data: Vec<Complex<f64>>) -> Vec<Complex<f64>> {
    let (len, mut next, mut done) = (data.len(), data.clone(), 1);
    let roots: Vec<_> = (0..len).map(|power| root(power, len)).collect();
    for radix in prime_factors(len, LARGEST_PRIME).0 {
        let (run, count) = (done * radix, len / radix);
        for (place, result) in next.iter_mut().enumerate() {
            let (frequency, first) = (place % run, place / run * done + place % done);
            let term =
                |k: usize| data[first + k * count] * roots[k * frequency % run * (len / run)];
            *result = (0..radix).map(term).sum();
        }
        std::mem::swap(&mut data, &mut next);
        done = run;
    }
    data
}
