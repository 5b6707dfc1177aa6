//! Picks the method for a job: by rule, by its cost or by timing, and within the memory that there is.

use super::executable::{Executable, Outline, Resources};
use super::source::{JobSource, Traced};
use super::trial::Trial;
use crate::driver::Context;
use crate::engine::options::{Form, Fusion};
use crate::engine::prepared::hardware_of;
use crate::engine::recipe::{Method, Recipe, WORTHWHILE};
use crate::engine::wisdom::Wisdom;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::schedule::Schedule;
use std::time::Duration;

/// A later method must win by this much, or noise would decide.
const CLEAR_WIN: f64 = 0.98;
/// A job that takes more of the device's memory than one in this many bytes may leave too little for
/// arrays that are yet to be allocated.
const MODEST_SHARE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Policy {
    /// A later method is a fallback, which needs no comment.
    Preferred,
    /// The log gets the reason for each method that does not work.
    Requested,
    /// The one method that the user named.
    Pinned,
}

/// Methods in order of preference. The first that works is taken.
pub(crate) struct Choice {
    methods: Vec<Method>,
    policy: Policy,
    /// The first method's, if choosing has made it.
    schedule: Option<Schedule>,
    /// The winner of a timing, whose kernels then need not be loaded again.
    _timed: Option<Executable>,
}

impl Choice {
    pub fn new(methods: impl IntoIterator<Item = Method>, policy: Policy) -> Self {
        Self { methods: methods.into_iter().collect(), policy, schedule: None, _timed: None }
    }

    /// The other engine's method, which may do the job where memory is too short for `method`.
    pub fn alternative_to(&self, method: Method) -> Option<Method> {
        self.methods.iter().copied().find(|other| other.form != method.form)
    }
}

fn ends_planning(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::DeviceFault | ErrorKind::Forked | ErrorKind::Capture)
}

/// Fails if a run could not take this much from the pool now.
fn check_room(context: &Context, bytes: usize) -> Result<()> {
    // What the pool holds is not counted as free, so only an attempt can tell the rest.
    if bytes > 0 && bytes > context.free_memory()? {
        context.setup_stream()?.allocate(bytes)?;
    }
    Ok(())
}

/// Where the crate's kernels were only the default and cannot do the job, the reason to act on is cuFFT's.
fn reason_to_report(mut failures: Vec<(Method, Error)>, policy: Policy) -> Error {
    let is_routine = policy == Policy::Preferred && failures[0].1.kind() == ErrorKind::Unsupported;
    let of_cufft = failures.iter().position(|(method, _)| method.form == Form::Unfused);
    let (method, error) = failures.swap_remove(of_cufft.filter(|_| is_routine).unwrap_or(0));
    if policy == Policy::Pinned { error.during(format_args!("use {method}")) } else { error }
}

/// Where the model's times were not measured, only what is sure to help counts.
fn is_worth_generating(own: &Schedule, cufft: &Schedule) -> bool {
    /// The two ways to count a real transform's butterflies differ by this much.
    const SAME_ARITHMETIC: f64 = 1.05;
    let share = |measure: &dyn Fn(&Recipe) -> f64| own.total(measure) / cufft.total(measure);
    match own.method.hardware.rates.is_fitted {
        true => share(&|it| it.cost() + it.launch_cost()) < WORTHWHILE,
        false => {
            share(&Recipe::moved_bytes) < WORTHWHILE
                && share(&Recipe::arithmetic) <= SAME_ARITHMETIC
        }
    }
}

pub(crate) struct Chooser<'a> {
    pub context: &'a Context,
    pub source: &'a JobSource,
    pub traced: Traced,
    pub resources: &'a Resources,
}

