//! Which streams last wrote and read one resource, and so which uses a new one has to follow.
//!
//! While a resource stays on one stream this is a single entry with no event. Its first crossing
//! marks the old stream's tail, and from then on every use records an event, so that later waits
//! cover that use and not whatever followed it.

use crate::error::Result;
use crate::raw::context::guard::Current;
use crate::raw::stream::event::{Fences, RawEvent};
use crate::raw::stream::queue::Queue;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// Readers are not pruned below this many, which leaves room for a context's pooled streams.
const FEW_READERS: usize = 40;

/// Stronger accesses sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Write,
    Read,
    /// Needs the resource alive, but no order: a module or a plan.
    Keep,
}

/// Work on `queue`, up to `event`, or up to the stream's tail if there is none yet.
#[derive(Clone)]
pub(in crate::raw) struct Use {
    queue: Arc<Queue>,
    event: Option<Arc<RawEvent>>,
}

/// Replaced uses. Dropping one may log or run an adopted stream's owner, so it happens unlocked.
pub(in crate::raw) type Retired = SmallVec<[Use; 16]>;

impl Use {
    #[inline]
    fn is_on(&self, queue: &Arc<Queue>) -> bool {
        Arc::ptr_eq(&self.queue, queue)
    }

    fn event(&mut self) -> Result<Arc<RawEvent>> {
        match &mut self.event {
            Some(event) => Ok(event.clone()),
            empty => Ok(empty.insert(self.queue.mark_tail()?).clone()),
        }
    }

    /// Makes later work on `queue` follow this use. `current` is for `queue`.
    #[inline]
    pub fn precede(&mut self, queue: &Arc<Queue>, current: &Current) -> Result<()> {
        if self.is_on(queue) { Ok(()) } else { queue.wait(current, &*self.event()?) }
    }

    /// Whether it has finished, on a stream that will not come back.
    fn can_be_forgotten(&self) -> bool {
        let done =
            || self.event.as_ref().map_or_else(|| self.queue.is_idle(), |event| event.is_done());
        // Acquiring makes sure that the query comes after the stream's last work.
        self.queue.is_abandoned.load(Ordering::Acquire) && done().unwrap_or(false)
    }
}

#[derive(Clone, Default)]
pub(in crate::raw) struct Uses {
    write: Option<Use>,
    /// Boxed, so that a resource which stays on one stream is quick to make and to drop.
    others: Option<Box<OtherUses>>,
    /// Whether every use records an event.
    pub crossed: bool,
}

#[derive(Clone, Default)]
struct OtherUses {
    /// Reads since the write, by the queue's id. Each already follows the write.
    reads: FxHashMap<u64, Use>,
    prune_at: usize,
    /// Uses that every later one must follow: the last ones of pieces that were split off, and any
    /// that could not be ordered.
    inherited: Vec<Use>,
}

impl OtherUses {
    fn conflicts(&mut self, writes: bool) -> impl Iterator<Item = &mut Use> {
        let reads = writes.then(|| self.reads.values_mut());
        self.inherited.iter_mut().chain(reads.into_iter().flatten())
    }

    fn retire(&mut self, retired: &mut Retired) {
        retired.extend(self.reads.drain().map(|(_, read)| read).chain(self.inherited.drain(..)));
        // Or every later write would walk a table as large as the most readers ever.
        self.reads.shrink_to(FEW_READERS);
        self.prune_at = 0;
    }

    fn add_reader(&mut self, read: Use, retired: &mut Retired) {
        // Doubling the threshold keeps pruning O(1) per stream, however many come and go.
        if self.reads.len() >= self.prune_at.max(FEW_READERS) {
            retired.extend(
                self.reads.extract_if(|_, read| read.can_be_forgotten()).map(|(_, read)| read),
            );
            self.prune_at = 2 * self.reads.len();
        }
        self.reads.insert(read.queue.id, read);
    }
}

impl Uses {
    #[inline]
    pub fn written_on(queue: &Arc<Queue>) -> Self {
        let write = Some(Use { queue: queue.clone(), event: None });
        Self { write, others: None, crossed: queue.is_foreign() }
    }

