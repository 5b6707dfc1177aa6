//! Complex division and the elementary functions, in `f32` or `f64`, over the whole range.
//!
//! Operands near the ends of the range are scaled by a power of two, and special values are chosen
//! with `select`. Nothing branches, so a thread's elements overlap. Infinities, NaN and signed
//! zeros follow NumPy, whose `exp`, `ln` and `sqrt` are those of Annex G of the C standard.

use super::element::Float;
use super::trace::Symbol;
use super::value::{Expr, Pair, pair, parts};
use crate::codegen::Operation;
use crate::graph::{ComplexFunction, Function};
use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_E};

fn constant<T: Float>(value: f64) -> Expr<T> {
    T::nearest(value).into()
}

fn power_of_two<T: Float>(exponent: i32) -> Expr<T> {
    constant(2f64.powi(exponent))
}

/// The least power of two that overflows.
fn max_exponent<T: Float>() -> i32 {
    if size_of::<T>() == 8 { f64::MAX_EXP } else { f32::MAX_EXP }
}

/// The largest whole number whose `exp` is finite.
fn max_logarithm<T: Float>() -> f64 {
    (f64::from(max_exponent::<T>()) * LN_2).floor()
}

fn is_zero<T: Float>(x: Expr<T>) -> Expr<bool> {
    x.eq(constant(0.0))
}

fn is_infinite<T: Float>(x: Expr<T>) -> Expr<bool> {
    x.abs().eq(constant(f64::INFINITY))
}

fn larger_part<T: Float>(z: Pair<T>) -> Expr<T> {
    let [re, im] = parts(z);
    re.abs().max(im.abs())
}

/// The power of two that brings a magnitude away from the ends of the range, or else 1.
#[derive(Clone, Copy)]
struct Scale {
    is_tiny: Expr<bool>,
    is_huge: Expr<bool>,
    /// The exponents for a tiny magnitude and for a huge one.
    up: i32,
    down: i32,
}

impl Scale {
    fn beyond<T: Float>(magnitude: Expr<T>, exponent: i32, up: i32, down: i32) -> Self {
        let is_tiny = magnitude.lt(power_of_two(-exponent));
        Self { is_tiny, is_huge: magnitude.gt(power_of_two(exponent)), up, down }
    }

    /// After it, twice the magnitude and the reciprocal of that are normal numbers.
    fn for_quotients<T: Float>(magnitude: Expr<T>) -> Self {
        Self::beyond(magnitude, max_exponent::<T>() - 4, 64, -4)
    }

    /// After it, the magnitude's square is a normal number.
    fn for_squares<T: Float>(magnitude: Expr<T>) -> Self {
        let exponent = max_exponent::<T>() * 3 / 8;
        Self::beyond(magnitude, exponent, 2 * exponent, -2 * exponent)
    }

    /// A function of the exponent, worked out on the host.
    fn map<T: Float>(self, function: impl Fn(i32) -> f64) -> Expr<T> {
        let [up, down, neither] = [self.up, self.down, 0].map(|it| constant::<T>(function(it)));
        self.is_tiny.select(up, self.is_huge.select::<T>(down, neither))
    }

    fn factor<T: Float>(self) -> Expr<T> {
        self.map(|exponent| 2f64.powi(exponent))
    }

    fn inverse<T: Float>(self) -> Expr<T> {
        self.map(|exponent| 2f64.powi(-exponent))
    }
}

/// Neither `x` nor its reciprocal may be subnormal.
fn reciprocal<T: Float>(x: Expr<T>) -> Expr<T> {
    Expr::apply(Operation::Call("reciprocal"), [x])
}

/// Unlike `/`, it has no branch for rare operands. It takes the divisors that [`reciprocal`] does.
fn divided<T: Float>(dividend: Expr<T>, divisor: Expr<T>) -> Expr<T> {
    Expr::apply(Operation::Call("quotient"), [dividend, divisor])
}

/// `result`, which a gradient is to take as this function of these parts.
fn noted<T: Float, const N: usize>(
    function: ComplexFunction,
    inputs: [Expr<T>; N],
    result: Pair<T>,
) -> Pair<T> {
    Symbol::note(Function::Complex(function), &inputs.map(|it| it.parts[0]), &result.parts);
    result
}

pub(super) fn product<T: Float>(x: Pair<T>, y: Pair<T>) -> Pair<T> {
    let ([a, b], [c, d]) = (parts(x), parts(y));
    noted(ComplexFunction::Product, [a, b, c, d], pair(a.mul_add(c, -(b * d)), a.mul_add(d, b * c)))
}