impl Chooser<'_> {
    fn method(&self, form: Form) -> Method {
        Method::new(form, hardware_of(self.context))
    }

    pub fn choice(&self, fusion: Fusion) -> Result<Choice> {
        let JobSource { types, favoured, plan, .. } = self.source;
        let (graph, generated) = (&self.traced.graph, self.method(Form::Generated));
        let is_empty =
            plan.is_some() && graph.results.iter().all(|it| graph.shape_of(it).contains(&0));
        // A plan would leave halves to cuFFT as they are, and their sums overflow.
        let is_unsafe = plan.is_some() && types[0].primitive.bytes() == 2;
        let cufft = (!is_unsafe).then(|| self.method(Form::Unfused));
        Ok(match (fusion, favoured) {
            (Fusion::Exact { forward, inverse }, _) => {
                Choice::new([self.method(self.pinned(forward, inverse)?)], Policy::Pinned)
            }
            (Fusion::Off, _) => {
                let method = Method { careful: plan.is_none(), ..self.method(Form::Unfused) };
                Choice::new([method], Policy::Preferred)
            }
            _ if is_empty => Choice::new([self.method(Form::Unfused)], Policy::Preferred),
            (Fusion::On, _) => Choice::new([generated].into_iter().chain(cufft), Policy::Requested),
            (Fusion::Measured, _) => {
                // A sum that the rule turns down could take hours to time.
                let direct = (*favoured == Some(Form::Direct)).then(|| self.method(Form::Direct));
                let designs = Method::best_designs(generated.hardware);
                match self.fastest(cufft.into_iter().chain(designs).chain(direct).collect()) {
                    Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                        log::warn!("not measuring a {}: {error}", self.source.name());
                        self.choice(Fusion::Auto)
                    }
                    outcome => outcome,
                }?
            }
            (_, Some(Form::Direct)) => Choice::new([self.method(Form::Direct)], Policy::Preferred),
            // That a job is best fused is known only where the model was fitted.
            (_, Some(Form::Generated)) if plan.is_none() && !generated.hardware.rates.is_fitted => {
                self.by_cost([generated, self.method(Form::Unfused)])
            }
            (_, Some(Form::Generated)) => {
                Choice::new([generated].into_iter().chain(cufft), Policy::Preferred)
            }
            (_, Some(_)) => Choice::new(cufft.into_iter().chain([generated]), Policy::Preferred),
            (_, None) => self.by_cost([generated, self.method(Form::Unfused)]),
        })
    }

    fn pinned(&self, forward: Form, inverse: Form) -> Result<Form> {
        let name = self.source.name();
        ensure!(
            forward == inverse,
            "a {name} has one form for both directions, and cannot have {forward:?} and {inverse:?}"
        );
        ensure!(
            forward != Form::Direct || self.source.plan.as_ref().is_some_and(|it| it.can_be_direct),
            "Direct is not a form that a {name} can have; only a convolution can"
        );
        Ok(forward)
    }

    fn by_cost(&self, mut methods: [Method; 2]) -> Choice {
        let mut schedules = methods.map(|method| self.traced.schedule(method).ok());
        let is_better = match &schedules {
            [Some(own), Some(cufft)] => is_worth_generating(own, cufft),
            [own, _] => own.is_some(),
        };
        if !is_better {
            methods.reverse();
            schedules.reverse();
        }
        let [schedule, _] = schedules;
        Choice { schedule, ..Choice::new(methods, Policy::Preferred) }
    }

    fn fastest(&self, mut methods: Vec<Method>) -> Result<Choice> {
        let Traced { graph, operands } = &self.traced;
        let wisdom = Wisdom::of(self.context, &(&graph.nodes, &graph.results, operands))?;
        let (best, timed) = match wisdom.recall(&methods) {
            Some(method) => (method, None),
            None => self.time(&methods, &wisdom).map(|it| (it.summary.method, Some(it)))?,
        };
        methods.retain(|other| other.form != best.form);
        Ok(Choice {
            _timed: timed,
            ..Choice::new([best].into_iter().chain(methods), Policy::Preferred)
        })
    }

    fn time(&self, methods: &[Method], wisdom: &Wisdom) -> Result<Executable> {
        let (context, name) = (self.context, self.source.name());
        context.raw().gate.check_not_recording("measure a job")?;
        let trial = Trial::new(context, &self.traced.operands, &self.source.types)?;
        let own = Resources { cache: self.resources.cache.clone(), ..Resources::default() };
        let (mut best, mut time_to_beat, mut failures) = (None, Duration::MAX, Vec::new());
        for &method in methods {
            let loaded = self.outline(method, None).and_then(|it| it.load(context, &own));
            let timed = loaded.and_then(|executable| {
                if let Some(best) = best.as_ref().filter(|_| self.source.plan.is_some()) {
                    trial.verify(&executable, best)?;
                }
                Ok((trial.time(&executable)?, executable))
            });
            match timed {
                Err(error) if ends_planning(&error) => return Err(error),
                Err(error) => failures.push((method, error)),
                Ok((time, executable)) => {
                    log::debug!("a {name} takes {time:?} with {method}");
                    if time < time_to_beat {
                        (best, time_to_beat) = (Some(executable), time.mul_f64(CLEAR_WIN));
                    }
                }
            }
        }
        let Some(best) = best else { return Err(reason_to_report(failures, Policy::Preferred)) };
        // With more memory free, another method might win.
        if failures.iter().all(|(_, error)| error.kind() != ErrorKind::OutOfMemory) {
            wisdom.remember(best.summary.method);
        }
        self.log_failures(failures, Policy::Requested);
        Ok(best)
    }

    pub fn outline(&self, method: Method, known: Option<Schedule>) -> Result<Outline> {
        let schedule = known.map_or_else(|| self.traced.schedule(method), Ok)?;
        Outline::new((self.context, self.resources), (self.source, &self.traced), schedule)
    }

    /// What `finish` makes of the first method that works.
    pub fn carry_out<T>(
        &self,
        choice: &mut Choice,
        finish: impl Fn(Outline) -> Result<T>,
    ) -> Result<T> {
        let (mut failures, mut known) = (Vec::new(), choice.schedule.take());
        for &method in &choice.methods {
            let outline = self.outline(method, known.take());
            match outline.and_then(|it| self.within_memory(it, choice)).and_then(&finish) {
                Err(error) if ends_planning(&error) => return Err(error),
                Err(error) => failures.push((method, error)),
                Ok(finished) => {
                    self.log_failures(failures, choice.policy);
                    return Ok(finished);
                }
            }
        }
        Err(reason_to_report(failures, choice.policy))
    }

    fn log_failures(&self, failures: Vec<(Method, Error)>, policy: Policy) {
        for (method, error) in failures {
            // Doing without cuFFT, or beyond a form's limits, is a matter of course for the default.
            let is_routine = policy == Policy::Preferred
                && matches!(error.kind(), ErrorKind::LibraryNotFound | ErrorKind::Unsupported);
            let level = if is_routine { log::Level::Debug } else { log::Level::Warn };
            log::log!(level, "not using {method} for a {}: {error}", self.source.name());
        }
    }

    /// Reserves the work area of `best`, if the job has one. Where memory is short, the other engine takes its
    /// place if that needs less.
    fn within_memory(&self, best: Outline, choice: &Choice) -> Result<Outline> {
        let (context, Some(area)) = (self.context, &self.resources.work_area) else {
            return Ok(best);
        };
        let reserve = |outline: &Outline| area.reserve(context, outline.summary.reserved_bytes);
        let Some(method) = choice.alternative_to(best.summary.method) else {
            return reserve(&best).map(|()| best);
        };
        let extra_bytes = best.summary.extra_bytes();
        if extra_bytes <= context.limits().total_memory / MODEST_SHARE {
            match check_room(context, best.summary.pooled_bytes).and_then(|()| reserve(&best)) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                outcome => return outcome.map(|()| best),
            }
        }
        match self.outline(method, None) {
            Err(error) if ends_planning(&error) => Err(error),
            Ok(other) if other.summary.extra_bytes() < extra_bytes && reserve(&other).is_ok() => {
                log::debug!("a {} takes {method} to save memory", self.source.name());
                Ok(other)
            }
            _ => reserve(&best).map(|()| best),
        }
    }
}
