//! A job for one context and one set of shapes.

use super::choose::Chooser;
use super::executable::{Executable, Outline, Resources, Summary};
use super::layouts::{CallLayout, TypedCall, dense};
use super::planner::JobPlanner;
use super::results::Results;
use super::source::JobSource;
use crate::driver::{Context, Stream};
use crate::engine::options::Form;
use crate::engine::options::Fusion;
use crate::engine::prepared::begin_planning;
use crate::error::{Result, error};
use crate::expr::{Arguments, Call, Outputs, Words};
use crate::raw::Listed;
use crate::sync::lock;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A job for one context and one set of shapes. Any number of threads and streams may share it.
///
/// One from [`Job::plan`](super::Job::plan) has its kernels loaded, so a call with dense arrays never stalls a
/// service. A plain buffer has the shape that was planned for it.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let filter = Job::new(|image: Expr<f32>, response: Expr<f32>| (image.rfft(..) * response).irfft(..));
/// let plan = filter.plan(&context, &[&[8, 16], &[8, 9]])?;
/// assert_eq!(plan.output_shape(), [8, 16]);
/// assert_eq!(plan.explain().lines().count(), 1); // so small an image stays on chip
///
/// let (image, response) = (stream.upload(&[1.0f32; 8 * 16])?, stream.upload(&[2.0f32; 8 * 9])?);
/// assert_eq!(stream.download(&plan.call(&stream, (&image, &response))?)?[0].round(), 2.0);
/// # Ok::<(), Error>(())
/// ```
///
/// One from [`build_forward`](crate::fft::FftPlanBuilder::build_forward),
/// [`build_inverse`](crate::fft::FftPlanBuilder::build_inverse) or
/// [`build_fused`](crate::fft::FilterBuilder::build_fused) has [`Map`](crate::expr::Map)s around its transforms, and
/// compiles on its first call. `A` is then a tuple with an entry for each map. An entry has the map's arguments that do
/// not come from a transform, or `()` if there are none, and they broadcast to the shape at that map. If the first
/// entry has any arrays, one of them must have the whole [input shape](Self::input_shape), or the first must be a
/// [`View`](crate::expr::View).
///
/// ```
/// # use cuguard::{*, expr::*, fft::*}; cuguard_doctest::start!(context, stream);
/// let windowed = Map::new(|sample: Expr<i16>, window: Expr<f32>| sample.cast::<f32>() * window);
/// let power = Map::new(|z: Expr<Complex<f32>>, gain: Expr<f32>| z.norm_sqr() * gain);
/// let plan = FftPlan::<Real<f32>>::builder(&[2, 4]).axes(&[1]);
/// let plan = plan.build_forward(&context, &windowed, &power)?;
///
/// let (samples, window) = (stream.upload(&[3i16; 8])?, stream.upload(&[0.0f32, 0.5, 1.0, 0.5])?);
/// let mut powers = stream.zeros(plan.output_len())?; // 2 rows of 3
/// plan.run(&stream, ((&samples, &window), 0.5), &mut powers)?;
/// assert_eq!(stream.download(&powers)?[0].round(), 6.0 * 6.0 * 0.5);
/// # Ok::<(), Error>(())
/// ```
///
/// With either, other strides, an array that is not aligned for two of its real numbers, or an argument that is
/// [`InPlace`](crate::expr::InPlace) may need other kernels, which the first such call loads.
pub struct Fused<A, O> {
    job: FusedJob,
    types: PhantomData<fn(A) -> O>,
}

/// How a call's arrays get their shapes.
pub(super) enum Shapes {
    /// Each argument has exactly this one.
    Exact(Vec<Vec<usize>>),
    /// Each operand broadcasts to this one, as a map's does.
    Broadcast {
        shapes: Vec<Vec<usize>>,
        /// The first arguments, which make the input, and how many of those the user does not count.
        inputs: usize,
        hidden: usize,
    },
}

