//! Rounding in the directions and to the formats that the host does not offer.

use std::cmp::Ordering;
use std::ops::{Div, Neg};

use crate::ptx::types::{Class, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn named(name: &str) -> Option<Rounding> {
        Some(match name {
            "rn" => Rounding::Nearest,
            "rz" => Rounding::Zero,
            "rm" => Rounding::Down,
            "rp" => Rounding::Up,
            _ => return None,
        })
    }

    /// Whether a directed mode takes a number of this sign away from zero.
    fn enlarges(self, negative: bool) -> bool {
        self == if negative { Rounding::Down } else { Rounding::Up }
    }

    pub fn to_whole(self, value: f64) -> f64 {
        match self {
            Rounding::Nearest => value.round_ties_even(),
            Rounding::Zero => value.trunc(),
            Rounding::Down => value.floor(),
            Rounding::Up => value.ceil(),
        }
    }
}

pub trait Float: Copy + Into<f64> + Neg<Output = Self> + Div<Output = Self> {
    const MUL_ADD: fn(Self, Self, Self) -> Self;
    const SQRT: fn(Self) -> Self;
    const NEXT_UP: fn(Self) -> Self;
}

macro_rules! floats {
    ($($type:ident)*) => {$(
        impl Float for $type {
            const MUL_ADD: fn(Self, Self, Self) -> Self = $type::mul_add;
            const SQRT: fn(Self) -> Self = $type::sqrt;
            const NEXT_UP: fn(Self) -> Self = $type::next_up;
        }
    )*};
}

floats!(f32 f64);

/// A finite number as an integer and the power of two that scales it.
fn split(value: f64) -> (i128, i32) {
    let (exponent, fraction) =
        ((value.to_bits() >> 52 & 0x7FF) as i32, value.to_bits() % (1 << 52));
    let size = i128::from(fraction | u64::from(exponent != 0) << 52);
    (if value < 0.0 { -size } else { size }, exponent.max(1) - 1075)
}

/// How the exact `a * b + c + d` compares with zero.
fn exact_sign(a: f64, b: f64, c: f64, d: f64) -> Ordering {
    let (a, b) = (split(a), split(b));
    let mut terms = [(a.0 * b.0, a.1 + b.1), split(c), split(d)];
    terms.sort_by_key(|&(_, scale)| scale);
    // The sum so far is `floor` at `scale`, and a positive remainder if any bit was dropped.
    let (mut floor, mut scale, mut dropped) = (0i128, terms[0].1, false);
    for (term, next_scale) in terms {
        let shift = (next_scale - scale).min(120);
        dropped |= floor & ((1 << shift) - 1) != 0;
        (floor, scale) = ((floor >> shift) + term, next_scale);
    }
    floor.cmp(&0).then(dropped.cmp(&false))
}

/// Moves the nearest result of finite operands, given how the exact one compares with it.
fn redirect<T: Float>(nearest: T, mode: Rounding, compare: impl Fn(f64) -> Ordering) -> T {
    let value: f64 = nearest.into();
    let negative = value.is_sign_negative();
    let exact = match value.is_infinite() {
        true if negative => Ordering::Greater,
        true => Ordering::Less,
        false => compare(value),
    };
    match (exact, mode.enlarges(negative) != negative) {
        (Ordering::Greater, true) => T::NEXT_UP(nearest),
        (Ordering::Less, false) => -T::NEXT_UP(-nearest),
        _ => nearest,
    }
}

pub fn fused<T: Float>(a: T, b: T, c: T, mode: Rounding) -> T {
    // Rounding down gives an exact cancellation a minus sign, which the mirrored sum has.
    let nearest = if mode == Rounding::Down { -T::MUL_ADD(-a, b, -c) } else { T::MUL_ADD(a, b, c) };
    let [a, b, c] = [a, b, c].map(Into::<f64>::into);
    if !(a.is_finite() && b.is_finite() && c.is_finite()) {
        return nearest;
    }
    redirect(nearest, mode, |result| exact_sign(a, b, c, -result))
}

pub fn divide<T: Float>(a: T, b: T, mode: Rounding) -> T {
    let (nearest, [a, b]) = (a / b, [a, b].map(Into::<f64>::into));
    if !(a.is_finite() && b.is_finite()) || b == 0.0 {
        return nearest;
    }
    redirect(nearest, mode, |result| exact_sign(-result, b.abs(), a * b.signum(), 0.0))
}

pub fn square_root<T: Float>(a: T, mode: Rounding) -> T {
    let (nearest, a) = (T::SQRT(a), a.into());
    if !a.is_finite() || a <= 0.0 {
        return nearest;
    }
    redirect(nearest, mode, |result| exact_sign(-result, result, a, 0.0))
}

