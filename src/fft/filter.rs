//! A transform, a product with a response, and the inverse, as one job.

use super::closures::{After, Before, mapping_of};
use super::kind::{Kind, format_of, is_real};
use super::routine::{Options, Routine, Signature};
use crate::driver::{Context, Stream};
use crate::engine::options::Scaling;
use crate::engine::options::{Direction, Fusion};
use crate::engine::recipe::{Array, Layout, Multiplication, Request};
use crate::engine::work_area::WorkArea;
use crate::error::{Result, ensure, error};
use crate::graph::ConvolutionKind;
use crate::job::{Fused, FusedBuilder, PlanRules};
use crate::memory::{DeviceSlice, DeviceSliceMut};
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;

/// A prepared `ifft(fft(x) * response)`, with the response broadcast over the batch.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// let mut mean = Filter::<Real<f32>>::builder(&[2, 4]).axes(&[1]).build(&context)?;
/// let response = [Complex::ONE, Complex::ZERO, Complex::ZERO]; // in the order of `rfftfreq`
/// mean.set_response(&stream, &stream.upload(&response)?)?;
/// let mut rows = stream.upload(&[1.0, 2.0, 3.0, 6.0, 12.0, 0.0, 0.0, 0.0])?;
/// mean.apply_in_place(&stream, &mut rows)?;
/// assert!(stream.download(&rows)?.iter().all(|x| (x - 3.0).abs() < 1e-5));
/// # Ok::<(), Error>(())
/// ```
pub struct Filter<K> {
    routine: Routine,
    response: Array,
    context: Context,
    kind: PhantomData<K>,
}

/// The options of a [`Filter`]. They are checked by [`build`](Self::build).
#[must_use]
pub struct FilterBuilder<K> {
    settings: FilterSettings,
    kind: PhantomData<K>,
}

#[derive(Clone, Debug)]
struct FilterSettings {
    request: Request,
    response_batch: Option<Vec<usize>>,
    options: Options,
}

impl<K: Kind> FilterBuilder<K> {
    /// See [`FftPlanBuilder::axes`](super::FftPlanBuilder::axes).
    pub fn axes(mut self, axes: &[usize]) -> Self {
        self.settings.request.axes = Some(axes.into());
        self
    }

    /// The response's length along each axis that is not transformed. The default is 1 along all.
    ///
    /// The batches broadcast as in NumPy. To give each row its own response, pass the signal's lengths.
    /// Along an axis where the signal has length 1, it is filtered with every response, and the output
    /// is larger than the input.
    ///
    /// ```
    /// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
    /// let builder = Filter::<Real<f32>>::builder(&[1, 4096]).axes(&[1]);
    /// let bank = builder.response_batch(&[40]).build(&context)?;
    /// assert_eq!((bank.response_shape(), bank.output_shape()), (&[40, 2049][..], &[40, 4096][..]));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn response_batch(mut self, lengths: &[usize]) -> Self {
        self.settings.response_batch = Some(lengths.into());
        self
    }

    /// Which kernels do the job. The default is [`Fusion::Auto`].
    pub fn fusion(mut self, fusion: Fusion) -> Self {
        self.settings.options.fusion = fusion;
        self
    }

    /// See [`FftPlanBuilder::work_area`](super::FftPlanBuilder::work_area).
    pub fn work_area(mut self, area: &WorkArea) -> Self {
        self.settings.options.work_area = Some(area.clone());
        self
    }

    /// Plans the filter in `context`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the [`response_batch`](Self::response_batch) does
    /// not broadcast with the signal's batch. Otherwise it fails as
    /// [planning a transform](crate::fft::FftPlanBuilder::build) does.
    pub fn build(&self, context: &Context) -> Result<Filter<K>> {
        let shape = &self.settings.request.shape;
        self.plan(context).map_err(|error| error.during(format_args!("plan a filter of {shape:?}")))
    }

    /// Plans `after(ifft(between(fft(before(..)))))`, with a closure in the place of the response.
    /// See [`Fused`].
    ///
    /// ```
    /// # use cuguard::{*, expr::*, fft::*}; cuguard_doctest::start!(context, stream);
    /// let gate = Map::new(|z: Expr<Complex<f32>>, floor: Expr<f32>| z * z.abs().ge(floor).cast::<f32>());
    /// let filter = Filter::<Real<f32>>::builder(&[4]).build_fused(&context, (), &gate, ())?;
    /// let mut noisy = stream.upload(&[1.1f32, 0.9, 1.0, 1.0])?;
    /// filter.run(&stream, (InPlace(0), 0.5, ()), &mut noisy)?;
    /// assert!(stream.download(&noisy)?.iter().all(|x| (x - 1.0).abs() < 1e-5));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the builder has a
    /// [`response_batch`](Self::response_batch), since a call's arrays broadcast by themselves, or if a map
    /// [is invalid](crate::expr::Map::new). It fails with `Unsupported` unless the precision is `f32` or
    /// `f64`, and otherwise as [planning a transform](crate::fft::FftPlanBuilder::build) does.
    #[allow(clippy::type_complexity)]
    pub fn build_fused<B, M, A>(
        &self,
        context: &Context,
        before: B,
        between: M,
        after: A,
    ) -> Result<Fused<(B::Inputs, M::Inputs, A::Inputs), A::Outputs>>
    where
        B: Before<K::Signal>,
        M: After<Complex<K::Scalar>, Outputs = Complex<K::Scalar>>,
        A: After<K::Signal>,
    {
        let FilterSettings { request, response_batch, options } = &self.settings;
        let plan = || {
            ensure!(
                response_batch.is_none(),
                "it has no response to give a batch; pass a view to its closure"
            );
            if request.format.is_half() {
                return Err(error!(
                    Unsupported,
                    "its spectrum could overflow {}; filter in f32, and cast in the maps before and after",
                    request.format.name()
                ));
            }
            let mappings = [mapping_of(&before)?, mapping_of(&between)?, mapping_of(&after)?];
            let layout = Layout::new(request)?;
            WorkArea::memory_for(options.work_area.as_ref(), context)?;
            let directions = [Direction::Forward, Direction::Inverse];
            FusedBuilder::around(
                &layout,
                &directions,
                Scaling::Backward,
                &mappings,
                (context, options.fusion),
            )
        };
        plan().map_err(|error| {
            error.during(format_args!("plan a fused filter of {:?}", request.shape))
        })
    }

    fn plan(&self, context: &Context) -> Result<Filter<K>> {
        let FilterSettings { request, response_batch, options } = &self.settings;
        let filter = Multiplication::new(Layout::new(request)?, response_batch.as_deref())?;
        let Multiplication { input: layout, output, response } = &filter;
        let signature = Signature {
            input: layout.signal.clone(),
            setting: Some((
                response.clone(),
                "the filter has no response yet; call `set_response`",
            )),
            output: output.signal.clone(),
            consumes_input: false,
            works_in_place: !filter.is_bank(),
            bare_alignment: layout.format.bytes(true),
        };
        let name = format!("filter of {:?}", layout.shape);
        let rules = PlanRules { name, can_be_direct: false, reserves_temporaries: false };
        let source = signature.source(
            (rules, layout.favoured_form(&[&output.signal], true)),
            |graph, all| {
                let kind = ConvolutionKind::Circular { axes: layout.axes.clone() };
                graph.convolve([all[0].clone(), all[1].clone()], kind, &output.shape)
            },
        );
        let routine = Routine::alone(context, (signature, source), options)?;
        Ok(Filter {
            routine,
            response: filter.response,
            context: context.clone(),
            kind: PhantomData,
        })
    }
}

