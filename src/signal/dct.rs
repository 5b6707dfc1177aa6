//! Cosine and sine transforms over any axes.

use crate::driver::{Context, Stream};
use crate::error::{Result, ensure, error};
use crate::expr::{Expr, Float, InPlace, View, ViewMut};
use crate::fft::{Direction, GENERATED, Precision, Real, Scaling, SignalKind};
use crate::job::Job;
use crate::memory::{DeviceSlice, DeviceSliceMut, check_buffers};
use crate::shape::{check_axes, check_len, element_count};
use std::fmt;
use std::marker::PhantomData;

/// A prepared `scipy.fft.dctn` or `dstn` and its inverse, of real arrays in `f32` or `f64`.
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let dct = Dct::<f32>::builder(&[2, 8, 8]).axes(&[1, 2]).scaling(Scaling::Ortho).build(&context)?;
/// let mut blocks = stream.upload(&[1.0; 2 * 8 * 8])?;
/// dct.forward_in_place(&stream, &mut blocks)?;
/// assert!((stream.download(&blocks)?[0] - 8.0).abs() < 1e-4);
/// # Ok::<(), Error>(())
/// ```
pub struct Dct<T> {
    /// For each [`Direction`], one for each axis.
    jobs: [Job<T, T>; 2],
    shape: Vec<usize>,
    context: Context,
}

/// The options of a [`Dct`]. They are checked by [`build`](Self::build).
///
/// ```
/// # use cuguard::{*, fft::*, signal::*}; cuguard_doctest::start!(context, stream);
/// // scipy.fft.dst(x, type=1, axis=1, norm="ortho")
/// let dst = Dct::<f64>::builder(&[64, 1023]).axes(&[1]).sine(1).scaling(Scaling::Ortho);
/// let dst = dst.build(&context)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DctBuilder<T> {
    shape: Vec<usize>,
    axes: Vec<usize>,
    kind: u8,
    is_sine: bool,
    scaling: Scaling,
    precision: PhantomData<T>,
}

impl<T: Precision + Float> DctBuilder<T>
where
    Real<T>: SignalKind,
{
    /// The axes to transform. The default is all of them.
    pub fn axes(mut self, axes: &[usize]) -> Self {
        self.axes = axes.into();
        self
    }

    /// Makes it the cosine transform of this type, from 1 to 4. The default is that of type 2.
    pub fn cosine(self, kind: u8) -> Self {
        Self { kind, is_sine: false, ..self }
    }

    /// Makes it the sine transform of this type, from 1 to 4.
    pub fn sine(self, kind: u8) -> Self {
        Self { kind, is_sine: true, ..self }
    }

    /// SciPy's `norm`. With [`Scaling::Ortho`], the transform is an orthogonal matrix.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }

    /// Plans the transform in `context`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the type is from 1 to 4, there is an axis to
    /// transform, and each such axis has a point, or two for the cosine transform of type 1. It fails with
    /// `Unsupported` for an axis of over 2^30 points, and otherwise
    /// as [planning a transform](crate::fft::FftPlanBuilder::build) does.
    pub fn build(&self, context: &Context) -> Result<Dct<T>> {
        let (shape, name) = (&self.shape, if self.is_sine { "sine" } else { "cosine" });
        self.plan(context)
            .map_err(|error| error.during(format_args!("plan a {name} transform of {shape:?}")))
    }

    fn plan(&self, context: &Context) -> Result<Dct<T>> {
        let Self { ref shape, ref axes, kind, is_sine, scaling, .. } = *self;
        element_count(shape)?;
        check_axes(shape, axes)?;
        ensure!((1..=4).contains(&kind), "the type is {kind}; make it 1, 2, 3 or 4");
        ensure!(!axes.is_empty(), "a transform needs at least one axis");
        let least = 1 + usize::from(kind == 1 && !is_sine);
        for &axis in axes {
            ensure!(
                shape[axis] >= least,
                "axis {axis} has length {}; make it at least {least}",
                shape[axis]
            );
            if shape[axis] > 1 << 30 {
                return Err(error!(
                    Unsupported,
                    "axis {axis} has length {}; make it at most 2^30, or 2^29 for type 1 or with a prime \
                     factor above 31",
                    shape[axis]
                ));
            }
        }
        let job = |direction| {
            let axes = axes.clone();
            let job = Job::new(move |x: Expr<T>| match (is_sine, direction) {
                (false, Direction::Forward) => x.dct((&axes, scaling), kind),
                (false, Direction::Inverse) => x.idct((&axes, scaling), kind),
                (true, Direction::Forward) => x.dst((&axes, scaling), kind),
                (true, Direction::Inverse) => x.idst((&axes, scaling), kind),
            });
            let job = job.fusion(GENERATED);
            job.temporary_bytes(context, &[shape]).map(|_| job)
        };
        let jobs = [job(Direction::Forward)?, job(Direction::Inverse)?];
        Ok(Dct { jobs, shape: shape.clone(), context: context.clone() })
    }
}

