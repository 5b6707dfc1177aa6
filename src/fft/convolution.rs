//! Linear convolution by overlap-save: gather overlapping tiles, filter them as one batch, and
//! scatter the part of each that did not wrap around. A short axis is a single padded tile.

use super::kind::{format_of, is_real};
use super::{Direction, FftPlan, Filter, Fusion, Kind, WorkArea, next_fast_len};
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::kernels::{Arithmetic, Dim, Dims, Multiply, TileAxis, Tiling, element_count};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use crate::raw::Access;
use std::fmt;
use std::marker::PhantomData;

/// By the number of axes: how many kernel lengths a tile spans, and its least length. Longer tiles
/// waste less on overlap, but cuFFT needs more passes for them.
const TILE_SIZES: [(usize, usize); 3] = [(8, 1024), (8, 256), (8, 128)];

/// Which part of a convolution to keep, as in SciPy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Everywhere that the two overlap: `n + k - 1` along each axis.
    #[default]
    Full,
    /// The middle of that, in the signal's shape.
    Same,
    /// Only where one lies wholly inside the other: `|n - k| + 1`.
    Valid,
}

/// A prepared linear convolution or correlation in 1 to 3 dimensions, as `scipy.signal` has them.
///
/// ```no_run
/// # use cuguard::{*, fft::*};
/// # fn f(stream: Stream, audio: DeviceBuffer<f32>, taps: DeviceBuffer<f32>) -> Result<()> {
/// let mut fir = Convolution::<Real<f32>>::builder(&[audio.len()], &[taps.len()]).mode(Mode::Same).build(stream.context())?;
/// fir.set_kernel(&stream, &taps)?;
/// let mut filtered = stream.zeros(fir.output_len())?;
/// fir.apply(&stream, &audio, &mut filtered)
/// # }
/// ```
pub struct Convolution<K> {
    filter: Filter<K>,
    kernel_plan: FftPlan<K>,
    has_kernel: bool,
    /// The signal's, the kernel's and the output's.
    shapes: [Vec<usize>; 3],
    tilings: [Tiling; 3],
}

/// The options of a [`Convolution`]. They are checked by [`build`](Self::build).
#[must_use]
pub struct ConvolutionBuilder<K> {
    settings: Settings,
    kind: PhantomData<K>,
}

#[derive(Clone, Debug)]
struct Settings {
    signal: Vec<usize>,
    kernel: Vec<usize>,
    mode: Mode,
    correlate: bool,
    fusion: Fusion,
    work_area: Option<WorkArea>,
}

/// How the signal, the kernel and the output lie in the tiles along one axis.
fn tile_axis(
    n: usize,
    k: usize,
    mode: Mode,
    (spans, least): (usize, usize),
    fast_len: fn(usize) -> Result<usize>,
) -> Result<[TileAxis; 3]> {
    let (start, kept) = match mode {
        Mode::Full => (0, n + k - 1),
        Mode::Same => ((k - 1) / 2, n),
        Mode::Valid => (n.min(k) - 1, n.abs_diff(k) + 1),
    };
    let tiled = (spans * (k - 1)).max(least).next_power_of_two();
    // One tile is enough when what wraps around lands before `start`.
    let whole = (n + k - 1 - start).max(start + kept).max(n).max(k);
    let (tile, step, origin, offset) = match whole <= 2 * tiled {
        true => (fast_len(whole)?, kept, 0, start),
        false => (tiled, tiled - (k - 1), start as isize - (k - 1) as isize, k - 1),
    };
    let signal = TileAxis {
        array: n,
        tile,
        count: kept.div_ceil(step),
        step,
        extent: tile,
        offset: 0,
        origin,
    };
    Ok([
        signal,
        TileAxis { array: k, count: 1, origin: 0, ..signal },
        TileAxis { array: kept, extent: step, offset, origin: 0, ..signal },
    ])
}

