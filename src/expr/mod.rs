//! Element-wise work and reductions, written as Rust closures.
//!
//! A closure runs once, on symbolic [`Expr`] values, and becomes a kernel. It cannot index, so
//! running it is safe, and it needs only the driver. A [`Map`] writes its results and a [`Reduce`]
//! combines them. A map can also be [fused](crate::fft::Fused) into a transform or a filter.
//!
//! ```
//! # cuguard_doctest::start!();
//! use cuguard::expr::{Expr, Map, Reduce};
//!
//! let stream = cuguard::Context::primary(0)?.new_stream()?;
//! let (samples, mut scaled) = (stream.upload(&[3i16, -400, 50])?, stream.zeros(3)?);
//!
//! let gain = Map::new(|sample: Expr<i16>, gain: Expr<f32>| sample.cast::<f32>() * gain);
//! gain.run(&stream, (&samples, 0.5), &mut scaled)?;
//!
//! let mut loudest = stream.zeros(1)?;
//! Reduce::argmax(|x: Expr<f32>| x.abs()).run(&stream, &scaled, &mut loudest)?;
//! assert_eq!(stream.download(&loudest)?, [1]);
//! # Ok::<(), cuguard::Error>(())
//! ```

// A closure is traced to a `formula`. Each call's `operands` get a `binding` to one shape, which
// the kernels cross with a `walk`. Its `evaluation` is the code for a group of elements.

mod array;
pub(crate) mod axes;
mod binding;
mod closure;
mod complex;
mod complex_math;
mod element;
mod evaluation;
mod formula;
mod formula_kernels;
mod indexed;
mod job_tape;
mod layout;
mod map;
mod map_kernel;
#[cfg(feature = "ndarray")]
mod ndarray;
mod operands;
mod operators;
mod padded;
mod pieces;
mod powers;
mod reduce;
mod reduce_kernel;
mod reduction;
mod rounds;
#[cfg(feature = "fft")]
mod scan;
#[cfg(feature = "nccl")]
mod scattered;
mod to_array;
mod trace;
mod value;
mod view;
mod walk;

pub use array::Array;
pub use axes::{Axes, Int, Ints, Span};
pub(crate) use binding::{Binding, Call, NARROW, OperandKind, Words};
pub use closure::{Closure, Exprs};
pub(crate) use closure::{applied, arrays_of, types_of, values_of};
pub(crate) use element::nearest;
pub use element::{Element, Float, Inexact, Integer, IntoExpr, Number, Ordered};
pub(crate) use evaluation::{ElementInputs, Evaluated};
pub(crate) use formula::{Formula, FormulaNodes, Node, Writing};
pub(crate) use indexed::{Indexed, Whole};
pub(crate) use layout::ViewLayout;
pub use map::Map;
pub(crate) use map_kernel::Mapping;
pub(crate) use operands::Given;
pub use operands::{Arguments, InPlace, Outputs};
pub use padded::Padded;
pub use reduce::Reduce;
pub(crate) use reduce_kernel::{Term, combine_elements};
pub(crate) use reduction::{ReduceLevel, Reduction};
pub(crate) use rounds::ThreadInputs;
#[cfg(feature = "fft")]
pub(crate) use scan::{Scan, ScanCode, ScanWalk};
#[cfg(feature = "nccl")]
pub(crate) use scattered::Scattered;
pub(crate) use trace::{attempt, trace_arrays, with_job};
pub use value::{Expr, position};
pub use view::{View, ViewMut};
pub(crate) use walk::MOST_STRIDES;
