//! Sorting points, and taking values between them and a fine grid. The callers have checked the shapes.

use super::recording::{added, check_trace, parts_of};
use super::views::stepped;
use crate::engine::kernels::key_count;
use crate::error::Result;
use crate::expr::{Element, Expr, Float};
use crate::graph::{
    ArrayGraph, FineGrid, GridStep, Gridding, NodeId, NodeOp, Parts, converted, filled_with_zeros,
};
use crate::shape::{Primitive, count_of};
use std::sync::Arc;

/// The parts of the values in a grid of sums, in this type.
pub(in crate::job) fn parts_of_sums(
    graph: &mut ArrayGraph,
    sums: &[NodeId],
    parts: usize,
    primitive: Primitive,
) -> Result<Parts> {
    let last = graph.shape_of(sums).len() - 1;
    let len = graph.shape_of(sums)[last] / parts;
    let planes =
        (0..parts).map(|part| Ok(stepped(graph, sums, (last, len), [(part * len) as i64, 1])?[0]));
    let planes = planes.collect::<Result<Parts>>()?;
    graph.note_pair(&planes);
    Ok(converted(graph, &planes, primitive))
}

/// What a step gives. Spreading gives its grids as one array with the parts of the values.
pub(in crate::job) fn gridded(graph: &mut ArrayGraph, it: Gridding<Parts>) -> Result<Parts> {
    let (spreads, parts) = (it.step == GridStep::Spread, it.values.len());
    let primitive = Primitive::Float(it.grid.stencil.format);
    let whole = graph.add(NodeOp::Gridding(it.into()));
    let (shape, element) = (graph[whole].shape.clone(), graph[whole].element);
    let is_idle =
        count_of(&shape)? == 0 || graph[whole].operands.iter().any(|&it| graph[it].count() == 0);
    let result =
        if is_idle { filled_with_zeros(graph, element, &shape) } else { graph.parts_of(whole) };
    if spreads { parts_of_sums(graph, &result, parts, primitive) } else { Ok(result) }
}

/// Some points, with the grid that they are for.
#[derive(Clone)]
pub(crate) struct GridPoints {
    pub grid: Arc<FineGrid>,
    pub count: usize,
}

impl GridPoints {
    fn step<T: Element>(
        &self,
        step: GridStep,
        points: Expr<impl Element>,
        values: Parts,
    ) -> Result<Expr<T>> {
        let it = Gridding {
            step,
            grid: self.grid.clone(),
            count: self.count,
            points: parts_of(points)?,
            values,
        };
        check_trace().and_then(|()| added(|graph| gridded(graph, it)))
    }

    /// The records of these coordinates.
    pub fn sort(&self, coordinates: Expr<impl Float>) -> Result<Expr<u32>> {
        let keys = key_count(&self.grid, self.count);
        let counts = self.step::<u32>(GridStep::Count { keys }, coordinates, Parts::new())?;
        self.step(GridStep::Place, coordinates, parts_of(counts.cumsum(0).cast::<u32>())?)
    }

    pub fn spread<T: Element>(&self, records: Expr<u32>, values: Expr<T>) -> Result<Expr<T>> {
        self.step(GridStep::Spread, records, parts_of(values)?)
    }

    pub fn interpolate<T: Element>(&self, records: Expr<u32>, grids: Expr<T>) -> Result<Expr<T>> {
        self.step(GridStep::Interpolate, records, parts_of(grids)?)
    }
}
