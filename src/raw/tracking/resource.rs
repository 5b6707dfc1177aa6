//! Anything that device work can still be using after Rust has let go of it.

use super::loans::Loans;
use super::uses::{Retired, Uses};
use crate::error::Result;
use crate::raw::context::cleanup::log_cleanup;
use crate::raw::context::guard::Current;
use crate::raw::context::keeper::Keeper;
use crate::raw::context::owner::RawContext;
use crate::raw::pool::block_cache::Block;
use crate::raw::pool::device_pool::Pool;
use crate::raw::release::deferred::{Destroy, HeapMemory, Payload, release_after};
use crate::raw::release::postponed::postpone;
use crate::raw::stream::event::RawEvent;
use crate::raw::stream::queue::Queue;
use crate::sync::{lock, owned};
use crate::sys::bindings::CUdeviceptr;
use crate::sys::fork;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

const NEVER_KEPT: u64 = u64::MAX;

/// What happens when the last reference to a resource goes.
pub(crate) enum Release {
    Nothing,
    /// Memory that goes back to its pool.
    Pooled {
        pool: Arc<Pool>,
        block: Block,
    },
    /// Pinned host memory that goes back to its pool.
    Pinned {
        pool: Arc<Pool>,
        block: Block,
    },
    /// Part of `parent`, which is released after all its parts.
    Part {
        parent: Arc<Resource>,
    },
    /// A call that waits for the whole device, and so is put off until that is idle.
    Deferred {
        what: &'static str,
        destroy: Destroy,
        /// Tells how much memory the call would give back.
        bytes: Box<dyn Fn() -> usize + Send + Sync + RefUnwindSafe + UnwindSafe>,
    },
    /// Ordinary host memory, which is freed after the last use.
    Heap(HeapMemory),
    /// Foreign memory, whose keeper is dropped after the last use.
    Borrowed(Keeper),
}

impl Release {
    pub fn deferred(
        what: &'static str,
        destroy: impl FnOnce(&Current) -> Result<()>
        + Send
        + Sync
        + RefUnwindSafe
        + UnwindSafe
        + 'static,
    ) -> Self {
        Self::Deferred { what, destroy: Box::new(destroy), bytes: Box::new(|| 0) }
    }

    /// Makes a deferred release count towards the bound on the memory that is held back.
    pub fn holding(
        mut self,
        size: impl Fn() -> usize + Send + Sync + RefUnwindSafe + UnwindSafe + 'static,
    ) -> Self {
        if let Self::Deferred { bytes, .. } = &mut self {
            *bytes = Box::new(size);
        }
        self
    }
}

pub(crate) struct Resource {
    /// Whether Rust's borrows fail to show that an access is exclusive.
    pub(in crate::raw) aliased: bool,
    /// Whether the host gets references into it, which only a borrow can keep from the device's work.
    pub is_on_host: bool,
    pub(in crate::raw) state: Mutex<ResourceState>,
    /// See [`Self::keep_id`].
    keep_id: AtomicU64,
    release: Release,
    pub context: Arc<RawContext>,
}

#[derive(Default)]
pub(in crate::raw) struct ResourceState {
    pub uses: Uses,
    pub loans: Loans,
    /// The streams that need it alive. Only the release looks at them.
    kept_for: Option<Box<Uses>>,
    /// The stream that allocated pool memory, if the free should go there too.
    origin: Option<Arc<Queue>>,
}

impl Resource {
    #[inline]
    fn with_uses(context: &Arc<RawContext>, release: Release, uses: Uses) -> Self {
        let state = Mutex::new(ResourceState {
            uses,
            loans: Loans::default(),
            kept_for: None,
            origin: None,
        });
        Self {
            context: context.clone(),
            aliased: false,
            is_on_host: false,
            state,
            keep_id: NEVER_KEPT.into(),
            release,
        }
    }

    pub fn new(context: &Arc<RawContext>, release: Release) -> Arc<Self> {
        Arc::new(Self::with_uses(context, release, Uses::default()))
    }

    /// Memory that the host waits on and then uses. Every use of it records an event.
    pub fn on_host(context: &Arc<RawContext>, release: Release) -> Arc<Self> {
        let mut resource = Self::with_uses(context, release, Uses::default());
        resource.is_on_host = true;
        owned(&mut resource.state).uses.crossed = true;
        Arc::new(resource)
    }

    /// Uninitialised pinned memory of `pool` that nothing is using, and its address.
    pub fn allocate_pinned(pool: &Arc<Pool>, bytes: usize) -> Result<(Arc<Self>, *mut u8)> {
        let block = pool.pinned.allocate(bytes)?;
        let resource = Self::on_host(&pool.context, Release::Pinned { pool: pool.clone(), block });
        Ok((resource, std::ptr::with_exposed_provenance_mut(block.address as usize)))
    }

    /// Takes ownership of adopted memory, once nothing can fail any more. `this` is not yet shared.
    pub fn set_release(this: &mut Arc<Self>, release: Release) {
        Arc::get_mut(this).expect("a new resource has one owner").release = release;
    }

    /// Memory that work on `queue` so far may be writing.
    #[inline]
    pub fn written_on(queue: &Arc<Queue>, release: Release) -> Result<Arc<Self>> {
        Self::with_uses(&queue.context, release, Uses::written_on(queue)).shared_from(queue)
    }

