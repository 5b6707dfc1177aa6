//! A planned transform, without the types of its elements.

use super::choose::Chooser;
use super::routine::{Routine, Solution, Spec, get_or_make};
use crate::driver::Context;
use crate::engine::hook::{Callbacks, Hook};
use crate::engine::job_cache::JobCache;
use crate::engine::options::{Direction, Form, Fusion, Scaling};
use crate::engine::prepared::begin_planning;
use crate::engine::recipe::{
    Choice, Hooks, Layout, Policy, Problem, Request, Spectrum, Transform, Weight,
};
use crate::engine::work_area::{WorkArea, WorkMemory};
use crate::error::{Result, ensure, error};
use std::sync::{Arc, OnceLock};

const DIRECTIONS: [Direction; 2] = [Direction::Forward, Direction::Inverse];

/// The options that tell one shareable plan from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Description {
    pub request: Request,
    pub scaling: Scaling,
    pub only: Option<Direction>,
    pub fusion: Fusion,
}

#[derive(Clone, Debug)]
pub(super) struct PlanSettings {
    pub description: Description,
    pub work_area: Option<WorkArea>,
    pub callbacks: Callbacks,
}

/// It holds only the raw context, so that a context may cache it.
pub(super) struct Planned {
    pub description: Description,
    pub layout: Arc<Layout>,
    /// By [`Direction`].
    routines: [Option<Routine>; 2],
    /// The real inverse that leaves its input alone.
    preserving: OnceLock<Routine>,
    callbacks: Callbacks,
    pub work: Arc<WorkMemory>,
    pub work_bytes: usize,
}

impl PlanSettings {
    pub fn plan(&self, context: &Context) -> Result<Planned> {
        let shape = &self.description.request.shape;
        self.plan_afresh(context)
            .map_err(|error| error.during(format_args!("plan a transform of {shape:?}")))
    }

    fn plan_afresh(&self, context: &Context) -> Result<Planned> {
        begin_planning(context)?;
        let Self { description, work_area, callbacks } = self;
        let layout = description.layout()?;
        ensure!(
            matches!(description.fusion, Fusion::Off | Fusion::Auto) || callbacks.is_empty(),
            "a callback cannot be combined with fusion, since only cuFFT calls it"
        );
        callbacks.iter().try_for_each(|(_, callback)| callback.check(context))?;
        let work = WorkArea::memory_for(work_area.as_ref(), context)?;
        let solve = |chooser: Chooser, _| chooser.choose(description.fusion);
        Planned::new(context, description.clone(), layout, callbacks, work, solve)
    }
}

impl Description {
    fn layout(&self) -> Result<Arc<Layout>> {
        let layout = Layout::new(&self.request)?;
        // A signal that cannot be written implies a forward plan; such a spectrum needs `only`.
        layout.check_writable(self.only.unwrap_or(Direction::Forward))?;
        Ok(Arc::new(layout))
    }

    fn directions(&self, layout: &Layout) -> impl Iterator<Item = Direction> {
        let is_wanted = |direction: &Direction| self.only.is_none_or(|only| only == *direction);
        DIRECTIONS
            .into_iter()
            .filter(is_wanted)
            .filter(|&direction| layout.check_writable(direction).is_ok())
    }
}

impl Planned {
    fn new(
        context: &Context,
        description: Description,
        layout: Arc<Layout>,
        callbacks: &Callbacks,
        work: Arc<WorkMemory>,
        solve: impl Fn(Chooser, Direction) -> Result<Solution>,
    ) -> Result<Self> {
        let (cache, mut routines) = (JobCache::new(callbacks), [None, None]);
        let has = |hook| callbacks.iter().any(|(known, _)| *known == hook);
        for direction in description.directions(&layout) {
            let problem = Problem::Transform(Transform {
                after: Weight::scale(description.scaling.factor(direction, layout.points())),
                hooks: Hooks {
                    load: has(Hook::Load(direction)),
                    store: has(Hook::Store(direction)),
                },
                ..Transform::plain(&layout, direction)
            });
            let chooser = Chooser { context, problem, cache: cache.clone(), work: &work };
            routines[direction as usize] = Some(solve(chooser, direction)?.main);
        }
        let work_bytes =
            routines.iter().flatten().map(|routine| routine.aligned.work_bytes).max().unwrap_or(0);
        let (preserving, callbacks) = (OnceLock::new(), callbacks.clone());
        Ok(Self { description, layout, routines, preserving, callbacks, work, work_bytes })
    }

    /// The same transform of the first `rows` along axis 0, with the same work area.
    pub fn first_rows(&self, context: &Context, rows: usize) -> Result<Self> {
        begin_planning(context)?;
        let (mut description, all) = (self.description.clone(), self.layout.shape[0]);
        ensure!(
            !self.layout.axes.contains(&0),
            "axis 0 is transformed, so it has no rows to leave out"
        );
        ensure!(rows <= all, "the plan has only {all} rows");
        description.request.shape[0] = rows;
        // Frames that overlap may stop doing so, but there are no kernels yet for their inverse.
        if self.routines[Direction::Inverse as usize].is_none() {
            description.only = Some(Direction::Forward);
        }
        let solve = |chooser: Chooser, direction| match &self.routines[direction as usize] {
            // Kernels of our own take the number of rows as an argument, so they need no compiling.
            Some(Routine { spec, .. }) if self.callbacks.is_empty() => {
                let methods = [spec.method].into_iter().chain(spec.alternative);
                chooser.carry_out(Choice::new(methods, Policy::Preferred))
            }
            _ => chooser.choose(self.description.fusion),
        };
        let layout = description.layout()?;
        Self::new(context, description, layout, &self.callbacks, self.work.clone(), solve)
    }

    pub fn fusion(&self) -> Fusion {
        let form = |routine: &Option<Routine>| {
            routine.as_ref().map_or(Form::Unfused, |it| it.spec.method.form)
        };
        let [forward, inverse] = self.routines.each_ref().map(form);
        Fusion::Exact { forward, inverse }
    }

    #[inline]
    pub fn routine(&self, direction: Direction) -> Result<&Routine> {
        match &self.routines[direction as usize] {
            Some(routine) => Ok(routine),
            None => {
                self.layout.check_writable(direction)?;
                Err(error!(
                    InvalidArgument,
                    "the plan was built with `only`, and has no {direction:?} transform"
                ))
            }
        }
    }

    /// It runs the cuFFT plans that the plain inverse has, so it can be made inside a recording.
    pub fn preserving_inverse(&self, context: &Context) -> Result<&Routine> {
        let inverse = self.routine(Direction::Inverse)?;
        match &inverse.spec.problem {
            Problem::Transform(transform) if self.layout.is_real() => {
                get_or_make(&self.preserving, || {
                    let problem = Problem::Transform(Transform {
                        spectrum: Spectrum::Preserved,
                        ..transform.clone()
                    });
                    Ok(Solution::new(context, Spec { problem, ..inverse.spec.clone() })?.main)
                })
            }
            _ => Ok(inverse),
        }
    }

    pub fn cufft_handles(&self, direction: Direction) -> Vec<i32> {
        let routine = self.routines[direction as usize].iter();
        routine.flat_map(|routine| &routine.aligned.plans).map(|plan| plan.handle).collect()
    }
}
