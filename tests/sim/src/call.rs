//! Runs a launch on the interpreter, and tells the rest of the simulator what it did.

use std::ops::Range;
use std::sync::Arc;

use crate::memory::Span;
use crate::order::{Mode, Op};
use crate::ptx::Kernel;
use crate::ptx::execute::{self, Allocation, Cause, Launch, Touch};
use crate::state::{Id, Kind, Sim};
use crate::status::{ILLEGAL_ADDRESS, LAUNCH_FAILED, MISALIGNED_ADDRESS, Status};

/// A launch as it was enqueued or captured.
pub struct Call {
    pub name: &'static str,
    pub kernel: Arc<Kernel>,
    pub module: Id,
    pub device: i32,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: usize,
    pub arguments: Vec<u8>,
    /// Where each parameter lies in `arguments`.
    pub parameters: Vec<Range<usize>>,
}

impl Call {
    pub fn run(&self, sim: &mut Sim, mut op: Op) -> Status {
        op.name = self.name;
        sim.mark_used(Kind::Module, self.module, op)?;
        if sim.fault.is_some() {
            return Ok(());
        }
        for parameter in &self.parameters {
            sim.read_through(op, &self.arguments[parameter.clone()])?;
        }
        let find = |address| {
            let (span, block) = sim.memory.find(address, 1)?;
            let allocation = Allocation { base: span.base, len: block.len, bytes: block.bytes() };
            sim.reachable(block, self.device).then_some(allocation)
        };
        let Call { grid, block, dynamic_shared, ref arguments, .. } = *self;
        let globals = &sim.modules[&self.module].globals;
        let launch = Launch { grid, block, dynamic_shared, arguments, globals, find: &find };
        let outcome = execute::run(&self.kernel, &launch);

        sim.order.take_time(op, outcome.duration);
        for Touch { base, range, writes } in outcome.touches {
            sim.track(op, &Span { base, range }, if writes { Mode::Write } else { Mode::Read });
        }
        let Some((cause, report)) = outcome.fault else { return Ok(()) };
        sim.fault = Some(match cause {
            // Hardware seldom notices, so no test can expect it and the context lives on.
            Cause::Unmapped(address)
                if sim.memory.was_freed(address) || sim.pinned.was_freed(address) =>
            {
                sim.violation(format!("a kernel used freed memory: {report}"));
                return Ok(());
            }
            Cause::Unmapped(_) | Cause::OutOfBounds => ILLEGAL_ADDRESS,
            Cause::Misaligned => MISALIGNED_ADDRESS,
            Cause::Other => LAUNCH_FAILED,
        });
        // A status code cannot carry the reason, and examples have no other way to show it.
        println!("the simulated device faulted: {report}");
        sim.fault_report = Some(report);
        Ok(())
    }
}
