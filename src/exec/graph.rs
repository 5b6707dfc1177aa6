//! Graphs. Recording lists what the work touches; each replay claims that list like any other
//! operation, so buffers stay usable, and ordered, between replays.

use crate::driver::{Context, Stream};
use crate::error::{Result, error};
use crate::raw::{
    Access, Claim, Handle, Keeper, Party, Queue, RawStream, Recorded, Release, Resource,
    StreamOwner, cu, log_cleanup,
};
use crate::sys::bindings::*;
use std::ffi::c_void;
use std::fmt;
use std::panic::Location;
use std::ptr::null_mut;
use std::sync::Arc;

/// Recorded work that replays with one call. It keeps its buffers, plans and modules alive.
///
/// ```no_run
/// # use cuguard::*;
/// # let context = Context::primary(0)?;
/// # let stream = context.new_stream()?;
/// let (mut input, mut output) = (stream.zeros::<f32>(3)?, stream.zeros(3)?);
/// let graph = context.record(|stream| stream.copy(&input, &mut output))?;
///
/// stream.upload_into(&[1.0, 2.0, 3.0], &mut input)?; // this is how inputs change
/// graph.replay(&stream)?;
/// assert_eq!(stream.download(&output)?, [1.0, 2.0, 3.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Graph {
    handle: Handle<CUgraphExec_st>,
    /// Replays claim it for writing, because an executable graph is not thread-safe.
    executable: Arc<Resource>,
    recorded: Recorded,
    name: Arc<str>,
    context: Context,
}

/// Keeps alive what [`Stream::join_capture`] put into someone else's graph.
#[must_use = "the graph may be replayed only while this lives"]
pub struct CapturedWork {
    _recorded: Recorded,
    context: Context,
}

impl Context {
    /// Records what `work` enqueues on the stream that it is given, without running any of it.
    ///
    /// Launches, copies, fills, transforms and foreign calls can be recorded. Memory allocated
    /// meanwhile belongs to the graph, and an upload of up to 64 MiB replays the data as it is now.
    /// Downloads, pinned buffers, events, replays, synchronising and planning are refused.
    ///
    /// The graph reuses the memory of its steps' temporaries, and of buffers from
    /// [`zeros`](Stream::zeros) and [`upload`](Stream::upload) that `work` drops. A buffer that it keeps
    /// holds zeros until the first replay.
    ///
    /// A factor, response or kernel that is set while recording takes effect on replay. Until then,
    /// only other recordings can use it.
    ///
    /// Other threads that plan a transform or synchronise this context wait until `work` returns.
    pub fn record(&self, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        let raw = self.raw();
        let pass = raw.gate.enter(Party::Recording, "start a recording")?;
        let recorder = Stream::new(self, RawStream::recorder(self.new_queue(0)?));
        let stream = recorder.raw.handle.0;
        // SAFETY: the stream is new and ours alone.
        raw.enter(|current| unsafe {
            cu!(current.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED))
        })?;

        let end = || {
            // Closed first, so that a clone of the stream cannot run work unordered.
            let (recorded, mut graph) = (recorder.raw.close_recording(), null_mut());
            let mut stop = || {
                // SAFETY: the stream is live and the output is a local.
                raw.enter(|current| unsafe { cu!(current.cuStreamEndCapture(stream, &mut graph)) })
            };
            // A capture left open would make the whole context refuse to synchronise.
            let ended = stop().inspect_err(|_| drop(stop()));
            let graph = scopeguard::guard(graph, |graph| {
                if !graph.is_null() {
                    // SAFETY: the graph is ours, and an executable made from it does not need it.
                    log_cleanup(
                        "a graph",
                        raw.enter(|current| unsafe { cu!(current.cuGraphDestroy(graph)) }),
                    );
                }
            });
            ended.map(|()| (graph, recorded))
        };
        let abandon = scopeguard::guard((), |()| drop(end()));
        work(&recorder)?;
        scopeguard::ScopeGuard::into_inner(abandon);
        let (graph, recorded) = end().map_err(|error| error.during("finish a recording"))?;
        drop(pass);
        self.graveyard().sweep(None);

