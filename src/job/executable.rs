//! A schedule in a context: first an outline, which has only cuFFT's plans, and then with its kernels loaded.

use super::source::{JobSource, Traced};
use super::tasks::{LoadedTasks, PreparedTasks, Scratch};
use crate::driver::{Context, Stream};
use crate::engine::compile::{compile_passes, load_many_maps};
use crate::engine::job_cache::JobCache;
use crate::engine::options::Form;
use crate::engine::recipe::Method;
use crate::engine::work_area::WorkMemory;
use crate::error::{Error, Result};
use crate::expr::ViewLayout;
use crate::memory::{Allocation, Region};
use crate::raw::{Access, Claim, ClaimSet};
use crate::schedule::Schedule;
use std::panic::Location;
use std::sync::Arc;

/// What the executables of one job in one context have in common.
#[derive(Clone, Default)]
pub(crate) struct Resources {
    pub cache: Arc<JobCache>,
    pub work_area: Option<Arc<WorkMemory>>,
    /// What the setup has made of the job's settings.
    pub settings: Option<Allocation>,
}

/// What can be said of a schedule once cuFFT has planned its part.
#[derive(Clone)]
pub(crate) struct Summary {
    pub method: Method,
    /// The dense layout of each result.
    pub results: Vec<ViewLayout>,
    /// What a call works in.
    pub temporary_bytes: usize,
    /// The work area that it asks for, and the most that it then takes from the pool.
    pub reserved_bytes: usize,
    pub pooled_bytes: usize,
    fixed_bytes: usize,
    pub explanation: Arc<str>,
}

impl Summary {
    /// The device memory that it needs besides the caller's arrays.
    pub fn extra_bytes(&self) -> usize {
        self.reserved_bytes.saturating_add(self.pooled_bytes).saturating_add(self.fixed_bytes)
    }
}

pub(crate) struct Outline {
    /// The setup, and a call's tasks.
    tasks: [PreparedTasks; 2],
    /// Whether each of those wants the work area.
    reserves: [bool; 2],
    has_settings: bool,
    tables: Vec<(usize, Arc<[u8]>)>,
    pub summary: Summary,
    name: Arc<str>,
}

pub(crate) struct Executable {
    main: LoadedTasks,
    /// It is kept only if it reads settings.
    setup: Option<LoadedTasks>,
    /// What the setup has left.
    fixed: Option<Allocation>,
    pub summary: Summary,
    name: Arc<str>,
}

impl Outline {
    /// Its cuFFT plans stay in the cache for as long as it is kept.
    pub fn new(
        (context, resources): (&Context, &Resources),
        (source, Traced { graph, .. }): (&JobSource, &Traced),
        schedule: Schedule,
    ) -> Result<Self> {
        let explanation = schedule.explain().into();
        let Schedule { method, has_settings, setup, main, tables, fixed_bytes, temporary_bytes } =
            schedule;
        let tasks = [
            PreparedTasks::new(context, setup, temporary_bytes[0], &resources.cache)?,
            PreparedTasks::new(context, main, temporary_bytes[1], &resources.cache)?,
        ];
        let holds_all = method.form == Form::Generated
            && source.plan.as_ref().is_some_and(|plan| plan.reserves_temporaries);
        let reserved = |scratch: Scratch| match resources.work_area {
            None => 0,
            Some(_) if holds_all => scratch.bytes(),
            Some(_) => scratch.work_bytes,
        };
        let both = tasks.each_ref().map(|it| it.scratch);
        let most = |bytes: &dyn Fn(Scratch) -> usize| bytes(both[0]).max(bytes(both[1]));
        let results =
            graph.results.iter().map(|parts| ViewLayout::row_major(graph.shape_of(parts)));
        let summary = Summary {
            method,
            results: results.collect(),
            temporary_bytes: both[1].bytes(),
            reserved_bytes: most(&reserved),
            pooled_bytes: most(&|it| it.bytes() - reserved(it)),
            fixed_bytes,
            explanation,
        };
        let name = match (&source.plan, tasks[1].recipes().next()) {
            (None, Some((first, _))) => format!("job that starts with {}", first.name).into(),
            _ => source.name().into(),
        };
        let reserves = both.map(|it| reserved(it) > 0);
        Ok(Self { tasks, reserves, has_settings, tables, summary, name })
    }

