//! Values whose type is known only when the kernel is written, for users' expressions. Those were
//! checked as Rust, so nothing here checks them again.
//!
//! A type that is narrower than 32 bits lives in a 32-bit register. Each operation wraps or rounds
//! its result, so the register always holds a value of the narrow type.

use super::angle::Circular;
use super::bf16::round_to_bf16;
use super::floats::{narrow, widen};
use super::kernel::Kernel;
use super::listing::{Class, Listing, Operand, OperandList};
use super::math;
use super::number::Scalar;
use super::opcode::{Arithmetic, conversion};
use super::value::{Predicate, Value};
use crate::shape::{Format, Primitive};
use std::marker::PhantomData;

/// Every operation is defined for all operands. `docs/expressions.md` gives the results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    Abs,
    Min,
    Max,
    MulAdd,
    Sqrt,
    And,
    Or,
    Xor,
    Not,
    Shl,
    Shr,
    Less,
    LessOrEqual,
    Equal,
    /// Takes the condition, then the value where it holds, then the other.
    Select,
    Cast(Primitive),
    /// To a whole number, in the PTX mode of this name.
    Round(&'static str),
    /// Only a formula can do it, since the functions of one angle share its reduction.
    Circular(Circular),
    /// The function of this name in `math.cu`.
    Call(&'static str),
    /// From an address, where a condition holds. Only a formula can do it, since it takes memory.
    Load(Primitive),
    /// The `f32` in this half of a `u64`, which was loaded as one.
    Half(u8),
}

#[derive(Clone, Copy)]
pub(crate) struct Dynamic<'k> {
    listing: &'k Listing,
    /// Always a register.
    pub(super) operand: Operand,
    pub primitive: Primitive,
    /// Invariant, as a [`Value`]'s is.
    kernel: PhantomData<fn(&'k ()) -> &'k ()>,
}

/// The register that holds a primitive, and the type that instructions see in it.
pub(super) fn register_of(primitive: Primitive) -> (Class, &'static str) {
    fn of<T: Scalar>() -> (Class, &'static str) {
        (T::CLASS, T::TYPE)
    }
    match primitive {
        Primitive::Bool => of::<bool>(),
        Primitive::Signed(8) => of::<i64>(),
        Primitive::Signed(_) => of::<i32>(),
        Primitive::Unsigned(8) => of::<u64>(),
        Primitive::Unsigned(_) => of::<u32>(),
        Primitive::Float(Format::F64) => of::<f64>(),
        Primitive::Float(_) => of::<f32>(),
    }
}

impl<'k> Kernel<'k> {
    /// The value whose register has these bits.
    pub fn dynamic_constant(self, primitive: Primitive, bits: u64) -> Dynamic<'k> {
        Dynamic::of(self.constant(0u32), Primitive::Unsigned(4)).constant(primitive, bits)
    }

    /// A reserved number, taken as the bits of a register that is no predicate.
    pub fn dynamic_reserved(self, primitive: Primitive, word: usize) -> Dynamic<'k> {
        match register_of(primitive).0 {
            Class::Bits64 => Dynamic::of(self.reserved::<u64>(word), primitive),
            Class::Float64 => Dynamic::of(self.reserved::<f64>(word), primitive),
            Class::Float32 => Dynamic::of(self.reserved::<f32>(word), primitive),
            _ => Dynamic::of(self.reserved::<u32>(word), primitive),
        }
    }

    /// The launch's next address, taken as the bits of a register.
    pub fn dynamic_argument(self, primitive: Primitive) -> Dynamic<'k> {
        match register_of(primitive).0 {
            Class::Predicate => self.dynamic_argument(Primitive::Unsigned(4)).cast(primitive),
            Class::Bits64 => Dynamic::of(self.argument::<u64>(), primitive),
            Class::Float64 => Dynamic::of(self.argument::<f64>(), primitive),
            Class::Float32 => Dynamic::of(self.argument::<f32>(), primitive),
            _ => Dynamic::of(self.argument::<u32>(), primitive),
        }
    }
}