struct FusedJob {
    planner: Arc<JobPlanner>,
    shapes: Shapes,
    /// For dense arrays, if it has been compiled. It stays whatever the planner's cache drops.
    loaded: Option<(CallLayout, Arc<Executable>)>,
    /// Or else cuFFT's plans, which a call inside a recording could not make.
    _outline: Option<Outline>,
    summary: Summary,
    input_shape: Vec<usize>,
    output_shape: Vec<usize>,
    context: Context,
}

impl<A, O> Fused<A, O> {
    pub(super) fn loaded(
        context: &Context,
        planner: Arc<JobPlanner>,
        shapes: &[&[usize]],
    ) -> Result<Self> {
        let layout = planner.source.dense_layout(shapes)?;
        let executable = planner.executable(context, layout.clone())?;
        let summary = executable.summary.clone();
        let job = FusedJob {
            planner,
            shapes: Shapes::Exact(shapes.iter().map(|shape| shape.to_vec()).collect()),
            loaded: Some((layout, executable)),
            _outline: None,
            input_shape: shapes.first().map_or(Vec::new(), |shape| shape.to_vec()),
            output_shape: summary.results.first().map_or(Vec::new(), |it| it.shape.to_vec()),
            summary,
            context: context.clone(),
        };
        Ok(Self { job, types: PhantomData })
    }

    /// Chooses its form as if all the operands were dense arrays.
    pub(super) fn lazy(
        context: &Context,
        (source, fusion): (JobSource, Fusion),
        shapes: Shapes,
        [input_shape, output_shape]: [Vec<usize>; 2],
    ) -> Result<Self> {
        begin_planning(context)?;
        let (Shapes::Broadcast { shapes: all, .. } | Shapes::Exact(all)) = &shapes;
        let layout = CallLayout::from_iter(all.iter().map(|shape| dense(shape)));
        let (traced, resources) = (source.traced(&layout)?, Resources::default());
        let chooser = Chooser { context, source: &source, traced, resources: &resources };
        let mut choice = chooser.choice(fusion)?;
        let outline = chooser.carry_out(&mut choice, Ok)?;
        let summary = outline.summary.clone();
        let planner =
            Arc::new(JobPlanner::pinned(source.into(), (summary.method, &choice), resources));
        let (loaded, mut _outline, context) = (None, Some(outline), context.clone());
        *lock(&planner.draft) =
            _outline.take_if(|_| summary.method.form == Form::Generated).map(|it| (layout, it));
        let job = FusedJob {
            planner,
            shapes,
            loaded,
            _outline,
            summary,
            input_shape,
            output_shape,
            context,
        };
        Ok(Self { job, types: PhantomData })
    }

    /// The context that the job belongs to.
    pub fn context(&self) -> &Context {
        &self.job.context
    }

    /// The shape of the input, which is that of a [`Job`](super::Job)'s first argument.
    pub fn input_shape(&self) -> &[usize] {
        &self.job.input_shape
    }

    /// The shape of the first output. With maps, each output has it.
    pub fn output_shape(&self) -> &[usize] {
        &self.job.output_shape
    }

    /// The number of elements in the first output.
    pub fn output_len(&self) -> usize {
        self.job.output_shape.iter().product()
    }

    /// The shape of each output, counted through any tuples and arrays.
    pub fn output_shapes(&self) -> impl ExactSizeIterator<Item = &[usize]> + fmt::Debug {
        Vec::from_iter(self.job.summary.results.iter().map(|layout| &layout.shape[..])).into_iter()
    }

    /// The memory that a call with dense arrays takes from the pool while it runs, apart from its results.
    pub fn temporary_bytes(&self) -> usize {
        self.job.summary.temporary_bytes
    }

    /// See [`FftPlan::fusion`](crate::fft::FftPlan::fusion).
    pub fn fusion(&self) -> Fusion {
        self.job.summary.method.form.pinned()
    }

    /// A line for each step of a call with dense arrays, with what it computes, the kernels that do it, and roughly
    /// the bytes that they read and write. The text is for people, and may change.
    pub fn explain(&self) -> String {
        self.job.summary.explanation.to_string()
    }

