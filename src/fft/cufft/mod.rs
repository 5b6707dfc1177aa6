//! cuFFT's plans, and the functions that are linked into them.

mod callback;
mod plan;

pub(super) use callback::{Installed, launch_of_user_hook};
pub(super) use plan::CufftPlan;
