//! Fourier transforms of samples that lie off the grid, to a tolerance of the caller's choice.
//!
//! A [`Nufft`] goes between points and a grid of modes, inside a [job](crate::job). A [`Type3`] goes from points to
//! other points.
//!
//! ```
//! # cuguard_doctest::start!(context, stream);
//! use cuguard::{expr::Expr, job::Job, nufft::Nufft};
//!
//! let nufft = Nufft::<f32>::new(&[16], 1e-4)?;
//! let pitch = Job::new(move |times: Expr<f32>, samples: Expr<f32>| {
//!     nufft.type1(nufft.sort(times), samples).slice(0, 8..).abs().argmax(0)
//! });
//! let times = Vec::from_iter((0..100).map(|at| (at as f32).powf(1.3)));
//! let samples = Vec::from_iter(times.iter().map(|time| (5.0 * time).sin()));
//! let found = pitch.call(&stream, (&stream.upload(&times)?, &stream.upload(&samples)?))?;
//! assert_eq!(stream.download(&found)?, [5]);
//! # Ok::<(), cuguard::Error>(())
//! ```

mod checks;
mod design;
mod modes;
mod transform;
mod type3;

pub use transform::Nufft;
pub use type3::Type3;
