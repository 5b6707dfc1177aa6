//! Writes a scan's kernel: how the inputs reach each thread, and how its results leave.

use super::code::{OWN_ROWS, PITCH, ScanCode, ScanVariant, THREADS};
use super::steps::step;
use crate::codegen::{Cells, Dynamic, Kernel, Output, Predicate, Value, WARP};
use crate::expr::formula::Formula;
use crate::expr::walk::{IndexType, OperandWalk, Operands, unroll};
use crate::graph::ScanOutput;
use crate::shape::{Format, Primitive};

/// More coefficients than this are loaded in each step, and not held in registers.
const MOST_HELD: usize = 64;
/// What a thread has on its way from memory.
const BYTES_IN_FLIGHT: usize = 128;
/// The steps that are written out in a row, and the instructions that they may take.
const MOST_UNROLLED: usize = 8;
const LARGEST_UNROLLED: usize = 1024;
/// With shorter steps, other warps keep memory busy.
const LEAST_PREFETCHED: usize = 48;

/// Whether an element exists, and its offset in each row.
type Place<'k, I> = (Predicate<'k>, Vec<Value<'k, I>>);

/// It takes one element of each of some runs, and the cell of the first.
type TileWork<'k, 'a, I> = dyn Fn(&[Place<'k, I>], Value<'k, u32>) + 'a;

#[derive(Clone, Copy)]
struct Stack<'k, I> {
    cells: Cells<'k, Output>,
    stride: Value<'k, I>,
    row: usize,
}

impl<'k, I: IndexType> Stack<'k, I> {
    fn value(self, offsets: &[Value<'k, I>], index: usize) -> Cells<'k, Output> {
        I::step(self.cells, self.stride.mul_add(I::from(index as u32), offsets[self.row]), 1)
    }

    fn store(self, (exists, offsets): &Place<'k, I>, values: &[Dynamic<'k>]) {
        values
            .iter()
            .enumerate()
            .for_each(|(at, &value)| self.value(offsets, at).store(&[value], *exists));
    }
}

struct Thread<'k, 'a, I> {
    k: Kernel<'k>,
    before: &'a Formula,
    code: &'a ScanCode,
    variant: &'a ScanVariant,
    reads: Operands<'k, 'a>,
    writes: Option<Operands<'k, 'a>>,
    stacks: [Stack<'k, I>; 3],
    /// Of its run's first element, and from one step to the next.
    offsets: Vec<Value<'k, I>>,
    strides: Vec<Value<'k, I>>,
    /// Those of its run, or 0 if it has none.
    steps: Value<'k, u32>,
    state: Vec<Dynamic<'k>>,
    held: Vec<Value<'k, f64>>,
}

pub(super) fn write<I: IndexType>(
    k: Kernel,
    before: &Formula,
    code: &ScanCode,
    variant: &ScanVariant,
) {
    k.bound_launches(THREADS, 1);
    let (reads, rows) = (Operands::new(k, before, &variant.roles[0]), variant.all_rows());
    let writes =
        code.after.as_ref().map(|after| Operands::carrying(k, after, &variant.roles[1], true));
    let [count, len, run] = [(); 3].map(|()| k.parameter::<I>());
    let stack = |at: usize| {
        let primitive = if at == 1 { Primitive::Float(Format::F64) } else { code.state.0 };
        Stack {
            cells: Cells::new(k.array(), primitive),
            stride: k.parameter(),
            row: rows - OWN_ROWS + at,
        }
    };
    let (stacks, strides) = ([0, 1, 2].map(stack), (0..rows).map(|_| k.parameter()).collect());
    let index = k.block().cast::<I>().mul_add(I::from(THREADS as u32), k.thread()[0].cast::<I>());
    let zeros = vec![k.constant(I::from(0)); rows];
    let offsets =
        OperandWalk::read(k, variant.rank, rows).advance(zeros, index.min(count - I::from(1)));
    let has_run = index.is_below(count);
    let steps = has_run.select((len - offsets[rows - 1]).min(run).cast::<u32>(), 0);
    let first = |at: usize| stacks[0].value(&offsets, at).load(1, k.always())[0].variable();
    let state = (0..code.state.1).map(first).collect();
    let mut thread = Thread {
        k,
        before,
        code,
        variant,
        reads,
        writes,
        stacks,
        offsets,
        strides,
        steps,
        state,
        held: Vec::new(),
    };
    let coefficients = code.recurrence.coefficients();
    if coefficients <= MOST_HELD {
        thread.held = (0..coefficients).map(|at| thread.coefficient(at)).collect();
    }
    match &variant.planes {
        Some(planes) => thread.go_by_tiles(planes, run.cast()),
        None => thread.go_alone(),
    }
    if code.output == ScanOutput::Ends {
        stacks[2].store(&(has_run, thread.offsets), &thread.state);
    }
}

impl<'k, I: IndexType> Thread<'k, '_, I> {
    fn coefficient(&self, index: usize) -> Value<'k, f64> {
        let loaded =
            || self.stacks[1].value(&self.offsets, index).load(1, self.k.always())[0].typed();
        self.held.get(index).copied().unwrap_or_else(loaded)
    }

