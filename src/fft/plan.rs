//! A planned transform, and the typed calls that run it.

use super::directions::Directions;
use super::kind::{Kind, Precision, Real};
use crate::driver::{Context, Stream};
use crate::engine::options::{Direction, Fusion};
use crate::error::{Result, ensure};
use crate::memory::{DeviceSlice, DeviceSliceMut, Region};
use crate::shape::{Dim, check_len, dense_strides};
use num_complex::Complex;
use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A Fourier transform of one shape in one context: `FftPlan<Real<T>>` or `FftPlan<Complex<T>>`.
///
/// Lengths, alignment and contexts are checked at every call. Any number of threads and streams may
/// share a plan.
///
/// ```
/// # cuguard_doctest::start!();
/// use cuguard::fft::{FftPlan, Real};
///
/// let context = cuguard::Context::primary(0)?;
/// let stream = context.new_stream()?;
/// let signal = stream.upload(&vec![1.0f32; 8 * 256])?;
///
/// let plan = FftPlan::<Real<f32>>::builder(&[8, 256]).axes(&[1]).build(&context)?;
/// let mut spectrum = stream.zeros(plan.spectrum_len())?; // 8 rows of 129
/// plan.forward(&stream, &signal, &mut spectrum)?;
/// assert_eq!(stream.download(&spectrum)?[129].re.round(), 256.0);
/// # Ok::<(), cuguard::Error>(())
/// ```
///
/// The precision is part of the type. A real plan's `inverse` may overwrite its input, so it takes the
/// spectrum by `&mut`; [`inverse_preserving`](Self::inverse_preserving) does not.
pub struct FftPlan<K> {
    directions: Arc<Directions>,
    context: Context,
    kind: PhantomData<K>,
}

impl<K: Kind> FftPlan<K> {
    pub(super) fn new(context: &Context, directions: Arc<Directions>) -> Self {
        Self { directions, context: context.clone(), kind: PhantomData }
    }

    /// The context that the plan belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The transformed axes.
    pub fn axes(&self) -> &[usize] {
        &self.directions.layout.axes
    }

    /// The signal's shape.
    pub fn signal_shape(&self) -> &[usize] {
        &self.directions.layout.signal.shape
    }

    /// The spectrum's shape.
    pub fn spectrum_shape(&self) -> &[usize] {
        &self.directions.layout.spectrum.shape
    }

    /// The signal's strides, in its elements.
    pub fn signal_strides(&self) -> &[usize] {
        &self.directions.layout.signal.strides
    }

    /// The spectrum's strides, in complex elements.
    pub fn spectrum_strides(&self) -> &[usize] {
        &self.directions.layout.spectrum.strides
    }

    /// The number of elements that a signal's buffer must have. With explicit strides it may have more.
    pub fn signal_len(&self) -> usize {
        self.directions.layout.signal.len
    }

    /// The number of elements that a spectrum's buffer must have. With explicit strides it may have
    /// more.
    pub fn spectrum_len(&self) -> usize {
        self.directions.layout.spectrum.len
    }

    /// The bytes of scratch memory that the plan needs.
    pub fn work_area_bytes(&self) -> usize {
        self.directions.work_bytes
    }

    /// The forms that the plan uses, as a [`Fusion::Exact`] that a builder can take.
    pub fn fusion(&self) -> Fusion {
        self.directions.fusion()
    }

    /// The `cufftHandle`s of one direction, valid while `self` is. They are for queries: the plan
    /// sets their stream and work area, and scales by other means.
    ///
    /// There are none where the crate's own kernels run. Build the plan with [`Fusion::Off`] to be sure
    /// of having them.
    pub fn raw_handles(&self, direction: Direction) -> Vec<i32> {
        self.directions.cufft_handles(direction)
    }

