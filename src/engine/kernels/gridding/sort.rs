//! A counting sort of points by their keys. One kernel counts them, and after a running sum another places them.
//!
//! A *key* is a point's segment, its bin, and one of that bin's counters. A *segment* is a stretch of the caller's points.
//! Their values fit in the cache, so it does no harm that they are then visited in any order.

use super::footprint::{Axis, NOT_FINITE};
use super::tile::bin_of;
use super::work::GridWork;
use crate::codegen::{
    Floats, Kernel, Output, Predicate, Ptx, PtxFloat, ReadOnly, Value, WARP, with_float,
};
use crate::driver::Context;
use crate::error::Result;
use crate::graph::{FineGrid, GridStep, Stencil};
use crate::kernels::{Catalog, Launch, Numbers, THREADS, Variant, named_numbers};
use crate::shape::{Format, Primitive};

const SHORTEST_SEGMENT: usize = 1 << 21;
/// Atomic updates of fewer counters than this wait for each other.
const FEWEST_COUNTERS: usize = 1 << 15;
const HASH_BITS: u32 = 5;

static KERNELS: Catalog<Sort> = Catalog::new();

#[derive(Clone, Copy, PartialEq)]
struct Sort {
    stencil: Stencil,
    /// That of the coordinates.
    format: Format,
    places: bool,
}

named_numbers! {
    struct Keys {
        count,
        segment_bits,
        /// Each bin has two to the power of this.
        counter_bits,
    }
}

/// Each segment visits the whole grid, which must cost little beside its points.
pub(super) fn segment_len(grid: &FineGrid) -> usize {
    grid.cells().next_power_of_two().max(SHORTEST_SEGMENT)
}

/// Also returns their number.
fn keys_of(grid: &FineGrid, count: usize) -> (Keys, usize) {
    let bins: usize =
        grid.lens.iter().zip(bin_of(grid.stencil)).map(|(len, bin)| len.div_ceil(bin)).product();
    let segment = segment_len(grid);
    let counter_bits = (FEWEST_COUNTERS.min(count / WARP) / bins).max(1).ilog2() as usize;
    (
        Keys { count, segment_bits: segment.ilog2() as usize, counter_bits },
        (count.div_ceil(segment) * bins) << counter_bits,
    )
}

pub(crate) fn key_count(grid: &FineGrid, count: usize) -> usize {
    keys_of(grid, count).1
}

/// Placing counts the running sums down, so it takes a copy of them.
pub(super) fn prepare(work: &GridWork, context: &Context) -> Result<Launch> {
    let (Primitive::Float(format), stencil) = (work.element.primitive, work.grid.stencil) else {
        unreachable!("coordinates are floats")
    };
    let (mut numbers, places) = (Numbers::default(), work.step == GridStep::Place);
    keys_of(&work.grid, work.count).0.push(&mut numbers);
    Axis::push_all(&mut numbers, &work.grid);
    let shared_bytes =
        usize::from(places) * THREADS * (stencil.record_len() + 1) * size_of::<u32>();
    let config =
        work.config(context, work.count.div_ceil(THREADS), THREADS)?.shared_memory(shared_bytes);
    Ok(Launch::new(KERNELS.get(context, Sort { stencil, format, places })?, config, numbers))
}

impl Variant for Sort {
    fn emit(self) -> Ptx {
        let name = if self.places { "cuguard_place_points" } else { "cuguard_count_points" };
        Ptx::emit(name.into(), |k| with_float!(self.format, write(k, self)))
    }
}

/// The lanes that take their places together, of which this is one. Most that have one key do.
fn companions<'k>(
    lane: Value<'k, u32>,
    key: Value<'k, u32>,
    exists: Predicate<'k>,
) -> Value<'k, u32> {
    let (hash, own) = (key * 0x9e37_79b1, lane.with(1) << lane);
    let alike = (32 - HASH_BITS..32).fold(exists.ballot(), |alike, bit| {
        let is_clear = (hash & (1 << bit)).equals(0);
        let clear = is_clear.ballot();
        alike & is_clear.select(clear, clear ^ u32::MAX)
    });
    let follows = key.equals(key.shuffle_from(alike.trailing_zeros())) & exists;
    follows.select(follows.ballot() & alike, own)
}

fn write<F: PtxFloat>(k: Kernel, Sort { stencil, format, places }: Sort) {
    let (result, coordinates) =
        (k.array::<u32, Output>(), Floats::<F, ReadOnly>::new(k.array(), format));
    let Keys { count, segment_bits, counter_bits } = Keys::read(|| k.parameter::<u32>());
    let (thread, axes) = (k.thread()[0], Axis::read_all(k, stencil));
    let (index, lane) = (k.block().mul_add(THREADS as u32, thread), thread % WARP as u32);
    let (exists, mut is_finite) = (index.is_below(count), k.always());
    let (mut key, mut words) = (index >> segment_bits, Vec::new());
    for (at, (axis, bin)) in axes.into_iter().zip(bin_of(stencil)).enumerate() {
        let angle = coordinates.step(count, at as isize).step(index, 1).load(1, exists)[0];
        is_finite = is_finite & angle.is_finite();
        let mut turns = k.turns(angle.cast());
        match stencil.words {
            1 => turns = (turns + (1 << 31)) & (u64::MAX << 32),
            _ => words.push(turns.cast::<u32>()),
        }
        words.push((turns >> 32).cast());
        key = key.mul_add(
            (axis.len + (bin as u32 - 1)) / bin as u32,
            axis.place::<F>(turns).0 / bin as u32,
        );
    }
    let key = (key << counter_bits) + (k.block() & ((k.constant(1) << counter_bits) - 1));
    let together = companions(lane, key, exists);
    let (first, number) = (together.trailing_zeros(), together.count_ones());
    let leads = first.equals(lane) & exists;
    if !places {
        return result.step(key, 1).add_atomically(number, leads);
    }
    let end = k.array::<u32, Output>().step(key, 1).fetch_add(k.constant(0) - number, leads);
    let slot = end.shuffle_from(first) - (together >> lane).count_ones();

    // Neighbouring threads then write the words of one record.
    let (len, notes) = (stencil.record_len(), k.shared::<u32>());
    let own = [is_finite.select(index, index ^ NOT_FINITE)]
        .into_iter()
        .chain(words)
        .chain([exists.select(slot, count)]);
    for (at, word) in own.enumerate() {
        notes.step(thread, len as isize + 1).offset(at as isize).store(&[word], k.always());
    }
    k.barrier();
    for number in (0..len).map(|round| thread + (round * THREADS) as u32) {
        let (note, at) = (notes.step(number / len as u32, len as isize + 1), number % len as u32);
        let [slot, word] =
            [note.offset(len as isize), note.step(at, 1)].map(|it| it.load(1, k.always())[0]);
        result.step(slot, len as isize).step(at, 1).store(&[word], slot.is_below(count));
    }
}
