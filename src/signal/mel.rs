//! Spectrograms whose frequencies are summed into bands of equal pitch.

use super::blocks::Blocks;
use super::framing::Framing;
use super::kind::{GENERATED, SignalKind};
use super::mel_bank::{Bank, MelScale};
use super::memory::{Owned, check_buffers, check_len};
use super::stft::StftBuilder;
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Expr, Float, InPlace, Indexed, Map, Reduce, View, ViewMut, Whole, position};
use crate::fft::{FftPlan, Fused, Precision, Real};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use num_complex::Complex;
use std::fmt;

/// A prepared mel spectrogram of real signals in `f32` or `f64`, as torchaudio's `MelSpectrogram`.
///
/// The result has the signal's channels, then the frames, then the bands.
///
/// ```no_run
/// # use cuguard::{*, expr::*, fft::*, signal::*};
/// # fn f(stream: Stream, speech: DeviceBuffer<f32>) -> Result<()> {
/// let frames = Stft::<Real<f32>>::builder(&[speech.len()], &Window::Hann.periodic(400), 160);
/// let logarithm = Map::new(|power: Expr<f32>| (power + 1e-6).ln());
/// let log_mel = Mel::builder(&frames, 16_000.0, 80).after(&logarithm).build(stream.context())?;
/// log_mel.forward(&stream, &speech, &mut stream.zeros(log_mel.output_len())?)
/// # }
/// ```
pub struct Mel<T> {
    powers: Fused<(Windowed<T>, ()), T>,
    /// Takes a block's powers, each band's first frequency, and its weights.
    sum: Reduce<(Indexed<T>, i64, T), T>,
    after: Option<Map<T, T>>,
    blocks: Blocks,
    window: Owned<T>,
    firsts: Owned<i64>,
    weights: Owned<T>,
    signal_shape: Vec<usize>,
    output_shape: Vec<usize>,
}

/// The signal, the window, and a block's first channel and frame.
type Windowed<T> = (Indexed<T>, T, [i64; 2]);

/// The options of a [`Mel`]. They are checked by [`build`](Self::build).
#[derive(Clone, Debug)]
#[must_use]
pub struct MelBuilder<T> {
    frames: StftBuilder<Real<T>>,
    bank: Bank,
    exponent: f64,
    after: Option<Map<T, T>>,
}

impl<T: Precision + Float<Stored = T>> MelBuilder<T>
where
    Real<T>: SignalKind<Scalar = T, Signal = T>,
{
    /// The formula for pitch. The default is [`MelScale::Htk`].
    pub fn scale(mut self, scale: MelScale) -> Self {
        self.bank.scale = scale;
        self
    }

    /// Where the first band starts and the last ends, in hertz. The default is from 0 to half the
    /// sample rate.
    pub fn range(mut self, lowest: f64, highest: f64) -> Self {
        self.bank.range = [lowest, highest];
        self
    }

    /// Gives each band an area of 1, in place of a peak of 1: torchaudio's `norm="slaney"`.
    pub fn equal_areas(mut self) -> Self {
        self.bank.has_equal_areas = true;
        self
    }

    /// The power of each frequency's magnitude that is summed. The default is 2.
    pub fn exponent(mut self, exponent: f64) -> Self {
        self.exponent = exponent;
        self
    }

    /// Applies a map to each band, such as a logarithm.
    pub fn after(mut self, map: &Map<T, T>) -> Self {
        self.after = Some(map.clone());
        self
    }

    /// Plans the spectrogram in `context`.
    ///
    /// # Errors
    /// The sample rate, the number of bands and the exponent must be positive, and the range must
    /// rise. The frames are checked as by [`StftBuilder::build`].
    pub fn build(&self, context: &Context) -> Result<Mel<T>> {
        let request = &self.frames.request;
        (request.framing().and_then(|framing| self.plan(context, &framing))).map_err(|error| {
            error.during(format_args!("plan a mel spectrogram of {:?}", request.shape))
        })
    }

    pub(super) fn plan(&self, context: &Context, framing: &Framing) -> Result<Mel<T>> {
        let (exponent, fft_len) = (self.exponent, framing.fft_len());
        ensure!(
            exponent > 0.0 && exponent.is_finite(),
            "the exponent is {exponent}; make it positive"
        );
        framing.check_reflection()?;
        let output_shape = framing.shape(&[framing.frames, self.bank.bands]);
        self.after.iter().try_for_each(|map| map.check_for(&output_shape))?;
        let (weights, bins) = (self.bank.weights(fft_len)?, fft_len / 2 + 1);
        let blocks = Blocks::new([framing.channels(), framing.frames], bins * size_of::<T>());
        let windowed =
            Map::new(|signal: Indexed<T>, window: Expr<T>, [channel, frame]: [Expr<i64>; 2]| {
                let time = framing.time(frame + position(1), position(2));
                framing.sample(signal, channel + position(0), time) * window
            });
        let power = Map::new(|z: Expr<Complex<T>>| match exponent {
            1.0 => z.abs(),
            2.0 => z.norm_sqr(),
            _ => z.abs().powf(T::nearest(exponent)),
        });
        let weighed = |powers: Indexed<T>, first: Expr<i64>, weight: Expr<T>| {
            let frame = position(0).mul_add(blocks.shape[1] as i64, position(1));
            powers.get(frame.mul_add(bins as i64, first) + position(3), weight.ne(T::nearest(0.0)))
                * weight
        };
        let plan = FftPlan::<Real<T>>::builder(&[blocks.shape[0], blocks.shape[1], fft_len]);
        Ok(Mel {
            powers: plan.axes(&[2]).fusion(GENERATED).build_forward(context, &windowed, &power)?,
            sum: Reduce::sum(weighed).axes(&[3]),
            after: self.after.clone(),
            blocks,
            window: Owned::rounded(context, framing.window.iter().copied())?,
            firsts: Owned::table(context, &weights.firsts)?,
            weights: Owned::rounded(context, weights.values)?,
            signal_shape: framing.shape(&[framing.stored]),
            output_shape,
        })
    }
}

