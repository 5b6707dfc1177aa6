//! Changes a signal's rate by a direct sum.
//!
//! If the phases are short, a thread takes several outputs of one phase, and loads each tap once. Long ones go to
//! `long_filter`.

use super::history::History;
use super::long_filter;
use super::phases::{Phases, Span};
use super::polyphase_kernel::{MOST_ROWS, MOST_THREADS, PolyphaseKernel, Sizes, UNROLLED_TAPS};
use crate::driver::Stream;
use crate::error::{Result, ensure};
use crate::exec::LaunchConfig;
use crate::kernels::{Catalog, Divisor, Launch, Numbers, THREADS};
use crate::memory::Region;
use crate::raw::Access;

/// The shared memory that a tile's samples may take, which every device has.
const STAGED_BYTES: usize = 32 << 10;

/// Wider tiles leave fewer blocks to take turns with memory.
const LEAST_WIDTH: usize = 128;

/// The most taps that one thread sums by itself, with its samples in shared memory and without.
const MOST_STAGED_TAPS: usize = 256;
const MOST_UNSTAGED_TAPS: usize = 64;

static KERNELS: Catalog<PolyphaseKernel> = Catalog::new();

/// A tile is some rows of outputs, and has a thread for each column.
#[derive(Clone, Copy)]
struct Tile {
    width: usize,
    /// The inputs from one row to the next.
    advance: usize,
    rows: usize,
    /// The bytes of its samples, if they go through shared memory.
    staged_bytes: Option<usize>,
}

impl Tile {
    /// There is none if the phases are too long for one thread.
    fn of(phases: &Phases) -> Option<Self> {
        let width = LEAST_WIDTH.next_multiple_of(phases.up);
        let advance = width / phases.up * phases.down;
        let bytes = |rows: usize| (rows * advance + phases.taps()) * phases.sample_bytes();
        let fits = |rows: &usize| width <= MOST_THREADS && bytes(*rows) <= STAGED_BYTES;
        let staged = (0..=MOST_ROWS.ilog2()).rev().map(|power| 1 << power).find(fits);
        let (rows, most_taps) =
            staged.map_or((MOST_ROWS / 2, MOST_UNSTAGED_TAPS), |rows| (rows, MOST_STAGED_TAPS));
        let tile = Self { width, advance, rows, staged_bytes: staged.map(bytes) };
        (phases.taps() <= most_taps).then_some(tile)
    }

    /// Its taps are an array of `[taps, up]`.
    fn launch(self, stream: &Stream, phases: &Phases, span: Span) -> Result<Launch> {
        let Self { width, advance, rows, staged_bytes } = self;
        let &Phases { format, parts, up, down, .. } = phases;
        let Span { channels, len, count, remembered, shift, turn } = span;
        let (tap_count, long_phases) = (phases.taps(), phases.long_phases());
        let tiles = count.div_ceil(rows * width);
        let (threads, block) = (channels * tiles * width, staged_bytes.map_or(THREADS, |_| width));
        ensure!(
            threads.div_ceil(block) <= stream.context().limits().grid[0],
            "the signal is too long"
        );
        let mut numbers = Numbers::default();
        [width, tiles, up].into_iter().for_each(|divisor| <Divisor>::push(&mut numbers, divisor));
        Sizes {
            threads,
            len,
            count,
            remembered,
            down,
            shift,
            turn,
            advance,
            tap_count,
            long_phases,
        }
        .push(&mut numbers);
        let staged_rest = staged_bytes.map(|_| (tap_count - 1) % UNROLLED_TAPS);
        let variant = PolyphaseKernel { format, parts, rows, staged_rest };
        let kernel = KERNELS.get_with(stream.context(), &variant, || variant.emit())?;
        let config = LaunchConfig::covering([threads, 1, 1], [block, 1, 1]);
        Ok(Launch::new(kernel, config.shared_memory(staged_bytes.unwrap_or(0)), numbers))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Polyphase {
    pub phases: Phases,
    tile: Option<Tile>,
}

impl Polyphase {
    pub fn new(phases: Phases) -> Self {
        Self { phases, tile: Tile::of(&phases) }
    }

    /// The filter's values in the order that [`Self::run`] reads them for this shift, with 0 for padding.
    pub fn arrange(&self, values: &[f64], shift: usize) -> impl ExactSizeIterator<Item = f64> {
        let (Phases { up, down, .. }, taps) = (self.phases, self.phases.taps());
        // Neighbouring threads read neighbouring taps.
        (0..taps * up).map(move |at| {
            let (age, output) =
                if self.tile.is_some() { (at / up, at % up) } else { (at % taps, at / taps) };
            values.get(age * up + (output * down + shift) % up).copied().unwrap_or(0.0)
        })
    }

    /// Fills `output`, taking the input to be 0 before any `history` and after its end.
    #[track_caller]
    pub fn run<S>(
        &self,
        stream: &Stream,
        (history, has_past): (&History<S>, bool),
        [shift, turn]: [usize; 2],
        [taps, input, output]: [Region; 3],
    ) -> Result<()>
    where
        S: bytemuck::Pod,
    {
        let (phases, channels) = (&self.phases, history.channels);
        assert_eq!(size_of::<S>(), phases.sample_bytes());
        assert_eq!(taps.bytes, phases.taps() * phases.up * phases.format.bytes(false));
        assert!(phases.taps() * phases.up < 1 << 31);
        let [len, count] = [input, output].map(|region| region.bytes / size_of::<S>() / channels);
        if count == 0 {
            return Ok(());
        }
        let remembered = if has_past { history.len } else { 0 };
        let span = Span { channels, len, count, remembered, shift, turn };
        let (raw, past) = (&stream.raw, history.samples.slice().region());
        let claims = [
            output.claim(Access::Write, "the output", raw)?,
            input.claim(Access::Read, "the input", raw)?,
            past.claim(Access::Read, "the history", raw)?,
            taps.claim(Access::Read, "the taps", raw)?,
        ];
        let addresses = [output, input, past, taps].map(|it| it.address);
        // SAFETY: all four are claimed. The lengths come from their sizes, and bound every access.
        unsafe {
            match self.tile {
                Some(tile) => {
                    tile.launch(stream, phases, span)?.submit(stream, &claims, &addresses)
                }
                None => long_filter::submit(stream, (phases, span), &claims, addresses),
            }
        }
    }
}
