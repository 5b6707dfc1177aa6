//! A plan without the types of its elements: a routine for each of its directions.

use super::hooked::{choice_for_hooks, try_hooks};
use super::routine::Routine;
use super::transform::transform_job;
use crate::driver::Context;
use crate::engine::hook::{Callbacks, Hook};
use crate::engine::job_cache::JobCache;
use crate::engine::options::{Direction, Form, Fusion, Scaling};
use crate::engine::prepared::begin_planning;
use crate::engine::recipe::{Layout, Method, Request, Transform};
use crate::engine::work_area::{WorkArea, WorkMemory};
use crate::error::{Result, ensure, error};
use crate::graph::Hooks;
use crate::job::{Choice, Chooser, Executable, Policy, Resources};
use std::sync::Arc;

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
pub(super) struct Directions {
    pub description: Description,
    pub layout: Arc<Layout>,
    /// By [`Direction`].
    routines: [Option<Routine>; 2],
    callbacks: Callbacks,
    work: Arc<WorkMemory>,
    pub work_bytes: usize,
}

impl PlanSettings {
    pub fn plan(&self, context: &Context) -> Result<Directions> {
        let shape = &self.description.request.shape;
        self.plan_afresh(context)
            .map_err(|error| error.during(format_args!("plan a transform of {shape:?}")))
    }

    fn plan_afresh(&self, context: &Context) -> Result<Directions> {
        begin_planning(context)?;
        let Self { description, work_area, callbacks } = self;
        let layout = description.layout()?;
        ensure!(
            matches!(description.fusion, Fusion::Off | Fusion::Auto) || callbacks.is_empty(),
            "a callback cannot be combined with fusion, since only cuFFT calls it"
        );
        callbacks.iter().try_for_each(|(_, callback)| callback.check(context))?;
        let work = WorkArea::memory_for(work_area.as_ref(), context)?;
        let choose =
            |chooser: &Chooser, direction| chooser.choice(description.fusion_of(direction));
        Directions::new(context, description.clone(), layout, callbacks, work, choose)
    }
}

impl Description {
    fn fusion_of(&self, direction: Direction) -> Fusion {
        match self.fusion {
            Fusion::Exact { forward, inverse } => [forward, inverse][direction as usize].pinned(),
            other => other,
        }
    }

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

impl Directions {
    fn new(
        context: &Context,
        description: Description,
        layout: Arc<Layout>,
        callbacks: &Callbacks,
        work: Arc<WorkMemory>,
        choose: impl Fn(&Chooser, Direction) -> Result<Choice>,
    ) -> Result<Self> {
        let (cache, work_area) = (JobCache::new(callbacks), Some(work.clone()));
        let (resources, mut routines) =
            (Resources { cache, work_area, settings: None }, [None, None]);
        let has = |hook| callbacks.iter().any(|(known, _)| *known == hook);
        for direction in description.directions(&layout) {
            let hooks =
                Hooks { load: has(Hook::Load(direction)), store: has(Hook::Store(direction)) };
            let hooked = Transform { hooks, ..Transform::plain(&layout, direction) };
            let choice = |chooser: &Chooser| match hooks.any() {
                true => Ok(choice_for_hooks(context, &hooked)),
                false => choose(chooser, direction),
            };
            let vet = |Executable { summary, .. }: &Executable| match summary.method.inlines_hooks {
                true => try_hooks((context, &resources.cache), &hooked, summary.method),
                false => Ok(()),
            };
            let scale = description.scaling.factor(direction, layout.points());
            let job = transform_job(&layout, direction, (scale, hooks));
            routines[direction as usize] =
                Some(Routine::new((context, resources.clone()), job, choice, vet)?);
        }
        let reserved = routines.iter().flatten().map(|it| it.usual.summary.reserved_bytes);
        let (work_bytes, callbacks) = (reserved.max().unwrap_or(0), callbacks.clone());
        Ok(Self { description, layout, routines, callbacks, work, work_bytes })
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
        // Kernels of our own take the number of rows as an argument, so they need no compiling.
        let choose = |_: &Chooser, direction| {
            let sized = |method: Method| {
                let [part, whole] = method.of_rows;
                Method { of_rows: [rows.max(1), all / part * whole], ..method }
            };
            Ok(Choice::new(
                self.routine(direction)?.planner.methods().into_iter().map(sized),
                Policy::Preferred,
            ))
        };
        let layout = description.layout()?;
        Self::new(context, description, layout, &self.callbacks, self.work.clone(), choose)
    }

    pub fn fusion(&self) -> Fusion {
        let form =
            |routine: &Option<Routine>| routine.as_ref().map_or(Form::Unfused, Routine::form);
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

    pub fn cufft_handles(&self, direction: Direction) -> Vec<i32> {
        self.routines[direction as usize].iter().flat_map(|it| it.usual.cufft_handles()).collect()
    }
}
