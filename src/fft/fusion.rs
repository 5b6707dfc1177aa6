//! Chooses among fused and unfused forms of one job.
//!
//! Some cuFFT versions skip a callback or compute wrongly for some shapes, and fusing is not always
//! faster. So each fused form runs on random data of the full size, in memory of our own, and must
//! match the unfused one before it is timed or used.

use super::Form;
use super::layout::{Layout, Side};
use super::route::{Route, Router};
use super::work_area::WorkMemory;
use crate::driver::Stream;
use crate::error::{Error, ErrorKind, Result, error};
use crate::kernels::{Arithmetic, Format};
use crate::memory::{Allocation, Region};
use std::sync::Arc;
use std::time::Duration;

const TIMED_RUNS: usize = 7;
/// A fused form must win by this much, or noise would decide.
const WORTHWHILE: f64 = 0.98;

/// How [`choose`] treats the fused forms that it is given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Policy {
    FirstThatWorks,
    Fastest,
    Required,
}

/// One way to do a job: routes that run one after the other.
pub(super) trait Job {
    fn routes(&self) -> Vec<&Route>;

    fn run(&self, stream: &Stream, work: &WorkMemory, input: Region, output: Region) -> Result<()>;

    fn work_bytes(&self) -> usize {
        self.routes().iter().map(|route| route.work_bytes).max().unwrap_or(0)
    }
}

impl Job for Route {
    fn routes(&self) -> Vec<&Route> {
        vec![self]
    }

    fn run(&self, stream: &Stream, work: &WorkMemory, input: Region, output: Region) -> Result<()> {
        Route::run(self, stream, work, input, output)
    }
}

/// With callbacks cuFFT may use the output as scratch, which would overwrite gaps.
fn check_fusable(layout: &Layout) -> Result<()> {
    if layout.format.is_half()
        || layout.padded
        || !layout.signal.is_dense()
        || !layout.spectrum.is_dense()
    {
        return Err(error!(Unsupported, "only a dense f32 or f64 transform can be fused"));
    }
    Ok(())
}

/// Builds the unfused job and then, as `policy` says, those of `forms`.
pub(super) fn choose<J: Job>(
    router: &Router,
    forms: &[Form],
    policy: Policy,
    build: impl Fn(Form) -> Result<J>,
) -> Result<J> {
    let unfused = build(Form::Unfused)?;
    if forms.is_empty() || router.layout.is_empty() {
        return Ok(unfused);
    }
    let shape = &router.layout.signal.shape;
    // A faulted or forked process must hear of it, whatever the policy.
    let tolerate = |error: Error, tolerable: bool| {
        if !tolerable
            || matches!(
                error.kind(),
                ErrorKind::DeviceFault | ErrorKind::Forked | ErrorKind::Capture
            )
        {
            return Err(error.during("fuse the transform"));
        }
        log::warn!("not fusing a transform of {shape:?}: {error}");
        Ok(())
    };
    if let Err(error) = check_fusable(router.layout) {
        return tolerate(error, policy != Policy::Required).map(|()| unfused);
    }
    let trial = match crate::sys::nvrtc().and_then(|_| Trial::new(router, &unfused)) {
        Ok(trial) => trial,
        Err(error) => return tolerate(error, policy == Policy::Fastest).map(|()| unfused),
    };

    let mut time_to_beat = if policy == Policy::Fastest {
        trial.time(&unfused)?.mul_f64(WORTHWHILE)
    } else {
        Duration::MAX
    };
    let mut best = unfused;
    for &form in forms {
        let checked = build(form).and_then(|job| trial.verify(&job).map(|()| job));
        match checked.map_err(|error| error.during(format_args!("use the form {form:?}"))) {
            Err(error) => tolerate(error, policy != Policy::Required)?,
            Ok(job) if policy != Policy::Fastest => {
                best = job;
                break;
            }
            Ok(job) => {
                let time = trial.time(&job)?;
                log::debug!(
                    "a transform of {shape:?} in the form {form:?} takes {time:?}, against {time_to_beat:?}"
                );
                if time < time_to_beat {
                    (best, time_to_beat) = (job, time);
                }
            }
        }
    }
    trial.stream.raw.synchronize()?;
    factors_of(&best).for_each(|values| values.resource.settle());
    Ok(best)
}