        let handle = self.retry_after_trim(None, || {
            let mut handle = null_mut();
            // SAFETY: the graph is complete and the output is a local.
            raw.enter(|current| unsafe {
                cu!(current.cuGraphInstantiateWithFlags(&mut handle, *graph, 0))
            })
            .map(|()| Handle(handle))
        })?;
        // SAFETY: the executable is ours, and its last replay has finished.
        let destroy = Release::deferred("a graph", move |current| unsafe {
            cu!(current.cuGraphExecDestroy({ handle }.0))
        });
        let executable = Resource::new(raw, destroy);
        let launches: Vec<&str> = recorded.launches.iter().map(|name| &**name).collect();
        let name = format!("a graph of [{}]", launches.join(", ")).into();
        Ok(Graph { handle, executable, recorded, name, context: self.clone() })
    }
}

impl Graph {
    /// Enqueues the recorded work on any stream of the graph's context.
    #[track_caller]
    pub fn replay(&self, stream: &Stream) -> Result<()> {
        let raw = &stream.raw;
        self.context.raw().check_stream("the graph", &raw.context, "record it there too")?;
        raw.check_not_recorder("replay a graph")?;
        self.recorded.fills.check_needs().map_err(|error| error.during("replay a graph"))?;
        // The first launch may need memory, but only a replay that has run nothing can be repeated.
        self.context.retry_after_trim(None, || {
            let (executable, mut launched) = (Claim::new(&self.executable, Access::Write), false);
            let claims = self.recorded.claims().chain([executable]);
            let result = raw.submit_relayed(claims, |current, relay| {
                // SAFETY: the executable, and everything that the recorded work touches, is claimed.
                unsafe { cu!(current.cuGraphLaunch(self.handle.0, relay)) }
                    .map(|()| launched = true)
            });
            if launched { Ok(result) } else { result.map(Ok) }
        })??;
        self.recorded.fills.fulfil();
        raw.launched(&self.name, Location::caller())
    }

    /// The `CUgraphExec`, valid while `self` is. Launching it yourself is not ordered with anything.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle.0.cast()
    }

    /// The context that the graph was recorded in.
    pub fn context(&self) -> &Context {
        &self.context
    }
}

impl Stream {
    /// Adds what `work` enqueues to the capture that this adopted stream's owner has open, under
    /// the rules of [`Context::record`]. It then waits for earlier work on the buffers involved.
    ///
    /// # Safety
    /// The capture must stay open until this returns. The owner's graph may run only if this
    /// succeeded, and only while the result lives. Its replays are not tracked, so none may overlap
    /// other use of the buffers and plans that `work` touched.
    pub unsafe fn join_capture(
        &self,
        work: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<CapturedWork> {
        let context = self.context();
        let _pass = context.raw().gate.enter(Party::Recording, "join a capture")?;
        if !self.is_capturing()? {
            return Err(error!(Capture, "cannot join a capture: nobody is capturing this stream"));
        }
        let owner = StreamOwner::Borrowed(Keeper::new(self.raw.clone()));
        // SAFETY: the keeper is the stream's own owner.
        let queue = unsafe { Queue::adopt(context.raw(), self.raw.handle.0, owner) };
        let recorder = Stream::new(context, RawStream::recorder(queue));
        let closed = scopeguard::guard((), |()| drop(recorder.raw.close_recording()));
        work(&recorder)?;
        let recorded = recorder.raw.close_recording();
        drop(closed);
        for claim in recorded.claims().filter(|claim| claim.access != Access::Keep) {
            claim.resource.wait_on_host(true)?;
        }
        // The owner's replays cannot be seen.
        recorded.fills.fulfil();
        Ok(CapturedWork { _recorded: recorded, context: context.clone() })
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("launches", &self.recorded.launches)
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for CapturedWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CapturedWork").field("context", &self.context).finish_non_exhaustive()
    }
}
