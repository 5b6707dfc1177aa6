//! What makes a recurrence parallel along its line.
//!
//! The line is cut into runs. One scan finds the state that each run would end in by itself. Those states follow a
//! recurrence of their own, which is solved in the same way, and gives each run its true start. A last scan takes each
//! run from there. How a line is cut depends only on the shape, so a result has the same bits every time.

use super::recording::{check_trace, parts_of};
use crate::error::{Result, ensure};
use crate::expr::{Element, Expr, values_of, with_job};
use crate::graph::{NodeId, NodeOp, Parts, Recurrence, ScanLine, ScanOutput, Scanning};
use crate::shape::is_along_memory;

/// A line is one run if there are this many. Fewer keep memory busy where they lie along it, and fewer still
/// where a warp then shares each.
const MANY_LINES: [usize; 3] = [1 << 16, 1 << 14, 1 << 11];
const LONGEST_LINE: usize = 1 << 30;
/// Else there are about this many runs, of a length within these. A filter has more to do for each. A shared run is
/// quickest as one whole tile, which is the longest.
const RUNS: usize = 1 << 20;
const RUNS_OF_FILTERS: usize = 1 << 16;
const RUN_LENGTHS: [usize; 2] = [32, 1024];
/// Each step with a matrix waits for memory.
const MATRIX_RUN: usize = 8;

/// The precise matrix of a longer filter would take seconds to compile.
const HIGHEST_PARALLEL_ORDER: usize = 16;

/// A recurrence with its inputs, each of which is real.
#[derive(Clone)]
pub(super) struct Lines {
    pub recurrence: Recurrence,
    pub line: ScanLine,
    pub inputs: Vec<NodeId>,
    pub coefficients: Option<Expr<f64>>,
    pub shape: Vec<usize>,
    pub run: usize,
}

impl Lines {
    pub fn new(
        recurrence: Recurrence,
        line: ScanLine,
        inputs: &[NodeId],
        coefficients: Option<Expr<f64>>,
    ) -> Result<Self> {
        check_trace()?;
        let shape = with_job(|job| Ok(job.graph.shape_of(inputs).to_vec()))?;
        let (len, count) = (shape[line.axis], shape.iter().product::<usize>());
        let is_last = is_along_memory(line.axis, &shape);
        let one_of =
            |runs: usize| (count / runs).next_power_of_two().clamp(RUN_LENGTHS[0], RUN_LENGTHS[1]);
        let is_shared = recurrence.shares_run(len, line.axis, &shape);
        let many = MANY_LINES[usize::from(is_last) + usize::from(is_shared)];
        let run = match recurrence {
            _ if count / len >= many && len <= LONGEST_LINE => len,
            Recurrence::Sections(it) if it.order > HIGHEST_PARALLEL_ORDER => len,
            Recurrence::Running(_) if is_shared => RUN_LENGTHS[1],
            Recurrence::Running(_) => one_of(RUNS),
            Recurrence::Sections(_) => one_of(RUNS_OF_FILTERS),
            Recurrence::Matrix { .. } => MATRIX_RUN,
        };
        ensure!(
            run <= LONGEST_LINE,
            "a filter of an order above {HIGHEST_PARALLEL_ORDER} takes at most 2^30 samples at a time, not {len}"
        );
        // Three scans take longer than one of twice the steps.
        let run = if len <= 2 * run { len } else { run };
        Ok(Self { recurrence, line, inputs: inputs.into(), coefficients, shape, run })
    }

    /// The lines of the states in a stack.
    pub fn of_states<W: Element>(
        recurrence: Recurrence,
        axis: usize,
        states: Expr<W>,
        coefficients: Option<Expr<f64>>,
    ) -> Result<Self> {
        let inputs = (0..states.len_along(0)).map(|at| Ok(parts_of(states.at(0, at))?[0]));
        Self::new(
            recurrence,
            ScanLine { axis, is_reversed: false },
            &inputs.collect::<Result<Vec<_>>>()?,
            coefficients,
        )
    }

    pub fn runs(&self) -> usize {
        self.shape[self.line.axis].div_ceil(self.run)
    }

    /// `starts` is a stack with the state before each run.
    pub fn scan<W: Element>(&self, starts: Expr<W>, output: ScanOutput) -> Result<Parts> {
        check_trace()?;
        let stacks =
            [Some(parts_of(starts)), self.coefficients.map(parts_of)].into_iter().flatten();
        let stacks = stacks.map(|parts| Ok(parts?[0])).collect::<Result<_>>()?;
        let &Self { recurrence, line, run, .. } = self;
        let scanning =
            Scanning { recurrence, line, run, inputs: self.inputs.clone(), stacks, output };
        with_job(|job| Ok(job.graph.add_whole(NodeOp::Scan(scanning.into()))))
    }

    pub fn states<W: Element>(&self, starts: Expr<W>, output: ScanOutput) -> Result<Expr<W>> {
        Ok(values_of(&[self.scan(starts, output)?]))
    }
}