    /// Enqueues the job, and returns its results as new arrays.
    ///
    /// # Errors
    /// It fails as [`run`](Self::run) does.
    #[track_caller]
    pub fn call(&self, stream: &Stream, arguments: impl Arguments<A>) -> Result<O::Arrays>
    where
        O: Results,
    {
        let (job, mut call) = (&self.job, Call::of_arguments(&arguments));
        let mut words = Words::new();
        let outcome = match job
            .layout(stream, &mut call, &mut words)
            .and_then(|it| job.executable(it))
        {
            // SAFETY: both are for the layout of the call.
            Ok(executable) => unsafe { job.planner.call::<O>(stream, &call, &executable, words) },
            Err(error) => Err(error),
        };
        outcome.map_err(|error| error.during("run a fused job"))
    }

    /// Enqueues the job, into the caller's arrays.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if an array does not fit the shape that was planned for it, or if an
    /// argument that is [`InPlace`](crate::expr::InPlace) does not have its output's type and shape. It fails with
    /// `WrongContext` if the stream or an array is not of the job's context, and with `OutOfMemory` if there is no room
    /// for a temporary.
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        arguments: impl Arguments<A>,
        outputs: impl Outputs<O>,
    ) -> Result<()> {
        self.job
            .run(stream, &mut Call::new(&arguments, &outputs))
            .map_err(|error| error.during("run a fused job"))
    }
}

impl FusedJob {
    fn layout(&self, stream: &Stream, call: &mut Call, words: &mut Words) -> Result<CallLayout> {
        crate::sys::fork::check()?;
        self.context.raw().check_stream("it", &stream.raw.context, "build it there too")?;
        if let Shapes::Broadcast { hidden, .. } = self.shapes {
            call.hide(hidden);
        }
        let typed: TypedCall = self.planner.source.typed(call);
        match &self.shapes {
            Shapes::Exact(shapes) => {
                typed.layout(Some(shapes), words).and_then(|it| self.checked(&typed, it))
            }
            Shapes::Broadcast { shapes, inputs, .. } => {
                call.check_whole_input(&typed.types[..*inputs], &self.input_shape)?;
                typed.broadcast_layout(shapes, words)
            }
        }
    }

    fn checked(&self, typed: &TypedCall, layout: CallLayout) -> Result<CallLayout> {
        typed.check_outputs(&self.summary.results).map(|()| layout)
    }

    fn executable(&self, layout: CallLayout) -> Result<Arc<Executable>> {
        match &self.loaded {
            Some((own, executable)) if *own == layout => Ok(executable.clone()),
            _ => self.executable_of(layout),
        }
    }

    /// A new layout runs the user's closure again, and the outputs were checked against what it first gave.
    fn executable_of(&self, layout: CallLayout) -> Result<Arc<Executable>> {
        let executable = self.planner.executable(&self.context, layout)?;
        let mut results = executable.summary.results.iter().zip(&self.summary.results);
        if let Some((now, planned)) = results.find(|(now, planned)| now.shape != planned.shape) {
            return Err(error!(
                InvalidArgument,
                "the closure now gives the shape {:?} for the same arguments, where it gave {:?} when it was planned",
                now.shape,
                planned.shape
            ));
        }
        Ok(executable)
    }

    #[track_caller]
    fn run(&self, stream: &Stream, call: &mut Call) -> Result<()> {
        let mut words = Words::new();
        let layout = self.layout(stream, call, &mut words)?;
        let (listed, executable) = (call.claims(&stream.raw)?, self.executable(layout.clone())?);
        let claims = || Listed(listed.iter().copied());
        let by_the_other = |shortage| {
            let other = self.planner.instead_of((&self.context, layout), &executable, shortage)?;
            // SAFETY: as below, and its results have the same shapes.
            unsafe { other.run(stream, claims(), &words) }
        };
        // SAFETY: it was scheduled for the layouts of the call's arrays, which are claimed.
        unsafe { executable.run_or(stream, claims(), &words, by_the_other) }
    }
}

impl<A, O> fmt::Debug for Fused<A, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fused")
            .field("input_shape", &self.input_shape())
            .field("output_shape", &self.output_shape())
            .field("context", self.context())
            .finish_non_exhaustive()
    }
}
