//! Executes a launch.

mod global_races;
mod launch;
mod machine;
mod memory;
mod shadow;
mod shared_races;
mod special;
mod warp;

use std::time::Duration;

use self::launch::Fault;
pub use self::launch::{Allocation, Cause, Launch, Touch};
use self::machine::Machine;
use super::kernel::Kernel;
use super::mask::{MAX_LANES, WARP};
use super::read::quote_line;

/// Blocks run together while their registers and memory fit in about this many bytes of cache.
const CACHE: usize = 128 << 10;

pub struct Outcome {
    pub touches: Vec<Touch>,
    /// How long its threads waited on the timer.
    pub duration: Duration,
    /// What stopped it, and a report that names the kernel, the thread and the line.
    pub fault: Option<(Cause, String)>,
}

/// The launch's shape must be within a GPU's limits, and its arguments those of the kernel.
pub fn run<'a>(kernel: &'a Kernel, launch: &'a Launch<'a>) -> Outcome {
    let lanes = launch.threads_per_block().next_multiple_of(WARP);
    let per_lane = 4 * kernel.rows[0] + 8 * kernel.rows[1] + kernel.local_bytes + 1;
    let footprint = lanes * per_lane + kernel.dynamic_shared_start + launch.dynamic_shared;
    let blocks: u64 = launch.grid.into_iter().map(u64::from).product();
    let together = (CACHE / footprint).clamp(1, MAX_LANES / lanes).min(blocks as usize);

    let (mut machine, mut longest) = (Machine::new(kernel, launch, together), 0);
    let result = (0..blocks).step_by(together).try_for_each(|first| {
        let result = machine.run(first..blocks.min(first + together as u64));
        longest = machine.surroundings.elapsed.max(longest);
        result
    });
    let fault = result.err().map(|fault| (fault.cause, report(kernel, &machine, &fault)));
    Outcome { touches: machine.memory.touches, duration: Duration::from_nanos(longest), fault }
}

fn report(kernel: &Kernel, machine: &Machine, fault: &Fault) -> String {
    let (surroundings, line) = (&machine.surroundings, |at| quote_line(&kernel.source, at));
    let other = fault
        .other
        .map(|(lane, at)| format!(" {} at {}", surroundings.describe_thread(lane), line(at)));
    format!(
        "kernel `{}`, PTX {}: {} of block {:?} {}{}",
        kernel.name,
        line(kernel.ops[machine.current].at),
        surroundings.describe_thread(fault.lane),
        surroundings.blocks[machine.block_of(fault.lane)],
        fault.deed,
        other.unwrap_or_default(),
    )
}
