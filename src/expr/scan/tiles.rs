//! How a warp takes runs that lie along memory. Its lanes read neighbouring elements into a tile in shared memory, each
//! takes the steps of one row of that, and then they write neighbouring elements.

use super::code::Tile;
use super::steps::step;
use super::thread::{BYTES_IN_FLIGHT, Place, Thread};
use crate::codegen::{Cells, Dynamic, Pointer, Predicate, Shared, Value, WARP};
use crate::expr::formula::Formula;
use crate::expr::walk::{IndexType, unroll};
use crate::graph::{Recurrence, Running};
use crate::shape::{Format, Primitive};

/// With shorter steps, other warps keep memory busy.
const LEAST_PREFETCHED: usize = 48;
/// A formula up to this size is written twice, so that a filter's full tiles need no guards.
const LARGEST_DOUBLED: usize = 16;

struct Tiles<'k, 'a, I> {
    thread: &'a Thread<'k, 'a, I>,
    layout: &'a Tile,
    lane: Value<'k, u32>,
    run: Value<'k, u32>,
    /// The steps that every row has.
    common_steps: Value<'k, u32>,
    /// Each lane's offsets, a row at a time. The row of the time has the number of its steps instead.
    table: Pointer<'k, I, Shared>,
    cells: Pointer<'k, u8, Shared>,
    /// The types of what a step takes, and of what it gives.
    taken: Vec<Primitive>,
    given: Vec<Primitive>,
}

/// The whole warp must get here, with one length of a `run`.
pub(super) fn go_by_tiles<'k, I: IndexType>(
    thread: &mut Thread<'k, '_, I>,
    layout: &Tile,
    run: Value<'k, u32>,
) {
    let (k, variant) = (thread.k, thread.variant);
    let (warp, lane) = (k.thread()[0] / WARP as u32, k.thread()[0] % WARP as u32);
    if layout.is_one_run {
        let first = lane * layout.steps as u32;
        thread.offsets = thread.place((thread.steps, &thread.offsets), first).1;
        thread.steps = thread.steps.max(first) - first;
    }
    let (thread, [taken, given]) = (&*thread, thread.code.step_types(thread.before));
    let table = k.shared::<I>().step(warp, (variant.bytes_of_warp() / size_of::<I>()) as isize);
    let cells = k
        .shared::<u8>()
        .step(warp, variant.bytes_of_warp() as isize)
        .offset(variant.table_bytes() as isize);
    let own = thread.offsets[..variant.all_rows() - 1].iter().copied().chain([thread.steps.cast()]);
    for (row, offset) in own.enumerate() {
        table.step(lane, 1).offset((row * WARP) as isize).store(&[offset], k.always());
    }
    k.warp_barrier();

    let common_steps =
        (0..WARP.ilog2()).fold(thread.steps, |least, bit| least.min(least.shuffle_xor(1 << bit)));
    let tiles = Tiles { thread, layout, lane, run, common_steps, table, cells, taken, given };
    let stride = (layout.steps * variant.threads_of_a_run()) as u32;
    k.rounds::<u32>((run + (stride - 1)) / stride, Vec::new(), |round, _| {
        let first = round * stride;
        tiles.read(first);
        if thread.code.step_size() >= LEAST_PREFETCHED {
            let (exists, later) = thread.place((thread.steps, &thread.offsets), first + stride);
            thread.reads.prefetch(exists, &later);
        }
        k.warp_barrier();
        match thread.code.recurrence {
            Recurrence::Running(running) if layout.is_one_run => {
                tiles.take_rows_in_turn(running, first)
            }
            _ => tiles.take_row(first, true),
        }
        k.warp_barrier();
        tiles.write(first);
        Vec::new()
    });
}

