//! Fused transforms that only the crate's own jobs can describe: with operands that lie in patches,
//! and with results that are added up before they leave the chip.

use super::closures::{After, Before, mapping_of};
use super::fused::Fused;
use super::kind::{Kind, format_of, is_real};
use super::product::Options;
use crate::driver::Context;
use crate::engine::native::{Bands, FrameOverlap, Sum, Sweep};
use crate::engine::options::{Direction, Form, Fusion};
use crate::engine::prepared::hardware_of;
use crate::engine::recipe::{Layout, PiecewiseLayout, Problem, Request, Staged};
use crate::error::Result;
use crate::expr::{Element, Indexed, Mapping};
use num_complex::Complex;
use std::marker::PhantomData;
use std::sync::Arc;

/// Only the crate's own kernels take patches, and write by index.
pub(crate) const GENERATED: Fusion = Form::Generated.pinned();
/// A sweep numbers its frames in 32 bits.
const MOST_FRAMES: usize = 1 << 30;

/// A transform with no scaling along one axis, from elements of `X` to elements of `Y`.
pub(crate) struct Tailored<X, Y> {
    request: Request,
    direction: Direction,
    /// Those of a call's first arguments, and of its outputs.
    piecewise: [Vec<Arc<PiecewiseLayout>>; 2],
    elements: PhantomData<fn(X) -> Y>,
}

/// What is added up, where the last two axes are frames and the places in one. Each says what those
/// two become.
pub(crate) enum Summing {
    /// Some runs of frames, and the places. The device decides how many runs there are.
    Frames,
    /// Frames that start `hop` places apart, as `hops` and the places in a hop.
    Overlaps { hop: usize, hops: usize },
    /// The frames, and their bands.
    Bands(Arc<Bands>),
}

impl Tailored<(), ()> {
    /// `shape` is the signal's.
    pub fn forward<K: Kind>(
        shape: &[usize],
        axis: usize,
    ) -> Tailored<K::Signal, Complex<K::Scalar>> {
        Tailored::new::<K>(shape, axis, Direction::Forward)
    }

    pub fn inverse<K: Kind>(
        shape: &[usize],
        axis: usize,
    ) -> Tailored<Complex<K::Scalar>, K::Signal> {
        Tailored::new::<K>(shape, axis, Direction::Inverse)
    }
}

impl<X, Y> Tailored<X, Y> {
    fn new<K: Kind>(shape: &[usize], axis: usize, direction: Direction) -> Self {
        let request = Request {
            axes: Some(vec![axis]),
            ..Request::new(format_of::<K>(), is_real::<K>(), shape)
        };
        Self { request, direction, piecewise: Default::default(), elements: PhantomData }
    }

    /// Pads each line with zeros.
    pub fn padded(mut self, len: usize) -> Self {
        self.request.lengths = Some(vec![len]);
        self
    }

    /// Lays out the call's next argument, for which it gives a [`Whole`](crate::expr::Whole).
    pub fn reading(mut self, layout: PiecewiseLayout) -> Self {
        self.piecewise[0].push(Arc::new(layout));
        self
    }

    /// The same for the next output. It takes either all of them or none.
    pub fn writing(mut self, layout: PiecewiseLayout) -> Self {
        self.piecewise[1].push(Arc::new(layout));
        self
    }

    #[allow(clippy::type_complexity)]
    pub fn build<B: Before<X>, A: After<Y>>(
        &self,
        context: &Context,
        before: B,
        after: A,
    ) -> Result<Fused<(B::Inputs, A::Inputs), A::Outputs>> {
        let staged = self.staged(&[mapping_of(&before)?, mapping_of(&after)?], None)?;
        Fused::new(context, staged, &Options { fusion: GENERATED, work_area: None })
    }

    /// An inverse whose input is the forward transform of what `before` gives, after `between`. What
    /// `before` gives is [screened](crate::engine::kernels::screen), with its first argument as the flag.
    #[allow(clippy::type_complexity)]
    pub fn build_screened_filter<I, B, M, A>(
        &self,
        context: &Context,
        (before, between, after): (B, M, A),
    ) -> Result<Fused<(B::Inputs, M::Inputs, A::Inputs), A::Outputs>>
    where
        B: Before<Y, Inputs = (Indexed<u32, true>, I)>,
        M: After<X, Outputs = X>,
        A: After<Y>,
    {
        let mappings = [mapping_of(&before)?, mapping_of(&between)?, mapping_of(&after)?];
        let staged = Staged { screens: true, ..self.staged(&mappings, None)? };
        Fused::new(context, staged, &Options { fusion: GENERATED, work_area: None })
    }

