//! An event is recorded once, when it is made, so it always means the same point in a stream.

use super::{Context, Stream};
use crate::error::{Result, ensure, error};
use crate::raw::{RawEvent, cu};
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// A point in a [`Stream`], to wait for or to time. Buffers need none: they are ordered for you.
#[derive(Clone)]
pub struct Event {
    pub(super) raw: Arc<RawEvent>,
    timed: bool,
    context: Context,
}

impl Event {
    pub(super) fn record(stream: &Stream, timed: bool) -> Result<Self> {
        let context = stream.context();
        let raw = context.raw().enter(|current| {
            stream.raw.check_live(current, "record an event")?;
            let event = RawEvent::new(context.raw(), current, timed)?;
            stream.raw.record(current, &event).map(|()| event)
        })?;
        Ok(Self { raw: Arc::new(raw), timed, context: context.clone() })
    }

    /// The `CUevent`, valid while `self` is. Do not record it again.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.handle.0.cast()
    }

    /// The context that the event was recorded in.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Waits until the stream has reached the event.
    pub fn synchronize(&self) -> Result<()> {
        self.raw.synchronize()?;
        self.context.release_finished();
        Ok(())
    }

    /// Whether the stream has reached the event.
    pub fn is_done(&self) -> Result<bool> {
        self.raw.is_done()
    }

    /// Waits for both events and returns the device's time between them, or zero if `start` was the
    /// later. Both must come from [`Stream::record_timed_event`] in one context.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        ensure!(
            self.timed && start.timed,
            "cannot time an event that was not made by `record_timed_event`"
        );
        let (ours, theirs) = (&self.raw.context, &start.raw.context);
        if ours.id != theirs.id {
            return Err(error!(
                WrongContext,
                "cannot time from an event of {theirs} to an event of {ours}"
            ));
        }
        start.raw.synchronize()?;
        self.raw.synchronize()?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are live and the output is a local.
        ours.enter(|current| unsafe {
            cu!(current.cuEventElapsedTime(
                &mut milliseconds,
                start.raw.handle.0,
                self.raw.handle.0
            ))
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("timed", &self.timed)
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}
