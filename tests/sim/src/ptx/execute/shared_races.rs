//! Finds races and reads of unwritten bytes in shared memory.
//!
//! Only barriers order two threads, so what is found does not depend on the order in which the
//! interpreter happens to run them. A clock ticks at each barrier, and dates every access.

use rustc_hash::FxHashMap;

use super::launch::{Cause, Checked, fault};
use crate::ptx::kernel::Transfer;
use crate::ptx::mask::{WARP, bits};

/// Accesses that some lanes of one warp made between two of its barriers.
#[derive(Clone, Copy, Default)]
struct Visit {
    time: u32,
    warp: u32,
    lanes: u32,
    /// Where in the source the last of them was.
    at: u32,
}

/// The history of one granule.
#[derive(Clone, Copy, Default)]
struct Cell {
    write: Visit,
    read: Visit,
    /// A read by a second warp. Any write races with one of the two, so more add nothing.
    other_read: Visit,
}

#[derive(Clone, Copy, Default)]
struct Clocks {
    /// The last barrier of the warp's block.
    block: u32,
    /// The last barrier that all of the warp took part in.
    whole: u32,
    /// The last barrier that any of it took part in.
    now: u32,
}

#[derive(Default)]
struct Order {
    warps: Vec<Clocks>,
    /// For each lane, the time before which it follows each lane of its warp. Only barriers of
    /// part of a warp need it.
    follows: FxHashMap<usize, [u32; WARP]>,
}

impl Order {
    /// A lane of the visit that nothing orders before `lane`.
    #[inline]
    fn unordered(&self, visit: &Visit, lane: usize) -> Option<usize> {
        let (clocks, first) = (&self.warps[lane / WARP], visit.warp as usize * WARP);
        if visit.time < clocks.block {
            return None;
        }
        if visit.warp as usize != lane / WARP {
            return Some(first + visit.lanes.trailing_zeros() as usize);
        }
        let others = visit.lanes & !(1 << (lane % WARP));
        if others == 0 || visit.time < clocks.whole {
            return None;
        }
        let follows = self.follows.get(&lane).unwrap_or(&[0; WARP]);
        bits(others).find(|&other| visit.time >= follows[other]).map(|other| first + other)
    }
}

pub struct SharedRaces {
    granule_bits: u32,
    cells: Vec<Cell>,
    /// By cell, what does not fit there: atomics (`true`), and reads before a barrier of part of a warp.
    rare: FxHashMap<usize, Vec<(Visit, bool)>>,
    order: Order,
    clock: u32,
    /// When the present blocks started.
    start: u32,
}

impl SharedRaces {
    /// Every access must be aligned to `granule`, a power of two, and cover whole granules.
    pub fn new(bytes: usize, granule: usize, warps: usize) -> SharedRaces {
        SharedRaces {
            granule_bits: granule.ilog2(),
            cells: vec![Cell::default(); bytes.div_ceil(granule)],
            rare: FxHashMap::default(),
            order: Order { warps: vec![Clocks::default(); warps], ..Order::default() },
            clock: 0,
            start: 0,
        }
    }

    pub fn start_blocks(&mut self) {
        self.block_barrier(0..self.order.warps.len());
        self.start = self.clock;
        self.rare.clear();
    }

    pub fn block_barrier(&mut self, warps: std::ops::Range<usize>) {
        self.clock += 1;
        self.order.warps[warps].fill(Clocks {
            block: self.clock,
            whole: self.clock,
            now: self.clock,
        });
    }

    pub fn warp_barrier(&mut self, warp: usize, members: u32, is_whole: bool) {
        self.clock += 1;
        self.order.warps[warp].now = self.clock;
        if is_whole {
            self.order.warps[warp].whole = self.clock;
            return;
        }
        let mut joined = [0; WARP];
        for member in bits(members) {
            let known = self.order.follows.get(&(warp * WARP + member)).unwrap_or(&[0; WARP]);
            joined = std::array::from_fn(|lane| joined[lane].max(known[lane]));
            joined[member] = self.clock;
        }
        self.order.follows.extend(bits(members).map(|member| (warp * WARP + member, joined)));
    }

