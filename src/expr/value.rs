//! The symbolic value that a closure works on, and its methods for real types.

use super::element::sealed::{FromConstant, Lift};
use super::element::{Element, Float, Inexact, IntoExpr, Number, Ordered};
use super::formula::Node;
use super::trace::Symbol;
use crate::codegen::Circular::{Cos, Sin, Tan};
use crate::codegen::Operation::{self, *};
use crate::graph::Function;
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;

/// The value of type `T` that each element will have on the device.
///
/// It has Rust's operators, with another `Expr` or a constant on either side. Types never convert
/// by themselves, except that a complex value combines with a real one of its precision. Since the
/// value is not known when the closure runs, comparisons are methods, and [`select`](Expr::select)
/// takes the place of `if`. A constant on the right may be an `f64` for any float, so that generic
/// code can have literals. Elsewhere such code uses [`literal`](Expr::literal).
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// let decibels = Map::new(|power: Expr<f32>| power.gt(1e-10).select(10.0 * power.log10(), -100.0));
/// let mut levels = stream.upload(&[1.0f32, 0.0])?;
/// decibels.run(&stream, InPlace(0), &mut levels)?;
/// assert_eq!(stream.download(&levels)?, [0.0, -100.0]);
/// # Ok::<(), Error>(())
/// ```
///
/// Every operation has a result for all operands. Integers wrap, and floats round after each
/// operation as Rust's do. An `Expr` means nothing outside the closure that made it.
#[derive(Clone, Copy)]
#[must_use]
pub struct Expr<T> {
    /// A real value has only the first.
    pub(super) parts: [Symbol; 2],
    element: PhantomData<T>,
}

pub(super) type Pair<T> = Expr<Complex<T>>;

pub(super) fn pair<T: Float>(re: Expr<T>, im: Expr<T>) -> Pair<T> {
    Expr::of([re.parts[0], im.parts[0]])
}

pub(super) fn parts<T: Float>(z: Pair<T>) -> [Expr<T>; 2] {
    z.parts.map(|part| Expr::of([part; 2]))
}

/// Calls a function of floats in the type that `T` is computed in. So a half has the range of `f32`
/// on the way, and is rounded once.
macro_rules! widened {
    ($function:ident($($argument:expr),+)) => {
        match T::TYPE.primitive.bytes() {
            8 => $function::<f64>($($argument.convert()),+).convert(),
            _ => $function::<f32>($($argument.convert()),+).convert(),
        }
    };
}

pub(super) use widened;

/// The element's index along an axis of the shape that the arguments broadcast to. A [job](crate::job) may also
/// use [`arange`](crate::job::arange).
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// let mut ramp = stream.zeros(3)?;
/// Map::new(|step: Expr<f32>| step * position(0).cast::<f32>()).run(&stream, 0.5, &mut ramp)?;
/// assert_eq!(stream.download(&ramp)?, [0.0, 0.5, 1.0]);
/// # Ok::<(), Error>(())
/// ```
pub fn position(axis: usize) -> Expr<i64> {
    Expr::of([Symbol::leaf(Node::Position { axis }); 2])
}

impl<T: Element> From<T> for Expr<T> {
    fn from(constant: T) -> Self {
        let bits = constant.bits();
        Self::by_parts(|part| Symbol::leaf(Node::Constant(T::TYPE.primitive, bits[part])))
    }
}

impl<T: Element> IntoExpr<Self> for Expr<T> {}

impl<T: Element> Lift<Self> for Expr<T> {
    fn lift(self) -> Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element + FromConstant<C>, C: Element> IntoExpr<Expr<T>> for C {}

impl<T: Element + FromConstant<C>, C: Element> Lift<Expr<T>> for C {
    fn lift(self) -> Expr<T> {
        <T as FromConstant<C>>::from_constant(self).into()
    }
}

impl<T: Inexact> Expr<T> {
    /// The constant that is nearest to `value`. Generic code needs it on the left of an operator, and
    /// as an argument of [`select`](Expr::select) or of a constructor.
    ///
    /// ```
    /// # use cuguard::expr::*;
    /// fn logistic<T: Float>(x: Expr<T>) -> Expr<T> {
    ///     Expr::<T>::literal(1.0) / ((-x).exp() + 1.0)
    /// }
    /// let (single, double) = (Map::new(logistic::<f32>), Map::new(logistic::<f64>));
    /// ```
    pub fn literal(value: f64) -> Self {
        value.lift()
    }
}

impl<T: Element> Expr<T> {
    pub(super) fn of(parts: [Symbol; 2]) -> Self {
        Self {
            parts: if T::TYPE.complex { Symbol::paired(parts) } else { parts },
            element: PhantomData,
        }
    }

