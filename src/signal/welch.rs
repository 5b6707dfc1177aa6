//! Power spectra and cross-spectra, as means over overlapping segments.

use super::blocks::{Block, Blocks};
use super::framing::split_time;
use super::kind::{GENERATED, SignalKind, bins};
use super::memory::{Owned, check_buffers, check_len};
use super::window::check_values;
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::{Expr, InPlace, Map, Number, Reduce, View, ViewMut, nearest, position};
use crate::fft::{FftPlan, Fused, Kind};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use bytemuck::Pod;
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;

/// What is taken away from each segment before it is windowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Detrend {
    /// Nothing.
    None,
    /// Its mean.
    #[default]
    Constant,
    /// The line that fits it best.
    Linear,
}

/// A prepared `scipy.signal.welch` and `csd`.
///
/// The result has the signal's channels and then the frequencies: those of `rfftfreq` for a real
/// signal, and of `fftfreq` for a complex one.
///
/// ```no_run
/// # use cuguard::{*, fft::*, signal::*};
/// # fn f(stream: Stream, sensors: DeviceBuffer<f32>) -> Result<()> {
/// let welch = Welch::<Real<f32>>::builder(&[64, 1_000_000], &Window::Hann.periodic(4096));
/// let welch = welch.sample_rate(2048.0).build(stream.context())?;
/// welch.power(&stream, &sensors, &mut stream.zeros(welch.output_len())?)
/// # }
/// ```
pub struct Welch<K: Kind> {
    power: Fused<(Segment<K>, ()), K::Scalar>,
    spectrum: Fused<(Segment<K>, ()), Bin<K>>,
    cross: Fused<(Segment<K>, Bin<K>), Bin<K>>,
    sums: Sums<K>,
    /// The weights whose sums are a segment's mean and its slope, as far as it is detrended.
    fits: Vec<Owned<K::Scalar>>,
    window: Owned<K::Scalar>,
    /// For each frequency.
    scales: Owned<K::Scalar>,
    blocks: Blocks,
    hop: usize,
    signal_shape: Vec<usize>,
    output_shape: Vec<usize>,
    context: Context,
}

/// The samples, the window, and the mean and the slope.
type Segment<K> = (<K as Kind>::Signal, <K as Kind>::Scalar, [<K as Kind>::Signal; 2]);
type Bin<K> = Complex<<K as Kind>::Scalar>;
type Weighed<V, K> = Reduce<(V, <K as Kind>::Scalar), V>;

/// Weighed sums, along a segment or over segments.
struct Sums<K: Kind> {
    samples: Weighed<K::Signal, K>,
    powers: Weighed<K::Scalar, K>,
    products: Weighed<Complex<K::Scalar>, K>,
}

/// The options of a [`Welch`]. They are checked by [`build`](Self::build).
#[must_use]
pub struct WelchBuilder<K>(Settings, PhantomData<K>);

#[derive(Clone, Debug)]
struct Settings {
    shape: Vec<usize>,
    window: Vec<f64>,
    overlap: usize,
    fft_len: usize,
    detrend: Detrend,
    sample_rate: f64,
    is_density: bool,
}

impl<K: SignalKind> WelchBuilder<K> {
    /// The samples that one segment shares with the next. The default is half of them.
    pub fn overlap(mut self, samples: usize) -> Self {
        self.0.overlap = samples;
        self
    }

    /// Pads each segment with zeros to this length.
    pub fn fft_len(mut self, len: usize) -> Self {
        self.0.fft_len = len;
        self
    }

    /// What is taken away from each segment. The default is [`Detrend::Constant`].
    pub fn detrend(mut self, detrend: Detrend) -> Self {
        self.0.detrend = detrend;
        self
    }

    /// The samples in a unit of time, by which a density is divided. The default is 1.
    pub fn sample_rate(mut self, rate: f64) -> Self {
        self.0.sample_rate = rate;
        self
    }

    /// Gives the power in each frequency's bin, in place of the power for a unit of frequency:
    /// SciPy's `scaling="spectrum"`.
    pub fn per_bin(mut self) -> Self {
        self.0.is_density = false;
        self
    }

    /// Plans the job in `context`.
    ///
    /// # Errors
    /// The window must be finite, have a sum that is not 0, and be longer than the overlap. It must
    /// be no longer than the signal or `fft_len`, and the sample rate must be positive.
    pub fn build(&self, context: &Context) -> Result<Welch<K>> {
        let shape = &self.0.shape;
        self.plan(context)
            .map_err(|error| error.during(format_args!("plan the spectra of {shape:?}")))
    }

