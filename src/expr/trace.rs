//! Records the operations of the closure that this thread is running: a map's as a formula, and a job's as a
//! graph.
//!
//! An `Expr` has no lifetime, so one can leave its closure. It carries its trace's number, and any
//! other trace that meets it fails. An operation has no way to return an error, so the trace keeps the first.

use super::formula::{Formula, FormulaNodes, Node};
use super::job_tape::JobTape;
use crate::codegen::Operation;
use crate::error::{Error, Result, ensure, error};
use crate::graph::{ArrayGraph, Function, NodeId, Parts};
use crate::shape::ElementType;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

/// In the units of [`Operation::size`]. Compiling this much takes seconds.
const LARGEST_SIZE: usize = 16_384;
const MOST_OPERANDS: usize = 64;

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

/// One real value of some trace. The default belongs to none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Symbol {
    trace: u64,
    node: usize,
}

/// The types of a closure's arguments or results, with the symbols of their parts.
///
/// Only the crate can make one, since a sealed trait's methods can be called through a bound.
#[derive(Debug)]
pub struct Slots {
    pub(super) types: Vec<ElementType>,
    /// Results add theirs. Arguments take theirs from the end, or if there are none, are a formula's inputs.
    pub(super) parts: Vec<Symbol>,
}

enum Recorded {
    Formula(FormulaNodes),
    Job(JobTape),
}

struct Tape {
    trace: u64,
    recorded: Recorded,
    failure: Option<Error>,
    /// The user's call of the array operation that is being recorded.
    caller: Option<&'static Location<'static>>,
}

fn with_tape<R>(work: impl FnOnce(&mut Tape) -> R) -> Option<R> {
    TAPE.try_with(|tape| tape.borrow_mut().as_mut().map(work)).ok().flatten()
}

fn check_size(size: usize) -> Result<()> {
    ensure!(
        size <= LARGEST_SIZE,
        "the closure has more than {LARGEST_SIZE} operations, where a division or a function counts as many; \
         split it into several"
    );
    Ok(())
}

impl Tape {
    fn node_of(&self, symbol: Symbol) -> Result<NodeId> {
        ensure!(
            symbol.trace == self.trace,
            "the closure uses an `Expr` that was made outside it, or on another thread; pass it as an argument"
        );
        match &self.recorded {
            Recorded::Job(job) => job.check_scope(symbol.node).map(|()| symbol.node),
            Recorded::Formula(_) => Ok(symbol.node),
        }
    }

    fn symbol(&self, node: NodeId) -> Symbol {
        Symbol { trace: self.trace, node }
    }

    fn fail(&mut self, error: Error, at: Option<&Location>) {
        self.failure.get_or_insert(match self.caller.or(at) {
            Some(caller) => error!(InvalidArgument, "{}, at {caller}", error.message()),
            None => error,
        });
    }

    fn job(&mut self) -> Result<&mut JobTape> {
        let Recorded::Job(job) = &mut self.recorded else {
            return Err(error!(
                InvalidArgument,
                "a map works on single elements; to work on whole arrays, make the closure a `Job`"
            ));
        };
        Ok(job)
    }

    fn add(&mut self, node: Node) -> Result<NodeId> {
        match &mut self.recorded {
            Recorded::Job(job) => job.add(node),
            Recorded::Formula(nodes) => {
                let added = nodes.add(node);
                check_size(nodes.operations()).map(|()| added)
            }
        }
    }
}

impl Symbol {
    /// What may take the place of a result that could not be recorded. Only this thread's trace has failed, so
    /// any other must not find its symbol in that place, under the result's type.
    pub(super) fn stand_in(self) -> Self {
        with_tape(|tape| Some(self).filter(|it| it.trace == tape.trace))
            .flatten()
            .unwrap_or_default()
    }

