//! How the fine grid is cut into *bins*, and how a warp's shared memory holds the *tile* that one bin's points reach.

use crate::codegen::{PORTABLE_SHARED_BYTES, WARP};
use crate::graph::Stencil;

/// With several channels, a tile may take this much. A larger one would leave too few warps on a multiprocessor.
const MOST_BYTES_OF_SEVERAL: usize = 28 << 10;
pub(super) const VECTOR_BYTES: usize = 16;
const BANK_BYTES: usize = 128;
const MOST_COPIES: usize = 8;

/// A value for each of a grid's axes as three. The lanes of a warp lie across the first and the last of those.
pub(super) fn as_three<T: Copy>(values: &[T], missing: T) -> [T; 3] {
    match *values {
        [last] => [missing, missing, last],
        [first, last] => [first, missing, last],
        _ => [values[0], values[1], values[2]],
    }
}

/// The cells of a bin along each axis, which are powers of two. Points are sorted by bin before any GPU is known.
pub(super) fn bin_of(stencil: Stencil) -> Vec<usize> {
    let mut bin = vec![[128, 16, 8][stencil.rank - 1]; stencil.rank];
    for axis in (0..stencil.rank).cycle() {
        if Tile::new(stencil, &bin, 1).bytes() <= PORTABLE_SHARED_BYTES {
            break;
        }
        assert!(bin.iter().any(|&len| len > 1), "the widest window fits");
        bin[axis] = bin[axis].div_ceil(2);
    }
    bin
}

/// After the tile lies a *note* for each lane, with its point's values and then the weights along each axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tile {
    pub stencil: Stencil,
    pub taps: [usize; 3],
    pub lens: [usize; 3],
    /// The real numbers in a cell, which are parts of the values of a batch.
    pub channels: usize,
    /// Along one axis, a point needs few lanes. So several points are added at once, each to a copy of the tile.
    pub copies: usize,
    /// In cells. With these, the lanes meet the banks one after another.
    pub first_pitch: usize,
    pub copy_pitch: usize,
}

impl Tile {
    fn new(stencil: Stencil, bin: &[usize], channels: usize) -> Self {
        let width = stencil.window.width;
        let lens = as_three(&Vec::from_iter(bin.iter().map(|len| len + width - 1)), 1);
        let banks = BANK_BYTES / (channels * stencil.format.bytes(false));
        let pitch = (lens[1] * lens[2] - width).next_multiple_of(banks) + width;
        Self {
            stencil,
            taps: as_three(&[width; 3][..stencil.rank], 1),
            lens,
            channels,
            copies: if stencil.rank == 1 { (WARP / width).min(MOST_COPIES) } else { 1 },
            first_pitch: pitch,
            copy_pitch: lens[0] * pitch,
        }
    }

    /// One with as many of these channels as pays.
    pub fn for_channels(stencil: Stencil, all: usize) -> Self {
        let (bin, most) = (bin_of(stencil), VECTOR_BYTES / stencil.format.bytes(false));
        let several = [4, 2].into_iter().filter(|&it| it <= most && all.is_multiple_of(it));
        (several
            .map(|it| Self::new(stencil, &bin, it))
            .find(|it| it.bytes() <= MOST_BYTES_OF_SEVERAL))
        .unwrap_or_else(|| Self::new(stencil, &bin, 1))
    }

    /// The numbers in the widest access.
    pub fn vector(self) -> usize {
        VECTOR_BYTES / self.stencil.format.bytes(false)
    }

    /// The numbers of the tile and its copies.
    pub fn numbers(self) -> usize {
        (self.copies * self.copy_pitch * self.channels).next_multiple_of(self.vector())
    }

    /// Where a note has the weights along an axis.
    pub fn weights_at(self, axis: usize) -> usize {
        self.vector() + axis * self.stencil.window.width.next_multiple_of(self.vector())
    }

    /// An odd number of vectors, so that the lanes write their notes to different banks.
    pub fn note_len(self) -> usize {
        self.weights_at(self.stencil.rank) | self.vector()
    }

    pub fn bytes(self) -> usize {
        (self.numbers() + WARP * self.note_len()) * self.stencil.format.bytes(false)
    }
}
