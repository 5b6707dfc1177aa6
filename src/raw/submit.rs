//! The one way that work reaches a stream: wait, enqueue and record, as one atomic step.

use super::gate::LONGEST_WAIT;
use super::resource::State;
use super::uses::Retired;
use super::{Current, RawEvent, RawStream, Resource};
use crate::error::{Result, error};
use crate::sync::lock;
use smallvec::SmallVec;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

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
    unborrowed: bool,
}

pub(crate) type Claims<'a> = SmallVec<[Claim<'a>; INLINE]>;
type Locked<'a> = SmallVec<[MutexGuard<'a, State>; INLINE]>;

impl<'a> Claim<'a> {
    #[inline]
    pub fn new(resource: &'a Arc<Resource>, access: Access) -> Self {
        Self { resource, access, unborrowed: resource.aliased }
    }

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
enum Loan {
    None,
    Begin(LoanTo),
    End,
}

/// Whose code runs during a loan.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LoanTo {
    /// One of our transfers, which always ends.
    Transfer,
    /// The user's closure, which might be waiting for whoever waits for it.
    User,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Borrower {
    thread: usize,
    access: Access,
    to: LoanTo,
}

/// Tells threads apart, even while their thread-locals are being destroyed.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// Sorts by address, which is the lock order, and leaves each resource once with its strongest
/// access. Those that are only kept alive go last.
#[inline]
fn normalise(claims: &mut Claims) {
    claims.sort_unstable_by_key(|claim| {
        (claim.access == Access::Keep, Arc::as_ptr(claim.resource), claim.access)
    });
    claims.dedup_by(|later, first| {
        let same = Arc::ptr_eq(later.resource, first.resource);
        first.unborrowed |= same && later.unborrowed;
        same
    });
}

/// Locks every claim, at a moment when no loan stands in the way.
#[inline]
fn lock_all<'a>(claims: &[Claim<'a>], loan: Loan, locked: &mut Locked<'a>) -> Result<()> {
    let mut since = None;
    loop {
        locked.extend(claims.iter().map(|claim| lock(&claim.resource.state)));
        let in_the_way = |(claim, state): (&Claim, &MutexGuard<State>)| {
            let clashes = |borrower: &&Borrower| {
                claim.unborrowed && claim.access.min(borrower.access) == Access::Write
            };
            state.borrowers.iter().find(clashes).copied()
        };
        let Some(borrower) =
            claims.iter().zip(&*locked).find_map(in_the_way).filter(|_| loan != Loan::End)
        else {
            return Ok(());
        };
        let stuck = borrower.to == LoanTo::User
            && (borrower.thread == this_thread()
                || since.get_or_insert_with(Instant::now).elapsed() > LONGEST_WAIT);
        locked.clear();
        if stuck {
            return Err(error!(
                InvalidArgument,
                "a buffer that this work uses is lent out by `with_pointers`; enqueue it after that closure returns"
            ));
        }
        std::thread::sleep(Duration::from_micros(50));
    }
}

impl RawStream {
    /// Runs `enqueue` after the waits that `claims` need, and remembers it as their latest use.
    /// It runs under their locks, so it must not block, log or call user code.
    #[inline]
    pub fn submit<R>(
        self: &Arc<Self>,
        claims: &mut Claims,
        enqueue: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        normalise(claims);
        let mut retired = Retired::new();
        self.context.enter_plainly(|current| match &self.recording {
            Some(recording) => recording.capture(claims, || enqueue(current)),
            None => {
                self.check_live(current, "enqueue work")?;
                self.ordered(current, claims, Loan::None, &mut retired, enqueue)
            }
        })
    }

    /// Like [`Self::submit`] for `work` that may block or is the user's. No lock is held while it
    /// runs: Rust's borrows keep other users away, and those without a borrow wait for the loan.
    pub fn lend<R>(
        self: &Arc<Self>,
        claims: &mut Claims,
        to: LoanTo,
        work: impl FnOnce() -> R,
    ) -> Result<R> {
        if self.is_recorder() {
            self.submit(claims, |_| Ok(()))?;
            return self.context.enter_plainly(|_| Ok(work()));
        }
        normalise(claims);
        let mut retired = Retired::new();
        let mut ended = Ok(());
        // One guard spans the loan, so that ending it cannot fail for want of a context.
        let result = self.context.enter_plainly(|_| {
            self.context.enter(|current| {
                self.check_live(current, "enqueue work")?;
                self.ordered(current, claims, Loan::Begin(to), &mut retired, |_| Ok(()))
            })?;
            scopeguard::defer!(ended = self.end_loan(claims, &mut retired));
            Ok(work())
        })?;
        ended.map(|()| result)
    }

    /// Records the borrower's work, whatever else fails. Another half of the same buffer may have
    /// been used meanwhile, so this orders once more.
    fn end_loan(self: &Arc<Self>, claims: &[Claim], retired: &mut Retired) -> Result<()> {
        let ended = self.context.enter(|current| {
            self.check_live(current, "end a foreign call")?;
            self.ordered(current, claims, Loan::End, retired, |_| Ok(()))
        });
        if !crate::sys::fork::in_child() {
            for claim in claims {
                let mut state = lock(&claim.resource.state);
                if ended.is_err() {
                    state.uses.add_unordered(self);
                }
                if let Some(ours) =
                    state.borrowers.iter().rposition(|borrower| borrower.thread == this_thread())
                {
                    state.borrowers.remove(ours);
                }
            }
        }
        ended
    }

    #[inline]
    fn ordered<R>(
        self: &Arc<Self>,
        current: &Current,
        claims: &[Claim],
        loan: Loan,
        retired: &mut Retired,
        enqueue: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        let (tracked, kept) =
            claims.split_at(claims.partition_point(|claim| claim.access != Access::Keep));
        let mut locked = Locked::new();
        lock_all(tracked, loan, &mut locked)?;
        let mut needs_event = self.is_foreign();
        for (claim, state) in tracked.iter().zip(&mut locked) {
            if !state.uses.is_local_to(self) {
                state.uses.acquire(self, current, claim.access == Access::Write)?;
                needs_event |= state.uses.crossed;
            }
        }

        let result = enqueue(current);

        // Even failed work may be partly enqueued. Without an event, the tail stands in for it.
        let marked = (needs_event && !matches!(loan, Loan::Begin(_)))
            .then(|| self.mark(current))
            .transpose();
        let event: Option<&Arc<RawEvent>> = marked.as_ref().ok().and_then(Option::as_ref);
        for (claim, state) in tracked.iter().zip(&mut locked) {
            if !state.uses.is_local_to(self) {
                state.uses.record(self, event, claim.access == Access::Write, retired);
            }
            if let Loan::Begin(to) = loan {
                state.borrowers.push(Borrower { thread: this_thread(), access: claim.access, to });
            }
        }
        drop(locked);
        for claim in kept {
            lock(&claim.resource.state).uses.add_read(self, event, retired);
        }
        result.and_then(|value| marked.map(|_| value))
    }
}
