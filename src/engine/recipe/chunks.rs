//! Cuts a batch into chunks that stay in the second-level cache from one pass to the next.

use super::convolve::Convolve;
use crate::engine::native::Hardware;

/// In a smaller cache, a chunk's passes would be over before the next could be launched.
const SMALLEST_CACHE_BYTES: usize = 32 << 20;
/// Two chunks are in work at once, and the cache needs room for what streams through it.
const CHUNKS_IN_CACHE: usize = 3;
/// Each chunk starts as aligned as its buffer.
const ALIGNMENT: usize = 16;

/// A recipe's steps take some rows along axis 0, and are repeated until all are done.
pub(crate) struct Chunks {
    pub rows: usize,
    all_rows: usize,
    /// From one row to the next, at each of the caller's addresses.
    pub row_bytes: Vec<isize>,
    /// From the first lane's memory to the second's, at those addresses that hold only a chunk.
    pub lane_bytes: Vec<usize>,
}

impl Chunks {
    /// The chunks of a batch whose rows take this many bytes between passes, if it is large enough. Each
    /// has a number of rows that `suits`.
    pub fn new(
        hardware: &Hardware,
        all_rows: usize,
        computed_row: usize,
        suits: impl Fn(&usize) -> bool,
    ) -> Option<Self> {
        let most = hardware.cache_bytes / CHUNKS_IN_CACHE / computed_row;
        let is_worthwhile = hardware.cache_bytes >= SMALLEST_CACHE_BYTES && all_rows > 2 * most;
        let most = (1..=most).rev().take_while(|_| is_worthwhile).find(&suits)?;
        // With as many rows on each lane, neither finishes alone.
        let count = all_rows.div_ceil(most).next_multiple_of(2);
        let rows = (all_rows.div_ceil(count)..=most).find(suits)?;
        Some(Self { rows, all_rows, row_bytes: Vec::new(), lane_bytes: Vec::new() })
    }

    pub fn count(&self) -> usize {
        self.all_rows.div_ceil(self.rows)
    }

    pub fn rows_of_last(&self) -> usize {
        self.all_rows - (self.count() - 1) * self.rows
    }

    /// How many whole chunks the batch amounts to.
    pub(super) fn repeats(&self) -> f64 {
        self.all_rows as f64 / self.rows as f64
    }
}

impl Convolve {
    /// The chunks of a convolution that is not empty, with that of one, if it is large enough.
    pub(super) fn in_chunks(&self, hardware: &Hardware) -> Option<(Chunks, Self)> {
        let ([signal, _, output], all_rows) = (&self.arrays, self.batches[0][0]);
        let row_bytes = [signal, output].map(|array| array.bytes() / all_rows);
        let computed = signal.format.computed().bytes(signal.complex);
        let is_aligned =
            |rows: &usize| row_bytes.iter().all(|bytes| (rows * bytes).is_multiple_of(ALIGNMENT));
        let computed_row = signal.len.max(output.len) / all_rows * computed;
        let chunks = Chunks::new(hardware, all_rows, computed_row, is_aligned)?;
        let mut one = self.clone();
        (one.batches[0][0], one.batches[2][0]) = (chunks.rows, chunks.rows);
        Some((Chunks { row_bytes: row_bytes.map(usize::cast_signed).into(), ..chunks }, one))
    }
}
