//! Linear convolution and correlation.

use super::kind::{Kind, format_of, is_real};
use super::routine::{Options, Routine, Signature};
use crate::driver::{Context, Stream};
use crate::engine::options::{Fusion, Mode};
use crate::engine::prepared::hardware_of;
use crate::engine::recipe::Convolve;
use crate::engine::work_area::WorkArea;
use crate::error::Result;
use crate::graph::ConvolutionKind;
use crate::job::PlanRules;
use crate::memory::{DeviceSlice, DeviceSliceMut};
use std::fmt;
use std::marker::PhantomData;

/// A prepared linear convolution or correlation in 1 to 3 dimensions, as `scipy.signal` has them.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// let mut fir = Convolution::<Real<f32>>::builder(&[4], &[2]).build(&context)?;
/// fir.set_kernel(&stream, &stream.upload(&[1.0, -1.0])?)?;
/// let (squares, mut steps) = (stream.upload(&[1.0, 4.0, 9.0, 16.0])?, stream.zeros(fir.output_len())?);
/// fir.apply(&stream, &squares, &mut steps)?;
/// let steps = Vec::from_iter(stream.download(&steps)?.into_iter().map(f32::round));
/// assert_eq!(steps, [1.0, 3.0, 5.0, 7.0, -16.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Convolution<K> {
    routine: Routine,
    context: Context,
    kernel_shape: Vec<usize>,
    kind: PhantomData<K>,
}

/// The options of a [`Convolution`]. They are checked by [`build`](Self::build).
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// let builder = Convolution::<Real<f32>>::builder(&[48, 64], &[8, 8]).correlate();
/// assert_eq!(builder.mode(Mode::Valid).build(&context)?.output_shape(), [41, 57]);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct ConvolutionBuilder<K> {
    settings: ConvolutionSettings,
    kind: PhantomData<K>,
}

#[derive(Clone, Debug)]
struct ConvolutionSettings {
    signal: Vec<usize>,
    kernel: Vec<usize>,
    kernel_batch: Vec<usize>,
    mode: Mode,
    correlate: bool,
    options: Options,
}

impl<K: Kind> ConvolutionBuilder<K> {
    /// Which part of the result to keep. The default is all of it.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.settings.mode = mode;
        self
    }

    /// Correlates: convolves with the kernel reversed and conjugated.
    pub fn correlate(mut self) -> Self {
        self.settings.correlate = true;
        self
    }

    /// Takes an array of kernels of this shape, in place of one kernel.
    ///
    /// Its shape broadcasts with the signal's batch as in NumPy. So passing the signal's own batch shape
    /// gives each row its own kernel, and a signal with no batch is convolved with every kernel.
    ///
    /// ```
    /// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
    /// let bank = Convolution::<Real<f32>>::builder(&[1000], &[33]).kernel_batch(&[40]).mode(Mode::Same);
    /// assert_eq!(bank.build(&context)?.output_shape(), [40, 1000]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn kernel_batch(mut self, shape: &[usize]) -> Self {
        self.settings.kernel_batch = shape.into();
        self
    }

    /// See [`FilterBuilder::fusion`](super::FilterBuilder::fusion).
    pub fn fusion(mut self, fusion: Fusion) -> Self {
        self.settings.options.fusion = fusion;
        self
    }

    /// See [`FftPlanBuilder::work_area`](super::FftPlanBuilder::work_area).
    pub fn work_area(mut self, area: &WorkArea) -> Self {
        self.settings.options.work_area = Some(area.clone());
        self
    }

    /// Plans the convolution in `context`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the kernel has 1 to 3 axes and no more than the
    /// signal, no convolved axis has length 0, the batch of kernels has at most 8 axes and broadcasts
    /// with the signal's, and in [`Mode::Valid`] one of the two is at least as long as the other along
    /// every axis. Otherwise it fails as [planning a transform](crate::fft::FftPlanBuilder::build) does.
    pub fn build(&self, context: &Context) -> Result<Convolution<K>> {
        let ConvolutionSettings { signal, kernel, .. } = &self.settings;
        self.plan(context).map_err(|error| {
            error.during(format_args!("plan a convolution of {signal:?} with {kernel:?}"))
        })
    }

    fn plan(&self, context: &Context) -> Result<Convolution<K>> {
        let ConvolutionSettings { signal, kernel, kernel_batch, mode, correlate, options } =
            &self.settings;
        let element = (format_of::<K>(), !is_real::<K>());
        let linear = Convolve::new(element, [signal, kernel, kernel_batch], *mode, *correlate)?;
        let [input, kernels, output] = linear.arrays.clone();
        let (shape, kernel_shape) = (output.shape.clone(), kernels.shape.clone());
        let signature = Signature {
            bare_alignment: input.element_bytes(),
            input,
            setting: Some((kernels, "the convolution has no kernel yet; call `set_kernel`")),
            output,
            consumes_input: false,
            works_in_place: false,
        };
        let name = format!("convolution of {signal:?}");
        let rules = PlanRules { name, can_be_direct: true, reserves_temporaries: false };
        let source =
            signature.source((rules, linear.favoured_form(hardware_of(context))), |graph, all| {
                let (rank, mode, correlates) = (kernel.len(), *mode, *correlate);
                let kind = ConvolutionKind::Linear { rank, mode, correlates, may_sum: false };
                graph.convolve([all[0].clone(), all[1].clone()], kind, &shape)
            });
        let routine = Routine::alone(context, (signature, source), options)?;
        Ok(Convolution { routine, context: context.clone(), kernel_shape, kind: PhantomData })
    }
}

