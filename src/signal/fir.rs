//! A filter with a finite impulse response, which takes its signal in chunks.

use super::history::{History, Joined, sample};
use super::kind::SignalKind;
use super::polyphase::Polyphase;
use super::polyphase_kernel::Types;
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Expr, Indexed, Map, Scattered, View, Whole, position};
use crate::fft::{FftPlan, Filter, Fused, GENERATED, Kind, bins, format_of};
use crate::memory::{DeviceSlice, DeviceSliceMut, Owned, check_buffers};
use num_complex::Complex;
use std::fmt;

/// Up to this many taps, a direct sum takes no longer than transforms do.
const FEW_TAPS: usize = 24;
/// Shorter tiles would waste more on their overlap than they save.
const SHORTEST_TILE: usize = 1024;
const MOST_TAPS: usize = 1 << 27;

/// `scipy.signal.lfilter(taps, 1, x)` of a signal that comes in chunks of any size.
///
/// It remembers the end of each chunk for the next, on the device. So a recorded call carries on
/// from one replay to the next.
///
/// ```no_run
/// # use cuguard::{*, fft::*, signal::*};
/// # fn f(stream: Stream, chunks: Vec<DeviceBuffer<f32>>) -> Result<()> {
/// let mut smooth = Fir::<Real<f32>>::new(stream.context(), 2, &[0.25, 0.5, 0.25])?;
/// for stereo in &chunks {
///     smooth.process(&stream, stereo, &mut stream.zeros(stereo.len())?)?;
/// }
/// # Ok(()) }
/// ```
pub struct Fir<K: Kind> {
    history: History<K::Signal>,
    taps: Owned<K::Signal>,
    direct: Polyphase,
    tiled: Option<Tiled<K>>,
    context: Context,
}

/// Overlap-save, on an array of tiles, channels and samples.
struct Tiled<K: Kind> {
    filter: Fused<TileArguments<K>, Scattered>,
    /// Takes the taps to the response.
    transform: Fused<(K::Signal, ()), Complex<K::Scalar>>,
    response: Owned<Complex<K::Scalar>>,
    /// The new samples in each tile.
    step: usize,
}

/// The samples, the response, and the output with its length in each channel.
type TileArguments<K> = (
    Joined<<K as Kind>::Signal>,
    Complex<<K as Kind>::Scalar>,
    (Indexed<<K as Kind>::Signal, true>, i64),
);

impl<K: SignalKind> Tiled<K> {
    fn new(context: &Context, channels: usize, [rows, taps]: [usize; 2]) -> Result<Self> {
        let tile =
            (if taps <= 4096 { 4 * taps } else { 2 * taps }).next_power_of_two().max(SHORTEST_TILE);
        let (overlap, step) = (taps - 1, tile - (taps - 1));
        let time = || position(0).mul_add(step as i64, position(2)) - overlap as i64;
        let read = Map::new(|arrays: [Indexed<K::Signal>; 2], len: Expr<i64>| {
            sample((arrays, len), overlap, position(1), time())
        });
        let weigh = Map::new(|z: Expr<Complex<K::Scalar>>, by: Expr<Complex<K::Scalar>>| z * by);
        let write =
            Map::new(|value: Expr<K::Signal>, output: Indexed<K::Signal, true>, len: Expr<i64>| {
                output.set(
                    position(1) * len + time(),
                    position(2).ge(overlap as i64) & time().lt(len),
                    value,
                )
            });
        let filter = Filter::<K>::builder(&[1, channels, tile]).axes(&[2]).fusion(GENERATED);
        let transform =
            FftPlan::<K>::builder(&[rows, taps]).axes(&[1]).lengths(&[tile]).fusion(GENERATED);
        Ok(Self {
            filter: filter.build_fused(context, &read, &weigh, &write)?,
            transform: transform.build_forward(context, (), ())?,
            response: Owned::zeros(context, &[rows, bins::<K>(tile)])?,
            step,
        })
    }

    #[track_caller]
    fn run(
        &self,
        stream: &Stream,
        history: &History<K::Signal>,
        chunk: DeviceSlice<K::Signal>,
        output: DeviceSliceMut<K::Signal>,
    ) -> Result<()> {
        let joined @ (_, len) = history.joined(chunk);
        // Rounding up leaves few different counts to prepare for.
        let tiles = (len as usize).div_ceil(self.step);
        let tiles = tiles.next_multiple_of((tiles.next_power_of_two() / 16).max(1));
        let response = View::new(self.response.slice(), self.transform.output_shape())?;
        self.filter.run_rows(
            stream,
            tiles,
            (joined, response, (Whole::writing(output), len)),
            Scattered,
        )
    }
}

