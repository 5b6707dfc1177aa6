//! The new arrays that a call returns.

use crate::driver::Context;
use crate::expr::{Array, Element, Expr, Exprs, ViewLayout};
use crate::memory::{Allocation, DeviceBuffer};

pub(super) mod sealed {
    /// The memory and the shape of each result.
    #[allow(missing_debug_implementations)]
    pub struct Filled<'a> {
        pub(in super::super) context: &'a super::Context,
        pub(in super::super) arrays:
            &'a mut dyn Iterator<Item = (super::Allocation, &'a super::ViewLayout)>,
    }

    pub trait Wrap<A> {
        fn wrap(filled: &mut Filled) -> A;
    }
}

use sealed::{Filled, Wrap};

/// The element types of a job's results or arguments, such as `f32` or `(f32, [i64; 2])`. This trait is sealed.
pub trait Results: Wrap<Self::Arrays> + Sized {
    /// The same arrangement of [`Array`]s. One of `bool` holds `u8`.
    type Arrays;
    /// The same arrangement of [`Expr`]s.
    type Exprs: Exprs<Elements = Self>;
}

impl<T: Element> Wrap<Array<T::Stored>> for T {
    fn wrap(filled: &mut Filled) -> Array<T::Stored> {
        let (memory, layout) = filled.arrays.next().expect("each result has memory");
        Array::from_parts(DeviceBuffer::new(filled.context, memory, layout.count()), layout.clone())
    }
}

impl<T: Element> Results for T {
    type Arrays = Array<T::Stored>;
    type Exprs = Expr<T>;
}

impl<R: Results, const N: usize> Wrap<[R::Arrays; N]> for [R; N] {
    fn wrap(filled: &mut Filled) -> [R::Arrays; N] {
        std::array::from_fn(|_| R::wrap(filled))
    }
}

impl<R: Results, const N: usize> Results for [R; N] {
    type Arrays = [R::Arrays; N];
    type Exprs = [R::Exprs; N];
}

macro_rules! tuples {
    ($only:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: Results, $($rest: Results),+> Wrap<($first::Arrays, $($rest::Arrays),+)> for ($first, $($rest),+) {
            fn wrap(filled: &mut Filled) -> ($first::Arrays, $($rest::Arrays),+) {
                ($first::wrap(filled), $($rest::wrap(filled)),+)
            }
        }

        impl<$first: Results, $($rest: Results),+> Results for ($first, $($rest),+) {
            type Arrays = ($first::Arrays, $($rest::Arrays),+);
            type Exprs = ($first::Exprs, $($rest::Exprs),+);
        }

        tuples!($($rest)+);
    };
}

tuples!(A B C D E F G H);
