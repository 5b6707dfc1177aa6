//! How a block's threads share the lines of a pass, chosen by a model of its time.
//!
//! The model's unit is the time of a plain copy of the same elements. Its constants were fitted on
//! Hopper, and the device's limits decide what is possible and how many blocks hide each other's
//! waits.

use crate::codegen::WARP;
use crate::engine::lengths::prime_factors;
use crate::sync::lock;
use lru::LruCache;
use std::cmp::Ordering;
use std::num::NonZero;
use std::sync::{Arc, LazyLock, Mutex};

/// Primes up to this are butterflies of their own. Lengths with larger ones become convolutions.
pub(super) const LARGEST_PRIME: usize = 31;
/// How many designs [`Fusion::Measured`](crate::fft::Fusion::Measured) times.
pub(crate) const RANKED_DESIGNS: usize = 3;
const MOST_STAGES: usize = 4;
const MOST_THREADS: usize = 1024;
/// The threads of a block whose lines are contiguous.
const USUAL_BLOCKS: [usize; 4] = [128, 160, 192, 256];
const REGISTERS_PER_MULTIPROCESSOR: usize = 64 << 10;
/// The most bytes of a line that one thread holds, unless a prime needs more.
const MOST_HELD_BYTES: usize = 320;
/// Shared memory that the system takes for each block, at most.
const RESERVED_SHARED_BYTES: usize = 1024;
/// Shared memory serves this many bytes at once, if they lie in different banks.
pub(super) const BANK_BYTES: usize = 128;

/// The limits that differ between GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hardware {
    pub shared_per_block: usize,
    pub shared_per_multiprocessor: usize,
    pub threads_per_multiprocessor: usize,
    pub multiprocessors: usize,
    /// Of the second level, which all of them share.
    pub cache_bytes: usize,
}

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
    /// Whether a sum of lines stays in registers beside the line.
    pub sweeps: bool,
    /// Whether the line moves one scalar at a time, which halves a warp's runs in memory.
    pub reorders: bool,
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

/// Instructions for each element of one butterfly.
fn butterfly_cost(radix: usize) -> f64 {
    let primes = prime_factors(radix, radix).0;
    let repeats = primes.windows(2).filter(|pair| pair[0] == pair[1] && pair[0] > 2).count();
    let each = |&prime: &usize| if prime == 2 { 2.3 } else { prime as f64 + 1.5 };
    primes.iter().map(each).sum::<f64>() + 2.5 * repeats as f64
}

/// How much slower memory is when threads touch runs of only this many bytes. If the rest of the
/// cache line goes to the same block, it costs less.
fn run_penalty(bytes: usize, strided: bool) -> f64 {
    match (bytes, strided) {
        (256.., _) | (128.., false) => 1.0,
        (128.., true) => 1.085,
        (64.., false) => 1.02,
        (64.., true) => 1.22,
        (48.., false) => 1.06,
        (32.., false) => 1.15,
        (32.., true) => 1.6,
        (16.., false) => 1.6,
        (16.., true) => 2.8,
        _ => 5.0,
    }
}

impl Requirements {
    /// The best few designs, each with other radices, fastest first. There are none unless a line fits on chip.
    pub fn designs(&self, hardware: &Hardware) -> Arc<[Design]> {
        type Known = LruCache<(Requirements, Hardware), Arc<[Design]>>;
        // The search is most of the time that scheduling takes.
        static KNOWN: LazyLock<Mutex<Known>> =
            LazyLock::new(|| Mutex::new(LruCache::new(NonZero::new(1024).expect("it is not 0"))));
        let key = (*self, *hardware);
        let known = lock(&KNOWN).get(&key).cloned();
        known.unwrap_or_else(|| {
            let designs = Arc::from_iter(self.search(hardware).into_iter().take(RANKED_DESIGNS));
            lock(&KNOWN).put(key, designs.clone());
            designs
        })
    }

