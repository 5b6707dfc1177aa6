//! The address space. Each device allocation has a 4 GiB slot to itself, far from any host
//! address, so a stray pointer tells by its slot whether it overran or outlived its allocation.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use crate::device::MEMORY;
use crate::order::{History, Mode, Op};
use crate::ptr::{Bytes, Ptr};
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{INVALID_VALUE, OUT_OF_MEMORY, Status, require};

const FIRST_SLOT: u64 = 1 << 28;
const SLOT_BITS: u32 = 32;
/// Leaves a gap below, and promises no more alignment than the driver does.
const OFFSET_IN_SLOT: u64 = (1 << 30) + 512;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Plain,
    Pool(Id),
    Global,
    Managed,
    Virtual,
    Imported,
    Pinned { flags: u32 },
}

pub struct Block {
    pub len: usize,
    pub device: i32,
    pub origin: Origin,
    pub history: History,
    /// Made on first use, so that exhausting a device is cheap.
    bytes: OnceCell<Bytes>,
}

impl Block {
    pub fn new(len: usize, device: i32, origin: Origin, bytes: OnceCell<Bytes>) -> Block {
        Block { len, device, origin, history: History::default(), bytes }
    }

    pub fn bytes(&self) -> &Bytes {
        self.bytes.get_or_init(|| Bytes::new(self.len, 16))
    }

    /// Gives the block new storage and its length, and keeps the contents that fit.
    pub fn move_to(&mut self, bytes: Bytes, len: usize) {
        if let Some(old) = self.bytes.take() {
            bytes.write(0, &old.read::<u8>(0, len.min(self.len)));
        }
        (self.bytes, self.len) = (bytes.into(), len);
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.origin, Origin::Pinned { .. })
    }
}

/// Bytes inside the block at `base`.
#[derive(Clone)]
pub struct Span {
    pub base: u64,
    pub range: Range<usize>,
}

#[derive(Default)]
pub struct Memory {
    /// Device and pinned blocks, by address.
    pub blocks: BTreeMap<u64, Block>,
    slots: u64,
    /// By device.
    taken: BTreeMap<i32, usize>,
}

/// What an allocation of `len` bytes costs.
pub fn footprint(len: usize) -> usize {
    len.min(2 * *MEMORY).next_multiple_of(512)
}

impl Memory {
    pub fn take(&mut self, device: i32, len: usize) -> Status {
        let taken = self.taken.entry(device).or_default();
        *taken = Some(*taken + len).filter(|&total| total <= *MEMORY).ok_or(OUT_OF_MEMORY)?;
        Ok(())
    }

    pub fn give_back(&mut self, device: i32, len: usize) {
        *self.taken.entry(device).or_default() -= len;
    }

    /// Gives an address to memory that is already accounted for.
    pub fn map(&mut self, len: usize, device: i32, origin: Origin) -> u64 {
        let base = ((FIRST_SLOT + self.slots) << SLOT_BITS) + OFFSET_IN_SLOT;
        self.slots += 1;
        self.blocks.insert(base, Block::new(len, device, origin, OnceCell::new()));
        base
    }

    pub fn find(&self, address: u64, len: usize) -> Option<(Span, &Block)> {
        let (&base, block) = self.blocks.range(..=address).next_back()?;
        let start = (address - base) as usize;
        let end = start.checked_add(len).filter(|&end| end <= block.len)?;
        Some((Span { base, range: start..end }, block))
    }

    pub fn was_freed(&self, address: u64) -> bool {
        let slot = address >> SLOT_BITS;
        (FIRST_SLOT..FIRST_SLOT + self.slots).contains(&slot)
            && !self.blocks.contains_key(&((slot << SLOT_BITS) + OFFSET_IN_SLOT))
    }

    pub fn is_device_address(address: u64) -> bool {
        address >> SLOT_BITS >= FIRST_SLOT
    }

    pub fn bytes(&self, span: &Span) -> &Bytes {
        self.blocks[&span.base].bytes()
    }

    pub fn read(&self, span: &Span) -> Vec<u8> {
        self.bytes(span).read(span.range.start, span.range.len())
    }

