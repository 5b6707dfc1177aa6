//! The rule for a loop, whose rounds are swept from the last to the first.
//!
//! Each round needs its states again. So the loop is run once more, and keeps them at the start of each *stretch*, of
//! about the root of its count. Each stretch is then run from there, keeps them for each round, and is swept. States that
//! no rule needs, as in a linear loop, are dropped with all else that is not needed.

use super::sweep::Sweep;
use crate::codegen::Operation;
use crate::error::Result;
use crate::expr::with_job;
use crate::graph::{ArrayGraph, Atom, Index, NodeId, NodeOp, Parts, Placed, filled_with_zeros};
use crate::job::ops::{reindexed, repeat_arrays};
use crate::shape::{Primitive, count_of};
use rustc_hash::FxHashSet;

/// A loop of this many rounds is one stretch.
const SHORT: usize = 8;

/// What the rounds of a loop's sweep carry.
struct Reversal {
    of_loop: NodeId,
    /// The variables whose cotangents come first.
    live: Vec<usize>,
    /// The values from outside, whose sums follow, and the parts of them that have got any terms.
    taken: Vec<Parts>,
    reached: FxHashSet<NodeId>,
}

fn counter(value: i64) -> Result<Parts> {
    with_job(|job| {
        Ok(Parts::from_slice(&[job
            .graph
            .add(NodeOp::Constant(Primitive::Signed(8), value as u64))]))
    })
}

fn counted(from: &Parts, step: i64) -> Result<Parts> {
    let step = counter(step)?[0];
    with_job(|job| {
        Ok(Parts::from_slice(&[job
            .graph
            .add(NodeOp::Apply(Operation::Add, [from[0], step][..].into()))]))
    })
}

/// The indices of a state of this shape in its stack.
fn layer(number: &Parts, shape: &[usize]) -> Vec<Index> {
    [Index::of(Atom::Value(number[0]))].into_iter().chain(Index::identity(shape)).collect()
}

/// What `each` makes of each of some arrays.
fn for_each(
    arrays: &[Parts],
    mut each: impl FnMut(&mut ArrayGraph, usize, &Parts) -> Result<Parts>,
) -> Result<Vec<Parts>> {
    with_job(|job| {
        arrays.iter().enumerate().map(|(at, parts)| each(&mut job.graph, at, parts)).collect()
    })
}

/// Calls `round` with the states in each layer of some stacks, from the last down, and with what it gave before.
fn unstacked(
    count: usize,
    stacks: &[Parts],
    mut carried: Vec<Parts>,
    round: impl FnOnce(Vec<Parts>, Vec<Parts>) -> Result<Vec<Parts>>,
) -> Result<Vec<Parts>> {
    carried.push(counter(count as i64 - 1)?);
    let mut last = repeat_arrays(count, carried, |mut carried| {
        let number = carried.pop().expect("it has a counter");
        let states = for_each(stacks, |graph, _, stack| {
            reindexed(graph, stack, (graph.shape_of(stack)[1..].into(), false), |_, shape| {
                layer(&number, shape)
            })
        })?;
        let mut next = round(states, carried)?;
        next.push(counted(&number, -1)?);
        Ok(next)
    })?;
    last.pop();
    Ok(last)
}

