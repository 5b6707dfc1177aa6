//! Runs a kernel's host twin, and gives it checked access to device memory.

use std::time::Duration;

use crate::kernels::Kernel;
use crate::memory::Span;
use crate::order::{Mode, Op};
use crate::ptr::from_bytes;
use crate::state::{Id, Kind, Sim};
use crate::status::{ILLEGAL_ADDRESS, LAUNCH_FAILED, MISALIGNED_ADDRESS, Status};

/// Accesses this many bytes apart, or fewer, are tracked as one.
const NEAR: usize = 256;
/// With this many spans in a launch, accesses join the closest one however far it is.
const MAX_SPANS: usize = 16;

/// Why a kernel stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A sticky `ILLEGAL_ADDRESS`.
    OutOfBounds,
    /// A sticky `MISALIGNED_ADDRESS`.
    Misaligned,
    /// A sticky `LAUNCH_FAILED`, as from `__trap()`.
    Trap,
    /// A violation, since a sticky fault would silence the report.
    Freed(u64),
}

/// A launch as it was enqueued or captured.
pub(crate) struct Call {
    pub name: &'static str,
    pub twin: Kernel,
    pub module: Id,
    pub device: i32,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub args: Vec<Vec<u8>>,
}

impl Call {
    pub fn run(&self, sim: &mut Sim, mut op: Op) -> Status {
        op.name = self.name;
        sim.mark_used(Kind::Module, self.module, op)?;
        let (grid, block) = (self.grid, self.block);
        let mut launch = Launch { grid, block, call: self, sim, op, spans: Vec::new() };
        let result = (self.twin.run)(&mut launch);
        for (span, mode) in launch.spans {
            sim.track(op, &span, mode);
        }
        let code = match result {
            Ok(()) => return Ok(()),
            Err(Fault::Freed(address)) => {
                sim.violation(format!("`{}` used freed memory at {address:#x}", self.name));
                return Ok(());
            }
            Err(Fault::OutOfBounds) => ILLEGAL_ADDRESS,
            Err(Fault::Misaligned) => MISALIGNED_ADDRESS,
            Err(Fault::Trap) => LAUNCH_FAILED,
        };
        sim.fault.get_or_insert(code);
        Ok(())
    }
}

/// What a host twin sees. Every `T` must be plain numeric data, valid for any bit pattern.
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    call: &'a Call,
    sim: &'a mut Sim,
    op: Op,
    spans: Vec<(Span, Mode)>,
}

impl Launch<'_> {
    pub fn name(&self) -> &'static str {
        self.call.name
    }

    /// The number of threads in the whole grid.
    pub fn threads(&self) -> u64 {
        self.grid.iter().chain(&self.block).fold(1, |n, &dim| n.saturating_mul(dim.into()))
    }

    pub fn arg<T: Copy>(&self, index: usize) -> T {
        from_bytes(&self.call.args[index])
    }

    pub fn read<T: Copy>(&mut self, ptr: u64, count: usize) -> Result<Vec<T>, Fault> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let span = self.touch::<T>(ptr, count, Mode::Read)?;
        Ok(self.sim.memory.bytes(&span).read(span.range.start, count))
    }

    pub fn write<T: Copy>(&mut self, ptr: u64, values: &[T]) -> Result<(), Fault> {
        if !values.is_empty() {
            let span = self.touch::<T>(ptr, values.len(), Mode::Write)?;
            self.sim.memory.bytes(&span).write(span.range.start, values);
        }
        Ok(())
    }

    /// The address of a global of the kernel's module.
    pub fn global(&self, name: &str) -> Result<u64, Fault> {
        self.sim.modules[&self.call.module].globals.get(name).copied().ok_or(Fault::OutOfBounds)
    }

    /// Makes the launch end later. It does not sleep.
    pub fn take_time(&mut self, duration: Duration) {
        self.sim.order.take_time(self.op, duration);
    }

    fn touch<T>(&mut self, ptr: u64, count: usize, mode: Mode) -> Result<Span, Fault> {
        let sim = &*self.sim;
        let span = match sim.memory.find(ptr, count.saturating_mul(size_of::<T>())) {
            Some((span, block)) if sim.reachable(block, self.call.device) => span,
            None if sim.memory.was_freed(ptr) || sim.pinned.was_freed(ptr) => {
                return Err(Fault::Freed(ptr));
            }
            _ => return Err(Fault::OutOfBounds),
        };
        if !ptr.is_multiple_of(align_of::<T>() as u64) {
            return Err(Fault::Misaligned);
        }
        let (new, full) = (&span.range, self.spans.len() >= MAX_SPANS);
        let alike = self.spans.iter_mut().filter(|(old, m)| old.base == span.base && *m == mode);
        let gaps = alike.map(|(Span { range: old, .. }, _)| {
            (old.start.max(new.start).saturating_sub(old.end.min(new.end)), old)
        });
        match gaps.min_by_key(|(gap, _)| *gap) {
            Some((gap, old)) if gap <= NEAR || full => {
                *old = old.start.min(new.start)..old.end.max(new.end);
            }
            _ => self.spans.push((span.clone(), mode)),
        }
        Ok(span)
    }
}
