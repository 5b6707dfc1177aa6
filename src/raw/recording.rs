//! While a graph is recorded nothing runs, so work is not ordered but listed: each replay claims
//! what the recording touched, like any other operation.

use super::filled::{Filled, Fills};
use super::{Access, Claim, RawStream, Resource};
use crate::error::{Result, error};
use crate::sync::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub(super) struct Recording {
    /// `None` once the recording has ended; a clone of its stream may outlive it.
    open: Mutex<Option<Recorded>>,
    /// A live stream of the same context, for allocations.
    side: Arc<RawStream>,
}

/// What a recording touched.
#[derive(Default)]
pub(crate) struct Recorded {
    resources: BTreeMap<usize, (Arc<Resource>, Access)>,
    /// Distinct kernels and transforms, for fault reports.
    pub launches: std::collections::BTreeSet<Arc<str>>,
    pub fills: Fills,
}

impl Recorded {
    pub fn claims(&self) -> impl Iterator<Item = Claim<'_>> + Clone {
        self.resources.values().map(|(resource, access)| Claim::unborrowed(resource, *access))
    }
}

impl Recording {
    pub fn capture<R>(&self, claims: &[Claim], enqueue: impl FnOnce() -> Result<R>) -> Result<R> {
        let mut open = lock(&self.open);
        let Some(recorded) = open.as_mut() else {
            return Err(error!(
                Capture,
                "this stream belonged to a graph recording that has ended; use another stream"
            ));
        };
        for &Claim { resource, access, .. } in claims {
            resource.always_lock();
            let entry = recorded.resources.entry(Arc::as_ptr(resource).addr());
            let (_, strongest) = entry.or_insert_with(|| (resource.clone(), access));
            *strongest = access.min(*strongest);
        }
        enqueue()
    }

    pub fn note_launch(&self, name: &Arc<str>) {
        if let Some(recorded) = lock(&self.open).as_mut() {
            recorded.launches.insert(name.clone());
        }
    }
}

impl RawStream {
    /// Turns a stream that is about to be captured into one that lists its work.
    pub fn into_recorder(mut self, side: Arc<RawStream>) -> Self {
        self.recording = Some(Recording { open: Mutex::new(Some(Recorded::default())), side });
        self
    }

    /// Where a recorder's allocations and snapshots really run.
    #[inline]
    pub fn side(&self) -> Option<&Arc<RawStream>> {
        self.recording.as_ref().map(|recording| &recording.side)
    }

    /// Sets `flag`, after the writes that it stands for were enqueued here. In a recording it counts
    /// for the work that follows, and each replay sets it.
    pub fn note_filled(&self, flag: &Arc<Filled>) {
        match &self.recording {
            None => flag.set(),
            Some(recording) => {
                lock(&recording.open).iter_mut().for_each(|it| it.fills.promise(flag))
            }
        }
    }

    /// Refuses work that would run before the writes that `flag` stands for.
    #[inline]
    pub fn require_filled(&self, flag: &Arc<Filled>) -> Result<()> {
        if flag.is_set() {
            return Ok(());
        }
        let mut open = self.recording.as_ref().map(|recording| lock(&recording.open));
        match open.as_mut().and_then(|open| open.as_mut()) {
            Some(recorded) => recorded.fills.require(flag),
            None => flag.check(),
        }
    }

    /// Refuses all further work, and returns what was touched.
    pub fn close_recording(&self) -> Recorded {
        self.recording
            .as_ref()
            .and_then(|recording| lock(&recording.open).take())
            .unwrap_or_default()
    }
}
