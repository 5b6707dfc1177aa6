//! Turns a problem into recipes, in the form that was asked for.

use super::array::Array;
use super::buffer::{Arena, Buffer};
use super::cufft_cost::call_passes;
use super::general::{General, Tiled};
use super::generated::Passes;
use super::method::Method;
use super::problem::Problem;
use super::step::{Action, Recipe, RecipeStep};
use crate::engine::kernels::Blocking;
use crate::engine::native::{Planner, plan_caching};
use crate::engine::options::Form;
use crate::error::Result;
use crate::shape::Format;

/// The widest access, in bytes.
pub(crate) const FULLY_ALIGNED: usize = 16;
/// The share of their time that passes take when the cache holds what is between them.
const CHUNKED_TIME: f64 = 0.84;
const CALLERS: [Buffer; 2] = [Buffer::Input, Buffer::Output];

/// A problem's recipe, and for a filter or a convolution, the one that stores its response.
pub(crate) struct Lowered {
    pub main: Recipe,
    pub setup: Option<Recipe>,
}

impl Recipe {
    fn empty(name: String, [input, output]: [&Array; 2]) -> Self {
        Self {
            name,
            input: input.clone(),
            output: output.clone(),
            alignment: 1,
            consumes_input: false,
            works_in_place: false,
            steps: Vec::new(),
            chunks: None,
            scratch_bytes: 0,
            pooled_bytes: 0,
        }
    }

    /// One whose addresses are all [operands](Buffer::Operand). Its tables are in `format`.
    pub fn of_steps(name: String, format: Format, steps: Vec<RecipeStep>) -> Self {
        let none = Array::new("operand", (format, true), &[0], None).expect("the shape is valid");
        Self { steps, ..Self::empty(name, [&none; 2]) }
    }

    pub fn take_passes(&mut self, mut planner: Planner, method: &Method) {
        plan_caching(&mut planner.passes, self.chunks.is_some(), method.hardware.cache_bytes);
        let bytes = planner.arena.bytes;
        let bytes = if self.chunks.is_some() {
            2 * bytes.next_multiple_of(Arena::ALIGNMENT)
        } else {
            bytes
        };
        *(if planner.arena.is_pooled() {
            &mut self.pooled_bytes
        } else {
            &mut self.scratch_bytes
        }) = bytes;
        let step = |pass| RecipeStep { action: Action::Pass(Box::new(pass)), buffers: Vec::new() };
        self.steps = planner.passes.into_iter().map(step).collect();
    }

    /// Takes the steps that `write` gives between buffers of the `needed` alignment. If the
    /// caller's have less, and the method allows, those are copies.
    fn take_steps(
        &mut self,
        method: &Method,
        [needed, alignment]: [usize; 2],
        write: impl FnOnce(&mut General, [Buffer; 2]) -> Result<()>,
    ) -> Result<()> {
        let mut general = General::new(*method);
        if method.careful && alignment < needed {
            general.realigned([&self.input, &self.output], write)?;
        } else {
            self.alignment = needed;
            write(&mut general, CALLERS)?;
        }
        (self.steps, self.scratch_bytes, self.pooled_bytes) =
            (general.steps, general.scratch_bytes, general.pooled.bytes);
        Ok(())
    }

    /// The bytes that a copy would move one way in the same time, roughly.
    pub fn cost(&self) -> f64 {
        let step = |step: &RecipeStep| match &step.action {
            Action::Pass(pass) => pass.cost(),
            Action::Cufft { call, repeats, .. } => {
                let is_real = call.input.complex != call.output.complex;
                let count = repeats.count() * call.batch * call.lengths.iter().product::<usize>();
                (count * call.format.bytes(!is_real)) as f64 * call_passes(call, repeats.count())
            }
            Action::Copy { bytes } => *bytes as f64,
            Action::Zero { bytes } => *bytes as f64 / 2.0,
            Action::Multiply(work) => (work.dims.count() * work.format.bytes(work.complex)) as f64,
            Action::Map(mapping, binding) => {
                let bytes: usize = mapping.formula.types.iter().map(|it| it.bytes()).sum();
                // A pass that has the closure in it moves its other arrays too.
                binding.count() as f64
                    * (bytes as f64 / 2.0).min(self.input.format.bytes(true) as f64)
            }
            Action::Tiles(tiling) => tiling.moved_bytes() as f64,
            // A sum beside transforms has nothing to do for finite samples.
            Action::Hermitian(_) | Action::Reduce(..) | Action::User(..) | Action::Sum(_) => 0.0,
        };
        self.steps.iter().map(step).sum::<f64>()
            * self.chunks.as_ref().map_or(1.0, |it| CHUNKED_TIME * it.repeats())
    }
}

