//! How a job's passes use the caches. Each rule here was measured on Hopper.

use super::design::Design;
use super::model::{LAUNCH_BYTES, arithmetic};
use super::pass::{Caching, Pass};
use super::port::Op;

/// The share of the second-level cache that is asked for ahead. Four times as much does harm.
const PREFETCHED_SHARE: usize = 12;
/// The loads of more arrays than this keep memory busy by themselves.
const MOST_PREFETCHED: usize = 4;
/// The shares of its modelled time that a pass takes in fact, without prefetching and with it.
const PLAIN_TIME: f64 = 0.9;
pub(crate) const PREFETCHED_TIME: f64 = 0.7;

impl Pass {
    /// The bytes that a copy would move one way in the same time.
    pub fn cost(&self) -> f64 {
        let Design { cost, memory_cost, .. } = self.design;
        if let Some(rounded) = self.requirements.size.bytes() {
            let work = (cost * rounded as f64 - LAUNCH_BYTES).max(0.0);
            return LAUNCH_BYTES + work * self.moved_bytes() / rounded as f64;
        }
        let copies = match self.caching.lookahead {
            0 => (PLAIN_TIME * cost).max(1.0),
            _ => (PREFETCHED_TIME * cost).max(memory_cost),
        };
        copies * self.moved_bytes()
    }

    /// One way.
    pub fn moved_bytes(&self) -> f64 {
        self.line_count() as f64 * (self.requirements.len * self.requirements.element_bytes) as f64
    }

    /// Whether its closures take longer than its elements' way through memory.
    pub fn has_heavy_closures(&self) -> bool {
        self.requirements.operations >= 64
    }

    /// Whether its cost has its launch in it.
    pub fn is_small(&self) -> bool {
        self.requirements.size.is_small()
    }

    /// The instructions of all its butterflies.
    pub fn arithmetic(&self) -> f64 {
        let of_line = |it: &Self| {
            (it.requirements.transforms * it.requirements.len) as f64
                * arithmetic(it.requirements.len)
        };
        let of_image = self
            .phases
            .iter()
            .map(|it| of_line(it) * it.design.lines as f64 / self.design.lines as f64);
        self.line_count() as f64
            * if self.phases.is_empty() { of_line(self) } else { of_image.sum() }
    }

    fn reads_once(&self) -> bool {
        self.pairs_lines || self.ops.iter().all(|op| op.mirror().is_none())
    }

    /// A job's only pass keeps memory busy while it computes. Among several, that would push out
    /// what the next one reads.
    fn cache_alone(&mut self, cache_bytes: usize) {
        let Self { requirements, design, .. } = &*self;
        let block_bytes = design.lines * requirements.len * requirements.element_bytes;
        let (is_image, is_strided) = (!self.phases.is_empty(), requirements.strided[0]);
        // A pass that reorders its lines is fastest with half as much, and one whose image fills a multiprocessor with twice.
        let share = (PREFETCHED_SHARE << u8::from(requirements.reorders))
            >> u8::from(is_image && design.blocks == 1);
        let has_many = self.ops.iter().flat_map(Op::sources).count() > MOST_PREFETCHED;
        let lookahead = if is_strided || has_many { 0 } else { cache_bytes / share / block_bytes };
        // Lines that fill the multiprocessor leave its own cache barely room for a factor. So do strided ones, which
        // take a whole cache line for each short run.
        let filters = |pass: &Pass| pass.requirements.transforms == 2;
        let streams = match is_image {
            true => design.blocks <= 2 && self.phases.iter().any(filters),
            false => filters(self) && (design.blocks == 1 || is_strided),
        };
        self.caching = Caching { lookahead, streams_reads: streams, streams_writes: streams };
    }
}

/// In chunks, the cache should keep only what one pass writes for the next.
pub(super) fn plan_caching(passes: &mut [Pass], in_chunks: bool, cache_bytes: usize) {
    match passes {
        [only] if !only.is_small() => only.cache_alone(cache_bytes),
        [.., last] if in_chunks => {
            last.caching.streams_writes = true;
            passes.iter_mut().for_each(|pass| pass.caching.streams_reads = pass.reads_once());
        }
        _ => {}
    }
}
