//! Makes sure that ranks agree on a call before any of its data moves.
//!
//! NCCL trusts each rank's counts, and a mismatch can hang or write out of bounds. So each call first
//! swaps a *note* of fixed size with each rank that it involves. Both sides compare the same two
//! notes, and so come to the same verdict. A rank that cannot make a call of all the ranks sends a note
//! that says so, or its next call would be taken for this one.
//!
//! The notes pass between the hosts, and only once a rank's buffers are ready. So a late rank keeps no
//! kernel waiting.

use super::link::{Link, nccl_call};
use crate::driver::Stream;
use crate::error::{Result, error, text_of};
use crate::memory::Region;
use crate::raw::{Access, Claim};
use crate::sys::bindings::{CUstream, ncclComm_t};
use crate::sys::nccl::{BYTES, Nccl};

/// Enough for any call's description, with numbers of 20 digits.
const NOTE_BYTES: usize = 384;

/// What goes to one rank and comes from it.
#[derive(Clone, Copy)]
pub(super) struct Swap<'a> {
    pub peer: usize,
    pub sent: Option<Region<'a>>,
    pub received: Option<Region<'a>>,
}

/// Whom a call involves. It is the first byte of its notes.
#[derive(Clone, Copy)]
pub(super) enum Participants {
    Some,
    All,
}

pub(super) struct Protocol {
    pub link: Link,
    rank: usize,
    count: usize,
}

impl Swap<'_> {
    fn bytes(&self) -> [usize; 2] {
        [self.sent, self.received].map(|region| region.map_or(0, |it| it.bytes))
    }
}

fn claims<'a>(swaps: &[Swap<'a>]) -> Vec<Claim<'a>> {
    let claims = swaps.iter().flat_map(|swap| {
        let sent = swap.sent.map(|it| Claim::new(it.resource, Access::Read));
        sent.into_iter().chain(swap.received.map(|it| Claim::new(it.resource, Access::Write)))
    });
    claims.collect()
}

/// The peer must expect exactly these sizes.
fn transfer(link: &mut Link, stream: &Stream, swaps: &[Swap]) -> Result<()> {
    let peers = Vec::from_iter(swaps.iter().map(|swap| swap.peer));
    link.run(stream, (&claims(swaps), &peers), |nccl, handle, stream| {
        swaps.iter().try_for_each(|&Swap { peer, sent, received }| {
            // SAFETY: both regions are lent, and the peer's calls have the same sizes.
            unsafe {
                if let Some(Region { address, bytes: bytes @ 1.., .. }) = sent {
                    nccl_call!(nccl.ncclSend(
                        address as _,
                        bytes,
                        BYTES,
                        peer as _,
                        handle,
                        stream
                    ))?;
                }
                if let Some(Region { address, bytes: bytes @ 1.., .. }) = received {
                    nccl_call!(nccl.ncclRecv(
                        address as _,
                        bytes,
                        BYTES,
                        peer as _,
                        handle,
                        stream
                    ))?;
                }
            }
            Ok(())
        })
    })
}

impl Protocol {
    pub fn new(link: Link, [rank, count]: [usize; 2]) -> Self {
        Self { link, rank, count }
    }

    fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.count).filter(|&peer| peer != self.rank)
    }

    /// Fails unless every rank has the same `subject`.
    pub fn agree(&mut self, subject: &str) -> Result<()> {
        let notes = Vec::from_iter(self.others().map(|peer| (peer, subject.to_owned())));
        self.compare(Participants::All, &notes)?.into_iter().collect()
    }

    /// Makes up to two swaps, one after the other. Made together, they would have a kernel wait for a
    /// rank that has come, but whose own other peer is late.
    pub fn pass(&mut self, stream: &Stream, mut swaps: Vec<Swap>) -> Result<()> {
        // All ranks take the pairs in one order, so none wait in a circle. In a ring, every other pair
        // goes first, so its length does not matter.
        swaps.sort_by_key(|swap| {
            let (low, distance) = (swap.peer.min(self.rank), swap.peer.abs_diff(self.rank));
            (distance, low / distance.max(1) % 2)
        });
        let each = |swap| self.exchange(stream, (Participants::Some, "a message"), &[swap]);
        // The second peer is waiting, even if the first has disagreed.
        Vec::from_iter(swaps.into_iter().map(each)).into_iter().collect()
    }

    /// Swaps data with each of these ranks that has the same `subject` and matching sizes, and fails if
    /// one has not. No rank comes twice, and this one's own swap is a copy between equal sizes.
    pub fn exchange(
        &mut self,
        stream: &Stream,
        (circle, subject): (Participants, &str),
        swaps: &[Swap],
    ) -> Result<()> {
        let (own, swaps): (Vec<Swap>, Vec<Swap>) =
            swaps.iter().partition(|it| it.peer == self.rank);
        let note = |swap: &Swap| {
            let [sent, received] = swap.bytes();
            let [(low, up), (high, down)] = match self.rank < swap.peer {
                true => [(self.rank, sent), (swap.peer, received)],
                false => [(swap.peer, received), (self.rank, sent)],
            };
            (
                swap.peer,
                format!("{subject} with {up} bytes from rank {low} to rank {high} and {down} back"),
            )
        };
        if !swaps.is_empty() {
            self.link.await_earlier_work(stream, &claims(&swaps))?;
        }
        let verdicts = self.compare(circle, &Vec::from_iter(swaps.iter().map(note)))?;
        let agreed = swaps.iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_ok());
        let agreed =
            Vec::from_iter(agreed.map(|(swap, _)| *swap).filter(|it| it.bytes() != [0; 2]));
        let copy = |(sent, received): (Region, Region)| {
            assert_eq!(sent.bytes, received.bytes);
            stream.copy_bytes(sent, received)
        };
        let mut moved =
            own.iter().filter_map(|swap| swap.sent.zip(swap.received)).try_for_each(copy);
        if !agreed.is_empty() {
            moved = moved.and_then(|()| transfer(&mut self.link, stream, &agreed));
        }
        moved.map_err(|error| self.link.close(error))?;
        verdicts.into_iter().collect()
    }

    /// Runs a call of all the ranks, whose `subject` has everything that they must agree on. Each gives so many
    /// `bytes`. For a lone rank it does nothing.
    pub fn collective(
        &mut self,
        stream: &Stream,
        (subject, bytes, claims): (&str, usize, &[Claim]),
        enqueue: impl FnOnce(&Nccl, ncclComm_t, CUstream) -> Result<()>,
    ) -> Result<()> {
        self.link.await_earlier_work(stream, claims)?;
        self.agree(subject)?;
        let peers = Vec::from_iter(self.others());
        if peers.is_empty() || bytes == 0 {
            return Ok(());
        }
        self.link.run(stream, (claims, &peers), enqueue)
    }

    /// A verdict for each rank. Any other failure leaves the ranks out of step, and so closes the link.
    fn compare(
        &mut self,
        circle: Participants,
        notes: &[(usize, String)],
    ) -> Result<Vec<Result<()>>> {
        let mut own = vec![0; notes.len() * NOTE_BYTES];
        for (room, (_, note)) in own.chunks_mut(NOTE_BYTES).zip(notes) {
            room.iter_mut()
                .zip([circle as u8].into_iter().chain(note.bytes()))
                .for_each(|(place, byte)| *place = byte);
        }
        let peers = notes.iter().map(|(peer, _)| *peer);
        let theirs = self.link.swap(&Vec::from_iter(peers.zip(own.chunks(NOTE_BYTES))))?;
        let mut verdicts = Vec::new();
        for ((own, theirs), (peer, note)) in own.chunks(NOTE_BYTES).zip(&theirs).zip(notes) {
            let (rank, other) = (self.rank, text_of(&theirs[1..]));
            let verdict = || {
                error!(Disagreement, "rank {rank} expects {note}, but rank {peer} expects {other}")
            };
            if own[0] != theirs[0] {
                let lost = "the ranks are now out of step, so the communicator is closed";
                return Err(self.link.close(error!(RankLost, "{}; {lost}", verdict())));
            }
            verdicts.push(if own == theirs { Ok(()) } else { Err(verdict()) });
        }
        Ok(verdicts)
    }
}
