//! How many elements an array has, how far it reaches, and whether it overlaps itself.

use crate::error::{Result, ensure, error};

/// The most axes that an array may have.
pub(crate) const MAX_RANK: usize = 16;
/// Steps that the search for an overlap may take before it assumes one.
const OVERLAP_SEARCH_STEPS: usize = 1 << 20;

/// The number of elements in `shape`. Even with its zeros left out, that must not overflow.
#[inline]
pub(crate) fn element_count(shape: &[usize]) -> Result<usize> {
    ensure!(
        (1..=MAX_RANK).contains(&shape.len()),
        "a shape has 1 to {MAX_RANK} axes, not {}",
        shape.len()
    );
    // The margin covers the bytes of an element and the padding of rows.
    let fits = |count: &usize| *count <= isize::MAX as usize / 64;
    let count =
        shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len.max(1)).filter(fits));
    let count = count
        .ok_or_else(|| error!(InvalidArgument, "the size of the shape {shape:?} overflows"))?;
    Ok(if shape.contains(&0) { 0 } else { count })
}

/// The number of elements in a shape, which may have no axes.
pub(crate) fn count_of(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "an array has at most {MAX_RANK} axes, not {}", shape.len());
    if shape.is_empty() { Ok(1) } else { element_count(shape) }
}

/// The shape to which NumPy would broadcast them all. Its count of elements is not checked.
pub(crate) fn broadcast<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Result<Vec<usize>> {
    let mut all = Vec::new();
    for own in shapes {
        let fits = |(&a, &b): (&usize, &usize)| a == b || a == 1 || b == 1;
        ensure!(
            all.iter().rev().zip(own.iter().rev()).all(fits),
            "the shapes {all:?} and {own:?} do not broadcast"
        );
        all.splice(..0, own[..own.len().saturating_sub(all.len())].iter().copied());
        let pairs = all.iter_mut().rev().zip(own.iter().rev());
        pairs.filter(|(len, _)| **len == 1).for_each(|(len, &other)| *len = other);
    }
    Ok(all)
}

/// Row-major strides of a shape that [`element_count`] has accepted.
pub(crate) fn dense_strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|inner| shape[inner..].iter().map(|&len| len.max(1)).product()).collect()
}

/// One more than the largest offset, or `None` if that is too large.
pub(crate) fn extent(shape: &[usize], strides: &[usize]) -> Option<usize> {
    let reach = |total: usize, (len, stride): (&usize, &usize)| {
        total.checked_add((len - 1).checked_mul(*stride)?)
    };
    if shape.contains(&0) {
        Some(0)
    } else {
        shape.iter().zip(strides).try_fold(1, reach).filter(|&len| element_count(&[len]).is_ok())
    }
}

/// Whether two indices share an offset. [`extent`] has accepted the layout.
pub(crate) fn overlaps(shape: &[usize], strides: &[usize]) -> bool {
    /// Whether steps along `dims`, largest stride first, can add up to `gap`.
    fn reaches(dims: &[(i64, i64)], gap: i64, moved: bool, budget: &mut usize) -> bool {
        let Some((&(most, stride), rest)) = dims.split_first() else { return moved && gap == 0 };
        let slack: i64 = rest.iter().map(|(most, stride)| most * stride).sum();
        let lowest = if moved { (-(slack - gap).div_euclid(stride)).max(-most) } else { 0 };
        (lowest..=(gap + slack).div_euclid(stride).min(most)).any(|steps| {
            *budget = budget.saturating_sub(1);
            *budget == 0 || reaches(rest, gap - steps * stride, moved || steps != 0, budget)
        })
    }
    if shape.contains(&0) {
        return false;
    }
    let axes = shape.iter().zip(strides).filter(|(len, _)| **len > 1);
    let mut dims: Vec<_> = axes.map(|(&len, &stride)| (len as i64 - 1, stride as i64)).collect();
    dims.sort_unstable_by_key(|&(_, stride)| -stride);
    dims.iter().any(|&(_, stride)| stride == 0)
        || reaches(&dims, 0, false, &mut { OVERLAP_SEARCH_STEPS })
}

pub(crate) fn check_axes(shape: &[usize], axes: &[usize]) -> Result<()> {
    for (index, axis) in axes.iter().enumerate() {
        ensure!(*axis < shape.len(), "axis {axis} is out of range for the shape {shape:?}");
        ensure!(!axes[..index].contains(axis), "axis {axis} is repeated in {axes:?}");
    }
    Ok(())
}

/// Refuses a buffer that does not hold exactly this shape.
pub(crate) fn check_len(name: &str, len: usize, shape: &[usize]) -> Result<()> {
    let needed = element_count(shape)?;
    ensure!(len == needed, "the {name} has {len} elements but its shape {shape:?} needs {needed}");
    Ok(())
}

/// Whether neighbours along an axis are neighbours in a row-major array.
pub(crate) fn is_along_memory(axis: usize, shape: &[usize]) -> bool {
    shape[axis + 1..].iter().all(|&len| len == 1)
}

/// The list with `others` in the place of a range of it.
pub(crate) fn spliced<T: Clone>(list: &[T], range: std::ops::Range<usize>, others: &[T]) -> Vec<T> {
    [&list[..range.start], others, &list[range.end..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extent_and_overlap_agree_with_brute_force() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut overlapping = 0;
        for _ in 0..20_000 {
            let shape: Vec<_> = (0..rng.usize(1..5)).map(|_| rng.usize(0..5)).collect();
            let strides: Vec<_> = shape.iter().map(|_| rng.usize(0..24)).collect();
            let mut offsets = vec![0];
            for (&len, &stride) in shape.iter().zip(&strides) {
                offsets = offsets
                    .iter()
                    .flat_map(|offset| (0..len).map(move |i| offset + i * stride))
                    .collect();
            }
            offsets.sort_unstable();
            let repeated = offsets.windows(2).any(|pair| pair[0] == pair[1]);
            assert_eq!(extent(&shape, &strides), Some(offsets.last().map_or(0, |last| last + 1)));
            assert_eq!(overlaps(&shape, &strides), repeated, "{shape:?} {strides:?}");
            overlapping += usize::from(repeated);
        }
        assert!((2_000..18_000).contains(&overlapping));
    }

    #[test]
    fn extent_overflows_exactly_where_wide_arithmetic_says() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let mut huge =
                || (0..3).map(|_| (rng.usize(..) >> rng.u32(2..64)).max(1)).collect::<Vec<_>>();
            let (shape, strides) = (huge(), huge());
            let wide = 1 + shape
                .iter()
                .zip(&strides)
                .map(|(&len, &stride)| (len as u128 - 1) * stride as u128)
                .sum::<u128>();
            assert_eq!(
                extent(&shape, &strides),
                (wide <= isize::MAX as u128 / 64).then_some(wide as usize)
            );
        }
    }
}
