//! The names by which a recipe knows memory.

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum Buffer {
    Input,
    Output,
    /// At this byte of the work area's part that cuFFT does not use.
    Scratch(usize),
    /// At this byte of the memory that each run takes from the pool.
    Pooled(usize),
    /// A convolution's frequency response, in the order that its engine reads.
    Response,
    /// A convolution's kernel, as the user gave it.
    Taps,
    Table(Table),
    /// The job's word that says whether samples have been [screened](crate::engine::kernels::screen) out.
    Flag,
    /// This word of a call with closures: an array's address, or a part of a scalar.
    Operand(usize),
    /// The shared memory of a pass's block.
    Shared,
    /// Where a pass would have an array, a closure makes or takes the elements.
    Nowhere,
}

/// Complex constants that are made when a job is planned.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum Table {
    /// `exp(-πi j² / len)`.
    Chirp { len: usize },
    /// The response that convolves with the chirp's conjugate, on a circle of `padded` points.
    ChirpSpectrum { len: usize, padded: usize },
    /// The response of Rader's convolution for this prime length.
    RaderSpectrum { len: usize },
}

/// Hands out parts of a recipe's pooled memory, as a stack does.
#[derive(Default)]
pub(crate) struct Arena {
    used: usize,
    /// The size that the block needs.
    pub bytes: usize,
}

impl Arena {
    pub const ALIGNMENT: usize = 256;

    pub fn take(&mut self, bytes: usize) -> Buffer {
        // Sizes that saturate are refused when they are allocated.
        let start = self.used.checked_next_multiple_of(Self::ALIGNMENT).unwrap_or(usize::MAX);
        self.used = start.saturating_add(bytes);
        self.bytes = self.bytes.max(self.used);
        Buffer::Pooled(start)
    }

    pub fn mark(&self) -> usize {
        self.used
    }

    /// Gives back what was taken since the mark.
    pub fn release_to(&mut self, mark: usize) {
        self.used = mark;
    }
}
