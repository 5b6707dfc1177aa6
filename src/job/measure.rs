//! Times a job on random data of the full size, for [`Fusion::Measured`](crate::fft::Fusion::Measured).

use super::executable::Executable;
use crate::driver::Context;
use crate::engine::kernels::fill_random;
use crate::engine::wisdom::median_time;
use crate::error::Result;
use crate::raw::{Access, Claim};
use crate::schedule::CallOperand;
use crate::shape::{ElementType, Primitive};
use std::time::Duration;

/// `operands` are those that it was scheduled for. Scalars and integers are 0.
pub(super) fn time(
    context: &Context,
    executable: &Executable,
    operands: &[CallOperand],
    types: &[ElementType],
) -> Result<Duration> {
    let (stream, mut arrays, mut words) =
        (context.new_stream()?, Vec::new(), vec![0; 2 * operands.len()]);
    for (index, (operand, element)) in operands.iter().zip(types).enumerate() {
        let CallOperand::Array(array) = operand else { continue };
        let steps = array
            .layout
            .shape
            .iter()
            .zip(&array.layout.strides)
            .map(|(&len, stride)| len.saturating_sub(1) as isize * stride);
        let (before, after): (isize, isize) =
            (steps.clone().map(|it| it.min(0)).sum(), steps.map(|it| it.max(0)).sum());
        let memory = stream.allocate((after.abs_diff(before) + 1) * element.bytes())?;
        match element.primitive {
            Primitive::Float(format) => fill_random(&stream, format, memory.region(), index)?,
            _ => stream.set_bytes(memory.region(), 0)?,
        }
        words[2 * index] = memory.address + (before.unsigned_abs() * element.bytes()) as u64;
        arrays.push(memory);
    }
    let claims = Vec::from_iter(arrays.iter().map(|it| Claim::new(&it.resource, Access::Write)));
    // SAFETY: each array is claimed, and has been allocated for its layout.
    median_time(&stream, || unsafe { executable.run(&stream, &claims, &words) })
}
