//! Runs executables on random data of the full size, in memory of our own, to time or compare them.

use super::executable::Executable;
use crate::driver::{Context, Stream};
use crate::engine::kernels::{Hermitian, distance, fill_random};
use crate::engine::wisdom::median_time;
use crate::error::{Result, error};
use crate::memory::Allocation;
use crate::raw::{Access, Claim, Listed};
use crate::schedule::CallOperand;
use crate::shape::{ElementType, Format, Primitive};
use std::time::Duration;

/// Scalars and integers are 0.
pub(crate) struct Trial {
    stream: Stream,
    arrays: Vec<(Allocation, Primitive)>,
    words: Vec<u64>,
    /// Whether the first array may also be given for the last, and has its dense layout.
    tries_in_place: bool,
    /// What makes the first array a spectrum that cuFFT can take as it is.
    pub mending: Option<Hermitian>,
}

impl Trial {
    /// For executables that were scheduled for these operands.
    pub fn new(context: &Context, operands: &[CallOperand], types: &[ElementType]) -> Result<Self> {
        let (stream, mut arrays, mut words) =
            (context.new_stream()?, Vec::new(), vec![0; 2 * operands.len()]);
        let shared = match operands {
            [CallOperand::Array(first), ..] => Some(first).filter(|it| it.terms.may_be_the_result),
            _ => None,
        };
        let is_padded = shared.is_some() && types[0] != types[types.len() - 1];
        for (index, (operand, element)) in operands.iter().zip(types).enumerate() {
            let CallOperand::Array(array) = operand else { continue };
            let axes = array.layout.shape.iter().zip(&array.layout.strides);
            let steps = axes.map(|(&len, stride)| len.saturating_sub(1) as isize * stride);
            let (before, after): (isize, isize) =
                (steps.clone().map(|it| it.min(0)).sum(), steps.map(|it| it.max(0)).sum());
            // cuFFT may touch the padding after the last row of a real array that can become its spectrum.
            let padding = if is_padded && !element.complex { 2 } else { 0 };
            let memory =
                stream.allocate((after.abs_diff(before) + 1 + padding) * element.bytes())?;
            words[2 * index] = memory.address + (before.unsigned_abs() * element.bytes()) as u64;
            words[2 * index + 1] = array.layout.shape.last().map_or(0, |&len| len as u64);
            arrays.push((memory, element.primitive));
        }
        let tries_in_place = !is_padded && shared.is_some_and(|it| it.layout.is_dense());
        Ok(Self { stream, arrays, words, tries_in_place, mending: None })
    }

    fn claims(&self) -> Listed<impl Iterator<Item = Claim<'_>> + Clone> {
        Listed(self.arrays.iter().map(|(it, _)| Claim::new(&it.resource, Access::Write)))
    }

    /// Gives the arrays the same values every time, so that even an output's gaps compare equal unless something
    /// wrote them.
    fn prepare(&self, executable: &Executable) -> Result<()> {
        let stream = &self.stream;
        for (seed, (memory, primitive)) in self.arrays.iter().enumerate() {
            match *primitive {
                Primitive::Float(format) => fill_random(stream, format, memory.region(), seed),
                _ => stream.set_bytes(memory.region(), 0),
            }?;
        }
        if let Some(mending) = &self.mending {
            let claims = [Claim::new(&self.arrays[0].0.resource, Access::Write)];
            // SAFETY: the first array is claimed, and has the layout that is mended.
            unsafe {
                mending.prepare(stream.context())?.submit(stream, &claims, &self.words[..1])
            }?;
        }
        // SAFETY: each array is claimed, and has been allocated for its layout.
        unsafe { executable.set_up(stream, self.claims(), &self.words) }
    }

    fn run(&self, executable: &Executable, is_in_place: bool) -> Result<()> {
        let (mut words, last) = (self.words.clone(), self.words.len() - 2);
        words[last] = words[if is_in_place { 0 } else { last }];
        // SAFETY: each array is claimed, and has been allocated for its layout. Only one that was scheduled to be the
        // result too is given as that.
        unsafe { executable.run(&self.stream, self.claims(), &words) }
    }

    pub fn time(&self, executable: &Executable) -> Result<Duration> {
        self.prepare(executable)?;
        median_time(&self.stream, || self.run(executable, false))
    }

    /// Fails unless two ways to do a linear job, whose last array is its one result, agree.
    pub fn verify(&self, executable: &Executable, reference: &Executable) -> Result<()> {
        let (input, (output, primitive)) = (&self.arrays[0].0, &self.arrays[self.arrays.len() - 1]);
        let (&Primitive::Float(format), stream) = (primitive, &self.stream) else {
            unreachable!("it is linear")
        };
        let expected = stream.allocate(output.bytes)?;
        self.prepare(reference)?;
        self.run(reference, false)?;
        stream.copy_bytes(output.region(), expected.region())?;
        let tolerance = match format {
            Format::F64 => 1e-14,
            Format::F32 => 3e-6,
            Format::F16 | Format::Bf16 => 5e-2,
        };
        let compare = |actual: &Allocation, manner: &str| match distance(
            stream,
            format,
            actual.region(),
            expected.region(),
        )? {
            distance if distance <= tolerance => Ok(()),
            distance if executable.summary.method.inlines_hooks => Err(error!(
                Unsupported,
                "cuFFT's result with callbacks differs{manner} from the one without, by a relative {distance:.1e}"
            )),
            distance => Err(error!(
                Other,
                "cuguard's own kernels differ{manner} from another form's result by a relative {distance:.1e}; \
                     please report this as a bug in cuguard"
            )),
        };
        self.prepare(executable)?;
        self.run(executable, false)?;
        compare(output, "")?;
        // The run before must also have left its input alone.
        if self.tries_in_place {
            self.run(executable, true)?;
            compare(input, " in place")?;
        }
        Ok(())
    }
}
