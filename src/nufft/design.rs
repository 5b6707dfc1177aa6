//! Chooses the cheapest fine grid, window and precision that keep a tolerance. Everything here is pure.
//!
//! The errors of the window, of the coordinates and of rounding are added up for the worst mode at the worst point.

use crate::engine::kernels::runs_of_a_slot;
use crate::graph::{FineGrid, Kaiser, Stencil};
use crate::shape::Format;
use std::f64::consts::PI;

/// In cells for every four modes.
pub(super) const OVERSAMPLINGS: [usize; 4] = [5, 6, 8, 12];
const WIDEST: usize = 16;
/// What a cell costs in the time that one tap of one point does.
const CELL_COST: f64 = 18.0;
/// The roundings that a mode suffers in the weights and the transform, before the window's gain.
const ROUNDINGS: f64 = 4.0;
/// The share of the tolerance that coordinates of one word may take.
const SHARE_OF_COORDINATES: f64 = 0.125;
/// The share that a run's sum may take, and so may the sum of the runs.
const SHARE_OF_A_SUM: f64 = 0.5;
/// The least and the most points of a run. The least are those that a warp takes at once.
const RUNS: [usize; 2] = [32, 4096];

#[derive(Clone, Copy)]
pub(super) struct Demand<'a> {
    pub tolerance: f64,
    /// That of the caller's values.
    pub format: Format,
    pub count: usize,
    pub oversamplings: &'a [usize],
    /// The grid's lengths for a window.
    pub lens: &'a dyn Fn(Kaiser) -> Vec<usize>,
}

impl Demand<'_> {
    /// With a bound on its error, unless it is too large or rounds too much.
    fn grid(self, window: Kaiser, format: Format) -> Option<(FineGrid, f64)> {
        let (lens, rounding) = ((self.lens)(window), format.rounding());
        let of_one_word = PI * 0.5f64.powi(32) * window.band() * lens.iter().sum::<usize>() as f64;
        let words = if of_one_word <= SHARE_OF_COORDINATES * self.tolerance { 1 } else { 2 };
        // Each term of a sum may lose a rounding of the whole. In `f64`, the direct sum does no better.
        let most_terms = (SHARE_OF_A_SUM * self.tolerance / rounding) as usize;
        let longest = most_terms.clamp(RUNS[0], RUNS[1]);
        let stencil = Stencil { rank: lens.len(), window, format, words };
        let mut grid =
            FineGrid { stencil, lens, runs: RUNS[0]..=longest, sums: format, runs_of_a_slot: None };
        (grid.cells() <= FineGrid::MOST && (most_terms >= RUNS[0] || format == Format::F64))
            .then_some(())?;
        match self.count.div_ceil(most_terms.max(1)) {
            _ if format == Format::F64 => {}
            shortest if shortest <= longest => grid.runs = shortest.max(RUNS[0])..=longest,
            _ => match runs_of_a_slot(&grid, self.count, most_terms) {
                None => grid.sums = Format::F64,
                runs => grid.runs_of_a_slot = runs,
            },
        }
        let error = (stencil.rank as f64 * window.error().ln_1p()).exp_m1()
            + ROUNDINGS * rounding * window.gain().powi(stencil.rank as i32)
            + of_one_word * 0.5f64.powi(32 * (words as i32 - 1))
            + self.format.rounding();
        Some((grid, error))
    }

    /// The grid with the lowest degree for this window that keeps the tolerance, if any does.
    fn fitting(self, widest: Kaiser, format: Format) -> Option<FineGrid> {
        let grids =
            (2..=widest.degree).rev().map(|degree| self.grid(Kaiser { degree, ..widest }, format));
        grids
            .map_while(|it| it.filter(|(_, error)| *error <= self.tolerance))
            .last()
            .map(|(grid, _)| grid)
    }

    pub fn cheapest(self) -> Option<FineGrid> {
        // No tap gains more than one and a half digits.
        let narrowest = ((-self.tolerance.log10() / 1.5) as usize).max(2);
        let cost = |grid: &FineGrid| {
            let taps = grid.stencil.window.width.pow(grid.stencil.rank as u32);
            CELL_COST * grid.cells() as f64 + (taps * self.count) as f64
        };
        [self.format.computed(), Format::F64].into_iter().find_map(|format| {
            let first = |&cells_per_four_modes: &usize| {
                (narrowest..=WIDEST).find_map(|width| {
                    self.fitting(Kaiser { width, degree: width + 2, cells_per_four_modes }, format)
                })
            };
            self.oversamplings.iter().filter_map(first).min_by(|a, b| cost(a).total_cmp(&cost(b)))
        })
    }
}

/// The least tolerance of 1, 2 or 5 times a power of ten that `is_kept`, above one that is not.
pub(super) fn least_tolerance(refused: f64, is_kept: impl Fn(f64) -> bool) -> Option<f64> {
    let all = (1..=15).rev().flat_map(|digits| [1.0, 2.0, 5.0].map(|it| it / 10f64.powi(digits)));
    all.filter(|&it| it > refused).find(|&it| is_kept(it))
}
