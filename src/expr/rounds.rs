//! Evaluates a formula for all of a thread's elements: unrolled, or if that would be too much code, in a loop.
//!
//! Registers cannot be indexed. So each round of the loop branches to the moves and loads that fetch its own group,
//! runs the one copy of the formula, and branches again to put the results away.

use super::evaluation::{ElementInputs, Evaluated};
use super::formula::Formula;
use crate::codegen::{Dynamic, Kernel, Value};
use crate::shape::{ElementType, Primitive};

/// Beyond this much code in all, a pass takes seconds to compile.
const LARGEST_UNROLLED: usize = 6400;
/// This many elements overlap in a round, if the formula asks for no number of its own.
const ROUND_LEN: usize = 4;

/// What a formula takes for each of a thread's elements.
pub(crate) struct ThreadInputs<'k, 'a> {
    /// Writes the code that fetches the element of this index.
    pub fetch: &'a dyn Fn(usize) -> ElementInputs<'k>,
    /// For each input, its parts if all elements have the same.
    pub scalars: Vec<Option<Vec<Dynamic<'k>>>>,
    /// For each element, variables that its results may overwrite once its group has been fetched.
    pub spare: Vec<Vec<Dynamic<'k>>>,
}

impl Formula {
    /// Whether this many copies would be too much code, so that it takes [`Self::evaluate_in_rounds`].
    pub fn needs_rounds(&self, count: usize) -> bool {
        self.size * count > LARGEST_UNROLLED
    }

    pub fn evaluate_in_rounds<'k>(
        &self,
        k: Kernel<'k>,
        given: ThreadInputs<'k, '_>,
    ) -> Vec<Evaluated<'k>> {
        let (count, len) = (given.spare.len(), self.group_len().unwrap_or(ROUND_LEN));
        let variable = |primitive| k.dynamic_constant(primitive, 0).variable();
        let places = |spare: &Vec<Dynamic<'k>>| {
            let mut spare = spare.iter().copied().peekable();
            self.evaluated(|node| {
                let primitive = self.primitives[node];
                spare.next_if(|it| it.primitive == primitive).unwrap_or_else(|| variable(primitive))
            })
        };
        let results = Vec::from_iter(given.spare.iter().map(places));

        k.rounds::<u32>(k.constant(count.div_ceil(len) as u32), Vec::new(), |round, _| {
            k.forbid_unrolling();
            let input = |(element, scalar): (&ElementType, &Option<Vec<Dynamic<'k>>>)| {
                let variables = || (0..element.parts()).map(|_| variable(element.primitive));
                scalar.clone().unwrap_or_else(|| variables().collect())
            };
            let group = Vec::from_iter((0..len).map(|_| ElementInputs {
                inputs: self.inputs().iter().zip(&given.scalars).map(input).collect(),
                positions:
                    self.positions.iter().map(|_| variable(Primitive::Unsigned(4))).collect(),
                may_load: variable(Primitive::Bool).typed(),
            }));
            for_members(k, round, [count, len], |index, member| {
                let (own, fetched) = (&group[member], (given.fetch)(index));
                for (slot, _) in given.scalars.iter().enumerate().filter(|(_, it)| it.is_none()) {
                    assign(&own.inputs[slot], &fetched.inputs[slot]);
                }
                assign(&own.positions, &fetched.positions);
                let [own, fetched] =
                    [own, &fetched].map(|it| Dynamic::of(it.may_load, Primitive::Bool));
                own.assign(fetched);
            });
            let computed = self.evaluate(k, &group);
            for_members(k, round, [count, len], |index, member| {
                assign(&results[index].values(), &computed[member].values());
            });
            Vec::new()
        });
        results
    }
}

/// Each round runs what `write` gives for its own elements. That takes an index among all, and one in the group.
fn for_members<'k>(
    k: Kernel<'k>,
    round: Value<'k, u32>,
    [count, len]: [usize; 2],
    write: impl Fn(usize, usize),
) {
    for first in (0..count).step_by(len) {
        k.when(round.equals((first / len) as u32), || {
            (first..count.min(first + len)).for_each(|index| write(index, index - first));
        });
    }
}

fn assign<'k>(variables: &[Dynamic<'k>], values: &[Dynamic<'k>]) {
    variables.iter().zip(values).for_each(|(variable, &value)| variable.assign(value));
}
