//! Views, which become addresses in the kernels that read them.

use super::recording::{reindexed, shape_of, with_len};
use crate::error::{Result, ensure, error};
use crate::expr::axes::{
    self, axes_of, axis_of, check_broadcast, permutation_of, place_of, range_of, reshaped,
};
use crate::expr::{Axes, Element, Expr, Int, Ints, Span, attempt};
use crate::graph::{ArrayGraph, Index, NodeId, Parts};
use crate::shape::spliced;

/// The elements `first`, `first + step` and so on along an axis. Any beyond its ends are zeros.
pub(in crate::job) fn stepped(
    graph: &mut ArrayGraph,
    parts: &[NodeId],
    (axis, len): (usize, usize),
    [first, step]: [i64; 2],
) -> Result<Parts> {
    let own = graph.shape_of(parts).to_vec();
    let last = i128::from(first) + i128::from(step) * (len as i128 - 1);
    let pads = [first.into(), last].iter().any(|index| !(0..own[axis] as i128).contains(index));
    reindexed(graph, parts, (with_len(&own, axis, len), pads), |mut indices, _| {
        indices[axis] = indices[axis].clone() * step + first;
        indices
    })
}

pub(in crate::job) fn framed(
    graph: &mut ArrayGraph,
    parts: &[NodeId],
    axis: usize,
    [len, hop]: [usize; 2],
) -> Result<Parts> {
    let own = graph.shape_of(parts);
    let shape = spliced(own, axis..axis + 1, &[1 + (own[axis] - len) / hop, len]);
    reindexed(graph, parts, (shape, false), |indices, _| {
        spliced(
            &indices,
            axis..axis + 2,
            &[indices[axis].clone() * hop as i64 + indices[axis + 1].clone()],
        )
    })
}

pub(in crate::job) fn at_index(
    graph: &mut ArrayGraph,
    parts: &[NodeId],
    axis: usize,
    index: usize,
) -> Result<Parts> {
    let shape = spliced(graph.shape_of(parts), axis..axis + 1, &[]);
    reindexed(graph, parts, (shape, false), |indices, _| {
        spliced(&indices, axis..axis, &[Index::constant(index as i64)])
    })
}

/// These work on whole arrays, and so only in a [`Job`](crate::job::Job). They have NumPy's meaning. If one is
/// given an axis or a shape that does not fit, each call of the job fails with the line that made the mistake.
impl<T: Element> Expr<T> {
    /// The lengths of its axes.
    #[track_caller]
    pub fn shape(self) -> Vec<usize> {
        shape_of(self).ok().or_else(|| attempt(|| shape_of(self))).unwrap_or_default()
    }

    /// The length of one axis.
    #[track_caller]
    pub fn len_along(self, axis: impl Int) -> usize {
        attempt(|| shape_of(self).and_then(|shape| Ok(shape[axis_of(axis, &shape)?]))).unwrap_or(1)
    }

    /// The elements in a range along an axis, as `x[:, start:end]`.
    #[track_caller]
    pub fn slice(self, axis: impl Int, span: impl Span) -> Self {
        self.on_graph(|graph, parts, shape| {
            let axis = axis_of(axis, shape)?;
            let range = range_of(&span, shape[axis]);
            stepped(graph, parts, (axis, range.len()), [range.start as i64, 1])
        })
    }

    /// The first element along an axis, and each `step`th after it, as `x[::step]`.
    #[track_caller]
    pub fn step_by(self, axis: impl Int, step: usize) -> Self {
        self.on_graph(|graph, parts, shape| {
            let axis = axis_of(axis, shape)?;
            ensure!(step > 0, "the step is 0; make it at least 1");
            stepped(
                graph,
                parts,
                (axis, shape[axis].div_ceil(step)),
                [0, step.min(shape[axis]) as i64],
            )
        })
    }

    /// The elements at one index of an axis, without that axis.
    #[track_caller]
    pub fn at(self, axis: impl Int, index: impl Int) -> Self {
        self.on_graph(|graph, parts, shape| {
            let axis = axis_of(axis, shape)?;
            let outside = || {
                error!(
                    InvalidArgument,
                    "the index {} is out of range for axis {axis} of the shape {shape:?}",
                    index.signed()
                )
            };
            at_index(graph, parts, axis, place_of(index, shape[axis]).ok_or_else(outside)?)
        })
    }

    /// The array [`at`](Self::at) each index of an axis, which has the length `N`.
    #[track_caller]
    pub fn unstack<const N: usize>(self, axis: impl Int) -> [Self; N] {
        let unstack = || {
            let shape = shape_of(self)?;
            let axis = axis_of(axis, &shape)?;
            ensure!(
                shape[axis] == N,
                "axis {axis} of the shape {shape:?} does not have {N} elements"
            );
            Ok(std::array::from_fn(|index| self.at(axis, index)))
        };
        attempt(unstack).unwrap_or_else(|| [self.stand_in(); N])
    }

