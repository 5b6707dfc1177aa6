//! Power spectra and cross-spectra, as means over overlapping segments.

use super::blocks::BLOCK_BYTES;
use super::framing::split_time;
use super::segments::{Detrend, Segments};
use super::transforms::{check_shape, spectra};
use super::welch_blocks::WelchBlocks;
use super::window::{check_values, norm, sum};
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Element, Expr, View};
use crate::fft::{GENERATED, Kind, SignalKind, bins};
use crate::job::{Job, made};
use crate::memory::{DeviceSlice, DeviceSliceMut, check_buffers};
use crate::shape::check_len;
use bytemuck::Pod;
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;

/// A prepared `scipy.signal.welch` and `csd`.
///
/// The result has the signal's channels and then the frequencies: those of `rfftfreq` for a real
/// signal, and of `fftfreq` for a complex one.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let welch = Welch::<Real<f32>>::builder(&[256], &Window::Hann.periodic(64)).build(&context)?;
/// let (tone, mut power) = (stream.upload(&[1.0, 0.0, -1.0, 0.0].repeat(64))?, stream.zeros(33)?);
/// welch.power(&stream, &tone, &mut power)?;
/// let power = stream.download(&power)?;
/// assert!(power.iter().all(|&x| x <= power[16]) && power[16] > 20.0); // a quarter of the rate
/// # Ok::<(), Error>(())
/// ```
pub struct Welch<K: Kind> {
    segments: Segments,
    power: Power<K>,
    cross: WelchBlocks<K, Complex<K::Scalar>, 2>,
    signal_shape: Vec<usize>,
    output_shape: Vec<usize>,
    context: Context,
}

enum Power<K: Kind> {
    AtOnce(Job<K::Signal, K::Scalar>),
    InBlocks(WelchBlocks<K, K::Scalar, 1>),
}

/// The options of a [`Welch`]. They are checked by [`build`](Self::build).
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let builder = Welch::<Real<f32>>::builder(&[8, 100_000], &Window::Hann.periodic(1024));
/// let welch = builder.overlap(768).fft_len(2048).sample_rate(48_000.0).build(&context)?;
/// assert_eq!(welch.output_shape(), [8, 1025]);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct WelchBuilder<K>(WelchSettings, PhantomData<K>);

#[derive(Clone, Debug)]
struct WelchSettings {
    shape: Vec<usize>,
    window: Vec<f64>,
    overlap: usize,
    fft_len: usize,
    detrend: Detrend,
    sample_rate: f64,
    is_density: bool,
}

impl<K: SignalKind> WelchBuilder<K> {
    /// The number of samples that one segment shares with the next. The default is half a segment.
    pub fn overlap(mut self, samples: usize) -> Self {
        self.0.overlap = samples;
        self
    }

    /// Pads each segment with zeros to this length.
    pub fn fft_len(mut self, len: usize) -> Self {
        self.0.fft_len = len;
        self
    }

    /// What is taken away from each segment. The default is [`Detrend::Constant`].
    pub fn detrend(mut self, detrend: Detrend) -> Self {
        self.0.detrend = detrend;
        self
    }

    /// The number of samples in a unit of time, by which a density is divided. The default is 1.
    pub fn sample_rate(mut self, rate: f64) -> Self {
        self.0.sample_rate = rate;
        self
    }

    /// Gives the power in each frequency's bin, in place of the power for a unit of frequency:
    /// SciPy's `scaling="spectrum"`.
    pub fn per_bin(mut self) -> Self {
        self.0.is_density = false;
        self
    }

    /// What [`Welch::power`] gives, inside a [`Job`], where it has a gradient. The job's calls fail where
    /// [`build`](Self::build) would, or if the signal has another shape.
    #[track_caller]
    pub fn apply(&self, signal: Expr<K::Signal>) -> Expr<K::Scalar> {
        self.in_rows([signal], |segments, [signal]| segments.powers::<K>(signal))
    }

    /// The same for [`Welch::cross`].
    #[track_caller]
    pub fn apply_cross(&self, x: Expr<K::Signal>, y: Expr<K::Signal>) -> Expr<Complex<K::Scalar>> {
        self.in_rows([x, y], |segments, signals| {
            let [x, y] =
                signals.map(|it| spectra::<K>(segments.windowed::<K>(it), segments.fft_len));
            (x.conj() * y).sum(1) * segments.sides::<K>()
        })
    }

    /// Does `work` on signals whose channels have one axis.
    #[track_caller]
    fn in_rows<T: Element, const N: usize>(
        &self,
        signals: [Expr<K::Signal>; N],
        work: impl FnOnce(&Segments, [Expr<K::Signal>; N]) -> Expr<T>,
    ) -> Expr<T> {
        made(|| {
            signals.iter().try_for_each(|&it| check_shape("signal", it, &self.0.shape))?;
            let (segments, output_shape) = self.segments()?;
            let rows = signals.map(|it| it.reshape([segments.channels, segments.len]));
            Ok(work(&segments, rows).reshape(output_shape))
        })
    }

    /// Plans the job in `context`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the sample rate is positive and the window is
    /// finite, longer than the overlap, no longer than the signal or `fft_len`, and not all zeros; with
    /// [`per_bin`](Self::per_bin), its sum must not be 0. Otherwise it fails as
    /// [planning a transform](crate::fft::FftPlanBuilder::build) does.
    pub fn build(&self, context: &Context) -> Result<Welch<K>> {
        let shape = &self.0.shape;
        self.plan(context)
            .map_err(|error| error.during(format_args!("plan the spectra of {shape:?}")))
    }

