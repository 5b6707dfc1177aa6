//! The kernel of a resampler whose outputs each meet so many taps that threads share them. `long_filter` gives it
//! its numbers.

use crate::codegen::{
    Floats, Input, Kernel, Output, Ptx, PtxFloat, ReadOnly, Value, WARP, with_float,
};
use crate::kernels::{Divisor, Index, THREADS, Variant, named_numbers};
use crate::shape::Format;

/// The taps that a thread has on their way from memory at once.
const LOADED_AT_ONCE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct LongFilterKernel {
    pub format: Format,
    /// The scalars in a sample.
    pub parts: usize,
    /// The threads that share a sum, which are a power of two. They take its taps in turn.
    pub lanes: usize,
    /// If not, every tap is 1.
    pub has_taps: bool,
}

impl LongFilterKernel {
    pub fn block(self) -> usize {
        self.lanes.max(THREADS)
    }

    /// Enough for the sum of each warp.
    pub fn shared_bytes(self) -> usize {
        self.block() / WARP * self.parts * self.format.bytes(false)
    }
}

impl Variant for LongFilterKernel {
    fn emit(self) -> Ptx {
        Ptx::emit("cuguard_long_filter".into(), |k| with_float!(self.format, write(k, self)))
    }
}

named_numbers! {
    pub(super) struct Sizes {
        /// One for each piece of each output.
        sums,
        /// The inputs of each channel.
        len,
        /// The samples of the history that come before the input.
        remembered,
        down,
        shift,
        turn,
        tap_count,
        /// How many phases have the last tap.
        long_phases,
        /// The taps of each piece but the last.
        piece_len,
    }
}

fn write<'k, F: PtxFloat>(k: Kernel<'k>, variant: LongFilterKernel) {
    let LongFilterKernel { format, parts, lanes, has_taps } = variant;
    k.bound_launches(variant.block(), 1);
    let output = Floats::<F, Output>::new(k.array(), format);
    let [input, past] = [(); 2].map(|()| Floats::<F, Input>::new(k.array(), format));
    let taps = has_taps.then(|| Floats::<F, ReadOnly>::new(k.array(), format));
    let [pieces, count, up] = [(); 3].map(|()| <Divisor>::read(k));
    let Sizes { sums, len, remembered, down, shift, turn, tap_count, long_phases, piece_len } =
        Sizes::read(|| k.parameter::<u64>());

    let (thread, sums_in_block) = (k.thread()[0], (variant.block() / lanes) as u64);
    let (lane, group) = (thread % lanes as u32, thread / lanes as u32);
    let place = k.block().cast::<u64>().mul_add(sums_in_block, group.cast::<u64>());
    let mut channel = place.min(sums - 1);
    let (piece, index) = (pieces.take(&mut channel), count.take(&mut channel));
    let mut newest = index.mul_add(down, shift);
    let own_taps = up.take(&mut newest).is_below(long_phases).select(tap_count, tap_count - 1);
    let (first, end) = (piece * piece_len, piece.mul_add(piece_len, piece_len).min(own_taps));
    let taps = taps.map(|taps| taps.far_step(up.take(&mut (index + turn)) * tap_count, 1));

    // A tap's age alone decides its lane, so the order of a sum does not depend on where a chunk starts.
    let add = |totals: [Value<'k, F>; 2], samples: Floats<'k, F, Input>, ages: [Index<'k>; 2]| {
        // The taps' indices are below 2^31.
        let [from, to] = ages.map(|age| age.max(first).min(end).cast::<u32>());
        let start = from + (lane - from) % lanes as u32;
        // This address may lie outside the array, but those of these ages do not.
        let samples = samples.far_step(newest, parts);
        k.repeat([start, to, k.constant((LOADED_AT_ONCE * lanes) as u32)], totals, |age, totals| {
            let (samples, left) = (samples.step(age, -(parts as isize)), to - age);
            let taps = taps.map(|taps| taps.step(age, 1));
            let loaded = (0..LOADED_AT_ONCE).map(|turn| (turn * lanes) as isize).map(|older| {
                let exists = k.constant(older as u32).is_below(left);
                let tap = taps.map(|taps| taps.offset(older).load(1, exists)[0]);
                // A slice need not be aligned for a whole sample.
                let sample = samples.offset(-older * parts as isize);
                let part = |part: isize| sample.offset(part).load(1, exists)[0];
                (tap, Vec::from_iter((0..parts as isize).map(part)))
            });
            Vec::from_iter(loaded).into_iter().fold(totals, |mut totals, (tap, sample)| {
                for (total, part) in totals.iter_mut().zip(sample) {
                    *total = tap.map_or_else(|| part + *total, |tap| part.mul_add(tap, *total));
                }
                totals
            })
        })
    };
    let (present, zeros) = (newest + 1, [k.constant(F::of(0.0)); 2]);
    let totals =
        add(zeros, input.far_step(channel * len, parts), [present.max(len) - len, present]);
    let past = past.far_step(channel.mul_add(remembered, remembered), parts);
    let totals = add(totals, past, [present, present + remembered]);

    let totals = sum_over_lanes(k, &totals[..parts], lanes);
    let (output, writes) = (output.far_step(place, parts), place.is_below(sums) & lane.equals(0));
    for (part, total) in totals.into_iter().enumerate() {
        output.offset(part as isize).store(&[total], writes);
    }
}

/// The sums over each group of `lanes` neighbouring threads. The whole block must get here.
fn sum_over_lanes<'k, F: PtxFloat>(
    k: Kernel<'k>,
    values: &[Value<'k, F>],
    lanes: usize,
) -> Vec<Value<'k, F>> {
    let shuffled = |values: &[Value<'k, F>], lanes: usize| {
        let steps = |&value| {
            (0..lanes.ilog2()).fold(value, |sum: Value<F>, bit| sum + sum.shuffle_xor(1 << bit))
        };
        Vec::from_iter(values.iter().map(steps))
    };
    let of_warp = shuffled(values, lanes.min(WARP));
    if lanes <= WARP {
        return of_warp;
    }
    let (thread, warps) = (k.thread()[0], (lanes / WARP) as u32);
    let slot = |warp| k.shared::<F>().step(warp, values.len() as isize);
    slot(thread / WARP as u32).store(&of_warp, (thread % WARP as u32).equals(0));
    k.barrier();
    let other = slot((thread / lanes as u32).mul_add(warps, thread % warps));
    shuffled(&other.load(values.len(), k.always()), warps as usize)
}
