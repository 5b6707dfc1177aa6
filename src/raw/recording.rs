//! While a graph is recorded nothing runs, so work is not ordered but listed: each replay claims
//! what the recording touched, like any other operation.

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

    /// Refuses all further work, and returns what was touched.
    pub fn close_recording(&self) -> Recorded {
        self.recording
            .as_ref()
            .and_then(|recording| lock(&recording.open).take())
            .unwrap_or_default()
    }
}
