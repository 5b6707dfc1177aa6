//! How threads share a direct sum, chosen by a model of its time. The model counts a multiprocessor's
//! clock cycles, and its constants are Hopper's.

use super::sum::{DirectSum, Summed};
use crate::codegen::WARP;
use crate::kernels::THREADS;

/// The bytes of the widest access.
pub(super) const VECTOR_BYTES: usize = 16;
/// The bytes of a thread's outputs. With an odd number of vectors, neighbouring threads use different banks.
pub(super) const THREAD_BYTES: usize = 3 * VECTOR_BYTES;
/// The taps in one round of the innermost loop.
pub(super) const ROUND: usize = 8;
/// The bytes of samples, and the taps, that a thread has on their way to shared memory at once.
pub(super) const STAGED_BYTES: usize = 56;
pub(super) const STAGED_TAPS: usize = 4;
/// The blocks of the largest size whose registers fit on a multiprocessor.
pub(super) const RESIDENT_BLOCKS: usize = 3;
/// Every device gives a block this much shared memory.
const MOST_SHARED_BYTES: usize = 40 << 10;

/// The warps' instructions that a multiprocessor starts in a cycle.
const ISSUE_WIDTH: f64 = 4.0;
const LOAD_LATENCY: f64 = 700.0;
/// A multiprocessor's share of what a copy moves one way in a cycle.
const COPIED_BYTES: f64 = 8.0;
/// A sum this short is not worth a transform's launches and its wider reach for rounding errors.
const SMALL_JOB: f64 = 25_000.0;
/// How many times a transform's time a larger sum may take for the sake of its accuracy.
const ABOUT_AS_FAST: f64 = 1.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extent {
    pub rows: usize,
    pub columns: usize,
}

impl Extent {
    pub fn count(self) -> usize {
        self.rows * self.columns
    }
}

/// A direct sum with the way that its threads share it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Blocking {
    pub(super) sum: DirectSum,
    pub(super) shape: BlockShape,
    pub(super) multiprocessors: usize,
    cycles: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct BlockShape {
    /// The threads of one slice.
    pub threads: Extent,
    /// Each is a power of two.
    pub slices: Extent,
    /// The outputs of a block.
    pub tile: Extent,
    /// The taps that are on chip at once, in whole rounds.
    pub chunk: Extent,
}

/// The lengths of the parts into which `len` divides evenly, with one for each power of two as a limit.
fn even_parts(len: usize, most: usize) -> impl Iterator<Item = usize> {
    let most = most.min(len.next_power_of_two());
    (0..=most.ilog2()).map(move |power| len.div_ceil(len.div_ceil(1 << power)))
}

impl Blocking {
    /// The fastest by the model.
    pub fn new(sum: DirectSum, multiprocessors: usize) -> Self {
        let mut best: Option<(f64, BlockShape)> = None;
        let across = sum.columns.outputs.div_ceil(THREAD_BYTES / sum.computed_bytes());
        for columns in even_parts(across, THREADS) {
            for rows in even_parts(sum.rows.outputs, THREADS / columns) {
                let threads = Extent { rows, columns };
                // A slice that had met no NaN would keep its tile from stopping early.
                let most = if sum.summed == Summed::All { THREADS / threads.count() } else { 1 };
                for slices in (0..=most.ilog2()).map(|power| 1 << power) {
                    let shape = BlockShape::new(&sum, threads, slices);
                    let cycles = shape.cycles(&sum, multiprocessors);
                    if best.is_none_or(|(least, _)| cycles < least) {
                        best = Some((cycles, shape));
                    }
                }
            }
        }
        let (cycles, shape) = best.expect("one thread is always an option");
        Self { sum, shape, multiprocessors, cycles }
    }

    /// Whether to sum directly. `transforms` gives the bytes that a copy would move one way in their time.
    pub fn is_preferred_to(&self, transforms: impl FnOnce() -> f64) -> bool {
        let cycles = || transforms() / (COPIED_BYTES * self.multiprocessors as f64);
        self.cycles <= SMALL_JOB || self.cycles <= SMALL_JOB + ABOUT_AS_FAST * cycles()
    }
}

