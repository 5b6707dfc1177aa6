//! Describes a transform, then plans it.

use super::closures::{After, Before, mapping_of};
use super::directions::{Description, PlanSettings};
use super::kind::{Kind, Precision, Real, format_of, is_real};
use super::plan::FftPlan;
use crate::driver::Context;
use crate::engine::options::{Direction, Fusion, Scaling};
use crate::engine::recipe::{Layout, Request};
use crate::engine::work_area::WorkArea;
use crate::error::{Result, ensure};
use crate::expr::Mapping;
use crate::job::{Fused, FusedBuilder};
use num_complex::Complex;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// The options of an [`FftPlan`]. They are checked by [`build`](Self::build).
#[must_use]
pub struct FftPlanBuilder<K> {
    pub(super) settings: PlanSettings,
    kind: PhantomData<K>,
}

impl<K: Kind> FftPlan<K> {
    /// Starts describing a transform of a row-major signal of this shape, with up to 16 axes.
    pub fn builder(shape: &[usize]) -> FftPlanBuilder<K> {
        let description = Description {
            request: Request::new(format_of::<K>(), is_real::<K>(), shape),
            scaling: Scaling::default(),
            only: None,
            fusion: Fusion::default(),
        };
        let settings = PlanSettings { description, work_area: None, callbacks: Vec::new() };
        FftPlanBuilder { settings, kind: PhantomData }
    }
}

impl<K: Kind> FftPlanBuilder<K> {
    /// The axes to transform; the others are the batch. The default is all of them. As in NumPy, a
    /// real transform halves the one listed last.
    pub fn axes(mut self, axes: &[usize]) -> Self {
        self.settings.description.request.axes = Some(axes.into());
        self
    }

