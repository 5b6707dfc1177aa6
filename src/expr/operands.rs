//! What a call can give for a closure's arguments and results.

use super::ViewLayout;
use super::array::Array;
use super::element::Element;
use super::padded::{Padded, PaddedRows};
use super::view::{View, ViewMut};
use crate::memory::{
    DeviceBuffer, DeviceSlice, DeviceSliceMut, GrowableBuffer, ManagedBuffer, Region,
};
use crate::raw::Access;
use smallvec::SmallVec;

/// An argument that reads an output's old values. `InPlace(n)` gives the closure each element of output
/// `n` as it was before the call. Outputs are counted from 0, through any tuples and arrays.
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// let (x, mut y) = (stream.upload(&[1.0f32, 2.0])?, stream.upload(&[10.0f32, 20.0])?);
/// let axpy = Map::new(|a: Expr<f32>, x: Expr<f32>, y: Expr<f32>| a * x + y);
/// axpy.run(&stream, (2.0, &x, InPlace(0)), &mut y)?;
/// assert_eq!(stream.download(&y)?, [12.0, 24.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct InPlace(pub usize);

/// One argument or output, without its type.
#[derive(Clone, Copy)]
pub(crate) enum Given<'a> {
    Scalar([u64; 2]),
    /// A plain buffer has no layout.
    Array(Region<'a>, Option<&'a ViewLayout>),
    Padded(Region<'a>, &'a PaddedRows),
    InPlace(usize),
    /// A buffer that is read or written by index. To a closure that does so, its address is a scalar.
    Address(Region<'a>, Access),
}

pub(super) mod sealed {
    #[allow(missing_debug_implementations)]
    #[derive(Default)]
    pub struct List<'a>(pub(crate) super::SmallVec<[super::Given<'a>; 8]>);

    pub trait ListArguments<I> {
        fn list<'a>(&'a self, list: &mut List<'a>);
    }

    pub trait ListOutputs<O> {
        fn list<'a>(&'a self, list: &mut List<'a>);
    }
}

/// What a call gives for arguments with the element types `I`. This trait is sealed.
///
/// For one `Expr<T>` that is a scalar `T`, a shared [`Array`], buffer or slice, a [`View`] or
/// [`InPlace`]. Where the closure takes several arguments, the call gives a tuple of them, and where it
/// takes a tuple or an array, the call gives the same arrangement.
#[diagnostic::on_unimplemented(message = "`{Self}` does not fit a closure's arguments of `{I}`")]
pub trait Arguments<I>: sealed::ListArguments<I> {}

/// What a call gives for results with the element types `O`. This trait is sealed.
///
/// For one `Expr<T>` that is an exclusive [`Array`], buffer or slice, or a [`ViewMut`]. Where the closure
/// returns a tuple or an array, the call gives one.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot take a closure's results of `{O}`")]
pub trait Outputs<O>: sealed::ListOutputs<O> {}

macro_rules! operands {
    ($trait:ident $list:ident: $($($type:ty),+ => |$it:ident| $given:expr;)+) => {$($(
        impl<T: Element> sealed::$list<T> for $type {
            #[inline]
            fn list<'a>(&'a self, list: &mut sealed::List<'a>) {
                let $it = self;
                list.0.push($given);
            }
        }

        impl<T: Element> $trait<T> for $type {}
    )+)+};
}

operands! { Arguments ListArguments:
    T => |it| Given::Scalar(it.bits());
    InPlace => |it| Given::InPlace(it.0);
    &DeviceBuffer<T::Stored>, &ManagedBuffer<T::Stored>, &GrowableBuffer<T::Stored>
        => |it| Given::Array(it.as_slice().region(), None);
    DeviceSlice<'_, T::Stored>, &DeviceSlice<'_, T::Stored>, &DeviceSliceMut<'_, T::Stored>
        => |it| Given::Array(it.region(), None);
    &Array<T::Stored> => |it| Given::Array(it.as_slice().region(), Some(it.layout()));
    View<'_, T::Stored>, &View<'_, T::Stored>, &ViewMut<'_, T::Stored>
        => |it| Given::Array(it.slice.region(), Some(&it.layout));
    Padded<View<'_, T::Stored>> => |it| Given::Padded(it.view.slice.region(), &it.rows);
}

operands! { Outputs ListOutputs:
    &mut DeviceBuffer<T::Stored>, &mut ManagedBuffer<T::Stored>, &mut GrowableBuffer<T::Stored>
        => |it| Given::Array(it.as_slice().region(), None);
    DeviceSliceMut<'_, T::Stored>, &mut DeviceSliceMut<'_, T::Stored>
        => |it| Given::Array(it.region(), None);
    &mut Array<T::Stored> => |it| Given::Array(it.as_slice().region(), Some(it.layout()));
    ViewMut<'_, T::Stored>, &mut ViewMut<'_, T::Stored>
        => |it| Given::Array(it.slice.region(), Some(&it.layout));
    Padded<ViewMut<'_, T::Stored>> => |it| Given::Padded(it.view.slice.region(), &it.rows);
}

macro_rules! tuples {
    ($trait:ident $list:ident: $only:ident $element:ident) => {
        impl<$only: $trait<$element>, $element, const N: usize> sealed::$list<[$element; N]> for [$only; N] {
            #[inline]
            fn list<'a>(&'a self, list: &mut sealed::List<'a>) {
                self.iter().for_each(|item| item.list(list));
            }
        }

        impl<$only: $trait<$element>, $element, const N: usize> $trait<[$element; N]> for [$only; N] {}
    };
    ($trait:ident $list:ident: $first:ident $head:ident, $($rest:ident $tail:ident),+) => {
        tuples!(@one $trait $list: $first $head, $($rest $tail),+);
        tuples!($trait $list: $($rest $tail),+);
    };
    (@one $trait:ident $list:ident: $($name:ident $element:ident),+) => {
        impl<$($name: $trait<$element>, $element),+> sealed::$list<($($element),+)> for ($($name),+) {
            #[inline]
            #[allow(non_snake_case)]
            fn list<'a>(&'a self, list: &mut sealed::List<'a>) {
                let ($($name),+) = self;
                $($name.list(list);)+
            }
        }

        impl<$($name: $trait<$element>, $element),+> $trait<($($element),+)> for ($($name),+) {}
    };
}

tuples!(Arguments ListArguments: A P, B Q, C R, D S, E T, F U, G V, H W);
tuples!(Outputs ListOutputs: A P, B Q, C R, D S, E T, F U, G V, H W);

impl sealed::ListArguments<()> for () {
    fn list<'a>(&'a self, _: &mut sealed::List<'a>) {}
}

impl Arguments<()> for () {}
