//! The owner of an NCCL communicator, whose every wait has an end.
//!
//! NCCL waits for other ranks on the host and in its kernels, for ever if one is gone. So the
//! communicator is non-blocking, and each call polls until its work is done. Any failure aborts it,
//! which also stops those kernels, and closes the sockets, which tells the other ranks.

use super::polling::poll;
use super::sockets::{Endpoint, Listener, Sockets};
use crate::driver::{Context, PerContext, Stream};
use crate::error::{Error, Result, error};
use crate::memory::DeviceBuffer;
use crate::raw::{Access, Claim, Handle, LoanTo, RawEvent, fault, log_cleanup, postpone};
use crate::sync::lock;
use crate::sys::bindings::{CUstream, ncclComm, ncclComm_t, ncclUniqueId};
use crate::sys::fork;
use crate::sys::nccl::{BYTES, IN_PROGRESS, Nccl, address_in, nccl, non_blocking};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::time::Duration;

/// How long a drop waits for NCCL to finish.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(10);

/// NCCL lets only one communicator work on a device at a time.
static TURNS: PerContext<Mutex<()>> = PerContext::new();

macro_rules! nccl_call {
    ($nccl:ident.$symbol:ident($($argument:expr),* $(,)?)) => {
        $nccl.check(stringify!($symbol), ($nccl.calls.$symbol)($($argument),*))
    };
}

pub(super) use nccl_call;

pub(super) struct Link {
    nccl: &'static Nccl,
    /// Or what made it close.
    handle: Result<Handle<ncclComm>>,
    /// All its work runs here. NCCL launches from a thread of its own, for which the handle of a
    /// caller's per-thread stream would mean another stream.
    stream: Stream,
    sockets: Sockets,
    pub timeout: Duration,
}

pub(super) fn new_id(context: &Context) -> Result<ncclUniqueId> {
    let (nccl, mut id) = (nccl()?, ncclUniqueId::default());
    // SAFETY: the output is a local.
    context.raw().enter(|_| unsafe { nccl_call!(nccl.ncclGetUniqueId(&mut id)) })?;
    Ok(id)
}

impl Link {
    /// Waits for all the ranks. `context` is a primary one, and `rank` is below `count`.
    pub fn join(
        context: &Context,
        id: ncclUniqueId,
        [rank, count]: [usize; 2],
        timeout: Duration,
    ) -> Result<Self> {
        let (nccl, stream) = (nccl()?, context.new_stream()?);
        // What can fail on this rank alone comes before it meets the others.
        let listen = || {
            let root = address_in(&id).ok_or_else(|| {
                error!(InvalidArgument, "these bytes are not an id from `Communicator::new_id`")
            })?;
            let listener = Listener::facing(root)?;
            let endpoints = stream.upload(&vec![listener.endpoint().to_words(); count])?;
            Result::Ok((listener, endpoints))
        };
        let listening = (count > 1).then(listen).transpose()?;
        let (mut handle, mut config) = (null_mut(), non_blocking());
        // SAFETY: both pointers are to locals, and NCCL copies the settings.
        context.raw().enter(|_| unsafe {
            let (count, rank) = (count as _, rank as _);
            nccl_call!(nccl.ncclCommInitRankConfig(&mut handle, count, id, rank, &mut config))
        })?;
        let sockets = Sockets::default();
        let mut link = Self { nccl, handle: Ok(Handle(handle)), stream, sockets, timeout };
        link.or_close(|link, handle| link.wait(handle, None, &[]))?;
        if let Some((listener, endpoints)) = listening {
            let met =
                link.gather(rank, endpoints).and_then(|all| listener.meet(rank, &all, timeout));
            link.sockets = met.map_err(|error| link.close(error))?;
        }
        Ok(link)
    }

    /// `room` has a place for each rank's endpoint, and this rank's is filled.
    fn gather(&mut self, rank: usize, room: DeviceBuffer<[u64; 4]>) -> Result<Vec<Endpoint>> {
        let (stream, all) = (self.stream.clone(), room.as_slice().region());
        let own = room.slice(rank..rank + 1)?.region();
        let claims = [Claim::new(all.resource, Access::Write)];
        let (from, to) = (own.address as _, all.address as _);
        // SAFETY: the buffer is lent, and NCCL has checked that the ranks agree on their number.
        self.run(&stream, (&claims, &[]), |nccl, handle, stream| unsafe {
            nccl_call!(nccl.ncclAllGather(from, to, own.bytes, BYTES, handle, stream))
        })?;
        Ok(stream.download(&room)?.into_iter().map(Endpoint::from_words).collect())
    }

    /// Sends each of these ranks its message, and waits on the host for one as long from each.
    pub fn swap(&mut self, messages: &[(usize, &[u8])]) -> Result<Vec<Vec<u8>>> {
        self.or_close(|link, _| link.sockets.swap(messages, link.timeout))
    }

