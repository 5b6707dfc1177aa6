//! Anything that device work can still be using after Rust has let go of it.

use super::loan::Borrower;
use super::uses::{Retired, Uses};
use super::{Current, Keeper, RawContext, RawEvent, RawStream, cu, graveyard, log_cleanup};
use crate::error::Result;
use crate::sync::{lock, owned};
use crate::sys::bindings::CUdeviceptr;
use crate::sys::fork;
use smallvec::SmallVec;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

/// Destroys a handle. The context is current and the last use has finished.
pub(crate) type Destroy =
    Box<dyn FnOnce(&Current) -> Result<()> + Send + Sync + RefUnwindSafe + UnwindSafe>;

/// What happens when the last reference to a resource goes.
pub(crate) enum Release {
    Nothing,
    /// Pool memory, freed in stream order on the stream that allocated it.
    Pooled {
        address: CUdeviceptr,
        home: Arc<RawStream>,
    },
    /// Part of `parent`, which is released after all its parts.
    Part {
        parent: Arc<Resource>,
    },
    /// A call that blocks the device or could break a capture, and so waits in the graveyard.
    Deferred {
        what: &'static str,
        destroy: Destroy,
    },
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
        Self::Deferred { what, destroy: Box::new(destroy) }
    }
}

pub(crate) struct Resource {
    pub context: Arc<RawContext>,
    /// Whether Rust's borrows fail to show that an access is exclusive.
    pub(super) aliased: bool,
    pub(super) state: Mutex<State>,
    /// The address of the one stream that may use it without the lock, or 0. It changes only under
    /// the lock, and `state` keeps that stream alive.
    home: AtomicUsize,
    /// A stream that has this token is among the users. It changes before any can be forgotten.
    keep_token: AtomicU64,
    release: Release,
}

#[derive(Default)]
pub(super) struct State {
    pub uses: Uses,
    pub always_locks: bool,
    /// Who has it on loan; see [`RawStream::lend`].
    pub borrowers: SmallVec<[Borrower; 1]>,
}

impl Resource {
    fn with_uses(context: &Arc<RawContext>, release: Release, uses: Uses) -> Self {
        let state = Mutex::new(State { uses, ..State::default() });
        Self {
            context: context.clone(),
            aliased: false,
            state,
            home: 0.into(),
            keep_token: u64::MAX.into(),
            release,
        }
    }

    pub fn new(context: &Arc<RawContext>, release: Release) -> Arc<Self> {
        Arc::new(Self::with_uses(context, release, Uses::default()))
    }

    /// Takes ownership of adopted memory, once nothing can fail any more. `this` is not yet shared.
    pub fn set_release(this: &mut Arc<Self>, release: Release) {
        Arc::get_mut(this).expect("a new resource has one owner").release = release;
    }

    /// Memory that work on `stream` so far may be writing. Allocation counts as a write.
    #[inline]
    pub fn written_on(stream: &Arc<RawStream>, release: Release) -> Result<Arc<Self>> {
        let mut resource = Self::with_uses(&stream.context, release, Uses::written_on(stream));
        if stream.is_foreign() {
            let uses = &mut owned(&mut resource.state).uses;
            uses.crossed = true;
            uses.conflicts(true).try_for_each(|write| write.fence().map(drop))?;
        } else {
            resource.set_home(Some(stream));
        }
        Ok(Arc::new(resource))
    }

    /// A global variable of `module`. Every lookup shares it.
    pub fn global_of(module: &Arc<Self>) -> Arc<Self> {
        let mut resource = Self::with_uses(
            &module.context,
            Release::Part { parent: module.clone() },
            Uses::default(),
        );
        resource.aliased = true;
        resource.always_lock();
        Arc::new(resource)
    }

    /// For a resource that will be written with no exclusive borrow: by a graph, through a shared
    /// plan, or under another name. The caller has it borrowed, or has just made it.
    pub fn always_lock(&self) {
        self.lock_away_from_home().always_locks = true;
    }

    pub(super) fn lock_away_from_home(&self) -> MutexGuard<'_, State> {
        let state = lock(&self.state);
        self.set_home(None);
        state
    }

    #[inline]
    pub(super) fn set_home(&self, stream: Option<&Arc<RawStream>>) {
        self.home.store(stream.map_or(0, |stream| Arc::as_ptr(stream).addr()), Ordering::Release);
    }

    #[inline]
    pub(super) fn is_at_home_on(&self, stream: &Arc<RawStream>) -> bool {
        self.home.load(Ordering::Acquire) == Arc::as_ptr(stream).addr()
    }

    #[inline]
    pub(super) fn is_kept_by(&self, stream: &RawStream) -> bool {
        let token = self.keep_token.load(Ordering::Acquire);
        stream.kept_slot(token).load(Ordering::Acquire) == token
    }

    /// Makes the release wait for `event`, or without one for the tail that `stream` has then.
    pub(super) fn keep_for(
        &self,
        stream: &Arc<RawStream>,
        event: Option<&Arc<RawEvent>>,
        retired: &mut Retired,
    ) {
        static NEXT_TOKEN: AtomicU64 = AtomicU64::new(1);
        let uses = &mut lock(&self.state).uses;
        // Only a new user can make room by forgetting others.
        if !uses.is_read_on(stream) {
            self.keep_token.store(NEXT_TOKEN.fetch_add(1, Ordering::Relaxed), Ordering::Release);
        }
        uses.add_read(stream, event, retired);
        let token = self.keep_token.load(Ordering::Acquire);
        stream.kept_slot(token).store(token, Ordering::Release);
    }

    /// Makes every use record an event, for memory that the host will wait on.
    pub fn share_with_host(&self) {
        lock(&self.state).uses.crossed = true;
    }

    /// Forgets all uses, so that the next stream gets it without events. They must have finished.
    pub fn settle(&self) {
        let finished = std::mem::take(&mut self.lock_away_from_home().uses);
        drop(finished);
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
        let events = fences(&mut self.lock_away_from_home().uses, writes)?;
        events.iter().try_for_each(|event| event.synchronize())
    }

    fn free_pooled(&mut self, address: CUdeviceptr, home: &Arc<RawStream>) -> Result<()> {
        let (context, uses) = (&self.context, &mut owned(&mut self.state).uses);
        context.enter(|current| {
            // A free would become part of the owner's capture, so it goes on a stream of its own.
            let spare = (home.is_foreign() && home.is_capturing(current)?)
                .then(|| RawStream::create(context, 0).map(Arc::new))
                .transpose()?;
            let stream = spare.as_ref().unwrap_or(home);
            uses.conflicts(true).try_for_each(|used| used.precede(stream, current))?;
            // SAFETY: the address is ours, and the stream now follows every use of it.
            unsafe { cu!(current.cuMemFreeAsync(address, stream.handle.0)) }
        })
    }
}

pub(super) type Fences = SmallVec<[Arc<RawEvent>; 2]>;

fn fences(uses: &mut Uses, writes: bool) -> Result<Fences> {
    uses.conflicts(writes).map(|used| used.fence().cloned()).collect()
}

impl Drop for Resource {
    fn drop(&mut self) {
        if fork::in_child() {
            return;
        }
        match std::mem::replace(&mut self.release, Release::Nothing) {
            Release::Nothing => {}
            Release::Pooled { address, home } => {
                log_cleanup("device memory", self.free_pooled(address, &home))
            }
            Release::Part { parent } => {
                lock(&parent.state).uses.inherit(&mut owned(&mut self.state).uses)
            }
            release => graveyard::bury(
                &self.context,
                release,
                fences(&mut owned(&mut self.state).uses, true),
            ),
        }
    }
}
