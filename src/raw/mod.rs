//! The mechanisms under the public types: the context guard, handle owners, use tracking and
//! deferred release.
//!
//! Owners here refer only to a [`RawContext`], never to what a context caches, so nothing that a
//! context holds can keep it alive.

mod context;
mod event;
pub(crate) mod fault;
mod filled;
mod gate;
mod graveyard;
mod guard;
mod loan;
mod pool;
mod recording;
mod resource;
mod stream;
mod submit;
mod uses;

pub(crate) use context::{ContextOwner, RawContext};
pub(crate) use event::RawEvent;
pub(crate) use filled::Filled;
pub(crate) use gate::Party;
pub(crate) use graveyard::Graveyard;
pub(crate) use guard::{Callee, Current, cu, global};
pub(crate) use loan::LoanTo;
pub(crate) use recording::Recorded;
pub(crate) use resource::{Release, Resource};
pub(crate) use stream::{RawStream, StreamOwner};
pub(crate) use submit::{Access, Claim, Claims};

use crate::error::{Error, ErrorKind, Result};
use crate::sys::bindings::CUDA_ERROR_DEINITIALIZED;

/// A CUDA handle or address, which any thread may use under the right context.
#[derive(Debug)]
pub(crate) struct Handle<T>(pub *mut T);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

// SAFETY: the pointer is opaque here. Owners lock whatever CUDA does not make thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// Whatever keeps an adopted handle valid. It is only ever dropped.
pub(crate) struct Keeper(Option<Box<dyn Send>>);

// SAFETY: nothing can be reached through a shared reference.
unsafe impl Sync for Keeper {}
impl std::panic::RefUnwindSafe for Keeper {}
impl std::panic::UnwindSafe for Keeper {}

impl Keeper {
    pub fn new<T: Send + 'static>(owner: T) -> Self {
        Self(if std::mem::needs_drop::<T>() { Some(Box::new(owner)) } else { None })
    }

    fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if crate::sys::fork::in_child() {
            std::mem::forget(self.0.take());
        } else if let Some(owner) = self.0.take() {
            // Other wrappers bind their own context as they drop a handle.
            guard::preserving(|| drop(owner));
        }
    }
}

/// Reports a failure that a `Drop` cannot return. At exit and after a fork, failing is normal.
#[inline]
pub(crate) fn log_cleanup(what: &str, result: Result<()>) {
    if let Err(error) = result {
        log_failure(what, &error);
    }
}

#[cold]
fn log_failure(what: &str, error: &Error) {
    if error.kind() != ErrorKind::Forked && !error.is_driver_code(CUDA_ERROR_DEINITIALIZED as _) {
        log::error!("cannot release {what}: {error}");
    }
}
