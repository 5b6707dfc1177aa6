//! Forward, multiply, inverse. The scaling rides on the multiplication, so it costs no pass.

use super::fusion::{Job, Policy, choose};
use super::generated;
use super::route::{Route, Router, Task};
use super::work_area::{WorkMemory, allocate_settled};
use super::{Direction, Factor, FftPlan, FftPlanBuilder, Form, Fusion, Kind, WorkArea};
use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::kernels::Arithmetic;
use crate::memory::{Allocation, DeviceSlice, DeviceSliceMut, Region};
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A prepared `ifft(fft(x) * response)`, with the response broadcast over the batch.
///
/// ```no_run
/// # use cuguard::{*, fft::*};
/// # fn f(stream: Stream, transfer: DeviceBuffer<Complex<f32>>, mut frames: DeviceBuffer<Complex<f32>>) -> Result<()> {
/// let mut propagate = Filter::<Complex<f32>>::builder(&[100, 256, 256]).axes(&[1, 2]).build(stream.context())?;
/// propagate.set_response(&stream, &transfer)?; // 256 x 256, in the order of `fftfreq`
/// propagate.apply_in_place(&stream, &mut frames)
/// # }
/// ```
pub struct Filter<K> {
    chain: Chain,
    response: Allocation,
    response_shape: Vec<usize>,
    has_response: bool,
    work: Arc<WorkMemory>,
    context: Context,
    kind: PhantomData<K>,
}

/// The options of a [`Filter`]. They are checked by [`build`](Self::build).
#[must_use]
pub struct FilterBuilder<K>(FftPlanBuilder<K>);

struct Chain {
    forward: Route,
    inverse: Route,
}

/// The forms of the two directions, when the multiplication has this one.
fn forms_of(form: Form) -> [Form; 2] {
    match form {
        Form::Load => [Form::Unfused, form],
        Form::Store => [form, Form::Unfused],
        _ => [form; 2],
    }
}

fn as_exact(form: Form) -> Fusion {
    let [forward, inverse] = forms_of(form);
    Fusion::Exact { forward, inverse }
}

impl Job for Chain {
    fn routes(&self) -> Vec<&Route> {
        vec![&self.forward, &self.inverse]
    }

    #[track_caller]
    fn run(&self, stream: &Stream, work: &WorkMemory, input: Region, output: Region) -> Result<()> {
        let layout = &self.forward.layout;
        layout.check_buffer(&layout.signal, output)?;
        output.claim(crate::raw::Access::Write, "the output", &stream.raw)?;
        let temporary = layout
            .is_real()
            .then(|| stream.allocate(layout.bytes(&layout.spectrum)))
            .transpose()?;
        let spectrum = temporary.as_ref().map_or(output, Allocation::region);
        self.forward.run(stream, work, input, spectrum)?;
        self.inverse.run(stream, work, spectrum, output)
    }
}

impl<K: Kind> FilterBuilder<K> {
    /// See [`FftPlanBuilder::axes`].
    pub fn axes(self, axes: &[usize]) -> Self {
        Self(self.0.axes(axes))
    }

    /// Whether the multiplication is fused: as the forward transform stores, as the inverse loads,
    /// or with both in the generated form. The default is off.
    pub fn fusion(self, fusion: Fusion) -> Self {
        Self(self.0.fusion(fusion))
    }

    /// See [`FftPlanBuilder::work_area`].
    pub fn work_area(self, area: &WorkArea) -> Self {
        Self(self.0.work_area(area))
    }

    /// Plans the filter in `context`.
    pub fn build(&self, context: &Context) -> Result<Filter<K>> {
        self.plan(context).map_err(|error| {
            error.during(format_args!("plan a filter of {:?}", self.0.settings.request.shape))
        })
    }

