//! Reading and adding at indices that may lie outside an axis.

use super::recording::{added, parts_of, reindexed, shape_of, with_len};
use super::sources::arange;
use super::views::stepped;
use crate::error::{Result, ensure};
use crate::expr::axes::{axes_of, axis_of, check_broadcast};
use crate::expr::{Axes, Element, Expr, Int, Integer, Number};
use crate::graph::{ArrayGraph, Atom, Index, NodeId, NodeOp, Parts, Piece, Placed, converted, sum};
use crate::shape::{Primitive, broadcast, count_of, spliced};

/// What lies beyond the ends of an axis: the modes of NumPy's `pad` and `take`.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let mirror = Job::new(|x: Expr<i32>| x.pad(0, 2, 1, Boundary::Reflect));
/// let padded = mirror.call(&stream, &stream.upload(&[1, 2, 3])?)?;
/// assert_eq!(stream.download(&padded)?, [3, 2, 1, 2, 3, 2]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Boundary {
    /// Zeros. What is added there is lost.
    Zero,
    /// The nearest element.
    Edge,
    /// The axis mirrored about its first and its last element, again and again.
    Reflect,
    /// The axis repeated, so that -1 is its last element.
    Wrap,
}

impl Boundary {
    fn check_len(self, axis: usize, shape: &[usize]) -> Result<()> {
        ensure!(
            self == Self::Zero || shape[axis] > 0,
            "axis {axis} of the shape {shape:?} has no element for `Boundary::{self:?}` to take"
        );
        Ok(())
    }

    /// The element among `len` that an index over `shape` names. One that is reflected is less than `len` outside.
    fn nearby(self, index: Index, len: i64, shape: &[usize]) -> Index {
        let step = match self {
            Self::Zero => return index,
            Self::Wrap => return index.remainder(len, shape),
            Self::Edge => 0,
            Self::Reflect => -1,
        };
        let inside = Piece { start: 0, step: 1, origin: 0 };
        let after = Piece { start: len, step, origin: (len - 1) * (1 - step) };
        index.piecewise(&[Piece { start: i64::MIN, step, ..inside }, inside, after], shape)
    }

    /// The element among `len` that each index names, as the node of an array with `trailing` more axes.
    fn resolve<I: Integer>(self, index: Expr<I>, len: usize, trailing: usize) -> Result<NodeId> {
        let (last, period) = (
            len as i64 - 1,
            if self == Self::Wrap { len } else { 2 * len.saturating_sub(1) }.max(1),
        );
        let index: Expr<i64> = match (I::TYPE.primitive, self) {
            (Primitive::Unsigned(8), Self::Zero | Self::Edge) => {
                index.cast::<u64>().min(len as u64).cast()
            }
            (Primitive::Unsigned(8), _) => (index.cast::<u64>() % period as u64).cast(),
            _ => index.cast(),
        };
        let within_a_period = || index % period as i64;
        let index = match self {
            Self::Zero => index,
            Self::Edge => index.clamp(0, last),
            Self::Reflect => last - (last - within_a_period().abs()).abs(),
            Self::Wrap => {
                within_a_period().lt(0).select(within_a_period() + len as i64, within_a_period())
            }
        };
        Ok(parts_of(index.with_trailing_axes(trailing))?[0])
    }
}

fn is_zero(graph: &ArrayGraph, id: NodeId) -> bool {
    match graph[id].op {
        NodeOp::View(source, _) => {
            graph[source].op == NodeOp::Constant(graph[id].element.primitive, 0)
        }
        _ => false,
    }
}

/// The indices in an array whose `axis` is read at `node`, from those of the result, which has `rank` axes there.
fn indexed(own: &[Index], axis: usize, rank: usize, node: NodeId) -> Vec<Index> {
    spliced(own, axis..axis + rank, &[Index::of(Atom::Value(node))])
}

/// Each part has an array of its own, so that neighbouring threads add to neighbouring words.
pub(in crate::job) fn scattered(
    graph: &mut ArrayGraph,
    Placed { values, indices }: Placed,
    shape: &[usize],
) -> Parts {
    let sums = Parts::from_iter(values.iter().map(|&part| {
        let added = Placed { values: Parts::from_slice(&[part]), indices: indices.clone() };
        graph.add_whole(NodeOp::Scatter { added, shape: shape.into() })[0]
    }));
    graph.note_pair(&sums);
    sums
}

impl<T: Element> Expr<T> {
    /// Lengthens some axes by `before` elements at their starts and `after` at their ends.
    #[track_caller]
    pub fn pad(self, axes: impl Axes, before: usize, after: usize, boundary: Boundary) -> Self {
        let along = |padded: Self, axis: usize| {
            let (shape, parts) = (shape_of(padded)?, parts_of(padded)?);
            let (own, len) =
                (shape[axis], shape[axis].saturating_add(before).saturating_add(after));
            count_of(&with_len(&shape, axis, len))?;
            match boundary {
                _ if len == own => Ok(padded),
                Boundary::Zero => {
                    added(|graph| stepped(graph, &parts, (axis, len), [-(before as i64), 1]))
                }
                Boundary::Reflect if before.max(after) >= own => {
                    padded.gathered(axis, arange(len) - before as i64, boundary)
                }
                _ => added(|graph| {
                    boundary.check_len(axis, &shape)?;
                    reindexed(
                        graph,
                        &parts,
                        (with_len(&shape, axis, len), false),
                        |mut indices, new| {
                            indices[axis] = boundary.nearby(
                                indices[axis].clone() + -(before as i64),
                                own as i64,
                                new,
                            );
                            indices
                        },
                    )
                }),
            }
        };
        self.composed(|shape| axes_of(&axes, shape)?.into_iter().try_fold(self, along))
    }

