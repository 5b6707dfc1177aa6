//! A problem by one method, ready to run on buffers of any alignment.
//!
//! Buffers are nearly always aligned for the widest access. The recipes and kernels for the other
//! cases are made when such a buffer first comes, and use the cuFFT plans that are already there.

use crate::driver::{Context, Stream};
use crate::engine::job_cache::JobCache;
use crate::engine::prepared::{Coefficients, Loaded, Prepared, compile_passes};
use crate::engine::recipe::{Buffer, FULLY_ALIGNED, Lowered, Method, Problem, Recipe};
use crate::engine::run::Scratch;
use crate::engine::work_area::WorkMemory;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::Region;
use crate::raw::Access;
use std::sync::{Arc, OnceLock};

/// What a routine is made from.
#[derive(Clone)]
pub(super) struct Spec {
    pub problem: Problem,
    pub method: Method,
    /// The method to try if memory is too short for that one.
    pub alternative: Option<Method>,
    pub cache: Arc<JobCache>,
    pub coefficients: Coefficients,
}

impl Spec {
    pub fn new(problem: Problem, method: Method, cache: Arc<JobCache>) -> Self {
        Self { problem, method, alternative: None, cache, coefficients: Coefficients::default() }
    }
}

pub(super) struct Routine {
    pub spec: Spec,
    /// Whether it stores the problem's response, and not solves it.
    is_setup: bool,
    pub aligned: Prepared,
    loaded: OnceLock<Loaded>,
    /// By the logarithm of the alignment.
    misaligned: [OnceLock<Box<(Prepared, Loaded)>>; FULLY_ALIGNED.ilog2() as usize],
    fallback: OnceLock<Box<Routine>>,
}

/// A problem's routine, with the one that stores its response, if it has one.
pub(super) struct Solution {
    pub main: Routine,
    pub setup: Option<Routine>,
}

impl Solution {
    /// Plans, but compiles no kernel yet.
    pub fn new(context: &Context, spec: Spec) -> Result<Self> {
        let lowered = spec.problem.lower(&spec.method, FULLY_ALIGNED)?;
        Self::of_lowered(context, spec, lowered)
    }

    /// `lowered` is the spec's, for aligned buffers. A response gets memory of its own.
    pub fn of_lowered(context: &Context, mut spec: Spec, lowered: Lowered) -> Result<Self> {
        if let Some(setup) = &lowered.setup {
            spec.coefficients.response = Some(context.allocate_settled(setup.output.bytes())?);
            if lowered.main.reads(Buffer::Taps) {
                spec.coefficients.taps = Some(context.allocate_settled(setup.input.bytes())?);
            }
        }
        let routine = |recipe: Recipe, is_setup| {
            let aligned = Prepared::new(context, recipe, &spec.cache)?;
            Ok(Routine {
                spec: spec.clone(),
                is_setup,
                aligned,
                loaded: OnceLock::new(),
                misaligned: Default::default(),
                fallback: OnceLock::new(),
            })
        };
        Ok(Self {
            main: routine(lowered.main, false)?,
            setup: lowered.setup.map(|it| routine(it, true)).transpose()?,
        })
    }

    fn routines(&self) -> impl Iterator<Item = &Routine> {
        [&self.main].into_iter().chain(&self.setup)
    }

    /// Compiles and loads the kernels for aligned buffers.
    pub fn loaded(self, context: &Context) -> Result<Self> {
        load_together(context, &Vec::from_iter(self.routines()))?;
        Ok(self)
    }

    pub fn work_bytes(&self) -> usize {
        self.routines().map(|routine| routine.aligned.work_bytes).max().unwrap_or(0)
    }

    /// The most that one of its runs takes from the pool.
    pub fn pooled_bytes(&self) -> usize {
        self.routines().map(|routine| routine.aligned.recipe.pooled_bytes).max().unwrap_or(0)
    }

    /// The device memory that it needs besides the caller's arrays.
    pub fn extra_bytes(&self) -> usize {
        let stored = self.setup.as_ref().map_or(0, |setup| setup.aligned.recipe.output.bytes());
        self.work_bytes().saturating_add(self.pooled_bytes()).saturating_add(stored)
    }

    /// Takes the user's response or kernel to the copy that [`Self::main`] reads.
    #[track_caller]
    pub fn set_up(&self, stream: &Stream, work: &WorkMemory, values: Region) -> Result<()> {
        let Coefficients { response, taps } = &self.main.spec.coefficients;
        let (setup, response) =
            self.setup.as_ref().zip(response.as_ref()).expect("the problem has a response");
        setup.run(stream, work, values, response.region())?;
        taps.as_ref().map_or(Ok(()), |taps| stream.copy_bytes(values, taps.region()))
    }
}

