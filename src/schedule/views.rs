//! Follows a view backwards, so that the kernel which computes an array can also do what is done with its view.

use super::chain::{Inverse, Regrouping};
use crate::graph::{Atom, Index};
use crate::shape::spliced;

/// The indices of an array of `own` in terms of those of `shape`, if it reads each element of that at most once.
pub(super) fn inverse(read: &[Index], own: &[usize], shape: &[usize]) -> Option<Inverse> {
    let is_inside = read.iter().zip(shape).all(|(index, &len)| index.is_within(len, own));
    is_inside.then_some(())?;
    let of_box = of_reshaped_box(read, own, shape);
    let of_axes = || Some(Inverse { indices: of_axes(read, own, shape)?, window: Vec::new() });
    match of_box {
        Some(whole) if whole.window.is_empty() => Some(whole),
        _ => of_axes().or(of_box).or_else(|| of_merged_axes(read, own, shape)),
    }
}

/// For a view that takes two neighbouring axes as one.
fn of_merged_axes(read: &[Index], own: &[usize], shape: &[usize]) -> Option<Inverse> {
    let merged = |indices: &[Index], axis: usize| {
        let pair = axis..axis + 2;
        spliced(indices, pair.clone(), &[Index::flat(&indices[pair.clone()], &shape[pair])])
    };
    let is_merged =
        |&axis: &usize| read[axis].complexity() > 0 && merged(read, axis)[axis].complexity() == 0;
    let axis = (0..shape.len().checked_sub(1)?).find(is_merged)?;
    let lengths = spliced(shape, axis..axis + 2, &[shape[axis] * shape[axis + 1]]);
    let Inverse { indices, window } = inverse(&merged(read, axis), own, &lengths)?;
    let at = merged(&Index::identity(shape), axis);
    let split = |index: &Index| index.substituted(&at, shape, &mut |node| node);
    Some(Inverse {
        indices: indices.iter().map(split).collect(),
        window: window.iter().map(|(index, len)| (split(index), *len)).collect(),
    })
}

/// For a view that takes all the elements of a box in their order.
fn of_reshaped_box(read: &[Index], own: &[usize], shape: &[usize]) -> Option<Inverse> {
    let ranges = Vec::from_iter(read.iter().map(|index| index.range(own)));
    let lengths =
        Vec::from_iter(ranges.iter().map(|it| it.end().abs_diff(*it.start()) as usize + 1));
    let in_box = |indices: &[Index]| {
        Vec::from_iter(
            indices.iter().zip(&ranges).map(|(index, range)| index.clone() + -range.start()),
        )
    };
    let is_in_order = lengths.iter().product::<usize>() == own.iter().product()
        && Index::flat(&in_box(read), &lengths) == Index::flat(&Index::identity(own), own);
    let places = in_box(&Index::identity(shape));
    // Only places within the box count, and their narrower ranges save divisions.
    let within = is_in_order
        .then(|| Index::flat(&Index::identity(&lengths), &lengths).unravelled(own, &lengths))?;
    let indices =
        within.iter().map(|index| index.substituted(&places, shape, &mut |node| node)).collect();
    let window =
        places.into_iter().zip(lengths).filter(|(place, len)| !place.is_within(*len, shape));
    Some(Inverse { indices, window: window.collect() })
}

/// For a view that slices, flips, rolls and permutes.
fn of_axes(read: &[Index], own: &[usize], shape: &[usize]) -> Option<Vec<Index>> {
    let identity = Index::identity(shape);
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
    indices.into_iter().collect()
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

/// The axis along which an array of `own` takes one layer of `shape`, if it does. That is never the last.
pub(super) fn layered_axis(read: &[Index], own: &[usize], shape: &[usize]) -> Option<usize> {
    let is_layered = |&axis: &usize| {
        let (layer, others) = (&read[axis], axis..axis + 1);
        shape[axis] > 1
            && layer.terms.is_empty()
            && layer.is_within(shape[axis], own)
            && spliced(shape, others.clone(), &[]) == own
            && spliced(read, others, &[]) == Index::identity(own)
    };
    (0..shape.len().saturating_sub(1)).find(is_layered)
}
