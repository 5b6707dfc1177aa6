//! A row-major array on the host.

use super::program::Input;
use crate::C64;
use fastrand::Rng;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<C64>,
    pub is_complex: bool,
}

/// Visits each index of a shape, in row-major order.
pub(super) fn each_index(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut index = vec![0; shape.len()];
    for _ in 0..shape.iter().product() {
        visit(&index);
        for axis in (0..shape.len()).rev() {
            index[axis] = (index[axis] + 1) % shape[axis];
            if index[axis] > 0 {
                break;
            }
        }
    }
}

pub(super) fn broadcast(a: &[usize], b: &[usize]) -> Vec<usize> {
    let len = |shape: &[usize], back| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]);
    let both = |back| if len(a, back) == 1 { len(b, back) } else { len(a, back) };
    (1..=a.len().max(b.len())).rev().map(both).collect()
}

impl Tensor {
    /// Its values are exact in `f32`.
    pub fn of(&Input { ref shape, is_complex, seed }: &Input) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut part = || f64::from(2.0 * rng.f32() - 1.0);
        Self::from_fn(shape, is_complex, |_| {
            C64::new(part(), if is_complex { part() } else { 0.0 })
        })
    }

    pub(super) fn from_fn(
        shape: &[usize],
        is_complex: bool,
        mut value: impl FnMut(&[usize]) -> C64,
    ) -> Self {
        let mut values = Vec::new();
        each_index(shape, |index| values.push(value(index)));
        Self { shape: shape.into(), values, is_complex }
    }

    /// The index may be that of a shape which this one broadcasts to.
    pub(super) fn place(&self, index: &[usize]) -> usize {
        let own = index[index.len() - self.shape.len()..].iter().zip(&self.shape);
        own.fold(0, |flat, (&at, &len)| flat * len + if len == 1 { 0 } else { at })
    }

    pub(super) fn at(&self, index: &[usize]) -> C64 {
        self.values[self.place(index)]
    }

    /// An array of this shape, where `source` turns each index into one of this array, or says that it has a zero.
    pub(super) fn gathered(
        &self,
        shape: &[usize],
        source: impl Fn(&mut Vec<usize>) -> Option<()>,
    ) -> Self {
        let mut own = Vec::new();
        Self::from_fn(shape, self.is_complex, |index| {
            index.clone_into(&mut own);
            source(&mut own).map_or(C64::ZERO, |()| self.at(&own))
        })
    }

    /// The same along one axis, which gets the length `len`.
    pub(super) fn along(
        &self,
        axis: usize,
        len: usize,
        source: impl Fn(usize) -> Option<usize>,
    ) -> Self {
        let mut shape = self.shape.clone();
        shape[axis] = len;
        self.gathered(&shape, |index| source(index[axis]).map(|at| index[axis] = at))
    }

    pub(super) fn mapped(&self, is_complex: bool, map: impl Fn(C64) -> C64) -> Self {
        let values = self.values.iter().copied().map(map).collect();
        Self { shape: self.shape.clone(), values, is_complex }
    }

    pub fn largest(&self) -> f64 {
        self.values.iter().map(C64::norm_sqr).fold(0.0, f64::max).sqrt()
    }

    /// The elements that go into each result of a reduction along `axes`, in row-major order, and the results' shape.
    pub fn groups(&self, axes: &[usize]) -> (Vec<Vec<C64>>, Vec<usize>) {
        let kept = Vec::from_iter((0..self.shape.len()).filter(|axis| !axes.contains(axis)));
        let shape = Vec::from_iter(kept.iter().map(|&axis| self.shape[axis]));
        let mut groups = vec![Vec::new(); shape.iter().product()];
        each_index(&self.shape, |index| {
            let group = kept.iter().fold(0, |flat, &axis| flat * self.shape[axis] + index[axis]);
            groups[group].push(self.at(index));
        });
        (groups, shape)
    }
}