impl Problem {
    /// `alignment` is that of the input and the output of the recipe that will be used, in bytes.
    pub fn lower(&self, method: &Method, alignment: usize) -> Result<Lowered> {
        let mut main = Recipe::empty(self.name(), self.arrays());
        (main.consumes_input, main.works_in_place) = match self {
            Self::Transform(it) => (it.consumes_input(), it.layout.works_in_place()),
            Self::Filter(filter) => (false, !filter.is_bank()),
            Self::Convolution(_) => (false, false),
        };
        if main.output.len == 0 {
            return Ok(Lowered { main, setup: self.empty_setup(0)? });
        }
        let mut lowered = match method.form {
            Form::Direct => Lowered { main, setup: self.empty_setup(0)? },
            Form::Generated => self.lower_to_passes(main, method)?,
            Form::Unfused => self.lower_to_cufft(main, method, alignment)?,
        };
        if let Self::Convolution(convolution) = self
            && method.careful
        {
            let (mut sum, mut buffers) =
                (convolution.direct_sum(), vec![Buffer::Output, Buffer::Input, Buffer::Taps]);
            if method.form != Form::Direct {
                sum = sum.of_non_finite();
                buffers.push(Buffer::Flag);
            }
            let action = Action::Sum(Box::new(Blocking::new(sum, method.hardware.multiprocessors)));
            lowered.main.steps.push(RecipeStep { action, buffers });
        }
        Ok(lowered)
    }

    /// The recipe, with no steps yet, that stores a response of this size, if there is a response.
    fn empty_setup(&self, bytes: usize) -> Result<Option<Recipe>> {
        let values = match self {
            Self::Transform(_) => return Ok(None),
            Self::Filter(filter) => &filter.response,
            Self::Convolution(convolution) => &convolution.arrays[1],
        };
        let shape = [bytes / values.format.bytes(true)];
        let stored = Array::new("stored response", (values.format, true), &shape, None)?;
        Ok(Some(Recipe::empty(format!("response of a {}", self.name()), [values, &stored])))
    }

    fn lower_to_cufft(
        &self,
        mut main: Recipe,
        method: &Method,
        alignment: usize,
    ) -> Result<Lowered> {
        // cuFFT reads real data in pairs.
        let for_cufft = [main.input.format.bytes(true), alignment];
        let mut setup = None;
        match self {
            Self::Transform(it) => {
                main.take_steps(method, for_cufft, |steps, buffers| steps.transform(it, buffers))?
            }
            Self::Filter(filter) => {
                main.take_steps(method, for_cufft, |steps, buffers| steps.filter(filter, buffers))?;
                setup = self.empty_setup(filter.response.bytes())?;
                let store = |steps: &mut General, _| {
                    steps.store_response(filter);
                    Ok(())
                };
                setup.iter_mut().try_for_each(|it| it.take_steps(method, [1, alignment], store))?;
            }
            Self::Convolution(convolution) => {
                let (tiled, for_tiles) = (
                    Tiled::new(convolution, method.careful)?,
                    [main.input.element_bytes(), alignment],
                );
                main.take_steps(method, for_tiles, |steps, buffers| {
                    steps.convolve(&tiled, buffers)
                })?;
                setup = self.empty_setup(tiled.filter.response.bytes())?;
                let store = |steps: &mut General, buffers| steps.store_kernel(&tiled, buffers);
                setup.iter_mut().try_for_each(|it| it.take_steps(method, for_tiles, store))?;
            }
        }
        Ok(Lowered { main, setup })
    }

    fn lower_to_passes(&self, mut main: Recipe, method: &Method) -> Result<Lowered> {
        let in_chunks = self.in_chunks(&method.hardware).and_then(|(chunks, problem)| {
            let passes = problem.passes(method).ok()?;
            let can_stop_early =
                passes.main.passes.iter().all(|pass| chunks.rows == 1 || pass.is_outermost(0));
            (passes.main.passes.len() > 1 && can_stop_early).then_some((chunks, passes))
        });
        let (chunks, passes) = in_chunks.unzip();
        let Passes { main: planner, setup, stored_bytes } =
            passes.map_or_else(|| self.passes(method), Ok)?;
        main.chunks = chunks;
        main.take_passes(planner, method);
        let mut recipe = self.empty_setup(stored_bytes)?;
        if let Some(recipe) = &mut recipe {
            recipe.take_passes(setup, method);
        }
        Ok(Lowered { main, setup: recipe })
    }

    fn passes(&self, method: &Method) -> Result<Passes> {
        match self {
            Self::Transform(transform) => Passes::transform(method, transform),
            Self::Filter(filter) => Passes::filter(method, filter),
            Self::Convolution(convolution) => Passes::convolution(method, convolution),
        }
    }
}
