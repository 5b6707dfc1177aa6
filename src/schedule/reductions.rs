//! The task of some reductions along the same axes.

use super::body::{Body, BodyOperand, BodyWriter};
use super::chain::{Chain, reduced_axes};
use super::tasks::{Addresses, Lowering, Place, Task};
use super::tiling::Tiling;
use crate::engine::recipe::{Action, Recipe, RecipeStep};
use crate::expr::{Binding, Reduction, Term};
use crate::graph::{Index, NodeId, NodeOp};
use crate::shape::{ElementType, Format};
use std::sync::Arc;

/// The most results that one thread takes, and what their terms together may have of code and of arrays.
const MOST_GROUPED: usize = 4;
const LARGEST_GROUP: usize = 128;
const MOST_ARRAYS: usize = 16;

/// Neighbouring results that one thread takes, since their terms read the same elements of a large array.
#[derive(Clone, Copy)]
pub(super) struct Grouping {
    /// Among the terms' axes.
    axis: usize,
    len: usize,
}

impl Grouping {
    pub const NONE: Self = Self { axis: 0, len: 1 };

    /// The shape of an array's groups, and each member's indices in terms of those.
    fn members(self, shape: &[usize]) -> (Vec<usize>, Vec<Vec<Index>>) {
        if self.len == 1 {
            return (shape.into(), vec![Index::identity(shape)]);
        }
        let mut groups = shape.to_vec();
        groups[self.axis] /= self.len;
        let member = |at: usize| {
            let mut indices = Index::identity(&groups);
            indices[self.axis] = indices[self.axis].clone() * self.len as i64 + at as i64;
            indices
        };
        let members = (0..self.len).map(member).collect();
        (groups, members)
    }
}

fn arrays_of(body: &Body) -> &[BodyOperand] {
    &body.operands[..body.operands.iter().take_while(|it| **it != BodyOperand::Carried).count()]
}

fn tiling_of(body: &Body, binding: &Binding, axes: &[usize]) -> Option<Tiling> {
    let kept = Vec::from_iter((0..binding.shape.len()).filter(|axis| !axes.contains(axis)));
    Tiling::of(binding, &kept).filter(|_| body.formula.positions.is_empty())
}

impl Lowering<'_> {
    pub(super) fn reduce(&mut self, chain: &Chain) -> Task<Place> {
        let (shape, mut body) = (&chain.stages[0].shape, self.terms(chain, Grouping::NONE));
        let grouping = self.grouping(chain, &body).unwrap_or(Grouping::NONE);
        if grouping.len > 1 {
            body = self.terms(chain, grouping);
        }
        self.reduce_task(&chain.reductions, (shape, grouping), body)
    }

    fn terms(&self, chain: &Chain, grouping: Grouping) -> Body {
        let (graph, (shape, members)) = (self.graph, grouping.members(&chain.stages[0].shape));
        let mut writer = BodyWriter::new(graph, &self.storages, &shape, false);
        self.write_stores(&mut writer, &chain.stages[0], &members[0]);
        for operand in chain.reductions.iter().map(|&id| &graph[id].operands) {
            for indices in &members {
                let parts = writer.values(operand, indices);
                writer.output(graph.type_of(operand), BodyOperand::Carried, &parts);
            }
        }
        writer.finish()
    }

    /// `body` has the terms of one result.
    fn grouping(&self, chain: &Chain, body: &Body) -> Option<Grouping> {
        let (stage, arrays) = (&chain.stages[0], arrays_of(body));
        (stage.stores.is_empty() && chain.reductions.len() == 1).then_some(())?;
        let (binding, _) = self.bind(&stage.shape, arrays, &mut Addresses::default());
        let axis = tiling_of(body, &binding, reduced_axes(self.graph, chain.reductions[0]))?
            .repeated_axis();
        let most =
            MOST_GROUPED.min(LARGEST_GROUP / stage.size.max(1)).min(MOST_ARRAYS / arrays.len());
        (2..=most)
            .rev()
            .find(|&len| stage.shape[axis].is_multiple_of(len))
            .map(|len| Grouping { axis, len })
    }

    /// `body` gives the terms of `reductions` over `shape`, or their partial results, after any arrays that it writes.
    pub fn reduce_task(
        &mut self,
        reductions: &[NodeId],
        (shape, grouping): (&[usize], Grouping),
        body: Body,
    ) -> Task<Place> {
        let (graph, mut words) = (self.graph, Addresses::default());
        let (axes, first) = (reduced_axes(graph, reductions[0]), &graph[reductions[0]]);
        let term = |&id: &NodeId| {
            let NodeOp::Reduce { ref operand, reducer, .. } = graph[id].op else { unreachable!() };
            Term::new(reducer, graph.type_of(operand), graph[id].element)
        };
        let (binding, mut buffers) =
            self.bind(&grouping.members(shape).0, arrays_of(&body), &mut words);
        let axis = grouping.axis - axes.iter().filter(|&&it| it < grouping.axis).count();
        let (groups, members) = Grouping { axis, ..grouping }.members(&first.shape);
        let writer = BodyWriter::new(graph, &self.storages, &groups, false);
        let results =
            Vec::from_iter(reductions.iter().flat_map(|id| members.iter().map(move |at| (id, at))));
        let outputs = results.iter().filter_map(|(id, at)| {
            writer.access(self.storages.of[id], at).map(BodyOperand::Strided)
        });
        let (outputs, targets) = self.bind(&groups, &Vec::from_iter(outputs), &mut words);

        let tiling = tiling_of(&body, &binding, axes);
        let mut reduction =
            Reduction::new(results.iter().map(|(id, _)| term(id)).collect(), body.formula);
        if tiling.is_some() || grouping.len > 1 {
            reduction = reduction.with_shared_reads();
        }
        let (binding, axes_walked, outputs) = match tiling {
            Some(tiling) => (
                tiling.applied(&binding, axes),
                Vec::from_iter((tiling.rank()..).take(axes.len())),
                tiling.applied_to_results(&outputs, axes),
            ),
            None => (binding, axes.to_vec(), outputs),
        };
        let reduction = Arc::new(reduction);
        let (total, mut steps) = (graph[first.operands[0]].count() / first.count(), Vec::new());
        for level in reduction.levels(binding, &axes_walked, &outputs, total) {
            let partial =
                |element: &ElementType| words.add(self.scratch(level.partials() * element.bytes()));
            let partials = Vec::from_iter(reduction.partial_types().iter().map(partial));
            let own =
                [std::mem::replace(&mut buffers, partials.clone()), targets.clone(), partials]
                    .concat();
            steps.push(RecipeStep {
                action: Action::Reduce(reduction.clone(), level.into()),
                buffers: own,
            });
        }
        let names =
            Vec::from_iter(reductions.iter().map(|id| term(id).reducer.name())).join(" and ");
        self.task(
            Recipe::of_steps(format!("{names} of {shape:?} along {axes:?}"), Format::F32, steps),
            words.0,
        )
    }
}
