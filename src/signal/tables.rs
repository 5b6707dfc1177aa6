//! Tables that are worked out in `f64`, and used in a job's own precision.

use crate::driver::Context;
use crate::error::Result;
use crate::expr::Float;
use crate::memory::Owned;

impl<T: Float> Owned<T> {
    pub fn rounded(context: &Context, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        Self::table(context, &Vec::from_iter(values.into_iter().map(T::nearest)))
    }
}
