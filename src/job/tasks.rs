//! A schedule's tasks with their cuFFT plans and then their kernels, which run as one submission.

use crate::driver::{Context, Stream};
use crate::engine::compile::CompiledPass;
use crate::engine::cufft::CufftPlan;
use crate::engine::job_cache::JobCache;
use crate::engine::options::Direction;
use crate::engine::prepared::{Loaded, Prepared};
use crate::engine::recipe::{Arena, Recipe};
use crate::engine::work_area::WorkMemory;
use crate::error::{Error, Result};
use crate::expr::Words;
use crate::raw::{Access, Callee, Claim, ClaimSet, Current, Listed, RawStream, Resource};
use crate::schedule::{Address, Base, Task, TaskTree};
use std::sync::Arc;

struct PreparedTask {
    prepared: Prepared,
    words: Vec<Address>,
    pooled: Address,
    alignment: usize,
}

/// The memory that some tasks work in while they run.
#[derive(Clone, Copy)]
pub(crate) struct Scratch {
    /// cuFFT's part, which comes first.
    pub work_bytes: usize,
    pub temporary_bytes: usize,
}

impl Scratch {
    pub fn bytes(self) -> usize {
        self.work_bytes.saturating_add(self.temporary_bytes)
    }
}

pub(super) struct PreparedTasks {
    trees: Vec<TaskTree<PreparedTask>>,
    pub scratch: Scratch,
}

/// Some tasks, with all that they need besides a call's arrays.
pub(super) struct LoadedTasks {
    trees: Vec<TaskTree<(PreparedTask, Loaded)>>,
    /// Their modules, plans and tables.
    held: Vec<(Arc<Resource>, Access)>,
    scratch: Scratch,
    /// What it cannot hold comes from the pool.
    work_area: Option<Arc<WorkMemory>>,
    callee: Callee,
    lone_call: Option<LoneCall>,
}

/// All there is to do, if that is one call of cuFFT from one of the caller's arrays to another.
struct LoneCall {
    plan: Arc<CufftPlan>,
    direction: Direction,
    words: [usize; 2],
}

/// The addresses that a run's tasks start from.
struct Bases<'a> {
    words: &'a [u64],
    work: u64,
    temporary: u64,
    fixed: u64,
    /// Of the innermost loop.
    round: isize,
}

impl Bases<'_> {
    #[inline]
    fn resolve(&self, Address { base, offset, step }: Address) -> u64 {
        let base = match base {
            Base::Word(word) => self.words[word],
            Base::Temporary => self.temporary,
            Base::Fixed => self.fixed,
        };
        base.wrapping_add_signed(offset.wrapping_add(step * self.round) as i64)
    }
}

impl PreparedTasks {
    pub fn new(
        context: &Context,
        trees: Vec<TaskTree<Task<Address>>>,
        temporary_bytes: usize,
        cache: &JobCache,
    ) -> Result<Self> {
        let trees =
            TaskTree::try_map(trees, &mut |Task { recipe, words, pooled, alignment, .. }| {
                Ok(PreparedTask {
                    prepared: Prepared::new(context, recipe, cache)?,
                    words,
                    pooled,
                    alignment,
                })
            })?;
        let most = TaskTree::tasks(&trees).iter().map(|task| task.prepared.work_bytes).max();
        let work_bytes =
            most.unwrap_or(0).checked_next_multiple_of(Arena::ALIGNMENT).unwrap_or(usize::MAX);
        Ok(Self { trees, scratch: Scratch { work_bytes, temporary_bytes } })
    }

    /// Each with the alignment of its input and its output.
    pub fn recipes(&self) -> impl Iterator<Item = (&Recipe, usize)> {
        TaskTree::tasks(&self.trees).into_iter().map(|task| (&task.prepared.recipe, task.alignment))
    }

    /// `passes` starts with those of its recipes.
    pub fn load(
        self,
        (context, cache): (&Context, &JobCache),
        passes: &mut impl Iterator<Item = CompiledPass>,
        work_area: Option<Arc<WorkMemory>>,
    ) -> Result<LoadedTasks> {
        let mut is_first = true;
        let trees = TaskTree::try_map(self.trees, &mut |task| {
            let place = (task.alignment, std::mem::take(&mut is_first));
            let loaded = task.prepared.load(context, cache, place, passes)?;
            Ok((task, loaded))
        })?;
        let tasks = TaskTree::tasks(&trees);
        let mut held = Vec::from_iter(tasks.iter().flat_map(|(_, it)| it.held.iter().cloned()));
        held.sort_by_key(|(resource, _)| Arc::as_ptr(resource));
        held.dedup_by_key(|(resource, access)| (Arc::as_ptr(resource), *access));
        let has_cufft = tasks.iter().any(|(task, _)| !task.prepared.plans.is_empty());
        let callee = if has_cufft { Callee::Anyone } else { Callee::Driver };
        let lone_call = match &trees[..] {
            [TaskTree::Run((task, _))] if held.len() == 1 => task.lone_call(),
            _ => None,
        };
        Ok(LoadedTasks { trees, held, scratch: self.scratch, work_area, callee, lone_call })
    }
}

