//! Keeps a context's recordings apart from the calls that would ruin them.
//!
//! Planning a transform and synchronising the context invalidate a capture from any thread, in any
//! capture mode. Any number of recordings may be open, or any number of such calls, but not both.

use crate::error::{Result, error};
use crate::sync::lock;
use std::cell::Cell;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A recording runs user code, which might be waiting for the very thread that waits for it.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// How long newcomers hold back so that the other party gets a turn.
const COURTESY: Duration = Duration::from_millis(250);

thread_local! {
    static RECORDING_HERE: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Party {
    Recording,
    Disruptive,
}

#[derive(Default)]
pub(crate) struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    inside: [usize; 2],
    waiting: [usize; 2],
    last_admitted: usize,
}

pub(crate) struct Pass<'a> {
    gate: &'a Gate,
    party: Party,
}

impl Gate {
    /// Refuses `action` inside the closure of a recording.
    pub fn check_not_recording(&self, action: &str) -> Result<()> {
        if RECORDING_HERE.get() {
            return Err(error!(
                Capture,
                "cannot {action} while this thread is recording a graph; do it before `record`"
            ));
        }
        Ok(())
    }

    /// A disruptive call's pass, unless it would have to wait.
    pub(super) fn try_enter(&self) -> Option<Pass<'_>> {
        let mut state = lock(&self.state);
        (!RECORDING_HERE.get() && state.inside[Party::Recording as usize] == 0).then(|| {
            state.inside[Party::Disruptive as usize] += 1;
            Pass { gate: self, party: Party::Disruptive }
        })
    }

    pub fn enter(&self, party: Party, action: &str) -> Result<Pass<'_>> {
        crate::sys::fork::check()?;
        self.check_not_recording(action)?;
        let (ours, theirs, start) = (party as usize, 1 - party as usize, Instant::now());
        let mut state = lock(&self.state);
        state.waiting[ours] += 1;
        let admitted = loop {
            let their_turn = state.waiting[theirs] > 0 && state.last_admitted == ours;
            if state.inside[theirs] == 0 && !(their_turn && start.elapsed() < COURTESY) {
                break true;
            }
            if party == Party::Disruptive && start.elapsed() > LONGEST_WAIT {
                break false;
            }
            state = self
                .changed
                .wait_timeout(state, COURTESY)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        };
        state.waiting[ours] -= 1;
        if !admitted {
            return Err(error!(
                Capture,
                "cannot {action}: another thread has been recording a graph in this context for \
                 {LONGEST_WAIT:?}; a recording must not wait for this thread"
            ));
        }
        state.inside[ours] += 1;
        state.last_admitted = ours;
        RECORDING_HERE.set(party == Party::Recording);
        Ok(Pass { gate: self, party })
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        RECORDING_HERE.set(false);
        if !crate::sys::fork::in_child() {
            lock(&self.gate.state).inside[self.party as usize] -= 1;
            self.gate.changed.notify_all();
        }
    }
}