    fn search(&self, hardware: &Hardware) -> Vec<Design> {
        let (len, mut designs) = (self.len, Vec::new());
        if len * self.element_bytes > hardware.shared_per_block {
            return designs;
        }
        let largest_prime = prime_factors(len, LARGEST_PRIME).0.pop().unwrap_or(1);
        let most_held = (MOST_HELD_BYTES / self.element_bytes).max(largest_prime);
        for mut radices in factorisations(len, most_held, MOST_STAGES) {
            // With an odd radix first, the first exchange needs no padding.
            let first = radices.iter().position(|radix| radix % 2 == 1).unwrap_or(0);
            radices.extend((len == 1).then_some(1));
            radices[..=first].rotate_right(1);
            let shares = radices
                .iter()
                .flat_map(|radix| (1..=4).map(move |rounds| (len / radix).div_ceil(rounds)));
            let mut shares: Vec<_> = shares.collect();
            shares.sort_unstable();
            shares.dedup();
            let butterflies: Vec<_> = radices.iter().map(|&radix| butterfly_cost(radix)).collect();
            let mut candidates = Vec::new();
            // A block of the usual size may not fit a small GPU, although half of one does.
            let is_crowded = |threads: usize| {
                (USUAL_BLOCKS[0] / threads) * self.room(&radices) * self.element_bytes
                    > hardware.shared_per_block
            };
            for threads in shares {
                let held =
                    radices.iter().map(|radix| (len / radix).div_ceil(threads) * radix).max();
                let held =
                    held.filter(|&held| held <= most_held && (radices.len() > 1 || threads == 1));
                for (held, lines) in held.into_iter().flat_map(|held| {
                    self.line_counts(threads, is_crowded(threads)).map(move |lines| (held, lines))
                }) {
                    candidates.extend(self.judge(
                        hardware,
                        &radices,
                        &butterflies,
                        [threads, lines, held],
                    ));
                }
            }
            designs.extend(candidates.into_iter().min_by(by_cost));
        }
        designs.sort_by(by_cost);
        designs
    }

    fn line_counts(&self, threads: usize, is_crowded: bool) -> impl Iterator<Item = usize> + use<> {
        let mut counts: Vec<_> = match self.strided {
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

    /// An upper bound on a line's elements in shared memory. Exchanges pad within it.
    pub fn room(&self, radices: &[usize]) -> usize {
        self.len + self.len / radices[0] + BANK_BYTES / self.element_bytes
    }

    /// `butterflies` has the cost of each radix.
    fn judge(
        &self,
        hardware: &Hardware,
        radices: &[usize],
        butterflies: &[f64],
        [threads, lines, held]: [usize; 3],
    ) -> Option<Design> {
        let (len, exchanges) = (self.len, radices.len() - 1);
        let words = held * self.element_bytes / 4;
        let registers = (2 * words).max(words + 28);
        let warps = (threads * lines).div_ceil(WARP);
        let shared = if len > 1 { lines * self.room(radices) * self.element_bytes } else { 0 };
        // Registers come in four banks, and a warp takes its own from one of them.
        let fitting = |registers: usize| {
            let per_bank =
                REGISTERS_PER_MULTIPROCESSOR / 4 / (registers.next_multiple_of(8).min(255) * WARP);
            (4 * per_bank).min(hardware.threads_per_multiprocessor / WARP) / warps
        };
        // A shuffle and a sweep each want more, but must not decide whether a line fits on chip.
        let more = (usize::from(self.shuffles > 0) + usize::from(self.sweeps)) * words * 5 / 8;
        let by_registers = fitting(registers + more).max(fitting(registers).min(1));
        let by_shared = hardware.shared_per_multiprocessor / (shared + RESERVED_SHARED_BYTES);
        let blocks = by_registers.min(by_shared.max(1)).min(16);
        if blocks == 0 || shared > hardware.shared_per_block {
            return None;
        }

        let filled = (threads * lines) as f64 / (warps * WARP) as f64;
        let stage = |(index, &radix): (usize, &usize)| {
            let slots = (len / radix).next_multiple_of(threads) * radix;
            let twiddles = if index > 0 { 7.0 } else { 0.0 };
            (butterflies[index] + twiddles + 2.0) * slots as f64 / len as f64
        };
        let transforms = self.transforms as f64;
        let setting_up = 60.0 * threads as f64 / len as f64;
        let instructions =
            transforms * (radices.iter().enumerate().map(stage).sum::<f64>() + 3.0) + setting_up;
        let cache_cycles =
            2.0 + transforms * (2.0 + 4.7 * exchanges as f64) + 4.7 * self.shuffles as f64;
        let on_chip = (instructions / 115.0).max(cache_cycles / 28.6) / filled;

        let penalty = |strided: bool| {
            run_penalty(
                if strided { lines } else { threads >> u8::from(self.reorders) }
                    * self.element_bytes,
                strided,
            )
        };
        let in_flight = (blocks * lines * len * self.element_bytes) as f64 / 65536.0;
        let memory =
            (penalty(self.strided[0]) + penalty(self.strided[1])) / 2.0 / in_flight.min(1.0).sqrt();
        // While one group waits for memory, the others compute. The warps of one block start
        // together and are replaced together, so only a few count.
        let alone = exchanges == 0 || self.stays_in_warps(threads, lines);
        let groups = if alone { blocks * warps.min(4) } else { blocks };
        let cost =
            memory.max(on_chip) + memory.min(on_chip) / groups.min(16) as f64 + 0.05 * on_chip;
        Some(Design { radices: radices.into(), threads, lines, blocks, cost, memory_cost: memory })
    }
}
