//! A job without its types: traces and schedules it for each layout of a call, and keeps what that gives.

use super::executable::{Executable, Summary};
use super::layouts::{CallLayout, TypedCall, completed, dense, shape_of};
use super::measure::time;
use super::results::Results;
use super::results::sealed::Filled;
use crate::driver::{Context, PerContext, Stream};
use crate::engine::job_cache::JobCache;
use crate::engine::options::{Form, Fusion};
use crate::engine::prepared::{Prepared, hardware_of};
use crate::engine::recipe::{Method, WORTHWHILE};
use crate::engine::wisdom::Wisdom;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::expr::{Call, Words};
use crate::graph::ArrayGraph;
use crate::raw::{Access, Claim};
use crate::schedule::{CallOperand, Schedule, TaskTree, schedule};
use crate::shape::{ElementType, count_of};
use crate::sync::lock;
use lru::LruCache;
use rustc_hash::FxBuildHasher;
use std::num::NonZero;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};

/// The layouts whose kernels a job keeps loaded in each context.
const MOST_LAYOUTS: NonZero<usize> = NonZero::new(32).unwrap();

type Trace = dyn Fn(&[(ElementType, &[usize])]) -> Result<ArrayGraph> + Send + Sync;

/// What a job has in one context.
struct Loaded {
    executables: Mutex<LruCache<CallLayout, Arc<Executable>, FxBuildHasher>>,
    shared: JobCache,
}

pub(super) struct JobPlanner {
    trace: Arc<Trace>,
    /// Those of the arguments, and then of the results.
    types: Vec<ElementType>,
    arguments: usize,
    fusion: Fusion,
    /// That of its passes, which measuring may have chosen.
    design_rank: usize,
    loaded: PerContext<Loaded>,
}

// Each trace runs a clone of the user's closure, and one that panics leaves nothing behind here.
impl UnwindSafe for JobPlanner {}
impl RefUnwindSafe for JobPlanner {}

/// A job's graph for one layout, which has the results' shapes.
struct Traced {
    graph: ArrayGraph,
    operands: Vec<CallOperand>,
}

impl Traced {
    fn schedule(&self, method: Method) -> Result<Schedule> {
        schedule(&self.graph, &self.operands, method)
    }
}

impl JobPlanner {
    pub fn new(
        trace: Arc<Trace>,
        types: Vec<ElementType>,
        arguments: usize,
        fusion: Fusion,
    ) -> Self {
        Self { trace, types, arguments, fusion, design_rank: 0, loaded: PerContext::new() }
    }

    pub fn with_fusion(&self, fusion: Fusion) -> Self {
        Self::new(self.trace.clone(), self.types.clone(), self.arguments, fusion)
    }

    pub fn pinned_to(&self, Method { form, design_rank, .. }: Method) -> Self {
        Self { design_rank, ..self.with_fusion(form.pinned()) }
    }

    pub fn typed<'a, 'c>(&'c self, call: &'c Call<'a>) -> TypedCall<'a, 'c> {
        TypedCall { call, types: &self.types, arguments: self.arguments }
    }

    /// That of a call with dense arrays of these shapes, and a scalar for each empty one.
    pub fn dense_layout(&self, shapes: &[&[usize]]) -> Result<CallLayout> {
        crate::sys::fork::check()?;
        let (given, needed) = (shapes.len(), self.arguments);
        ensure!(given == needed, "there are {given} shapes for its {needed} arguments");
        shapes.iter().try_for_each(|shape| count_of(shape).map(drop))?;
        let arguments = shapes
            .iter()
            .map(|shape| if shape.is_empty() { CallOperand::Scalar } else { dense(shape) });
        Ok(arguments.chain((needed..self.types.len()).map(|_| dense(&[]))).collect())
    }

    fn loaded(&self, context: &Context) -> Result<Arc<Loaded>> {
        let executables = || Mutex::new(LruCache::with_hasher(MOST_LAYOUTS, FxBuildHasher));
        self.loaded
            .get(context, || Ok(Loaded { executables: executables(), shared: JobCache::default() }))
    }

