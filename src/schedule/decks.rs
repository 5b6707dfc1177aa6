//! One pass for a chain along rows and for the step that combines the *layers* of its result, which are the places along
//! a short axis. Examples are a product of several fields, and a sum over coils.
//!
//! A block takes *decks*, each with one line from every layer. One phase transforms those, and the next combines them.

use super::body::BodyWriter;
use super::chain::{Chain, Group, Regrouping};
use super::images::{WORTHWHILE, images_at, work_of};
use super::loops::LARGEST_STAGE;
use super::ports::{OnChip, Planning};
use super::storage::owner_of;
use super::tasks::{Lowering, Place, Task};
use super::views::layered_axis;
use crate::engine::native::{ChainWork, ImageDesign, LineWork, MemoryView, Planner, Port};
use crate::engine::recipe::{Buffer, Recipe};
use crate::graph::{Index, NodeId, NodeOp};
use crate::shape::ElementType;

/// The shape of an array in the pass, where the layers come just before the rows. Without an `axis` of them, it has one.
fn in_pass(own: &[usize], axis: Option<usize>) -> Vec<usize> {
    let mut shape = own.to_vec();
    let layers = axis.map_or(1, |axis| shape.remove(axis));
    shape.insert(shape.len() - 1, layers);
    shape
}

/// A chain as the pass sees it.
fn regrouped(chain: &Chain, axis: Option<usize>) -> Chain {
    let shape = in_pass(&chain.stages[0].shape, axis);
    let mut indices = Index::identity(&shape);
    let layer = indices.remove(shape.len() - 2);
    if let Some(axis) = axis {
        indices.insert(axis, layer);
    }
    Chain {
        regrouping: Some(Regrouping { axis: shape.len() - 1, shape, indices }),
        ..chain.clone()
    }
}

