//! NCCL's entry points, for non-blocking communicators.
//!
//! A group's calls are launched only by a later poll, and their stream is then held until every message
//! has come. A rank that has died just stays silent.

mod mail;
mod reduce;

use std::ffi::c_char;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::LazyLock;

use self::mail::Mail;
use self::reduce::{Fold, data_type};
use crate::device::setting;
use crate::memory::Span;
use crate::order::{Mode, Op, Point};
use crate::ptr::Ptr;
use crate::state::{Id, Kind, Sim, checked};
use crate::status::Status;

const INVALID_ARGUMENT: i32 = 4;
const INVALID_USAGE: i32 = 5;
const IN_PROGRESS: i32 = 7;
const AF_INET: u16 = 2;
const BLOCKING_OFFSET: usize = 16;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct UniqueId([[u8; 16]; 8]);

pub struct Communicator {
    mail: Mail,
    /// The greetings that are still to come.
    joining: Vec<PathBuf>,
    unlaunched: Vec<Call>,
    running: Vec<Running>,
    is_finalised: bool,
}

/// Sends `bytes` at `source` to some ranks, and takes as many from each of some others.
struct Call {
    stream: Id,
    bytes: usize,
    source: u64,
    to: Range<usize>,
    target: u64,
    from: Range<usize>,
    /// Without one, the messages lie side by side.
    reduction: Option<(Fold, i32)>,
}

struct Running {
    op: Op,
    call: Call,
    messages: Vec<PathBuf>,
    target: Span,
}

impl Sim {
    fn communicator(&mut self, handle: Id) -> Status<&mut Communicator> {
        self.live(Kind::Communicator, handle).map_err(|_| INVALID_ARGUMENT)?;
        Ok(checked(&mut self.communicators, handle))
    }

    pub fn awaits_other_ranks(&self, point: &Point) -> bool {
        self.communicators.values().flat_map(|it| &it.running).any(|it| point.covers(it.op))
    }

    /// `describe` gets all the ranks and this one, and fills in where the data goes.
    fn enqueue(
        &mut self,
        (handle, stream): (Id, Id),
        (count, kind): (usize, i32),
        describe: impl FnOnce(Call, Range<usize>, usize) -> Call,
    ) -> Status {
        let bytes = count * data_type(kind).ok_or(INVALID_ARGUMENT)?.0;
        if stream == 2 {
            self.violation(
                "NCCL launches from its own thread, which has another per-thread stream",
            );
        }
        let stream = self.uncaptured_stream(stream)?;
        self.own(Kind::Communicator, handle)?;
        let is_rival = |(other, it): (&Id, &Communicator)| {
            let is_busy = !it.unlaunched.is_empty() || !it.running.is_empty();
            is_busy
                && *other != handle
                && self.objects[other].context == self.objects[&handle].context
        };
        if self.communicators.iter().any(is_rival) {
            self.violation("another communicator is at work on this device, which can deadlock");
        }
        let communicator = self.communicator(handle)?;
        let ranks = communicator.mail.ranks();
        let empty =
            Call { stream, bytes, source: 0, to: 0..0, target: 0, from: 0..0, reduction: None };
        let call = describe(empty, ranks.clone(), communicator.mail.rank());
        if !communicator.joining.is_empty() || call.to.end.max(call.from.end) > ranks.end {
            return Err(
                self.refuse(INVALID_USAGE, "the communicator is not ready, or has no such rank")
            );
        }
        communicator.unlaunched.extend((bytes > 0).then_some(call));
        Ok(())
    }