    /// The elements at the indices in an array, along one axis. The axes of `index` take the place of that
    /// one, as in NumPy's `take`. Any index is safe, and `boundary` says what one outside the axis means.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let look_up = Job::new(|table: Expr<f32>, index: Expr<i32>| table.take(0, index, Boundary::Zero));
    /// let (table, index) = (stream.upload(&[0.5f32, 1.5])?, stream.upload(&[1, 7, 0])?);
    /// assert_eq!(stream.download(&look_up.call(&stream, (&table, &index))?)?, [1.5, 0.0, 0.5]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn take<I: Integer>(self, axis: impl Int, index: Expr<I>, boundary: Boundary) -> Self {
        self.composed(|shape| self.gathered(axis_of(axis, shape)?, index, boundary))
    }

    /// For each line along an axis, the elements at its own indices, as NumPy's `take_along_axis`. `index` has as many axes
    /// as this array, and along the others the two broadcast.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let after_the_peak = Job::new(|x: Expr<i32>| x.take_along_axis(1, x.argmax(1).insert_axis(1) + 1, Boundary::Wrap));
    /// let rows = Array::upload(&stream, &[1, 9, 2, 3, 4, 8], &[2, 3])?;
    /// assert_eq!(stream.download(&after_the_peak.call(&stream, &rows)?)?, [2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn take_along_axis<I: Integer>(
        self,
        axis: impl Int,
        index: Expr<I>,
        boundary: Boundary,
    ) -> Self {
        self.composed(|shape| {
            let (axis, own) = (axis_of(axis, shape)?, shape_of(index)?);
            ensure!(
                own.len() == shape.len(),
                "the indices have the shape {own:?}, and the array {shape:?}; give them as many axes with `insert_axis`"
            );
            let taken = broadcast([&with_len(shape, axis, 1)[..], &own])?;
            if count_of(&taken)? > 0 {
                boundary.check_len(axis, shape)?;
            }
            let (node, parts) = (boundary.resolve(index, shape[axis], 0)?, parts_of(self)?);
            added(|graph| {
                reindexed(graph, &parts, (taken, boundary == Boundary::Zero), |indices, _| {
                    indexed(&Index::broadcast(&indices, shape), axis, 1, node)
                })
            })
        })
    }

    fn gathered<I: Integer>(self, axis: usize, index: Expr<I>, boundary: Boundary) -> Result<Self> {
        let (shape, parts, own) = (shape_of(self)?, parts_of(self)?, shape_of(index)?);
        let taken = spliced(&shape, axis..axis + 1, &own);
        if count_of(&taken)? > 0 {
            boundary.check_len(axis, &shape)?;
        }
        let node = boundary.resolve(index, shape[axis], shape.len() - axis - 1)?;
        let pads = boundary == Boundary::Zero;
        added(|graph| {
            reindexed(graph, &parts, (taken, pads), |indices, _| {
                indexed(&indices, axis, own.len(), node)
            })
        })
    }
}

impl<T: Number> Expr<T> {
    /// This array, with each of `values` added where [`take`](Self::take) would have read it, as by
    /// `numpy.add.at`. The values broadcast to the shape that `take` would give.
    ///
    /// Values that meet at one element are added in any order, so a float's last bits may differ from run to run.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let histogram = Job::new(|bin: Expr<u8>| zeros::<i32>(3).scatter_add(0, bin, 1, Boundary::Edge));
    /// let counts = histogram.call(&stream, &stream.upload(&[0u8, 2, 9, 2])?)?;
    /// assert_eq!(stream.download(&counts)?, [1, 0, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn scatter_add<I: Integer>(
        self,
        axis: impl Int,
        index: Expr<I>,
        values: impl crate::expr::IntoExpr<Self>,
        boundary: Boundary,
    ) -> Self {
        let values: Self = values.lift();
        self.composed(|shape| {
            let (axis, own, parts) = (axis_of(axis, shape)?, shape_of(index)?, parts_of(values)?);
            let taken = spliced(shape, axis..axis + 1, &own);
            check_broadcast(&shape_of(values)?, &taken)?;
            if count_of(&taken)? > 0 {
                boundary.check_len(axis, shape)?;
            }
            let node = boundary.resolve(index, shape[axis], shape.len() - axis - 1)?;
            if taken.contains(&0) || shape.contains(&0) {
                return Ok(self);
            }
            let before = parts_of(self)?;
            added(|graph| {
                // The device adds atomically only in 32 and 64 bits.
                let wide = match T::TYPE.primitive {
                    Primitive::Float(format) => Primitive::Float(format.computed()),
                    narrow if narrow.bytes() < 4 => Primitive::Unsigned(4),
                    wide => wide,
                };
                let values = converted(graph, &parts, wide);
                let (values, indices) = (
                    graph.broadcast_to(&values, &taken),
                    indexed(&Index::identity(&taken), axis, own.len(), node),
                );
                let mut sums = scattered(graph, Placed { values, indices }, shape);
                if !before.iter().all(|&part| is_zero(graph, part)) {
                    let before = converted(graph, &before, wide);
                    sums = sum(graph, &before, &sums);
                }
                Ok(converted(graph, &sums, T::TYPE.primitive))
            })
        })
    }
}
