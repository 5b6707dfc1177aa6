//! How a signal is cut into overlapping frames, which a transform reads where they lie.

use super::transforms::{rounded, spectra, unscaled_inverse};
use super::window::check_values;
use crate::error::{Result, ensure};
use crate::expr::{Expr, Inexact};
use crate::fft::{Bin, SignalKind};
use crate::job::Boundary;
use crate::shape::{MAX_RANK, element_count};

/// Where the frames lie against the signal: PyTorch's `center` and `pad_mode`.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let frames = Stft::<Real<f32>>::builder(&[4096], &Window::Hann.periodic(1024), 256);
/// assert_eq!(frames.centering(Centering::None).build(&context)?.output_shape(), [13, 513]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Centering {
    /// Frame `f` has its middle at sample `f * hop`, and the signal is mirrored at its ends.
    #[default]
    Reflect,
    /// The same, with zeros beyond the ends.
    Zero,
    /// Frame `f` starts at sample `f * hop`, and there are only whole frames.
    None,
}

/// A short-time transform as the user describes it.
#[derive(Clone, Debug)]
pub(super) struct StftRequest {
    pub shape: Vec<usize>,
    pub window: Vec<f64>,
    pub hop: usize,
    pub fft_len: Option<usize>,
    pub centering: Centering,
    pub frames: Option<usize>,
    pub is_normalized: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Framing {
    /// The axes before time.
    pub batch: Vec<usize>,
    pub len: usize,
    /// The samples that a channel has in memory. Any others up to `len` are zeros.
    pub stored: usize,
    /// In the middle of a whole frame.
    pub window: Vec<f64>,
    pub hop: usize,
    /// How far before the signal the first frame starts.
    pub margin: usize,
    pub reflects: bool,
    pub frames: usize,
}

/// A signal's channels and its length.
pub(super) fn split_time(shape: &[usize]) -> Result<(&[usize], usize)> {
    element_count(shape)?;
    let (len, batch) = shape.split_last().expect("a shape has an axis");
    Ok((batch, *len))
}

impl StftRequest {
    /// The same for a signal of some whole frames, which shows what is wrong for any length.
    pub fn of_any_length(&self) -> Result<Self> {
        ensure!(
            self.frames.is_none(),
            "a signal in chunks has no fixed number of frames; leave out `frames`"
        );
        let (batch, fft_len) =
            (split_time(&self.shape)?.0, self.fft_len.unwrap_or(self.window.len()));
        let len =
            fft_len.saturating_add(self.hop.max(1).saturating_mul(1 + fft_len / self.hop.max(1)));
        Ok(Self { shape: [batch, &[len]].concat(), ..self.clone() })
    }

    pub fn framing(&self) -> Result<Framing> {
        let (&Self { hop, centering, .. }, (batch, len)) = (self, split_time(&self.shape)?);
        check_values("window", &self.window)?;
        ensure!(batch.len() + 2 <= MAX_RANK, "a signal has at most {} axes", MAX_RANK - 1);
        let (width, fft_len) = (self.window.len(), self.fft_len.unwrap_or(self.window.len()));
        ensure!(hop > 0, "the hop is 0; make it at least 1");
        ensure!(
            (width..=1 << 30).contains(&fft_len),
            "`fft_len` is {fft_len}; make it at least the window's {width} values, and at most 2^30"
        );
        let margin = if centering == Centering::None { 0 } else { fft_len / 2 };
        ensure!(
            self.frames.is_some() || len + 2 * margin >= fft_len,
            "the signal has {len} samples and a frame has {fft_len}; lengthen the signal, or shorten the frames"
        );
        let frames = self.frames.unwrap_or_else(|| 1 + (len + 2 * margin - fft_len) / hop);
        ensure!(frames > 0, "there are no frames; make `frames` at least 1");
        element_count(&[frames, hop.max(fft_len)])?;
        let scale = if self.is_normalized { (fft_len as f64).sqrt().recip() } else { 1.0 };
        let mut window = vec![0.0; fft_len];
        window[(fft_len - width) / 2..]
            .iter_mut()
            .zip(&self.window)
            .for_each(|(to, from)| *to = from * scale);
        let (batch, reflects) = (batch.into(), centering == Centering::Reflect);
        Ok(Framing { batch, len, stored: len, window, hop, margin, reflects, frames })
    }
}

impl Framing {
    pub fn fft_len(&self) -> usize {
        self.window.len()
    }

    pub fn channels(&self) -> usize {
        self.batch.iter().product()
    }

    /// The batch, followed by these axes.
    pub fn shape(&self, last: &[usize]) -> Vec<usize> {
        [&self.batch, last].concat()
    }

    pub fn check_reflection(&self) -> Result<()> {
        let Self { len, margin, .. } = self;
        ensure!(
            !self.reflects || len > margin,
            "a signal of {len} samples is too short to reflect {margin} of them; give it at least {}, \
             shorten the frames, or centre with zeros",
            margin + 1
        );
        Ok(())
    }

    /// The windowed frames of a signal, in a job.
    pub fn windowed<S: Inexact>(&self, signal: Expr<S>) -> Expr<S> {
        let &Self { len, stored, hop, margin, frames, .. } = self;
        let whole = signal.slice(-1, ..len).pad(-1, 0, len.saturating_sub(stored), Boundary::Zero);
        let reach = (frames - 1) * hop + self.fft_len();
        let beyond = reach.saturating_sub(margin + len);
        // The end is mirrored once. Any frames that reach further find zeros.
        let mirrored = if self.reflects { beyond.min(len - 1) } else { 0 };
        let padded = whole.pad(
            -1,
            margin,
            mirrored,
            if self.reflects { Boundary::Reflect } else { Boundary::Zero },
        );
        let padded = padded.pad(-1, 0, beyond - mirrored, Boundary::Zero).slice(-1, ..reach);
        padded.frames(-1, self.fft_len(), hop).scale(rounded::<S::Real>(&self.window))
    }

    pub fn spectra<K: SignalKind>(&self, signal: Expr<K::Signal>) -> Expr<Bin<K>> {
        spectra::<K>(self.windowed(signal), self.fft_len())
    }

    /// The signal that is the sum of the frames with these spectra, each times its length and `window`.
    pub fn overlapped<K: SignalKind>(
        &self,
        spectra: Expr<Bin<K>>,
        window: &[f64],
    ) -> Expr<K::Signal> {
        let frames =
            unscaled_inverse::<K>(spectra, self.fft_len()).scale(rounded::<K::Scalar>(window));
        let sum = frames.overlap_add(-2, self.hop).slice(-1, self.margin..self.margin + self.len);
        sum.pad(-1, 0, self.len.saturating_sub(sum.len_along(-1)), Boundary::Zero)
    }
}
