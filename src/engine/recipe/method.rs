//! What both lowerings are told besides the problem.

use crate::engine::native::Hardware;
use crate::engine::options::Form;

/// How to lower a problem.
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
}

impl Method {
    pub fn new(form: Form, hardware: Hardware) -> Self {
        Self { form, design_rank: 0, inlines_hooks: false, careful: true, hardware }
    }

    /// The generated form in each design that [`Fusion::Measured`](crate::fft::Fusion::Measured) times.
    pub fn best_designs(hardware: Hardware) -> [Self; 3] {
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
