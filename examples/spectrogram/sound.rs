//! Mono samples, from a WAV file or made up.

use crate::common::Result;
use hound::{SampleFormat, WavReader};
use std::f64::consts::TAU;
use std::path::Path;

/// Float files may go beyond ±1, but this is far past any scale in use, and its power fits an `f32`.
const LOUDEST: f32 = 1e15;

pub struct Sound {
    pub samples: Vec<f32>,
    pub rate: f64,
}

impl Sound {
    /// Averages the file's channels. It must have `least` samples in each.
    pub fn read(path: &Path, least: usize) -> Result<Self> {
        let bytes = std::fs::read(path)?;
        if bytes.is_empty() {
            return Err("the file is empty".into());
        }
        let reader = WavReader::new(&bytes[..])
            .map_err(|error| format!("it is not a PCM or float WAV file ({error})"))?;
        let spec = reader.spec();
        let full_scale = 2f32.powi(i32::from(spec.bits_per_sample) - 1);
        let interleaved: hound::Result<Vec<f32>> = match spec.sample_format {
            SampleFormat::Float => reader.into_samples().collect(),
            SampleFormat::Int => {
                reader.into_samples::<i32>().map(|sample| Ok(sample? as f32 / full_scale)).collect()
            }
        };
        let interleaved = interleaved.map_err(|error| match error {
            hound::Error::IoError(_) => "it is truncated: its header promises more samples".into(),
            other => format!("its samples cannot be decoded ({other})"),
        })?;
        let samples: Vec<_> = interleaved
            .chunks(spec.channels.into())
            .map(|moment| moment.iter().sum::<f32>() / moment.len() as f32)
            .collect();
        if samples.len() < least {
            return Err(format!(
                "it is too short: {} samples, and a frame needs {least}",
                samples.len()
            )
            .into());
        }
        if !samples.iter().all(|sample| sample.abs() < LOUDEST) {
            return Err("it has samples that are huge or not numbers".into());
        }
        Ok(Self { samples, rate: spec.sample_rate.into() })
    }

    /// Four seconds of steady tones at 440, 1320 and 3000 Hz, crossed by a sweep and a warble.
    pub fn synthetic() -> Self {
        let rate = 16_000.0;
        let at = |t: f64| {
            let levels_and_cycles = [
                (0.4, 440.0 * t),
                (0.2, 1320.0 * t),
                (0.1, 3000.0 * t),
                (0.1, 200.0 * t + 900.0 * t * t),
                (0.05, 5500.0 * t + 120.0 * (TAU * t).sin()),
            ];
            levels_and_cycles
                .iter()
                .map(|(level, cycles)| level * (TAU * cycles).sin())
                .sum::<f64>()
        };
        Self { samples: (0..64_000).map(|i| at(f64::from(i) / rate) as f32).collect(), rate }
    }
}
