//! Spectrograms whose frequencies are summed into bands of equal pitch.

use super::blocks::{BLOCK_BYTES, fit_one_block};
use super::framing::{Framing, StftRequest};
use super::mel_bank::{Bank, MelScale, highest_frequency};
use super::mel_blocks::MelBlocks;
use super::stft::StftBuilder;
use super::transforms::check_shape;
use super::window::norm;
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Expr, Float, InPlace, Map, View, ViewMut};
use crate::fft::{GENERATED, Precision, Real, SignalKind};
use crate::job::{Job, made};
use crate::memory::{DeviceSlice, DeviceSliceMut, check_buffers};
use crate::shape::{check_len, dense_strides, element_count};
use std::fmt;
use std::sync::Arc;

/// A prepared mel spectrogram of real signals in `f32` or `f64`, as torchaudio's `MelSpectrogram`.
///
/// The result has the signal's channels, then the frames, then the bands.
///
/// ```
/// # use cuguard::{*, expr::*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let frames = Stft::<Real<f32>>::builder(&[1600], &Window::Hann.periodic(400), 160);
/// let logarithm = Map::new(|power: Expr<f32>| (power + 1e-6).log10());
/// let log_mel = Mel::builder(&frames, 16_000.0, 40).build_fused(&context, &logarithm)?;
/// let (silence, mut bands) = (stream.zeros(1600)?, stream.zeros(11 * 40)?);
/// log_mel.forward(&stream, &silence, &mut bands)?;
/// assert!(stream.download(&bands)?.iter().all(|x| (x + 6.0).abs() < 1e-4));
/// # Ok::<(), Error>(())
/// ```
pub struct Mel<T> {
    way: MelEngine<T>,
    signal_shape: Vec<usize>,
    output_shape: Vec<usize>,
    context: Context,
}

enum MelEngine<T> {
    AtOnce(Job<T, T>),
    /// With the map that follows.
    InBlocks(MelBlocks<T>, Option<Map<T, T>>),
}

/// The options of a [`Mel`]. They are checked by [`build`](Self::build).
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let frames = Stft::<Real<f32>>::builder(&[16_000], &Window::Hann.periodic(400), 160);
/// let mel = Mel::builder(&frames, 16_000.0, 40).range(20.0, 7600.0).exponent(1.0).build(&context)?;
/// assert_eq!(mel.output_shape(), [101, 40]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct MelBuilder<T> {
    frames: StftBuilder<Real<T>>,
    bank: Bank,
    exponent: f64,
}

impl<T: Precision + Float> MelBuilder<T>
where
    Real<T>: SignalKind<Scalar = T, Signal = T>,
{
    /// The formula for pitch. The default is [`MelScale::Htk`].
    pub fn scale(mut self, scale: MelScale) -> Self {
        self.bank.scale = scale;
        self
    }

    /// Where the first band starts and the last ends, in hertz. The default is from 0 to half the
    /// sample rate, which is rounded down if the rate is odd, as in torchaudio.
    pub fn range(mut self, lowest: f64, highest: f64) -> Self {
        self.bank.range = [lowest, highest];
        self
    }

    /// Gives each band an area of 1, in place of a peak of 1: torchaudio's `norm="slaney"`.
    pub fn equal_areas(mut self) -> Self {
        self.bank.has_equal_areas = true;
        self
    }

    /// The power to which each frequency's magnitude is raised before it is summed into bands. The
    /// default is 2.
    pub fn exponent(mut self, exponent: f64) -> Self {
        self.exponent = exponent;
        self
    }

    /// The spectrogram of a signal inside a [`Job`], where it is fused with the work around it and has a gradient. The
    /// job's calls fail where [`build`](Self::build) would, or if the signal has another shape.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, fft::*, job::*, signal::*}; cuguard_doctest::start!(context, stream);
    /// let log_mel = Job::new(|x: Expr<f32>| {
    ///     let frames = Stft::<Real<f32>>::builder(&x.shape(), &Window::Hann.periodic(400), 160);
    ///     (Mel::builder(&frames, 16_000.0, 40).apply(x) + 1e-6).ln()
    /// });
    /// assert_eq!(log_mel.call(&stream, &stream.zeros::<f32>(1600)?)?.shape(), [11, 40]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn apply(&self, signal: Expr<T>) -> Expr<T> {
        made(|| {
            check_shape("signal", signal, &self.frames.request.shape)?;
            self.of_signal(&self.framing()?, signal)
        })
    }

    pub(super) fn of_signal(&self, framing: &Framing, signal: Expr<T>) -> Result<Expr<T>> {
        Ok(self.of_frames(framing)?(framing.windowed(signal)))
    }

    /// The work on windowed frames.
    fn of_frames(
        &self,
        framing: &Framing,
    ) -> Result<impl Fn(Expr<T>) -> Expr<T> + Clone + Send + Sync + use<T>> {
        let exponent = self.exponent;
        ensure!(
            exponent > 0.0 && exponent.is_finite(),
            "the exponent is {exponent}; make it positive and finite"
        );
        framing.check_reflection()?;
        let bands = Arc::new(self.bank.bands(framing.fft_len())?);
        Ok(move |frames: Expr<T>| {
            let z = frames.rfft(-1);
            let powers = match exponent {
                1.0 => z.abs(),
                2.0 => z.re().mul_add(z.re(), z.im() * z.im()),
                _ => z.abs().powf(exponent),
            };
            powers.band_sums(-1, &bands)
        })
    }

    /// Plans the spectrogram in `context`. It logs a warning if a band holds no frequency, and so is
    /// always 0.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the sample rate and the exponent are positive
    /// and finite, there are 1 to 65,536 bands, the range starts at 0 or above and rises, and a window
    /// that is normalized is not all zeros. Otherwise it fails as [`StftBuilder::build`] does.
    pub fn build(&self, context: &Context) -> Result<Mel<T>> {
        self.build_with(context, None)
    }

    /// Like [`build`](Self::build), with a map that is applied to each band, such as a logarithm.
    ///
    /// # Errors
    /// It fails as [`build`](Self::build) does, or if the map [is not valid](Map::new).
    pub fn build_fused(&self, context: &Context, after: &Map<T, T>) -> Result<Mel<T>> {
        self.build_with(context, Some(after))
    }

    fn build_with(&self, context: &Context, after: Option<&Map<T, T>>) -> Result<Mel<T>> {
        let request = &self.frames.request;
        (self.framing().and_then(|framing| self.plan(context, &framing, after))).map_err(|error| {
            error.during(format_args!("plan a mel spectrogram of {:?}", request.shape))
        })
    }

    /// To torchaudio, `normalized` means dividing by the window's norm, and not what it does to
    /// `torch.stft`.
    fn framing(&self) -> Result<Framing> {
        let request = &self.frames.request;
        let mut framing = StftRequest { is_normalized: false, ..request.clone() }.framing()?;
        if request.is_normalized {
            let norm = norm(&framing.window);
            ensure!(norm > 0.0, "the window is all zeros, so it cannot be normalized");
            framing.window.iter_mut().for_each(|value| *value /= norm);
        }
        Ok(framing)
    }

    pub(super) fn plan(
        &self,
        context: &Context,
        framing: &Framing,
        after: Option<&Map<T, T>>,
    ) -> Result<Mel<T>> {
        let (bands, output_shape) =
            (self.of_frames(framing)?, framing.shape(&[framing.frames, self.bank.bands]));
        element_count(&output_shape)?;
        after.iter().try_for_each(|map| map.check_for(&output_shape))?;
        let (own, of_frames, last, shape) =
            (framing.clone(), bands.clone(), after.cloned(), output_shape.clone());
        let job = Job::new(move |signal: Expr<T>| {
            let bands = of_frames(own.windowed(signal.reshape([own.channels(), own.stored])))
                .reshape(&shape);
            last.map_or(bands, |map| map.inlined(bands))
        });
        let job = job.fusion(GENERATED);
        let is_small = fit_one_block::<T>([framing.channels(), framing.frames], framing.fft_len());
        let way = match is_small
            || matches!(
                job.temporary_bytes(context, &[&framing.shape(&[framing.stored])]),
                Ok(..=BLOCK_BYTES)
            ) {
            true => MelEngine::AtOnce(job),
            false => MelEngine::InBlocks(MelBlocks::new(context, framing, bands)?, after.cloned()),
        };
        Ok(Mel {
            way,
            signal_shape: framing.shape(&[framing.stored]),
            output_shape,
            context: context.clone(),
        })
    }
}

