//! The signals that these jobs take.

use crate::expr::{Float, Number};
use crate::fft::{Kind, Real, is_real};
use num_complex::Complex;

/// [`Real<T>`] or [`Complex<T>`], where `T` is `f32` or `f64`. This trait is sealed.
///
/// ```no_run
/// # use cuguard::{*, signal::*};
/// fn halve_rate<K: SignalKind>(context: &Context, channels: usize) -> Result<Resampler<K>> {
///     Resampler::builder(channels, 1, 2).build(context)
/// }
/// ```
pub trait SignalKind:
    Kind<
        Scalar: Float<Stored = <Self as Kind>::Scalar>,
        Signal: Number<Stored = <Self as Kind>::Signal>,
    >
{
}

impl SignalKind for Real<f32> {}
impl SignalKind for Real<f64> {}
impl SignalKind for Complex<f32> {}
impl SignalKind for Complex<f64> {}

/// An element of a spectrum.
pub(crate) type Bin<K> = Complex<<K as Kind>::Scalar>;

/// The frequencies that a transform of `len` points keeps.
pub(crate) fn bins<K: Kind>(len: usize) -> usize {
    if is_real::<K>() { len / 2 + 1 } else { len }
}
