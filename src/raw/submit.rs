//! The one way that work reaches a stream: wait, enqueue and record, as one atomic step.
//!
//! Memory that has stayed on one stream, and that only Rust's borrows can reach, needs neither
//! waits nor locks. Another thread can then cross it at the same time only to read it too, or to
//! use another part, so it is enough to look again afterwards and record the use if one did.

use super::loan::{Borrower, LoanTo, lock_clear_of_loans};
use super::resource::State;
use super::uses::Retired;
use super::{Callee, Current, RawEvent, RawStream, Resource};
use crate::error::Result;
use crate::sync::lock;
use smallvec::SmallVec;
use std::sync::{Arc, MutexGuard};

/// Enough for the longest tuple of kernel arguments and the module, without the heap.
const INLINE: usize = 17;

/// Stronger accesses sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Write,
    Read,
    /// Needs the resource alive, but no order: a module or a plan.
    Keep,
}

#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub resource: &'a Arc<Resource>,
    pub access: Access,
    /// Whether it is made without a Rust borrow, as a graph's are, and so must wait for loans.
    pub(super) unborrowed: bool,
}

pub(crate) type Claims<'a> = SmallVec<[Claim<'a>; INLINE]>;
pub(super) type Locked<'a> = SmallVec<[MutexGuard<'a, State>; INLINE]>;

impl<'a> Claim<'a> {
    #[inline]
    pub fn new(resource: &'a Arc<Resource>, access: Access) -> Self {
        Self { resource, access, unborrowed: resource.aliased }
    }

    /// If anyone may write the resource meanwhile, it must [always lock](Resource::always_lock).
    #[inline]
    pub fn unborrowed(resource: &'a Arc<Resource>, access: Access) -> Self {
        Self { resource, access, unborrowed: true }
    }

    /// Refuses device memory of another context; `what` names it.
    #[inline]
    pub fn check_context(&self, what: &str, stream: &RawStream) -> Result<()> {
        self.resource.context.check_stream(what, &stream.context, "bring it over with `copy_peer`")
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Whole,
    BeginLoan(LoanTo),
    /// The work is already enqueued.
    CatchUp,
}

/// Sorts by address, which is the lock order, and leaves each resource once with its strongest
/// access. Those that are only kept alive go last.
pub(super) fn normalised<'a>(claims: impl Iterator<Item = Claim<'a>>) -> Claims<'a> {
    let mut claims: Claims = claims.collect();
    claims.sort_unstable_by_key(|claim| {
        (claim.access == Access::Keep, Arc::as_ptr(claim.resource), claim.access)
    });
    claims.dedup_by(|later, first| {
        let same = Arc::ptr_eq(later.resource, first.resource);
        first.unborrowed |= same && later.unborrowed;
        same
    });
    claims
}

impl RawStream {
    /// Runs `enqueue` after the waits that `claims` need, and remembers it as their latest use.
    /// It may run under their locks, so it must not block or log, and it calls only the driver.
    #[inline]
    pub fn submit<'a, R>(
        self: &Arc<Self>,
        claims: impl IntoIterator<Item = Claim<'a>, IntoIter: Clone>,
        enqueue: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        self.submit_to(Callee::Driver, claims.into_iter(), enqueue)
    }

    /// Like [`Self::submit`], for work that may also call a library.
    #[inline]
    pub fn submit_to<'a, R>(
        self: &Arc<Self>,
        callee: Callee,
        claims: impl Iterator<Item = Claim<'a>> + Clone,
        enqueue: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        let needs_nothing = |claim: Claim| match claim.access {
            Access::Keep => claim.resource.is_kept_by(self),
            _ => claim.resource.is_at_home_on(self),
        };
        if self.is_foreign() || self.is_recorder() || !claims.clone().all(needs_nothing) {
            return self.submit_locked(callee, &normalised(claims), enqueue);
        }
        let result = self.context.enter_for(callee, enqueue);
        // Whoever takes a resource away says so before marking our tail, and the driver orders that
        // mark with our work. So if nobody has said so yet, their mark will cover it.
        if claims.clone().all(needs_nothing) {
            return result;
        }
        let recorded = self.catch_up(&normalised(claims));
        result.and_then(|value| recorded.map(|()| value))
    }

    #[inline(never)]
    fn submit_locked<R>(
        self: &Arc<Self>,
        callee: Callee,
        claims: &[Claim],
        enqueue: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        let mut retired = Retired::new();
        self.context.enter_for(callee, |current| match &self.recording {
            Some(recording) => recording.capture(claims, || enqueue(current)),
            None => self.ordered(current, claims, Phase::Whole, &mut retired, enqueue),
        })
    }

    /// Records work that was enqueued without the locks, whatever fails. Another part of the same
    /// buffer may have been used meanwhile, so this orders once more.
    #[cold]
    pub(super) fn catch_up(self: &Arc<Self>, claims: &[Claim]) -> Result<()> {
        crate::sys::fork::check()?;
        let mut retired = Retired::new();
        let recorded = self.context.enter_for(Callee::Driver, |current| {
            self.ordered(current, claims, Phase::CatchUp, &mut retired, |_| Ok(()))
        });
        if recorded.is_err() {
            claims
                .iter()
                .for_each(|claim| claim.resource.lock_away_from_home().uses.add_unordered(self));
        }
        recorded
    }

    pub(super) fn ordered<R>(
        self: &Arc<Self>,
        current: &Current,
        claims: &[Claim],
        phase: Phase,
        retired: &mut Retired,
        enqueue: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        self.check_live(current, "enqueue work")?;
        let (tracked, kept) =
            claims.split_at(claims.partition_point(|claim| claim.access != Access::Keep));
        let mut locked = Locked::new();
        match phase {
            Phase::CatchUp => {
                locked.extend(tracked.iter().map(|claim| lock(&claim.resource.state)))
            }
            _ => lock_clear_of_loans(tracked, &mut locked)?,
        }
        let mut needs_event = self.is_foreign();
        for (claim, state) in tracked.iter().zip(&mut locked) {
            if !state.uses.is_local_to(self) {
                claim.resource.set_home(None);
                state.uses.acquire(self, current, claim.access == Access::Write)?;
                needs_event |= state.uses.crossed;
            }
        }

        let result = enqueue(current);

        // Even failed work may be partly enqueued. Without an event, the tail stands in for it.
        let marked = (needs_event && !matches!(phase, Phase::BeginLoan(_)))
            .then(|| self.mark(current))
            .transpose();
        let event: Option<&Arc<RawEvent>> = marked.as_ref().ok().and_then(Option::as_ref);
        for (claim, state) in tracked.iter().zip(&mut locked) {
            if !state.uses.is_local_to(self) {
                state.uses.record(self, event, claim.access == Access::Write, retired);
            }
            if state.uses.is_local_to(self) && !state.always_locks {
                claim.resource.set_home(Some(self));
            }
            if let Phase::BeginLoan(to) = phase {
                state.borrowers.push(Borrower::new(claim.access, to));
            }
        }
        drop(locked);
        for claim in kept {
            claim.resource.keep_for(self, event.filter(|_| self.is_foreign()), retired);
        }
        result.and_then(|value| marked.map(|_| value))
    }
}