    /// Threads that race only repeat some work.
    pub fn executable(&self, context: &Context, layout: CallLayout) -> Result<Arc<Executable>> {
        let loaded = self.loaded(context)?;
        if let Some(known) = lock(&loaded.executables).get(&layout) {
            return Ok(known.clone());
        }
        let executable = Arc::new(self.plan(context, &layout)?);
        // Dropping kernels may block, so it happens once the lock is let go.
        let _evicted = lock(&loaded.executables).push(layout, executable.clone());
        Ok(executable)
    }

    fn traced(&self, layout: &CallLayout) -> Result<Traced> {
        let arguments =
            (0..self.arguments).map(|index| (self.types[index], shape_of(layout, index)));
        let graph = (self.trace)(&Vec::from_iter(arguments))?;
        let results = Vec::from_iter(graph.results.iter().map(|parts| graph.shape_of(parts)));
        Ok(Traced { operands: completed(layout, &results)?, graph })
    }

    /// The methods that the job may take, in order of preference.
    fn methods(&self, context: &Context) -> Result<Vec<Method>> {
        let method = |form| Method {
            design_rank: self.design_rank,
            ..Method::new(form, hardware_of(context))
        };
        match self.fusion {
            Fusion::Off => Ok(vec![method(Form::Unfused)]),
            Fusion::Exact { forward, inverse } => {
                ensure!(
                    forward == inverse && forward != Form::Direct,
                    "a job is all `Generated` or all `Unfused`, and cannot have {forward:?} and {inverse:?}; only a \
                     convolution can be Direct"
                );
                Ok(vec![method(forward)])
            }
            _ => Ok([Form::Generated, Form::Unfused].map(method).into()),
        }
    }

    /// The same, where the default is `preferred`, or else whichever the cost model favours.
    pub fn methods_by_cost(
        &self,
        context: &Context,
        layout: &CallLayout,
        preferred: Option<Form>,
    ) -> Result<Vec<Method>> {
        let (mut methods, traced) = (self.methods(context)?, self.traced(layout)?);
        let plain = |form| Method::new(form, hardware_of(context));
        let cost = |form| {
            let cost = |it: Schedule| {
                TaskTree::tasks(&it.main).iter().map(|task| task.recipe.cost()).sum()
            };
            traced.schedule(plain(form)).map_or(f64::INFINITY, cost)
        };
        let by_cost = || {
            if cost(Form::Generated) < WORTHWHILE * cost(Form::Unfused) {
                Form::Generated
            } else {
                Form::Unfused
            }
        };
        let by_default = || plain(preferred.unwrap_or_else(by_cost));
        let first = match self.fusion {
            Fusion::Auto => by_default(),
            Fusion::Measured => {
                self.fastest(context, &traced)?.map_or_else(by_default, |(it, _)| it)
            }
            _ => methods[0],
        };
        methods.retain(|it| it.form != first.form);
        methods.insert(0, first);
        Ok(methods)
    }

    /// Doing without cuFFT, or beyond a form's limits, is a matter of course for the default.
    pub fn log_refusal(&self, form: Form, error: &Error) {
        let level = if self.fusion == Fusion::On { log::Level::Warn } else { log::Level::Debug };
        log::log!(level, "not using the form {form:?} for a job: {error}");
    }

    /// The result of `work` for the first method that can do the job.
    fn first_that_works<T>(
        &self,
        context: &Context,
        work: impl Fn(Method) -> Result<T>,
    ) -> Result<T> {
        let methods = self.methods(context)?;
        match (work(methods[0]), methods.get(1)) {
            (Err(error), Some(&other)) if error.kind() == ErrorKind::Unsupported => {
                self.log_refusal(methods[0].form, &error);
                work(other)
            }
            (outcome, _) => outcome,
        }
    }

    /// Schedules the job and makes cuFFT's plans for it, but compiles nothing.
    pub fn outline(
        &self,
        context: &Context,
        layout: &CallLayout,
        method: Method,
    ) -> Result<(Summary, Vec<Prepared>)> {
        let traced = self.traced(layout)?;
        Executable::outline(
            context,
            &traced.graph,
            traced.schedule(method)?,
            &self.loaded(context)?.shared,
        )
    }

    pub fn temporary_bytes(&self, context: &Context, layout: &CallLayout) -> Result<usize> {
        self.first_that_works(context, |method| {
            Ok(self.outline(context, layout, method)?.0.temporary_bytes)
        })
    }

