//! Stream-ordered allocation. A pool is only its figures: addresses are never reused.
//!
//! As on hardware, freed memory goes back to the device only after a wait has shown the free's end.

use std::collections::{BTreeMap, BTreeSet};

use crate::device;
use crate::memory::{Memory, Origin, footprint};
use crate::order::{Mode, Op};
use crate::ptr::Ptr;
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, OUT_OF_MEMORY, Status, require};

const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_MEM_CURRENT: u32 = 5;
const USED_MEM_CURRENT: u32 = 7;

#[derive(Default)]
pub struct Pool {
    device: i32,
    pub used: usize,
    reserved: usize,
    /// For each stream, its latest free, and the bytes freed that no wait has covered.
    unseen_frees: BTreeMap<Id, (Op, usize)>,
    threshold: usize,
    /// Zero means none.
    limit: usize,
    pub peers: BTreeSet<i32>,
}

/// The start of `CUmemPoolProps`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Properties {
    allocation_type: u32,
    _handle_types: u32,
    location_type: u32,
    device: i32,
    _security_attributes: usize,
    max_size: usize,
}

impl Pool {
    fn trim(&mut self, memory: &mut Memory, keep: usize) {
        let unseen: usize = self.unseen_frees.values().map(|&(_, bytes)| bytes).sum();
        let kept = keep.max(self.used + unseen).min(self.reserved);
        memory.give_back(self.device, self.reserved - kept);
        self.reserved = kept;
    }
}

impl Sim {
    pub fn shrink_pools(&mut self) {
        for pool in self.pools.values_mut() {
            pool.unseen_frees.retain(|_, &mut (op, _)| !self.order.seen(op));
            pool.trim(&mut self.memory, pool.threshold);
        }
    }

    fn pool(&mut self, id: Id) -> Status<&mut Pool> {
        self.own(Kind::Pool, id)?;
        Ok(checked(&mut self.pools, id))
    }
}

fn check_supported() -> Status {
    if device::has_pools() { Ok(()) } else { Err(NOT_SUPPORTED) }
}

entries!(
    #[needs(Context)]
    fn cuMemPoolCreate(sim: &mut Sim, out: Ptr<Id>, properties: Ptr<Properties>) -> Status {
        check_supported()?;
        let Properties { allocation_type, location_type, device, max_size, .. } =
            properties.get()?;
        require(allocation_type == 1 && location_type == 1)?;
        device::check(device)?;
        let id = sim.create(Kind::Pool)?;
        sim.pools.insert(id, Pool { device, limit: max_size, ..Pool::default() });
        out.set(id)
    }

    #[needs(Context)]
    fn cuMemPoolDestroy(sim: &mut Sim, pool: Id) -> Status {
        sim.own(Kind::Pool, pool)?;
        checked(&mut sim.pools, pool).unseen_frees.clear();
        checked(&mut sim.pools, pool).trim(&mut sim.memory, 0);
        sim.objects.remove(&pool);
        sim.pools.remove(&pool);
        Ok(())
    }

    #[needs(Context)]
    fn cuMemPoolSetAttribute(sim: &mut Sim, pool: Id, attribute: u32, value: Ptr<usize>) -> Status {
        let pool = sim.pool(pool)?;
        match attribute {
            1..RELEASE_THRESHOLD => {} // reuse policies
            RELEASE_THRESHOLD => pool.threshold = value.get()?,
            _ => return Err(INVALID_VALUE),
        }
        Ok(())
    }

    #[needs(Context)]
    fn cuMemPoolGetAttribute(sim: &mut Sim, pool: Id, attribute: u32, out: Ptr<usize>) -> Status {
        let pool = sim.pool(pool)?;
        match attribute {
            RELEASE_THRESHOLD => out.set(pool.threshold),
            RESERVED_MEM_CURRENT => out.set(pool.reserved),
            USED_MEM_CURRENT => out.set(pool.used),
            _ => Err(INVALID_VALUE),
        }
    }

    #[needs(Context)]
    fn cuMemPoolTrimTo(sim: &mut Sim, pool: Id, keep: usize) -> Status {
        sim.own(Kind::Pool, pool)?;
        checked(&mut sim.pools, pool).trim(&mut sim.memory, keep);
        Ok(())
    }

    #[needs(Context)]
    fn cuMemPoolSetAccess(sim: &mut Sim, pool: Id, list: Ptr<[i32; 3]>, count: usize) -> Status {
        let pool = sim.pool(pool)?;
        for [_location_type, device, flags] in list.read(count)? {
            device::check(device)?;
            match flags {
                0 => pool.peers.remove(&device),
                _ => pool.peers.insert(device),
            };
        }
        Ok(())
    }

    #[needs(Init)]
    fn cuMemAllocFromPoolAsync(
        sim: &mut Sim,
        out: Ptr<u64>,
        len: usize,
        id: Id,
        stream: Id,
    ) -> Status {
        sim.in_context_of(stream, |sim| {
            check_supported()?;
            sim.own(Kind::Pool, id)?;
            let stream = sim.uncaptured_stream(stream)?;
            sim.check_capture_mode()?;
            if len == 0 {
                return out.set(0);
            }
            let pool = checked(&mut sim.pools, id);
            let used = pool.used + footprint(len);
            if pool.limit != 0 && used > pool.limit {
                return Err(OUT_OF_MEMORY);
            }
            sim.memory.take(pool.device, used.saturating_sub(pool.reserved))?;
            (pool.used, pool.reserved) = (used, pool.reserved.max(used));
            if let Some((_, reused)) = pool.unseen_frees.get_mut(&stream) {
                *reused = reused.saturating_sub(footprint(len));
            }
            let base = sim.memory.map(len, pool.device, Origin::Pool(id));
            sim.register(Kind::Allocation, base)?;
            let op = sim.begin(stream);
            sim.access(op, base, len, Mode::Write)?;
            out.set(base)
        })
    }

    #[needs(Init)]
    fn cuMemFreeAsync(sim: &mut Sim, base: u64, stream: Id) -> Status {
        sim.in_context_of(stream, |sim| {
            check_supported()?;
            let stream = sim.uncaptured_stream(stream)?;
            if base == 0 {
                return Ok(());
            }
            sim.own(Kind::Allocation, base)?;
            sim.check_capture_mode()?;
            let op = sim.begin(stream);
            sim.access(op, base, sim.memory.blocks[&base].len, Mode::Write)?;
            sim.objects.remove(&base);
            if let Some(block) = sim.memory.blocks.remove(&base) {
                sim.refund(&block);
                if let Origin::Pool(pool) = block.origin
                    && let Some(pool) = sim.pools.get_mut(&pool)
                {
                    let earlier = pool.unseen_frees.get(&stream).map_or(0, |&(_, bytes)| bytes);
                    pool.unseen_frees.insert(stream, (op, earlier + footprint(block.len)));
                }
            }
            Ok(())
        })
    }
);
