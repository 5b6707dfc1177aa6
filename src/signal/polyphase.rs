//! The kernel that filters by a direct sum, and may change the rate as it does.
//!
//! Output `m` lies at `m * down + shift` on a grid that is `up` times as fine as the input's. Outputs
//! that are `up` apart meet the same taps, so a thread takes several such, and loads each tap once.

use super::history::History;
use crate::codegen::{
    ComplexValue, Float, Floats, Input, Kernel, Output, Predicate, Ptx, ReadOnly, Value, with_float,
};
use crate::driver::Stream;
use crate::error::{Result, ensure};
use crate::exec::LaunchConfig;
use crate::kernels::{Catalog, Divisor, Launch, Numbers, THREADS};
use crate::memory::Region;
use crate::raw::Access;
use crate::shape::Format;

const OUTPUTS: usize = 8;

static KERNELS: Catalog<Types> = Catalog::new();

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Types {
    pub format: Format,
    /// The scalars in a sample and in a tap.
    pub parts: [usize; 2],
}

/// The taps are an array of `[channels or 1, taps, up]`, whose last index is the output's `m % up`.
#[derive(Clone, Copy)]
pub(super) struct Polyphase {
    pub types: Types,
    pub up: usize,
    pub down: usize,
    pub taps: usize,
    pub has_own_taps: bool,
}

impl Polyphase {
    /// Fills `output`, taking the input to be 0 before any `history` and after its end.
    #[track_caller]
    pub fn run<S>(
        &self,
        stream: &Stream,
        (history, has_past): (&History<S>, bool),
        shift: usize,
        [taps, input, output]: [Region; 3],
    ) -> Result<()>
    where
        S: bytemuck::Pod,
    {
        let (&Self { types, up, down, .. }, channels) = (self, history.channels);
        let [len, count] = [input, output].map(|region| region.bytes / size_of::<S>() / channels);
        let row = self.taps * up;
        let tap_bytes = types.format.bytes(false) * types.parts[1];
        assert_eq!(taps.bytes, if self.has_own_taps { channels } else { 1 } * row * tap_bytes);
        if count == 0 {
            return Ok(());
        }
        // A tile is `OUTPUTS` rows of `width` outputs, and has a thread for each column.
        let width = THREADS.next_multiple_of(up);
        let tiles = count.div_ceil(OUTPUTS * width);
        let threads = channels * tiles * width;
        ensure!(
            threads.div_ceil(THREADS) <= stream.context().limits().grid[0],
            "the signal is too long"
        );
        let mut numbers = Numbers::default();
        [width, tiles, up].into_iter().for_each(|divisor| <Divisor>::push(&mut numbers, divisor));
        numbers.push([threads, len, count, if has_past { history.len } else { 0 }]);
        numbers.push([
            down,
            shift,
            width / up * down,
            self.taps,
            if self.has_own_taps { row } else { 0 },
        ]);
        let kernel = KERNELS.get_with(stream.context(), &types, || {
            Ptx::emit("cuguard_polyphase".into(), |k| with_float!(types.format, write(k, types)))
        })?;
        let (raw, past) = (&stream.raw, history.samples.slice().region());
        let claims = [
            output.claim(Access::Write, "the output", raw)?,
            input.claim(Access::Read, "the input", raw)?,
            past.claim(Access::Read, "the history", raw)?,
            taps.claim(Access::Read, "the taps", raw)?,
        ];
        let launch = Launch::new(kernel, LaunchConfig::for_elements(threads), numbers);
        // SAFETY: all four are claimed. The lengths come from their sizes, and bound every access.
        unsafe { launch.submit(stream, &claims, &[output, input, past, taps].map(|it| it.address)) }
    }
}

/// Reads a complex number as two reals, since a slice need not be aligned for more.
fn load<'k, F: Float>(
    at: Floats<'k, F, Input>,
    parts: usize,
    guard: Predicate<'k>,
) -> Vec<Value<'k, F>> {
    (0..parts).flat_map(|part| at.offset(part as isize).load(1, guard)).collect()
}

fn write<'k, F: Float>(k: Kernel<'k>, Types { format, parts: [parts, tap_parts] }: Types) {
    let output = Floats::<F, Output>::new(k.array(), format);
    let [input, past] = [(); 2].map(|()| Floats::<F, Input>::new(k.array(), format));
    let taps = Floats::<F, ReadOnly>::new(k.array(), format);
    let [width, tiles, up] = [(); 3].map(|()| <Divisor>::read(k));
    let [threads, len, count, remembered, down, shift, advance, tap_count, tap_row] =
        [(); 9].map(|()| k.parameter::<u64>());

    let thread = k.block().cast::<u64>().mul_add(THREADS as u64, k.thread()[0].cast::<u64>());
    k.when(thread.is_below(threads), || {
        let mut channel = thread;
        let (column, tile) = (width.take(&mut channel), tiles.take(&mut channel));
        let first = tile.mul_add(width.len * OUTPUTS as u64, column);
        // Whole periods are taken off first, so that no product can overflow.
        let mut periods = first;
        let phase = up.take(&mut periods);
        let mut newest = phase.mul_add(down, shift);
        up.take(&mut newest);
        let newest = periods.mul_add(down, newest);
        let taps = taps.far_step(channel.mul_add(tap_row, phase), tap_parts);
        let (input, past) = (
            input.far_step(channel * len, parts),
            past.far_step(channel.mul_add(remembered, remembered), parts),
        );

        // Times wrap around below 0, and so do addresses.
        let sum = |is_inside: bool| {
            let zeros = [k.constant(F::of(0.0)); 2 * OUTPUTS];
            let sums =
                k.repeat([k.constant(0), tap_count, k.constant(1)], zeros, |age, mut sums| {
                    let tap = taps.far_step(age * up.len, tap_parts).load(tap_parts, k.always());
                    for (row, sum) in sums.chunks_mut(2).enumerate() {
                        let time = advance.mul_add(row as u64, newest) - age;
                        let is_present = if is_inside { k.always() } else { time.is_below(len) };
                        let mut sample = load(input.far_step(time, parts), parts, is_present);
                        if !is_inside {
                            let earlier = load(
                                past.far_step(time, parts),
                                parts,
                                (time + remembered).is_below(remembered),
                            );
                            sample
                                .iter_mut()
                                .zip(earlier)
                                .for_each(|(own, other)| *own = is_present.select(*own, other));
                        }
                        if let [real] = tap[..] {
                            sum.iter_mut()
                                .zip(sample)
                                .for_each(|(sum, part)| *sum = part.mul_add(real, *sum));
                        } else {
                            let [sample, tap, so_far] =
                                [&sample[..], &tap, sum].map(ComplexValue::from_parts);
                            sum.copy_from_slice(&sample.times_add(tap, so_far).parts());
                        }
                    }
                    sums
                });
            for (row, sum) in sums.chunks(2).enumerate() {
                let index = width.len.mul_add(row as u64, first);
                let place = output.far_step(channel.mul_add(count, index), parts);
                (0..parts).for_each(|part| {
                    place.offset(part as isize).store(&sum[part..=part], index.is_below(count))
                });
            }
        };
        let is_inside = !(newest + 1).is_below(tap_count)
            & advance.mul_add(OUTPUTS as u64 - 1, newest).is_below(len);
        k.when(is_inside, || sum(true));
        k.when(!is_inside, || sum(false));
    });
}
