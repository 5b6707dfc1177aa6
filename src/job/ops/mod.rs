//! The operations on whole arrays. Each checks its operands, and adds nodes to the job that is being traced.

mod analytic;
mod bands;
mod chirps;
mod cosines;
mod gridding;
mod indexing;
mod joining;
mod loops;
mod random;
mod recording;
mod recursive;
mod reductions;
mod running;
mod scans;
mod sections;
mod sources;
mod transforms;
mod views;

pub use indexing::Boundary;
pub use joining::{concatenate, stack};
pub use loops::repeat;
pub use random::{normal, uniform};
pub use sources::{arange, constant, fftfreq, rfftfreq, zeros};
pub use transforms::Along;
pub(super) use {
    bands::summed_in_bands,
    cosines::adjoint_cosines,
    gridding::{gridded, parts_of_sums},
    indexing::scattered,
    joining::overlapped,
    loops::repeat_arrays,
    recording::{check_trace, parts_of, reindexed},
    reductions::reduced,
    running::scanned,
    sections::{filtered, stacked, unstacked},
    sources::along,
    transforms::{convolved, transformed},
    views::{framed, stepped},
};
pub(crate) use {gridding::GridPoints, recording::made, transforms::ScreenFlag};
