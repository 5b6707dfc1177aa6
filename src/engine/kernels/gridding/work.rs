//! One step of gridding, over dense arrays.

use crate::driver::Context;
use crate::error::{Result, ensure};
use crate::exec::LaunchConfig;
use crate::graph::{FineGrid, GridStep};
use crate::shape::ElementType;
use std::sync::Arc;

/// Its addresses are those of its result, its points, any values and any slots.
#[derive(Clone, Debug)]
pub(crate) struct GridWork {
    pub step: GridStep,
    pub grid: Arc<FineGrid>,
    /// The points, of which there is at least one.
    pub count: usize,
    pub batch: usize,
    /// That of the coordinates that it sorts, or else of the values.
    pub element: ElementType,
    /// Whether one access can take both parts of a value.
    pub is_aligned: bool,
    /// Whether it only adds the slots to the grid, after the points have been spread.
    pub settles: bool,
}

impl GridWork {
    /// The parts of a value that one access takes.
    pub(super) fn lanes(&self) -> usize {
        if self.is_aligned { self.element.parts() } else { 1 }
    }

    pub(super) fn config(
        &self,
        context: &Context,
        blocks: usize,
        threads: usize,
    ) -> Result<LaunchConfig> {
        let Self { batch, count, .. } = self;
        ensure!(
            blocks <= context.limits().grid[0],
            "a batch of {batch} with {count} points is too large for one kernel"
        );
        Ok(LaunchConfig::new([blocks, 1, 1], [threads, 1, 1]))
    }
}
