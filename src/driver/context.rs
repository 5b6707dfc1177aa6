//! A context, shared by every handle made in it.

use super::{Device, Limits};
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::raw::{
    Activity, ContextOwner, Keeper, Pool, RawContext, RawStream, ReleaseQueue, StreamKey, Unfenced,
    log_if_long, postpone,
};
use crate::sync::lock;
use crate::sys::fork;
use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock, Weak};

pub(super) const POOLED_STREAMS: usize = 32;

/// Every live context by id, so that two lookups of one context share their state.
static LIVE: Mutex<Vec<(u64, Weak<ContextState>)>> = Mutex::new(Vec::new());

/// A CUDA context. Clones are cheap and refer to the same one.
///
/// No call in this crate depends on, or changes, the thread's current context.
///
/// ```
/// # cuguard_doctest::start!();
/// let context = cuguard::Context::primary(0)?;
/// println!("running on {}", context.device().name()?);
/// let stream = context.new_stream()?;
/// # Ok::<(), cuguard::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(pub(super) Arc<ContextState>);

// Fields drop in order: caches, then what they left in the release queue, then the context.
pub(super) struct ContextState {
    pub attachments: Mutex<HashMap<u64, Arc<dyn Any + Send + Sync>>>,
    /// The crate's own kernels that were last asked for, oldest first.
    recent_kernels: Mutex<VecDeque<Arc<dyn Any + Send + Sync>>>,
    pub pooled_streams: [OnceLock<Arc<RawStream>>; POOLED_STREAMS],
    pub next_pooled: AtomicUsize,
    pub default_stream: OnceLock<Arc<RawStream>>,
    pub setup_stream: OnceLock<Arc<RawStream>>,
    unfenced: Arc<Unfenced>,
    releases: Arc<ReleaseQueue>,
    pool: Arc<Pool>,
    limits: Limits,
    raw: Arc<RawContext>,
}

impl Drop for ContextState {
    fn drop(&mut self) {
        postpone(|| (self.unfenced.clone(), self.releases.clone(), self.pool.clone()));
    }
}

impl Context {
    /// The primary context of a device, which PyTorch, CuPy and the runtime API also use.
    ///
    /// # Errors
    /// It fails as [`Device::get`] does if there is no usable driver or no such device, and with
    /// `ErrorKind::OutOfMemory` if the device has no room for a context.
    pub fn primary(ordinal: usize) -> Result<Self> {
        let device = Device::get(ordinal)?;
        Self::share(
            retry_after_reclaiming(device, None, || RawContext::primary(device.handle))?,
            None,
        )
    }

    /// A new context of its own on a device. Most programs want [`Context::primary`].
    ///
    /// # Errors
    /// It fails as [`Device::get`] does if there is no usable driver or no such device, and with
    /// `ErrorKind::OutOfMemory` if the device has no room for a context.
    pub fn create(ordinal: usize) -> Result<Self> {
        let device = Device::get(ordinal)?;
        Self::share(
            retry_after_reclaiming(device, None, || RawContext::create(device.handle))?,
            None,
        )
    }

    /// Uses someone else's `CUcontext`. `owner` is any value that keeps that context alive, and the
    /// crate holds it for as long as it uses the context.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if `handle` is null, and as [`Device::count`] does if
    /// the driver cannot be started.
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

