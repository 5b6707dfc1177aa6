//! What both lowerings are told besides the problem.

use crate::fft::native::Hardware;
use crate::fft::options::Form;

/// How to lower a problem.
#[derive(Clone, Copy)]
pub(crate) struct Method {
    /// For a filter or a convolution, that of its product.
    pub form: Form,
    /// Whether to work around the inputs for which cuFFT's answer is not NumPy's.
    pub careful: bool,
    pub hardware: Hardware,
}