    /// `node` gets the way from a symbol to its node. Once the trace has failed, the result is the first of those
    /// symbols, which keeps the closure going on shapes like those that it expects.
    pub(super) fn recorded(node: impl FnOnce(&mut dyn FnMut(Self) -> usize) -> Node) -> Self {
        let record = |tape: &mut Tape| {
            let mut first = None;
            let node = node(&mut |symbol| {
                first = first.or(Some(symbol).filter(|it| it.trace == tape.trace));
                tape.node_of(symbol).map_err(|error| tape.fail(error, None)).unwrap_or(0)
            });
            if tape.failure.is_some() {
                return first;
            }
            let added = tape.add(node).map_err(|error| tape.fail(error, None));
            added.ok().map(|node| tape.symbol(node)).or(first)
        };
        with_tape(record).flatten().unwrap_or_default()
    }

    pub(super) fn leaf(node: Node) -> Self {
        Self::recorded(|_| node)
    }

    pub(super) fn apply(operation: Operation, operands: &[Self]) -> Self {
        Self::recorded(|nodes| {
            Node::Apply(operation, operands.iter().copied().map(nodes).collect())
        })
    }

    /// Checks that the operands of the caller's operation broadcast, so that an error names the caller's line.
    #[track_caller]
    pub(super) fn meet(operands: &[Self]) {
        let caller = Location::caller();
        with_tape(|tape| {
            let Recorded::Job(job) = &tape.recorded else { return };
            let nodes = operands.iter().map(|&it| tape.node_of(it)).collect::<Result<Vec<_>>>();
            if let Err(error) = nodes.and_then(|nodes| job.common_shape(&nodes)) {
                tape.fail(error, Some(caller));
            }
        });
    }

    /// Tells a job's gradient what `outputs` are.
    pub(super) fn note(function: Function, inputs: &[Self], outputs: &[Self]) {
        with_tape(|tape| {
            let [inputs, outputs] = [inputs, outputs].map(|all| {
                all.iter().map(|&it| tape.node_of(it)).collect::<Result<SmallVec<[_; 4]>>>()
            });
            if let (Recorded::Job(job), Ok(inputs), Ok(outputs)) =
                (&mut tape.recorded, inputs, outputs)
            {
                job.graph.note_composite(function, &inputs, &outputs);
            }
        });
    }

    /// The parts of a complex value, which in a job have one shape.
    pub(super) fn paired(parts: [Self; 2]) -> [Self; 2] {
        let pair = |tape: &mut Tape| {
            let [re, im] = parts.map(|part| tape.node_of(part).ok());
            let Recorded::Job(job) = &mut tape.recorded else { return None };
            let paired = job.paired([re?, im?]).map_err(|error| tape.fail(error, None));
            Some(paired.ok()?.map(|node| tape.symbol(node)))
        };
        with_tape(pair).flatten().unwrap_or_else(|| parts.map(Self::stand_in))
    }
}

/// Runs an array operation of the caller's. If that cannot be done, it gives `None`, and the trace fails.
#[track_caller]
pub(crate) fn attempt<R>(operation: impl FnOnce() -> Result<R>) -> Option<R> {
    let caller = Location::caller();
    let begin = |tape: &mut Tape| {
        let checked = tape.job().and_then(|job| job.check_size());
        checked.unwrap_or_else(|error| tape.fail(error, Some(caller)));
        tape.failure.is_none().then(|| {
            let outer = tape.caller;
            tape.caller.get_or_insert(caller);
            outer
        })
    };
    let outer = with_tape(begin)??;
    let result = operation();
    with_tape(|tape| {
        let result = result.map_err(|error| tape.fail(error, None)).ok();
        tape.caller = outer;
        result
    })?
}

/// Lends out the job that is being traced. `work` must use no `Expr`.
pub(crate) fn with_job<R>(work: impl FnOnce(&mut JobTape) -> Result<R>) -> Result<R> {
    let result = with_tape(|tape| work(tape.job()?));
    result.unwrap_or_else(|| Err(error!(InvalidArgument, "no closure is being traced")))
}

