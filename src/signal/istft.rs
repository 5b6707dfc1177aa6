//! The inverse of the short-time transform, by overlap-add.
//!
//! Frames that lie a whole frame's length apart do not overlap. So the frames are added in *turns*,
//! each of which is one transform that adds such a set to the signal. That needs no memory for the
//! frames and no atomics, and always adds in the same order.

use super::framing::Framing;
use super::kind::{GENERATED, SignalKind, bins};
use super::memory::{Owned, check_buffers, check_len};
use super::stft::StftBuilder;
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Expr, InPlace, Indexed, Map, Scattered, ViewMut, Whole, position};
use crate::fft::{FftPlan, Fused, Kind};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use num_complex::Complex;
use std::fmt;
use std::ops::Range;

/// PyTorch refuses a sum of squared windows below this, for a window that peaks at 1.
const LEAST_ENVELOPE: f64 = 1e-11;

/// A prepared `torch.istft`, which takes spectra in the layout of an [`Stft`](super::Stft) to the
/// signal that fits them best. It comes from [`StftBuilder::build_inverse`].
///
/// ```no_run
/// # use cuguard::{*, fft::*, signal::*};
/// # fn f(stream: Stream, mut audio: DeviceBuffer<f32>) -> Result<()> {
/// let frames = Stft::<Real<f32>>::builder(&[audio.len()], &Window::Hann.periodic(1024), 256);
/// let (stft, istft) = (frames.build(stream.context())?, frames.build_inverse(stream.context())?);
/// let mut spectra = stream.zeros(stft.output_len())?;
/// stft.forward(&stream, &audio, &mut spectra)?;
/// istft.inverse(&stream, &spectra, &mut audio)
/// # }
/// ```
pub struct Istft<K: Kind> {
    plan: Fused<TurnArguments<K>, Scattered>,
    turns: usize,
    /// Divided by the envelope that the middle of a long signal has.
    window: Owned<K::Scalar>,
    /// The samples near each end, where the envelope is another, and what corrects them.
    edges: Vec<(Range<usize>, Owned<K::Scalar>)>,
    correct: Map<(K::Signal, K::Scalar), K::Signal>,
    signal_shape: Vec<usize>,
    spectrum_shape: Vec<usize>,
}

/// The spectra and the turn, and then the signal, the window and the turn.
type TurnArguments<K> = (
    (Indexed<Complex<<K as Kind>::Scalar>>, i64),
    (Indexed<<K as Kind>::Signal, true>, <K as Kind>::Scalar, i64),
);

/// The sum of the squared windows over each sample.
struct Envelope<'a> {
    framing: &'a Framing,
    /// For each place in a frame, the sum over it and those a multiple of the hop before, and after.
    sums: [Vec<f64>; 2],
}

impl<'a> Envelope<'a> {
    fn new(framing: &'a Framing) -> Self {
        let running = |mut squares: Vec<f64>| {
            (framing.hop..squares.len()).for_each(|at| squares[at] += squares[at - framing.hop]);
            squares
        };
        let squares = || framing.window.iter().map(|value| value * value);
        let after = running(squares().rev().collect()).into_iter().rev().collect();
        Self { framing, sums: [running(squares().collect()), after] }
    }

    /// With frames on and on to either side. It is 1 where there would be none.
    fn endless(&self, place: usize) -> f64 {
        self.sums[1].get(place % self.framing.hop).copied().filter(|&sum| sum > 0.0).unwrap_or(1.0)
    }

    /// `time` counts from the start of the first frame.
    fn at(&self, time: usize) -> f64 {
        let Framing { window, hop, frames, .. } = self.framing;
        let in_last = time - (time / hop).min(frames - 1) * hop;
        match (time < window.len(), in_last < *hop) {
            (false, _) => self.sums[1].get(in_last).copied().unwrap_or(0.0),
            (true, true) => self.sums[0][time],
            (true, false) => window[in_last..=time].iter().step_by(*hop).map(|it| it * it).sum(),
        }
    }

    /// The samples near the two ends, and a period of those between.
    fn stretches(&self) -> [Range<usize>; 3] {
        let Framing { hop, margin, frames, len, .. } = *self.framing;
        let fft_len = self.framing.fft_len();
        let end = ((frames - 1) * hop + fft_len - margin).min(len);
        let head = (fft_len - margin).min(end);
        let tail = (frames * hop).saturating_sub(margin).clamp(head, end);
        [0..head, tail..end, head..tail.min(head + hop.min(fft_len + 1))]
    }

    fn check(&self) -> Result<()> {
        let Framing { window, hop, margin, .. } = self.framing;
        let least = LEAST_ENVELOPE * window.iter().fold(0.0, |most, it| f64::max(most, it * it));
        let [head, tail, middle] = self.stretches();
        for sample in middle.chain(head).chain(tail) {
            let is_covered =
                self.sums[1].get((sample + margin) % hop).is_some_and(|&sum| sum > least);
            ensure!(
                self.at(sample + margin) > least,
                "no window covers sample {sample}, so the transform has no inverse; {}",
                match is_covered {
                    true => "centre the frames, or use a window that is not 0 at its ends".into(),
                    false => format!("make the hop of {hop} smaller, or the window longer"),
                }
            );
        }
        Ok(())
    }
}

