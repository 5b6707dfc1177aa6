//! The untyped text of a kernel's body, and the registers that it has used.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display, Write};

/// A kind of register.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Class {
    Predicate,
    Bits16,
    Bits32,
    Bits64,
    Float32,
    Float64,
}

/// The PTX type and the register prefix of each [`Class`].
const CLASSES: [(&str, &str); 6] =
    [("pred", "p"), ("b16", "rs"), ("b32", "r"), ("b64", "rd"), ("f32", "f"), ("f64", "fd")];

impl Class {
    pub(super) fn ptx_type(self) -> &'static str {
        CLASSES[self as usize].0
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operand {
    Register(Class, u32),
    /// The bits of a number.
    Constant(Class, u64),
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(class, index) => write!(f, "%{}{index}", CLASSES[class as usize].1),
            Self::Constant(Class::Float32, bits) => write!(f, "0f{bits:08X}"),
            Self::Constant(Class::Float64, bits) => write!(f, "0d{bits:016X}"),
            Self::Constant(_, bits) => write!(f, "{}", bits as i64),
        }
    }
}

/// Operands with commas between them.
pub(super) struct OperandList<'a>(pub &'a [Operand]);

impl Display for OperandList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separators = [""].into_iter().chain(std::iter::repeat(", "));
        self.0.iter().zip(&mut separators).try_for_each(|(item, gap)| write!(f, "{gap}{item}"))
    }
}

#[derive(Default)]
pub(super) struct Listing {
    text: RefCell<String>,
    registers: [Cell<u32>; CLASSES.len()],
    labels: Cell<u32>,
    /// The bodies of the math functions that it has used.
    pub inlined: RefCell<Vec<&'static str>>,
    /// Whether it has an instruction that came with sm_60.
    pub needs_pascal: Cell<bool>,
}

impl Listing {
    pub fn register(&self, class: Class) -> Operand {
        let count = &self.registers[class as usize];
        Operand::Register(class, count.replace(count.get() + 1))
    }

    pub fn label(&self) -> String {
        format!("$L{}", self.labels.replace(self.labels.get() + 1))
    }

    pub fn line(&self, line: fmt::Arguments) {
        writeln!(self.text.borrow_mut(), "{line}").expect("a string takes any text");
    }

    /// Appends an instruction that runs where `guard` holds.
    pub fn guarded(&self, guard: Operand, instruction: fmt::Arguments) {
        match guard {
            Operand::Constant(_, 0) => {}
            Operand::Constant(..) => self.line(format_args!("\t{instruction};")),
            Operand::Register(..) => self.line(format_args!("\t@{guard} {instruction};")),
        }
    }

    /// Appends an instruction whose result goes to a new register.
    pub fn compute(&self, class: Class, opcode: fmt::Arguments, inputs: impl Display) -> Operand {
        let result = self.register(class);
        self.line(format_args!("\t{opcode} {result}, {inputs};"));
        result
    }

    /// Returns what `write` appends as the body of another function, with registers of its own.
    #[cfg(feature = "expr")]
    pub fn apart(&self, write: impl FnOnce()) -> String {
        let (text, counts) = (self.text.take(), self.registers.each_ref().map(Cell::take));
        write();
        let body = self.finish();
        self.text.replace(text);
        self.registers.iter().zip(counts).for_each(|(register, count)| register.set(count));
        body
    }

    /// The declarations of the registers, then the instructions.
    pub fn finish(&self) -> String {
        let used = CLASSES.iter().zip(&self.registers).filter(|(_, count)| count.get() > 0);
        let declare = |((kind, prefix), count): (&(_, _), &Cell<u32>)| {
            format!("\t.reg .{kind} %{prefix}<{}>;\n", count.get())
        };
        used.map(declare).chain([self.text.take()]).collect()
    }
}
