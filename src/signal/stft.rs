//! The short-time Fourier transform.

use super::framing::{Centering, Framing, StftRequest};
use super::transforms::check_shape;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{Arguments, Expr, Outputs};
use crate::fft::{After, Fused, GENERATED, Kind, SignalKind, bins, mapping_of};
use crate::job::{FusedBuilder, made};
use crate::memory::DeviceSlice;
use crate::shape::check_len;
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;

/// A prepared `torch.stft`: the spectra of a signal's windowed frames, or any expression of them.
///
/// The result has the signal's channels, then the frames, then the frequencies. A real signal keeps
/// `fft_len / 2 + 1` of those. `A` and `O` are the element types of a closure's other arguments and
/// of its results.
///
/// ```
/// # use cuguard::{*, expr::*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let stft = Stft::<Real<f32>>::builder(&[2, 256], &Window::Hann.periodic(64), 16);
/// let power = stft.build_fused(&context, &Map::new(|z: Expr<Complex<f32>>| z.norm_sqr()))?;
/// assert_eq!(power.output_shape(), [2, 17, 33]);
/// let (stereo, mut powers) = (stream.upload(&[1.0; 2 * 256])?, stream.zeros(power.output_len())?);
/// power.forward(&stream, &stereo, &mut powers)?;
/// assert_eq!(stream.download(&powers)?[0].round(), 32.0 * 32.0); // the window's sum, squared
/// # Ok::<(), Error>(())
/// ```
pub struct Stft<K: Kind, A = (), O = Complex<<K as Kind>::Scalar>> {
    plan: Fused<(K::Signal, A), O>,
    signal_shape: Vec<usize>,
}

/// The options of an [`Stft`] or an [`Istft`](super::Istft). They are checked when it is built.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let frames = Stft::<Real<f32>>::builder(&[16_000], &Window::Hann.periodic(400), 160).fft_len(512);
/// assert_eq!(frames.build(&context)?.output_shape(), [101, 257]);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct StftBuilder<K> {
    pub(super) request: StftRequest,
    kind: PhantomData<K>,
}

impl<K: SignalKind> Stft<K> {
    /// Starts describing the transform of a signal of this shape, in frames that are `hop` samples apart.
    pub fn builder(signal_shape: &[usize], window: &[f64], hop: usize) -> StftBuilder<K> {
        let (shape, window, centering) = (signal_shape.into(), window.into(), Centering::default());
        let request = StftRequest {
            shape,
            window,
            hop,
            fft_len: None,
            centering,
            frames: None,
            is_normalized: false,
        };
        StftBuilder { request, kind: PhantomData }
    }
}

impl<K: SignalKind> StftBuilder<K> {
    /// The length of a frame, with the window in its middle. The default is the window's.
    pub fn fft_len(mut self, len: usize) -> Self {
        self.request.fft_len = Some(len);
        self
    }

    /// Where the frames lie. The default is [`Centering::Reflect`].
    pub fn centering(mut self, centering: Centering) -> Self {
        self.request.centering = centering;
        self
    }

    /// Sets the number of frames, which by default is as many as the signal has. For an inverse, the
    /// signal's length then has the meaning of `length` in `torch.istft`.
    pub fn frames(mut self, count: usize) -> Self {
        self.request.frames = Some(count);
        self
    }

    /// Divides the spectra by the square root of a frame's length, as `torch.stft` does. A
    /// [`Mel`](super::Mel) of these frames divides them by the square root of the sum of the window's
    /// squares instead, as torchaudio's `MelSpectrogram` does.
    pub fn normalized(mut self) -> Self {
        self.request.is_normalized = true;
        self
    }

