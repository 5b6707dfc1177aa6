//! A planned transform, and the typed calls that run it.

use super::layout::Layout;
use super::route::Route;
use super::work_area::WorkMemory;
use super::{Direction, Factor, Form, Fusion, Kind, Precision, Real};
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure, error};
use crate::kernels::{Arithmetic, Dim, Multiply, dense_strides};
use crate::memory::{Allocation, DeviceSlice, DeviceSliceMut, Region};
use bytemuck::Pod;
use num_complex::Complex;
use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A Fourier transform of one shape in one context: `FftPlan<Real<T>>` or `FftPlan<Complex<T>>`.
///
/// Lengths, alignment and contexts are checked at every call. Any number of threads and streams may
/// share a plan.
///
/// ```no_run
/// use cuguard::fft::{FftPlan, Real};
///
/// let context = cuguard::Context::primary(0)?;
/// let stream = context.new_stream()?;
/// let signal = stream.upload(&vec![1.0f32; 64 * 4096])?;
///
/// let plan = FftPlan::<Real<f32>>::builder(&[64, 4096]).axes(&[1]).build(&context)?;
/// let mut spectrum = stream.zeros(plan.spectrum_len())?; // 64 rows of 2049
/// plan.forward(&stream, &signal, &mut spectrum)?;
/// # Ok::<(), cuguard::Error>(())
/// ```
///
/// The precision is part of the type:
///
/// ```compile_fail,E0277
/// # use cuguard::{*, fft::*};
/// # fn f(plan: FftPlan<Real<f32>>, stream: Stream, signal: DeviceBuffer<f64>, mut spectrum: DeviceBuffer<Complex<f32>>) -> Result<()> {
/// plan.forward(&stream, &signal, &mut spectrum)
/// # }
/// ```
///
/// And so is the loss of a real inverse's input:
///
/// ```compile_fail,E0277
/// # use cuguard::{*, fft::*};
/// # fn f(plan: FftPlan<Real<f32>>, stream: Stream, mut signal: DeviceBuffer<f32>, spectrum: DeviceBuffer<Complex<f32>>) -> Result<()> {
/// plan.inverse(&stream, &spectrum, &mut signal)
/// # }
/// ```
pub struct FftPlan<K> {
    planned: Arc<Planned>,
    /// Whether the factors before and after still lack their values.
    unset: [bool; 2],
    context: Context,
    kind: PhantomData<K>,
}

/// A plan that holds only the raw context, so that a context may cache it.
pub(super) struct Planned {
    pub layout: Arc<Layout>,
    /// By [`Direction`].
    pub routes: [Option<Route>; 2],
    pub work: Arc<WorkMemory>,
    pub work_bytes: usize,
    pub before: Option<(Factor, Allocation)>,
    pub after: Option<(Factor, Allocation)>,
}

impl<K: Kind> FftPlan<K> {
    pub(super) fn new(context: &Context, planned: Arc<Planned>) -> Self {
        Self {
            unset: [planned.before.is_some(), planned.after.is_some()],
            planned,
            context: context.clone(),
            kind: PhantomData,
        }
    }

    /// The context that the plan belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The transformed axes.
    pub fn axes(&self) -> &[usize] {
        &self.planned.layout.axes
    }

    /// The signal's shape.
    pub fn signal_shape(&self) -> &[usize] {
        &self.planned.layout.signal.shape
    }

    /// The spectrum's shape.
    pub fn spectrum_shape(&self) -> &[usize] {
        &self.planned.layout.spectrum.shape
    }

    /// The signal's strides, in its elements.
    pub fn signal_strides(&self) -> &[usize] {
        &self.planned.layout.signal.strides
    }

    /// The spectrum's strides, in complex elements.
    pub fn spectrum_strides(&self) -> &[usize] {
        &self.planned.layout.spectrum.strides
    }

    /// The elements that a signal's buffer has. With explicit strides it may have more.
    pub fn signal_len(&self) -> usize {
        self.planned.layout.signal.len
    }

    /// The elements that a spectrum's buffer has. With explicit strides it may have more.
    pub fn spectrum_len(&self) -> usize {
        self.planned.layout.spectrum.len
    }

    /// The bytes of scratch memory that the plan needs.
    pub fn work_area_bytes(&self) -> usize {
        self.planned.work_bytes
    }

    /// The forms that the plan uses, as a [`Fusion::Exact`] that builds it again without measuring.
    pub fn fusion(&self) -> Fusion {
        let [forward, inverse] = self
            .planned
            .routes
            .each_ref()
            .map(|route| route.as_ref().map_or(Form::Unfused, |route| route.form));
        Fusion::Exact { forward, inverse }
    }

    /// The `cufftHandle`s that one direction executes, valid while `self` is. They are for queries:
    /// the plan sets their stream and work area, and scales by other means. The generated form has none.
    pub fn raw_handles(&self, direction: Direction) -> Vec<i32> {
        self.planned.routes[direction as usize]
            .iter()
            .flat_map(|route| &route.plans)
            .map(|plan| plan.handle)
            .collect()
    }

    /// Transforms `signal` into `spectrum`.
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

