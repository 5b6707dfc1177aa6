//! Symbolic values and their operators.
//!
//! Floats round after every operation, as Rust's do; only [`Value::mul_add`] fuses. Integers wrap.

use super::listing::{Listing, Operand, OperandList};
use super::number::{PtxFloat, PtxInteger, PtxNumber, Scalar};
use super::opcode::{Arithmetic, conversion};
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops;

/// A `T` that each thread of the kernel `'k` will have.
#[derive(Clone, Copy)]
pub(crate) struct Value<'k, T> {
    pub(super) listing: &'k Listing,
    pub(super) operand: Operand,
    /// Invariant, so that two kernels' values never have one type.
    kernel: PhantomData<fn(&'k T) -> &'k T>,
}

pub(crate) type Predicate<'k> = Value<'k, bool>;

/// A value of the same kernel and type, or a constant.
pub(crate) trait IntoOperand<'k, T> {
    fn operand(self) -> Operand;
}

impl<'k, T: Scalar> IntoOperand<'k, T> for Value<'k, T> {
    fn operand(self) -> Operand {
        self.operand
    }
}

impl<T: Scalar> IntoOperand<'_, T> for T {
    fn operand(self) -> Operand {
        self.constant()
    }
}

impl<'k, T: Scalar> Value<'k, T> {
    pub(super) fn new(listing: &'k Listing, operand: Operand) -> Self {
        Self { listing, operand, kernel: PhantomData }
    }

    pub(super) fn computed(
        listing: &'k Listing,
        opcode: fmt::Arguments,
        inputs: impl Display,
    ) -> Self {
        Self::new(listing, listing.compute(T::CLASS, opcode, inputs))
    }

    /// Appends `opcode.type` with this value as its first input.
    pub(super) fn apply<U: Scalar>(self, opcode: &str, others: &[Operand]) -> Value<'k, U> {
        let (first, gap) = (self.operand, if others.is_empty() { "" } else { ", " });
        Value::computed(
            self.listing,
            format_args!("{opcode}.{}", T::TYPE),
            format_args!("{first}{gap}{}", OperandList(others)),
        )
    }

    /// For instructions that see only bits, whose type is the register's.
    fn apply_to_bits(self, opcode: &str, other: Operand) -> Self {
        let (bits, inputs) = (T::CLASS.ptx_type(), [self.operand, other]);
        Self::computed(self.listing, format_args!("{opcode}.{bits}"), OperandList(&inputs))
    }

    /// A copy in a register of its own, for instructions that take no constant or overwrite it.
    pub(super) fn copied(self) -> Self {
        Self::computed(self.listing, format_args!("mov.{}", T::CLASS.ptx_type()), self.operand)
    }

    pub(super) fn in_register(self) -> Self {
        if matches!(self.operand, Operand::Register(..)) { self } else { self.copied() }
    }

    /// Whether the host knows it to be zero, or false, in every thread.
    pub fn is_zero(self) -> bool {
        self.operand == Operand::Constant(T::CLASS, 0)
    }

    /// Another value of the same kernel.
    pub fn with<U: Scalar>(self, value: impl IntoOperand<'k, U>) -> Value<'k, U> {
        Value::new(self.listing, value.operand())
    }
}

pub(super) fn assign<'k, T: Scalar>(variables: &[Value<'k, T>], values: &[Value<'k, T>]) {
    assert_eq!(variables.len(), values.len());
    // Copies, because one value may be what another is about to overwrite.
    let copies = Vec::from_iter(values.iter().map(|value| value.copied()));
    for (variable, value) in variables.iter().zip(copies) {
        let (kind, from, to) = (T::CLASS.ptx_type(), value.operand, variable.operand);
        variable.listing.line(format_args!("\tmov.{kind} {to}, {from};"));
    }
}

/// Whether an operand is this integer. Floats are never folded, because `0 * x` need not be 0.
fn is<T: PtxNumber>(operand: Operand, integer: u64) -> bool {
    !T::IS_FLOAT && operand == Operand::Constant(T::CLASS, integer)
}

impl<'k, T: PtxNumber> Value<'k, T> {
    /// `self * factor + term`, with one rounding.
    pub fn mul_add(self, factor: impl IntoOperand<'k, T>, term: impl IntoOperand<'k, T>) -> Self {
        let (factor, term) = (self.with(factor), self.with(term));
        let trivial = |value: &Self| is::<T>(value.operand, 0) || is::<T>(value.operand, 1);
        if [self, factor].iter().any(trivial) || is::<T>(term.operand, 0) {
            return self * factor + term;
        }
        self.apply(Arithmetic::MulAdd.opcode(T::IS_FLOAT), &[factor.operand, term.operand])
    }