    /// The plan for only the first `rows` along axis 0, such as a last batch that is not full. It
    /// shares this plan's work area and kernels, so it takes only milliseconds to make.
    ///
    /// ```
    /// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
    /// let plan = FftPlan::<Complex<f32>>::builder(&[32, 64]).axes(&[1]).build(&context)?;
    /// let (partial, mut data) = (plan.first_rows(17)?, stream.zeros(plan.signal_len())?);
    /// assert_eq!(partial.signal_len(), 17 * 64);
    /// partial.forward_in_place(&stream, data.slice_mut(..partial.signal_len())?)?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if axis 0 is transformed, or has fewer than `rows`
    /// rows. Otherwise it fails as [planning a transform](crate::fft::FftPlanBuilder::build) does.
    pub fn first_rows(&self, rows: usize) -> Result<Self> {
        let planned = self.directions.first_rows(&self.context, rows);
        let planned =
            planned.map_err(|error| error.during(format_args!("plan the first {rows} rows")))?;
        Ok(Self::new(&self.context, Arc::new(planned)))
    }

    /// Transforms `signal` into `spectrum`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if a buffer has the wrong length or alignment,
    /// or the plan was built [`only`](super::FftPlanBuilder::only) for the
    /// inverse. It fails with `WrongContext` if the stream or a buffer is not of the plan's context, and
    /// with `OutOfMemory` if there is no room for a temporary.
    #[inline]
    #[track_caller]
    pub fn forward<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        spectrum: impl Into<DeviceSliceMut<'d, Complex<K::Scalar>>>,
    ) -> Result<()> {
        self.run(stream, Direction::Forward, signal.into().region(), spectrum.into().region())
    }

    /// Transforms `spectrum` into `signal` and leaves it unchanged. A real plan may need a
    /// temporary copy, and gives NumPy's answer for any spectrum, Hermitian or not.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the plan only runs forward, or if a buffer has the
    /// wrong length or alignment. It fails with `WrongContext` if the
    /// stream or a buffer is not of the plan's context, and with `OutOfMemory` if there is no room for a
    /// temporary.
    #[track_caller]
    pub fn inverse_preserving<'s, 'd>(
        &self,
        stream: &Stream,
        spectrum: impl Into<DeviceSlice<'s, Complex<K::Scalar>>>,
        signal: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        self.check_context(stream)?;
        let buffers = [spectrum.into().region(), signal.into().region()];
        self.directions.routine(Direction::Inverse)?.run(stream, buffers, false)
    }

    /// Replaces a signal by its spectrum.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if a real plan was not built with
    /// [`in_place`](super::FftPlanBuilder::in_place), or if a complex plan pads, cuts, or has different
    /// strides on its two sides. Otherwise it fails as [`forward`](Self::forward) does.
    #[track_caller]
    pub fn forward_in_place<'d>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, Complex<K::Scalar>>>,
    ) -> Result<()> {
        self.run_in_place(stream, Direction::Forward, data.into().region())
    }

    /// Replaces a spectrum by its signal. Under [`Fusion::Off`], a real plan's spectrum must be
    /// Hermitian.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the plan
    /// [cannot work in place](Self::forward_in_place), and otherwise as
    /// [`inverse_preserving`](Self::inverse_preserving) does.
    #[track_caller]
    pub fn inverse_in_place<'d>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, Complex<K::Scalar>>>,
    ) -> Result<()> {
        self.run_in_place(stream, Direction::Inverse, data.into().region())
    }

    #[track_caller]
    fn run_in_place(&self, stream: &Stream, direction: Direction, data: Region) -> Result<()> {
        self.check_padded()?;
        self.run(stream, direction, data, data)
    }

    fn check_padded(&self) -> Result<()> {
        let layout = &self.directions.layout;
        ensure!(
            layout.padded || !layout.is_real(),
            "a real plan works in place only if it is built with `in_place`"
        );
        Ok(())
    }

    #[inline]
    #[track_caller]
    fn run(
        &self,
        stream: &Stream,
        direction: Direction,
        input: Region,
        output: Region,
    ) -> Result<()> {
        self.check_context(stream)?;
        self.directions.routine(direction)?.run(stream, [input, output], true)
    }

    #[inline]
    fn check_context(&self, stream: &Stream) -> Result<()> {
        let remedy = "build a plan there too, or use a `PlanCache`";
        self.context.raw().check_stream("the plan", &stream.raw.context, remedy)
    }
}

