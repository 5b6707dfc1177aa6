//! Which streams last wrote and read one resource.
//!
//! While a resource stays on one stream this is a single entry with no event. Its first crossing
//! marks the old stream's tail, and from then on every use records an event, so that later waits
//! cover that use and not whatever followed it.

use super::{Current, RawEvent, RawStream};
use crate::error::Result;
use smallvec::SmallVec;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

/// Readers are not pruned below this many, which leaves room for a context's pooled streams.
const FEW_READERS: usize = 40;

/// Work on `stream`, up to `event`, or up to the stream's tail if there is none yet.
#[derive(Clone)]
pub(super) struct Use {
    pub stream: Arc<RawStream>,
    event: Option<Arc<RawEvent>>,
}

/// Replaced uses. Dropping one may log or run an adopted stream's owner, so it happens unlocked.
pub(super) type Retired = SmallVec<[Use; 16]>;

impl Use {
    #[inline]
    fn is_on(&self, stream: &Arc<RawStream>) -> bool {
        Arc::ptr_eq(&self.stream, stream)
    }

    pub fn fence(&mut self) -> Result<&Arc<RawEvent>> {
        match &mut self.event {
            Some(event) => Ok(event),
            empty => Ok(empty.insert(self.stream.mark_tail()?)),
        }
    }

    /// Makes later work on `stream` follow this use. `current` is for `stream`.
    #[inline]
    pub fn precede(&mut self, stream: &Arc<RawStream>, current: &Current) -> Result<()> {
        if self.is_on(stream) { Ok(()) } else { stream.wait(current, self.fence()?) }
    }

    /// Whether it has finished, on a stream that is unlikely to come back.
    fn can_be_forgotten(&self) -> bool {
        let done =
            || self.event.as_ref().map_or_else(|| self.stream.is_done(), |event| event.is_done());
        Arc::strong_count(&self.stream.handles) == 1 && done().unwrap_or(false)
    }
}

#[derive(Clone, Default)]
pub(super) struct Uses {
    write: Option<Use>,
    /// Reads since the write, by the stream's address. Each already follows the write.
    reads: HashMap<usize, Use, BuildHasherDefault<AddressHasher>>,
    prune_at: usize,
    /// Uses that every later one must follow: the last ones of pieces that were split off, and any
    /// that could not be ordered.
    inherited: Vec<Use>,
    /// Whether every use records an event.
    pub crossed: bool,
}

/// Every launch looks its stream up, and addresses need no defence against collisions.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_usize(byte.into()));
    }

    fn write_usize(&mut self, address: usize) {
        self.0 = (self.0 ^ address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

fn key(stream: &Arc<RawStream>) -> usize {
    Arc::as_ptr(stream).addr()
}

impl Uses {
    pub fn written_on(stream: &Arc<RawStream>) -> Self {
        Self { write: Some(Use { stream: stream.clone(), event: None }), ..Self::default() }
    }

    /// Whether the tail of `stream` covers every use so far and any that it gets next.
    #[inline]
    pub fn is_local_to(&self, stream: &Arc<RawStream>) -> bool {
        !self.crossed
            && self.write.as_ref().is_some_and(|write| write.is_on(stream) && write.event.is_none())
    }

    pub fn is_read_on(&self, stream: &Arc<RawStream>) -> bool {
        self.reads.contains_key(&key(stream))
    }

    /// Inserts the waits that an access on `stream` needs.
    pub fn acquire(
        &mut self,
        stream: &Arc<RawStream>,
        current: &Current,
        writes: bool,
    ) -> Result<()> {
        self.crossed |=
            stream.is_foreign() || self.write.as_ref().is_some_and(|write| !write.is_on(stream));
        self.inherited.iter_mut().try_for_each(|used| used.precede(stream, current))?;
        // Any reader follows the write, so a write need only follow the readers.
        if writes && !self.reads.is_empty() {
            return self.reads.values_mut().try_for_each(|read| read.precede(stream, current));
        }
        match &mut self.write {
            Some(write) if !self.reads.contains_key(&key(stream)) => write.precede(stream, current),
            _ => Ok(()),
        }
    }

    /// Notes an access that [`Self::acquire`] has ordered.
    pub fn record(
        &mut self,
        stream: &Arc<RawStream>,
        event: Option<&Arc<RawEvent>>,
        writes: bool,
        retired: &mut Retired,
    ) {
        // A read that is the first use stands in as the write, so that the resource can be local.
        if writes || (self.write.is_none() && !self.crossed) {
            retired.extend(self.write.replace(Use {
                stream: stream.clone(),
                event: event.filter(|_| self.crossed).cloned(),
            }));
            retired
                .extend(self.reads.drain().map(|(_, read)| read).chain(self.inherited.drain(..)));
        } else {
            self.add_read(stream, event, retired);
        }
    }

    /// Notes a use that only release has to wait for.
    #[inline]
    pub fn add_read(
        &mut self,
        stream: &Arc<RawStream>,
        event: Option<&Arc<RawEvent>>,
        retired: &mut Retired,
    ) {
        if let Some(read) = self.reads.get_mut(&key(stream)) {
            if let Some(old) = std::mem::replace(&mut read.event, event.cloned()) {
                retired.push(Use { stream: stream.clone(), event: Some(old) });
            }
            return;
        }
        // Doubling the threshold keeps pruning O(1) per stream, however many come and go.
        if self.reads.len() >= self.prune_at.max(FEW_READERS) {
            retired.extend(
                self.reads.extract_if(|_, read| read.can_be_forgotten()).map(|(_, read)| read),
            );
            self.prune_at = 2 * self.reads.len();
        }
        self.reads.insert(key(stream), Use { stream: stream.clone(), event: event.cloned() });
    }

    /// The uses that an access, or with `writes` also a release, has to follow.
    pub fn conflicts(&mut self, writes: bool) -> impl Iterator<Item = &mut Use> {
        let reads = self.reads.values_mut().filter(move |_| writes);
        self.write.iter_mut().chain(&mut self.inherited).chain(reads)
    }

    /// Notes work on `stream` that may not follow the other uses.
    pub fn add_unordered(&mut self, stream: &Arc<RawStream>) {
        self.crossed = true;
        self.inherited.push(Use { stream: stream.clone(), event: None });
    }

    pub fn inherit(&mut self, piece: &mut Self) {
        for used in piece.conflicts(true) {
            let covered = |last: &Use| last.is_on(&used.stream) && last.event.is_none();
            if !self.inherited.last().is_some_and(covered) {
                self.inherited.push(used.clone());
            }
        }
    }
}
