//! Functions that a kernel calls, and the local memory in which they leave values for each other.
//!
//! The time that ptxas takes grows with the square of a function's size, and the driver's linker inlines nothing.

use super::dynamic::{Dynamic, register_of};
use super::kernel::Kernel;
use super::value::Value;
use crate::shape::Primitive;

const SLOT_BYTES: usize = 8;
/// A `bool` is stored as this.
const FLAG: Primitive = Primitive::Unsigned(4);

/// A thread's own slots, each for a value of any type.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'k> {
    k: Kernel<'k>,
    start: Value<'k, u64>,
}

impl<'k> Frame<'k> {
    pub fn new(k: Kernel<'k>, slots: usize) -> Self {
        let (listing, bytes) = (k.listing(), SLOT_BYTES * slots.max(1));
        let name = format!("{}_frame", listing.label());
        listing.line(format_args!("\t.local .align {SLOT_BYTES} .b8 {name}[{bytes}];"));
        Self { k, start: Value::computed(listing, format_args!("mov.u64"), name) }
    }

    fn place(self, slot: usize) -> String {
        format!("[{}+{}]", self.start.operand, SLOT_BYTES * slot)
    }

    pub fn store(self, slot: usize, value: Dynamic<'k>) {
        let value = if value.primitive == Primitive::Bool { value.cast(FLAG) } else { value };
        let (kind, place) = (register_of(value.primitive).0.ptx_type(), self.place(slot));
        self.k.listing().line(format_args!("\tst.local.{kind} {place}, {};", value.operand));
    }

    pub fn load(self, slot: usize, primitive: Primitive) -> Dynamic<'k> {
        if primitive == Primitive::Bool {
            return self.load(slot, FLAG).cast(primitive);
        }
        let (listing, class) = (self.k.listing(), register_of(primitive).0);
        let operand =
            listing.compute(class, format_args!("ld.local.{}", class.ptx_type()), self.place(slot));
        Dynamic::new(listing, operand, primitive)
    }

    /// Calls a new function, whose code `body` writes. No value may enter or leave it but through the frame.
    pub fn call(self, body: impl FnOnce(Self)) {
        let (k, listing) = (self.k, self.k.listing());
        let name = format!("{}_piece", listing.label());
        let text = listing.apart(|| {
            body(Self {
                k,
                start: Value::computed(listing, format_args!("ld.param.u64"), "[frame]"),
            })
        });
        k.declare(format!(".func {name}(.param .b64 frame)\n{{\n{text}\tret;\n}}\n"));
        listing.line(format_args!(
            "\t{{\n\t.param .b64 frame;\n\tst.param.b64 [frame], {};\n\tcall {name}, (frame);\n\t}}",
            self.start.operand
        ));
    }
}
