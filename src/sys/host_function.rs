//! The driver forbids every CUDA call on a thread that is running a host function for it.

use crate::error::{Result, ensure};
use std::cell::Cell;

thread_local! {
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with this thread barred from CUDA.
pub(crate) fn run(work: impl FnOnce()) {
    IS_RUNNING.set(true);
    scopeguard::defer!(IS_RUNNING.set(false));
    work();
}

#[inline]
pub(crate) fn is_running() -> bool {
    IS_RUNNING.get()
}

#[inline]
pub(super) fn check() -> Result<()> {
    ensure!(
        !is_running(),
        "CUDA cannot be used inside a host function; send the work to another thread, and do not \
         wait for it there"
    );
    Ok(())
}