impl BlockShape {
    fn new(sum: &DirectSum, threads: Extent, slices: usize) -> Self {
        let tile =
            Extent { columns: threads.columns * THREAD_BYTES / sum.computed_bytes(), ..threads };
        let chunk =
            Extent { rows: sum.rows.taps, columns: sum.columns.taps.next_multiple_of(ROUND) };
        let mut shape = Self { threads, slices: Extent { rows: 1, columns: 1 }, tile, chunk };
        while shape.shared_bytes(sum) > MOST_SHARED_BYTES {
            let chunk = &mut shape.chunk;
            let is_tall = chunk.rows * tile.columns > chunk.columns * tile.rows;
            if chunk.rows > 1 && (is_tall || chunk.columns == ROUND) {
                chunk.rows = chunk.rows.div_ceil(2);
            } else if chunk.columns > ROUND {
                chunk.columns = chunk.columns.div_ceil(2 * ROUND) * ROUND;
            } else {
                break;
            }
        }
        let rows = slices.min(shape.chunk.rows.next_power_of_two());
        Self { slices: Extent { rows, columns: slices / rows }, ..shape }
    }

    pub fn block_size(&self) -> usize {
        self.threads.count() * self.slices.count()
    }

    pub fn window(&self) -> Extent {
        let Self { tile, chunk, .. } = self;
        Extent { rows: tile.rows + chunk.rows - 1, columns: tile.columns + chunk.columns }
    }

    /// A vector for the block's votes, and then the taps and the window, or at the end the sums.
    pub fn shared_bytes(&self, sum: &DirectSum) -> usize {
        let staged = self.chunk.count().saturating_add(self.window().count());
        let staged = staged.saturating_mul(sum.computed_bytes());
        staged.max(self.block_size() * THREAD_BYTES).saturating_add(VECTOR_BYTES)
    }

    /// Whether a window is one row, which makes it cheaper to fill.
    pub fn is_flat(&self) -> bool {
        self.window().rows == 1
    }

    /// The tiles of one plane.
    pub fn tiles(&self, sum: &DirectSum) -> Extent {
        Extent {
            rows: sum.rows.outputs.div_ceil(self.tile.rows),
            columns: sum.columns.outputs.div_ceil(self.tile.columns),
        }
    }

    pub fn tile_count(&self, sum: &DirectSum) -> usize {
        sum.batch.count() * sum.planes.outputs * self.tiles(sum).count()
    }

    fn cycles(&self, sum: &DirectSum, multiprocessors: usize) -> f64 {
        let (Self { slices, chunk, .. }, threads) = (self, self.block_size());
        let (bytes, scalar_bytes) = (sum.computed_bytes(), sum.computed_bytes() / sum.parts());
        // The first figures are the instructions of one warp. Shared memory takes four cycles for a vector.
        let round = |taps: usize| {
            let vectors = (THREAD_BYTES + (taps - 1) * bytes).div_ceil(VECTOR_BYTES);
            let products = taps * sum.parts() * THREAD_BYTES / size_of::<f32>();
            (products + vectors).max(16 * vectors) + 10
        };
        let (rounds, rest) =
            (chunk.columns.min(sum.columns.taps) / ROUND, sum.columns.taps % ROUND);
        let row =
            rounds.div_ceil(slices.columns) * round(ROUND) + if rest > 0 { round(rest) } else { 0 };
        let sample_waits = (self.window().count() * bytes).div_ceil(threads * STAGED_BYTES);
        let tap_waits = chunk.count().div_ceil(threads * STAGED_TAPS);
        let per_scalar = if self.is_flat() { 8 } else { 17 };
        let per_chunk = 60
            + sample_waits * per_scalar * STAGED_BYTES / scalar_bytes
            + tap_waits * 20 * STAGED_TAPS
            + chunk.rows.div_ceil(slices.rows) * row;
        let chunks = sum.planes.taps as f64
            * sum.rows.taps.div_ceil(chunk.rows) as f64
            * sum.columns.taps.div_ceil(chunk.columns) as f64;
        let per_tile =
            150 + per_scalar * THREAD_BYTES / scalar_bytes + 30 * slices.count().ilog2() as usize;
        let instructions = chunks * per_chunk as f64 + per_tile as f64;

        let (warps, tiles) =
            (threads.div_ceil(WARP), self.tile_count(sum).div_ceil(multiprocessors));
        let by_memory = 5 * MOST_SHARED_BYTES / self.shared_bytes(sum);
        let resident = (RESIDENT_BLOCKS * THREADS / WARP / warps).min(by_memory).max(1);
        let busy = tiles as f64 * warps as f64 * instructions / ISSUE_WIDTH;
        let alone =
            instructions + LOAD_LATENCY * (1.0 + chunks * (sample_waits + tap_waits) as f64);
        let copying = tiles as f64 * (self.tile.count() * sum.format.bytes(sum.complex)) as f64;
        // What keeps a block waiting partly overlaps with what keeps the others busy.
        busy.hypot(tiles.div_ceil(resident) as f64 * alone).hypot(0.7 * copying / COPIED_BYTES)
    }
}
