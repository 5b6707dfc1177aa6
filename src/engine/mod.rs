//! What does a transform's work: the crate's own kernels in `native`, and cuFFT with the small `kernels` around it.
//!
//! Work for either is written down as a `recipe`, which is `prepared` for a context and then `run`.

#[cfg(feature = "nvrtc")]
pub(crate) mod callback;
pub(crate) mod compile;
pub(crate) mod cufft;
pub(crate) mod hook;
pub(crate) mod job_cache;
pub(crate) mod kernels;
pub(crate) mod lengths;
pub(crate) mod native;
pub(crate) mod options;
pub(crate) mod prepared;
pub(crate) mod recipe;
pub(crate) mod run;
mod table_memory;
pub(crate) mod wisdom;
pub(crate) mod work_area;
