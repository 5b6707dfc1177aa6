//! Sharing between processes, on Linux. A handle names a file that its process holds open, so it stops
//! working when that process ends. An event's handle stands for the record before it was taken.

use std::collections::btree_map::Entry;
use std::fs::File;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use memmap2::MmapRaw;

use crate::event::Event;
use crate::memory::Origin;
use crate::order::Point;
use crate::ptr::{Bytes, Ptr};
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{
    INVALID_CONTEXT, INVALID_HANDLE, INVALID_VALUE, NOT_SUPPORTED, Status, require,
};

/// `CUipcMemHandle` and `CUipcEventHandle`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Handle {
    process: u64,
    descriptor: u64,
    /// When an event is reached, in nanoseconds of the system's clock.
    reached: u64,
    _unused: [u64; 5],
}

impl Handle {
    fn open(self) -> Status<File> {
        require(self.process != 0)?;
        if self.process == std::process::id().into() {
            return Err(INVALID_CONTEXT);
        }
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        File::options().read(true).write(true).open(path).or(Err(INVALID_HANDLE))
    }
}

#[cfg(target_os = "linux")]
fn descriptor(file: &File) -> Status<u64> {
    Ok(std::os::fd::AsRawFd::as_raw_fd(file) as u64)
}

#[cfg(not(target_os = "linux"))]
fn descriptor(_: &File) -> Status<u64> {
    Err(NOT_SUPPORTED)
}

fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl Sim {
    fn export(&mut self, id: Id, reached: u64) -> Status<Handle> {
        if let Entry::Vacant(entry) = self.exports.entry(id) {
            entry.insert(tempfile::tempfile().or(Err(NOT_SUPPORTED))?);
        }
        let (process, descriptor) = (std::process::id().into(), descriptor(&self.exports[&id])?);
        Ok(Handle { process, descriptor, reached, _unused: [0; 5] })
    }
}

entries!(
    #[needs(Context)]
    fn cuIpcGetMemHandle(sim: &mut Sim, out: Ptr<Handle>, base: u64) -> Status {
        sim.own(Kind::Allocation, base)?;
        require(sim.memory.blocks[&base].origin == Origin::Plain)?;
        let handle = sim.export(base, 0)?;
        let (file, block) = (&sim.exports[&base], checked(&mut sim.memory.blocks, base));
        let map = file.set_len(block.len as u64).and_then(|()| MmapRaw::map_raw(file));
        block.move_to(Bytes::mapped(map.or(Err(NOT_SUPPORTED))?), block.len);
        out.set(handle)
    }

    #[needs(Context)]
    fn cuIpcOpenMemHandle_v2(sim: &mut Sim, out: Ptr<u64>, handle: Handle, flags: u32) -> Status {
        require(flags == 1)?;
        let map = MmapRaw::map_raw(&handle.open()?).or(Err(INVALID_HANDLE))?;
        let (len, device) = (map.len(), sim.current()?.device);
        let base = sim.memory.map(len, device, Origin::Imported);
        checked(&mut sim.memory.blocks, base).move_to(Bytes::mapped(map), len);
        sim.register(Kind::Import, base)?;
        out.set(base)
    }

    #[needs(Context)]
    fn cuIpcCloseMemHandle(sim: &mut Sim, base: u64) -> Status {
        sim.release(Kind::Import, base)?;
        sim.unmap_idle(base);
        Ok(())
    }

    #[needs(Context)]
    fn cuIpcGetEventHandle(sim: &mut Sim, out: Ptr<Handle>, id: Id) -> Status {
        sim.own(Kind::Event, id)?;
        let event = &sim.events[&id];
        let point = event.recorded.as_ref().filter(|_| event.is_shareable).ok_or(INVALID_VALUE)?;
        let reached = since_epoch() + point.at.saturating_duration_since(Instant::now());
        out.set(sim.export(id, reached.as_nanos() as u64)?)
    }

    #[needs(Context)]
    fn cuIpcOpenEventHandle(sim: &mut Sim, out: Ptr<Id>, handle: Handle) -> Status {
        handle.open()?;
        let left = Duration::from_nanos(handle.reached).saturating_sub(since_epoch());
        let (id, recorded) =
            (sim.create(Kind::Event)?, Some(Point::foreign(Instant::now() + left)));
        sim.events.insert(id, Event { timed: false, is_shareable: false, recorded });
        out.set(id)
    }
);
