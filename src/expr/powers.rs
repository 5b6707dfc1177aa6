//! Powers with a whole exponent that the host knows.

use super::element::{Float, Number};
use super::value::{Expr, Pair};
use crate::shape::{Format, Primitive};
use num_complex::Complex;
use std::ops::Mul;

/// The error of repeated multiplication grows with the exponent, so `powf` takes those beyond these.
const MOST_REAL_FACTORS: u32 = 16;
/// This is where NumPy changes over.
const MOST_COMPLEX_FACTORS: u32 = 99;

impl<T: Number> Expr<T> {
    /// The power with a constant exponent. A small exponent costs only a few multiplications. For an
    /// integer, a negative exponent gives a fraction that is cut towards zero.
    pub fn powi(self, exponent: i32) -> Self {
        let one: Self = Expr::from(true).cast();
        match (T::TYPE.primitive, T::TYPE.complex) {
            _ if exponent == 0 => one,
            (Primitive::Float(Format::F64), false) => {
                real::<f64>(self.convert(), exponent).convert()
            }
            (Primitive::Float(_), false) => real::<f32>(self.convert(), exponent).convert(),
            (Primitive::Float(Format::F64), true) => {
                complex::<f64>(self.convert(), exponent).convert()
            }
            (Primitive::Float(_), true) => complex::<f32>(self.convert(), exponent).convert(),
            // Dividing last would divide by a power that has wrapped.
            _ => repeated(if exponent < 0 { one / self } else { self }, exponent.unsigned_abs()),
        }
    }
}

/// The product of at least one copy of `base`.
fn repeated<E: Copy + Mul<Output = E>>(base: E, count: u32) -> E {
    match count {
        1 => base,
        _ if count % 2 == 1 => repeated(base, count - 1) * base,
        _ => repeated(base * base, count / 2),
    }
}

/// The power from `powf`, in two factors if `f32` cannot hold the exponent exactly.
fn by_powf<T: Float, E: Mul<Output = E>>(exponent: i32, powf: impl Fn(T) -> E) -> E {
    let is_exact = size_of::<T>() == 8 || f64::from(exponent as f32) == f64::from(exponent);
    let power = |exponent: i32| powf(T::nearest(exponent.into()));
    if is_exact {
        power(exponent)
    } else {
        power(exponent - exponent % 128) * power(exponent % 128)
    }
}

fn real<T: Float>(x: Expr<T>, exponent: i32) -> Expr<T> {
    let (count, one) = (exponent.unsigned_abs(), Expr::from(T::nearest(1.0)));
    match exponent {
        _ if count > MOST_REAL_FACTORS => by_powf(exponent, |exponent: T| x.powf(exponent)),
        0.. => repeated(x, count),
        -1 => one / x,
        _ => {
            // The scale keeps the divisor normal wherever its reciprocal is neither 0 nor infinite.
            let [down, up] = [-64, 64].map(|exponent| T::nearest(2f64.powi(exponent)));
            let scale = x.abs().gt(one).select::<T>(down, up);
            scale / (repeated(x, count / 2) * scale * repeated(x, count.div_ceil(2)))
        }
    }
}

fn complex<T: Float>(z: Pair<T>, exponent: i32) -> Pair<T> {
    let (count, one) = (exponent.unsigned_abs(), Expr::from(true).cast::<Complex<T>>());
    match exponent {
        _ if count > MOST_COMPLEX_FACTORS => by_powf(exponent, |exponent: T| z.powf(exponent)),
        0.. => repeated(z, count),
        _ => repeated(one / z, count),
    }
}
