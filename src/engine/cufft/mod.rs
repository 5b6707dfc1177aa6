//! cuFFT's plans, and the functions that are linked into them.

mod handle;
#[cfg(feature = "distributed")]
mod multi_gpu;
mod plan;
#[cfg(feature = "nvrtc")]
mod user_code;

#[cfg(feature = "distributed")]
pub(crate) use multi_gpu::{XtMemory, XtPlan};
pub(crate) use plan::CufftPlan;
