//! How a block's threads share the lines of a pass, chosen by a model of its time.

use super::hardware::Hardware;
use super::memo::Memo;
use super::model::{Block, Effort, Estimate, Size};
use crate::codegen::WARP;
use crate::engine::lengths::prime_factors;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Add;
use std::sync::Arc;

/// Primes up to this are butterflies of their own. Lengths with larger ones become convolutions.
pub(super) const LARGEST_PRIME: usize = 31;
/// How many designs [`Fusion::Measured`](crate::fft::Fusion::Measured) times.
pub(crate) const RANKED_DESIGNS: usize = 3;
const MOST_STAGES: usize = 4;
pub(super) const MOST_THREADS: usize = 1024;
/// The threads of a block whose lines are contiguous.
const USUAL_BLOCKS: [usize; 4] = [128, 160, 192, 256];
/// The most bytes of a line that one thread holds, unless a prime needs more.
const MOST_HELD_BYTES: usize = 320;
/// Shared memory serves this many bytes at once, if they lie in different banks.
pub(super) const BANK_BYTES: usize = 128;

/// What a design has to serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Requirements {
    pub len: usize,
    /// Of a complex number as it is computed.
    pub element_bytes: usize,
    /// They go there and back in turn.
    pub transforms: usize,
    /// Trips through shared memory besides those between the stages.
    pub shuffles: usize,
    /// Whether it is a phase whose lines meet their mirror images along the image's other axes.
    pub mirrors: bool,
    /// Whether a sum of lines stays in registers beside the line.
    pub sweeps: bool,
    /// Whether the line moves one scalar at a time, which halves a warp's runs in memory.
    pub reorders: bool,
    /// Whether strided lines move one real number at a time, which does the same to theirs.
    pub takes_scalars: bool,
    /// Those of its closures, for each element, rounded to a few steps.
    pub operations: usize,
    pub size: Size,
    /// For the read and the write: whether neighbours in memory belong to different lines.
    pub strided: [bool; 2],
}

#[derive(Clone, Debug)]
pub(crate) struct Design {
    /// One for each stage. Stages exchange their elements through shared memory.
    pub radices: Vec<usize>,
    /// For each line.
    pub threads: usize,
    /// For each block.
    pub lines: usize,
    /// That should fit on a multiprocessor at once.
    pub blocks: usize,
    pub cost: f64,
    /// What the cost would be if computing took no time.
    pub memory_cost: f64,
}

/// Its kernel does not depend on its cost.
impl Hash for Design {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.radices, self.threads, self.lines, self.blocks).hash(state);
    }
}

fn by_cost(a: &Design, b: &Design) -> Ordering {
    a.cost.total_cmp(&b.cost)
}

/// Whether butterflies alone can transform this length.
pub(crate) fn is_smooth(len: usize) -> bool {
    prime_factors(len, LARGEST_PRIME).1 == 1
}

/// The ways to write `len` as at most `stages` radices of at most `largest`, largest first.
fn factorisations(len: usize, largest: usize, stages: usize) -> Vec<Vec<usize>> {
    if len == 1 {
        return vec![Vec::new()];
    }
    let enough = |radix: &usize| radix.pow(stages as u32) >= len && len.is_multiple_of(*radix);
    let starting_with = |radix: usize| {
        let rests = factorisations(len / radix, radix, stages - 1).into_iter();
        rests.map(move |rest| [&[radix], &rest[..]].concat())
    };
    (2..=largest.min(len)).filter(enough).flat_map(starting_with).collect()
}

impl Requirements {
    /// For lines that only some transforms work on, in a large array.
    pub fn new(len: usize, element_bytes: usize, transforms: usize, strided: [bool; 2]) -> Self {
        Self {
            len,
            element_bytes,
            transforms,
            shuffles: 0,
            mirrors: false,
            sweeps: false,
            reorders: false,
            takes_scalars: false,
            operations: 0,
            size: Size::LARGE,
            strided,
        }
    }

    /// The best few designs, each with other radices, fastest first. There are none unless a line fits on chip.
    pub fn designs(&self, hardware: &Hardware) -> Arc<[Design]> {
        static KNOWN: Memo<(Requirements, Hardware), Arc<[Design]>> = Memo::new();
        let search = || self.search(hardware).into_iter().take(RANKED_DESIGNS).collect();
        KNOWN.get_or((*self, *hardware), search)
    }

    /// Each choice of radices in which a thread holds at most this much, with the numbers of threads for a line
    /// that suit it.
    pub fn stagings(&self, held_bytes: usize) -> impl Iterator<Item = (Vec<usize>, Vec<usize>)> {
        let largest_prime = prime_factors(self.len, LARGEST_PRIME).0.pop().unwrap_or(1);
        let (len, most_held) = (self.len, (held_bytes / self.element_bytes).max(largest_prime));
        factorisations(len, most_held, MOST_STAGES).into_iter().map(move |mut radices| {
            // With an odd radix first, the first exchange needs no padding.
            let first = radices.iter().position(|radix| radix % 2 == 1).unwrap_or(0);
            radices.extend((len == 1).then_some(1));
            radices[..=first].rotate_right(1);
            let of_radix =
                |radix: &usize| [1, 2, 3, 4].map(|rounds| (len / radix).div_ceil(rounds));
            let mut shares = Vec::from_iter(radices.iter().flat_map(of_radix));
            shares.sort_unstable();
            shares.dedup();
            shares.retain(|&threads| {
                self.held(&radices, threads) <= most_held && (radices.len() > 1 || threads == 1)
            });
            (radices, shares)
        })
    }

