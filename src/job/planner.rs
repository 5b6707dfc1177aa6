//! A job without its types: traces and schedules it for each layout of a call, and keeps what that gives.

use super::executable::Executable;
use super::layouts::{CallLayout, TypedCall, completed, shape_of};
use super::measure::time;
use super::results::Results;
use super::results::sealed::Filled;
use crate::driver::{Context, PerContext, Stream};
use crate::engine::options::{Form, Fusion};
use crate::engine::prepared::hardware_of;
use crate::engine::recipe::Method;
use crate::engine::wisdom::Wisdom;
use crate::error::{ErrorKind, Result, ensure};
use crate::expr::{Call, ViewLayout, Words};
use crate::graph::ArrayGraph;
use crate::raw::{Access, Claim};
use crate::schedule::schedule;
use crate::shape::ElementType;
use crate::sync::lock;
use lru::LruCache;
use rustc_hash::FxBuildHasher;
use std::num::NonZero;
use std::sync::{Arc, Mutex};

/// The layouts whose kernels a job keeps loaded in each context.
const MOST_LAYOUTS: NonZero<usize> = NonZero::new(32).unwrap();

pub(super) type Trace = dyn Fn(&[(ElementType, &[usize])]) -> Result<ArrayGraph> + Send + Sync;

type Executables = Mutex<LruCache<CallLayout, Arc<Executable>, FxBuildHasher>>;

pub(super) struct JobPlanner {
    pub trace: Arc<Trace>,
    /// Those of the arguments, and then of the results.
    pub types: Vec<ElementType>,
    pub arguments: usize,
    pub fusion: Fusion,
    pub executables: PerContext<Executables>,
}

/// What was planned ahead for some shapes.
pub(super) struct PlannedAhead {
    pub shapes: Vec<Vec<usize>>,
    pub layout: CallLayout,
    pub executable: Arc<Executable>,
}

impl JobPlanner {
    /// Threads that race only repeat some work.
    pub fn executable(&self, context: &Context, layout: CallLayout) -> Result<Arc<Executable>> {
        let all = self
            .executables
            .get(context, || Ok(Mutex::new(LruCache::with_hasher(MOST_LAYOUTS, FxBuildHasher))))?;
        if let Some(known) = lock(&all).get(&layout) {
            return Ok(known.clone());
        }
        let executable = Arc::new(self.plan(context, &layout)?);
        // Dropping kernels may block, so it happens once the lock is let go.
        let _evicted = lock(&all).push(layout, executable.clone());
        Ok(executable)
    }

    #[cold]
    fn plan(&self, context: &Context, layout: &CallLayout) -> Result<Executable> {
        let arguments =
            (0..self.arguments).map(|index| (self.types[index], shape_of(layout, index)));
        let graph = (self.trace)(&Vec::from_iter(arguments))?;
        let results = Vec::from_iter(graph.results.iter().map(|parts| graph.shape_of(parts)));
        let (operands, hardware) = (completed(layout, &results)?, hardware_of(context));
        let build = |form| {
            let results = results.iter().map(|shape| ViewLayout::row_major(shape)).collect();
            Executable::new(context, schedule(&graph, &operands, form, hardware)?, results)
        };
        let by_rule = || match build(Form::Generated) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                log::log!(
                    if self.fusion == Fusion::On { log::Level::Warn } else { log::Level::Debug },
                    "using cuFFT for a job: {error}"
                );
                build(Form::Unfused)
            }
            outcome => outcome,
        };
        match self.fusion {
            Fusion::Off => build(Form::Unfused),
            Fusion::Auto | Fusion::On => by_rule(),
            Fusion::Exact { forward, inverse } => {
                ensure!(
                    forward == inverse && forward != Form::Direct,
                    "a job is all `Generated` or all `Unfused`, and cannot have {forward:?} and {inverse:?}"
                );
                build(forward)
            }
            Fusion::Measured => {
                let methods =
                    [Form::Generated, Form::Unfused].map(|form| Method::new(form, hardware));
                let wisdom = Wisdom::of(context, &(&graph.nodes, &graph.results, &operands))?;
                if let Some(method) = wisdom.recall(&methods) {
                    return build(method.form);
                }
                context.raw().gate.check_not_recording("measure a job")?;
                let timed = |method: Method| {
                    let executable = build(method.form)?;
                    Ok((time(context, &executable, &operands, &self.types)?, method, executable))
                };
                // If only one form works, or memory is too short to time them, there is nothing to remember.
                let Ok(all) = methods.into_iter().map(timed).collect::<Result<Vec<_>>>() else {
                    return by_rule();
                };
                let (_, method, fastest) =
                    all.into_iter().min_by_key(|(time, ..)| *time).expect("there are two");
                wisdom.remember(method);
                Ok(fastest)
            }
        }
    }

    /// Checks a call, and finds its executable and its words.
    fn prepare(
        &self,
        stream: &Stream,
        call: &Call,
        ahead: Option<&PlannedAhead>,
        words: &mut Words,
    ) -> Result<Arc<Executable>> {
        crate::sys::fork::check()?;
        let typed = TypedCall {
            call,
            types: &self.types,
            arguments: self.arguments,
            planned: ahead.map(|it| &it.shapes[..]),
        };
        let layout = typed.layout(words)?;
        typed.check_planned(&layout)?;
        let executable = match ahead {
            Some(ahead) if ahead.layout == layout => ahead.executable.clone(),
            _ => self.executable(stream.context(), layout)?,
        };
        typed.check_outputs(&executable.results).map(|()| executable)
    }

    #[track_caller]
    pub fn run(&self, stream: &Stream, call: &Call, ahead: Option<&PlannedAhead>) -> Result<()> {
        let (claims, mut words) = (call.claims(&stream.raw)?, Words::new());
        let executable = self.prepare(stream, call, ahead, &mut words)?;
        // SAFETY: it was scheduled for the layouts of the call's arrays, which are claimed.
        unsafe { executable.run(stream, &claims, &words) }
    }

    /// `call` has no outputs.
    #[track_caller]
    pub fn call<O: Results>(
        &self,
        stream: &Stream,
        call: &Call,
        ahead: Option<&PlannedAhead>,
    ) -> Result<O::Arrays> {
        let (claims, mut words) = (call.claims(&stream.raw)?, Words::new());
        let executable = self.prepare(stream, call, ahead, &mut words)?;
        let results = executable.results.iter().zip(&self.types[self.arguments..]);
        let memory = results
            .map(|(layout, element)| stream.allocate_buffer(layout.count() * element.bytes()));
        let memory = memory.collect::<Result<Vec<_>>>()?;
        words.extend(memory.iter().flat_map(|it| [it.address, 0]));
        let claims = Vec::from_iter(
            claims
                .iter()
                .copied()
                .chain(memory.iter().map(|it| Claim::new(&it.resource, Access::Write))),
        );
        // SAFETY: as in `run`, and each result has dense memory of its size, all of which the job writes.
        unsafe { executable.run(stream, &claims, &words) }?;
        let arrays = &mut memory.into_iter().zip(&executable.results);
        Ok(O::wrap(&mut Filled { context: stream.context(), arrays }))
    }
}