    pub(super) fn by_parts(mut part: impl FnMut(usize) -> Symbol) -> Self {
        let first = part(0);
        Self::of([first, if T::TYPE.complex { part(1) } else { first }])
    }

    /// Itself, once it is known to broadcast with `other`. An error then names the line of the caller's caller.
    #[track_caller]
    pub(super) fn meeting<U>(self, other: Expr<U>) -> Self {
        Symbol::meet(&[self.parts[0], other.parts[0]]);
        self
    }

    /// A value of another type with the same shape, for a trace that has failed.
    pub(crate) fn stand_in<U: Element>(self) -> Expr<U> {
        Expr::of([self.parts[0].stand_in(); 2])
    }

    /// Applies an operation to each part of the operands.
    #[track_caller]
    pub(super) fn apply<U: Element, const N: usize>(
        operation: Operation,
        operands: [Self; N],
    ) -> Expr<U> {
        if N > 1 {
            Symbol::meet(&operands.map(|it| it.parts[0]));
        }
        Expr::by_parts(|part| Symbol::apply(operation, &operands.map(|it| it.parts[part])))
    }

    /// Converts as Rust's `as` does. A float is cut towards zero and held to an integer's range,
    /// with 0 for NaN, and an integer keeps its low bits. Anything but 0 is `true`.
    ///
    /// A complex value converts only to another complex type, or the program does not build. Take
    /// its [`re`](Expr::re) or [`abs`](Expr::abs) to get a real one.
    pub fn cast<U: Element>(self) -> Expr<U> {
        const { assert!(U::TYPE.complex || !T::TYPE.complex, "the cast would drop an imaginary part") };
        self.convert()
    }

    /// [`Self::cast`], for generic code whose other branches would fail its check.
    pub(crate) fn convert<U: Element>(self) -> Expr<U> {
        Expr::by_parts(|part| match part < T::TYPE.parts() {
            true if T::TYPE.primitive == U::TYPE.primitive => self.parts[part],
            true => Symbol::apply(Cast(U::TYPE.primitive), &[self.parts[part]]),
            false => Symbol::leaf(Node::Constant(U::TYPE.primitive, 0)),
        })
    }

    /// Multiplies each part by a real number of its own precision.
    #[track_caller]
    pub(crate) fn scaled<R: Float>(self, by: Expr<R>) -> Self {
        const {
            assert!(
                T::TYPE.primitive.is_float()
                    && T::TYPE.primitive.bytes() == R::TYPE.primitive.bytes()
            )
        };
        Self::apply(Mul, [self, Self::of(by.parts)])
    }

    /// Whether the two are equal. NaN equals nothing.
    #[track_caller]
    pub fn eq(self, other: impl IntoExpr<Self>) -> Expr<bool> {
        let other = other.lift();
        let this = self.meeting(other);
        let part = |part: usize| Symbol::apply(Equal, &[this.parts[part], other.parts[part]]);
        Expr::by_parts(|_| {
            if T::TYPE.complex { Symbol::apply(And, &[0, 1].map(part)) } else { part(0) }
        })
    }

    /// Whether the two are not equal.
    #[track_caller]
    pub fn ne(self, other: impl IntoExpr<Self>) -> Expr<bool> {
        Expr::apply(Not, [self.eq(other)])
    }

    /// Whether it, or a part of it, is NaN.
    pub fn is_nan(self) -> Expr<bool> {
        self.ne(self)
    }
}

impl Expr<bool> {
    /// `yes` where this holds, and `no` elsewhere. Both are computed.
    #[track_caller]
    pub fn select<T: Element>(self, yes: impl Into<Expr<T>>, no: impl Into<Expr<T>>) -> Expr<T> {
        let (yes, no) = (yes.into(), no.into());
        Symbol::meet(&[self.parts[0], yes.parts[0], no.parts[0]]);
        Expr::by_parts(|part| {
            Symbol::apply(Select, &[self.parts[0], yes.parts[part], no.parts[part]])
        })
    }
}

impl<T: Ordered> Expr<T> {
    /// `self < other`. Like the other comparisons, it is false if either is NaN.
    #[track_caller]
    pub fn lt(self, other: impl IntoExpr<Self>) -> Expr<bool> {
        Self::apply(Less, [self, other.lift()])
    }

    /// `self <= other`.
    #[track_caller]
    pub fn le(self, other: impl IntoExpr<Self>) -> Expr<bool> {
        Self::apply(LessOrEqual, [self, other.lift()])
    }

