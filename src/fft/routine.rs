//! A job from one buffer to another, whose shapes and strides are fixed: a plan's direction, a filter or a
//! convolution.
//!
//! Buffers are nearly always aligned for the widest access. The executables for other cases are made when such a
//! call first comes, and use the cuFFT plans that are already there.

use crate::driver::{Context, Stream};
use crate::engine::options::{Form, Fusion};
use crate::engine::prepared::begin_planning;
use crate::engine::recipe::{Array, FULLY_ALIGNED};
use crate::engine::work_area::WorkArea;
use crate::error::{Result, ensure};
use crate::expr::ViewLayout;
use crate::graph::{ArrayGraph, FIXED_LEVEL, MAIN_LEVEL, NodeOp, Parts, filled_with_zeros};
use crate::job::{
    CallLayout, Choice, Chooser, Executable, JobPlanner, JobSource, PlanRules, Resources,
};
use crate::memory::Region;
use crate::raw::{Access, Filled};
use crate::schedule::{ArrayLayout, CallOperand, Terms};
use crate::shape::ElementType;
use std::sync::{Arc, OnceLock};

/// A routine's arrays, and what may be done with them.
#[derive(Clone)]
pub(super) struct Signature {
    pub input: Array,
    /// A response or a kernel, with the error for a run before it has been set.
    pub setting: Option<(Array, &'static str)>,
    pub output: Array,
    pub consumes_input: bool,
    pub works_in_place: bool,
    /// That the buffers need where nothing makes up for cuFFT, in bytes.
    pub bare_alignment: usize,
}

fn type_of(array: &Array) -> ElementType {
    ElementType::float(array.format, array.complex)
}

impl Signature {
    fn arguments(&self) -> impl Iterator<Item = &Array> {
        [&self.input].into_iter().chain(self.setting.iter().map(|(array, _)| array))
    }

    /// The job whose result `write` makes of the input and any setting.
    pub fn source(
        &self,
        (rules, favoured): (PlanRules, Option<Form>),
        write: impl FnOnce(&mut ArrayGraph, Vec<Parts>) -> Parts,
    ) -> JobSource {
        let (mut graph, output) = (ArrayGraph::default(), &self.output);
        let argument = |(slot, array): (usize, &Array)| {
            let (level, shape) =
                (if slot == 0 { MAIN_LEVEL } else { FIXED_LEVEL }, array.shape.clone());
            graph.add_whole(NodeOp::Argument { slot, level, element: type_of(array), shape })
        };
        let arguments = self.arguments().enumerate().map(argument).collect();
        let result = match output.len {
            0 => filled_with_zeros(&mut graph, type_of(output), &output.shape),
            _ => write(&mut graph, arguments),
        };
        graph.results.push(result);
        let types = [self.arguments().map(type_of).collect(), vec![type_of(output)]];
        let mut source = JobSource::new(types, favoured, move |_| Ok(graph.clone()));
        source.plan = Some(rules);
        source
    }

    /// That of a call whose buffers have this alignment in bytes.
    pub fn layout(&self, alignment: usize, consumes_input: bool) -> CallLayout {
        let operand = |(index, array): (usize, &Array)| {
            // Only a stride that is never taken can be too large.
            let strides = array.strides.iter().map(|&it| it.try_into().unwrap_or(0)).collect();
            let layout = ViewLayout { shape: array.shape[..].into(), strides, first: 0 };
            let terms = Terms {
                is_fully_aligned: alignment == FULLY_ALIGNED,
                is_consumed: index == 0 && consumes_input,
                may_be_the_result: index == 0 && self.works_in_place,
                is_padded: false,
            };
            let aligned = alignment >= array.format.bytes(true);
            CallOperand::Array(ArrayLayout { terms, ..ArrayLayout::new(layout, aligned) })
        };
        self.arguments().chain([&self.output]).enumerate().map(operand).collect()
    }
}

/// It holds no [`Context`], so that a context may cache it.
pub(super) struct Routine {
    pub signature: Signature,
    pub planner: JobPlanner,
    /// For fully aligned buffers.
    pub usual: Arc<Executable>,
    /// The same for a call that keeps an input which the routine would consume.
    preserving: OnceLock<Arc<Executable>>,
    is_set: Option<Arc<Filled>>,
    /// Of the input and the output, worked out once.
    bytes: [usize; 2],
}

fn alignment_of(addresses: u64) -> usize {
    1 << (addresses | FULLY_ALIGNED as u64).trailing_zeros()
}

impl Routine {
    /// `vet` may still refuse a method that could be loaded.
    pub fn new(
        (context, mut resources): (&Context, Resources),
        (signature, source): (Signature, JobSource),
        choice: impl FnOnce(&Chooser) -> Result<Choice>,
        vet: impl Fn(&Executable) -> Result<()>,
    ) -> Result<Self> {
        let traced = source.traced(&signature.layout(FULLY_ALIGNED, signature.consumes_input))?;
        let chooser = Chooser { context, source: &source, traced, resources: &resources };
        let mut choice = choice(&chooser)?;
        let usual = chooser.carry_out(&mut choice, |outline| {
            let executable = outline.load(context, &resources)?;
            vet(&executable).map(|()| Arc::new(executable))
        })?;
        resources.settings = usual.settings().cloned();
        Ok(Self {
            planner: JobPlanner::pinned(source.into(), (usual.summary.method, &choice), resources),
            usual,
            preserving: OnceLock::new(),
            is_set: signature.setting.as_ref().map(|(_, unset)| Filled::new(unset)),
            bytes: [signature.input.bytes(), signature.output.bytes()],
            signature,
        })
    }

