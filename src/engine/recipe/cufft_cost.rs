//! How many passes over memory cuFFT takes, roughly, as measured on Hopper. Where it varies from one
//! length to the next, these are its better figures, so that the default does not lose to it.

use super::cufft_call::CufftCall;
use crate::engine::lengths::prime_factors;
use crate::shape::Format;

/// cuFFT can do all the axes of a transform this small in one kernel.
const FUSED_POINTS: usize = 1 << 14;
const FUSED_PASSES: f64 = 1.2;
/// Most real transforms unpack in a kernel of their own, unless they are powers of two.
const UNPACKING_PASSES: f64 = 0.2;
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
    match prime_factors(len, 127) {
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
    if points <= FUSED_POINTS && points.is_power_of_two() && lengths.len() > 1 {
        passes = FUSED_PASSES;
    }
    if input.complex != output.complex && !points.is_power_of_two() {
        passes += UNPACKING_PASSES;
    }
    passes * if repeats > 1 { REPEATED_CALL_TIME } else { 1.0 }
}
