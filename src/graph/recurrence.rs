//! What a scan does at each step. A *stack* is a real array whose first axis numbers some values of each line.

use crate::shape::{ElementType, is_along_memory};

/// Its state is what all the elements so far amount to, so states are combined as elements are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Running {
    Sum,
    /// For floats, the state's last value is an exponent, so that no partial product overflows.
    Product,
    Min,
    Max,
    /// The value is multiplied by a first input, and a second is added. The state is one such pair.
    Affine,
}

impl Running {
    /// A state of so many values that changes no other. For an extreme, any earlier state will do.
    pub fn neutral(self, len: usize) -> Option<Vec<f64>> {
        let one = |len: usize| (0..len).map(|at| f64::from(at == 0));
        match self {
            Self::Sum => Some(vec![-0.0; len]),
            Self::Product => Some(one(len).collect()),
            Self::Affine => Some(one(len / 2).chain(vec![-0.0; len / 2]).collect()),
            Self::Min | Self::Max => None,
        }
    }
}

/// Filters in the second transposed direct form, one after another. Each has the coefficients `b[0..=order]` and
/// `a[1..=order]`, and `order` values of state. All real parts come before the imaginary ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sections {
    pub count: usize,
    pub order: usize,
    /// Whether the coefficients are.
    pub is_complex: bool,
}

impl Sections {
    /// The coefficients of one.
    pub fn width(self) -> usize {
        2 * self.order + 1
    }

    /// The values of the state that act on each other. Real coefficients keep a complex signal's parts apart.
    pub fn block_len(self) -> usize {
        (self.count * self.order) << u8::from(self.is_complex)
    }

    /// The row and column of each entry that a matrix of its steps needs. No section acts on an earlier one, so the
    /// others are 0.
    pub fn entries(self) -> impl Iterator<Item = [usize; 2]> {
        let (len, section) = (self.block_len(), move |at: usize| at / self.order % self.count);
        let all = (0..len * len).map(move |at| [at / len, at % len]);
        all.filter(move |&[row, column]| section(column) <= section(row))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Recurrence {
    Running(Running),
    Sections(Sections),
    /// Each block of the state `of` some sections is multiplied by one matrix, and the inputs are added.
    /// If it `is_precise`, each of those numbers is the sum of two, and all the larger ones come first.
    Matrix {
        of: Sections,
        is_precise: bool,
    },
}

impl Recurrence {
    /// Whether the lanes of a warp share a run of so many steps along an axis of this shape.
    pub fn shares_run(self, steps: usize, axis: usize, shape: &[usize]) -> bool {
        const SHORTEST_SHARED: usize = 512;
        matches!(self, Self::Running(_)) && steps >= SHORTEST_SHARED && is_along_memory(axis, shape)
    }

    /// Those that a step takes.
    pub fn coefficients(self) -> usize {
        match self {
            Self::Running(_) => 0,
            Self::Sections(it) => (it.count * it.width()) << u8::from(it.is_complex),
            Self::Matrix { of, is_precise } => of.block_len().pow(2) << u8::from(is_precise),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ScanOutput {
    /// What each step gives, in this type.
    Values(ElementType),
    /// A stack of the state before each step.
    Starts,
    /// A stack of the state after each run. It means nothing for a last run that is shorter than the others.
    Ends,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScanLine {
    pub axis: usize,
    /// Whether it starts at the last element. Runs are numbered in the order of the steps.
    pub is_reversed: bool,
}
