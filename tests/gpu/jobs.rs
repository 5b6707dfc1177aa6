//! Closures over whole arrays.

mod random;

use crate::support::effort;
use cuguard::{Result, Stream};
use random::*;

tests! {
    random_long_transforms_agree_with_the_host,
    random_loops_agree_with_the_host,
    random_mixtures_agree_with_the_host,
    random_transforms_agree_with_the_host,
    random_reductions_agree_with_the_host,
    random_views_agree_with_the_host,
}

/// Leaves NaNs where the next temporaries and results will be.
fn poison_the_pool(stream: &Stream) -> Result<()> {
    stream.fill(&mut stream.zeros::<u32>(effort(1 << 16, 1 << 24))?, u32::MAX)
}