impl<K: Kind> ConvolutionBuilder<K> {
    /// Which part of the result to keep. The default is all of it.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.settings.mode = mode;
        self
    }

    /// Correlates: convolves with the kernel reversed and conjugated.
    pub fn correlate(mut self) -> Self {
        self.settings.correlate = true;
        self
    }

    /// See [`FilterBuilder::fusion`](super::FilterBuilder::fusion).
    pub fn fusion(mut self, fusion: Fusion) -> Self {
        self.settings.fusion = fusion;
        self
    }

    /// See [`FftPlanBuilder::work_area`](super::FftPlanBuilder::work_area).
    pub fn work_area(mut self, area: &WorkArea) -> Self {
        self.settings.work_area = Some(area.clone());
        self
    }

    /// Plans the convolution in `context`.
    pub fn build(&self, context: &Context) -> Result<Convolution<K>> {
        let Settings { signal, kernel, .. } = &self.settings;
        self.plan(context).map_err(|error| {
            error.during(format_args!("plan a convolution of {signal:?} with {kernel:?}"))
        })
    }

    fn plan(&self, context: &Context) -> Result<Convolution<K>> {
        let Settings { signal, kernel, mode, correlate, fusion, work_area } = &self.settings;
        ensure!(
            (1..=signal.len().min(3)).contains(&kernel.len()),
            "the kernel must have 1 to 3 axes, and no more than the signal"
        );
        element_count(signal)?;
        let (batch_shape, convolved) = signal.split_at(signal.len() - kernel.len());
        ensure!(
            element_count(kernel)? > 0 && !convolved.contains(&0),
            "an axis of length 0 cannot be convolved"
        );
        let pairs = || convolved.iter().zip(kernel);
        ensure!(
            *mode != Mode::Valid || pairs().all(|(n, k)| n >= k) || pairs().all(|(n, k)| n <= k),
            "in the valid mode, one of the two must be at least as long as the other along every axis"
        );

        let format = format_of::<K>();
        let fast_len =
            if format.is_half() { |len: usize| Ok(len.next_power_of_two()) } else { even_fast_len };
        let axes = pairs()
            .map(|(&n, &k)| tile_axis(n, k, *mode, TILE_SIZES[kernel.len() - 1], fast_len))
            .collect::<Result<Vec<_>>>()?;
        let batch = batch_shape.iter().product();
        let tiling = |which: usize, batch, reversed| Tiling {
            batch,
            axes: axes.iter().map(|all| all[which]).collect(),
            element_bytes: size_of::<K::Signal>(),
            reversed,
        };
        let tilings = [tiling(0, batch, false), tiling(1, 1, *correlate), tiling(2, batch, false)];
        let along = |measure: fn(&TileAxis) -> usize| tilings[2].axes.iter().map(measure);
        let tile_shape: Vec<_> = along(|axis| axis.tile).collect();
        let output_shape = batch_shape.iter().copied().chain(along(|axis| axis.array)).collect();

        let tiles = element_count(&along(|axis| axis.count).chain([batch]).collect::<Vec<_>>())?;
        let area = work_area.clone().unwrap_or_else(|| WorkArea::new(context));
        let filter = Filter::builder(&[&[tiles], &tile_shape[..]].concat())
            .axes(&[1, 2, 3][..kernel.len()])
            .fusion(*fusion);
        Ok(Convolution {
            filter: filter.work_area(&area).build(context)?,
            kernel_plan: FftPlan::builder(&tile_shape)
                .only(Direction::Forward)
                .work_area(&area)
                .build(context)?,
            has_kernel: false,
            shapes: [signal.clone(), kernel.clone(), output_shape],
            tilings,
        })
    }
}

/// cuFFT's real transforms are much faster at even lengths.
fn even_fast_len(len: usize) -> Result<usize> {
    Ok(if len == 1 { 1 } else { 2 * next_fast_len(len.div_ceil(2))? })
}

