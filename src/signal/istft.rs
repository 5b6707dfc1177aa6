//! The inverse of the short-time transform.

use super::framing::Framing;
use super::stft::StftBuilder;
use super::synthesis::{Synthesis, synthesised};
use super::transforms::check_shape;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{Expr, View};
use crate::fft::{Bin, GENERATED};
use crate::fft::{Kind, SignalKind, bins};
use crate::job::{Job, made};
use crate::memory::{DeviceSlice, DeviceSliceMut, check_buffers};
use crate::shape::check_len;
use num_complex::Complex;
use std::fmt;

/// A prepared `torch.istft`, which takes spectra in the layout of an [`Stft`](super::Stft) to the
/// signal that fits them best. It comes from [`StftBuilder::build_inverse`].
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let frames = Stft::<Real<f32>>::builder(&[256], &Window::Hann.periodic(64), 16);
/// let (stft, istft) = (frames.build(&context)?, frames.build_inverse(&context)?);
/// let (mut spectra, mut restored) = (stream.zeros(stft.output_len())?, stream.zeros(256)?);
/// stft.forward(&stream, &stream.upload(&[1.0; 256])?, &mut spectra)?;
/// istft.inverse(&stream, &spectra, &mut restored)?;
/// assert!(stream.download(&restored)?.iter().all(|x| (x - 1.0).abs() < 1e-5));
/// # Ok::<(), Error>(())
/// ```
pub struct Istft<K: Kind> {
    sum: Job<Bin<K>, K::Signal>,
    synthesis: Synthesis<K>,
    signal_shape: Vec<usize>,
    spectrum_shape: Vec<usize>,
    context: Context,
}

impl<K: SignalKind> StftBuilder<K> {
    /// The inverse of [`apply`](Self::apply), inside a [`Job`]. The job's calls fail where
    /// [`build_inverse`](Self::build_inverse) would, or if the spectra have another shape.
    #[track_caller]
    pub fn apply_inverse(&self, spectra: Expr<Complex<K::Scalar>>) -> Expr<K::Signal> {
        made(|| {
            let framing = self.request.invertible_framing()?;
            check_shape(
                "spectrum",
                spectra,
                &framing.shape(&[framing.frames, bins::<K>(framing.fft_len())]),
            )?;
            Ok(synthesised::<K>(&framing, spectra))
        })
    }

    /// Plans the inverse in `context`. Samples beyond the last frame are 0.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if a sample before the end of the last frame lies
    /// under no window, or only where the windows are 0. Otherwise it fails as [`build`](Self::build)
    /// does, except that the signal need not be long enough to reflect.
    pub fn build_inverse(&self, context: &Context) -> Result<Istft<K>> {
        let shape = &self.request.shape;
        (self.request.invertible_framing().and_then(|framing| Istft::new(context, &framing)))
            .map_err(|error| {
                error.during(format_args!("plan an inverse short-time transform of {shape:?}"))
            })
    }
}

impl<K: SignalKind> Istft<K> {
    pub(super) fn new(context: &Context, framing: &Framing) -> Result<Self> {
        let (synthesis, own) = (Synthesis::new(context, framing)?, framing.clone());
        let (window, spectrum_shape) = (
            synthesis.window.clone(),
            framing.shape(&[framing.frames, bins::<K>(framing.fft_len())]),
        );
        let sum = Job::new(move |spectra: Expr<Bin<K>>| own.overlapped::<K>(spectra, &window))
            .fusion(GENERATED);
        sum.temporary_bytes(context, &[&spectrum_shape])?;
        Ok(Self {
            sum,
            synthesis,
            signal_shape: framing.shape(&[framing.len]),
            spectrum_shape,
            context: context.clone(),
        })
    }

    /// The context that the transform belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The shape of the spectra: the channels' axes, then the frames, then the frequencies.
    pub fn spectrum_shape(&self) -> &[usize] {
        &self.spectrum_shape
    }

    /// The elements of the spectra.
    pub fn spectrum_len(&self) -> usize {
        self.spectrum_shape.iter().product()
    }

    /// Transforms `spectra` into `signal`, and leaves them unchanged.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if a buffer does not have as many elements as its
    /// planned shape, and with `WrongContext` if the stream or a buffer is not of the transform's
    /// context.
    #[track_caller]
    pub fn inverse<'s, 'd>(
        &self,
        stream: &Stream,
        spectra: impl Into<DeviceSlice<'s, Complex<K::Scalar>>>,
        signal: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let (spectra, mut signal) = (spectra.into(), signal.into());
        check_len("spectrum", spectra.len(), &self.spectrum_shape)?;
        check_len("signal", signal.len(), &self.signal_shape)?;
        check_buffers(self.context(), stream, &[spectra.region(), signal.region()])?;
        if signal.is_empty() {
            return Ok(());
        }
        self.sum.run(stream, View::new(spectra, &self.spectrum_shape)?, signal.as_mut_slice())?;
        self.synthesis.correct_ends(stream, signal)
    }
}

impl<K: Kind> fmt::Debug for Istft<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Istft({:?} to {:?})", self.spectrum_shape, self.signal_shape)
    }
}
