//! Plans and enqueues the launches of a reduction, or of several over one read.

use super::binding::{Binding, Call, OperandKind, Words};
use super::formula::Formula;
use super::formula_kernels::FormulaKernels;
use super::layout::PerAxis;
use super::reduce_kernel::{Level, MOST_ROUNDS, ReduceKernel, SHARED_BYTES, Term};
use super::walk::{WalkVariant, check_shape, push_walk, spare_words, strides_along, unroll};
use crate::codegen::{Kernel, WARP};
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::exec::LaunchConfig;
use crate::kernels::{Launch, THREADS};
use crate::memory::Allocation;
use crate::raw::{Access, Claim};
use crate::shape::{ElementType, check_axes};
use smallvec::SmallVec;
use std::fmt;

/// Enough blocks to keep any GPU busy to the end. It is fixed, so that all GPUs add in one order.
const ENOUGH_BLOCKS: usize = 2048;
const BYTES_IN_FLIGHT: usize = 64;
const ALIGNED: OperandKind = OperandKind::Array { aligned: true };

/// Some reductions of one formula's results, along the same axes.
pub(crate) struct Reduction {
    pub terms: Vec<Term>,
    /// The user's, and the one that reads partial results.
    formulas: [Formula; 2],
    /// The elements of each that a thread takes at once.
    round_lens: [usize; 2],
    /// Those of the call's arguments and of its outputs.
    types: Vec<ElementType>,
    kernels: [FormulaKernels<ReduceKernel>; 2],
}

/// The elements of one level, and its axes, each innermost first.
#[derive(Debug)]
struct Task {
    binding: Binding,
    kept: PerAxis,
    reduced: PerAxis,
}

/// One launch. Its addresses are those of its arguments, which after the first level are the partial results of
/// the one before, then those of the outputs, and then those of its own partial results.
#[derive(Debug)]
pub(crate) struct ReduceLevel {
    task: Task,
    geometry: Geometry,
    /// Over the axes that are kept.
    outputs: Binding,
    /// The number that a mean divides by.
    total: usize,
    is_first: bool,
}

impl Task {
    fn new(binding: Binding, is_reduced: impl Fn(&usize) -> bool, counts: bool) -> Self {
        let (reduced, kept) = (0..binding.shape.len()).rev().partition(is_reduced);
        let mut task = Self { binding, kept, reduced };
        // An index counts in the order of the axes.
        if !counts {
            let mut reduced = task.reduced.clone();
            reduced.sort_by_key(|&axis| task.stride(axis));
            task.reduced = reduced;
        }
        task
    }

    fn count(&self, axes: &[usize]) -> usize {
        axes.iter().map(|&axis| self.binding.shape[axis]).product()
    }

    /// The stride along an axis of the array that has the most elements, if it varies there.
    fn stride(&self, axis: usize) -> usize {
        let size = |row: &&[isize]| {
            let varying = row.iter().zip(&self.binding.shape).filter(|(stride, _)| **stride != 0);
            varying.map(|(_, len)| len).product::<usize>()
        };
        let stride = self.binding.rows().max_by_key(size).map_or(0, |row| row[axis].unsigned_abs());
        if stride == 0 { usize::MAX } else { stride }
    }
}

/// How a level's elements are shared out.
#[derive(Debug)]
struct Geometry {
    team_size: usize,
    /// Whether neighbouring threads are in one team.
    along_rows: bool,
    blocks_across: usize,
    segment_len: usize,
    segments: usize,
}

impl Geometry {
    fn new(task: &Task, unroll: usize) -> Self {
        let (outputs, len) = (task.count(&task.kept), task.count(&task.reduced).max(1));
        let closest = |axes: &[usize]| axes.iter().map(|&axis| task.stride(axis)).min();
        let along_rows =
            closest(&task.kept).is_none_or(|kept| Some(kept) >= closest(&task.reduced));
        let for_rounds = |rounds: usize| len.div_ceil(unroll * rounds).next_power_of_two();
        // Rows want a warp each, and columns neighbours that fill two cache lines.
        let team_size = match along_rows {
            true if outputs < ENOUGH_BLOCKS => for_rounds(1),
            true => for_rounds(4).max(for_rounds(1).min(WARP)),
            false if outputs >= ENOUGH_BLOCKS * THREADS => {
                for_rounds(MOST_ROUNDS).min(THREADS / (2 * WARP))
            }
            false => for_rounds(1).min(THREADS / outputs.next_power_of_two().min(2 * WARP)),
        }
        .min(THREADS);
        let (blocks_across, round) = (outputs.div_ceil(THREADS / team_size), team_size * unroll);
        let rounds = len.div_ceil(round);
        let spread = rounds.saturating_mul(blocks_across) / ENOUGH_BLOCKS;
        let rounds = if rounds <= MOST_ROUNDS { rounds } else { spread.clamp(1, MOST_ROUNDS) };
        let segment_len = rounds * round;
        Self {
            team_size,
            along_rows,
            blocks_across,
            segment_len,
            segments: len.div_ceil(segment_len),
        }
    }
}