    fn launch_call(&mut self, handle: Id, call: Call) -> Status {
        let op = self.begin(call.stream);
        self.mark_used(Kind::Communicator, handle, op)?;
        if !call.to.is_empty() {
            let bytes = self.load(op, call.source, call.bytes)?;
            let mail = &mut self.communicator(handle)?.mail;
            call.to.clone().for_each(|peer| mail.send(peer, &bytes));
        }
        if !call.from.is_empty() {
            let len = call.bytes * if call.reduction.is_some() { 1 } else { call.from.len() };
            let target = self.access(op, call.target, len, Mode::Write)?;
            let communicator = self.communicator(handle)?;
            let messages = call.from.clone().map(|peer| communicator.mail.expect(peer)).collect();
            communicator.running.push(Running { op, call, messages, target });
        }
        Ok(())
    }

    /// Returns whether it has finished.
    fn advance(&mut self, Running { call, messages, target, .. }: &Running) -> bool {
        let Some(mut messages) = mail::collect(messages) else { return false };
        if messages.iter().any(|message| message.len() != call.bytes) {
            self.violation("the ranks' counts differ, which can write out of bounds");
            return true;
        }
        if let Some((fold, op)) = call.reduction {
            messages.split_off(1).iter().for_each(|terms| fold(&mut messages[0], terms, op));
        }
        self.memory.write(target, &messages.concat());
        true
    }

