//! Anything that device work can still be using after Rust has let go of it.

use super::submit::Borrower;
use super::uses::Uses;
use super::{Current, Keeper, RawContext, RawEvent, RawStream, cu, graveyard, log_release};
use crate::error::Result;
use crate::sync::{lock, owned};
use crate::sys::bindings::CUdeviceptr;
use crate::sys::fork;
use smallvec::SmallVec;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};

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
    release: Release,
}

#[derive(Default)]
pub(super) struct State {
    pub uses: Uses,
    /// Who has it on loan; see [`RawStream::lend`].
    pub borrowers: SmallVec<[Borrower; 1]>,
}

impl Resource {
    fn with_uses(context: &Arc<RawContext>, release: Release, uses: Uses) -> Self {
        let state = Mutex::new(State { uses, borrowers: SmallVec::new() });
        Self { context: context.clone(), aliased: false, state, release }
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
        Arc::new(resource)
    }

    /// Makes every use record an event, for memory that the host will wait on.
    pub fn share_with_host(&self) {
        lock(&self.state).uses.crossed = true;
    }

    /// Forgets all uses, so that the next stream gets it without events. They must have finished.
    pub fn settle(&self) {
        let finished = std::mem::take(&mut lock(&self.state).uses);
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
        let events = fences(&mut lock(&self.state).uses, writes)?;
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
                log_release("device memory", self.free_pooled(address, &home))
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
