//! Correctly rounded division of floats, by Markstein's method.
//!
//! The steps are those that `div.rn` takes for ordinary operands, but that branches for each element.

use super::fallback::with_fallback;
use super::kernel::Kernel;
use super::precision::{Precision, abs, copysign};
use super::value::Value;

/// The quotient of each dividend and divisor.
pub(super) fn quotients<'k, F: Precision>(
    k: Kernel<'k>,
    operands: &[[Value<'k, F>; 2]],
) -> Vec<Value<'k, F>> {
    if let [[dividend, divisor]] = *operands {
        return vec![dividend / divisor];
    }
    // Below this, a remainder could be subnormal and so not exact.
    let least = F::power_of_two(F::FRACTION_BITS as i32 + 4 - F::BIAS as i32);
    let usual = |[dividend, divisor]: [Value<'k, F>; 2]| {
        let inverse = reciprocal(divisor);
        let estimate = dividend * inverse;
        let quotient = (-divisor).mul_add(estimate, dividend).mul_add(inverse, estimate);
        // An overflow on the way leaves a NaN, which fails each of these.
        let is_large = |x: Value<'k, F>| k.constant(least).is_below(abs(x));
        let is_zero = dividend.equals(F::of(0.0)) & quotient.equals(F::of(0.0));
        let mut is_usual = (is_large(dividend) & is_large(quotient)) | is_zero;
        if F::BITS == 64 {
            // The estimate for a huge divisor is 0, which in `f32` shows in the quotient.
            is_usual = is_usual & abs(divisor).is_below(F::power_of_two(1021));
        }
        ([copysign(quotient, estimate)], !is_usual)
    };
    with_fallback(k, operands, usual, |[dividend, divisor]| [dividend / divisor]).concat()
}

/// Newton's method from the hardware's estimate. Both `x` and its reciprocal are normal numbers.
pub(super) fn reciprocal<'k, F: Precision>(x: Value<'k, F>) -> Value<'k, F> {
    let error = |inverse: Value<'k, F>| (-x).mul_add(inverse, F::of(1.0));
    let mut inverse: Value<F> = x.in_register().apply("rcp.approx.ftz", &[]);
    if F::BITS == 64 {
        // The estimate's low word is 0. A last bit breaks the tie for a divisor whose bits are all set.
        inverse = (inverse.to_bits::<F::Word>() ^ F::word(1)).to_bits();
        let error = error(inverse);
        inverse = inverse.mul_add(error.mul_add(error, error), inverse);
    }
    inverse.mul_add(error(inverse), inverse)
}