impl<T: Precision + Float> Dct<T>
where
    Real<T>: SignalKind,
{
    /// Starts describing a transform of a row-major array of this shape.
    pub fn builder(shape: &[usize]) -> DctBuilder<T> {
        let (axes, scaling) = ((0..shape.len()).collect(), Scaling::default());
        DctBuilder {
            shape: shape.into(),
            axes,
            kind: 2,
            is_sine: false,
            scaling,
            precision: PhantomData,
        }
    }

    /// The context that the transform belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Transforms `input` into `output`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if a buffer does not have as many elements as the
    /// planned shape, with `WrongContext` if the stream or a buffer is not of the transform's context,
    /// and with `OutOfMemory` if there is no room for a temporary.
    #[track_caller]
    pub fn forward<'s, 'd>(
        &self,
        stream: &Stream,
        input: impl Into<DeviceSlice<'s, T>>,
        output: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        self.run(stream, Direction::Forward, Some(input.into()), output.into())
    }

    /// Undoes [`forward`](Self::forward), as `idctn` or `idstn` of the same type does.
    ///
    /// # Errors
    /// It fails as [`forward`](Self::forward) does.
    #[track_caller]
    pub fn inverse<'s, 'd>(
        &self,
        stream: &Stream,
        input: impl Into<DeviceSlice<'s, T>>,
        output: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        self.run(stream, Direction::Inverse, Some(input.into()), output.into())
    }

    /// Replaces `data` by its transform.
    ///
    /// # Errors
    /// It fails as [`forward`](Self::forward) does.
    #[track_caller]
    pub fn forward_in_place<'d>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        self.run(stream, Direction::Forward, None, data.into())
    }

    /// Replaces `data` by its inverse transform.
    ///
    /// # Errors
    /// It fails as [`forward`](Self::forward) does.
    #[track_caller]
    pub fn inverse_in_place<'d>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, T>>,
    ) -> Result<()> {
        self.run(stream, Direction::Inverse, None, data.into())
    }

    #[track_caller]
    fn run(
        &self,
        stream: &Stream,
        direction: Direction,
        input: Option<DeviceSlice<T>>,
        output: DeviceSliceMut<T>,
    ) -> Result<()> {
        input.map_or(Ok(()), |input| check_len("input", input.len(), &self.shape))?;
        check_len("output", output.len(), &self.shape)?;
        let regions = input.map(DeviceSlice::region).into_iter().chain([output.region()]);
        check_buffers(&self.context, stream, &Vec::from_iter(regions))?;
        let (job, output) = (&self.jobs[direction as usize], ViewMut::new(output, &self.shape)?);
        match input {
            Some(input) => job.run(stream, View::new(input, &self.shape)?, output),
            None => job.run(stream, InPlace(0), output),
        }
    }
}

impl<T> fmt::Debug for Dct<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dct({:?})", self.shape)
    }
}
