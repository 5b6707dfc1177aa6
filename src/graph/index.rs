//! An index as a sum over the indices of some shape. Views compose by substitution, and what cancels, such
//! as a shift and its inverse, leaves a plain sum again.

use smallvec::SmallVec;
use std::ops::{Add, Mul, RangeInclusive};

const ANY: RangeInclusive<i64> = i64::MIN..=i64::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Atom {
    Axis(usize),
    /// Rounded down. Like a remainder's, its divisor is at least 2.
    Quotient(Box<Index>, i64),
    Remainder(Box<Index>, i64),
    /// At least two pieces, in order. The first also holds before its start, and each until the next one's.
    Piecewise(Box<Index>, Vec<Piece>),
    /// The `i64` that a node computes.
    Value(usize),
}

/// `step * index + origin`, where the index is at least `start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Piece {
    pub start: i64,
    pub step: i64,
    pub origin: i64,
}

/// The pieces that some index in `range` falls in, each with those indices.
fn pieces_in(
    pieces: &[Piece],
    range: RangeInclusive<i64>,
) -> impl Iterator<Item = (Piece, RangeInclusive<i64>)> {
    let own = move |(at, piece): (usize, &Piece)| {
        let first = if at == 0 { i64::MIN } else { piece.start };
        let last = pieces.get(at + 1).map_or(i64::MAX, |next| next.start - 1);
        (*piece, first.max(*range.start())..=last.min(*range.end()))
    };
    pieces.iter().enumerate().map(own).filter(|(_, range)| !range.is_empty())
}

impl Atom {
    /// Its values as a few plain sums, the most common first. Each holds where another is at least 0 and below a
    /// length.
    pub fn as_pieces(&self, shape: &[usize]) -> Option<Vec<(Index, (Index, usize))>> {
        const MOST_PERIODS: i64 = 3;
        let (Self::Piecewise(of, _) | Self::Remainder(of, _)) = self else { return None };
        let range = Some(of.range(shape)).filter(|range| of.complexity() == 0 && *range != ANY)?;
        let pieces = match *self {
            Self::Remainder(_, by) => {
                let [first, last] = [range.start(), range.end()].map(|it| it.div_euclid(by));
                let piece =
                    |period: i64| Piece { start: period * by, step: 1, origin: -period * by };
                (last - first < MOST_PERIODS).then(|| (first..=last).map(piece).collect())?
            }
            Self::Piecewise(_, ref pieces) => pieces.clone(),
            _ => return None,
        };
        let mut pieces = Vec::from_iter(pieces_in(&pieces, range).map(|(piece, range)| {
            let len = range.end().abs_diff(*range.start()) as usize + 1;
            ((**of).clone() * piece.step + piece.origin, ((**of).clone() + -range.start(), len))
        }));
        pieces.sort_by_key(|(_, (_, len))| std::cmp::Reverse(*len));
        Some(pieces)
    }
}

/// Its arithmetic wraps, as the device's does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Index {
    pub origin: i64,
    /// Sorted by their atoms, and with no coefficient of 0.
    pub terms: SmallVec<[(Atom, i64); 1]>,
}

impl Index {
    pub fn of(atom: Atom) -> Self {
        Self { origin: 0, terms: [(atom, 1)].into() }
    }

    pub fn constant(origin: i64) -> Self {
        Self { origin, terms: SmallVec::new() }
    }

    /// The index along an axis. Along one of length 1 it is always 0.
    pub fn along(axis: usize, shape: &[usize]) -> Self {
        if shape[axis] == 1 { Self::default() } else { Self::of(Atom::Axis(axis)) }
    }

    pub fn identity(shape: &[usize]) -> Vec<Self> {
        (0..shape.len()).map(|axis| Self::along(axis, shape)).collect()
    }

    /// The place of the element with these indices in a row-major array.
    pub fn flat(indices: &[Self], shape: &[usize]) -> Self {
        let step = |flat: Self, (index, &len): (&Self, &usize)| flat * len as i64 + index.clone();
        indices.iter().zip(shape).fold(Self::default(), step).recombined()
    }

    /// The indices in a row-major array of `lengths`, none of them 0, whose flat place this is.
    pub fn unravelled(mut self, lengths: &[usize], shape: &[usize]) -> Vec<Self> {
        let mut indices = Vec::new();
        for &len in lengths.iter().skip(1).rev() {
            indices.push(self.clone().remainder(len as i64, shape));
            self = self.quotient(len as i64, shape);
        }
        indices.extend(lengths.first().map(|_| self));
        indices.reverse();
        indices
    }

    /// What an array of `own` has where it is broadcast to these indices.
    pub fn broadcast(indices: &[Self], own: &[usize]) -> Vec<Self> {
        let pairs = indices[indices.len() - own.len()..].iter().zip(own);
        pairs.map(|(index, &len)| if len == 1 { Self::default() } else { index.clone() }).collect()
    }