impl<'k, I: IndexType> Tiles<'k, '_, I> {
    /// A cell of each plane, some way after the one with this number.
    fn cells(
        &self,
        types: &[Primitive],
        cell: Value<'k, u32>,
        further: usize,
    ) -> Vec<Cells<'k, Shared>> {
        let of_plane = |(plane, &primitive): (usize, &Primitive)| {
            let bytes = self.layout.planes[plane];
            let start = self.layout.bytes_before(plane) + further * bytes;
            Cells::new(self.cells.step(cell, bytes as isize).offset(start as isize), primitive)
        };
        types.iter().enumerate().map(of_plane).collect()
    }

    fn load(
        &self,
        types: &[Primitive],
        (cell, further): (Value<'k, u32>, usize),
        exists: Predicate<'k>,
    ) -> Vec<Dynamic<'k>> {
        self.cells(types, cell, further).into_iter().map(|it| it.load(1, exists)[0]).collect()
    }

    fn store(
        &self,
        types: &[Primitive],
        (cell, further): (Value<'k, u32>, usize),
        values: &[Dynamic<'k>],
    ) {
        for (cell, &value) in self.cells(types, cell, further).into_iter().zip(values) {
            cell.store(&[value], self.thread.k.always());
        }
    }

    /// Each lane takes one column of the tile that starts at the step `first`. `work` gets the places of some rows at a
    /// time, and the first one's cell.
    fn across(
        &self,
        formula: &Formula,
        first: Value<'k, u32>,
        work: impl Fn(&[Place<'k, I>], Value<'k, u32>),
    ) {
        let is_filter = matches!(self.thread.code.recurrence, Recurrence::Sections(_));
        if !is_filter || formula.size > LARGEST_DOUBLED {
            return self.across_rows(formula, (first, false), work);
        }
        let is_full = (first + (self.layout.steps as u32 - 1)).is_below(self.common_steps);
        self.thread.k.either::<u32>(is_full, |is_full| {
            self.across_rows(formula, (first, is_full), &work);
            Vec::new()
        });
    }

    fn across_rows(
        &self,
        formula: &Formula,
        (first, is_full): (Value<'k, u32>, bool),
        work: impl Fn(&[Place<'k, I>], Value<'k, u32>),
    ) {
        let (&Self { thread, layout, lane, table, .. }, k) = (self, self.thread.k);
        let (width, rows) = (layout.steps, thread.variant.all_rows());
        // In a narrow tile, the lanes share out the rows too.
        let (column, own_rows) = match width {
            WARP => (lane, k.constant(0)),
            _ => (lane % width as u32, lane & !(width as u32 - 1)),
        };
        // Several inputs fill a tile sooner, which leaves fewer warps to keep memory busy.
        let at_once =
            unroll(formula, BYTES_IN_FLIGHT * formula.outputs().len().clamp(1, 2)).min(width);
        let lanes = at_once.min(16 / size_of::<I>());
        k.for_each([0, width, at_once].map(|it| k.constant(it as u32)), |done| {
            let from = own_rows + done;
            let of_row = |row: usize| {
                let pieces = (0..at_once)
                    .step_by(lanes)
                    .map(|at| table.step(from, 1).offset((row * WARP + at) as isize));
                Vec::from_iter(pieces.flat_map(|it| it.load(lanes, k.always())))
            };
            let all = Vec::from_iter((0..rows).map(of_row));
            let place = |at: usize| {
                let offsets = Vec::from_iter(all.iter().map(|it| it[at]));
                let (exists, offsets) =
                    thread.place((all[rows - 1][at].cast(), &offsets), first + column);
                (if is_full { k.always() } else { exists }, offsets)
            };
            work(
                &Vec::from_iter((0..at_once).map(place)),
                from.mul_add(layout.pitch() as u32, column),
            );
        });
    }

    fn read(&self, first: Value<'k, u32>) {
        self.across(self.thread.before, first, |places, cell| {
            for (row, inputs) in self.thread.read(places).iter().enumerate() {
                self.store(&self.taken, (cell, row * self.layout.pitch()), inputs);
            }
        });
    }

    fn write(&self, first: Value<'k, u32>) {
        if self.given.is_empty() {
            return;
        }
        self.across(
            self.thread.code.after.as_ref().unwrap_or(self.thread.before),
            first,
            |places, cell| {
                let values = |(row, place): (usize, &Place<'k, I>)| {
                    self.load(&self.given, (cell, row * self.layout.pitch()), place.0)
                };
                self.thread.write(places, &Vec::from_iter(places.iter().enumerate().map(values)))
            },
        );
    }

    /// Takes the steps of the lane's row. If it `gives`, their values replace their inputs.
    fn take_row(&self, first: Value<'k, u32>, gives: bool) {
        let (&Self { thread, layout, lane, .. }, k) = (self, self.thread.k);
        // Lanes that go on past their line's end keep the loop uniform. Nothing takes what they make there.
        let (left, mut from) = ((self.run - first).min(layout.steps as u32), k.constant(0));
        // Unrolling a matrix's short run gains no speed, and is slow to compile.
        let is_matrix = matches!(thread.code.recurrence, Recurrence::Matrix { .. });
        let unrolled = if is_matrix { 1 } else { thread.unrolled().min(layout.steps) };
        for at_once in [unrolled].into_iter().filter(|&it| it > 1).chain([1]) {
            let to = left & !(at_once as u32 - 1);
            k.for_each(
                [std::mem::replace(&mut from, to), to, k.constant(at_once as u32)],
                |time| {
                    let cell = lane.mul_add(layout.pitch() as u32, time);
                    let all = Vec::from_iter(
                        (0..at_once).map(|at| self.load(&self.taken, (cell, at), k.always())),
                    );
                    for (at, inputs) in all.iter().enumerate() {
                        let values = thread.advance(inputs, k.always());
                        self.store(if gives { &self.given } else { &[] }, (cell, at), &values);
                    }
                },
            );
        }
    }

    /// The same where each row follows the one before. The lanes first find what their rows amount to.
    fn take_rows_in_turn(&self, running: Running, first: Value<'k, u32>) {
        let (Thread { k, state, code, .. }, primitive) = (self.thread, self.thread.code.state.0);
        let copy = || Vec::from_iter(state.iter().map(|it| it.variable()));
        let assign =
            |values: &[Dynamic<'k>]| state.iter().zip(values).for_each(|(own, &it)| own.assign(it));
        let then = |earlier: &[Dynamic<'k>], later: &[Dynamic<'k>]| {
            step(code.recurrence, (earlier, primitive), later, &|_| {
                unreachable!("it has no coefficients")
            })
            .0
        };
        let constant =
            |it: f64| Dynamic::of(k.constant(it), Primitive::Float(Format::F64)).cast(primitive);
        let start = copy();
        let neutral = running
            .neutral(state.len())
            .map_or(start.clone(), |it| it.into_iter().map(constant).collect());
        assign(&neutral);
        self.take_row(first, false);

        // What a group of rows amounts to, and those of them before the lane's own.
        let (mut all, mut before) = (copy(), neutral);
        for distance in (0..WARP.ilog2()).map(|bit| 1 << bit) {
            let (other, is_first) = (
                Vec::from_iter(all.iter().map(|it| it.shuffle_xor(distance))),
                (self.lane & distance).equals(0),
            );
            let either = |yes: &[Dynamic<'k>], no: &[Dynamic<'k>]| {
                Vec::from_iter(yes.iter().zip(no).map(|(yes, &no)| yes.where_else(is_first, no)))
            };
            before = either(&before, &then(&other, &before));
            all = then(&either(&all, &other), &either(&other, &all));
        }
        if !self.given.is_empty() {
            assign(&then(&start, &before));
            self.take_row(first, true);
        }
        assign(&then(&start, &all));
    }
}
