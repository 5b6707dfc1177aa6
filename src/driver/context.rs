//! A context, shared by every handle made in it.

use super::{Device, Limits, Stream};
use crate::error::{Result, ensure};
use crate::raw::{ContextOwner, Graveyard, Keeper, Party, RawContext, RawStream, StreamOwner, cu};
use crate::sync::lock;
use crate::sys::fork;
use std::any::Any;
use std::collections::HashMap;
use std::ffi::c_void;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

const POOLED_STREAMS: usize = 32;

/// Every live context by id, so that two lookups of one context share their state.
static LIVE: Mutex<Vec<(u64, Weak<Shared>)>> = Mutex::new(Vec::new());

/// A CUDA context. Clones are cheap and refer to the same one.
///
/// No call in this crate depends on, or changes, the thread's current context.
///
/// ```no_run
/// let context = cuguard::Context::primary(0)?;
/// println!("running on {}", context.device().name()?);
/// let stream = context.new_stream()?;
/// # Ok::<(), cuguard::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(pub(super) Arc<Shared>);

// Fields drop in order: caches, then what they left in the graveyard, then the context.
pub(super) struct Shared {
    pub attachments: Mutex<HashMap<u64, Arc<dyn Any + Send + Sync>>>,
    pooled_streams: [OnceLock<Arc<RawStream>>; POOLED_STREAMS],
    next_pooled: AtomicUsize,
    default_stream: OnceLock<Arc<RawStream>>,
    graveyard: Arc<Graveyard>,
    limits: Limits,
    raw: Arc<RawContext>,
}

impl Context {
    /// The primary context of a device, which PyTorch, CuPy and the runtime API also use.
    pub fn primary(ordinal: usize) -> Result<Self> {
        Self::share(RawContext::primary(Device::get(ordinal)?.handle)?, None)
    }

    /// A new context of its own on a device. Most programs want [`Context::primary`].
    pub fn create(ordinal: usize) -> Result<Self> {
        Self::share(RawContext::create(Device::get(ordinal)?.handle)?, None)
    }

    /// Uses someone else's `CUcontext`, and holds `owner` for as long as it does.
    ///
    /// # Safety
    /// `handle` must be a context that stays valid, and is not reset, until `owner` is dropped.
    pub unsafe fn from_raw_borrowed(
        handle: *mut c_void,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        // SAFETY: passed on to the caller.
        Self::share(unsafe { borrow(handle, Keeper::new(owner)) }?, None)
    }

    /// Takes over a `CUcontext` and destroys it after its last use. On error it stays yours.
    ///
    /// # Safety
    /// `handle` must come from `cuCtxCreate`, and nobody else may destroy it.
    pub unsafe fn from_raw_owned(handle: *mut c_void) -> Result<Self> {
        // SAFETY: passed on to the caller.
        Self::share(unsafe { borrow(handle, Keeper::new(())) }?, Some(ContextOwner::Created))
    }

    fn share(mut raw: RawContext, takeover: Option<ContextOwner>) -> Result<Self> {
        let limits = Limits::of(Device { handle: raw.device })?;
        if let Some(owner) = takeover {
            raw.owner = owner;
        }
        let mut live = lock(&LIVE);
        live.retain(|(_, shared)| shared.strong_count() > 0);
        if let Some(shared) =
            live.iter().filter(|(id, _)| *id == raw.id).find_map(|(_, shared)| shared.upgrade())
        {
            drop(live);
            shared.raw.absorb(raw);
            return Ok(Self(shared));
        }
        let graveyard = Arc::default();
        raw.graveyard = Arc::downgrade(&graveyard).into();
        let shared = Arc::new(Shared {
            attachments: Mutex::default(),
            pooled_streams: Default::default(),
            next_pooled: AtomicUsize::new(0),
            default_stream: OnceLock::new(),
            graveyard,
            limits,
            raw: Arc::new(raw),
        });
        live.push((shared.raw.id, Arc::downgrade(&shared)));
        Ok(Self(shared))
    }

