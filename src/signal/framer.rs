//! Cuts a signal that comes in chunks into frames, and gives each frame's results once it is whole.

use super::history::History;
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Expr, View, ViewMut};
use crate::fft::{Bin, GENERATED, SignalKind};
use crate::job::{Boundary, Job, arange};
use crate::memory::{DeviceSlice, DeviceSliceMut, check_buffers};
use crate::shape::check_len;

/// A job takes a power of two of frames, and at least this many, so that chunks of many sizes share a few plans.
const FEWEST_FRAMES: usize = 16;

pub(super) fn planned_frames(count: usize) -> usize {
    count.max(FEWEST_FRAMES).next_power_of_two()
}

/// What a call does depends on a count that only the host has, so no replay could carry the signal on.
pub(super) fn check_not_recorded(stream: &Stream) -> Result<()> {
    ensure!(
        !stream.is_capturing()?,
        "a call on a chunk of frames cannot be recorded, since its work depends on the chunks before"
    );
    Ok(())
}

/// Frame `f` has `len` samples from `f * hop - margin` on, and gives `width` results.
#[derive(Clone, Copy)]
pub(super) struct Cutting {
    pub len: usize,
    pub hop: usize,
    pub margin: usize,
    /// If not, there are zeros beyond the signal's ends.
    pub reflects: bool,
    pub width: usize,
}

impl Cutting {
    /// The frames that lie within so many samples, and `after` them.
    pub fn frames_in(self, samples: usize, after: usize) -> usize {
        let reach = samples.saturating_add(self.margin + after).checked_sub(self.len);
        reach.filter(|_| !self.reflects || samples > self.margin).map_or(0, |it| it / self.hop + 1)
    }
}

type Arguments<S> = (S, S, i64, i64, i64);

pub(super) struct Framer<K: SignalKind> {
    pub cutting: Cutting,
    pub history: History<K::Signal>,
    /// The samples of each channel so far.
    pub seen: usize,
    pub context: Context,
    /// After the history and the chunk, it takes the times of its first frame and of the signal's two ends, from the
    /// chunk's start.
    job: Job<Arguments<K::Signal>, Bin<K>>,
}

impl<K: SignalKind> Framer<K> {
    /// `work` takes an array of frames, and the time of the first from the signal's start.
    pub fn new(
        context: &Context,
        (channels, cutting): (usize, Cutting),
        work: impl Fn(Expr<K::Signal>, Expr<i64>) -> Expr<Bin<K>> + Clone + Send + Sync + 'static,
    ) -> Result<Self> {
        let Cutting { len, hop, reflects, width, .. } = cutting;
        let job = Job::new(
            move |history: Expr<K::Signal>,
                  chunk: Expr<K::Signal>,
                  first: Expr<i64>,
                  start: Expr<i64>,
                  end: Expr<i64>| {
                let frames = (chunk.len_along(1) - len) / hop;
                let mut time = arange((frames - 1) * hop + len) + first;
                if reflects {
                    time = time.max(2 * start - time).min(2 * (end - 1) - time);
                }
                let samples = time.lt(0).select::<K::Signal>(
                    history.take(1, time + len as i64, Boundary::Zero),
                    chunk.take(1, time, Boundary::Zero),
                );
                work(samples.frames(1, len, hop), first - start).reshape([channels, frames * width])
            },
        );
        let (history, job) = (History::new(context, channels, len)?, job.fusion(GENERATED));
        Ok(Self { cutting, history, seen: 0, context: context.clone(), job })
    }

    /// The frames that the next chunk gives, where they may reach so far `after` it.
    pub fn frames_of(&self, samples: usize, after: usize) -> usize {
        self.cutting.frames_in(self.seen.saturating_add(samples), after)
            - self.cutting.frames_in(self.seen, 0)
    }

    /// The last chunk's frames reach a margin beyond it, and a new signal starts after it.
    #[track_caller]
    pub fn process(
        &mut self,
        stream: &Stream,
        (chunk, is_last): (DeviceSlice<K::Signal>, bool),
        output: DeviceSliceMut<Bin<K>>,
    ) -> Result<()> {
        let (cutting @ Cutting { len, hop, margin, width, .. }, channels) =
            (self.cutting, self.history.channels);
        let samples = self.history.samples_in("input", chunk.len())?;
        let frames = self.frames_of(samples, if is_last { margin } else { 0 });
        check_len("output", output.len(), &[channels, frames, width])?;
        check_buffers(&self.context, stream, &[chunk.region(), output.region()])?;
        check_not_recorded(stream)?;
        let (job, planned, seen) =
            (&self.job, planned_frames(frames.max(samples / hop)), self.seen as i64);
        let first = (cutting.frames_in(self.seen, 0) * hop) as i64 - margin as i64 - seen;
        let work = |history: &History<K::Signal>| {
            if frames == 0 {
                return Ok(());
            }
            // A hop may be longer than a frame.
            let chunk =
                View::new(chunk, &[channels, samples])?.padded_to((planned + 1) * hop + len)?;
            let output = ViewMut::new(output, &[channels, frames * width])?
                .padded_to((planned + 1) * width)?;
            job.run(stream, (history.view()?, chunk, first, -seen, samples as i64), output)
        };
        if is_last {
            return work(&self.history).and_then(|()| self.reset(stream));
        }
        self.history.advance(stream, chunk, work).map(|()| self.seen += samples)
    }

    #[track_caller]
    pub fn reset(&mut self, stream: &Stream) -> Result<()> {
        check_not_recorded(stream)?;
        self.history.clear(stream).map(|()| self.seen = 0)
    }
}
