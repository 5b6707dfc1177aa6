//! A change of the sample rate by a ratio of whole numbers.

use super::design::{Passband, firwin};
use super::history::History;
use super::phases::Phases;
use super::polyphase::Polyphase;
use super::window::{Window, check_values};
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Expr, Float};
use crate::fft::{Kind, SignalKind, format_of, is_real};
use crate::job::{Band, Boundary, made};
use crate::memory::{DeviceSlice, DeviceSliceMut, Owned, check_buffers};
use crate::shape::check_len;
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;

/// Its filter then has 20 million taps.
const LARGEST_FACTOR: usize = 1 << 20;
/// The zeros of the ideal filter that are kept on each side, as in SciPy.
const ZEROS: usize = 10;

/// A prepared `scipy.signal.resample_poly`, for whole signals or for chunks.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let resampler = Resampler::<Real<f32>>::builder(2, 48_000, 44_100).build(&context)?;
/// assert_eq!(resampler.output_samples(441), 480);
/// let (stereo, mut output) = (stream.upload(&[1.0; 2 * 441])?, stream.zeros(2 * 480)?);
/// resampler.resample(&stream, &stereo, &mut output)?;
/// assert!((stream.download(&output)?[240] - 1.0).abs() < 1e-2);
/// # Ok::<(), Error>(())
/// ```
///
/// An output depends on some later inputs, so chunks come out [`delay`](Self::delay) samples late. If
/// you join the outputs of [`process`](Self::process) and [`finish`](Self::finish) and drop that many
/// samples from the start, you get what [`resample`](Self::resample) gives for the whole signal. The samples
/// that it remembers are on the device, so a recorded call on whole [periods](Self::period) carries on from one replay
/// to the next.
pub struct Resampler<K: Kind> {
    history: History<K::Signal>,
    filter: Polyphase,
    /// The taps for a whole signal, and for chunks.
    taps: [Owned<K::Scalar>; 2],
    /// From the filter's first tap to its middle one.
    middle: usize,
    /// The samples of the period that has begun.
    begun: usize,
    /// Once a graph has one of its calls, no period may be left unfinished.
    is_recorded: bool,
    context: Context,
}

/// The options of a [`Resampler`]. They are checked by [`build`](Self::build).
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let builder = Resampler::<Real<f32>>::builder(1, 16_000, 44_100).window(Window::Kaiser(8.6));
/// assert_eq!(builder.build(&context)?.output_samples(441), 160);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct ResamplerBuilder<K>(ResamplerSettings, PhantomData<K>);

#[derive(Clone, Debug)]
struct ResamplerSettings {
    channels: usize,
    ratio: [usize; 2],
    window: Window,
    taps: Option<Vec<f64>>,
}

/// Each period of the input gives one of the output, whose samples are sums over bands of a frame around it.
fn resampled<T: Float>(signal: Expr<T>, [up, down]: [usize; 2], taps: &[f64]) -> Expr<T> {
    let (len, middle) = (signal.len_along(-1), (taps.len() - 1) / 2);
    let (lead, periods) = ((taps.len() - 1 - middle) / up, len.div_ceil(down).max(1));
    let band = |phase: usize| {
        let at_start = phase * down + middle + lead * up;
        let first = at_start.saturating_sub(taps.len() - 1).div_ceil(up);
        Band::new(
            first,
            (first..=at_start / up).map(|place| taps[at_start - place * up] * up as f64),
        )
    };
    let width = lead + ((up - 1) * down + middle) / up + 1;
    let reach = (periods - 1) * down + width;
    let padded =
        signal.pad(-1, lead, reach.saturating_sub(lead + len), Boundary::Zero).slice(-1, ..reach);
    let outputs = padded.frames(-1, width, down).band_sums(-1, &Vec::from_iter((0..up).map(band)));
    let shape = signal.shape().into_iter().rev().skip(1).rev().chain([periods * up]);
    outputs.reshape(Vec::from_iter(shape)).slice(-1, ..(len * up).div_ceil(down))
}

fn greatest_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_divisor(b, a % b) }
}

impl<K: SignalKind> ResamplerBuilder<K> {
    /// The window of the filter that is designed. The default is `Kaiser(5.0)`.
    pub fn window(mut self, window: Window) -> Self {
        (self.0.window, self.0.taps) = (window, None);
        self
    }

    /// Uses these taps in place of a designed filter. They apply at `up` times the input's rate, once
    /// the ratio is in its lowest terms. If the two rates are equal, no filter is applied.
    pub fn taps(mut self, taps: &[f64]) -> Self {
        self.0.taps = Some(taps.into());
        self
    }