    /// The `CUcontext`, valid while `self` is.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw().handle.0.cast()
    }

    /// The driver's id for the context, which is never reused. Errors name contexts by it.
    pub fn id(&self) -> u64 {
        self.raw().id
    }

    /// The device that the context is on.
    pub fn device(&self) -> Device {
        Device { handle: self.raw().device }
    }

    /// Runs `work` with this context current, for your own calls to cuBLAS, NCCL or the driver.
    ///
    /// Afterwards the thread's context is what it was, even if `work` changed it or panicked.
    pub fn with_current<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        self.raw().enter_plainly(|_| Ok(work()))
    }

    /// Waits for all work in the context, the application's included.
    ///
    /// It first waits for other threads' [recordings](Self::record) to end. It does invalidate a
    /// capture that the application has open, so libraries should prefer [`Stream::synchronize`].
    pub fn synchronize(&self) -> Result<()> {
        let pass = self.raw().gate.enter(Party::Disruptive, "synchronise a context")?;
        // SAFETY: the call takes no arguments.
        self.raw().enter(|current| unsafe { cu!(current.cuCtxSynchronize()) })?;
        drop(pass);
        self.release_finished();
        Ok(())
    }

    /// A new stream, which does not synchronise with the default stream.
    pub fn new_stream(&self) -> Result<Stream> {
        self.new_stream_with_priority(0)
    }

    /// A new stream of this priority. Lower numbers run first, and numbers outside
    /// [`stream_priorities`](Self::stream_priorities) are clamped to it.
    pub fn new_stream_with_priority(&self, priority: i32) -> Result<Stream> {
        Ok(Stream::new(self, Arc::new(RawStream::create(self.raw(), priority)?)))
    }

    /// The priorities that streams can have, most urgent first.
    pub fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: both outputs are locals.
        self.raw().enter(|current| unsafe {
            cu!(current.cuCtxGetStreamPriorityRange(&mut least, &mut greatest))
        })?;
        Ok(greatest..=least)
    }

    /// The next of this context's 32 shared streams. It is cheaper than making a stream for a short
    /// task, but other tasks may be using the same one.
    pub fn pooled_stream(&self) -> Result<Stream> {
        fork::check()?;
        let slot = &self.0.pooled_streams
            [self.0.next_pooled.fetch_add(1, Ordering::Relaxed) % POOLED_STREAMS];
        if slot.get().is_none() {
            // Losing a race only wastes a stream.
            let _ = slot.set(Arc::new(RawStream::create(self.raw(), 0)?));
        }
        Ok(Stream::new(self, slot.wait().clone()))
    }

    /// The legacy default stream, which PyTorch and CuPy use unless told otherwise.
    pub fn default_stream(&self) -> Stream {
        let raw = self.0.default_stream.get_or_init(|| {
            let (handle, owner) = (
                std::ptr::without_provenance_mut(Stream::LEGACY),
                StreamOwner::Borrowed { _keeper: Keeper::new(()) },
            );
            // SAFETY: every context has this stream for as long as it lives.
            Arc::new(unsafe { RawStream::adopt(self.raw(), handle, owner) })
        });
        Stream::new(self, raw.clone())
    }

    #[inline]
    pub(crate) fn raw(&self) -> &Arc<RawContext> {
        &self.0.raw
    }

    #[inline]
    pub(crate) fn limits(&self) -> &Limits {
        &self.0.limits
    }

    pub(crate) fn graveyard(&self) -> &Graveyard {
        &self.0.graveyard
    }

    /// Releases the dropped modules, plans, pinned buffers and adopted memory whose last use has
    /// finished. Synchronising and downloading do this too; call it if only others synchronise.
    pub fn release_finished(&self) {
        self.graveyard().collect();
    }

    /// Every live context on this device, this one included.
    pub(crate) fn neighbours(&self) -> Vec<Self> {
        let mut all: Vec<_> =
            lock(&LIVE).iter().filter_map(|(_, shared)| shared.upgrade()).map(Self).collect();
        all.retain(|context| context.device() == self.device());
        all
    }
}

/// # Safety
/// `handle` must be null, or stay valid while `keeper` lives.
unsafe fn borrow(handle: *mut c_void, keeper: Keeper) -> Result<RawContext> {
    ensure!(!handle.is_null(), "cannot adopt a null context");
    // SAFETY: passed on to the caller.
    unsafe { RawContext::adopt(handle.cast(), ContextOwner::Borrowed { keeper }) }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Context {}

impl std::hash::Hash for Context {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("id", &self.id())
            .field("device", &self.raw().device)
            .finish()
    }
}
