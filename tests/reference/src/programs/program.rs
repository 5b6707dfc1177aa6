//! The operations of a program.

use crate::Norm;
use std::fmt;

/// A value's place on a stack. Each step pushes its results, and a loop's states and steps are popped at its end.
pub type ValueId = usize;

#[derive(Clone, Debug)]
pub enum Step {
    Apply(Op, Vec<ValueId>),
    Repeat { count: usize, initial: Vec<ValueId>, body: Vec<Step>, next: Vec<ValueId> },
}

/// An array of values from -1 to 1, which follow from its seed.
#[derive(Clone, Debug)]
pub struct Input {
    pub shape: Vec<usize>,
    pub is_complex: bool,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub struct Indices {
    pub shape: Vec<usize>,
    pub values: Vec<i64>,
    pub is_argument: bool,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// The one with this number among the real arguments, or among the complex ones.
    Argument(usize, Input),
    Constant(Input),
    Zeros(Vec<usize>),
    /// Divided by its length.
    Arange(usize),
    Frequencies {
        len: usize,
        is_half: bool,
    },
    /// If the seed is not fixed, it is added to the program's, which is an argument.
    Random {
        shape: Vec<usize>,
        is_normal: bool,
        seed: u64,
        is_fixed: bool,
    },
    Unary(Unary),
    Binary(Binary),
    Slice {
        axis: usize,
        start: usize,
        end: usize,
    },
    StepBy {
        axis: usize,
        step: usize,
    },
    At {
        axis: usize,
        index: usize,
    },
    InsertAxis(usize),
    Permute(Vec<usize>),
    Flip(Vec<usize>),
    Roll(Vec<usize>, isize),
    Shift {
        axes: Vec<usize>,
        is_inverse: bool,
    },
    Reshape(Vec<usize>),
    BroadcastTo(Vec<usize>),
    Frames {
        axis: usize,
        len: usize,
        hop: usize,
    },
    Pad {
        axes: Vec<usize>,
        before: usize,
        after: usize,
        border: Border,
    },
    Take {
        axis: usize,
        indices: Indices,
        border: Border,
    },
    Concatenate(usize),
    Stack(usize),
    OverlapAdd {
        axis: usize,
        hop: usize,
    },
    ScatterAdd {
        axis: usize,
        indices: Indices,
        border: Border,
    },
    /// Unless it `says_lengths`, the job has to find them. With no norm, neither direction is scaled.
    Transform {
        kind: Transform,
        is_inverse: bool,
        axes: Vec<usize>,
        lengths: Vec<usize>,
        says_lengths: bool,
        norm: Option<Norm>,
    },
    Convolve(Vec<usize>, Kept),
    Reduce(Reducer, Vec<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Neg,
    Conj,
    Re,
    Im,
    Abs,
    NormSqr,
    ToComplex,
    /// Of the real part.
    Sin,
    Cis,
    /// `x / (1 + |x|²)`.
    Squash,
    Scale(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// These three take the real parts.
    Max,
    SelectLess,
    Pair,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Border {
    Zero,
    Edge,
    Reflect,
    Wrap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    Complex,
    Real,
    Cosine(u8),
    Sine(u8),
}

/// A convolution's mode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kept {
    Full,
    Same,
    Valid,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reducer {
    Sum,
    Mean,
    Min,
    Max,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub seed: u64,
    pub is_single: bool,
    pub steps: Vec<Step>,
    pub results: Vec<ValueId>,
    /// A further result: the place of a real value's least or greatest element along some axes.
    pub extreme: Option<(ValueId, Reducer, Vec<usize>)>,
}

fn list(f: &mut fmt::Formatter, steps: &[Step], mut id: ValueId, depth: usize) -> fmt::Result {
    let indent = "    ".repeat(depth);
    for step in steps {
        match step {
            Step::Apply(op, operands) => {
                writeln!(f, "{indent}{id} = {op:?} of {operands:?}")?;
                id += 1;
            }
            Step::Repeat { count, initial, body, next } => {
                let states = id..id + initial.len();
                writeln!(f, "{indent}{states:?} = {initial:?}, and {count} times:")?;
                id = states.end;
                list(f, body, id, depth + 1)?;
                writeln!(f, "{indent}    {states:?} = {next:?}")?;
            }
        }
    }
    Ok(())
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "seed {} in {}:", self.seed, if self.is_single { "f32" } else { "f64" })?;
        list(f, &self.steps, 0, 1)?;
        write!(f, "    gives {:?} and the place of {:?}", self.results, self.extreme)
    }
}