impl PreparedTask {
    fn lone_call(&self) -> Option<LoneCall> {
        let word = |index: usize| match self.words[index] {
            Address { base: Base::Word(word), offset: 0, .. } => Some(word),
            _ => None,
        };
        let direction = self.prepared.lone_call()?;
        Some(LoneCall {
            plan: self.prepared.plans[0].clone(),
            direction,
            words: [word(0)?, word(1)?],
        })
    }
}

impl LoadedTasks {
    pub fn cufft_plans(&self) -> impl Iterator<Item = &CufftPlan> {
        let tasks = TaskTree::tasks(&self.trees).into_iter();
        tasks.flat_map(|(task, _)| &task.prepared.plans).map(|plan| &**plan)
    }

    /// If there is no room for its temporaries, it enqueues nothing and leaves the error to `on_shortage`.
    ///
    /// # Safety
    /// `words` must be those of arrays that have the layouts which were scheduled. `memory` must claim them, and the
    /// fixed memory at `fixed`.
    #[inline(always)]
    pub unsafe fn submit<'a>(
        &self,
        stream: &Stream,
        memory: impl ClaimSet<'a>,
        (words, fixed): (&[u64], u64),
        on_shortage: impl FnOnce(Error) -> Result<()>,
    ) -> Result<()> {
        // The host's time is most of a small transform, and a walk over the tasks would add 3%.
        let Some(LoneCall { plan, direction, words: [input, output] }) = &self.lone_call else {
            // SAFETY: passed on to the caller.
            return unsafe { self.submit_all(stream, memory, (words, fixed), on_shortage) };
        };
        let (raw, addresses) = (&stream.raw, [words[*input], words[*output], 0]);
        raw.submit_to(
            Callee::Anyone,
            &memory.and(Claim::new(&plan.resource, Access::Keep)),
            #[inline(always)]
            // SAFETY: the call needs only the plan and the two arrays, which are claimed and fit it.
            |current| unsafe { plan.enqueue(current, raw, *direction, addresses) },
        )
    }

    /// # Safety
    /// As for [`Self::submit`].
    #[inline]
    unsafe fn submit_all<'a>(
        &self,
        stream: &Stream,
        memory: impl ClaimSet<'a>,
        (words, fixed): (&[u64], u64),
        on_shortage: impl FnOnce(Error) -> Result<()>,
    ) -> Result<()> {
        let scratch @ Scratch { work_bytes, temporary_bytes } = self.scratch;
        let area = self.work_area.as_ref().and_then(|area| area.get());
        let area = area
            .filter(|area| area.bytes >= if work_bytes > 0 { work_bytes } else { temporary_bytes });
        let pooled_bytes = match &area {
            None => scratch.bytes(),
            Some(area) if area.bytes < scratch.bytes() => temporary_bytes,
            Some(_) => 0,
        };
        let pooled = match (pooled_bytes > 0).then(|| stream.allocate(pooled_bytes)).transpose() {
            Ok(pooled) => pooled,
            Err(shortage) => return on_shortage(shortage),
        };
        let work = area.as_ref().or(pooled.as_ref()).map_or(0, |it| it.address);
        let temporary =
            area.as_ref().and(pooled.as_ref()).map_or(work + work_bytes as u64, |it| it.address);
        let bases = Bases { words, work, temporary, fixed, round: 0 };

        let held = self.held.iter().map(|(resource, access)| Claim::unborrowed(resource, *access));
        let [of_area, of_pooled] = [&area, &pooled]
            .map(|it| it.as_ref().map(|it| Claim::new(&it.resource, Access::Write)));
        let claims = memory.and((Listed(held), (of_area, of_pooled)));
        // SAFETY: all that the tasks use is claimed, and the schedule keeps them inside it.
        stream.raw.submit_to(self.callee, &claims, |current| unsafe {
            enqueue(&self.trees, current, &stream.raw, &bases)
        })
    }
}

/// # Safety
/// As for [`Prepared::enqueue_all`], for each task.
unsafe fn enqueue(
    trees: &[TaskTree<(PreparedTask, Loaded)>],
    current: &Current,
    raw: &RawStream,
    bases: &Bases,
) -> Result<()> {
    trees.iter().try_for_each(|tree| match tree {
        TaskTree::Run((PreparedTask { prepared, words, pooled, .. }, loaded)) => {
            let (own, mut addresses) = ([bases.work, bases.resolve(*pooled)], Words::new());
            words.iter().for_each(|&word| addresses.push(bases.resolve(word)));
            // SAFETY: passed on to the caller.
            unsafe { prepared.enqueue_all(loaded, current, raw, own, &addresses) }
        }
        TaskTree::Repeat { count, body } => {
            let mut rounds = (0..*count as isize).map(|round| Bases { round, ..*bases });
            // SAFETY: passed on to the caller.
            rounds.try_for_each(|bases| unsafe { enqueue(body, current, raw, &bases) })
        }
    })
}