    /// Waits for the work that a call must follow, so that no other rank's kernel has to.
    pub fn await_earlier_work(&mut self, stream: &Stream, claims: &[Claim]) -> Result<()> {
        self.or_close(|_, _| {
            stream.raw.lend(claims, LoanTo::Transfer, || stream.raw.synchronize())?
        })
    }

    /// Makes the calls of `enqueue` as one group after the work on `stream`, and waits until they have run,
    /// here and on `peers`. Those have all said that they are about to make theirs. The calls must move something
    /// between ranks, since NCCL leaks memory for any other group.
    pub fn run(
        &mut self,
        stream: &Stream,
        (claims, peers): (&[Claim], &[usize]),
        enqueue: impl FnOnce(&Nccl, ncclComm_t, CUstream) -> Result<()>,
    ) -> Result<()> {
        let nccl = self.nccl;
        // The abort is inside the loan, since until then NCCL's own thread may still launch.
        let lent = stream.raw.lend(claims, LoanTo::Transfer, || {
            let ran = self.or_close(|link, handle| {
                // This orders the two streams.
                stream.raw.synchronize()?;
                let turn = TURNS.get(link.stream.context(), || Ok(Mutex::default()))?;
                let (_turn, raw) = (lock(&turn), &link.stream.raw);
                // SAFETY: neither takes an argument, and a group that has started always ends.
                raw.context.enter(|_| unsafe {
                    nccl_call!(nccl.ncclGroupStart())?;
                    enqueue(nccl, handle, raw.handle.0).and(nccl_call!(nccl.ncclGroupEnd()))
                })?;
                link.wait(handle, None, peers)?;
                link.wait(handle, Some(&*raw.context.enter(|current| raw.mark(current))?), peers)
            });
            // The claims cover only the caller's stream, so aborted work has to end before the loan.
            ran.inspect_err(|_| drop(self.stream.raw.synchronize()))
        });
        lent.and_then(|ran| ran).map_err(|error| self.close(error))?;
        // Without this, a rank that had finished and left would look like one that died halfway.
        self.swap(&Vec::from_iter(peers.iter().map(|&peer| (peer, &[0][..])))).map(drop)
    }

    /// Closes it for good if `work` fails.
    fn or_close<T>(&mut self, work: impl FnOnce(&Self, ncclComm_t) -> Result<T>) -> Result<T> {
        let handle = self.open_handle()?;
        work(self, handle).map_err(|error| self.close(fault::explain(error)))
    }

    fn open_handle(&self) -> Result<ncclComm_t> {
        let closed =
            |error: &Error| error.clone().with_note("that closed the communicator earlier");
        self.handle.as_ref().map(|handle| handle.0).map_err(closed)
    }

    /// Stops its work, and returns `cause`, as will every later call.
    pub fn close(&mut self, cause: Error) -> Error {
        if let Ok(handle) = self.handle {
            let nccl = self.nccl;
            (self.handle, self.sockets) = (Err(cause.clone()), Sockets::default());
            // SAFETY: the handle is ours, and has just been given up.
            let abort = |_: &_| unsafe { nccl_call!(nccl.ncclCommAbort(handle.0)) };
            log_cleanup("a communicator", self.stream.raw.context.enter(abort));
        }
        cause
    }

    /// Polls until NCCL has nothing in progress on the host and `event` is done, or one of `peers` is gone.
    fn wait(&self, handle: ncclComm_t, event: Option<&RawEvent>, peers: &[usize]) -> Result<()> {
        let (nccl, mut state) = (self.nccl, 0);
        poll(self.timeout, || {
            // A kernel also ends when it gives up, so the state is read after the event.
            let is_done = event.map_or(Ok(true), RawEvent::is_done)?;
            // SAFETY: the handle is open, and the output is a local.
            unsafe { nccl_call!(nccl.ncclCommGetAsyncError(handle, &mut state)) }?;
            nccl.check("talking to the other ranks", state)?;
            if is_done && state != IN_PROGRESS {
                return Ok(true);
            }
            peers.iter().try_for_each(|&peer| self.sockets.check_alive(peer)).map(|()| false)
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let Ok(handle) = self.handle else { return };
        // The other ranks learn at once that this one has left.
        self.sockets = Sockets::default();
        let take = || Self {
            handle: Ok(handle),
            stream: self.stream.clone(),
            sockets: Sockets::default(),
            ..*self
        };
        if fork::in_child() || postpone(take) {
            return;
        }
        let (nccl, context) = (self.nccl, self.stream.raw.context.clone());
        self.timeout = self.timeout.min(LONGEST_SHUTDOWN);
        let finalised = self.or_close(|link, handle| {
            // SAFETY: the handle is open.
            context.enter(|_| unsafe { nccl_call!(nccl.ncclCommFinalize(handle)) })?;
            link.wait(handle, None, &[])
        });
        // A failure has aborted it, and is normal if the others have already left.
        if finalised.is_ok() {
            // SAFETY: the handle is ours, and has no work left.
            let destroy = |_: &_| unsafe { nccl_call!(nccl.ncclCommDestroy(handle.0)) };
            log_cleanup("a communicator", context.enter(destroy));
        }
    }
}