/// Like `OnceLock::get_or_init`, but an error is not kept. Threads that race only repeat some work.
#[inline]
pub(super) fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

#[cold]
fn load_together(context: &Context, routines: &[&Routine]) -> Result<()> {
    let recipes = routines.iter().map(|routine| (&routine.aligned.recipe, FULLY_ALIGNED));
    let mut passes = compile_passes(context, recipes)?;
    for Routine { spec, aligned, loaded, .. } in routines {
        // Threads that race have only repeated some work.
        let _ = loaded.set(aligned.load(
            context,
            &spec.cache,
            &spec.coefficients,
            FULLY_ALIGNED,
            &mut passes,
        )?);
    }
    Ok(())
}

impl Routine {
    #[inline]
    fn load(&self, context: &Context) -> Result<&Loaded> {
        match self.loaded.get() {
            Some(loaded) => Ok(loaded),
            None => load_together(context, &[self]).map(|()| self.loaded.wait()),
        }
    }

    #[cold]
    fn misaligned(&self, context: &Context, alignment: usize) -> Result<(&Prepared, &Loaded)> {
        let Spec { problem, method, cache, coefficients, .. } = &self.spec;
        let variant = get_or_make(&self.misaligned[alignment.ilog2() as usize], || {
            let lowered = problem.lower(method, alignment)?;
            let recipe = lowered.setup.filter(|_| self.is_setup).unwrap_or(lowered.main);
            let prepared = Prepared::new(context, recipe, cache)?;
            let passes = compile_passes(context, [(&prepared.recipe, alignment)]);
            let loaded =
                prepared.load(context, cache, coefficients, alignment, &mut { passes }?)?;
            Ok(Box::new((prepared, loaded)))
        })?;
        Ok((&variant.0, &variant.1))
    }

    /// The other engine's routine, for a run of `prepared` that has failed to get its temporaries.
    #[cold]
    fn fallback(
        &self,
        context: &Context,
        work: &WorkMemory,
        prepared: &Prepared,
        shortage: Error,
    ) -> Result<&Self> {
        // A response has been stored in one engine's order.
        let is_stateless = matches!(self.spec.problem, Problem::Transform(_));
        let method = self
            .spec
            .alternative
            .filter(|_| is_stateless && shortage.kind() == ErrorKind::OutOfMemory);
        let make = || {
            let other = Solution::new(
                context,
                Spec { method: method?, alternative: None, ..self.spec.clone() },
            )
            .ok()?;
            let needed = prepared.work_bytes.saturating_add(prepared.recipe.pooled_bytes);
            (other.extra_bytes() < needed)
                .then(|| work.reserve(context, other.work_bytes()))?
                .ok()?;
            Some(self.fallback.get_or_init(|| Box::new(other.main)))
        };
        method.and(self.fallback.get()).or_else(make).map(|routine| &**routine).ok_or(shortage)
    }

    /// The stream is of the routine's context. `output` is the caller's to write, and so is `input`
    /// if the recipe consumes it.
    #[inline]
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        work: &WorkMemory,
        input: Region,
        output: Region,
    ) -> Result<()> {
        crate::sys::fork::check()?;
        let (prepared, loaded) =
            match 1 << (input.address | output.address | FULLY_ALIGNED as u64).trailing_zeros() {
                FULLY_ALIGNED => (&self.aligned, self.load(stream.context())?),
                alignment => self.misaligned(stream.context(), alignment)?,
            };
        prepared.check(input, output)?;
        let reading = if prepared.recipe.consumes_input { Access::Write } else { Access::Read };
        let claims = (
            input.claim(reading, "the input", &stream.raw)?,
            output.claim(Access::Write, "the output", &stream.raw)?,
        );
        let pooled = match prepared.temporaries(stream) {
            Ok(pooled) => pooled,
            Err(shortage) => {
                let other = self.fallback(stream.context(), work, prepared, shortage)?;
                return other.run(stream, work, input, output);
            }
        };
        let (scratch, words) =
            (Scratch { work, pooled: pooled.as_ref() }, [input.address, output.address]);
        // SAFETY: the kernels were loaded for this recipe and this alignment, and the check passed.
        unsafe { prepared.run(loaded, stream, scratch, claims, &words) }
    }
}
