//! Arrays that are put together from others, or from overlapping frames.

use super::indexing::Boundary;
use super::recording::{made, reindexed, shape_of, with_len};
use super::reductions::reduced;
use super::sources::along;
use crate::error::{Result, ensure, error};
use crate::expr::axes::axis_of;
use crate::expr::{Element, Expr, Int, Number};
use crate::graph::{ArrayGraph, Index, NodeOp, Parts, Reducer, Summing, converted};
use crate::shape::{count_of, spliced};

/// Joins arrays along an axis. Their other lengths must be equal.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let there_and_back = Job::new(|x: Expr<i32>| concatenate(0, &[x, x.flip(0).slice(0, 1..)]));
/// assert_eq!(stream.download(&there_and_back.call(&stream, &stream.upload(&[1, 2, 3])?)?)?, [1, 2, 3, 2, 1]);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn concatenate<T: Element>(axis: impl Int, arrays: &[Expr<T>]) -> Expr<T> {
    made(|| {
        let none = || error!(InvalidArgument, "there are no arrays to join");
        let first = shape_of(*arrays.first().ok_or_else(none)?)?;
        let (axis, mut len) = (axis_of(axis, &first)?, 0usize);
        for &array in arrays {
            let shape = shape_of(array)?;
            ensure!(
                shape.len() == first.len()
                    && with_len(&shape, axis, 0) == with_len(&first, axis, 0),
                "the shapes {first:?} and {shape:?} cannot be joined along axis {axis}"
            );
            len = len.saturating_add(shape[axis]);
        }
        count_of(&with_len(&first, axis, len))?;
        joined(axis, arrays)
    })
}

fn joined<T: Element>(axis: usize, arrays: &[Expr<T>]) -> Result<Expr<T>> {
    if let [only] = arrays {
        return Ok(*only);
    }
    let (front, back) = arrays.split_at(arrays.len() / 2);
    let [front, back] = [joined(axis, front)?, joined(axis, back)?];
    let (shape, back_len) = (shape_of(front)?, shape_of(back)?[axis]);
    let (front_len, len) = (shape[axis], shape[axis] + back_len);
    // One element needs no bounds, since it can be read everywhere.
    let spread = |array: Expr<T>, own: usize, before: usize| match own {
        1 => array,
        _ => array.pad(axis, before, len - before - own, Boundary::Zero),
    };
    let is_front = along(axis, len, shape.len()).lt(front_len as i64);
    Ok(match (front_len, back_len) {
        (0, _) => back,
        (_, 0) => front,
        _ => is_front.select(spread(front, front_len, 0), spread(back, back_len, front_len)),
    })
}

/// Joins arrays of one shape along a new axis.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let interleave = Job::new(|left: Expr<i16>, right: Expr<i16>| stack(-1, &[left, right]));
/// let stereo = interleave.call(&stream, (&stream.upload(&[1i16, 2])?, &stream.upload(&[8i16, 9])?))?;
/// assert_eq!((stereo.shape(), stream.download(&stereo)?), (&[2, 2][..], vec![1, 8, 2, 9]));
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn stack<T: Element>(axis: impl Int, arrays: &[Expr<T>]) -> Expr<T> {
    made(|| Ok(concatenate(axis, &Vec::from_iter(arrays.iter().map(|it| it.insert_axis(axis))))))
}

impl<T: Number> Expr<T> {
    /// Adds up frames that start `hop` apart, which is the adjoint of [`frames`](Self::frames). `axis` counts the
    /// frames, and the next one the places in a frame. They become one axis, which ends where the last frame does.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let coverage = Job::new(|x: Expr<f32>| x.frames(0, 3, 2).overlap_add(0, 2));
    /// let counts = coverage.call(&stream, &stream.upload(&[1.0f32; 5])?)?;
    /// assert_eq!(stream.download(&counts)?, [1.0, 1.0, 2.0, 1.0, 1.0]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn overlap_add(self, axis: impl Int, hop: usize) -> Self {
        self.on_graph(|graph, parts, shape| {
            let axis = axis_of(axis, shape)?;
            ensure!(
                axis + 1 < shape.len(),
                "the shape {shape:?} has no axis for the places in a frame after axis {axis}"
            );
            ensure!(hop > 0, "the hop is 0; make it at least 1");
            overlapped(graph, parts, axis, hop)
        })
    }
}

pub(in crate::job) fn overlapped(
    graph: &mut ArrayGraph,
    parts: &Parts,
    axis: usize,
    hop: usize,
) -> Result<Parts> {
    let shape = graph.shape_of(parts).to_vec();
    let (frames, len) = (shape[axis], shape[axis + 1]);
    let total =
        frames.checked_sub(1).map_or(0, |last| last.saturating_mul(hop).saturating_add(len));
    count_of(&spliced(&shape, axis..axis + 2, &[total]))?;
    let (hop, terms) = (hop.min(total.max(1)), len.div_ceil(hop).min(frames));
    // Each output takes one place of each frame that reaches it, from the last of those back.
    let gathered = reindexed(
        graph,
        parts,
        (spliced(&shape, axis..axis + 2, &[terms, total]), true),
        |indices, own| {
            let (back, time) = (indices[axis].clone(), indices[axis + 1].clone());
            let frame = match terms == frames {
                true => back,
                false => time.clone().quotient(hop as i64, own) + back * -1,
            };
            let place: Index = time + frame.clone() * -(hop as i64);
            spliced(&indices, axis..axis + 2, &[frame, place])
        },
    )?;
    let sum = reduced(graph, &gathered, Reducer::Sum, vec![axis])?;
    let plain = converted(graph, &sum, graph.type_of(parts).primitive);
    let in_pass = |tag| NodeOp::Summed {
        operand: parts.clone(),
        axis,
        summing: Summing::Overlaps { hop },
        tag,
    };
    Ok(if len == 0 { plain } else { graph.either(&plain, in_pass) })
}
