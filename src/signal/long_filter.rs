//! Sums a resampler's outputs when each meets many taps.
//!
//! Such a filter usually has few outputs, so each is shared among some lanes, and the longest among several blocks.
//! How depends on the filter alone. So a signal of any length takes the same kernels, and adds in the same order.

use super::long_filter_kernel::{LongFilterKernel, Sizes};
use super::phases::{Phases, Span};
use crate::driver::Stream;
use crate::error::{Result, ensure};
use crate::exec::LaunchConfig;
use crate::kernels::{Catalog, Divisor, Launch, Numbers};
use crate::raw::{Access, Claim};

/// With fewer, finding an output's place and adding up its lanes would take longer than its taps.
const TAPS_PER_LANE: usize = 32;
/// Fewer would use only a part of what memory delivers.
const LEAST_LANES: usize = 8;
const MOST_LANES: usize = 1024;
/// An output with more taps is worth a second launch, which adds up the pieces that blocks have summed.
const LONGEST_WHOLE: usize = 1 << 17;
/// About one for each multiprocessor of a large GPU.
const MOST_PIECES: usize = 128;

static KERNELS: Catalog<LongFilterKernel> = Catalog::new();

/// Fills the output. The taps are an array of `[up, taps]`.
///
/// # Safety
/// The arrays must be among the `claims`, and have the sizes that `phases` and `span` give them.
#[track_caller]
pub(super) unsafe fn submit(
    stream: &Stream,
    (phases, span): (&Phases, Span),
    claims: &[Claim],
    addresses @ [output, input, past, taps]: [u64; 4],
) -> Result<()> {
    let pieces = phases.taps().div_ceil(LONGEST_WHOLE).min(MOST_PIECES);
    let products = launch(stream, (phases, span), pieces, true)?;
    if pieces == 1 {
        // SAFETY: passed on to the caller.
        return unsafe { products.submit(stream, claims, &addresses) };
    }

    // Adding up each output's pieces is a decimation too, whose taps are all 1.
    let ones = Phases { up: 1, down: pieces, len: pieces, ..*phases };
    let span = Span { len: span.count * pieces, remembered: 0, shift: pieces - 1, ..span };
    let totals = launch(stream, (&ones, span), 1, false)?;
    let partial = stream.allocate(span.channels * span.len * phases.sample_bytes())?;
    let claims = [claims, &[Claim::new(&partial.resource, Access::Write)]].concat();
    let launches = [
        (products, [partial.address, input, past, taps]),
        (totals, [output, partial.address, 0, 0]),
    ];
    // SAFETY: the partial sums are claimed, have room for each piece, and are all that the second launch reads. The
    // rest is passed on to the caller.
    unsafe { Launch::submit_all(&launches, stream, &claims) }
}

/// It writes a sum for each of the `pieces` of each output.
fn launch(
    stream: &Stream,
    (phases, span): (&Phases, Span),
    pieces: usize,
    has_taps: bool,
) -> Result<Launch> {
    let &Phases { format, parts, up, down, .. } = phases;
    let Span { channels, len, count, remembered, shift, turn } = span;
    let (tap_count, long_phases) = (phases.taps(), phases.long_phases());
    let (piece_len, sums) = (tap_count.div_ceil(pieces), channels * count * pieces);
    let lanes = (piece_len / TAPS_PER_LANE).next_power_of_two().clamp(LEAST_LANES, MOST_LANES);
    let variant = LongFilterKernel { format, parts, lanes, has_taps };
    let blocks = sums.div_ceil(variant.block() / lanes);
    ensure!(blocks <= stream.context().limits().grid[0], "the signal is too long");
    let mut numbers = Numbers::default();
    [pieces, count, up].into_iter().for_each(|divisor| <Divisor>::push(&mut numbers, divisor));
    Sizes { sums, len, remembered, down, shift, turn, tap_count, long_phases, piece_len }
        .push(&mut numbers);
    let config = LaunchConfig::new([blocks, 1, 1], [variant.block(), 1, 1]);
    let kernel = KERNELS.get(stream.context(), variant)?;
    Ok(Launch::new(kernel, config.shared_memory(variant.shared_bytes()), numbers))
}