    /// The transform's length along each of its [`axes`](Self::axes), as NumPy's `n` and `s`. The
    /// signal is padded with zeros or cut as it is read, and the inverse writes only as much as the
    /// signal has. A plan that cuts its signal only runs forward.
    ///
    /// ```
    /// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
    /// // numpy.fft.rfft(x, n=1024) of 64 rows of 1000 samples.
    /// let plan = FftPlan::<Real<f32>>::builder(&[64, 1000]).axes(&[1]).lengths(&[1024]).build(&context)?;
    /// assert_eq!(plan.spectrum_shape(), [64, 513]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn lengths(mut self, lengths: &[usize]) -> Self {
        self.settings.description.request.lengths = Some(lengths.into());
        self
    }

    /// How many frequencies the spectrum's array has along each of the [`axes`](Self::axes), counted
    /// from 0. The inverse pads or cuts them as it reads, as NumPy's does for `n` and `s`, and the
    /// forward transform writes only these. With more than the transform has, the plan must be
    /// built [`only`](Self::only) for the inverse.
    pub fn spectrum_lengths(mut self, lengths: &[usize]) -> Self {
        self.settings.description.request.spectrum_lengths = Some(lengths.into());
        self
    }

    /// Where the factor `1/n` goes. The default is on the inverse.
    pub fn scaling(mut self, scaling: Scaling) -> Self {
        self.settings.description.scaling = scaling;
        self
    }

    /// The signal's stride along each axis, in its elements. Frames may overlap, as in a
    /// short-time transform, but such a plan only runs forward.
    pub fn signal_strides(mut self, strides: &[usize]) -> Self {
        self.settings.description.request.signal_strides = Some(strides.into());
        self
    }

    /// The spectrum's stride along each axis, in complex elements.
    pub fn spectrum_strides(mut self, strides: &[usize]) -> Self {
        self.settings.description.request.spectrum_strides = Some(strides.into());
        self
    }

    /// Plans one direction only, which saves planning time for real and fused transforms.
    pub fn only(mut self, direction: Direction) -> Self {
        self.settings.description.only = Some(direction);
        self
    }

    /// Which kernels do the job. The default is [`Fusion::Auto`].
    pub fn fusion(mut self, fusion: Fusion) -> Self {
        self.settings.description.fusion = fusion;
        self
    }

    /// Uses a work area shared with other plans, in place of one of its own.
    pub fn work_area(mut self, area: &WorkArea) -> Self {
        self.settings.work_area = Some(area.clone());
        self
    }

    /// Has cuFFT call your device function for each element at `hook`. The transform must be one
    /// cuFFT call, in `f32` or `f64`, with no fusion. Where the installed cuFFT would
    /// skip the function or get it wrong, a kernel of its own calls it, which costs a pass over memory.
    ///
    /// # Safety
    /// The function has the signature that [`Callback`](super::Callback) gives for the elements on that side, which
    /// `build` checks. It may read the input or write the output only within the plan's extent, and use
    /// its data only as declared and within bounds. cuFFT may call a load more than once for an element,
    /// in any order, and may use the whole output as scratch. A store that skips an element leaves it
    /// unspecified.
    #[cfg(feature = "nvrtc")]
    pub unsafe fn callback(mut self, hook: super::Hook, callback: super::Callback) -> Self {
        self.settings.callbacks.retain(|(earlier, _)| *earlier != hook);
        self.settings.callbacks.push((hook, Arc::new(callback)));
        self
    }

    /// Plans the transform in `context`. Planning waits for the device, and for other threads'
    /// recordings, so keep plans, or use a [`PlanCache`](super::PlanCache).
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the options describe no transform or conflict with
    /// each other: for example, an axis is out of range, repeated or of length 0, there is the wrong
    /// number of lengths or strides, an array that must be written overlaps itself, or a callback's
    /// data is managed memory. It fails with
    /// `WrongContext` if the work area or a callback's data is of another context, with `Capture` if
    /// this thread is recording a graph or has waited 30 seconds for another thread's recording, and
    /// with `OutOfMemory` if the device has no room for the plan.
    ///
    /// If no [`Form`](super::Form) that the options allow can do the job, it fails with `Unsupported`
    /// where the job is beyond a form's limits, with `LibraryNotFound` where a library is missing, and
    /// with `Build` where a callback does not compile or has the wrong signature.
    pub fn build(&self, context: &Context) -> Result<FftPlan<K>> {
        Ok(FftPlan::new(context, Arc::new(self.settings.plan(context)?)))
    }

    /// Plans a forward transform with a map fused on each side. The transform reads what `before`
    /// returns, and its result goes to `after`. Either may be `()` for none. See [`Fused`].
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the builder has strides or callbacks, is
    /// `in_place`, or is `only` for the other direction: a call's views give the strides, and its
    /// closures do what callbacks would. It also fails if a map [is invalid](crate::expr::Map::new), and as
    /// [`build`](Self::build) does.
    #[allow(clippy::type_complexity)]
    pub fn build_forward<B: Before<K::Signal>, A: After<Complex<K::Scalar>>>(
        &self,
        context: &Context,
        before: B,
        after: A,
    ) -> Result<Fused<(B::Inputs, A::Inputs), A::Outputs>> {
        self.fuse(context, Direction::Forward, [mapping_of(&before)?, mapping_of(&after)?])
    }

    /// Like [`build_forward`](Self::build_forward), for the inverse transform. It leaves its
    /// arguments unchanged, and a real one gives NumPy's answer for any spectrum.
    ///
    /// # Errors
    /// It fails as [`build_forward`](Self::build_forward) does.
    #[allow(clippy::type_complexity)]
    pub fn build_inverse<B: Before<Complex<K::Scalar>>, A: After<K::Signal>>(
        &self,
        context: &Context,
        before: B,
        after: A,
    ) -> Result<Fused<(B::Inputs, A::Inputs), A::Outputs>> {
        self.fuse(context, Direction::Inverse, [mapping_of(&before)?, mapping_of(&after)?])
    }

    fn fuse<A, O>(
        &self,
        context: &Context,
        direction: Direction,
        mappings: [Arc<Mapping>; 2],
    ) -> Result<Fused<A, O>> {
        let PlanSettings { description, work_area, callbacks } = &self.settings;
        let Description { request, scaling, only, fusion } = description;
        let plan = || {
            ensure!(
                request.signal_strides.is_none() && request.spectrum_strides.is_none(),
                "it takes its layout from each call; pass views with those strides"
            );
            ensure!(
                !request.padded,
                "it takes its layout from each call; leave out `in_place`, and give it an output"
            );
            ensure!(callbacks.is_empty(), "it cannot have callbacks; do that work in its closures");
            ensure!(only.is_none_or(|only| only == direction), "`only` names the other direction");
            let layout = Layout::new(request)?;
            layout.check_writable(direction)?;
            WorkArea::memory_for(work_area.as_ref(), context)?;
            FusedBuilder::around(&layout, &[direction], *scaling, &mappings, (context, *fusion))
        };
        plan().map_err(|error| {
            error.during(format_args!("plan a fused transform of {:?}", request.shape))
        })
    }
}

impl<T: Precision> FftPlanBuilder<Real<T>> {
    /// Pads the signal's rows to the size of the spectrum's, so that one buffer can hold either.
    /// See [`FftPlan::pad_signal`].
    pub fn in_place(mut self) -> Self {
        self.settings.description.request.padded = true;
        self
    }
}

impl<K> Clone for FftPlanBuilder<K> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone(), kind: PhantomData }
    }
}

impl<K> fmt::Debug for FftPlanBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FftPlanBuilder").field(&self.settings).finish()
    }
}
