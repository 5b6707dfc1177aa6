//! Functions that are spelled out in several nodes, but are differentiated as a whole. The nodes that keep such a
//! function right over the whole range would give its derivative corners that it does not have.

use super::node::{NodeId, Parts, Reducer};
use super::recurrence::{Running, ScanLine, Sections};
use smallvec::SmallVec;

#[derive(Clone, Debug)]
pub(crate) enum Function {
    Complex(ComplexFunction),
    /// Of two real numbers.
    Quotient,
    /// It takes the value, the least and the greatest.
    Clamp,
    /// A sum or a mean, or with `ArgMin` or `ArgMax` the element at that place.
    Reduced {
        reducer: Reducer,
        axes: Vec<usize>,
    },
    Cosines(Cosines),
    Running(Running, ScanLine),
    /// It takes a signal, and stacks of coefficients and of the first state. It gives the signal or the last state.
    Filter {
        sections: Sections,
        line: ScanLine,
        gives_state: bool,
    },
}

/// Each gives a complex number.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ComplexFunction {
    Product,
    Quotient,
    Exp,
    Ln,
    Sqrt,
    /// With a real exponent.
    Power,
    FromPolar,
}

/// One axis of an array, and how a cosine transform along it is scaled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CosineLine {
    pub axis: usize,
    pub len: usize,
    pub rank: usize,
    pub is_orthogonal: bool,
    pub scale: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cosines {
    Second { line: CosineLine, is_reversed: bool },
    Third { line: CosineLine, alternates: bool },
}

#[derive(Clone, Debug)]
pub(crate) struct Composite {
    pub function: Function,
    /// The parts of each operand in turn.
    pub inputs: SmallVec<[NodeId; 4]>,
    pub outputs: Parts,
}
