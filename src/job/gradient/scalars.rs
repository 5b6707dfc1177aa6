//! The rules for element-wise work. At a corner, each gives what PyTorch does.

use crate::codegen::Circular::{Cos, Sin, Tan};
use crate::codegen::Operation::{self, *};
use crate::expr::{Expr, Float};
use crate::graph::ComplexFunction;
use num_complex::Complex;
use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, LOG10_E, PI};

type Pair<T> = Expr<Complex<T>>;

/// `x` where the condition holds, and 0 elsewhere.
pub(super) fn only<T: Float>(condition: Expr<bool>, x: Expr<T>) -> Expr<T> {
    condition.select(x, Expr::literal(0.0))
}

/// A divisor for a rule that is to give 0 at 0. Choosing after the division would put a NaN in a second derivative.
fn nonzero<T: Float>(x: Expr<T>) -> Expr<T> {
    x.eq(0.0).select(Expr::literal(1.0), x)
}

/// The exponent of a power's derivative. That of a power of 0 is 0, also where the base has no reciprocal.
fn lowered<T: Float>(exponent: Expr<T>, magnitude: Expr<T>) -> Expr<T> {
    only(exponent.ne(0.0) | magnitude.ge(f64::from(f32::MIN_POSITIVE)), exponent - 1.0)
}

/// It is 0 at 0.
fn sign<T: Float>(x: Expr<T>) -> Expr<T> {
    x.gt(0.0).cast::<T>() - x.lt(0.0).cast::<T>()
}

/// What the operand `at` gets of the cotangent `g`, if anything. `y` is the result.
pub(super) fn of_operation<T: Float>(
    operation: Operation,
    (operands, at): (&[Expr<T>], usize),
    y: Expr<T>,
    g: Expr<T>,
) -> Option<Expr<T>> {
    let (x, one) = (operands[at], Expr::<T>::literal(1.0));
    let other = || operands[1 - at];
    Some(match (operation, at) {
        (Add, _) | (Sub | Rem, 0) | (MulAdd, 2) => g,
        (Sub | Neg, _) => -g,
        (Mul | MulAdd, _) => g * other(),
        (Div | Call("quotient"), 0) => g / other(),
        (Div | Call("quotient"), _) => -(g / x * y),
        (Call("reciprocal"), _) => -(g * y * y),
        (Rem, _) => -(g * ((other() - y) / x).round_ties_even()),
        (Abs, _) => g * sign(x),
        (Min | Max, _) => {
            let loses = if operation == Min { x.gt(other()) } else { x.lt(other()) };
            only(!loses, x.eq(other()).select(g * 0.5, g))
        }
        (Sqrt, _) => g / (y + y),
        (Round(_), _) | (Call("copysign"), 1) => return None,
        (Circular(Sin), _) => g * x.cos(),
        (Circular(Cos), _) => -(g * x.sin()),
        (Circular(Tan), _) => g * y.mul_add(y, 1.0),
        (Call("sinpi"), _) => g * x.cos_pi() * PI,
        (Call("cospi"), _) => g * x.sin_pi() * -PI,
        (Call("copysign"), _) => g * sign(x) * sign(y),
        (Call("exp"), _) => g * y,
        (Call("log"), _) => g / x,
        (Call("log2"), _) => g / x * LOG2_E,
        (Call("log10"), _) => g / x * LOG10_E,
        (Call("pow"), 0) => g * other() * x.powf(lowered(other(), x.abs())),
        (Call("pow"), _) => g * y * (other().eq(0.0) & x.ge(0.0)).select::<T>(one, other()).ln(),
        (Call("asin"), _) => g / ((one - x) * (one + x)).sqrt(),
        (Call("acos"), _) => -g / ((one - x) * (one + x)).sqrt(),
        (Call("atan"), _) => g / x.mul_add(x, 1.0),
        (Call("sinh"), _) => g * x.cosh(),
        (Call("cosh"), _) => g * x.sinh(),
        (Call("tanh"), _) => g * y.mul_add(-y, 1.0),
        (Call("erf"), _) => g * (-(x * x)).exp() * FRAC_2_SQRT_PI,
        (Call("cyl_bessel_i0"), _) => g * x.i1(),
        (Call("cyl_bessel_i1"), _) => g * x.eq(0.0).select::<T>(one * 0.5, x.i0() - y / nonzero(x)),
        (Call("hypot"), _) => {
            let unit = Pair::complex(operands[0], operands[1]) / nonzero(y);
            g * [unit.re(), unit.im()][at]
        }
        (Call("atan2"), _) => {
            let radius = nonzero(operands[1].hypot(operands[0]));
            let slope = Pair::complex(operands[1], -operands[0]) / radius / radius;
            g * [slope.re(), slope.im()][at]
        }
        (Call(name), _) => unreachable!("math.cu has no {name}"),
        (
            And | Or | Xor | Not | Shl | Shr | Less | LessOrEqual | Equal | Load(_) | Half(_)
            | Cast(_) | Select,
            _,
        ) => {
            unreachable!("its operands and its result are not all of one float type")
        }
    })
}

/// A value on a bound counts as inside.
pub(super) fn of_clamp<T: Float>(operands: &[Expr<T>], g: Expr<T>) -> [Expr<T>; 3] {
    let (x, least, greatest) = (operands[0], operands[1], operands[2]);
    let is_high = x.max(least).gt(greatest);
    [x.ge(least) & x.le(greatest), x.lt(least) & !is_high, is_high].map(|it| only(it, g))
}

pub(super) enum Term<T> {
    Real(Expr<T>),
    Complex(Pair<T>),
}

/// What each operand gets, which is `g` times the conjugate of the derivative.
pub(super) fn of_complex<T: Float>(
    function: ComplexFunction,
    parts: &[Expr<T>],
    y: Pair<T>,
    g: Pair<T>,
) -> Vec<Term<T>> {
    let operand = |at: usize| Pair::<T>::complex(parts[2 * at], parts[2 * at + 1]);
    let along = |direction: Pair<T>| Term::Real((g * direction.conj()).re());
    match function {
        ComplexFunction::Product => {
            [1, 0].map(|other| Term::Complex(g * operand(other).conj())).into()
        }
        ComplexFunction::Quotient => {
            let of_dividend = g / operand(1).conj();
            vec![Term::Complex(of_dividend), Term::Complex(-(of_dividend * y.conj()))]
        }
        ComplexFunction::Exp => vec![Term::Complex(g * y.conj())],
        ComplexFunction::Ln => vec![Term::Complex(g / operand(0).conj())],
        ComplexFunction::Sqrt => vec![Term::Complex(g / (y + y).conj())],
        ComplexFunction::Power => {
            let (z, exponent) = (operand(0), parts[2]);
            let slope = z.powf(lowered(exponent, z.abs())) * exponent;
            let base: Pair<T> = (z.eq(0.0) & exponent.ge(0.0)).select(Pair::literal(1.0), z);
            vec![Term::Complex(g * slope.conj()), along(y * base.ln())]
        }
        ComplexFunction::FromPolar => {
            vec![along(Pair::cis(parts[1])), along(Pair::complex(-y.im(), y.re()))]
        }
    }
}
