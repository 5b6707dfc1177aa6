//! Division and square roots, which must give the host's very bits.

use super::model::{Model, Wide};
use crate::support::*;
use cuguard::expr::*;
use cuguard::*;
use fastrand::Rng;

/// Most have a long run of equal bits, since those are the hardest to round.
fn operand(rng: &mut Rng, fraction_bits: u32, exponents: std::ops::RangeInclusive<i32>) -> f64 {
    let unit = 1u64 << fraction_bits;
    let tail = rng.u64(..unit) >> rng.u32(..=fraction_bits);
    let fraction = [tail, unit - 1 - tail, rng.u64(..unit)][rng.usize(..3)];
    let (exponent, sign) = (rng.i32(exponents), if rng.u8(..4) == 0 { -1.0 } else { 1.0 });
    let scale = 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
    sign * (1.0 + fraction as f64 / unit as f64) * scale
}

fn check_rounding<T: Float + Model + Element<Stored = T> + bytemuck::Pod>(
    stream: &Stream,
    (fraction_bits, most): (u32, i32),
) -> Outcome {
    const EDGES: [f64; 7] = [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let (mut rng, least) = (Rng::with_seed(6), -most - fraction_bits as i32);
    let mut pairs = Vec::from_iter(EDGES.iter().flat_map(|&a| EDGES.map(|b| [a, b])));
    for exponent in least..=most {
        let value = operand(&mut rng, fraction_bits, exponent..=exponent);
        pairs.extend(EDGES.iter().flat_map(|&edge| [[edge, value], [value, edge]]));
    }
    for exponents in [-4..=4, least..=most] {
        let mut pair = |_| [(); 2].map(|()| operand(&mut rng, fraction_bits, exponents.clone()));
        pairs.extend((0..30_000).map(&mut pair));
    }
    let [a, b] =
        [0, 1].map(|at| Vec::from_iter(pairs.iter().map(|it| T::narrow(Wide::Real(it[at])))));
    let map = Map::new(|a: Expr<T>, b: Expr<T>| [a / b, a.sqrt()]);
    let mut outputs = [(); 2].map(|()| stream.zeros::<T>(a.len()).unwrap());
    map.run(stream, (&stream.upload(&a)?, &stream.upload(&b)?), outputs.each_mut())?;
    let (quotients, roots) = (stream.download(&outputs[0])?, stream.download(&outputs[1])?);
    for (index, (a, b)) in a.iter().zip(&b).enumerate() {
        // An `f64` has enough bits that rounding it again to `f32` does no harm.
        let [quotient, root] =
            [a.real() / b.real(), a.real().sqrt()].map(Wide::Real).map(T::narrow);
        assert!(quotients[index].is_like(quotient), "{a:?} / {b:?} is not {:?}", quotients[index]);
        assert!(roots[index].is_like(root), "the root of {a:?} is not {:?}", roots[index]);
    }
    Ok(())
}

pub fn quotients_and_roots_are_correctly_rounded() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_rounding::<f32>(&stream, (f32::MANTISSA_DIGITS - 1, f32::MAX_EXP - 1))?;
    check_rounding::<f64>(&stream, (f64::MANTISSA_DIGITS - 1, f64::MAX_EXP - 1))
}
