//! Cuts a batch into chunks that stay in the second-level cache from one pass to the next.

use super::array::Array;
use super::problem::{Multiplication, Problem, Spectrum, Transform};
use crate::engine::native::Hardware;
use crate::shape::extent;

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

/// The bytes from one row to the next, unless rows interleave.
fn row_bytes(array: &Array) -> Option<usize> {
    let reach = extent(&array.shape[1..], &array.strides[1..])?;
    (array.strides[0] >= reach).then(|| array.strides[0].checked_mul(array.element_bytes()))?
}

impl Problem {
    /// The number of rows that are all treated alike, if axis 0 has such rows, and their bytes.
    fn rows(&self) -> Option<(usize, [usize; 2])> {
        let arrays @ [input, output] = self.arrays();
        let is_batch = match self {
            Self::Transform(transform) => !transform.layout.axes.contains(&0),
            Self::Filter(filter) => {
                !filter.input.axes.contains(&0) && filter.response.shape[0] == 1
            }
            Self::Convolution(convolution) => {
                let rows = convolution.batches[0][0];
                return Some((rows, arrays.map(|array| array.bytes() / rows)));
            }
        };
        is_batch.then_some((input.shape[0], [row_bytes(input)?, row_bytes(output)?]))
    }

    /// The chunks of a problem that is not empty, with the problem of one, if it is large enough.
    pub(super) fn in_chunks(&self, hardware: &Hardware) -> Option<(Chunks, Self)> {
        let (all_rows, row_bytes) = self.rows()?;
        let scalars = self
            .arrays()
            .map(|array| array.shape.iter().product::<usize>() << u8::from(array.complex));
        let computed_row =
            scalars[0].max(scalars[1]) / all_rows * self.arrays()[0].format.computed().bytes(false);
        let is_aligned =
            |rows: &usize| row_bytes.iter().all(|bytes| (rows * bytes).is_multiple_of(ALIGNMENT));
        let chunks = Chunks::new(hardware, all_rows, computed_row, is_aligned)?;
        let rows = chunks.rows;
        let row_bytes = Vec::from(row_bytes.map(usize::cast_signed));
        let problem = match self.clone() {
            Self::Transform(whole) => {
                // A temporary stays in the cache, where an overwritten input would go to memory.
                let overwrites = whole.consumes_input() && whole.layout.axes.len() > 1;
                let spectrum = if overwrites { Spectrum::Preserved } else { whole.spectrum };
                Self::Transform(Transform {
                    spectrum,
                    layout: whole.layout.with_rows(rows),
                    ..whole
                })
            }
            Self::Filter(Multiplication { input, output, response }) => {
                Self::Filter(Multiplication {
                    input: input.with_rows(rows),
                    output: output.with_rows(rows),
                    response,
                })
            }
            Self::Convolution(mut convolution) => {
                (convolution.batches[0][0], convolution.batches[2][0]) = (rows, rows);
                Self::Convolution(convolution)
            }
        };
        Some((Chunks { row_bytes, ..chunks }, problem))
    }
}
