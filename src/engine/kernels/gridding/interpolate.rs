//! Sums the cells around each point, for each grid of a batch. The cache holds what neighbouring points share.
//!
//! A point with few taps has one thread. Any other has a *team*, with a lane for each tap along the last axis, so that
//! an access takes whole rows and not scattered cells.

use super::footprint::{Axis, Point, horner, weights};
use super::work::GridWork;
use crate::codegen::{Kernel, Output, Pointer, Ptx, PtxFloat, ReadOnly, Value, with_float};
use crate::driver::Context;
use crate::error::Result;
use crate::graph::Stencil;
use crate::kernels::{Catalog, Launch, Numbers, THREADS, Variant, named_numbers};

/// From this many taps along each of three axes on, a point has a team. In two, its weights would cost more than it saves.
const WIDTH_FOR_A_TEAM: usize = 4;
/// A block of teams is about as large as a bin, so that the cache has to hold few tiles.
const THREADS_OF_TEAMS: usize = 512;
/// The points that a team takes in turn.
const ROUNDS_OF_A_TEAM: usize = 4;
/// With no more weights than this along an axis, 64 registers do.
const LIGHT_ROW_BYTES: usize = 28;
/// With fewer threads than this, the batch is shared out too.
const ENOUGH_THREADS: usize = 1 << 19;

static KERNELS: Catalog<Interpolate> = Catalog::new();

#[derive(Clone, Copy, PartialEq)]
struct Interpolate {
    stencil: Stencil,
    /// Those of a value, and those that one access takes.
    parts: usize,
    lanes: usize,
}

named_numbers! {
    struct Sizes {
        count,
        cells,
        /// Those that take all the points once.
        blocks,
        batch,
        shares,
    }
}

/// The lanes of a team, the threads of a block, and its rounds.
fn layout_of(Stencil { rank, window, .. }: Stencil) -> [usize; 3] {
    match rank == 3 && window.width >= WIDTH_FOR_A_TEAM {
        true => [window.width.next_power_of_two(), THREADS_OF_TEAMS, ROUNDS_OF_A_TEAM],
        false => [1, THREADS, 1],
    }
}

pub(super) fn prepare(work: &GridWork, context: &Context) -> Result<Launch> {
    let &GridWork { ref grid, count, batch, .. } = work;
    let [team, threads, rounds] = layout_of(grid.stencil);
    let (blocks, mut numbers) = (count.div_ceil(threads / team * rounds), Numbers::default());
    let shares = ENOUGH_THREADS.div_ceil(blocks * threads).min(batch);
    Sizes { count, cells: grid.cells(), blocks, batch, shares }.push(&mut numbers);
    Axis::push_all(&mut numbers, grid);
    let variant =
        Interpolate { stencil: grid.stencil, parts: work.element.parts(), lanes: work.lanes() };
    Ok(Launch::new(
        KERNELS.get(context, variant)?,
        work.config(context, blocks * shares, threads)?,
        numbers,
    ))
}

impl Variant for Interpolate {
    fn emit(self) -> Ptx {
        Ptx::emit("cuguard_interpolate".into(), |k| {
            with_float!(self.stencil.format, write(k, self))
        })
    }
}

/// The cells from the start of an axis to each of a point's taps, and their weights.
type Taps<'k, F> = Vec<(Value<'k, u32>, Value<'k, F>)>;

impl Interpolate {
    fn sum<'k, F: PtxFloat>(
        self,
        k: Kernel<'k>,
        start: Pointer<'k, F, ReadOnly>,
        axes: &[Taps<'k, F>],
    ) -> Vec<Value<'k, F>> {
        let Some((taps, inner)) = axes.split_first() else {
            let accesses = (0..self.parts).step_by(self.lanes);
            return accesses
                .flat_map(|at| start.offset(at as isize).load(self.lanes, k.always()))
                .collect();
        };
        taps.iter().fold(Vec::new(), |sums, &(offset, weight)| {
            let terms =
                self.sum(k, start.step(offset, self.parts as isize), inner).into_iter().enumerate();
            terms
                .map(|(part, it)| {
                    sums.get(part).map_or_else(|| it * weight, |&sum| it.mul_add(weight, sum))
                })
                .collect()
        })
    }
}

