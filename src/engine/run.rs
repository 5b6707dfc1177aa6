//! The one executor: checks the buffers, and enqueues a recipe's steps as one submission.

use super::prepared::{BufferAddress, CALLERS, Loaded, LoadedStep, POOLED, Prepared, WORK};
use super::recipe::{Action, Chunks};
use super::work_area::WorkMemory;
use crate::driver::Stream;
use crate::error::{Result, ensure};
use crate::expr::Words;
use crate::memory::{Allocation, Region};
use crate::raw::{Access, Callee, Claim, ClaimSet, Current, Listed, Queue, RawStream, cu};
use smallvec::SmallVec;
use std::panic::Location;

/// A run's addresses: those of our own memory, and the caller's.
type Bases<'a> = ([u64; CALLERS], &'a [u64]);

/// The memory that a run works in.
#[derive(Clone, Copy)]
pub(crate) struct Scratch<'a> {
    pub work: &'a WorkMemory,
    /// From [`Prepared::temporaries`].
    pub pooled: Option<&'a Allocation>,
}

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
    /// Refuses buffers that the recipe cannot take.
    #[inline(always)]
    pub fn check(&self, input: Region, output: Region) -> Result<()> {
        let is_aligned = (input.address | output.address) & (self.recipe.alignment as u64 - 1) == 0;
        if [input.bytes, output.bytes] == self.bytes && is_aligned && input.is_apart_from(output) {
            return Ok(());
        }
        self.check_closely(input, output)
    }

    #[inline(never)]
    fn check_closely(&self, input: Region, output: Region) -> Result<()> {
        let recipe = &self.recipe;
        recipe.check_lengths(input.bytes, output.bytes)?;
        input.check_alignment(recipe.alignment, recipe.input.name)?;
        output.check_alignment(recipe.alignment, recipe.output.name)?;
        if input.address != output.address {
            return input.check_disjoint(output);
        }
        ensure!(
            recipe.works_in_place || recipe.steps.is_empty(),
            "this cannot run in place: a real plan must be built with `in_place`, and any other job needs \
             one shape and the same strides on both sides"
        );
        Ok(())
    }

    /// What one run takes from the pool.
    #[inline(always)]
    pub fn temporaries(&self, stream: &Stream) -> Result<Option<Allocation>> {
        let bytes = self.recipe.pooled_bytes;
        (bytes > 0).then(|| stream.allocate(bytes)).transpose()
    }

    /// # Safety
    /// `loaded` and the temporaries must be this recipe's, for the alignment of the caller's buffers.
    /// Those must fit the recipe, have the addresses in `words`, and be what `buffers` claims.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn run<'a>(
        &self,
        loaded: &Loaded,
        stream: &Stream,
        scratch: Scratch,
        buffers: impl ClaimSet<'a>,
        words: &[u64],
    ) -> Result<()> {
        let raw = &stream.raw;
        match (loaded.lone_call, &*self.plans, words) {
            // The host's time is most of a small transform, and a walk over the steps would add 3%.
            (Some(direction), [plan], &[input, output]) => {
                let claims = buffers.and(Claim::new(&plan.resource, Access::Keep));
                // SAFETY: the call needs only the plan and the buffers, which fit it.
                raw.submit_to(
                    Callee::Anyone,
                    &claims,
                    #[inline(always)]
                    |current| unsafe { plan.enqueue(current, raw, direction, [input, output, 0]) },
                )
            }
            // SAFETY: passed on to the caller.
            _ => unsafe { self.submit_steps(loaded, stream, scratch, buffers, words) },
        }?;
        raw.launched(&loaded.name, Location::caller())
    }

    /// # Safety
    /// As for [`Self::run`].
    #[inline]
    unsafe fn submit_steps<'a>(
        &self,
        loaded: &Loaded,
        stream: &Stream,
        Scratch { work, pooled }: Scratch,
        buffers: impl ClaimSet<'a>,
        words: &[u64],
    ) -> Result<()> {
        let raw = &stream.raw;
        let work = (self.work_bytes > 0).then(|| work.get()).flatten();
        let held =
            loaded.held.iter().map(|(resource, access)| Claim::unborrowed(resource, *access));
        let [of_work, of_pooled] = [work.as_ref(), pooled]
            .map(|memory| memory.map(|it| Claim::new(&it.resource, Access::Write)));
        let claims = buffers.and((Listed(held), (of_work, of_pooled)));
        let callee = if self.plans.is_empty() { Callee::Driver } else { Callee::Anyone };
        raw.submit_to(
            callee,
            &claims,
            #[inline(always)]
            |current| {
                assert!(
                    work.as_ref().map_or(0, |work| work.bytes) >= self.work_bytes,
                    "plans reserve their work area"
                );
                let [work, pooled] =
                    [work.as_ref(), pooled].map(|memory| memory.map_or(0, |it| it.address));
                // SAFETY: all that the steps use is claimed, and the buffers fit the recipe.
                unsafe { self.enqueue_all(loaded, current, raw, [work, pooled], words) }
            },
        )
    }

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

    /// Chunks take turns on the lanes, each of which has half of the scratch memory.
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
            own[WORK] += (lane * self.recipe.scratch_bytes / lanes.len()) as u64;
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