    fn unrolled(&self) -> usize {
        1 << (LARGEST_UNROLLED / self.code.step_size()).clamp(1, MOST_UNROLLED).ilog2()
    }

    /// An element of a run that has these steps and offsets.
    fn place(
        &self,
        (steps, offsets): (Value<'k, u32>, &[Value<'k, I>]),
        time: Value<'k, u32>,
    ) -> Place<'k, I> {
        let moved =
            |(&offset, &stride): (&Value<'k, I>, _)| time.cast::<I>().mul_add(stride, offset);
        (time.is_below(steps), offsets.iter().zip(&self.strides).map(moved).collect())
    }

    /// The places with only the rows of one formula.
    fn for_formula(&self, places: &[Place<'k, I>], formula: usize) -> Vec<Place<'k, I>> {
        let (first, len) = (formula * self.variant.rows[0], self.variant.rows[formula]);
        places.iter().map(|(exists, offsets)| (*exists, offsets[first..][..len].to_vec())).collect()
    }

    fn read(&self, places: &[Place<'k, I>]) -> Vec<Vec<Dynamic<'k>>> {
        self.reads
            .evaluate(&self.for_formula(places, 0))
            .into_iter()
            .map(|it| it.outputs.concat())
            .collect()
    }

    /// Takes a step where `exists` holds, and returns what that gives.
    fn advance(&self, inputs: &[Dynamic<'k>], exists: Predicate<'k>) -> Vec<Dynamic<'k>> {
        let coefficient = |at: usize| self.coefficient(at);
        let inputs = Vec::from_iter(inputs.iter().map(|it| it.cast(self.code.state.0)));
        let (next, values) =
            step(self.code.recurrence, (&self.state, self.code.state.0), &inputs, &coefficient);
        let given = match self.code.output {
            ScanOutput::Values(element) => {
                values().iter().map(|it| it.cast(element.primitive).variable()).collect()
            }
            ScanOutput::Starts => self.state.iter().map(|it| it.variable()).collect(),
            ScanOutput::Ends => Vec::new(),
        };
        self.state
            .iter()
            .zip(next)
            .for_each(|(own, next)| own.assign(next.where_else(exists, *own)));
        given
    }

    fn write(&self, places: &[Place<'k, I>], given: &[Vec<Dynamic<'k>>]) {
        match &self.writes {
            Some(writes) => drop(writes.evaluate_with(&self.for_formula(places, 1), given)),
            None => places
                .iter()
                .zip(given)
                .for_each(|(place, given)| self.stacks[2].store(place, given)),
        }
    }

    fn go_alone(&self) {
        let (k, at_once) = (self.k, self.unrolled().min(unroll(self.before, BYTES_IN_FLIGHT)));
        let at_once =
            self.code.after.as_ref().map_or(at_once, |it| at_once.min(unroll(it, BYTES_IN_FLIGHT)));
        k.for_each([k.constant(0), self.steps, k.constant(at_once as u32)], |first| {
            let places = Vec::from_iter(
                (0..at_once as u32).map(|it| self.place((self.steps, &self.offsets), first + it)),
            );
            let steps = self.read(&places).into_iter().zip(&places);
            self.write(
                &places,
                &Vec::from_iter(steps.map(|(inputs, (exists, _))| self.advance(&inputs, *exists))),
            );
        });
    }

    /// The whole warp must get here, with one length of a `run`.
    fn go_by_tiles(&self, planes: &[usize], run: Value<'k, u32>) {
        let (k, rows, [taken, given]) =
            (self.k, self.variant.all_rows(), self.code.step_types(self.before));
        let (warp, lane) = (k.thread()[0] / WARP as u32, k.thread()[0] % WARP as u32);
        let table =
            k.shared::<I>().step(warp, (self.variant.bytes_of_warp() / size_of::<I>()) as isize);
        let tile = k
            .shared::<u8>()
            .step(warp, self.variant.bytes_of_warp() as isize)
            .offset(self.variant.table_bytes() as isize);
        // The row of the time has the number of steps instead.
        for (row, &offset) in
            self.offsets[..rows - 1].iter().chain([&self.steps.cast()]).enumerate()
        {
            table.step(lane, 1).offset((row * WARP) as isize).store(&[offset], k.always());
        }
        k.warp_barrier();

        let cells = |types: &[Primitive], cell: Value<'k, u32>, further: usize| {
            let of_plane = |(plane, &primitive): (usize, &Primitive)| {
                let start =
                    WARP * PITCH * planes[..plane].iter().sum::<usize>() + further * planes[plane];
                Cells::new(
                    tile.step(cell, planes[plane] as isize).offset(start as isize),
                    primitive,
                )
            };
            Vec::from_iter(types.iter().enumerate().map(of_plane))
        };
        let load = |types: &[Primitive], (cell, further), exists| {
            Vec::from_iter(cells(types, cell, further).into_iter().map(|it| it.load(1, exists)[0]))
        };
        let store = |types: &[Primitive], (cell, further), values: &[Dynamic<'k>]| {
            cells(types, cell, further)
                .into_iter()
                .zip(values)
                .for_each(|(cell, &value)| cell.store(&[value], k.always()))
        };
        // Each lane takes one step of every run of the warp, for some runs at a time.
        let across = |formula: &Formula, time, work: &TileWork<'k, '_, I>| {
            let at_once = unroll(formula, BYTES_IN_FLIGHT).min(WARP);
            let lanes = at_once.min(16 / size_of::<I>());
            k.for_each([0, WARP, at_once].map(|it| k.constant(it as u32)), |first| {
                let of_row = |row: usize| {
                    let pieces = (0..at_once)
                        .step_by(lanes)
                        .map(|at| table.step(first, 1).offset((row * WARP + at) as isize));
                    Vec::from_iter(pieces.flat_map(|it| it.load(lanes, k.always())))
                };
                let all = Vec::from_iter((0..rows).map(of_row));
                let place = |at: usize| {
                    self.place(
                        (all[rows - 1][at].cast(), &Vec::from_iter(all.iter().map(|it| it[at]))),
                        time,
                    )
                };
                work(&Vec::from_iter((0..at_once).map(place)), first.mul_add(PITCH as u32, lane));
            });
        };
        k.rounds::<u32>((run + (WARP as u32 - 1)) / WARP as u32, Vec::new(), |round, _| {
            let first = round * WARP as u32;
            across(self.before, first + lane, &|places, cell| {
                self.read(places)
                    .iter()
                    .enumerate()
                    .for_each(|(at, inputs)| store(&taken, (cell, at * PITCH), inputs))
            });
            if self.code.step_size() >= LEAST_PREFETCHED {
                let (exists, later) = self.place((self.steps, &self.offsets), first + WARP as u32);
                self.reads.prefetch(exists, &later);
            }
            k.warp_barrier();
            let left = (self.steps.max(first) - first).min(WARP as u32);
            let mut from = k.constant(0);
            for at_once in [self.unrolled()].into_iter().filter(|&it| it > 1).chain([1]) {
                let to = left & !(at_once as u32 - 1);
                k.for_each(
                    [std::mem::replace(&mut from, to), to, k.constant(at_once as u32)],
                    |time| {
                        let cell = lane.mul_add(PITCH as u32, time);
                        for (at, inputs) in Vec::from_iter(
                            (0..at_once).map(|at| load(&taken, (cell, at), k.always())),
                        )
                        .iter()
                        .enumerate()
                        {
                            store(&given, (cell, at), &self.advance(inputs, k.always()));
                        }
                    },
                );
            }
            k.warp_barrier();
            if !given.is_empty() {
                across(
                    self.code.after.as_ref().unwrap_or(self.before),
                    first + lane,
                    &|places, cell| {
                        self.write(
                            places,
                            &Vec::from_iter(places.iter().enumerate().map(|(at, (exists, _))| {
                                load(&given, (cell, at * PITCH), *exists)
                            })),
                        )
                    },
                );
            }
            Vec::new()
        });
    }
}