impl<T: Precision + Float<Stored = T>> Mel<T>
where
    Real<T>: SignalKind<Scalar = T, Signal = T>,
{
    /// Starts describing a spectrogram of these frames, with this many bands.
    pub fn builder(frames: &StftBuilder<Real<T>>, sample_rate: f64, bands: usize) -> MelBuilder<T> {
        let (range, scale) = ([0.0, sample_rate / 2.0], MelScale::default());
        let bank = Bank { sample_rate, bands, range, scale, has_equal_areas: false };
        MelBuilder { frames: frames.clone(), bank, exponent: 2.0, after: None }
    }

    /// The context that the spectrogram belongs to.
    pub fn context(&self) -> &Context {
        self.powers.context()
    }

    /// The channels, the frames and the bands.
    pub fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    /// The elements of the output.
    pub fn output_len(&self) -> usize {
        self.output_shape.iter().product()
    }

    /// Writes the spectrogram of `signal`.
    ///
    /// # Errors
    /// Both must have the shapes that were planned, and belong to the job's context.
    #[track_caller]
    pub fn forward<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, T>>,
        output: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        let mut output = output.into();
        self.write_bands(stream, signal.into(), output.as_mut_slice(), false)?;
        let Some(after) = &self.after else { return Ok(()) };
        after.run(stream, InPlace(0), ViewMut::new(output, &self.output_shape)?)
    }

    /// `transposes` puts the bands before the frames.
    #[track_caller]
    pub(super) fn write_bands(
        &self,
        stream: &Stream,
        signal: DeviceSlice<T>,
        mut output: DeviceSliceMut<T>,
        transposes: bool,
    ) -> Result<()> {
        check_len("signal", signal.len(), &self.signal_shape)?;
        check_len("output", output.len(), &self.output_shape)?;
        check_buffers(self.context(), stream, &[signal.region(), output.region()])?;
        let (&[.., frames, bands], [height, width]) = (&self.output_shape[..], self.blocks.shape)
        else {
            unreachable!("the output has frames and bands")
        };
        let strides =
            if transposes { [frames * bands, 1, frames] } else { [frames * bands, bands, 1] };
        let (firsts, taps) =
            (View::new(self.firsts.slice(), &[bands, 1])?, self.weights.slice().len() / bands);
        let weights =
            View::strided(self.weights.slice(), &[height, width, bands, taps], &[0, 0, taps, 1])?;
        let mut powers = Owned::<T>::temporary(stream, self.powers.output_shape())?;
        for [channel, frame] in self.blocks.iter().map(|block| block.start) {
            let windowed =
                (Whole::reading(signal), self.window.slice(), [channel as i64, frame as i64]);
            self.powers.run(stream, (windowed, ()), powers.slice_mut())?;
            let part = output.slice_mut(channel * strides[0] + frame * strides[1]..)?;
            let part = ViewMut::strided(part, &[height, width, bands], &strides)?;
            self.sum.run(stream, (Whole::reading(powers.slice()), &firsts, &weights), part)?;
        }
        Ok(())
    }
}

impl<T> fmt::Debug for Mel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mel({:?} to {:?})", self.signal_shape, self.output_shape)
    }
}