    /// New memory of `pool`, and its address. Allocation counts as a write on `queue`.
    #[inline]
    pub fn allocate(
        pool: &Arc<Pool>,
        queue: &Arc<Queue>,
        bytes: usize,
    ) -> Result<(Arc<Self>, CUdeviceptr)> {
        let block = pool.allocate(queue, bytes)?;
        let release = Release::Pooled { pool: pool.clone(), block };
        let mut resource = Self::with_uses(&queue.context, release, Uses::written_on(queue));
        owned(&mut resource.state).origin = (!pool.is_setup(queue)).then(|| queue.clone());
        Ok((resource.shared_from(queue)?, block.address))
    }

    #[inline]
    fn shared_from(mut self, queue: &Queue) -> Result<Arc<Self>> {
        // Later, the stream's owner may be capturing it.
        if queue.is_foreign() {
            owned(&mut self.state).uses.fences(true)?;
        }
        Ok(Arc::new(self))
    }

    /// A global variable of `module`. Every lookup shares it.
    pub fn global_of(module: &Arc<Self>) -> Arc<Self> {
        let release = Release::Part { parent: module.clone() };
        let mut resource = Self::with_uses(&module.context, release, Uses::default());
        resource.aliased = true;
        Arc::new(resource)
    }

    /// Makes the release wait for `event`, or without one for the tail that `queue` has then.
    pub(in crate::raw) fn keep_for(
        &self,
        queue: &Arc<Queue>,
        event: Option<&Arc<RawEvent>>,
        retired: &mut Retired,
    ) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let mut state = lock(&self.state);
        let kept_for = state.kept_for.get_or_insert_with(|| {
            self.keep_id.store(NEXT_ID.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
            Box::default()
        });
        kept_for.add_read(queue, event, retired);
    }

    /// A number that is not 0, and once the resource has been kept is its own for good.
    #[inline]
    pub(in crate::raw) fn keep_id(&self) -> u64 {
        self.keep_id.load(Ordering::Relaxed)
    }

    /// Forgets all uses, so that the next stream gets it without events. They must have finished.
    pub fn settle(&self) {
        let _finished = std::mem::take(&mut lock(&self.state).uses);
    }

    /// For memory that may outlive every promise about a borrowed stream: its release uses none.
    #[cfg(feature = "dlpack")]
    pub fn outlive_borrowed_streams(&self) {
        let _origin = lock(&self.state).origin.take_if(|origin| !origin.keeps_its_stream());
        if let Release::Part { parent } = &self.release {
            parent.outlive_borrowed_streams();
        }
    }

    /// Replaces `this` with one piece and returns another, tracked apart. If a graph or a plan
    /// also holds `this`, it may touch both pieces, so they go on sharing it.
    pub fn split(this: &mut Arc<Self>) -> Arc<Self> {
        let Some(whole) = Arc::get_mut(this).filter(|whole| !whole.aliased) else {
            return this.clone();
        };
        let uses = owned(&mut whole.state).uses.clone();
        let parent = match &this.release {
            Release::Part { parent } => parent.clone(),
            _ => this.clone(),
        };
        let piece = |uses| {
            Arc::new(Self::with_uses(
                &parent.context,
                Release::Part { parent: parent.clone() },
                uses,
            ))
        };
        if Arc::ptr_eq(&parent, this) {
            *this = piece(uses.clone());
        }
        piece(uses)
    }

    /// Blocks until the host may read, or with `writes` also write, the memory.
    pub fn wait_on_host(&self, writes: bool) -> Result<()> {
        fork::check()?;
        let fences = lock(&self.state).uses.fences(writes)?;
        fences.iter().try_for_each(|fence| fence.event.synchronize())
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        let take = || Self {
            state: std::mem::take(owned(&mut self.state)).into(),
            keep_id: NEVER_KEPT.into(),
            release: std::mem::replace(&mut self.release, Release::Nothing),
            context: self.context.clone(),
            ..*self
        };
        if fork::in_child() || postpone(take) {
            return;
        }
        let ResourceState { uses, origin, kept_for, .. } = owned(&mut self.state);
        if let Some(kept_for) = kept_for {
            uses.inherit(kept_for);
        }
        let (what, payload) = match std::mem::replace(&mut self.release, Release::Nothing) {
            Release::Nothing => return,
            Release::Pooled { pool, block } => {
                return log_cleanup("device memory", pool.free(block, origin.as_ref(), uses));
            }
            Release::Pinned { pool, block } => {
                let freed = uses.fences(true).map(|fences| pool.pinned.free(block, fences));
                return log_cleanup("pinned memory", freed);
            }
            Release::Part { parent } => {
                lock(&parent.state).uses.inherit(uses);
                return;
            }
            Release::Deferred { what, destroy, bytes } => {
                let payload = Payload::Handle { destroy, bytes: bytes() };
                return release_after(&self.context, what, payload, uses.fences(true));
            }
            Release::Heap(memory) => ("the sources of uploads", Payload::heap(memory)),
            Release::Borrowed(keeper) => ("foreign memory", Payload::Keeper(keeper)),
        };
        release_after(&self.context, what, payload, uses.fences(true));
        self.context.releases().inspect(|releases| releases.sweep(None));
    }
}
