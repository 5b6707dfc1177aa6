//! Divides a sum of windowed frames by its envelope.

use super::envelope::Envelope;
use super::framing::Framing;
use super::window::windowing;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{InPlace, Map, View, ViewMut};
use crate::fft::{Kind, SignalKind};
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

impl<K: SignalKind> Synthesis<K> {
    /// The framing is one that has an inverse.
    pub fn new(context: &Context, framing: &Framing) -> Result<Self> {
        let (&Framing { len, margin, .. }, envelope) = (framing, Envelope::new(framing));
        let window = framing.window.iter().enumerate();
        let window =
            window.map(|(place, it)| it / envelope.endless(place) / framing.fft_len() as f64);
        let correction =
            |sample: usize| envelope.endless(sample + margin) / envelope.at(sample + margin);
        let edges = Edges::of(&envelope);
        Ok(Self {
            window: window.collect(),
            edges,
            corrections: Owned::rounded(context, edges.samples().map(correction))?,
            correct: windowing::<K>(),
            len,
        })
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
