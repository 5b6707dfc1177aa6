//! Chains of view operations, with a model that moves each element's offset and knows no strides.

use crate::support::reference::{dense, offsets};
use cuguard::Result;
use cuguard::expr::{View, ViewMut};
use fastrand::Rng;
use std::ops::Range;

#[derive(Debug)]
enum Step {
    Slice(usize, Range<isize>),
    Every(usize, usize),
    At(usize, isize),
    InsertAxis(usize),
    Permute(Vec<usize>),
    Flip(usize),
    Reshape(Vec<usize>),
    BroadcastTo(Vec<usize>),
}

/// Steps from an array of the shape `whole` to a view of `shape`, whose elements have these `offsets`.
pub struct Chain {
    pub whole: Vec<usize>,
    steps: Vec<Step>,
    pub shape: Vec<usize>,
    pub offsets: Vec<usize>,
}

macro_rules! follow {
    ($chain:expr, $view:expr, $broadcast:expr) => {
        $chain.steps.iter().try_fold($view, |view, step| match step {
            Step::Slice(axis, range) => view.slice(*axis, range.clone()),
            Step::Every(axis, step) => view.step_by(*axis, *step),
            Step::At(axis, index) => view.at(*axis, *index),
            Step::InsertAxis(axis) => view.insert_axis(*axis),
            Step::Permute(axes) => view.permute(axes),
            Step::Flip(axis) => view.flip(*axis),
            Step::Reshape(shape) => view.reshape(shape),
            Step::BroadcastTo(shape) => $broadcast(view, shape),
        })
    };
}

/// A shape with this many elements.
pub fn random_factors(rng: &mut Rng, mut count: usize) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..rng.usize(..3) {
        let divisors = Vec::from_iter((1..=count.max(1)).filter(|&it| count.is_multiple_of(it)));
        shape.push(divisors[rng.usize(..divisors.len())]);
        count /= shape[shape.len() - 1];
    }
    shape.push(count);
    shape
}

impl Chain {
    fn of(whole: Vec<usize>) -> Self {
        let offsets = (0..whole.iter().product()).collect();
        Self { shape: whole.clone(), whole, steps: Vec::new(), offsets }
    }

    pub fn random(rng: &mut Rng, may_broadcast: bool) -> Self {
        let mut chain = Self::of((0..rng.usize(..5)).map(|_| rng.usize(1..7)).collect());
        for _ in 0..rng.usize(..7) {
            let rank = chain.shape.len();
            let axis = rng.usize(..rank.max(1));
            let len = chain.shape.get(axis).map_or(0, |&len| len as isize);
            let step = match rng.usize(..9) {
                0 if rank > 0 => {
                    let ends = [len + 2, len, -1, rng.isize(-len - 1..=len)];
                    Step::Slice(
                        axis,
                        [0, 1, 1 - len, -len - 1][rng.usize(..4)]..ends[rng.usize(..4)],
                    )
                }
                1 if rank > 0 => Step::Every(axis, rng.usize(1..4)),
                2 if len > 0 => Step::At(axis, rng.isize(-len..len)),
                3 if rank < 5 => Step::InsertAxis(rng.usize(..=rank)),
                4 => Step::Permute(shuffled(rng, rank)),
                5 | 6 if rank > 0 => Step::Flip(axis),
                7 => match random_factors(rng, chain.offsets.len()) {
                    shape if chain.has_strides_for(&shape) => Step::Reshape(shape),
                    _ => continue,
                },
                8 if may_broadcast && rank < 5 => {
                    let lengths = [1].iter().chain(&chain.shape);
                    let widened = |&len| if len == 1 { rng.usize(1..4) } else { len };
                    Step::BroadcastTo(lengths.map(widened).collect())
                }
                _ => continue,
            };
            chain.push(step);
        }
        chain
    }

