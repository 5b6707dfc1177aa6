//! Fourier transforms, filters and convolutions, with NumPy's and SciPy's conventions.
//!
//! Arrays are row-major. The *signal* is what a forward transform reads and the *spectrum* is what
//! it writes. Start at [`FftPlan`]; for whole jobs see [`Filter`], [`Convolution`] and [`Fused`].

// Each public type writes a small graph, and a `routine` runs that job on the caller's buffers.

mod builder;
mod cache;
mod closures;
mod convolution;
mod directions;
mod filter;
mod helpers;
mod hooked;
mod kind;
mod plan;
mod routine;
mod transform;

#[cfg(feature = "distributed")]
pub(crate) use crate::engine::cufft::{XtMemory, XtPlan};
pub(crate) use crate::engine::options::GENERATED;
pub use crate::engine::options::{Direction, Form, Fusion, Mode, Scaling};
pub use crate::engine::work_area::WorkArea;
#[cfg(feature = "nvrtc")]
pub use crate::engine::{callback::Callback, hook::Hook};
pub use crate::job::Fused;
pub use builder::FftPlanBuilder;
pub use cache::PlanCache;
pub(crate) use closures::mapping_of;
pub use closures::{After, Before};
pub use convolution::{Convolution, ConvolutionBuilder};
pub use filter::{Filter, FilterBuilder};
pub use helpers::{fftfreq, fftshift, ifftshift, next_fast_len, rfftfreq};
pub(crate) use kind::{Bin, bins, format_of, is_real};
pub use kind::{Kind, Precision, Real, SignalKind};
pub use plan::FftPlan;
