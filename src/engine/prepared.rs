//! Gathers what a recipe's steps need: cuFFT plans, kernels, tables and addresses.

use super::compile::{CompiledPass, load_pass};
use super::cufft::CufftPlan;
use super::job_cache::JobCache;
use super::native::{Hardware, Rates, Reported};
use super::options::Direction;
use super::recipe::{Action, Buffer, Recipe, RecipeStep};
use crate::driver::Context;
use crate::error::Result;
use crate::kernels::Launch;
use crate::memory::Allocation;
use crate::raw::{Access, Resource};
use smallvec::SmallVec;
use std::sync::Arc;

/// A recipe with its cuFFT plans and tables. Its kernels come later, in a [`Loaded`].
pub(crate) struct Prepared {
    pub recipe: Recipe,
    /// One for each cuFFT step, in order.
    pub plans: Vec<Arc<CufftPlan>>,
    /// Scratch memory follows cuFFT's part of the work area.
    scratch_offset: usize,
    pub work_bytes: usize,
}

/// Where a step finds a buffer: at an offset from one of a run's addresses, or from 0.
#[derive(Clone, Copy)]
pub(crate) struct BufferAddress {
    pub base: usize,
    pub offset: u64,
}

pub(crate) struct LoadedStep {
    /// A pass in chunks has a second one, for the last chunk.
    pub launches: Vec<Launch>,
    pub places: SmallVec<[BufferAddress; 4]>,
}

/// A [`Prepared`] recipe's kernels and addresses, for buffers of one alignment.
pub(crate) struct Loaded {
    pub steps: Vec<LoadedStep>,
    /// The tables, callback data, plans and modules that every run claims.
    pub held: Vec<(Arc<Resource>, Access)>,
    _tables: Vec<Arc<Allocation>>,
}

pub(crate) fn hardware_of(context: &Context) -> Hardware {
    let limits = context.limits();
    Hardware {
        shared_per_block: limits.shared_memory,
        shared_per_multiprocessor: limits.shared_memory_per_multiprocessor,
        threads_per_multiprocessor: limits.threads_per_multiprocessor,
        multiprocessors: limits.multiprocessors,
        cache_bytes: limits.l2_bytes,
        rates: Rates::of(Reported {
            architecture: 10 * limits.compute_capability.major()
                + limits.compute_capability.minor(),
            multiprocessors: limits.multiprocessors,
            clock_khz: limits.clock_khz,
            memory_clock_khz: limits.memory_clock_khz,
            memory_bus_bits: limits.memory_bus_bits,
            f32_to_f64_ratio: limits.f32_to_f64_ratio,
        }),
    }
}

/// Checks what any planning needs, before anything is made.
pub(crate) fn begin_planning(context: &Context) -> Result<()> {
    crate::sys::fork::check()?;
    context.raw().gate.check_not_recording("plan a transform")?;
    context.release_finished();
    Ok(())
}

impl Prepared {
    pub fn new(context: &Context, recipe: Recipe, cache: &JobCache) -> Result<Self> {
        let plan = |step: &RecipeStep| match &step.action {
            Action::Cufft { call, .. } => Some(cache.plan(context, call)),
            _ => None,
        };
        let plans = recipe.steps.iter().filter_map(plan).collect::<Result<Vec<_>>>()?;
        let scratch_offset =
            plans.iter().map(|plan| plan.work_bytes).max().unwrap_or(0).next_multiple_of(256);
        Ok(Self {
            work_bytes: scratch_offset.saturating_add(recipe.scratch_bytes),
            recipe,
            plans,
            scratch_offset,
        })
    }