impl<K: SignalKind> StftBuilder<K> {
    /// Plans the inverse in `context`. Samples beyond the last frame are 0.
    ///
    /// # Errors
    /// Each sample up to there must lie under a part of some window that is not 0. The other options
    /// are checked as for [`build`](Self::build), but the signal need not be long enough to reflect.
    pub fn build_inverse(&self, context: &Context) -> Result<Istft<K>> {
        let shape = &self.request.shape;
        (self.request.framing().and_then(|framing| Istft::new(context, &framing))).map_err(
            |error| error.during(format_args!("plan an inverse short-time transform of {shape:?}")),
        )
    }
}

impl<K: SignalKind> Istft<K> {
    fn new(context: &Context, framing: &Framing) -> Result<Self> {
        let (&Framing { frames, len, margin, .. }, fft_len) = (framing, framing.fft_len());
        let envelope = Envelope::new(framing);
        envelope.check()?;
        let (axis, turns) = (framing.batch.len(), fft_len.div_ceil(framing.hop).min(frames));
        let frame = |turn: Expr<i64>| position(axis).mul_add(turns as i64, turn);
        let read = Map::new(|spectra: Indexed<Complex<K::Scalar>>, turn: Expr<i64>| {
            let row = framing.channel().mul_add(frames as i64, frame(turn));
            spectra.get(row * bins::<K>(fft_len) as i64 + position(axis + 1), true.into())
        });
        let add = Map::new(
            |value: Expr<K::Signal>,
             signal: Indexed<K::Signal, true>,
             window: Expr<K::Scalar>,
             turn: Expr<i64>| {
                let time = framing.time(frame(turn), position(axis + 1));
                let exists = frame(turn).lt(frames as i64) & time.cast::<u64>().lt(len as u64);
                let index = framing.channel() * len as i64 + time;
                signal.set(index, exists, signal.get(index, exists) + value.scaled(window))
            },
        );
        let plan = FftPlan::<K>::builder(&framing.shape(&[frames.div_ceil(turns), fft_len]));
        let plan = plan.axes(&[axis + 1]).fusion(GENERATED).build_inverse(context, &read, &add)?;

        let window =
            framing.window.iter().enumerate().map(|(place, it)| it / envelope.endless(place));
        let correction =
            |sample: usize| envelope.endless(sample + margin) / envelope.at(sample + margin);
        let edges = envelope.stretches().into_iter().take(2).filter(|samples| !samples.is_empty());
        let edge = |samples: Range<usize>| {
            Ok((samples.clone(), Owned::rounded(context, samples.map(correction))?))
        };
        Ok(Self {
            plan,
            turns,
            window: Owned::rounded(context, window)?,
            edges: edges.map(edge).collect::<Result<_>>()?,
            correct: Map::new(|sample: Expr<K::Signal>, by: Expr<K::Scalar>| sample.scaled(by)),
            signal_shape: framing.shape(&[len]),
            spectrum_shape: framing.shape(&[frames, bins::<K>(fft_len)]),
        })
    }

    /// The context that the transform belongs to.
    pub fn context(&self) -> &Context {
        self.plan.context()
    }

    /// The channels, the frames and the frequencies.
    pub fn spectrum_shape(&self) -> &[usize] {
        &self.spectrum_shape
    }

    /// Transforms `spectra` into `signal`, and leaves them unchanged.
    ///
    /// # Errors
    /// Both must have the shapes that were planned, and belong to the job's context.
    #[track_caller]
    pub fn inverse<'s, 'd>(
        &self,
        stream: &Stream,
        spectra: impl Into<DeviceSlice<'s, Complex<K::Scalar>>>,
        signal: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (spectra, mut signal) = (spectra.into(), signal.into());
        check_len("spectrum", spectra.len(), &self.spectrum_shape)?;
        check_len("signal", signal.len(), &self.signal_shape)?;
        check_buffers(self.context(), stream, &[spectra.region(), signal.region()])?;
        if signal.is_empty() {
            return Ok(());
        }
        stream.fill(&mut signal, bytemuck::Zeroable::zeroed())?;
        for turn in 0..self.turns as i64 {
            let add = (Whole::writing(signal.as_mut_slice()), self.window.slice(), turn);
            self.plan.run(stream, ((Whole::reading(spectra), turn), add), Scattered)?;
        }
        let len = self.signal_shape[self.signal_shape.len() - 1];
        let channels = signal.len() / len;
        for (samples, corrections) in &self.edges {
            let edge = ViewMut::strided(
                signal.slice_mut(samples.start..)?,
                &[channels, samples.len()],
                &[len, 1],
            )?;
            self.correct.run(stream, (InPlace(0), corrections.slice()), edge)?;
        }
        Ok(())
    }
}

impl<K: Kind> fmt::Debug for Istft<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Istft({:?} to {:?})", self.spectrum_shape, self.signal_shape)
    }
}
