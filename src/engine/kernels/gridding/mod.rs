//! The kernels that sort points, spread their values onto a fine grid, and interpolate from it.
//!
//! They are right for points in any order, and stay inside their arrays for any records. Sorting makes them fast.

mod footprint;
mod interpolate;
mod runs;
mod sort;
mod spread;
mod tile;
mod work;

pub(crate) use runs::runs_of_a_slot;
pub(crate) use sort::key_count;
pub(crate) use work::GridWork;

use crate::driver::Context;
use crate::error::Result;
use crate::graph::GridStep;
use crate::kernels::Launch;

impl GridWork {
    /// The memory of spreading's slots, which must start as zeros.
    pub fn slot_bytes(&self) -> usize {
        runs::Runs::of(self).slot_bytes()
    }

    pub fn prepare(&self, context: &Context) -> Result<Launch> {
        match self.step {
            GridStep::Count { .. } | GridStep::Place => sort::prepare(self, context),
            GridStep::Spread => spread::prepare(self, context),
            GridStep::Interpolate => interpolate::prepare(self, context),
        }
    }
}
