//! Triangular bands that are evenly spaced in pitch. It is all on the host.

use crate::error::{Result, ensure};
use crate::job::Band;

const MOST_BANDS: usize = 1 << 16;

/// The formula for pitch: torchaudio's `mel_scale`.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let frames = Stft::<Real<f32>>::builder(&[22_050], &Window::Hann.periodic(2048), 512);
/// // torchaudio's mel_scale="slaney" and norm="slaney"
/// let mel = Mel::builder(&frames, 22_050.0, 128).scale(MelScale::Slaney).equal_areas().build(&context)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MelScale {
    /// `2595 * log10(1 + hertz / 700)`.
    #[default]
    Htk,
    /// Linear up to 1000 Hz, and logarithmic above.
    Slaney,
}

impl MelScale {
    /// Only ratios of differences matter, so each scale has a unit that keeps it simple.
    fn pitch(self, hertz: f64) -> f64 {
        match self {
            Self::Htk => (hertz / 700.0).ln_1p(),
            Self::Slaney if hertz < 1000.0 => hertz * 15.0 / 1000.0,
            Self::Slaney => 15.0 + 27.0 * (hertz / 1000.0).log(6.4),
        }
    }

    fn hertz(self, pitch: f64) -> f64 {
        match self {
            Self::Htk => 700.0 * pitch.exp_m1(),
            Self::Slaney if pitch < 15.0 => pitch * 1000.0 / 15.0,
            Self::Slaney => 1000.0 * 6.4f64.powf((pitch - 15.0) / 27.0),
        }
    }
}

/// Half the sample rate. torchaudio takes whole rates, and rounds half of an odd one down.
pub(super) fn highest_frequency(sample_rate: f64) -> f64 {
    let is_odd = sample_rate > 1.0 && sample_rate % 2.0 == 1.0;
    if is_odd { (sample_rate - 1.0) / 2.0 } else { sample_rate / 2.0 }
}

#[derive(Clone, Debug)]
pub(super) struct Bank {
    pub sample_rate: f64,
    pub bands: usize,
    pub range: [f64; 2],
    pub scale: MelScale,
    pub has_equal_areas: bool,
}

impl Bank {
    pub fn bands(&self, fft_len: usize) -> Result<Vec<Band>> {
        let Self { sample_rate, bands, range: [lowest, highest], scale, .. } = *self;
        ensure!(
            sample_rate > 0.0 && sample_rate.is_finite(),
            "the sample rate is {sample_rate}; make it positive and finite"
        );
        ensure!(
            (1..=MOST_BANDS).contains(&bands),
            "there are {bands} bands; make them 1 to {MOST_BANDS}"
        );
        ensure!(
            0.0 <= lowest && lowest < highest && highest.is_finite(),
            "the bands reach from {lowest} to {highest} Hz; make the first at least 0, and the second higher and finite"
        );
        let [low, high] = self.range.map(|hertz| scale.pitch(hertz));
        let edge = |at: usize| scale.hertz(low + (high - low) * at as f64 / (bands + 1) as f64);
        let (edges, bins) = (Vec::from_iter((0..bands + 2).map(edge)), fft_len / 2 + 1);
        // As in torchaudio, the last frequency counts as half the sample rate, also for an odd length.
        let spacing = highest_frequency(sample_rate) / (bins - 1).max(1) as f64;
        let bin = |hertz: f64| ((hertz / spacing).ceil() as usize).min(bins);
        let band = |corners: &[f64]| {
            let height = if self.has_equal_areas { 2.0 / (corners[2] - corners[0]) } else { 1.0 };
            let weight = |bin: usize| {
                let hertz = bin as f64 * spacing;
                let [rising, falling] =
                    [0, 2].map(|end| (hertz - corners[end]) / (corners[1] - corners[end]));
                height * rising.min(falling).max(0.0)
            };
            let (first, end) = (bin(corners[0]), bin(corners[2]));
            Band::new(first, (first..end).map(weight))
        };
        let bands = Vec::from_iter(edges.windows(3).map(band));
        self.warn_of_empty(&bands);
        Ok(bands)
    }

    fn warn_of_empty(&self, bands: &[Band]) {
        let is_empty = |band: &&Band| band.weights.iter().all(|&weight| weight == 0.0);
        let (empty, last) =
            (bands.iter().filter(is_empty).count(), highest_frequency(self.sample_rate));
        if empty > 0 {
            let range = match self.range[1] > last {
                true => format!("keep the range within the spectrum's {last} Hz, and if need be "),
                false => String::new(),
            };
            log::warn!(
                "{empty} of the {} mel bands hold no frequency, and will always be 0; {range}use fewer \
                 bands or a larger `fft_len`",
                bands.len()
            );
        }
    }
}
