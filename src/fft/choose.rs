//! Carries out a problem's choice: builds its methods in turn, and tries or times those that need it.

use super::routine::{Solution, Spec};
use super::trial::Trial;
use crate::driver::Context;
use crate::engine::hook::{Hook, PROBE_GAIN};
use crate::engine::job_cache::JobCache;
use crate::engine::options::{Form, Fusion};
use crate::engine::prepared::hardware_of;
use crate::engine::recipe::{Choice, Hooks, Lowered, Method, Policy, Problem, Transform, Weight};
use crate::engine::wisdom::Wisdom;
use crate::engine::work_area::WorkMemory;
use crate::error::{Error, ErrorKind, Result};
use std::sync::Arc;
use std::time::Duration;

/// A later method must win by this much, or noise would decide.
const WORTHWHILE: f64 = 0.98;
/// A job that takes more of the device's memory than one in this many bytes may leave too little for
/// arrays that are yet to be allocated.
const MODEST_SHARE: usize = 8;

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

/// Finds a problem's solution, and reserves its work area in `work`.
pub(super) struct Chooser<'a> {
    pub context: &'a Context,
    pub problem: Problem,
    pub cache: Arc<JobCache>,
    pub work: &'a WorkMemory,
}

impl Chooser<'_> {
    pub fn choose(&self, fusion: Fusion) -> Result<Solution> {
        self.carry_out(self.problem.choice(fusion, hardware_of(self.context))?)
    }

    pub fn carry_out(&self, mut choice: Choice) -> Result<Solution> {
        let best = match choice.policy {
            Policy::Fastest => match self.fastest(&choice) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                    log::warn!("not measuring a {}: {error}", self.problem.name());
                    return self.choose(Fusion::Auto);
                }
                outcome => outcome,
            },
            _ => self.first_that_works(choice.lowered.take(), &choice),
        }?;
        self.within_memory(best, &choice)
    }

    /// `lowered` has the first method's recipes, if the choice has already made them.
    fn first_that_works(&self, mut lowered: Option<Lowered>, choice: &Choice) -> Result<Solution> {
        let mut failures = Vec::new();
        for &method in &choice.methods {
            match self.build(method, choice, lowered.take()) {
                Err(error) if ends_planning(&error) => return Err(error),
                Err(error) => failures.push((method, error)),
                Ok(solution) => {
                    self.log_failures(failures, choice.policy);
                    return Ok(solution);
                }
            }
        }
        Err(reason_to_report(failures, choice.policy))
    }

    fn fastest(&self, choice: &Choice) -> Result<Solution> {
        let wisdom = Wisdom::of(self.context, &self.problem)?;
        if let Some(method) = wisdom.recall(&choice.methods) {
            return self.build(method, choice, None);
        }
        let trial = Trial::new(self.context, &self.problem)?;
        let (mut best, mut time_to_beat, mut failures) = (None, Duration::MAX, Vec::new());
        for &method in &choice.methods {
            let timed = self.build(method, choice, None).and_then(|solution| {
                if let Some(best) = &best {
                    trial.verify(&solution, best)?;
                }
                Ok((trial.time(&solution)?, solution))
            });
            match timed {
                Err(error) if ends_planning(&error) => return Err(error),
                Err(error) => failures.push((method, error)),
                Ok((time, solution)) => {
                    log::debug!("a {} takes {time:?} with {method}", self.problem.name());
                    if time < time_to_beat {
                        (best, time_to_beat) = (Some(solution), time.mul_f64(WORTHWHILE));
                    }
                }
            }
        }
        let Some(best) = best else { return Err(reason_to_report(failures, choice.policy)) };
        // With more memory free, another method might win.
        if failures.iter().all(|(_, error)| error.kind() != ErrorKind::OutOfMemory) {
            wisdom.remember(best.main.spec.method);
        }
        self.log_failures(failures, choice.policy);
        trial.finish(&best).map(|()| best)
    }

    fn log_failures(&self, failures: Vec<(Method, Error)>, policy: Policy) {
        for (method, error) in failures {
            // Doing without cuFFT, or beyond its limits, is a matter of course for the default.
            let is_routine = policy == Policy::Preferred
                && matches!(error.kind(), ErrorKind::LibraryNotFound | ErrorKind::Unsupported);
            log::log!(
                if is_routine { log::Level::Debug } else { log::Level::Warn },
                "not using {method} for a {}: {error}",
                self.problem.name()
            );
        }
    }

    fn build(&self, method: Method, choice: &Choice, lowered: Option<Lowered>) -> Result<Solution> {
        let spec = Spec {
            alternative: choice.alternative_to(method),
            ..Spec::new(self.problem.clone(), method, self.cache.clone())
        };
        let solution = match lowered {
            Some(lowered) => Solution::of_lowered(self.context, spec, lowered),
            None => Solution::new(self.context, spec),
        }?;
        if let Problem::Transform(transform) = &self.problem
            && method.inlines_hooks
        {
            self.try_hooks(transform, method)?;
        }
        solution.loaded(self.context)
    }

    /// Some versions of cuFFT skip callbacks or get them wrong. The user's functions have effects, so
    /// ones that only multiply are tried in their places.
    fn try_hooks(&self, transform: &Transform, method: Method) -> Result<()> {
        let probe = |hook| (Hook::of(hook), self.cache.callback(hook).probe(hook));
        let probes = Vec::from_iter(transform.user_hooks().map(probe));
        let with_gain = |gain, hooks| {
            Problem::Transform(Transform { after: Weight::scale(gain), hooks, ..transform.clone() })
        };
        let solve = |problem, method| {
            Solution::new(self.context, Spec::new(problem, method, JobCache::new(&probes)))
        };
        let gain = PROBE_GAIN.powi(probes.len() as i32);
        let probed = solve(with_gain(1.0, transform.hooks), method)?;
        let plain =
            solve(with_gain(gain, Hooks::default()), Method { inlines_hooks: false, ..method })?;
        Trial::new(self.context, &self.problem)?.verify(&probed, &plain)
    }

    /// Reserves the work area of `best`. If memory is short, the other engine takes its place where
    /// that needs less.
    fn within_memory(&self, best: Solution, choice: &Choice) -> Result<Solution> {
        let context = self.context;
        let reserve = |solution: &Solution| self.work.reserve(context, solution.work_bytes());
        let is_modest = best.extra_bytes() <= context.limits().total_memory / MODEST_SHARE;
        let Some(method) = best.main.spec.alternative else { return reserve(&best).map(|()| best) };
        if is_modest {
            match check_room(context, best.pooled_bytes()).and_then(|()| reserve(&best)) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                outcome => return outcome.map(|()| best),
            }
        }
        match self.build(method, choice, None) {
            Err(error) if ends_planning(&error) => Err(error),
            Ok(other) if other.extra_bytes() < best.extra_bytes() && reserve(&other).is_ok() => {
                log::debug!("a {} takes {method} to save memory", self.problem.name());
                Ok(other)
            }
            _ => reserve(&best).map(|()| best),
        }
    }
}

/// The reason to act on is cuFFT's, unless the user asked for another method first.
fn reason_to_report(mut failures: Vec<(Method, Error)>, policy: Policy) -> Error {
    let of_cufft = failures.iter().position(|(method, _)| method.form == Form::Unfused);
    let (method, error) =
        failures.swap_remove(of_cufft.filter(|_| policy != Policy::Requested).unwrap_or(0));
    if policy == Policy::Pinned { error.during(format_args!("use {method}")) } else { error }
}