    /// The transform of a signal inside a [`Job`](crate::job::Job), where it is fused with the work around it and has a
    /// gradient. The job's calls fail where [`build`](Self::build) would, or if the signal has another shape.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, fft::*, job::*, signal::*}; cuguard_doctest::start!(context, stream);
    /// let loudest = Job::new(|x: Expr<f32>| {
    ///     Stft::<Real<f32>>::builder(&x.shape(), &Window::Hann.periodic(16), 8).apply(x).abs().argmax(-1)
    /// });
    /// let tone = stream.upload(&[1.0f32, 0.0, -1.0, 0.0].repeat(8))?;
    /// assert_eq!(stream.download(&loudest.call(&stream, &tone)?)?[2], 4);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn apply(&self, signal: Expr<K::Signal>) -> Expr<Complex<K::Scalar>> {
        made(|| {
            let framing = self.request.framing()?;
            framing.check_reflection()?;
            check_shape("signal", signal, &self.request.shape)
                .map(|()| framing.spectra::<K>(signal))
        })
    }

    /// Plans the transform in `context`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the hop or the number of frames is 0, the window is
    /// empty, not finite or longer than a frame, or the signal is too short: it must fill a frame or, to
    /// be reflected, more than half of one. Otherwise it fails as
    /// [planning a transform](crate::fft::FftPlanBuilder::build) does.
    pub fn build(&self, context: &Context) -> Result<Stft<K>> {
        self.build_fused(context, ())
    }

    /// Like [`build`](Self::build), with a map that takes each frequency of each frame.
    ///
    /// # Errors
    /// It fails as [`build`](Self::build) does, and with `ErrorKind::InvalidArgument` if the map
    /// [is invalid](crate::expr::Map::new).
    pub fn build_fused<M: After<Complex<K::Scalar>>>(
        &self,
        context: &Context,
        after: M,
    ) -> Result<Stft<K, M::Inputs, M::Outputs>> {
        let shape = &self.request.shape;
        (self.request.framing().and_then(|framing| Stft::new(context, &framing, after)))
            .map_err(|error| error.during(format_args!("plan a short-time transform of {shape:?}")))
    }
}

impl<K: SignalKind, A, O> Stft<K, A, O> {
    pub(super) fn new(
        context: &Context,
        framing: &Framing,
        after: impl After<Complex<K::Scalar>, Inputs = A, Outputs = O>,
    ) -> Result<Self> {
        framing.check_reflection()?;
        let (after, signal_shape) = (mapping_of(&after)?, framing.shape(&[framing.len]));
        let (own, shape) =
            (framing.clone(), framing.shape(&[framing.frames, bins::<K>(framing.fft_len())]));
        let builder = FusedBuilder::of_signal::<K::Signal>(&signal_shape)
            .then(&after, &shape)?
            .giving(&after, &shape);
        let plan = builder.build(context, GENERATED, move |operands| {
            let spectra = own.spectra::<K>(operands.next());
            operands.finish(&after, spectra)
        })?;
        Ok(Self { plan, signal_shape })
    }

    /// The context that the transform belongs to.
    pub fn context(&self) -> &Context {
        self.plan.context()
    }

    /// The shape of each output: the channels' axes, then the frames, then the frequencies.
    pub fn output_shape(&self) -> &[usize] {
        self.plan.output_shape()
    }

    /// The number of elements in each output.
    pub fn output_len(&self) -> usize {
        self.plan.output_len()
    }

    /// Transforms `signal`, and gives the closure its other `arguments`. A strided
    /// [`ViewMut`](crate::expr::ViewMut) puts the frequencies before the frames, as PyTorch has them.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if `signal` does not have as many elements as the
    /// planned shape, and otherwise as [`Fused::run`] does.
    #[track_caller]
    pub fn forward_with<'s>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        arguments: impl Arguments<A>,
        outputs: impl Outputs<O>,
    ) -> Result<()> {
        let signal = signal.into();
        check_len("signal", signal.len(), &self.signal_shape)?;
        self.plan.run(stream, (signal, arguments), outputs)
    }
}

impl<K: SignalKind, O> Stft<K, (), O> {
    /// Like [`forward_with`](Self::forward_with), where there are no other arguments.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if `signal` does not have as many elements as the
    /// planned shape, and otherwise as [`Fused::run`] does.
    #[track_caller]
    pub fn forward<'s>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        outputs: impl Outputs<O>,
    ) -> Result<()> {
        self.forward_with(stream, signal, (), outputs)
    }
}

impl<K> Clone for StftBuilder<K> {
    fn clone(&self) -> Self {
        Self { request: self.request.clone(), kind: PhantomData }
    }
}

impl<K> fmt::Debug for StftBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let StftRequest { shape, window, hop, .. } = &self.request;
        write!(f, "StftBuilder({shape:?}, a window of {}, a hop of {hop})", window.len())
    }
}

impl<K: Kind, A, O> fmt::Debug for Stft<K, A, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stft({:?} to {:?})", self.signal_shape, self.plan.output_shape())
    }
}
