//! Gradients, in reverse mode. A job is traced into a graph of its own, the *source*. That is *replayed* into the job
//! that is being traced, and then *swept* from its last node to its first.
//!
//! A node's *cotangent* is the gradient with respect to it. Every node is real, so a complex value's is the pair of its
//! parts', which is PyTorch's convention. The rules are written with a job's own operations, so the result is scheduled
//! like any other graph, and has a gradient in turn.

mod loops;
mod replay;
mod rules;
mod scalars;
mod scans;
mod source;
mod sweep;
mod views;
mod wholes;

use crate::error::{Result, ensure};
use crate::expr::axes::check_broadcast;
use crate::expr::{Expr, arrays_of, with_job};
use crate::graph::{Parts, converted};
use source::{ArrayFunction, Source};
use sweep::Sweep;

#[derive(Clone, Copy)]
pub(super) enum Seeds {
    /// There is one for each result, and only the gradients are wanted.
    Given,
    /// The one result is a number, and is wanted before the gradients.
    One,
}

/// The gradients of the first function at some arguments, for those that the second picks.
pub(super) fn differentiated(
    functions: [&ArrayFunction; 2],
    (arguments, given): (&[Parts], &[Parts]),
    seeds: Seeds,
) -> Result<Vec<Parts>> {
    let source = Source::traced(functions, arguments)?;
    let (graph, mut sweep) = (&source.graph, Sweep::after_replay(&source, arguments)?);
    let (seeds, mut results) = match seeds {
        Seeds::Given => (given.to_vec(), Vec::new()),
        Seeds::One => {
            let shape = graph.shape_of(&graph.results[0]);
            ensure!(
                shape.is_empty(),
                "a gradient needs a result with no axes, and this has the shape {shape:?}; sum it, or take a `vjp`"
            );
            (arrays_of(Expr::from(1.0f32))?, vec![sweep.replay.values(&graph.results[0])])
        }
    };
    for (result, seed) in graph.results.iter().zip(seeds) {
        let seed = with_job(|job| {
            check_broadcast(job.graph.shape_of(&seed), graph.shape_of(result))
                .map_err(|error| error.during("give a result its seed"))?;
            Ok(job.graph.broadcast_to(&seed, graph.shape_of(result)))
        })?;
        sweep.add(result, &seed)?;
    }
    sweep.run(None)?;
    for &argument in &source.chosen {
        let gradient = sweep.whole_or_zeros(argument)?;
        results.push(with_job(|job| {
            Ok(converted(&mut job.graph, &gradient, graph[argument].element.primitive))
        })?);
    }
    Ok(results)
}
