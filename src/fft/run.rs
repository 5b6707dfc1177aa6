//! The one executor: gathers what a recipe's steps need, and enqueues them as one submission.

use super::cufft::{CufftPlan, launch_of_user_hook};
use super::native::Pass;
use super::recipe::{Action, Buffer, Inline, Recipe, Step};
use super::toolbox::{Factors, Toolbox};
use super::work_area::WorkMemory;
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::exec::{Function, LaunchConfig};
use crate::kernels::{Launch, Numbers, load};
use crate::memory::{Allocation, Region};
use crate::raw::{Access, Callee, Claim, Current, Resource, cu};
use smallvec::SmallVec;
use std::panic::Location;
use std::sync::Arc;

/// A recipe with its cuFFT plans and tables. Its kernels come later, in a [`Loaded`].
pub(super) struct Prepared {
    pub recipe: Recipe,
    /// One for each cuFFT step, in order.
    pub plans: Vec<Arc<CufftPlan>>,
    /// Scratch memory follows cuFFT's part of the work area.
    scratch_offset: usize,
    pub work_bytes: usize,
}

/// Where a step finds a buffer: at an offset from one of a run's addresses, or from 0.
#[derive(Clone, Copy)]
struct Place {
    base: usize,
    offset: u64,
}

/// A [`Prepared`] recipe's kernels and addresses, for buffers of one alignment.
pub(super) struct Loaded {
    /// For each step.
    steps: Vec<(Option<Launch>, SmallVec<[Place; 4]>)>,
    /// The factors, tables, callback data, plans and modules that every run claims.
    held: Vec<(Arc<Resource>, Access)>,
    _tables: Vec<Arc<Allocation>>,
    name: Arc<str>,
}

fn launch_of_pass(
    context: &Context,
    pass: &Pass,
    alignment: usize,
) -> Result<(Launch, Vec<Buffer>)> {
    let (emitted, [blocks, threads]) = (pass.emit(alignment), pass.geometry());
    let (kernel, mut numbers) = (load(context, &emitted.ptx)?, Numbers::default());
    Function::new(context, kernel.clone()).allow_shared_memory(emitted.shared_bytes)?;
    numbers.push([pass.line_count()]);
    let config =
        LaunchConfig::new([blocks, 1, 1], [threads, 1, 1]).shared_memory(emitted.shared_bytes);
    Ok((Launch::new(kernel, config, numbers), emitted.buffers))
}

