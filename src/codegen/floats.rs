//! Arrays of floats that may be stored narrower than they are computed.

use super::bf16::round_to_bf16;
use super::complex::ComplexValue;
use super::number::PtxFloat;
use super::pointer::{Pointer, Space, Writable};
use super::value::{Predicate, Value};
use crate::shape::Format;

/// Calls `$write::<F>(..)` with the type that `$format` is computed in.
macro_rules! with_float {
    ($format:expr, $write:ident($($argument:expr),+)) => {
        match $format {
            $crate::shape::Format::F64 => $write::<f64>($($argument),+),
            _ => $write::<f32>($($argument),+),
        }
    };
}

pub(crate) use with_float;

/// The address of a number in `format`, which is read and written as an `F`.
#[derive(Clone, Copy)]
pub(crate) struct Floats<'k, F, S> {
    bytes: Pointer<'k, u8, S>,
    format: Format,
    computed: std::marker::PhantomData<F>,
}

impl<'k, F: PtxFloat, S: Space> From<Pointer<'k, F, S>> for Floats<'k, F, S> {
    fn from(pointer: Pointer<'k, F, S>) -> Self {
        Self::new(pointer.cast(), if size_of::<F>() == 8 { Format::F64 } else { Format::F32 })
    }
}

impl<'k, F: PtxFloat, S: Space> Floats<'k, F, S> {
    /// `F` is `f64` for that format, and `f32` for the others.
    pub fn new(bytes: Pointer<'k, u8, S>, format: Format) -> Self {
        assert_eq!(size_of::<F>(), format.bytes(false).max(4));
        Self { bytes, format, computed: std::marker::PhantomData }
    }

    /// See [`Pointer::offset`].
    pub fn offset(self, count: isize) -> Self {
        Self { bytes: self.bytes.offset(count * self.format.bytes(false) as isize), ..self }
    }

    /// See [`Pointer::step`].
    pub fn step(self, index: Value<'k, u32>, stride: isize) -> Self {
        Self { bytes: self.bytes.step(index, stride * self.format.bytes(false) as isize), ..self }
    }

    /// See [`Pointer::far_step`].
    pub fn far_step(self, index: Value<'k, u64>, stride: usize) -> Self {
        Self { bytes: self.bytes.far_step(index, stride * self.format.bytes(false)), ..self }
    }

    /// See [`Pointer::load`].
    pub fn load(self, lanes: usize, guard: Predicate<'k>) -> Vec<Value<'k, F>> {
        if !self.format.is_half() {
            return self.bytes.cast::<F>().load(lanes, guard);
        }
        let narrow = self.bytes.cast::<u16>().load(lanes, guard);
        let widened = |bits: Value<'k, u16>| {
            if bits.is_zero() { bits.with(F::of(0.0)) } else { widen(self.format, bits).cast() }
        };
        narrow.into_iter().map(widened).collect()
    }

    pub fn load_complex(self, guard: Predicate<'k>) -> ComplexValue<'k, F> {
        ComplexValue::from_parts(&self.load(2, guard))
    }
}

impl<'k, F: PtxFloat, S: Writable> Floats<'k, F, S> {
    /// See [`Pointer::store`].
    pub fn store(self, values: &[Value<'k, F>], guard: Predicate<'k>) {
        if !self.format.is_half() {
            return self.bytes.cast::<F>().store(values, guard);
        }
        let bits: Vec<_> = values.iter().map(|value| narrow(self.format, value.cast())).collect();
        self.bytes.cast::<u16>().store(&bits, guard);
    }
}

/// The value of a half's bits.
pub(super) fn widen(format: Format, bits: Value<u16>) -> Value<f32> {
    match format {
        Format::F16 => Value::computed(bits.listing, format_args!("cvt.f32.f16"), bits.operand),
        _ => (bits.cast::<u32>() << 16).to_bits(),
    }
}

/// The bits of the nearest half.
pub(super) fn narrow(format: Format, value: Value<f32>) -> Value<u16> {
    let value = value.in_register();
    match format {
        Format::F16 => {
            Value::computed(value.listing, format_args!("cvt.rn.f16.f32"), value.operand)
        }
        _ => (round_to_bf16(value) >> 16).cast(),
    }
}
