//! Short forward transforms in registers.

use super::tables::root;
use crate::codegen::{ComplexValue, PtxFloat};
use crate::engine::lengths::prime_factors;
use num_complex::Complex;

type Points<'k, F> = Vec<ComplexValue<'k, F>>;

pub(super) fn butterfly<'k, F: PtxFloat>(x: &[ComplexValue<'k, F>]) -> Points<'k, F> {
    let (n, primes) = (x.len(), prime_factors(x.len(), x.len()).0);
    let Some(&prime) = primes.first() else { return x.into() };
    let power = primes.iter().filter(|&&other| other == prime).product();
    match prime {
        _ if power < n => coprime(x, power),
        3.. if prime == n => odd_prime(x),
        _ => prime_power(x, prime),
    }
}

/// Good and Thomas's algorithm: lengths with no common factor combine with no twiddles.
fn coprime<'k, F: PtxFloat>(x: &[ComplexValue<'k, F>], width: usize) -> Points<'k, F> {
    let (n, height) = (x.len(), x.len() / width);
    let row =
        |i: usize| butterfly(&Vec::from_iter((0..width).map(|j| x[(i * width + j * height) % n])));
    let rows: Vec<_> = (0..height).map(row).collect();
    let column = |j: usize| butterfly(&Vec::from_iter(rows.iter().map(|row| row[j])));
    let columns: Vec<_> = (0..width).map(column).collect();
    (0..n).map(|k| columns[k % width][k % height]).collect()
}

/// Opposite inputs share their cosines, and opposite outputs both sums.
fn odd_prime<'k, F: PtxFloat>(x: &[ComplexValue<'k, F>]) -> Points<'k, F> {
    let n = x.len();
    let pairs: Vec<_> = (1..=n / 2).map(|j| (j, x[j] + x[n - j], x[j] - x[n - j])).collect();
    let mut result = vec![pairs.iter().fold(x[0], |total, &(_, sum, _)| total + sum); n];
    for k in 1..=n / 2 {
        let (mut even, mut odd) = (x[0], x[0].constant(Complex::ZERO));
        for &(j, sum, difference) in &pairs {
            let w = root(j * k, n);
            (even, odd) =
                (sum.scale_add(sum.real(w.re), even), difference.scale_add(sum.real(-w.im), odd));
        }
        let odd = odd.times_minus_i();
        (result[k], result[n - k]) = (even + odd, even - odd);
    }
    result
}

/// Cooley and Tukey's algorithm, by decimation in time.
fn prime_power<'k, F: PtxFloat>(x: &[ComplexValue<'k, F>], prime: usize) -> Points<'k, F> {
    let (n, mut result) = (x.len(), x.to_vec());
    let part = |first: usize| butterfly(&Vec::from_iter(x[first..].iter().step_by(prime).copied()));
    let parts: Vec<_> = (0..prime).map(part).collect();
    for k in 0..n / prime {
        let twiddled = |j: usize| {
            if j * k == 0 { parts[j][k] } else { parts[j][k] * x[0].constant(root(j * k, n)) }
        };
        let outputs = match prime {
            2 => sum_and_difference(parts[0][k], parts[1][k], root(k, n)).into(),
            _ => odd_prime(&Vec::from_iter((0..prime).map(twiddled))),
        };
        result[k..]
            .iter_mut()
            .step_by(n / prime)
            .zip(outputs)
            .for_each(|(slot, output)| *slot = output);
    }
    result
}

/// `a ± w b` in six fused operations, by taking the larger part of `w` out of the product.
fn sum_and_difference<'k, F: PtxFloat>(
    a: ComplexValue<'k, F>,
    b: ComplexValue<'k, F>,
    w: Complex<f64>,
) -> [ComplexValue<'k, F>; 2] {
    let (b, w) = if w.im.abs() > w.re.abs() { (b.times_minus_i(), w * Complex::I) } else { (b, w) };
    if w == Complex::ONE {
        return [a + b, a - b];
    }
    let turned = b.times_minus_i().scale_add(b.real(-w.im / w.re), b);
    [w.re, -w.re].map(|scale| turned.scale_add(b.real(scale), a))
}
