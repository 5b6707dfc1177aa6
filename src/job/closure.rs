//! A closure over whole arrays.

use super::executable::Executable;
use super::fused::Fused;
use super::planner::JobPlanner;
use super::results::Results;
use super::source::JobSource;
use crate::driver::{Context, PerContext, Stream};
use crate::engine::options::{Form, Fusion};
use crate::error::Result;
use crate::expr::{Arguments, Call, Closure, Outputs, Words, graph_of, types_of};
use crate::raw::Listed;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A closure over whole arrays, which runs as a few fused kernels.
///
/// `I` and `O` are the element types of its arguments and results, as a [`Map`](crate::expr::Map)'s are. A job
/// belongs to no context and no shape, and any number of threads may share it.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let centre = Job::new(|rows: Expr<f32>, gain: Expr<f32>| (rows - rows.mean(1).insert_axis(1)) * gain);
/// let mut rows = Array::upload(&stream, &[1.0f32, 3.0, 10.0, 20.0], &[2, 2])?;
/// assert_eq!(stream.download(&centre.call(&stream, (&rows, 1.0))?)?, [-1.0, 1.0, -5.0, 5.0]);
///
/// centre.run(&stream, (InPlace(0), 2.0), &mut rows)?;
/// assert_eq!(stream.download(&rows)?, [-2.0, 2.0, -10.0, 10.0]);
/// # Ok::<(), Error>(())
/// ```
///
/// The first call with each set of shapes and strides runs the closure and compiles, so keep the job. It keeps the
/// kernels of the last 32 such sets in each context. A new scalar compiles nothing.
pub struct Job<I, O> {
    source: Arc<JobSource>,
    fusion: Fusion,
    planners: Arc<PerContext<JobPlanner>>,
    types: PhantomData<fn(I) -> O>,
}

impl<I, O> Job<I, O> {
    /// Keeps `closure`, to run it on symbolic arrays of each new set of shapes. What it captures become constants.
    pub fn new<A, C>(closure: C) -> Self
    where
        C: Closure<A, Inputs = I, Outputs = O> + Clone + Send + Sync + 'static,
    {
        let (types, form) = (types_of::<A, C>(), Some(Form::Generated));
        let source =
            Arc::new(JobSource::new(types, form, move |all| graph_of(closure.clone(), all)));
        let planners = Arc::new(PerContext::new());
        Self { source, fusion: Fusion::default(), planners, types: PhantomData }
    }

    /// Which kernels do its transforms. By default they are the crate's own, unless an axis is too long for those.
    /// With [`Fusion::Off`] each transform is a call of cuFFT, and the work between those is fused by itself.
    #[must_use]
    pub fn fusion(self, fusion: Fusion) -> Self {
        Self { fusion, planners: Arc::new(PerContext::new()), ..self }
    }

    /// Enqueues the job, and returns its results as new arrays.
    ///
    /// An argument is an [`Array`](crate::expr::Array), a [`View`](crate::expr::View), a buffer or a slice, which has
    /// one axis, or a scalar, which has none.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if an operation in the closure does not fit the shapes that it gets,
    /// and the message then names that line. It also does if the closure has over 100,000 operations, or uses an
    /// `Expr` of another closure, or one of a loop's body outside the loop. It fails with `WrongContext` if an array is
    /// not of the stream's context, and with `OutOfMemory` if there is no room for the results and the temporaries.
    /// A job that uses cuFFT also fails as [planning a transform](crate::fft::FftPlanBuilder::build) does.
    #[track_caller]
    pub fn call(&self, stream: &Stream, arguments: impl Arguments<I>) -> Result<O::Arrays>
    where
        O: Results,
    {
        let (call, mut words) = (Call::of_arguments(&arguments), Words::new());
        let outcome = match self.prepare(stream, &call, &mut words) {
            // SAFETY: both are for the layout of the call.
            Ok((planner, executable)) => unsafe {
                planner.call::<O>(stream, &call, &executable, words)
            },
            Err(error) => Err(error),
        };
        outcome.map_err(|error| error.during("run a job"))
    }

    /// Like [`call`](Self::call), into the caller's arrays. An argument that is [`InPlace`](crate::expr::InPlace) is
    /// an output as it was before the call, and the closure may use it in any way.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if an output does not have its result's shape, or for a plain buffer,
    /// as many elements, or if an `InPlace` names no output of its type. Otherwise it fails as `call` does.
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        arguments: impl Arguments<I>,
        outputs: impl Outputs<O>,
    ) -> Result<()> {
        self.enqueue(stream, &Call::new(&arguments, &outputs))
            .map_err(|error| error.during("run a job"))
    }

    /// Compiles and loads all that calls with dense arrays of these shapes need. There is a shape for each `Expr`
    /// among the closure's arguments, and an empty one stands for a scalar from the host.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the number of shapes is wrong, and otherwise as
    /// [`call`](Self::call) does.
    pub fn plan(&self, context: &Context, shapes: &[&[usize]]) -> Result<Fused<I, O>> {
        (self.planner(context).and_then(|planner| Fused::loaded(context, planner, shapes)))
            .map_err(|error| error.during(format_args!("plan a job for {shapes:?}")))
    }

    /// The memory that a call with dense arrays of these shapes would take from the pool while it runs, apart from its
    /// results. This compiles nothing, so it is a quick way to check a job, or to choose the size of a batch.
    ///
    /// # Errors
    /// It fails as [`plan`](Self::plan) does.
    pub fn temporary_bytes(&self, context: &Context, shapes: &[&[usize]]) -> Result<usize> {
        let layout = self.source.dense_layout(shapes)?;
        self.planner(context)?.plan(context, &layout, |outline| Ok(outline.summary.temporary_bytes))
    }

    fn planner(&self, context: &Context) -> Result<Arc<JobPlanner>> {
        self.planners.get(context, || Ok(JobPlanner::new(self.source.clone(), self.fusion)))
    }

    /// Checks a call, and finds its executable and its words.
    fn prepare(
        &self,
        stream: &Stream,
        call: &Call,
        words: &mut Words,
    ) -> Result<(Arc<JobPlanner>, Arc<Executable>)> {
        let (planner, typed) = (self.planner(stream.context())?, self.source.typed(call));
        let executable = planner.executable(stream.context(), typed.layout(None, words)?)?;
        typed.check_outputs(&executable.summary.results).map(|()| (planner, executable))
    }

    #[track_caller]
    fn enqueue(&self, stream: &Stream, call: &Call) -> Result<()> {
        let (claims, mut words) = (call.claims(&stream.raw)?, Words::new());
        let (_, executable) = self.prepare(stream, call, &mut words)?;
        // SAFETY: it was scheduled for the layouts of the call's arrays, which are claimed.
        unsafe { executable.run(stream, Listed(claims.iter().copied()), &words) }
    }
}

impl<I, O> Clone for Job<I, O> {
    fn clone(&self) -> Self {
        Self { source: self.source.clone(), planners: self.planners.clone(), ..*self }
    }
}

impl<I, O> fmt::Debug for Job<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Job<{}, {}>", std::any::type_name::<I>(), std::any::type_name::<O>())
    }
}
