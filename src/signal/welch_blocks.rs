//! Sums over segments whose spectra go through memory, a block at a time.

use super::blocks::Blocks;
use super::segments::Segments;
use super::transforms::spectra;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{Expr, InPlace, Inexact, View, ViewMut};
use crate::fft::{Bin, GENERATED, Kind, SignalKind, bins};
use crate::job::{Job, arange};
use crate::memory::{DeviceSlice, DeviceSliceMut};

/// The samples of a block of each signal, the segments that another block has had, and the sums so far.
type BlockArguments<K, V, const N: usize> = ([<K as Kind>::Signal; N], i64, V);

/// Adds up a term of the spectra of `N` signals.
pub(super) struct WelchBlocks<K: Kind, V, const N: usize> {
    job: Job<BlockArguments<K, V, N>, V>,
    blocks: Blocks,
}

impl<K: SignalKind, V: Inexact<Real = K::Scalar>, const N: usize> WelchBlocks<K, V, N> {
    pub fn new(
        context: &Context,
        segments: &Segments,
        term: fn([Expr<Bin<K>>; N]) -> Expr<V>,
    ) -> Result<Self> {
        let (own, bins) = (segments.clone(), bins::<K>(segments.fft_len));
        let blocks =
            Blocks::new([segments.channels, segments.count], N * bins * size_of::<Bin<K>>());
        let [height, width] = blocks.shape;
        let job =
            Job::new(move |signals: [Expr<K::Signal>; N], repeated: Expr<i64>, sums: Expr<V>| {
                let terms = term(
                    signals.map(|signal| spectra::<K>(own.windowed::<K>(signal), own.fft_len)),
                );
                let is_new = arange(width).insert_axis(1).ge(repeated);
                sums + is_new
                    .select::<V>(terms, Expr::<V>::literal(0.0))
                    .sum(1)
                    .scale(own.sides::<K>())
            });
        let (job, block) = (job.fusion(GENERATED), [height, segments.span(width)]);
        if !segments.fit_one_block::<K>() {
            job.temporary_bytes(
                context,
                &[&[&block[..]; N][..], &[&[], &[height, bins]]].concat(),
            )?;
        }
        Ok(Self { job, blocks })
    }

    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        segments: &Segments,
        signals: [DeviceSlice<K::Signal>; N],
        mut output: DeviceSliceMut<V>,
    ) -> Result<()> {
        let ([height, width], bins) = (self.blocks.shape, bins::<K>(segments.fft_len));
        for block in self.blocks.iter() {
            let [channel, segment] = block.start;
            let mut sums = output.slice_mut(channel * bins..(channel + height) * bins)?;
            if segment + block.repeated == 0 {
                stream.fill(&mut sums, V::zeroed())?;
            }
            let view = |which: usize| {
                let samples =
                    signals[which].slice(channel * segments.len + segment * segments.hop..)?;
                View::strided(samples, &[height, segments.span(width)], &[segments.len, 1])
            };
            let views = (0..N).map(view).collect::<Result<Vec<_>>>()?;
            let arguments =
                (std::array::from_fn(|it| &views[it]), block.repeated as i64, InPlace(0));
            self.job.run(stream, arguments, ViewMut::new(sums, &[height, bins])?)?;
        }
        Ok(())
    }
}
