//! One direction of a transform, ready to run: its steps, and the plans and kernels that they use.

use super::callback::{Callback, Installed};
use super::cufft::CufftPlan;
use super::generated::{self, Pass};
use super::layout::Layout;
use super::schedule::{Action, Call, Extras, Place, Schedule, Step, When};
use super::work_area::WorkMemory;
use super::{Direction, Factor, Form};
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::kernels::{Arithmetic, Dim};
use crate::memory::{Allocation, Region};
use crate::raw::{Access, Callee, Claim, Current, Resource};
use std::cell::RefCell;
use std::panic::Location;
use std::sync::Arc;

/// What one direction computes: `after * scale * transform(before * input)`.
#[derive(Clone)]
pub(super) struct Task {
    pub direction: Direction,
    pub before: Option<(Factor, Allocation)>,
    pub after: Option<(Factor, Allocation)>,
    pub scale: f64,
}

impl Task {
    pub fn plain(direction: Direction) -> Self {
        Self { direction, before: None, after: None, scale: 1.0 }
    }

    fn factor_address(&self, when: When) -> u64 {
        let factor = if when == When::Before { &self.before } else { &self.after };
        factor.as_ref().map_or(0, |(_, values)| values.address)
    }

    /// The fused forms that would have something to do, the one that fuses most first.
    pub fn fused_forms(&self, layout: &Layout) -> Vec<Form> {
        let (before, after) = (self.before.is_some(), self.after.is_some());
        let only_scale = self.scale != 1.0 && !before && !after;
        let forms = [
            (Form::Generated, (before || after || only_scale) && generated::suits(layout)),
            (Form::LoadAndStore, before && after),
            (Form::Store, after || only_scale),
            (Form::Load, before || only_scale),
        ];
        forms.into_iter().filter_map(|(form, useful)| useful.then_some(form)).collect()
    }
}

/// Builds the routes of one layout, which share cuFFT plans where they can.
pub(super) struct Router<'a> {
    pub context: &'a Context,
    pub layout: &'a Arc<Layout>,
    plain: RefCell<Vec<(Call, Arc<CufftPlan>)>>,
}

pub(super) struct Route {
    pub layout: Arc<Layout>,
    pub task: Task,
    pub form: Form,
    steps: Vec<Step>,
    /// One for each transform step, in order.
    pub plans: Vec<Arc<CufftPlan>>,
    /// The factors, callback data, plans and modules that every run claims.
    held: Vec<(Arc<Resource>, Access)>,
    callbacks: Vec<Installed>,
    /// In the generated form, these stand in for the steps.
    passes: Vec<Pass>,
    arithmetic: Option<Arc<Arithmetic>>,
    /// Scratch memory follows cuFFT's part of the work area.
    scratch_offset: usize,
    pub work_bytes: usize,
    name: Arc<str>,
}

impl<'a> Router<'a> {
    pub fn new(context: &'a Context, layout: &'a Arc<Layout>) -> Self {
        Self { context, layout, plain: RefCell::default() }
    }

    /// A fused `form` needs a dense layout.
    pub fn route(&self, task: &Task, form: Form) -> Result<Route> {
        let (layout, (input, output)) = (self.layout, self.layout.sides(task.direction));
        if form.loads() || form.stores() {
            Schedule::check_one_call(layout, task.direction)?;
        }
        let mut callbacks = Vec::new();
        if form.loads() {
            let scale = if form.stores() { 1.0 } else { task.scale };
            callbacks.push(
                Callback::weighing(layout, input, false, task.before.as_ref(), scale)
                    .compile(self.context, false)?,
            );
        }
        if form.stores() {
            callbacks.push(
                Callback::weighing(layout, output, true, task.after.as_ref(), task.scale)
                    .compile(self.context, true)?,
            );
        }
        self.route_with(task, form, callbacks)
    }

