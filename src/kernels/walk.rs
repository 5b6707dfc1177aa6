//! How threads share out a strided array. Each type here has the host's side, which gives the
//! launch its numbers, beside the device's, which reads them in the same order.
//!
//! A *piece* is one segment of one row. A thread takes several elements of a piece, so that it
//! works out one set of offsets for several loads in flight.

use super::launch::Numbers;
use crate::codegen::{Kernel, Parameter, Predicate, PtxInteger, Value, WARP};
use crate::exec::LaunchConfig;
use crate::shape::{Dim, Dims, MAX_RANK};

pub(crate) const THREADS: usize = 256;
pub(crate) const MOST_BLOCKS: usize = i32::MAX as usize;

/// Walks are padded to one of these numbers of dimensions, so that few kernels serve all. The
/// last has one for the bytes of an element.
const RANKS: [usize; 4] = [1, 3, 6, MAX_RANK + 1];

pub(crate) type Index<'k> = Value<'k, u64>;

pub(crate) fn padded_rank(rank: usize) -> usize {
    RANKS.into_iter().find(|&padded| padded >= rank).expect("shapes have a limited rank")
}

/// The elements that a thread takes from each piece.
fn unroll(element_bytes: usize) -> usize {
    if element_bytes >= 16 { 4 } else { 8 }
}

/// A length that indices are divided by, with a multiplication and a shift. An index must leave the
/// top bit of its type clear.
#[derive(Clone, Copy)]
pub(crate) struct Divisor<'k, I = u64> {
    pub len: Value<'k, I>,
    multiplier: Value<'k, I>,
    shift: Value<'k, u32>,
}

impl<'k, I: PtxInteger> Divisor<'k, I> {
    pub fn words(len: usize) -> [usize; 3] {
        let power = len.next_power_of_two();
        let multiplier = (((power - len) as u128) << (8 * size_of::<I>())) / len as u128 + 1;
        [len, multiplier as usize, power.trailing_zeros() as usize]
    }

    pub fn push(numbers: &mut Numbers, len: usize) {
        numbers.push(Self::words(len));
    }

    pub fn reserved(k: Kernel<'k>, [len, multiplier, shift]: [Parameter; 3]) -> Self {
        Self {
            len: k.reserved(len.word),
            multiplier: k.reserved(multiplier.word),
            shift: k.reserved(shift.word),
        }
    }

    pub fn read(k: Kernel<'k>) -> Self {
        Self { len: k.parameter(), multiplier: k.parameter(), shift: k.parameter() }
    }

    /// Takes the next coordinate off a flat index.
    pub fn take(self, rest: &mut Value<'k, I>) -> Value<'k, I> {
        let quotient = (rest.mul_high(self.multiplier) + *rest) >> self.shift;
        std::mem::replace(rest, quotient) - quotient * self.len
    }
}

/// A grid for `count` tasks that take `width` threads each. A block's rows are its tasks.
pub(crate) fn grid(count: usize, width: usize) -> LaunchConfig {
    let height = THREADS / width;
    LaunchConfig::new([count.div_ceil(height).min(MOST_BLOCKS), 1, 1], [width, height, 1])
}

/// The loop of a [`grid`] over its tasks.
pub(crate) fn tasks<'k>(k: Kernel<'k>, count: Index<'k>) -> [Index<'k>; 3] {
    let height = k.block_size()[1].cast::<u64>();
    [
        k.block().cast::<u64>().mul_add(height, k.thread()[1].cast::<u64>()),
        count,
        k.block_count().cast::<u64>() * height,
    ]
}

pub(crate) struct Pieces<'k> {
    k: Kernel<'k>,
    count: Index<'k>,
    per_row: Divisor<'k>,
}

impl<'k> Pieces<'k> {
    /// Cuts each row into equal segments that a warp-aligned group of threads covers in one go.
    pub fn push(
        numbers: &mut Numbers,
        rows: usize,
        row_len: usize,
        element_bytes: usize,
    ) -> LaunchConfig {
        let unroll = unroll(element_bytes);
        let per_row = row_len.div_ceil(THREADS * unroll);
        let width = row_len
            .div_ceil(per_row * unroll)
            .next_multiple_of(WARP)
            .min(row_len.next_power_of_two());
        numbers.push([rows * per_row]);
        <Divisor>::push(numbers, per_row);
        grid(rows * per_row, width)
    }

    pub fn read(k: Kernel<'k>) -> Self {
        Self { k, count: k.parameter(), per_row: Divisor::read(k) }
    }

