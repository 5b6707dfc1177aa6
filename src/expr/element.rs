//! The types that an expression can have, and what each can do.

use crate::shape::{ElementType, Format, Primitive};
use bytemuck::Pod;
use num_complex::Complex;

pub(super) mod sealed {
    pub trait HasElementType: Copy {
        const TYPE: super::ElementType;
        /// The type of arithmetic on an `Expr<T>` and a constant of this type.
        type Joined<T>;

        /// What the registers of its parts hold.
        fn bits(self) -> [u64; 2];
    }

    pub trait FromF64 {
        fn nearest(value: f64) -> Self;
    }

    pub trait FromConstant<C> {
        fn from_constant(constant: C) -> Self;
    }

    pub trait Lift<E> {
        fn lift(self) -> E;
    }
}

/// Any type of an [`Expr`](super::Expr). This trait is sealed.
///
/// That is `bool`, a [`Number`], or a [`Complex`] of `i8` or `i16`, as radios give their samples. Such a
/// pair has no arithmetic until it is [cast](super::Expr::cast) to a complex float.
pub trait Element:
    sealed::HasElementType<Joined<Self> = Self> + sealed::FromConstant<Self> + Send + Sync + 'static
{
    /// What a buffer of it holds. That is the type itself, but `u8` for `bool`, which is written as
    /// 0 or 1 and is true for anything but 0.
    type Stored: Pod;
    /// The type of a [sum](super::Reduce::sum) of it. As in NumPy, that is `i64` for `bool` and the
    /// signed integers, `u64` for the unsigned ones, and for a float or a complex one the type itself.
    /// Pairs of integers are added exactly, and then rounded to a `Complex<f64>`.
    type Sum: Number;
    /// The type of a [mean](super::Reduce::mean) of it. As in NumPy, that is `f64` for `bool` and the
    /// integers, and for a float or a complex one the type itself. For a pair of integers it is
    /// `Complex<f64>`.
    type Mean: Number;
}

/// An [`Integer`], a [`Float`], or a [`Complex`] of floats.
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// fn total<T: Number>() -> Reduce<T, T::Sum> {
///     Reduce::sum(|x: Expr<T>| x)
/// }
/// let mut sum = stream.zeros(1)?;
/// total::<u8>().run(&stream, &stream.upload(&[200u8, 100])?, &mut sum)?;
/// assert_eq!(stream.download(&sum)?, [300]);
/// # Ok::<(), Error>(())
/// ```
pub trait Number: Element<Stored = Self> + Pod {}

/// Any [`Element`] that is not complex.
pub trait Ordered: Element {}

/// A signed or unsigned integer of 8, 16, 32 or 64 bits.
#[diagnostic::on_unimplemented(
    note = "convert an expression with `cast`, such as `.cast::<i64>()`"
)]
pub trait Integer: Number + Ordered {}

/// A [`Float`], or a [`Complex`] of floats.
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// fn inner_product<T: Inexact>() -> Reduce<(T, T), T> {
///     Reduce::sum(|x: Expr<T>, y: Expr<T>| x.conj() * y)
/// }
/// let (x, mut energy) = (stream.upload(&[Complex::new(3.0, 4.0)])?, stream.zeros(1)?);
/// inner_product::<Complex<f32>>().run(&stream, (&x, &x), &mut energy)?;
/// assert_eq!(stream.download(&energy)?, [Complex::new(25.0, 0.0)]);
/// # Ok::<(), Error>(())
/// ```
pub trait Inexact: Number<Sum = Self, Mean = Self> + sealed::FromConstant<f64> {
    /// The type of a real part, which for a float is the type itself.
    type Real: Float;
}

/// `f32` or `f64`, and with the `half` feature `f16` or `bf16`.
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// fn distance<T: Float>() -> Map<(T, T), T> {
///     Map::new(|x: Expr<T>, y: Expr<T>| x.hypot(y))
/// }
/// let mut length = stream.zeros(1)?;
/// distance::<f64>().run(&stream, (3.0, 4.0), &mut length)?;
/// assert!((stream.download(&length)?[0] - 5.0).abs() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
pub trait Float:
    Number
    + Inexact<Real = Self>
    + Ordered
    + sealed::HasElementType<Joined<Complex<Self>> = Complex<Self>>
    + sealed::FromF64
{
}

