//! Loops whose body is traced once.

use crate::error::{Result, ensure};
use crate::expr::axes::check_broadcast;
use crate::expr::{Exprs, arrays_of, attempt, values_of, with_job};
use crate::graph::{Loop, LoopVariable, MAIN_LEVEL, NodeId, NodeOp, Parts};

const DEEPEST_NESTING: usize = 8;
const MOST_ROUNDS: usize = i32::MAX as usize;

/// Applies `body` to `state` this many times, and returns the last state.
///
/// The body is traced once, so the job takes as long to plan for any count. The state is an `Expr`, or a tuple or
/// an array of them, and each keeps its shape. Whatever the body computes without the state is computed once,
/// before the loop. For the number of the round, carry a counter.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// // Heron's method.
/// let root = Job::new(|x: Expr<f64>| repeat(10, x, |guess| 0.5 * (guess + x / guess)));
/// assert_eq!(stream.download(&root.call(&stream, &stream.upload(&[4.0f64, 81.0])?)?)?, [2.0, 9.0]);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn repeat<S: Exprs>(count: usize, state: S, body: impl FnOnce(S) -> S) -> S {
    if count == 0 {
        return state;
    }
    let Some((initial, states)) = attempt(|| open(count, arrays_of(state)?)) else {
        return values_of(&[]);
    };
    let next = body(values_of(&current(&states).unwrap_or_default()));
    values_of(&attempt(|| close(count, &initial, &states, arrays_of(next)?)).unwrap_or(initial))
}

/// [`repeat`] for any number of arrays, and at least one round.
pub(in crate::job) fn repeat_arrays(
    count: usize,
    initial: Vec<Parts>,
    body: impl FnOnce(Vec<Parts>) -> Result<Vec<Parts>>,
) -> Result<Vec<Parts>> {
    let (initial, states) = open(count, initial)?;
    close(count, &initial, &states, body(current(&states)?)?)
}

fn current(states: &[NodeId]) -> Result<Vec<Parts>> {
    with_job(|job| Ok(states.iter().map(|&state| job.graph.parts_of(state)).collect()))
}

/// Also returns the node of each state.
fn open(count: usize, initial: Vec<Parts>) -> Result<(Vec<Parts>, Vec<NodeId>)> {
    ensure!(count <= MOST_ROUNDS, "a loop has at most {MOST_ROUNDS} rounds, not {count}");
    with_job(|job| {
        ensure!(
            job.open_loops.len() < DEEPEST_NESTING,
            "loops nest at most {DEEPEST_NESTING} deep, and a gradient takes two for each"
        );
        job.open_loops.push(job.graph.nodes.len());
        let (level, graph) = (MAIN_LEVEL + job.open_loops.len() as u32, &mut job.graph);
        let state = |parts: &Parts| {
            let (element, shape) = (graph.type_of(parts), graph.shape_of(parts).into());
            let state = graph.add(NodeOp::State { element, shape, level, tag: graph.new_tag() });
            graph.nodes[state].halved = graph.halved_of(parts);
            state
        };
        let states = initial.iter().map(state).collect();
        Ok((initial, states))
    })
}

fn close(
    count: usize,
    initial: &[Parts],
    states: &[NodeId],
    next: Vec<Parts>,
) -> Result<Vec<Parts>> {
    with_job(|job| {
        let (level, graph) = (MAIN_LEVEL + job.open_loops.len() as u32, &mut job.graph);
        job.open_loops.pop();
        let variable = |((&state, initial), next): ((&NodeId, &Parts), Parts)| {
            let shape = graph[state].shape.clone();
            check_broadcast(graph.shape_of(&next), &shape)
                .map_err(|error| error.during("make what a loop's body returns its next state"))?;
            Ok(LoopVariable {
                state,
                initial: initial.clone(),
                next: graph.broadcast_to(&next, &shape),
            })
        };
        let variables: Vec<_> =
            states.iter().zip(initial).zip(next).map(variable).collect::<Result<_>>()?;
        for LoopVariable { state, next, .. } in &variables {
            graph.nodes[*state].halved = graph.halved_of(&[*state, next[0]]);
        }
        let of_loop = graph.add(NodeOp::Loop(Loop { count, level, variables }.into()));
        Ok(states.iter().map(|&state| graph.add_whole(NodeOp::Final { of_loop, state })).collect())
    })
}
