//! The kernel of a direct sum. It takes its shapes as numbers, so a few variants serve every job.

use super::blocking::{
    Blocking, RESIDENT_BLOCKS, ROUND, STAGED_BYTES, STAGED_TAPS, THREAD_BYTES, VECTOR_BYTES,
};
use super::sum::{SumAxis, Summed};
use crate::codegen::{
    ComplexValue, Floats, Input, Kernel, Output, Pointer, Predicate, Ptx, PtxFloat, ReadOnly,
    Shared, Value, with_float,
};
use crate::driver::Context;
use crate::error::Result;
use crate::exec::LaunchConfig;
use crate::kernels::{
    Catalog, Divisor, Index, Launch, MOST_BLOCKS, Numbers, THREADS, Variant, padded_rank,
};
use crate::shape::{Dim, Format};

static KERNELS: Catalog<DirectKernel> = Catalog::new();

/// The scalars of a thread's outputs, if they are `f32`. Wider ones use only the first few.
const SUMS: usize = THREAD_BYTES / size_of::<f32>();

type Sums<'k, F> = [Value<'k, F>; SUMS];
/// An index on chip.
type Local<'k> = Value<'k, u32>;

#[derive(Clone, Copy, PartialEq)]
struct DirectKernel {
    format: Format,
    parts: usize,
    summed: Summed,
    has_history: bool,
    is_flat: bool,
    batch_rank: usize,
    /// The taps of a row that are left after whole rounds. Padding them with zeros would spread a NaN.
    rest: usize,
}

impl Blocking {
    /// The launch's addresses are the output's, the signal's and the taps'. Then come the history's, if
    /// there is one, and the flag's, if only samples that are not finite are summed.
    pub fn prepare(&self, context: &Context) -> Result<Launch> {
        let (Self { sum, shape, .. }, mut numbers) = (self, Numbers::default());
        let (batch_rank, parts) = (padded_rank(sum.batch.0.len()), sum.parts());
        let (tiles, tile_count) = (shape.tiles(sum), shape.tile_count(sum));
        numbers.push([tile_count, usize::from(sum.correlates)]);
        for (axis, tiles, tile, chunk) in [
            (sum.columns, tiles.columns, shape.tile.columns, shape.chunk.columns),
            (sum.rows, tiles.rows, shape.tile.rows, shape.chunk.rows),
            (sum.planes, sum.planes.outputs, 1, 1),
        ] {
            let SumAxis { samples, taps, outputs, origin } = axis;
            <Divisor>::push(&mut numbers, tiles);
            numbers.push([samples, taps, outputs, origin as usize, tile, chunk]);
        }
        for dim in
            sum.batch.0.iter().chain([&Dim::new(1, 0, 0)].into_iter().cycle()).take(batch_rank)
        {
            <Divisor>::push(&mut numbers, dim.len);
            numbers.push([dim.from, dim.factor]);
        }
        for width in [
            shape.threads.columns,
            shape.threads.rows,
            shape.slices.columns,
            shape.window().columns * parts,
            shape.chunk.columns,
            shape.tile.columns * parts,
        ] {
            Divisor::<u32>::push(&mut numbers, width);
        }
        numbers.push([shape.slices.rows, shape.slices.count().ilog2() as usize]);
        let variant = DirectKernel {
            format: sum.format,
            parts,
            summed: sum.summed,
            has_history: sum.has_history,
            is_flat: shape.is_flat(),
            batch_rank,
            rest: sum.columns.taps % ROUND,
        };
        // With finite samples the launch does nothing, and is over soonest if its blocks all start at once.
        let most = if sum.summed == Summed::All { MOST_BLOCKS } else { 2 * self.multiprocessors };
        let config = LaunchConfig::new([tile_count.min(most), 1, 1], [shape.block_size(), 1, 1]);
        let config = config.shared_memory(shape.shared_bytes(sum));
        Ok(Launch::new(KERNELS.get(context, variant)?, config, numbers))
    }
}

