//! The ways that work reaches a stream. Each is a [`Step`], or two with a loan between them.

use super::claim::{Claim, Claims, normalise};
use super::claim_set::{ClaimSet, Listed};
use super::loans::LoanTo;
use super::raw_stream::RawStream;
use super::resource::ResourceState;
use super::step::Step;
use super::uses::Access;
use crate::error::Result;
use crate::raw::context::guard::{Callee, Current};
use crate::raw::pool::upload_sources::UploadSources;
use crate::raw::stream::queue::Queue;
use crate::sync::lock;
use crate::sys::bindings::CUstream;
use crate::sys::fork;
use std::cell::Cell;
use std::sync::{Arc, MutexGuard};

thread_local! {
    static OPEN_LOANS: Cell<usize> = const { Cell::new(0) };
}

impl RawStream {
    /// Runs `enqueue` after the waits that `claims` need, and remembers it as their latest use.
    /// It runs under their locks, so it must not block or log, and it calls only the driver.
    #[inline]
    pub fn submit<'a, R>(
        &self,
        claims: impl IntoIterator<Item = Claim<'a>, IntoIter: Clone>,
        enqueue: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        self.submit_to(Callee::Driver, &Listed(claims.into_iter()), enqueue)
    }

    /// Like [`Self::submit`], for any set of claims, and for work that may also call a library.
    #[inline(always)]
    pub fn submit_to<'a, R>(
        &self,
        callee: Callee,
        claims: &impl ClaimSet<'a>,
        enqueue: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        self.context.enter_on_demand(
            callee,
            #[inline(always)]
            |current| {
                if !self.is_foreign() && !self.is_recorder() {
                    let mut locks = Default::default();
                    let locked = claims.map_into(
                        &mut locks,
                        #[inline(always)]
                        |claim| self.lock_if_local(claim),
                    );
                    if locked.is_ok() {
                        return enqueue(current);
                    }
                }
                let mut list = Claims::new();
                claims.for_each(|claim| list.push(claim));
                self.submit_in_order(current, &mut list, enqueue)
            },
        )
    }

    /// The common case, where every use so far is on this stream and so there is nothing to wait for
    /// or note. It never waits for a lock, which is why the order of the claims does not matter.
    #[inline(always)]
    fn lock_if_local<'a>(
        &self,
        claim: Claim<'a>,
    ) -> Result<Option<MutexGuard<'a, ResourceState>>, ()> {
        if claim.access == Access::Keep {
            return self.is_known_to_keep(claim.resource).then_some(None).ok_or(());
        }
        match claim.resource.state.try_lock() {
            Ok(state) if state.uses.is_local_to(&self.queue) && state.loans.is_empty() => {
                Ok(Some(state))
            }
            _ => Err(()),
        }
    }

    #[inline(never)]
    fn submit_in_order<R>(
        &self,
        current: &Current,
        claims: &mut Claims,
        enqueue: impl FnOnce(&Current) -> Result<R>,
    ) -> Result<R> {
        // A step enters other guards, and must not have a push fail halfway.
        current.calls()?;
        if let Some(recording) = &self.recording {
            self.check_thread()?;
            return recording.with(|recorded| {
                claims.iter().for_each(|claim| recorded.touch(claim.resource, claim.access));
                enqueue(current)
            });
        }
        normalise(claims);
        let mut step = Step::new(&self.queue, claims);
        self.begin(&mut step, current, false)?;
        let result = enqueue(current);
        let noted = step.finish(current);
        for claim in
            claims.iter().filter(|claim| claim.access == Access::Keep && !self.is_foreign())
        {
            self.note_kept(claim.resource);
        }
        result.and_then(|value| noted.map(|()| value))
    }

    fn begin(&self, step: &mut Step, current: &Current, stands_back: bool) -> Result<()> {
        self.check_not_captured(current, "enqueue work")?;
        step.check_host_is_away()?;
        step.lock_in_turn(stands_back)?;
        step.follow_earlier_uses(current)
    }

    /// Like [`Self::submit`] on a live stream, for an `upload` to `destination` from the copy of `data`
    /// that it is given.
    #[inline]
    pub fn submit_upload(
        &self,
        data: &[u8],
        destination: Claim,
        upload: impl FnOnce(&Current, *const u8) -> Result<()>,
    ) -> Result<()> {
        let sources = match self.upload_sources.get() {
            Some(sources) => sources,
            None => {
                // Losing a race only wastes a chunk.
                let _ = self.upload_sources.set(UploadSources::new(&self.queue, data.len())?);
                self.upload_sources.wait()
            }
        };
        let (claims, mut leftover) = ((sources.claim(self), destination), None);
        self.submit_to(Callee::Driver, &claims, |current| {
            sources.with_copy(current, self, data, &mut leftover, |copy| upload(current, copy))
        })
    }

    /// Like [`Self::submit`] on a live stream, but `enqueue` gets a second stream, which runs in this
    /// one's order and which no other thread can use meanwhile. The driver can lose the order of work
    /// that one thread puts on a stream while another launches a graph on it.
    pub fn submit_relayed<'a>(
        &self,
        claims: impl Iterator<Item = Claim<'a>>,
        enqueue: impl FnOnce(&Current, CUstream) -> Result<()>,
    ) -> Result<()> {
        let mut claims: Claims = claims.collect();
        normalise(&mut claims);
        self.context.enter_for(Callee::Driver, |current| {
            let mut step = Step::new(&self.queue, &claims);
            self.begin(&mut step, current, false)?;
            let mut slot = lock(&self.relay);
            let relay = self.branch(current, &mut slot)?;
            let enqueued = enqueue(current, relay.handle.0);
            let rejoined = self.rejoin(current, relay);
            // If this stream does not cover the work, later uses follow the relay itself.
            let stray = slot.take_if(|_| rejoined.is_err());
            drop(slot);
            match stray {
                None => enqueued.and(step.finish(current)),
                Some(relay) => {
                    step.finish_unordered(&relay);
                    enqueued.and(rejoined)
                }
            }
        })
    }

    /// The relay, made if need be, after all that this stream has so far.
    fn branch<'q>(&self, current: &Current, slot: &'q mut Option<Arc<Queue>>) -> Result<&'q Queue> {
        let relay = match slot {
            Some(relay) => relay,
            empty => empty.insert(Queue::create(&self.context, self.priority(current)?)?),
        };
        relay.wait(current, &*self.mark(current)?)?;
        Ok(relay)
    }

    fn rejoin(&self, current: &Current, relay: &Queue) -> Result<()> {
        self.wait(current, &*relay.mark(current)?)
    }

    /// Within a submission, gives `enqueue` two streams that run side by side at this place in the
    /// order. A recording has one lane, which it gets twice.
    pub fn on_two_lanes(
        &self,
        current: &Current,
        enqueue: impl FnOnce([&Queue; 2]) -> Result<()>,
    ) -> Result<()> {
        if self.is_recorder() {
            return enqueue([&self.queue; 2]);
        }
        let mut slot = lock(&self.relay);
        let relay = self.branch(current, &mut slot)?;
        let enqueued = enqueue([&self.queue, relay]);
        // The claims cover only this stream, so work that it cannot follow has to be finished.
        enqueued.and(self.rejoin(current, relay).inspect_err(|_| drop(relay.wait_until_idle())))
    }

    /// Like [`Self::submit`], but holds no lock while `work` runs.
    pub fn lend<R>(&self, claims: &[Claim], to: LoanTo, work: impl FnOnce() -> R) -> Result<R> {
        if self.is_recorder() {
            self.submit(claims.iter().copied(), |_| Ok(()))?;
            return self.context.enter_plainly(|_| Ok(work()));
        }
        let (mut claims, mut ended) = (Claims::from_slice(claims), Ok(()));
        normalise(&mut claims);
        let result = self.context.enter_plainly(|current| {
            let mut step = Step::new(&self.queue, &claims);
            // A thread that stood back inside a loan would be waiting for itself.
            self.begin(&mut step, current, OPEN_LOANS.get() == 0)?;
            OPEN_LOANS.set(OPEN_LOANS.get() + 1);
            scopeguard::defer! {
                OPEN_LOANS.set(OPEN_LOANS.get() - 1);
                ended = self.end_loan(&claims);
            }
            { step }.finish_with_loan(current, to)?;
            Ok(work())
        })?;
        ended.map(|()| result)
    }

    /// Notes the work of a loan, whatever fails. Another part of the same buffer may have been used
    /// meanwhile, so this orders once more.
    fn end_loan(&self, claims: &[Claim]) -> Result<()> {
        fork::check()?;
        let mut step = Step::new(&self.queue, claims);
        step.lock();
        step.end_loan();
        let noted = self.context.enter_for(Callee::Driver, |current| {
            self.check_not_captured(current, "enqueue work")?;
            step.follow_earlier_uses(current)?;
            step.finish(current)
        });
        noted.inspect_err(|_| step.finish_unordered(&self.queue))
    }
}