    /// Whether the tail of `queue` covers every use so far and any that it gets next.
    #[inline]
    pub fn is_local_to(&self, queue: &Arc<Queue>) -> bool {
        !self.crossed
            && self.write.as_ref().is_some_and(|write| write.is_on(queue) && write.event.is_none())
    }

    /// Begins an access on `queue`, and returns the uses that it has to follow.
    pub fn begin(&mut self, queue: &Arc<Queue>, writes: bool) -> impl Iterator<Item = &mut Use> {
        self.crossed |=
            queue.is_foreign() || self.write.as_ref().is_some_and(|write| !write.is_on(queue));
        // Any reader follows the write, so whatever follows a reader need not.
        let follows_a_reader = self.others.as_ref().is_some_and(|others| {
            if writes { !others.reads.is_empty() } else { others.reads.contains_key(&queue.id) }
        });
        let write = self.write.as_mut().filter(|_| !follows_a_reader);
        write.into_iter().chain(self.others.iter_mut().flat_map(move |it| it.conflicts(writes)))
    }

    /// Notes an access that follows the uses which [`Self::begin`] returned.
    pub fn record(
        &mut self,
        queue: &Arc<Queue>,
        event: Option<&Arc<RawEvent>>,
        writes: bool,
        retired: &mut Retired,
    ) {
        // A read that is the first use stands in as the write, so that the resource can be local.
        if writes || (self.write.is_none() && !self.crossed) {
            let event = event.filter(|_| self.crossed).cloned();
            retired.extend(self.write.replace(Use { queue: queue.clone(), event }));
            if let Some(others) = &mut self.others {
                others.retire(retired);
            }
        } else {
            self.add_read(queue, event, retired);
        }
    }

    /// Notes a use that other reads need not wait for.
    #[inline]
    pub fn add_read(
        &mut self,
        queue: &Arc<Queue>,
        event: Option<&Arc<RawEvent>>,
        retired: &mut Retired,
    ) {
        let others = self.others.get_or_insert_default();
        let Some(read) = others.reads.get_mut(&queue.id) else {
            return others.add_reader(Use { queue: queue.clone(), event: event.cloned() }, retired);
        };
        if let Some(old) = std::mem::replace(&mut read.event, event.cloned()) {
            retired.push(Use { queue: queue.clone(), event: Some(old) });
        }
    }

    /// The uses that a read, or with `writes` a write or the release, has to follow.
    fn conflicts(&mut self, writes: bool) -> impl Iterator<Item = &mut Use> {
        self.write.iter_mut().chain(self.others.iter_mut().flat_map(move |it| it.conflicts(writes)))
    }

    /// Makes later work on `queue` follow every use. `current` is for `queue`.
    #[inline]
    pub fn precede(&mut self, queue: &Arc<Queue>, current: &Current) -> Result<()> {
        if self.others.is_none() && self.is_local_to(queue) {
            return Ok(());
        }
        self.conflicts(true).try_for_each(|used| used.precede(queue, current))
    }

    /// An event after each of the [conflicts](Self::conflicts), for the host to wait on.
    pub fn fences(&mut self, writes: bool) -> Result<Fences> {
        self.conflicts(writes).map(|used| used.event().map(|it| used.queue.fence(it))).collect()
    }

    /// Notes work on `queue` that may not follow the other uses.
    pub fn add_unordered(&mut self, queue: &Arc<Queue>) {
        self.crossed = true;
        self.others
            .get_or_insert_default()
            .inherited
            .push(Use { queue: queue.clone(), event: None });
    }

    pub fn inherit(&mut self, piece: &mut Self) {
        for used in piece.conflicts(true) {
            let inherited = &mut self.others.get_or_insert_default().inherited;
            let covered = |last: &Use| last.is_on(&used.queue) && last.event.is_none();
            if !inherited.last().is_some_and(covered) {
                inherited.push(used.clone());
            }
        }
    }
}
