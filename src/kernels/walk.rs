//! Strided index spaces, reduced to the fewest and widest steps. Pure arithmetic; the structs
//! mirror `cuda/walk.cuh`.

use crate::error::{Result, ensure, error};
use crate::exec::LaunchConfig;
use smallvec::SmallVec;

/// The most axes that an array may have.
pub(crate) const MAX_RANK: usize = 16;
const THREADS: usize = 256;
const MOST_BLOCKS: usize = i32::MAX as usize;

/// The number of elements in `shape`. Even with its zeros left out, that must not overflow.
pub(crate) fn element_count(shape: &[usize]) -> Result<usize> {
    ensure!(
        (1..=MAX_RANK).contains(&shape.len()),
        "a shape has 1 to {MAX_RANK} axes, not {}",
        shape.len()
    );
    // The margin covers the bytes of an element and the padding of rows.
    let fits = |count: &usize| *count <= isize::MAX as usize / 64;
    let count =
        shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len.max(1)).filter(fits));
    let count = count
        .ok_or_else(|| error!(InvalidArgument, "the size of the shape {shape:?} overflows"))?;
    Ok(if shape.contains(&0) { 0 } else { count })
}

/// Row-major strides of a shape that [`element_count`] has accepted.
pub(crate) fn dense_strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|inner| shape[inner..].iter().map(|&len| len.max(1)).product()).collect()
}

/// One more than the largest offset, or `None` if that is too large.
pub(crate) fn extent(shape: &[usize], strides: &[usize]) -> Option<usize> {
    let reach = |total: usize, (len, stride): (&usize, &usize)| {
        total.checked_add((len - 1).checked_mul(*stride)?)
    };
    if shape.contains(&0) {
        Some(0)
    } else {
        shape.iter().zip(strides).try_fold(1, reach).filter(|&len| element_count(&[len]).is_ok())
    }
}

/// One dimension of a walk over a source and a destination.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Dim {
    pub len: usize,
    pub from: usize,
    pub to: usize,
    /// A third stride or a rotation, as the kernel defines.
    pub extra: usize,
}

/// What [`Dim::extra`] means.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extra {
    Unused,
    Stride,
    Rotation,
}

/// Dimensions, none of length 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Dims(pub SmallVec<[Dim; 4]>);

impl FromIterator<Dim> for Dims {
    fn from_iter<I: IntoIterator<Item = Dim>>(dims: I) -> Self {
        Self(dims.into_iter().collect())
    }
}

impl Dims {
    /// The same walk with the destination's innermost dimension first, and neighbours merged.
    pub fn simplified(self) -> Self {
        self.simplified_with(Extra::Stride)
    }

    pub(super) fn simplified_with(mut self, extra: Extra) -> Self {
        self.0.retain(|dim| dim.len > 1);
        self.0.sort_unstable_by_key(|dim| dim.to);
        self.0.dedup_by(|outer, inner| {
            let follows =
                |outer: usize, stride: usize| stride.checked_mul(inner.len) == Some(outer);
            let extra_follows = if extra == Extra::Stride {
                follows(outer.extra, inner.extra)
            } else {
                inner.extra == 0
            };
            let merges =
                follows(outer.from, inner.from) && follows(outer.to, inner.to) && extra_follows;
            if merges {
                if extra == Extra::Rotation {
                    inner.extra = outer.extra * inner.len;
                }
                inner.len *= outer.len;
            }
            merges
        });
        self
    }

    /// The same simplified walk over groups of `width` elements, if rows are whole groups. A third
    /// operand must be contiguous too.
    pub(super) fn widened(&self, width: usize, extra: Extra) -> Option<Self> {
        let (row, outer) = self.0.split_first()?;
        let whole = |count: usize| count.is_multiple_of(width);
        let extra_fits = match extra {
            Extra::Unused => true,
            Extra::Stride => row.extra == 1 && outer.iter().all(|dim| whole(dim.extra)),
            Extra::Rotation => whole(row.extra),
        };
        let fits = row.from == 1
            && row.to == 1
            && whole(row.len)
            && outer.iter().all(|dim| whole(dim.from) && whole(dim.to));
        let (row_unit, outer_unit) = if extra == Extra::Stride { (1, width) } else { (width, 1) };
        let row = Dim { len: row.len / width, extra: row.extra / row_unit, ..*row };
        let outer = outer.iter().map(|dim| Dim {
            from: dim.from / width,
            to: dim.to / width,
            extra: dim.extra / outer_unit,
            ..*dim
        });
        (fits && extra_fits)
            .then(|| Self::from_iter([row].into_iter().chain(outer)).simplified_with(extra))
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|dim| dim.len).product()
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pieces {
    count: usize,
    per_row: usize,
}

impl Pieces {
    /// Cuts each row into equal segments that a warp-aligned group of threads covers in one go.
    pub fn cover(rows: usize, row_len: usize, word_bytes: usize) -> (Self, LaunchConfig) {
        let unroll = if word_bytes >= 16 { 4 } else { 8 };
        let per_row = row_len.div_ceil(THREADS * unroll);
        let width = row_len
            .div_ceil(per_row * unroll)
            .next_multiple_of(32)
            .min(row_len.next_power_of_two());
        Self { count: rows * per_row, per_row }.with_width(width)
    }

    fn with_width(self, width: usize) -> (Self, LaunchConfig) {
        let height = THREADS / width;
        (
            self,
            LaunchConfig::new(
                [self.count.div_ceil(height).min(MOST_BLOCKS), 1, 1],
                [width, height, 1],
            ),
        )
    }
}

#[repr(C)]
pub(super) struct Walk {
    pieces: Pieces,
    rank: usize,
    /// One more than the axes for the bytes of an element, and one to spare.
    dims: [Dim; MAX_RANK + 2],
}

impl Walk {
    pub fn by_rows(dims: &Dims, word_bytes: usize) -> (Self, LaunchConfig) {
        let row_len = dims.0.first().map_or(1, |row| row.len);
        Self::new(dims, Pieces::cover(dims.count() / row_len, row_len, word_bytes))
    }

    pub fn by_elements(dims: &Dims) -> (Self, LaunchConfig) {
        Self::new(dims, Pieces { count: dims.count(), per_row: 1 }.with_width(1))
    }

    fn new(dims: &Dims, (pieces, config): (Pieces, LaunchConfig)) -> (Self, LaunchConfig) {
        let mut walk = Self {
            pieces,
            rank: dims.0.len().max(1),
            dims: [Dim { len: 1, ..Dim::default() }; MAX_RANK + 2],
        };
        walk.dims[..dims.0.len()].copy_from_slice(&dims.0);
        (walk, config)
    }
}
