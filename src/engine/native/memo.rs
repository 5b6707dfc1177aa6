//! Remembers the outcomes of searches for designs, which are most of the time that scheduling takes.

use crate::sync::lock;
use lru::LruCache;
use std::hash::Hash;
use std::num::NonZero;
use std::sync::{LazyLock, Mutex};

const CAPACITY: NonZero<usize> = NonZero::new(1024).unwrap();

pub(super) struct Memo<K, V>(LazyLock<Mutex<LruCache<K, V>>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub const fn new() -> Self {
        Self(LazyLock::new(|| Mutex::new(LruCache::new(CAPACITY))))
    }

    /// `search` runs with no lock held, so that threads plan side by side.
    pub fn get_or(&self, key: K, search: impl FnOnce() -> V) -> V {
        let known = lock(&self.0).get(&key).cloned();
        known.unwrap_or_else(|| {
            let found = search();
            lock(&self.0).put(key, found.clone());
            found
        })
    }
}
