//! The kernel of a resampler. `polyphase` gives it its numbers.

use crate::codegen::{
    Floats, Input, Kernel, Output, Predicate, Ptx, PtxFloat, ReadOnly, Value, with_float,
};
use crate::kernels::{Divisor, named_numbers};
use crate::shape::Format;

pub(super) const MOST_ROWS: usize = 16;
pub(super) const MOST_THREADS: usize = 1024;
/// In one round of a loop, so that their samples lie at constant distances.
pub(super) const UNROLLED_TAPS: usize = 8;
/// The samples that a thread has on their way to shared memory at once.
const STAGED_AT_ONCE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct PolyphaseKernel {
    pub format: Format,
    /// The scalars in a sample.
    pub parts: usize,
    /// The outputs of each thread.
    pub rows: usize,
    /// If a block is a tile, whose samples it first brings to shared memory: the taps that are left
    /// after whole rounds, apart from the last.
    pub staged_rest: Option<usize>,
}

impl PolyphaseKernel {
    pub fn emit(self) -> Ptx {
        Ptx::emit("cuguard_polyphase".into(), |k| with_float!(self.format, write(k, self)))
    }
}

named_numbers! {
    pub(super) struct Sizes {
        threads,
        /// The inputs of each channel.
        len,
        /// The outputs of each channel.
        count,
        /// The samples of the history that come before the input.
        remembered,
        down,
        shift,
        turn,
        /// The inputs from one row of a tile to the next.
        advance,
        tap_count,
        /// How many phases have the last tap.
        long_phases,
    }
}

type Parts<'k, F> = Vec<Value<'k, F>>;
/// The two parts of each of a thread's outputs.
type RowSums<'k, F> = [Value<'k, F>; 2 * MOST_ROWS];

/// Adds a tap times each row's sample, where the tap `exists`. Padding would spread a NaN.
fn add<'k, F: PtxFloat>(
    mut sums: RowSums<'k, F>,
    (tap, exists): (Value<'k, F>, Predicate<'k>),
    samples: impl Iterator<Item = Parts<'k, F>>,
) -> RowSums<'k, F> {
    for (sum, sample) in sums.chunks_mut(2).zip(samples) {
        for (sum, part) in sum.iter_mut().zip(sample) {
            *sum = exists.select(part.mul_add(tap, *sum), *sum);
        }
    }
    sums
}

fn write<'k, F: PtxFloat>(
    k: Kernel<'k>,
    PolyphaseKernel { format, parts, rows, staged_rest }: PolyphaseKernel,
) {
    k.bound_launches(MOST_THREADS, 1);
    let output = Floats::<F, Output>::new(k.array(), format);
    let [input, past] = [(); 2].map(|()| Floats::<F, Input>::new(k.array(), format));
    let taps = Floats::<F, ReadOnly>::new(k.array(), format);
    let [width, tiles, up] = [(); 3].map(|()| <Divisor>::read(k));
    let Sizes {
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
    } = Sizes::read(|| k.parameter::<u64>());

    let thread = k
        .block()
        .cast::<u64>()
        .mul_add(k.block_size()[0].cast::<u64>(), k.thread()[0].cast::<u64>());
    let mut channel = thread.min(threads - 1);
    let (column, tile) = (width.take(&mut channel), tiles.take(&mut channel));
    let (mut own, mut earliest) = (column.mul_add(down, shift), shift);
    let has_last_tap = up.take(&mut own).is_below(long_phases);
    up.take(&mut earliest);
    let (start, phase) = (tile * (advance * rows as u64), up.take(&mut (column + turn)));
    let taps = taps.far_step(phase, 1);
    // The taps' indices are below 2^31.
    let tap = |age: Value<'k, u32>| taps.step(age * up.len.cast::<u32>(), 1).load(1, k.always())[0];
    let input = input.far_step(channel * len, parts);
    let past = past.far_step(channel.mul_add(remembered, remembered), parts);
    // Times wrap around below 0, and so do addresses. A slice need not be aligned for a whole sample.
    let sample = |time: Value<'k, u64>| {
        let (is_present, is_past) = (time.is_below(len), (time + remembered).is_below(remembered));
        Vec::from_iter((0..parts as isize).map(|part| {
            let load = |array: Floats<'k, F, Input>, guard| {
                array.far_step(time, parts).offset(part).load(1, guard)[0]
            };
            is_present.select(load(input, is_present), load(past, is_past))
        }))
    };

    let (zeros, zero) = ([k.constant(F::of(0.0)); 2 * MOST_ROWS], k.constant(0));
    let sums = if let Some(rest) = staged_rest {
        let (shared, span) = (k.shared::<F>(), advance.mul_add(rows as u64, tap_count));
        let oldest = start + earliest + 1 - tap_count;
        k.for_each([column, span, width.len * STAGED_AT_ONCE as u64], |first| {
            let places = (0..STAGED_AT_ONCE as u64).map(|it| width.len.mul_add(it, first));
            for (place, sample) in
                Vec::from_iter(places.map(|place| (place, sample(oldest + place))))
            {
                shared.far_step(place, parts).store(&sample, place.is_below(span));
            }
        });
        k.barrier();
        let newest = shared.far_step(own - earliest + tap_count - 1, parts);
        let add_taps = |sums, age: Value<'k, u64>, count: usize, ends: bool| {
            let first = newest.step(age.cast(), -(parts as isize));
            let rows = Vec::from_iter((0..rows).map(|row| first.far_step(advance, row * parts)));
            (0..count).fold(sums, |sums, older| {
                let samples = rows
                    .iter()
                    .map(|row| row.offset(-((older * parts) as isize)).load(parts, k.always()));
                let exists = if ends && older + 1 == count { has_last_tap } else { k.always() };
                add(sums, (tap(age.cast::<u32>() + older as u32), exists), samples)
            })
        };
        let rounds @ [_, whole, _] =
            [zero, tap_count - (rest + 1) as u64, k.constant(UNROLLED_TAPS as u64)];
        add_taps(
            k.repeat(rounds, zeros, |age, sums| add_taps(sums, age, UNROLLED_TAPS, false)),
            whole,
            rest + 1,
            true,
        )
    } else {
        k.repeat([zero, tap_count, k.constant(1)], zeros, |age, sums| {
            let time = |row: usize| advance.mul_add(row as u64, start + own - age);
            let exists = (age + 1).is_below(tap_count) | has_last_tap;
            add(sums, (tap(age.cast()), exists), (0..rows).map(|row| sample(time(row))))
        })
    };

    let first = tile.mul_add(width.len * rows as u64, column);
    k.when(thread.is_below(threads) & first.is_below(count), || {
        let output = output.far_step(channel.mul_add(count, first), parts);
        let left = (count - first).min(u64::from(u32::MAX)).cast::<u32>();
        for (row, sum) in sums.chunks(2).take(rows).enumerate() {
            let later = width.len.cast::<u32>() * row as u32;
            let place = output.step(later, parts as isize);
            (0..parts).for_each(|part| {
                place.offset(part as isize).store(&sum[part..=part], later.is_below(left))
            });
        }
    });
}
