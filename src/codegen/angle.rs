//! The sine, cosine and tangent, which share one reduction of their angle.
//!
//! The polynomials have the least relative error up to a little beyond π/4. They were fitted by Remez's exchange,
//! rounding one coefficient at a time and fitting the later ones again.

use super::fallback::with_fallback;
use super::huge_angle;
use super::kernel::Kernel;
use super::precision::{Precision, abs};
use super::quotient::reciprocal;
use super::value::{Predicate, Value};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

struct Constants {
    /// An angle above two to this power is huge.
    huge_exponent: i32,
    /// Three floats that add up to π/2. All are positive, which keeps the sign of a zero angle.
    quarter_turn: [f64; 3],
    /// Those of `(sin(x) - x) / x³` and `(cos(x) - 1) / x²`, in rising powers of `x²`.
    sine: &'static [f64],
    cosine: &'static [f64],
}

const SINGLE: Constants = Constants {
    huge_exponent: 17,
    quarter_turn: [1.57079625, 7.5497894e-8, 5.3903025e-15],
    sine: &[-0.16666654, 8.332111e-3, -1.95088e-4],
    cosine: &[-0.49999878, 4.165536e-2, -1.3586388e-3],
};

const DOUBLE: Constants = Constants {
    huge_exponent: 40,
    quarter_turn: [FRAC_PI_2, 6.123233995736765e-17, 1.0828566739219139e-32],
    sine: &[
        -0.1666666666666663,
        8.33333333332192e-3,
        -1.984126982945934e-4,
        2.7557313582202753e-6,
        -2.5050742252727888e-8,
        1.5895936462476092e-10,
    ],
    cosine: &[
        -0.5,
        4.1666666666666595e-2,
        -1.3888888888873333e-3,
        2.4801587288992853e-5,
        -2.755731421353926e-7,
        2.0875704829643243e-9,
        -1.135871600991313e-11,
    ],
};

fn constants<F: Precision>() -> &'static Constants {
    if F::BITS == 64 { &DOUBLE } else { &SINGLE }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Circular {
    Sin,
    Cos,
    Tan,
}

/// For each angle, what is left after the nearest whole number of quarter turns, and a float whose last two bits
/// count those.
pub(super) fn reduce<'k, F: Precision>(
    k: Kernel<'k>,
    angles: &[[Value<'k, F>; 1]],
) -> Vec<[Value<'k, F>; 2]> {
    let Constants { huge_exponent, quarter_turn, .. } = *constants::<F>();
    let limit = k.constant(F::power_of_two(huge_exponent));
    let usual = |[angle]: [Value<'k, F>; 1]| {
        // A sum with this has no bits left for a fraction.
        let rounder = F::of(1.5 * 2f64.powi(F::FRACTION_BITS as i32));
        let quadrant = angle.mul_add(F::of(FRAC_2_PI), rounder);
        let quarters = quadrant - rounder;
        let rest =
            quarter_turn.iter().fold(angle, |rest, part| quarters.mul_add(F::of(-part), rest));
        ([rest, quadrant], limit.is_below(abs(angle)))
    };
    with_fallback(k, angles, usual, |[angle]| {
        let (small, is_huge) = usual([angle]);
        let huge = huge_angle::reduce(k, angle, limit);
        let is_huge = is_huge & angle.is_finite();
        [0, 1].map(|index| is_huge.select(huge[index], small[index]))
    })
}

/// Takes what [`reduce`] gave. ptxas merges the steps that the functions of one angle have in common.
pub(super) fn evaluate<'k, F: Precision>(
    function: Circular,
    [rest, quadrant]: [Value<'k, F>; 2],
) -> Value<'k, F> {
    let [zero, one] = [0.0, 1.0].map(|it| rest.with(F::of(it)));
    let square = rest * rest;
    let series = |coefficients: &[f64]| {
        let terms = coefficients.iter().rev().map(|&it| rest.with(F::of(it)));
        terms.reduce(|sum, term| sum.mul_add(square, term)).expect("it has terms")
    };
    let [for_sine, for_cosine] = [constants::<F>().sine, constants::<F>().cosine].map(series);
    // Adding 0 makes a zero cube positive, so that the sine of -0 is -0.
    let cube = rest.mul_add(square, zero);
    let (sine, cosine) = (cube.mul_add(for_sine, rest), square.mul_add(for_cosine, one));

    let quadrant = quadrant.to_bits::<F::Word>().cast::<u32>();
    let [is_even, is_near] = [1, 2].map(|bit| (quadrant & bit).equals(0));
    let turned = |even: Value<'k, F>, odd: Value<'k, F>| {
        let value = is_even.select(even, odd);
        is_near.select(value, -value)
    };
    match function {
        Circular::Sin => turned(sine, cosine),
        Circular::Cos => turned(cosine, -sine),
        Circular::Tan => {
            tangent(is_even, [sine, rest, cube * for_sine], [cosine, one, square * for_cosine])
        }
    }
}

/// The sine and cosine each come with the two terms of their last sum, so that its rounding adds no error.
fn tangent<'k, F: Precision>(
    is_even: Predicate<'k>,
    sine: [Value<'k, F>; 3],
    cosine: [Value<'k, F>; 3],
) -> Value<'k, F> {
    let above = [0, 1, 2].map(|index| is_even.select(sine[index], -cosine[index]));
    let below = [0, 1, 2].map(|index| is_even.select(cosine[index], sine[index]));
    let inverse = reciprocal(below[0]);
    let estimate = above[0] * inverse;
    let [large, small] = [1, 2].map(|index| estimate.mul_add(below[index], -above[index]));
    (-(large + small)).mul_add(inverse, estimate)
}
