//! What the crate's own functions need to know of `f32` and `f64`.

use super::number::{PtxFloat, PtxInteger};
use super::value::Value;

pub(super) trait Precision: PtxFloat {
    /// The integers of its width.
    type Word: PtxInteger;
    type SignedWord: PtxInteger;
    const BITS: u32 = 8 * size_of::<Self>() as u32;
    const FRACTION_BITS: u32;
    const BIAS: u32;

    /// Keeps the low bits.
    fn word(value: u64) -> Self::Word;

    fn power_of_two(exponent: i32) -> Self {
        Self::of(2f64.powi(exponent))
    }
}

impl Precision for f32 {
    type Word = u32;
    type SignedWord = i32;
    const FRACTION_BITS: u32 = 23;
    const BIAS: u32 = 127;

    fn word(value: u64) -> u32 {
        value as u32
    }
}

impl Precision for f64 {
    type Word = u64;
    type SignedWord = i64;
    const FRACTION_BITS: u32 = 52;
    const BIAS: u32 = 1023;

    fn word(value: u64) -> u64 {
        value
    }
}

pub(super) fn abs<F: Precision>(x: Value<F>) -> Value<F> {
    x.apply("abs", &[])
}

pub(super) fn copysign<'k, F: Precision>(size: Value<'k, F>, sign: Value<'k, F>) -> Value<'k, F> {
    sign.apply("copysign", &[size.operand])
}
