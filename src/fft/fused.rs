//! A transform or a filter with closures fused into it.

use super::choose::{Chooser, begin_planning};
use super::product::Options;
use super::routine::{Routine, Solution, Spec};
use crate::driver::{Context, Stream};
use crate::engine::options::Fusion;
use crate::engine::recipe::{Moment, Problem, Stage, Staged};
use crate::engine::work_area::{WorkArea, WorkMemory};
use crate::error::{Result, ensure};
use crate::expr::{Arguments, Binding, Call, Given, Outputs, Words};
use crate::shape::ElementType;
use crate::sync::lock;
use lru::LruCache;
use smallvec::SmallVec;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZero;
use std::sync::{Arc, Mutex};

/// The layouts of arguments whose kernels a job keeps loaded.
const MOST_LAYOUTS: NonZero<usize> = NonZero::new(16).unwrap();

/// A transform or a filter with [`Map`](crate::expr::Map)s before, between and after its transforms.
/// In the crate's own kernels they take no pass over memory.
///
/// It comes from [`build_forward`](super::FftPlanBuilder::build_forward),
/// [`build_inverse`](super::FftPlanBuilder::build_inverse) or
/// [`build_fused`](super::FilterBuilder::build_fused). `A` is a tuple with the element types that a
/// call gives to each closure, and `O` has those of the outputs.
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
/// Kernels are compiled for the strides of a call's arrays, so the first call with each layout
/// compiles. Any number of threads and streams may share the job.
pub struct Fused<A, O> {
    job: Job,
    /// See [`Self::hiding`].
    hidden: usize,
    types: PhantomData<fn(A) -> O>,
}

struct Job {
    /// For dense arrays. No call runs it, but it holds the method and cuFFT's plans, which a call
    /// inside a recording could not make.
    planned: Routine,
    staged: Staged,
    /// Those of a call's operands.
    types: Vec<ElementType>,
    routines: Mutex<LruCache<CallLayout, Arc<Routine>>>,
    work: Arc<WorkMemory>,
    context: Context,
}

/// What a call's kernels are compiled for.
#[derive(PartialEq, Eq, Hash)]
struct CallLayout {
    bindings: SmallVec<[Binding; 3]>,
    reads_output: bool,
}

impl<A, O> Fused<A, O> {
    pub(super) fn new(context: &Context, staged: Staged, options: &Options) -> Result<Self> {
        begin_planning(context)?;
        let types = staged.stages.iter().flat_map(Stage::given_types).copied().collect();
        let work = WorkArea::memory_for(options.work_area.as_ref(), context)?;
        let problem = Problem::Staged(staged.clone());
        let chooser = Chooser { context, problem, cache: Arc::default(), work: &work };
        let planned = chooser.choose(options.fusion)?.main;
        let routines = Mutex::new(LruCache::new(MOST_LAYOUTS));
        let job = Job { planned, staged, types, routines, work, context: context.clone() };
        Ok(Self { job, hidden: 0, types: PhantomData })
    }

    /// For a job that puts this many arguments of its own before the user's, so that errors count
    /// only the user's.
    pub(crate) fn hiding(self, hidden: usize) -> Self {
        Self { hidden, ..self }
    }

    /// The context that the job belongs to.
    pub fn context(&self) -> &Context {
        &self.job.context
    }

    /// The shape of the input, which the first closure's other arguments broadcast to.
    pub fn input_shape(&self) -> &[usize] {
        &self.job.staged.arrays()[0].shape
    }

    /// The shape of each output, which the last closure's arguments broadcast to.
    pub fn output_shape(&self) -> &[usize] {
        &self.job.staged.after().binding.shape
    }

    /// The number of elements in each output.
    pub fn output_len(&self) -> usize {
        self.job.staged.after().binding.count()
    }

    /// What a call with dense arrays takes from the pool.
    #[cfg(feature = "nccl")]
    pub(crate) fn temporary_bytes(&self) -> usize {
        self.job.planned.aligned.recipe.pooled_bytes
    }

    /// See [`FftPlan::fusion`](super::FftPlan::fusion).
    pub fn fusion(&self) -> Fusion {
        self.job.planned.spec.method.form.pinned()
    }