    fn close(&mut self, handle: Id) -> Status<Communicator> {
        self.communicator(handle)?;
        self.objects.remove(&handle);
        self.misplace_context();
        self.communicators.remove(&handle).ok_or(INVALID_ARGUMENT)
    }
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetErrorString(_status: i32) -> *const c_char {
    c"a simulated failure".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetLastError(_communicator: Id) -> *const c_char {
    c"".as_ptr()
}

entries!(
    #[needs(Uncounted)]
    fn ncclGetVersion(_sim: &mut Sim, out: Ptr<i32>) -> Status {
        out.set(setting("CUGUARD_SIM_NCCL_VERSION", 22_803))
    }

    #[needs(Nothing)]
    fn ncclGetUniqueId(_sim: &mut Sim, out: Ptr<UniqueId>) -> Status {
        // As in NCCL's, a random number comes before the `sockaddr_in` at which its maker listens.
        static ROOT: LazyLock<TcpListener> =
            LazyLock::new(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port is free"));
        let port = ROOT.local_addr().expect("it is bound").port();
        let mut bytes = [0; 16];
        bytes[..8].copy_from_slice(&RandomState::new().hash_one(std::process::id()).to_le_bytes());
        bytes[8..10].copy_from_slice(&AF_INET.to_ne_bytes());
        bytes[10..12].copy_from_slice(&port.to_be_bytes());
        bytes[12..].copy_from_slice(&Ipv4Addr::LOCALHOST.octets());
        out.set(UniqueId([bytes; 8]))
    }

    #[needs(Context)]
    fn ncclCommInitRankConfig(
        sim: &mut Sim,
        out: Ptr<Id>,
        count: i32,
        id: UniqueId,
        rank: i32,
        config: Ptr<u8>,
    ) -> Status {
        if !(0..count).contains(&rank) || config.at(BLOCKING_OFFSET).cast::<i32>().get()? != 0 {
            return Err(sim.refuse(INVALID_ARGUMENT, "the rank is wrong, or the call would block"));
        }
        let mut mail = Mail::new(u128::from_le_bytes(id.0[0]), rank as usize, count as usize);
        mail.ranks().for_each(|peer| mail.send(peer, &[]));
        let joining = mail.ranks().map(|peer| mail.expect(peer)).collect();
        let (handle, (unlaunched, running)) = (sim.create(Kind::Communicator)?, Default::default());
        sim.communicators.insert(
            handle,
            Communicator { mail, joining, unlaunched, running, is_finalised: false },
        );
        sim.misplace_context();
        out.set(handle).and(Err(IN_PROGRESS))
    }

    #[needs(Init)]
    fn ncclCommGetAsyncError(sim: &mut Sim, handle: Id, out: Ptr<i32>) -> Status {
        let communicator = sim.communicator(handle)?;
        let is_busy = !communicator.joining.is_empty() || !communicator.unlaunched.is_empty();
        if mail::collect(&communicator.joining).is_some() {
            communicator.joining.clear();
        }
        let calls = std::mem::take(&mut communicator.unlaunched);
        let mut running = std::mem::take(&mut communicator.running);
        running.retain(|it| !sim.advance(it));
        sim.communicator(handle)?.running = running;
        calls.into_iter().try_for_each(|call| sim.launch_call(handle, call))?;
        out.set(if is_busy { IN_PROGRESS } else { 0 })
    }

    #[needs(Nothing)]
    fn ncclCommFinalize(sim: &mut Sim, handle: Id) -> Status {
        sim.communicator(handle)?.is_finalised = true;
        Err(IN_PROGRESS)
    }

    #[needs(Nothing)]
    fn ncclCommDestroy(sim: &mut Sim, handle: Id) -> Status {
        let communicator = sim.close(handle)?;
        if !communicator.is_finalised || !communicator.running.is_empty() {
            sim.violation(
                "this could wait for ever, since the communicator has not been finalised",
            );
        }
        Ok(())
    }

    #[needs(Nothing)]
    fn ncclCommAbort(sim: &mut Sim, handle: Id) -> Status {
        sim.close(handle).map(|mut communicator| communicator.mail.withdraw())
    }

    #[needs(Context)]
    fn ncclGroupStart(_sim: &mut Sim) -> Status {
        Ok(())
    }

    #[needs(Context)]
    fn ncclGroupEnd(sim: &mut Sim) -> Status {
        let has_work = |it: &Communicator| {
            it.mail.ranks().len() > 1 && it.unlaunched.iter().any(|call| call.bytes > 0)
        };
        if !sim.communicators.values().any(has_work) {
            sim.violation("NCCL leaks memory for a group that moves nothing between ranks");
        }
        sim.misplace_context();
        Err(IN_PROGRESS)
    }

    #[needs(Context)]
    fn ncclSend(
        sim: &mut Sim,
        source: u64,
        count: usize,
        kind: i32,
        peer: u32,
        handle: Id,
        stream: Id,
    ) -> Status {
        let to = peer as usize..peer as usize + 1;
        sim.enqueue((handle, stream), (count, kind), |call, _, _| Call { source, to, ..call })
    }

    #[needs(Context)]
    fn ncclRecv(
        sim: &mut Sim,
        target: u64,
        count: usize,
        kind: i32,
        peer: u32,
        handle: Id,
        stream: Id,
    ) -> Status {
        let from = peer as usize..peer as usize + 1;
        sim.enqueue((handle, stream), (count, kind), |call, _, _| Call { target, from, ..call })
    }

    #[needs(Context)]
    fn ncclAllReduce(
        sim: &mut Sim,
        source: u64,
        target: u64,
        count: usize,
        kind: i32,
        op: i32,
        handle: Id,
        stream: Id,
    ) -> Status {
        let reduction = data_type(kind).map(|(_, fold)| (fold, op));
        sim.enqueue((handle, stream), (count, kind), |call, all, _| Call {
            source,
            to: all.clone(),
            target,
            from: all,
            reduction,
            ..call
        })
    }

    #[needs(Context)]
    fn ncclAllGather(
        sim: &mut Sim,
        source: u64,
        target: u64,
        count: usize,
        kind: i32,
        handle: Id,
        stream: Id,
    ) -> Status {
        sim.enqueue((handle, stream), (count, kind), |call, all, _| Call {
            source,
            to: all.clone(),
            target,
            from: all,
            ..call
        })
    }

    #[needs(Context)]
    fn ncclBroadcast(
        sim: &mut Sim,
        source: u64,
        target: u64,
        count: usize,
        kind: i32,
        root: u32,
        handle: Id,
        stream: Id,
    ) -> Status {
        let from = root as usize..root as usize + 1;
        sim.enqueue((handle, stream), (count, kind), |call, all, rank| {
            let to = if from.contains(&rank) { all } else { 0..0 };
            Call { source, to, target, from, ..call }
        })
    }
);