impl Reduction {
    pub fn new(terms: Vec<Term>, formula: Formula) -> Self {
        let later = Formula::identity(terms.iter().flat_map(Term::partial_types).collect());
        let types = formula.inputs().iter().copied().chain(terms.iter().map(|it| it.output));
        let round_lens = [&formula, &later].map(|it| unroll(it, BYTES_IN_FLIGHT));
        Self {
            types: types.collect(),
            terms,
            formulas: [formula, later],
            round_lens,
            kernels: [FormulaKernels::new(), FormulaKernels::new()],
        }
    }

    /// For a block whose threads read the same elements. Each must ask for more of them to keep memory busy.
    pub fn with_shared_reads(mut self) -> Self {
        self.round_lens[0] = unroll(&self.formulas[0], 4 * BYTES_IN_FLIGHT);
        self
    }

    /// The types of the arrays of partial results.
    pub fn partial_types(&self) -> &[ElementType] {
        self.formulas[1].inputs()
    }

    /// The launches for a binding of the formula's inputs. `outputs` has some elements, over the axes that are
    /// kept. A mean is divided by `total`.
    pub fn levels(
        &self,
        binding: Binding,
        axes: &[usize],
        outputs: &Binding,
        total: usize,
    ) -> SmallVec<[ReduceLevel; 2]> {
        let counts = self.terms.iter().any(|term| term.reducer.finds_index());
        let task = Task::new(binding, |axis| axes.contains(axis), counts);
        let geometry = Geometry::new(&task, self.round_lens[0]);
        let first = ReduceLevel { task, geometry, outputs: outputs.clone(), total, is_first: true };
        let next = |level: &ReduceLevel| (level.partials() > 0).then(|| self.level_after(level));
        std::iter::successors(Some(first), next).collect()
    }

    /// The level whose elements are each output's partial results.
    fn level_after(&self, earlier: &ReduceLevel) -> ReduceLevel {
        let &ReduceLevel { ref outputs, total, .. } = earlier;
        let shape = [&outputs.shape[..], &[earlier.geometry.segments]].concat();
        let dense = Binding::dense(&shape, self.partial_types().len());
        let binding = Binding { is_wide: earlier.task.binding.is_wide, ..dense };
        let task = Task::new(binding, |&axis| axis == outputs.shape.len(), true);
        let geometry = Geometry::new(&task, self.round_lens[1]);
        ReduceLevel { task, geometry, outputs: outputs.clone(), total, is_first: false }
    }

    /// Runs its one term.
    #[track_caller]
    pub(super) fn run(&self, stream: &Stream, call: &Call, axes: Option<&[usize]>) -> Result<()> {
        let (context, claims) = (stream.context(), call.claims(&stream.raw)?);
        let (mut binding, mut words) = (Binding::default(), Words::new());
        call.bind_first(self.formulas[0].inputs(), &mut binding, &mut words)?;
        check_shape(&self.formulas[0], &binding)?;
        let (shape, all) = (&binding.shape, PerAxis::from_iter(0..binding.shape.len()));
        let axes = axes.unwrap_or(&all);
        check_axes(shape, axes)?;
        let total = axes.iter().map(|&axis| shape[axis]).product();
        ensure!(
            self.terms[0].reducer.adds() || total > 0,
            "there are no elements along the reduced axes of {shape:?}"
        );
        let (output, address) = self.bind_output(call, shape, axes)?;
        if output.count() == 0 {
            return crate::sys::fork::check();
        }
        // Everything that can fail for want of a kernel or of memory comes before the first launch.
        let (mut launches, mut partials) = (Vec::new(), Vec::<Allocation>::new());
        let levels = self.levels(binding, axes, &output, total);
        for level in &levels {
            let (launch, mut addresses) = (self.prepare(context, level)?, Words::new());
            for element in self.partial_types() {
                let bytes = level.partials() * element.bytes();
                let memory = (bytes > 0).then(|| stream.allocate(bytes)).transpose()?;
                addresses.push(memory.as_ref().map_or(0, |it| it.address));
                partials.extend(memory);
            }
            words.push(address);
            words.extend_from_slice(&addresses);
            launches.push((launch, std::mem::replace(&mut words, addresses)));
        }
        if let [only] = &levels[..] {
            // A longer array will compile nothing.
            self.prepare(context, &self.level_after(only))?;
        }
        let mut claims = claims.into_vec();
        claims.extend(partials.iter().map(|it| Claim::new(&it.resource, Access::Write)));
        // SAFETY: every array is claimed. The bindings keep the first level inside the arguments
        // and the last inside the output, and each level between has room for its segments.
        unsafe { Launch::submit_all(&launches, stream, &claims) }
    }