fn factors_of(job: &impl Job) -> impl Iterator<Item = &Allocation> {
    job.routes()
        .into_iter()
        .flat_map(|route| route.task.before.iter().chain(&route.task.after))
        .map(|(_, values)| values)
}

struct Trial<'a> {
    layout: &'a Layout,
    input_side: &'a Side,
    stream: Stream,
    kernels: Arc<Arithmetic>,
    work: WorkMemory,
    input: Allocation,
    expected: Allocation,
    actual: Allocation,
}

impl<'a> Trial<'a> {
    /// Fills the factors, which the user has not set yet, and runs the unfused job.
    fn new(router: &Router<'a>, unfused: &impl Job) -> Result<Self> {
        let (layout, routes) = (&**router.layout, unfused.routes());
        let input_side = layout.sides(routes[0].task.direction).0;
        let output_bytes = layout.bytes(layout.sides(routes[routes.len() - 1].task.direction).1);
        let stream = router.context.new_stream()?;
        let trial = Self {
            layout,
            input_side,
            kernels: Arithmetic::of(router.context, layout.format)?,
            work: WorkMemory::default(),
            input: stream.allocate(layout.bytes(input_side))?,
            expected: stream.allocate(output_bytes)?,
            actual: stream.allocate(output_bytes)?,
            stream,
        };
        for (seed, values) in (1..).zip(factors_of(unfused)) {
            trial.fill(
                values.region(),
                seed,
                Some((&layout.factor_shape(), &layout.factor_strides())),
            )?;
        }
        trial.work.reserve(router.context, unfused.work_bytes())?;
        trial.fill_input(trial.input.region())?;
        unfused.run(&trial.stream, &trial.work, trial.input.region(), trial.expected.region())?;
        Ok(trial)
    }

    /// `spectral` gives the shape and strides of an array that a real inverse will read.
    fn fill(&self, data: Region, seed: u64, spectral: Option<(&[usize], &[usize])>) -> Result<()> {
        self.kernels.fill_random(&self.stream, data, seed)?;
        match spectral.filter(|_| self.layout.is_real()) {
            // SAFETY: `data` is our own allocation for that shape and those strides.
            Some((shape, strides)) => unsafe {
                self.kernels.make_hermitian(
                    &self.stream,
                    data,
                    &self.layout.hermitian_planes(shape, strides),
                )
            },
            None => Ok(()),
        }
    }

    fn fill_input(&self, data: Region) -> Result<()> {
        let side = self.input_side;
        self.fill(data, 0, side.complex.then_some((&side.shape, &side.strides)))
    }

    fn verify(&self, job: &impl Job) -> Result<()> {
        let (input, actual) = (self.input.region(), self.actual.region());
        self.work.reserve(self.stream.context(), job.work_bytes())?;
        self.fill_input(input)?;
        self.stream.set_bytes(actual, 0xff)?;
        job.run(&self.stream, &self.work, input, actual)?;
        self.compare(actual, self.expected.region(), "differs from the unfused result")?;
        // A complex job may also run in place, and must leave a separate input alone.
        if !self.layout.is_real() {
            job.run(&self.stream, &self.work, input, input)?;
            self.compare(
                input,
                self.expected.region(),
                "differs in place from the unfused result",
            )?;
        }
        Ok(())
    }

    fn compare(&self, actual: Region, expected: Region, complaint: &str) -> Result<()> {
        let tolerance = if self.layout.format == Format::F64 { 1e-14 } else { 3e-6 };
        match self.kernels.distance(&self.stream, actual, expected)? {
            distance if distance <= tolerance => Ok(()),
            distance => Err(error!(
                Unsupported,
                "cuFFT's fused result {complaint}, by a relative {distance:.1e}"
            )),
        }
    }

    fn time(&self, job: &impl Job) -> Result<Duration> {
        self.fill_input(self.input.region())?;
        // Enqueued back to back, so that the device is not waiting for the host between marks.
        let mut marks = Vec::new();
        for _ in 0..=TIMED_RUNS {
            job.run(&self.stream, &self.work, self.input.region(), self.actual.region())?;
            marks.push(self.stream.record_timed_event()?);
        }
        let mut times = marks
            .windows(2)
            .map(|pair| pair[1].elapsed_since(&pair[0]))
            .collect::<Result<Vec<_>>>()?;
        times.sort();
        Ok(times[TIMED_RUNS / 2])
    }
}
