//! Describes a transform, then plans it.

use super::fusion::{Job, Policy, choose};
use super::kind::{format_of, is_real};
use super::layout::{Layout, Request};
use super::plan::Planned;
use super::route::{Route, Router, Task};
use super::schedule::Schedule;
use super::work_area::allocate_settled;
use super::{
    Callback, Direction, Factor, FftPlan, Form, Fusion, Hook, Kind, Precision, Real, Scaling,
    WorkArea,
};
use crate::driver::Context;
use crate::error::{Result, ensure};
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// The options of an [`FftPlan`]. They are checked by [`build`](Self::build).
#[must_use]
pub struct FftPlanBuilder<K> {
    pub(super) settings: Settings,
    kind: PhantomData<K>,
}

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub request: Request,
    pub scaling: Scaling,
    pub only: Option<Direction>,
    pub fusion: Fusion,
    pub work_area: Option<WorkArea>,
    pub before: Option<Factor>,
    pub after: Option<Factor>,
    pub callbacks: Vec<(Hook, Callback)>,
}

impl<K: Kind> FftPlan<K> {
    /// Starts describing a transform of a row-major signal of this shape, with up to 16 axes.
    pub fn builder(shape: &[usize]) -> FftPlanBuilder<K> {
        let (format, real) = (format_of::<K>(), is_real::<K>());
        let settings = Settings {
            request: Request {
                format,
                real,
                shape: shape.into(),
                axes: None,
                signal_strides: None,
                spectrum_strides: None,
                padded: false,
            },
            scaling: Scaling::default(),
            only: None,
            fusion: Fusion::default(),
            work_area: None,
            before: None,
            after: None,
            callbacks: Vec::new(),
        };
        FftPlanBuilder { settings, kind: PhantomData }
    }
}

impl<K: Kind> FftPlanBuilder<K> {
    /// The axes to transform; the others are the batch. The default is all of them. As in NumPy, a
    /// real transform halves the one listed last.
    pub fn axes(mut self, axes: &[usize]) -> Self {
        self.settings.request.axes = Some(axes.into());
        self
    }

    /// Where the factor `1/n` goes. The default is on the inverse.
    pub fn scaling(mut self, scaling: Scaling) -> Self {
        self.settings.scaling = scaling;
        self
    }

    /// The signal's stride along each axis, in its elements. Frames may overlap, as in a
    /// short-time transform, but such a plan only runs forward.
    pub fn signal_strides(mut self, strides: &[usize]) -> Self {
        self.settings.request.signal_strides = Some(strides.into());
        self
    }

    /// The spectrum's stride along each axis, in complex elements.
    pub fn spectrum_strides(mut self, strides: &[usize]) -> Self {
        self.settings.request.spectrum_strides = Some(strides.into());
        self
    }

    /// Plans one direction only, which saves planning time for real and fused transforms.
    pub fn only(mut self, direction: Direction) -> Self {
        self.settings.only = Some(direction);
        self
    }

    /// Whether scaling and factors run inside the transform's kernels. The default is off.
    pub fn fusion(mut self, fusion: Fusion) -> Self {
        self.settings.fusion = fusion;
        self
    }

    /// Uses a work area shared with other plans, in place of one of its own.
    pub fn work_area(mut self, area: &WorkArea) -> Self {
        self.settings.work_area = Some(area.clone());
        self
    }

    /// Has cuFFT call your device function for each element at `hook`. The transform must be one
    /// cuFFT call, in `f32` or `f64`, with no factors and no fusion.
    ///
    /// # Safety
    /// The function must have the signature that [`Callback`] gives for the elements on that side.
    /// It may read the input or write the output only within the plan's extent, and use its data
    /// only as declared and within bounds. cuFFT may call a load more than once for an element, in
    /// any order, and may use the whole output as scratch. A store that skips an element leaves it
    /// unspecified.
    pub unsafe fn callback(mut self, hook: Hook, callback: Callback) -> Self {
        self.settings.callbacks.retain(|(earlier, _)| *earlier != hook);
        self.settings.callbacks.push((hook, callback));
        self
    }

    /// Plans the transform in `context`. Planning waits for the device, and for other threads'
    /// recordings, so keep plans, or use a [`PlanCache`](super::PlanCache).
    pub fn build(&self, context: &Context) -> Result<FftPlan<K>> {
        Ok(FftPlan::new(context, Arc::new(self.settings.plan(context)?)))
    }
}

impl<T: Precision> FftPlanBuilder<Real<T>> {
    /// Pads the signal's rows to the size of the spectrum's, so that one buffer can hold either.
    /// See [`FftPlan::pad_signal`].
    pub fn in_place(mut self) -> Self {
        self.settings.request.padded = true;
        self
    }
}