    /// What [`Resampler::resample`] gives along the last axis, inside a [`Job`](crate::job::Job), where it has a gradient.
    /// Any number of channels will do. The job's calls fail where [`build`](Self::build) would.
    #[track_caller]
    pub fn apply(&self, signal: Expr<K::Signal>) -> Expr<K::Signal> {
        made(|| {
            let (ratio, taps) = self.filter()?;
            let re = resampled(signal.re(), ratio, &taps);
            Ok(match is_real::<K>() {
                true => re.convert(),
                false => {
                    Expr::<Complex<K::Scalar>>::complex(re, resampled(signal.im(), ratio, &taps))
                        .convert()
                }
            })
        })
    }

    /// Plans the resampler in `context`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless there is a channel, there are 1 to 2^30 taps
    /// that are all finite, and each side of the ratio is from 1 to 2^20 in its lowest terms. It fails
    /// with `OutOfMemory` if the device has no room for the taps.
    pub fn build(&self, context: &Context) -> Result<Resampler<K>> {
        let [up, down] = self.0.ratio;
        self.plan(context)
            .map_err(|error| error.during(format_args!("plan a resampler by {up}/{down}")))
    }

    /// The ratio in its lowest terms, and the taps.
    fn filter(&self) -> Result<([usize; 2], Vec<f64>)> {
        let ResamplerSettings { ratio, window, ref taps, .. } = self.0;
        ensure!(!ratio.contains(&0), "a rate is 0; make both at least 1");
        let [up, down] = ratio.map(|side| side / greatest_divisor(ratio[0], ratio[1]));
        ensure!(
            up.max(down) <= LARGEST_FACTOR,
            "the ratio is {up}/{down} at its simplest; use a near one of at most 2^20"
        );
        let values = match taps {
            _ if up == down => vec![1.0],
            Some(taps) => taps.clone(),
            None => firwin(
                2 * ZEROS * up.max(down) + 1,
                Passband::Below(0.5),
                up.max(down) as f64,
                window,
            )?,
        };
        check_values("filter", &values)?;
        ensure!(
            values.len() <= 1 << 30,
            "the filter has {} taps; make them at most 2^30",
            values.len()
        );
        Ok(([up, down], values))
    }

    fn plan(&self, context: &Context) -> Result<Resampler<K>> {
        let (([up, down], values), channels) = (self.filter()?, self.0.channels);
        let parts = size_of::<K::Signal>() / size_of::<K::Scalar>();
        let phases = Phases { format: format_of::<K>(), parts, up, down, len: values.len() };
        let (filter, middle) = (Polyphase::new(phases), (values.len() - 1) / 2);
        let table = |shift: usize| {
            Owned::rounded(context, filter.arrange(&values, shift).map(|tap| tap * up as f64))
        };
        Ok(Resampler {
            history: History::new(context, channels, phases.taps() - 1)?,
            filter,
            taps: [table(middle)?, table(middle % down)?],
            middle,
            begun: 0,
            is_recorded: false,
            context: context.clone(),
        })
    }
}

impl<K: SignalKind> Resampler<K> {
    /// Starts describing a resampler of this many channels, whose output has `up / down` times the
    /// input's rate. The two may be the rates themselves.
    pub fn builder(channels: usize, up: usize, down: usize) -> ResamplerBuilder<K> {
        ResamplerBuilder(
            ResamplerSettings {
                channels,
                ratio: [up, down],
                window: Window::Kaiser(5.0),
                taps: None,
            },
            PhantomData,
        )
    }

    /// The context that the resampler belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The number of output samples for a channel with this many input samples: `samples * up / down`,
    /// rounded up.
    pub fn output_samples(&self, samples: usize) -> usize {
        let Phases { up, down, .. } = self.filter.phases;
        let count = (samples as u128 * up as u128).div_ceil(down as u128);
        count.try_into().unwrap_or(usize::MAX)
    }

    /// The outputs that the first samples of a period complete.
    fn completed_by(&self, samples: usize) -> usize {
        let Phases { up, down, .. } = self.filter.phases;
        let fine = (samples as u128 * up as u128).saturating_sub((self.middle % down) as u128);
        fine.div_ceil(down as u128).try_into().unwrap_or(usize::MAX)
    }

    /// The samples that [`process`](Self::process) would now give each channel, for a chunk of this many. For whole
    /// periods, that is [`output_samples`](Self::output_samples).
    pub fn process_samples(&self, samples: usize) -> usize {
        self.completed_by(self.begun.saturating_add(samples)) - self.completed_by(self.begun)
    }

    /// The same for [`finish`](Self::finish).
    pub fn finish_samples(&self, samples: usize) -> usize {
        self.output_samples(self.begun.saturating_add(samples)).saturating_add(self.delay())
            - self.completed_by(self.begun)
    }

    /// The fewest input samples that give a whole number of output samples.
    pub fn period(&self) -> usize {
        self.filter.phases.down
    }