pub(super) fn nodes_of(symbols: &[Symbol]) -> Result<Parts> {
    with_job(|_| Ok(()))?;
    let nodes = |tape: &mut Tape| symbols.iter().map(|&symbol| tape.node_of(symbol)).collect();
    with_tape(nodes).expect("a job is being traced")
}

pub(super) fn symbol_of(node: NodeId) -> Symbol {
    with_tape(|tape| tape.symbol(node)).unwrap_or_default()
}

impl Slots {
    pub(super) fn empty() -> Self {
        Self { types: Vec::new(), parts: Vec::new() }
    }

    /// For arguments that are these arrays of the job that is being traced.
    pub(super) fn giving(arrays: &[Parts]) -> Self {
        let parts = arrays.iter().flatten().rev().map(|&node| symbol_of(node));
        Self { parts: parts.collect(), ..Self::empty() }
    }

    /// The arrays that have been listed, of the job that is being traced.
    pub(super) fn arrays(&self) -> Result<Vec<Parts>> {
        let mut nodes = nodes_of(&self.parts)?.into_iter();
        Ok(self.types.iter().map(|it| nodes.by_ref().take(it.parts()).collect()).collect())
    }
}

/// Runs `run` with a new tape, and returns what that has recorded.
fn record<R>(recorded: Recorded, run: impl FnOnce() -> Result<R>) -> Result<(Recorded, R)> {
    static NEXT_TRACE: AtomicU64 = AtomicU64::new(1);
    let trace = NEXT_TRACE.fetch_add(1, Ordering::Relaxed);
    // A closure may trace another.
    let outer = TAPE.replace(Some(Tape { trace, recorded, failure: None, caller: None }));
    let outcome = catch_unwind(AssertUnwindSafe(run));
    let tape = TAPE.replace(outer).expect("this trace is the innermost");
    // After a failure, the closure may have stumbled over a shape that it did not expect.
    tape.failure.map_or(Ok(()), Err)?;
    Ok((tape.recorded, outcome.unwrap_or_else(|panic| resume_unwind(panic))?))
}

/// `run` lists the closure's arguments and its results.
pub(super) fn trace_formula(run: impl FnOnce(&mut [Slots; 2])) -> Result<Formula> {
    let mut slots = [Slots::empty(), Slots::empty()];
    let (recorded, results) = record(Recorded::Formula(FormulaNodes::default()), || {
        run(&mut slots);
        let nodes = |tape: &mut Tape| slots[1].parts.iter().map(|&it| tape.node_of(it)).collect();
        with_tape(nodes).expect("the tape is in place")
    })?;
    let (Recorded::Formula(nodes), [inputs, outputs]) = (recorded, slots) else { unreachable!() };
    ensure!(!outputs.types.is_empty() || nodes.stores(), "the closure returns nothing");
    let count = inputs.types.len() + outputs.types.len();
    ensure!(
        count <= MOST_OPERANDS,
        "the closure has {count} arguments and results, and the limit is {MOST_OPERANDS}"
    );
    let formula = nodes.finish(results, [inputs.types, outputs.types]);
    check_size(formula.size).map(|()| formula)
}

/// The types that `declare` lists.
pub(super) fn trace_types(declare: impl FnOnce(&mut [Slots; 2])) -> [Vec<ElementType>; 2] {
    let mut slots = [Slots::empty(), Slots::empty()];
    let _outer = scopeguard::guard(TAPE.take(), |outer| TAPE.set(outer));
    declare(&mut slots);
    slots.map(|it| it.types)
}

/// `run` takes the arrays of arguments with these types and shapes, and gives those of the results.
pub(crate) fn trace_arrays(
    arguments: &[(ElementType, &[usize])],
    run: impl FnOnce(Vec<Parts>) -> Result<Vec<Parts>>,
) -> Result<ArrayGraph> {
    let (job, arrays) = JobTape::new(arguments);
    let (recorded, results) = record(Recorded::Job(job), || run(arrays))?;
    let Recorded::Job(job) = recorded else { unreachable!() };
    job.finish(results)
}