    /// `self > other`.
    #[track_caller]
    pub fn gt(self, other: impl IntoExpr<Self>) -> Expr<bool> {
        other.lift().lt(self)
    }

    /// `self >= other`.
    #[track_caller]
    pub fn ge(self, other: impl IntoExpr<Self>) -> Expr<bool> {
        other.lift().le(self)
    }

    /// The smaller one, or NaN if either is, as in NumPy.
    #[track_caller]
    pub fn min(self, other: impl IntoExpr<Self>) -> Self {
        Self::apply(Min, [self, other.lift()])
    }

    /// The larger one, or NaN if either is.
    #[track_caller]
    pub fn max(self, other: impl IntoExpr<Self>) -> Self {
        Self::apply(Max, [self, other.lift()])
    }

    /// `self.max(least).min(greatest)`.
    #[track_caller]
    pub fn clamp(self, least: impl IntoExpr<Self>, greatest: impl IntoExpr<Self>) -> Self {
        let bounds = [least.lift(), greatest.lift()];
        let clamped = self.max(bounds[0]).min(bounds[1]);
        Symbol::note(
            Function::Clamp,
            &[self, bounds[0], bounds[1]].map(|it| it.parts[0]),
            &clamped.parts[..1],
        );
        clamped
    }
}

impl<T: Number + Ordered> Expr<T> {
    /// The absolute value. A signed integer's least value stays as it is.
    pub fn abs(self) -> Self {
        Self::apply(Abs, [self])
    }

    /// `self * factor + term`, with one rounding in `f32` and `f64`.
    #[track_caller]
    pub fn mul_add(self, factor: impl IntoExpr<Self>, term: impl IntoExpr<Self>) -> Self {
        Self::apply(MulAdd, [self, factor.lift(), term.lift()])
    }
}

macro_rules! functions {
    ($($(#[$doc:meta])+ $name:ident($($other:ident)?) = $operation:expr;)+) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(self $(, $other: impl IntoExpr<Self>)?) -> Self {
            Self::apply($operation, [self $(, $other.lift())?])
        }
    )+};
}

/// The functions from `exp` on are within a few units in the last place.
/// Angles are in radians.
impl<T: Float> Expr<T> {
    functions! {
        /// The largest whole number that is not above it.
        floor() = Round("rmi");
        /// The smallest whole number that is not below it.
        ceil() = Round("rpi");
        /// The nearest whole number, and on a tie the even one, as NumPy's `round`.
        round_ties_even() = Round("rni");
        /// The square root, correctly rounded.
        sqrt() = Sqrt;
        /// Its magnitude with the sign of `sign`.
        copysign(sign) = Call("copysign");
        /// `e` to this power.
        exp() = Call("exp");
        /// The natural logarithm.
        ln() = Call("log");
        /// The logarithm to base 2.
        log2() = Call("log2");
        /// The logarithm to base 10.
        log10() = Call("log10");
        /// The power with any exponent.
        powf(exponent) = Call("pow");
        /// The sine.
        sin() = Circular(Sin);
        /// The cosine.
        cos() = Circular(Cos);
        /// The tangent.
        tan() = Circular(Tan);
        /// The inverse sine.
        asin() = Call("asin");
        /// The inverse cosine.
        acos() = Call("acos");
        /// The inverse tangent.
        atan() = Call("atan");
        /// The angle of the point (`x`, `self`), from -π to π.
        atan2(x) = Call("atan2");
        /// The hyperbolic sine.
        sinh() = Call("sinh");
        /// The hyperbolic cosine.
        cosh() = Call("cosh");
        /// The hyperbolic tangent.
        tanh() = Call("tanh");
        /// The square root of the sum of the two squares, which overflows only if the result does.
        hypot(other) = Call("hypot");
        /// The error function.
        erf() = Call("erf");
        /// The modified Bessel function of the first kind and order 0, as NumPy's `i0`.
        i0() = Call("cyl_bessel_i0");
    }
}

impl<T: Float> Expr<T> {
    /// The cosine of π times it, which is exact at whole quarter turns.
    pub(crate) fn cos_pi(self) -> Self {
        Self::apply(Call("cospi"), [self])
    }

    pub(crate) fn sin_pi(self) -> Self {
        Self::apply(Call("sinpi"), [self])
    }

    /// The derivative of [`Self::i0`].
    pub(crate) fn i1(self) -> Self {
        Self::apply(Call("cyl_bessel_i1"), [self])
    }
}

impl<T: Element> fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr<{}>", T::TYPE)
    }
}
