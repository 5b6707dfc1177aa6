//! One way to do a job, and the rule of thumb that picks one.

use super::array::Array;
use crate::engine::native::{Hardware, RANKED_DESIGNS};
use crate::engine::options::Form;

/// Below this many elements, only launches count. A plain transform saves none, and would not repay a compilation.
const SMALLEST_GENERATED: usize = 1 << 18;
/// The generated form must promise this share of cuFFT's time, since both are estimates.
pub(crate) const WORTHWHILE: f64 = 0.95;

/// The form that the default takes for a plan with these arrays, unless the costs are to decide. It `fuses` if it does
/// more than transform.
pub(super) fn favoured_form(arrays: &[&Array], fuses: bool) -> Option<Form> {
    let is_small = |array: &&Array| array.shape.iter().product::<usize>() < SMALLEST_GENERATED;
    match arrays[0].format.is_half() {
        // cuFFT sums halves as halves, which overflow.
        true => Some(Form::Generated),
        false => arrays.iter().all(is_small).then_some(if fuses {
            Form::Generated
        } else {
            Form::Unfused
        }),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Method {
    pub form: Form,
    /// Which design each generated pass takes, where 0 is the best by the cost model.
    pub design_rank: usize,
    /// Whether cuFFT calls the user's callbacks itself. If not, kernels of their own call them.
    pub inlines_hooks: bool,
    /// Whether to work around the inputs for which cuFFT's answer is not NumPy's.
    pub careful: bool,
    pub hardware: Hardware,
    /// The rows of a plan's batch, and of the one whose kernels it is to share.
    pub of_rows: [usize; 2],
}

impl Method {
    pub fn new(form: Form, hardware: Hardware) -> Self {
        Self {
            form,
            design_rank: 0,
            inlines_hooks: false,
            careful: true,
            hardware,
            of_rows: [1; 2],
        }
    }

    /// The generated form in each design that [`Fusion::Measured`](crate::fft::Fusion::Measured) times.
    pub fn best_designs(hardware: Hardware) -> [Self; RANKED_DESIGNS] {
        std::array::from_fn(|design_rank| Self {
            design_rank,
            ..Self::new(Form::Generated, hardware)
        })
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self { inlines_hooks: true, .. } => write!(f, "callbacks inside cuFFT"),
            Self { form, design_rank: 0, .. } => write!(f, "the form {form:?}"),
            Self { form, design_rank, .. } => {
                write!(f, "the form {form:?} in design {design_rank}")
            }
        }
    }
}
