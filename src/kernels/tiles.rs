//! Cuts arrays into overlapping tiles and puts results back, for overlap-save.

use super::arguments;
use super::walk::Pieces;
use crate::compile::Program;
use crate::driver::Stream;
use crate::error::Result;
use crate::memory::Region;
use crate::raw::Access;

static TILES: Program = Program::from_ptx(include_str!("ptx/tiles.ptx"));

/// Along one axis, element `offset + i` of tile `t` pairs with element `t * step + origin + i` of
/// the array, for each `i` below `extent`. Mirrors `cuda/copy.cu`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct TileAxis {
    pub array: usize,
    pub tile: usize,
    pub count: usize,
    pub step: usize,
    pub extent: usize,
    pub offset: usize,
    pub origin: isize,
}

/// Tiles lie one after another, in row-major order of the batch and their place in the array.
#[derive(Clone, Debug)]
pub(crate) struct Tiling {
    pub batch: usize,
    /// At most three, outermost first.
    pub axes: Vec<TileAxis>,
    pub element_bytes: usize,
    /// Whether gathering reads the array back to front.
    pub reversed: bool,
}

#[repr(C)]
struct Parameters {
    pieces: Pieces,
    reversed: usize,
    axes: [TileAxis; 3],
}

impl Tiling {
    /// Fills `tiles`, with zeros where a tile lies outside the array.
    #[track_caller]
    pub fn gather(&self, stream: &Stream, array: Region, tiles: Region) -> Result<()> {
        self.run("gather", stream, (array, tiles), (array, tiles))
    }

    #[track_caller]
    pub fn scatter(&self, stream: &Stream, tiles: Region, array: Region) -> Result<()> {
        self.run("scatter", stream, (array, tiles), (tiles, array))
    }

    fn total(&self, per_axis: impl Fn(&TileAxis) -> usize) -> usize {
        self.batch * self.axes.iter().map(per_axis).product::<usize>()
    }

    pub fn tile_bytes(&self) -> usize {
        self.total(|axis| axis.count * axis.tile) * self.element_bytes
    }

    #[track_caller]
    fn run(
        &self,
        verb: &str,
        stream: &Stream,
        (array, tiles): (Region, Region),
        (from, to): (Region, Region),
    ) -> Result<()> {
        let array_len = self.total(|axis| axis.array);
        assert!(array.bytes == array_len * self.element_bytes && tiles.bytes == self.tile_bytes());
        assert!(self.axes.iter().all(|axis| axis.offset + axis.extent <= axis.tile));
        array.check_alignment(self.element_bytes, "the array")?;
        let claims = [
            from.claim(Access::Read, "the input", &stream.raw)?,
            to.claim(Access::Write, "the output", &stream.raw)?,
        ];
        if array_len == 0 {
            return Ok(());
        }
        let mut axes =
            [TileAxis { array: 1, tile: 1, count: 1, step: 1, extent: 1, offset: 0, origin: 0 }; 3];
        axes.iter_mut().zip(self.axes.iter().rev()).for_each(|(slot, axis)| *slot = *axis);
        let rows = self.total(|axis| axis.count * axis.extent) / axes[0].extent;
        let (pieces, config) = Pieces::cover(rows, axes[0].extent, self.element_bytes);
        let parameters =
            Parameters { pieces, reversed: if self.reversed { array_len } else { 0 }, axes };
        let kernel = TILES
            .loaded(stream.context())?
            .kernel(&format!("cuguard_{verb}_{}", self.element_bytes))?;
        // SAFETY: these are the kernel's parameters. It checks indices into the array, and the
        // assertions above bound those into the tiles.
        unsafe {
            super::submit(
                stream,
                &kernel,
                config,
                &claims,
                arguments![to.address, from.address, parameters],
            )
        }
    }
}