    /// Takes over a `CUcontext` and destroys it after its last use.
    ///
    /// # Errors
    /// It fails as [`from_raw_borrowed`](Self::from_raw_borrowed) does, and the context then stays
    /// yours.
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
        let raw = Arc::new(raw);
        let pool = Pool::new(&raw, limits.total_memory, limits.has_pools);
        let shared = Arc::new(ContextState {
            attachments: Mutex::default(),
            recent_kernels: Mutex::default(),
            pooled_streams: Default::default(),
            next_pooled: AtomicUsize::new(0),
            default_stream: OnceLock::new(),
            setup_stream: OnceLock::new(),
            unfenced: Unfenced::new(&raw),
            releases: pool.new_release_queue(limits.total_memory),
            pool,
            limits,
            raw,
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
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn with_current<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        self.raw().enter_plainly(|_| Ok(work()))
    }

    /// Waits for all work in the context, the application's included.
    ///
    /// It first waits for other threads' [recordings](Self::record) to end. It does invalidate a
    /// capture that the application has open, so libraries should prefer
    /// [`Stream::synchronize`](crate::Stream::synchronize).
    ///
    /// # Errors
    /// It fails with `ErrorKind::Capture` if this thread is recording a graph, or after it has waited 30
    /// seconds for another thread's recording in this context.
    pub fn synchronize(&self) -> Result<()> {
        let permit = self.raw().gate.enter(Activity::Disruptive, "synchronise a context")?;
        let finished = self.0.unfenced.synchronize_context()?;
        drop((permit, finished));
        self.release_finished();
        self.pool().apply_retention();
        Ok(())
    }

    #[inline]
    pub(crate) fn raw(&self) -> &Arc<RawContext> {
        &self.0.raw
    }

    #[inline]
    pub(crate) fn limits(&self) -> &Limits {
        &self.0.limits
    }

    #[inline]
    pub(crate) fn pool(&self) -> &Arc<Pool> {
        &self.0.pool
    }

    pub(crate) fn releases(&self) -> &ReleaseQueue {
        &self.0.releases
    }

    #[cfg(feature = "dlpack")]
    pub(crate) fn unfenced(&self) -> &Arc<Unfenced> {
        &self.0.unfenced
    }

    /// Releases the dropped modules, plans, pinned buffers and adopted memory whose last use has
    /// finished. Synchronising or downloading on a stream does this too if the context's streams are
    /// then idle; call it if only others synchronise.
    ///
    /// CUDA makes most of these releases wait for the whole device, and so may this call.
    pub fn release_finished(&self) {
        self.releases().collect();
    }

    /// Releases what the host's wait for a stream has made ready, without waiting for other streams.
    pub(crate) fn tidy_after_waiting(&self, stream: StreamKey) {
        self.releases().tidy(stream);
        self.pool().apply_retention();
    }

    /// Keeps a kernel for the plans to come, until many others have been asked for or memory is wanted back.
    #[cfg(feature = "expr")]
    pub(crate) fn keep_loaded<T: Send + Sync + 'static>(&self, kernel: &Arc<T>) {
        const MOST_KEPT: usize = 128;
        let mut recent = lock(&self.0.recent_kernels);
        recent.retain(|it| !std::ptr::addr_eq(Arc::as_ptr(it), Arc::as_ptr(kernel)));
        recent.push_back(kernel.clone());
        let oldest = (recent.len() > MOST_KEPT).then(|| recent.pop_front());
        drop((recent, oldest));
    }

    /// Waits for the last uses of what has been dropped, and releases it. It never waits for a
    /// recording, and leaves the foreign owners and exports that cannot be released beside one.
    pub(crate) fn release_dropped(&self) -> Result<()> {
        fork::check()?;
        let unused = std::mem::take(&mut *lock(&self.0.recent_kernels));
        drop(unused);
        if self.0.unfenced.backlog().0 > 0
            && let Some(permit) = self.raw().gate.try_enter()
        {
            let finished = self.0.unfenced.synchronize_context()?;
            drop((permit, finished));
        }
        self.releases().drain();
        Ok(())
    }

    /// Runs `attempt`, and if memory runs out, again after waiting for `stream` and giving the device
    /// all that has been dropped in any of our contexts on it.
    #[inline(always)]
    pub(crate) fn retry_after_trim<R>(
        &self,
        stream: Option<&RawStream>,
        attempt: impl Fn() -> Result<R>,
    ) -> Result<R> {
        retry_after_reclaiming(self.device(), stream, attempt)
    }

    /// The step between the two attempts of [`Self::retry_after_trim`]. It returns any other error.
    pub(crate) fn make_room(&self, error: Error) -> Result<()> {
        reclaim(error, self.device(), None)
    }
}

// A loop has one call of `attempt`, which can then be inlined.
#[inline(always)]
fn retry_after_reclaiming<R>(
    device: Device,
    stream: Option<&RawStream>,
    attempt: impl Fn() -> Result<R>,
) -> Result<R> {
    let mut is_first = true;
    loop {
        match attempt() {
            Err(error) if std::mem::take(&mut is_first) => reclaim(error, device, stream)?,
            result => return result,
        }
    }
}

/// Makes room on `device` if `error` is a lack of memory, and otherwise returns it.
#[cold]
fn reclaim(error: Error, device: Device, stream: Option<&RawStream>) -> Result<()> {
    if error.kind() != ErrorKind::OutOfMemory {
        return Err(error);
    }
    let all: Vec<_> =
        lock(&LIVE).iter().filter_map(|(_, shared)| shared.upgrade()).map(Context).collect();
    log_if_long("get dropped memory back", || {
        stream.map_or(Ok(()), RawStream::synchronize)?;
        // Pinned, managed and multi-device memory is not of one device.
        all.iter().filter(|context| context.device() != device).for_each(Context::release_finished);
        all.iter().filter(|context| context.device() == device).try_for_each(|context| {
            context.release_dropped()?;
            context.pool().wait_for_frees()?;
            context.pool().trim()
        })
    })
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