    /// The number of samples by which the output of chunks is late: this many come out of each channel
    /// before the first sample that [`resample`](Self::resample) would give.
    pub fn delay(&self) -> usize {
        self.middle / self.filter.phases.down
    }

    /// Resamples a whole signal, with a row for each channel. It neither uses nor changes what is
    /// remembered of chunks.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the channels share the signal equally, and each
    /// has [`output_samples`](Self::output_samples) in the output. It fails with `WrongContext` if the
    /// stream or a buffer is not of the resampler's context.
    #[track_caller]
    pub fn resample<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (signal, output) = (signal.into(), output.into());
        self.check(stream, signal, &output, Self::output_samples)?;
        let arrays = [self.taps[0].slice().region(), signal.region(), output.region()];
        self.filter.run(stream, (&self.history, false), [self.middle, 0], arrays)
    }

    /// Resamples the next chunk, which may have any length.
    ///
    /// # Errors
    /// It fails as [`resample`](Self::resample) does, except that each channel of the output must have
    /// [`process_samples`](Self::process_samples). A resampler that has a call in a graph takes only whole
    /// [periods](Self::period), and fails with `ErrorKind::InvalidArgument` for others.
    #[track_caller]
    pub fn process<'s, 'd>(
        &mut self,
        stream: &Stream,
        chunk: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (chunk, output) = (chunk.into(), output.into());
        let begun = (self.begun + self.check(stream, chunk, &output, Self::process_samples)?)
            % self.period();
        self.note_recording(stream, begun)?;
        let (phase, Self { history, filter, taps, .. }) = (self.phase(), &mut *self);
        let arrays = [taps[1].slice().region(), chunk.region(), output.region()];
        history
            .advance(stream, chunk, |history| filter.run(stream, (history, true), phase, arrays))?;
        self.begun = begun;
        Ok(())
    }

    /// Resamples the last chunk, which may be empty, and starts a new signal.
    ///
    /// # Errors
    /// It fails as [`resample`](Self::resample) does, except that each channel of the output must have
    /// [`finish_samples`](Self::finish_samples).
    #[track_caller]
    pub fn finish<'s, 'd>(
        &mut self,
        stream: &Stream,
        chunk: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (chunk, output) = (chunk.into(), output.into());
        self.check(stream, chunk, &output, Self::finish_samples)?;
        self.note_recording(stream, 0)?;
        let arrays = [self.taps[1].slice().region(), chunk.region(), output.region()];
        self.filter.run(stream, (&self.history, true), self.phase(), arrays)?;
        self.reset(stream)
    }

    /// Forgets the signal so far, so that the next chunk starts a new one.
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if the stream is not of the resampler's context, and with
    /// `InvalidArgument` if it is recorded in the middle of a period.
    #[track_caller]
    pub fn reset(&mut self, stream: &Stream) -> Result<()> {
        self.note_recording(stream, 0)?;
        self.history.clear(stream).map(|()| self.begun = 0)
    }

    /// The next output's place on the fine grid, from the next sample, and its number in its period.
    fn phase(&self) -> [usize; 2] {
        let (Phases { up, down, .. }, done) = (self.filter.phases, self.completed_by(self.begun));
        [done * down + self.middle % down - self.begun * up, done]
    }

    /// Only the host knows how far a period has come, so a replay can only start at a period's start.
    fn note_recording(&mut self, stream: &Stream, begun_after: usize) -> Result<()> {
        let (is_recorded, period) = (self.is_recorded || stream.is_capturing()?, self.period());
        ensure!(
            !is_recorded || self.begun + begun_after == 0,
            "a resampler with a call in a graph takes only whole periods; make each chunk but the last a multiple of {period} samples"
        );
        self.is_recorded = is_recorded;
        Ok(())
    }

    /// Returns the samples of each channel, of which `outputs` says how many come out.
    fn check(
        &self,
        stream: &Stream,
        input: DeviceSlice<K::Signal>,
        output: &DeviceSliceMut<K::Signal>,
        outputs: fn(&Self, usize) -> usize,
    ) -> Result<usize> {
        let len = self.history.samples_in("input", input.len())?;
        check_len("output", output.len(), &[self.history.channels, outputs(self, len)])?;
        check_buffers(&self.context, stream, &[input.region(), output.region()]).map(|()| len)
    }
}

impl<K> Clone for ResamplerBuilder<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<K> fmt::Debug for ResamplerBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ResamplerBuilder({} channels, by {:?})", self.0.channels, self.0.ratio)
    }
}

impl<K: Kind> fmt::Debug for Resampler<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Resampler({} channels, by {}/{})",
            self.history.channels, self.filter.phases.up, self.filter.phases.down
        )
    }
}
