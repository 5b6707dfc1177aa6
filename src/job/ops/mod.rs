//! The operations on whole arrays. Each checks its operands, and adds nodes to the job that is being traced.

mod bands;
mod cosines;
mod indexing;
mod joining;
mod loops;
mod random;
mod recording;
mod reductions;
mod sources;
mod transforms;
mod views;

pub use indexing::Boundary;
pub use joining::{concatenate, stack};
pub use loops::repeat;
pub use random::{normal, uniform};
pub use sources::{arange, constant, fftfreq, rfftfreq, zeros};
pub use transforms::Along;
pub(crate) use transforms::ScreenFlag;
pub(super) use transforms::transformed;
pub(super) use views::stepped;