    /// Transforms `spectrum` into `signal` and leaves it unchanged. A real plan works on a temporary
    /// copy, and gives NumPy's answer for any spectrum, Hermitian or not.
    #[track_caller]
    pub fn inverse_preserving<'s, 'd>(
        &self,
        stream: &Stream,
        spectrum: impl Into<DeviceSlice<'s, Complex<K::Scalar>>>,
        signal: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (route, spectrum, signal) = (
            self.route(stream, Direction::Inverse)?,
            spectrum.into().region(),
            signal.into().region(),
        );
        let (Planned { layout, work, .. }, side) = (&*self.planned, &self.planned.layout.spectrum);
        if layout.is_empty() || !layout.is_real() {
            return route.run(stream, work, spectrum, signal);
        }
        layout.check_buffer(side, spectrum)?;
        layout.check_buffer(&layout.signal, signal)?;
        let (kernels, copy) =
            (Arithmetic::of(&self.context, layout.format)?, stream.allocate(layout.bytes(side))?);
        let (dims, scale) =
            (side.walk(&side.strides, &side.strides, None), route.separable_scale().unwrap_or(1.0));
        // SAFETY: both arrays hold the spectrum's extent, are aligned, and do not overlap themselves.
        unsafe {
            kernels.scale(
                stream,
                &Multiply { dims, complex: true, factor_parts: 0, scale, conjugate: false },
                spectrum,
                copy.region(),
            )?;
            kernels.make_hermitian(
                stream,
                copy.region(),
                &layout.hermitian_planes(&side.shape, &side.strides),
            )?;
        }
        route.run_prescaled(stream, work, copy.region(), signal)
    }

    /// Replaces a signal by its spectrum. A real plan must be built with
    /// [`in_place`](super::FftPlanBuilder::in_place).
    #[track_caller]
    pub fn forward_in_place<'d>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, Complex<K::Scalar>>>,
    ) -> Result<()> {
        self.run_in_place(stream, Direction::Forward, data.into().region())
    }

    /// Replaces a spectrum by its signal. A real plan must be built with
    /// [`in_place`](super::FftPlanBuilder::in_place), and its spectrum must be Hermitian.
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
        let layout = &self.planned.layout;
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
        self.route(stream, direction)?.run(stream, &self.planned.work, input, output)
    }

    #[inline]
    fn route(&self, stream: &Stream, direction: Direction) -> Result<&Route> {
        self.context.raw().check_stream(
            "the plan",
            &stream.raw.context,
            "build a plan there too, or use a `PlanCache`",
        )?;
        ensure!(!self.unset[0], "the plan's factor before has no values yet; call `set_before`");
        ensure!(!self.unset[1], "the plan's factor after has no values yet; call `set_after`");
        match &self.planned.routes[direction as usize] {
            Some(route) => Ok(route),
            None => {
                self.planned.layout.check_writable(direction)?;
                Err(error!(
                    InvalidArgument,
                    "the plan was built with `only`, and has no {direction:?} transform"
                ))
            }
        }
    }
}

impl<T: Precision> FftPlan<Complex<T>> {
    /// Transforms `spectrum` into `signal`.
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

    /// Copies in the values of the factor [`before`](super::FftPlanBuilder::before): one `T` or
    /// `Complex<T>` for each point of the transformed axes, row-major, broadcast over the batch.
    pub fn set_before<'s, F: Pod>(
        &mut self,
        stream: &Stream,
        values: impl Into<DeviceSlice<'s, F>>,
    ) -> Result<()> {
        self.set_factor(stream, 0, values.into())
    }

    /// Like [`set_before`](Self::set_before), for the factor [`after`](super::FftPlanBuilder::after).
    pub fn set_after<'s, F: Pod>(
        &mut self,
        stream: &Stream,
        values: impl Into<DeviceSlice<'s, F>>,
    ) -> Result<()> {
        self.set_factor(stream, 1, values.into())
    }

    fn set_factor<F: Pod>(
        &mut self,
        stream: &Stream,
        which: usize,
        values: DeviceSlice<F>,
    ) -> Result<()> {
        let (Planned { before, after, layout, .. }, when) =
            (&*self.planned, ["before", "after"][which]);
        let Some((factor, own)) = [before, after][which] else {
            return Err(error!(
                InvalidArgument,
                "the plan has no factor {when}; build it with `{when}`"
            ));
        };
        let element =
            if *factor == Factor::Real { TypeId::of::<T>() } else { TypeId::of::<Complex<T>>() };
        ensure!(
            TypeId::of::<F>() == element,
            "the factor {when} is {factor:?} in {}, not {}",
            type_name::<T>(),
            type_name::<F>()
        );
        layout.check_factor_len(values.len(), "factor")?;
        stream.copy_bytes(values.region(), own.region())?;
        self.unset[which] = false;
        Ok(())
    }
}

impl<T: Precision> FftPlan<Real<T>> {
    /// Transforms `spectrum` into `signal`, and leaves `spectrum` with unspecified values.
    ///
    /// The spectrum must be one that a real signal can have: Hermitian at frequency 0 and, for an
    /// even length, at the highest frequency of the halved axis. In one dimension, those two
    /// elements must be real. Otherwise the values of `signal` depend on cuFFT's algorithm; see
    /// [`inverse_preserving`](Self::inverse_preserving).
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
        let layout = &self.planned.layout;
        let (shape, given) = (&layout.signal.shape, dense.bytes / size_of::<T>());
        let needed: usize = shape.iter().product();
        ensure!(
            given == needed,
            "the signal has {given} elements but its shape {shape:?} needs {needed}"
        );
        layout.check_buffer(&layout.spectrum, padded)?;
        let axes = shape.iter().zip(dense_strides(shape)).zip(&layout.signal.strides);
        Ok(axes.map(|((&len, from), &to)| Dim { len, from, to, extra: 0 }))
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