    pub fn route_with(&self, task: &Task, form: Form, callbacks: Vec<Installed>) -> Result<Route> {
        let (context, layout) = (self.context, self.layout);
        let unfused = |factor: &Option<(Factor, _)>, fused: bool| {
            factor.as_ref().filter(|_| !fused).map(|(factor, _)| *factor)
        };
        let scale = if form == Form::Unfused { task.scale } else { 1.0 };
        let extras = Extras {
            before: unfused(&task.before, form.loads()),
            after: unfused(&task.after, form.stores()),
            scale,
        };
        let (Schedule { steps, scratch_len }, passes) = match form {
            Form::Generated => (Schedule::default(), generated::passes(context, layout, task)?),
            _ => (Schedule::new(layout, task.direction, extras), Vec::new()),
        };
        let (mut plans, mut arithmetic) = (Vec::new(), None);
        for step in &steps {
            match &step.action {
                Action::Transform { call, .. } if callbacks.is_empty() => {
                    plans.push(self.plain_plan(call)?)
                }
                Action::Transform { call, .. } => {
                    plans.push(Arc::new(CufftPlan::new(context, layout.format, call, &callbacks)?))
                }
                Action::Multiply { .. } => {
                    arithmetic = Some(Arithmetic::of(context, layout.format)?)
                }
            }
        }
        let scratch_offset =
            plans.iter().map(|plan| plan.work_bytes).max().unwrap_or(0).next_multiple_of(256);
        let factors = task
            .before
            .iter()
            .chain(&task.after)
            .map(|(_, values)| (&values.resource, Access::Read));
        let data = callbacks
            .iter()
            .filter_map(|callback| callback.data.as_ref())
            .map(|(data, access)| (&data.resource, *access));
        let modules = passes
            .iter()
            .map(|pass| &pass.kernel.module)
            .chain(arithmetic.as_ref().map(|kernels| kernels.module()));
        let kept = plans
            .iter()
            .map(|plan| &plan.resource)
            .chain(modules)
            .map(|resource| (resource, Access::Keep));
        Ok(Route {
            held: factors
                .chain(data)
                .chain(kept)
                .map(|(resource, access)| (resource.clone(), access))
                .collect(),
            name: format!("{:?} FFT of {:?}", task.direction, layout.signal.shape).into(),
            work_bytes: scratch_offset + scratch_len * layout.format.bytes(true),
            layout: layout.clone(),
            task: task.clone(),
            form,
            steps,
            plans,
            callbacks,
            passes,
            arithmetic,
            scratch_offset,
        })
    }

    fn plain_plan(&self, call: &Call) -> Result<Arc<CufftPlan>> {
        let mut plain = self.plain.borrow_mut();
        if let Some((_, plan)) = plain.iter().find(|(known, _)| known == call) {
            return Ok(plan.clone());
        }
        let plan = Arc::new(CufftPlan::new(self.context, self.layout.format, call, &[])?);
        plain.push((call.clone(), plan.clone()));
        Ok(plan)
    }
}

impl Route {
    /// The scale, if the last step does nothing else, so that an earlier copy can apply it instead.
    pub fn separable_scale(&self) -> Option<f64> {
        match self.steps.last()? {
            Step {
                from: Place::Output, action: Action::Multiply { work, factor: None }, ..
            } if self.callbacks.is_empty() => Some(work.scale),
            _ => None,
        }
    }