    fn build(&self, context: &Context, traced: &Traced, method: Method) -> Result<Executable> {
        Executable::new(
            context,
            &traced.graph,
            traced.schedule(method)?,
            &self.loaded(context)?.shared,
        )
    }

    /// The fastest method, with its executable if it had to be timed. There is none if only one form works, or if
    /// memory is too short to time them.
    fn fastest(
        &self,
        context: &Context,
        traced: &Traced,
    ) -> Result<Option<(Method, Option<Executable>)>> {
        let Traced { graph, operands } = traced;
        let hardware = hardware_of(context);
        let methods =
            [&Method::best_designs(hardware)[..], &[Method::new(Form::Unfused, hardware)]].concat();
        let wisdom = Wisdom::of(context, &(&graph.nodes, &graph.results, operands))?;
        if let Some(method) = wisdom.recall(&methods) {
            return Ok(Some((method, None)));
        }
        context.raw().gate.check_not_recording("measure a job")?;
        let timed = |method: Method| {
            let executable = self.build(context, traced, method)?;
            let time = time(context, &executable, operands, &self.types)?;
            log::debug!("a job takes {time:?} with {method}");
            Ok((time, method, executable))
        };
        let all = methods.into_iter().map(timed).collect::<Result<Vec<_>>>();
        let Ok(all) = all.inspect_err(|error| log::warn!("not measuring a job: {error}")) else {
            return Ok(None);
        };
        let (_, method, fastest) =
            all.into_iter().min_by_key(|(time, ..)| *time).expect("there are several");
        wisdom.remember(method);
        Ok(Some((method, Some(fastest))))
    }

    #[cold]
    fn plan(&self, context: &Context, layout: &CallLayout) -> Result<Executable> {
        let traced = self.traced(layout)?;
        let measured = (self.fusion == Fusion::Measured).then(|| self.fastest(context, &traced));
        match measured.transpose()?.flatten() {
            Some((method, timed)) => timed.map_or_else(|| self.build(context, &traced, method), Ok),
            None => self.first_that_works(context, |method| self.build(context, &traced, method)),
        }
    }

    /// Checks a call in which each array brings its own shape, and finds its executable and its words.
    pub fn prepare(
        &self,
        stream: &Stream,
        call: &Call,
        words: &mut Words,
    ) -> Result<Arc<Executable>> {
        crate::sys::fork::check()?;
        let typed = self.typed(call);
        let executable = self.executable(stream.context(), typed.layout(None, words)?)?;
        typed.check_outputs(&executable.summary.results).map(|()| executable)
    }

    #[track_caller]
    pub fn run(&self, stream: &Stream, call: &Call) -> Result<()> {
        let (claims, mut words) = (call.claims(&stream.raw)?, Words::new());
        let executable = self.prepare(stream, call, &mut words)?;
        // SAFETY: it was scheduled for the layouts of the call's arrays, which are claimed.
        unsafe { executable.run(stream, &claims, &words) }
    }

    /// Runs a call that has no outputs into new arrays.
    ///
    /// # Safety
    /// `executable` and `words` must be for the layout of `call`, with dense results.
    #[track_caller]
    pub unsafe fn call<O: Results>(
        &self,
        stream: &Stream,
        call: &Call,
        executable: &Executable,
        mut words: Words,
    ) -> Result<O::Arrays> {
        let (claims, layouts) = (call.claims(&stream.raw)?, &executable.summary.results);
        let results = layouts.iter().zip(&self.types[self.arguments..]);
        let memory = results
            .map(|(layout, element)| stream.allocate_buffer(layout.count() * element.bytes()));
        let memory = memory.collect::<Result<Vec<_>>>()?;
        words.extend(memory.iter().flat_map(|it| [it.address, 0]));
        let written = memory.iter().map(|it| Claim::new(&it.resource, Access::Write));
        let claims = Vec::from_iter(claims.iter().copied().chain(written));
        // SAFETY: every array is claimed. Each result has dense memory of its size, all of which the job writes.
        unsafe { executable.run(stream, &claims, &words) }?;
        let arrays = &mut memory.into_iter().zip(layouts);
        Ok(O::wrap(&mut Filled { context: stream.context(), arrays }))
    }
}
