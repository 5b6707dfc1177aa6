//! Finds races on global memory between the blocks of one launch.
//!
//! Nothing orders two blocks, so no clock is needed: it is enough to know who has used each byte.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::launch::{Cause, Checked, coordinates, fault};
use super::shadow::{Shadow, Visit};
use crate::ptx::arithmetic::Atomic;
use crate::ptx::kernel::{Access, Action, Kernel, Transfer};
use crate::ptx::read::quote_line;

/// A lane's access, and the earlier one of another block to the same address.
#[derive(Clone, Copy)]
pub struct Race {
    lane: usize,
    address: u64,
    pub own: Visit,
    other: Visit,
}

pub struct GlobalRaces<'a> {
    kernel: &'a Kernel,
    grid: [u32; 3],
    shadow: Shadow,
    /// Races of a read with an [`is_counted`] update, by the reader's block and the address.
    peeks: BTreeMap<(u32, u64), Race>,
    /// The blocks and addresses of such updates.
    counted: FxHashSet<(u32, u64)>,
}

/// A block may read a word that others update in this way, if it does so too. It reads a counter
/// before it adds itself to it, or a guess that `cas` then checks.
fn is_counted(access: &Access) -> bool {
    matches!(access.transfer, Transfer::Update(Atomic::Increment | Atomic::CompareAndSwap))
}

fn access_of(kernel: &Kernel, visit: Visit) -> &Access {
    match &kernel.ops[visit.op()].action {
        Action::Access(access) => access,
        _ => unreachable!("only accesses visit memory"),
    }
}

impl<'a> GlobalRaces<'a> {
    /// `None` if there is only one block, or if the kernel may order its blocks itself.
    pub fn new(kernel: &'a Kernel, grid: [u32; 3]) -> Option<Self> {
        (grid != [1; 3] && !kernel.orders_blocks).then(|| GlobalRaces {
            kernel,
            grid,
            shadow: Shadow::default(),
            peeks: BTreeMap::new(),
            counted: FxHashSet::default(),
        })
    }

    /// Records that each lane, all of one block, is about to make the access at its address.
    /// `changes` says whether a lane's store, given its address, would change the bytes in a range.
    pub fn check(
        &mut self,
        own: Visit,
        places: &[(usize, u64)],
        changes: impl Fn((usize, u64), Range<u64>) -> bool,
    ) -> Checked {
        let (kernel, access) = (self.kernel, access_of(self.kernel, own));
        let (len, writes) = (access.bytes(), access.transfer != Transfer::Load);
        let mut found = None;
        self.shadow.visit(own, places, len, writes, |place, bytes, other| {
            let race = Race { lane: place.0, address: bytes.start, own, other };
            let earlier = access_of(kernel, other);
            let reader = match (access.transfer, earlier.transfer) {
                _ if !own.is_plain() && !other.is_plain() => return,
                // Either order of two equal stores leaves the same bytes.
                (Transfer::Store, Transfer::Store) if !changes(place, bytes) => return,
                (Transfer::Load, _) if is_counted(earlier) => own,
                (_, Transfer::Load) if is_counted(access) => other,
                _ => return found = found.or(Some(race)),
            };
            self.peeks.entry((reader.block, place.1)).or_insert(race);
        });
        if is_counted(access) {
            self.counted.extend(places.iter().map(|&(_, address)| (own.block, address)));
        }
        found.map_or(Ok(()), |race| self.report(race))
    }

    /// Once the present blocks have ended, a read whose block never made the update that excuses it.
    pub fn unexcused_peek(&mut self) -> Option<Race> {
        let mut peeks = std::mem::take(&mut self.peeks).into_iter();
        peeks.find(|(reader, _)| !self.counted.contains(reader)).map(|(_, race)| race)
    }

    #[cold]
    pub fn report(&self, Race { lane, address, own, other }: Race) -> Checked {
        let [own_deed, other_deed] =
            [own, other].map(|visit| access_of(self.kernel, visit).transfer.noun());
        let deed = format!(
            "races on global memory at {address:#x}: nothing orders its {own_deed} and the \
             {other_deed} by block {:?} at {}",
            coordinates(other.block.into(), self.grid),
            quote_line(&self.kernel.source, self.kernel.ops[other.op()].at),
        );
        fault(Cause::Other, lane, deed, None)
    }
}
