//! Plans and enqueues the launches of one reduction.

use super::binding::{Binding, Call, OperandKind, Words};
use super::formula::Formula;
use super::layout::PerAxis;
use super::reduce_kernel::{Level, MOST_ROUNDS, ReduceKernel, Reducer, SHARED_BYTES, round_len};
use super::walk::{WalkVariant, check_shape, push_walk, strides_along};
use crate::codegen::WARP;
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::exec::LaunchConfig;
use crate::kernels::{Catalog, Launch, Numbers, THREADS};
use crate::memory::Allocation;
use crate::raw::{Access, Claim};
use crate::shape::{ElementType, check_axes};

/// Enough blocks to keep any GPU busy to the end. It is fixed, so that all GPUs add in one order.
const ENOUGH_BLOCKS: usize = 2048;
const ALIGNED: OperandKind = OperandKind::Array { aligned: true };

/// The kernels that combine partial results, which all reductions of one kind and type share.
static LATER_LEVELS: Catalog<(Reducer, ElementType, ReduceKernel)> = Catalog::new();

pub(super) struct Reduction {
    pub combine: Reducer,
    /// The user's, and the one that reads partial results.
    formulas: [Formula; 2],
    /// Those of the call's arguments and of its output.
    types: Vec<ElementType>,
    kernels: Catalog<ReduceKernel>,
}

/// The elements of one level, and its axes, each innermost first.
struct Task {
    binding: Binding,
    kept: PerAxis,
    reduced: PerAxis,
}

impl Task {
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
    pub fn new(combine: Reducer, formula: Formula, output: ElementType) -> Self {
        let later = Formula::identity(combine.partial_types(formula.outputs()[0]));
        let types = [formula.inputs(), &[output]].concat();
        Self { combine, formulas: [formula, later], types, kernels: Catalog::new() }
    }

    /// The first level's task, with its arguments' words.
    fn task(&self, call: &Call, axes: Option<&[usize]>) -> Result<(Task, Words)> {
        let (formula, inputs) = (&self.formulas[0], self.formulas[0].inputs());
        let (mut binding, mut words) = (Binding::default(), Words::new());
        call.bind_first(inputs, &mut binding, &mut words)?;
        check_shape(formula, &binding)?;
        axes.map_or(Ok(()), |axes| check_axes(&binding.shape, axes))?;
        let is_reduced = |axis: &usize| axes.is_none_or(|axes| axes.contains(axis));
        let (reduced, kept) = (0..binding.shape.len()).rev().partition(is_reduced);
        let mut task = Task { binding, kept, reduced };
        ensure!(
            self.combine.adds() || task.count(&task.reduced) > 0,
            "there are no elements along the reduced axes of {:?}",
            task.binding.shape
        );
        // An index counts in the order of the axes.
        if !self.combine.finds_index() {
            let mut reduced = task.reduced.clone();
            reduced.sort_by_key(|&axis| task.stride(axis));
            task.reduced = reduced;
        }
        Ok((task, words))
    }

    #[track_caller]
    pub fn run(&self, stream: &Stream, call: &Call, axes: Option<&[usize]>) -> Result<()> {
        let (context, claims) = (stream.context(), call.claims(&stream.raw)?);
        let (mut task, mut words) = self.task(call, axes)?;
        let (output, address) = self.bind_output(call, &task)?;
        let outputs = output.count();
        if outputs == 0 {
            return crate::sys::fork::check();
        }
        // Everything that can fail for want of a kernel or of memory comes before the first launch.
        let (mut launches, mut partials) = (Vec::new(), Vec::<Allocation>::new());
        let total = task.count(&task.reduced);
        loop {
            let (launch, segments) =
                self.prepare(context, &task, &output, total, launches.len())?;
            let (types, first) = (self.formulas[1].inputs(), partials.len());
            words.push(address);
            if segments == 1 {
                words.extend(types.iter().map(|_| 0));
                launches.push((launch, words));
                // A longer array will compile nothing.
                self.prepare(context, &self.later_task(&output, 1, &task), &output, total, 1)?;
                break;
            }
            for element in types {
                partials.push(stream.allocate(outputs * segments * element.bytes())?);
            }
            let addresses = Words::from_iter(partials[first..].iter().map(|it| it.address));
            words.extend_from_slice(&addresses);
            launches.push((launch, std::mem::replace(&mut words, addresses)));
            task = self.later_task(&output, segments, &task);
        }
        let mut claims = claims.into_vec();
        claims.extend(partials.iter().map(|it| Claim::new(&it.resource, Access::Write)));
        // SAFETY: every array is claimed. The bindings keep the first level inside the arguments
        // and the last inside the output, and each level between has room for its segments.
        unsafe { Launch::submit_all(&launches, stream, &claims) }
    }

