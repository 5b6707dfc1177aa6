//! Virtual memory. A reservation is one block, as long as its mappings that have been given access. So
//! it models only mappings that are made one after the other, and each of its own memory.

use std::collections::BTreeMap;

use crate::device;
use crate::managed::Location;
use crate::memory::Origin;
use crate::ptr::{Bytes, Ptr};
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Status, require};

/// Smaller than hardware's, to suit the small devices.
const GRANULE: usize = 64 << 10;
const READ_WRITE: u32 = 3;

#[derive(Default)]
pub struct VirtualMemory {
    /// Sizes, by address.
    reservations: BTreeMap<u64, usize>,
    /// Memory that has a handle and no mapping.
    unmapped: BTreeMap<Id, Physical>,
    /// By address.
    mappings: BTreeMap<u64, Physical>,
}

#[derive(Clone, Copy)]
struct Physical {
    device: i32,
    size: usize,
}

/// The start of `CUmemAllocationProp`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Properties {
    kind: u32,
    _handle_types: u32,
    location: Location,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct AccessDescription {
    location: Location,
    flags: u32,
}

impl Properties {
    fn device(self) -> Status<i32> {
        device::has_memory_kinds().then_some(()).ok_or(NOT_SUPPORTED)?;
        self.location.device()?.filter(|_| self.kind == 1).ok_or(INVALID_VALUE)
    }
}

impl Sim {
    fn insist(&mut self, holds: bool, otherwise: &str) -> Status {
        if holds { Ok(()) } else { Err(self.refuse(INVALID_VALUE, otherwise)) }
    }

    /// The start of the reservation that holds a range.
    fn reservation(&mut self, address: u64, size: usize) -> Status<u64> {
        let found = self.virtual_memory.reservations.range(..=address).next_back();
        let (base, reserved) = found.map_or((0, 0), |(&base, &reserved)| (base, reserved));
        self.insist(address - base + size as u64 <= reserved as u64, "the range is not reserved")?;
        Ok(base)
    }

    fn whole_mapping(&mut self, address: u64, size: usize) -> Status<Physical> {
        let mapping = self.virtual_memory.mappings.get(&address).filter(|it| it.size == size);
        mapping
            .copied()
            .ok_or_else(|| self.refuse(INVALID_VALUE, "the range is not one whole mapping"))
    }
}

entries!(
    #[needs(Context)]
    fn cuMemGetAllocationGranularity(
        _sim: &mut Sim,
        out: Ptr<usize>,
        properties: Ptr<Properties>,
        _option: u32,
    ) -> Status {
        properties.get()?.device()?;
        out.set(GRANULE)
    }

    #[needs(Context)]
    fn cuMemAddressReserve(
        sim: &mut Sim,
        out: Ptr<u64>,
        size: usize,
        _alignment: usize,
        _wanted: u64,
        flags: u64,
    ) -> Status {
        require(flags == 0 && size <= 2 * device::USUAL_MEMORY)?;
        sim.insist(size > 0 && size.is_multiple_of(GRANULE), "the size is not in granules")?;
        let device = sim.current()?.device;
        let base = sim.memory.map(0, device, Origin::Virtual);
        sim.virtual_memory.reservations.insert(base, size);
        sim.register(Kind::Reservation, base)?;
        out.set(base)
    }

    #[needs(Context)]
    fn cuMemAddressFree(sim: &mut Sim, base: u64, size: usize) -> Status {
        let VirtualMemory { reservations, mappings, .. } = &sim.virtual_memory;
        let is_empty = mappings.range(base..base + size as u64).next().is_none();
        sim.insist(
            is_empty && reservations.get(&base) == Some(&size),
            "it is no empty reservation",
        )?;
        sim.release(Kind::Reservation, base)?;
        sim.virtual_memory.reservations.remove(&base);
        sim.unmap_idle(base);
        Ok(())
    }

    #[needs(Context)]
    fn cuMemCreate(
        sim: &mut Sim,
        out: Ptr<Id>,
        size: usize,
        properties: Ptr<Properties>,
        _flags: u64,
    ) -> Status {
        let device = properties.get()?.device()?;
        sim.insist(size > 0 && size.is_multiple_of(GRANULE), "the size is not in granules")?;
        sim.memory.take(device, size)?;
        let id = sim.create(Kind::Physical)?;
        sim.virtual_memory.unmapped.insert(id, Physical { device, size });
        out.set(id)
    }

    #[needs(Context)]
    fn cuMemRelease(sim: &mut Sim, id: Id) -> Status {
        sim.own(Kind::Physical, id)?;
        sim.objects.remove(&id);
        if let Some(Physical { device, size }) = sim.virtual_memory.unmapped.remove(&id) {
            sim.memory.give_back(device, size);
        }
        Ok(())
    }

    #[needs(Context)]
    fn cuMemMap(
        sim: &mut Sim,
        address: u64,
        size: usize,
        offset: usize,
        id: Id,
        _flags: u64,
    ) -> Status {
        sim.own(Kind::Physical, id)?;
        let base = sim.reservation(address, size)?;
        let VirtualMemory { unmapped, mappings, .. } = &sim.virtual_memory;
        let is_next = address - base == sim.memory.blocks[&base].len as u64;
        let is_whole = offset == 0 && unmapped.get(&id).is_some_and(|it| it.size == size);
        let fits = is_next && is_whole && !mappings.contains_key(&address);
        sim.insist(fits, "it does not map all of the memory just after the last mapping")?;
        let VirtualMemory { unmapped, mappings, .. } = &mut sim.virtual_memory;
        mappings.extend(unmapped.remove(&id).map(|memory| (address, memory)));
        Ok(())
    }

    #[needs(Context)]
    fn cuMemSetAccess(
        sim: &mut Sim,
        address: u64,
        size: usize,
        access: Ptr<AccessDescription>,
        count: usize,
    ) -> Status {
        let (base, memory) = (sim.reservation(address, size)?, sim.whole_mapping(address, size)?);
        let AccessDescription { location, flags } = access.get()?;
        require(count == 1 && flags == READ_WRITE && location.device()? == Some(memory.device))?;
        let len = (address - base) as usize + size;
        checked(&mut sim.memory.blocks, base).move_to(Bytes::new(len, 16), len);
        Ok(())
    }

    #[needs(Context)]
    fn cuMemUnmap(sim: &mut Sim, address: u64, size: usize) -> Status {
        let (base, memory) = (sim.reservation(address, size)?, sim.whole_mapping(address, size)?);
        let (block, start) = (checked(&mut sim.memory.blocks, base), (address - base) as usize);
        if start < block.len {
            block.len = start;
            if !sim.order.seen_all(&block.history.uses) {
                sim.violation(format!(
                    "memory {address:#x} unmapped before its last use was seen to end"
                ));
            }
        }
        sim.virtual_memory.mappings.remove(&address);
        sim.memory.give_back(memory.device, size);
        Ok(())
    }
);
