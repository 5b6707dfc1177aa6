//! The owner of a `CUstream`.

use super::recording::Recording;
use super::{Current, Handle, Keeper, RawContext, RawEvent, cu, fault, log_cleanup};
use crate::error::{Result, error};
use crate::sync::lock;
use crate::sys::bindings::*;
use std::collections::VecDeque;
use std::panic::Location;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

const MOST_MARKERS: usize = 64;

pub(crate) enum StreamOwner {
    /// Ours alone: nobody else captures it, so its tail can be marked at any later time.
    Created,
    Adopted,
    Borrowed {
        _keeper: Keeper,
    },
}

pub(crate) struct RawStream {
    pub handle: Handle<CUstream_st>,
    /// Set on the stream that a recording's closure gets.
    pub(super) recording: Option<Recording>,
    /// Events for ordering, each reused once nothing else refers to it.
    markers: Mutex<VecDeque<Arc<RawEvent>>>,
    /// Each public handle holds a clone, which tells them from the uses that remember the stream.
    pub handles: Arc<()>,
    /// See [`Self::relayed`].
    relay: Mutex<Option<Box<RawStream>>>,
    /// The tokens of modules and plans that already wait for this stream.
    kept: [AtomicU64; 16],
    owner: StreamOwner,
    /// Last, so that an adopted stream's owner is dropped while the context lives.
    pub context: Arc<RawContext>,
}

impl RawStream {
    pub fn create(context: &Arc<RawContext>, priority: i32) -> Result<Self> {
        let (mut handle, flags) = (std::ptr::null_mut(), CU_STREAM_NON_BLOCKING as _);
        // SAFETY: the output is a local, and nobody else knows the new handle.
        unsafe {
            context.enter(|current| {
                cu!(current.cuStreamCreateWithPriority(&mut handle, flags, priority))
            })?;
            Ok(Self::adopt(context, handle, StreamOwner::Created))
        }
    }

    /// # Safety
    /// `handle` must be a stream of `context` that stays valid until `owner` releases it.
    pub unsafe fn adopt(context: &Arc<RawContext>, handle: CUstream, owner: StreamOwner) -> Self {
        Self {
            context: context.clone(),
            handle: Handle(handle),
            recording: None,
            markers: Mutex::default(),
            relay: Mutex::default(),
            handles: Arc::default(),
            kept: Default::default(),
            owner,
        }
    }

    #[inline]
    pub fn is_foreign(&self) -> bool {
        !matches!(self.owner, StreamOwner::Created)
    }

    #[inline]
    pub fn is_recorder(&self) -> bool {
        self.recording.is_some()
    }

    #[inline]
    pub(super) fn kept_slot(&self, token: u64) -> &AtomicU64 {
        &self.kept[token as usize % self.kept.len()]
    }

    pub fn is_capturing(&self, current: &Current) -> Result<bool> {
        let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: `self` keeps the stream valid and the output is a local.
        match unsafe { cu!(current.cuStreamIsCapturing(self.handle.0, &mut status)) } {
            // The legacy stream cannot be used while a stream that it blocks is captured.
            Err(error) if error.is_driver_code(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT as _) => Ok(true),
            result => result.map(|()| status != CU_STREAM_CAPTURE_STATUS_NONE),
        }
    }

    /// Refuses an `action` that cannot be recorded.
    #[inline]
    pub fn check_not_recorder(&self, action: &str) -> Result<()> {
        if self.is_recorder() {
            return Err(error!(
                Capture,
                "cannot {action} on the stream of a graph recording; do it before or after the replay"
            ));
        }
        Ok(())
    }

    /// Refuses `action` where work is being captured and not run.
    #[inline]
    pub fn check_live(&self, current: &Current, action: &str) -> Result<()> {
        self.check_not_recorder(action)?;
        if self.is_foreign() && self.is_capturing(current)? {
            return Err(error!(
                Capture,
                "cannot {action}: the stream's owner is capturing it, and replays of that graph cannot \
                 be tracked; use `Stream::join_capture`, or another stream"
            ));
        }
        Ok(())
    }