    /// Also returns the shape of the output.
    fn segments(&self) -> Result<(Segments, Vec<usize>)> {
        let WelchSettings { ref shape, ref window, overlap, fft_len, detrend, sample_rate, .. } =
            self.0;
        let ((batch, len), width) = (split_time(shape)?, window.len());
        check_values("window", window)?;
        ensure!(
            width <= len,
            "the signal has {len} samples and the window {width}; lengthen the signal, or shorten the window"
        );
        ensure!(
            overlap < width,
            "the overlap is {overlap}; make it less than the window's {width} values"
        );
        ensure!(
            (width..=1 << 30).contains(&fft_len),
            "`fft_len` is {fft_len}; make it at least the window's {width} values, and at most 2^30"
        );
        ensure!(
            sample_rate > 0.0 && sample_rate.is_finite(),
            "the sample rate is {sample_rate}; make it positive and finite"
        );
        let gain = match self.0.is_density {
            true => sample_rate.sqrt() * norm(window),
            false => sum(window).abs(),
        };
        ensure!(gain > 0.0, "the window sums to 0, so nothing can be scaled by it");
        let (rows, bins) = ([batch.iter().product(), len], bins::<K>(fft_len));
        let segments = Segments::new(rows, (window, width - overlap, fft_len), gain, detrend);
        Ok((segments, [batch, &[bins]].concat()))
    }

    fn plan(&self, context: &Context) -> Result<Welch<K>> {
        let (segments, output_shape) = self.segments()?;
        let (rows, bins, own) =
            ([segments.channels, segments.len], bins::<K>(segments.fft_len), segments.clone());
        let job =
            Job::new(move |signal: Expr<K::Signal>| own.powers::<K>(signal)).fusion(GENERATED);
        // Spectra that stay on chip leave only the trends and the sums of runs, which are far less.
        let spectra = [segments.count, bins, size_of::<K::Scalar>()]
            .into_iter()
            .fold(rows[0], usize::saturating_mul);
        let is_modest = |bytes: usize| bytes <= BLOCK_BYTES.max(spectra / 2);
        let power = match segments.fit_one_block::<K>()
            || job.temporary_bytes(context, &[&rows]).is_ok_and(is_modest)
        {
            true => Power::AtOnce(job),
            false => Power::InBlocks(WelchBlocks::new(context, &segments, |[z]| z.norm_sqr())?),
        };
        Ok(Welch {
            power,
            cross: WelchBlocks::new(context, &segments, |[x, y]| x.conj() * y)?,
            segments,
            signal_shape: self.0.shape.clone(),
            output_shape,
            context: context.clone(),
        })
    }
}

impl<K: SignalKind> Welch<K> {
    /// Starts describing the spectra of a signal of this shape, in segments as long as the window.
    pub fn builder(signal_shape: &[usize], window: &[f64]) -> WelchBuilder<K> {
        let settings = WelchSettings {
            shape: signal_shape.into(),
            window: window.into(),
            overlap: window.len() / 2,
            fft_len: window.len(),
            detrend: Detrend::default(),
            sample_rate: 1.0,
            is_density: true,
        };
        WelchBuilder(settings, PhantomData)
    }

    /// The context that the job belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The shape of the output: the channels' axes, then the frequencies.
    pub fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    /// The number of elements in the output.
    pub fn output_len(&self) -> usize {
        self.output_shape.iter().product()
    }

    /// Writes the power spectrum of each channel.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if a buffer does not have as many elements as its
    /// planned shape, and with `WrongContext` if the stream or a buffer is not of the job's context.
    #[track_caller]
    pub fn power<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Scalar>>,
    ) -> Result<()> {
        let (signal, output) = (signal.into(), output.into());
        let segments = self.checked(stream, &[signal], &output)?;
        match &self.power {
            Power::AtOnce(job) => {
                job.run(stream, View::new(signal, &[segments.channels, segments.len])?, output)
            }
            Power::InBlocks(blocks) => blocks.run(stream, segments, [signal], output),
        }
    }

    /// Writes the cross-spectrum of each channel of `x` with that of `y`, in which `x` is conjugated.
    ///
    /// # Errors
    /// It fails as [`power`](Self::power) does.
    #[track_caller]
    pub fn cross<'x, 'y, 'd>(
        &self,
        stream: &Stream,
        x: impl Into<DeviceSlice<'x, K::Signal>>,
        y: impl Into<DeviceSlice<'y, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, Complex<K::Scalar>>>,
    ) -> Result<()> {
        let (signals, output) = ([x.into(), y.into()], output.into());
        self.cross.run(stream, self.checked(stream, &signals, &output)?, signals, output)
    }

    /// What a call needs, if its buffers are right.
    fn checked<V: Pod>(
        &self,
        stream: &Stream,
        signals: &[DeviceSlice<K::Signal>],
        output: &DeviceSliceMut<V>,
    ) -> Result<&Segments> {
        signals
            .iter()
            .try_for_each(|signal| check_len("signal", signal.len(), &self.signal_shape))?;
        check_len("output", output.len(), &self.output_shape)?;
        let regions = signals.iter().map(|signal| signal.region()).chain([output.region()]);
        check_buffers(&self.context, stream, &Vec::from_iter(regions))?;
        Ok(&self.segments)
    }
}

impl<K> Clone for WelchBuilder<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<K> fmt::Debug for WelchBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WelchBuilder({:?}, a window of {})", self.0.shape, self.0.window.len())
    }
}

impl<K: Kind> fmt::Debug for Welch<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Welch({:?} to {:?})", self.signal_shape, self.output_shape)
    }
}
