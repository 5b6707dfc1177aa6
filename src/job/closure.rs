//! A closure over whole arrays.

use super::layouts::dense;
use super::plan::Plan;
use super::planner::{JobPlanner, PlannedAhead};
use super::results::Results;
use crate::driver::{Context, PerContext, Stream};
use crate::engine::options::Fusion;
use crate::error::{Result, ensure};
use crate::expr::{Arguments, Call, Closure, Outputs, graph_of, types_of};
use crate::schedule::CallOperand;
use crate::shape::count_of;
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
    planner: Arc<JobPlanner>,
    types: PhantomData<fn(I) -> O>,
}

impl<I, O> Job<I, O> {
    /// Keeps `closure`, to run it on symbolic arrays of each new set of shapes. What it captures become constants.
    pub fn new<A, C>(closure: C) -> Self
    where
        C: Closure<A, Inputs = I, Outputs = O> + Clone + Send + Sync + 'static,
    {
        let [arguments, results] = types_of::<A, C>();
        let planner = JobPlanner {
            trace: Arc::new(move |arguments| graph_of(closure.clone(), arguments)),
            arguments: arguments.len(),
            types: [arguments, results].concat(),
            fusion: Fusion::default(),
            executables: PerContext::new(),
        };
        Self { planner: Arc::new(planner), types: PhantomData }
    }

    /// Which kernels do its transforms. By default they are the crate's own, unless an axis is too long for those.
    /// With [`Fusion::Off`] each transform is a call of cuFFT, and the work between those is fused by itself.
    #[must_use]
    pub fn fusion(self, fusion: Fusion) -> Self {
        let JobPlanner { trace, types, arguments, .. } = &*self.planner;
        let (trace, types, executables) = (trace.clone(), types.clone(), PerContext::new());
        Self {
            planner: Arc::new(JobPlanner {
                trace,
                types,
                arguments: *arguments,
                fusion,
                executables,
            }),
            ..self
        }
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
        self.planner
            .call::<O>(stream, &Call::of_arguments(&arguments), None)
            .map_err(|error| error.during("run a job"))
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
        self.planner
            .run(stream, &Call::new(&arguments, &outputs), None)
            .map_err(|error| error.during("run a job"))
    }

    /// Compiles and loads all that calls with dense arrays of these shapes need. There is a shape for each `Expr`
    /// among the closure's arguments, and an empty one stands for a scalar from the host.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the number of shapes is wrong, and otherwise as
    /// [`call`](Self::call) does.
    pub fn plan(&self, context: &Context, shapes: &[&[usize]]) -> Result<Plan<I, O>> {
        let plan = || {
            crate::sys::fork::check()?;
            let (given, needed) = (shapes.len(), self.planner.arguments);
            ensure!(given == needed, "there are {given} shapes for its {needed} arguments");
            shapes.iter().try_for_each(|shape| count_of(shape).map(drop))?;
            let arguments = shapes
                .iter()
                .map(|shape| if shape.is_empty() { CallOperand::Scalar } else { dense(shape) });
            let layout = super::layouts::CallLayout::from_iter(
                arguments.chain((needed..self.planner.types.len()).map(|_| dense(&[]))),
            );
            let executable = self.planner.executable(context, layout.clone())?;
            Ok(PlannedAhead {
                shapes: shapes.iter().map(|shape| shape.to_vec()).collect(),
                layout,
                executable,
            })
        };
        let ahead = plan().map_err(|error: crate::Error| {
            error.during(format_args!("plan a job for {shapes:?}"))
        })?;
        Ok(Plan::new(context, self.planner.clone(), ahead))
    }
}

impl<I, O> Clone for Job<I, O> {
    fn clone(&self) -> Self {
        Self { planner: self.planner.clone(), types: PhantomData }
    }
}

impl<I, O> fmt::Debug for Job<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Job<{}, {}>", std::any::type_name::<I>(), std::any::type_name::<O>())
    }
}
