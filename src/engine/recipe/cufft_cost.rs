//! How many passes over memory cuFFT takes, roughly, as measured on Hopper. Where it varies from one
//! length to the next, these are its better figures, so that the default does not lose to it.

use super::cufft_call::CufftCall;
use crate::engine::lengths::prime_factors;
use crate::engine::native::arithmetic;
use crate::shape::Format;

/// Lengths with a larger prime factor take Bluestein's algorithm.
const LARGEST_PRIME: usize = 127;
/// Most real transforms unpack in a kernel of their own, unless they are powers of two.
const UNPACKING_PASSES: f64 = 0.2;
/// The outermost axis of a volume is slower than a strided one elsewhere.
const VOLUME_PASSES: f64 = 0.3;
/// Each of many calls leaves the GPU partly idle as it starts and ends.
const REPEATED_CALL_TIME: f64 = 1.5;

pub(super) fn axis_passes(len: usize, strided: bool, format: Format) -> f64 {
    const KIB: usize = 1 << 10;
    let passes = match (len.saturating_mul(format.computed().bytes(true)) / KIB, strided) {
        _ if len == 1 => 0.0,
        (..=64, false) | (..=1, true) => 1.0,
        (..=8, true) => 1.1,
        (..=256, false) | (..=16, true) => 1.4,
        (..=0x8000, _) => 2.2,
        _ => 3.3,
    };
    match prime_factors(len, LARGEST_PRIME) {
        (primes, 1) if primes.iter().all(|&prime| prime <= 31) => passes,
        (_, 1) => 1.3 * passes,
        _ => 4.0 * passes,
    }
}

/// For a call that is made `repeats` times.
pub(super) fn call_passes(call: &CufftCall, repeats: usize) -> f64 {
    let CufftCall { lengths, format, input, output, .. } = call;
    let of_axis = |(axis, &len): (usize, &usize)| {
        axis_passes(len, axis + 1 < lengths.len() || input.stride > 1, *format)
    };
    let mut passes: f64 = lengths.iter().enumerate().map(of_axis).sum();
    let points: usize = lengths.iter().product();
    if lengths.len() == 3 {
        passes += VOLUME_PASSES;
    }
    if input.complex != output.complex && !points.is_power_of_two() {
        passes += UNPACKING_PASSES;
    }
    passes * if repeats > 1 { REPEATED_CALL_TIME } else { 1.0 }
}

/// The instructions of a call's butterflies.
pub(super) fn call_arithmetic(call: &CufftCall) -> f64 {
    let of_axis = |&len: &usize| match prime_factors(len, LARGEST_PRIME) {
        (_, 1) => arithmetic(len),
        _ => {
            let padded = (2 * len).next_power_of_two();
            2.0 * arithmetic(padded) * padded as f64 / len as f64
        }
    };
    let points = call.batch as f64 * call.lengths.iter().product::<usize>() as f64;
    let share = if call.input.complex == call.output.complex { 1.0 } else { 0.5 };
    share * points * call.lengths.iter().map(of_axis).sum::<f64>()
}