    pub fn equals(self, other: impl IntoOperand<'k, T>) -> Predicate<'k> {
        self.in_register().apply("setp.eq", &[other.operand()])
    }

    pub fn is_below(self, other: impl IntoOperand<'k, T>) -> Predicate<'k> {
        self.in_register().apply("setp.lt", &[other.operand()])
    }

    pub fn min(self, other: impl IntoOperand<'k, T>) -> Self {
        self.apply("min", &[other.operand()])
    }

    pub fn max(self, other: impl IntoOperand<'k, T>) -> Self {
        self.apply("max", &[other.operand()])
    }

    /// Converts as Rust's `as` does, but for a NaN, whose integer is unspecified.
    pub fn cast<U: PtxNumber>(self) -> Value<'k, U> {
        if self.is_zero() {
            Value::new(self.listing, Operand::Constant(U::CLASS, 0))
        } else if T::TYPE == U::TYPE {
            Value::new(self.listing, self.operand)
        } else {
            self.in_register().apply(&conversion(T::TYPE, U::TYPE), &[])
        }
    }

    /// The same bits as another type of the same size.
    pub fn to_bits<U: PtxNumber>(self) -> Value<'k, U> {
        const { assert!(size_of::<T>() == size_of::<U>()) };
        let width = 8 * size_of::<T>();
        Value::computed(self.listing, format_args!("mov.b{width}"), self.in_register().operand)
    }

    /// The value that the lane `self's lane ^ lanes` has. The whole warp must get here.
    pub fn shuffle_xor(self, lanes: u32) -> Self {
        self.shuffled("bfly", lanes.constant())
    }

    /// The value that one lane has, whose number is taken modulo 32. The whole warp must get here.
    pub fn shuffle_from(self, lane: Value<'k, u32>) -> Self {
        self.shuffled("idx", lane.operand)
    }

    fn shuffled(self, mode: &str, lanes: Operand) -> Self {
        const { assert!(size_of::<T>() >= 4) };
        let (listing, whole) = (self.listing, self.in_register().operand);
        let shuffle = |class, word| {
            listing.compute(
                class,
                format_args!("shfl.sync.{mode}.b32"),
                format_args!("{word}, {lanes}, 31, -1"),
            )
        };
        if size_of::<T>() == 4 {
            return Self::new(listing, shuffle(T::CLASS, whole));
        }
        let halves = [(); 2].map(|()| listing.register(u32::CLASS));
        listing.line(format_args!("\tmov.b64 {{{}}}, {whole};", OperandList(&halves)));
        let halves = halves.map(|half| shuffle(u32::CLASS, half));
        Self::computed(
            listing,
            format_args!("mov.b64"),
            format_args!("{{{}}}", OperandList(&halves)),
        )
    }
}

impl<'k, T: PtxInteger> Value<'k, T> {
    /// The upper half of the double-width product.
    pub fn mul_high(self, other: impl IntoOperand<'k, T>) -> Self {
        self.apply("mul.hi", &[other.operand()])
    }
}

impl<'k, T: PtxFloat> Value<'k, T> {
    pub fn is_finite(self) -> Predicate<'k> {
        self.in_register().apply("testp.finite", &[])
    }
}

impl Value<'_, u32> {
    pub fn count_ones(self) -> Self {
        Self::computed(self.listing, format_args!("popc.b32"), self.in_register().operand)
    }

    pub fn trailing_zeros(self) -> Self {
        ((self ^ u32::MAX) & (self - 1)).count_ones()
    }
}

impl<'k> Predicate<'k> {
    /// A bit for each lane where this holds. The whole warp must get here.
    pub fn ballot(self) -> Value<'k, u32> {
        let operands = format!("{}, -1", self.in_register().operand);
        Value::computed(self.listing, format_args!("vote.sync.ballot.b32"), operands)
    }

    /// `yes` where this holds, and `no` elsewhere.
    pub fn select<T: PtxNumber>(
        self,
        yes: Value<'k, T>,
        no: impl IntoOperand<'k, T>,
    ) -> Value<'k, T> {
        match self.operand {
            Operand::Constant(_, 0) => yes.with(no),
            Operand::Constant(..) => yes,
            register => yes.apply("selp", &[no.operand(), register]),
        }
    }
}

