//! The bands of frames that are too long to stay on chip. Each block's powers go through memory.

use super::blocks::Blocks;
use super::framing::Framing;
use super::transforms::rounded;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{Expr, Float, View, ViewMut};
use crate::fft::GENERATED;
use crate::job::{Boundary, Job, arange};
use crate::memory::{DeviceSlice, DeviceSliceMut};

pub(super) struct MelBlocks<T> {
    /// It takes a block's channels, and its first frame.
    job: Job<(T, i64), T>,
    blocks: Blocks,
    stored: usize,
}

impl<T: Float> MelBlocks<T> {
    /// `bands` takes windowed frames.
    pub fn new(
        context: &Context,
        framing: &Framing,
        bands: impl Fn(Expr<T>) -> Expr<T> + Clone + Send + Sync + 'static,
    ) -> Result<Self> {
        let (framing @ &Framing { len, stored, hop, margin, .. }, fft_len) =
            (framing, framing.fft_len());
        let blocks =
            Blocks::new([framing.channels(), framing.frames], (fft_len / 2 + 1) * size_of::<T>());
        let (window, reflects) = (framing.window.clone(), framing.reflects);
        let job = Job::new(move |signal: Expr<T>, first: Expr<i64>| {
            let frame = (first + arange(blocks.shape[1])).insert_axis(1);
            let time = frame * hop as i64 - margin as i64 + arange(fft_len);
            let time = if reflects { time.abs().min(2 * (len as i64 - 1) - time) } else { time };
            bands(signal.slice(1, ..len).take(1, time, Boundary::Zero) * rounded::<T>(&window))
        });
        let job = job.fusion(GENERATED);
        job.temporary_bytes(context, &[&[blocks.shape[0], stored], &[]])?;
        Ok(Self { job, blocks, stored })
    }

    /// `strides` are those of the output's channels, frames and bands.
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        signal: DeviceSlice<T>,
        mut output: DeviceSliceMut<T>,
        (bands, strides): (usize, [usize; 3]),
    ) -> Result<()> {
        let ([height, width], stored) = (self.blocks.shape, self.stored);
        for [channel, frame] in self.blocks.iter().map(|block| block.start) {
            let channels =
                View::strided(signal.slice(channel * stored..)?, &[height, stored], &[stored, 1])?;
            let part = output.slice_mut(channel * strides[0] + frame * strides[1]..)?;
            self.job.run(
                stream,
                (channels, frame as i64),
                ViewMut::strided(part, &[height, width, bands], &strides)?,
            )?;
        }
        Ok(())
    }
}
