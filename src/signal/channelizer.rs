//! A polyphase filter bank.

use super::framer::{Cutting, Framer};
use super::transforms::rounded;
use super::window::check_values;
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::Expr;
use crate::fft::{Bin, SignalKind};
use crate::job::{Boundary, arange, made};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use num_complex::Complex;
use std::f64::consts::TAU;
use std::fmt;
use std::marker::PhantomData;

const LONGEST: usize = 1 << 30;

/// Splits a signal into `bands` narrow ones of equal width, for chunks of any size.
///
/// Band `k` is the signal mixed down by `k / bands` of its rate, filtered by the taps, and kept at every `hop`th sample,
/// from the first. The output has the signal's channels, then those *frames*, then the bands.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let taps = firwin(32, Passband::Below(0.5), 4.0, Window::Hamming)?;
/// let mut bank = Channelizer::<Complex<f32>>::builder(4, &taps).build(&context, 1)?;
/// let tone = stream.upload(&Vec::from_iter((0..100).map(|time| Complex::<f32>::I.powi(time))))?;
/// let mut bands = stream.zeros(bank.process_frames(100) * 4)?;
/// bank.process(&stream, &tone, &mut bands)?;
/// let last = stream.download(&bands)?.split_off(96);
/// assert_eq!(Vec::from_iter(last.iter().map(|z| z.norm().round())), [0.0, 1.0, 0.0, 0.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Channelizer<K: SignalKind>(Framer<K>);

/// The options of a [`Channelizer`]. They are checked when it is built or applied.
///
/// ```
/// # use cuguard::{*, expr::*, fft::*, job::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let twice_over = Channelizer::<Real<f32>>::builder(8, &[0.125; 8]).hop(4);
/// let powers = Job::new(move |x: Expr<f32>| twice_over.apply(x).norm_sqr());
/// assert_eq!(powers.call(&stream, &stream.zeros::<f32>(100)?)?.shape(), [25, 8]);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct ChannelizerBuilder<K>(Bank, PhantomData<K>);

#[derive(Clone)]
struct Bank {
    bands: usize,
    hop: usize,
    taps: Vec<f64>,
}

impl Bank {
    /// A frame is a whole number of periods of the mixing, and ends at its output's time.
    fn cutting(&self) -> Result<Cutting> {
        let (&Self { bands, hop, .. }, taps) = (self, self.taps.len());
        check_values("filter", &self.taps)?;
        ensure!(
            [bands, hop, taps].iter().all(|it| (1..=LONGEST).contains(it)),
            "there are {bands} bands and {taps} taps, and the hop is {hop}; make each from 1 to 2^30"
        );
        let len = taps.next_multiple_of(bands);
        Ok(Cutting { len, hop, margin: len - 1, reflects: false, width: bands })
    }

    /// `start` is the time of the first frame's first sample.
    fn bands_of<K: SignalKind>(&self, frames: Expr<K::Signal>, start: Expr<i64>) -> Expr<Bin<K>> {
        let (&Self { bands, hop, .. }, mut shape) = (self, frames.shape());
        let (len, mut window) = (shape.pop().unwrap_or(bands), self.taps.clone());
        window.resize(len, 0.0);
        window.reverse();
        let periods = frames
            .scale(rounded::<K::Scalar>(&window))
            .reshape([&shape[..], &[len / bands, bands]].concat());
        // The transform counts time from the frame's start, and the mixing from the signal's.
        let roots = Expr::<Complex<f64>>::cis(arange(bands).cast::<f64>() * (-TAU / bands as f64))
            .cast::<Bin<K>>();
        let count = if hop.is_multiple_of(bands) { 1 } else { frames.len_along(-2) };
        let starts = (arange(count) * (hop % bands) as i64 + start) % bands as i64;
        periods.sum(-2).fft(-1)
            * roots.take(0, starts.insert_axis(1) * arange(bands), Boundary::Wrap)
    }
}

impl<K: SignalKind> ChannelizerBuilder<K> {
    /// The samples from one frame to the next. The default is the number of bands, and a smaller hop oversamples them.
    pub fn hop(mut self, hop: usize) -> Self {
        self.0.hop = hop;
        self
    }

    /// The bands of a whole signal inside a [`Job`](crate::job::Job), where they have a gradient. The job's calls fail
    /// where [`build`](Self::build) would.
    #[track_caller]
    pub fn apply(&self, signal: Expr<K::Signal>) -> Expr<Complex<K::Scalar>> {
        made(|| {
            let (Cutting { len, hop, margin, .. }, samples) =
                (self.0.cutting()?, signal.len_along(-1));
            let frames = signal
                .pad(-1, margin, usize::from(samples == 0), Boundary::Zero)
                .frames(-1, len, hop);
            Ok(self.0.bands_of::<K>(
                frames.slice(-2, ..samples.div_ceil(hop)),
                (-(margin as i64)).into(),
            ))
        })
    }

    /// Plans the bank for a signal with this many channels, such as a radio's antennas.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless there is a channel, the taps are finite, and the hop and the
    /// numbers of bands and taps are from 1 to 2^30.
    pub fn build(&self, context: &Context, channels: usize) -> Result<Channelizer<K>> {
        let bank = self.0.clone();
        (self.0.cutting().and_then(|it| {
            Framer::new(context, (channels, it), move |frames, start| {
                bank.bands_of::<K>(frames, start)
            })
        }))
        .map(Channelizer)
        .map_err(|error| error.during("plan a channelizer"))
    }
}

impl<K: SignalKind> Channelizer<K> {
    /// Starts describing a bank of this many bands, with the taps of one band's low-pass filter.
    pub fn builder(bands: usize, taps: &[f64]) -> ChannelizerBuilder<K> {
        ChannelizerBuilder(Bank { bands, hop: bands, taps: taps.into() }, PhantomData)
    }

    /// The context that the bank belongs to.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The frames that [`process`](Self::process) would now give each channel, for a chunk of this many samples.
    pub fn process_frames(&self, samples: usize) -> usize {
        self.0.frames_of(samples, 0)
    }

    /// Takes the next chunk, with a row for each channel.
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
        self.0.process(stream, (chunk.into(), false), output.into())
    }

    /// Forgets the signal so far, so that the next chunk starts a new one.
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if the stream is not of its context, and with `InvalidArgument` in a
    /// recording.
    #[track_caller]
    pub fn reset(&mut self, stream: &Stream) -> Result<()> {
        self.0.reset(stream)
    }
}

impl<K> Clone for ChannelizerBuilder<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<K> fmt::Debug for ChannelizerBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Bank { bands, hop, taps } = &self.0;
        write!(f, "ChannelizerBuilder({bands} bands, {} taps, a hop of {hop})", taps.len())
    }
}

impl<K: SignalKind> fmt::Debug for Channelizer<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cutting { width, hop, .. } = self.0.cutting;
        write!(
            f,
            "Channelizer({} channels, {width} bands, a hop of {hop})",
            self.0.history.channels
        )
    }
}
