//! The inverse of the short-time transform, for frames that come in chunks.

use super::framer::{check_not_recorded, planned_frames};
use super::framing::Framing;
use super::stft::StftBuilder;
use super::transforms::{rounded, unscaled_inverse};
use crate::driver::{Context, Stream};
use crate::error::{Error, Result, ensure};
use crate::expr::{Expr, InPlace, Inexact, View, ViewMut};
use crate::fft::{Bin, GENERATED, Kind, SignalKind, bins};
use crate::job::{Boundary, Job, arange};
use crate::memory::{DeviceSlice, DeviceSliceMut, Owned, check_buffers};
use crate::shape::check_len;
use bytemuck::Zeroable;
use num_complex::Complex;
use std::fmt;

/// The sums of the windowed frames, and of the squared windows.
type Sums<K> = (<K as Kind>::Signal, <K as Kind>::Scalar);
/// The number of frames. Then, from the sums' start, the times of the first frame, of the first sample that is wanted
/// and of the next sums' start.
type Times = (i64, i64, i64, i64);
type Step<K> = Job<(Bin<K>, Sums<K>, Times), (<K as Kind>::Signal, Sums<K>)>;

/// An [`Istft`](super::Istft) that takes any number of frames at a time, and gives each sample once no later frame can
/// change it. It comes from [`StftBuilder::build_chunked_inverse`]. Joined, its outputs are the whole signal.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let frames = Stft::<Real<f32>>::builder(&[0], &Window::Hann.periodic(64), 16);
/// let (mut stft, mut istft) = (frames.build_chunked(&context)?, frames.build_chunked_inverse(&context)?);
/// let count = stft.process_frames(100);
/// let (mut spectra, mut restored) = (stream.zeros(count * 33)?, stream.zeros(istft.process_samples(count))?);
/// stft.process(&stream, &stream.upload(&[1.0; 100])?, &mut spectra)?;
/// istft.process(&stream, &spectra, &mut restored)?;
/// assert!(restored.len() == 48 && stream.download(&restored)?.iter().all(|x| (x - 1.0).abs() < 1e-5));
/// # Ok::<(), Error>(())
/// ```
pub struct ChunkedIstft<K: SignalKind> {
    step: Step<K>,
    /// Each has a frame's length, from the first sample that is not final.
    sums: (Owned<K::Signal>, Owned<K::Scalar>),
    framing: Framing,
    /// The frames so far.
    seen: usize,
    context: Context,
}

fn step<K: SignalKind>(framing: Framing) -> Step<K> {
    type Arrays<K> = (Expr<<K as Kind>::Signal>, Expr<<K as Kind>::Scalar>);
    let (len, hop, channels) = (framing.fft_len(), framing.hop, framing.channels());
    Job::new(
        move |spectra: Expr<Bin<K>>,
              (sums, weights): Arrays<K>,
              (count, lead, wanted, next): (Expr<i64>, Expr<i64>, Expr<i64>, Expr<i64>)| {
            fn at<T: Inexact>(
                times: Expr<i64>,
                lead: Expr<i64>,
                [old, new]: [Expr<T>; 2],
            ) -> Expr<T> {
                old.take(-1, times, Boundary::Zero) + new.take(-1, times - lead, Boundary::Zero)
            }
            let (frames, window) =
                (spectra.len_along(1) / bins::<K>(len), rounded::<K::Scalar>(&framing.window));
            let lines =
                unscaled_inverse::<K>(spectra.reshape([channels, frames, bins::<K>(len)]), len);
            let sums = [sums, lines.scale(window / len as f64).overlap_add(1, hop)];
            let squares =
                arange(frames).lt(count).cast::<K::Scalar>().insert_axis(1) * window * window;
            let weights = [weights, squares.overlap_add(0, hop)];
            let (wanted, next) = (arange(frames * hop + len) + wanted, arange(len) + next);
            let weight = at(wanted, lead, weights);
            let gain = weight.gt(0.0).select(Expr::<K::Scalar>::literal(1.0) / weight, weight);
            (at(wanted, lead, sums).scale(gain), (at(next, lead, sums), at(next, lead, weights)))
        },
    )
    .fusion(GENERATED)
}

impl<K: SignalKind> StftBuilder<K> {
    /// Plans the inverse for chunks. It takes the channels from the builder's shape, and ignores the length.
    ///
    /// # Errors
    /// It fails as [`build_chunked`](Self::build_chunked) and [`build_inverse`](Self::build_inverse) do.
    pub fn build_chunked_inverse(&self, context: &Context) -> Result<ChunkedIstft<K>> {
        let plan = || {
            let framing = self.request.of_any_length()?.invertible_framing()?;
            let (channels, len) = (framing.channels(), framing.fft_len());
            ensure!(channels > 0, "there are no channels; make them at least 1");
            let sums = (Owned::zeros(context, &[channels, len])?, Owned::zeros(context, &[len])?);
            Ok(ChunkedIstft {
                step: step::<K>(framing.clone()),
                sums,
                framing,
                seen: 0,
                context: context.clone(),
            })
        };
        plan()
            .map_err(|error: Error| error.during("plan an inverse short-time transform of chunks"))
    }
}

