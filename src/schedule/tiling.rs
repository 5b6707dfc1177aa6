//! Orders a kernel's threads so that those which read the same elements of a large array share a block. A product
//! of a small matrix and a large one then reads the large one from memory once.

use crate::codegen::WARP;
use crate::expr::Binding;

/// An array with fewer elements stays in a multiprocessor's own cache.
const LARGE: usize = 1 << 14;
/// Other arrays are then taken in short pieces, which pays from this many repeated reads for each of them.
const FEWEST_READS: usize = 4;

/// Some of an axis's indices: `len` of them, `step` apart.
#[derive(Clone, Copy)]
struct Part {
    axis: usize,
    len: usize,
    step: usize,
}

/// The new axes of a kernel's results, outermost first.
pub(super) struct Tiling(Vec<Part>);

impl Tiling {
    /// There is one if large arrays are read again along some of the `kept` axes.
    pub fn of(binding: &Binding, kept: &[usize]) -> Option<Self> {
        let (shape, whole) = (&binding.shape, |axis| whole(binding, axis));
        let count = |row: &[isize]| -> usize {
            row.iter().zip(shape).filter(|(stride, _)| **stride != 0).map(|(_, len)| len).product()
        };
        let (&inner, outer) = kept.split_last()?;
        let large = Vec::from_iter(binding.rows().filter(|row| count(row) >= LARGE));
        let terms = binding.count() / kept.iter().map(|&axis| shape[axis]).product::<usize>();
        let is_repeated = |part: &Part| {
            let repeated = large.iter().filter(|row| row[part.axis] == 0).count();
            part.len > 1 && repeated * terms >= FEWEST_READS * (large.len() - repeated).max(1)
        };
        let (repeated, mut parts): (Vec<_>, Vec<_>) =
            outer.iter().copied().map(whole).partition(is_repeated);
        if repeated.is_empty() {
            return None;
        }
        // A warp still takes neighbouring elements.
        let mut row = whole(inner);
        if row.len > WARP && row.len.is_multiple_of(WARP) {
            parts.push(Part { len: row.len / WARP, step: WARP, ..row });
            row.len = WARP;
        }
        Some(Self([parts, repeated, vec![row]].concat()))
    }

    /// The innermost of those along which arrays are read again.
    pub fn repeated_axis(&self) -> usize {
        self.0[self.0.len() - 2].axis
    }

    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// The same elements over the new axes, and then over the `reduced` ones.
    pub fn applied(&self, binding: &Binding, reduced: &[usize]) -> Binding {
        let others = reduced.iter().map(|&axis| whole(binding, axis));
        arranged(binding, &Vec::from_iter(self.0.iter().copied().chain(others)))
    }

    /// The same for arrays that lack the `reduced` axes.
    pub fn applied_to_results(&self, binding: &Binding, reduced: &[usize]) -> Binding {
        let moved = |&part: &Part| {
            let before = reduced.iter().filter(|&&axis| axis < part.axis).count();
            Part { axis: part.axis - before, ..part }
        };
        arranged(binding, &Vec::from_iter(self.0.iter().map(moved)))
    }
}

fn whole(binding: &Binding, axis: usize) -> Part {
    Part { axis, len: binding.shape[axis], step: 1 }
}

fn arranged(binding: &Binding, parts: &[Part]) -> Binding {
    let strides =
        binding.rows().flat_map(|row| parts.iter().map(|it| row[it.axis] * it.step as isize));
    Binding {
        shape: parts.iter().map(|it| it.len).collect(),
        strides: strides.collect(),
        ..binding.clone()
    }
}