    /// Lays the output over the axes that are kept, or over all with length 1 on the others.
    fn bind_output(&self, call: &Call, task: &Task) -> Result<(Binding, u64)> {
        let (shape, index) = (&task.binding.shape, self.types.len() - 1);
        let bind = |shape: PerAxis| {
            let (mut binding, mut words) = (Binding { shape, ..Binding::default() }, Words::new());
            call.bind(index, &self.types, &mut binding, &mut words).map(|()| (binding, words[0]))
        };
        let kept = || task.kept.iter().rev().copied();
        let squeezed: PerAxis = kept().map(|axis| shape[axis]).collect();
        let len = |axis| if task.kept.contains(&axis) { shape[axis] } else { 1 };
        bind(squeezed.clone()).or_else(|error| {
            let (whole, address) = bind((0..shape.len()).map(len).collect()).or(Err(error))?;
            let strides = kept().map(|axis| whole.strides[axis]).collect();
            Ok((Binding { shape: squeezed, strides, ..whole }, address))
        })
    }

    /// The task whose elements are each output's `segments` partial results.
    fn later_task(&self, output: &Binding, segments: usize, earlier: &Task) -> Task {
        let (shape, rank) = ([&output.shape[..], &[segments]].concat(), output.shape.len());
        let dense = Binding::dense(&shape, self.formulas[1].inputs().len());
        let binding = Binding { is_wide: earlier.binding.is_wide, ..dense };
        Task { binding, kept: (0..rank).rev().collect(), reduced: PerAxis::from_slice(&[rank]) }
    }

    /// The launch of a level, and the segments that it leaves. `total` is the first level's length.
    fn prepare(
        &self,
        context: &Context,
        task: &Task,
        output: &Binding,
        total: usize,
        level: usize,
    ) -> Result<(Launch, usize)> {
        let (combine, formula, binding) =
            (self.combine, &self.formulas[level.min(1)], &task.binding);
        let mut arrangement = WalkVariant::of(formula, binding);
        arrangement.is_wide |= output.is_wide;
        let (is_wide, element) = (arrangement.is_wide, self.types[self.types.len() - 1]);
        let role = if element.complex { output.roles[0] } else { ALIGNED };
        let variant =
            ReduceKernel { arrangement, reduced_rank: task.reduced.len(), output: (element, role) };
        let emit = || Level { combine, formula, variant: &variant }.emit();
        let kernel = match level {
            0 => self.kernels.get_with(context, &variant, emit),
            _ => {
                LATER_LEVELS.get_with(context, &(combine, formula.types[0], variant.clone()), emit)
            }
        }?;

        let Geometry { team_size, along_rows, blocks_across, segment_len, segments } =
            Geometry::new(task, round_len(formula));
        let blocks = blocks_across.saturating_mul(segments);
        ensure!(
            blocks <= context.limits().grid[0],
            "the shape {:?} is too large to reduce",
            binding.shape
        );
        let shifts = if along_rows { [team_size, 1] } else { [1, THREADS / team_size] };
        let mut numbers = Numbers::default();
        numbers.push([task.count(&task.kept), task.count(&task.reduced), segment_len, segments]);
        numbers.push([blocks_across, team_size]);
        numbers.push(shifts.map(|step| step.ilog2() as usize));
        numbers.push([total]);
        let axis = |&axis: &usize| (binding.shape[axis], strides_along(formula, binding, axis));
        let kept = task.kept.iter().map(axis).zip(output.strides.iter().rev());
        push_walk(&mut numbers, is_wide, kept.map(|((len, own), &last)| (len, own.chain([last]))));
        push_walk(&mut numbers, is_wide, task.reduced.iter().map(axis));
        let config = LaunchConfig::new([blocks, 1, 1], [THREADS, 1, 1]).shared_memory(SHARED_BYTES);
        Ok((Launch::new(kernel, config, numbers), segments))
    }
}
