//! Addresses, loads and stores.

use super::listing::{Listing, Operand, OperandList};
use super::number::{PtxNumber, Stored};
use super::value::{Predicate, Value, assign};
use std::marker::PhantomData;

/// The most bytes that one instruction moves.
const WIDEST_ACCESS: usize = 16;

/// Where a [`Pointer`] points, and what a kernel may do there.
pub(crate) trait Space: Copy + 'static {
    const NAME: &str;
    /// Follows the cache operator of a load.
    const COHERENCE: &str = "";
}

pub(crate) trait Writable: Space {}

pub(crate) trait Streamable: Space {}

/// Device memory that is only read through this pointer, but may be an [`Output`] too.
#[derive(Clone, Copy)]
pub(crate) struct Input;

/// Device memory that nothing writes while the kernel runs.
#[derive(Clone, Copy)]
pub(crate) struct ReadOnly;

/// Device memory that the kernel writes, and may read.
#[derive(Clone, Copy)]
pub(crate) struct Output;

/// The block's shared memory.
#[derive(Clone, Copy)]
pub(crate) struct Shared;

impl Space for Input {
    const NAME: &str = "global";
}

impl Space for ReadOnly {
    const NAME: &str = "global";
    const COHERENCE: &str = ".nc";
}

impl Space for Output {
    const NAME: &str = "global";
}

impl Space for Shared {
    const NAME: &str = "shared";
}

impl Writable for Output {}
impl Writable for Shared {}
impl Streamable for Input {}
impl Streamable for ReadOnly {}
impl Streamable for Output {}

/// The address of a `T`. Offsets that the host knows cost no instruction.
#[derive(Clone, Copy)]
pub(crate) struct Pointer<'k, T, S> {
    base: Base<'k>,
    bytes: i64,
    /// The cache operator of its accesses.
    caching: &'static str,
    target: PhantomData<(T, S)>,
}

