//! The types that say what a plan transforms.

use crate::expr::{Float, Inexact};
use crate::shape::Format;
use bytemuck::Pod;
use num_complex::Complex;
use std::fmt::Debug;
use std::marker::PhantomData;

mod sealed {
    pub trait HasFormat {
        const FORMAT: super::Format;
    }

    pub trait RealOrComplex {
        const IS_REAL: bool;
    }
}

/// `f32` or `f64`, and with the `half` feature `f16` or `bf16`. This trait is sealed.
pub trait Precision: sealed::HasFormat + Pod + Debug + Send + Sync {}

macro_rules! precisions {
    ($($type:ty => $format:ident),+) => {$(
        impl sealed::HasFormat for $type {
            const FORMAT: Format = Format::$format;
        }

        impl Precision for $type {}
    )+};
}

precisions!(f32 => F32, f64 => F64);
#[cfg(feature = "half")]
precisions!(half::f16 => F16, half::bf16 => Bf16);

/// [`Real<T>`] or [`Complex<T>`]: the signal of a transform. This trait is sealed.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// fn new_signal<K: Kind>(stream: &Stream, plan: &FftPlan<K>) -> Result<DeviceBuffer<K::Signal>> {
///     stream.zeros(plan.signal_len())
/// }
/// let plan = FftPlan::<Real<f64>>::builder(&[8, 16]).build(&context)?;
/// assert_eq!(new_signal(&stream, &plan)?.len(), 128);
/// # Ok::<(), Error>(())
/// ```
pub trait Kind: sealed::RealOrComplex + Send + Sync + 'static {
    /// The precision. The spectrum's elements are `Complex<Self::Scalar>`.
    type Scalar: Precision;
    /// The signal's elements: `T` or `Complex<T>`.
    type Signal: Pod + Debug + Send + Sync;
}

/// Marks a transform of real signals, whose spectrum keeps `n / 2 + 1` elements along the last
/// transformed axis.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// let plan = FftPlan::<Real<f32>>::builder(&[480, 640]).build(&context)?;
/// assert_eq!(plan.spectrum_shape(), [480, 321]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Real<T>(PhantomData<T>);

impl<T: Precision> sealed::RealOrComplex for Real<T> {
    const IS_REAL: bool = true;
}

impl<T: Precision> Kind for Real<T> {
    type Scalar = T;
    type Signal = T;
}

impl<T: Precision> sealed::RealOrComplex for Complex<T> {
    const IS_REAL: bool = false;
}

impl<T: Precision> Kind for Complex<T> {
    type Scalar = T;
    type Signal = Self;
}

pub(crate) fn format_of<K: Kind>() -> Format {
    <K::Scalar as sealed::HasFormat>::FORMAT
}

pub(crate) fn is_real<K: Kind>() -> bool {
    K::IS_REAL
}

/// An element of a spectrum.
pub(crate) type Bin<K> = Complex<<K as Kind>::Scalar>;

/// The frequencies that a transform of `len` points keeps.
pub(crate) fn bins<K: Kind>(len: usize) -> usize {
    if is_real::<K>() { len / 2 + 1 } else { len }
}

/// [`Real<T>`] or [`Complex<T>`], where `T` is `f32` or `f64`. This trait is sealed.
pub trait SignalKind: Kind<Scalar: Float, Signal: Inexact<Real = <Self as Kind>::Scalar>> {}

impl SignalKind for Real<f32> {}
impl SignalKind for Real<f64> {}
impl SignalKind for Complex<f32> {}
impl SignalKind for Complex<f64> {}
