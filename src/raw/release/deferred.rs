//! Releases that cannot be put in a stream's order, and so wait on the host for their last use.
//! If that cannot be established, the handle is leaked.

use super::pending::{PendingRelease, StreamKey};
use crate::error::Result;
use crate::raw::context::cleanup::log_cleanup;
use crate::raw::context::guard::Current;
use crate::raw::context::keeper::Keeper;
use crate::raw::context::owner::RawContext;
use crate::raw::stream::event::Fences;
use crate::raw::tracking::waiting::log_if_long;
use std::mem::ManuallyDrop;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// Destroys a handle. The context is current and the last use has finished.
pub(crate) type Destroy =
    Box<dyn FnOnce(&Current) -> Result<()> + Send + Sync + RefUnwindSafe + UnwindSafe>;

/// Ordinary host memory, which a drop frees.
pub(crate) type HeapMemory = Arc<dyn Send + Sync + RefUnwindSafe + UnwindSafe>;

pub(in crate::raw) enum Payload {
    /// Memory of the pool or the heap, whose free waits for nothing.
    Block(Destroy),
    /// A handle whose release waits for the whole device, and the memory that it holds.
    Handle { destroy: Destroy, bytes: usize },
    /// Someone else's, whose `Drop` may do anything.
    Keeper(Keeper),
}

impl Payload {
    pub fn heap(memory: HeapMemory) -> Self {
        Self::Block(Box::new(move |_| {
            drop(memory);
            Ok(())
        }))
    }
}

struct Deferred {
    what: &'static str,
    payload: ManuallyDrop<Payload>,
    /// Those not yet seen to be done.
    fences: Result<Fences>,
    context: Arc<RawContext>,
}

/// Releases `payload` once `fences` are done: now, or in a later call. Unless the context has ended,
/// it waits for nothing.
pub(in crate::raw) fn release_after(
    context: &Arc<RawContext>,
    what: &'static str,
    payload: Payload,
    fences: Result<Fences>,
) {
    let handle_bytes = if let Payload::Handle { bytes, .. } = payload { Some(bytes) } else { None };
    let payload = ManuallyDrop::new(payload);
    let item = Box::new(Deferred { what, payload, fences, context: context.clone() });
    match (context.releases(), handle_bytes) {
        (Some(releases), Some(bytes)) => releases.backlog.add(item, bytes),
        (Some(releases), None) => releases.admit(item),
        (None, _) => item.release(),
    }
}

impl PendingRelease for Deferred {
    fn pending_on(&mut self) -> Option<StreamKey> {
        loop {
            let fences = self.fences.as_mut().ok()?;
            let fence = fences.last()?;
            match fence.event.is_done() {
                Ok(false) => return Some(fence.row),
                Ok(true) => drop(fences.pop()),
                Err(error) => self.fences = Err(error),
            }
        }
    }

    fn release_or_return(mut self: Box<Self>) -> Option<Box<dyn PendingRelease>> {
        if matches!(*self.payload, Payload::Block(_)) {
            self.release();
            return None;
        }
        self.wait();
        let context = self.context.clone();
        let Some(permit) = context.gate.try_enter() else { return Some(self) };
        // A keeper's `Drop` is the user's code, which may want to record.
        let _permit = matches!(*self.payload, Payload::Handle { .. }).then_some(permit);
        self.release();
        None
    }

    fn release(mut self: Box<Self>) {
        self.wait();
        let Self { what, payload, fences, context } = *self;
        // A keeper's `Drop` may free the memory, and so needs the context too.
        let release = |current: &Current| match ManuallyDrop::into_inner(payload) {
            Payload::Block(destroy) | Payload::Handle { destroy, .. } => destroy(current),
            Payload::Keeper(_keeper) => Ok(()),
        };
        let released = || fences.and_then(|_| context.enter(release));
        log_cleanup(what, log_if_long(format_args!("release {what}"), released));
    }
}

impl Deferred {
    fn wait(&mut self) {
        let Ok(fences) = &mut self.fences else { return };
        let wait = || fences.drain(..).try_for_each(|fence| fence.event.synchronize());
        if let Err(error) = log_if_long(format_args!("release {}", self.what), wait) {
            self.fences = Err(error);
        }
    }
}
