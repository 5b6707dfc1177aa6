//! Loans: ordering for work that may block, or that is the user's, and so cannot run under locks.
//!
//! Rust's borrows keep other users away meanwhile. Those without a borrow, such as a graph's
//! replay, wait for the loan to end.

use super::gate::LONGEST_WAIT;
use super::submit::{Locked, Phase, normalised};
use super::uses::Retired;
use super::{Access, Claim, RawStream};
use crate::error::{Result, ensure};
use crate::sync::lock;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Whose code runs during a loan.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LoanTo {
    /// One of our transfers, which always ends.
    Transfer,
    /// The user's closure, which might be waiting for whoever waits for it.
    User,
}

pub(super) struct Borrower {
    thread: usize,
    access: Access,
    to: LoanTo,
}

impl Borrower {
    pub fn new(access: Access, to: LoanTo) -> Self {
        Self { thread: this_thread(), access, to }
    }
}

/// Tells threads apart, even while their thread-locals are being destroyed.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// Locks every claim, at a moment when no loan stands in the way.
pub(super) fn lock_clear_of_loans<'a>(claims: &[Claim<'a>], locked: &mut Locked<'a>) -> Result<()> {
    let mut since = None;
    loop {
        locked.extend(claims.iter().map(|claim| lock(&claim.resource.state)));
        let unborrowed = claims.iter().zip(&*locked).filter(|(claim, _)| claim.unborrowed);
        let mut pairs = unborrowed.flat_map(|(claim, state)| {
            state.borrowers.iter().map(move |borrower| (claim, borrower))
        });
        let Some((_, borrower)) =
            pairs.find(|(claim, borrower)| claim.access.min(borrower.access) == Access::Write)
        else {
            return Ok(());
        };
        let waited = since.get_or_insert_with(Instant::now).elapsed();
        let will_end = borrower.to == LoanTo::Transfer
            || (borrower.thread != this_thread() && waited < LONGEST_WAIT);
        locked.clear();
        ensure!(
            will_end,
            "a buffer that this work uses is lent out by `with_pointers`; enqueue it after that closure returns"
        );
        std::thread::sleep(Duration::from_micros(50));
    }
}

impl RawStream {
    /// Like [`Self::submit`], but holds no lock while `work` runs.
    pub fn lend<R>(
        self: &Arc<Self>,
        claims: &[Claim],
        to: LoanTo,
        work: impl FnOnce() -> R,
    ) -> Result<R> {
        if self.is_recorder() {
            self.submit(claims.iter().copied(), |_| Ok(()))?;
            return self.context.enter_plainly(|_| Ok(work()));
        }
        let (claims, mut retired, mut ended) =
            (normalised(claims.iter().copied()), Retired::new(), Ok(()));
        let result = self.context.enter_plainly(|current| {
            self.ordered(current, &claims, Phase::BeginLoan(to), &mut retired, |_| Ok(()))?;
            scopeguard::defer! {
                ended = self.catch_up(&claims);
                for claim in claims.iter().filter(|_| !crate::sys::fork::in_child()) {
                    let borrowers = &mut lock(&claim.resource.state).borrowers;
                    if let Some(ours) = borrowers.iter().rposition(|borrower| borrower.thread == this_thread()) {
                        borrowers.remove(ours);
                    }
                }
            }
            Ok(work())
        })?;
        ended.map(|()| result)
    }
}
