//! A closure over whole arrays.

use super::executable::Executable;
use super::fused::Fused;
use super::gradient::{Seeds, differentiated};
use super::planner::JobPlanner;
use super::results::Results;
use super::source::JobSource;
use crate::driver::{Context, PerContext, Stream};
use crate::engine::options::{Form, Fusion};
use crate::error::Result;
use crate::expr::{
    Arguments, Call, Closure, Exprs, Float, Outputs, Words, applied, arrays_of, attempt,
    trace_arrays, types_of, values_of,
};
use crate::graph::Parts;
use crate::raw::Listed;
use crate::shape::ElementType;
use std::fmt;
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// Takes the arguments' arrays to the results', in the job that is being traced.
type ArrayFunction = dyn Fn(&[Parts]) -> Result<Vec<Parts>> + Send + Sync;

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
    function: AssertUnwindSafe<Arc<ArrayFunction>>,
    pub(super) source: Arc<JobSource>,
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
        Self::of_function(
            types_of::<A, C>(),
            Arc::new(move |arrays| applied(closure.clone(), arrays)),
        )
    }

    fn of_function(types: [Vec<ElementType>; 2], function: Arc<ArrayFunction>) -> Self {
        let own = function.clone();
        let trace = move |all: &[(ElementType, &[usize])]| trace_arrays(all, |arrays| own(&arrays));
        Self {
            // Each trace runs a clone of the user's closure, and one that panics leaves nothing behind.
            function: AssertUnwindSafe(function),
            source: Arc::new(JobSource::new(types, Some(Form::Generated), trace)),
            fusion: Fusion::default(),
            planners: Arc::new(PerContext::new()),
            types: PhantomData,
        }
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

    pub(super) fn planner(&self, context: &Context) -> Result<Arc<JobPlanner>> {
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

impl<I: Results + 'static, O: Results + 'static> Job<I, O> {
    /// Does the job's work inside the closure of another, with which it is then fused.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let centre = Job::new(|x: Expr<f32>| x - x.mean(..));
    /// let variance = Job::new(move |x: Expr<f32>| centre.apply(x).powi(2).mean(..));
    /// assert_eq!(stream.download(&variance.call(&stream, &stream.upload(&[1.0f32, 5.0])?)?)?, [4.0]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn apply(&self, arguments: I::Exprs) -> O::Exprs {
        let results = attempt(|| arrays_of(arguments)).map(|arrays| (self.function)(&arrays));
        values_of(&attempt(|| results.transpose()).flatten().unwrap_or_default())
    }

    /// The job that gives this one's vector-Jacobian product, which for a linear job is its adjoint.
    ///
    /// It takes this job's arguments, and then a *seed* for each result, which broadcasts to that. It gives the gradient
    /// of the sum of each result times its seed, for each argument that `choose` picks. Complex values, and
    /// the corners of `abs`, `max` and their like, are treated as in PyTorch.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let delay = Job::new(|x: Expr<f32>, gain: Expr<f32>| x.roll(0, 1) * gain);
    /// let adjoint = delay.vjp(|(x, _)| x);
    /// let (x, seed) = (stream.zeros::<f32>(3)?, stream.upload(&[1.0f32, 2.0, 3.0])?);
    /// assert_eq!(stream.download(&adjoint.call(&stream, ((&x, 10.0), &seed))?)?, [20.0, 30.0, 10.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// Its calls fail with `ErrorKind::InvalidArgument` if `choose` gives anything but arguments that are floats or
    /// complex floats, or if a seed does not broadcast to its result.
    pub fn vjp<G: Exprs + 'static>(
        &self,
        choose: impl Fn(I::Exprs) -> G + Send + Sync + 'static,
    ) -> Job<(I, O), G::Elements> {
        self.derivative(Seeds::Given, choose)
    }

    /// The job that gives this one's result, which is one number, and its gradient for each argument that `choose`
    /// picks.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let error = Job::new(|x: Expr<f32>, target: Expr<f32>| (x - target).powi(2).sum(..));
    /// let x = stream.upload(&[1.0f32, 5.0])?;
    /// let (value, slope) = error.value_and_gradient(|(x, _)| x).call(&stream, (&x, 2.0))?;
    /// assert_eq!((stream.download(&value)?, stream.download(&slope)?), (vec![10.0], vec![-2.0, 6.0]));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// Its calls fail as those of a [`vjp`](Self::vjp) do, and if the result has any axes.
    pub fn value_and_gradient<G: Exprs + 'static>(
        &self,
        choose: impl Fn(I::Exprs) -> G + Send + Sync + 'static,
    ) -> Job<I, (O, G::Elements)>
    where
        O: Float,
    {
        self.derivative(Seeds::One, choose)
    }

    fn derivative<G: Exprs + 'static, J, P>(
        &self,
        seeds: Seeds,
        choose: impl Fn(I::Exprs) -> G + Send + Sync + 'static,
    ) -> Job<J, P> {
        let (all, [arguments, gradients]) =
            (&self.source.types, types_of::<_, fn(I::Exprs) -> G>());
        let (count, function) = (arguments.len(), self.function.clone());
        let types = match seeds {
            Seeds::Given => [all.clone(), gradients],
            Seeds::One => [arguments, [&all[count..], &gradients].concat()],
        };
        let derivative = move |arrays: &[Parts]| {
            differentiated(
                [&*function, &|own| applied(&choose, own)],
                arrays.split_at(count),
                seeds,
            )
        };
        Job::of_function(types, Arc::new(derivative)).fusion(self.fusion)
    }
}

impl<I, O> Clone for Job<I, O> {
    fn clone(&self) -> Self {
        let function = AssertUnwindSafe(self.function.clone());
        Self { function, source: self.source.clone(), planners: self.planners.clone(), ..*self }
    }
}

impl<I, O> fmt::Debug for Job<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Job<{}, {}>", std::any::type_name::<I>(), std::any::type_name::<O>())
    }
}
