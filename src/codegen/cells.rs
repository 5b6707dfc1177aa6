//! Arrays of any primitive, which are read and written as [`Dynamic`] values.

use super::dynamic::Dynamic;
use super::floats::Floats;
use super::number::PtxFloat;
use super::pointer::{Base, Output, Pointer, Space, Streamable, Writable};
use super::value::{Predicate, Value};
use crate::shape::{Format, Primitive};

/// The address of a `primitive`. Its methods are those of a [`Pointer`].
#[derive(Clone, Copy)]
pub(crate) struct Cells<'k, S> {
    bytes: Pointer<'k, u8, S>,
    primitive: Primitive,
}

impl<'k, S: Space> Cells<'k, S> {
    pub fn new(bytes: Pointer<'k, u8, S>, primitive: Primitive) -> Self {
        Self { bytes, primitive }
    }

    /// The place in device memory that has this address.
    pub fn at(address: Dynamic<'k>, primitive: Primitive) -> Self {
        Self::new(Pointer::new(Base::Wide(address.typed())), primitive)
    }

    /// The same array, if it holds floats that are computed as `F`.
    pub fn floats<F: PtxFloat>(self) -> Floats<'k, F, S> {
        let Primitive::Float(format) = self.primitive else { panic!("the array has no floats") };
        Floats::new(self.bytes, format)
    }

    pub fn streamed(self) -> Self
    where
        S: Streamable,
    {
        Self { bytes: self.bytes.streamed(), ..self }
    }

    pub fn offset(self, count: isize) -> Self {
        Self { bytes: self.bytes.offset(count * self.primitive.bytes() as isize), ..self }
    }

    pub fn step(self, index: Value<'k, u32>, stride: isize) -> Self {
        Self { bytes: self.bytes.step(index, stride * self.primitive.bytes() as isize), ..self }
    }

    pub fn far_step(self, index: Value<'k, u64>, stride: usize) -> Self {
        Self { bytes: self.bytes.far_step(index, stride * self.primitive.bytes()), ..self }
    }

    pub fn prefetch(self, guard: Predicate<'k>) {
        self.bytes.prefetch(guard);
    }

    pub fn load(self, lanes: usize, guard: Predicate<'k>) -> Vec<Dynamic<'k>> {
        let Self { bytes, primitive } = self;
        macro_rules! each {
            ($array:expr, $convert:expr) => {
                $array.load(lanes, guard).into_iter().map($convert).collect()
            };
        }
        match (primitive, primitive.bytes()) {
            (Primitive::Float(Format::F64), _) => {
                each!(self.floats::<f64>(), |it| Dynamic::of(it, primitive))
            }
            (Primitive::Float(_), _) => {
                each!(self.floats::<f32>(), |it| Dynamic::of(it, primitive))
            }
            (_, 4) => each!(bytes.cast::<u32>(), |it| Dynamic::of(it, primitive)),
            (_, 8) => each!(bytes.cast::<u64>(), |it| Dynamic::of(it, primitive)),
            (_, size) => {
                let word = match size * lanes {
                    1 => bytes.load(1, guard)[0].in_16_bits().cast(),
                    2 => bytes.cast::<u16>().load(1, guard)[0].cast(),
                    4 => bytes.cast::<u32>().load(1, guard)[0],
                    _ => unreachable!("an element has at most two parts"),
                };
                (0..lanes).map(|lane| lane_of(word, lane, primitive)).collect()
            }
        }
    }
}

/// One of the narrow values in a word. Where ptxas sees how narrow an integer is, it takes a conversion to `f32` that
/// has a quarter of the rate, and picking bytes hides that.
fn lane_of(word: Value<u32>, lane: usize, primitive: Primitive) -> Dynamic {
    const SIGN_OF: usize = 8;
    const ZERO: usize = 4;
    let own = lane * primitive.bytes()..(lane + 1) * primitive.bytes();
    let above =
        if matches!(primitive, Primitive::Signed(_)) { SIGN_OF + own.end - 1 } else { ZERO };
    let picks =
        own.chain([above; 3]).zip(0..4).fold(0, |all, (byte, place)| all | byte << (4 * place));
    let operands = format!("{}, 0, {picks}", word.in_register().operand);
    let value = Value::<u32>::computed(word.listing, format_args!("prmt.b32"), operands);
    match primitive {
        Primitive::Bool => Dynamic::of(!value.equals(0), primitive),
        _ => Dynamic::of(value, primitive),
    }
}

impl<'k, S: Writable> Cells<'k, S> {
    pub fn store(self, values: &[Dynamic<'k>], guard: Predicate<'k>) {
        let Self { bytes, primitive } = self;
        let word = |value: Dynamic<'k>| value.cast(Primitive::Unsigned(4)).typed::<u32>();
        macro_rules! each {
            ($array:expr, $convert:expr) => {
                $array.store(&Vec::from_iter(values.iter().copied().map($convert)), guard)
            };
        }
        match (primitive, primitive.bytes()) {
            (Primitive::Float(Format::F64), _) => each!(self.floats::<f64>(), Dynamic::typed),
            // Its register holds a value of its own type, which needs no rounding.
            (Primitive::Float(Format::Bf16), _) => {
                each!(bytes.cast::<u16>(), |it| (it
                    .cast(primitive)
                    .typed::<f32>()
                    .to_bits::<u32>()
                    >> 16)
                    .cast())
            }
            (Primitive::Float(_), _) => each!(self.floats::<f32>(), Dynamic::typed),
            (_, 1) => each!(bytes, |it| word(it).cast::<u16>().low_byte()),
            (_, 2) => each!(bytes.cast::<u16>(), |it| word(it).cast()),
            (_, 4) => each!(bytes.cast::<u32>(), word),
            _ => each!(bytes.cast::<u64>(), Dynamic::typed),
        }
    }
}

impl<'k> Cells<'k, Output> {
    /// The array has `f32`, `f64`, or integers of 32 or 64 bits.
    pub fn add_atomically(self, value: Dynamic<'k>, guard: Predicate<'k>) {
        let Self { bytes, primitive } = self;
        match (primitive.is_float(), primitive.bytes()) {
            (true, 4) => bytes.cast::<f32>().add_atomically(value.typed(), guard),
            (true, 8) => bytes.cast::<f64>().add_atomically(value.typed(), guard),
            (false, 4) => bytes.cast::<u32>().add_atomically(value.typed(), guard),
            (false, 8) => bytes.cast::<u64>().add_atomically(value.typed(), guard),
            _ => unreachable!("narrow types are added in wider ones"),
        }
    }
}

/// A byte has no register of its own.
impl<'k> Value<'k, u8> {
    fn in_16_bits(self) -> Value<'k, u16> {
        Value::new(self.listing, self.operand)
    }
}

impl<'k> Value<'k, u16> {
    fn low_byte(self) -> Value<'k, u8> {
        Value::new(self.listing, self.operand)
    }
}