impl Lowering<'_> {
    /// The axis of the layers, if the second chain reads the first's result only by those, and nothing else reads it.
    fn layers_between(&self, chains @ [first, second]: [&Chain; 2]) -> Option<usize> {
        let (&Self { graph, uses, .. }, line, node) = (self, first.line?, *first.links.last()?);
        let (stage, own) = (&second.stages[0], &graph[node].shape);
        let takers = stage.stores.iter().map(|it| it.node).chain(second.links.first().copied());
        let takers = Vec::from_iter(takers);
        let mut stores = chains.iter().flat_map(|it| &it.stages).flat_map(|it| &it.stores);
        let fits = line.along.axis + 1 == own.len()
            && second
                .line
                .is_none_or(|it| it.along.axis + 2 == own.len() && it.format == line.format)
            && stage.size <= LARGEST_STAGE
            && stores.all(|it| matches!(graph[it.node].op, NodeOp::Stored { .. }))
            && uses.readers_of(node).iter().all(|it| takers.contains(it));
        let reads = takers.iter().flat_map(|id| &uses.of[id].reads).filter(|it| it.whole == node);
        let mut axes = reads.map(|it| layered_axis(it.indices.as_ref()?, &stage.shape, own));
        let axis = axes.next().filter(|_| fits)??;
        axes.all(|it| it == Some(axis)).then_some(axis)
    }

    /// Whether neither chain reads what the other writes, but for the `deck`, and any reductions can follow in a kernel
    /// of their own.
    fn are_apart(&self, chains: [&Chain; 2], deck: NodeId) -> bool {
        let memory = |id: NodeId| {
            let storage = self.storages.of.get(&id).filter(|_| id != deck)?;
            Some(owner_of(&self.storages.all, *storage))
        };
        let [first, second] = chains.map(|it| Vec::from_iter(it.members().map(|(id, ..)| id)));
        // What a chain computes is at hand for its own nodes.
        let meet = |readers: &[NodeId], own: &[NodeId], writers: &[NodeId]| {
            let reads = readers.iter().flat_map(|id| &self.uses.of[id].reads).map(|it| it.whole);
            let mut arrays = reads.filter(|id| !own.contains(id)).filter_map(memory);
            arrays.any(|array| writers.iter().any(|&id| memory(id) == Some(array)))
        };
        let reductions = &chains[1].reductions;
        !meet(&first, &first, &second)
            && !meet(&second, &second, &first)
            && !meet(reductions, &second, &second)
            && (reductions.is_empty() || second.iter().all(|&id| memory(id).is_some()))
    }

    /// If one pass promises to be quicker than two.
    fn deck_design(
        &self,
        planner: &Planner,
        [first, second]: [&Chain; 2],
        axis: usize,
    ) -> Option<ImageDesign> {
        let before = work_of(self.graph, first)?;
        let (layers, label) = (before.ends[0].0[axis], before.label);
        let earlier = before.ends.map(|(it, _)| in_pass(it, Some(axis)));
        let (stage, complex) = (&second.stages[0], before.ends[1].1);
        let after = match second.line {
            Some(_) => work_of(self.graph, second)?,
            None => LineWork {
                label,
                len: stage.shape[label - 1],
                is_real: false,
                directions: Vec::new(),
                ends: [(&stage.shape, complex); 2],
                operations: stage.size,
                layers,
            },
        };
        let later = after.ends.map(|(it, _)| in_pass(it, None));
        let work = [
            LineWork { ends: [0, 1].map(|at| (&earlier[at][..], before.ends[at].1)), ..before },
            LineWork {
                ends: [0, 1].map(|at| (&later[at][..], after.ends[at].1)),
                label,
                layers,
                ..after
            },
        ];
        let design = planner.image_design(label - 1, &work)?;
        // By itself, the second takes about as long to read the layers as the first does to make them.
        (design.cost() < WORTHWHILE * 2.0 * planner.line_cost(&work[0])).then_some(design)
    }

    /// The phase of a chain that has no transforms.
    fn map_phase(&self, planning: &mut Planning, chain: &Chain) -> ChainWork {
        let Regrouping { shape, axis, indices } =
            chain.regrouping.as_ref().expect("it is in the pass");
        let domain = ElementType::float(planning.planner.format, true);
        let mut writer = BodyWriter::new(self.graph, &self.storages, shape, true);
        writer.deck = planning.deck_along();
        self.write_stores(&mut writer, &chain.stages[0], indices);
        let work = self.port(planning, writer.finish(), Vec::new(), (domain, shape), true);
        let nowhere = Port::new(MemoryView::of(Buffer::Nowhere, domain, []), shape);
        ChainWork {
            label: *axis,
            stages: vec![work, nowhere],
            links: Vec::new(),
            may_reorder: false,
            may_use_output: false,
        }
    }

    /// Whether these are two chains that would share a pass over images, which saves more.
    fn share_images(&self, planner: &Planner, groups: &[Group]) -> bool {
        let [Group::Chain(first), Group::Chain(second)] = groups else { return false };
        images_at(self.graph, self.uses, planner, &[first, second]).is_some_and(|it| it.chains == 2)
    }

    /// The pass takes the whole batch, so what it shares with the rest of its steps is no longer for a chunk alone.
    fn keep_whole(&mut self, chains: [&Chain; 2]) {
        for (id, ..) in chains.into_iter().flat_map(Chain::members) {
            let nodes = self.uses.of[&id].reads.iter().map(|it| it.whole).chain([id]);
            for &storage in nodes.filter_map(|it| self.storages.of.get(&it)) {
                self.storages.all[storage].is_private = false;
            }
        }
    }

    /// The tasks of one step's last group and the next step's first, if those are best done on decks.
    pub(super) fn on_decks(&mut self, [step, next]: [&[Group]; 2]) -> Option<Vec<Task<Place>>> {
        let (first, second) = step.last()?.chain().zip(next.first()?.chain())?;
        let (chains, node) = ([first, second], *first.links.last()?);
        let axis = self.layers_between(chains).filter(|_| self.are_apart(chains, node))?;
        let mut planning = Planning::new(self.method, &chains);
        planning.planner.size = self.size_of(first, None);
        let pairs = [step.rchunks(2).next()?, next.chunks(2).next()?];
        if pairs.iter().any(|it| self.share_images(&planning.planner, it)) {
            return None;
        }
        let design = self.deck_design(&planning.planner, chains, axis)?;
        let label = self.graph[node].shape.len() - 2;
        let view = planning.planner.on_chip(&design, label, self.graph[node].element.complex);
        planning.deck = Some(OnChip { node, axes: [axis, label], view });

        let (before, _) =
            self.chain_work(&mut planning, &regrouped(first, Some(axis)), (None, true));
        let after = match regrouped(second, None) {
            map @ Chain { line: None, .. } => self.map_phase(&mut planning, &map),
            chain => self.chain_work(&mut planning, &chain, (None, false)).0,
        };
        let Planning { mut planner, words, .. } = planning;
        planner.image(label, design, vec![before, after]).ok()?;
        self.keep_whole(chains);
        let recipe = Recipe::of_passes(self.name_of(&chains), planner, None);
        let mut tasks = vec![self.task(recipe, words.0)];
        if !second.reductions.is_empty() {
            let mut rest = second.clone();
            rest.stages[0].stores.clear();
            tasks.push(self.reduce(&rest));
        }
        Some(tasks)
    }
}
