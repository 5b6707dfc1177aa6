//! A schedule with its kernels loaded, which runs as one submission.

use crate::driver::{Context, Stream};
use crate::engine::job_cache::JobCache;
use crate::engine::options::Form;
use crate::engine::prepared::{Coefficients, Loaded, Prepared, compile_passes};
use crate::engine::recipe::Arena;
use crate::error::Result;
use crate::expr::{ViewLayout, Words};
use crate::graph::ArrayGraph;
use crate::memory::{Allocation, Region};
use crate::raw::{Access, Callee, Claim, ClaimSet, Current, Listed, RawStream, Resource};
use crate::schedule::{Address, Base, Schedule, Task, TaskTree};
use std::panic::Location;
use std::sync::Arc;

/// The recipes whose passes are compiled side by side.
const COMPILED_AT_ONCE: usize = 8;

struct LoadedTask {
    prepared: Prepared,
    loaded: Loaded,
    words: Vec<Address>,
    pooled: Address,
}

/// Some tasks, with all that they need besides a call's arrays.
struct LoadedTasks {
    trees: Vec<TaskTree<LoadedTask>>,
    /// Their modules, plans and tables.
    held: Vec<(Arc<Resource>, Access)>,
    /// Where cuFFT's work area starts in the temporary memory, and where that ends.
    work_offset: usize,
    temporary_bytes: usize,
    callee: Callee,
}

pub(super) struct Executable {
    main: LoadedTasks,
    /// What the setup has left.
    fixed: Option<Allocation>,
    pub summary: Summary,
    name: Arc<str>,
}

/// The addresses that a run's tasks start from.
struct Bases<'a> {
    words: &'a [u64],
    temporary: u64,
    fixed: u64,
}

impl Bases<'_> {
    #[inline]
    fn resolve(&self, Address { base, offset }: Address) -> u64 {
        let base = match base {
            Base::Word(word) => self.words[word],
            Base::Temporary => self.temporary,
            Base::Fixed => self.fixed,
        };
        base.wrapping_add_signed(offset as i64)
    }
}

impl LoadedTasks {
    fn new(
        context: &Context,
        trees: Vec<TaskTree<Task<Address>>>,
        temporary_bytes: usize,
        cache: &JobCache,
    ) -> Result<Self> {
        let mut passes = Vec::new();
        for tasks in TaskTree::tasks(&trees).chunks(COMPILED_AT_ONCE) {
            passes.extend(compile_passes(
                context,
                tasks.iter().map(|task| (&task.recipe, task.alignment)),
            )?);
        }
        let mut passes = passes.into_iter();
        let trees =
            TaskTree::try_map(trees, &mut |Task { recipe, words, pooled, alignment, .. }| {
                let prepared = Prepared::new(context, recipe, cache)?;
                let loaded = prepared.load(
                    context,
                    cache,
                    &Coefficients::default(),
                    alignment,
                    &mut passes,
                )?;
                Ok(LoadedTask { prepared, loaded, words, pooled })
            })?;
        let tasks = TaskTree::tasks(&trees);
        let mut held =
            Vec::from_iter(tasks.iter().flat_map(|task| task.loaded.held.iter().cloned()));
        held.sort_by_key(|(resource, _)| Arc::as_ptr(resource));
        held.dedup_by_key(|(resource, access)| (Arc::as_ptr(resource), *access));
        let work_bytes = tasks.iter().map(|task| task.prepared.work_bytes).max().unwrap_or(0);
        let callee = if tasks.iter().all(|task| task.prepared.plans.is_empty()) {
            Callee::Driver
        } else {
            Callee::Anyone
        };
        let work_offset =
            temporary_bytes.checked_next_multiple_of(Arena::ALIGNMENT).unwrap_or(usize::MAX);
        Ok(Self {
            trees,
            held,
            work_offset,
            temporary_bytes: work_offset.saturating_add(work_bytes),
            callee,
        })
    }

    /// # Safety
    /// `words` must be those of arrays that have the layouts which were scheduled. `memory` must claim them, and the
    /// fixed memory at `fixed`.
    #[inline]
    unsafe fn submit<'a>(
        &'a self,
        stream: &Stream,
        memory: impl ClaimSet<'a>,
        words: &[u64],
        fixed: u64,
    ) -> Result<()> {
        let temporary = (self.temporary_bytes > 0)
            .then(|| stream.allocate(self.temporary_bytes))
            .transpose()?;
        let held = self.held.iter().map(|(resource, access)| Claim::unborrowed(resource, *access));
        let claims = memory.and((
            Listed(held),
            temporary.as_ref().map(|it| Claim::new(&it.resource, Access::Write)),
        ));
        let bases =
            Bases { words, temporary: temporary.as_ref().map_or(0, |it| it.address), fixed };
        // SAFETY: all that the tasks use is claimed, and the schedule keeps them inside it.
        stream.raw.submit_to(self.callee, &claims, |current| unsafe {
            self.enqueue(&self.trees, current, &stream.raw, &bases)
        })
    }

    /// # Safety
    /// As for [`Prepared::enqueue_all`], for each task.
    unsafe fn enqueue(
        &self,
        trees: &[TaskTree<LoadedTask>],
        current: &Current,
        raw: &RawStream,
        bases: &Bases,
    ) -> Result<()> {
        trees.iter().try_for_each(|tree| match tree {
            TaskTree::Run(LoadedTask { prepared, loaded, words, pooled, .. }) => {
                let own = [bases.temporary + self.work_offset as u64, bases.resolve(*pooled)];
                let words = Words::from_iter(words.iter().map(|&word| bases.resolve(word)));
                // SAFETY: passed on to the caller.
                unsafe { prepared.enqueue_all(loaded, current, raw, own, &words) }
            }
            TaskTree::Repeat { count, body } => {
                // SAFETY: passed on to the caller.
                (0..*count).try_for_each(|_| unsafe { self.enqueue(body, current, raw, bases) })
            }
        })
    }
}

