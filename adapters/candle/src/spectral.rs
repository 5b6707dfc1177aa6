//! The transforms as methods of `Tensor`.

use crate::options::{Along, Frames, LogMel};
use crate::transforms::Transform;
use candle_core::{D, Result, Tensor, bail};

/// Transforms of tensors on a CUDA device, with PyTorch's conventions and at any length.
///
/// A tensor may be `f16`, `bf16`, `f32` or `f64`, and the result has the same type. Halves are computed in `f32`. A
/// complex tensor has a last axis of 2, as `torch.view_as_real` gives, which is not counted among its axes.
///
/// # Errors
/// Each method fails if a tensor is not on a CUDA device or not of floats, if a complex one has no last axis of 2, or
/// if the options do not fit its shape.
pub trait Spectral {
    /// The Fourier transform of a complex tensor.
    fn fft(&self, along: impl Into<Along>) -> Result<Tensor>;

    /// The inverse of [`fft`](Self::fft).
    fn ifft(&self, along: impl Into<Along>) -> Result<Tensor>;

    /// The Fourier transform of a real tensor. Along the last of the axes it keeps `n / 2 + 1` frequencies.
    fn rfft(&self, along: impl Into<Along>) -> Result<Tensor>;

    /// The inverse of [`rfft`](Self::rfft). A half spectrum does not tell whether its signal was of even or odd
    /// length, so give the lengths: `spectrum.irfft((-1, 1000))`.
    fn irfft(&self, along: impl Into<Along>) -> Result<Tensor>;

    /// The cosine transform of a real tensor, as SciPy's `dctn`. Its `kind` is from 1 to 4.
    fn dct(&self, along: impl Into<Along>, kind: u8) -> Result<Tensor>;

    /// The inverse of [`dct`](Self::dct).
    fn idct(&self, along: impl Into<Along>, kind: u8) -> Result<Tensor>;

    /// `torch.stft` of real signals along the last axis. The result is `(.., frequencies, frames, 2)`, and as in
    /// PyTorch it is a transposed view.
    fn stft(&self, frames: &Frames) -> Result<Tensor>;

    /// `torch.istft`, which takes what [`stft`](Self::stft) gives to real signals of `len` samples.
    fn istft(&self, frames: &Frames, len: usize) -> Result<Tensor>;

    /// The log-mel spectrogram of real signals along the last axis. The result is `(.., bands, frames)`, and as in
    /// torchaudio it is a transposed view.
    fn log_mel(&self, options: &LogMel) -> Result<Tensor>;

    /// What Hugging Face's `WhisperFeatureExtractor` makes of clips at 16 kHz, which are padded or cut to 30 seconds.
    /// The result is `(.., bands, 3000)`. Most of the models take 80 bands, and the latest 128.
    fn whisper_features(&self, bands: usize) -> Result<Tensor>;

    /// The causal convolution of real signals along the last axis: output `t` is the sum of `kernel[s] * self[t - s]`.
    /// The result is as long as the signal, and the other axes broadcast, as `(batch, channels, time)` does with
    /// `(channels, taps)`. A sample that is not finite reaches only the outputs whose sums have it.
    fn long_conv(&self, kernel: &Tensor) -> Result<Tensor>;
}

fn applied(transform: Transform, arguments: &[&Tensor]) -> Result<Tensor> {
    let name = transform.name();
    let [result] = transform.operation(arguments[0].dtype())?.call_named(name, arguments)?;
    Ok(result)
}

impl Spectral for Tensor {
    fn fft(&self, along: impl Into<Along>) -> Result<Tensor> {
        applied(Transform::Fft(along.into()), &[self])
    }

    fn ifft(&self, along: impl Into<Along>) -> Result<Tensor> {
        applied(Transform::Ifft(along.into()), &[self])
    }

    fn rfft(&self, along: impl Into<Along>) -> Result<Tensor> {
        applied(Transform::Rfft(along.into()), &[self])
    }

    fn irfft(&self, along: impl Into<Along>) -> Result<Tensor> {
        applied(Transform::Irfft(along.into()), &[self])
    }

    fn dct(&self, along: impl Into<Along>, kind: u8) -> Result<Tensor> {
        applied(Transform::Dct(along.into(), kind), &[self])
    }

    fn idct(&self, along: impl Into<Along>, kind: u8) -> Result<Tensor> {
        applied(Transform::Idct(along.into(), kind), &[self])
    }

    fn stft(&self, frames: &Frames) -> Result<Tensor> {
        applied(Transform::Stft(frames.clone()), &[self])?.transpose(D::Minus(3), D::Minus2)
    }

    fn istft(&self, frames: &Frames, len: usize) -> Result<Tensor> {
        if self.rank() < 3 {
            bail!(
                "cannot apply istft to the shape {:?}; it takes (.., frequencies, frames, 2)",
                self.dims()
            );
        }
        applied(Transform::Istft(frames.clone(), len), &[self])
    }

    fn log_mel(&self, options: &LogMel) -> Result<Tensor> {
        applied(Transform::LogMel(options.clone()), &[self])?.t()
    }

    fn whisper_features(&self, bands: usize) -> Result<Tensor> {
        applied(Transform::Whisper(bands), &[self])
    }

    fn long_conv(&self, kernel: &Tensor) -> Result<Tensor> {
        applied(Transform::LongConv, &[self, kernel])
    }
}