impl<K: SignalKind> Fir<K> {
    /// A filter of this many channels, which all have these taps.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless there is a channel and there are 1 to 2^27
    /// taps, with `Capture` if this thread is recording a graph, and with `OutOfMemory` if the device
    /// has no room for the filter.
    pub fn new(context: &Context, channels: usize, taps: &[K::Signal]) -> Result<Self> {
        Self::plan(context, channels, 1, taps).map_err(|error| error.during("plan a filter"))
    }

    /// Like [`new`](Self::new), where `taps` has a row for each channel.
    ///
    /// # Errors
    /// It fails as [`new`](Self::new) does, and with `ErrorKind::InvalidArgument` if the channels cannot
    /// share `taps` equally.
    pub fn per_channel(context: &Context, channels: usize, taps: &[K::Signal]) -> Result<Self> {
        Self::plan(context, channels, channels, taps).map_err(|error| error.during("plan a filter"))
    }

    fn plan(context: &Context, channels: usize, rows: usize, values: &[K::Signal]) -> Result<Self> {
        context.raw().gate.check_not_recording("plan a transform")?;
        let (all, taps) = (values.len(), values.len() / rows.max(1));
        ensure!((1..=MOST_TAPS).contains(&taps), "there are {taps} taps; make them 1 to 2^27");
        let history = History::new(context, channels, taps - 1)?;
        ensure!(
            rows * taps == all,
            "there are {all} taps, which {channels} channels cannot share equally"
        );
        let types = Types {
            format: format_of::<K>(),
            parts: [size_of::<K::Signal>() / size_of::<K::Scalar>(); 2],
        };
        let mut fir = Self {
            history,
            taps: Owned::table(context, values)?,
            direct: Polyphase { types, up: 1, down: 1, taps, has_own_taps: rows > 1 },
            tiled: (taps > FEW_TAPS)
                .then(|| Tiled::new(context, channels, [rows, taps]))
                .transpose()?,
            context: context.clone(),
        };
        fir.transform_taps(&context.new_stream()?)?;
        Ok(fir)
    }

    fn transform_taps(&mut self, stream: &Stream) -> Result<()> {
        let Some(Tiled { transform, response, .. }) = &mut self.tiled else { return Ok(()) };
        transform.run(stream, (self.taps.slice(), ()), response.slice_mut())
    }

    /// The context that the filter belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Replaces the taps by as many others, and keeps what it remembers of the signal.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless there are as many taps as before, and with
    /// `WrongContext` if they or the stream are not of the filter's context.
    #[track_caller]
    pub fn set_taps<'s>(
        &mut self,
        stream: &Stream,
        taps: impl Into<DeviceSlice<'s, K::Signal>>,
    ) -> Result<()> {
        stream.copy(taps.into(), self.taps.slice_mut())?;
        self.transform_taps(stream)
    }

    /// Filters the next chunk, which has a row of samples for each channel, into an output of its size.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the channels cannot share the chunk equally, or the
    /// output has another length. It fails with `WrongContext` if the stream or a buffer is not of the
    /// filter's context.
    #[track_caller]
    pub fn process<'s, 'd>(
        &mut self,
        stream: &Stream,
        chunk: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (chunk, output) = (chunk.into(), output.into());
        let len = self.history.samples_in("chunk", chunk.len())?;
        ensure!(
            output.len() == chunk.len(),
            "the output has {} elements and the chunk {}",
            output.len(),
            chunk.len()
        );
        check_buffers(&self.context, stream, &[chunk.region(), output.region()])?;
        if len == 0 {
            return Ok(());
        }
        let Self { history, taps, direct, tiled, .. } = self;
        history.advance(stream, chunk, |history| match tiled {
            Some(tiled) => tiled.run(stream, history, chunk, output),
            None => direct.run(
                stream,
                (history, true),
                0,
                [taps.slice().region(), chunk.region(), output.region()],
            ),
        })
    }

    /// Forgets the signal so far, so that the next chunk starts a new one.
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if the stream is not of the filter's context.
    #[track_caller]
    pub fn reset(&mut self, stream: &Stream) -> Result<()> {
        self.history.clear(stream)
    }
}

impl<K: Kind> fmt::Debug for Fir<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fir({} channels, {} taps)", self.history.channels, self.direct.taps)
    }
}
