//! Goes through many frames a block at a time, so that their spectra take little memory.

/// A block's spectra stay in the second-level cache of a large GPU.
pub(super) const BLOCK_BYTES: usize = 16 << 20;

/// Every block has one shape, so that one kernel serves all.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blocks {
    /// The channels and the frames of the whole, and of a block.
    whole: [usize; 2],
    pub shape: [usize; 2],
}

/// The last block along an axis moves back to fit, and so repeats some of the one before.
#[derive(Clone, Copy)]
pub(super) struct SignalBlock {
    /// Its first channel and frame.
    pub start: [usize; 2],
    /// How many of its frames another block has had.
    pub repeated: usize,
}

impl Blocks {
    pub fn new(whole @ [channels, frames]: [usize; 2], frame_bytes: usize) -> Self {
        let share = |count: usize, most: usize| count.div_ceil(count.div_ceil(most.max(1)).max(1));
        let own_frames = share(frames, BLOCK_BYTES / frame_bytes);
        Self { whole, shape: [share(channels, BLOCK_BYTES / frame_bytes / own_frames), own_frames] }
    }

    pub fn iter(self) -> impl Iterator<Item = SignalBlock> {
        let starts = move |axis: usize| (0..self.whole[axis]).step_by(self.shape[axis].max(1));
        let fitted =
            move |axis: usize, start: usize| start.min(self.whole[axis] - self.shape[axis]);
        starts(0).flat_map(move |channel| {
            starts(1).map(move |frame| SignalBlock {
                start: [fitted(0, channel), fitted(1, frame)],
                repeated: frame - fitted(1, frame),
            })
        })
    }
}

/// Whether the spectra of all these frames take no more than a block. A job then needs no trial to show that it can
/// do them at once.
pub(super) fn fit_one_block<T>([channels, frames]: [usize; 2], fft_len: usize) -> bool {
    [channels, frames, fft_len].into_iter().fold(2 * size_of::<T>(), usize::saturating_mul)
        <= BLOCK_BYTES
}
