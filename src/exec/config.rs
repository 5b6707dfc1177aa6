//! The geometry of a launch. Sizes are `usize` and checked at the launch, so none is truncated.

use crate::driver::Limits;
use crate::error::{Result, ensure};

/// The grid, the block and the options of a launch. A grid with a zero in it launches nothing.
///
/// ```
/// use cuguard::LaunchConfig;
///
/// let image = LaunchConfig::covering([1920, 1080, 1], [32, 8, 1]).shared_memory(64 << 10);
/// assert_eq!(image.grid(), [60, 135, 1]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct LaunchConfig {
    grid: [usize; 3],
    block: [usize; 3],
    pub(super) shared_memory: usize,
    pub(super) cooperative: bool,
    pub(super) cluster: Option<[usize; 3]>,
    /// Only for a kernel that waits for the grid before it, and has neither of those options.
    pub(crate) starts_early: bool,
}

impl LaunchConfig {
    /// `grid` blocks of `block` threads, each as x, y and z.
    pub const fn new(grid: [usize; 3], block: [usize; 3]) -> Self {
        Self {
            grid,
            block,
            shared_memory: 0,
            cooperative: false,
            cluster: None,
            starts_early: false,
        }
    }

    /// At least one thread for each of `count` elements, in blocks of 256.
    pub fn for_elements(count: usize) -> Self {
        Self::covering([count, 1, 1], [256, 1, 1])
    }

    /// As many blocks of `block` threads as it takes to cover `extent`.
    pub fn covering(extent: [usize; 3], block: [usize; 3]) -> Self {
        Self::new(std::array::from_fn(|axis| extent[axis].div_ceil(block[axis].max(1))), block)
    }

    /// Gives each block this many bytes of dynamic shared memory, up to the device's limit.
    pub const fn shared_memory(mut self, bytes: usize) -> Self {
        self.shared_memory = bytes;
        self
    }

    /// Runs all blocks at once, so that they can synchronise the whole grid.
    pub const fn cooperative(mut self) -> Self {
        self.cooperative = true;
        self
    }

    /// Groups blocks into clusters of this size, which must divide the grid.
    pub const fn cluster(mut self, blocks: [usize; 3]) -> Self {
        self.cluster = Some(blocks);
        self
    }

    /// Blocks in x, y and z.
    pub const fn grid(&self) -> [usize; 3] {
        self.grid
    }

    /// Threads of a block in x, y and z.
    pub const fn block(&self) -> [usize; 3] {
        self.block
    }

    #[inline]
    pub(super) fn check(&self, limits: &Limits) -> Result<()> {
        let Self { grid, block, .. } = self;
        let within = |sizes: &[usize; 3], most: &[usize; 3]| {
            sizes.iter().zip(most).all(|(size, most)| size <= most)
        };
        ensure!(
            within(block, &limits.block),
            "the block {block:?} is above the device's limit of {:?}",
            limits.block
        );
        ensure!(
            within(grid, &limits.grid),
            "the grid {grid:?} is above the device's limit of {:?}",
            limits.grid
        );
        if let Some(cluster) = self.cluster {
            let divides =
                grid.iter().zip(cluster).all(|(blocks, size)| blocks.is_multiple_of(size));
            ensure!(divides, "the cluster {cluster:?} does not divide the grid {grid:?}");
        }
        Ok(())
    }
}