impl Variant for DirectKernel {
    fn emit(self) -> Ptx {
        let name = match self.summed {
            Summed::All => "cuguard_direct_sum",
            Summed::NonFinite => "cuguard_non_finite_sum",
        };
        Ptx::emit(name.into(), |k| with_float!(self.format, write(k, self)))
    }
}

fn write<F: PtxFloat>(k: Kernel, variant: DirectKernel) {
    k.bound_launches(THREADS, RESIDENT_BLOCKS);
    let block = ThreadBlock::<F>::read(k, variant);
    let all_tiles = || {
        let tiles = [k.block().cast(), block.tile_count, k.block_count().cast()];
        k.for_each(tiles, |index| {
            let tile = block.tile(index);
            block.write_outputs(&tile, block.sum_chunks(&tile));
        })
    };
    if variant.summed == Summed::All {
        return all_tiles();
    }
    let flag = k.array::<u32, Output>();
    k.when(!flag.load(1, k.always())[0].equals(0), || {
        // Each block counts itself once it has read the flag, and the last one's count wraps to 0.
        k.barrier();
        flag.count_up_to(k.block_count(), k.thread()[0].equals(0));
        all_tiles();
    });
}

/// The device's side of a [`SumAxis`], with its share of a block's shape. A negative origin wraps.
struct TiledAxis<'k> {
    tiles: Divisor<'k>,
    samples: Index<'k>,
    taps: Index<'k>,
    outputs: Index<'k>,
    origin: Index<'k>,
    tile: Index<'k>,
    chunk: Index<'k>,
}

struct BatchAxis<'k> {
    len: Divisor<'k>,
    signal_stride: Index<'k>,
    taps_stride: Index<'k>,
}

/// An index along each of the three axes.
#[derive(Clone, Copy)]
struct Point<'k> {
    plane: Index<'k>,
    row: Index<'k>,
    column: Index<'k>,
}

/// Which array of the batch a tile is in, where that array's signal and taps start, and its first output.
struct Tile<'k> {
    batch: Index<'k>,
    signal: Index<'k>,
    taps: Index<'k>,
    first: Point<'k>,
}

/// One of the places in a box that the block's threads go through together.
struct Cell<'k> {
    index: Local<'k>,
    row: Local<'k>,
    column: Local<'k>,
    exists: Predicate<'k>,
}

/// The indices on chip that lie inside an array.
#[derive(Clone, Copy)]
struct Inside<'k> {
    first: Local<'k>,
    len: Local<'k>,
}

impl<'k> Inside<'k> {
    /// Of `size` indices, the first of which is `start` in an array of `len`. `start` may have wrapped.
    fn new(start: Index<'k>, len: Index<'k>, size: Local<'k>) -> Self {
        let clamp =
            |edge: Index<'k>| edge.cast::<i64>().max(0).min(size.cast::<i64>()).cast::<u32>();
        let first = clamp(start.with(0) - start);
        Self { first, len: clamp(len - start) - first }
    }

    fn only_if(self, condition: Predicate<'k>) -> Self {
        Self { len: condition.select(self.len, 0), ..self }
    }

    fn contains(self, index: Local<'k>) -> Predicate<'k> {
        (index - self.first).is_below(self.len)
    }
}

/// What all the threads of a block know.
struct ThreadBlock<'k, F> {
    k: Kernel<'k>,
    variant: DirectKernel,
    output: Floats<'k, F, Output>,
    signal: Floats<'k, F, Input>,
    taps: Floats<'k, F, ReadOnly>,
    history: Option<Floats<'k, F, Input>>,
    tile_count: Index<'k>,
    correlates: Predicate<'k>,
    columns: TiledAxis<'k>,
    rows: TiledAxis<'k>,
    planes: TiledAxis<'k>,
    batch: Vec<BatchAxis<'k>>,
    thread_columns: Divisor<'k, u32>,
    thread_rows: Divisor<'k, u32>,
    slice_columns: Divisor<'k, u32>,
    /// In scalars.
    window_width: Divisor<'k, u32>,
    /// In taps.
    chunk_width: Divisor<'k, u32>,
    /// In scalars.
    tile_width: Divisor<'k, u32>,
    slice_rows: Local<'k>,
    /// The logarithm of the number of slices.
    slice_levels: Local<'k>,
    /// The chunk's taps and then the window, or at the end each thread's sums.
    shared: Pointer<'k, F, Shared>,
}

