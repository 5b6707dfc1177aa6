//! The owner of a `CUevent`.

use super::{Current, Handle, RawContext, cu, log_cleanup};
use crate::error::Result;
use crate::sys::bindings::*;
use std::sync::Arc;

pub(crate) struct RawEvent {
    pub context: Arc<RawContext>,
    pub handle: Handle<CUevent_st>,
}

impl RawEvent {
    /// `current` is for `context`.
    pub fn new(context: &Arc<RawContext>, current: &Current, timed: bool) -> Result<Self> {
        let flags = if timed { CU_EVENT_DEFAULT } else { CU_EVENT_DISABLE_TIMING };
        let mut handle = std::ptr::null_mut();
        // SAFETY: the output is a local.
        unsafe { cu!(current.cuEventCreate(&mut handle, flags as _)) }?;
        Ok(Self { context: context.clone(), handle: Handle(handle) })
    }

    pub fn is_done(&self) -> Result<bool> {
        self.context.enter(|current| {
            // SAFETY: `self` owns the event.
            current.check_done("cuEventQuery", unsafe {
                (current.calls().cuEventQuery)(self.handle.0)
            })
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: `self` owns the event.
        self.context.enter(|current| unsafe { cu!(current.cuEventSynchronize(self.handle.0)) })
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        // SAFETY: `self` owns the event; CUDA keeps it for the waits already enqueued.
        let destroy = |current: &Current| unsafe { cu!(current.cuEventDestroy_v2(self.handle.0)) };
        log_cleanup("an event", self.context.enter(destroy));
    }
}
