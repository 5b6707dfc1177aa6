//! Adds each point's values to the cells around it.
//!
//! A block is one warp, which takes a *run* of the sorted points. Each lane works out one point's weights. Then all add
//! one point after another to a tile, with a lane for each tap, which needs no atomics. When a point lies in another bin,
//! the tile is added to the grid. All runs are as long, so clustered points take no longer than others.

use super::footprint::{Axis, Point, weights};
use super::runs::Runs;
use super::tile::{Tile, as_three, bin_of};
use super::work::GridWork;
use crate::codegen::{Kernel, Output, Pointer, Ptx, PtxFloat, ReadOnly, Shared, Value, WARP};
use crate::driver::Context;
use crate::error::Result;
use crate::graph::Stencil;
use crate::kernels::{Catalog, Launch, Numbers, Variant, named_numbers};
use crate::shape::Format;

/// The cells that a lane reads before it writes them.
const CELLS_IN_FLIGHT: usize = 16;
/// No bin starts at this cell.
const NO_BIN: u32 = u32::MAX;

static KERNELS: Catalog<Spread> = Catalog::new();

#[derive(Clone, Copy, PartialEq)]
struct Spread {
    tile: Tile,
    sums: Format,
    /// Those of a value, and those that one access takes.
    parts: usize,
    lanes: usize,
    has_slots: bool,
    /// Then a block takes a slot, and not a run.
    settles: bool,
}

named_numbers! {
    struct Sizes {
        count,
        cells,
        run,
        /// Those that take all the points once.
        blocks,
        slots,
        runs_of_a_slot,
    }
}

pub(super) fn prepare(work: &GridWork, context: &Context) -> Result<Launch> {
    let (&GridWork { ref grid, count, settles, .. }, mut numbers) = (work, Numbers::default());
    let Runs { tile, len: run, count: runs, slots, passes } = Runs::of(work);
    let (blocks, runs_of_a_slot) =
        (if settles { slots } else { runs }, grid.runs_of_a_slot.unwrap_or(0));
    Sizes { count, cells: grid.cells(), run, blocks, slots, runs_of_a_slot }.push(&mut numbers);
    Axis::push_all(&mut numbers, grid);
    let (parts, lanes) = (work.element.parts(), work.lanes().min(tile.channels));
    let config = work.config(context, blocks * passes, WARP)?;
    let kernel = KERNELS.get(
        context,
        Spread { tile, sums: grid.sums, parts, lanes, has_slots: slots > 0, settles },
    )?;
    Ok(Launch::new(kernel, config.shared_memory(tile.bytes()), numbers))
}

impl Variant for Spread {
    fn emit(self) -> Ptx {
        Ptx::emit("cuguard_spread".into(), |k| match (self.tile.stencil.format, self.sums) {
            (Format::F64, _) => write::<f64, f64>(k, self),
            (_, Format::F64) => write::<f32, f64>(k, self),
            _ => write::<f32, f32>(k, self),
        })
    }
}

/// The tile has the precision `F`, and the grid `S`.
struct Warp<'k, F, S> {
    k: Kernel<'k>,
    tile: Tile,
    lane: Value<'k, u32>,
    axes: Vec<Axis<'k>>,
    /// That of each channel. Its rows lie `parts` rows apart.
    grids: Vec<Pointer<'k, S, Output>>,
    parts: usize,
    /// The run's slot, and the bin of that.
    slot: Option<(Pointer<'k, f64, Output>, Value<'k, u32>)>,
    cells: Pointer<'k, F, Shared>,
    notes: Pointer<'k, F, Shared>,
}

/// The first cell of a point's bin, by which that is known, and how far on from there its first tap is along each axis.
fn bin_of_point<'k, F>(
    stencil: Stencil,
    axes: &[Axis<'k>],
    point: &Point<'k, F>,
) -> (Value<'k, u32>, Vec<Value<'k, u32>>) {
    let (mut bin, mut within) = (point.index.with(0), Vec::new());
    for ((axis, &(first, _)), len) in axes.iter().zip(&point.places).zip(bin_of(stencil)) {
        bin = bin.mul_add(axis.len, first & !(len as u32 - 1));
        within.push(first % len as u32);
    }
    (bin, within)
}

