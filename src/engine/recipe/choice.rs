//! Which forms to try for a problem, and how to pick among them.

use super::lowering::{FULLY_ALIGNED, Lowered};
use super::method::Method;
use super::problem::{Multiplication, Problem, Transform};
use crate::engine::kernels::Blocking;
use crate::engine::lengths::prime_factors;
use crate::engine::native::Hardware;
use crate::engine::options::{Direction, Form, Fusion};
use crate::error::{Result, ensure};
use crate::shape::Format;

/// Below this many elements, a job would have to run very often to repay a compilation.
const SMALLEST_GENERATED: usize = 1 << 18;
/// The generated form must promise this share of cuFFT's time, since both are estimates.
pub(crate) const WORTHWHILE: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Policy {
    /// The first method that works. A later one is a fallback, which needs no comment.
    Preferred,
    /// The first method that works, with the reason for each that does not.
    Requested,
    /// The one method that the user named.
    Pinned,
    Fastest,
}

pub(crate) struct Choice {
    pub methods: Vec<Method>,
    pub policy: Policy,
    /// The first method's recipes for aligned buffers, if choosing has made them.
    pub lowered: Option<Lowered>,
}

impl Choice {
    pub fn new(methods: impl IntoIterator<Item = Method>, policy: Policy) -> Self {
        Self { methods: methods.into_iter().collect(), policy, lowered: None }
    }

    /// The other engine's method, which may do the job where memory is too short for `method`.
    pub fn alternative_to(&self, method: Method) -> Option<Method> {
        self.methods.iter().copied().find(|other| other.form != method.form)
    }
}

impl Transform {
    /// Whether cuFFT before CUDA 13.4 is known to get the user's callbacks wrong.
    fn has_faulty_hook(&self) -> bool {
        let Some(axis) = self.layout.halved_axis() else { return false };
        let on_real_side = self.user_hooks().any(|hook| !hook.complex);
        let (len, shortest) =
            (self.layout.shape[axis], if self.layout.format == Format::F64 { 4096 } else { 8192 });
        on_real_side && len % 2 == 0 && len >= shortest && prime_factors(len, 126).1 > 1
    }
}

impl Problem {
    pub fn choice(&self, fusion: Fusion, hardware: Hardware) -> Result<Choice> {
        let [unfused, generated, direct] =
            [Form::Unfused, Form::Generated, Form::Direct].map(|form| Method::new(form, hardware));
        let bare = Method { careful: false, ..unfused };
        let is_empty = self.arrays()[1].len == 0;
        if let Self::Transform(transform) = self
            && transform.hooks.any()
        {
            let inlined = (!is_empty && !transform.has_faulty_hook())
                .then_some(Method { inlines_hooks: true, ..bare });
            return Ok(Choice::new(inlined.into_iter().chain([bare]), Policy::Requested));
        }
        // cuFFT sums halves as halves, which overflow.
        let cufft = (!self.arrays()[0].format.is_half()).then_some(unfused);
        Ok(match fusion {
            Fusion::Exact { forward, inverse } => {
                Choice::new([Method::new(self.pinned(forward, inverse)?, hardware)], Policy::Pinned)
            }
            Fusion::Off => Choice::new([bare], Policy::Preferred),
            _ if is_empty => Choice::new([unfused], Policy::Preferred),
            Fusion::On => Choice::new([generated].into_iter().chain(cufft), Policy::Requested),
            Fusion::Measured => {
                let designs = Method::best_designs(hardware);
                // A sum that the rule turns down could take hours to time.
                let direct = self.favours_sum(hardware, None).then_some(direct);
                Choice::new(cufft.into_iter().chain(designs).chain(direct), Policy::Fastest)
            }
            Fusion::Auto => {
                let lowered = self.generated_if_favoured(hardware);
                let methods = match &lowered {
                    _ if self.favours_sum(hardware, lowered.as_ref()) => {
                        return Ok(Choice::new([direct], Policy::Preferred));
                    }
                    Some(_) => [Some(generated), cufft],
                    None => [cufft, Some(generated)],
                };
                Choice { lowered, ..Choice::new(methods.into_iter().flatten(), Policy::Preferred) }
            }
        })
    }

    fn pinned(&self, forward: Form, inverse: Form) -> Result<Form> {
        let direction = match self {
            Self::Transform(transform) => Some(transform.direction),
            _ => None,
        };
        ensure!(
            direction.is_some() || forward == inverse,
            "a {} has one form for both directions, and cannot have {forward:?} and {inverse:?}",
            self.name()
        );
        let form = if direction == Some(Direction::Forward) { forward } else { inverse };
        ensure!(
            form != Form::Direct || matches!(self, Self::Convolution(_)),
            "Direct is not a form that a {} can have; only a convolution can",
            self.name()
        );
        Ok(form)
    }

    /// Whether it is a convolution that is best summed directly. `transforms` is the other way, if known.
    fn favours_sum(&self, hardware: Hardware, transforms: Option<&Lowered>) -> bool {
        let Self::Convolution(convolution) = self else { return false };
        let cost_of = |form| {
            let lowered = self.lower(&Method::new(form, hardware), FULLY_ALIGNED);
            lowered.ok().map(|lowered| lowered.main.cost())
        };
        // A job that is too large for transforms is an error, and not a sum that never ends.
        let other = || {
            transforms
                .map(|it| it.main.cost())
                .or_else(|| cost_of(Form::Unfused))
                .or_else(|| cost_of(Form::Generated))
                .unwrap_or(0.0)
        };
        Blocking::new(convolution.direct_sum(), hardware.multiprocessors).is_preferred_to(other)
    }

    /// The rule behind [`Fusion::Auto`].
    fn generated_if_favoured(&self, hardware: Hardware) -> Option<Lowered> {
        let lower = |form| self.lower(&Method::new(form, hardware), FULLY_ALIGNED).ok();
        let arrays = self.arrays();
        if arrays[0].format.is_half() {
            return lower(Form::Generated);
        }
        if arrays.iter().all(|array| array.shape.iter().product::<usize>() < SMALLEST_GENERATED) {
            return None;
        }
        // The way round cuFFT's pairing takes several slow passes.
        if let Self::Transform(Transform { layout, .. })
        | Self::Filter(Multiplication { input: layout, .. }) = self
            && layout.has_odd_real_rows()
        {
            return lower(Form::Generated);
        }
        let to_beat = lower(Form::Unfused).map_or(f64::INFINITY, |it| WORTHWHILE * it.main.cost());
        lower(Form::Generated).filter(|generated| generated.main.cost() < to_beat)
    }
}
