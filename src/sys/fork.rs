//! A forked child inherits our handles and locks, but none of the threads or GPU state behind them.

use crate::error::{Result, error};
use std::sync::atomic::{AtomicBool, Ordering};

static FORKED: AtomicBool = AtomicBool::new(false);

/// Called before the driver initialises. A flag is far cheaper to read than the process id.
pub(super) fn watch() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKED.store(true, Ordering::Relaxed);
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only stores to an atomic, which is async-signal-safe.
        ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

#[inline]
pub(crate) fn in_child() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Goes before any lock or CUDA call. It also refuses a host function, which is as barred as a child.
#[inline]
pub(crate) fn check() -> Result<()> {
    if in_child() {
        return Err(error!(
            Forked,
            "CUDA cannot be used after fork: the parent process had already initialised it; \
             spawn a new process instead, or fork before the first CUDA call"
        ));
    }
    super::host_function::check()
}