/// The first of the slots up to `own` that have its bin, by bisection.
fn first_slot<'k>(
    k: Kernel<'k>,
    own: Value<'k, u32>,
    bin_of: impl Fn(Value<'k, u32>) -> Value<'k, u32>,
) -> Value<'k, u32> {
    let (bin, turns) = (bin_of(own), [0, u32::BITS - 1, 1].map(|it| k.constant(it)));
    k.repeat(turns, [own], |turn, [slot]| {
        k.forbid_unrolling();
        let distance = k.constant(1 << (u32::BITS - 2)) >> turn;
        let nearer = |is_there: bool| match is_there {
            true => vec![bin_of(slot - distance).equals(bin).select(slot - distance, slot)],
            false => vec![slot],
        };
        [k.either(!slot.is_below(distance), nearer)[0]]
    })[0]
}

fn write<'k, F: PtxFloat, S: PtxFloat>(
    k: Kernel<'k>,
    Spread { tile, parts, lanes, has_slots, settles, .. }: Spread,
) {
    k.bound_launches(WARP, 1);
    let (grids, records, values) = (k.array::<S, Output>(), k.array(), k.array::<F, ReadOnly>());
    let all_slots = has_slots.then(|| k.array::<f64, Output>());
    let Sizes { count, cells, run, blocks, slots, runs_of_a_slot } =
        Sizes::read(|| k.parameter::<u32>());
    let (axes, lane) = (Axis::read_all(k, tile.stencil), k.thread()[0]);
    let (number, pass) = (k.block() % blocks, (k.block() / blocks).cast::<u64>());
    // Each channel's place in the batch, and its part.
    let channels = (0..tile.channels).map(|at| pass * tile.channels as u64 + at as u64);
    let channels =
        Vec::from_iter(channels.map(|it| [it >> (parts as u32 - 1), it & (parts as u64 - 1)]));
    let rows = channels
        .iter()
        .step_by(lanes)
        .map(|&[row, part]| values.far_step(row * count.cast::<u64>(), parts).far_step(part, 1));
    let rows = Vec::from_iter(rows);
    let grid = |&[row, part]: &[Value<'k, u64>; 2]| {
        grids
            .far_step(row * cells.cast::<u64>(), parts)
            .far_step(part * axes[axes.len() - 1].len.cast::<u64>(), 1)
    };
    let bin_of_slot = |slot: Value<'k, u32>| {
        let point = Point::<F>::read(
            k,
            (records, tile.stencil, &axes),
            [slot * runs_of_a_slot * run, count],
        );
        bin_of_point(tile.stencil, &axes, &point).0
    };
    let slot = all_slots.map(|all| {
        let slot =
            if settles { number } else { first_slot(k, number / runs_of_a_slot, bin_of_slot) };
        (
            all.far_step(pass.mul_add(slots.cast::<u64>(), slot.cast::<u64>()), tile.numbers()),
            bin_of_slot(slot),
        )
    });
    let warp = Warp {
        k,
        tile,
        lane,
        grids: channels.iter().map(grid).collect(),
        axes,
        parts,
        slot,
        cells: k.shared(),
        notes: k.shared().offset(tile.numbers() as isize),
    };
    if let Some((slot, bin)) = slot.filter(|_| settles) {
        warp.each_of(tile.numbers(), |at| {
            warp.cells
                .step(at, 1)
                .store(&[slot.step(at, 1).load(1, k.always())[0].cast()], k.always())
        });
        k.warp_barrier();
        return warp.add_to_grid(bin);
    }
    warp.clear();

    let (start, round) = (number * run, k.constant(WARP as u32));
    let end = (start + run).min(count);
    let [last] = k.repeat([start, end, round], [k.constant(NO_BIN)], |first, [bin]| {
        let point = Point::<F>::read(k, (records, tile.stencil, &warp.axes), [first + lane, count]);
        let own = rows
            .iter()
            .flat_map(|it| it.step(point.index, parts as isize).load(lanes, point.is_listed));
        warp.note(&point, own.map(|it| point.or_nan(it)).collect());
        [warp.add_points(&point, (end - first).min(round), bin)]
    });
    k.when(!last.equals(NO_BIN), || warp.flush(last));
}

