//! Jobs as plain data, and what NumPy and SciPy would make of them.

mod evaluation;
mod operations;
mod program;
mod tensor;

pub use evaluation::{Evaluator, Expected};
pub use program::{
    Binary, Border, Indices, Input, Kept, Op, Program, Reducer, Step, Transform, Unary, ValueId,
};
pub use tensor::Tensor;
