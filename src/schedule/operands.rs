//! What a schedule knows of a call's arguments and results.

use crate::expr::ViewLayout;

/// What kernels are compiled for in one of a call's arrays.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ArrayLayout {
    /// It starts at 0, and its strides are 0 along axes of length 1.
    pub layout: ViewLayout,
    /// Whether one access can take two neighbouring primitives.
    pub aligned: bool,
    pub terms: Terms,
}

/// What only some callers say of an array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Terms {
    /// Whether it is aligned for the widest access.
    pub is_fully_aligned: bool,
    /// Whether the job may overwrite this argument.
    pub is_consumed: bool,
    /// Whether a call may give the first result's address for this argument. The same kernels serve both ways.
    pub may_be_the_result: bool,
    /// Whether its rows really have the length in its second word, and follow each other at that distance.
    pub is_padded: bool,
}

impl ArrayLayout {
    pub fn new(mut layout: ViewLayout, aligned: bool) -> Self {
        layout.first = 0;
        let axes = layout.strides.iter_mut().zip(&layout.shape);
        axes.filter(|(_, len)| **len == 1).for_each(|(stride, _)| *stride = 0);
        Self { layout, aligned, terms: Terms::default() }
    }
}

/// An argument or a result. Each has two of a call's words: the parts of a scalar, or an address and
/// any real length.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CallOperand {
    Scalar,
    Array(ArrayLayout),
    /// An argument that is the operand with this index.
    InPlace(usize),
}

impl CallOperand {
    /// The operand that holds the array of the one at `index`, and its layout.
    pub fn array(all: &[Self], index: usize) -> Option<(usize, &ArrayLayout)> {
        match &all[index] {
            Self::Scalar => None,
            Self::Array(array) => Some((index, array)),
            Self::InPlace(output) => Self::array(all, *output),
        }
    }

    pub(super) fn is_dense(all: &[Self], index: usize) -> bool {
        Self::array(all, index).is_some_and(|(_, it)| it.layout.is_dense() && !it.terms.is_padded)
    }
}