    /// The values that it can have while the indices stay within `shape`.
    pub fn range(&self, shape: &[usize]) -> RangeInclusive<i64> {
        let add = |ends: [i64; 2], (atom, by): &(Atom, i64)| {
            let range = match atom {
                Atom::Axis(axis) => 0..=shape[*axis] as i64 - 1,
                Atom::Quotient(index, by) => {
                    let range = index.range(shape);
                    range.start().div_euclid(*by)..=range.end().div_euclid(*by)
                }
                Atom::Remainder(_, by) => 0..=by - 1,
                Atom::Piecewise(index, pieces) => {
                    let (mut least, mut most) = (i64::MAX, i64::MIN);
                    for (piece, range) in pieces_in(pieces, index.range(shape)) {
                        for end in [range.start(), range.end()] {
                            let value = end.checked_mul(piece.step)?.checked_add(piece.origin)?;
                            (least, most) = (least.min(value), most.max(value));
                        }
                    }
                    least..=most
                }
                Atom::Value(_) => ANY,
            };
            let (a, b) = (range.start().checked_mul(*by)?, range.end().checked_mul(*by)?);
            Some([ends[0].checked_add(a.min(b))?, ends[1].checked_add(a.max(b))?])
        };
        self.terms.iter().try_fold([self.origin; 2], add).map_or(ANY, |[least, most]| least..=most)
    }

    /// Whether it surely names one of `len` elements.
    pub fn is_within(&self, len: usize, shape: &[usize]) -> bool {
        let range = self.range(shape);
        *range.start() >= 0 && *range.end() < len as i64
    }

    /// Writes it as `by * quotient + rest`, with as little in the rest as its range shows. The flag says that the
    /// rest is the remainder.
    fn divided(self, by: i64, shape: &[usize]) -> (Self, Self, bool) {
        if by == 1 {
            return (self, Self::default(), true);
        }
        // A sum that may wrap obeys none of these rules.
        if self.range(shape) == ANY {
            return (Self::default(), self, false);
        }
        let (whole, terms): (Vec<_>, Vec<_>) =
            self.terms.into_iter().partition(|it| it.1 % by == 0);
        let whole = whole.into_iter().map(|(atom, coefficient)| (atom, coefficient / by)).collect();
        let rest = Self { origin: self.origin, terms: terms.into() };
        let range = rest.range(shape);
        let least = range.start().div_euclid(by);
        let is_remainder = least == range.end().div_euclid(by);
        (Self { origin: least, terms: whole }, rest + least.wrapping_mul(-by), is_remainder)
    }

    pub fn quotient(self, by: i64, shape: &[usize]) -> Self {
        match self.divided(by, shape) {
            (whole, _, true) => whole,
            (whole, rest, false) => whole + Self::of(Atom::Quotient(rest.into(), by)),
        }
    }

    pub fn remainder(self, by: i64, shape: &[usize]) -> Self {
        let unwrap = |sum: Self, (atom, coefficient): &(Atom, i64)| match atom {
            Atom::Remainder(inner, own) if *own == by => sum + (**inner).clone() * *coefficient,
            _ => sum + Self::of(atom.clone()) * *coefficient,
        };
        let unwrapped = self.terms.iter().fold(Self::constant(self.origin), unwrap);
        let may_wrap = [&self, &unwrapped].iter().any(|it| it.range(shape) == ANY);
        match (if may_wrap { self } else { unwrapped }).divided(by, shape) {
            (_, rest, true) => rest,
            (_, rest, false) => Self::of(Atom::Remainder(rest.into(), by)),
        }
    }

    pub fn piecewise(self, pieces: &[Piece], shape: &[usize]) -> Self {
        match Vec::from_iter(pieces_in(pieces, self.range(shape)).map(|(piece, _)| piece))[..] {
            [] => self,
            [only] => self * only.step + only.origin,
            ref several => Self::of(Atom::Piecewise(self.into(), several.into())),
        }
    }

    /// Puts `value` in the place of one of its own atoms.
    pub fn replaced(mut self, atom: &Atom, value: &Self) -> Self {
        let Some(at) = self.terms.iter().position(|(own, _)| own == atom) else { return self };
        let (_, coefficient) = self.terms.remove(at);
        self + value.clone() * coefficient
    }

    /// Joins each remainder with its quotient, as the strides of a dense array do.
    pub fn recombined(mut self) -> Self {
        loop {
            let pair = self.terms.iter().find_map(|(atom, coefficient)| {
                let Atom::Remainder(inner, by) = atom else { return None };
                let quotient = (Atom::Quotient(inner.clone(), *by), coefficient.checked_mul(*by)?);
                let whole = (**inner).clone() * *coefficient;
                self.terms.contains(&quotient).then(|| (atom.clone(), quotient.0, whole))
            });
            let Some((remainder, quotient, whole)) = pair else { return self };
            self.terms.retain(|(atom, _)| *atom != remainder && *atom != quotient);
            self = self + whole;
        }
    }