    /// The same with `count` new last axes of length 1, so that it broadcasts along them.
    pub(crate) fn with_trailing_axes(self, count: usize) -> Self {
        (0..count).fold(self, |it, _| it.insert_axis(-1))
    }

    /// The same with new axes of length 1, which have these places in the result, as `expand_dims`. After a reduction
    /// along the same axes, it gives what `keepdims` does.
    #[track_caller]
    pub fn insert_axis(self, axes: impl Ints) -> Self {
        self.on_graph(|graph, parts, shape| {
            let (given, mut longer) = (axes.integers(), shape.to_vec());
            let place = |&axis: &isize| {
                place_of(axis, shape.len() + given.len()).ok_or_else(|| {
                    error!(
                        InvalidArgument,
                        "a new axis {axis} is out of range for the shape {shape:?}"
                    )
                })
            };
            let mut places = given.iter().map(place).collect::<Result<Vec<_>>>()?;
            places.sort_unstable();
            ensure!(
                places.is_sorted_by(|a, b| a < b),
                "the new axes {given:?} name one place twice"
            );
            places.iter().for_each(|&axis| longer.insert(axis, 1));
            reindexed(graph, parts, (longer, false), |indices, _| {
                places
                    .iter()
                    .rfold(indices, |indices, &axis| spliced(&indices, axis..axis + 1, &[]))
            })
        })
    }

    /// The same with its axes in this order, as `transpose`.
    #[track_caller]
    pub fn permute(self, axes: impl Axes) -> Self {
        self.on_graph(|graph, parts, shape| {
            let order = permutation_of(&axes, shape)?;
            reindexed(
                graph,
                parts,
                (order.iter().map(|&axis| shape[axis]).collect(), false),
                |own, _| {
                    let mut indices = own.clone();
                    order.iter().zip(own).for_each(|(&axis, index)| indices[axis] = index);
                    indices
                },
            )
        })
    }

    /// The same with its elements in reverse order along some axes.
    #[track_caller]
    pub fn flip(self, axes: impl Axes) -> Self {
        self.moved(axes, |index, len, _| index * -1 + (len - 1))
    }

    /// Moves the elements along some axes by `shift`. Those that leave at one end come in at the other.
    #[track_caller]
    pub fn roll(self, axes: impl Axes, shift: isize) -> Self {
        self.moved(axes, |index, len, shape| {
            (index + -(shift as i64).rem_euclid(len)).remainder(len, shape)
        })
    }

    /// Moves frequency 0 to the middle of some axes.
    #[track_caller]
    pub fn fftshift(self, axes: impl Axes) -> Self {
        self.moved(axes, |index, len, shape| (index + -(len / 2)).remainder(len, shape))
    }

    /// Undoes [`fftshift`](Self::fftshift). The two differ at odd lengths.
    #[track_caller]
    pub fn ifftshift(self, axes: impl Axes) -> Self {
        self.moved(axes, |index, len, shape| (index + len / 2).remainder(len, shape))
    }

    /// `source` gets an index along one of the axes, with that axis's length and the shape.
    #[track_caller]
    fn moved(self, axes: impl Axes, source: impl Fn(Index, i64, &[usize]) -> Index) -> Self {
        self.on_graph(|graph, parts, shape| {
            let axes = axes_of(&axes, shape)?;
            reindexed(graph, parts, (shape.into(), false), |mut indices, _| {
                axes.into_iter().for_each(|it| {
                    indices[it] = source(indices[it].clone(), shape[it] as i64, shape)
                });
                indices
            })
        })
    }

    /// The same elements in row-major order, in another shape. One length may be -1, for whatever is left.
    #[track_caller]
    pub fn reshape(self, lengths: impl Ints) -> Self {
        self.on_graph(|graph, parts, shape| {
            reindexed(graph, parts, (reshaped(&lengths, shape)?, false), |indices, own| {
                Index::flat(&indices, own).unravelled(shape, own)
            })
        })
    }

    /// The array repeated to fill a shape.
    #[track_caller]
    pub fn broadcast_to(self, shape: impl Ints) -> Self {
        self.on_graph(|graph, parts, own| {
            let shape = axes::shape_of(&shape)?;
            check_broadcast(own, &shape)?;
            reindexed(graph, parts, (shape, false), |indices, _| Index::broadcast(&indices, own))
        })
    }

    /// Cuts an axis into frames of `len` elements that start `hop` apart. It becomes two axes: the frames, of
    /// which there are as many as fit whole, and the places in one.
    #[track_caller]
    pub fn frames(self, axis: impl Int, len: usize, hop: usize) -> Self {
        self.on_graph(|graph, parts, shape| {
            let axis = axis_of(axis, shape)?;
            ensure!(hop > 0, "the hop is 0; make it at least 1");
            ensure!(
                len <= shape[axis],
                "a frame of {len} elements does not fit axis {axis} of the shape {shape:?}"
            );
            framed(graph, parts, axis, [len, hop])
        })
    }
}
