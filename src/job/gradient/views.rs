//! The adjoint of a view, which adds up the cotangents of all that read each element.
//!
//! A scatter does that for any view. Those of a job's own operations have faster ways, which add in a fixed order.

use crate::codegen::Operation;
use crate::error::Result;
use crate::graph::{ArrayGraph, Atom, Index, NodeOp, Parts, Placed, Reducer};
use crate::job::ops::{overlapped, reduced, reindexed, scattered, stepped};
use crate::shape::spliced;

/// The cotangent of an array of `shape`, from that of its view at these indices.
pub(super) fn unviewed(
    graph: &mut ArrayGraph,
    values: Parts,
    indices: &[Index],
    shape: &[usize],
) -> Result<Parts> {
    let own = graph.shape_of(&values).to_vec();
    let is_reshaped = own.iter().product::<usize>() == shape.iter().product()
        && indices.iter().zip(shape).all(|(index, &len)| index.is_within(len, &own))
        && Index::flat(indices, shape) == Index::flat(&Index::identity(&own), &own);
    if is_reshaped {
        return reindexed(graph, &values, (shape.into(), false), |at, _| {
            Index::flat(&at, shape).unravelled(&own, shape)
        });
    }
    let readings = indices.iter().zip(shape).map(|(index, &len)| Reading::of(index, len, &own));
    let readings = Vec::from_iter(readings);
    let mut axes = Vec::from_iter(readings.iter().flatten().flat_map(Reading::axes));
    axes.sort_unstable();
    let Some(readings) = readings
        .into_iter()
        .collect::<Option<Vec<_>>>()
        .filter(|_| axes.is_sorted_by(|a, b| a < b))
    else {
        return Ok(scattered(graph, Placed { values, indices: indices.into() }, shape));
    };
    for (at, reading) in readings.iter().enumerate() {
        match *reading {
            Reading::Frames { axis, hop, origin } => {
                let sums = overlapped(graph, &values, axis, hop)?;
                let own = graph.shape_of(&sums).to_vec();
                let places = spliced(&Index::identity(&own), axis..axis, &[Index::default()]);
                let mut indices = substituted(indices, &places, &own);
                indices[at] = Index::along(axis, &own) + origin;
                return unviewed(graph, sums, &indices, shape);
            }
            Reading::Pieces { axis, ref pieces } => {
                let mut terms = Vec::new();
                for (index, first, len) in pieces {
                    let piece = stepped(graph, &values, (axis, *len), [*first, 1])?;
                    let own = graph.shape_of(&piece).to_vec();
                    let mut places = Index::identity(&own);
                    places[axis] = places[axis].clone() + *first;
                    let indices = spliced(indices, at..at + 1, std::slice::from_ref(index));
                    terms.push(unviewed(
                        graph,
                        piece,
                        &substituted(&indices, &places, &own),
                        shape,
                    )?);
                }
                return Ok(terms
                    .into_iter()
                    .reduce(|a, b| added(graph, &a, &b))
                    .expect("there are pieces"));
            }
            _ => {}
        }
    }
    inverted(graph, values, (&readings, &axes), shape)
}

/// How a view reads one axis of its source.
enum Reading {
    At(i64),
    Steps {
        axis: usize,
        step: i64,
        origin: i64,
    },
    Rolled {
        axis: usize,
        origin: i64,
    },
    /// With the places in a frame along the next axis.
    Frames {
        axis: usize,
        hop: usize,
        origin: i64,
    },
    /// Each piece has a plain index, and its start and its length along the axis.
    Pieces {
        axis: usize,
        pieces: Vec<(Index, i64, usize)>,
    },
}

impl Reading {
    fn of(index: &Index, len: usize, shape: &[usize]) -> Option<Self> {
        let origin = index.origin;
        let along = |index: &Index| {
            if let [(Atom::Axis(axis), 1)] = index.terms[..] { Some(axis) } else { None }
        };
        Some(match &index.terms[..] {
            [] => Self::At(origin),
            &[(Atom::Axis(axis), step)] => Self::Steps { axis, step, origin },
            &[(Atom::Axis(axis), hop @ 1..), (Atom::Axis(next), 1)] if next == axis + 1 => {
                Self::Frames { axis, hop: hop as usize, origin }
            }
            [(Atom::Remainder(of, by), 1)]
                if origin == 0 && [*by as usize, shape[along(of)?]] == [len; 2] =>
            {
                Self::Rolled { axis: along(of)?, origin: of.origin }
            }
            [(atom @ (Atom::Remainder(of, _) | Atom::Piecewise(of, _)), _)] => {
                let piece = |(value, (place, len)): (Index, (Index, usize))| {
                    (index.clone().replaced(atom, &value), -place.origin, len)
                };
                Self::Pieces {
                    axis: along(of)?,
                    pieces: atom.as_pieces(shape)?.into_iter().map(piece).collect(),
                }
            }
            _ => return None,
        })
    }

    /// Those of the view that it depends on.
    fn axes(&self) -> std::ops::Range<usize> {
        match *self {
            Self::At(_) => 0..0,
            Self::Frames { axis, .. } => axis..axis + 2,
            Self::Steps { axis, .. } | Self::Rolled { axis, .. } | Self::Pieces { axis, .. } => {
                axis..axis + 1
            }
        }
    }
}

fn substituted(indices: &[Index], places: &[Index], shape: &[usize]) -> Vec<Index> {
    indices.iter().map(|index| index.substituted(places, shape, &mut |node| node)).collect()
}

fn added(graph: &mut ArrayGraph, a: &Parts, b: &Parts) -> Parts {
    let sum = Parts::from_iter(
        a.iter().zip(b).map(|(&a, &b)| graph.add(NodeOp::Apply(Operation::Add, [a, b][..].into()))),
    );
    graph.note_pair(&sum);
    sum
}

/// For a view that reads each element at most once, apart from being broadcast along the axes that are not `used`.
fn inverted(
    graph: &mut ArrayGraph,
    values: Parts,
    (readings, used): (&[Reading], &[usize]),
    shape: &[usize],
) -> Result<Parts> {
    let unused = (0..graph.shape_of(&values).len()).filter(|axis| !used.contains(axis));
    let values = reduced(graph, &values, Reducer::Sum, unused.collect())?;
    // An element was read only if all of these are 0.
    let (mut indices, mut misses) = (vec![Index::default(); used.len()], Vec::new());
    for ((reading, place), &len) in readings.iter().zip(Index::identity(shape)).zip(shape) {
        let index = match *reading {
            Reading::At(origin) => {
                misses.push(place + -origin);
                continue;
            }
            Reading::Steps { step, origin, .. } => {
                let distance = (place + -origin) * step.signum();
                misses.push(distance.clone().remainder(step.abs(), shape));
                distance.quotient(step.abs(), shape)
            }
            Reading::Rolled { origin, .. } => (place + -origin).remainder(len as i64, shape),
            Reading::Frames { .. } | Reading::Pieces { .. } => {
                unreachable!("it has been taken apart")
            }
        };
        indices[used.partition_point(|&it| it < reading.axes().start)] = index;
    }
    misses.retain(|miss| *miss != Index::default());
    // Each is an index along an axis of length 1, beyond which lie zeros.
    let own = graph.shape_of(&values).to_vec();
    let widened = [own.clone(), vec![1; misses.len()]].concat();
    let values =
        reindexed(graph, &values, (widened.clone(), false), |all, _| all[..own.len()].into())?;
    indices.extend(misses);
    let pads = indices.iter().zip(&widened).any(|(index, &len)| !index.is_within(len, shape));
    reindexed(graph, &values, (shape.into(), pads), |_, _| indices)
}