/// What can be said of a schedule once cuFFT has planned its part.
#[derive(Clone)]
pub(super) struct Summary {
    pub form: Form,
    /// The dense layout of each result.
    pub results: Vec<ViewLayout>,
    pub temporary_bytes: usize,
    pub explanation: Arc<str>,
}

impl Summary {
    fn new(graph: &ArrayGraph, schedule: &Schedule) -> Self {
        let results =
            graph.results.iter().map(|parts| ViewLayout::row_major(graph.shape_of(parts)));
        let (form, explanation) = (schedule.form, schedule.explain().into());
        Self {
            form,
            results: results.collect(),
            temporary_bytes: schedule.temporary_bytes[1],
            explanation,
        }
    }
}

impl Executable {
    /// Makes only cuFFT's plans, which stay in `cache` for as long as they are kept.
    pub fn outline(
        context: &Context,
        graph: &ArrayGraph,
        schedule: Schedule,
        cache: &JobCache,
    ) -> Result<(Summary, Vec<Prepared>)> {
        let (mut summary, mut plans) = (Summary::new(graph, &schedule), Vec::new());
        TaskTree::try_map(schedule.main, &mut |task| {
            Prepared::new(context, task.recipe, cache).map(|it| plans.push(it))
        })?;
        let work_bytes = plans.iter().map(|it| it.work_bytes).max().unwrap_or(0);
        summary.temporary_bytes = summary.temporary_bytes.saturating_add(work_bytes);
        plans.retain(|it| !it.plans.is_empty());
        Ok((summary, plans))
    }

    /// Compiles and loads the kernels, and runs the setup.
    pub fn new(
        context: &Context,
        graph: &ArrayGraph,
        schedule: Schedule,
        cache: &JobCache,
    ) -> Result<Self> {
        let mut summary = Summary::new(graph, &schedule);
        let Schedule {
            setup,
            main,
            tables,
            fixed_bytes,
            temporary_bytes: [for_setup, for_main],
            ..
        } = schedule;
        let fixed = (fixed_bytes > 0).then(|| context.allocate_settled(fixed_bytes)).transpose()?;
        if let Some(fixed) = &fixed {
            let (stream, setup) =
                (context.setup_stream()?, LoadedTasks::new(context, setup, for_setup, cache)?);
            for (start, bytes) in tables {
                stream.upload_bytes(
                    &bytes,
                    Region {
                        address: fixed.address + start as u64,
                        bytes: bytes.len(),
                        ..fixed.region()
                    },
                )?;
            }
            // SAFETY: the setup takes no argument, and the fixed memory has the size that was scheduled.
            unsafe {
                setup.submit(
                    &stream,
                    Claim::new(&fixed.resource, Access::Write),
                    &[],
                    fixed.address,
                )
            }?;
            stream.raw.synchronize()?;
            fixed.resource.settle();
        }
        let main = LoadedTasks::new(context, main, for_main, cache)?;
        summary.temporary_bytes = main.temporary_bytes;
        let names =
            TaskTree::tasks(&main.trees).into_iter().map(|task| &task.prepared.recipe.name[..]);
        let name = format!("job that starts with {}", { names }.next().unwrap_or("nothing")).into();
        Ok(Self { main, fixed, summary, name })
    }

    /// # Safety
    /// `words` must be those of arrays that have the layouts which were scheduled, and `claims` must have those.
    #[inline]
    #[track_caller]
    pub unsafe fn run(&self, stream: &Stream, claims: &[Claim], words: &[u64]) -> Result<()> {
        let fixed = self.fixed.as_ref();
        let memory = (
            Listed(claims.iter().copied()),
            fixed.map(|it| Claim::unborrowed(&it.resource, Access::Keep)),
        );
        // SAFETY: passed on to the caller.
        unsafe { self.main.submit(stream, memory, words, fixed.map_or(0, |it| it.address)) }?;
        stream.raw.launched(&self.name, Location::caller())
    }
}
