//! Caches that keep no context alive: the context holds the value, and the cache only points at it.

use super::Context;
use super::context::Shared;
use crate::error::Result;
use crate::sync::{lock, read, write};
use crate::sys::fork;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, RwLock, Weak};

/// A value that lives until this or its context is dropped. It must not hold a [`Context`].
pub(crate) struct Attachment<T> {
    context: Weak<Shared>,
    key: u64,
    value: Weak<T>,
}

impl<T: Send + Sync + 'static> Attachment<T> {
    pub fn new(context: &Context, value: &Arc<T>) -> Self {
        static NEXT_KEY: AtomicU64 = AtomicU64::new(0);
        let key = NEXT_KEY.fetch_add(1, Ordering::Relaxed);
        lock(&context.0.attachments).insert(key, value.clone());
        Self { context: Arc::downgrade(&context.0), key, value: Arc::downgrade(value) }
    }

    pub fn get(&self, context: &Context) -> Option<Arc<T>> {
        (self.context.as_ptr() == Arc::as_ptr(&context.0)).then(|| self.value.upgrade())?
    }

    pub fn is_live(&self) -> bool {
        self.context.strong_count() > 0
    }
}

impl<T> Drop for Attachment<T> {
    fn drop(&mut self) {
        if let Some(context) = self.context.upgrade().filter(|_| !fork::in_child()) {
            let value = lock(&context.attachments).remove(&self.key);
            drop(value);
        }
    }
}

/// One lazily made value for each context, usable from a `static`.
pub(crate) struct PerContext<T>(RwLock<Vec<Attachment<Lazy<T>>>>);

struct Lazy<T> {
    value: OnceLock<Arc<T>>,
    making: Mutex<()>,
}

impl<T: Send + Sync + 'static> PerContext<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(Vec::new()))
    }

    /// The value, if it has been made.
    pub fn find(&self, context: &Context) -> Result<Option<Arc<T>>> {
        fork::check()?;
        let lazy = read(&self.0).iter().find_map(|entry| entry.get(context));
        Ok(lazy.and_then(|lazy| lazy.value.get().cloned()))
    }

    /// `make` succeeds once for each context, however threads race. It runs under a lock.
    pub fn get(&self, context: &Context, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some(value) = self.find(context)? {
            return Ok(value);
        }
        let mut all = write(&self.0);
        all.retain(Attachment::is_live);
        let lazy = all.iter().find_map(|entry| entry.get(context)).unwrap_or_else(|| {
            let lazy = Arc::new(Lazy { value: OnceLock::new(), making: Mutex::new(()) });
            all.push(Attachment::new(context, &lazy));
            lazy
        });
        drop(all);
        let _making = lock(&lazy.making);
        if lazy.value.get().is_none() {
            let _ = lazy.value.set(Arc::new(make()?));
        }
        Ok(lazy.value.wait().clone())
    }
}