/// Each arm folds a case of integers away. The method after `or` takes a
/// constant `u32`.
macro_rules! operators {
    ($($trait:ident $method:ident for $bound:ident,
        |$a:ident, $b:ident| { $($folds:expr => $result:expr),* } $(or $by_constant:ident)?;)+) => {$(
        impl<'k, T: $bound, A: IntoOperand<'k, T>> ops::$trait<A> for Value<'k, T> {
            type Output = Self;

            fn $method(self, other: A) -> Self {
                let ($a, $b) = (self.operand, other.operand());
                $(if $folds {
                    return Self::new(self.listing, $result);
                })*
                $(if let Operand::Constant(_, divisor @ 2..) = $b && T::TYPE == u32::TYPE {
                    let dividend = Value::<u32>::new(self.listing, $a);
                    return Self::new(self.listing, dividend.$by_constant(divisor as u32).operand);
                })?
                self.apply(Arithmetic::$trait.opcode(T::IS_FLOAT), &[$b])
            }
        }
    )+};
}

operators! {
    Add add for PtxNumber, |a, b| { is::<T>(b, 0) => a, is::<T>(a, 0) => b };
    Sub sub for PtxNumber, |a, b| { is::<T>(b, 0) => a };
    Mul mul for PtxNumber, |a, b| {
        is::<T>(b, 1) || is::<T>(a, 0) => a, is::<T>(a, 1) || is::<T>(b, 0) => b
    };
    Div div for PtxNumber, |a, b| { is::<T>(b, 1) || is::<T>(a, 0) => a } or quotient;
    Rem rem for PtxInteger, |a, b| {
        is::<T>(b, 1) || is::<T>(a, 0) => Operand::Constant(T::CLASS, 0)
    } or remainder;
}

/// ptxas takes a dozen slow instructions to divide, even by a constant.
impl Value<'_, u32> {
    /// By Granlund and Montgomery's multiplication, for a divisor of at least 2.
    fn quotient(self, divisor: u32) -> Self {
        let (dividend, bits) = (self.in_register(), (divisor - 1).ilog2() + 1);
        if divisor.is_power_of_two() {
            return dividend >> bits;
        }
        let multiplier = (((1 << bits) - u64::from(divisor)) << 32) / u64::from(divisor) + 1;
        let high = dividend.mul_high(multiplier as u32);
        (((dividend - high) >> 1) + high) >> (bits - 1)
    }

    fn remainder(self, divisor: u32) -> Self {
        match divisor.is_power_of_two() {
            true => self.in_register() & (divisor - 1),
            false => self.quotient(divisor).mul_add(divisor.wrapping_neg(), self),
        }
    }
}

impl<T: PtxFloat> ops::Neg for Value<'_, T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply("neg", &[])
    }
}

impl<'k, T: PtxInteger, A: IntoOperand<'k, u32>> ops::Shl<A> for Value<'k, T> {
    type Output = Self;

    fn shl(self, bits: A) -> Self {
        self.apply_to_bits("shl", bits.operand())
    }
}

impl<'k, T: PtxInteger, A: IntoOperand<'k, u32>> ops::Shr<A> for Value<'k, T> {
    type Output = Self;

    fn shr(self, bits: A) -> Self {
        self.apply("shr", &[bits.operand()])
    }
}

impl<'k, T: PtxInteger, A: IntoOperand<'k, T>> ops::BitXor<A> for Value<'k, T> {
    type Output = Self;

    fn bitxor(self, other: A) -> Self {
        self.apply_to_bits("xor", other.operand())
    }
}

impl<'k, T: PtxInteger, A: IntoOperand<'k, T>> ops::BitAnd<A> for Value<'k, T> {
    type Output = Self;

    fn bitand(self, other: A) -> Self {
        self.apply_to_bits("and", other.operand())
    }
}

impl ops::BitAnd for Predicate<'_> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        match (self.operand, other.operand) {
            (Operand::Constant(_, 0), _) | (_, Operand::Constant(_, 1)) => self,
            (Operand::Constant(..), _) | (_, Operand::Constant(..)) => other,
            (_, register) => self.apply_to_bits("and", register),
        }
    }
}

impl ops::BitOr for Predicate<'_> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        match (self.operand, other.operand) {
            (Operand::Constant(_, 1), _) | (_, Operand::Constant(_, 0)) => self,
            (Operand::Constant(..), _) | (_, Operand::Constant(..)) => other,
            (_, register) => self.apply_to_bits("or", register),
        }
    }
}

impl ops::Not for Predicate<'_> {
    type Output = Self;

    fn not(self) -> Self {
        match self.operand {
            Operand::Constant(_, bit) => self.with(bit == 0),
            Operand::Register(..) => self.apply("not", &[]),
        }
    }
}