impl<K: Kind> Convolution<K> {
    /// Starts describing a convolution. The kernel's 1 to 3 axes pair with the signal's last ones,
    /// and any axes before those are a batch. Both are dense and row-major.
    pub fn builder(signal_shape: &[usize], kernel_shape: &[usize]) -> ConvolutionBuilder<K> {
        let (signal, kernel) = (signal_shape.into(), kernel_shape.into());
        let settings = Settings {
            signal,
            kernel,
            mode: Mode::Full,
            correlate: false,
            fusion: Fusion::Off,
            work_area: None,
        };
        ConvolutionBuilder { settings, kind: PhantomData }
    }

    /// The context that the convolution belongs to.
    pub fn context(&self) -> &Context {
        self.filter.context()
    }

    /// The output's shape.
    pub fn output_shape(&self) -> &[usize] {
        &self.shapes[2]
    }

    /// The elements of the output.
    pub fn output_len(&self) -> usize {
        self.output_shape().iter().product()
    }

    /// See [`FftPlan::fusion`].
    pub fn fusion(&self) -> Fusion {
        self.filter.fusion()
    }

    /// Transforms the kernel and keeps the result. It can be replaced with no replanning.
    pub fn set_kernel<'s>(
        &mut self,
        stream: &Stream,
        kernel: impl Into<DeviceSlice<'s, K::Signal>>,
    ) -> Result<()> {
        let (kernel, tiling) = (kernel.into(), &self.tilings[1]);
        self.check(stream, 1, kernel.len())?;
        let mut padded = stream.zeros::<K::Signal>(self.kernel_plan.signal_len())?;
        let (len, tile) = (padded.len(), padded.as_mut_slice().region());
        tiling.gather(stream, kernel.region(), tile)?;
        if tiling.reversed && !is_real::<K>() {
            let dims = Dims::from_iter([Dim { len, from: 1, to: 1, extra: 0 }]).simplified();
            let conjugate =
                Multiply { dims, complex: true, factor_parts: 0, scale: 1.0, conjugate: true };
            // SAFETY: the walk covers our own allocation, in place.
            unsafe {
                Arithmetic::of(self.context(), format_of::<K>())?
                    .scale(stream, &conjugate, tile, tile)
            }?;
        }
        let mut response = stream.zeros(self.kernel_plan.spectrum_len())?;
        self.kernel_plan.forward(stream, &padded, &mut response)?;
        self.filter.set_response(stream, &response)?;
        self.has_kernel = true;
        Ok(())
    }

    /// Convolves `signal` with the kernel into `output`. The tiles come from the pool while it runs.
    #[track_caller]
    pub fn apply<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (signal, output, [gathering, _, scattering]) =
            (signal.into(), output.into(), &self.tilings);
        self.check(stream, 0, signal.len())?;
        self.check(stream, 2, output.len())?;
        output.region().claim(Access::Write, "the output", &stream.raw)?;
        ensure!(self.has_kernel, "the convolution has no kernel yet; call `set_kernel`");
        let tiles = stream.allocate(gathering.tile_bytes())?;
        gathering.gather(stream, signal.region(), tiles.region())?;
        self.filter.run(stream, tiles.region(), tiles.region())?;
        scattering.scatter(stream, tiles.region(), output.region())
    }

    fn check(&self, stream: &Stream, which: usize, len: usize) -> Result<()> {
        self.filter.check_context(stream)?;
        let (name, shape) = (["signal", "kernel", "output"][which], &self.shapes[which]);
        let needed: usize = shape.iter().product();
        ensure!(
            len == needed,
            "the {name} has {len} elements but its shape {shape:?} needs {needed}"
        );
        Ok(())
    }
}

impl<K> Clone for ConvolutionBuilder<K> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), kind: PhantomData }
    }
}

impl<K> fmt::Debug for ConvolutionBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ConvolutionBuilder").field(&self.settings).finish()
    }
}

impl<K: Kind> fmt::Debug for Convolution<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [signal, kernel, output] = &self.shapes;
        f.debug_struct("Convolution")
            .field("signal", signal)
            .field("kernel", kernel)
            .field("output", output)
            .finish_non_exhaustive()
    }
}
