//! Linear convolution as circular ones, by overlap-save: each tile overlaps the last by a kernel's
//! length, and keeps the part that did not wrap around. A short axis is a single padded tile.

use super::convolve::{Convolve, ConvolvedAxis};
use crate::engine::kernels::TileAxis;
use crate::engine::lengths::fast_lengths;

/// Elements of `f32` in a cache line.
const LINE: usize = 32;
const SHORTEST_TILE: usize = 32;
/// How many powers of two are tried as an axis's tile.
const TILE_SIZES: usize = 8;
/// Signals up to this length come in many lengths, and a tile that fitted each would need a kernel of its own.
const LONGEST_CLIP: usize = 1 << 22;

/// How the signal, the kernel and the output lie in the tiles along one axis.
pub(super) type Tiles = [TileAxis; 3];

impl ConvolvedAxis {
    /// One tile is enough from this length on, because what wraps around lands before `start`.
    fn whole(&self) -> usize {
        let Self { signal, kernel, start, kept } = *self;
        (signal + kernel - 1 - start).max(start + kept).max(signal).max(kernel)
    }

    pub(super) fn tiles(&self, tile: usize) -> Tiles {
        let (Self { signal, kernel, start, kept }, wrapped) = (*self, self.kernel - 1);
        let (step, origin, offset) = match tile >= self.whole() {
            true => (kept, 0, start),
            false => {
                // A little more overlap lets each tile's output start on a cache line.
                let whole_lines = if tile - wrapped >= 16 * LINE { LINE } else { 1 };
                let wrapped = wrapped.next_multiple_of(whole_lines);
                (tile - wrapped, start as isize - wrapped as isize, wrapped)
            }
        };
        let count = kept.div_ceil(step);
        let signal = TileAxis { array: signal, tile, count, step, extent: tile, offset: 0, origin };
        [
            signal,
            TileAxis { array: kernel, count: 1, origin: 0, ..signal },
            TileAxis { array: kept, extent: step, offset, origin: 0, ..signal },
        ]
    }

    /// Whole lengths are even, which real transforms need to be fast.
    fn options(&self, only_powers: bool) -> Vec<Tiles> {
        let (whole, shortest) = (self.whole(), (self.kernel + self.kernel / 4).max(SHORTEST_TILE));
        let powers = (0..TILE_SIZES)
            .map_while(|doublings| shortest.next_power_of_two().checked_mul(1 << doublings));
        let halves = match only_powers {
            true => vec![whole.div_ceil(2).next_power_of_two()],
            false => fast_lengths(whole.div_ceil(2)),
        };
        let single = halves.into_iter().map(|half| if whole == 1 { 1 } else { 2 * half });
        let powers: Vec<_> = powers.take_while(|&tile| tile < whole).collect();
        // Where even the longest of those is too short, its overlap is next to nothing.
        let single = single.filter(|_| powers.len() < TILE_SIZES);
        powers.iter().copied().chain(single).map(|tile| self.tiles(tile)).collect()
    }
}

impl Convolve {
    /// Whether its tile should not follow its exact length.
    pub(super) fn is_clip(&self) -> bool {
        self.axes.len() == 1 && self.arrays[2].len <= LONGEST_CLIP
    }

    /// The tiles, one entry for each axis, for which `cost` is least.
    pub(super) fn cheapest_tiles(&self, mut cost: impl FnMut(&[Tiles]) -> f64) -> Vec<Tiles> {
        let extend = |partial: Vec<Vec<Tiles>>, axis: &ConvolvedAxis| {
            let options = axis.options(self.is_clip());
            partial
                .iter()
                .flat_map(|outer| options.iter().map(|tiles| [outer, &[*tiles][..]].concat()))
                .collect()
        };
        let costs = self
            .axes
            .iter()
            .fold(vec![Vec::new()], extend)
            .into_iter()
            .map(|tiles| (cost(&tiles), tiles));
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).expect("one tile is always an option").1
    }
}
