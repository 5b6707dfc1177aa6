//! A queue of device work. Copies, launches and transforms add their methods in later modules.

use super::{Context, Event};
use crate::error::{Result, ensure, error};
use crate::raw::{Keeper, RawStream, StreamOwner, cu, global};
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

/// A queue of device work in one [`Context`]. Clones are cheap and refer to the same one.
///
/// Work on different streams may overlap. Where it shares a buffer, the crate inserts the waits, so
/// results are as if everything ran in the order of the calls.
///
/// ```no_run
/// # let context = cuguard::Context::primary(0)?;
/// let (first, second) = (context.new_stream()?, context.new_stream()?);
/// let mut data = first.zeros::<f32>(1024)?;
/// first.fill(&mut data, 2.0)?;
/// assert_eq!(second.download(&data)?, [2.0; 1024]); // waits for the fill
/// # Ok::<(), cuguard::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    pub(crate) raw: Arc<RawStream>,
    _handle: Arc<()>,
    context: Context,
}

impl Stream {
    /// `CU_STREAM_LEGACY`.
    pub(crate) const LEGACY: usize = 1;
    /// `CU_STREAM_PER_THREAD`.
    const PER_THREAD: usize = 2;

    pub(crate) fn new(context: &Context, raw: Arc<RawStream>) -> Self {
        Self { _handle: raw.handles.clone(), raw, context: context.clone() }
    }

    /// Uses someone else's `CUstream`, and holds `owner` for as long as it does. Null means the
    /// legacy default stream. The per-thread default stream is refused.
    ///
    /// Each operation on an adopted stream also records an event, which costs about a microsecond.
    ///
    /// # Safety
    /// `handle` must be a stream that stays valid until `owner` is dropped, which may be after the
    /// buffers used on it are. Nobody may begin capturing it during a call that uses it.
    pub unsafe fn from_raw_borrowed(
        context: &Context,
        handle: *mut c_void,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        let keeper = Keeper::new(owner);
        if handle.addr() <= Self::LEGACY {
            return Ok(context.default_stream());
        }
        // SAFETY: passed on to the caller.
        unsafe { Self::adopt(context, handle, StreamOwner::Borrowed { _keeper: keeper }) }
    }

    /// Takes over a `CUstream` and destroys it after its last use. On error it stays yours.
    ///
    /// # Safety
    /// `handle` must be a stream that nobody else destroys, or begins capturing during a call that
    /// uses it.
    pub unsafe fn from_raw_owned(context: &Context, handle: *mut c_void) -> Result<Self> {
        ensure!(
            handle.addr() > Self::LEGACY,
            "the default stream cannot be owned; use `Context::default_stream`"
        );
        // SAFETY: passed on to the caller.
        unsafe { Self::adopt(context, handle, StreamOwner::Adopted) }
    }

    /// # Safety
    /// `handle` must stay valid until `owner` releases it.
    unsafe fn adopt(context: &Context, handle: *mut c_void, owner: StreamOwner) -> Result<Self> {
        ensure!(
            handle.addr() != Self::PER_THREAD,
            "cannot adopt the per-thread default stream: its handle means a different stream on each \
             thread, and a `Stream` may be used from any; pass an explicit stream"
        );
        let (ours, driver) = (context.raw(), context.raw().driver);
        let (mut theirs, mut id) = (std::ptr::null_mut(), 0);
        // SAFETY: the handle is valid and the outputs are locals.
        ours.enter(|current| unsafe {
            cu!(current.cuStreamGetCtx(handle.cast(), &mut theirs))?;
            global!(driver.cuCtxGetId(theirs, &mut id))
        })?;
        if id != ours.id {
            return Err(error!(
                WrongContext,
                "cannot adopt a stream of context {id} into {ours}; adopt its own context first"
            ));
        }
        // SAFETY: it is a stream of this context, which the caller keeps valid.
        Ok(Self::new(context, Arc::new(unsafe { RawStream::adopt(ours, handle.cast(), owner) })))
    }

    /// The `CUstream`, valid while `self` is. Use buffers on it through
    /// [`with_pointers`](Self::with_pointers), and do not capture it: adopt a stream for that.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.handle.0.cast()
    }

    /// The context that the stream belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The stream's priority. Lower numbers run first.
    pub fn priority(&self) -> Result<i32> {
        self.raw.context.enter(|current| {
            self.raw.check_live(current, "read the priority")?;
            self.raw.priority(current)
        })
    }

    /// Waits for all work enqueued so far.
    pub fn synchronize(&self) -> Result<()> {
        self.raw.synchronize()?;
        self.context.release_finished();
        Ok(())
    }

    /// Whether all work enqueued so far has finished.
    pub fn is_done(&self) -> Result<bool> {
        self.raw.is_done()
    }

    /// Whether work is being captured into a graph, by [`Context::record`] or by the stream's owner.
    pub fn is_capturing(&self) -> Result<bool> {
        self.raw.context.enter(|current| self.raw.is_capturing(current))
    }

    /// An event that is done when the work enqueued so far is.
    pub fn record_event(&self) -> Result<Event> {
        Event::record(self, false)
    }

    /// Like [`record_event`](Self::record_event), and also usable with [`Event::elapsed_since`].
    pub fn record_timed_event(&self) -> Result<Event> {
        Event::record(self, true)
    }

    /// Makes later work on this stream wait for `event`, which may be of any context.
    pub fn wait_event(&self, event: &Event) -> Result<()> {
        self.raw.context.enter(|current| {
            self.raw.check_live(current, "wait for an event")?;
            self.raw.wait(current, &event.raw)
        })
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        self.as_raw() == other.as_raw() && self.context == other.context
    }
}

impl Eq for Stream {}

impl std::hash::Hash for Stream {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.as_raw(), &self.context).hash(state);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("handle", &self.as_raw())
            .field("context", &self.context)
            .finish()
    }
}
