//! Reads and writes at any index, by which a distributed transform sorts its results.
//!
//! They stay in bounds, because each is checked on the device against the length of the buffer.

use super::closure::{Exprs, sealed};
use super::element::Element;
use super::formula::{Node, Writing};
use super::indexed::{Indexed, Whole};
use super::operands::{self, Outputs};
use super::trace::{Slots, Symbol};
use super::value::Expr;
use crate::codegen::Operation;
use crate::memory::DeviceSlice;
use std::marker::PhantomData;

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

impl<'a, T: Element> Whole<'a, T> {
    pub fn reading(slice: DeviceSlice<'a, T::Stored>) -> Self {
        Self(slice.region(), PhantomData)
    }
}
