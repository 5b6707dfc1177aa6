//! The signals that these jobs take.

use crate::expr::{Float, Number};
use crate::fft::{Form, Fusion, Kind, Real};
use num_complex::Complex;

/// Only the crate's own kernels read frames where they lie, and write by index.
pub(super) const GENERATED: Fusion =
    Fusion::Exact { forward: Form::Generated, inverse: Form::Generated };

/// [`Real<T>`] or [`Complex<T>`], where `T` is `f32` or `f64`. This trait is sealed.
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

/// The frequencies that a transform of `len` points keeps.
pub(super) fn bins<K: Kind>(len: usize) -> usize {
    if size_of::<K::Signal>() == size_of::<K::Scalar>() { len / 2 + 1 } else { len }
}
