//! A model of the time that a pass takes. Its unit is the time of a plain copy of the same elements in a large
//! array.

use super::hardware::{Hardware, Rates};
use crate::codegen::{REGISTERS_PER_MULTIPROCESSOR, WARP};
use crate::engine::lengths::prime_factors;
use std::ops::{Add, Mul};

/// Shared memory that the system takes for each block, at most.
const RESERVED_SHARED_BYTES: usize = 1024;
/// The instructions that take as long as one cycle of the first-level cache.
const INSTRUCTIONS_IN_A_CACHE_CYCLE: f64 = 4.02;
/// What a multiprocessor has to have on its way from memory to keep that busy.
const BYTES_IN_FLIGHT: f64 = 65536.0;

/// With this many warps on a multiprocessor, a chain of instructions waits for as long as it works.
const WAITED_WARPS: f64 = 8.0;

/// What a copy of a large array moves one way.
const COPIED_BYTES_PER_NS: f64 = 2050.0;
/// From one small kernel's start to the next one's, in a graph.
const LAUNCH_NS: f64 = 1400.0;
pub(crate) const LAUNCH_BYTES: f64 = LAUNCH_NS * COPIED_BYTES_PER_NS;

/// The parts of a small pass's time, as fitted to 1,200 designs. The first is for starting it.
const START_NS: f64 = 860.0;
/// For each block that a multiprocessor starts, and for each byte of its share of the array.
const BLOCK_NS: f64 = 87.0;
const CACHED_BYTE_NS: f64 = 0.043;
/// For each instruction and each barrier of one thread, which nothing hides.
const WAITED_INSTRUCTION_NS: f64 = 0.57;
const BARRIER_NS: f64 = 40.0;
/// For each instruction of each warp, and what a block that is alone adds to that.
const ISSUED_INSTRUCTION_NS: f64 = 0.122;
const LONE_BLOCK_SHARE: f64 = 0.28;

/// The bytes that a pass works on, unless they are too many to matter. A small pass is over before it has filled the
/// GPU, so what counts is how long one block takes. They are rounded to an odd power of two, so that signals of many
/// lengths share a design.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Size(Option<u8>);

impl Size {
    pub const LARGE: Self = Self(None);

    pub fn of(bytes: usize, hardware: &Hardware) -> Self {
        let log = (bytes.max(1) as f64).log2().round() as u8 | 1;
        Self((log <= 23 && bytes <= hardware.cache_bytes / 2).then_some(log))
    }

    pub fn is_small(self) -> bool {
        self.0.is_some()
    }

    pub(super) fn bytes(self) -> Option<usize> {
        self.0.map(|log| 1 << log)
    }
}

/// What one element takes on chip.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effort {
    pub instructions: f64,
    /// Those of the first-level cache, which is also the shared memory.
    pub cache_cycles: f64,
}

impl Effort {
    /// To shared memory and back.
    pub const TRIP: Self = Self { instructions: 0.0, cache_cycles: 4.7 };
    /// The read and the write.
    pub const ENDS: Self = Self { instructions: 0.0, cache_cycles: 2.0 };
    /// What a transform takes besides its stages.
    pub const TRANSFORM: Self = Self { instructions: 3.0, cache_cycles: 2.0 };
    /// A thread's addresses, if it had only one element.
    pub const SETTING_UP: Self = Self::of_instructions(60);

    pub const fn of_instructions(count: usize) -> Self {
        Self { instructions: count as f64, cache_cycles: 0.0 }
    }

    pub fn of_stage(radix: usize, has_twiddles: bool) -> Self {
        let primes = prime_factors(radix, radix).0;
        let repeats = primes.windows(2).filter(|pair| pair[0] == pair[1] && pair[0] > 2).count();
        let butterfly = arithmetic(radix) + 2.5 * repeats as f64;
        Self { instructions: butterfly + if has_twiddles { 9.0 } else { 2.0 }, cache_cycles: 0.0 }
    }

    /// For elements of this size.
    pub fn time(self, rates: Rates, element_bytes: usize) -> f64 {
        let busiest = (self.instructions * slowdown(rates, element_bytes))
            .max(self.cache_cycles * INSTRUCTIONS_IN_A_CACHE_CYCLE);
        busiest / rates.instructions_in_a_copy as f64
    }
}

fn slowdown(rates: Rates, element_bytes: usize) -> f64 {
    if element_bytes == 16 { rates.f64_slowdown as f64 } else { 1.0 }
}

/// The instructions for each point of a transform's butterflies, however they are grouped.
pub(crate) fn arithmetic(len: usize) -> f64 {
    let each = |prime: usize| if prime == 2 { 2.3 } else { prime as f64 + 1.5 };
    let (primes, rest) = prime_factors(len, len.isqrt());
    primes.into_iter().chain((rest > 1).then_some(rest)).map(each).sum()
}

impl Add for Effort {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            instructions: self.instructions + other.instructions,
            cache_cycles: self.cache_cycles + other.cache_cycles,
        }
    }
}

impl Mul<f64> for Effort {
    type Output = Self;

