//! What can be fused on either side of a transform.

use crate::error::Result;
use crate::expr::{Element, Expr, Map, Mapping};
use std::sync::Arc;

mod sealed {
    #[allow(missing_debug_implementations)]
    pub struct Traced(pub(super) super::Result<super::Arc<super::Mapping>>);

    pub trait IntoMapping<T> {
        fn traced(&self) -> Traced;
    }
}

/// The work before a transform that takes elements of `T`: a `&Map` that returns one, or `()` for
/// none. This trait is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a `&Map` that returns a `{T}`")]
pub trait Before<T>: sealed::IntoMapping<T> {
    /// The element types of the arguments that a call gives for it.
    type Inputs;
}

/// The work after a transform that gives elements of `T`: a `&Map` whose first argument is one, or
/// `()` for none. This trait is sealed.
///
/// ```
/// # use cuguard::{*, expr::*, fft::*}; cuguard_doctest::start!(context, stream);
/// let magnitude = Map::new(|z: Expr<Complex<f32>>| z.abs());
/// let plan = FftPlan::<Real<f32>>::builder(&[4]).build_forward(&context, (), &magnitude)?;
/// let (impulse, mut flat) = (stream.upload(&[0.0f32, 2.0, 0.0, 0.0])?, stream.zeros(3)?);
/// plan.run(&stream, (&impulse, ()), &mut flat)?;
/// assert!(stream.download(&flat)?.iter().all(|x| (x - 2.0).abs() < 1e-5));
/// # Ok::<(), Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `&Map` whose first argument is a `{T}`"
)]
pub trait After<T>: sealed::IntoMapping<T> {
    /// The element types of the other arguments, which a call gives.
    type Inputs;
    /// The element types of its results.
    type Outputs;
}

pub(crate) fn mapping_of<T>(closure: &impl sealed::IntoMapping<T>) -> Result<Arc<Mapping>> {
    closure.traced().0
}

impl<T: Element> sealed::IntoMapping<T> for () {
    fn traced(&self) -> sealed::Traced {
        sealed::Traced(Map::new(|value: Expr<T>| value).mapping().cloned())
    }
}

impl<T, I, O> sealed::IntoMapping<T> for &Map<I, O> {
    fn traced(&self) -> sealed::Traced {
        sealed::Traced(self.mapping().cloned())
    }
}

impl<T: Element> Before<T> for () {
    type Inputs = T;
}

impl<T: Element, I> Before<T> for &Map<I, T> {
    type Inputs = I;
}

impl<T: Element> After<T> for () {
    type Inputs = ();
    type Outputs = T;
}

macro_rules! afters {
    ($($first:ident $($rest:ident)*)?) => {
        // Parentheses around one type make no tuple.
        #[allow(unused_parens)]
        impl<T: Element, O $(, $first $(, $rest)*)?> After<T> for &Map<(T $(, $first $(, $rest)*)?), O> {
            type Inputs = ($($first $(, $rest)*)?);
            type Outputs = O;
        }

        $(afters!($($rest)*);)?
    };
}

afters!(A B C D E F G);