    pub fn write(&self, span: &Span, bytes: &[u8]) {
        self.bytes(span).write(span.range.start, bytes);
    }
}

impl Sim {
    /// Checks the bounds of an access that the driver or cuFFT makes, and tracks it.
    pub fn access(&mut self, op: Op, address: u64, len: usize, mode: Mode) -> Status<Span> {
        let Some((span, _)) = self.memory.find(address, len) else {
            let freed = self.memory.was_freed(address);
            let place = if freed { "in freed memory" } else { "outside any live allocation" };
            let text = format!("{len} bytes at {address:#x} reach {place}");
            return Err(self.refuse(INVALID_VALUE, text));
        };
        self.track(op, &span, mode);
        Ok(span)
    }

    pub fn track(&mut self, op: Op, span: &Span, mode: Mode) {
        let history = &mut checked(&mut self.memory.blocks, span.base).history;
        if let Some(race) = history.add(&self.order, op, span.range.clone(), mode) {
            self.violation(format!("race on {:#x}: {race}", span.base));
        }
    }

    /// Whether code that runs on `device` can address the block.
    pub fn reachable(&self, block: &Block, device: i32) -> bool {
        match block.origin {
            _ if block.device == device => true,
            Origin::Pinned { .. } | Origin::Managed => true,
            Origin::Pool(pool) => self.pools.get(&pool).is_some_and(|p| p.peers.contains(&device)),
            Origin::Plain | Origin::Global | Origin::Virtual | Origin::Imported => false,
        }
    }

    /// Removes a block whose release is not stream-ordered.
    pub fn unmap_idle(&mut self, base: u64) -> Block {
        let block = self.memory.blocks.remove(&base).expect("the block was checked");
        if !self.order.seen_all(&block.history.uses) {
            self.violation(format!(
                "memory {base:#x} released before its last use was seen to end"
            ));
        }
        block
    }

    /// Returns a freed block's bytes to its pool or, if that is gone, to its device.
    pub fn refund(&mut self, block: &Block) {
        if let Origin::Pool(pool) = block.origin
            && let Some(pool) = self.pools.get_mut(&pool)
        {
            pool.used -= footprint(block.len);
        } else {
            self.memory.give_back(block.device, footprint(block.len));
        }
    }
}

entries!(
    #[needs(Context)]
    fn cuMemGetInfo_v2(sim: &mut Sim, free: Ptr<usize>, total: Ptr<usize>) -> Status {
        let device = sim.current()?.device;
        free.set_optional(*MEMORY - sim.memory.taken.get(&device).unwrap_or(&0));
        total.set_optional(*MEMORY);
        Ok(())
    }

    #[needs(Context)]
    fn cuMemAlloc_v2(sim: &mut Sim, out: Ptr<u64>, len: usize) -> Status {
        require(len > 0)?;
        sim.check_capture_mode()?;
        let device = sim.current()?.device;
        sim.memory.take(device, footprint(len))?;
        let base = sim.memory.map(len, device, Origin::Plain);
        sim.register(Kind::Allocation, base)?;
        out.set(base)
    }

    #[needs(Context)]
    fn cuMemFree_v2(sim: &mut Sim, base: u64) -> Status {
        if base != 0 {
            sim.release(Kind::Allocation, base)?;
            let block = sim.unmap_idle(base);
            sim.refund(&block);
            sim.exports.remove(&base);
        }
        Ok(())
    }

    #[needs(Init)]
    fn cuPointerGetAttribute(sim: &mut Sim, out: Ptr<u64>, attribute: u32, address: u64) -> Status {
        let (span, block) = sim.memory.find(address, 1).ok_or(INVALID_VALUE)?;
        match attribute {
            2 => out.cast::<u32>().set(if block.is_pinned() { 1 } else { 2 }), // memory type
            8 => out.cast::<u32>().set((block.origin == Origin::Managed).into()),
            9 => out.cast().set(block.device),
            11 => out.set(span.base),
            12 => out.set(block.len as u64),
            _ => Err(INVALID_VALUE),
        }
    }
);
