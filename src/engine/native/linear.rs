//! Sums of labelled indices, which give a pass its addresses and bounds.

use crate::codegen::Parameter;
use std::collections::BTreeMap;
use std::ops;

/// Names one index of a pass. An array's axes are labelled by their numbers.
pub(crate) type Label = usize;

/// Is 0 for the real part of a pass's element and 1 for the imaginary part. It lets two real
/// numbers, from anywhere, travel as one complex number.
pub(super) const PART: Label = usize::MAX;

/// Says which of a block's images an element is in, where those stay on chip.
pub(super) const IMAGE: Label = usize::MAX - 1;

/// Is always 1.
pub(super) const ONE: Label = usize::MAX - 2;

/// How many values each index takes. One that is not listed is always 0.
pub(crate) type Lengths = BTreeMap<Label, usize>;

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Linear {
    pub(super) origin: isize,
    /// None is 0.
    pub(super) terms: BTreeMap<Label, isize>,
    /// Further terms, whose coefficients the kernel takes as parameters. Only a pass's template has any.
    pub(super) open: Vec<(Label, Parameter)>,
}

impl Linear {
    pub fn of(label: Label) -> Self {
        Self { terms: [(label, 1)].into(), ..Self::default() }
    }

    pub(super) fn coefficient(&self, label: Label) -> isize {
        self.terms.get(&label).copied().unwrap_or(0)
    }

    pub(super) fn substitute(&mut self, label: Label, value: &Self) {
        if let Some(coefficient) = self.terms.remove(&label) {
            *self = std::mem::take(self) + value.clone() * coefficient;
        }
    }

    /// The least and the greatest value.
    pub(super) fn range(&self, lengths: &Lengths) -> (isize, isize) {
        if !self.open.is_empty() {
            return (isize::MIN, isize::MAX);
        }
        lengths.iter().fold((self.origin, self.origin), |(least, greatest), (&label, &len)| {
            let reach = self.coefficient(label).saturating_mul(len as isize - 1);
            (least.saturating_add(reach.min(0)), greatest.saturating_add(reach.max(0)))
        })
    }
}

impl ops::Add for Linear {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (label, coefficient) in other.terms {
            *self.terms.entry(label).or_default() += coefficient;
        }
        self.terms.retain(|_, coefficient| *coefficient != 0);
        self.open.extend(other.open);
        self + other.origin
    }
}

impl ops::Add<isize> for Linear {
    type Output = Self;

    fn add(self, constant: isize) -> Self {
        Self { origin: self.origin + constant, ..self }
    }
}

impl ops::Mul<isize> for Linear {
    type Output = Self;

    fn mul(self, by: isize) -> Self {
        assert!(self.open.is_empty());
        let terms = self.terms.into_iter().map(|(label, coefficient)| (label, coefficient * by));
        Self {
            origin: self.origin * by,
            terms: terms.filter(|_| by != 0).collect(),
            open: self.open,
        }
    }
}