impl<T: Precision + Float> Mel<T>
where
    Real<T>: SignalKind<Scalar = T, Signal = T>,
{
    /// Starts describing a spectrogram of these frames, with this many bands.
    pub fn builder(frames: &StftBuilder<Real<T>>, sample_rate: f64, bands: usize) -> MelBuilder<T> {
        let (range, scale) = ([0.0, highest_frequency(sample_rate)], MelScale::default());
        let bank = Bank { sample_rate, bands, range, scale, has_equal_areas: false };
        MelBuilder { frames: frames.clone(), bank, exponent: 2.0 }
    }

    /// The context that the spectrogram belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The shape of the output: the channels' axes, then the frames, then the bands.
    pub fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    /// The number of elements in the output.
    pub fn output_len(&self) -> usize {
        self.output_shape.iter().product()
    }

    /// Writes the spectrogram of `signal`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if a buffer does not have as many elements as its
    /// planned shape, and with `WrongContext` if the stream or a buffer is not of the spectrogram's
    /// context.
    #[track_caller]
    pub fn forward<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, T>>,
        output: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        self.write(stream, signal.into(), output.into(), false)
    }

    /// `transposes` puts the bands before the frames.
    #[track_caller]
    pub(super) fn write(
        &self,
        stream: &Stream,
        signal: DeviceSlice<T>,
        mut output: DeviceSliceMut<T>,
        transposes: bool,
    ) -> Result<()> {
        check_len("signal", signal.len(), &self.signal_shape)?;
        check_len("output", output.len(), &self.output_shape)?;
        check_buffers(self.context(), stream, &[signal.region(), output.region()])?;
        let (mut strides, frames) =
            (dense_strides(&self.output_shape), self.output_shape.len() - 2);
        let each = strides[frames] * self.output_shape[frames];
        if transposes {
            (strides[frames], strides[frames + 1]) = (1, self.output_shape[frames]);
        }
        if let MelEngine::InBlocks(blocks, _) = &self.way {
            let strides = [each, strides[frames], strides[frames + 1]];
            blocks.run(
                stream,
                signal,
                output.as_mut_slice(),
                (self.output_shape[frames + 1], strides),
            )?;
        }
        let output = ViewMut::strided(output, &self.output_shape, &strides)?;
        match &self.way {
            MelEngine::AtOnce(job) => {
                job.run(stream, View::new(signal, &self.signal_shape)?, output)
            }
            MelEngine::InBlocks(_, Some(after)) => after.run(stream, InPlace(0), output),
            MelEngine::InBlocks(_, None) => Ok(()),
        }
    }
}

impl<T> fmt::Debug for Mel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mel({:?} to {:?})", self.signal_shape, self.output_shape)
    }
}
