//! Tries a form on random data of the full size, in memory of our own.
//!
//! Some cuFFT versions skip a callback or compute wrongly for some shapes, and fusing is not always
//! faster. So a form with callbacks must match the unfused one before it is timed or used.

use super::options::Form;
use super::recipe::Problem;
use super::routine::Solution;
use super::work_area::WorkMemory;
use crate::driver::{Context, Stream};
use crate::error::{Result, error};
use crate::kernels::{distance, fill_random};
use crate::memory::{Allocation, Region};
use crate::raw::Access;
use crate::shape::Format;
use std::time::Duration;

const TIMED_RUNS: usize = 7;

pub(super) struct Trial {
    problem: Problem,
    format: Format,
    stream: Stream,
    work: WorkMemory,
    input: Allocation,
    expected: Allocation,
    actual: Allocation,
}

impl Trial {
    /// Runs the solution that the others will be compared with.
    pub fn new(context: &Context, reference: &Solution) -> Result<Self> {
        let (problem, stream) = (reference.main.source.problem.clone(), context.new_stream()?);
        let [input, output] = problem.arrays();
        let trial = Self {
            format: input.format,
            work: WorkMemory::default(),
            input: stream.allocate(input.bytes())?,
            expected: stream.allocate(output.bytes())?,
            actual: stream.allocate(output.bytes())?,
            problem,
            stream,
        };
        trial.run_afresh(reference, trial.expected.region())?;
        Ok(trial)
    }

    fn fill_input(&self) -> Result<()> {
        let (stream, input) = (&self.stream, self.input.region());
        fill_random(stream, self.format, input, 0)?;
        match &self.problem {
            Problem::Transform(transform)
                if transform.is_real_inverse() && !transform.layout.is_resized() =>
            {
                let layout = &transform.layout;
                let launch = layout.hermitian_planes(&layout.spectrum).prepare(stream.context())?;
                // SAFETY: the input is claimed, and was allocated for that array.
                unsafe {
                    launch.submit(
                        stream,
                        &[input.claim(Access::Write, "trial data", &stream.raw)?],
                        &[input.address],
                    )
                }
            }
            _ => Ok(()),
        }
    }

    /// Gives the solution its factors, which the user has not set yet, and runs it.
    fn run_afresh(&self, solution: &Solution, output: Region) -> Result<()> {
        let stream = &self.stream;
        self.work.reserve(stream.context(), solution.work_bytes())?;
        if let Some(setup) = &solution.setup {
            let values = stream.allocate(setup.aligned.recipe.input.bytes())?;
            fill_random(stream, self.format, values.region(), 1)?;
            solution.set_up(stream, &self.work, values.region())?;
        } else {
            for (seed, factor) in (1..).zip(solution.main.source.factors.iter().flatten()) {
                fill_random(stream, self.format, factor.region(), seed)?;
            }
        }
        self.fill_input()?;
        // The same values every time, so that gaps compare equal unless something wrote them.
        fill_random(stream, self.format, output, 3)?;
        solution.main.run(stream, &self.work, self.input.region(), output)
    }

    pub fn verify(&self, solution: &Solution) -> Result<()> {
        let (input, form) = (self.input.region(), solution.main.source.method.form);
        self.run_afresh(solution, self.actual.region())?;
        self.compare(form, self.actual.region(), "")?;
        // A complex job may also run in place, and must have left a separate input alone.
        let recipe = &solution.main.aligned.recipe;
        if recipe.works_in_place
            && [&recipe.input, &recipe.output].iter().all(|array| array.complex && array.is_dense())
        {
            solution.main.run(&self.stream, &self.work, input, input)?;
            self.compare(form, input, " in place")?;
        }
        Ok(())
    }

    fn compare(&self, form: Form, actual: Region, manner: &str) -> Result<()> {
        let tolerance = match self.format {
            Format::F64 => 1e-14,
            Format::F32 => 3e-6,
            Format::F16 | Format::Bf16 => 5e-2,
        };
        match distance(&self.stream, self.format, actual, self.expected.region())? {
            distance if distance <= tolerance => Ok(()),
            distance if form.is_generated() => Err(error!(
                Other,
                "cuguard's own kernels differ{manner} from the unfused result by a relative {distance:.1e}; \
                 please report this as a bug in cuguard"
            )),
            distance => Err(error!(
                Unsupported,
                "cuFFT's fused result differs{manner} from the unfused result, by a relative {distance:.1e}"
            )),
        }
    }

    pub fn time(&self, solution: &Solution) -> Result<Duration> {
        self.fill_input()?;
        // Enqueued back to back, so that the device is not waiting for the host between marks.
        let mut marks = Vec::new();
        for _ in 0..=TIMED_RUNS {
            solution.main.run(
                &self.stream,
                &self.work,
                self.input.region(),
                self.actual.region(),
            )?;
            marks.push(self.stream.record_timed_event()?);
        }
        let mut times = marks
            .windows(2)
            .map(|pair| pair[1].elapsed_since(&pair[0]))
            .collect::<Result<Vec<_>>>()?;
        times.sort();
        Ok(times[TIMED_RUNS / 2])
    }

    /// Leaves the chosen solution's factors as if no stream had used them.
    pub fn finish(self, chosen: &Solution) -> Result<()> {
        self.stream.raw.synchronize()?;
        chosen.main.source.factors.iter().flatten().for_each(|factor| factor.resource.settle());
        Ok(())
    }
}
