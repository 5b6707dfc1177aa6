//! The methods of complex expressions, which are spelled out in their parts.

use super::element::Float;
use super::operators::{pair, parts};
use super::value::Expr;
use num_complex::Complex;

impl<T: Float> Expr<Complex<T>> {
    /// The complex number with these parts.
    pub fn complex(re: impl Into<Expr<T>>, im: impl Into<Expr<T>>) -> Self {
        pair(re.into(), im.into())
    }

    /// The complex number with this magnitude and angle.
    pub fn from_polar(magnitude: impl Into<Expr<T>>, angle: impl Into<Expr<T>>) -> Self {
        let angle = angle.into();
        pair(angle.cos(), angle.sin()) * magnitude.into()
    }

    /// The real part.
    pub fn re(self) -> Expr<T> {
        parts(self)[0]
    }

    /// The imaginary part.
    pub fn im(self) -> Expr<T> {
        parts(self)[1]
    }

    /// The conjugate.
    pub fn conj(self) -> Self {
        pair(self.re(), -self.im())
    }

    /// The magnitude, which overflows only if the result does.
    pub fn abs(self) -> Expr<T> {
        self.re().hypot(self.im())
    }

    /// The square of the magnitude.
    pub fn norm_sqr(self) -> Expr<T> {
        self.re() * self.re() + self.im() * self.im()
    }

    /// The angle, from -π to π.
    pub fn arg(self) -> Expr<T> {
        self.im().atan2(self.re())
    }

    /// `e` to this power.
    pub fn exp(self) -> Self {
        Self::from_polar(self.re().exp(), self.im())
    }

    /// The natural logarithm whose imaginary part is [`arg`](Self::arg).
    pub fn ln(self) -> Self {
        pair(self.abs().ln(), self.arg())
    }

    /// The square root whose real part is not negative.
    pub fn sqrt(self) -> Self {
        let ([re, im], [zero, half]) = (parts(self), [0.0, 0.5].map(T::nearest));
        let large = (self.abs() * half + re.abs() * half).sqrt();
        let small = large.eq(zero).select::<T>(zero, im.abs() / large * half);
        let is_right = re.ge(zero);
        pair(is_right.select(large, small), is_right.select::<T>(small, large).copysign(im))
    }

    /// The power with a real exponent, on the branch of [`ln`](Self::ln).
    pub fn powf(self, exponent: impl Into<Expr<T>>) -> Self {
        let exponent = exponent.into();
        Self::from_polar(self.abs().powf(exponent), self.arg() * exponent)
    }
}