impl<K: Kind> Filter<K> {
    /// Starts describing a filter of a dense, row-major signal of this shape.
    pub fn builder(shape: &[usize]) -> FilterBuilder<K> {
        let request = Request::new(format_of::<K>(), is_real::<K>(), shape);
        let settings =
            FilterSettings { request, response_batch: None, options: Options::default() };
        FilterBuilder { settings, kind: PhantomData }
    }

    /// The context that the filter belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The shape of the input.
    pub fn signal_shape(&self) -> &[usize] {
        &self.routine.signature.input.shape
    }

    /// The number of elements in the input.
    pub fn signal_len(&self) -> usize {
        self.routine.signature.input.len
    }

    /// The shape of the output. It is the input's, unless there is a
    /// [bank of responses](FilterBuilder::response_batch).
    pub fn output_shape(&self) -> &[usize] {
        &self.routine.signature.output.shape
    }

    /// The number of elements in the output.
    pub fn output_len(&self) -> usize {
        self.routine.signature.output.len
    }

    /// The response's shape: the spectrum's, with its own lengths on the batch axes.
    pub fn response_shape(&self) -> &[usize] {
        &self.response.shape
    }

    /// The number of elements in the response.
    pub fn response_len(&self) -> usize {
        self.response.len
    }

    /// See [`FftPlan::work_area_bytes`](super::FftPlan::work_area_bytes). A filter may also take its
    /// spectrum from the pool while it runs.
    pub fn work_area_bytes(&self) -> usize {
        self.routine.usual.summary.reserved_bytes
    }

    /// See [`FftPlan::fusion`](super::FftPlan::fusion).
    pub fn fusion(&self) -> Fusion {
        self.routine.form().pinned()
    }

    /// Copies in the frequency response, with no replanning. Later applications use it, graph
    /// replays included.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if `response` does not have
    /// [`response_len`](Self::response_len) elements or is misaligned, and with `WrongContext` if it or
    /// the stream is not of the filter's context.
    #[track_caller]
    pub fn set_response<'s>(
        &mut self,
        stream: &Stream,
        response: impl Into<DeviceSlice<'s, Complex<K::Scalar>>>,
    ) -> Result<()> {
        self.routine_for(stream)?.set(stream, response.into().region())
    }

    /// Filters `input` into `output`.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if no response has been set, or a buffer has the wrong
    /// length or alignment. It fails with `WrongContext` if the stream or a buffer is not of the
    /// filter's context, and with `OutOfMemory` if there is no room for a temporary.
    #[track_caller]
    pub fn apply<'s, 'd>(
        &self,
        stream: &Stream,
        input: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        self.routine_for(stream)?.run(
            stream,
            [input.into().region(), output.into().region()],
            false,
        )
    }

    /// Filters `data` in place.
    ///
    /// # Errors
    /// It fails as [`apply`](Self::apply) does, and with `ErrorKind::InvalidArgument` if a bank of
    /// responses makes the output larger than the input.
    #[track_caller]
    pub fn apply_in_place<'d>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        self.routine_for(stream)?.run(stream, [data.into().region(); 2], false)
    }

    fn routine_for(&self, stream: &Stream) -> Result<&Routine> {
        self.context.raw().check_stream("the job", &stream.raw.context, "build it there too")?;
        Ok(&self.routine)
    }
}

impl<K> Clone for FilterBuilder<K> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), kind: PhantomData }
    }
}

impl<K> fmt::Debug for FilterBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FilterBuilder").field(&self.settings).finish()
    }
}

impl<K: Kind> fmt::Debug for Filter<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter")
            .field("shape", &self.signal_shape())
            .field("context", self.context())
            .finish_non_exhaustive()
    }
}
