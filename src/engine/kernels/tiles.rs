//! The kernel that cuts arrays into overlapping tiles and puts results back, for overlap-save.

use super::screen::screen;
use crate::codegen::{Floats, Input, Kernel, Output, Ptx, PtxFloat, with_float};
use crate::driver::Context;
use crate::error::Result;
use crate::kernels::{Catalog, Divisor, Index, Launch, Numbers, Pieces, Variant};
use crate::shape::Format;

static KERNELS: Catalog<TileKernel> = Catalog::new();

/// Along one axis, element `offset + i` of tile `t` pairs with element `t * step + origin + i` of
/// the array, for each `i` below `extent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TileAxis {
    pub array: usize,
    pub tile: usize,
    pub count: usize,
    pub step: usize,
    pub extent: usize,
    pub offset: usize,
    pub origin: isize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TileMove {
    /// Fills the tiles, with zeros where they lie outside the array.
    Gather,
    /// The same, through [`screen`], whose flag is the kernel's third address.
    GatherScreened,
    /// The same, reading each array of the batch back to front.
    GatherReversed,
    /// Writes the part of the tiles that lies inside the array.
    Scatter,
}

/// Tiles lie one after another, in row-major order of the batch and their place in the array. The
/// kernel's addresses are the destination's and the source's.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tiling {
    pub movement: TileMove,
    pub batch: usize,
    /// Outermost first.
    pub axes: Vec<TileAxis>,
    pub format: Format,
    pub complex: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct TileKernel {
    movement: TileMove,
    rank: usize,
    format: Format,
    complex: bool,
}

impl Tiling {
    fn total(&self, per_axis: impl Fn(&TileAxis) -> usize) -> usize {
        self.batch * self.axes.iter().map(per_axis).product::<usize>()
    }

    pub fn moved_bytes(&self) -> usize {
        self.total(|axis| axis.count * axis.extent) * self.format.bytes(self.complex)
    }

    /// The array is not empty.
    pub fn prepare(&self, context: &Context) -> Result<Launch> {
        let Self { movement, format, complex, .. } = *self;
        // The kernel checks its indices into the array, and this bounds those into the tiles.
        assert!(self.axes.iter().all(|axis| axis.offset + axis.extent <= axis.tile));
        let (rank, mut numbers) = (self.axes.len(), Numbers::default());
        let row_len = self.axes[rank - 1].extent;
        let rows = self.total(|axis| axis.count * axis.extent) / row_len;
        let config = Pieces::push(&mut numbers, rows, row_len, format.bytes(complex));
        for axis in self.axes.iter().rev() {
            <Divisor>::push(&mut numbers, axis.extent);
            <Divisor>::push(&mut numbers, axis.count);
            numbers.push([axis.array, axis.tile, axis.step, axis.offset, axis.origin as usize]);
        }
        let kernel = KERNELS.get(context, TileKernel { movement, rank, format, complex })?;
        Ok(Launch::new(kernel, config, numbers))
    }
}

impl Variant for TileKernel {
    fn emit(self) -> Ptx {
        let verb = if self.movement == TileMove::Scatter { "scatter" } else { "gather" };
        let name = format!("cuguard_{verb}_{}", self.format.bytes(self.complex));
        Ptx::emit(name, |k| with_float!(self.format, move_tiles(k, self)))
    }
}

/// The device's side of a [`TileAxis`]. A negative origin wraps, and so falls outside the array.
struct AxisValue<'k> {
    extent: Divisor<'k>,
    count: Divisor<'k>,
    array: Index<'k>,
    tile: Index<'k>,
    step: Index<'k>,
    offset: Index<'k>,
    origin: Index<'k>,
}

fn move_tiles<F: PtxFloat>(k: Kernel, variant: TileKernel) {
    let (format, lanes) = (variant.format, 1 + usize::from(variant.complex));
    let to = Floats::<F, Output>::new(k.array(), format);
    let from = Floats::<F, Input>::new(k.array(), format);
    let flag = (variant.movement == TileMove::GatherScreened).then(|| k.array());
    let pieces = Pieces::read(k);
    let axis = |_| AxisValue {
        extent: Divisor::read(k),
        count: Divisor::read(k),
        array: k.parameter(),
        tile: k.parameter(),
        step: k.parameter(),
        offset: k.parameter(),
        origin: k.parameter(),
    };
    // Innermost first.
    let axes: Vec<_> = (0..variant.rank).map(axis).collect();
    pieces.for_each(format.bytes(variant.complex), |mut rest, columns| {
        let outer = axes[1..].iter().map(|axis| axis.extent.take(&mut rest));
        let within: Vec<_> = [k.constant(0)].into_iter().chain(outer).collect();
        let in_tiles = (axes.iter().zip(&within).rev())
            .fold(rest, |at, (axis, &within)| at.mul_add(axis.tile, axis.offset + within));
        let coordinates: Vec<_> = (axes.iter().zip(within))
            .map(|(axis, within)| {
                axis.count.take(&mut rest).mul_add(axis.step, axis.origin + within)
            })
            .collect();
        let placed = axes.iter().zip(&coordinates);
        let is_reversed = variant.movement == TileMove::GatherReversed;
        let in_array = placed.clone().rev().fold(rest, |at, (axis, &index)| {
            at.mul_add(axis.array, if is_reversed { axis.array - 1 - index } else { index })
        });
        let row_exists =
            placed.skip(1).fold(k.always(), |all, (axis, index)| all & index.is_below(axis.array));

        let loaded = columns.iter().map(|&column| {
            let in_row = column.is_below(axes[0].extent.len);
            let exists = in_row & row_exists & (coordinates[0] + column).is_below(axes[0].array);
            let (tile, array) = (in_tiles + column, in_array + column);
            let (source, target, written) = match variant.movement {
                TileMove::Gather | TileMove::GatherScreened => (array, tile, in_row),
                TileMove::GatherReversed => (in_array - column, tile, in_row),
                TileMove::Scatter => (tile, array, exists),
            };
            (from.far_step(source, lanes).load(lanes, exists), (target, written))
        });
        let (elements, targets): (Vec<_>, Vec<_>) = loaded.unzip();
        let scalars = elements.concat();
        let scalars = flag.map(|flag| screen(k, flag, &scalars)).unwrap_or(scalars);
        for (element, (target, written)) in scalars.chunks(lanes).zip(targets) {
            to.far_step(target, lanes).store(element, written);
        }
    });
}
