//! The options of the transforms. Equal ones find the same job, so their floats are kept as bits.

use cuguard::expr::{Expr, Float};
use cuguard::fft::{Precision, Real, Scaling};
use cuguard::signal::{Centering, Mel, MelScale, SignalKind, Stft, StftBuilder};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

/// Where a transform goes, and how.
///
/// It is made from an axis such as `-1`, an array of axes, or a tuple of either with the signal's lengths, with a
/// [`Scaling`], or with both. The last axis of a complex tensor is not counted.
///
/// | PyTorch | Here |
/// |---|---|
/// | `fft(x)`, `fft2(x)` | `x.fft(-1)`, `x.fft([-2, -1])` |
/// | `irfft(x, n=1000)` | `x.irfft((-1, 1000))` |
/// | `rfft2(x, s=(64, 64), norm="ortho")` | `x.rfft(([-2, -1], [64, 64], Scaling::Ortho))` |
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Along {
    pub(crate) axes: SmallVec<[i32; 4]>,
    pub(crate) lengths: Option<SmallVec<[usize; 4]>>,
    pub(crate) scaling: Scaling,
}

impl<const N: usize> From<[i32; N]> for Along {
    fn from(axes: [i32; N]) -> Self {
        Self { axes: SmallVec::from_slice(&axes), lengths: None, scaling: Scaling::default() }
    }
}

impl From<i32> for Along {
    fn from(axis: i32) -> Self {
        [axis].into()
    }
}

impl<const N: usize> From<([i32; N], [usize; N])> for Along {
    fn from((axes, lengths): ([i32; N], [usize; N])) -> Self {
        Self { lengths: Some(SmallVec::from_slice(&lengths)), ..axes.into() }
    }
}

impl From<(i32, usize)> for Along {
    fn from((axis, len): (i32, usize)) -> Self {
        ([axis], [len]).into()
    }
}

impl<A: Into<Along>> From<(A, Scaling)> for Along {
    fn from((axes, scaling): (A, Scaling)) -> Self {
        Self { scaling, ..axes.into() }
    }
}

impl<A, L> From<(A, L, Scaling)> for Along
where
    (A, L): Into<Along>,
{
    fn from((axes, lengths, scaling): (A, L, Scaling)) -> Self {
        Self { scaling, ..(axes, lengths).into() }
    }
}

/// A window that is quick to hash, and to compare with its own clones.
#[derive(Clone, Debug, Eq)]
struct HashedWindow {
    bits: Arc<[u64]>,
    hash: u64,
}

impl PartialEq for HashedWindow {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.bits, &other.bits) || self.bits == other.bits
    }
}

impl Hash for HashedWindow {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

/// How a short-time transform cuts a signal into frames, with the defaults of `torch.stft`.
///
/// ```no_run
/// use cuguard_candle::Frames;
/// use cuguard_candle::cuguard::signal::Window;
///
/// let frames = Frames::new(&Window::Hann.periodic(400), 160).fft_len(512);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Frames {
    window: HashedWindow,
    hop: usize,
    fft_len: usize,
    centering: Centering,
    is_normalized: bool,
}

impl Frames {
    /// Frames that are `hop` samples apart, and are multiplied by `window`.
    pub fn new(window: &[f64], hop: usize) -> Self {
        let bits = Arc::from_iter(window.iter().map(|it| it.to_bits()));
        let (fft_len, window) =
            (window.len(), HashedWindow { hash: FxBuildHasher.hash_one(&bits), bits });
        Self { window, hop, fft_len, centering: Centering::default(), is_normalized: false }
    }

    /// The length of a frame, with the window in its middle: PyTorch's `n_fft`. The default is the window's.
    pub fn fft_len(self, fft_len: usize) -> Self {
        Self { fft_len, ..self }
    }

    /// Where the frames lie: PyTorch's `center` and `pad_mode`.
    pub fn centering(self, centering: Centering) -> Self {
        Self { centering, ..self }
    }

    /// Scales the spectra as `normalized` does in `torch.stft`, or for a [`LogMel`] in torchaudio.
    pub fn normalized(self) -> Self {
        Self { is_normalized: true, ..self }
    }

    pub(crate) fn builder<T>(&self, signal_shape: &[usize]) -> StftBuilder<Real<T>>
    where
        Real<T>: SignalKind,
    {
        let window = Vec::from_iter(self.window.bits.iter().copied().map(f64::from_bits));
        let builder = Stft::builder(signal_shape, &window, self.hop)
            .fft_len(self.fft_len)
            .centering(self.centering);
        if self.is_normalized { builder.normalized() } else { builder }
    }
}

/// The natural logarithm of an offset plus a mel spectrogram, which has the defaults of torchaudio's `MelSpectrogram`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct LogMel {
    frames: Frames,
    sample_rate: u64,
    bands: usize,
    range: Option<[u64; 2]>,
    scale: MelScale,
    has_equal_areas: bool,
    exponent: u64,
    offset: u64,
}

impl LogMel {
    /// This many bands of these frames, of a signal that has `sample_rate` samples in a second.
    pub fn new(frames: Frames, sample_rate: f64, bands: usize) -> Self {
        Self {
            frames,
            sample_rate: sample_rate.to_bits(),
            bands,
            range: None,
            scale: MelScale::default(),
            has_equal_areas: false,
            exponent: 2f64.to_bits(),
            offset: 1e-6f64.to_bits(),
        }
    }

    /// Where the first band starts and the last ends, in hertz. The default is from 0 to half the sample rate.
    pub fn range(self, lowest: f64, highest: f64) -> Self {
        Self { range: Some([lowest, highest].map(f64::to_bits)), ..self }
    }

    /// The formula for pitch. The default is [`MelScale::Htk`].
    pub fn scale(self, scale: MelScale) -> Self {
        Self { scale, ..self }
    }

    /// Gives each band an area of 1, in place of a peak of 1: torchaudio's `norm="slaney"`.
    pub fn equal_areas(self) -> Self {
        Self { has_equal_areas: true, ..self }
    }

    /// The power to which each magnitude is raised. The default is 2.
    pub fn exponent(self, exponent: f64) -> Self {
        Self { exponent: exponent.to_bits(), ..self }
    }

    /// What is added to each band, so that silence has a logarithm. The default is 1e-6.
    pub fn offset(self, offset: f64) -> Self {
        Self { offset: offset.to_bits(), ..self }
    }

    /// In a job, with the frames before the bands.
    pub(crate) fn apply<T: Precision + Float>(&self, signal: Expr<T>) -> Expr<T>
    where
        Real<T>: SignalKind<Scalar = T, Signal = T>,
    {
        let frames = self.frames.builder(&signal.shape());
        let mut mel = Mel::builder(&frames, f64::from_bits(self.sample_rate), self.bands)
            .scale(self.scale)
            .exponent(f64::from_bits(self.exponent));
        if let Some([lowest, highest]) = self.range {
            mel = mel.range(f64::from_bits(lowest), f64::from_bits(highest));
        }
        if self.has_equal_areas {
            mel = mel.equal_areas();
        }
        (mel.apply(signal) + f64::from_bits(self.offset)).ln()
    }
}