    /// Lays the output over the axes that are kept, or over all with length 1 on the others.
    fn bind_output(&self, call: &Call, shape: &[usize], axes: &[usize]) -> Result<(Binding, u64)> {
        let index = self.types.len() - 1;
        let bind = |shape: PerAxis| {
            let (mut binding, mut words) = (Binding { shape, ..Binding::default() }, Words::new());
            call.bind(index, &self.types, &mut binding, &mut words).map(|()| (binding, words[0]))
        };
        let kept = || (0..shape.len()).filter(|axis| !axes.contains(axis));
        let squeezed: PerAxis = kept().map(|axis| shape[axis]).collect();
        let len = |axis| if axes.contains(&axis) { 1 } else { shape[axis] };
        bind(squeezed.clone()).or_else(|error| {
            let (whole, address) = bind((0..shape.len()).map(len).collect()).or(Err(error))?;
            let strides = kept().map(|axis| whole.strides[axis]).collect();
            Ok((Binding { shape: squeezed, strides, ..whole }, address))
        })
    }

    pub fn prepare(&self, context: &Context, level: &ReduceLevel) -> Result<Launch> {
        let ReduceLevel { task, geometry, outputs, total, is_first } = level;
        let (terms, formula, binding) =
            (&self.terms, &self.formulas[usize::from(!is_first)], &task.binding);
        let mut arrangement = WalkVariant::of(formula, binding);
        arrangement.is_wide |= outputs.is_wide;
        let is_wide = arrangement.is_wide;
        let role = |(term, &role): (&Term, _)| if term.output.complex { role } else { ALIGNED };
        let roles = terms.iter().zip(&outputs.roles).map(role).collect();
        let variant = ReduceKernel {
            arrangement,
            reduced_rank: task.reduced.len(),
            round_len: self.round_lens[usize::from(!is_first)],
            outputs: roles,
        };
        let write =
            |k: Kernel, formula: &Formula| Level { terms, formula, variant: &variant }.emit(k);
        let name = || {
            terms.iter().fold("cuguard".to_owned(), |name, term| name + "_" + term.reducer.name())
        };
        let room = spare_words(formula, binding).saturating_sub(outputs.strides.len());
        let kernels = &self.kernels[usize::from(!is_first)];
        let (kernel, mut numbers) =
            kernels.get(context, (formula, &variant, terms), room, (name, write))?;

        let Geometry { team_size, along_rows, blocks_across, segment_len, segments } = *geometry;
        let blocks = blocks_across.saturating_mul(segments);
        ensure!(
            blocks <= context.limits().grid[0],
            "the shape {:?} is too large to reduce",
            binding.shape
        );
        let shifts = if along_rows { [team_size, 1] } else { [1, THREADS / team_size] };
        numbers.push([task.count(&task.kept), task.count(&task.reduced), segment_len, segments]);
        numbers.push([blocks_across, team_size]);
        numbers.push(shifts.map(|step| step.ilog2() as usize));
        numbers.push([*total]);
        let axis = |&axis: &usize| (binding.shape[axis], strides_along(formula, binding, axis));
        let kept = task.kept.iter().map(axis).zip((0..task.kept.len()).rev());
        let written = |at: usize| outputs.rows().map(move |row| row[at]);
        push_walk(
            &mut numbers,
            is_wide,
            kept.map(|((len, own), at)| (len, own.chain(written(at)))),
        );
        push_walk(&mut numbers, is_wide, task.reduced.iter().map(axis));
        let config = LaunchConfig::new([blocks, 1, 1], [THREADS, 1, 1]);
        Ok(Launch::new(kernel, config.shared_memory(terms.len() * SHARED_BYTES), numbers))
    }
}

impl ReduceLevel {
    /// The elements in each of its arrays of partial results. The last level has none.
    pub fn partials(&self) -> usize {
        match self.geometry.segments {
            1 => 0,
            segments => self.outputs.count().saturating_mul(segments),
        }
    }
}

impl fmt::Debug for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reduction").field(&self.terms).field(&self.formulas[0]).finish()
    }
}