    /// A permuted, cut, stepped and flipped part of a larger array, which has this shape.
    pub fn ending_in(rng: &mut Rng, shape: &[usize]) -> Self {
        let (order, mut whole) = (shuffled(rng, shape.len()), shape.to_vec());
        let mut steps = vec![Step::Permute(order.clone())];
        for (axis, &len) in shape.iter().enumerate() {
            let (step, margin) = ([1, 1, 2][rng.usize(..3)], rng.usize(..3));
            whole[order[axis]] = len * step + 2 * margin;
            steps.push(Step::Slice(axis, margin as isize..(margin + len * step) as isize));
            steps.extend(rng.bool().then_some(Step::Flip(axis)));
            steps.push(Step::Every(axis, step));
        }
        let mut chain = Self::of(whole);
        steps.into_iter().for_each(|step| chain.push(step));
        chain
    }

    /// The inside of an array, with every axis flipped.
    pub fn flipped(shape: &[usize]) -> Self {
        let mut chain = Self::of(shape.iter().map(|len| len + 2).collect());
        for (axis, &len) in shape.iter().enumerate() {
            chain.push(Step::Slice(axis, 1..len as isize + 1));
            chain.push(Step::Flip(axis));
        }
        chain
    }

    pub fn view<'a, T: bytemuck::Pod>(&self, whole: View<'a, T>) -> Result<View<'a, T>> {
        follow!(self, whole, View::broadcast_to)
    }

    pub fn view_mut<'a, T>(&self, whole: ViewMut<'a, T>) -> Result<ViewMut<'a, T>> {
        follow!(self, whole, |_, _| unreachable!("what is written is not broadcast"))
    }

    /// Whether the offsets are evenly spaced along each axis, once they have this shape.
    pub fn has_strides_for(&self, shape: &[usize]) -> bool {
        let gap = |from: usize, by: usize| self.offsets[from + by].wrapping_sub(self.offsets[from]);
        shape.iter().zip(dense(shape)).all(|(&len, step)| {
            let mut with_a_next = (0..self.offsets.len()).filter(|at| at / step % len + 1 < len);
            with_a_next.all(|at| gap(at, step) == gap(0, step))
        })
    }

    /// Keeps these indices of an axis.
    fn take(&mut self, axis: usize, indices: impl Iterator<Item = usize>) {
        let (indices, len) = (Vec::from_iter(indices), self.shape[axis]);
        let inner: usize = self.shape[axis + 1..].iter().product();
        let blocks = self.offsets.chunks((len * inner).max(1));
        let rows = blocks.flat_map(|block| indices.iter().map(|at| &block[at * inner..][..inner]));
        self.offsets = rows.flatten().copied().collect();
        self.shape[axis] = indices.len();
    }

    fn push(&mut self, step: Step) {
        let shape = self.shape.clone();
        let place = |axis: usize, index: isize| {
            let len = shape[axis] as isize;
            (if index < 0 { index + len } else { index }).clamp(0, len) as usize
        };
        match step {
            Step::Slice(axis, Range { start, end }) => {
                self.take(axis, place(axis, start)..place(axis, end))
            }
            Step::Every(axis, step) => self.take(axis, (0..shape[axis]).step_by(step)),
            Step::Flip(axis) => self.take(axis, (0..shape[axis]).rev()),
            Step::At(axis, index) => {
                self.take(axis, [place(axis, index)].into_iter());
                self.shape.remove(axis);
            }
            Step::InsertAxis(axis) => self.shape.insert(axis, 1),
            Step::Reshape(ref new) => self.shape = new.clone(),
            Step::Permute(ref axes) => {
                let steps = Vec::from_iter(axes.iter().map(|&axis| dense(&shape)[axis]));
                self.shape = axes.iter().map(|&axis| shape[axis]).collect();
                self.offsets =
                    offsets(&self.shape, &steps).into_iter().map(|at| self.offsets[at]).collect();
            }
            Step::BroadcastTo(ref new) => {
                self.shape.insert(0, 1);
                for (axis, &len) in new.iter().enumerate() {
                    let own = self.shape[axis];
                    self.take(axis, (0..len).map(|index| index % own));
                }
            }
        }
        self.steps.push(step);
    }
}

fn shuffled(rng: &mut Rng, rank: usize) -> Vec<usize> {
    let mut axes = Vec::from_iter(0..rank);
    rng.shuffle(&mut axes);
    axes
}

/// Leaves out the offsets, which would bury the steps.
impl std::fmt::Debug for Chain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} then {:?}", self.whole, self.steps)
    }
}
