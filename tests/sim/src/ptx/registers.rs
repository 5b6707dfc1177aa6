//! The register file, and the one loop that applies a function to every lane.
//!
//! Registers of up to 32 bits are *narrow* rows. A predicate is 0 or 1, and the upper bits of an
//! 8-bit or 16-bit register mean nothing.

use std::sync::Arc;

use super::mask::{Mask, WARP, bits};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Operand {
    #[default]
    None,
    Narrow(u32),
    Wide(u32),
    Constant(u64),
}

/// The most inputs that a [`Map`] takes.
const INPUTS: usize = 4;

pub struct Bank<W> {
    rows: Vec<Vec<W>>,
    /// Where an operation leaves its result, so that it never writes a row that it reads.
    result: Vec<W>,
    /// For each input, the row that a constant is spread over.
    constants: [Vec<W>; INPUTS],
}

impl<W: Word> Bank<W> {
    fn new(rows: usize, lanes: usize) -> Self {
        let row = vec![W::truncate(0xCDCD_CDCD_CDCD_CDCD); lanes];
        Bank {
            rows: vec![row.clone(); rows],
            constants: std::array::from_fn(|_| row.clone()),
            result: row,
        }
    }

    fn commit(&mut self, row: u32, only: Option<&Mask>) {
        let row = &mut self.rows[row as usize];
        let Some(mask) = only else { return std::mem::swap(row, &mut self.result) };
        let warps = row.chunks_exact_mut(WARP).zip(self.result.chunks_exact(WARP));
        for ((old, new), &word) in warps.zip(&mask.0) {
            match word {
                u32::MAX => old.copy_from_slice(new),
                _ => bits(word).for_each(|lane| old[lane] = new[lane]),
            }
        }
    }
}

pub struct Registers {
    narrow: Bank<u32>,
    wide: Bank<u64>,
}

impl Registers {
    pub fn new([narrow, wide]: [usize; 2], lanes: usize) -> Registers {
        Registers { narrow: Bank::new(narrow, lanes), wide: Bank::new(wide, lanes) }
    }

    /// Makes the operand readable by [`Registers::row`] as input number `input`.
    pub fn stage<W: Word>(&mut self, input: usize, operand: Operand) {
        if let Operand::Constant(value) = operand {
            W::bank_mut(self).constants[input].fill(W::truncate(value));
        }
    }

    #[inline]
    pub fn row<W: Word>(&self, input: usize, operand: Operand) -> &[W] {
        match operand {
            Operand::Narrow(row) | Operand::Wide(row) => &W::bank(self).rows[row as usize],
            Operand::Constant(_) | Operand::None => &W::bank(self).constants[input],
        }
    }

    pub fn row_mut<W: Word>(&mut self, row: u32) -> &mut [W] {
        &mut W::bank_mut(self).rows[row as usize]
    }

    pub fn result<W: Word>(&mut self) -> &mut [W] {
        &mut W::bank_mut(self).result
    }

    /// Moves the result to `target`: in the lanes of `only`, or else in all.
    pub fn commit(&mut self, target: Operand, only: Option<&Mask>) {
        match target {
            Operand::Narrow(row) => self.narrow.commit(row, only),
            Operand::Wide(row) => self.wide.commit(row, only),
            Operand::Constant(_) | Operand::None => {}
        }
    }

    /// Gives every lane of `target`'s result the same value.
    pub fn spread(&mut self, target: Operand, value: u64) {
        match target {
            Operand::Wide(_) => self.wide.result.fill(value),
            _ => self.narrow.result.fill(value as u32),
        }
    }

    #[inline]
    pub fn get(&self, operand: Operand, lane: usize) -> u64 {
        match operand {
            Operand::Narrow(row) => self.narrow.rows[row as usize][lane].into(),
            Operand::Wide(row) => self.wide.rows[row as usize][lane],
            Operand::Constant(value) => value,
            Operand::None => 0,
        }
    }

    #[inline]
    pub fn set(&mut self, operand: Operand, lane: usize, value: u64) {
        match operand {
            Operand::Narrow(row) => self.narrow.rows[row as usize][lane] = value as u32,
            Operand::Wide(row) => self.wide.rows[row as usize][lane] = value,
            Operand::Constant(_) | Operand::None => {}
        }
    }

    /// The lanes in which a predicate holds.
    pub fn holds(&mut self, predicate: Operand) -> Mask {
        self.stage::<u32>(0, predicate);
        let mut mask = Mask::default();
        for (word, warp) in mask.0.iter_mut().zip(self.row::<u32>(0, predicate).chunks_exact(WARP))
        {
            // Most warps agree, and this test is far quicker than gathering bits.
            *word = match warp.iter().fold((0, 1), |(any, all), &p| (any | p, all & p)) {
                (0, _) => 0,
                (_, 1) => u32::MAX,
                _ => warp.iter().rfold(0, |word, &p| word << 1 | p & 1),
            };
        }
        mask
    }
}

