//! Follows a view backwards, so that the kernel which computes an array can also do what is done with its view.

use super::chain::Regrouping;
use crate::graph::{Atom, Index};

/// The indices of an array of `own` in terms of those of `shape`, if it reads each element of that at most once.
pub(super) fn inverse(read: &[Index], own: &[usize], shape: &[usize]) -> Option<Vec<Index>> {
    let (count, identity) =
        (|shape: &[usize]| shape.iter().product::<usize>(), Index::identity(shape));
    let is_inside = read.iter().zip(shape).all(|(index, &len)| index.is_within(len, own));
    if is_inside
        && count(own) == count(shape)
        && Index::flat(read, shape) == Index::flat(&Index::identity(own), own)
    {
        return Some(Index::flat(&identity, shape).unravelled(own, shape));
    }
    let mut indices = Vec::from_iter(own.iter().map(|&len| (len == 1).then(Index::default)));
    for ((index, &len), place) in
        read.iter().zip(shape).zip(identity).filter(|((_, len), _)| **len > 1)
    {
        let (sum, wraps) = match &index.terms[..] {
            [(Atom::Remainder(sum, by), 1)] if *by == len as i64 && index.origin == 0 => {
                (&**sum, true)
            }
            _ => (index, false),
        };
        let [(Atom::Axis(axis), sign @ (1 | -1))] = sum.terms[..] else { return None };
        let undone = (place + -sum.origin) * sign;
        let undone = if wraps { undone.remainder(len as i64, shape) } else { undone };
        if own[axis] > len || indices[axis].replace(undone).is_some() {
            return None;
        }
    }
    indices.into_iter().collect::<Option<_>>().filter(|_| is_inside)
}

/// Where the lines along `axis` of an array of `shape` are, if one of `own` has each of its elements once.
pub(super) fn regrouping(
    read: &[Index],
    own: &[usize],
    shape: &[usize],
    axis: usize,
) -> Option<Regrouping> {
    let flat = Index::flat(read, shape);
    let strides = flat.strides(own.len()).filter(|_| flat.origin == 0)?;
    let mut digits = Vec::from_iter(strides.into_iter().zip(own).filter(|(_, len)| **len > 1));
    digits.sort_unstable();
    let count = digits
        .into_iter()
        .try_fold(1, |dense, (stride, len)| (stride == dense as isize).then_some(dense * len));
    let is_inside = read.iter().zip(shape).all(|(index, &len)| index.is_within(len, own));
    let line = (0..own.len())
        .find(|&it| read[axis] == Index::of(Atom::Axis(it)) && own[it] == shape[axis])?;
    (is_inside && count == Some(shape.iter().product())).then(|| Regrouping {
        shape: own.into(),
        axis: line,
        indices: read.into(),
    })
}
