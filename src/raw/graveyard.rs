//! Deferred release.
//!
//! Unloading a module, destroying a plan and freeing pinned memory block on the whole device, so a
//! `Drop` runs them only if the last use has finished and no recording is open. Otherwise they
//! wait here for a later drop, a synchronisation, or the end of the context. If the last use
//! cannot be established, the handle is leaked.

use super::resource::{Fences, Release};
use super::{RawContext, log_release};
use crate::error::Result;
use crate::sync::{lock, owned};
use crate::sys::fork;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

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

    fn wait_and_release(self) {
        let finished = self.fences.iter().try_for_each(|event| event.synchronize());
        self.release(finished);
    }

    fn release(self, finished: Result<()>) {
        let what = self.what();
        let released = finished.and_then(|()| match ManuallyDrop::into_inner(self.release) {
            Release::Deferred { destroy, .. } => self.context.enter(destroy),
            // The owner's `Drop` may call CUDA, and is not trusted to leave the context alone.
            Release::Borrowed(keeper) => self.context.enter(|_| {
                drop(keeper);
                Ok(())
            }),
            _ => Ok(()),
        });
        log_release(what, released);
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
            graveyard.sweep(3);
        }
        None => grave.wait_and_release(),
    }
}

impl Graveyard {
    /// Releases everything whose last use has finished.
    pub fn collect(&self) {
        if !fork::in_child() {
            self.sweep(usize::MAX);
        }
    }

    /// Waits for the last uses and releases everything.
    pub fn drain(&self) {
        while let Some(grave) = self.next() {
            grave.wait_and_release();
        }
    }

    fn next(&self) -> Option<Grave> {
        let mut graves = lock(&self.0);
        if graves.front()?.context.gate.recording_anywhere() { None } else { graves.pop_front() }
    }

    fn sweep(&self, most: usize) {
        let count = lock(&self.0).len().min(most);
        for grave in (0..count).map_while(|_| self.next()) {
            match grave.is_ready() {
                Ok(false) => lock(&self.0).push_back(grave),
                ready => grave.release(ready.map(drop)),
            }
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
