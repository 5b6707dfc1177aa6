//! Remembers which blocks have read and written each byte of global memory.
//!
//! Only pages that a launch uses take room, and each is cut no finer than its smallest access.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// No aligned access crosses a page.
const PAGE: usize = 1024;

/// An access, by the indices of its block in the grid and of its operation in the kernel.
#[derive(Clone, Copy, PartialEq)]
pub struct Visit {
    pub block: u32,
    /// The lowest bit says that the access is plain. There are many visits, so they are kept small.
    op_and_plain: u32,
}

const NOBODY: Visit = Visit { block: u32::MAX, op_and_plain: 0 };

impl Visit {
    pub fn new(block: u64, op: usize, is_plain: bool) -> Visit {
        Visit { block: block as u32, op_and_plain: (op as u32) << 1 | u32::from(is_plain) }
    }

    pub fn op(self) -> usize {
        self.op_and_plain as usize >> 1
    }

    pub fn is_plain(self) -> bool {
        self.op_and_plain & 1 != 0
    }

    fn is_foreign_to(self, block: u32) -> bool {
        self.block != block && self.block != NOBODY.block
    }
}

/// The reads or the writes of each granule, by up to two blocks. One of any two is foreign to a
/// later access, so more add nothing. Each layer is empty until it is needed.
#[derive(Default)]
struct Visitors([Vec<Visit>; 2]);

impl Visitors {
    #[inline]
    fn others(&self, granule: usize, block: u32) -> impl Iterator<Item = Visit> {
        let visits = self.0.iter().filter_map(move |layer| layer.get(granule).copied());
        visits.filter(move |visit| visit.is_foreign_to(block))
    }

    /// A plain access displaces an atomic one, since it races with more.
    fn note(&mut self, granule: usize, count: usize, new: Visit) {
        for layer in &mut self.0 {
            layer.resize(count, NOBODY);
            let old = &mut layer[granule];
            if *old == NOBODY || (old.block == new.block && new.is_plain()) {
                *old = new;
            }
            if old.block == new.block {
                return;
            }
        }
        let mut both = self.0.iter_mut().map(|layer| &mut layer[granule]);
        if let Some(atomic) = both.find(|old| !old.is_plain()).filter(|_| new.is_plain()) {
            *atomic = new;
        }
    }
}

struct Page {
    granule_bits: u32,
    reads: Visitors,
    writes: Visitors,
}

impl Page {
    fn new(granule_bits: u32) -> Page {
        Page { granule_bits, reads: Visitors::default(), writes: Visitors::default() }
    }

    /// Notes plain accesses of one granule each, as nearly all are, until one needs a closer look.
    /// Returns how many it has noted.
    #[inline]
    fn note_harmless(&mut self, new: Visit, places: &[(usize, u64)], writes: bool) -> usize {
        let (bits, Visitors([readers, more_readers]), Visitors([writers, more_writers])) =
            (self.granule_bits, &mut self.reads, &mut self.writes);
        if !more_writers.is_empty() || (writes && !more_readers.is_empty()) {
            return 0;
        }
        let (alike, opposed) = if writes { (writers, readers) } else { (readers, writers) };
        alike.resize(PAGE >> bits, NOBODY);
        let (alike, opposed, more) = (&mut alike[..], &opposed[..], &mut more_readers[..]);
        for (done, &(_, address)) in places.iter().enumerate() {
            let granule = (address as usize % PAGE) >> bits;
            if opposed.get(granule).is_some_and(|old| old.is_foreign_to(new.block)) {
                return done;
            }
            let first = &mut alike[granule];
            if !first.is_foreign_to(new.block) {
                *first = new;
                continue;
            }
            match more.get_mut(granule) {
                Some(second) if first.is_plain() && second.is_plain() => {}
                Some(second) if !second.is_foreign_to(new.block) => *second = new,
                _ => return done,
            }
        }
        places.len()
    }

    #[cold]
    fn refine(&mut self, granule_bits: u32) {
        let parts = 1 << (self.granule_bits - granule_bits);
        for layer in self.reads.0.iter_mut().chain(&mut self.writes.0) {
            *layer = layer.iter().flat_map(|&visit| std::iter::repeat_n(visit, parts)).collect();
        }
        self.granule_bits = granule_bits;
    }
}

#[derive(Default)]
pub struct Shadow(FxHashMap<u64, Page>);

impl Shadow {
    /// Notes an aligned access of `len` bytes at each lane's address. Where another block has used
    /// some of the bytes, and either writes, `meet` is given the place, those bytes and its visit.
    pub fn visit(
        &mut self,
        new: Visit,
        places: &[(usize, u64)],
        len: usize,
        writes: bool,
        mut meet: impl FnMut((usize, u64), Range<u64>, Visit),
    ) {
        let (len_bits, mut rest) = (len.ilog2(), places);
        while let Some(&(_, address)) = rest.first() {
            let number = address / PAGE as u64;
            let count = rest.iter().take_while(|place| place.1 / PAGE as u64 == number).count();
            let mut places;
            (places, rest) = rest.split_at(count);
            let page = self.0.entry(number).or_insert_with(|| Page::new(len_bits));
            if len_bits < page.granule_bits {
                page.refine(len_bits);
            }
            let bits = page.granule_bits;
            if bits == len_bits && new.is_plain() {
                places = &places[page.note_harmless(new, places, writes)..];
            }
            for &place in places {
                for part in 0..len >> bits {
                    let start = place.1 + (part << bits) as u64;
                    let granule = (start as usize % PAGE) >> bits;
                    let mut meet = |other| meet(place, start..start + (1 << bits), other);
                    page.writes.others(granule, new.block).for_each(&mut meet);
                    if writes {
                        page.reads.others(granule, new.block).for_each(&mut meet);
                    }
                    let alike = if writes { &mut page.writes } else { &mut page.reads };
                    alike.note(granule, PAGE >> bits, new);
                }
            }
        }
    }
}