/// What a row is made of.
pub trait Word: Copy + Into<u64> + 'static {
    const WIDE: bool;
    fn truncate(value: u64) -> Self;
    fn bank(registers: &Registers) -> &Bank<Self>;
    fn bank_mut(registers: &mut Registers) -> &mut Bank<Self>;
}

macro_rules! words {
    ($($type:ty: $bank:ident;)*) => {$(
        impl Word for $type {
            const WIDE: bool = <$type>::BITS == 64;

            #[inline]
            fn truncate(value: u64) -> Self {
                value as $type
            }

            #[inline]
            fn bank(registers: &Registers) -> &Bank<Self> {
                &registers.$bank
            }

            #[inline]
            fn bank_mut(registers: &mut Registers) -> &mut Bank<Self> {
                &mut registers.$bank
            }
        }
    )*};
}

words! {
    u32: narrow;
    u64: wide;
}

/// A way to see a word.
pub trait Value: Copy + 'static {
    type Word: Word;
    fn from_word(word: Self::Word) -> Self;
    fn word(self) -> Self::Word;
}

macro_rules! values {
    ($($type:ty: $word:ty, $from:expr, $to:expr;)*) => {$(
        impl Value for $type {
            type Word = $word;

            #[inline]
            fn from_word(word: $word) -> Self {
                $from(word)
            }

            #[inline]
            fn word(self) -> $word {
                $to(self)
            }
        }
    )*};
}

values! {
    bool: u32, |word| word != 0, u32::from;
    u32: u32, u32::from, u32::from;
    u64: u64, u64::from, u64::from;
    i32: u32, u32::cast_signed, i32::cast_unsigned;
    i64: u64, u64::cast_signed, i64::cast_unsigned;
    f32: u32, f32::from_bits, f32::to_bits;
    f64: u64, f64::from_bits, f64::to_bits;
}

/// Computes a result from the inputs in every lane, active or not, so it must accept any values.
pub type Map = Arc<dyn Fn(&mut Registers, &[Operand]) + Send + Sync>;

pub fn map<A: Value, B: Value, C: Value, D: Value, R: Value>(
    function: impl Fn(A, B, C, D) -> R + Copy + Send + Sync + 'static,
) -> Map {
    Arc::new(move |registers, inputs| {
        registers.stage::<A::Word>(0, inputs[0]);
        registers.stage::<B::Word>(1, inputs[1]);
        registers.stage::<C::Word>(2, inputs[2]);
        registers.stage::<D::Word>(3, inputs[3]);
        let mut result = std::mem::take(&mut R::Word::bank_mut(registers).result);
        let (a, b) = (registers.row(0, inputs[0]), registers.row(1, inputs[1]));
        let (c, d) = (registers.row(2, inputs[2]), registers.row(3, inputs[3]));
        each_lane_at_best(&mut result, (a, b, c, d), function);
        R::Word::bank_mut(registers).result = result;
    })
}

type Row<'a, T> = &'a [<T as Value>::Word];
type Rows<'a, A, B, C, D> = (Row<'a, A>, Row<'a, B>, Row<'a, C>, Row<'a, D>);

#[inline(always)]
fn each_lane<A: Value, B: Value, C: Value, D: Value, R: Value>(
    result: &mut [R::Word],
    (a, b, c, d): Rows<A, B, C, D>,
    function: impl Fn(A, B, C, D) -> R,
) {
    // Rows are whole warps. Saying so spares the loop its bounds checks and its remainder.
    let lanes = result.len() & !(WARP - 1);
    let (a, b, c, d) = (&a[..lanes], &b[..lanes], &c[..lanes], &d[..lanes]);
    for i in 0..lanes {
        let (a, b) = (A::from_word(a[i]), B::from_word(b[i]));
        result[i] = function(a, b, C::from_word(c[i]), D::from_word(d[i])).word();
    }
}

#[inline]
fn each_lane_at_best<A: Value, B: Value, C: Value, D: Value, R: Value>(
    result: &mut [R::Word],
    rows: Rows<A, B, C, D>,
    function: impl Fn(A, B, C, D) -> R,
) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_fma<A: Value, B: Value, C: Value, D: Value, R: Value>(
            result: &mut [R::Word],
            rows: Rows<A, B, C, D>,
            function: impl Fn(A, B, C, D) -> R,
        ) {
            each_lane(result, rows, function);
        }
        // SAFETY: the processor was just seen to have both features.
        return unsafe { with_fma(result, rows, function) };
    }
    each_lane(result, rows, function);
}
