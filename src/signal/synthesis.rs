//! Divides a sum of windowed frames by its envelope.

use super::envelope::Envelope;
use super::framing::Framing;
use super::kind::SignalKind;
use super::window::windowing;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{InPlace, Map, ViewMut};
use crate::fft::Kind;
use crate::memory::{DeviceSliceMut, Owned};
use std::ops::Range;

pub(super) struct Synthesis<K: Kind> {
    /// Divided by its length, and by the envelope that the middle of a long signal has.
    pub window: Owned<K::Scalar>,
    /// The samples near each end, where the envelope is another, and what corrects them.
    edges: Vec<(Range<usize>, Owned<K::Scalar>)>,
    correct: Map<(K::Signal, K::Scalar), K::Signal>,
    len: usize,
}

impl<K: SignalKind> Synthesis<K> {
    pub fn new(context: &Context, framing: &Framing) -> Result<Self> {
        let (&Framing { len, margin, .. }, envelope) = (framing, Envelope::new(framing));
        envelope.check()?;
        let window = framing.window.iter().enumerate();
        let window =
            window.map(|(place, it)| it / envelope.endless(place) / framing.fft_len() as f64);
        let correction =
            |sample: usize| envelope.endless(sample + margin) / envelope.at(sample + margin);
        let edges = envelope.stretches().into_iter().take(2).filter(|samples| !samples.is_empty());
        let edge = |samples: Range<usize>| {
            Ok((samples.clone(), Owned::rounded(context, samples.map(correction))?))
        };
        Ok(Self {
            window: Owned::rounded(context, window)?,
            edges: edges.map(edge).collect::<Result<_>>()?,
            correct: windowing::<K>(),
            len,
        })
    }

    /// Finishes a sum of frames that had [`Self::window`].
    #[track_caller]
    pub fn correct_ends(
        &self,
        stream: &Stream,
        mut signal: DeviceSliceMut<K::Signal>,
    ) -> Result<()> {
        if signal.is_empty() {
            return Ok(());
        }
        let channels = signal.len() / self.len;
        for (samples, corrections) in &self.edges {
            let edge = signal.slice_mut(samples.start..)?;
            let edge = ViewMut::strided(edge, &[channels, samples.len()], &[self.len, 1])?;
            self.correct.run(stream, (InPlace(0), corrections.slice()), edge)?;
        }
        Ok(())
    }
}
