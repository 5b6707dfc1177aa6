//! One thread of a scan: where its elements are, and how it takes its steps.

use super::code::{ScanCode, ScanVariant};
use super::steps::step;
use crate::codegen::{Cells, Dynamic, Kernel, Output, Predicate, Value};
use crate::expr::formula::Formula;
use crate::expr::walk::{IndexType, Operands, unroll};
use crate::graph::ScanOutput;

/// What a thread has on its way from memory.
pub(super) const BYTES_IN_FLIGHT: usize = 128;
/// The steps that are written out in a row, and the instructions that they may take.
const MOST_UNROLLED: usize = 16;
const LARGEST_UNROLLED: usize = 2048;

/// Whether an element exists, and its offset in each row.
pub(super) type Place<'k, I> = (Predicate<'k>, Vec<Value<'k, I>>);

#[derive(Clone, Copy)]
pub(super) struct Stack<'k, I> {
    pub cells: Cells<'k, Output>,
    pub stride: Value<'k, I>,
    pub row: usize,
}

impl<'k, I: IndexType> Stack<'k, I> {
    pub fn value(self, offsets: &[Value<'k, I>], index: usize) -> Cells<'k, Output> {
        I::step(self.cells, self.stride.mul_add(I::from(index as u32), offsets[self.row]), 1)
    }

    pub fn store(self, (exists, offsets): &Place<'k, I>, values: &[Dynamic<'k>]) {
        values
            .iter()
            .enumerate()
            .for_each(|(at, &value)| self.value(offsets, at).store(&[value], *exists));
    }
}

pub(super) struct Thread<'k, 'a, I> {
    pub k: Kernel<'k>,
    pub before: &'a Formula,
    pub code: &'a ScanCode,
    pub variant: &'a ScanVariant,
    pub reads: Operands<'k, 'a>,
    pub writes: Option<Operands<'k, 'a>>,
    pub stacks: [Stack<'k, I>; 3],
    /// Of its run's first element, and from one step to the next.
    pub offsets: Vec<Value<'k, I>>,
    pub strides: Vec<Value<'k, I>>,
    /// Those of its run, or 0 if it has none.
    pub steps: Value<'k, u32>,
    pub state: Vec<Dynamic<'k>>,
    pub held: Vec<Value<'k, f64>>,
}

impl<'k, I: IndexType> Thread<'k, '_, I> {
    pub fn coefficient(&self, index: usize) -> Value<'k, f64> {
        let loaded =
            || self.stacks[1].value(&self.offsets, index).load(1, self.k.always())[0].typed();
        self.held.get(index).copied().unwrap_or_else(loaded)
    }

    pub fn unrolled(&self) -> usize {
        1 << (LARGEST_UNROLLED / self.code.step_size()).clamp(1, MOST_UNROLLED).ilog2()
    }

    /// An element of a run that has these steps and offsets.
    pub fn place(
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

    pub fn read(&self, places: &[Place<'k, I>]) -> Vec<Vec<Dynamic<'k>>> {
        self.reads
            .evaluate(&self.for_formula(places, 0))
            .into_iter()
            .map(|it| it.outputs.concat())
            .collect()
    }

    /// Takes a step where `exists` holds, and returns what that gives.
    pub fn advance(&self, inputs: &[Dynamic<'k>], exists: Predicate<'k>) -> Vec<Dynamic<'k>> {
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

    pub fn write(&self, places: &[Place<'k, I>], given: &[Vec<Dynamic<'k>>]) {
        match &self.writes {
            Some(writes) => drop(writes.evaluate_with(&self.for_formula(places, 1), given)),
            None => places
                .iter()
                .zip(given)
                .for_each(|(place, given)| self.stacks[2].store(place, given)),
        }
    }

    pub fn go_alone(&self) {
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
}