impl<'k, F: PtxFloat, S: PtxFloat> Warp<'k, F, S> {
    fn zeros(&self, count: usize) -> Vec<Value<'k, F>> {
        vec![self.k.constant(F::of(0.0)); count]
    }

    fn each_of(&self, count: usize, body: impl Fn(Value<'k, u32>)) {
        self.k.for_each(
            [self.lane, self.k.constant(count as u32), self.k.constant(WARP as u32)],
            body,
        );
    }

    fn clear(&self) {
        let vector = self.tile.vector();
        self.each_of(self.tile.numbers() / vector, |at| {
            self.cells.step(at, vector as isize).store(&self.zeros(vector), self.k.always())
        });
    }

    fn note(&self, point: &Point<'k, F>, values: Vec<Value<'k, F>>) {
        let (tile, mut numbers) = (self.tile, values);
        for (axis, &(_, offset)) in point.places.iter().enumerate() {
            numbers.extend(self.zeros(tile.weights_at(axis) - numbers.len()));
            numbers.extend(weights(tile.stencil.window, offset));
        }
        numbers.extend(self.zeros(tile.weights_at(tile.stencil.rank) - numbers.len()));
        let note = self.notes.step(self.lane, tile.note_len() as isize);
        for (at, vector) in numbers.chunks(tile.vector()).enumerate() {
            note.offset((at * tile.vector()) as isize).store(vector, self.k.always());
        }
        self.k.warp_barrier();
    }

    /// Adds the points of the first `count` lanes, a stretch of one bin at a time. The
    /// tile is that of `held` before, and of the bin that this returns afterwards.
    fn add_points(
        &self,
        point: &Point<'k, F>,
        count: Value<'k, u32>,
        held: Value<'k, u32>,
    ) -> Value<'k, u32> {
        let (&Self { k, tile, lane, .. }, (bin, within)) =
            (self, bin_of_point(self.tile.stencil, &self.axes, point));
        let [first, middle, last] = as_three(&within, k.constant(0));
        let corner =
            first.mul_add(tile.first_pitch as u32, middle.mul_add(tile.lens[2] as u32, last));
        let starts = ((lane.equals(0) | !bin.equals(bin.shuffle_from(lane - 1)))
            & lane.is_below(count))
        .ballot();
        let stretches = [k.constant(0), starts.count_ones(), k.constant(1)];
        k.repeat(stretches, [starts, held], |_, [starts, held]| {
            let (from, later) = (starts.trailing_zeros(), starts & (starts - 1));
            let (to, own) = (later.trailing_zeros().min(count), bin.shuffle_from(from));
            k.when(!(own.equals(held) | held.equals(NO_BIN)), || self.flush(held));
            k.for_each([from, to, k.constant(tile.copies as u32)], |next| {
                self.add(corner, [next, to])
            });
            [later, own]
        })[1]
    }

    /// Adds a point to each copy of the tile, from that of the lane `next` and below that of `end`.
    fn add(&self, corners: Value<'k, u32>, [next, end]: [Value<'k, u32>; 2]) {
        let &Self { k, tile, lane, .. } = self;
        let Tile { taps: [across, along, width], channels, stencil, .. } = tile;
        k.forbid_unrolling();
        let copy = if tile.copies > 1 {
            (lane / width as u32).min(tile.copies as u32 - 1)
        } else {
            k.constant(0)
        };
        let (number, exists) = match tile.copies {
            1 => (next, k.always()),
            _ => ((next + copy).min(end - 1), (next + copy).is_below(end)),
        };
        let note = self.notes.step(number, tile.note_len() as isize);
        let corner = self.cells.step(corners.shuffle_from(number), channels as isize);
        let vectors = (0..along).step_by(tile.vector()).filter(|_| along > 1);
        let middle = Vec::from_iter(vectors.flat_map(|at| {
            note.offset((tile.weights_at(1) + at) as isize).load(tile.vector(), k.always())
        }));
        let weight = |axis: usize, tap| {
            note.offset(tile.weights_at(axis) as isize).step(tap, 1).load(1, k.always())[0]
        };

        let (values, lanes, mut terms) =
            (note.load(channels, k.always()), tile.copies * across * width, Vec::new());
        for first in (0..lanes).step_by(WARP) {
            let is_used = if first + WARP <= lanes {
                exists
            } else {
                exists & lane.is_below((lanes - first) as u32)
            };
            let own = (lane + first as u32).min(lanes as u32 - 1);
            // Along one axis, the row is the copy.
            let (row, column) = (own / width as u32, own % width as u32);
            let last = weight(stencil.rank - 1, column);
            let both = if across > 1 { last * weight(0, row) } else { last };
            let start =
                corner.step(row.mul_add(tile.first_pitch as u32, column), channels as isize);
            let scaled =
                Vec::from_iter(values.iter().map(|&it| if along > 1 { it * both } else { it }));
            terms.extend((0..along).map(|tap| {
                let cell = start.offset((tap * tile.lens[2] * channels) as isize);
                (cell, is_used, scaled.clone(), middle.get(tap).copied().unwrap_or(both))
            }));
        }
        for some in terms.chunks(CELLS_IN_FLIGHT) {
            let before = Vec::from_iter(
                some.iter().map(|(cell, is_used, ..)| cell.load(channels, *is_used)),
            );
            for ((cell, is_used, values, weight), before) in some.iter().zip(before) {
                cell.store(
                    &Vec::from_iter(
                        values.iter().zip(before).map(|(it, sum)| it.mul_add(*weight, sum)),
                    ),
                    *is_used,
                );
            }
        }
        k.warp_barrier();
    }

    /// Adds the tile to its slot or to the grid, and clears it.
    fn flush(&self, bin: Value<'k, u32>) {
        let (k, Some((slot, crowded))) = (self.k, self.slot) else { return self.add_to_grid(bin) };
        k.when(bin.equals(crowded), || {
            self.each_of(self.tile.numbers(), |at| {
                let sum = self.cells.step(at, 1).load(1, k.always())[0];
                self.cells.step(at, 1).store(&self.zeros(1), k.always());
                slot.step(at, 1).add_atomically(sum.cast(), !sum.equals(F::of(0.0)));
            });
            k.warp_barrier();
        });
        k.when(!bin.equals(crowded), || self.add_to_grid(bin));
    }

    /// A cell that is not 0 lies among some point's taps, so it wraps only once.
    fn add_to_grid(&self, bin: Value<'k, u32>) {
        let (&Self { k, tile, .. }, mut rest, mut stride) = (self, bin, self.k.constant(1));
        let mut origins = Vec::new();
        for (at, &axis) in self.axes.iter().enumerate().rev() {
            let outer = if at > 0 { rest / axis.len } else { k.constant(0) };
            origins.insert(0, Some((axis, rest - outer * axis.len, stride)));
            (rest, stride) = (outer, stride * axis.len);
        }
        let origins = as_three(&origins, None);
        let offset = |at: usize, within: Value<'k, u32>| {
            origins[at]
                .map_or(k.constant(0), |(axis, origin, stride)| axis.wrap(origin + within) * stride)
        };
        let middles = Vec::from_iter((0..tile.lens[1]).map(|at| offset(1, k.constant(at as u32))));
        self.each_of(tile.lens[0] * tile.lens[2], |at| {
            let (row, column) = (at / tile.lens[2] as u32, at % tile.lens[2] as u32);
            let start = self
                .cells
                .step(row.mul_add(tile.first_pitch as u32, column), tile.channels as isize);
            let cells = (0..tile.lens[1]).flat_map(|middle| {
                (0..tile.copies).map(move |copy| middle * tile.lens[2] + copy * tile.copy_pitch)
            });
            let cells = Vec::from_iter(cells.map(|it| start.offset((it * tile.channels) as isize)));
            let held = Vec::from_iter(cells.iter().map(|it| it.load(tile.channels, k.always())));
            cells.iter().for_each(|it| it.store(&self.zeros(tile.channels), k.always()));
            let (outer, inner, parts) = (offset(0, row), offset(2, column), self.parts as isize);
            for (channel, grid) in self.grids.iter().enumerate() {
                let line = grid.step(outer, parts).step(inner, 1);
                for (copies, &middle) in held.chunks(tile.copies).zip(&middles) {
                    let sum = copies
                        .iter()
                        .map(|it| it[channel])
                        .reduce(|a, b| a + b)
                        .expect("it has a copy");
                    line.step(middle, parts).add_atomically(sum.cast(), !sum.equals(F::of(0.0)));
                }
            }
        });
        k.warp_barrier();
    }
}
