//! Messages between processes that each have a GPU.

use super::link::{Link, nccl_call, new_id};
use super::protocol::{Participants, Protocol, Swap};
use super::threads::{OpenCall, Owner};
use crate::driver::{Context, Stream};
use crate::error::{Error, Result, ensure, error};
use crate::expr::Number;
use crate::memory::{DeviceSlice, DeviceSliceMut, Region, check_buffers};
use crate::raw::{Access, Claim};
use crate::shape::{ElementType, Format, Primitive};
use crate::sync::lock;
use crate::sys::bindings::ncclUniqueId;
use crate::sys::fork;
use crate::sys::nccl::BYTES;
use bytemuck::Pod;
use std::ffi::c_int;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

const MOST_RANKS: usize = 1 << 16;
const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

/// One *rank* in a group of processes or threads that each have a GPU, connected by NCCL.
///
/// As in MPI, a call returns when this rank's part of it is done, and every rank that it involves must
/// make the matching call. It follows the earlier work on its stream and its buffers, and cannot be
/// recorded. Clones refer to the same rank.
///
/// Calls are matched by their order, so one thread makes all those of a device: the one that built its first
/// communicator, until another calls [`move_to_this_thread`](Self::move_to_this_thread). Other threads get
/// `InvalidArgument`. If theirs was a call of all the ranks, that also closes the communicator, since the
/// ranks would be out of step. A group of one rank has no order to keep, and any thread may use it.
///
/// Calls that do not match fail with [`Disagreement`](crate::ErrorKind::Disagreement), and no data passes
/// between the ranks that differ. A rank that cannot do its part of a call of all the ranks tells them so
/// in the same way, before it returns its own error.
///
/// If a rank dies or is late, the others fail with
/// [`RankLost`](crate::ErrorKind::RankLost) within their timeouts. What that call was writing is then
/// unspecified, and the communicator refuses all later calls.
///
/// ```
/// # use cuguard::{*, distributed::*}; cuguard_doctest::simulate!(context, stream);
/// # let (id, rank, count) = (Communicator::new_id(&context)?, 0, 1);
/// // One process has called `Communicator::new_id`, and passed the bytes to the others.
/// let communicator = Communicator::builder(&id, rank, count).build(&context)?;
/// let mut ranks = stream.upload(&[1u64])?;
/// communicator.all_reduce(&stream, &mut ranks, Combine::Sum)?;
/// assert_eq!(stream.download(&ranks)?, [count as u64]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Communicator {
    protocol: Arc<Mutex<Protocol>>,
    /// A lone rank has none.
    owner: Option<Arc<Owner>>,
    /// A call of all the ranks from a host function or the wrong thread, which can send no note.
    untold_refusal: Arc<OnceLock<Error>>,
    rank: usize,
    count: usize,
    context: Context,
}

/// The options of a [`Communicator`].
///
/// ```
/// # use cuguard::{*, distributed::*}; cuguard_doctest::simulate!(context, stream);
/// # let (id, rank, count) = (Communicator::new_id(&context)?, 0, 1);
/// let builder = Communicator::builder(&id, rank, count).timeout(std::time::Duration::from_secs(30));
/// assert_eq!(builder.build(&context)?.rank(), rank);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CommunicatorBuilder {
    id: Vec<u8>,
    rank: usize,
    count: usize,
    timeout: Duration,
}

/// What [`Communicator::all_reduce`] makes of the ranks' values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Combine {
    // These have NCCL's numbers.
    /// Their sum. It is the only one for complex numbers.
    Sum = 0,
    /// Their product.
    Product = 1,
    /// The greatest.
    Max = 2,
    /// The least.
    Min = 3,
}

impl CommunicatorBuilder {
    /// How long to wait for other ranks, in joining and at each step of a call. The default is ten minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Joins the group, and waits until every rank has.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the id has 128 bytes, the rank is below the
    /// count, the count is at most 65,536, and no [other thread](Communicator) has communicators on
    /// this device. It fails with `WrongContext` unless the context is a device's primary one,
    /// `LibraryNotFound` if NCCL is not installed, `Unsupported` if that is older than 2.23, `Capture` if
    /// this thread is recording a graph, and `RankLost` if another rank does not come in time or cannot
    /// be reached by TCP.
    pub fn build(&self, context: &Context) -> Result<Communicator> {
        let Self { rank, count, .. } = *self;
        self.join(context)
            .map_err(|error| error.during(format_args!("join as rank {rank} of {count}")))
    }