impl Prepared {
    pub fn new(
        context: &Context,
        recipe: Recipe,
        toolbox: &Toolbox,
        factors: &Factors,
    ) -> Result<Self> {
        let plan = |step: &Step| match &step.action {
            Action::Cufft { call, .. } => Some(toolbox.plan(context, call, factors)),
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

    /// Compiles and loads the kernels for an input and an output of this alignment.
    pub fn load(
        &self,
        context: &Context,
        toolbox: &Toolbox,
        factors: &Factors,
        alignment: usize,
    ) -> Result<Loaded> {
        let (mut steps, mut tables) = (Vec::new(), Vec::new());
        let mut held: Vec<_> =
            self.plans.iter().map(|plan| (plan.resource.clone(), Access::Keep)).collect();
        for Step { action, buffers } in &self.recipe.steps {
            let (mut buffers, mut user_hooks) = (buffers.clone(), Vec::new());
            let launch = match action {
                Action::Cufft { call, .. } => {
                    for inline in call.callbacks.iter().flatten() {
                        match inline {
                            Inline::Weigh(_, factor) => buffers.extend(factor),
                            Inline::User(hook) => user_hooks.push(*hook),
                        }
                    }
                    None
                }
                Action::Copy { .. } | Action::Zero { .. } => None,
                Action::Multiply(work) => {
                    Some(work.prepare(context, alignment_of(&buffers, alignment))?)
                }
                Action::Hermitian(work) => Some(work.prepare(context)?),
                Action::Tiles(tiling) => Some(tiling.prepare(context)?),
                Action::User(hook, dims) => {
                    user_hooks.push(*hook);
                    Some(launch_of_user_hook(context, toolbox.callback(*hook), *hook, dims)?)
                }
                Action::Pass(pass) => {
                    let launch;
                    (launch, buffers) = launch_of_pass(context, pass, alignment)?;
                    Some(launch)
                }
            };
            held.extend(launch.iter().map(|launch| (launch.kernel.module.clone(), Access::Keep)));
            let mut fixed = |memory: Option<(&Allocation, Access)>| {
                held.extend(memory.map(|(memory, access)| (memory.resource.clone(), access)));
                Place { base: FIXED, offset: memory.map_or(0, |(memory, _)| memory.address) }
            };
            let mut places = SmallVec::new();
            for buffer in buffers {
                places.push(match buffer {
                    Buffer::Input => Place { base: INPUT, offset: 0 },
                    Buffer::Output => Place { base: OUTPUT, offset: 0 },
                    Buffer::Scratch(offset) => Place {
                        base: WORK,
                        offset: self.scratch_offset.saturating_add(offset) as u64,
                    },
                    Buffer::Pooled(offset) => Place { base: POOLED, offset: offset as u64 },
                    Buffer::Factor(which) => fixed(Some((
                        factors[which].as_ref().expect("a job has its factors"),
                        Access::Read,
                    ))),
                    Buffer::Table(table) => {
                        tables.push(toolbox.table(context, table, self.recipe.input.format)?);
                        fixed(tables.last().map(|table| (&**table, Access::Keep)))
                    }
                });
            }
            let data = user_hooks.into_iter().map(|hook| toolbox.callback(hook).data.as_ref());
            places.extend(data.map(|data| fixed(data.map(|(memory, access)| (memory, *access)))));
            steps.push((launch, places));
        }
        Ok(Loaded { steps, held, _tables: tables, name: self.recipe.name.as_str().into() })
    }

    /// Refuses buffers that the recipe cannot take.
    #[inline]
    pub fn check(&self, input: Region, output: Region) -> Result<()> {
        let recipe = &self.recipe;
        recipe.check_lengths(input.bytes, output.bytes)?;
        input.check_alignment(recipe.alignment, format_args!("the {}", recipe.input.name))?;
        output.check_alignment(recipe.alignment, format_args!("the {}", recipe.output.name))?;
        if input.address != output.address {
            return input.check_disjoint(output);
        }
        ensure!(
            recipe.works_in_place || recipe.steps.is_empty(),
            "this cannot run in place: a real plan must be built with `in_place`, and any other job needs \
             one shape and the same strides on both sides"
        );
        Ok(())
    }

    /// # Safety
    /// `loaded` must be this recipe's, for the alignment of buffers that have passed [`Self::check`].
    #[inline]
    #[track_caller]
    pub unsafe fn run(
        &self,
        loaded: &Loaded,
        stream: &Stream,
        work: &WorkMemory,
        input: Region,
        output: Region,
    ) -> Result<()> {
        let raw = &stream.raw;
        let buffers = [
            input.claim(
                if self.recipe.consumes_input { Access::Write } else { Access::Read },
                "the input",
                raw,
            )?,
            output.claim(Access::Write, "the output", raw)?,
        ];
        let pooled = (self.recipe.pooled_bytes > 0)
            .then(|| stream.allocate(self.recipe.pooled_bytes))
            .transpose()?;
        let work = (self.work_bytes > 0).then(|| work.get()).flatten();
        let held =
            loaded.held.iter().map(|(resource, access)| Claim::unborrowed(resource, *access));
        let spare =
            work.iter().chain(&pooled).map(|memory| Claim::new(&memory.resource, Access::Write));
        let callee = if self.plans.is_empty() { Callee::Driver } else { Callee::Anyone };
        raw.submit_to(callee, buffers.into_iter().chain(held).chain(spare), |current| {
            assert!(
                work.as_ref().map_or(0, |work| work.bytes) >= self.work_bytes,
                "plans reserve their work area"
            );
            let [work, pooled] =
                [&work, &pooled].map(|memory| memory.as_ref().map_or(0, |it| it.address));
            // SAFETY: all that the steps use is claimed, and the buffers fit the recipe.
            unsafe {
                self.enqueue(
                    loaded,
                    current,
                    stream,
                    [input.address, output.address, work, pooled, 0],
                )
            }
        })?;
        raw.launched(&loaded.name, Location::caller())
    }

    /// # Safety
    /// The submission must claim everything that the steps use, and the buffers fit the recipe,
    /// whose lowering keeps each step inside them.
    #[inline]
    unsafe fn enqueue(
        &self,
        loaded: &Loaded,
        current: &Current,
        stream: &Stream,
        bases: [u64; 5],
    ) -> Result<()> {
        let (raw, mut plans) = (&*stream.raw, self.plans.iter());
        for (step, (launch, places)) in self.recipe.steps.iter().zip(&loaded.steps) {
            let address = |place: &Place| bases[place.base] + place.offset;
            let at = |index: usize| address(&places[index]);
            // SAFETY: passed on to the caller.
            unsafe {
                match (&step.action, launch) {
                    (_, Some(launch)) => launch.enqueue(
                        current,
                        raw,
                        &SmallVec::<[_; 8]>::from_iter(places.iter().map(address)),
                    ),
                    (Action::Cufft { call, direction, repeats }, _) => {
                        let plan = plans.next().expect("each cuFFT step has a plan");
                        let bytes =
                            |offset: usize, complex| (offset * call.format.bytes(complex)) as u64;
                        (0..repeats.count()).map(|index| repeats.offsets(index)).try_for_each(
                            |(from, to)| {
                                let (from, to) = (
                                    at(1) + bytes(from, call.input.complex),
                                    at(0) + bytes(to, call.output.complex),
                                );
                                plan.enqueue(current, raw, *direction, [from, to, bases[WORK]])
                            },
                        )
                    }
                    (&Action::Copy { bytes }, _) => {
                        cu!(current.cuMemcpyDtoDAsync_v2(at(0), at(1), bytes, raw.handle.0))
                    }
                    (&Action::Zero { bytes }, _) => {
                        cu!(current.cuMemsetD8Async(at(0), 0, bytes, raw.handle.0))
                    }
                    (_, None) => unreachable!("every other step has a kernel"),
                }
            }?;
        }
        Ok(())
    }
}

/// The order of a run's addresses.
const INPUT: usize = 0;
const OUTPUT: usize = 1;
const WORK: usize = 2;
const POOLED: usize = 3;
const FIXED: usize = 4;

/// Our own memory is aligned for anything.
fn alignment_of(buffers: &[Buffer], callers: usize) -> usize {
    if buffers.iter().any(|buffer| matches!(buffer, Buffer::Input | Buffer::Output)) {
        callers
    } else {
        usize::MAX
    }
}
