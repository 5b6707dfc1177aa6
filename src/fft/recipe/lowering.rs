//! Turns a problem into recipes, in the form that was asked for.

use super::array::Array;
use super::buffer::{Buffer, Spare};
use super::general::{General, Tiled, cufft_passes};
use super::generated::{self, Product};
use super::problem::{Problem, Spectrum};
use super::step::{Action, Recipe, Step};
use crate::error::Result;
use crate::fft::native::{Hardware, Planner};
use crate::fft::options::Form;

const CALLERS: [Buffer; 2] = [Buffer::Input, Buffer::Output];

/// How to lower a problem.
#[derive(Clone, Copy)]
pub(crate) struct Method {
    /// For a filter or a convolution, that of its product.
    pub form: Form,
    /// Whether to work around the inputs for which cuFFT's answer is not NumPy's.
    pub careful: bool,
    pub hardware: Hardware,
}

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
            scratch_bytes: 0,
            pooled_bytes: 0,
        }
    }

    fn take_passes(&mut self, planner: Planner, in_pool: bool) {
        *(if in_pool { &mut self.pooled_bytes } else { &mut self.scratch_bytes }) =
            planner.spare.bytes;
        let step = |pass| Step { action: Action::Pass(Box::new(pass)), buffers: Vec::new() };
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
        let mut general = General::new(method.careful);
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
    pub(super) fn cost(&self) -> f64 {
        let step = |step: &Step| match &step.action {
            Action::Pass(pass) => pass.cost(),
            Action::Cufft { call, repeats, .. } => {
                let (rank, is_real) =
                    (call.lengths.len(), call.input.complex != call.output.complex);
                let passes = |(axis, &len): (usize, &usize)| {
                    cufft_passes(len, axis + 1 < rank || call.input.stride > 1)
                };
                let count = repeats.count() * call.batch * call.lengths.iter().product::<usize>();
                (count * call.format.bytes(!is_real)) as f64
                    * call.lengths.iter().enumerate().map(passes).sum::<f64>()
            }
            Action::Copy { bytes } => *bytes as f64,
            Action::Zero { bytes } => *bytes as f64 / 2.0,
            Action::Multiply(work) => (work.dims.count() * work.format.bytes(work.complex)) as f64,
            Action::Tiles(tiling) => tiling.moved_bytes() as f64,
            Action::Hermitian(_) | Action::User(..) => 0.0,
        };
        self.steps.iter().map(step).sum()
    }
}

impl Problem {
    /// `alignment` is that of the input and the output of the recipe that will be used, in bytes.
    pub fn lower(&self, method: &Method, alignment: usize) -> Result<Lowered> {
        let mut main = Recipe::empty(self.name(), self.arrays());
        let (format, is_empty) = (main.input.format, main.output.len == 0);
        // cuFFT reads real data in pairs.
        let for_cufft = [format.bytes(true), alignment];
        let (generates, form) = (method.form == Form::Generated, method.form);
        let values = match self {
            Self::Transform(transform) => {
                (main.consumes_input, main.works_in_place) =
                    (transform.consumes_input(), transform.layout.works_in_place());
                if generates && !is_empty {
                    // A plan reserves its work area before it knows that it will preserve an input.
                    let in_pool = transform.spectrum == Spectrum::Preserved;
                    let spare = Spare::new(if in_pool { Buffer::Pooled } else { Buffer::Scratch });
                    let mut planner = Planner::new(method.hardware, format, spare);
                    generated::transform(&mut planner, transform)?;
                    main.take_passes(planner, in_pool);
                } else if !is_empty {
                    main.take_steps(method, for_cufft, |general, buffers| {
                        general.transform(transform, form, buffers)
                    })?;
                }
                return Ok(Lowered { main, setup: None });
            }
            Self::Filter(filter) => &filter.response,
            Self::Convolution(convolution) => &convolution.arrays[1],
        };
        main.works_in_place = matches!(self, Self::Filter(filter) if !filter.is_bank());
        let stored = |bytes: usize| {
            Array::new("stored response", (format, true), &[bytes / format.bytes(true)], None)
        };
        let setup_of = |bytes| {
            Result::Ok(Recipe::empty(
                format!("response of a {}", self.name()),
                [values, &stored(bytes)?],
            ))
        };
        let mut setup;
        match self {
            _ if is_empty => setup = setup_of(0)?,
            Self::Filter(filter) if !generates => {
                main.take_steps(method, for_cufft, |general, buffers| {
                    general.filter(filter, form, buffers)
                })?;
                setup = setup_of(filter.response.bytes())?;
                setup.take_steps(method, [1, alignment], |general, _| {
                    Ok(general.store_response(filter))
                })?;
            }
            Self::Convolution(convolution) if !generates => {
                let (tiled, for_tiles) =
                    (Tiled::new(convolution)?, [values.element_bytes(), alignment]);
                main.take_steps(method, for_tiles, |general, buffers| {
                    general.convolve(&tiled, form, buffers)
                })?;
                setup = setup_of(tiled.filter.response.bytes())?;
                setup.take_steps(method, for_tiles, |general, buffers| {
                    general.store_kernel(&tiled, buffers)
                })?;
            }
            _ => {
                let product = match self {
                    Self::Convolution(convolution) => {
                        Product::convolution(method.hardware, convolution)
                    }
                    Self::Filter(filter) => Product::filter(method.hardware, filter),
                    Self::Transform(_) => unreachable!("a transform has no response"),
                }?;
                main.take_passes(product.main, true);
                setup = setup_of(product.stored_bytes)?;
                setup.take_passes(product.setup, true);
            }
        }
        Ok(Lowered { main, setup: Some(setup) })
    }
}