fn write<'k, F: PtxFloat>(
    k: Kernel<'k>,
    variant @ Interpolate { stencil, parts, lanes }: Interpolate,
) {
    let ([team, threads, rounds], window) = (layout_of(stencil), stencil.window);
    // Left to itself, ptxas spends all the registers on loads in flight, and few warps then hide the records' latency.
    let is_light = size_of::<F>() * window.width <= LIGHT_ROW_BYTES;
    k.bound_launches(threads, (THREADS_OF_TEAMS << u8::from(is_light)) / threads);
    let (values, records, grids) =
        (k.array::<F, Output>(), k.array::<u32, ReadOnly>(), k.array::<F, ReadOnly>());
    let Sizes { count, cells, blocks, batch, shares } = Sizes::read(|| k.parameter::<u64>());
    let (axes, thread, blocks) = (Axis::read_all(k, stencil), k.thread()[0], blocks.cast::<u32>());
    let (member, teams) = (thread % team as u32, (threads / team) as u32);
    let own_tap = member.min(window.width as u32 - 1);
    let own_terms = (team > 1).then(|| {
        let table = k.table(window.polynomials().into_iter().flatten().map(F::of));
        let terms = table.step(own_tap, window.degree as isize + 1);
        Vec::from_iter(
            (0..=window.degree).map(|at| terms.offset(at as isize).load(1, k.always())[0]),
        )
    });
    let first = (k.block() % blocks).mul_add(teams * rounds as u32, thread / team as u32);
    let rows = [(k.block() / blocks).cast::<u64>(), batch, shares];

    k.for_each([0, rounds as u32, 1].map(|it| k.constant(it)), |round| {
        k.forbid_unrolling();
        let number = round.mul_add(teams, first);
        if rounds > 1 {
            let next = number + teams;
            records
                .step(next, stencil.record_len() as isize)
                .prefetch(next.is_below(count.cast::<u32>()));
        }
        // The cache is better spent on the scattered results, which it can then write in whole sectors.
        let point =
            Point::<F>::read(k, (records.streamed(), stencil, &axes), [number, count.cast()]);
        let (mut stride, mut all) = (k.constant(1), Vec::<Taps<F>>::new());
        for (axis, &(start, offset)) in axes.iter().zip(&point.places).rev() {
            let cell = |tap: Value<'k, u32>| axis.wrap(start + tap) * stride;
            let each = (0..window.width).map(|tap| cell(k.constant(tap as u32)));
            let taps = match own_terms.as_ref().map(|it| horner(it.iter().copied(), offset)) {
                None => each.zip(weights(window, offset)).collect(),
                Some(own) if all.is_empty() => vec![(cell(own_tap), own)],
                Some(own) => {
                    each.zip((0..).map(|tap| own.shuffle_from(thread - member + tap))).collect()
                }
            };
            all.insert(0, taps);
            stride = stride * axis.len;
        }
        // A lane's one tap goes first, since then it takes only one product.
        all.rotate_right(usize::from(team > 1));
        let writes = number.is_below(count.cast::<u32>()) & point.is_listed & member.equals(0);
        k.for_each(rows, |row| {
            k.forbid_unrolling();
            let of_team = |own: Value<'k, F>| {
                let own = if team > window.width {
                    member.equals(own_tap).select(own, F::of(0.0))
                } else {
                    own
                };
                point
                    .or_nan((0..team.ilog2()).fold(own, |sum, bit| sum + sum.shuffle_xor(1 << bit)))
            };
            let sums = Vec::from_iter(
                variant.sum(k, grids.far_step(row * cells, parts), &all).into_iter().map(of_team),
            );
            let value = values.far_step(row * count, parts).step(point.index, parts as isize);
            for (at, some) in sums.chunks(lanes).enumerate() {
                value.offset(at as isize).store_contended(some, writes);
            }
        });
    });
}
