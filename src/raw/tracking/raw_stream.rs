//! A stream as the rest of the crate sees it: a queue, which may be recording instead of running.

use super::resource::Resource;
use crate::error::{Result, error};
use crate::raw::context::fault;
use crate::raw::context::guard::Current;
use crate::raw::pool::device_pool::Pool;
use crate::raw::pool::upload_sources::UploadSources;
use crate::raw::recording::filled::Filled;
use crate::raw::recording::record::{Recorded, Recording};
use crate::raw::stream::queue::Queue;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

/// Only handles that can still enqueue hold this. Past uses hold the [`Queue`].
pub(crate) struct RawStream {
    /// Set on the stream that a recording's closure gets.
    pub recording: Option<Recording>,
    /// See [`Self::submit_relayed`] and [`Self::on_two_lanes`].
    pub(in crate::raw) relay: Mutex<Option<Arc<Queue>>>,
    /// The ids of some resources whose release waits for this stream's tail. That stays true while
    /// this lives, because they forget only abandoned streams.
    kept: [AtomicU64; 16],
    pub(in crate::raw) upload_sources: OnceLock<UploadSources>,
    pub queue: Arc<Queue>,
}

impl std::ops::Deref for RawStream {
    type Target = Queue;

    #[inline]
    fn deref(&self) -> &Queue {
        &self.queue
    }
}

impl RawStream {
    /// A stream that runs its work. `pool` is that of the queue's context.
    pub fn live(pool: &Pool, queue: Arc<Queue>) -> Arc<Self> {
        pool.streams.add(&queue);
        Self::new(queue, None)
    }

    /// A stream that lists its work, over a queue that is being captured.
    pub fn recorder(queue: Arc<Queue>) -> Arc<Self> {
        Self::new(queue, Some(Recording::open()))
    }

    fn new(queue: Arc<Queue>, recording: Option<Recording>) -> Arc<Self> {
        let (relay, kept, upload_sources) = Default::default();
        Arc::new(Self { recording, relay, kept, upload_sources, queue })
    }

    #[inline]
    pub fn is_recorder(&self) -> bool {
        self.recording.is_some()
    }

    #[inline]
    pub(in crate::raw) fn is_known_to_keep(&self, resource: &Resource) -> bool {
        let id = resource.keep_id();
        self.kept[id as usize % self.kept.len()].load(Ordering::Relaxed) == id
    }

    /// `resource` has been [kept for](Resource::keep_for) this stream, which is one of our own.
    pub(in crate::raw) fn note_kept(&self, resource: &Resource) {
        let id = resource.keep_id();
        self.kept[id as usize % self.kept.len()].store(id, Ordering::Relaxed);
    }

    /// Refuses all further work on a recorder, and returns what was touched.
    pub fn close_recording(&self) -> Recorded {
        self.recording.as_ref().map(Recording::close).unwrap_or_default()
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
    pub fn check_live(&self, current: &Current, action: &str) -> Result<()> {
        self.check_not_recorder(action)?;
        self.check_not_captured(current, action)
    }

    pub fn is_done(&self) -> Result<bool> {
        self.check_not_recorder("query a stream")?;
        self.is_idle()
    }

    pub fn synchronize(&self) -> Result<()> {
        self.check_not_recorder("synchronise")?;
        self.wait_until_idle()
    }

    /// Sets `flag`, after the writes that it stands for were enqueued here. In a recording it counts
    /// for the work that follows, and each replay sets it.
    pub fn note_filled(&self, flag: &Arc<Filled>) {
        match &self.recording {
            None => flag.set(),
            Some(recording) => recording.note(|recorded| recorded.fills.promise(flag)),
        }
    }

    /// Refuses work that would run before the writes that `flag` stands for.
    #[inline]
    pub fn require_filled(&self, flag: &Arc<Filled>) -> Result<()> {
        match &self.recording {
            _ if flag.is_set() => Ok(()),
            Some(recording) => recording.with(|recorded| recorded.fills.require(flag)),
            None => flag.check(),
        }
    }

    /// Remembers a launch for fault reports, and under `CUGUARD_SYNC` waits for it.
    #[inline]
    pub fn launched(&self, name: &Arc<str>, caller: &Location) -> Result<()> {
        if !self.is_recorder() && fault::is_newest_launch(name) && !fault::sync_mode() {
            return Ok(());
        }
        self.note_launch(name, caller)
    }

    #[inline(never)]
    fn note_launch(&self, name: &Arc<str>, caller: &Location) -> Result<()> {
        match &self.recording {
            Some(recording) => recording.note(|recorded| recorded.note_launch(name)),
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
        self.queue.is_abandoned.store(true, Ordering::Release);
    }
}