    /// Adds up what `terms` gives, and passes the sums to `after`. It returns `None` unless one pass
    /// can do it all.
    #[allow(clippy::type_complexity)]
    pub fn build_summed<B: Before<X>, T: After<Y>, A: After<T::Outputs, Inputs = ()>>(
        &self,
        context: &Context,
        (before, terms): (B, T),
        summing: &Summing,
        after: A,
    ) -> Result<Option<Fused<(B::Inputs, T::Inputs), A::Outputs>>> {
        let mappings = [mapping_of(&before)?, mapping_of(&terms)?, mapping_of(&after)?];
        self.summed(context, &mappings, summing)
    }

    /// Like [`Self::build_summed`] for an inverse whose input is the forward transform of what
    /// `before` gives, after `between`.
    #[allow(clippy::type_complexity)]
    pub fn build_summed_filter<B: Before<Y>, M: After<X, Outputs = X>, T: After<Y, Outputs = Y>>(
        &self,
        context: &Context,
        (before, between, terms): (B, M, T),
        summing: &Summing,
    ) -> Result<Option<Fused<(B::Inputs, M::Inputs, T::Inputs), Y>>>
    where
        Y: Element,
    {
        let mappings = [
            mapping_of(&before)?,
            mapping_of(&between)?,
            mapping_of(&terms)?,
            mapping_of::<Y>(&())?,
        ];
        self.summed(context, &mappings, summing)
    }

    fn summed<A, O>(
        &self,
        context: &Context,
        mappings: &[Arc<Mapping>],
        summing: &Summing,
    ) -> Result<Option<Fused<A, O>>> {
        let layout = Layout::new(&self.request)?;
        let shape = &layout.arrays(self.direction)[1].shape;
        if !summing.fits(shape) {
            return Ok(None);
        }
        // How long the runs are changes no design, so any will do to find that.
        let trial = Problem::Staged(self.staged(mappings, Some(summing.sum(shape, 1)))?);
        let Some(lines) = trial.lines_at_once(hardware_of(context)) else { return Ok(None) };
        let staged = self.staged(mappings, Some(summing.sum(shape, lines)))?;
        Fused::new(context, staged, &Options { fusion: GENERATED, work_area: None }).map(Some)
    }

    fn staged(&self, mappings: &[Arc<Mapping>], sum: Option<(Sum, Vec<usize>)>) -> Result<Staged> {
        let layout = Arc::new(Layout::new(&self.request)?);
        let mut staged = Staged::new(layout, (self.direction, 1.0), mappings, sum)?;
        let mut operands =
            Vec::from_iter(staged.stages.iter_mut().flat_map(|it| &mut it.piecewise));
        let [arguments, outputs] = &self.piecewise;
        for (first, piecewise) in [(0, arguments), (operands.len() - outputs.len(), outputs)] {
            operands[first..]
                .iter_mut()
                .zip(piecewise)
                .for_each(|(to, it)| **to = Some(it.clone()));
        }
        Ok(staged)
    }
}

impl Summing {
    /// `shape` is that of the terms.
    fn fits(&self, shape: &[usize]) -> bool {
        let [.., frames, len] = *shape else { unreachable!("there are frames") };
        let own = match *self {
            Self::Frames => true,
            Self::Overlaps { hop, hops } => hop <= len && (1..=MOST_FRAMES).contains(&hops),
            Self::Bands(ref bands) => bands.bands.len() <= len,
        };
        own && frames <= MOST_FRAMES && !shape.contains(&0)
    }

    /// The sum and the shape that it leaves, with runs that fill a device of this many lines once.
    fn sum(&self, shape: &[usize], lines: usize) -> (Sum, Vec<usize>) {
        let [ref batch @ .., frames, len] = *shape else { unreachable!("there are frames") };
        let runs = (lines / batch.iter().product::<usize>()).max(1);
        let sweep = |run, overlap| Sweep { label: batch.len(), frames, run, overlap };
        let (sum, last) = match *self {
            Self::Frames => {
                let sweep = sweep(frames.div_ceil(runs), None);
                (Sum::Sweep(sweep), [sweep.runs(), len])
            }
            Self::Overlaps { hop, hops } => {
                // A run repeats the frames that lead into it, which must not be most of its work.
                let lead = len.div_ceil(hop) - 1;
                let run = hops.div_ceil(runs).max(lead).min(hops);
                let lead = if run == hops { 0 } else { lead };
                (Sum::Sweep(sweep(run, Some(FrameOverlap { hop, hops, lead }))), [hops, hop])
            }
            Self::Bands(ref bands) => (Sum::Bands(bands.clone()), [frames, bands.bands.len()]),
        };
        (sum, [batch, &last].concat())
    }
}
