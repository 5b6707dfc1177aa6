//! A whole buffer as an argument of the crate's own closures, which get its address and its length.

use super::closure::{Exprs, sealed};
use super::element::Element;
use super::operands::{self, Arguments, Given};
use super::trace::Slots;
use super::value::Expr;
use crate::memory::{DeviceSliceMut, Region};
use crate::raw::Access;
use std::marker::PhantomData;

/// A closure's argument that is a whole buffer. It is written only if `WRITES`.
#[derive(Clone, Copy)]
pub(crate) struct Indexed<T, const WRITES: bool = false> {
    pub(super) address: Expr<u64>,
    pub(super) len: Expr<u64>,
    element: PhantomData<T>,
}

impl<T: Element, const WRITES: bool> Indexed<T, WRITES> {
    pub fn address(self) -> Expr<u64> {
        self.address
    }
}

impl<T: Element, const WRITES: bool> sealed::TraceValues for Indexed<T, WRITES> {
    fn declare(arguments: &mut Slots) -> Self {
        let [address, len] = sealed::TraceValues::declare(arguments);
        Self { address, len, element: PhantomData }
    }

    fn list(self, results: &mut Slots) {
        [self.address, self.len].list(results);
    }
}

impl<T: Element, const WRITES: bool> Exprs for Indexed<T, WRITES> {
    type Elements = Self;
}

/// What a call gives for an [`Indexed`]. It is
/// `Copy` even if it is written, so the job must see to it that its threads do not race.
#[derive(Clone, Copy)]
pub(crate) struct Whole<'a, T, const WRITES: bool = false>(
    pub(super) Region<'a>,
    pub(super) PhantomData<T>,
);

impl<'a, T: Element> Whole<'a, T, true> {
    pub fn writing(slice: DeviceSliceMut<'a, T::Stored>) -> Self {
        Self(slice.region(), PhantomData)
    }
}

impl<T: Element, const WRITES: bool> operands::sealed::ListArguments<Indexed<T, WRITES>>
    for Whole<'_, T, WRITES>
{
    fn list<'a>(&'a self, list: &mut operands::sealed::List<'a>) {
        let (access, len) =
            (if WRITES { Access::Write } else { Access::Read }, self.0.bytes / T::TYPE.bytes());
        list.0.extend([Given::Address(self.0, access), Given::Scalar([len as u64, 0])]);
    }
}

impl<T: Element, const WRITES: bool> Arguments<Indexed<T, WRITES>> for Whole<'_, T, WRITES> {}