impl<'k, F: PtxFloat> ThreadBlock<'k, F> {
    const LANES: usize = VECTOR_BYTES / size_of::<F>();
    /// The scalars of a thread's outputs.
    const OWN: usize = THREAD_BYTES / size_of::<F>();

    /// The fields are in the order of the launch's addresses and numbers.
    fn read(k: Kernel<'k>, variant: DirectKernel) -> Self {
        let axis = || TiledAxis {
            tiles: Divisor::read(k),
            samples: k.parameter(),
            taps: k.parameter(),
            outputs: k.parameter(),
            origin: k.parameter(),
            tile: k.parameter(),
            chunk: k.parameter(),
        };
        let batch_axis = |_| BatchAxis {
            len: Divisor::read(k),
            signal_stride: k.parameter(),
            taps_stride: k.parameter(),
        };
        Self {
            k,
            variant,
            output: Floats::new(k.array(), variant.format),
            signal: Floats::new(k.array(), variant.format),
            taps: Floats::new(k.array(), variant.format),
            history: variant.has_history.then(|| Floats::new(k.array(), variant.format)),
            tile_count: k.parameter(),
            correlates: k.parameter::<u32>().equals(1),
            columns: axis(),
            rows: axis(),
            planes: axis(),
            batch: (0..variant.batch_rank).map(batch_axis).collect(),
            thread_columns: Divisor::read(k),
            thread_rows: Divisor::read(k),
            slice_columns: Divisor::read(k),
            window_width: Divisor::read(k),
            chunk_width: Divisor::read(k),
            tile_width: Divisor::read(k),
            slice_rows: k.parameter(),
            slice_levels: k.parameter(),
            shared: k.shared().offset(Self::LANES as isize),
        }
    }

