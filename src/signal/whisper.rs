//! The input of the speech model Whisper.

use super::framing::{Framing, split_time};
use super::mel::{Mel, MelBuilder};
use super::mel_bank::MelScale;
use super::stft::Stft;
use super::window::Window;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{Expr, Float, InPlace, Map, Reduce, View, ViewMut};
use crate::fft::{Precision, Real, SignalKind};
use crate::job::made;
use crate::memory::{DeviceSlice, DeviceSliceMut, Owned};

const SAMPLE_RATE: usize = 16_000;
const SAMPLES: usize = 30 * SAMPLE_RATE;
const HOP: usize = 160;
const FRAMES: usize = SAMPLES / HOP;

/// What Hugging Face's `WhisperFeatureExtractor` makes of clips at 16 kHz.
///
/// Each clip is cut or padded with zeros to 30 seconds. The result has the clips' axes, then the
/// bands, then 3000 frames.
///
/// ```
/// # use cuguard::{*, signal::*}; cuguard_doctest::start!(context, stream);
/// let (silence, mut bands) = (stream.zeros(16_000)?, stream.zeros(80 * 3000)?);
/// WhisperFeatures::new(&context, &[silence.len()], 80)?.forward(&stream, &silence, &mut bands)?;
/// assert!(stream.download(&bands)?.iter().all(|x| (x + 1.5).abs() < 1e-5));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct WhisperFeatures {
    mel: Mel<f32>,
    loudest: Reduce<f32, f32>,
    compress: Map<(f32, f32), f32>,
    output_shape: Vec<usize>,
}

fn described<T: Precision + Float>(
    signal_shape: &[usize],
    bands: usize,
) -> Result<(Framing, MelBuilder<T>)>
where
    Real<T>: SignalKind<Scalar = T, Signal = T>,
{
    let (batch, stored) = split_time(signal_shape)?;
    let frames =
        Stft::<Real<T>>::builder(&[batch, &[SAMPLES]].concat(), &Window::Hann.periodic(400), HOP);
    let framing = Framing { stored, frames: FRAMES, ..frames.request.framing()? };
    Ok((
        framing,
        Mel::builder(&frames, SAMPLE_RATE as f64, bands).scale(MelScale::Slaney).equal_areas(),
    ))
}

/// It keeps the 80 decibels below the loudest band.
fn compressed<T: Float>(power: Expr<T>, loudest: Expr<T>) -> Expr<T> {
    (power.max(loudest * 1e-8).max(1e-10).log10() + 4.0) / 4.0
}

impl WhisperFeatures {
    /// The features of clips in `f32` or `f64` inside a [`Job`](crate::job::Job), where they have a gradient. The job's
    /// calls fail where [`new`](Self::new) would.
    #[track_caller]
    pub fn apply<T: Precision + Float>(clips: Expr<T>, bands: usize) -> Expr<T>
    where
        Real<T>: SignalKind<Scalar = T, Signal = T>,
    {
        made(|| {
            let (framing, mel) = described(&clips.shape(), bands)?;
            let (powers, rank) = (mel.of_signal(&framing, clips)?, framing.batch.len());
            let features = compressed(powers, powers.amax(-2..).insert_axis(-1).insert_axis(-1));
            Ok(features.permute(Vec::from_iter((0..rank).chain([rank + 1, rank]))))
        })
    }

    /// Plans the features of clips of this shape. Most of the models take 80 bands, and the latest 128.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the shape has 1 to 15 axes and there are 1 to
    /// 65,536 bands. Otherwise it fails as [planning a transform](crate::fft::FftPlanBuilder::build)
    /// does.
    pub fn new(context: &Context, signal_shape: &[usize], bands: usize) -> Result<Self> {
        let plan = || {
            let (framing, mel) = described(signal_shape, bands)?;
            Ok(Self {
                mel: mel.plan(context, &framing, None)?,
                loudest: Reduce::max(|power: Expr<f32>| power).axes(&[1]),
                compress: Map::new(compressed::<f32>),
                output_shape: framing.shape(&[bands, FRAMES]),
            })
        };
        plan().map_err(|error: crate::error::Error| {
            error.during(format_args!("plan Whisper's features of {signal_shape:?}"))
        })
    }

    /// The context that the job belongs to.
    pub fn context(&self) -> &Context {
        self.mel.context()
    }

    /// The shape of the output: the clips' axes, then the bands, then the frames.
    pub fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    /// The number of elements in the output.
    pub fn output_len(&self) -> usize {
        self.mel.output_len()
    }

    /// Writes the features of `clips`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if a buffer does not have as many elements as its
    /// planned shape, and with `WrongContext` if the stream or a buffer is not of the job's context.
    #[track_caller]
    pub fn forward<'s, 'd>(
        &self,
        stream: &Stream,
        clips: impl Into<DeviceSlice<'s, f32>>,
        output: impl Into<DeviceSliceMut<'d, f32>>,
    ) -> Result<()> {
        let (mut output, each) =
            (output.into(), self.output_shape[self.output_shape.len() - 2] * FRAMES);
        let count = self.output_len() / each;
        let mut loudest = Owned::<f32>::temporary(stream, &[count])?;
        self.mel.write(stream, clips.into(), output.as_mut_slice(), true)?;
        let mut output = ViewMut::new(output, &[count, each])?;
        self.loudest.run(stream, &output, loudest.slice_mut())?;
        self.compress.run(
            stream,
            (InPlace(0), View::new(loudest.slice(), &[count, 1])?),
            &mut output,
        )
    }
}
