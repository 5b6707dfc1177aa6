//! A job in one context: schedules it for each layout of a call, and keeps what that gives.

use super::choose::{Choice, Chooser};
use super::executable::{Executable, Outline, Resources};
use super::layouts::CallLayout;
use super::results::Results;
use super::results::sealed::Filled;
use super::source::JobSource;
use crate::driver::{Context, Stream};
use crate::engine::options::Fusion;
use crate::engine::recipe::Method;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Call, Words};
use crate::raw::{Access, Claim, Listed};
use crate::sync::lock;
use lru::LruCache;
use rustc_hash::FxBuildHasher;
use std::sync::{Arc, Mutex};

/// The layouts whose kernels stay loaded.
const MOST_LAYOUTS: usize = 32;

enum Selection {
    /// Each layout gets a choice of its own.
    Free(Fusion),
    /// With the planner of the other engine, for a call that finds too little memory.
    Pinned(Method, Option<Box<JobPlanner>>),
}

/// It holds no [`Context`], so that a context may cache it.
pub(crate) struct JobPlanner {
    pub source: Arc<JobSource>,
    selection: Selection,
    pub resources: Resources,
    executables: Mutex<LruCache<CallLayout, Arc<Executable>, FxBuildHasher>>,
    /// The outline for one layout, if that has been made and not yet loaded.
    pub draft: Mutex<Option<(CallLayout, Outline)>>,
}

impl JobPlanner {
    fn with(source: Arc<JobSource>, selection: Selection, resources: Resources) -> Self {
        let executables = Mutex::new(LruCache::unbounded_with_hasher(FxBuildHasher));
        Self { source, selection, resources, executables, draft: Mutex::default() }
    }

    pub fn new(source: Arc<JobSource>, fusion: Fusion) -> Self {
        Self::with(source, Selection::Free(fusion), Resources::default())
    }

    /// One that keeps to the method which has come of `choice`.
    pub fn pinned(
        source: Arc<JobSource>,
        (method, choice): (Method, &Choice),
        resources: Resources,
    ) -> Self {
        // Settings are stored in one engine's order.
        let other = choice.alternative_to(method).filter(|_| resources.settings.is_none());
        let other = other
            .map(|it| Self::with(source.clone(), Selection::Pinned(it, None), resources.clone()));
        Self::with(source, Selection::Pinned(method, other.map(Box::new)), resources)
    }

    /// Its method and any other, if it is pinned.
    pub fn methods(&self) -> Vec<Method> {
        let Selection::Pinned(method, other) = &self.selection else { return Vec::new() };
        [*method].into_iter().chain(other.iter().flat_map(|it| it.methods())).collect()
    }

    /// What `finish` makes of the job's outline for a layout.
    pub fn plan<T>(
        &self,
        context: &Context,
        layout: &CallLayout,
        finish: impl Fn(Outline) -> Result<T>,
    ) -> Result<T> {
        let Self { source, resources, .. } = self;
        let chooser = Chooser { context, source, traced: source.traced(layout)?, resources };
        match self.selection {
            Selection::Free(fusion) => chooser.carry_out(&mut chooser.choice(fusion)?, finish),
            Selection::Pinned(method, _) => finish(chooser.outline(method, None)?),
        }
    }

    /// Threads that race only repeat some work.
    pub fn executable(&self, context: &Context, layout: CallLayout) -> Result<Arc<Executable>> {
        crate::sys::fork::check()?;
        if let Some(known) = lock(&self.executables).get(&layout) {
            return Ok(known.clone());
        }
        let draft = lock(&self.draft).take_if(|(own, _)| *own == layout);
        let load = |outline: Outline| outline.load(context, &self.resources);
        let executable = Arc::new(match draft {
            Some((_, outline)) => load(outline)?,
            None => self.plan(context, &layout, load)?,
        });
        // Dropping kernels may block, so it happens once the lock is let go.
        let _evicted = {
            let mut all = lock(&self.executables);
            (all.put(layout, executable.clone()), (all.len() > MOST_LAYOUTS).then(|| all.pop_lru()))
        };
        Ok(executable)
    }

    /// The other engine's executable for a run of `own` that could not get its temporaries, if the other needs less.
    #[cold]
    pub fn instead_of(
        &self,
        (context, layout): (&Context, CallLayout),
        own: &Executable,
        failure: Error,
    ) -> Result<Arc<Executable>> {
        let (Selection::Pinned(_, Some(other)), ErrorKind::OutOfMemory) =
            (&self.selection, failure.kind())
        else {
            return Err(failure);
        };
        let shapes =
            |it: &Executable| Vec::from_iter(it.summary.results.iter().map(|it| it.shape.clone()));
        let is_better = |it: &Arc<Executable>| {
            it.summary.temporary_bytes < own.summary.temporary_bytes && shapes(it) == shapes(own)
        };
        other.executable(context, layout).ok().filter(is_better).ok_or(failure)
    }

    /// Runs a call that has no outputs into new arrays.
    ///
    /// # Safety
    /// `executable` and `words` must be for the layout of `call`, with dense results.
    #[track_caller]
    pub(super) unsafe fn call<O: Results>(
        &self,
        stream: &Stream,
        call: &Call,
        executable: &Executable,
        mut words: Words,
    ) -> Result<O::Arrays> {
        let (claims, layouts) = (call.claims(&stream.raw)?, &executable.summary.results);
        let results = layouts.iter().zip(&self.source.types[self.source.arguments..]);
        let memory = results
            .map(|(layout, element)| stream.allocate_buffer(layout.count() * element.bytes()));
        let memory = memory.collect::<Result<Vec<_>>>()?;
        words.extend(memory.iter().flat_map(|it| [it.address, 0]));
        let written = memory.iter().map(|it| Claim::new(&it.resource, Access::Write));
        // SAFETY: every array is claimed. Each result has dense memory of its size, all of which the job writes.
        unsafe { executable.run(stream, Listed(claims.iter().copied().chain(written)), &words) }?;
        let arrays = &mut memory.into_iter().zip(layouts);
        Ok(O::wrap(&mut Filled { context: stream.context(), arrays }))
    }
}
