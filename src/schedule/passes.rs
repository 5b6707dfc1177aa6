//! Turns chains of transforms into the passes of the crate's own engine.

use super::body::{BodyOperand, BodyWriter};
use super::chain::{Chain, Group, Regrouping, reduced_axes};
use super::images::{Images, images_at};
use super::loops::{Engine, LineTransform};
use super::ports::{Factor, Planning};
use super::reductions::Grouping;
use super::storage::{Home, StorageId, owner_of};
use super::summing::overlaps;
use super::tasks::{Addresses, Lowering, Place, Task};
use super::usage::Read;
use crate::codegen::Operation;
use crate::engine::native::{ChainWork, Link, Op, Size, Sum, Sweep};
use crate::engine::recipe::{Arena, Chunks, Method, Recipe};
use crate::error::{Result, error};
use crate::expr::Writing;
use crate::graph::{Index, NodeId, NodeOp, Reducer, Summing};
use crate::shape::{ElementType, Primitive};

/// The frames that a line adds up in turn, before rounding errors would show.
const LONGEST_SWEEP: usize = 256;
/// A pass numbers the places along an axis in 31 bits.
const LONGEST_AXIS: usize = 1 << 30;

/// The indices that a chain's lines have.
struct Space<'a> {
    axis: usize,
    regrouping: Option<&'a Regrouping>,
}

impl Space<'_> {
    fn label(&self) -> usize {
        self.regrouping.map_or(self.axis, |it| it.axis)
    }

    /// The shape of a stage whose arrays have the shape `own`, and their indices in it.
    fn of_stage(&self, own: &[usize]) -> (Vec<usize>, Vec<Index>) {
        let Some(Regrouping { shape, axis, indices }) = self.regrouping else {
            return (own.into(), Index::identity(own));
        };
        let (mut shape, mut indices) = (shape.clone(), indices.clone());
        shape[*axis] = own[self.axis];
        indices[self.axis] = Index::along(*axis, &shape);
        (shape, indices)
    }
}

fn link_of(line: LineTransform) -> Link {
    let LineTransform { along, direction, is_real, part_of, .. } = line;
    Link::Transform { direction, len: along.len, is_real, part_of }
}

fn reducer_of(op: &NodeOp) -> Reducer {
    let NodeOp::Reduce { reducer, .. } = op else { unreachable!("it is a reduction") };
    *reducer
}

/// The shape of a chain's last stage, and the axis along which its pass would reduce that.
fn reduced_in_pass(chain: &Chain, space: &Space) -> (Vec<usize>, usize) {
    (space.of_stage(&chain.stages[chain.links.len()].shape).0, chain.swept.unwrap_or(space.label()))
}

fn space_of(chain: &Chain) -> Space<'_> {
    Space {
        axis: chain.line.expect("it has a transform").along.axis,
        regrouping: chain.regrouping.as_ref(),
    }
}