impl Sweep<'_> {
    pub fn reverse_loop(&mut self, of_loop: NodeId) -> Result<()> {
        let (source, live) = (self.replay.source, self.live_variables(of_loop));
        if live.is_empty() {
            return Ok(());
        }
        let (it, taken) = (source.graph.as_loop(of_loop), source.taken_by(of_loop));
        let last =
            live.iter().map(|&at| self.whole_or_zeros(source.finals[&it.variables[at].state]));
        let mut carried = last.collect::<Result<Vec<_>>>()?;
        // The rounds add to cotangents of their own.
        let outside = std::mem::take(&mut self.cotangents);
        for value in &taken {
            carried.push(self.value_or_zeros(value)?);
        }
        let (mut reversal, initial) = (
            Reversal { of_loop, live, taken, reached: FxHashSet::default() },
            self.replay.initial(of_loop),
        );
        if it.count <= SHORT {
            carried = self.reverse_stretch(&mut reversal, it.count, initial, carried)?;
        } else {
            let (len, stretches) = (it.count.isqrt(), it.count / it.count.isqrt());
            let (stacks, rest) = self.stacked(of_loop, [stretches, len], initial)?;
            if it.count > stretches * len {
                carried =
                    self.reverse_stretch(&mut reversal, it.count - stretches * len, rest, carried)?;
            }
            carried = unstacked(stretches, &stacks, carried, |states, carried| {
                self.reverse_stretch(&mut reversal, len, states, carried)
            })?;
        }
        self.cotangents = outside;

        let (first, sums) = carried.split_at(reversal.live.len());
        for (&at, cotangent) in reversal.live.iter().zip(first) {
            self.add(&it.variables[at].initial, cotangent)?;
        }
        let sums = reversal.taken.iter().flatten().zip(sums.iter().flatten());
        sums.filter(|(part, _)| reversal.reached.contains(part))
            .try_for_each(|(&part, &sum)| self.add(&[part], &[sum]))
    }

    /// The variables whose last states have cotangents, and those that they depend on.
    fn live_variables(&self, of_loop: NodeId) -> Vec<usize> {
        let (source, it) = (self.replay.source, self.replay.source.graph.as_loop(of_loop));
        let all = || (0..it.variables.len()).filter(|&at| source.is_active[it.variables[at].state]);
        let mut live = Vec::from_iter(
            all().filter(|&at| self.reaches(source.finals[&it.variables[at].state])),
        );
        loop {
            let needed = source
                .graph
                .reachable(live.iter().flat_map(|&at| it.variables[at].next.clone()), it.level);
            let is_live = |at: &usize| {
                live.contains(at) || needed.binary_search(&it.variables[*at].state).is_ok()
            };
            match Vec::from_iter(all().filter(is_live)) {
                more if more.len() > live.len() => live = more,
                _ => return live,
            }
        }
    }

    /// The states at the start of each of `count` stretches of `len` rounds, in stacks, and those after the last.
    fn stacked(
        &mut self,
        of_loop: NodeId,
        [count, len]: [usize; 2],
        states: Vec<Parts>,
    ) -> Result<(Vec<Parts>, Vec<Parts>)> {
        let (variables, zero) = (states.len(), counter(0)?);
        let stacks = for_each(&states, |graph, _, state| {
            let shape = [&[count], graph.shape_of(state)].concat();
            count_of(&shape).map(|_| filled_with_zeros(graph, graph.type_of(state), &shape))
        })?;
        let mut last = repeat_arrays(count, [stacks, states, vec![zero]].concat(), |all| {
            let (stacks, states, number) =
                (&all[..variables], &all[variables..2 * variables], &all[2 * variables]);
            let stacks = for_each(stacks, |graph, at, base| {
                let (values, shape) = (states[at].clone(), graph.shape_of(&states[at]));
                let (is_empty, placed) =
                    (shape.contains(&0), Placed { values, indices: layer(number, shape) });
                Ok(if is_empty {
                    base.clone()
                } else {
                    graph.add_whole(NodeOp::Updated { placed, base: base.clone() })
                })
            })?;
            Ok([
                stacks,
                self.replay.advanced(of_loop, len, states.into())?,
                vec![counted(number, 1)?],
            ]
            .concat())
        })?;
        last.pop();
        let states = last.split_off(variables);
        Ok((last, states))
    }

    fn reverse_stretch(
        &mut self,
        reversal: &mut Reversal,
        count: usize,
        states: Vec<Parts>,
        carried: Vec<Parts>,
    ) -> Result<Vec<Parts>> {
        let (stacks, _) = self.stacked(reversal.of_loop, [count, 1], states)?;
        unstacked(count, &stacks, carried, |states, carried| {
            self.reverse_round(reversal, states, &carried)
        })
    }

    fn reverse_round(
        &mut self,
        reversal: &mut Reversal,
        states: Vec<Parts>,
        carried: &[Parts],
    ) -> Result<Vec<Parts>> {
        let Reversal { of_loop, live, taken, reached } = reversal;
        let (variables, (of_next, sums)) =
            (&self.replay.source.graph.as_loop(*of_loop).variables, carried.split_at(live.len()));
        self.replay.round(*of_loop, states)?;
        let sums = || taken.iter().flatten().zip(sums.iter().flatten());
        self.cotangents = sums().map(|(&part, &sum)| (self.key(part), sum)).collect();
        for (&at, cotangent) in live.iter().zip(of_next) {
            self.add(&variables[at].next, cotangent)?;
        }
        self.run(Some(*of_loop))?;
        reached.extend(
            sums()
                .filter(|(part, sum)| self.cotangents[&self.key(**part)] != **sum)
                .map(|(part, _)| part),
        );
        let mut next = live
            .iter()
            .map(|&at| self.whole_or_zeros(variables[at].state))
            .collect::<Result<Vec<_>>>()?;
        for value in taken.iter() {
            next.push(self.value_or_zeros(value)?);
        }
        Ok(next)
    }
}
