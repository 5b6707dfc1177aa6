//! A job that has been planned ahead.

use super::planner::{JobPlanner, PlannedAhead};
use super::results::Results;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{Arguments, Call, Outputs};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A [`Job`](super::Job) for one context and one set of shapes, with its kernels loaded.
///
/// A call with dense arrays compiles and loads nothing, so it never stalls a service. Here a plain buffer has the
/// shape that was planned for it. Other strides, an array that is not aligned for two of its real numbers, or an
/// argument that is [`InPlace`](crate::expr::InPlace) may need other kernels, which the first such call loads.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let filter = Job::new(|image: Expr<f32>, response: Expr<f32>| (image.rfft(..) * response).irfft(..));
/// let plan = filter.plan(&context, &[&[8, 16], &[8, 9]])?;
/// assert_eq!(plan.output_shape(0), Some(&[8, 16][..]));
/// assert_eq!(plan.explain().lines().count(), 3); // rows, columns there and back, and rows
///
/// let (image, response) = (stream.upload(&[1.0f32; 8 * 16])?, stream.upload(&[2.0f32; 8 * 9])?);
/// assert_eq!(stream.download(&plan.call(&stream, (&image, &response))?)?[0].round(), 2.0);
/// # Ok::<(), Error>(())
/// ```
pub struct Plan<I, O> {
    planner: Arc<JobPlanner>,
    ahead: PlannedAhead,
    context: Context,
    types: PhantomData<fn(I) -> O>,
}

impl<I, O> Plan<I, O> {
    pub(super) fn new(context: &Context, planner: Arc<JobPlanner>, ahead: PlannedAhead) -> Self {
        Self { planner, ahead, context: context.clone(), types: PhantomData }
    }

    /// The context that the plan belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The shape of a result, if there is one with this number. They are counted through any tuples and arrays.
    pub fn output_shape(&self, output: usize) -> Option<&[usize]> {
        self.ahead.executable.results.get(output).map(|layout| &layout.shape[..])
    }

    /// The memory that each call takes from the pool while it runs, apart from its results.
    pub fn temporary_bytes(&self) -> usize {
        self.ahead.executable.temporary_bytes()
    }

    /// A line for each step of a call, with what it computes, the kernels that do it, and roughly the bytes that
    /// they read and write. The text is for people, and may change.
    pub fn explain(&self) -> String {
        self.ahead.executable.explain()
    }

    fn check_context(&self, stream: &Stream) -> Result<()> {
        self.context.raw().check_stream("the plan", &stream.raw.context, "plan the job there too")
    }

    /// See [`Job::call`](super::Job::call).
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if an argument does not have its planned shape, with `WrongContext`
    /// if the stream is not of the plan's context, and otherwise as `Job::call` does.
    #[track_caller]
    pub fn call(&self, stream: &Stream, arguments: impl Arguments<I>) -> Result<O::Arrays>
    where
        O: Results,
    {
        self.check_context(stream)?;
        (self.planner.call::<O>(stream, &Call::of_arguments(&arguments), Some(&self.ahead)))
            .map_err(|error| error.during("run a job"))
    }

    /// See [`Job::run`](super::Job::run).
    ///
    /// # Errors
    /// It fails as [`call`](Self::call) and `Job::run` do.
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        arguments: impl Arguments<I>,
        outputs: impl Outputs<O>,
    ) -> Result<()> {
        self.check_context(stream)?;
        (self.planner.run(stream, &Call::new(&arguments, &outputs), Some(&self.ahead)))
            .map_err(|error| error.during("run a job"))
    }
}

impl<I, O> fmt::Debug for Plan<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("shapes", &self.ahead.shapes)
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}
