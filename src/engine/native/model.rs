//! A model of the time that a pass takes. Its unit is the time of a plain copy of the same elements in a large
//! array.

use crate::codegen::WARP;
use crate::engine::lengths::prime_factors;
use std::ops::{Add, Mul};

const REGISTERS_PER_MULTIPROCESSOR: usize = 64 << 10;
/// Shared memory that the system takes for each block, at most.
const RESERVED_SHARED_BYTES: usize = 1024;
/// In the time that a copy takes for an element, its multiprocessor can run this many instructions on it, or its
/// first-level cache can work for this many cycles.
const INSTRUCTIONS_IN_A_COPY: f64 = 115.0;
const CACHE_CYCLES_IN_A_COPY: f64 = 28.6;
/// What a multiprocessor has to have on its way from memory to keep that busy.
const BYTES_IN_FLIGHT: f64 = 65536.0;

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

/// The bytes that a pass works on, to the nearest power of two, unless they are too many to matter. A small pass is
/// over before it has filled the GPU, so what counts is how long one block takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Size(Option<u8>);

impl Size {
    pub const LARGE: Self = Self(None);

    pub fn of(bytes: usize, hardware: &Hardware) -> Self {
        let log = (bytes.max(1) as f64).log2().round() as u8;
        Self((bytes <= hardware.cache_bytes / 2).then_some(log))
    }

    pub fn is_small(self) -> bool {
        self.0.is_some()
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
        let each = |&prime: &usize| if prime == 2 { 2.3 } else { prime as f64 + 1.5 };
        let butterfly = primes.iter().map(each).sum::<f64>() + 2.5 * repeats as f64;
        Self { instructions: butterfly + if has_twiddles { 9.0 } else { 2.0 }, cache_cycles: 0.0 }
    }

    pub fn time(self) -> f64 {
        (self.instructions / INSTRUCTIONS_IN_A_COPY).max(self.cache_cycles / CACHE_CYCLES_IN_A_COPY)
    }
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
pub(super) fn run_penalty(bytes: usize, strided: bool) -> f64 {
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
    /// The [`run_penalty`] of its read and of its write.
    pub penalties: [f64; 2],
    /// How often its threads wait for each other.
    pub barriers: usize,
    /// Whether its warps never wait for each other.
    pub has_free_warps: bool,
}

#[derive(Clone, Copy)]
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
        let on_chip = self.effort.time() * (warps * WARP) as f64 / self.threads as f64;
        let penalty = (self.penalties[0] + self.penalties[1]) / 2.0;
        let memory = penalty / ((blocks * self.bytes) as f64 / BYTES_IN_FLIGHT).min(1.0).sqrt();
        // While one group waits for memory, the others compute. The warps of one block start
        // together and are replaced together, so only a few count.
        let groups = if self.has_free_warps { blocks * warps.min(4) } else { blocks };
        let cost =
            memory.max(on_chip) + memory.min(on_chip) / groups.min(16) as f64 + 0.05 * on_chip;
        let estimate = Estimate { blocks, cost, memory_cost: memory };
        crate::engine::native::sweep::note(self, &estimate);
        Some(size.0.map_or(estimate, |log| self.alone(hardware, 1 << log, blocks)))
    }

    /// For a pass over `bytes` that the cache holds, of which `resident` blocks fit on a multiprocessor.
    fn alone(&self, hardware: &Hardware, bytes: usize, resident: usize) -> Estimate {
        let each = bytes.div_ceil(self.bytes).div_ceil(hardware.multiprocessors);
        let elements = (self.bytes / self.element_bytes) as f64;
        let of_thread = self.effort.instructions * elements / self.threads as f64;
        let warps = (each * self.threads.div_ceil(WARP)) as f64;
        let waves = each.div_ceil(resident) as f64;
        let penalty = (self.penalties[0] + self.penalties[1]) / 2.0;
        let memory = 1500.0 + (each * self.bytes) as f64 * penalty * 0.03;
        let time = memory + waves * (of_thread * 1.2 + 40.0 * self.barriers as f64) + of_thread * warps * 0.14;
        let copy = bytes as f64 / 2000.0;
        Estimate { blocks: resident.min(each), cost: time / copy, memory_cost: memory / copy }
    }
}