    /// Compiles and loads the kernels. It also runs the setup, unless that waits for settings.
    pub fn load(self, context: &Context, resources: &Resources) -> Result<Executable> {
        let Self { tasks, reserves, has_settings, tables, summary, name } = self;
        let recipes = || tasks.iter().flat_map(|it| it.recipes());
        let mut passes = compile_passes(context, recipes())?.into_iter();
        let _maps = load_many_maps(context, recipes().map(|(recipe, _)| recipe))?;
        let [setup, main] = tasks;
        let mut load = |tasks: PreparedTasks, reserves: bool| {
            let work_area = resources.work_area.clone().filter(|_| reserves);
            tasks.load((context, &resources.cache), &mut passes, work_area)
        };
        let (setup, main) = (load(setup, reserves[0])?, load(main, reserves[1])?);

        let bytes = summary.fixed_bytes;
        let fixed = match &resources.settings {
            Some(shared) => Some(shared.clone()),
            None if bytes == 0 => None,
            None if has_settings => Some(context.allocate_settled(bytes)?),
            None => Some(context.allocate_unsettled(bytes)?),
        };
        assert!(
            fixed.as_ref().map_or(0, |it| it.bytes) == bytes,
            "all layouts store a setting alike"
        );
        let mut executable = Executable { main, setup: Some(setup), fixed, summary, name };
        if has_settings {
            assert!(tables.is_empty(), "a job with settings has no tables");
            return Ok(executable);
        }
        if let Some(fixed) = &executable.fixed {
            let stream = context.setup_stream()?;
            for (start, bytes) in tables {
                let (address, len) = (fixed.address + start as u64, bytes.len());
                stream.upload_bytes(&bytes, Region { address, bytes: len, ..fixed.region() })?;
            }
            // SAFETY: the setup takes no argument.
            unsafe { executable.set_up(&stream, None::<Claim>, &[]) }?;
            context.settle(fixed)?;
        }
        // Unloading its kernels stalls the device, which must not be left to a later call.
        executable.setup = None;
        context.release_finished();
        Ok(executable)
    }
}

impl Executable {
    /// The memory that holds what it makes of its settings, if it has any.
    pub fn settings(&self) -> Option<&Allocation> {
        self.setup.as_ref().and(self.fixed.as_ref())
    }

    pub fn cufft_handles(&self) -> Vec<i32> {
        self.main.cufft_plans().map(|plan| plan.handle).collect()
    }

    /// Fills the fixed memory from the settings. It does nothing if there are none.
    ///
    /// # Safety
    /// As for [`Self::run`], of the settings.
    #[track_caller]
    pub unsafe fn set_up<'a>(
        &self,
        stream: &Stream,
        claims: impl ClaimSet<'a>,
        words: &[u64],
    ) -> Result<()> {
        let Some((setup, fixed)) = self.setup.as_ref().zip(self.fixed.as_ref()) else {
            return Ok(());
        };
        let memory = claims.and(Claim::unborrowed(&fixed.resource, Access::Write));
        // SAFETY: the fixed memory has the size that was scheduled. The rest is passed on to the caller.
        unsafe { setup.submit(stream, memory, (words, fixed.address), Err) }?;
        stream.raw.launched(&self.name, Location::caller())
    }

    /// # Safety
    /// `words` must be those of arrays that have the layouts which were scheduled, and `claims` must have those.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn run<'a>(
        &self,
        stream: &Stream,
        claims: impl ClaimSet<'a>,
        words: &[u64],
    ) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.run_or(stream, claims, words, Err) }
    }

    /// Like [`Self::run`], but calls `on_shortage` in its place if there is no room for its temporaries.
    ///
    /// # Safety
    /// As for [`Self::run`].
    #[inline(always)]
    #[track_caller]
    pub unsafe fn run_or<'a>(
        &self,
        stream: &Stream,
        claims: impl ClaimSet<'a>,
        words: &[u64],
        on_shortage: impl FnOnce(Error) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: any fixed memory is claimed too. The rest is passed on to the caller.
        unsafe {
            match &self.fixed {
                None => self.main.submit(stream, claims, (words, 0), on_shortage),
                Some(fixed) => {
                    let access = if self.setup.is_some() { Access::Read } else { Access::Keep };
                    let memory = claims.and(Claim::unborrowed(&fixed.resource, access));
                    self.main.submit(stream, memory, (words, fixed.address), on_shortage)
                }
            }
        }?;
        stream.raw.launched(&self.name, Location::caller())
    }
}
