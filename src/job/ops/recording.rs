//! What the operations share: the way from an `Expr` to the graph and back.

use crate::error::{Result, error};
use crate::expr::{Element, Expr, arrays_of, attempt, values_of, with_job};
use crate::graph::{
    ArrayGraph, FIXED_LEVEL, Index, NodeId, NodeOp, Parts, Reindex, filled_with_zeros,
};
use crate::shape::{count_of, spliced};

/// After a failure, arrays no longer have the shapes that they should.
pub(in crate::job) fn check_trace() -> Result<()> {
    attempt(|| Ok(())).ok_or_else(|| error!(InvalidArgument, "the trace has failed"))
}

pub(in crate::job) fn parts_of<T: Element>(value: Expr<T>) -> Result<Parts> {
    Ok(arrays_of(value)?.swap_remove(0))
}

pub(super) fn shape_of<T: Element>(value: Expr<T>) -> Result<Vec<usize>> {
    let parts = parts_of(value)?;
    with_job(|job| Ok(job.graph.shape_of(&parts).into()))
}

/// The array that `add` puts in the graph.
pub(super) fn added<T: Element>(
    add: impl FnOnce(&mut ArrayGraph) -> Result<Parts>,
) -> Result<Expr<T>> {
    with_job(|job| add(&mut job.graph)).map(|parts| values_of(&[parts]))
}

/// Runs an operation of the caller's that has no operand. If it fails, the job does.
#[track_caller]
pub(crate) fn made<T: Element>(operation: impl FnOnce() -> Result<Expr<T>>) -> Expr<T> {
    attempt(operation).unwrap_or_else(|| values_of(&[]))
}

impl<T: Element> Expr<T> {
    /// Runs an operation of the caller's, which gets this array's shape. If it fails, the job does.
    #[track_caller]
    pub(super) fn composed<U: Element>(
        self,
        operation: impl FnOnce(&[usize]) -> Result<Expr<U>>,
    ) -> Expr<U> {
        attempt(|| operation(&shape_of(self)?)).unwrap_or_else(|| self.stand_in())
    }

    /// The same for one that works on the graph, and gets this array's parts too.
    #[track_caller]
    pub(super) fn on_graph<U: Element>(
        self,
        operation: impl FnOnce(&mut ArrayGraph, &Parts, &[usize]) -> Result<Parts>,
    ) -> Expr<U> {
        self.composed(|shape| {
            let parts = parts_of(self)?;
            added(|graph| operation(graph, &parts, shape))
        })
    }
}

impl<T: Element> Expr<T> {
    /// The same array, put in memory. The pass that gives a part of its lines then writes only that.
    pub(crate) fn stored(self) -> Self {
        self.on_graph(|graph, parts, _| {
            Ok(graph.add_whole(NodeOp::Stored {
                value: parts.clone(),
                level: FIXED_LEVEL,
                tag: graph.new_tag(),
            }))
        })
    }
}

/// A view of this shape. `indices` gets the view's own, and gives those in its source.
pub(in crate::job) fn reindexed(
    graph: &mut ArrayGraph,
    parts: &[NodeId],
    (shape, pads): (Vec<usize>, bool),
    indices: impl FnOnce(Vec<Index>, &[usize]) -> Vec<Index>,
) -> Result<Parts> {
    if count_of(&shape)? == 0 || graph.shape_of(parts).contains(&0) {
        return Ok(filled_with_zeros(graph, graph.type_of(parts), &shape));
    }
    let indices = indices(Index::identity(&shape), &shape);
    Ok(graph.view(parts, Reindex { shape, indices, pads }))
}

pub(super) fn with_len(shape: &[usize], axis: usize, len: usize) -> Vec<usize> {
    spliced(shape, axis..axis + 1, &[len])
}
