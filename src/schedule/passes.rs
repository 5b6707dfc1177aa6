//! Turns chains of transforms into the passes of the crate's own engine.

use super::body::{BodyOperand, BodyWriter};
use super::chain::{Chain, Group};
use super::chain_work::{Stages, reduced_in_pass, reducer_of, space_of};
use super::images::{Images, images_at};
use super::ports::Planning;
use super::reductions::Grouping;
use super::tasks::{Addresses, Lowering, Place, Task};
use crate::engine::native::Size;
use crate::engine::recipe::{Arena, Chunks, Method, Recipe};
use crate::error::{Result, error};
use crate::graph::{Index, NodeId, NodeOp, Summing};

/// The frames that a line adds up in turn, before rounding errors would show.
const LONGEST_SWEEP: usize = 256;
/// A pass numbers the places along an axis in 31 bits.
const LONGEST_AXIS: usize = 1 << 30;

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
        let method = self.method;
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
            self.add_chain(&mut planning, chain, begin)?;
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
            let (own, factor) = self.chain_work(planning, chain, (before, at + 1 < chains.len()));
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

    /// How many partial results or runs there are depends on the design, which they do not change. So a trial finds it, in
    /// a planning that `begin` makes.
    fn add_chain(
        &mut self,
        planning: &mut Planning,
        chain: &Chain,
        begin: impl Fn() -> Planning,
    ) -> Result<()> {
        let (size, multiprocessors) = (planning.planner.size, self.method.hardware.multiprocessors);
        let tried = |this: &mut Self, mut trial: Planning, stages: Stages, runs: usize| {
            let work = this.joined(&mut trial, chain, stages, runs);
            trial.planner.size = size;
            trial.planner.chain(work).map(|_| trial.planner.passes)
        };
        let (shape, axis) = reduced_in_pass(chain);
        let mut len = shape.get(axis).copied().unwrap_or(1);
        if !chain.reductions.is_empty() && chain.swept.is_none() {
            let mut trial = begin();
            let stages = self.stages(&mut trial, chain, len, (None, false));
            let last = tried(self, trial, stages, 1)?.pop().expect("a chain has a pass");
            len = last.partial_results().map_or(len, |own| own.min(len));
        }
        let stages = self.stages(planning, chain, len, (None, false));
        let so_far = || Planning { words: planning.words.clone(), ..begin() };
        let runs = match chain.summed(self.graph).map(|it| &self.graph[it].op) {
            Some(NodeOp::Summed { summing: Summing::Overlaps { .. }, .. }) => {
                let pass = &tried(self, so_far(), stages.clone(), 1)?[0];
                (pass.lines_at_once() * multiprocessors / pass.line_count()).max(1)
            }
            _ if chain.swept.is_some() => {
                let last =
                    tried(self, so_far(), stages.clone(), len)?.pop().expect("a chain has a pass");
                let runs =
                    last.lines_at_once() * multiprocessors / (last.line_count() / len).max(1);
                len.div_ceil(len.div_ceil(runs.max(1)).min(LONGEST_SWEEP))
            }
            _ => 1,
        };
        let (factor, work) = (stages.factor, self.joined(planning, chain, stages, runs));
        let mark = planning.planner.arena.mark();
        let response = planning.planner.chain(work)?;
        planning.planner.arena.release_to(mark);
        planning.note_reordering(factor, response);
        Ok(())
    }
}
