//! A filter with a finite impulse response, which takes its signal in chunks.

use super::fir_tiles::TiledFir;
use super::history::History;
use crate::driver::{Context, Stream};
use crate::engine::kernels::{Blocking, DirectSum};
use crate::error::{Result, ensure};
use crate::fft::{Kind, SignalKind, format_of, is_real};
use crate::kernels::Launch;
use crate::memory::{DeviceSlice, DeviceSliceMut, Owned, check_buffers};
use crate::raw::Access;
use crate::shape::{Dim, Dims};
use smallvec::SmallVec;
use std::fmt;

/// Up to this many taps are always summed, which for the longest chunks takes under twice a transform's time.
const FEW_TAPS: usize = 32;
const MOST_TAPS: usize = 1 << 27;

/// `scipy.signal.lfilter(taps, 1, x)` of a signal that comes in chunks of any size.
///
/// It remembers the end of each chunk for the next, on the device. So a recorded call carries on
/// from one replay to the next.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let (mut smooth, mut output) = (Fir::<Real<f32>>::new(&context, 1, &[0.5, 0.5])?, stream.zeros(2)?);
/// for (chunk, expected) in [([2.0, 4.0], [1.0, 3.0]), ([6.0, 8.0], [5.0, 7.0])] {
///     smooth.process(&stream, &stream.upload(&chunk)?, &mut output)?;
///     assert_eq!(stream.download(&output)?, expected);
/// }
/// # Ok::<(), Error>(())
/// ```
pub struct Fir<K: Kind> {
    history: History<K::Signal>,
    taps: Owned<K::Signal>,
    has_own_taps: bool,
    tiled: Option<TiledFir<K>>,
    /// That of the last chunk, since the next is likely to have its length.
    method: Option<ChunkPlan>,
    context: Context,
}

/// How chunks of one length are filtered.
struct ChunkPlan {
    len: usize,
    is_tiled: bool,
    /// Beside tiles, it sums only the samples that are not finite.
    sum: Launch,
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
        let mut fir = Self {
            history,
            taps: Owned::table(context, values)?,
            has_own_taps: rows > 1,
            method: None,
            tiled: (taps > FEW_TAPS)
                .then(|| TiledFir::new(context, channels, rows, taps))
                .transpose()?,
            context: context.clone(),
        };
        fir.transform_taps(&context.new_stream()?)?;
        Ok(fir)
    }

    fn transform_taps(&mut self, stream: &Stream) -> Result<()> {
        self.tiled.as_mut().map_or(Ok(()), |tiled| tiled.set_taps(stream, self.taps.slice()))
    }

    fn method_for(&self, len: usize) -> Result<ChunkPlan> {
        let (channels, taps) = (self.history.channels, self.history.len + 1);
        let factor = if self.has_own_taps { taps } else { 0 };
        let rows = Dims::from_iter([Dim { factor, ..Dim::new(channels, len, len) }]);
        let sum = DirectSum::streaming((format_of::<K>(), !is_real::<K>()), rows, len, taps);
        let block = |sum| Blocking::new(sum, self.context.limits().multiprocessors);
        let direct = block(sum.clone());
        let is_tiled = (self.tiled.as_ref())
            .is_some_and(|tiled| !direct.is_preferred_to(|| tiled.cost(channels, len)));
        let sum = if is_tiled { block(sum.of_non_finite()) } else { direct };
        Ok(ChunkPlan { len, is_tiled, sum: sum.prepare(&self.context)? })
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
        let method = self.method.take().filter(|method| method.len == len);
        let method = method.map_or_else(|| self.method_for(len), Ok)?;
        let ChunkPlan { is_tiled, sum, .. } = self.method.insert(method);
        let (taps, mut tiled) = (self.taps.slice(), self.tiled.as_mut().filter(|_| *is_tiled));
        self.history.advance(stream, chunk, |history| {
            let mut output = output;
            if let Some(tiled) = &mut tiled {
                tiled.run(stream, history, chunk, output.slice_mut(..)?)?;
            }
            let arrays = [
                (output.region(), Access::Write, "the output"),
                (chunk.region(), Access::Read, "the chunk"),
                (taps.region(), Access::Read, "the taps"),
                (history.samples.slice().region(), Access::Read, "the history"),
            ];
            let flag =
                tiled.as_ref().map(|it| (it.flag.slice().region(), Access::Write, "the flag"));
            let (mut claims, mut addresses) =
                (SmallVec::<[_; 5]>::new(), SmallVec::<[_; 5]>::new());
            for (region, access, name) in arrays.into_iter().chain(flag) {
                claims.push(region.claim(access, name, &stream.raw)?);
                addresses.push(region.address);
            }
            // SAFETY: the launch was prepared for these arrays' lengths, and all of them are claimed.
            unsafe { sum.submit(stream, &claims, &addresses) }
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
        write!(f, "Fir({} channels, {} taps)", self.history.channels, self.history.len + 1)
    }
}