    fn join(&self, context: &Context) -> Result<Communicator> {
        let Self { ref id, rank, count, timeout } = *self;
        let bytes = id[..].try_into().map_err(|_| {
            error!(InvalidArgument, "the id has {} bytes, and not the 128 of `new_id`", id.len())
        })?;
        ensure!(rank < count, "ranks are counted from 0, and must be below the count");
        ensure!(count <= MOST_RANKS, "there may be at most {MOST_RANKS} ranks");
        context.raw().gate.check_not_recording("wait for other ranks")?;
        if *context != Context::primary(context.device().ordinal())? {
            return Err(error!(
                WrongContext,
                "NCCL works only in the context from `Context::primary`"
            ));
        }
        let owner = (count > 1).then(|| Owner::of(context)).transpose()?;
        let _call = owner.as_deref().map(Owner::begin_call).transpose()?;
        let link = Link::join(context, ncclUniqueId { bytes }, [rank, count], timeout)?;
        Ok(Communicator {
            protocol: Arc::new(Protocol::new(link, [rank, count]).into()),
            owner: owner.clone(),
            untold_refusal: Arc::default(),
            rank,
            count,
            context: context.clone(),
        })
    }
}

impl Communicator {
    /// The id of a new group. One process makes it, passes it to the others by MPI, a file or a pipe, and
    /// stays alive until all have joined. It holds that process's network address, and serves one group.
    ///
    /// # Errors
    /// It fails with `ErrorKind::LibraryNotFound` if NCCL is not installed, and with NCCL's error if
    /// that finds no network.
    pub fn new_id(context: &Context) -> Result<[u8; 128]> {
        new_id(context)
            .map(|id| id.bytes)
            .map_err(|error| error.during("make an id for a communicator"))
    }

    /// Starts describing this rank among `count` in the group with this id.
    pub fn builder(id: &[u8], rank: usize, count: usize) -> CommunicatorBuilder {
        CommunicatorBuilder { id: id.into(), rank, count, timeout: USUAL_TIMEOUT }
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Changes the [timeout](CommunicatorBuilder::timeout) of later calls.
    ///
    /// # Errors
    /// It fails only in a forked process or a host function.
    pub fn set_timeout(&self, timeout: Duration) -> Result<()> {
        self.lock_protocol().map(|mut protocol| protocol.link.timeout = timeout)
    }

    /// Makes this thread the one that may use the communicators of this device, and their plans.
    ///
    /// Every rank must still make its calls in the same order, so take them over at the same point of the
    /// program on each. A lock that threads race for does not give that order.
    ///
    /// ```
    /// # use cuguard::{*, distributed::*}; cuguard_doctest::simulate!(context, stream);
    /// # let communicator = Communicator::builder(&Communicator::new_id(&context)?, 0, 1).build(&context)?;
    /// let worker = std::thread::spawn(move || {
    ///     communicator.move_to_this_thread()?;
    ///     communicator.all_reduce(&stream, &mut stream.upload(&[1.0f32])?, Combine::Max)
    /// });
    /// worker.join().unwrap()?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` while another thread is in one of their calls.
    pub fn move_to_this_thread(&self) -> Result<()> {
        fork::check()?;
        self.owner.as_deref().map_or(Ok(()), Owner::move_to_this_thread)
    }

    /// Sends `data` to the rank `to`, which calls [`receive`](Self::receive).
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless `to` is another rank, `WrongContext` if the
    /// stream or a buffer is not of the communicator's context, and `Capture` if the stream is being
    /// recorded. It fails with `Disagreement` or `RankLost` if the other rank does not
    /// [make the matching call](Communicator) in time.
    pub fn send<'s, T: Pod>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSlice<'s, T>>,
        to: usize,
    ) -> Result<()> {
        self.pass(stream, Some((data.into().region(), to)), None)
    }

