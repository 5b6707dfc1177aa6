//! Whole jobs, written as in NumPy and run as a few fused kernels.
//!
//! A [`Job`] is a closure in which each [`Expr`](crate::expr::Expr) is a whole array. Besides element-wise work,
//! it can take views, transforms and reductions, which are methods of `Expr`, and it can [`repeat`].
//!
//! ```
//! # cuguard_doctest::start!(context, stream);
//! use cuguard::expr::{Array, Expr};
//! use cuguard::job::Job;
//!
//! let find_shift = Job::new(|a: Expr<f32>, b: Expr<f32>| {
//!     let product = a.rfft(..) * b.rfft(..).conj();
//!     (product / product.abs()).irfft(..).argmax(..)
//! });
//! let moved = Array::upload(&stream, &[0.0f32, 0.0, 0.0, 5.0, 1.0, 2.0], &[6])?;
//! let reference = Array::upload(&stream, &[5.0f32, 1.0, 2.0, 0.0, 0.0, 0.0], &[6])?;
//! let shift = find_shift.call(&stream, (&moved, &reference))?;
//! assert_eq!(stream.download(&shift)?, [3]);
//! # Ok::<(), cuguard::Error>(())
//! ```

// `ops` write the graph of a `source`. For each layout of a call's arrays, a `planner` has `choose` pick a method,
// and keeps the `executable` of its schedule.
mod choose;
mod closure;
mod executable;
mod fused;
mod gradient;
mod layouts;
mod maps;
mod ops;
mod planner;
mod raw_call;
mod results;
#[cfg(test)]
mod schedules;
mod source;
mod tasks;
mod trial;

pub use crate::graph::Band;
pub(crate) use choose::{Choice, Chooser, Policy};
pub use closure::Job;
pub(crate) use executable::{Executable, Resources};
pub use fused::Fused;
pub(crate) use layouts::CallLayout;
pub(crate) use maps::FusedBuilder;
pub use ops::{
    Along, Boundary, arange, concatenate, constant, fftfreq, normal, repeat, rfftfreq, stack,
    uniform, zeros,
};
pub(crate) use ops::{GridPoints, ScreenFlag, made};
pub(crate) use planner::JobPlanner;
pub use raw_call::RawArray;
pub use results::Results;
pub(crate) use source::{JobSource, PlanRules};
pub(crate) use trial::Trial;
