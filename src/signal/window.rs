//! The usual windows.

use crate::error::{Result, ensure, error};
use crate::expr::{Expr, Map};
use crate::fft::SignalKind;
use crate::graph::bessel;
use std::f64::consts::PI;

/// A window's shape, as `scipy.signal.get_window` has it. Jobs take any `&[f64]` as a window, so
/// your own goes in the same way.
///
/// ```
/// use cuguard::signal::Window;
///
/// assert_eq!(Window::Hann.symmetric(3), [0.0, 1.0, 0.0]);
/// assert_eq!(Window::Hann.periodic(2), [0.0, 1.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Window {
    /// A raised cosine that reaches 0.
    Hann,
    /// A raised cosine that ends at 0.08.
    Hamming,
    /// Three cosines, with lower side lobes and a wider peak.
    Blackman,
    /// Kaiser's window with this β, of at most 700. The side lobes fall as β grows.
    Kaiser(f64),
    /// Flat, with this share of its length in two cosine ramps. It is a rectangle at 0 and a Hann
    /// window at 1.
    Tukey(f64),
}

impl Window {
    /// The values for designing a filter, whose two ends are equal.
    pub fn symmetric(self, len: usize) -> Vec<f64> {
        self.values(len, len.saturating_sub(1))
    }

    /// The values for spectral analysis: those of a symmetric window of one more, without its last.
    pub fn periodic(self, len: usize) -> Vec<f64> {
        self.values(len, len)
    }

    fn values(self, len: usize, span: usize) -> Vec<f64> {
        if len == 1 {
            return vec![1.0];
        }
        // From 0 at either end to 1 in the middle.
        let depths = (0..len).map(|at| 2.0 * at.min(span - at) as f64 / span as f64);
        let cosine = |depth: f64| (PI * depth).cos();
        match self {
            Self::Hann => depths.map(|it| 0.5 - 0.5 * cosine(it)).collect(),
            Self::Hamming => depths.map(|it| 0.54 - 0.46 * cosine(it)).collect(),
            Self::Blackman => {
                depths.map(|it| 0.42 - 0.5 * cosine(it) + 0.08 * cosine(2.0 * it)).collect()
            }
            Self::Kaiser(beta) => {
                let peak = bessel(beta);
                depths.map(|it| bessel(beta * (it * (2.0 - it)).sqrt()) / peak).collect()
            }
            Self::Tukey(share) => {
                let ramp = share.clamp(0.0, 1.0);
                depths
                    .map(|it| if it >= ramp { 1.0 } else { 0.5 - 0.5 * cosine(it / ramp) })
                    .collect()
            }
        }
    }
}

/// Refuses a window or a filter that is empty, or would make every result NaN.
pub(super) fn check_values(name: &str, values: &[f64]) -> Result<()> {
    ensure!(!values.is_empty(), "the {name} has no values");
    let bad = values.iter().position(|value| !value.is_finite());
    bad.map_or(Ok(()), |at| {
        Err(error!(InvalidArgument, "value {at} of the {name} is {}", values[at]))
    })
}

/// Multiplies a sample by a window's value.
pub(super) fn windowing<K: SignalKind>() -> Map<(K::Signal, K::Scalar), K::Signal> {
    Map::new(|sample: Expr<K::Signal>, by: Expr<K::Scalar>| sample.scaled(by))
}

/// Adds pairwise, since a running sum of a long window loses digits.
pub(super) fn sum(values: &[f64]) -> f64 {
    match values.split_at(values.len() / 2) {
        ([], few) => few.iter().sum(),
        (first, second) => sum(first) + sum(second),
    }
}

/// The square root of the sum of the squares, even where those would overflow or vanish.
pub(super) fn norm(window: &[f64]) -> f64 {
    let peak = window.iter().fold(f64::MIN_POSITIVE, |peak, value| peak.max(value.abs()));
    peak * sum(&Vec::from_iter(window.iter().map(|value| (value / peak).powi(2)))).sqrt()
}
