//! The rows of a matrix that are zero but for one run of columns each.

use std::hash::{Hash, Hasher};
use std::ops::Range;

/// The weights of some neighbouring elements, for [`band_sums`](crate::expr::Expr::band_sums).
#[derive(Clone, Debug)]
pub struct Band {
    pub(crate) first: usize,
    pub(crate) weights: Vec<f64>,
}

impl Band {
    /// The weights of the elements from `first` on.
    pub fn new(first: usize, weights: impl IntoIterator<Item = f64>) -> Self {
        Self { first, weights: weights.into_iter().collect() }
    }
}

/// Weighed sums of neighbours in a real line, which take the line's place.
#[derive(Debug)]
pub(crate) struct Bands {
    /// Of the line. Each band lies within it.
    pub len: usize,
    pub bands: Vec<Band>,
}

/// Some bands, all as wide as the widest, and still within the line.
pub(crate) struct PaddedBands<'a> {
    bands: &'a [Band],
    len: usize,
    pub width: usize,
}

impl Bands {
    pub fn evened(&self, which: Range<usize>) -> PaddedBands<'_> {
        let bands = &self.bands[which];
        let width = bands.iter().map(|band| band.weights.len()).fold(1, usize::max);
        PaddedBands { bands, len: self.len, width }
    }

    /// Those of the transposed matrix.
    pub fn transposed(&self) -> Self {
        let mut columns = vec![Band::new(0, []); self.len];
        for (row, Band { first, weights }) in self.bands.iter().enumerate() {
            for (column, &weight) in columns[*first..].iter_mut().zip(weights) {
                if column.weights.is_empty() {
                    column.first = row;
                }
                column.weights.resize(row - column.first, 0.0);
                column.weights.push(weight);
            }
        }
        Self { len: self.bands.len(), bands: columns }
    }

    fn words(&self) -> impl Iterator<Item = u64> {
        let bands = self.bands.iter().flat_map(|Band { first, weights }| {
            [*first as u64, weights.len() as u64]
                .into_iter()
                .chain(weights.iter().map(|it| it.to_bits()))
        });
        [self.len as u64, self.bands.len() as u64].into_iter().chain(bands)
    }
}

impl PartialEq for Bands {
    fn eq(&self, other: &Self) -> bool {
        self.words().eq(other.words())
    }
}

impl Eq for Bands {}

impl Hash for Bands {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.words().for_each(|word| state.write_u64(word));
    }
}

impl PaddedBands<'_> {
    pub fn first(&self, band: usize) -> usize {
        self.bands[band].first.min(self.len - self.width)
    }

    pub fn weight(&self, band: usize, tap: usize) -> f64 {
        let Band { first, weights } = &self.bands[band];
        (self.first(band) + tap)
            .checked_sub(*first)
            .and_then(|at| weights.get(at))
            .map_or(0.0, |it| *it)
    }
}