    fn plan(&self, context: &Context) -> Result<Welch<K>> {
        let Settings { ref shape, ref window, overlap, fft_len, detrend, sample_rate, .. } = self.0;
        let ((batch, len), width) = (split_time(shape)?, window.len());
        check_values("window", window)?;
        ensure!(
            width <= len,
            "the signal has {len} samples and the window {width}; shorten the window"
        );
        ensure!(
            overlap < width,
            "the overlap is {overlap}; make it less than the window's {width} values"
        );
        ensure!(
            (width..=1 << 30).contains(&fft_len),
            "`fft_len` is {fft_len}; make it at least the window's {width} values, and at most 2^30"
        );
        ensure!(
            sample_rate > 0.0 && sample_rate.is_finite(),
            "the sample rate is {sample_rate}; make it positive"
        );
        let gain = match self.0.is_density {
            true => sample_rate * window.iter().map(|it| it * it).sum::<f64>(),
            false => window.iter().sum::<f64>().powi(2),
        };
        ensure!(gain > 0.0, "the window sums to 0, so nothing can be scaled by it");
        let (hop, bins) = (width - overlap, bins::<K>(fft_len));
        let segments = (len - overlap) / hop;
        let blocks =
            Blocks::new([batch.iter().product(), segments], bins * size_of::<Complex<K::Scalar>>());

        let middle = (width - 1) as f64 / 2.0;
        let segment = Map::new(
            |mut sample: Expr<K::Signal>,
             window: Expr<K::Scalar>,
             [mean, slope]: [Expr<K::Signal>; 2]| {
                if detrend != Detrend::None {
                    sample -= mean;
                }
                if detrend == Detrend::Linear {
                    sample -= slope
                        .scaled(position(2).cast::<K::Scalar>() - nearest::<K::Scalar>(middle));
                }
                sample.scaled(window)
            },
        );
        let spread =
            (0..width).map(|at| (at as f64 - middle).powi(2)).sum::<f64>().max(f64::MIN_POSITIVE);
        let weight = |power: usize, at: usize| {
            if power == 0 { 1.0 / width as f64 } else { (at as f64 - middle) / spread }
        };
        let fits = (0..detrend as usize)
            .map(|power| Owned::rounded(context, (0..width).map(|at| weight(power, at))));
        // A real signal's negative frequencies are counted with the positive ones.
        let sides =
            |bin: usize| if bins < fft_len && bin > 0 && 2 * bin < fft_len { 2.0 } else { 1.0 };

        let plan = FftPlan::<K>::builder(&[blocks.shape[0], blocks.shape[1], width]);
        let plan = plan.axes(&[2]).lengths(&[fft_len]).fusion(GENERATED);
        let cross =
            Map::new(|y: Expr<Complex<K::Scalar>>, x: Expr<Complex<K::Scalar>>| x.conj() * y);
        Ok(Welch {
            power: plan.build_forward(
                context,
                &segment,
                &Map::new(Expr::<Complex<K::Scalar>>::norm_sqr),
            )?,
            spectrum: plan.build_forward(context, &segment, ())?,
            cross: plan.build_forward(context, &segment, &cross)?,
            sums: Sums {
                samples: weighed::<_, K>(2),
                powers: weighed::<_, K>(1),
                products: weighed::<_, K>(1),
            },
            fits: fits.collect::<Result<_>>()?,
            window: Owned::rounded(context, window.iter().copied())?,
            scales: Owned::rounded(
                context,
                (0..bins).map(|bin| sides(bin) / gain / segments as f64),
            )?,
            blocks,
            hop,
            signal_shape: shape.clone(),
            output_shape: [batch, &[bins]].concat(),
            context: context.clone(),
        })
    }
}

fn weighed<V: Number, K: SignalKind>(axis: usize) -> Weighed<V, K> {
    Reduce::sum(|value: Expr<V>, weight: Expr<K::Scalar>| value.scaled(weight)).axes(&[axis])
}

type SegmentViews<'a, K> = (
    View<'a, <K as Kind>::Signal>,
    DeviceSlice<'a, <K as Kind>::Scalar>,
    [View<'a, <K as Kind>::Signal>; 2],
);

impl<K: SignalKind> Welch<K> {
    /// Starts describing the spectra of a signal of this shape, in segments as long as the window.
    pub fn builder(signal_shape: &[usize], window: &[f64]) -> WelchBuilder<K> {
        let settings = Settings {
            shape: signal_shape.into(),
            window: window.into(),
            overlap: window.len() / 2,
            fft_len: window.len(),
            detrend: Detrend::default(),
            sample_rate: 1.0,
            is_density: true,
        };
        WelchBuilder(settings, PhantomData)
    }

    /// The context that the job belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The channels and the frequencies.
    pub fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    /// The elements of the output.
    pub fn output_len(&self) -> usize {
        self.output_shape.iter().product()
    }

