//! Rust's operators on expressions, with a constant on either side.

use super::complex_math::{product, quotient, quotient_by_real};
use super::element::sealed::{FromConstant, Lift};
use super::element::{Element, Float, Integer, IntoExpr, Number, Ordered};
use super::trace::Symbol;
use super::value::{Expr, widened};
use crate::codegen::Operation;
use num_complex::Complex;
use std::ops::*;

/// An operator on two expressions, and on one and a constant.
macro_rules! operator {
    ($trait:ident $method:ident <$($type:ident: $($bound:ident)+)?> ($left:ty, $right:ty) -> $result:ty,
        |$a:ident, $b:ident| $body:expr) => {
        impl<$($type: $($bound +)+)?> $trait<Expr<$right>> for Expr<$left> {
            type Output = Expr<$result>;

            #[track_caller]
            fn $method(self, $b: Expr<$right>) -> Expr<$result> {
                let $a = self.meeting($b);
                $body
            }
        }

        impl<$($type: $($bound +)+)?> $trait<$right> for Expr<$left> {
            type Output = Expr<$result>;

            fn $method(self, constant: $right) -> Expr<$result> {
                self.$method(Expr::<$right>::from(constant))
            }
        }
    };
}

/// Operators that act on each part by itself.
macro_rules! part_by_part {
    ($generics:tt $type:ty: $($trait:ident $method:ident $operation:ident),+) => {$(
        part_by_part!(@one $generics $type, $trait $method $operation);
    )+};
    (@one [$($generics:tt)*] $type:ty, $trait:ident $method:ident $operation:ident) => {
        operator!($trait $method <$($generics)*> ($type, $type) -> $type, |a, b| {
            Self::apply(Operation::$operation, [a, b])
        });
    };
}

part_by_part!([T: Integer] T: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
part_by_part!([T: Integer] T: Shl shl Shl, Shr shr Shr);
part_by_part!([] bool: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

/// An operator whose result has the type on its left. `$by_real` serves a complex value and a real
/// one, of which it may use only the first part.
macro_rules! arithmetic {
    ($trait:ident $method:ident, |$a:ident, $b:ident| $alike:expr, $by_real:expr) => {
        impl<T: Number> $trait for Expr<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, $b: Self) -> Self {
                let $a = self.meeting($b);
                $alike
            }
        }

        impl<T: Float> $trait<Expr<T>> for Expr<Complex<T>> {
            type Output = Self;

            #[track_caller]
            fn $method(self, $b: Expr<T>) -> Self {
                let $a = self.meeting($b);
                $by_real
            }
        }

        // With one impl for all constants, the result's type is known before a literal's is. `Joined`
        // keeps it apart from that for a real value and a complex constant.
        #[diagnostic::do_not_recommend]
        impl<T: Number + FromConstant<C>, C: Element<Joined<T> = T>> $trait<C> for Expr<T> {
            type Output = Self;

            fn $method(self, constant: C) -> Self {
                let ($a, $b): (Self, Self) = (self, constant.lift());
                if T::TYPE.complex && !C::TYPE.complex { $by_real } else { $alike }
            }
        }
    };
}

arithmetic!(Add add, |a, b| Self::apply(Operation::Add, [a, b]), on_real_part(Operation::Add, a, b));
arithmetic!(Sub sub, |a, b| Self::apply(Operation::Sub, [a, b]), on_real_part(Operation::Sub, a, b));
arithmetic!(
    Mul mul,
    |a, b| if T::TYPE.complex { widened!(product(a, b)) } else { Self::apply(Operation::Mul, [a, b]) },
    Self::by_parts(|part| Symbol::apply(Operation::Mul, &[a.parts[part], b.parts[0]]))
);
arithmetic!(
    Div div,
    |a, b| if T::TYPE.complex { widened!(quotient(a, b)) } else { Self::apply(Operation::Div, [a, b]) },
    widened!(quotient_by_real(a, b))
);

fn on_real_part<T: Element, R>(operation: Operation, z: Expr<T>, x: Expr<R>) -> Expr<T> {
    Expr::by_parts(|part| match part {
        0 => Symbol::apply(operation, &[z.parts[0], x.parts[0]]),
        _ => z.parts[part],
    })
}

impl<T: Number + Ordered, R: IntoExpr<Self>> Rem<R> for Expr<T> {
    type Output = Self;

    #[track_caller]
    fn rem(self, divisor: R) -> Self {
        Self::apply(Operation::Rem, [self, divisor.lift()])
    }
}

operator!(Add add <T: Float> (T, Complex<T>) -> Complex<T>, |x, z| z + x);
operator!(Sub sub <T: Float> (T, Complex<T>) -> Complex<T>, |x, z| x.cast::<Complex<T>>() - z);
operator!(Mul mul <T: Float> (T, Complex<T>) -> Complex<T>, |x, z| z * x);
operator!(Div div <T: Float> (T, Complex<T>) -> Complex<T>, |x, z| x.cast::<Complex<T>>() / z);

impl<T: Number> Neg for Expr<T> {
    type Output = Self;

    fn neg(self) -> Self {
        Self::apply(Operation::Neg, [self])
    }
}

impl<T: Integer> Not for Expr<T> {
    type Output = Self;

    fn not(self) -> Self {
        Self::apply(Operation::Not, [self])
    }
}

impl Not for Expr<bool> {
    type Output = Self;

    fn not(self) -> Self {
        Self::apply(Operation::Not, [self])
    }
}

macro_rules! assignments {
    ($($trait:ident $method:ident by $plain:ident $with:ident),+) => {$(
        impl<T: Copy, R> $trait<R> for Expr<T>
        where
            Self: $plain<R, Output = Self>,
        {
            #[track_caller]
            fn $method(&mut self, other: R) {
                *self = self.$with(other);
            }
        }
    )+};
}

assignments!(
    AddAssign add_assign by Add add, SubAssign sub_assign by Sub sub,
    MulAssign mul_assign by Mul mul, DivAssign div_assign by Div div,
    BitAndAssign bitand_assign by BitAnd bitand, BitOrAssign bitor_assign by BitOr bitor
);

/// Rust's rules leave no way to write these once for all types.
macro_rules! constants_on_the_left {
    ($operators:tt $($left:ty => $right:ty),+) => {$(
        constants_on_the_left!(@one $operators $left, $right);
    )+};
    (@one [$($trait:ident $method:ident),+] $left:ty, $right:ty) => {$(
        impl $trait<Expr<$right>> for $left {
            type Output = <Expr<$left> as $trait<Expr<$right>>>::Output;

            fn $method(self, other: Expr<$right>) -> Self::Output {
                Expr::<$left>::from(self).$method(other)
            }
        }
    )+};
}

macro_rules! floats_on_the_left {
    ($($type:ty),+) => {$(
        constants_on_the_left!([Rem rem] $type => $type);
        constants_on_the_left!([Add add, Sub sub, Mul mul, Div div]
            $type => $type, $type => Complex<$type>,
            Complex<$type> => $type, Complex<$type> => Complex<$type>);
    )+};
}

constants_on_the_left!(
    [Add add, Sub sub, Mul mul, Div div, Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor, Shl shl, Shr shr]
    i8 => i8, i16 => i16, i32 => i32, i64 => i64, u8 => u8, u16 => u16, u32 => u32, u64 => u64
);
floats_on_the_left!(f32, f64);
#[cfg(feature = "half")]
floats_on_the_left!(half::f16, half::bf16);