    fn plan(&self, context: &Context) -> Result<Filter<K>> {
        let settings = &self.0.settings;
        let layout = settings.layout(context)?;
        let generated = generated::suits(&layout).then_some(Form::Generated);
        let mut forms: Vec<_> = generated.into_iter().chain([Form::Store, Form::Load]).collect();
        let policy = match settings.fusion {
            Fusion::On => Policy::FirstThatWorks,
            Fusion::Measured => Policy::Fastest,
            exact => {
                let unfused = exact == Fusion::Off || exact == as_exact(Form::Unfused);
                forms.retain(|&form| as_exact(form) == exact);
                ensure!(
                    unfused || !forms.is_empty(),
                    "{exact:?} is not a form that this filter can have"
                );
                Policy::Required
            }
        };
        let work = WorkArea::memory_for(settings.work_area.as_ref(), context)?;
        let response = allocate_settled(context, layout.factor_len() * layout.format.bytes(true))?;
        let (factor, scale) =
            (Some((Factor::Complex, response.clone())), 1.0 / layout.points() as f64);
        let (forward, inverse) = (Task::plain(Direction::Forward), Task::plain(Direction::Inverse));
        let router = Router::new(context, &layout);
        let chain = choose(&router, &forms, policy, |form| {
            let weighed =
                |task: &Task, before, after| Task { before, after, scale, ..task.clone() };
            let [forward, inverse] = match form {
                Form::Load => [forward.clone(), weighed(&inverse, factor.clone(), None)],
                _ => [weighed(&forward, None, factor.clone()), inverse.clone()],
            };
            let [there, back] = forms_of(form);
            Ok(Chain {
                forward: router.route(&forward, there)?,
                inverse: router.route(&inverse, back)?,
            })
        })?;
        work.reserve(context, chain.work_bytes())?;
        Ok(Filter {
            chain,
            response,
            response_shape: layout.factor_shape(),
            has_response: false,
            work,
            context: context.clone(),
            kind: PhantomData,
        })
    }
}

impl<K: Kind> Filter<K> {
    /// Starts describing a filter of a dense, row-major signal of this shape.
    pub fn builder(shape: &[usize]) -> FilterBuilder<K> {
        FilterBuilder(FftPlan::builder(shape))
    }

    /// The context that the filter belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The shape of the input and the output.
    pub fn signal_shape(&self) -> &[usize] {
        &self.chain.forward.layout.signal.shape
    }

    /// The elements of the input and the output.
    pub fn signal_len(&self) -> usize {
        self.chain.forward.layout.signal.len
    }

    /// The response's shape: the spectrum's, with 1 on the batch axes.
    pub fn response_shape(&self) -> &[usize] {
        &self.response_shape
    }

    /// The elements of the response.
    pub fn response_len(&self) -> usize {
        self.chain.forward.layout.factor_len()
    }

    /// See [`FftPlan::work_area_bytes`]. A real filter also takes its spectrum from the pool while
    /// it runs.
    pub fn work_area_bytes(&self) -> usize {
        self.chain.work_bytes()
    }

    /// See [`FftPlan::fusion`].
    pub fn fusion(&self) -> Fusion {
        Fusion::Exact { forward: self.chain.forward.form, inverse: self.chain.inverse.form }
    }

    /// Copies in the frequency response, with no replanning. Later applications use it, graph
    /// replays included.
    pub fn set_response<'s>(
        &mut self,
        stream: &Stream,
        response: impl Into<DeviceSlice<'s, Complex<K::Scalar>>>,
    ) -> Result<()> {
        let (response, layout, own) =
            (response.into(), &self.chain.forward.layout, self.response.region());
        self.check_context(stream)?;
        layout.check_factor_len(response.len(), "response")?;
        stream.copy_bytes(response.region(), own)?;
        if layout.is_real() {
            // NumPy's real inverse ignores the part that this removes; cuFFT's would not.
            let planes = layout.hermitian_planes(&layout.factor_shape(), &layout.factor_strides());
            // SAFETY: the response is our own allocation of that shape.
            unsafe {
                Arithmetic::of(&self.context, layout.format)?.make_hermitian(stream, own, &planes)
            }?;
        }
        self.has_response = true;
        Ok(())
    }

    /// Filters `input` into `output`.
    #[track_caller]
    pub fn apply<'s, 'd>(
        &self,
        stream: &Stream,
        input: impl Into<DeviceSlice<'s, K::Signal>>,
        output: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        self.run(stream, input.into().region(), output.into().region())
    }

    /// Filters `data` in place.
    #[track_caller]
    pub fn apply_in_place<'d>(
        &self,
        stream: &Stream,
        data: impl Into<DeviceSliceMut<'d, K::Signal>>,
    ) -> Result<()> {
        let data = data.into().region();
        self.run(stream, data, data)
    }

    pub(super) fn check_context(&self, stream: &Stream) -> Result<()> {
        self.context.raw().check_stream("the filter", &stream.raw.context, "build it there too")
    }

    #[track_caller]
    pub(super) fn run(&self, stream: &Stream, input: Region, output: Region) -> Result<()> {
        self.check_context(stream)?;
        ensure!(self.has_response, "the filter has no response yet; call `set_response`");
        self.chain.run(stream, &self.work, input, output)
    }
}

impl<K> Clone for FilterBuilder<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K> fmt::Debug for FilterBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FilterBuilder").field(&self.0.settings).finish()
    }
}

impl<K: Kind> fmt::Debug for Filter<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter")
            .field("shape", &self.signal_shape())
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}