    /// An event at the stream's tail. `current` is for the stream's context.
    pub fn mark(&self, current: &Current) -> Result<Arc<RawEvent>> {
        let mut markers = lock(&self.markers);
        let idle = (0..markers.len()).find_map(|_| {
            markers.rotate_left(1);
            markers.back().filter(|event| Arc::strong_count(event) == 1).cloned()
        });
        let event = match idle {
            Some(event) => event,
            None => {
                let event = Arc::new(RawEvent::new(&self.context, current, false)?);
                // All are in use, so the one that is forgotten lives on with its users.
                markers.truncate(MOST_MARKERS - 1);
                markers.push_back(event.clone());
                event
            }
        };
        drop(markers);
        self.record(current, &event)?;
        Ok(event)
    }

    /// [`Self::mark`] from outside the stream's context.
    pub fn mark_tail(&self) -> Result<Arc<RawEvent>> {
        self.context.enter(|current| {
            self.check_live(current, "order work after a stream")?;
            self.mark(current)
        })
    }

    pub fn priority(&self, current: &Current) -> Result<i32> {
        let mut priority = 0;
        // SAFETY: `self` keeps the stream valid and the output is a local.
        unsafe { cu!(current.cuStreamGetPriority(self.handle.0, &mut priority)) }?;
        Ok(priority)
    }

    /// Runs `enqueue` in this stream's order, but on a second stream that no other thread can use
    /// meanwhile. The driver can lose the order of work that one thread puts on a stream while
    /// another launches a graph on it.
    pub fn relayed(
        &self,
        current: &Current,
        enqueue: impl FnOnce(CUstream) -> Result<()>,
    ) -> Result<()> {
        let mut relay = lock(&self.relay);
        let relay = match &mut *relay {
            Some(relay) => relay,
            empty => empty.insert(Box::new(Self::create(&self.context, self.priority(current)?)?)),
        };
        relay.wait(current, &*self.mark(current)?)?;
        let enqueued = enqueue(relay.handle.0);
        let rejoined = relay.mark(current).and_then(|done| self.wait(current, &done));
        // Callers take this stream to cover the work, so failing that it has to be over.
        enqueued.and(rejoined.inspect_err(|_| drop(relay.synchronize())))
    }

    pub fn record(&self, current: &Current, event: &RawEvent) -> Result<()> {
        // SAFETY: both handles are kept valid by their owners.
        unsafe { cu!(current.cuEventRecord(event.handle.0, self.handle.0)) }
    }

    pub fn wait(&self, current: &Current, event: &RawEvent) -> Result<()> {
        // SAFETY: both handles are kept valid by their owners.
        unsafe { cu!(current.cuStreamWaitEvent(self.handle.0, event.handle.0, 0)) }
    }

    pub fn is_done(&self) -> Result<bool> {
        self.context.enter(|current| {
            self.check_live(current, "query a stream")?;
            // SAFETY: `self` keeps the stream valid.
            current.check_done("cuStreamQuery", unsafe {
                (current.calls().cuStreamQuery)(self.handle.0)
            })
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        self.context.enter(|current| {
            self.check_live(current, "synchronise")?;
            // SAFETY: `self` keeps the stream valid.
            unsafe { cu!(current.cuStreamSynchronize(self.handle.0)) }
        })
    }

    /// Remembers a launch for fault reports, and under `CUGUARD_SYNC` waits for it.
    #[inline]
    pub fn launched(&self, name: &Arc<str>, caller: &Location) -> Result<()> {
        match &self.recording {
            Some(recording) => recording.note_launch(name),
            None => {
                fault::note_launch(name);
                if fault::sync_mode() {
                    let blame =
                        |error| fault::blame(error, format!("`{name}`, launched at {caller},"));
                    return self.synchronize().map_err(blame);
                }
            }
        }
        Ok(())
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        if !matches!(self.owner, StreamOwner::Borrowed { .. }) {
            // SAFETY: `self` owns the stream; CUDA lets its pending work finish.
            let destroy =
                |current: &Current| unsafe { cu!(current.cuStreamDestroy_v2(self.handle.0)) };
            log_cleanup("a stream", self.context.enter(destroy));
        }
    }
}