    fn search(&self, hardware: &Hardware) -> Vec<Design> {
        let (len, mut designs) = (self.len, Vec::new());
        if len * self.element_bytes > hardware.shared_per_block {
            return designs;
        }
        for (radices, shares) in self.stagings(MOST_HELD_BYTES) {
            let mut candidates = Vec::new();
            // A block of the usual size may not fit a small GPU, although half of one does.
            let is_crowded = |threads: usize| {
                (USUAL_BLOCKS[0] / threads) * self.room(&radices) * self.element_bytes
                    > hardware.shared_per_block
            };
            for threads in shares {
                let counts = self.line_counts(threads, is_crowded(threads));
                candidates.extend(
                    counts.filter_map(|lines| self.judge(hardware, &radices, [threads, lines])),
                );
            }
            designs.extend(candidates.into_iter().min_by(by_cost));
        }
        designs.sort_by(by_cost);
        designs
    }

    fn line_counts(&self, threads: usize, is_crowded: bool) -> impl Iterator<Item = usize> + use<> {
        let mut counts: Vec<_> = match self.strided {
            _ if self.size.is_small() => {
                (0..=8).map(|power| 1 << power).filter(|lines| lines * threads >= WARP).collect()
            }
            [false, false] if is_crowded => vec![(USUAL_BLOCKS[0] / 2 / threads).max(1)],
            [false, false] => USUAL_BLOCKS.map(|block| (block / threads).max(1)).into(),
            _ => (0..=8).map(|power| 1 << power).filter(|lines| lines * threads >= 64).collect(),
        };
        counts.dedup();
        counts.into_iter().filter(move |lines| lines * threads <= MOST_THREADS)
    }

    /// Whether each line stays within one warp, which then need not wait for the others.
    pub fn stays_in_warps(&self, threads: usize, lines: usize) -> bool {
        self.strided == [false; 2]
            && WARP.is_multiple_of(threads)
            && (threads * lines).is_multiple_of(WARP)
    }

    /// Whether a line goes through shared memory, for which threads wait for each other.
    pub fn exchanges(&self, radices: &[usize]) -> bool {
        radices.len() > 1 || self.mirrors
    }

    /// An upper bound on a line's elements in shared memory. Exchanges pad within it.
    pub fn room(&self, radices: &[usize]) -> usize {
        self.len + self.len / radices[0] + BANK_BYTES / self.element_bytes
    }

    /// The most elements that a thread holds in any stage.
    pub fn held(&self, radices: &[usize], threads: usize) -> usize {
        let of_stage = |radix: &usize| (self.len / radix).div_ceil(threads) * radix;
        radices.iter().map(of_stage).max().unwrap_or(1)
    }

    /// What one element of a line takes on chip.
    pub fn effort(&self, radices: &[usize], threads: usize) -> Effort {
        let shuffles = if threads > 1 || self.mirrors { self.shuffles } else { 0 };
        let stage = |(index, &radix): (usize, &usize)| {
            let slots = (self.len / radix).next_multiple_of(threads) * radix;
            Effort::of_stage(radix, index > 0) * (slots as f64 / self.len as f64)
        };
        let transform = radices.iter().enumerate().map(stage).fold(Effort::TRANSFORM, Effort::add);
        (transform + Effort::TRIP * (radices.len() - 1) as f64) * self.transforms as f64
            + Effort::TRIP * shuffles as f64
            + Effort::SETTING_UP * (threads as f64 / self.len as f64)
            + Effort::of_instructions(self.operations)
    }

    fn judge(
        &self,
        hardware: &Hardware,
        radices: &[usize],
        [threads, lines]: [usize; 2],
    ) -> Option<Design> {
        let (len, held) = (self.len, self.held(radices, threads));
        let block = Block {
            threads: threads * lines,
            held_bytes: held * self.element_bytes,
            extras: usize::from(self.shuffles > 0) + usize::from(self.sweeps),
            shared_bytes: if len > 1 { lines * self.room(radices) * self.element_bytes } else { 0 },
            bytes: lines * len * self.element_bytes,
            effort: self.effort(radices, threads) + Effort::ENDS,
            // Beside a sweep's sum there are no registers to work on several elements at once.
            chained: Effort::of_instructions(if self.sweeps { self.operations } else { 0 }),
            idle: 0.0,
            element_bytes: self.element_bytes,
            runs: self.strided.map(|strided| {
                let halved = if strided { self.takes_scalars } else { self.reorders };
                (
                    ((if strided { lines } else { threads }) >> u8::from(halved))
                        * self.element_bytes,
                    strided,
                )
            }),
            barriers: self.transforms * (radices.len() - 1) + self.shuffles,
            has_free_warps: radices.len() == 1 || self.stays_in_warps(threads, lines),
        };
        let Estimate { blocks, cost, memory_cost } = block.estimate(hardware, self.size)?;
        Some(Design { radices: radices.into(), threads, lines, blocks, cost, memory_cost })
    }
}
