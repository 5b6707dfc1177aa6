//! A short-time transform, an expression of its spectra, and the way back, as one job.

use super::framing::Framing;
use super::stft::StftBuilder;
use super::synthesis::Synthesis;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::Arguments;
use crate::fft::{After, Fused, GENERATED, Kind, SignalKind, bins, mapping_of};
use crate::job::FusedBuilder;
use crate::memory::{DeviceSlice, DeviceSliceMut, check_buffers};
use crate::shape::check_len;
use num_complex::Complex;
use std::fmt;

/// An [`Stft`](super::Stft) whose closure gives new spectra, followed by the [`Istft`](super::Istft) of those.
/// It comes from [`StftBuilder::build_filter`], and `A` has the element types of the closure's other arguments.
///
/// The spectra never leave the chip if a frame fits there, its length has no prime factor above 31,
/// and that length is even or the signal complex. Otherwise they take memory from the pool.
///
/// ```
/// # use cuguard::{*, expr::*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let frames = Stft::<Real<f32>>::builder(&[256], &Window::Hann.periodic(64), 16);
/// let gate = Map::new(|z: Expr<Complex<f32>>, floor: Expr<f32>| z * z.abs().ge(floor).cast::<f32>());
/// let (noisy, mut clean) = (stream.upload(&[1.01, 0.99].repeat(128))?, stream.zeros(256)?);
/// frames.build_filter(&context, &gate)?.apply_with(&stream, &noisy, 1.0, &mut clean)?;
/// assert!(stream.download(&clean)?.iter().all(|x| (x - 1.0).abs() < 1e-4));
/// # Ok::<(), Error>(())
/// ```
pub struct StftFilter<K: Kind, A = ()> {
    plan: Fused<(K::Signal, A), K::Signal>,
    synthesis: Synthesis<K>,
    shape: Vec<usize>,
}

impl<K: SignalKind> StftBuilder<K> {
    /// Plans the transform, a map that takes and gives each frequency of each frame, and the inverse.
    ///
    /// # Errors
    /// It fails as [`build_fused`](Self::build_fused) and [`build_inverse`](Self::build_inverse) do.
    pub fn build_filter<M>(&self, context: &Context, between: M) -> Result<StftFilter<K, M::Inputs>>
    where
        M: After<Complex<K::Scalar>, Outputs = Complex<K::Scalar>> + Copy,
    {
        let plan = |framing: Framing| {
            framing.check_reflection()?;
            let (between, synthesis) = (mapping_of(&between)?, Synthesis::new(context, &framing)?);
            let (shape, window) = (framing.shape(&[framing.len]), synthesis.window.clone());
            let spectra = framing.shape(&[framing.frames, bins::<K>(framing.fft_len())]);
            let builder = FusedBuilder::of_signal::<K::Signal>(&shape).then(&between, &spectra)?;
            let plan = builder.giving_one::<K::Signal>(&shape).build(
                context,
                GENERATED,
                move |operands| {
                    let spectra = framing.spectra::<K>(operands.next());
                    let changed = operands.apply(&between, spectra)?;
                    operands.give(framing.overlapped::<K>(changed, &window))
                },
            )?;
            Ok(StftFilter { plan, synthesis, shape })
        };
        let shape = &self.request.shape;
        (self.request.invertible_framing().and_then(plan))
            .map_err(|error| error.during(format_args!("plan a short-time filter of {shape:?}")))
    }
}

impl<K: SignalKind, A> StftFilter<K, A> {
    /// The context that the filter belongs to.
    pub fn context(&self) -> &Context {
        self.plan.context()
    }

    /// Filters `signal` into `output`. The closure's other `arguments` broadcast over the channels,
    /// the frames and the frequencies.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if a buffer does not have as many elements as the
    /// planned shape, or an argument is [`InPlace`](crate::expr::InPlace). Otherwise it fails as
    /// [`Fused::run`] does.
    #[track_caller]
    pub fn apply_with<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        arguments: impl Arguments<A>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (signal, mut output) = (signal.into(), output.into());
        check_len("signal", signal.len(), &self.shape)?;
        check_len("output", output.len(), &self.shape)?;
        check_buffers(self.context(), stream, &[signal.region(), output.region()])?;
        self.plan.run(stream, (signal, arguments), output.as_mut_slice())?;
        self.synthesis.correct_ends(stream, output)
    }
}

impl<K: SignalKind> StftFilter<K> {
    /// Filters `signal` into `output`, with a closure that takes only the spectrum.
    ///
    /// # Errors
    /// It fails as [`apply_with`](Self::apply_with) does.
    #[track_caller]
    pub fn apply<'s, 'd>(
        &self,
        stream: &Stream,
        signal: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        self.apply_with(stream, signal, (), output)
    }
}

impl<K: Kind, A> fmt::Debug for StftFilter<K, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StftFilter({:?})", self.shape)
    }
}
