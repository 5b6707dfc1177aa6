//! Enqueues a recipe's steps, within a submission.

use super::prepared::{BufferAddress, CALLERS, Loaded, LoadedStep, POOLED, Prepared, WORK};
use super::recipe::{Action, Chunks};
use crate::error::Result;
use crate::expr::Words;
use crate::raw::{Current, Queue, RawStream, cu};
use smallvec::SmallVec;

/// A run's addresses: those of our own memory, and the caller's.
type Bases<'a> = ([u64; CALLERS], &'a [u64]);

/// Which of a recipe's steps to enqueue.
#[derive(Clone, Copy, PartialEq)]
enum Share {
    Whole,
    /// The passes, for one chunk.
    Chunk,
    LastChunk,
    /// The other steps, which take the whole batch.
    AfterChunks,
}

impl Prepared {
    /// Enqueues the recipe within a submission. It works in the memory at `work` and `pooled`.
    ///
    /// # Safety
    /// As for [`Self::enqueue`].
    #[inline(always)]
    pub unsafe fn enqueue_all(
        &self,
        loaded: &Loaded,
        current: &Current,
        raw: &RawStream,
        [work, pooled]: [u64; 2],
        words: &[u64],
    ) -> Result<()> {
        let bases = ([work, pooled, 0], words);
        // SAFETY: passed on to the caller.
        unsafe {
            match &self.recipe.chunks {
                None => self.enqueue(loaded, current, raw, bases, Share::Whole),
                Some(chunks) => {
                    raw.on_two_lanes(current, |lanes| {
                        self.enqueue_chunks(loaded, current, lanes, bases, chunks)
                    })?;
                    self.enqueue(loaded, current, raw, bases, Share::AfterChunks)
                }
            }
        }
    }

    /// Chunks take turns on the lanes, each of which has half of the pooled memory.
    ///
    /// # Safety
    /// As for [`Self::enqueue`].
    #[inline(never)]
    unsafe fn enqueue_chunks(
        &self,
        loaded: &Loaded,
        current: &Current,
        lanes: [&Queue; 2],
        (own, words): Bases,
        chunks: &Chunks,
    ) -> Result<()> {
        (0..chunks.count()).try_for_each(|chunk| {
            let (mut own, mut words, lane) = (own, Words::from_slice(words), chunk % lanes.len());
            for (base, bytes) in words.iter_mut().zip(&chunks.row_bytes) {
                *base = base.wrapping_add_signed(((chunk * chunks.rows) as isize * bytes) as i64);
            }
            for (base, bytes) in words.iter_mut().zip(&chunks.lane_bytes) {
                *base = base.wrapping_add((lane * bytes) as u64);
            }
            own[POOLED] += (lane * self.recipe.pooled_bytes / lanes.len()) as u64;
            // SAFETY: the chunk's rows lie in the buffers, and apart from the other lane's.
            unsafe {
                self.enqueue(
                    loaded,
                    current,
                    lanes[lane],
                    (own, &words),
                    if chunk + 1 == chunks.count() { Share::LastChunk } else { Share::Chunk },
                )
            }
        })
    }

    /// # Safety
    /// The submission must claim everything that the steps use, and the buffers fit the recipe,
    /// whose lowering keeps each step inside them.
    #[inline(always)]
    unsafe fn enqueue(
        &self,
        loaded: &Loaded,
        current: &Current,
        raw: &Queue,
        (own, words): Bases,
        share: Share,
    ) -> Result<()> {
        let mut plans = self.plans.iter();
        for (step, LoadedStep { launches, places }) in self.recipe.steps.iter().zip(&loaded.steps) {
            let is_pass = matches!(step.action, Action::Pass(_));
            if share != Share::Whole && is_pass == (share == Share::AfterChunks) {
                continue;
            }
            let address = |&BufferAddress { base, offset }: &BufferAddress| {
                own.get(base).unwrap_or_else(|| &words[base - CALLERS]) + offset
            };
            let at = |index: usize| address(&places[index]);
            // SAFETY: passed on to the caller.
            unsafe {
                match (&step.action, launches.get(usize::from(share == Share::LastChunk))) {
                    (_, Some(launch)) => {
                        let mut addresses = SmallVec::<[_; 8]>::new();
                        for place in places {
                            addresses.push(address(place));
                        }
                        launch.enqueue(current, raw, &addresses)
                    }
                    (Action::Cufft { call, direction, repeats }, _) => {
                        let plan = plans.next().expect("each cuFFT step has a plan");
                        let bytes =
                            |offset: usize, complex| (offset * call.format.bytes(complex)) as u64;
                        for index in 0..repeats.count() {
                            let (from, to) = repeats.offsets(index);
                            let from = at(1) + bytes(from, call.input.complex);
                            let to = at(0) + bytes(to, call.output.complex);
                            plan.enqueue(current, raw, *direction, [from, to, own[WORK]])?;
                        }
                        Ok(())
                    }
                    (&Action::Copy { bytes }, _) => {
                        cu!(current.cuMemcpyDtoDAsync_v2(at(0), at(1), bytes, raw.handle.0))
                    }
                    (&Action::Zero { bytes }, _) => {
                        cu!(current.cuMemsetD8Async(at(0), 0, bytes, raw.handle.0))
                    }
                    (_, None) => unreachable!("every other step has a kernel"),
                }
            }?;
        }
        Ok(())
    }
}