    fn mul(self, by: f64) -> Self {
        Self { instructions: self.instructions * by, cache_cycles: self.cache_cycles * by }
    }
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

/// One block of a kernel, as the model sees it.
#[derive(Debug)]
pub(super) struct Block {
    pub threads: usize,
    /// Of the data in one thread's registers.
    pub held_bytes: usize,
    /// How many things want further registers, such as a shuffle or a sweep.
    pub extras: usize,
    pub shared_bytes: usize,
    /// Of all its elements, and of one.
    pub bytes: usize,
    pub element_bytes: usize,
    pub effort: Effort,
    /// The part of that in which each instruction waits for the one before, so that only other warps hide the wait.
    pub chained: Effort,
    /// The instructions for each element that warps without a line sit out.
    pub idle: f64,
    /// For its read and its write: the bytes that neighbouring threads take in a row, and whether they are strided.
    pub runs: [(usize, bool); 2],
    /// How often its threads wait for each other.
    pub barriers: usize,
    /// Whether its warps never wait for each other.
    pub has_free_warps: bool,
}

pub(super) struct Estimate {
    /// That should fit on a multiprocessor at once.
    pub blocks: usize,
    pub cost: f64,
    /// What the cost would be if computing took no time.
    pub memory_cost: f64,
}

impl Block {
    /// How many fit on a multiprocessor at once.
    fn resident(&self, hardware: &Hardware) -> usize {
        let (words, warps) = (self.held_bytes / 4, self.threads.div_ceil(WARP));
        let registers = words + words.clamp(28, 80);
        // Registers come in four banks, and a warp takes its own from one of them.
        let fitting = |registers: usize| {
            let per_bank =
                REGISTERS_PER_MULTIPROCESSOR / 4 / (registers.next_multiple_of(8).min(255) * WARP);
            (4 * per_bank).min(hardware.threads_per_multiprocessor / WARP) / warps
        };
        // The extras must not decide whether a line fits on chip.
        let by_registers =
            fitting(registers + self.extras * words * 5 / 8).max(fitting(registers).min(1));
        // A thread that holds very much does with few others sooner than leave its block alone.
        let by_registers =
            by_registers.max(if words > 80 { fitting(words + 40).min(2) } else { 0 });
        let by_shared =
            hardware.shared_per_multiprocessor / (self.shared_bytes + RESERVED_SHARED_BYTES);
        by_registers.min(by_shared.max(1)).min(16)
    }

    /// There is none if it does not fit.
    pub fn estimate(&self, hardware: &Hardware, size: Size) -> Option<Estimate> {
        let (blocks, warps) = (self.resident(hardware), self.threads.div_ceil(WARP));
        if blocks == 0 || self.shared_bytes > hardware.shared_per_block {
            return None;
        }
        if let Some(bytes) = size.bytes() {
            return Some(self.in_cache(hardware, bytes, blocks));
        }
        let effort = self.effort + self.chained * (WAITED_WARPS / (blocks * warps) as f64);
        let on_chip = effort.time(hardware.rates, self.element_bytes) * (warps * WARP) as f64
            / self.threads as f64;
        let penalty =
            self.runs.iter().map(|&(bytes, strided)| run_penalty(bytes, strided)).sum::<f64>()
                / 2.0;
        let memory = penalty / ((blocks * self.bytes) as f64 / BYTES_IN_FLIGHT).min(1.0).sqrt();
        // While one group waits for memory, the others compute. The warps of one block start
        // together and are replaced together, so only a few count.
        let groups = if self.has_free_warps { blocks * warps.min(4) } else { blocks };
        let cost =
            memory.max(on_chip) + memory.min(on_chip) / groups.min(16) as f64 + 0.05 * on_chip;
        // Where warps are few, no others fill in for idle ones.
        let idle = if (blocks * warps) as f64 <= WAITED_WARPS { self.idle } else { 0.0 };
        let cost = cost * (1.0 + idle / self.effort.instructions).sqrt();
        Some(Estimate { blocks, cost, memory_cost: memory })
    }

    /// For a small pass over `bytes`, of whose blocks `resident` fit on a multiprocessor.
    fn in_cache(&self, hardware: &Hardware, bytes: usize, resident: usize) -> Estimate {
        let each = bytes.div_ceil(self.bytes).div_ceil(hardware.multiprocessors);
        let (blocks, waves) = (resident.min(each), each.div_ceil(resident) as f64);
        let held = (self.bytes / self.element_bytes) as f64 / self.threads as f64;
        // Here an instruction takes its time however many bytes it works on.
        let wide = (self.element_bytes / 8) as f64 * slowdown(hardware.rates, self.element_bytes);
        let (of_thread, warps) =
            (self.effort.instructions * held, each * self.threads.div_ceil(WARP));
        // No block stays long enough to use the rest of a cache line.
        let penalty =
            self.runs.iter().map(|&(bytes, _)| run_penalty(bytes, true)).sum::<f64>() / 2.0;
        let memory =
            START_NS + CACHED_BYTE_NS * penalty * bytes as f64 / hardware.multiprocessors as f64;
        let waiting =
            waves * (WAITED_INSTRUCTION_NS * of_thread + BARRIER_NS * self.barriers as f64);
        let issuing = ISSUED_INSTRUCTION_NS
            * wide
            * of_thread
            * warps as f64
            * (1.0 + LONE_BLOCK_SHARE / blocks as f64);
        let (time, copy) = (
            memory + BLOCK_NS * each as f64 + waiting + issuing,
            bytes as f64 / COPIED_BYTES_PER_NS,
        );
        Estimate { blocks, cost: time / copy, memory_cost: memory / copy }
    }
}
