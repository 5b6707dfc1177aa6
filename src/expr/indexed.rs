//! Arrays that the crate's own closures read and write at any index.
//!
//! Users' closures cannot index. These can, and stay in bounds all the same, because each access
//! is checked on the device against the length of the buffer.

use super::closure::{Exprs, sealed};
use super::element::Element;
use super::formula::{Node, Writing};
use super::operands::{self, Arguments, Given, Outputs};
use super::trace::{Slots, Symbol};
use super::value::Expr;
use crate::codegen::Operation;
use crate::memory::{DeviceSlice, DeviceSliceMut, Region};
use crate::raw::Access;
use std::marker::PhantomData;

/// A closure's argument that is a whole buffer. It is written only if `WRITES`.
#[derive(Clone, Copy)]
pub(crate) struct Indexed<T, const WRITES: bool = false> {
    address: Expr<u64>,
    len: Expr<u64>,
    element: PhantomData<T>,
}

/// What a closure returns, and a call gives for its outputs, when it only writes by index. Only a
/// closure after one of the crate's own transforms can.
#[derive(Clone, Copy)]
pub(crate) struct Scattered;

impl<T: Element, const WRITES: bool> Indexed<T, WRITES> {
    /// The address of one part of an element, and whether to touch it.
    fn place(self, index: Expr<i64>, part: usize, condition: Expr<bool>) -> [Symbol; 2] {
        let (index, offset) = (index.cast::<u64>(), (part * T::TYPE.primitive.bytes()) as u64);
        let address = index.mul_add(T::TYPE.bytes() as u64, self.address) + offset;
        [address.parts[0], (condition & index.lt(self.len)).parts[0]]
    }

    pub fn address(self) -> Expr<u64> {
        self.address
    }

    /// The element at `index` where `condition` holds, and zero elsewhere.
    pub fn get(self, index: Expr<i64>, condition: Expr<bool>) -> Expr<T> {
        Expr::by_parts(|part| {
            let place = self.place(index, part, condition);
            Symbol::apply(Operation::Load(T::TYPE.primitive), &place)
        })
    }
}

impl<T: Element> Indexed<T, true> {
    /// Writes the element where `condition` holds, once the thread has done all its reading.
    pub fn set(self, index: Expr<i64>, condition: Expr<bool>, value: Expr<T>) -> Scattered {
        for part in 0..T::TYPE.parts() {
            let [address, guard] = self.place(index, part, condition);
            Symbol::recorded(|nodes| {
                Node::Store(Writing::Replaces, [address, guard, value.parts[part]].map(nodes))
            });
        }
        Scattered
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

impl sealed::TraceValues for Scattered {
    fn declare(_: &mut Slots) -> Self {
        Self
    }

    fn list(self, _: &mut Slots) {}
}

impl Exprs for Scattered {
    type Elements = Self;
}

impl operands::sealed::ListOutputs<Self> for Scattered {
    fn list<'a>(&'a self, _: &mut operands::sealed::List<'a>) {}
}

impl Outputs<Self> for Scattered {}

/// What a call gives for an [`Indexed`]. It is
/// `Copy` even if it is written, so the job must see to it that its threads do not race.
#[derive(Clone, Copy)]
pub(crate) struct Whole<'a, T, const WRITES: bool = false>(Region<'a>, PhantomData<T>);

impl<'a, T: Element> Whole<'a, T> {
    pub fn reading(slice: DeviceSlice<'a, T::Stored>) -> Self {
        Self(slice.region(), PhantomData)
    }
}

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
