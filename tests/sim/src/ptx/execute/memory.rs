//! Loads, stores and atomics, with their checks.

use std::ops::Range;

use super::global_races::GlobalRaces;
use super::launch::{Allocation, Cause, Checked, Launch, Touch, fault};
use super::shadow::Visit;
use super::shared_races::SharedRaces;
use crate::ptr::Bytes;
use crate::ptx::kernel::{Access, Kernel, Op, Strength, Transfer};
use crate::ptx::mask::{Mask, WARP, bits};
use crate::ptx::registers::{Operand, Registers, Word};
use crate::ptx::types::{Space, Type};

/// Accesses this many bytes apart, or fewer, are recorded as one.
const NEAR: usize = 256;
/// With this many records in a launch, accesses join the closest one however far it is.
const MAX_TOUCHES: usize = 16;

/// A lane, and its address or its offset in some storage.
type Place = (usize, u64);

/// Storage in which each block, or each thread, has a part of its own.
struct Parts {
    bytes: Bytes,
    len: usize,
    /// Where each lane's part starts.
    starts: Vec<u64>,
}

impl Parts {
    fn new(len: usize, lanes: usize, lanes_per_part: usize) -> Parts {
        let stride = len.next_multiple_of(32);
        let starts = (0..lanes).map(|lane| (lane / lanes_per_part * stride) as u64).collect();
        Parts { bytes: Bytes::new(lanes / lanes_per_part * stride, 16), len, starts }
    }
}

pub struct Memory<'a> {
    launch: &'a Launch<'a>,
    shared: Parts,
    local: Parts,
    arguments: Parts,
    pub shared_races: SharedRaces,
    pub global_races: Option<GlobalRaces<'a>>,
    /// The index in the grid of the first block that is running.
    pub first_block: u64,
    lanes_per_block: usize,
    pub touches: Vec<Touch>,
    /// Kept for its capacity.
    places: Vec<Place>,
}

impl<'a> Memory<'a> {
    pub fn new(
        kernel: &'a Kernel,
        launch: &'a Launch<'a>,
        lanes: usize,
        lanes_per_block: usize,
    ) -> Self {
        let shared =
            Parts::new(kernel.dynamic_shared_start + launch.dynamic_shared, lanes, lanes_per_block);
        let arguments = Parts::new(launch.arguments.len(), lanes, lanes);
        arguments.bytes.write(0, launch.arguments);
        let all_shared = shared.starts[lanes - 1] as usize + shared.len;
        Memory {
            launch,
            local: Parts::new(kernel.local_bytes, lanes, 1),
            shared_races: SharedRaces::new(all_shared, kernel.shared_granule, lanes / WARP),
            global_races: GlobalRaces::new(kernel, launch.grid),
            first_block: 0,
            lanes_per_block,
            shared,
            arguments,
            touches: Vec::new(),
            places: Vec::with_capacity(lanes),
        }
    }

    pub fn access(
        &mut self,
        registers: &mut Registers,
        (index, op): (usize, &Op),
        access: &Access,
        lanes: &Mask,
    ) -> Checked {
        let (mut places, base) = (std::mem::take(&mut self.places), op.inputs()[0]);
        places.clear();
        if matches!(base, Operand::Narrow(_)) {
            addresses::<u32>(&mut places, registers, base, access, lanes);
        } else {
            addresses::<u64>(&mut places, registers, base, access, lanes);
        }
        // Nearly always, one round serves all the lanes.
        while !places.is_empty() {
            places = self.access_like_first(registers, (index, op), access, places)?;
        }
        self.places = places;
        Ok(())
    }

