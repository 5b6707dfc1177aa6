//! The jobs that people take a transform for, with SciPy's and PyTorch's conventions.
//!
//! | For | Use |
//! |---|---|
//! | a spectrogram, or any expression of one, and the way back | [`Stft`], [`Istft`] |
//! | the same for a stream of samples | [`ChunkedStft`], [`ChunkedIstft`] |
//! | changing a sound frequency by frequency, as in spectral gating | [`StftFilter`] |
//! | features of speech and music | [`Mel`], [`WhisperFeatures`] |
//! | power spectra and cross-spectra | [`Welch`] |
//! | cosine and sine transforms | [`Dct`] |
//! | filtering a stream of samples | [`Fir`] |
//! | changing the sample rate | [`Resampler`] |
//! | splitting a band into narrow ones | [`Channelizer`] |
//! | designing a filter | [`butter`], [`iirnotch`], [`firwin`] |
//!
//! Arrays are dense and row-major. Time runs along the last axis, and any others are channels.

mod blocks;
mod channelizer;
mod chunked_istft;
mod chunked_stft;
mod dct;
mod design;
mod envelope;
mod fir;
mod fir_tiles;
mod framer;
mod framing;
mod history;
mod istft;
mod long_filter;
mod long_filter_kernel;
mod mel;
mod mel_bank;
mod mel_blocks;
mod phases;
mod polyphase;
mod polyphase_kernel;
mod resampler;
mod segments;
mod stft;
mod stft_filter;
mod synthesis;
mod tables;
mod transforms;
mod welch;
mod welch_blocks;
mod whisper;
mod window;

pub use crate::fft::SignalKind;
pub use channelizer::{Channelizer, ChannelizerBuilder};
pub use chunked_istft::ChunkedIstft;
pub use chunked_stft::ChunkedStft;
pub use dct::{Dct, DctBuilder};
pub use design::{Passband, butter, firwin, iirnotch};
pub use fir::Fir;
pub use framing::Centering;
pub use istft::Istft;
pub use mel::{Mel, MelBuilder};
pub use mel_bank::MelScale;
pub use resampler::{Resampler, ResamplerBuilder};
pub use segments::Detrend;
pub use stft::{Stft, StftBuilder};
pub use stft_filter::StftFilter;
pub use welch::{Welch, WelchBuilder};
pub use whisper::WhisperFeatures;
pub use window::Window;