    /// Fills `data` with what the rank `from` [sends](Self::send), which has as many bytes.
    ///
    /// # Errors
    /// It fails as [`send`](Self::send) does.
    pub fn receive<'d, T: Pod>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, T>>,
        from: usize,
    ) -> Result<()> {
        self.pass(stream, None, Some((data.into().region(), from)))
    }

    /// Sends and receives in one call, so that ranks in a ring or a pair cannot deadlock.
    ///
    /// # Errors
    /// It fails as [`send`](Self::send) does, except that both ranks may be this one if the buffers have
    /// one size. If both are the same other rank, that rank must call `send_receive` too.
    pub fn send_receive<'s, 'd, T: Pod>(
        &self,
        stream: &Stream,
        (sent, to): (impl Into<DeviceSlice<'s, T>>, usize),
        (received, from): (impl Into<DeviceSliceMut<'d, T>>, usize),
    ) -> Result<()> {
        self.pass(stream, Some((sent.into().region(), to)), Some((received.into().region(), from)))
    }

    /// Cuts both buffers into a block for each rank. Block `i` of `sent` goes to rank `i`, and block `i` of
    /// `received` comes from it.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the two buffers have one length, which the
    /// number of ranks divides. Otherwise it fails as [`send`](Self::send) does.
    pub fn all_to_all<'s, 'd, T: Pod>(
        &self,
        stream: &Stream,
        sent: impl Into<DeviceSlice<'s, T>>,
        received: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        let (sent, received, count) = (sent.into(), received.into(), self.count);
        let _call = self.begin_call_of_all()?;
        self.prepare(|| {
            ensure!(
                sent.len() == received.len() && sent.len().is_multiple_of(count),
                "an all-to-all among {count} ranks cannot send {} elements and receive {}; give \
                 both a block of one length for each rank",
                sent.len(),
                received.len()
            );
            self.check(stream, &[sent.region(), received.region()])
        })?;
        let swap = |peer: usize| {
            let block = peer * (sent.len() / count)..(peer + 1) * (sent.len() / count);
            let (sent, received) = (sent.slice(block.clone())?, received.slice(block)?);
            Ok(Swap { peer, sent: Some(sent.region()), received: Some(received.region()) })
        };
        let swaps = (0..count).map(swap).collect::<Result<Vec<_>>>()?;
        self.lock_protocol()?.exchange(stream, (Participants::All, "an all-to-all"), &swaps)
    }

    /// Replaces each element of `data` by the sum, or another combination, of that element on all ranks.
    ///
    /// # Errors
    /// It fails with `ErrorKind::Unsupported` for 16-bit integers, which NCCL lacks, and for any
    /// combination of complex numbers but their sum. Otherwise it fails as [`send`](Self::send) does.
    pub fn all_reduce<'d, T: Number>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, T>>,
        combine: Combine,
    ) -> Result<()> {
        let (data, element) = (data.into(), T::TYPE);
        let _call = self.begin_call_of_all()?;
        let kind =
            self.prepare(|| self.check(stream, &[data.region()]).and(data_type(element, combine)))?;
        let scalars = data.len() * element.parts();
        let subject = format!("an all-reduce of {} {element} by {combine:?}", data.len());
        let (claims, at) = ([Claim::new(data.region().resource, Access::Write)], data.as_raw());
        // SAFETY: the buffer is lent and holds that many scalars, as does every other rank's.
        self.lock_protocol()?.collective(
            stream,
            (&subject, data.region().bytes, &claims),
            |nccl, handle, stream| unsafe {
                nccl_call!(nccl.ncclAllReduce(
                    at as _,
                    at as _,
                    scalars,
                    kind,
                    combine as _,
                    handle,
                    stream
                ))
            },
        )
    }

    /// Fills `all` with every rank's `own`, in the order of the ranks.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless `all` is as long as `own` times the number of
    /// ranks. Otherwise it fails as [`send`](Self::send) does.
    pub fn all_gather<'s, 'd, T: Pod>(
        &self,
        stream: &Stream,
        own: impl Into<DeviceSlice<'s, T>>,
        all: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        let (own, all, count) = (own.into(), all.into(), self.count);
        let _call = self.begin_call_of_all()?;
        self.prepare(|| {
            ensure!(
                own.len().checked_mul(count) == Some(all.len()),
                "cannot gather {} elements from each of {count} ranks into {}",
                own.len(),
                all.len()
            );
            self.check(stream, &[own.region(), all.region()])
        })?;
        let (own, all) = (own.region(), all.region());
        let subject = format!("an all-gather of {} bytes from each rank", own.bytes);
        if count == 1 {
            let copy = Swap { peer: 0, sent: Some(own), received: Some(all) };
            return self.lock_protocol()?.exchange(stream, (Participants::All, &subject), &[copy]);
        }
        let claims =
            [Claim::new(own.resource, Access::Read), Claim::new(all.resource, Access::Write)];
        let (from, to) = (own.address as _, all.address as _);
        // SAFETY: both buffers are lent, and have these sizes on every rank.
        self.lock_protocol()?.collective(
            stream,
            (&subject, own.bytes, &claims),
            |nccl, handle, stream| unsafe {
                nccl_call!(nccl.ncclAllGather(from, to, own.bytes, BYTES, handle, stream))
            },
        )
    }

    /// Replaces `data` by that of the rank `root`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if there is no rank `root`. Otherwise it fails as
    /// [`send`](Self::send) does.
    pub fn broadcast<'d, T: Pod>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, T>>,
        root: usize,
    ) -> Result<()> {
        let data @ Region { resource, address: at, bytes } = data.into().region();
        let _call = self.begin_call_of_all()?;
        self.prepare(|| self.check_rank(root).and_then(|()| self.check(stream, &[data])))?;
        let subject = format!("a broadcast of {bytes} bytes from rank {root}");
        let claims = [Claim::new(resource, Access::Write)];
        // SAFETY: the buffer is lent, and has this size on every rank.
        self.lock_protocol()?.collective(
            stream,
            (&subject, bytes, &claims),
            |nccl, handle, stream| unsafe {
                nccl_call!(
                    nccl.ncclBroadcast(at as _, at as _, bytes, BYTES, root as _, handle, stream)
                )
            },
        )
    }

    fn pass(
        &self,
        stream: &Stream,
        sent: Option<(Region, usize)>,
        received: Option<(Region, usize)>,
    ) -> Result<()> {
        let _call = self.begin_call()?;
        let ends = Vec::from_iter(sent.into_iter().chain(received));
        ends.iter().try_for_each(|&(_, peer)| self.check_rank(peer))?;
        let own =
            Vec::from_iter(ends.iter().filter(|end| end.1 == self.rank).map(|end| end.0.bytes));
        ensure!(
            own.is_empty() || matches!(own[..], [sent, received] if sent == received),
            "rank {} can reach itself only by a `send_receive` between two buffers of one size",
            self.rank
        );
        self.check(stream, &Vec::from_iter(ends.iter().map(|end| end.0)))?;
        let mut swaps = Vec::from_iter(ends.iter().map(|&(_, peer)| {
            let [sent, received] =
                [sent, received].map(|end| end.filter(|it| it.1 == peer).map(|it| it.0));
            Swap { peer, sent, received }
        }));
        swaps.dedup_by_key(|swap| swap.peer);
        self.lock_protocol()?.pass(stream, swaps)
    }

    fn check_rank(&self, rank: usize) -> Result<()> {
        ensure!(rank < self.count, "there is no rank {rank} among {}", self.count);
        Ok(())
    }

    /// What is written comes last.
    pub(super) fn check(&self, stream: &Stream, buffers: &[Region]) -> Result<()> {
        check_buffers(&self.context, stream, buffers)?;
        let action = "communicate with other ranks";
        stream.raw.context.enter(|current| stream.raw.check_live(current, action))
    }

    fn begin_call(&self) -> Result<Option<OpenCall<'_>>> {
        fork::check()?;
        self.owner.as_deref().map(Owner::begin_call).transpose()
    }

    /// Every call of all the ranks starts here, and keeps the result until it ends.
    pub(super) fn begin_call_of_all(&self) -> Result<Option<OpenCall<'_>>> {
        self.begin_call().inspect_err(|error| drop(self.untold_refusal.set(error.clone())))
    }

    /// Runs this rank's own work in a call of all the ranks. If it fails, the others get the reason in
    /// the place of their next step.
    pub(super) fn prepare<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().inspect_err(|error| {
            // This rank's own error says more than any that the notes could bring.
            _ = self
                .lock_protocol()
                .and_then(|mut it| it.agree(&format!("no call, because {error}")));
        })
    }

    /// Runs this rank's part of `subject`, and succeeds only if every rank's part does.
    pub(super) fn together<T>(&self, subject: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let value = self.prepare(work)?;
        self.lock_protocol()?.agree(subject).map(|()| value)
    }

    pub(super) fn lock_protocol(&self) -> Result<MutexGuard<'_, Protocol>> {
        let mut protocol = fork::check().map(|()| lock(&self.protocol))?;
        if let Some(refusal) = self.untold_refusal.get() {
            let lost = "the other ranks could not be told that a call was refused";
            protocol.link.close(error!(RankLost, "{lost}: {refusal}"));
        }
        Ok(protocol)
    }
}

/// NCCL's number for the scalars of `element`.
fn data_type(element: ElementType, combine: Combine) -> Result<c_int> {
    use Primitive::{Float, Signed, Unsigned};
    let integers = [1, 4, 8].map(|bytes| [Signed(bytes), Unsigned(bytes)]).concat();
    let floats = [Format::F16, Format::F32, Format::F64, Format::Bf16].map(Float);
    let found = integers.into_iter().chain(floats).position(|it| it == element.primitive);
    (found.filter(|_| !element.complex || combine == Combine::Sum).map(|it| it as c_int))
        .ok_or_else(|| {
            error!(Unsupported, "NCCL cannot combine values of {element} by {combine:?}")
        })
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Communicator(rank {} of {} in {})", self.rank, self.count, self.context.raw())
    }
}
