//! The samples before a chunk. They live only on the device, so a graph's replays carry them on too.

use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Expr, Number, View};
use crate::job::{Boundary, Job, arange};
use crate::memory::{DeviceSlice, Owned};
use bytemuck::Pod;

/// Chunks are padded to at least this length, so that nearly all share one plan.
const LEAST_PADDED: usize = 1 << 24;

pub(super) struct History<S> {
    pub channels: usize,
    /// The samples of each channel.
    pub len: usize,
    pub samples: Owned<S>,
    /// It takes the history, a chunk and the chunk's length.
    latest: Job<(S, S, i64), S>,
}

impl<S: Number<Stored = S> + Pod> History<S> {
    pub fn new(context: &Context, channels: usize, len: usize) -> Result<Self> {
        ensure!(channels > 0, "there are no channels; make them at least 1");
        let latest = Job::new(move |history: Expr<S>, chunk: Expr<S>, count: Expr<i64>| {
            let time = arange(len) + count - len as i64;
            let earlier = history.take(1, time + len as i64, Boundary::Zero);
            time.lt(0).select::<S>(earlier, chunk.take(1, time, Boundary::Zero))
        });
        Ok(Self { channels, len, samples: Owned::zeros(context, &[channels, len])?, latest })
    }

    /// The samples in each channel of a buffer.
    pub fn samples_in(&self, name: &str, elements: usize) -> Result<usize> {
        let channels = self.channels;
        ensure!(
            elements.is_multiple_of(channels),
            "the {name} has {elements} elements, which {channels} channels cannot share equally"
        );
        Ok(elements / channels)
    }

    pub fn view(&self) -> Result<View<'_, S>> {
        View::new(self.samples.slice(), &[self.channels, self.len])
    }

    /// Runs `work` with the history as it is, and then moves on past the chunk. If either fails, the
    /// history stays as it was.
    #[track_caller]
    pub fn advance(
        &mut self,
        stream: &Stream,
        chunk: DeviceSlice<S>,
        work: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let count = chunk.len() / self.channels;
        let chunk = View::new(chunk, &[self.channels, count])?;
        let chunk = chunk.padded_to(count.max(LEAST_PADDED).next_power_of_two())?;
        let mut next = Owned::<S>::temporary(stream, &[self.channels, self.len])?;
        self.latest.run(stream, (self.view()?, chunk, count as i64), next.slice_mut())?;
        work(self)?;
        stream.copy(next.slice(), self.samples.slice_mut())
    }

    #[track_caller]
    pub fn clear(&mut self, stream: &Stream) -> Result<()> {
        stream.fill(self.samples.slice_mut(), S::zeroed())
    }
}
