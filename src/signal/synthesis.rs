//! Divides a sum of windowed frames by its envelope.

use super::envelope::Envelope;
use super::framing::Framing;
use super::transforms::rounded;
use super::window::windowing;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{Expr, InPlace, Map, View, ViewMut};
use crate::fft::{Bin, Kind, SignalKind};
use crate::job::Boundary;
use crate::memory::{DeviceSliceMut, Owned};
use std::sync::Arc;

pub(super) struct Synthesis<K: Kind> {
    /// Divided by its length, and by the envelope that the middle of a long signal has.
    pub window: Arc<[f64]>,
    edges: Edges,
    /// One for each sample of the edges.
    corrections: Owned<K::Scalar>,
    correct: Map<(K::Signal, K::Scalar), K::Signal>,
    len: usize,
}

/// The samples near the ends, where the envelope is another. Both edges are as wide as the wider, so
/// that one launch corrects them, and edges that would overlap are one.
#[derive(Clone, Copy)]
struct Edges {
    count: usize,
    width: usize,
    distance: usize,
}

impl Edges {
    fn of(envelope: &Envelope) -> Self {
        let [head, tail, _] = envelope.stretches();
        match head.len().max(tail.len()) {
            width if 2 * width < tail.end => Self { count: 2, width, distance: tail.end - width },
            _ => Self { count: 1, width: tail.end, distance: tail.end },
        }
    }

    fn samples(self) -> impl Iterator<Item = usize> {
        (0..self.count).flat_map(move |edge| (edge * self.distance..).take(self.width))
    }
}

/// The window for the frames of an inverse, and what is left to correct at each sample of the edges.
fn weights(framing: &Framing) -> (Arc<[f64]>, Edges, Vec<f64>) {
    let (margin, envelope) = (framing.margin, Envelope::new(framing));
    let window = framing.window.iter().enumerate();
    let window = window.map(|(place, it)| it / envelope.endless(place) / framing.fft_len() as f64);
    let correction =
        |sample: usize| envelope.endless(sample + margin) / envelope.at(sample + margin);
    let edges = Edges::of(&envelope);
    (window.collect(), edges, edges.samples().map(correction).collect())
}

/// The whole inverse, in a job. The framing is one that has an inverse.
pub(super) fn synthesised<K: SignalKind>(
    framing: &Framing,
    spectra: Expr<Bin<K>>,
) -> Expr<K::Signal> {
    let (window, Edges { width, distance, .. }, corrections) = weights(framing);
    let edge = |(at, corrections): (usize, &[f64])| {
        let excess = rounded::<K::Scalar>(&Vec::from_iter(corrections.iter().map(|it| it - 1.0)));
        excess.pad(0, at * distance, framing.len - at * distance - width, Boundary::Zero)
    };
    let gains = corrections
        .chunks(width.max(1))
        .enumerate()
        .map(edge)
        .fold(Expr::literal(1.0), |sum, it| sum + it);
    framing.overlapped::<K>(spectra, &window).scale(gains)
}

impl<K: SignalKind> Synthesis<K> {
    /// The framing is one that has an inverse.
    pub fn new(context: &Context, framing: &Framing) -> Result<Self> {
        let (window, edges, corrections) = weights(framing);
        let corrections = Owned::rounded(context, corrections)?;
        Ok(Self { window, edges, corrections, correct: windowing::<K>(), len: framing.len })
    }

    /// Finishes a sum of frames that had [`Self::window`].
    #[track_caller]
    pub fn correct_ends(&self, stream: &Stream, signal: DeviceSliceMut<K::Signal>) -> Result<()> {
        let (Edges { count, width, distance }, len) = (self.edges, self.len);
        if signal.is_empty() {
            return Ok(());
        }
        let shape = [signal.len() / len, count, width];
        let edges = ViewMut::strided(signal, &shape, &[len, distance, 1])?;
        let corrections = View::new(self.corrections.slice(), &[count, width])?;
        self.correct.run(stream, (InPlace(0), corrections), edges)
    }
}