/// One reciprocal serves both parts, as in NumPy.
pub(super) fn quotient_by_real<T: Float>(z: Pair<T>, divisor: Expr<T>) -> Pair<T> {
    let factor = Scale::for_quotients(divisor.abs()).factor::<T>();
    let result = z.scaled(factor).scaled(reciprocal(divisor * factor));
    for (part, quotient) in z.parts.into_iter().zip(result.parts) {
        Symbol::note(Function::Quotient, &[part, divisor.parts[0]], &[quotient]);
    }
    result
}

/// Smith's algorithm, which divides by the larger part first and so squares nothing.
pub(super) fn quotient<T: Float>(x: Pair<T>, y: Pair<T>) -> Pair<T> {
    let [above, below] = [x, y].map(|z| Scale::for_quotients(larger_part(z)));
    let [a, b] = parts(x.scaled(above.factor::<T>()));
    let [c, d] = parts(y.scaled(below.factor::<T>()));
    let is_flat = c.abs().ge(d.abs());
    let ordered = |p: Expr<T>, q: Expr<T>| [is_flat.select::<T>(p, q), is_flat.select(q, p)];
    let ([large, small], [first, second]) = (ordered(c, d), ordered(a, b));
    let ratio = divided(small, large);
    let [minuend, subtrahend] = ordered(second, first * ratio);
    let scaled = pair(first + second * ratio, minuend - subtrahend)
        .scaled(reciprocal(large + small * ratio))
        .scaled(below.factor::<T>() * above.inverse::<T>());
    let result = is_zero(larger_part(y)).select(x.scaled(constant::<T>(f64::INFINITY)), scaled);
    noted(ComplexFunction::Quotient, [parts(x)[0], parts(x)[1], parts(y)[0], parts(y)[1]], result)
}

pub(super) fn sqrt<T: Float>(z: Pair<T>) -> Pair<T> {
    let ([re, im], scale) = (parts(z), Scale::for_squares(larger_part(z)));
    let [x, y] = parts(z.scaled(scale.factor::<T>()));
    let large = ((x.hypot(y) + x.abs()) * constant::<T>(0.5)).sqrt()
        * scale.map::<T>(|exponent| 2f64.powi(-exponent / 2));
    let small = is_zero(large).select::<T>(large, divided(im.abs(), large + large));
    let is_right = re.ge(constant(0.0));
    let root = pair(is_right.select(large, small), is_right.select::<T>(small, large).copysign(im));
    noted(ComplexFunction::Sqrt, [re, im], is_infinite(im).select(pair(im.abs(), im), root))
}

/// The squared magnitude of a scaled number, to twice the precision. Near the unit circle, the
/// logarithm is all in the digits that one float would lose.
struct SquaredMagnitude<T> {
    rounded: Expr<T>,
    /// What the rounding left out.
    rest: Expr<T>,
    scale: Scale,
    is_infinite: Expr<bool>,
}

impl<T: Float> SquaredMagnitude<T> {
    fn of(z: Pair<T>) -> Self {
        let ([re, im], scale) = (parts(z), Scale::for_squares(larger_part(z)));
        let [(large, large_rest), (small, small_rest)] = [larger_part(z), re.abs().min(im.abs())]
            .map(|part| {
                let part = part * scale.factor::<T>();
                (part * part, part.mul_add(part, -(part * part)))
            });
        let sum = large + small;
        let sum_rest = (large - sum) + small + large_rest;
        let rounded = sum + (sum_rest + small_rest);
        let rest = (sum - rounded) + sum_rest + small_rest;
        Self { rounded, rest, scale, is_infinite: is_infinite(re) | is_infinite(im) }
    }

    /// The logarithm of the magnitude before it was scaled.
    fn ln_magnitude(&self) -> Expr<T> {
        let Self { rounded, rest, scale, is_infinite } = *self;
        let correction = is_zero(rounded).select::<T>(rounded, rest * reciprocal(rounded));
        let unscale = scale.map::<T>(|exponent| f64::from(-exponent) * LN_2);
        let finite = (rounded.ln() + correction).mul_add(constant(0.5), unscale);
        is_infinite.select(constant::<T>(f64::INFINITY), finite)
    }
}

pub(super) fn ln<T: Float>(z: Pair<T>) -> Pair<T> {
    let [re, im] = parts(z);
    noted(ComplexFunction::Ln, [re, im], pair(SquaredMagnitude::of(z).ln_magnitude(), im.atan2(re)))
}

pub(super) fn from_polar<T: Float>(magnitude: Expr<T>, angle: Expr<T>) -> Pair<T> {
    // The sine of 0 is exact, so not even an infinite magnitude leaves the real axis.
    let height = is_zero(angle).select::<T>(constant::<T>(1.0).copysign(magnitude), magnitude);
    noted(
        ComplexFunction::FromPolar,
        [magnitude, angle],
        pair(angle.cos() * magnitude, angle.sin() * height),
    )
}

