//! What an inverse short-time transform divides by. It is all on the host.

use super::framing::Framing;
use crate::error::{Result, ensure};
use std::ops::Range;

/// PyTorch refuses a sum of squared windows below this, for a window that peaks at 1.
const LEAST_ENVELOPE: f64 = 1e-11;

/// The sum of the squared windows over each sample.
pub(super) struct Envelope<'a> {
    framing: &'a Framing,
    /// For each place in a frame, the sum over it and those a multiple of the hop before, and after.
    sums: [Vec<f64>; 2],
}

impl<'a> Envelope<'a> {
    pub fn new(framing: &'a Framing) -> Self {
        let running = |mut squares: Vec<f64>| {
            (framing.hop..squares.len()).for_each(|at| squares[at] += squares[at - framing.hop]);
            squares
        };
        let squares = || framing.window.iter().map(|value| value * value);
        let after = running(squares().rev().collect()).into_iter().rev().collect();
        Self { framing, sums: [running(squares().collect()), after] }
    }

    /// With frames on and on to either side. It is 1 where there would be none.
    pub fn endless(&self, place: usize) -> f64 {
        self.sums[1].get(place % self.framing.hop).copied().filter(|&sum| sum > 0.0).unwrap_or(1.0)
    }

    /// `time` counts from the start of the first frame.
    pub fn at(&self, time: usize) -> f64 {
        let Framing { window, hop, frames, .. } = self.framing;
        let in_last = time - (time / hop).min(frames - 1) * hop;
        match (time < window.len(), in_last < *hop) {
            (false, _) => self.sums[1].get(in_last).copied().unwrap_or(0.0),
            (true, true) => self.sums[0][time],
            (true, false) => {
                // Taking away the smaller part loses the fewest digits.
                let before = self.sums[0][in_last - hop];
                match self.sums[1].get(time + hop).copied().unwrap_or(0.0) {
                    after if after < before => self.sums[1][in_last] - after,
                    _ => self.sums[0][time] - before,
                }
            }
        }
    }

    /// The samples near the two ends, and a period of those between.
    pub fn stretches(&self) -> [Range<usize>; 3] {
        let Framing { hop, margin, frames, len, .. } = *self.framing;
        let fft_len = self.framing.fft_len();
        let end = ((frames - 1) * hop + fft_len - margin).min(len);
        let head = (fft_len - margin).min(end);
        let tail = (frames * hop).saturating_sub(margin).clamp(head, end);
        [0..head, tail..end, head..tail.min(head + hop.min(fft_len + 1))]
    }

    pub fn check(&self) -> Result<()> {
        let Framing { window, hop, margin, .. } = self.framing;
        let least = LEAST_ENVELOPE * window.iter().fold(0.0, |most, it| f64::max(most, it * it));
        let [head, tail, middle] = self.stretches();
        for sample in middle.chain(head).chain(tail) {
            let is_covered =
                self.sums[1].get((sample + margin) % hop).is_some_and(|&sum| sum > least);
            ensure!(
                self.at(sample + margin) > least,
                "no window covers sample {sample}, so the transform has no inverse; {}",
                match is_covered {
                    true => "centre the frames, or use a window that is not 0 at its ends".into(),
                    false => format!("make the hop of {hop} smaller, or the window longer"),
                }
            );
        }
        Ok(())
    }
}
