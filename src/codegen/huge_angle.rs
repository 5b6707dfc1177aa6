//! Payne and Hanek's reduction of an angle of any size.
//!
//! The angle is a whole number times a power of two. In its product with 2/π, the early bits of 2/π give only whole
//! turns and the late ones too little to matter, so three words of them are enough.

use super::kernel::Kernel;
use super::precision::{Precision, abs};
use super::value::Value;
use std::f64::consts::{FRAC_PI_2, TAU};

/// The bits of 2/π after the point, as far as the largest `f64` needs them.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
];

/// Gives what [`super::angle::reduce`] does, for a finite angle above `least`. It is harmless for any other.
pub(super) fn reduce<'k, F: Precision>(
    k: Kernel<'k>,
    angle: Value<'k, F>,
    least: Value<'k, F>,
) -> [Value<'k, F>; 2] {
    let [high, low] = fraction_of_turn(k, abs(angle).max(least));
    let quarters = (high + F::word(1 << (F::BITS - 3))) >> (F::BITS - 2);
    let rest = radians::<F>([high - (quarters << (F::BITS - 2)), low].map(Value::to_bits));

    let is_negative = angle.is_below(F::of(0.0));
    let quarters = is_negative.select(k.constant(F::word(0)) - quarters, quarters);
    [is_negative.select(-rest, rest), quarters.to_bits()]
}

impl<'k> Kernel<'k> {
    /// What a finite angle is beyond its whole turns, in units of 2^-64 turns.
    pub fn turns(self, angle: Value<'k, f64>) -> Value<'k, u64> {
        const LEAST: f64 = 1.0 / 1024.0;
        let (size, unit) = (abs(angle), 2f64.powi(64) / TAU);
        let [large, _] = fraction_of_turn(self, size.max(LEAST));
        let turns = size.is_below(LEAST).select((size * unit).cast::<u64>(), large);
        angle.is_below(0.0).select(self.constant(0) - turns, turns)
    }
}

/// The two words of an angle's fraction of a turn. Counting the low one as signed keeps them from cancelling.
fn fraction_of_turn<'k, F: Precision>(
    k: Kernel<'k>,
    size: Value<'k, F>,
) -> [Value<'k, F::Word>; 2] {
    let (bits, unit) = (size.to_bits::<F::Word>(), 1 << F::FRACTION_BITS);
    let whole = (bits & F::word(unit - 1)) + F::word(unit);
    let [first, second, third] = window::<F>(k, (bits >> F::FRACTION_BITS).cast());
    let middle = whole * second;
    let low = middle + whole.mul_high(third);
    let carry = low.is_below(middle).select(k.constant(F::word(1)), F::word(0));
    [whole.mul_add(first, whole.mul_high(second)) + carry + (low >> (F::BITS - 1)), low]
}

/// The three words of 2/π that matter to an angle with this biased exponent.
fn window<'k, F: Precision>(k: Kernel<'k>, exponent: Value<'k, u32>) -> [Value<'k, F::Word>; 3] {
    // The table starts with a word of zeros from before the point.
    let offset = F::BIAS + F::FRACTION_BITS + 2 - F::BITS;
    let word = |index: u32| {
        let end = (index + 1) * F::BITS;
        F::word(TWO_OVER_PI[(end as usize - 1) / 64] >> (end.wrapping_neg() % 64))
    };
    let count = (2 * F::BIAS + 1 - offset) / F::BITS + 3;
    let words = [F::word(0)].into_iter().chain((0..count).map(word));
    let table = k.named_table(&format!("two_over_pi_{}", F::BITS), words);

    let skipped = exponent - offset;
    let (start, shift) = (table.step(skipped / F::BITS, 1), skipped % F::BITS);
    let words = [0, 1, 2, 3].map(|index| start.offset(index).load(1, k.always())[0]);
    let back = k.constant(F::BITS) - shift;
    [0, 1, 2].map(|index| (words[index] << shift) ^ (words[index + 1] >> back))
}

/// The angle of a fraction of a turn that has two words.
fn radians<F: Precision>([high, low]: [Value<F::SignedWord>; 2]) -> Value<F> {
    let (head, bits) = (high.cast::<F>(), F::BITS as i32);
    let lost = (high - head.cast::<F::SignedWord>()).cast::<F>();
    let tail = low.cast::<F>().mul_add(F::power_of_two(-bits), lost);
    // It is what rounding takes from π/2.
    let missing = if bits == 64 { 6.123233995736766e-17 } else { -4.371139e-8 };
    let [large, small] = [FRAC_PI_2, missing].map(|it| F::of(it * 2f64.powi(2 - bits)));
    head.mul_add(large, head.mul_add(small, tail * large))
}
