//! The methods of complex expressions, which are spelled out in their parts.

use super::complex_math::{exp, from_polar, ln, powf, sqrt};
use super::element::{Float, Inexact, IntoExpr};
use super::value::{Expr, pair, parts, widened};
use num_complex::Complex;

/// A float counts as a complex number with no imaginary part.
impl<T: Inexact> Expr<T> {
    /// The real part.
    pub fn re(self) -> Expr<T::Real> {
        self.convert()
    }

    /// The imaginary part.
    pub fn im(self) -> Expr<T::Real> {
        parts(self.convert())[1]
    }

    /// The conjugate.
    pub fn conj(self) -> Self {
        if T::TYPE.complex { pair(self.re(), -self.im()).convert() } else { self }
    }

    /// The square of the magnitude.
    pub fn norm_sqr(self) -> Expr<T::Real> {
        let square = self.re() * self.re();
        if T::TYPE.complex { square + self.im() * self.im() } else { square }
    }

    /// The product with a real number. It is `*` for code in which `T` may be real or complex.
    #[track_caller]
    pub fn scale(self, factor: impl IntoExpr<Expr<T::Real>>) -> Self {
        self.scaled(factor.lift())
    }
}

impl<T: Float> Expr<Complex<T>> {
    /// The complex number with these parts.
    #[track_caller]
    pub fn complex(re: impl Into<Expr<T>>, im: impl Into<Expr<T>>) -> Self {
        let (re, im): (Expr<T>, Expr<T>) = (re.into(), im.into());
        pair(re.meeting(im), im)
    }

    /// The complex number with this magnitude and angle.
    #[track_caller]
    pub fn from_polar(magnitude: impl Into<Expr<T>>, angle: impl Into<Expr<T>>) -> Self {
        let (magnitude, angle): (Expr<T>, Expr<T>) = (magnitude.into(), angle.into());
        widened!(from_polar(magnitude.meeting(angle), angle))
    }

    /// The point on the unit circle at this angle, which is `exp(i * angle)`.
    pub fn cis(angle: impl Into<Expr<T>>) -> Self {
        let angle: Expr<T> = angle.into();
        pair(angle.cos(), angle.sin())
    }

    /// The magnitude, which overflows only if the result does.
    pub fn abs(self) -> Expr<T> {
        self.re().hypot(self.im())
    }

    /// The angle, from -π to π.
    pub fn arg(self) -> Expr<T> {
        self.im().atan2(self.re())
    }

    /// `e` to this power.
    pub fn exp(self) -> Self {
        widened!(exp(self))
    }

    /// The natural logarithm whose imaginary part is [`arg`](Self::arg).
    pub fn ln(self) -> Self {
        widened!(ln(self))
    }

    /// The square root whose real part is not negative.
    pub fn sqrt(self) -> Self {
        widened!(sqrt(self))
    }

    /// The power with a real exponent, on the branch of [`ln`](Self::ln).
    #[track_caller]
    pub fn powf(self, exponent: impl IntoExpr<Expr<T>>) -> Self {
        let exponent: Expr<T> = exponent.lift();
        widened!(powf(self.meeting(exponent), exponent))
    }
}
