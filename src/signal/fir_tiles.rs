//! A long filter of a long chunk, by overlap-save on an array of channels, tiles and samples.

use super::history::History;
use super::transforms::unscaled_inverse;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{Expr, View, ViewMut, Whole};
use crate::fft::{Bin, FftPlan, Fused, GENERATED, Kind, Scaling, SignalKind, bins};
use crate::job::{Job, ScreenFlag, concatenate};
use crate::memory::{DeviceSlice, DeviceSliceMut, Owned};
use num_complex::Complex;

/// Shorter tiles would waste more on their overlap than they save.
const SHORTEST_TILE: usize = 1024;
/// Roughly the longest tile that one pass filters.
const ON_CHIP_BYTES: usize = 128 << 10;

pub(super) struct TiledFir<K: Kind> {
    filter: Job<TileArguments<K>, K::Signal>,
    /// Takes the taps to the response.
    transform: Fused<(K::Signal, ()), Complex<K::Scalar>>,
    response: Owned<Complex<K::Scalar>>,
    /// Set by a run that has left out samples that are not finite, which a direct sum must then add.
    pub flag: Owned<u32>,
    tile: usize,
    /// The new samples in each tile.
    step: usize,
}

/// The history and the chunk, the response, and the flag.
type TileArguments<K> = ((<K as Kind>::Signal, <K as Kind>::Signal), Bin<K>, ScreenFlag);

impl<K: SignalKind> TiledFir<K> {
    /// There are `rows` different filters.
    pub fn new(context: &Context, channels: usize, rows: usize, taps: usize) -> Result<Self> {
        let tile =
            (if taps <= 4096 { 4 * taps } else { 2 * taps }).next_power_of_two().max(SHORTEST_TILE);
        let (overlap, step) = (taps - 1, tile - (taps - 1));
        let filter = Job::new(
            move |(history, chunk): (Expr<K::Signal>, Expr<K::Signal>),
                  response: Expr<Bin<K>>,
                  flag: ScreenFlag| {
                let spectra: Expr<Bin<K>> = concatenate(1, &[history, chunk])
                    .frames(1, tile, step)
                    .screened_transform(flag);
                let filtered = unscaled_inverse::<K>(spectra * response.insert_axis(1), tile);
                filtered.slice(2, overlap..).reshape([channels as i64, -1])
            },
        );
        let filter = filter.fusion(GENERATED);
        let transform = FftPlan::<K>::builder(&[rows, taps]).axes(&[1]).lengths(&[tile]);
        let transform = transform.scaling(Scaling::Forward).fusion(GENERATED);
        Ok(Self {
            filter,
            transform: transform.build_forward(context, (), ())?,
            response: Owned::zeros(context, &[rows, bins::<K>(tile)])?,
            flag: Owned::zeros(context, &[1])?,
            tile,
            step,
        })
    }

    pub fn set_taps(&mut self, stream: &Stream, taps: DeviceSlice<K::Signal>) -> Result<()> {
        self.transform.run(stream, (taps, ()), self.response.slice_mut())
    }

    /// The bytes that a copy would move one way in the time of a run, roughly.
    pub fn cost(&self, channels: usize, len: usize) -> f64 {
        let bytes = self.tile * size_of::<K::Signal>();
        let copies = if bytes <= ON_CHIP_BYTES { 2.0 } else { 6.0 };
        copies * (channels * len.div_ceil(self.step)) as f64 * bytes as f64
    }

    #[track_caller]
    pub fn run(
        &mut self,
        stream: &Stream,
        history: &History<K::Signal>,
        chunk: DeviceSlice<K::Signal>,
        output: DeviceSliceMut<K::Signal>,
    ) -> Result<()> {
        let shape @ [_, len] = [history.channels, chunk.len() / history.channels];
        // Rounding up leaves few different counts to prepare for.
        let tiles = len.div_ceil(self.step);
        let padded = tiles.next_multiple_of((tiles.next_power_of_two() / 16).max(1)) * self.step;
        let samples = (history.view()?, View::new(chunk, &shape)?.padded_to(padded)?);
        let response = View::new(self.response.slice(), self.transform.output_shape())?;
        let arguments = (samples, response, Whole::writing(self.flag.slice_mut()));
        self.filter.run(stream, arguments, ViewMut::new(output, &shape)?.padded_to(padded)?)
    }
}