    /// One that shares nothing but a work area with others.
    pub fn alone(
        context: &Context,
        job: (Signature, JobSource),
        Options { fusion, work_area }: &Options,
    ) -> Result<Self> {
        begin_planning(context)?;
        let work_area = Some(WorkArea::memory_for(work_area.as_ref(), context)?);
        let resources = Resources { work_area, ..Resources::default() };
        Self::new((context, resources), job, |chooser| chooser.choice(*fusion), |_| Ok(()))
    }

    pub fn form(&self) -> Form {
        self.usual.summary.method.form
    }

    /// Has later runs use a new setting. The stream is of the routine's context.
    #[track_caller]
    pub fn set(&self, stream: &Stream, values: Region) -> Result<()> {
        let ((array, _), is_set) =
            self.signature.setting.as_ref().zip(self.is_set.as_ref()).expect("it has a setting");
        array.check_buffer(values.bytes)?;
        let claim = values.claim(Access::Read, "the input", &stream.raw)?;
        let executable = match alignment_of(values.address) {
            FULLY_ALIGNED => self.usual.clone(),
            alignment => self
                .planner
                .executable(stream.context(), self.signature.layout(alignment, false))?,
        };
        // SAFETY: the setting is claimed, and has the size and the alignment that were scheduled.
        unsafe { executable.set_up(stream, claim, &[0, 0, values.address, 0, 0, 0]) }?;
        stream.raw.note_filled(is_set);
        Ok(())
    }

    /// Refuses buffers that the routine cannot take.
    #[inline(never)]
    fn check(&self, input: Region, output: Region) -> Result<()> {
        let Signature { input: from, output: to, works_in_place, bare_alignment, .. } =
            &self.signature;
        from.check_buffer(input.bytes)?;
        to.check_buffer(output.bytes)?;
        if !self.usual.summary.method.careful && to.len > 0 {
            input.check_alignment(*bare_alignment, from.name)?;
            output.check_alignment(*bare_alignment, to.name)?;
        }
        if input.address != output.address {
            return input.check_disjoint(output);
        }
        ensure!(
            *works_in_place || to.len == 0,
            "this cannot run in place: a real plan must be built with `in_place`, and any other job needs \
             one shape and the same strides on both sides"
        );
        Ok(())
    }

    /// The stream is of the routine's context. `output` is the caller's to write, and so is `input` if the routine
    /// `may_consume` it.
    #[inline(always)]
    #[track_caller]
    pub fn run(
        &self,
        stream: &Stream,
        [input, output]: [Region; 2],
        may_consume: bool,
    ) -> Result<()> {
        crate::sys::fork::check()?;
        let alignment = alignment_of(input.address | output.address);
        let is_aligned = alignment == FULLY_ALIGNED;
        if !(is_aligned && [input.bytes, output.bytes] == self.bytes && input.is_apart_from(output))
        {
            self.check(input, output)?;
        }
        self.is_set.iter().try_for_each(|it| stream.raw.require_filled(it))?;
        let consumes = may_consume && self.signature.consumes_input;
        let claims = (
            input.claim(
                if consumes { Access::Write } else { Access::Read },
                "the input",
                &stream.raw,
            )?,
            output.claim(Access::Write, "the output", &stream.raw)?,
        );
        let words = match self.is_set {
            None => [input.address, 0, output.address, 0, 0, 0],
            Some(_) => [input.address, 0, 0, 0, output.address, 0],
        };

        let context = stream.context();
        let layout = || self.signature.layout(alignment, consumes);
        let unusual;
        let executable =
            match (is_aligned, consumes == self.signature.consumes_input, self.preserving.get()) {
                (true, true, _) => &self.usual,
                (true, false, Some(preserving)) => preserving,
                _ => {
                    unusual = self.planner.executable(context, layout())?;
                    if is_aligned { self.preserving.get_or_init(|| unusual) } else { &unusual }
                }
            };
        let by_the_other = |shortage| {
            let other = self.planner.instead_of((context, layout()), executable, shortage)?;
            // SAFETY: as below.
            unsafe { other.run(stream, claims, &words) }
        };
        // SAFETY: both buffers are claimed, and have been checked against the layout that was scheduled.
        unsafe { executable.run_or(stream, claims, &words, by_the_other) }
    }
}

/// The options that the builders of a filter and of a convolution share.
#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub fusion: Fusion,
    pub work_area: Option<WorkArea>,
}
