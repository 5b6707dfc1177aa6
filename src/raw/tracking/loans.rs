//! Who has one resource on loan, and who is waiting for it.
//!
//! A loan covers work that may block, or that is the user's, and so cannot run under locks. Rust's
//! borrows keep other users away meanwhile. Those without a borrow, such as a graph's replay, wait
//! for the loan to end, and new loans stand back for them.

use super::uses::Access;
use super::waiting::Waiter;
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::Instant;

/// Whose code runs during a loan.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LoanTo {
    /// One of our transfers, which always ends.
    Transfer,
    /// The user's closure, which might be waiting for whoever waits for it.
    User,
}

/// A loan in the way of an access. Worse ones sort later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::raw) enum Obstacle {
    Transfer,
    Closure,
    /// It cannot end while this thread waits.
    ThisThread,
}

/// Boxed at the first loan, so that a resource which has none is quick to make and to drop.
#[derive(Default)]
pub(in crate::raw) struct Loans(Option<Box<Parties>>);

#[derive(Default)]
struct Parties {
    borrowers: SmallVec<[Borrower; 1]>,
    /// Each with the access that it wants without a borrow, if it does.
    waiting: Vec<(Arc<Waiter>, Option<Access>)>,
}

struct Borrower {
    thread: usize,
    access: Access,
    to: LoanTo,
}

/// Tells threads apart, even while their thread-locals are being destroyed.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

fn clash(one: Access, other: Access) -> bool {
    one.min(other) == Access::Write
}

impl Loans {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|it| it.borrowers.is_empty() && it.waiting.is_empty())
    }

    /// The worst loan in the way of an access that has no borrow.
    pub fn obstacle(&self, access: Access) -> Option<Obstacle> {
        let clashing = self.0.as_ref()?.borrowers.iter().filter(|it| clash(it.access, access));
        let kind = |borrower: &Borrower| match borrower.to {
            _ if borrower.thread == this_thread() => Obstacle::ThisThread,
            LoanTo::User => Obstacle::Closure,
            LoanTo::Transfer => Obstacle::Transfer,
        };
        clashing.map(kind).max()
    }

    /// When the first thread came that a new loan of `access` would hold up.
    pub fn first_held_up_by(&self, access: Access) -> Option<Instant> {
        let waiting = self.0.as_ref()?.waiting.iter();
        let held_up = waiting.filter(|(_, wants)| wants.is_some_and(|it| clash(it, access)));
        held_up.map(|(waiter, _)| waiter.since).min()
    }

    pub fn begin(&mut self, access: Access, to: LoanTo) {
        self.parties().borrowers.push(Borrower { thread: this_thread(), access, to });
    }

    /// Ends this thread's latest loan.
    pub fn end(&mut self) {
        let borrowers = &mut self.parties().borrowers;
        if let Some(ours) = borrowers.iter().rposition(|it| it.thread == this_thread()) {
            borrowers.remove(ours);
        }
        self.wake_all();
    }

    pub fn join_queue(&mut self, waiter: &Arc<Waiter>, unborrowed: Option<Access>) {
        self.parties().waiting.push((waiter.clone(), unborrowed));
    }

    pub fn leave_queue(&mut self, waiter: &Arc<Waiter>) {
        self.parties().waiting.retain(|(other, _)| !Arc::ptr_eq(other, waiter));
        self.wake_all();
    }

    fn wake_all(&mut self) {
        self.parties().waiting.iter().for_each(|(waiter, _)| waiter.wake());
    }

    fn parties(&mut self) -> &mut Parties {
        self.0.get_or_insert_default()
    }
}
