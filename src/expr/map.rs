//! A closure that is applied to each element.

use super::binding::{Binding, Call, Words};
use super::closure::{Closure, formula_of};
use super::map_kernel::Mapping;
use super::operands::{Arguments, Outputs};
use crate::driver::Stream;
use crate::error::Result;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A closure that computes each element of its outputs from the same element of its arguments.
///
/// `I` and `O` are the element types of its arguments and results, such as `Map<(f32, u8), f32>`.
/// A map belongs to no context, and any number of threads may share it.
///
/// ```
/// # use cuguard::{*, expr::*}; cuguard_doctest::start!(context, stream);
/// let expose = Map::new(|pixel: Expr<u8>, gain: Expr<f32>| {
///     let value = pixel.cast::<f32>() * gain;
///     (value.cast::<u8>(), value.gt(255.0))
/// });
/// // Two pixels, and one gain for each of the three colours.
/// let image = stream.upload(&[10u8, 10, 10, 100, 100, 100])?;
/// let (pixels, gains) = (View::new(&image, &[2, 3])?, stream.upload(&[1.0f32, 2.0, 3.0])?);
/// let (mut exposed, mut clipped) = (stream.zeros(6)?, stream.zeros(6)?);
/// expose.run(&stream, (pixels, &gains), (&mut exposed, &mut clipped))?;
/// assert_eq!(stream.download(&exposed)?, [10, 20, 30, 100, 200, 255]);
/// assert_eq!(stream.download(&clipped)?, [0, 0, 0, 0, 0, 1]);
/// # Ok::<(), Error>(())
/// ```
///
/// The first call in a context compiles a kernel, so keep the map. A new scalar, length or stride
/// compiles nothing, until an array has 2^31 elements.
pub struct Map<I, O> {
    mapping: Result<Arc<Mapping>>,
    types: PhantomData<fn(I) -> O>,
}

impl<I, O> Map<I, O> {
    /// Runs `closure` once, on symbolic values, and keeps the operations that it did. The map is invalid
    /// if the closure has too many operations, arguments or results, returns nothing, or uses an
    /// [`Expr`](super::Expr) of another closure. Every use of an invalid map fails with
    /// `ErrorKind::InvalidArgument`.
    pub fn new<A>(closure: impl Closure<A, Inputs = I, Outputs = O>) -> Self {
        let mapping = formula_of(closure).map(|formula| Arc::new(Mapping::new(formula)));
        Self { mapping, types: PhantomData }
    }

    /// Enqueues the closure for each element of the shape that the arrays broadcast to.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the shapes do not broadcast, an output does not
    /// have the whole shape, an [`InPlace`](super::InPlace) names no output of its type, a
    /// [`position`](super::position) names no axis of the shape, or the map [is invalid](Self::new). It
    /// fails with `WrongContext` if a buffer is not of the stream's context.
    #[inline]
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        arguments: impl Arguments<I>,
        outputs: impl Outputs<O>,
    ) -> Result<()> {
        run(self.mapping()?, stream, &Call::new(&arguments, &outputs))
            .map_err(|error| error.during("run a map"))
    }

    /// Refuses the map if it could not run on dense arrays of this shape.
    pub(crate) fn check_for(&self, shape: &[usize]) -> Result<()> {
        let mapping = self.mapping()?;
        mapping.check(&Binding::dense(shape, mapping.formula.types.len()))
    }

    #[inline]
    pub(crate) fn mapping(&self) -> Result<&Arc<Mapping>> {
        self.mapping.as_ref().map_err(Clone::clone)
    }
}

#[track_caller]
pub(super) fn run(mapping: &Mapping, stream: &Stream, call: &Call) -> Result<()> {
    let types = &mapping.formula.types;
    let claims = call.claims(&stream.raw)?;
    let (mut binding, mut words) = (Binding::default(), Words::new());
    call.bind_first(types, &mut binding, &mut words)?;
    match &mapping.prepare(stream.context(), &binding)? {
        // SAFETY: every array is claimed, and the binding keeps the kernel inside each.
        Some(launch) => unsafe { launch.submit(stream, &claims, &words) },
        None => Ok(()),
    }
}

impl<I, O> Clone for Map<I, O> {
    fn clone(&self) -> Self {
        Self { mapping: self.mapping.clone(), types: PhantomData }
    }
}

impl<I, O> fmt::Debug for Map<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Map").field(&self.mapping).finish()
    }
}
