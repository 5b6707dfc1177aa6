//! The recipes of the operations that the scheduler leaves whole: a transform by cuFFT, and a convolution.

use super::array::Array;
use super::buffer::Buffer;
use super::convolve::Convolve;
use super::general::{General, Tiled};
use super::method::{Method, WORTHWHILE, favoured_form};
use super::step::{Action, Recipe, RecipeStep};
use super::tiled_passes::Passes;
use super::transform::{Multiplication, Transform};
use crate::engine::kernels::Blocking;
use crate::engine::native::Hardware;
use crate::engine::options::Form;
use crate::error::Result;

/// The widest access, in bytes.
pub(crate) const FULLY_ALIGNED: usize = 16;

/// A convolution's recipe, and the one that takes its kernel to its response.
pub(crate) struct Lowered {
    pub main: Recipe,
    pub setup: Recipe,
    /// There is no response if all its sums are direct.
    pub response_bytes: usize,
}

/// The steps that `write` gives between an input and an output of the `needed` alignment. If the caller's have
/// less, those are copies.
fn around_cufft(
    name: String,
    (method, arrays): (&Method, [&Array; 2]),
    [needed, alignment]: [usize; 2],
    write: impl FnOnce(&mut General, [Buffer; 2]) -> Result<()>,
) -> Result<Recipe> {
    let mut general = General::new(*method);
    match alignment < needed {
        true => general.realigned(arrays, write),
        false => write(&mut general, [Buffer::Input, Buffer::Output]),
    }?;
    let General { steps, scratch_bytes, pooled, .. } = general;
    let recipe = Recipe::of_steps(name, arrays[0].format, steps);
    Ok(Recipe { scratch_bytes, pooled_bytes: pooled.bytes, ..recipe })
}

impl Transform {
    /// `alignment` is that of the input and the output, in bytes.
    pub fn lower(&self, method: &Method, alignment: usize) -> Result<Recipe> {
        let Self { layout, direction, .. } = self;
        let name = format!("{direction:?} FFT of {:?}", layout.signal.shape);
        // cuFFT reads real data in pairs.
        let alignments = [layout.format.bytes(true), alignment];
        around_cufft(name, (method, layout.arrays(*direction)), alignments, |steps, buffers| {
            steps.transform(self, buffers)
        })
    }
}

impl Multiplication {
    /// The recipes with cuFFT. The setup takes a response of any alignment.
    pub fn lower(&self, method: &Method, alignment: usize) -> Result<Lowered> {
        let (name, format) = (format!("filter of {:?}", self.input.shape), self.input.format);
        let mut setup = General::new(*method);
        setup.store_response(self);
        let setup = Recipe::of_steps(format!("response of a {name}"), format, setup.steps);
        let arrays = (method, [&self.input.signal, &self.output.signal]);
        let main =
            around_cufft(name, arrays, [format.bytes(true), alignment], |steps, buffers| {
                steps.filter(self, buffers)
            })?;
        Ok(Lowered { main, setup, response_bytes: self.response.bytes() })
    }
}

impl Convolve {
    /// The output is not empty. `alignment` is that of the input and the output of the recipe that will be used.
    pub fn lower(&self, method: &Method, alignment: usize) -> Result<Lowered> {
        let name = format!("convolution of {:?}", self.arrays[0].shape);
        let names = [format!("response of a {name}"), name];
        let mut lowered = match method.form {
            Form::Direct => {
                let [setup, main] =
                    names.map(|it| Recipe::of_steps(it, self.arrays[0].format, Vec::new()));
                Lowered { main, setup, response_bytes: 0 }
            }
            Form::Generated => self.lower_to_passes(names, method)?,
            Form::Unfused => self.lower_to_cufft(names, method, alignment)?,
        };
        if method.careful {
            let (mut sum, mut buffers) =
                (self.direct_sum(), vec![Buffer::Output, Buffer::Input, Buffer::Taps]);
            if method.form != Form::Direct {
                sum = sum.of_non_finite();
                buffers.push(Buffer::Flag);
            }
            let action = Action::Sum(Box::new(Blocking::new(sum, method.hardware.multiprocessors)));
            lowered.main.steps.push(RecipeStep { action, buffers });
        }
        Ok(lowered)
    }

    fn lower_to_cufft(
        &self,
        [setup, main]: [String; 2],
        method: &Method,
        alignment: usize,
    ) -> Result<Lowered> {
        let ([signal, kernel, output], tiled) = (&self.arrays, Tiled::new(self, method.careful)?);
        let (alignments, response) = ([signal.element_bytes(), alignment], &tiled.filter.response);
        let convolve = |steps: &mut General, buffers| steps.convolve(&tiled, buffers);
        let store = |steps: &mut General, buffers| steps.store_kernel(&tiled, buffers);
        Ok(Lowered {
            main: around_cufft(main, (method, [signal, output]), alignments, convolve)?,
            setup: around_cufft(setup, (method, [kernel, response]), alignments, store)?,
            response_bytes: response.bytes(),
        })
    }

    fn lower_to_passes(&self, [setup, main]: [String; 2], method: &Method) -> Result<Lowered> {
        let in_chunks = self.in_chunks(&method.hardware).and_then(|(chunks, one)| {
            let passes = Passes::new(method, &one).ok()?;
            let can_stop_early =
                passes.main.passes.iter().all(|pass| chunks.rows == 1 || pass.is_outermost(0));
            (passes.main.passes.len() > 1 && can_stop_early).then_some((chunks, passes))
        });
        let (chunks, passes) = in_chunks.unzip();
        let passes = passes.map_or_else(|| Passes::new(method, self), Ok)?;
        Ok(Lowered {
            main: Recipe::of_passes(main, passes.main, chunks),
            setup: Recipe::of_passes(setup, passes.setup, None),
            response_bytes: passes.stored_bytes,
        })
    }

    /// The form that the default takes without comparing the costs of the two engines.
    pub fn favoured_form(&self, hardware: Hardware) -> Option<Form> {
        let [signal, _, output] = &self.arrays;
        let favoured = favoured_form(&[signal, output], true);
        let cost_of = |form| {
            let lowered = self.lower(&Method::new(form, hardware), FULLY_ALIGNED);
            lowered.ok().map(|lowered| lowered.main.cost())
        };
        // A job that is too large for transforms is an error, and not a sum that never ends.
        let of_transforms = || {
            let of_cufft = cost_of(Form::Unfused).filter(|_| favoured != Some(Form::Generated));
            let to_beat = of_cufft.map_or(f64::INFINITY, |cost| WORTHWHILE * cost);
            let own = cost_of(Form::Generated);
            own.filter(|&cost| cost < to_beat).or(of_cufft).unwrap_or(0.0)
        };
        let sum = || Blocking::new(self.direct_sum(), hardware.multiprocessors);
        (output.len > 0 && sum().is_preferred_to(of_transforms))
            .then_some(Form::Direct)
            .or(favoured)
    }
}