    /// Serves the lanes that address the same storage as the first, and returns the others.
    fn access_like_first(
        &mut self,
        registers: &mut Registers,
        (index, op): (usize, &Op),
        access: &Access,
        mut places: Vec<Place>,
    ) -> Checked<Vec<Place>> {
        let ((lane, address), size) = (places[0], access.bytes());
        let (space, window) = match access.space {
            Space::Generic => (Space::of(address), Space::of(address).window()),
            space => (space, 0),
        };
        let refuse = |cause, (lane, address): Place, why: String| {
            let verb = if access.transfer == Transfer::Load { "reads" } else { "writes" };
            let deed = format!("{verb} {size} bytes at {:#x}, {why}", address.wrapping_sub(window));
            fault(cause, lane, deed, None)
        };
        let (parts, name) = match space {
            Space::Shared => (Some(&self.shared), "shared memory"),
            Space::Local => (Some(&self.local), "local memory"),
            Space::Param => (Some(&self.arguments), "parameters"),
            Space::Global | Space::Generic => (None, "its allocation"),
        };
        let own =
            parts.map(|parts| Allocation { base: window, len: parts.len, bytes: &parts.bytes });
        let Some(Allocation { base, len, bytes }) = own.or_else(|| (self.launch.find)(address))
        else {
            return refuse(
                Cause::Unmapped(address),
                places[0],
                "out of bounds of every allocation".into(),
            );
        };
        let fits = |&(_, address): &Place| {
            address.wrapping_sub(base).saturating_add(size as u64) <= len as u64
        };
        if !fits(&(lane, address)) {
            return refuse(
                Cause::OutOfBounds,
                places[0],
                format!("out of bounds of the {len} bytes of {name}"),
            );
        }

        let (mut extent, mut others) = (Extent::of(&places), Vec::new());
        if !(fits(&(lane, extent.least)) && fits(&(lane, extent.most))) {
            (places, others) = places.into_iter().partition(fits);
            extent = Extent::of(&places);
        }
        let is_misaligned = |address: u64| address & (size as u64 - 1) != 0;
        if is_misaligned(extent.any_bits)
            && let Some(&place) = places.iter().find(|place| is_misaligned(place.1))
        {
            return refuse(Cause::Misaligned, place, "which is misaligned".into());
        }
        if let Some(parts) = parts {
            for (lane, address) in &mut places {
                *address = address.wrapping_sub(base).wrapping_add(parts.starts[*lane]);
            }
        } else {
            let range = (extent.least - base) as usize..(extent.most - base) as usize + size;
            record(
                &mut self.touches,
                Touch { base, range, writes: access.transfer != Transfer::Load },
            );
        }
        if space == Space::Shared {
            self.shared_races.check(&places, size, access.transfer, op.at)?;
        }
        let origin = if parts.is_some() { 0 } else { base };
        let transfer = match access.element.bits {
            8 => transfer::<1>,
            16 => transfer::<2>,
            32 => transfer::<4>,
            _ => transfer::<8>,
        };
        let access = &Access { space, ..*access };
        if let Some(races) = self.global_races.as_mut().filter(|_| parts.is_none()) {
            // One block at a time, so that a store is compared with what the others have stored.
            let mut rest = &places[..];
            while let Some(&(lane, _)) = rest.first() {
                let block = lane / self.lanes_per_block;
                let end = (block + 1) * self.lanes_per_block;
                let own;
                (own, rest) = rest.split_at(rest.partition_point(|place| place.0 < end));
                let visit = Visit::new(
                    self.first_block + block as u64,
                    index,
                    access.strength == Strength::Plain,
                );
                races.check(visit, own, |(lane, address), mut range: Range<u64>| {
                    range.any(|at| {
                        let new = stored_byte(registers, op, access, lane, (at - address) as usize);
                        bytes.load::<1>((at - base) as usize) != new.into()
                    })
                })?;
                transfer(registers, op, access, bytes, origin, own);
            }
        } else {
            transfer(registers, op, access, bytes, origin, &places);
        }
        places.clear();
        places.append(&mut others);
        Ok(places)
    }
}

fn addresses<W: Word>(
    places: &mut Vec<Place>,
    registers: &mut Registers,
    base: Operand,
    access: &Access,
    lanes: &Mask,
) {
    // Addresses in shared memory have 32 bits, whatever register holds them.
    let kept = if W::WIDE && access.space != Space::Shared { u64::MAX } else { u32::MAX.into() };
    let offset = access.offset;
    registers.stage::<W>(0, base);
    for ((warp, bases), &word) in
        registers.row::<W>(0, base).chunks_exact(WARP).enumerate().zip(&lanes.0)
    {
        let first = warp * WARP;
        let place = |lane: usize| (first | lane, bases[lane].into().wrapping_add(offset) & kept);
        match word {
            u32::MAX => places.extend((0..WARP).map(place)),
            _ => places.extend(bits(word).map(place)),
        }
    }
}

