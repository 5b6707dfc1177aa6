//! What takes values between scattered points and a periodic *fine grid*, for a non-uniform transform.
//!
//! Sorted points are an array of `u32` with a *record* for each. Its first word is the point's index among the caller's,
//! with the top bit set if it is not finite. Then comes each coordinate, as a fraction of a turn, with its high word last.

use super::kaiser::Kaiser;
use crate::shape::{Format, spliced};
use std::ops::RangeInclusive;
use std::sync::Arc;

/// What the kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stencil {
    pub rank: usize,
    pub window: Kaiser,
    /// That of the values, which is `f32` or `f64`.
    pub format: Format,
    /// Those of a coordinate, which has 1 or 2.
    pub words: usize,
}

impl Stencil {
    pub fn record_len(self) -> usize {
        1 + self.rank * self.words
    }

    /// The axes of length 1 tell apart records of one length and different ranks.
    pub fn records_shape(self, count: usize) -> Vec<usize> {
        [&[count, self.record_len()][..], &[1; 2][..self.rank - 1]].concat()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FineGrid {
    pub stencil: Stencil,
    /// None is below the window's width.
    pub lens: Vec<usize>,
    /// How many points may be added up before their sums are added to the grid, and the format of that. Together they
    /// bound the rounding, wherever the points lie.
    pub runs: RangeInclusive<usize>,
    pub sums: Format,
    /// If set, a bin with more points adds most of them up in a *slot*, which is a tile of `f64`. So many runs share one.
    pub runs_of_a_slot: Option<usize>,
}

impl FineGrid {
    /// Of cells, and of points.
    pub const MOST: usize = (1 << 31) - 1;

    pub fn cells(&self) -> usize {
        self.lens.iter().fold(1, |all, &len| all.saturating_mul(len))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum GridStep {
    /// From coordinates to the number of points that have each key.
    Count { keys: usize },
    /// From coordinates, and the running sums of those numbers, to records.
    Place,
    /// From a batch of values at the points to real grids of sums. Each row has the real parts, and then any imaginary ones.
    Spread,
    /// From a batch of grids to their values at the points.
    Interpolate,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Gridding<A> {
    pub step: GridStep,
    pub grid: Arc<FineGrid>,
    pub count: usize,
    /// The coordinates, with a row for each axis, or the records.
    pub points: A,
    /// What else the step takes, if anything.
    pub values: A,
}

impl<A> Gridding<A> {
    /// That of its result, for values of this shape with so many parts.
    pub fn shape(&self, values: &[usize], parts: usize) -> Vec<usize> {
        let (FineGrid { stencil, lens, .. }, rank) = (&*self.grid, values.len());
        match self.step {
            GridStep::Count { keys } => vec![keys],
            GridStep::Place => stencil.records_shape(self.count),
            GridStep::Spread => {
                let (row, others) = lens.split_last().expect("it has an axis");
                [&values[..rank - 1], others, &[parts * row]].concat()
            }
            GridStep::Interpolate => spliced(values, rank - lens.len()..rank, &[self.count]),
        }
    }
}
