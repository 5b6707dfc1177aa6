//! Keeps NaNs and infinities out of a convolution's transforms, which would spread them over a whole tile.
//!
//! The kernel that first reads the signal takes them as zero, and sets a flag. After the transforms, a
//! [`DirectSum`](super::DirectSum) adds them to the outputs that depend on them, and clears the flag.

use crate::codegen::{Kernel, Output, Pointer, PtxFloat, Value};

/// Returns `samples` with zero for each one that is not finite, and sets `flag` to 1 if there is any.
pub(crate) fn screen<'k, F: PtxFloat>(
    k: Kernel<'k>,
    flag: Pointer<'k, u32, Output>,
    samples: &[Value<'k, F>],
) -> Vec<Value<'k, F>> {
    // Padding stays a constant, so that the butterflies which take it are still pruned.
    let unknown = Vec::from_iter(samples.iter().copied().filter(|sample| !sample.is_zero()));
    // One instruction looks at two samples. An overflow only costs the closer look.
    let zero = k.constant(F::of(0.0));
    let products =
        unknown.chunks(2).fold(zero, |sum, pair| pair[0].mul_add(pair[pair.len() - 1], sum));
    let screened = k.either(products.is_finite(), |all_finite| {
        if all_finite {
            return unknown.clone();
        }
        let finite = Vec::from_iter(unknown.iter().map(|sample| sample.is_finite()));
        flag.store(&[k.constant(1)], !finite.iter().fold(k.always(), |all, &one| all & one));
        unknown.iter().zip(finite).map(|(&sample, finite)| finite.select(sample, zero)).collect()
    });
    let mut screened = screened.into_iter();
    let next =
        |sample: &Value<'k, F>| if sample.is_zero() { Some(*sample) } else { screened.next() };
    samples.iter().filter_map(next).collect()
}
