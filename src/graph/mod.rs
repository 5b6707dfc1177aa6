//! A job as a graph of array operations. Everything here is pure.
//!
//! A node is a *scalar* or a *whole*. A scalar node gives one real number at each index of its shape, from
//! its operands at that index, or for a view at another. Such nodes are written into whichever kernel needs
//! them. A whole node is an array that takes a kernel's work, or that lies in memory. Scalars read it by part.

mod bands;
mod composite;
mod elementwise;
mod gridding;
mod index;
mod kaiser;
mod node;
mod nodes;
mod options;
mod recurrence;
mod rewrite;

pub use bands::Band;
pub(crate) use bands::Bands;
pub(crate) use composite::{ComplexFunction, Composite, CosineLine, Cosines, Function};
pub(crate) use elementwise::{
    converted, factors_of, filled_with_zeros, other_factor, product, sum, with_constant,
};
pub(crate) use gridding::{FineGrid, GridStep, Gridding, Stencil};
pub(crate) use index::{Atom, Index, Piece};
pub(crate) use kaiser::{Kaiser, bessel};
pub(crate) use node::{
    AxisTransform, ConvolutionKind, Convolved, Convolving, Ends, Hooks, Loop, LoopVariable, NodeId,
    NodeOp, Parts, Placed, Reducer, Reindex, Scanning, Summing,
};
pub(crate) use nodes::{ArrayGraph, FIXED_LEVEL, Halved, MAIN_LEVEL};
pub use options::{Direction, Mode};
pub(crate) use recurrence::{Recurrence, Running, ScanLine, ScanOutput, Sections};