    /// `body` gets the flat index of a row, and the thread's columns, which may lie past its end.
    pub fn for_each(&self, element_bytes: usize, body: impl Fn(Index<'k>, &[Index<'k>])) {
        let (k, unroll) = (self.k, unroll(element_bytes) as u64);
        let (width, thread) = (k.block_size()[0].cast::<u64>(), k.thread()[0].cast::<u64>());
        k.for_each(tasks(k, self.count), |mut row| {
            let first = self.per_row.take(&mut row).mul_add(width * unroll, thread);
            body(row, &Vec::from_iter((0..unroll).map(|turn| width.mul_add(turn, first))));
        });
    }
}

/// Which of a [`Dim`]'s optional fields a kernel uses.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DimFields {
    Strides,
    Factor,
    Rotation,
}

/// A walk over [`Dims`], whose first is the row.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Walk {
    rank: usize,
    uses: DimFields,
    element_bytes: usize,
}

/// One of a thread's elements, as its offsets in the three arrays.
#[derive(Clone, Copy)]
pub(crate) struct Offsets<'k> {
    pub from: Index<'k>,
    pub to: Index<'k>,
    pub factor: Index<'k>,
    pub inside: Predicate<'k>,
}

impl Walk {
    pub fn new(
        dims: &Dims,
        uses: DimFields,
        element_bytes: usize,
    ) -> (Self, LaunchConfig, Numbers) {
        let (rank, mut numbers) = (padded_rank(dims.0.len()), Numbers::default());
        let row_len = dims.0.first().map_or(1, |row| row.len);
        let config = Pieces::push(&mut numbers, dims.count() / row_len, row_len, element_bytes);
        for dim in dims.0.iter().chain([&Dim::new(1, 0, 0)].into_iter().cycle()).take(rank) {
            <Divisor>::push(&mut numbers, dim.len);
            numbers.push([dim.from, dim.to]);
            numbers.push((uses == DimFields::Factor).then_some(dim.factor));
            numbers.push((uses == DimFields::Rotation).then_some(dim.rotation));
        }
        (Self { rank, uses, element_bytes }, config, numbers)
    }

    /// Reads the walk's numbers, which come before the kernel's own.
    pub fn read(self, k: Kernel<'_>) -> Walker<'_> {
        let pieces = Pieces::read(k);
        let dim = |_| DimValue {
            divisor: Divisor::read(k),
            from: k.parameter(),
            to: k.parameter(),
            factor: if self.uses == DimFields::Factor { k.parameter() } else { k.constant(0) },
            rotation: (self.uses == DimFields::Rotation).then(|| k.parameter()),
        };
        Walker {
            pieces,
            dims: (0..self.rank).map(dim).collect(),
            element_bytes: self.element_bytes,
        }
    }
}

struct DimValue<'k> {
    divisor: Divisor<'k>,
    from: Index<'k>,
    to: Index<'k>,
    factor: Index<'k>,
    rotation: Option<Index<'k>>,
}

impl<'k> DimValue<'k> {
    fn advance(&self, start: Offsets<'k>, index: Index<'k>) -> Offsets<'k> {
        let source = self.rotation.map_or(index, |rotation| {
            let rotated = index + rotation;
            rotated.is_below(self.divisor.len).select(rotated, rotated - self.divisor.len)
        });
        Offsets {
            from: source.mul_add(self.from, start.from),
            to: index.mul_add(self.to, start.to),
            factor: index.mul_add(self.factor, start.factor),
            inside: start.inside,
        }
    }
}

/// The device's side of a [`Walk`].
pub(crate) struct Walker<'k> {
    pieces: Pieces<'k>,
    dims: Vec<DimValue<'k>>,
    element_bytes: usize,
}

impl<'k> Walker<'k> {
    /// Runs `body` on the thread's elements of each piece.
    pub fn for_each(&self, body: impl Fn(&[Offsets<'k>])) {
        let (k, row) = (self.pieces.k, &self.dims[0]);
        self.pieces.for_each(self.element_bytes, |mut rest, columns| {
            let zero = k.constant(0);
            let mut start = Offsets { from: zero, to: zero, factor: zero, inside: k.always() };
            if let [_, middle @ .., outermost] = &self.dims[..] {
                start = middle
                    .iter()
                    .fold(start, |start, dim| dim.advance(start, dim.divisor.take(&mut rest)));
                start = outermost.advance(start, rest);
            }
            let place = |&column: &Index<'k>| {
                row.advance(Offsets { inside: column.is_below(row.divisor.len), ..start }, column)
            };
            body(&Vec::from_iter(columns.iter().map(place)));
        });
    }
}
