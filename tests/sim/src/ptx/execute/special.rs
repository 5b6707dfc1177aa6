//! The values that a thread reads from its launch: its position, its arguments and the time.

use super::launch::{Launch, coordinates};
use crate::ptx::kernel::{Kernel, Special};
use crate::ptx::mask::{Mask, WARP};
use crate::ptx::registers::{Operand, Registers};

pub struct Surroundings<'a> {
    launch: &'a Launch<'a>,
    dynamic_shared_start: usize,
    /// For each axis, the coordinate of each lane of a block.
    threads: [Vec<u32>; 3],
    /// The coordinates of the blocks that are running.
    pub blocks: Vec<[u32; 3]>,
    /// Nanoseconds since they started, on a clock that moves only when it is read or slept on.
    pub elapsed: u64,
}

impl<'a> Surroundings<'a> {
    pub fn new(kernel: &Kernel, launch: &'a Launch<'a>, lanes_per_block: usize) -> Self {
        let all: Vec<_> =
            (0..lanes_per_block as u64).map(|lane| coordinates(lane, launch.block)).collect();
        Surroundings {
            launch,
            dynamic_shared_start: kernel.dynamic_shared_start,
            threads: std::array::from_fn(|axis| all.iter().map(|thread| thread[axis]).collect()),
            blocks: Vec::new(),
            elapsed: 0,
        }
    }

    pub fn describe_thread(&self, lane: usize) -> String {
        format!("thread {:?}", self.threads.each_ref().map(|axis| axis[lane % axis.len()]))
    }

    /// Leaves the value as the result for `target`.
    pub fn read(
        &mut self,
        special: Special,
        registers: &mut Registers,
        target: Operand,
        lanes: &Mask,
    ) {
        let blocks = registers.result::<u32>().chunks_exact_mut(self.threads[0].len());
        let same_for_all = match special {
            Special::Thread(axis) => {
                return blocks.for_each(|row| row.copy_from_slice(&self.threads[axis]));
            }
            Special::Block(axis) => {
                return blocks.zip(&self.blocks).for_each(|(row, block)| row.fill(block[axis]));
            }
            Special::Position(of) => {
                return blocks
                    .flat_map(|row| row.iter_mut().zip(0..))
                    .for_each(|(value, thread)| *value = of(thread));
            }
            Special::ActiveMask => {
                let warps = registers.result::<u32>().chunks_exact_mut(WARP);
                return warps.zip(lanes.0).for_each(|(row, word)| row.fill(word));
            }
            Special::BlockSize(axis) => self.launch.block[axis].into(),
            Special::GridSize(axis) => self.launch.grid[axis].into(),
            Special::Timer => {
                // Ever longer jumps end any wait within about a thousand reads, and under 2% late.
                self.elapsed = self.elapsed.saturating_add((self.elapsed / 64).max(32));
                self.elapsed
            }
            Special::DynamicSharedStart => self.dynamic_shared_start as u64,
            Special::DynamicSharedSize => self.launch.dynamic_shared as u64,
            Special::Global(index) => self.launch.globals[index],
            Special::Argument(offset, ty) => {
                let bytes = self.launch.arguments[offset..offset + ty.bytes()].iter();
                ty.extend(bytes.rfold(0, |value, &byte| value << 8 | u64::from(byte)))
            }
        };
        registers.spread(target, same_for_all);
    }
}