    /// Writes the power spectrum of each channel.
    ///
    /// # Errors
    /// The buffers must have the shapes that were planned, and belong to the job's context.
    #[track_caller]
    pub fn power<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Scalar>>,
    ) -> Result<()> {
        self.mean(
            stream,
            &[signal.into()],
            output.into(),
            &self.sums.powers,
            |_, segments, powers| self.power.run(stream, (segments, ()), powers),
        )
    }

    /// Writes the cross-spectrum of each channel of `x` with that of `y`, in which `x` is conjugated.
    ///
    /// # Errors
    /// As for [`power`](Self::power).
    #[track_caller]
    pub fn cross<'x, 'y, 'd>(
        &self,
        stream: &Stream,
        x: impl Into<DeviceSlice<'x, K::Signal>>,
        y: impl Into<DeviceSlice<'y, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, Complex<K::Scalar>>>,
    ) -> Result<()> {
        self.mean(
            stream,
            &[x.into(), y.into()],
            output.into(),
            &self.sums.products,
            |which, segments, spectra| match which {
                0 => self.spectrum.run(stream, (segments, ()), spectra),
                _ => self.cross.run(stream, (segments, InPlace(0)), spectra),
            },
        )
    }

    /// `transform` gets a block of each signal in turn, and leaves what is summed.
    #[track_caller]
    fn mean<V: Number<Stored = V> + Pod>(
        &self,
        stream: &Stream,
        signals: &[DeviceSlice<K::Signal>],
        output: DeviceSliceMut<V>,
        sum: &Weighed<V, K>,
        transform: impl Fn(usize, SegmentViews<K>, DeviceSliceMut<V>) -> Result<()>,
    ) -> Result<()> {
        signals
            .iter()
            .try_for_each(|signal| check_len("signal", signal.len(), &self.signal_shape))?;
        check_len("output", output.len(), &self.output_shape)?;
        let regions = signals.iter().map(|signal| signal.region()).chain([output.region()]);
        check_buffers(&self.context, stream, &Vec::from_iter(regions))?;
        let ([height, width], columns, bins) =
            (self.blocks.shape, self.blocks.columns(), self.scales.slice().len());
        let shape = [output.len() / bins, columns, bins];
        let mut totals = Owned::<V>::temporary(stream, &shape)?;
        let mut values = Owned::<V>::temporary(stream, &[height, width, bins])?;
        let mut trends = Owned::temporary(stream, &[2, height, width])?;
        for block in self.blocks.iter() {
            for (which, &signal) in signals.iter().enumerate() {
                transform(
                    which,
                    self.segments(stream, signal, block, &mut trends)?,
                    values.slice_mut(),
                )?;
            }
            let fresh = values.slice().slice(block.repeated * bins..)?;
            let fresh = View::strided(
                fresh,
                &[height, width - block.repeated, bins],
                &[width * bins, bins, 1],
            )?;
            let mut totals = totals.slice_mut();
            let total = totals.slice_mut((block.start[0] * columns + block.column) * bins..)?;
            let total = ViewMut::strided(total, &[height, bins], &[columns * bins, 1])?;
            sum.run(stream, (fresh, self.scales.slice()), total)?;
        }
        sum.run(stream, (View::new(totals.slice(), &shape)?, nearest::<K::Scalar>(1.0)), output)
    }

    /// Finds the trends of a block's segments.
    fn segments<'a>(
        &'a self,
        stream: &Stream,
        signal: DeviceSlice<'a, K::Signal>,
        Block { start: [channel, segment], .. }: Block,
        trends: &'a mut Owned<K::Signal>,
    ) -> Result<SegmentViews<'a, K>> {
        let (len, [height, width]) =
            (self.signal_shape[self.signal_shape.len() - 1], self.blocks.shape);
        let samples = signal.slice(channel * len + segment * self.hop..)?;
        let samples = View::strided(samples, self.power.input_shape(), &[len, self.hop, 1])?;
        for (weights, trend) in self.fits.iter().zip(trends.slice_mut().chunks_mut(height * width)?)
        {
            self.sums.samples.run(stream, (&samples, weights.slice()), trend)?;
        }
        // The closure reads only those that have been fitted.
        let (means, slopes) = trends.slice().split_at(height * width)?;
        let shape = [height, width, 1];
        Ok((samples, self.window.slice(), [View::new(means, &shape)?, View::new(slopes, &shape)?]))
    }
}

impl<K> Clone for WelchBuilder<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<K> fmt::Debug for WelchBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WelchBuilder({:?}, a window of {})", self.0.shape, self.0.window.len())
    }
}

impl<K: Kind> fmt::Debug for Welch<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Welch({:?} to {:?})", self.signal_shape, self.output_shape)
    }
}