/// A point on the unit circle times the magnitude whose `logarithm` is given. That comes as
/// `factors`, since a part may be finite although the magnitude is not.
fn stretched<T: Float>(unit: Pair<T>, logarithm: Expr<T>, factors: &[Expr<T>]) -> Pair<T> {
    let [re, im] = parts(unit).map(|part| {
        is_zero(part).select::<T>(part, factors.iter().fold(part, |product, &by| product * by))
    });
    // A magnitude of 0 or infinity stays so even if the angle is unknown.
    let is_limit = is_infinite(logarithm) & parts(unit)[0].is_nan();
    let zero = constant::<T>(0.0);
    let limit = logarithm.lt(zero).select(pair(zero, zero), pair(logarithm, im));
    is_limit.select(limit, pair(re, im))
}

pub(super) fn exp<T: Float>(z: Pair<T>) -> Pair<T> {
    let ([mut rest, angle], step) = (parts(z), max_logarithm::<T>());
    // Three finite factors are enough to make even the least sine overflow.
    let [first, second] = [(); 2].map(|()| {
        let is_large = rest.gt(constant(step));
        rest = is_large.select(rest - constant::<T>(step), rest);
        is_large.select::<T>(constant::<T>(step.exp()), constant::<T>(1.0))
    });
    let result =
        stretched(pair(angle.cos(), angle.sin()), parts(z)[0], &[first, second, rest.exp()]);
    noted(ComplexFunction::Exp, parts(z), result)
}

/// The point on the unit circle at `exponent` times the angle of `z`. Angles are measured from the
/// nearest axis, so a whole power of a real number is real, and a small part keeps its digits.
fn unit_power<T: Float>(z: Pair<T>, exponent: Expr<T>) -> Pair<T> {
    let ([re, im], [zero, one, two]) = (parts(z), [0.0, 1.0, 2.0].map(constant::<T>));
    let is_flat = re.abs().ge(im.abs());
    let axis = is_flat.select::<T>(re.lt(zero).select::<T>(two, zero), one).copysign(im);
    let across = is_flat.select::<T>(im * one.copysign(re), -re * one.copysign(im));
    let offset = across.atan2(larger_part(z)) * (exponent * constant::<T>(FRAC_1_PI));

    // The axis is in quarter turns, so this product is exact. The offset is in half turns.
    let quarters = axis * exponent;
    let whole = quarters.round_ties_even();
    let angle =
        quarters.eq(whole).select::<T>(offset, (quarters - whole).mul_add(constant(0.5), offset));
    let [cos, sin] = [angle.cos_pi(), angle.sin_pi()];
    let quadrant = (whole * constant::<T>(0.25)).floor().mul_add(constant(-4.0), whole);
    let is_odd = quadrant.eq(one) | quadrant.eq(constant(3.0));
    let turned: Pair<T> = is_odd.select(pair(-sin, cos), pair(cos, sin));
    turned.scaled(quadrant.ge(two).select::<T>(-one, one))
}

pub(super) fn powf<T: Float>(z: Pair<T>, exponent: Expr<T>) -> Pair<T> {
    let [zero, half, one, two] = [0.0, 0.5, 1.0, 2.0].map(constant::<T>);
    let squared = SquaredMagnitude::of(z);
    let (root, logarithm) = (squared.rounded.sqrt(), squared.ln_magnitude() * exponent);
    let magnitude = root * squared.scale.inverse::<T>();

    // The power of the rounded magnitude, corrected to first order, is the more accurate. Where that
    // cannot serve, four equal factors come from the logarithm.
    let is_direct = magnitude.ge(power_of_two(2 - max_exponent::<T>()))
        & !is_infinite(magnitude)
        & exponent.abs().le(power_of_two(10))
        & logarithm.lt(constant(max_logarithm::<T>()));
    let base = is_direct.select::<T>(magnitude, two);
    let first = base.powf(is_direct.select::<T>(exponent, logarithm * constant::<T>(LOG2_E / 4.0)));
    let error = (root.mul_add(-root, squared.rounded) + squared.rest) * reciprocal(squared.rounded);
    let second = is_direct.select::<T>(error.mul_add(exponent * half, one), first);
    let others = is_direct.select::<T>(one, first);
    let power = stretched(unit_power(z, exponent), logarithm, &[first, second, others, others]);

    let of_zero = exponent.gt(zero).select::<T>(zero, constant::<T>(f64::NAN));
    let power: Pair<T> = is_zero(larger_part(z)).select(pair(of_zero, of_zero), power);
    let power: Pair<T> = exponent.eq(one).select(z, power);
    let ([re, im], power) = (parts(z), is_zero(exponent).select(pair(one, zero), power));
    noted(ComplexFunction::Power, [re, im, exponent], power)
}