/// Shared memory's addresses are 32 bits wide.
#[derive(Clone, Copy)]
pub(super) enum Base<'k> {
    Narrow(Value<'k, u32>),
    Wide(Value<'k, u64>),
}

impl<'k, T: Stored, S: Space> Pointer<'k, T, S> {
    pub(super) fn new(base: Base<'k>) -> Self {
        Self { base, bytes: 0, caching: "", target: PhantomData }
    }

    /// The same address, for another type.
    pub(super) fn cast<U>(self) -> Pointer<'k, U, S> {
        Pointer { base: self.base, bytes: self.bytes, caching: self.caching, target: PhantomData }
    }

    /// Says that what is accessed will not be needed again, so that caches let it go first.
    pub fn streamed(self) -> Self
    where
        S: Streamable,
    {
        Self { caching: ".cs", ..self }
    }

    /// `count` elements further on.
    pub fn offset(self, count: isize) -> Self {
        Self { bytes: self.bytes + (count * size_of::<T>() as isize) as i64, ..self }
    }

    /// `index * stride` elements further on, where the index has the bits of an `i32`. The product may be larger.
    pub fn step(self, index: Value<'k, u32>, stride: isize) -> Self {
        let bytes = stride * size_of::<T>() as isize;
        let base = match self.base {
            _ if bytes == 0 || index.is_zero() => self.base,
            Base::Narrow(base) => Base::Narrow(index.mul_add(bytes as u32, base)),
            Base::Wide(base) if i32::try_from(bytes).is_ok() => Base::Wide(Value::computed(
                base.listing,
                format_args!("mad.wide.s32"),
                format_args!("{}, {bytes}, {}", index.operand, base.operand),
            )),
            Base::Wide(base) => Base::Wide(
                index.cast::<i32>().cast::<i64>().cast::<u64>().mul_add(bytes as u64, base),
            ),
        };
        Self { base, ..self }
    }

    /// Like [`Self::step`], for an index of any size.
    pub fn far_step(self, index: Value<'k, u64>, stride: usize) -> Self {
        let bytes = (stride * size_of::<T>()) as u64;
        match self.base {
            Base::Narrow(_) => self.step(index.cast(), stride as isize),
            Base::Wide(base) => Self { base: Base::Wide(index.mul_add(bytes, base)), ..self },
        }
    }

    /// The text between an access's brackets, where an offset must fit 32 bits.
    fn address(self) -> (&'k Listing, String) {
        let (listing, register, bytes) = match self.base {
            Base::Narrow(base) => (base.listing, base.operand, self.bytes),
            Base::Wide(base) if i32::try_from(self.bytes).is_ok() => {
                (base.listing, base.operand, self.bytes)
            }
            Base::Wide(base) => (base.listing, (base + self.bytes as u64).operand, 0),
        };
        (listing, format!("{register}+{bytes}"))
    }

    /// Reads `lanes` neighbours in one access, which must be aligned to its whole size. Where
    /// `guard` does not hold, memory is not touched and the values are zero.
    pub fn load(self, lanes: usize, guard: Predicate<'k>) -> Vec<Value<'k, T>> {
        let zero = Operand::Constant(T::CLASS, 0);
        if guard.is_zero() {
            return vec![Value::new(guard.listing, zero); lanes];
        }
        let (listing, address) = self.address();
        let register = |_| match guard.operand {
            Operand::Constant(_, 1) => Value::new(listing, listing.register(T::CLASS)),
            _ => Value::new(listing, zero).copied(),
        };
        let values: Vec<_> = (0..lanes).map(register).collect();
        let ((shape, registers), space, coherence) = (vector(&values), S::NAME, S::COHERENCE);
        listing.guarded(
            guard.operand,
            format_args!("ld.{space}{}{coherence}{shape} {registers}, [{address}]", self.caching),
        );
        values
    }

    /// Starts moving device memory into the second-level cache.
    pub fn prefetch(self, guard: Predicate<'k>) {
        let (listing, address) = self.address();
        listing.guarded(guard.operand, format_args!("prefetch.global.L2 [{address}]"));
    }
}

impl<'k, T: Stored, S: Writable> Pointer<'k, T, S> {
    /// Writes neighbours in one access, which must be aligned to its whole size.
    pub fn store(self, values: &[Value<'k, T>], guard: Predicate<'k>) {
        self.store_as("st", values, guard);
    }

    /// The same where other threads may write too. Each value is then one of those that were written.
    pub fn store_contended(self, values: &[Value<'k, T>], guard: Predicate<'k>) {
        self.store_as("st.volatile", values, guard);
    }

    fn store_as(self, opcode: &str, values: &[Value<'k, T>], guard: Predicate<'k>) {
        if guard.is_zero() {
            return;
        }
        let values: Vec<_> = values.iter().map(|value| value.in_register()).collect();
        let ((listing, address), (shape, registers)) = (self.address(), vector(&values));
        listing.guarded(
            guard.operand,
            format_args!("{opcode}.{}{}{shape} [{address}], {registers}", S::NAME, self.caching),
        );
    }
}

impl<'k, T: PtxNumber> Pointer<'k, T, Output> {
    /// The sum is whole once the kernel has ended.
    pub fn add_atomically(self, value: Value<'k, T>, mut guard: Predicate<'k>) {
        let ((listing, address), value) = (self.address(), value.in_register());
        listing.needs_pascal.set(listing.needs_pascal.get() || T::TYPE == "f64");
        if T::TYPE == "f32" {
            guard = guard & !self.cast::<f32>().add_if_tiny(value.cast(), guard);
        }
        listing.guarded(
            guard.operand,
            format_args!("red.global.add.{} [{address}], {}", T::TYPE, value.operand),
        );
    }
}

impl<'k> Pointer<'k, f32, Output> {
    /// The GPU's atomic addition takes subnormal numbers for 0, which shows unless the term is far larger. So a tiny term
    /// takes the sum out, and puts its own back, until that displaces nothing. Unlike with a compare-and-swap, terms
    /// that meet then merge, so the time stays linear in their number. Returns whether `term` is tiny, as 0 is.
    fn add_if_tiny(self, term: Value<'k, f32>, guard: Predicate<'k>) -> Predicate<'k> {
        /// Half the last place of this is the least normal number.
        const LARGE: f32 = f32::MIN_POSITIVE * 16_777_216.0;
        let (listing, address) = self.address();
        let is_tiny = term.apply::<f32>("abs", &[]).is_below(LARGE);
        let exchange = |new: Value<'k, f32>| {
            let inputs = format!("[{address}], {}", new.operand);
            Value::<f32>::computed(listing, format_args!("atom.global.exch.b32"), inputs)
        };
        let (again, end, held) = (listing.label(), listing.label(), term.copied());
        listing.guarded((!(guard & is_tiny) | term.equals(0.0)).operand, format_args!("bra {end}"));
        listing.line(format_args!("{again}:"));
        assign(&[held], &[exchange(exchange(term.with(0.0)) + held)]);
        listing.guarded((!held.equals(0.0)).operand, format_args!("bra {again}"));
        listing.line(format_args!("{end}:"));
        is_tiny
    }
}

impl<'k> Pointer<'k, u32, Output> {
    /// Adds atomically, and gives the value before. That is 0 where `guard` does not hold.
    pub fn fetch_add(self, value: Value<'k, u32>, guard: Predicate<'k>) -> Value<'k, u32> {
        let ((listing, address), before) = (self.address(), value.with(0).copied());
        let (to, term) = (before.operand, value.operand);
        listing
            .guarded(guard.operand, format_args!("atom.global.add.u32 {to}, [{address}], {term}"));
        before
    }
}

impl<'k, S: Writable> Pointer<'k, u32, S> {
    /// Adds 1 atomically, or goes back to 0 from `last`.
    pub fn count_up_to(self, last: Value<'k, u32>, guard: Predicate<'k>) {
        let (listing, address) = self.address();
        let (space, last) = (S::NAME, last.operand);
        listing.guarded(guard.operand, format_args!("red.{space}.inc.u32 [{address}], {last}"));
    }
}

/// The suffix and the operand of an access to these values.
fn vector<T: Stored>(values: &[Value<T>]) -> (String, String) {
    let (lanes, operands) = (values.len(), Vec::from_iter(values.iter().map(|it| it.operand)));
    assert!(matches!(lanes, 1 | 2 | 4) && lanes * size_of::<T>() <= WIDEST_ACCESS);
    match lanes {
        1 => (format!(".{}", T::TYPE), operands[0].to_string()),
        _ => (format!(".v{lanes}.{}", T::TYPE), format!("{{{}}}", OperandList(&operands))),
    }
}
