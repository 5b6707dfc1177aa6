//! Managed memory: host memory that kernels can reach. It counts against its device, and never moves.

use crate::device;
use crate::memory::{Block, Origin, footprint};
use crate::order::Mode;
use crate::ptr::{Bytes, Ptr};
use crate::state::{Id, Kind, Sim};
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Status, require};

/// `CUmemLocation`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Location {
    kind: u32,
    id: i32,
}

impl Location {
    /// The device, or `None` for the host.
    pub fn device(self) -> Status<Option<i32>> {
        match self.kind {
            1 => device::check(self.id).map(|()| Some(self.id)),
            kind => require(kind == 2).map(|()| None),
        }
    }
}

impl Sim {
    fn check_managed(&mut self, address: u64, len: usize) -> Status {
        match self.memory.find(address, len) {
            Some((_, block)) if len > 0 && block.origin == Origin::Managed => Ok(()),
            _ => {
                Err(self
                    .refuse(INVALID_VALUE, format!("{len} bytes at {address:#x} are not managed")))
            }
        }
    }
}

entries!(
    #[needs(Context)]
    fn cuMemAllocManaged(sim: &mut Sim, out: Ptr<u64>, len: usize, flags: u32) -> Status {
        device::has_memory_kinds().then_some(()).ok_or(NOT_SUPPORTED)?;
        require(len > 0 && matches!(flags, 1 | 2))?;
        sim.check_capture_mode()?;
        let device = sim.current()?.device;
        sim.memory.take(device, footprint(len))?;
        let bytes = Bytes::new(len, 512);
        let base = bytes.addr();
        sim.memory.blocks.insert(base, Block::new(len, device, Origin::Managed, bytes.into()));
        sim.register(Kind::Allocation, base)?;
        out.set(base)
    }

    #[needs(Context)]
    fn cuMemAdvise_v2(
        sim: &mut Sim,
        address: u64,
        len: usize,
        advice: u32,
        side: Location,
    ) -> Status {
        require((1..=6).contains(&advice))?;
        side.device()?;
        sim.check_managed(address, len)
    }

    #[needs(Context)]
    fn cuMemPrefetchAsync_v2(
        sim: &mut Sim,
        address: u64,
        len: usize,
        side: Location,
        flags: u32,
        stream: Id,
    ) -> Status {
        require(flags == 0)?;
        side.device()?;
        sim.check_managed(address, len)?;
        let stream = sim.uncaptured_stream(stream)?;
        let op = sim.begin(stream);
        sim.access(op, address, len, Mode::Read).map(drop)
    }
);
