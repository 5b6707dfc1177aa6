//! Lays a scan over its arrays, and gives its kernel the numbers.

use super::code::{ScanCode, ScanVariant, THREADS, Tile};
use super::kernel::write;
use crate::codegen::{Kernel, PORTABLE_SHARED_BYTES, WARP};
use crate::driver::Context;
use crate::error::{Result, ensure};
use crate::exec::LaunchConfig;
use crate::expr::binding::{Binding, NARROW};
use crate::expr::formula::Formula;
use crate::expr::formula_kernels::FormulaKernels;
use crate::expr::walk::{MOST_STRIDES, push_walk, strides_along};
use crate::graph::{Recurrence, ScanOutput};
use crate::kernels::Launch;
use crate::shape::is_along_memory;

/// A tile of fewer steps would use too little of each access.
const NARROWEST_TILE: usize = 4;

#[derive(Debug)]
pub(crate) struct ScanWalk {
    /// Of the formula that gives the inputs and of the one after the steps, over the inputs' shape.
    pub bindings: [Binding; 2],
    /// The strides of the first states, of the coefficients and of the stack that is written. Each starts with the one
    /// between its values. The caller has checked that they broadcast.
    pub stacks: [Vec<isize>; 3],
    pub axis: usize,
    pub run: usize,
}

/// Its addresses are those of the two formulas, and then of the stacks.
#[derive(Debug)]
pub(crate) struct Scan {
    pub before: Formula,
    pub code: ScanCode,
    pub walk: ScanWalk,
}

impl Scan {
    /// Each row's stride along an axis of the inputs, and whether that is from step to step.
    fn rows_along(&self, axis: usize) -> impl Iterator<Item = (isize, bool)> {
        let ScanWalk { bindings, stacks, .. } = &self.walk;
        let formulas =
            [Some(&self.before), self.code.after.as_ref()].into_iter().flatten().zip(bindings);
        let by_step = [false, false, self.code.output == ScanOutput::Starts];
        (formulas
            .flat_map(move |(formula, binding)| strides_along(formula, binding, axis))
            .map(|stride| (stride, true)))
        .chain(stacks.iter().map(move |strides| strides[1 + axis]).zip(by_step))
        .chain([(isize::from(axis == self.walk.axis), true)])
    }

    /// Threads are numbered along these axes in turn, each of which has so many runs.
    fn variant(&self, axes: &[usize], runs: &[usize]) -> ScanVariant {
        let ScanWalk { bindings, stacks, axis, run } = &self.walk;
        let alike = axes.iter().take_while(|&&it| stacks[1][1 + it] == 0);
        let alike: usize = alike.map(|&it| runs[it]).product();
        let formulas = [Some(&self.before), self.code.after.as_ref()];
        let rows = [0, 1].map(|at| {
            formulas[at].map_or(0, |it| bindings[at].rows().count() + it.positions.len())
        });
        let (types, shape) = (self.code.step_types(&self.before), &bindings[0].shape);
        let plane =
            |at: usize| types.iter().filter_map(|it| Some(it.get(at)?.bytes().max(4))).max();
        let plain = ScanVariant {
            roles: bindings.each_ref().map(|it| it.roles.clone()),
            rows,
            rank: axes.len(),
            shares_coefficients: matches!(self.code.recurrence, Recurrence::Sections(_))
                && (alike.is_multiple_of(THREADS) || alike == runs.iter().product()),
            is_wide: bindings.iter().any(|it| it.is_wide)
                || bindings[0].count() >= NARROW / self.code.state.1,
            tile: None,
        };
        let is_one_run = self.code.recurrence.shares_run(*run, *axis, shape);
        let tiled = |bits: u32| {
            let tile =
                Tile { steps: 1 << bits, is_one_run, planes: (0..).map_while(plane).collect() };
            ScanVariant { tile: Some(tile), ..plain.clone() }
        };
        let row = if is_one_run { run / WARP } else { *run };
        let widest =
            if is_along_memory(*axis, shape) { row.next_power_of_two().min(WARP) } else { 1 };
        let fits = |it: &ScanVariant| THREADS / WARP * it.bytes_of_warp() <= PORTABLE_SHARED_BYTES;
        (NARROWEST_TILE.ilog2()..=widest.ilog2()).rev().map(tiled).find(fits).unwrap_or(plain)
    }

    pub fn prepare(&self, context: &Context) -> Result<Launch> {
        let &ScanWalk { ref bindings, ref stacks, axis, run } = &self.walk;
        let (shape, mut runs) = (&bindings[0].shape, bindings[0].shape.to_vec());
        runs[axis] = shape[axis].div_ceil(run);
        let axes = Vec::from_iter((0..runs.len()).rev().filter(|&it| it == axis || runs[it] > 1));
        let (variant, count) = (self.variant(&axes, &runs), runs.iter().product::<usize>());
        let words = (variant.all_rows() + 3) * (axes.len() + 2);
        ensure!(
            words <= MOST_STRIDES,
            "a scan along the shape {shape:?} has too many axes; reshape it to fewer"
        );
        let threads = count.saturating_mul(variant.threads_of_a_run());
        ensure!(
            threads.div_ceil(THREADS) <= context.limits().grid[0],
            "the shape {shape:?} is too large for one kernel"
        );
        let write = |k: Kernel, before: &Formula| match variant.is_wide {
            false => write::<u32>(k, before, &self.code, &variant),
            true => write::<u64>(k, before, &self.code, &variant),
        };
        let (wanted, name) = ((&self.before, &variant, &self.code), || "cuguard_scan".into());
        let (kernel, mut numbers) =
            FormulaKernels::new().get(context, wanted, MOST_STRIDES - words, (name, write))?;

        numbers.push([count, shape[axis], run]);
        numbers.push(stacks.iter().map(|strides| strides[0].cast_unsigned()));
        numbers.push(self.rows_along(axis).map(|(stride, _)| stride.cast_unsigned()));
        let of_axis = |&own: &usize| {
            let of_runs = move |(stride, by_step): (isize, bool)| {
                if by_step && own == axis { stride.wrapping_mul(run as isize) } else { stride }
            };
            (runs[own], self.rows_along(own).map(of_runs))
        };
        push_walk(&mut numbers, variant.is_wide, axes.iter().map(of_axis));
        let config = LaunchConfig::covering([threads, 1, 1], [THREADS, 1, 1]);
        Ok(Launch::new(
            kernel,
            config.shared_memory(THREADS / WARP * variant.bytes_of_warp()),
            numbers,
        ))
    }
}
