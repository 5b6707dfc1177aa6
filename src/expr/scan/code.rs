//! What a scan's kernel is compiled for.

use crate::codegen::WARP;
use crate::expr::binding::OperandKind;
use crate::expr::formula::Formula;
use crate::graph::{Recurrence, ScanOutput};
use crate::shape::Primitive;
use smallvec::SmallVec;

pub(super) const THREADS: usize = 64;

#[derive(Debug, Hash)]
pub(crate) struct ScanCode {
    pub recurrence: Recurrence,
    pub output: ScanOutput,
    /// The type of the state's values, and their number.
    pub state: (Primitive, usize),
    /// If the steps give values, it takes those as its first input, and writes what it makes of them.
    pub after: Option<Formula>,
}

#[derive(Clone, PartialEq, Hash)]
pub(super) struct ScanVariant {
    /// Of the formula that gives the inputs, and of the one after the steps.
    pub roles: [SmallVec<[OperandKind; 16]>; 2],
    /// The offsets that each of those takes for an element.
    pub rows: [usize; 2],
    pub rank: usize,
    pub is_wide: bool,
    /// Whether all the runs of a block have the same filter. ptxas can then hold it in uniform registers. Filling those
    /// waits for memory, which a matrix's short run would not repay.
    pub shares_coefficients: bool,
    pub tile: Option<Tile>,
}

/// If runs lie along memory, a warp moves them through shared memory. A *tile* there has a row for each lane.
#[derive(Clone, PartialEq, Hash)]
pub(super) struct Tile {
    /// Those of a row, which are a power of two up to a warp's lanes.
    pub steps: usize,
    /// Whether its rows follow each other in one run, which the warp shares. Else each is in a run of its own.
    pub is_one_run: bool,
    /// The bytes of a cell in each plane.
    pub planes: Vec<usize>,
}

impl Tile {
    /// The cells from one row to the next. It is odd, so that threads meet different banks.
    pub fn pitch(&self) -> usize {
        self.steps + 1
    }

    /// Those of the planes before this one.
    pub fn bytes_before(&self, plane: usize) -> usize {
        WARP * self.pitch() * self.planes[..plane].iter().sum::<usize>()
    }
}

/// The rows that follow the formulas': one for each of the three stacks, and the time.
pub(super) const OWN_ROWS: usize = 4;

impl ScanCode {
    /// The types of what a step takes, and of what it gives.
    pub(super) fn step_types(&self, before: &Formula) -> [Vec<Primitive>; 2] {
        let given = match self.output {
            ScanOutput::Values(element) => vec![element.primitive; element.parts()],
            ScanOutput::Starts => vec![self.state.0; self.state.1],
            ScanOutput::Ends => Vec::new(),
        };
        [before.outputs().iter().map(|it| it.primitive).collect(), given]
    }

    /// The instructions of a step, roughly.
    pub(super) fn step_size(&self) -> usize {
        let each = if matches!(self.recurrence, Recurrence::Matrix { is_precise: true, .. }) {
            16
        } else {
            2
        };
        8 * self.state.1 + each * self.recurrence.coefficients()
    }
}

impl ScanVariant {
    pub fn all_rows(&self) -> usize {
        self.rows[0] + self.rows[1] + OWN_ROWS
    }

    pub fn threads_of_a_run(&self) -> usize {
        if self.tile.as_ref().is_some_and(|it| it.is_one_run) { WARP } else { 1 }
    }

    /// A warp has a table of its runs' offsets, and then its tile.
    pub fn table_bytes(&self) -> usize {
        self.all_rows() * WARP * if self.is_wide { 8 } else { 4 }
    }

    pub fn bytes_of_warp(&self) -> usize {
        self.tile.as_ref().map_or(0, |it| self.table_bytes() + it.bytes_before(it.planes.len()))
    }
}