struct Extent {
    least: u64,
    most: u64,
    any_bits: u64,
}

impl Extent {
    fn of(places: &[Place]) -> Extent {
        let (mut least, mut most, mut any_bits) = (u64::MAX, 0, 0);
        for &(_, address) in places {
            (least, most, any_bits) = (least.min(address), most.max(address), any_bits | address);
        }
        Extent { least, most, any_bits }
    }
}

fn record(touches: &mut Vec<Touch>, new: Touch) {
    let is_full = touches.len() >= MAX_TOUCHES;
    let alike = touches.iter_mut().filter(|old| (old.base, old.writes) == (new.base, new.writes));
    let gaps = alike.map(|Touch { range: old, .. }| {
        (old.start.max(new.range.start).saturating_sub(old.end.min(new.range.end)), old)
    });
    match gaps.min_by_key(|(gap, _)| *gap) {
        Some((gap, old)) if gap <= NEAR || is_full => {
            *old = old.start.min(new.range.start)..old.end.max(new.range.end);
        }
        _ => touches.push(new),
    }
}

/// The byte that a lane's store puts at `offset` from its address.
fn stored_byte(registers: &Registers, op: &Op, access: &Access, lane: usize, offset: usize) -> u8 {
    let size = access.element.bytes();
    registers.get(op.inputs()[1 + offset / size], lane).to_le_bytes()[offset % size]
}

/// Moves elements of `N` bytes. The first of `bytes` has the address `origin`.
fn transfer<const N: usize>(
    registers: &mut Registers,
    op: &Op,
    access: &Access,
    bytes: &Bytes,
    origin: u64,
    places: &[Place],
) {
    let (ty, values) = (access.element, &op.inputs()[1..]);
    for element in 0..access.count {
        let origin = origin.wrapping_sub((element * N) as u64);
        let places = places
            .iter()
            .map(move |&(lane, address)| (lane, address.wrapping_sub(origin) as usize));
        match (access.transfer, op.operands[element]) {
            (Transfer::Load, Operand::Wide(row)) => {
                load::<N, u64>(registers.row_mut(row), ty, bytes, places)
            }
            (Transfer::Load, Operand::Narrow(row)) => {
                load::<N, u32>(registers.row_mut(row), ty, bytes, places)
            }
            (Transfer::Load, _) => unreachable!("a load is decoded with registers to fill"),
            (Transfer::Store, _) if N == 8 => {
                store::<N, u64>(registers, values[element], bytes, places)
            }
            (Transfer::Store, _) => store::<N, u32>(registers, values[element], bytes, places),
            (Transfer::Update(atomic), target) => {
                for (lane, offset) in places {
                    let old = bytes.load::<N>(offset);
                    let operands =
                        [old, registers.get(values[0], lane), registers.get(values[1], lane)];
                    bytes.store::<N>(
                        offset,
                        atomic.apply(ty, access.space == Space::Global, operands),
                    );
                    registers.set(target, lane, old);
                }
            }
        }
    }
}

fn load<const N: usize, W: Word>(
    row: &mut [W],
    ty: Type,
    bytes: &Bytes,
    places: impl Iterator<Item = (usize, usize)>,
) {
    let ty = Type { bits: 8 * N as u32, ..ty };
    for (lane, offset) in places {
        row[lane] = W::truncate(ty.extend(bytes.load::<N>(offset)));
    }
}

fn store<const N: usize, W: Word>(
    registers: &mut Registers,
    value: Operand,
    bytes: &Bytes,
    places: impl Iterator<Item = (usize, usize)>,
) {
    registers.stage::<W>(0, value);
    let row = registers.row::<W>(0, value);
    for (lane, offset) in places {
        bytes.store::<N>(offset, row[lane].into());
    }
}