    fn tile(&self, mut index: Index<'k>) -> Tile<'k> {
        let [column, row, plane] = [&self.columns, &self.rows, &self.planes]
            .map(|axis| axis.tiles.take(&mut index) * axis.tile);
        let zero = self.k.constant(0);
        let mut tile =
            Tile { batch: index, signal: zero, taps: zero, first: Point { plane, row, column } };
        for (at, axis) in self.batch.iter().enumerate() {
            let own = if at + 1 < self.batch.len() { axis.len.take(&mut index) } else { index };
            tile.signal = own.mul_add(axis.signal_stride, tile.signal);
            tile.taps = own.mul_add(axis.taps_stride, tile.taps);
        }
        tile
    }

    /// Runs `body` on a thread's places in a box, `at_once` at a time, so that their loads overlap.
    fn cover(
        &self,
        rows: Local<'k>,
        width: Divisor<'k, u32>,
        at_once: usize,
        body: impl Fn(&[Cell<'k>]),
    ) {
        let (k, count, threads) = (self.k, rows * width.len, self.k.block_size()[0]);
        k.for_each([k.thread()[0], count, threads * at_once as u32], |first| {
            let place = |turn: usize| {
                let index = threads.mul_add(turn as u32, first);
                let (mut row, mut column) = (k.constant(0), index);
                if !self.variant.is_flat {
                    row = index;
                    column = width.take(&mut row);
                }
                Cell { index, row, column, exists: index.is_below(count) }
            };
            body(&Vec::from_iter((0..at_once).map(place)));
        });
    }

    /// Whether any thread [votes](Self::vote) in `poll`. The whole block gets here.
    fn any_votes(&self, poll: impl FnOnce()) -> Predicate<'k> {
        let (k, votes) = (self.k, self.k.shared::<u32>());
        k.barrier();
        votes.store(&[k.constant(0)], k.thread()[0].equals(0));
        k.barrier();
        poll();
        k.barrier();
        !votes.load(1, k.always())[0].equals(0)
    }

    fn vote(&self, condition: Predicate<'k>) {
        self.k.shared::<u32>().count_up_to(self.k.constant(u32::MAX), condition);
    }

    /// The loop over an axis's chunks, for a tile that starts at the output `first`.
    fn chunks(&self, axis: &TiledAxis<'k>, first: Index<'k>, round: usize) -> [Index<'k>; 3] {
        if self.variant.summed == Summed::All || self.history.is_some() {
            return [self.k.constant(0), axis.taps, axis.chunk];
        }
        // The other taps meet only the zeros beyond the signal's ends.
        let start = first + axis.origin;
        let clamp = |tap: Index<'k>| tap.cast::<i64>().max(0).cast::<u64>().min(axis.taps);
        let earliest = clamp(start.with(1) - start - axis.tile) & !(round as u64 - 1);
        [earliest, clamp(axis.samples - start), axis.chunk]
    }

    fn sum_chunks(&self, tile: &Tile<'k>) -> Sums<'k, F> {
        let (k, zeros) = (self.k, [self.k.constant(F::of(0.0)); SUMS]);
        k.repeat(self.chunks(&self.planes, tile.first.plane, 1), zeros, |plane, sums| {
            k.repeat(self.chunks(&self.rows, tile.first.row, 1), sums, |row, sums| {
                let columns = self.chunks(&self.columns, tile.first.column, ROUND);
                k.repeat(columns, sums, |column, sums| {
                    self.sum_chunk(tile, Point { plane, row, column }, sums)
                })
            })
        })
    }

    /// Adds the products of the chunk whose first tap is `chunk`.
    fn sum_chunk(&self, tile: &Tile<'k>, chunk: Point<'k>, sums: Sums<'k, F>) -> Sums<'k, F> {
        let k = self.k;
        let [rows, columns] = [(&self.rows, chunk.row), (&self.columns, chunk.column)]
            .map(|(axis, first)| (axis.taps - first).min(axis.chunk).cast::<u32>());
        let add = |sums| {
            self.stage_taps(tile, chunk, rows, columns);
            k.barrier();
            self.add_products(rows, columns, sums)
        };
        if self.variant.summed == Summed::All {
            k.barrier();
            self.stage_window(tile, chunk, rows);
            return add(sums);
        }
        // A NaN stays one, and most chunks meet only finite samples.
        let is_open =
            sums[..Self::OWN].iter().fold(k.constant(false), |any, &sum| any | sum.equals(sum));
        self.only_if(self.any_votes(|| self.vote(is_open)), sums, |sums| {
            self.only_if(self.any_votes(|| self.stage_window(tile, chunk, rows)), sums, add)
        })
    }

    fn only_if(
        &self,
        condition: Predicate<'k>,
        sums: Sums<'k, F>,
        change: impl Fn(Sums<'k, F>) -> Sums<'k, F>,
    ) -> Sums<'k, F> {
        let sums = self.k.either(condition, |holds| if holds { change(sums) } else { sums }.into());
        std::array::from_fn(|at| sums[at])
    }

    fn window(&self) -> Pointer<'k, F, Shared> {
        let taps = self.rows.chunk.cast::<u32>() * self.chunk_width.len;
        self.shared.step(taps, self.variant.parts as isize)
    }

    /// Where finite samples are left out, a thread votes if it meets another.
    fn stage_window(&self, tile: &Tile<'k>, chunk: Point<'k>, tap_rows: Local<'k>) {
        let (Self { planes, rows, columns, .. }, parts) = (self, self.variant.parts as u64);
        let plane = tile.first.plane + planes.origin + chunk.plane;
        let row = tile.first.row + rows.origin + chunk.row;
        let column = (tile.first.column + columns.origin + chunk.column) * parts;
        let (height, width) = (rows.tile.cast::<u32>() + tap_rows - 1, self.window_width);
        let row_len = columns.samples * parts;
        let in_rows =
            Inside::new(row, rows.samples, height).only_if(plane.is_below(planes.samples));
        let in_row = Inside::new(column, row_len, width.len);
        let start =
            plane.mul_add(rows.samples, row).mul_add(row_len, tile.signal.mul_add(parts, column));
        let signal = self.signal.far_step(start, 1);
        let history = self.history.map(|history| {
            let len = (columns.taps - 1) * parts;
            let start = tile.batch.mul_add(len, column + len);
            (history.far_step(start, 1), Inside::new(column + len, len, width.len))
        });
        let sample = |place: &Cell<'k>| {
            let at = signal.far_step(place.row.cast::<u64>() * row_len, 1).step(place.column, 1);
            let is_present = in_rows.contains(place.row) & in_row.contains(place.column);
            let present = at.load(1, is_present)[0];
            let Some((history, in_history)) = history else { return present };
            let past = history.step(place.column, 1).load(1, in_history.contains(place.column));
            is_present.select(present, past[0])
        };

        self.cover(height, width, STAGED_BYTES / size_of::<F>(), |places| {
            let mut samples = Vec::from_iter(places.iter().map(sample));
            if self.variant.summed == Summed::NonFinite {
                let mut all_finite = self.k.always();
                for sample in &mut samples {
                    let is_finite = sample.is_finite();
                    all_finite = all_finite & is_finite;
                    *sample = (!is_finite).select(*sample, F::of(0.0));
                }
                self.vote(!all_finite);
            }
            let window = self.window();
            for (place, sample) in places.iter().zip(samples) {
                window.step(place.index, 1).store(&[sample], place.exists);
            }
        });
    }

    fn stage_taps(&self, tile: &Tile<'k>, chunk: Point<'k>, height: Local<'k>, width: Local<'k>) {
        let (Self { k, planes, rows, columns, correlates, .. }, parts) = (self, self.variant.parts);
        let first = chunk.plane.mul_add(rows.taps, chunk.row).mul_add(columns.taps, chunk.column);
        let last = planes.taps * rows.taps * columns.taps - 1;
        let tap = |place: &Cell<'k>| {
            let index =
                place.row.cast::<u64>().mul_add(columns.taps, first + place.column.cast::<u64>());
            let at = self.taps.far_step(tile.taps + correlates.select(index, last - index), parts);
            let exists = place.exists & place.column.is_below(width);
            let mut tap =
                Vec::from_iter((0..parts).map(|part| at.offset(part as isize).load(1, exists)[0]));
            if let [_, imaginary] = &mut tap[..] {
                *imaginary = *imaginary * correlates.select(k.constant(F::of(-1.0)), F::of(1.0));
            }
            tap
        };
        self.cover(height, self.chunk_width, STAGED_TAPS, |places| {
            for (place, tap) in places.iter().zip(Vec::from_iter(places.iter().map(tap))) {
                self.shared.step(place.index, parts as isize).store(&tap, place.exists);
            }
        });
    }

    fn load_scalars(&self, from: Pointer<'k, F, Shared>, count: usize) -> Vec<Value<'k, F>> {
        let vector = |first: usize| from.offset(first as isize).load(Self::LANES, self.k.always());
        (0..count).step_by(Self::LANES).flat_map(vector).collect()
    }

    /// Adds the products of the thread's slice of the `rows` by `columns` taps that are on chip.
    fn add_products(&self, rows: Local<'k>, columns: Local<'k>, sums: Sums<'k, F>) -> Sums<'k, F> {
        let (k, DirectKernel { parts, rest, .. }) = (self.k, self.variant);
        let mut slice_row = k.thread()[0];
        let [own_column, own_row, slice_column] =
            [self.thread_columns, self.thread_rows, self.slice_columns]
                .map(|divisor| divisor.take(&mut slice_row));
        let window = self.window().step(own_column, Self::OWN as isize);
        let whole = columns & !(ROUND as u32 - 1);
        let rounds = [slice_column * ROUND as u32, whole, self.slice_columns.len * ROUND as u32];
        // The last slice has the fewest rounds.
        let takes_rest =
            whole.is_below(columns) & (slice_column + 1).equals(self.slice_columns.len);
        k.repeat([slice_row, rows, self.slice_rows], sums, |row, sums| {
            let samples = window.step((own_row + row) * self.window_width.len, 1);
            let taps = self.shared.step(row * self.chunk_width.len, parts as isize);
            let add = |first: Local<'k>, count: usize, mut sums: Sums<'k, F>| {
                let [samples, taps] =
                    [(samples, Self::OWN + (count - 1) * parts), (taps, count * parts)].map(
                        |(row, scalars)| {
                            self.load_scalars(row.step(first, parts as isize), scalars)
                        },
                    );
                for (at, tap) in taps.chunks(parts).take(count).enumerate() {
                    let own = sums[..Self::OWN].chunks_mut(parts);
                    for (sum, sample) in own.zip(samples[at * parts..].chunks(parts)) {
                        add_product(sum, sample, tap);
                    }
                }
                sums
            };
            let sums = k.repeat(rounds, sums, |first, sums| add(first, ROUND, sums));
            if rest == 0 {
                sums
            } else {
                self.only_if(takes_rest, sums, |sums| add(whole, rest, sums))
            }
        })
    }

    /// The sums pass through shared memory, where the slices are added in pairs, and from which
    /// neighbouring threads can write neighbouring outputs.
    fn write_outputs(&self, tile: &Tile<'k>, sums: Sums<'k, F>) {
        let (Self { k, planes, rows, columns, .. }, parts) = (self, self.variant.parts as u64);
        let (thread, own) = (k.thread()[0], self.shared.step(k.thread()[0], Self::OWN as isize));
        let publish = |sums: Sums<'k, F>| {
            for (at, vector) in sums[..Self::OWN].chunks(Self::LANES).enumerate() {
                own.offset((at * Self::LANES) as isize).store(vector, k.always());
            }
            sums
        };
        k.barrier();
        publish(sums);
        k.repeat([k.constant(0), self.slice_levels, k.constant(1)], sums, |level, sums| {
            let half = k.block_size()[0] >> (level + 1);
            k.barrier();
            self.only_if(thread.is_below(half), sums, |mut sums| {
                let others = self.load_scalars(own.step(half, Self::OWN as isize), Self::OWN);
                sums.iter_mut().zip(others).for_each(|(sum, other)| *sum = *sum + other);
                publish(sums)
            })
        });
        k.barrier();

        let (Point { plane, row, column }, row_len) = (tile.first, columns.outputs * parts);
        let height = (rows.outputs - row).min(rows.tile).cast::<u32>();
        let in_row = Inside::new(column * parts, row_len, self.tile_width.len);
        let start = tile.batch.mul_add(planes.outputs, plane).mul_add(rows.outputs, row);
        let output = self.output.far_step(start.mul_add(row_len, column * parts), 1);
        self.cover(height, self.tile_width, Self::OWN, |places| {
            for place in places {
                let sum = self.shared.step(place.index, 1).load(1, place.exists);
                let mut is_written = place.exists & place.column.is_below(in_row.len);
                if self.variant.summed == Summed::NonFinite {
                    is_written = is_written & !sum[0].is_finite();
                }
                let at = output.far_step(place.row.cast::<u64>() * row_len, 1);
                at.step(place.column, 1).store(&sum, is_written);
            }
        });
    }
}

/// Each argument has the one or two parts of a number.
fn add_product<'k, F: PtxFloat>(
    sum: &mut [Value<'k, F>],
    sample: &[Value<'k, F>],
    tap: &[Value<'k, F>],
) {
    if let [real] = sum {
        *real = sample[0].mul_add(tap[0], *real);
    } else {
        let [sample, tap, so_far] = [sample, tap, sum].map(ComplexValue::from_parts);
        sum.copy_from_slice(&sample.times_add(tap, so_far).parts());
    }
}
