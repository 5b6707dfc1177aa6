//! Host functions. Each runs on a thread of its own when its stream is due to reach it. Other work runs
//! as it is enqueued, so until the function has returned, a call that moves data or waits is held up.

use std::cell::Cell;
use std::sync::{Condvar, MutexGuard, PoisonError};
use std::time::Instant;

use crate::ptr::Ptr;
use crate::state::{Id, Sim, lock};
use crate::status::INVALID_VALUE;

const MOVES_DATA: [&str; 6] =
    ["cuMemcpy", "cuMemset", "cuLaunchKernel", "cuGraphLaunch", "cufftXtExec", "nccl"];

static RETURNED: Condvar = Condvar::new();

thread_local! {
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
}

pub fn is_running_here() -> bool {
    IS_RUNNING.get()
}

fn lock_when(is_ready: impl Fn(&Sim) -> bool) -> MutexGuard<'static, Sim> {
    RETURNED.wait_while(lock(), |sim| !is_ready(sim)).unwrap_or_else(PoisonError::into_inner)
}

/// Locks the simulator at a time when `symbol` can be served.
pub fn lock_for(symbol: &str) -> MutexGuard<'static, Sim> {
    let must_follow =
        || symbol.ends_with("Synchronize") || MOVES_DATA.iter().any(|it| symbol.starts_with(it));
    lock_when(|sim| sim.host_functions.is_empty() || is_running_here() || !must_follow())
}

entries!(
    #[needs(Context)]
    fn cuLaunchHostFunc(
        sim: &mut Sim,
        stream: Id,
        function: Option<unsafe extern "C" fn(Ptr<u8>)>,
        data: Ptr<u8>,
    ) -> Status {
        let (function, stream) = (function.ok_or(INVALID_VALUE)?, sim.uncaptured_stream(stream)?);
        let (before, op) = (sim.tail(stream), sim.begin(stream));
        sim.host_functions.push_back(op);
        std::thread::spawn(move || {
            std::thread::sleep(before.at.saturating_duration_since(Instant::now()));
            let mut sim = lock_when(|sim| sim.host_functions.front() == Some(&op));
            sim.observe(&before);
            drop(sim);
            IS_RUNNING.set(true);
            // SAFETY: the caller gave this function with the data that it expects.
            unsafe { function(data) };
            lock().host_functions.pop_front();
            RETURNED.notify_all();
        });
        Ok(())
    }
);
