//! The types of a job's arguments and results, and what they are to candle.

use candle_core::DType;
use cuguard::Complex;
use cuguard::expr::{Expr, Float};
use cuguard::half::{bf16, f16};
use cuguard::job::{Job, Results, zeros};

/// The element types of a job's arguments or results, if candle has them all. This trait is sealed.
///
/// That is `f16`, `bf16`, `f32`, `f64`, `u8`, `u32`, `i16`, `i32`, `i64`, a `Complex` of a float or of `i16`, `bool`,
/// which is a tensor of `u8`, or a tuple or an array of these.
pub trait Elements: Arrangement {}

impl<A: Arrangement> Elements for A {}

/// The tensor that stands for one `Expr`.
#[derive(Clone, Copy, Debug)]
pub struct TensorKind {
    pub dtype: DType,
    pub is_complex: bool,
}

pub type ExprsOf<A> = <A as Results>::Exprs;

pub trait Arrangement: Results + 'static {
    /// The same, with each complex array as a real one that has a last axis of 2.
    type Split: Results + 'static;
    /// The same, with a float in place of each integer.
    type Gradients: Arrangement;

    fn list(kinds: &mut Vec<TensorKind>);

    fn joined(split: ExprsOf<Self::Split>) -> Self::Exprs;

    /// Arrays with no elements.
    fn blanks() -> Self::Exprs;

    /// Each of `own` that is wanted, or else its blank.
    fn chosen(
        own: Self::Exprs,
        blanks: ExprsOf<Self::Gradients>,
        wanted: &mut dyn Iterator<Item = bool>,
    ) -> ExprsOf<Self::Gradients>;

    /// Gives `visitor` a job for each result of `job` in turn, which has only that one.
    fn each_result<I: Arrangement>(job: Job<I, Self>, visitor: &mut impl Visitor<I>);
}

pub trait Visitor<I> {
    fn visit<T: Arrangement>(&mut self, job: Job<I, T>);
}

pub fn kinds_of<A: Arrangement>() -> Vec<TensorKind> {
    let mut kinds = Vec::new();
    A::list(&mut kinds);
    kinds
}

macro_rules! element {
    ($type:ty, $dtype:ident, complex $is_complex:literal, split $split:ty, $join:expr, gradient $gradient:ty, $choose:expr) => {
        impl Arrangement for $type {
            type Split = $split;
            type Gradients = $gradient;

            fn list(kinds: &mut Vec<TensorKind>) {
                kinds.push(TensorKind { dtype: DType::$dtype, is_complex: $is_complex });
            }

            fn joined(split: Expr<$split>) -> Expr<Self> {
                $join(split)
            }

            fn blanks() -> Expr<Self> {
                zeros(0)
            }

            fn chosen(
                own: Expr<Self>,
                blank: Expr<$gradient>,
                wanted: &mut dyn Iterator<Item = bool>,
            ) -> Expr<$gradient> {
                if wanted.next() == Some(true) { $choose(own, blank) } else { blank }
            }

            fn each_result<I: Arrangement>(job: Job<I, Self>, visitor: &mut impl Visitor<I>) {
                visitor.visit(job);
            }
        }
    };
}

macro_rules! floats {
    ($($type:ty: $dtype:ident),+) => {$(
        element!($type, $dtype, complex false, split $type, same, gradient $type, first);
        element!(Complex<$type>, $dtype, complex true, split $type, paired, gradient Self, first);
    )+};
}

macro_rules! integers {
    ($($type:ty: $dtype:ident),+) => {$(
        element!($type, $dtype, complex false, split $type, same, gradient f32, second);
    )+};
}

floats!(f16: F16, bf16: BF16, f32: F32, f64: F64);
integers!(bool: U8, u8: U8, u32: U32, i16: I16, i32: I32, i64: I64);
element!(Complex<i16>, I16, complex true, split i16, paired_integers, gradient f32, second);

fn same<T>(value: T) -> T {
    value
}

fn first<T>(own: T, _: T) -> T {
    own
}

fn second<T, U>(_: T, blank: U) -> U {
    blank
}

fn paired<T: Float>(parts: Expr<T>) -> Expr<Complex<T>> {
    Expr::complex(parts.at(-1, 0), parts.at(-1, 1))
}

fn paired_integers(parts: Expr<i16>) -> Expr<Complex<i16>> {
    paired(parts.cast::<f32>()).cast()
}

impl<A: Arrangement, const N: usize> Arrangement for [A; N] {
    type Split = [A::Split; N];
    type Gradients = [A::Gradients; N];

    fn list(kinds: &mut Vec<TensorKind>) {
        (0..N).for_each(|_| A::list(kinds));
    }

    fn joined(split: ExprsOf<Self::Split>) -> Self::Exprs {
        split.map(A::joined)
    }

    fn blanks() -> Self::Exprs {
        std::array::from_fn(|_| A::blanks())
    }

    fn chosen(
        own: Self::Exprs,
        blanks: ExprsOf<Self::Gradients>,
        wanted: &mut dyn Iterator<Item = bool>,
    ) -> ExprsOf<Self::Gradients> {
        let mut blanks = blanks.into_iter();
        own.map(|own| A::chosen(own, blanks.next().expect("both have `N` items"), wanted))
    }

    fn each_result<I: Arrangement>(job: Job<I, Self>, visitor: &mut impl Visitor<I>) {
        for index in 0..N {
            let job = job.clone();
            let item = move |arguments: I::Exprs| {
                job.apply(arguments).into_iter().nth(index).expect("it has `N` items")
            };
            A::each_result(Job::new(item), visitor);
        }
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),+))+) => {$(
        impl<$($name: Arrangement),+> Arrangement for ($($name),+) {
            type Split = ($($name::Split),+);
            type Gradients = ($($name::Gradients),+);

            fn list(kinds: &mut Vec<TensorKind>) {
                $($name::list(kinds);)+
            }

            fn joined(split: ExprsOf<Self::Split>) -> Self::Exprs {
                ($($name::joined(split.$index)),+)
            }

            fn blanks() -> Self::Exprs {
                ($($name::blanks()),+)
            }

            fn chosen(
                own: Self::Exprs,
                blanks: ExprsOf<Self::Gradients>,
                wanted: &mut dyn Iterator<Item = bool>,
            ) -> ExprsOf<Self::Gradients> {
                ($($name::chosen(own.$index, blanks.$index, wanted)),+)
            }

            fn each_result<I: Arrangement>(job: Job<I, Self>, visitor: &mut impl Visitor<I>) {
                $(
                    let whole = job.clone();
                    let item = move |arguments: I::Exprs| whole.apply(arguments).$index;
                    $name::each_result(Job::new(item), visitor);
                )+
            }
        }
    )+};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
