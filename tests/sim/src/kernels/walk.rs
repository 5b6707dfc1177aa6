//! The parameters of cuguard's own strided kernels, as `src/kernels/cuda/walk.cuh` has them.

use super::Launch;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pieces {
    pub count: u64,
    pub per_row: u64,
}

impl Pieces {
    /// How much of a row the launch's threads reach, so that a short launch shows as wrong values.
    pub fn reach(self, launch: &Launch, word_bytes: u64) -> u64 {
        self.per_row * u64::from(launch.block[0]) * if word_bytes >= 16 { 4 } else { 8 }
    }

    pub fn rows(self) -> u64 {
        self.count / self.per_row
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dim {
    pub len: u64,
    pub from: u64,
    pub to: u64,
    pub extra: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Walk {
    pub pieces: Pieces,
    rank: u64,
    dims: [Dim; 18],
}

pub const WALK_BYTES: usize = size_of::<Walk>();

/// Takes the next coordinate off a flat index.
pub fn take(rest: &mut u64, len: u64) -> u64 {
    let coordinate = *rest % len;
    *rest /= len;
    coordinate
}

impl Walk {
    /// Each dimension with the coordinate that `index` has along it.
    pub fn coordinates(&self, mut index: u64) -> impl Iterator<Item = (Dim, u64)> {
        self.dims[..self.rank as usize].iter().map(move |dim| (*dim, take(&mut index, dim.len)))
    }

    /// The flat index of every element that the launch covers.
    pub fn indices(&self, launch: &Launch, word_bytes: u64) -> impl Iterator<Item = u64> + use<> {
        let (len, reach) = (self.dims[0].len, self.pieces.reach(launch, word_bytes));
        (0..self.pieces.rows()).flat_map(move |row| row * len..row * len + len.min(reach))
    }
}