impl<T: Precision> FftPlanBuilder<Complex<T>> {
    /// Multiplies the input, in either direction, by the array given to [`FftPlan::set_before`].
    pub fn before(mut self, factor: Factor) -> Self {
        self.settings.before = Some(factor);
        self
    }

    /// Multiplies the output, in either direction, by the array given to [`FftPlan::set_after`].
    pub fn after(mut self, factor: Factor) -> Self {
        self.settings.after = Some(factor);
        self
    }
}

impl Settings {
    /// Checks what every plan needs before anything is made.
    pub fn layout(&self, context: &Context) -> Result<Arc<Layout>> {
        crate::sys::fork::check()?;
        let layout = Layout::new(&self.request)?;
        context.raw().gate.check_not_recording("plan a transform")?;
        context.release_finished();
        Ok(Arc::new(layout))
    }

    pub fn plan(&self, context: &Context) -> Result<Planned> {
        self.plan_routes(context).map_err(|error| {
            error.during(format_args!("plan a transform of {:?}", self.request.shape))
        })
    }

    fn plan_routes(&self, context: &Context) -> Result<Planned> {
        let layout = self.layout(context)?;
        // Overlapping frames imply a forward plan; an overlapping spectrum needs `only`.
        layout.check_writable(self.only.unwrap_or(Direction::Forward))?;
        let work = WorkArea::memory_for(self.work_area.as_ref(), context)?;
        let allocate = |factor: Factor| {
            allocate_settled(
                context,
                layout.factor_len() * factor.parts() * layout.format.bytes(false),
            )
            .map(|values| (factor, values))
        };
        let (before, after) =
            (self.before.map(allocate).transpose()?, self.after.map(allocate).transpose()?);

        let router = Router::new(context, &layout);
        let route = |direction| {
            let wanted = self.only.is_none_or(|only| only == direction)
                && layout.check_writable(direction).is_ok();
            let task = Task {
                direction,
                before: before.clone(),
                after: after.clone(),
                scale: self.scaling.factor(direction, layout.points()),
            };
            wanted.then(|| self.route(&router, &task)).transpose()
        };
        let routes = [route(Direction::Forward)?, route(Direction::Inverse)?];
        let work_bytes = routes.iter().flatten().map(Job::work_bytes).max().unwrap_or(0);
        work.reserve(context, work_bytes)?;
        Ok(Planned { layout, routes, work, work_bytes, before, after })
    }

    fn route(&self, router: &Router, task: &Task) -> Result<Route> {
        if !self.callbacks.is_empty() && !router.layout.is_empty() {
            return self.route_with_callbacks(router, task);
        }
        let useful = task.fused_forms(router.layout);
        let (forms, policy) = match self.fusion {
            Fusion::Off => (Vec::new(), Policy::Required),
            Fusion::On => (useful, Policy::FirstThatWorks),
            Fusion::Measured => (useful, Policy::Fastest),
            Fusion::Exact { forward, inverse } => {
                let form = if task.direction == Direction::Forward { forward } else { inverse };
                ensure!(
                    form == Form::Unfused || useful.contains(&form),
                    "the form {form:?} does not apply or has nothing to fuse in the {:?} direction; {useful:?} would",
                    task.direction
                );
                (useful.into_iter().filter(|useful| *useful == form).collect(), Policy::Required)
            }
        };
        choose(router, &forms, policy, |form| router.route(task, form))
    }

    fn route_with_callbacks(&self, router: &Router, task: &Task) -> Result<Route> {
        let alone = self.fusion == Fusion::Off && self.before.is_none() && self.after.is_none();
        ensure!(
            alone,
            "a callback cannot be combined with factors or fusion; do that work in the callback"
        );
        let ours = |hook| matches!(hook, Hook::Load(direction) | Hook::Store(direction) if direction == task.direction);
        let callbacks: Vec<_> = self.callbacks.iter().filter(|(hook, _)| ours(*hook)).collect();
        if !callbacks.is_empty() {
            Schedule::check_one_call(router.layout, task.direction)?;
        }
        let compile = |(hook, callback): &(Hook, Callback)| {
            callback.compile(router.context, matches!(hook, Hook::Store(_)))
        };
        router.route_with(
            task,
            Form::Unfused,
            callbacks.into_iter().map(compile).collect::<Result<_>>()?,
        )
    }
}

impl<K> Clone for FftPlanBuilder<K> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), kind: PhantomData }
    }
}

impl<K> fmt::Debug for FftPlanBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FftPlanBuilder").field(&self.settings).finish()
    }
}
