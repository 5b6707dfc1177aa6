//! Fourier transforms, filters and convolutions, with NumPy's and SciPy's conventions.
//!
//! Arrays are row-major. The *signal* is what a forward transform reads and the *spectrum* is what
//! it writes. Start at [`FftPlan`]; for whole jobs see [`Filter`] and [`Convolution`].

// `layout` and `schedule` are pure: they turn a request into cuFFT calls and elementwise steps.
// `route` runs those steps as one submission, and `fusion` picks among equivalent routes.

mod builder;
mod cache;
mod callback;
mod convolution;
mod cufft;
mod filter;
mod fusion;
mod generated;
mod helpers;
mod kind;
mod layout;
mod options;
mod plan;
mod route;
mod schedule;
mod work_area;

pub use builder::FftPlanBuilder;
pub use cache::PlanCache;
pub use callback::{Callback, Hook};
pub use convolution::{Convolution, ConvolutionBuilder, Mode};
pub use filter::{Filter, FilterBuilder};
pub use helpers::{fftfreq, fftshift, ifftshift, next_fast_len, rfftfreq};
pub use kind::{Kind, Precision, Real};
pub use options::{Direction, Factor, Form, Fusion, Scaling};
pub use plan::FftPlan;
pub use work_area::WorkArea;