impl<K: SignalKind> ChunkedIstft<K> {
    /// The context that the transform belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// How far so many frames make the signal final, from the first frame's start. It may end with the last frame.
    fn settled(&self, frames: usize) -> usize {
        let Framing { hop, margin, .. } = self.framing;
        frames.checked_sub(1).map_or(0, |last| {
            last.saturating_mul(hop).saturating_add(hop.min(self.framing.fft_len() - margin))
        })
    }

    /// The samples that [`process`](Self::process) would now give each channel, for this many frames.
    pub fn process_samples(&self, frames: usize) -> usize {
        let given = |frames: usize| self.settled(frames).saturating_sub(self.framing.margin);
        given(self.seen.saturating_add(frames)) - given(self.seen)
    }

    /// Takes the next frames, in the layout that a [`ChunkedStft`](super::ChunkedStft) gives.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless each channel has whole frames and
    /// [`process_samples`](Self::process_samples) in the output, or in a recording. It fails with `WrongContext` if the
    /// stream or a buffer is not of its context.
    #[track_caller]
    pub fn process<'s, 'd>(
        &mut self,
        stream: &Stream,
        spectra: impl Into<DeviceSlice<'s, Complex<K::Scalar>>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (spectra, output) = (spectra.into(), output.into());
        let frames = self.frames_in(spectra)?;
        check_len(
            "output",
            output.len(),
            &[self.framing.channels(), self.process_samples(frames)],
        )?;
        self.run(stream, (spectra, frames), output)
    }

    /// Takes the last frames, of which there may be none, and starts a new signal. The output's length says where the
    /// signal ends. Samples beyond the last frame are 0.
    ///
    /// # Errors
    /// It fails as [`process`](Self::process) does, except that the channels need only share the output equally.
    #[track_caller]
    pub fn finish<'s, 'd>(
        &mut self,
        stream: &Stream,
        spectra: impl Into<DeviceSlice<'s, Complex<K::Scalar>>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (spectra, output, channels) = (spectra.into(), output.into(), self.framing.channels());
        ensure!(
            output.len().is_multiple_of(channels),
            "the output has {} elements, which {channels} channels cannot share equally",
            output.len()
        );
        self.run(stream, (spectra, self.frames_in(spectra)?), output)?;
        self.reset(stream)
    }

    /// Forgets the frames so far, so that the next start a new signal.
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if the stream is not of its context, and with `InvalidArgument` in a
    /// recording.
    #[track_caller]
    pub fn reset(&mut self, stream: &Stream) -> Result<()> {
        check_not_recorded(stream)?;
        stream.fill(self.sums.0.slice_mut(), K::Signal::zeroed())?;
        stream.fill(self.sums.1.slice_mut(), K::Scalar::zeroed()).map(|()| self.seen = 0)
    }

    fn frames_in(&self, spectra: DeviceSlice<Bin<K>>) -> Result<usize> {
        let (channels, width, len) =
            (self.framing.channels(), bins::<K>(self.framing.fft_len()), spectra.len());
        ensure!(
            len.is_multiple_of(channels * width),
            "the spectra have {len} elements; give each of {channels} channels whole frames of {width}"
        );
        Ok(len / channels / width)
    }

    #[track_caller]
    fn run(
        &mut self,
        stream: &Stream,
        (spectra, frames): (DeviceSlice<Bin<K>>, usize),
        output: DeviceSliceMut<K::Signal>,
    ) -> Result<()> {
        check_buffers(&self.context, stream, &[spectra.region(), output.region()])?;
        check_not_recorded(stream)?;
        let (Framing { hop, margin, .. }, len, channels) =
            (&self.framing, self.framing.fft_len(), self.framing.channels());
        let (samples, start) = (output.len() / channels, self.settled(self.seen));
        let planned = planned_frames(frames.max(samples / hop));
        let [count, lead, wanted, next] = [
            frames,
            self.seen * hop - start,
            margin.saturating_sub(start),
            self.settled(self.seen + frames) - start,
        ]
        .map(|it| it as i64);
        let spectra = View::new(spectra, &[channels, frames * bins::<K>(len)])?
            .padded_to(planned * bins::<K>(len))?;
        let output = ViewMut::new(output, &[channels, samples])?.padded_to(planned * hop + len)?;
        let sums =
            (ViewMut::new(self.sums.0.slice_mut(), &[channels, len])?, self.sums.1.slice_mut());
        self.step.run(
            stream,
            (spectra, (InPlace(1), InPlace(2)), (count, lead, wanted, next)),
            (output, sums),
        )?;
        self.seen += frames;
        Ok(())
    }
}

impl<K: SignalKind> fmt::Debug for ChunkedIstft<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (channels, len) = (self.framing.channels(), self.framing.fft_len());
        write!(
            f,
            "ChunkedIstft({channels} channels, frames of {len}, a hop of {})",
            self.framing.hop
        )
    }
}
