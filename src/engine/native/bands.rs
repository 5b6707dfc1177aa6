//! Writes the sums of a line's bands. Each of the line's threads takes one band at a time.

use super::stages::{LineElement, ThreadGroup};
use crate::codegen::{Kernel, Pointer, PtxFloat, ReadOnly, Shared, Value};
use crate::graph::Bands;

/// Wider bands take a loop.
const UNROLLED_TAPS: usize = 32;

pub(super) fn sum_bands<'k, F: PtxFloat>(
    k: Kernel<'k>,
    group: &mut ThreadGroup<'k, '_, F>,
    line: &[LineElement<'k, F>],
    bands: &Bands,
) -> Vec<LineElement<'k, F>> {
    let (values, lanes) = (group.share_real_parts(line, bands.len), 16 / size_of::<F>());
    let mut sums = group.spread(bands.bands.len(), 1);
    for sum in &mut sums {
        let count = group.threads().min(bands.bands.len() - sum.offset);
        let round = bands.evened(sum.offset..sum.offset + count);
        let own = group.thread_index.thread.min(count as u32 - 1);
        let firsts = k.table((0..count).map(|band| round.first(band) as u32));
        let values = values.step(firsts.step(own, 1).load(1, k.always())[0], 1);
        // Neighbouring threads load neighbouring vectors of weights.
        let weight = |at: usize| {
            F::of(round.weight(at / lanes % count, at / (lanes * count) * lanes + at % lanes))
        };
        let weights = k.table((0..round.width.next_multiple_of(lanes) * count).map(weight));
        let weights = weights.step(own, lanes as isize);

        type At<'k, F> = (Pointer<'k, F, Shared>, Pointer<'k, F, ReadOnly>);
        let add = |(values, weights): At<'k, F>, taps: usize, sum: Value<'k, F>| {
            let vector =
                |tap: usize| weights.offset((tap * count) as isize).load(lanes, k.always());
            let weights = Vec::from_iter((0..taps).step_by(lanes).flat_map(vector));
            (0..taps).fold(sum, |sum, tap| {
                values.offset(tap as isize).load(1, k.always())[0].mul_add(weights[tap], sum)
            })
        };
        let (looped, mut total) = (round.width / UNROLLED_TAPS * UNROLLED_TAPS, sum.value.re);
        if looped > 0 {
            let range = [0, looped, UNROLLED_TAPS].map(|it| k.constant(it as u64));
            [total] = k.repeat(range, [total], |tap, [total]| {
                [add((values.far_step(tap, 1), weights.far_step(tap, count)), UNROLLED_TAPS, total)]
            });
        }
        let rest = (values.offset(looped as isize), weights.offset((looped * count) as isize));
        sum.value.re = add(rest, round.width - looped, total);
    }
    sums
}