impl<K: Kind> Convolution<K> {
    /// Starts describing a convolution. The kernel's 1 to 3 axes pair with the signal's last ones,
    /// and any axes before those are a batch. Both are dense and row-major.
    pub fn builder(signal_shape: &[usize], kernel_shape: &[usize]) -> ConvolutionBuilder<K> {
        let (signal, kernel) = (signal_shape.into(), kernel_shape.into());
        let settings = ConvolutionSettings {
            signal,
            kernel,
            kernel_batch: Vec::new(),
            mode: Mode::Full,
            correlate: false,
            options: Options::default(),
        };
        ConvolutionBuilder { settings, kind: PhantomData }
    }

    /// The context that the convolution belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The output's shape.
    pub fn output_shape(&self) -> &[usize] {
        &self.routine.signature.output.shape
    }

    /// The number of elements in the output.
    pub fn output_len(&self) -> usize {
        self.routine.signature.output.len
    }

    /// See [`FftPlan::fusion`](super::FftPlan::fusion).
    pub fn fusion(&self) -> Fusion {
        self.routine.form().pinned()
    }

    /// Transforms the kernel and keeps the result. It can be replaced with no replanning.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if `kernel` does not have as many elements as the
    /// planned kernel, or batch of kernels. It fails with `WrongContext` if it or the stream is not of
    /// the convolution's context, and with `OutOfMemory` if there is no room for a temporary.
    #[track_caller]
    pub fn set_kernel<'s>(
        &mut self,
        stream: &Stream,
        kernel: impl Into<DeviceSlice<'s, K::Signal>>,
    ) -> Result<()> {
        self.routine_for(stream)?.set(stream, kernel.into().region())
    }

    /// Convolves `signal` with the kernel into `output`. It may take memory from the pool while it runs.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if no kernel has been set, or a buffer has the wrong
    /// length or alignment. It fails with `WrongContext` if the stream or a buffer is not of the
    /// convolution's context, and with `OutOfMemory` if there is no room for a temporary.
    #[track_caller]
    pub fn apply<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        self.routine_for(stream)?.run(
            stream,
            [signal.into().region(), output.into().region()],
            false,
        )
    }

    fn routine_for(&self, stream: &Stream) -> Result<&Routine> {
        self.context.raw().check_stream("the job", &stream.raw.context, "build it there too")?;
        Ok(&self.routine)
    }
}

impl<K> Clone for ConvolutionBuilder<K> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), kind: PhantomData }
    }
}

impl<K> fmt::Debug for ConvolutionBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ConvolutionBuilder").field(&self.settings).finish()
    }
}

impl<K: Kind> fmt::Debug for Convolution<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Convolution")
            .field("signal", &self.routine.signature.input.shape)
            .field("kernel", &self.kernel_shape)
            .field("output", &self.output_shape())
            .finish_non_exhaustive()
    }
}
