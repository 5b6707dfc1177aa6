//! A closure whose results are combined along some axes.

use super::binding::Call;
use super::closure::{Closure, formula_of};
use super::element::{Element, Number, Ordered};
use super::operands::{Arguments, Outputs};
use super::reduce_kernel::Term;
use super::reduction::Reduction;
use crate::driver::Stream;
use crate::error::Result;
use crate::graph::Reducer;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// The sum, the mean or an extreme of a closure's results, over all axes or some.
///
/// `I` has the element types of its arguments, and `O` is that of its output. As a
/// [`Map`](super::Map) does, it belongs to no context, and compiles on its first call in each.
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// let (rows, mut energies) = (stream.upload(&[1.0f32, 2.0, 3.0, 4.0])?, stream.zeros(2)?);
/// let energy = Reduce::sum(|x: Expr<f32>| x * x).axes(&[1]);
/// energy.run(&stream, View::new(&rows, &[2, 2])?, &mut energies)?;
/// assert_eq!(stream.download(&energies)?, [5.0, 25.0]);
/// # Ok::<(), Error>(())
/// ```
///
/// The same arrays give the same bits on every run. Ties, NaN and empty axes are as in NumPy.
pub struct Reduce<I, O> {
    reduction: Result<Arc<Reduction>>,
    axes: Option<Vec<usize>>,
    types: PhantomData<fn(I) -> O>,
}

impl<I, O: Element> Reduce<I, O> {
    fn new<A>(combine: Reducer, closure: impl Closure<A>) -> Self {
        let reduction = formula_of(closure).map(|formula| {
            Arc::new(Reduction::new(
                vec![Term::new(combine, formula.outputs()[0], O::TYPE)],
                formula,
            ))
        });
        Self { reduction, axes: None, types: PhantomData }
    }

    /// The axes to combine along. The default is all of them.
    #[must_use]
    pub fn axes(self, axes: &[usize]) -> Self {
        Self { axes: Some(axes.into()), ..self }
    }

    /// Enqueues the reduction over the shape that the arguments broadcast to. The output has the axes
    /// that are not reduced. An output that is a view may also keep the reduced axes, with length 1.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the shapes do not broadcast or lack one of the
    /// axes, the output has the wrong shape, the closure [is invalid](super::Map::new), or there are no
    /// elements and this is not a sum or a mean. It fails with `WrongContext` if a buffer is not of the
    /// stream's context.
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        arguments: impl Arguments<I>,
        output: impl Outputs<O>,
    ) -> Result<()> {
        let reduction = self.reduction.as_ref().map_err(Clone::clone)?;
        (reduction.run(stream, &Call::new(&arguments, &output), self.axes.as_deref())).map_err(
            |error| error.during(format_args!("take the {}", reduction.terms[0].reducer.name())),
        )
    }
}

impl<I, O: Number> Reduce<I, O> {
    /// The sum, which is 0 for no elements. Floats are added pairwise, and halves as `f32`. Integers
    /// and `bool` are added in [64 bits](Element::Sum), and the result has that type.
    pub fn sum<A>(closure: impl Closure<A, Inputs = I, Outputs: Element<Sum = O>>) -> Self {
        Self::new(Reducer::Sum, closure)
    }

    /// The sum divided by the number of elements, which is NaN for none. That of integers or `bool` is
    /// an `f64`.
    pub fn mean<A>(closure: impl Closure<A, Inputs = I, Outputs: Element<Mean = O>>) -> Self {
        Self::new(Reducer::Mean, closure)
    }
}

impl<I, O: Ordered> Reduce<I, O> {
    /// The least value, or NaN if there is one. For `bool`, whether all are true.
    pub fn min<A>(closure: impl Closure<A, Inputs = I, Outputs = O>) -> Self {
        Self::new(Reducer::Min, closure)
    }

    /// The greatest value, or NaN if there is one. For `bool`, whether any is true.
    pub fn max<A>(closure: impl Closure<A, Inputs = I, Outputs = O>) -> Self {
        Self::new(Reducer::Max, closure)
    }
}

impl<I> Reduce<I, i64> {
    /// The index of the first NaN, or else of the first least value. Over several axes, it counts
    /// through them in row-major order.
    pub fn argmin<A>(closure: impl Closure<A, Inputs = I, Outputs: Ordered>) -> Self {
        Self::new(Reducer::ArgMin, closure)
    }

    /// Like [`argmin`](Self::argmin), for the greatest value.
    pub fn argmax<A>(closure: impl Closure<A, Inputs = I, Outputs: Ordered>) -> Self {
        Self::new(Reducer::ArgMax, closure)
    }
}

impl<I, O> Clone for Reduce<I, O> {
    fn clone(&self) -> Self {
        Self { reduction: self.reduction.clone(), axes: self.axes.clone(), types: PhantomData }
    }
}

impl<I, O> fmt::Debug for Reduce<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let combine = self.reduction.as_ref().map(|reduction| reduction.terms[0].reducer);
        f.debug_tuple("Reduce").field(&combine).field(&self.axes).finish()
    }
}
