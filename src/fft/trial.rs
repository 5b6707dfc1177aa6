//! Runs solutions on random data of the full size, in memory of our own, to time or compare them.

use super::routine::Solution;
use crate::driver::{Context, Stream};
use crate::engine::kernels::{distance, fill_random};
use crate::engine::prepared::Coefficients;
use crate::engine::recipe::Problem;
use crate::engine::wisdom::median_time;
use crate::engine::work_area::WorkMemory;
use crate::error::{Result, error};
use crate::memory::{Allocation, Region};
use crate::raw::Access;
use crate::shape::Format;
use std::time::Duration;

pub(super) struct Trial<'a> {
    problem: &'a Problem,
    format: Format,
    stream: Stream,
    work: WorkMemory,
    /// The input and the output.
    arrays: Vec<Allocation>,
}

impl<'a> Trial<'a> {
    pub fn new(context: &Context, problem: &'a Problem) -> Result<Self> {
        let (stream, format) = (context.new_stream()?, problem.arrays()[0].format);
        let sizes = problem.arrays().map(|array| array.bytes());
        let allocate = |bytes: usize| stream.allocate(bytes.next_multiple_of(format.bytes(false)));
        let arrays = sizes.into_iter().map(allocate).collect::<Result<_>>()?;
        Ok(Self { problem, format, stream, work: WorkMemory::default(), arrays })
    }

    fn input(&self) -> Region<'_> {
        self.arrays[0].region()
    }

    fn output(&self) -> Region<'_> {
        self.arrays[self.arrays.len() - 1].region()
    }

    /// Gives the arrays and the solution's response the same values every time, so that even an
    /// output's gaps compare equal unless something wrote them.
    fn prepare(&self, solution: &Solution) -> Result<()> {
        let stream = &self.stream;
        self.work.reserve(stream.context(), solution.work_bytes())?;
        if let Some(setup) = &solution.setup {
            let values = stream.allocate(setup.aligned.recipe.input.bytes())?;
            fill_random(stream, self.format, values.region(), 0)?;
            solution.set_up(stream, &self.work, values.region())?;
        }
        for (seed, array) in (1..).zip(&self.arrays) {
            fill_random(stream, self.format, array.region(), seed)?;
        }
        match self.problem {
            Problem::Transform(transform)
                if transform.is_real_inverse() && !transform.layout.is_resized() =>
            {
                let (layout, input) = (&transform.layout, self.input());
                let launch = layout.hermitian_planes(&layout.spectrum).prepare(stream.context())?;
                let claim = input.claim(Access::Write, "trial data", &stream.raw)?;
                // SAFETY: the input is claimed, and was allocated for that array.
                unsafe { launch.submit(stream, &[claim], &[input.address]) }
            }
            _ => Ok(()),
        }
    }

    fn run(&self, solution: &Solution) -> Result<()> {
        solution.main.run(&self.stream, &self.work, self.input(), self.output())
    }

    /// Fails unless the two solutions give the same result.
    pub fn verify(&self, solution: &Solution, reference: &Solution) -> Result<()> {
        let (input, output) = (self.input(), self.output());
        let expected = self.stream.allocate(output.bytes)?;
        self.prepare(reference)?;
        reference.main.run(&self.stream, &self.work, input, output)?;
        self.stream.copy_bytes(output, expected.region())?;
        let compare = |actual, manner| self.compare(solution, actual, expected.region(), manner);

        self.prepare(solution)?;
        self.run(solution)?;
        compare(output, "")?;
        // A complex job may also run in place, and must have left a separate input alone.
        let recipe = &solution.main.aligned.recipe;
        if recipe.works_in_place
            && [&recipe.input, &recipe.output].iter().all(|array| array.complex && array.is_dense())
        {
            solution.main.run(&self.stream, &self.work, input, input)?;
            compare(input, " in place")?;
        }
        Ok(())
    }

    fn compare(
        &self,
        solution: &Solution,
        actual: Region,
        expected: Region,
        manner: &str,
    ) -> Result<()> {
        let tolerance = match self.format {
            Format::F64 => 1e-14,
            Format::F32 => 3e-6,
            Format::F16 | Format::Bf16 => 5e-2,
        };
        match distance(&self.stream, self.format, actual, expected)? {
            distance if distance <= tolerance => Ok(()),
            distance if solution.main.spec.method.inlines_hooks => Err(error!(
                Unsupported,
                "cuFFT's result with callbacks differs{manner} from the one without, by a relative {distance:.1e}"
            )),
            distance => Err(error!(
                Other,
                "cuguard's own kernels differ{manner} from another form's result by a relative {distance:.1e}; \
                 please report this as a bug in cuguard"
            )),
        }
    }

    pub fn time(&self, solution: &Solution) -> Result<Duration> {
        self.prepare(solution)?;
        median_time(&self.stream, || self.run(solution))
    }

    /// Leaves the chosen solution's coefficients as if no stream had used them.
    pub fn finish(self, chosen: &Solution) -> Result<()> {
        self.stream.raw.synchronize()?;
        let Coefficients { response, taps } = &chosen.main.spec.coefficients;
        response.iter().chain(taps).for_each(|memory| memory.resource.settle());
        Ok(())
    }
}
