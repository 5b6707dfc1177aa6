//! How spreading shares out the sorted points.
//!
//! A cell of `f32` loses a rounding to each run that adds to it, and a crowded bin has many. So some runs in a row may share a
//! *slot*, which is a tile of `f64` for the bin of their first point. A run that starts in that bin adds to the bin's first
//! slot and not to the grid, and a second launch adds each slot to the grid.

use super::sort::segment_len;
use super::tile::{Tile, bin_of};
use super::work::GridWork;
use crate::graph::FineGrid;

/// Enough to keep a large GPU busy to the end, for complex values.
const RUNS: usize = 1 << 14;

pub(super) struct Runs {
    pub tile: Tile,
    /// The points of a run.
    pub len: usize,
    pub count: usize,
    pub slots: usize,
    /// Those that take all the channels, a tile's at a time.
    pub passes: usize,
}

impl Runs {
    fn new(grid: &FineGrid, points: usize, [batch, parts]: [usize; 2]) -> Self {
        let tile = Tile::for_channels(grid.stencil, batch * parts);
        let len = (points.saturating_mul(batch) / RUNS).clamp(*grid.runs.start(), *grid.runs.end());
        let count = points.div_ceil(len);
        let slots = grid.runs_of_a_slot.map_or(0, |it| count.div_ceil(it));
        Self { tile, len, count, slots, passes: batch * parts / tile.channels }
    }

    pub fn of(work: &GridWork) -> Self {
        Self::new(&work.grid, work.count, [work.batch, work.element.parts()])
    }

    pub fn slot_bytes(&self) -> usize {
        (self.slots * self.tile.numbers() * size_of::<f64>()).saturating_mul(self.passes)
    }
}

/// The runs that may share a slot if no cell is to take more than `most_terms`. There are none if the slots would not be
/// far smaller than a grid of `f64`, which does as well.
pub(crate) fn runs_of_a_slot(grid: &FineGrid, points: usize, most_terms: usize) -> Option<usize> {
    // Those that reach one cell. The last along an axis may be short.
    let bins: usize = bin_of(grid.stencil)
        .iter()
        .map(|&len| (grid.stencil.window.width - 1).div_ceil(len) + 2)
        .product();
    // A bin adds its slot, and the runs before that. The first of those may belong to the slot before.
    let runs =
        (most_terms / bins).checked_sub(2).filter(|&it| it > 0 && points <= segment_len(grid))?;
    let slots = Runs::new(&FineGrid { runs_of_a_slot: Some(runs), ..grid.clone() }, points, [1; 2]);
    (2 * slots.slot_bytes() <= grid.cells() * size_of::<f32>()).then_some(runs)
}
