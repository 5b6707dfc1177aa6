//! The jobs that people take a transform for, with SciPy's and PyTorch's conventions.
//!
//! | For | Use |
//! |---|---|
//! | a spectrogram, or any expression of one, and the way back | [`Stft`], [`Istft`] |
//! | features of speech and music | [`Mel`], [`WhisperFeatures`] |
//! | power spectra and cross-spectra | [`Welch`] |
//! | cosine and sine transforms | [`Dct`] |
//! | filtering a stream of samples | [`Fir`] |
//! | changing the sample rate | [`Resampler`] |
//!
//! Arrays are dense and row-major. Time runs along the last axis, and any others are channels.

mod blocks;
mod cosines;
mod dct;
mod fir;
mod framing;
mod history;
mod istft;
mod kind;
mod mel;
mod mel_bank;
mod memory;
mod polyphase;
mod resampler;
mod stft;
mod welch;
mod whisper;
mod window;

pub use dct::{Dct, DctBuilder};
pub use fir::Fir;
pub use framing::Centring;
pub use istft::Istft;
pub use kind::SignalKind;
pub use mel::{Mel, MelBuilder};
pub use mel_bank::MelScale;
pub use resampler::{Resampler, ResamplerBuilder};
pub use stft::{Stft, StftBuilder};
pub use welch::{Detrend, Welch, WelchBuilder};
pub use whisper::WhisperFeatures;
pub use window::Window;