    /// Loads the kernels for an input and an output of this alignment. `passes` starts with the recipe's. Unless it
    /// `is_first`, another recipe comes before it in its submission.
    pub fn load(
        &self,
        context: &Context,
        cache: &JobCache,
        (alignment, is_first): (usize, bool),
        passes: &mut impl Iterator<Item = CompiledPass>,
    ) -> Result<Loaded> {
        let (mut steps, mut tables) = (Vec::new(), Vec::new());
        let mut held: Vec<_> =
            self.plans.iter().map(|plan| (plan.resource.clone(), Access::Keep)).collect();
        for RecipeStep { action, buffers } in &self.recipe.steps {
            let (mut buffers, mut user_hooks) = (buffers.clone(), Vec::new());
            let mut launches = match action {
                Action::Cufft { call, .. } => {
                    user_hooks.extend(&call.callbacks);
                    Vec::new()
                }
                Action::Copy { .. } | Action::Zero { .. } => Vec::new(),
                Action::Multiply(work) => {
                    vec![work.prepare(context, alignment_of(&buffers, alignment))?]
                }
                Action::Map(mapping, binding) => Vec::from_iter(mapping.prepare(context, binding)?),
                Action::Reduce(reduction, level) => vec![reduction.prepare(context, level)?],
                Action::Scan(scan) => vec![scan.prepare(context)?],
                Action::Gridding(work) => vec![work.prepare(context)?],
                Action::Hermitian(work) => vec![work.prepare(context)?],
                Action::Tiles(tiling) => vec![tiling.prepare(context)?],
                Action::Sum(sum) => vec![sum.prepare(context)?],
                Action::User(hook, dims) => {
                    user_hooks.push(*hook);
                    vec![cache.callback(*hook).as_kernel(context, *hook, dims)?]
                }
                Action::Pass(pass) => {
                    let (compiled, lines) =
                        (passes.next().expect("each pass is compiled"), pass.line_count());
                    let last = self
                        .recipe
                        .chunks
                        .as_ref()
                        .map(|chunks| lines * chunks.rows_of_last() / chunks.rows);
                    let (needs, launches) =
                        load_pass(context, (compiled, pass), [lines].into_iter().chain(last))?;
                    buffers = pass.buffers_for(&needs.buffers);
                    launches
                }
            };
            if !(is_first && steps.is_empty() || matches!(action, Action::User(..))) {
                launches.iter_mut().for_each(|launch| launch.start_early(context));
            }
            held.extend(
                launches.first().map(|launch| (launch.kernel.module.clone(), Access::Keep)),
            );
            let mut fixed = |memory: Option<(&Allocation, Access)>| {
                held.extend(memory.map(|(memory, access)| (memory.resource.clone(), access)));
                BufferAddress {
                    base: FIXED,
                    offset: memory.map_or(0, |(memory, _)| memory.address),
                }
            };
            let mut places = SmallVec::new();
            for buffer in buffers {
                places.push(match buffer {
                    Buffer::Input => BufferAddress { base: CALLERS, offset: 0 },
                    Buffer::Output => BufferAddress { base: CALLERS + 1, offset: 0 },
                    Buffer::Operand(word) => BufferAddress { base: CALLERS + word, offset: 0 },
                    Buffer::Nowhere | Buffer::Shared => {
                        unreachable!("no kernel has such an address")
                    }
                    Buffer::Scratch(offset) => BufferAddress {
                        base: WORK,
                        offset: self.scratch_offset.saturating_add(offset) as u64,
                    },
                    Buffer::Pooled(offset) => BufferAddress { base: POOLED, offset: offset as u64 },
                    Buffer::Response => BufferAddress { base: CALLERS + 2, offset: 0 },
                    Buffer::Taps => BufferAddress { base: CALLERS + 3, offset: 0 },
                    Buffer::Flag => {
                        tables.push(cache.flag(context)?);
                        fixed(tables.last().map(|flag| (&**flag, Access::Write)))
                    }
                    Buffer::Table(table) => {
                        tables.push(cache.table(context, table, self.recipe.format)?);
                        fixed(tables.last().map(|table| (&**table, Access::Keep)))
                    }
                });
            }
            places.extend(user_hooks.into_iter().map(|hook| fixed(cache.callback(hook).data())));
            steps.push(LoadedStep { launches, places });
        }
        Ok(Loaded { steps, held, _tables: tables })
    }

    /// Set if all there is to do is one call of cuFFT from the input to the output, with no other memory.
    pub fn lone_call(&self) -> Option<Direction> {
        let [RecipeStep { action: Action::Cufft { direction, repeats, .. }, buffers }] =
            &*self.recipe.steps
        else {
            return None;
        };
        let is_direct = matches!(**buffers, [Buffer::Output, Buffer::Input]);
        (is_direct && repeats.count() == 1 && self.work_bytes == 0).then_some(*direction)
    }
}

/// The order of a run's addresses.
pub(crate) const WORK: usize = 0;
pub(crate) const POOLED: usize = 1;
const FIXED: usize = 2;
/// From here on are the input and the output, or the words of a task.
pub(crate) const CALLERS: usize = 3;

/// Our own memory is aligned for anything, and a closure's operand only for its elements.
fn alignment_of(buffers: &[Buffer], callers: usize) -> usize {
    let alignment = |buffer: &Buffer| match buffer {
        Buffer::Input | Buffer::Output => callers,
        Buffer::Operand(_) => 1,
        _ => usize::MAX,
    };
    buffers.iter().map(alignment).min().unwrap_or(usize::MAX)
}
