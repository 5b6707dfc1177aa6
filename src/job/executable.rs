//! A schedule with its kernels loaded, which runs as one submission.

use crate::driver::{Context, Stream};
use crate::engine::job_cache::JobCache;
use crate::engine::prepared::{Coefficients, Loaded, Prepared, compile_passes};
use crate::engine::recipe::{Action, Arena};
use crate::error::Result;
use crate::expr::{ViewLayout, Words};
use crate::memory::{Allocation, Region};
use crate::raw::{Access, Callee, Claim, ClaimSet, Current, Listed, RawStream, Resource};
use crate::schedule::{Address, Base, Schedule, Task, TaskTree};
use std::fmt::Write;
use std::panic::Location;
use std::sync::Arc;

/// The recipes whose passes are compiled side by side.
const COMPILED_AT_ONCE: usize = 8;

struct LoadedTask {
    prepared: Prepared,
    loaded: Loaded,
    words: Vec<Address>,
    pooled: Address,
    moved_bytes: usize,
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
    /// The dense layout of each result.
    pub results: Vec<ViewLayout>,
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
            TaskTree::try_map(trees, &mut |Task {
                                               recipe,
                                               words,
                                               pooled,
                                               alignment,
                                               moved_bytes,
                                           }| {
                let prepared = Prepared::new(context, recipe, cache)?;
                let loaded = prepared.load(
                    context,
                    cache,
                    &Coefficients::default(),
                    alignment,
                    &mut passes,
                )?;
                Ok(LoadedTask { prepared, loaded, words, pooled, moved_bytes })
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

fn explain(trees: &[TaskTree<LoadedTask>], depth: usize, text: &mut String) -> std::fmt::Result {
    for tree in trees {
        write!(text, "{}", "  ".repeat(depth))?;
        match tree {
            TaskTree::Repeat { count, body } => {
                writeln!(text, "{count} times:")?;
                explain(body, depth + 1, text)?;
            }
            TaskTree::Run(LoadedTask {
                prepared: Prepared { recipe, plans, .. },
                moved_bytes,
                ..
            }) => {
                let passes =
                    recipe.steps.iter().filter(|it| matches!(it.action, Action::Pass(_))).count();
                let counts = [
                    (passes, "pass", "passes"),
                    (plans.len(), "cuFFT call", "cuFFT calls"),
                    (recipe.steps.len() - passes - plans.len(), "kernel", "kernels"),
                ];
                let counts = counts.iter().filter(|(count, ..)| *count > 0);
                let engines = Vec::from_iter(counts.map(|&(count, one, many)| {
                    format!("{count} {}", if count == 1 { one } else { many })
                }));
                let chunks = recipe
                    .chunks
                    .as_ref()
                    .map_or(String::new(), |it| format!(" in {} chunks", it.count()));
                writeln!(
                    text,
                    "{}: {}{chunks}, {moved_bytes} bytes",
                    recipe.name,
                    engines.join(" and ")
                )?;
            }
        }
    }
    Ok(())
}

impl Executable {
    /// Compiles and loads the kernels, and runs the setup.
    pub fn new(context: &Context, schedule: Schedule, results: Vec<ViewLayout>) -> Result<Self> {
        let Schedule { setup, main, tables, fixed_bytes, temporary_bytes: [for_setup, for_main] } =
            schedule;
        let cache = JobCache::default();
        let fixed = (fixed_bytes > 0).then(|| context.allocate_settled(fixed_bytes)).transpose()?;
        if let Some(fixed) = &fixed {
            let (stream, setup) =
                (context.setup_stream()?, LoadedTasks::new(context, setup, for_setup, &cache)?);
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
        let name =
            format!("job that gives {:?}", Vec::from_iter(results.iter().map(|it| &it.shape)))
                .into();
        Ok(Self { main: LoadedTasks::new(context, main, for_main, &cache)?, fixed, results, name })
    }

    pub fn temporary_bytes(&self) -> usize {
        self.main.temporary_bytes
    }

    pub fn explain(&self) -> String {
        let mut text = String::new();
        explain(&self.main.trees, 0, &mut text).expect("a string takes any text");
        text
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