impl Lowering<'_> {
    /// One recipe for the chains' passes, and one to finish the reductions of each.
    pub(super) fn passes(&mut self, step: &[Group]) -> Result<Vec<Task<Place>>> {
        let chains = Vec::from_iter(step.iter().filter_map(Group::chain));
        let shapes = chains.iter().flat_map(|chain| &chain.stages).map(|stage| &stage.shape);
        if let Some(shape) =
            shapes.clone().find(|shape| shape.iter().any(|&len| len > LONGEST_AXIS))
        {
            return Err(error!(
                Unsupported,
                "generated kernels take axes of up to 2^30, and not {shape:?}"
            ));
        }
        // Not every layout can go through images.
        let whole = self.plan(&chains, None, true).or_else(|_| self.plan(&chains, None, false))?;
        let (mut planning, mut chunks) = match self.chunks(&chains, &whole) {
            Some((planning, chunks)) => (planning, Some(chunks)),
            None => (whole, None),
        };
        let mut tasks = self.reorder(&mut planning)?;
        let Planning { planner, words, row_strides, partials, .. } = planning;
        let moved_bytes = self.moved_bytes(&chains, &words, planner.passes.len());
        if let Some(chunks) = &mut chunks {
            for (place, stride) in words.0.iter().zip(row_strides) {
                let storage = &mut self.storages.all[place.storage];
                let row = stride * storage.element.bytes() as isize;
                let lane = (storage.strides.first().map_or(0, |it| it.unsigned_abs())
                    * storage.element.bytes()
                    * chunks.rows)
                    .next_multiple_of(Arena::ALIGNMENT);
                chunks.row_bytes.push(if storage.is_private { 0 } else { row });
                chunks.lane_bytes.push(if storage.is_private { lane } else { 0 });
                storage.bytes = if storage.is_private { 2 * lane } else { storage.bytes };
            }
        }
        let recipe = Recipe::of_passes(self.name_of(&chains), planner, chunks);
        tasks.push(Task { moved_bytes, ..self.task(recipe, words.0) });
        for (chain, partials) in chains.iter().zip(partials).filter(|(_, it)| !it.is_empty()) {
            let shape = self.storages.all[partials[0]].shape.clone();
            let mut writer = BodyWriter::new(self.graph, &self.storages, &shape, false);
            for storage in partials {
                let element = self.storages.all[storage].element;
                let parts = Vec::from_iter(
                    (0..element.parts())
                        .map(|part| writer.load(storage, &Index::identity(&shape), part)),
                );
                writer.output(element, BodyOperand::Carried, &parts);
            }
            tasks.push(self.reduce_task(
                &chain.reductions,
                (&shape, Grouping::NONE),
                writer.finish(),
            ));
        }
        Ok(tasks)
    }

    pub(super) fn name_of(&self, chains: &[&Chain]) -> String {
        let of_link = |&id: &NodeId| match &self.graph[id].op {
            NodeOp::Transform { direction, is_real, .. } => ["fft", "ifft", "rfft", "irfft"]
                [*direction as usize + 2 * usize::from(*is_real)]
            .into(),
            NodeOp::Final { of_loop, .. } => {
                format!("a loop of {}", self.graph.as_loop(*of_loop).count)
            }
            NodeOp::Summed { summing: Summing::Bands(_), .. } => "band_sums".into(),
            _ => "overlap_add".into(),
        };
        let of_chain = |chain: &&Chain| {
            if chain.line.is_none() {
                return format!("map of {:?}", chain.stages[0].shape);
            }
            let reducers =
                chain.reductions.iter().map(|&id| reducer_of(&self.graph[id].op).name().into());
            let work = Vec::from_iter(chain.links.iter().map(of_link).chain(reducers)).join(", ");
            format!("{work} along axis {} of {:?}", space_of(chain).axis, chain.stages[0].shape)
        };
        Vec::from_iter(chains.iter().map(of_chain)).join("; ")
    }

    /// Each operand counts as its array or as the elements that it serves, whichever is less.
    fn moved_bytes(&self, chains: &[&Chain], words: &Addresses, passes: usize) -> usize {
        let links = chains.iter().flat_map(|chain| &chain.links).map(|&id| &self.graph[id]);
        let (count, bytes) = links.fold((0, 0), |(count, bytes), it| {
            (it.count().max(count), (it.count() * it.element.bytes()).max(bytes))
        });
        let of_word = |place: &Place| {
            let storage = &self.storages.all[place.storage];
            storage.bytes.min(2 * count * storage.element.bytes())
        };
        words.0.iter().map(of_word).fold(
            bytes.saturating_mul(2 * passes.saturating_sub(chains.len())),
            usize::saturating_add,
        )
    }

    /// The same passes for a chunk, if the batch is large and its rows are all alike.
    fn chunks(&mut self, chains: &[&Chain], whole: &Planning) -> Option<(Planning, Chunks)> {
        let has_rows =
            |chain: &&Chain| space_of(chain).axis > 0 && chain.keeps_its_lines(self.graph);
        if whole.counts_rows || whole.planner.passes.len() == 1 || !chains.iter().all(has_rows) {
            return None;
        }
        let links = chains.iter().flat_map(|chain| &chain.links).map(|&id| &self.graph[id]);
        let all_rows = chains[0].stages[0].shape[0];
        let row = links.map(|it| it.count() / all_rows * it.element.bytes()).max()?;
        let keeps_pairs = |rows: &usize| {
            let parts =
                whole.words.0.iter().map(|place| self.storages.all[place.storage].element.parts());
            parts
                .zip(&whole.row_strides)
                .all(|(parts, stride)| (rows * parts * stride.unsigned_abs()).is_multiple_of(2))
        };
        let chunks = Chunks::new(&self.method.hardware, all_rows, row, keeps_pairs);
        let chunks =
            chunks.or_else(|| Chunks::new(&self.method.hardware, all_rows, row, |_| true))?;
        let planning = self.plan(chains, Some(chunks.rows), whole.has_images).ok()?;
        let can_stop_early = planning.planner.passes.iter().all(|pass| pass.is_outermost(0));
        (can_stop_early || all_rows.is_multiple_of(chunks.rows)).then_some((planning, chunks))
    }

    fn plan(
        &mut self,
        chains: &[&Chain],
        rows: Option<usize>,
        has_images: bool,
    ) -> Result<Planning> {
        let method @ Method { hardware, .. } = self.method;
        let begin = || Planning { rows, has_images, ..Planning::new(method, chains) };
        let mut planning = begin();
        let mut rest = chains;
        while let [chain, later @ ..] = rest {
            planning.planner.size = self.size_of(chain, rows);
            let images =
                has_images.then(|| images_at(self.graph, self.uses, &planning.planner, rest));
            if let Some(images) = images.flatten() {
                let (own, later) = rest.split_at(images.chains);
                self.add_images(&mut planning, own, images)?;
                rest = later;
                continue;
            }
            rest = later;
            let (shape, axis) = reduced_in_pass(chain, &space_of(chain));
            let mut partial_len = shape.get(axis).copied().unwrap_or(1);
            // How many partial results there are depends on the design, which they do not change.
            if !chain.reductions.is_empty() {
                let mut trial = begin();
                self.add_chain(&mut trial, chain, partial_len)?;
                let last = trial.planner.passes.last().expect("a chain has a pass");
                partial_len = match chain.swept {
                    None => last.partial_results().map_or(partial_len, |len| len.min(partial_len)),
                    Some(_) => {
                        let others = last.line_count() / partial_len;
                        let runs = last.lines_at_once() * hardware.multiprocessors / others.max(1);
                        partial_len.div_ceil(partial_len.div_ceil(runs.max(1)).min(LONGEST_SWEEP))
                    }
                };
            }
            if chain.summed(self.graph).is_some() {
                let mut trial = begin();
                self.add_chain(&mut trial, chain, 1)?;
                let pass = &trial.planner.passes[0];
                partial_len =
                    (pass.lines_at_once() * hardware.multiprocessors / pass.line_count()).max(1);
            }
            self.add_chain(&mut planning, chain, partial_len)?;
        }
        Ok(planning)
    }

    /// Chunks follow each other closely, and a sum's lines are as many as fill the GPU.
    pub(super) fn size_of(&self, chain: &Chain, rows: Option<usize>) -> Size {
        let Method { hardware, of_rows: [part, all], .. } = self.method;
        let bytes = |&link: &NodeId| self.graph[link].count() * self.graph[link].element.bytes();
        let bytes = chain.links.iter().map(bytes).fold(0, usize::max);
        match rows.is_some() || chain.swept.is_some() || chain.summed(self.graph).is_some() {
            true => Size::LARGE,
            false => Size::of((bytes / part).saturating_mul(all), &hardware),
        }
    }

    fn add_images(
        &mut self,
        planning: &mut Planning,
        chains: &[&Chain],
        images: Images,
    ) -> Result<()> {
        let (mut work, mut factors) = (Vec::new(), Vec::new());
        for (at, chain) in chains.iter().enumerate() {
            let before = at.checked_sub(1).and_then(|it| chains[it].links.last().copied());
            let (own, factor) =
                self.chain_work(planning, chain, 1, (before, at + 1 < chains.len()));
            work.push(own);
            factors.push(factor);
        }
        let responses = planning.planner.image(images.first_axis, images.design, work)?;
        factors
            .into_iter()
            .zip(responses)
            .for_each(|(factor, it)| planning.note_reordering(factor, it));
        Ok(())
    }

    fn add_chain(
        &mut self,
        planning: &mut Planning,
        chain: &Chain,
        partial_len: usize,
    ) -> Result<()> {
        planning.planner.size = self.size_of(chain, planning.rows);
        let (work, factor) = self.chain_work(planning, chain, partial_len, (None, false));
        let mark = planning.planner.arena.mark();
        let response = planning.planner.chain(work)?;
        planning.planner.arena.release_to(mark);
        planning.note_reordering(factor, response);
        Ok(())
    }

    /// `partial_len` is the number of partial results along the reduced axis, or of runs of overlapping frames. In a
    /// pass over images, it may find the node `before` on chip, and its own result `stays` there.
    pub(super) fn chain_work(
        &mut self,
        planning: &mut Planning,
        chain: &Chain,
        partial_len: usize,
        (before, stays): (Option<NodeId>, bool),
    ) -> (ChainWork, Option<Factor>) {
        let (graph, space) = (self.graph, space_of(chain));
        let (mut partial_shape, reduced) = reduced_in_pass(chain, &space);
        let frames =
            partial_shape.get_mut(reduced).map_or(1, |len| std::mem::replace(len, partial_len));
        let reducers = Vec::from_iter(chain.reductions.iter().map(|&id| reducer_of(&graph[id].op)));
        let types = chain
            .reductions
            .iter()
            .zip(&reducers)
            .flat_map(|(&id, it)| it.partial_types(graph.type_of(&graph[id].operands)));
        let partials = Vec::from_iter(
            types.map(|it| self.storages.add(Home::Temporary, it, &partial_shape, false)),
        );

        let (mut ports, mut factor) = (Vec::new(), None);
        for (at, stage) in chain.stages.iter().enumerate() {
            if let Some((port, own)) = self.factor(planning, chain, at) {
                factor = Some(own);
                ports.push(port);
                continue;
            }
            let (carried, (mut shape, mut indices)) = (
                at.checked_sub(1).map(|link| chain.links[link]).or(before),
                space.of_stage(&stage.shape),
            );
            // Each round of an overlapping sum finishes one hop.
            if let Some(&NodeOp::Summed { axis, summing: Summing::Overlaps { hop }, .. }) =
                carried.map(|it| &graph[it].op)
            {
                shape.splice(axis..=axis, [shape[axis].div_ceil(hop), hop]);
                indices = Index::identity(&shape);
                indices[axis] = indices.remove(axis + 1) + indices[axis].clone() * hop as i64;
            }
            let domain = chain.links.get(at).map_or_else(
                || graph[chain.links[at - 1]].element,
                |&link| graph.type_of(self.operand_of(link)),
            );
            // The terms of a sum lie in the places of the line before it.
            let is_terms =
                chain.links.get(at).is_some_and(|&link| chain.summed(graph) == Some(link));
            let domain = carried.filter(|_| is_terms).map_or(domain, |link| graph[link].element);
            let mut writer = BodyWriter::new(graph, &self.storages, &shape, true);
            (writer.carried, writer.line, writer.deck) =
                (carried, Some(domain), planning.deck_along());
            let is_stored = at > 0 && !(stays && at == chain.links.len());
            if let Some((link, &storage)) = carried
                .filter(|_| is_stored)
                .and_then(|link| Some((link, self.storages.of.get(&link)?)))
            {
                let element = graph[link].element;
                let parts = Vec::from_iter(
                    (0..element.parts())
                        .map(|part| writer.input(element, BodyOperand::Carried, part)),
                );
                writer.store(storage, &indices, &parts, Writing::Replaces);
            }
            self.write_stores(&mut writer, stage, &indices);
            let mut reducers = Vec::new();
            if let Some(&link) = chain.links.get(at) {
                carry(&mut writer, self, self.operand_of(link), &indices);
            } else {
                reducers = self.write_terms(&mut writer, chain, &shape, reduced, &partials);
            }
            ports.push(self.port(planning, writer.finish(), reducers, (domain, &shape), at > 0));
        }
        if let NodeOp::Transform { screen: Some(slot), .. } = graph[chain.links[0]].op {
            let flag = self.storages.add(
                Home::Scalar(slot),
                ElementType::real(Primitive::Unsigned(8)),
                &[],
                false,
            );
            ports[0].ops.push(Op::Screen(planning.words.add(Place::start(flag))));
            planning.row_strides.push(0);
        }
        if let Some(NodeOp::Summed { operand, axis, summing, .. }) =
            chain.summed(graph).map(|it| &graph[it].op)
        {
            let (after, terms) =
                ports.pop().zip(ports.pop()).expect("a sum has a stage on each side");
            let sum = match summing {
                Summing::Bands(bands) => Sum::Bands(bands.clone()),
                Summing::Overlaps { hop } => {
                    let lengths = [*axis, axis + 1].map(|it| graph.shape_of(operand)[it]);
                    overlaps(*axis, lengths, [after.len(*axis), *hop], partial_len)
                }
            };
            ports.push(terms.summed_into(sum, after, space.label()));
        }
        if let (Some(label), &[partial]) = (chain.swept, &partials[..]) {
            let mut writer = BodyWriter::new(graph, &self.storages, &partial_shape, true);
            let element = self.storages.all[partial].element;
            let parts = Vec::from_iter(
                (0..element.parts()).map(|part| writer.input(element, BodyOperand::Carried, part)),
            );
            writer.store(partial, &Index::identity(&partial_shape), &parts, Writing::Replaces);
            let after =
                self.port(planning, writer.finish(), Vec::new(), (element, &partial_shape), true);
            let sweep = Sweep::new(label, [frames, frames.div_ceil(partial_len)], None);
            let terms = ports.pop().expect("a chain has a last stage");
            ports.push(terms.summed_into(Sum::Sweep(sweep), after, space.label()));
        }
        let links = Vec::from_iter(
            chain.links[..ports.len() - 1].iter().map(|&id| self.link(planning, id)),
        );
        planning.partials.push(partials);
        let may_use_output = self.is_output_free(chain);
        (
            ChainWork {
                label: space.label(),
                stages: ports,
                links,
                may_reorder: factor.is_some(),
                may_use_output,
            },
            factor,
        )
    }

    /// Whether a chain reads nothing that it also writes, apart from elements that its first link takes from the very
    /// places where it leaves them.
    fn is_output_free(&self, chain: &Chain) -> bool {
        let storage = |id: &NodeId| self.storages.of.get(id).map(|&it| &self.storages.all[it]);
        let written =
            Vec::from_iter(chain.members().filter_map(|(id, ..)| self.storages.of.get(&id)));
        let keeps_order = chain.tail().stores.iter().all(|it| it.is_in_line);
        let is_free = |id: NodeId, read: &Read| {
            let is_shared =
                self.storages.of.get(&read.whole).is_some_and(|it| written.contains(&it))
                    || storage(&read.whole)
                        .is_some_and(|it| it.terms.may_be_the_result || it.host.is_some());
            !is_shared || (id == chain.links[0] && read.is_identity && keeps_order)
        };
        let reads = || {
            chain
                .members()
                .flat_map(|(id, ..)| self.uses.of[&id].reads.iter().map(move |it| (id, it)))
        };
        // A result that is nested in its operand lies otherwise than the elements that it replaces.
        let is_nested_in = |read: &Read| {
            let (Some(&id), Some(own)) = (self.storages.of.get(&read.whole), storage(&read.whole))
            else {
                return false;
            };
            let mut results = written.iter().map(|&&it| &self.storages.all[it]);
            results
                .any(|it| it.host == Some(owner_of(&self.storages.all, id)) && it.bytes < own.bytes)
        };
        reads().all(|(id, read)| is_free(id, read) && !is_nested_in(read))
    }

    fn operand_of(&self, link: NodeId) -> &[NodeId] {
        match self.graph[link].op {
            NodeOp::Final { of_loop, .. } => &self.graph.as_loop(of_loop).variables[0].initial,
            _ => &self.graph[link].operands,
        }
    }

    /// Gives the terms of a chain's reductions, and returns those that its threads are to combine.
    fn write_terms(
        &self,
        writer: &mut BodyWriter,
        chain: &Chain,
        shape: &[usize],
        reduced: usize,
        partials: &[StorageId],
    ) -> Vec<Reducer> {
        let (graph, identity, mut partials) = (self.graph, Index::identity(shape), partials.iter());
        if chain.swept.is_some() {
            carry(writer, self, &graph[chain.reductions[0]].operands, &identity);
            return Vec::new();
        }
        for &id in &chain.reductions {
            let axes = reduced_axes(graph, id);
            let mut values = vec![writer.values(&graph[id].operands, &identity)];
            if reducer_of(&graph[id].op).finds_index() {
                let (indices, lengths): (Vec<_>, Vec<_>) =
                    axes.iter().map(|&it| (identity[it].clone(), shape[it])).unzip();
                values.push(vec![writer.index(&Index::flat(&indices, &lengths))]);
            }
            for (parts, &storage) in values.iter().zip(&mut partials) {
                let own = &self.storages.all[storage];
                let parts = Vec::from_iter(
                    parts
                        .iter()
                        .map(|&it| writer.apply(Operation::Cast(own.element.primitive), &[it])),
                );
                let mut access =
                    writer.access(storage, &identity).expect("there are partial results");
                access.bounds = vec![(identity[reduced].clone(), own.shape[reduced])];
                writer.output(own.element, BodyOperand::Strided(access), &parts);
            }
        }
        chain.reductions.iter().map(|&id| reducer_of(&graph[id].op)).collect()
    }

    fn link(&self, planning: &mut Planning, id: NodeId) -> Link {
        let (graph, mut engine) = (self.graph, Engine::new(self.method));
        let NodeOp::Final { of_loop, state } = graph[id].op else {
            return link_of(engine.line_transform(graph, id).expect("it is a link"));
        };
        let (of_loop, shape) = (graph.as_loop(of_loop), &graph[id].shape);
        let transforms = engine.loop_on_chip(graph, of_loop).expect("it is a link");
        let operands = transforms
            .iter()
            .map(|&it| &graph[it].operands[..])
            .chain([&of_loop.variables[0].next[..]]);
        let stage = |(carried, operand): (NodeId, &[NodeId])| {
            let mut writer = BodyWriter::new(graph, &self.storages, shape, true);
            writer.carried = Some(carried);
            let domain = carry(&mut writer, self, operand, &Index::identity(shape));
            self.port(planning, writer.finish(), Vec::new(), (domain, shape), false)
        };
        let stages = [state]
            .into_iter()
            .chain(transforms.iter().copied())
            .zip(operands)
            .map(stage)
            .collect();
        let directions = transforms
            .iter()
            .filter_map(|&it| engine.line_transform(graph, it))
            .map(|it| it.direction);
        Link::Loop { count: of_loop.count, stages, directions: directions.collect() }
    }
}

/// Gives a value to the transform or the sum that follows, and returns its type.
fn carry(
    writer: &mut BodyWriter,
    lowering: &Lowering,
    value: &[NodeId],
    indices: &[Index],
) -> ElementType {
    let (parts, element) = (writer.values(value, indices), lowering.graph.type_of(value));
    writer.output(element, BodyOperand::Carried, &parts);
    element
}