    /// Enqueues the job. `arguments` has an entry for each closure, with all the arguments that do
    /// not come from a transform, or `()` if there are none. Where the job has no closure before,
    /// that entry is the input.
    ///
    /// If the first entry has any arrays, one of them must have the whole
    /// [input shape](Self::input_shape). To repeat a smaller input, make the first of them a
    /// [`View`](crate::expr::View) or an [`Array`](crate::expr::Array).
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if an array does not broadcast to the shape at its
    /// closure, if the input or an output lacks the whole shape, or if [`InPlace`](crate::expr::InPlace) is
    /// misplaced: only the last closure can take it, and the first if its shape is the output's. It
    /// fails with `WrongContext` if the stream or an array is not of the job's context, and with
    /// `OutOfMemory` if there is no room for a temporary.
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        arguments: impl Arguments<A>,
        outputs: impl Outputs<O>,
    ) -> Result<()> {
        self.run_rows(stream, self.job.staged.layout.shape[0], arguments, outputs)
    }

    /// Like [`Self::run`], with another length along axis 0 if that is not transformed or summed. Only the
    /// crate's own kernels can do that inside a recording, and they need no compiling for it.
    #[track_caller]
    pub(crate) fn run_rows(
        &self,
        stream: &Stream,
        rows: usize,
        arguments: impl Arguments<A>,
        outputs: impl Outputs<O>,
    ) -> Result<()> {
        let name = &self.job.planned.aligned.recipe.name;
        let mut call = Call::new(&arguments, &outputs);
        call.hide(self.hidden);
        (self.job.run(stream, rows, &call))
            .map_err(|error| error.during(format_args!("run a {name}")))
    }
}

impl Job {
    #[track_caller]
    fn run(&self, stream: &Stream, rows: usize, call: &Call) -> Result<()> {
        crate::sys::fork::check()?;
        self.context.raw().check_stream("it", &stream.raw.context, "build it there too")?;
        let (claims, mut indices) = (call.claims(&stream.raw)?, 0..self.types.len());
        let (mut bindings, mut words, mut starts) = (SmallVec::new(), Words::new(), [0; 4]);
        for (stage, start) in self.staged.stages.iter().zip(&mut starts) {
            let mut binding = Binding::dense(&stage.binding.shape, 0);
            // Only there is an element of the output read before its own line is written.
            let may_read_output = stage.moment != Moment::Between
                && binding.shape == self.staged.after().binding.shape;
            if self.staged.sum.is_none() && !self.staged.layout.axes.contains(&0) {
                binding.shape[0] = rows;
            }
            if stage.moment == Moment::Before {
                call.check_whole_input(stage.given_types(), &binding.shape)?;
            }
            *start = words.len();
            for (layout, index) in stage.piecewise.iter().zip(&mut indices) {
                if let Some(len) = layout.as_ref().map(|it| it.shape.iter().product()) {
                    call.bind_whole((index, len), &self.types, &mut binding, &mut words);
                    continue;
                }
                ensure!(
                    may_read_output || !matches!(call.operands()[index], Given::InPlace(_)),
                    "{} is `InPlace`, but its closure does not work on the output's elements",
                    call.name(index)
                );
                call.bind(index, &self.types, &mut binding, &mut words)?;
            }
            bindings.push(binding);
        }
        let reads_output = call.operands().iter().any(|it| matches!(it, Given::InPlace(_)));
        let layout = CallLayout { bindings, reads_output };
        let known = lock(&self.routines).get(&layout).cloned();
        let routine = known.map_or_else(|| self.compile(layout, starts), Ok)?;
        // SAFETY: the routine was made for these bindings, which keep it inside the claimed arrays.
        unsafe { routine.run_staged(stream, &self.work, &claims, &words) }
    }

    /// Threads that race only repeat some work.
    #[cold]
    fn compile(&self, layout: CallLayout, first_words: [usize; 4]) -> Result<Arc<Routine>> {
        let CallLayout { ref bindings, reads_output } = layout;
        let mut staged = Staged { reads_output, ..self.staged.clone() };
        let rows = bindings[0].shape[0];
        if rows != staged.before().binding.shape[0] {
            staged.layout = staged.layout.with_rows(rows);
        }
        for ((stage, binding), first_word) in
            staged.stages.iter_mut().zip(bindings).zip(first_words)
        {
            (stage.binding, stage.first_word) = (binding.clone(), first_word);
        }
        let spec = Spec { problem: Problem::Staged(staged), ..self.planned.spec.clone() };
        let routine = Arc::new(Solution::new(&self.context, spec)?.loaded(&self.context)?.main);
        self.work.reserve(&self.context, routine.aligned.work_bytes)?;
        // Dropping kernels may block, so it happens once the lock is let go.
        let _evicted = lock(&self.routines).push(layout, routine.clone());
        Ok(routine)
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
