//! cuFFT's plans, and the functions that are linked into them.

mod callback;
mod handle;
mod multi_gpu;
mod plan;

pub(super) use callback::{Installed, launch_of_user_hook};
pub(crate) use multi_gpu::{XtMemory, XtPlan};
pub(super) use plan::CufftPlan;