/// What a method takes for the expression `E`, which is an `Expr<T>`. This trait is sealed.
///
/// That is an `E`, or a constant of type `T`. If `T` is [`Inexact`], it may also be a real constant of
/// that precision, or an `f64`, which is rounded to it.
///
/// ```
/// # use cuguard::expr::*;
/// fn at_least<T: Float>(x: Expr<T>, floor: impl IntoExpr<Expr<T>>) -> Expr<T> {
///     x.max(floor)
/// }
/// let bounded = Map::new(|x: Expr<f32>, y: Expr<f32>| at_least(x, at_least(y, 0.5)));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot stand for an `{E}`",
    note = "convert an expression with `cast`, and a number of Rust's with `as`"
)]
pub trait IntoExpr<E>: sealed::Lift<E> {}

pub(crate) fn nearest<T: Float>(value: f64) -> T {
    T::nearest(value)
}

impl<T: Copy> sealed::FromConstant<T> for T {
    fn from_constant(constant: T) -> T {
        constant
    }
}

impl<T: Float + sealed::FromConstant<C>, C: Ordered> sealed::FromConstant<C> for Complex<T> {
    fn from_constant(constant: C) -> Self {
        Self::new(<T as sealed::FromConstant<C>>::from_constant(constant), nearest(0.0))
    }
}

/// In generic code a literal can only be an `f64`, so every float takes those.
macro_rules! narrower_than_f64 {
    ($($type:ty),+) => {$(
        impl sealed::FromConstant<f64> for $type {
            fn from_constant(constant: f64) -> Self {
                nearest(constant)
            }
        }
    )+};
}

narrower_than_f64!(f32);
#[cfg(feature = "half")]
narrower_than_f64!(half::f16, half::bf16);

macro_rules! ordered {
    ($type:ty as $stored:ty, sum $sum:ty, mean $mean:ty, $primitive:expr, |$it:ident| $bits:expr) => {
        impl sealed::HasElementType for $type {
            const TYPE: ElementType = ElementType::real($primitive);
            type Joined<T> = T;

            #[inline]
            fn bits(self) -> [u64; 2] {
                let $it = self;
                [$bits, 0]
            }
        }

        impl Element for $type {
            type Stored = $stored;
            type Sum = $sum;
            type Mean = $mean;
        }

        impl Ordered for $type {}
    };
}

macro_rules! integers {
    ($kind:ident, sum $sum:ty: $($type:ty),+) => {$(
        ordered!($type as $type, sum $sum, mean f64, Primitive::$kind(size_of::<$type>() as u8), |it| {
            it as u64
        });
        impl Number for $type {}
        impl Integer for $type {}
    )+};
}

macro_rules! floats {
    ($($type:ty: $format:ident in $register:ty, $nearest:expr;)+) => {$(
        ordered!($type as $type, sum $type, mean $type, Primitive::Float(Format::$format), |it| {
            <$register>::from(it).to_bits().into()
        });
        impl Number for $type {}
        impl Float for $type {}

        impl Inexact for $type {
            type Real = Self;
        }

        impl sealed::FromF64 for $type {
            fn nearest(value: f64) -> Self {
                $nearest(value)
            }
        }
    )+};
}

ordered!(bool as u8, sum i64, mean f64, Primitive::Bool, |it| it.into());
integers!(Signed, sum i64: i8, i16, i32, i64);
integers!(Unsigned, sum u64: u8, u16, u32, u64);
floats! {
    f32: F32 in f32, |it| it as f32;
    f64: F64 in f64, std::convert::identity;
}
#[cfg(feature = "half")]
floats! {
    half::f16: F16 in f32, half::f16::from_f64;
    half::bf16: Bf16 in f32, half::bf16::from_f64;
}

impl<T: Ordered> sealed::HasElementType for Complex<T> {
    const TYPE: ElementType = ElementType { complex: true, ..T::TYPE };
    type Joined<U> = Self;

    #[inline]
    fn bits(self) -> [u64; 2] {
        [self.re.bits()[0], self.im.bits()[0]]
    }
}

impl<T: Float> Element for Complex<T> {
    type Stored = Self;
    type Sum = Self;
    type Mean = Self;
}

impl<T: Float> Number for Complex<T> {}

impl<T: Float> Inexact for Complex<T> {
    type Real = T;
}

macro_rules! integer_pairs {
    ($($part:ty),+) => {$(
        impl Element for Complex<$part> {
            type Stored = Self;
            type Sum = Complex<f64>;
            type Mean = Complex<f64>;
        }
    )+};
}

integer_pairs!(i8, i16);