impl<T: Precision> FftPlan<Complex<T>> {
    /// Transforms `spectrum` into `signal`.
    ///
    /// # Errors
    /// It fails as [`inverse_preserving`](Self::inverse_preserving) does.
    #[inline]
    #[track_caller]
    pub fn inverse<'s, 'd>(
        &self,
        stream: &Stream,
        spectrum: impl Into<DeviceSlice<'s, Complex<T>>>,
        signal: impl Into<DeviceSliceMut<'d, Complex<T>>>,
    ) -> Result<()> {
        self.run(stream, Direction::Inverse, spectrum.into().region(), signal.into().region())
    }
}

impl<T: Precision> FftPlan<Real<T>> {
    /// Transforms `spectrum` into `signal`, and leaves `spectrum` with unspecified values.
    ///
    /// As in NumPy, what no real signal's spectrum could have is ignored: in one dimension, the
    /// imaginary parts at frequency 0 and, for an even length, at the highest. Under [`Fusion::Off`]
    /// those must be zero, or the values of `signal` depend on cuFFT's algorithm.
    ///
    /// # Errors
    /// It fails as [`inverse_preserving`](Self::inverse_preserving) does.
    #[inline]
    #[track_caller]
    pub fn inverse<'s, 'd>(
        &self,
        stream: &Stream,
        spectrum: impl Into<DeviceSliceMut<'s, Complex<T>>>,
        signal: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        self.run(stream, Direction::Inverse, spectrum.into().region(), signal.into().region())
    }

    /// Copies a dense signal into the padded rows of `data`, a buffer of
    /// [`spectrum_len`](Self::spectrum_len), ready for [`forward_in_place`](Self::forward_in_place).
    /// A kernel can also write there directly, through a cast and [`signal_strides`](Self::signal_strides).
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the plan was not built with
    /// [`in_place`](super::FftPlanBuilder::in_place) or a buffer has the wrong length, and with
    /// `WrongContext` if a buffer is not of the stream's context.
    #[track_caller]
    pub fn pad_signal<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, T>>,
        data: impl Into<DeviceSliceMut<'d, Complex<T>>>,
    ) -> Result<()> {
        let (signal, data) = (signal.into().region(), data.into().region());
        let dims = self.padding(signal, data)?;
        // SAFETY: `padding` has checked both arrays against the walk.
        unsafe { stream.copy_strided(signal, data, size_of::<T>(), dims) }
    }

    /// Copies the signal out of the padded rows that [`inverse_in_place`](Self::inverse_in_place)
    /// leaves in `data`.
    ///
    /// # Errors
    /// It fails as [`pad_signal`](Self::pad_signal) does.
    #[track_caller]
    pub fn unpad_signal<'s, 'd>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSlice<'s, Complex<T>>>,
        signal: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        let (data, signal) = (data.into().region(), signal.into().region());
        let dims = self.padding(signal, data)?.map(|dim| Dim { from: dim.to, to: dim.from, ..dim });
        // SAFETY: `padding` has checked both arrays against the walk.
        unsafe { stream.copy_strided(data, signal, size_of::<T>(), dims) }
    }

    /// The walk from a dense signal to a padded one.
    fn padding(&self, dense: Region, padded: Region) -> Result<impl Iterator<Item = Dim>> {
        self.check_padded()?;
        let layout = &self.directions.layout;
        let (shape, given) = (&layout.signal.shape, dense.bytes / size_of::<T>());
        check_len("signal", given, shape)?;
        layout.spectrum.check_buffer(padded.bytes)?;
        let axes = shape.iter().zip(dense_strides(shape)).zip(&layout.signal.strides);
        Ok(axes.map(|((&len, from), &to)| Dim::new(len, from, to)))
    }
}

impl<K: Kind> fmt::Debug for FftPlan<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("FftPlan")
            .field("signal", &type_name::<K::Signal>())
            .field("shape", &self.signal_shape()))
        .field("axes", &self.axes())
        .field("context", &self.context)
        .finish_non_exhaustive()
    }
}