    /// Records that each lane accesses `len` bytes at its offset, by the instruction at `at`.
    pub fn check(
        &mut self,
        places: &[(usize, u64)],
        len: usize,
        transfer: Transfer,
        at: u32,
    ) -> Checked {
        let (count, is_plain) = (len >> self.granule_bits, self.rare.is_empty());
        let [loads, stores] =
            [Transfer::Load, Transfer::Store].map(|kind| is_plain && kind == transfer);
        for &(lane, offset) in places {
            let (clocks, first) =
                (self.order.warps[lane / WARP], offset as usize >> self.granule_bits);
            let visit = Visit {
                time: clocks.now,
                warp: (lane / WARP) as u32,
                lanes: 1 << (lane % WARP),
                at,
            };
            for index in first..first + count {
                // Most accesses are the cell's first since the block's barrier, and cannot race.
                let cell = &mut self.cells[index];
                let is_first = cell.write.time.max(cell.read.time) < clocks.block;
                if is_first && stores {
                    cell.write = visit;
                } else if is_first && loads && cell.write.time >= self.start {
                    cell.read = visit;
                } else {
                    self.check_and_note(index, lane, transfer, visit)?;
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn check_and_note(
        &mut self,
        index: usize,
        lane: usize,
        transfer: Transfer,
        visit: Visit,
    ) -> Checked {
        self.check_cell(index, lane, transfer)?;
        match transfer {
            Transfer::Load => self.note_read(index, visit),
            Transfer::Store => self.cells[index].write = visit,
            Transfer::Update(_) => self.note_rare(index, visit, true),
        }
        Ok(())
    }

    fn check_cell(&self, index: usize, lane: usize, transfer: Transfer) -> Checked {
        let cell = &self.cells[index];
        let against = |visit: &Visit, earlier| match self.order.unordered(visit, lane) {
            Some(other) => race(lane, transfer, earlier, other, visit.at),
            None => Ok(()),
        };
        if transfer != Transfer::Store && cell.write.time < self.start {
            let deed = "reads shared memory that no thread has written".into();
            return fault(Cause::Other, lane, deed, None);
        }
        against(&cell.write, "write")?;
        if transfer != Transfer::Load {
            against(&cell.read, "read")?;
            against(&cell.other_read, "read")?;
        }
        if !self.rare.is_empty() {
            for (visit, is_atomic) in self.rare.get(&index).into_iter().flatten() {
                match (transfer, is_atomic) {
                    (Transfer::Load, false) | (Transfer::Update(_), true) => {}
                    _ => against(visit, if *is_atomic { "atomic update" } else { "read" })?,
                }
            }
        }
        Ok(())
    }

    fn note_read(&mut self, index: usize, new: Visit) {
        let (cell, clocks) = (&mut self.cells[index], self.order.warps[new.warp as usize]);
        let old = cell.read;
        if old.time >= clocks.block && old.warp != new.warp {
            cell.other_read = new;
        } else if old.time == new.time {
            cell.read = Visit { lanes: old.lanes | new.lanes, ..new };
        } else {
            cell.read = new;
            if old.time >= clocks.whole {
                self.note_rare(index, old, false);
            }
        }
    }

    fn note_rare(&mut self, index: usize, mut new: Visit, is_atomic: bool) {
        let (visits, clocks) =
            (self.rare.entry(index).or_default(), self.order.warps[new.warp as usize]);
        // Each lane's latest visit stands for its earlier ones.
        visits.retain_mut(|(old, was_atomic)| {
            if (old.warp, *was_atomic) == (new.warp, is_atomic) {
                if old.time == new.time {
                    new.lanes |= old.lanes;
                }
                old.lanes &= !new.lanes;
            }
            old.lanes != 0 && old.time >= clocks.block
        });
        visits.push((new, is_atomic));
    }
}

#[cold]
fn race(lane: usize, transfer: Transfer, earlier: &str, other: usize, at: u32) -> Checked {
    let own = transfer.noun();
    let deed =
        format!("races on shared memory: no barrier separates its {own} from the {earlier} by");
    fault(Cause::Other, lane, deed, Some((other, at)))
}