impl<'k> Dynamic<'k> {
    pub(super) fn new(listing: &'k Listing, operand: Operand, primitive: Primitive) -> Self {
        Self { listing, operand, primitive, kernel: PhantomData }
    }

    /// `value` is in the register of `primitive`, and is one of its values.
    pub fn of<T: Scalar>(value: Value<'k, T>, primitive: Primitive) -> Self {
        assert!(T::CLASS == register_of(primitive).0);
        Self::new(value.listing, value.in_register().operand, primitive)
    }

    /// `T` has the same register.
    pub fn typed<T: Scalar>(self) -> Value<'k, T> {
        assert!(T::CLASS == register_of(self.primitive).0);
        Value::new(self.listing, self.operand)
    }

    fn emit(self, primitive: Primitive, opcode: &str, inputs: &[Operand]) -> Self {
        let class = register_of(primitive).0;
        let operand = self.listing.compute(class, format_args!("{opcode}"), OperandList(inputs));
        Self { operand, primitive, ..self }
    }

    /// Appends `name.type` on this value and `others`.
    fn instruction(self, result: Primitive, name: &str, others: &[Self]) -> Self {
        let inputs: Vec<_> = [self].iter().chain(others).map(|it| it.operand).collect();
        self.emit(result, &format!("{name}.{}", register_of(self.primitive).1), &inputs)
    }

    /// Like [`Self::instruction`], for those that see only bits.
    fn on_bits(self, name: &str, others: &[Self]) -> Self {
        let inputs: Vec<_> = [self].iter().chain(others).map(|it| it.operand).collect();
        let bits = register_of(self.primitive).0.ptx_type();
        self.emit(self.primitive, &format!("{name}.{bits}"), &inputs)
    }

    fn constant(self, primitive: Primitive, bits: u64) -> Self {
        let (class, bits) = match register_of(primitive).0 {
            Class::Predicate => return self.constant(Primitive::Unsigned(4), bits).cast(primitive),
            Class::Bits32 => (Class::Bits32, bits as u32 as u64),
            class => (class, bits),
        };
        let opcode = format!("mov.{}", class.ptx_type());
        self.emit(primitive, &opcode, &[Operand::Constant(class, bits)])
    }

    /// The nearest value of the same type.
    fn number(self, value: i64) -> Self {
        let bits = match register_of(self.primitive).0 {
            Class::Float32 => (value as f32).bits(),
            Class::Float64 => (value as f64).bits(),
            _ => value as u64,
        };
        self.constant(self.primitive, bits)
    }

    /// A copy that [`Self::assign`] may change.
    pub fn variable(self) -> Self {
        self.on_bits("mov", &[])
    }

    pub fn assign(self, value: Self) {
        let bits = register_of(self.primitive).0.ptx_type();
        self.listing.line(format_args!("\tmov.{bits} {}, {};", self.operand, value.operand));
    }

    /// See [`Value::shuffle_xor`].
    pub fn shuffle_xor(self, lanes: u32) -> Self {
        match register_of(self.primitive).0 {
            _ if self.primitive == Primitive::Bool => {
                self.cast(Primitive::Unsigned(4)).shuffle_xor(lanes).cast(Primitive::Bool)
            }
            Class::Bits64 => Self::of(self.typed::<u64>().shuffle_xor(lanes), self.primitive),
            Class::Float64 => Self::of(self.typed::<f64>().shuffle_xor(lanes), self.primitive),
            Class::Float32 => Self::of(self.typed::<f32>().shuffle_xor(lanes), self.primitive),
            _ => Self::of(self.typed::<u32>().shuffle_xor(lanes), self.primitive),
        }
    }

    /// Wraps or rounds what the register holds to the value's own type.
    pub(super) fn fitted(self) -> Self {
        let primitive = self.primitive;
        let extend = |sign: char, bytes: u8| {
            self.emit(primitive, &format!("cvt.{sign}32.{sign}{}", 8 * bytes), &[self.operand])
        };
        match primitive {
            Primitive::Signed(bytes @ ..4) => extend('s', bytes),
            Primitive::Unsigned(bytes @ ..4) => extend('u', bytes),
            Primitive::Float(Format::Bf16) => {
                Self::of(round_to_bf16(self.typed()).to_bits::<f32>(), primitive)
            }
            Primitive::Float(format @ Format::F16) => {
                Self::of(widen(format, narrow(format, self.typed())), primitive)
            }
            _ => self,
        }
    }

    fn compare(self, relation: &str, other: Self) -> Predicate<'k> {
        let [a, b] = [self, other].map(|it| match it.primitive {
            Primitive::Bool => it.cast(Primitive::Unsigned(4)),
            _ => it,
        });
        a.instruction(Primitive::Bool, &format!("setp.{relation}"), &[b]).typed()
    }

    pub fn is_below(self, other: Self) -> Predicate<'k> {
        self.compare("lt", other)
    }

    pub fn is_nan(self) -> Predicate<'k> {
        match self.primitive.is_float() {
            true => self.compare("nan", self),
            false => Value::new(self.listing, false.constant()),
        }
    }

    /// `self` where `condition` holds, and `other` elsewhere.
    pub fn where_else(self, condition: Predicate<'k>, other: Self) -> Self {
        match (condition.operand, self.primitive) {
            (Operand::Constant(_, 0), _) => other,
            (Operand::Constant(..), _) => self,
            (_, Primitive::Bool) => {
                Self::of((condition & self.typed()) | (!condition & other.typed()), Primitive::Bool)
            }
            _ => self.on_bits("selp", &[other, Self::of(condition, Primitive::Bool)]),
        }
    }

    /// Converts as Rust's `as` does. Anything but 0 is true.
    pub fn cast(self, to: Primitive) -> Self {
        use Primitive::{Bool, Float, Signed, Unsigned};
        let (from, (class, name)) = (self.primitive, register_of(to));
        let convert = || self.instruction(to, &conversion(register_of(from).1, name), &[]);
        match (from, to) {
            _ if from == to => self,
            (Bool, _) => {
                let zero = self.constant(to, 0);
                zero.number(1).where_else(self.typed(), zero)
            }
            (_, Bool) => Self::of(!self.compare("eq", self.number(0)), to),
            _ if class == register_of(from).0 => Self { primitive: to, ..self }.fitted(),
            (_, Float(format)) if format.is_half() && from.bytes() >= 4 => {
                Self { primitive: to, ..self.rounded_to_odd() }.fitted()
            }
            (Float(_), Signed(bytes) | Unsigned(bytes)) => {
                let mut whole = convert();
                if bytes < 4 {
                    let count = 1 << (8 * bytes);
                    let least = if to == Signed(bytes) { -count / 2 } else { 0 };
                    for (name, edge) in [("max", least), ("min", least + count - 1)] {
                        whole = whole.instruction(to, name, &[whole.number(edge)]);
                    }
                }
                whole.number(0).where_else(self.is_nan(), whole)
            }
            _ => convert().fitted(),
        }
    }

    /// Cuts it to an `f32` whose last bit is set if anything was lost. Rounding that to a half gives
    /// the nearest half, where a first rounding to the nearest `f32` could make a false tie.
    fn rounded_to_odd(self) -> Self {
        const SINGLE: Primitive = Primitive::Float(Format::F32);
        let cut = self.instruction(SINGLE, "cvt.rz.f32", &[]);
        let is_exact = cut.cast(self.primitive).compare("eq", self);
        let bits = cut.typed::<f32>().to_bits::<u32>();
        Self::of(is_exact.select(bits, (bits & !1) + 1).to_bits::<f32>(), SINGLE)
    }

    /// PTX leaves open a division by 0, and the one that overflows.
    fn divide_integers(self, operation: Arithmetic, divisor: Self) -> Self {
        let (zero, primitive) = (self.number(0), self.primitive);
        let by_zero = divisor.compare("eq", zero);
        let by_minus_one = match primitive {
            Primitive::Signed(_) => divisor.compare("eq", self.number(-1)),
            _ => by_zero.with(false),
        };
        let harmless = self.number(1).where_else(by_zero | by_minus_one, divisor);
        let result = self.instruction(primitive, operation.opcode(false), &[harmless]);
        let negated = zero.instruction(primitive, "sub", &[result]);
        zero.where_else(by_zero, negated.where_else(by_minus_one, result))
    }

    fn call(self, name: &str, others: &[Self]) -> Self {
        let class = register_of(self.primitive).0;
        let arguments: Vec<_> = [self].iter().chain(others).map(|it| it.operand).collect();
        Self { operand: math::call(self.listing, name, class, &arguments), ..self }
    }

    /// `self` is the first operand.
    pub fn apply(self, operation: Operation, others: &[Self]) -> Self {
        use Operation::*;
        let (primitive, is_float) = (self.primitive, self.primitive.is_float());
        let plain = |name: &str| self.instruction(primitive, name, others);
        let arithmetic = |it: Arithmetic| plain(it.opcode(is_float));
        let holds = |relation| Self::of(self.compare(relation, others[0]), Primitive::Bool);
        // PTX takes an unsigned count of 32 bits, and shifts everything out if that is too large.
        let count = || match primitive.bytes() {
            8 => {
                let count = others[0].cast(Primitive::Unsigned(8)).typed::<u64>();
                Self::of(count.min(64).cast::<u32>(), Primitive::Unsigned(4))
            }
            _ => others[0].cast(Primitive::Unsigned(4)),
        };
        let result = match operation {
            Add => arithmetic(Arithmetic::Add),
            Sub => arithmetic(Arithmetic::Sub),
            Mul => arithmetic(Arithmetic::Mul),
            MulAdd => arithmetic(Arithmetic::MulAdd),
            Div if is_float => arithmetic(Arithmetic::Div),
            Div => self.divide_integers(Arithmetic::Div, others[0]),
            Rem if is_float => self.call("fmod", others),
            Rem => self.divide_integers(Arithmetic::Rem, others[0]),
            Neg if is_float => plain("neg"),
            Neg => self.number(0).instruction(primitive, "sub", &[self]),
            Abs if matches!(primitive, Primitive::Unsigned(_)) => self,
            Abs => plain("abs"),
            Sqrt => self.call("sqrt", others),
            And => self.on_bits("and", others),
            Or => self.on_bits("or", others),
            Xor => self.on_bits("xor", others),
            Not => self.on_bits("not", others),
            Shl => self.on_bits("shl", &[count()]),
            Shr => self.instruction(primitive, "shr", &[count()]),
            Round(mode) => plain(&format!("cvt.{mode}.{}", register_of(primitive).1)),
            Call(name) => self.call(name, others),
            Min => return self.where_else(self.is_below(others[0]) | self.is_nan(), others[0]),
            Max => return self.where_else(others[0].is_below(self) | self.is_nan(), others[0]),
            Less => return holds("lt"),
            LessOrEqual => return holds("le"),
            Equal => return holds("eq"),
            Select => return others[0].where_else(self.typed(), others[1]),
            Cast(to) => return self.cast(to),
            Half(half) => {
                let bits = (self.typed::<u64>() >> (32 * u32::from(half))).cast::<u32>();
                return Self::of(bits.to_bits::<f32>(), Primitive::Float(Format::F32));
            }
            Circular(_) | Load(_) => unreachable!("a formula does these itself"),
        };
        result.fitted()
    }
}
