//! Deferred release.
//!
//! Unloading a module, destroying a plan and freeing pinned memory block on the whole device, so a
//! `Drop` runs them only if the last use has finished and no recording is open. Otherwise they
//! wait here for a later drop, a synchronisation, or the end of the context. If the last use
//! cannot be established, the handle is leaked.

use super::resource::{Fences, Release};
use super::{Party, RawContext, log_cleanup};
use crate::error::Result;
use crate::sync::{lock, owned};
use crate::sys::fork;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

/// Above this, releases queue for their turn, or overlapping recordings could starve them.
const LARGEST_BACKLOG: usize = 64;

#[derive(Default)]
pub(crate) struct Graveyard(Mutex<VecDeque<Grave>>);

struct Grave {
    release: ManuallyDrop<Release>,
    fences: Fences,
    context: Arc<RawContext>,
}

impl Grave {
    fn what(&self) -> &'static str {
        match *self.release {
            Release::Deferred { what, .. } => what,
            _ => "foreign memory",
        }
    }

    fn is_ready(&self) -> Result<bool> {
        self.fences.iter().try_fold(true, |ready, event| Ok(ready && event.is_done()?))
    }

    fn wait(&self) -> Result<()> {
        self.fences.iter().try_for_each(|event| event.synchronize())
    }

    fn wait_and_release(self) {
        let finished = self.wait();
        self.release(finished);
    }

    fn release(self, finished: Result<()>) {
        let what = self.what();
        let released = finished.and_then(|()| match ManuallyDrop::into_inner(self.release) {
            Release::Deferred { destroy, .. } => self.context.enter(destroy),
            // The owner's `Drop` may free the memory, and so need the context.
            Release::Borrowed(keeper) => self.context.enter(|_| {
                drop(keeper);
                Ok(())
            }),
            _ => Ok(()),
        });
        log_cleanup(what, released);
    }
}

pub(super) fn bury(context: &Arc<RawContext>, release: Release, fences: Result<Fences>) {
    let mut grave = Grave {
        release: ManuallyDrop::new(release),
        fences: Fences::new(),
        context: context.clone(),
    };
    match fences {
        Ok(fences) => grave.fences = fences,
        Err(error) => return grave.release(Err(error)),
    }
    match context.graveyard() {
        Some(graveyard) => {
            lock(&graveyard.0).push_front(grave);
            // Looking at a few keeps a drop O(1) and still drains faster than drops can fill.
            graveyard.sweep(3, false);
        }
        None => grave.wait_and_release(),
    }
}

impl Graveyard {
    /// Releases everything whose last use has finished.
    pub fn collect(&self) {
        if !fork::in_child() {
            self.sweep(usize::MAX, false);
        }
    }

    /// Waits for the last uses, and for other threads' recordings, and releases everything.
    pub fn drain(&self) {
        self.sweep(usize::MAX, true);
    }

    fn sweep(&self, most: usize, waits: bool) {
        let backlog = lock(&self.0).len();
        for _ in 0..backlog.min(most) {
            let Some(grave) = lock(&self.0).pop_front() else { return };
            let finished = if waits { grave.wait().map(|()| true) } else { grave.is_ready() };
            if matches!(finished, Ok(false)) {
                lock(&self.0).push_back(grave);
                continue;
            }
            let context = grave.context.clone();
            let pass = match waits || backlog > LARGEST_BACKLOG {
                true => context.gate.enter(Party::Disruptive, "release").ok(),
                false => context.gate.try_enter(),
            };
            let Some(pass) = pass else { return lock(&self.0).push_back(grave) };
            // A keeper's `Drop` is the user's code, which may want to record.
            let _pass = matches!(*grave.release, Release::Deferred { .. }).then_some(pass);
            grave.release(finished.map(drop));
        }
    }
}

impl Drop for Graveyard {
    fn drop(&mut self) {
        if !fork::in_child() {
            owned(&mut self.0).drain(..).for_each(Grave::wait_and_release);
        }
    }
}
