//! A stage between two transforms that only multiplies the line by an array. A pass has shorter ways to do that
//! than a formula, and can read the array from a copy in the order that suits it.

use super::body::BodyWriter;
use super::chain::Chain;
use super::loops::{Engine, format_of};
use super::ports::{Factor, Planning, view_of};
use super::storage::{Home, StorageId};
use super::tasks::{Lowering, Place, Task};
use crate::engine::native::{Planner, Port};
use crate::engine::recipe::{Buffer, Recipe};
use crate::error::Result;
use crate::graph::{FIXED_LEVEL, Index, NodeOp, other_factor};
use crate::shape::{ElementType, Primitive};

impl Lowering<'_> {
    /// The port of the stage before the link `at`, if it is one of those.
    pub(super) fn factor(
        &self,
        planning: &mut Planning,
        chain: &Chain,
        at: usize,
    ) -> Option<(Port, Factor)> {
        let (graph, stage) = (self.graph, &chain.stages[at]);
        let (&carried, &link) = chain.links.get(at.checked_sub(1)?).zip(chain.links.get(at))?;
        let NodeOp::Transform { operand, .. } = &graph[link].op else { return None };
        let node = other_factor(graph, operand, carried)?;
        let is_alone = stage.stores.is_empty()
            && chain.regrouping.is_none()
            && !self.storages.of.contains_key(&carried)
            && planning.computed.iter().all(|&id| id != node);
        let is_whole = |it: &&StorageId| !self.storages.all[**it].terms.is_padded;
        let storage = *self.storages.of.get(&node).filter(|it| is_alone && is_whole(it))?;

        let (own, writer) = (
            &self.storages.all[storage],
            BodyWriter::new(graph, &self.storages, &stage.shape, true),
        );
        let access = writer
            .access(storage, &Index::broadcast(&Index::identity(&stage.shape), &own.shape))?;
        let strides = access.offset.strides(stage.shape.len())?;
        let mut shape = stage.shape.clone();
        shape.iter_mut().zip(&strides).filter(|(_, by)| **by == 0).for_each(|(len, _)| *len = 1);
        // Anything but a repeated or a constant array may be written by the same kernel.
        let is_only_read = shape != stage.shape || matches!(own.home, Home::Fixed | Home::Table(_));
        let is_copied = chain.line.is_some_and(|line| {
            line.is_real && !Engine::new(self.method).stays_on_chip(line, &stage.shape)
        });
        let is_plain =
            own.aligned && !matches!(own.home, Home::Scalar(_)) && writer.can_be_strided(&access);
        ((is_only_read || is_copied) && is_plain).then_some(())?;

        let is_fixed = graph[node].level() == FIXED_LEVEL && graph[link].level() > FIXED_LEVEL;
        let factor = Factor { node, word: planning.words.0.len(), is_fixed };
        planning.row_strides.push(strides[0]);
        let view =
            view_of(&access, planning.words.add(Place::start(storage)), own.element, &strides);
        Some((Port::new(view, &shape), factor))
    }

    /// Gives the passes the addresses of the copies that they read. The setup makes those that it can, and the
    /// tasks for the others are returned.
    pub(super) fn reorder(&mut self, planning: &mut Planning) -> Result<Vec<Task<Place>>> {
        let mut tasks = Vec::new();
        for (factor, response) in planning.reorderings.drain(..) {
            let (stored, bytes) = response.stored.expect("a pass reads it");
            let byte = ElementType::real(Primitive::Unsigned(1));
            let home = if factor.is_fixed { Home::Fixed } else { Home::Temporary };
            let copy = Place::start(self.storages.add(home, byte, &[bytes], false));
            let source = std::mem::replace(&mut planning.words.0[factor.word], copy);

            let mut planner =
                Planner::new(self.method.hardware, 0, format_of(self.graph, factor.node));
            planner.copy(
                response.natural.moved_to(Buffer::Operand(0)),
                stored.moved_to(Buffer::Operand(1)),
            )?;
            let name = format!("reordering of {:?}", self.graph[factor.node].shape);
            let task = self.task(Recipe::of_passes(name, planner, None), vec![source, copy]);
            if factor.is_fixed {
                self.storages.release_if_only_read_once(factor.node);
            }
            if factor.is_fixed { &mut self.reorderings } else { &mut tasks }.push(task);
        }
        Ok(tasks)
    }
}
