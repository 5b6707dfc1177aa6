//! The samples before a chunk. They live only on the device, so a graph's replays carry them on too.

use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Expr, Indexed, Map, Number, ViewMut, Whole, position};
use crate::memory::{DeviceSlice, Owned};
use bytemuck::Pod;

/// A closure's arguments: the history and a chunk, and the chunk's samples in each channel.
pub(super) type HistoryAndChunk<S> = ([Indexed<S>; 2], i64);

/// The same inside the closure.
pub(super) type Joined<S> = ([Indexed<S>; 2], Expr<i64>);

/// The sample at `time`, which counts from the chunk's start. It is 0 beyond the two.
pub(super) fn sample<S: Number>(
    ([history, chunk], len): Joined<S>,
    remembered: usize,
    channel: Expr<i64>,
    time: Expr<i64>,
) -> Expr<S> {
    let part = |array: Indexed<S>, len: Expr<i64>, at: Expr<i64>| {
        array.get(channel * len + at, at.cast::<u64>().lt(len.cast::<u64>()))
    };
    let remembered = Expr::from(remembered as i64);
    time.lt(0).select(part(history, remembered, time + remembered), part(chunk, len, time))
}

pub(super) struct History<S> {
    pub channels: usize,
    /// The samples of each channel.
    pub len: usize,
    pub samples: Owned<S>,
    latest: Map<HistoryAndChunk<S>, S>,
}

impl<S: Number<Stored = S> + Pod> History<S> {
    pub fn new(context: &Context, channels: usize, len: usize) -> Result<Self> {
        ensure!(channels > 0, "there are no channels; make them at least 1");
        let latest = Map::new(|arrays: [Indexed<S>; 2], count: Expr<i64>| {
            sample((arrays, count), len, position(0), position(1) + count - len as i64)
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

    pub fn joined<'a>(&'a self, chunk: DeviceSlice<'a, S>) -> ([Whole<'a, S>; 2], i64) {
        ([self.samples.slice(), chunk].map(Whole::reading), (chunk.len() / self.channels) as i64)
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
        let shape = [self.channels, self.len];
        let mut next = Owned::<S>::temporary(stream, &shape)?;
        self.latest.run(stream, self.joined(chunk), ViewMut::new(next.slice_mut(), &shape)?)?;
        work(self)?;
        stream.copy(next.slice(), self.samples.slice_mut())
    }

    #[track_caller]
    pub fn clear(&mut self, stream: &Stream) -> Result<()> {
        stream.fill(self.samples.slice_mut(), S::zeroed())
    }
}