    /// Puts `indices`, which are sums over `shape`, in the places of the axes, and renumbers the values.
    pub fn substituted(
        &self,
        indices: &[Self],
        shape: &[usize],
        value: &mut dyn FnMut(usize) -> usize,
    ) -> Self {
        let mut sum = Self::constant(self.origin);
        for (atom, coefficient) in &self.terms {
            let term = match atom {
                Atom::Axis(axis) => indices[*axis].clone(),
                Atom::Quotient(of, by) => {
                    of.substituted(indices, shape, value).quotient(*by, shape)
                }
                Atom::Remainder(of, by) => {
                    of.substituted(indices, shape, value).remainder(*by, shape)
                }
                Atom::Piecewise(of, pieces) => {
                    of.substituted(indices, shape, value).piecewise(pieces, shape)
                }
                Atom::Value(node) => Self::of(Atom::Value(value(*node))),
            };
            sum = sum + term * *coefficient;
        }
        sum.recombined()
    }

    /// The nodes whose values it takes.
    pub fn visit_values(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        for (atom, _) in &mut self.terms {
            match atom {
                Atom::Axis(_) => {}
                Atom::Quotient(of, _) | Atom::Remainder(of, _) | Atom::Piecewise(of, _) => {
                    of.visit_values(visit)
                }
                Atom::Value(node) => visit(node),
            }
        }
    }

    pub fn mentions(&self, axis: usize) -> bool {
        self.terms.iter().any(|(atom, _)| match atom {
            Atom::Axis(own) => *own == axis,
            Atom::Quotient(of, _) | Atom::Remainder(of, _) | Atom::Piecewise(of, _) => {
                of.mentions(axis)
            }
            Atom::Value(_) => false,
        })
    }

    /// How many of its atoms, however deep, are more than an axis.
    pub fn complexity(&self) -> usize {
        let of_atom = |(atom, _): &(Atom, i64)| match atom {
            Atom::Axis(_) => 0,
            Atom::Quotient(of, _) | Atom::Remainder(of, _) | Atom::Piecewise(of, _) => {
                1 + of.complexity()
            }
            Atom::Value(_) => 1,
        };
        self.terms.iter().map(of_atom).sum()
    }

    /// The coefficient of each of `rank` axes, if it is a plain sum of them.
    pub fn strides(&self, rank: usize) -> Option<Vec<isize>> {
        let mut strides = vec![0; rank];
        for (atom, coefficient) in &self.terms {
            let Atom::Axis(axis) = atom else { return None };
            strides[*axis] = *coefficient as isize;
        }
        Some(strides)
    }
}

impl Add for Index {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (atom, by) in other.terms {
            match self.terms.binary_search_by(|(own, _)| own.cmp(&atom)) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(by),
                Err(at) => self.terms.insert(at, (atom, by)),
            }
        }
        self.terms.retain(|(_, by)| *by != 0);
        self + other.origin
    }
}

impl Add<i64> for Index {
    type Output = Self;

    fn add(self, constant: i64) -> Self {
        Self { origin: self.origin.wrapping_add(constant), ..self }
    }
}

impl Mul<i64> for Index {
    type Output = Self;

    fn mul(mut self, factor: i64) -> Self {
        self.terms.iter_mut().for_each(|(_, by)| *by = by.wrapping_mul(factor));
        self.terms.retain(|(_, by)| *by != 0);
        Self { origin: self.origin.wrapping_mul(factor), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value_at(index: &Index, at: &[i64]) -> i64 {
        let of_atom = |(atom, by): &(Atom, i64)| match atom {
            Atom::Axis(axis) => by * at[*axis],
            Atom::Quotient(of, n) => by * value_at(of, at).div_euclid(*n),
            Atom::Remainder(of, n) => by * value_at(of, at).rem_euclid(*n),
            Atom::Piecewise(..) | Atom::Value(_) => unreachable!(),
        };
        index.origin + index.terms.iter().map(of_atom).sum::<i64>()
    }

    #[test]
    fn simplified_indices_keep_their_values_and_stay_in_their_ranges() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let shape = [rng.usize(1..7), rng.usize(1..7)];
            let at = shape.map(|len| rng.i64(0..len as i64));
            let mut known = Vec::from_iter(Index::identity(&shape).into_iter().zip(at));
            for _ in 0..6 {
                let [(a, x), (b, y)] = [(); 2].map(|()| known[rng.usize(..known.len())].clone());
                let (by, shift, n) = (rng.i64(-6..7), rng.i64(-9..9), rng.i64(1..7));
                let (sum, value) = ((a * by + b + shift).recombined(), x * by + y + shift);
                known.push((sum.clone().quotient(n, &shape), value.div_euclid(n)));
                known.push((sum.remainder(n, &shape), value.rem_euclid(n)));
            }
            for (index, value) in known {
                assert_eq!(value_at(&index, &at), value, "{index:?} at {at:?} of {shape:?}");
                assert!(index.range(&shape).contains(&value));
            }
        }
    }

    #[test]
    fn opposite_shifts_and_reshapes_cancel() {
        let shape = [6, 35];
        let [row, column] = [0, 1].map(|axis| Index::along(axis, &shape));
        let shifted = (column.clone() + 17).remainder(35, &shape);
        assert_eq!((shifted + 18).remainder(35, &shape), column);
        let flat = row * 35 + column;
        let indices = flat.clone().unravelled(&[5, 21, 2], &shape);
        assert_eq!(Index::flat(&indices, &[5, 21, 2]), flat);
    }
}
