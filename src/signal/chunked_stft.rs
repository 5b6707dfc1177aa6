//! The short-time transform of a signal that comes in chunks.

use super::framer::{Cutting, Framer};
use super::framing::{Framing, StftRequest};
use super::stft::StftBuilder;
use super::transforms::{rounded, spectra};
use crate::driver::{Context, Stream};
use crate::error::{Error, Result};
use crate::fft::{SignalKind, bins};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use num_complex::Complex;
use std::fmt;

/// An [`Stft`](super::Stft) that takes chunks of any size, and gives each frame's spectrum as soon as it has the samples.
/// It comes from [`StftBuilder::build_chunked`]. Joined along their frames, its outputs are those of the whole signal.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let mut stft = Stft::<Real<f32>>::builder(&[2, 0], &Window::Hann.periodic(64), 16).build_chunked(&context)?;
/// let (stereo, frames) = (stream.upload(&[1.0; 2 * 100])?, stft.process_frames(100));
/// let mut spectra = stream.zeros(2 * frames * stft.frequencies())?;
/// stft.process(&stream, &stereo, &mut spectra)?;
/// assert_eq!((frames, stream.download(&spectra)?[0].re.round()), (5, 32.0));
/// # Ok::<(), Error>(())
/// ```
pub struct ChunkedStft<K: SignalKind> {
    framer: Framer<K>,
    request: StftRequest,
}

impl<K: SignalKind> StftBuilder<K> {
    /// Plans the transform for chunks. It takes the channels from the builder's shape, and ignores the length.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if there are no channels or the number of frames was set, and otherwise
    /// as [`build`](Self::build) does.
    pub fn build_chunked(&self, context: &Context) -> Result<ChunkedStft<K>> {
        let plan = || {
            let request = self.request.of_any_length()?;
            let framing = request.framing()?;
            let (len, &Framing { hop, margin, reflects, .. }) = (framing.fft_len(), &framing);
            let cutting =
                (framing.channels(), Cutting { len, hop, margin, reflects, width: bins::<K>(len) });
            let framer = Framer::new(context, cutting, move |frames, _| {
                spectra::<K>(frames.scale(rounded::<K::Scalar>(&framing.window)), len)
            })?;
            Ok(ChunkedStft { framer, request })
        };
        plan().map_err(|error: Error| error.during("plan a short-time transform of chunks"))
    }
}

impl<K: SignalKind> ChunkedStft<K> {
    /// The context that the transform belongs to.
    pub fn context(&self) -> &Context {
        &self.framer.context
    }

    /// The frequencies of each frame.
    pub fn frequencies(&self) -> usize {
        self.framer.cutting.width
    }

    /// The frames that [`process`](Self::process) would now give each channel, for a chunk of this many samples.
    pub fn process_frames(&self, samples: usize) -> usize {
        self.framer.frames_of(samples, 0)
    }

    /// The same for [`finish`](Self::finish).
    pub fn finish_frames(&self, samples: usize) -> usize {
        self.framer.frames_of(samples, self.framer.cutting.margin)
    }

    /// Takes the next chunk, with a row for each channel. The output has the channels, then the frames, then the
    /// frequencies.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the channels do not share the chunk equally, if the output has
    /// another size, or in a recording. It fails with `WrongContext` if the stream or a buffer is not of its context.
    #[track_caller]
    pub fn process<'s, 'd>(
        &mut self,
        stream: &Stream,
        chunk: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, Complex<K::Scalar>>>,
    ) -> Result<()> {
        self.framer.process(stream, (chunk.into(), false), output.into())
    }

    /// Takes the last chunk, which may be empty, gives the remaining frames, and starts a new signal.
    ///
    /// # Errors
    /// It fails as [`process`](Self::process) does, and if the whole signal is too short for an `Stft`.
    #[track_caller]
    pub fn finish<'s, 'd>(
        &mut self,
        stream: &Stream,
        chunk: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, Complex<K::Scalar>>>,
    ) -> Result<()> {
        let chunk = chunk.into();
        let total = self.framer.seen + self.framer.history.samples_in("input", chunk.len())?;
        StftRequest { shape: vec![total], ..self.request.clone() }.framing()?.check_reflection()?;
        self.framer.process(stream, (chunk, true), output.into())
    }

    /// Forgets the signal so far, so that the next chunk starts a new one.
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if the stream is not of its context, and with `InvalidArgument` in a
    /// recording.
    #[track_caller]
    pub fn reset(&mut self, stream: &Stream) -> Result<()> {
        self.framer.reset(stream)
    }
}

impl<K: SignalKind> fmt::Debug for ChunkedStft<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cutting { len, hop, .. } = self.framer.cutting;
        write!(
            f,
            "ChunkedStft({} channels, frames of {len}, a hop of {hop})",
            self.framer.history.channels
        )
    }
}