    /// Transforms `input` into `output`, which the caller may write. They may be the same memory
    /// if the layout allows it. A real inverse also writes `input`.
    #[inline]
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        work: &WorkMemory,
        input: Region,
        output: Region,
    ) -> Result<()> {
        self.run_steps(stream, work, input, output, &self.steps)
    }

    /// Like [`Self::run`], for input that already has the [`Self::separable_scale`], if any.
    #[track_caller]
    pub fn run_prescaled(
        &self,
        stream: &Stream,
        work: &WorkMemory,
        input: Region,
        output: Region,
    ) -> Result<()> {
        let count = self.steps.len() - usize::from(self.separable_scale().is_some());
        self.run_steps(stream, work, input, output, &self.steps[..count])
    }

    #[track_caller]
    fn run_steps(
        &self,
        stream: &Stream,
        work: &WorkMemory,
        input: Region,
        output: Region,
        steps: &[Step],
    ) -> Result<()> {
        let (layout, raw) = (&*self.layout, &stream.raw);
        let (input_side, output_side) = layout.sides(self.task.direction);
        layout.check_buffer(input_side, input)?;
        layout.check_buffer(output_side, output)?;
        if input.address != output.address {
            input.check_disjoint(output)?;
        } else if !layout.is_empty() {
            ensure!(
                layout.works_in_place(),
                "the plan cannot run in place: a real plan must be built with `in_place`, and a complex one \
                 needs the same strides on both sides"
            );
        }

        let work = (self.work_bytes > 0).then(|| work.get()).flatten();
        let consumes = layout.is_real() && self.task.direction == Direction::Inverse;
        let buffers = [
            input.claim(if consumes { Access::Write } else { Access::Read }, "the input", raw)?,
            output.claim(Access::Write, "the output", raw)?,
        ];
        let held = self.held.iter().map(|(resource, access)| Claim::unborrowed(resource, *access));
        let claims = buffers
            .into_iter()
            .chain(held)
            .chain(work.iter().map(|work| Claim::new(&work.resource, Access::Write)));
        raw.submit_to(Callee::Anyone, claims, |current| {
            assert!(
                work.as_ref().map_or(0, |work| work.bytes) >= self.work_bytes,
                "plans reserve their work area"
            );
            let work = work.as_ref().map_or(0, |work| work.address);
            // SAFETY: all that the steps use is claimed, and the buffers fit the layout.
            unsafe { self.enqueue(current, stream, steps, [input.address, output.address, work]) }
        })?;
        raw.launched(&self.name, Location::caller())
    }

    /// # Safety
    /// The submission must claim everything that the route uses, and the buffers fit its layout.
    #[inline]
    unsafe fn enqueue(
        &self,
        current: &Current,
        stream: &Stream,
        steps: &[Step],
        [input, output, work]: [u64; 3],
    ) -> Result<()> {
        let address = |place| match place {
            Place::Input => input,
            Place::Output => output,
            Place::Scratch => work + self.scratch_offset as u64,
        };
        for (index, pass) in self.passes.iter().enumerate() {
            let [before, after] =
                [When::Before, When::After].map(|when| self.task.factor_address(when));
            // SAFETY: passed on to the caller.
            unsafe {
                pass.enqueue(
                    current,
                    &stream.raw,
                    [output, if index == 0 { input } else { output }, before, after],
                )
            }?;
        }
        let mut plans = self.plans.iter();
        for step in steps {
            let (from, to) = (address(step.from), address(step.to));
            match &step.action {
                Action::Transform { call, repeats } => {
                    let plan = plans.next().expect("each transform step has a plan");
                    // SAFETY: the schedule keeps each call inside the layout, and aligned.
                    let run = |from, to| unsafe {
                        plan.enqueue(current, &stream.raw, self.task.direction, [from, to, work])
                    };
                    if repeats.0.is_empty() {
                        run(from, to)?;
                        continue;
                    }
                    let bytes = |offset: usize, complex| {
                        (offset * self.layout.format.bytes(complex)) as u64
                    };
                    for (from_offset, to_offset) in
                        (0..repeats.count()).map(|index| offsets(&repeats.0, index))
                    {
                        run(
                            from + bytes(from_offset, call.input.complex),
                            to + bytes(to_offset, call.output.complex),
                        )?;
                    }
                }
                Action::Multiply { work, factor } => {
                    let factor = factor.map_or(0, |when| self.task.factor_address(when));
                    let kernels = self
                        .arithmetic
                        .as_ref()
                        .expect("a route with such a step loads the kernels");
                    // SAFETY: the schedule keeps the walk inside the layout and the factor.
                    unsafe {
                        kernels.enqueue_multiply(current, &stream.raw, work, [to, from, factor])
                    }?;
                }
            }
        }
        Ok(())
    }
}

fn offsets(dims: &[Dim], mut index: usize) -> (usize, usize) {
    dims.iter().fold((0, 0), |(from, to), dim| {
        let coordinate = index % dim.len;
        index /= dim.len;
        (from + coordinate * dim.from, to + coordinate * dim.to)
    })
}