fn fraction_bits(ty: Type) -> u32 {
    match (ty.class, ty.bits) {
        (Class::Brain, _) => 7,
        (_, 16) => 10,
        (_, 32) => 23,
        _ => 52,
    }
}

fn infinity(ty: Type) -> u64 {
    (1 << (ty.bits - 1)) - (1 << fraction_bits(ty))
}

/// The bits of `size * 2^scale`, with the given sign, as a float of type `ty`.
pub fn encode(negative: bool, size: u64, scale: i32, ty: Type, mode: Rounding) -> u64 {
    let (sign, fraction) = (u64::from(negative) << (ty.bits - 1), fraction_bits(ty));
    let Some(top) = size.checked_ilog2() else { return sign };
    let least_exponent = 2 - (1 << (ty.bits - 2 - fraction));
    let exponent = (top as i32 + scale).max(least_exponent);
    // Fixed point, with the result's last place at bit 64.
    let shift = 64 + scale - (exponent - fraction as i32);
    let fixed = if shift < 0 { 1 } else { u128::from(size) << shift };
    let (kept, rest) = ((fixed >> 64) as u64, fixed as u64);
    let (rounds_up, may_overflow) = match mode {
        Rounding::Nearest => (rest > 1 << 63 || rest == 1 << 63 && kept % 2 == 1, true),
        _ => (rest != 0 && mode.enlarges(negative), mode.enlarges(negative)),
    };
    let bits = (((exponent - least_exponent) as u64) << fraction) + kept + u64::from(rounds_up);
    sign | bits.min(infinity(ty) - u64::from(!may_overflow))
}

/// The bits of `value` as a float of type `ty`.
pub fn narrow(value: f64, ty: Type, mode: Rounding) -> u64 {
    let (negative, (size, scale)) = (value.is_sign_negative(), split(value));
    match value {
        _ if value.is_nan() => (1 << (ty.bits - 1)) - 1,
        _ if value.is_infinite() => u64::from(negative) << (ty.bits - 1) | infinity(ty),
        _ => encode(negative, size.unsigned_abs() as u64, scale, ty, mode),
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::{Down, Nearest, Up, Zero};
    use super::*;

    /// Spread evenly over the bit patterns, and so over the exponents.
    fn patterns() -> impl Iterator<Item = u64> {
        (0..100_000u64).map(|index| index.wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }

    #[test]
    fn narrowing_to_nearest_is_as_the_hosts() {
        for bits in patterns() {
            let (double, single) = (f64::from_bits(bits), f32::from_bits((bits >> 32) as u32));
            if !double.is_nan() && !single.is_nan() {
                let to = |name| narrow(single.into(), Type::named(name).unwrap(), Nearest) as u16;
                assert_eq!(narrow(double, Type::F32, Nearest), (double as f32).to_bits().into());
                assert_eq!(to("f16"), half::f16::from_f32(single).to_bits());
                assert_eq!(to("bf16"), half::bf16::from_f32(single).to_bits());
            }
        }
    }

    #[test]
    fn directed_products_are_exact_ones_narrowed() {
        for bits in patterns() {
            let [a, b] = [bits as u32, (bits >> 32) as u32].map(f32::from_bits);
            for mode in [Zero, Down, Up].into_iter().filter(|_| !(a * b).is_nan()) {
                let rounded = fused(a, b, 0f32.copysign(a * b), mode).to_bits();
                assert_eq!(narrow(f64::from(a) * f64::from(b), Type::F32, mode), rounded.into());
            }
        }
    }

    #[test]
    fn directed_results_lie_either_side_of_the_exact_one() {
        let sides = |compute: fn(Rounding) -> f64| [Down, Zero, Up].map(compute);
        let (third, root) = (1.0f64 / 3.0, 2f64.sqrt());
        assert_eq!(sides(|mode| divide(1.0, -3.0, mode)), [-third.next_up(), -third, -third]);
        assert_eq!(
            sides(|mode| square_root(2.0, mode)),
            [root.next_down(), root.next_down(), root]
        );
        assert_eq!(
            sides(|mode| fused(1e-300, 1e-300, -1.0, mode)),
            [-1.0, -1f64.next_down(), -1f64.next_down()]
        );
        assert_eq!(
            sides(|mode| fused(f64::MAX, 2.0, 0.0, mode)),
            [f64::MAX, f64::MAX, f64::INFINITY]
        );
        assert_eq!(
            sides(|mode| fused(2.0, 3.0, -6.0, mode)).map(f64::is_sign_negative),
            [true, false, false]
        );
    }
}
