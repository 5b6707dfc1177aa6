//! A recipe, and the steps that it can have.

use super::buffer::{Arena, Buffer};
use super::chunks::Chunks;
use super::cufft_call::CufftCall;
use super::cufft_cost::{call_arithmetic, call_passes};
use super::transform::UserHook;
use crate::engine::kernels::{Blocking, GridWork, Hermitian, Multiply, Tiling};
use crate::engine::native::{LAUNCH_BYTES, Pass, Planner};
use crate::engine::options::Direction;
use crate::expr::{Binding, Mapping, ReduceLevel, Reduction, Scan};
use crate::shape::{Dims, Format};
use std::sync::Arc;

/// The share of their time that passes take when the cache holds what is between them.
const CHUNKED_TIME: f64 = 0.84;

/// Steps over named buffers.
pub(crate) struct Recipe {
    pub name: String,
    /// That of its tables.
    pub format: Format,
    pub steps: Vec<RecipeStep>,
    /// Only passes are done in chunks, and other steps follow the last chunk. Pooled memory then has a half
    /// for each of two lanes.
    pub chunks: Option<Chunks>,
    pub scratch_bytes: usize,
    pub pooled_bytes: usize,
}

impl Recipe {
    pub fn of_steps(name: String, format: Format, steps: Vec<RecipeStep>) -> Self {
        Self { name, format, steps, chunks: None, scratch_bytes: 0, pooled_bytes: 0 }
    }

    pub fn of_passes(name: String, planner: Planner, chunks: Option<Chunks>) -> Self {
        let (format, bytes) = (planner.format, planner.arena.bytes);
        let pooled_bytes =
            if chunks.is_some() { 2 * bytes.next_multiple_of(Arena::ALIGNMENT) } else { bytes };
        let step = |pass| RecipeStep { action: Action::Pass(Box::new(pass)), buffers: Vec::new() };
        let steps = planner.finish(chunks.is_some()).into_iter().map(step).collect();
        Self { chunks, pooled_bytes, ..Self::of_steps(name, format, steps) }
    }

    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.steps.iter().filter_map(|step| {
            if let Action::Pass(pass) = &step.action { Some(&**pass) } else { None }
        })
    }

    /// Whether a step other than a pass names this buffer.
    pub fn reads(&self, buffer: Buffer) -> bool {
        self.steps.iter().any(|step| step.buffers.contains(&buffer))
    }

    /// The bytes that a copy would move one way in the same time, roughly.
    pub fn cost(&self) -> f64 {
        self.bytes_with(Pass::cost) * if self.chunks.is_some() { CHUNKED_TIME } else { 1.0 }
    }

    /// What it moves one way, however long its arithmetic takes.
    pub fn moved_bytes(&self) -> f64 {
        self.bytes_with(Pass::moved_bytes)
    }

    /// What its launches add to its cost.
    pub fn launch_cost(&self) -> f64 {
        let launches = |step: &RecipeStep| match &step.action {
            Action::Pass(pass) if pass.is_small() => 0.0,
            Action::Cufft { call, repeats, .. } => {
                repeats.count() as f64 * call_passes(call, 1).round()
            }
            _ => 1.0,
        };
        LAUNCH_BYTES * self.steps.iter().map(launches).sum::<f64>()
    }

    /// The instructions of its butterflies.
    pub fn arithmetic(&self) -> f64 {
        let step = |step: &RecipeStep| match &step.action {
            Action::Pass(pass) => pass.arithmetic(),
            Action::Cufft { call, repeats, .. } => repeats.count() as f64 * call_arithmetic(call),
            _ => 0.0,
        };
        self.steps.iter().map(step).sum::<f64>() * self.chunks.as_ref().map_or(1.0, Chunks::repeats)
    }

    fn bytes_with(&self, of_pass: fn(&Pass) -> f64) -> f64 {
        let step = |step: &RecipeStep| match &step.action {
            Action::Pass(pass) => of_pass(pass),
            Action::Cufft { call, repeats, .. } => {
                let is_real = call.input.complex != call.output.complex;
                let count = repeats.count() * call.batch * call.lengths.iter().product::<usize>();
                (count * call.format.bytes(!is_real)) as f64 * call_passes(call, repeats.count())
            }
            Action::Copy { bytes } => *bytes as f64,
            Action::Zero { bytes } => *bytes as f64 / 2.0,
            Action::Multiply(work) => (work.dims.count() * work.format.bytes(work.complex)) as f64,
            Action::Map(mapping, binding) => {
                let bytes: usize = mapping.formula.types.iter().map(|it| it.bytes()).sum();
                // A pass that has the closure in it moves its other arrays too.
                binding.count() as f64 * (bytes as f64 / 2.0).min(self.format.bytes(true) as f64)
            }
            Action::Tiles(tiling) => tiling.moved_bytes() as f64,
            // A sum beside transforms has nothing to do for finite samples.
            Action::Hermitian(_)
            | Action::Reduce(..)
            | Action::Scan(_)
            | Action::Gridding(_)
            | Action::User(..)
            | Action::Sum(_) => 0.0,
        };
        self.steps.iter().map(step).sum::<f64>() * self.chunks.as_ref().map_or(1.0, Chunks::repeats)
    }
}

#[derive(Debug)]
pub(crate) struct RecipeStep {
    pub action: Action,
    /// What it writes, then what it reads, then any response. A pass names its own.
    pub buffers: Vec<Buffer>,
}

#[derive(Debug)]
pub(crate) enum Action {
    /// The call, at each offset of `repeats`.
    Cufft {
        call: CufftCall,
        direction: Direction,
        repeats: Dims,
    },
    Copy {
        bytes: usize,
    },
    Zero {
        bytes: usize,
    },
    Multiply(Multiply),
    /// The buffers are in the order of its operands.
    Map(Arc<Mapping>, Box<Binding>),
    Reduce(Arc<Reduction>, Box<ReduceLevel>),
    Scan(Box<Scan>),
    Gridding(GridWork),
    Hermitian(Hermitian),
    Tiles(Tiling),
    Sum(Box<Blocking>),
    /// A kernel that calls the user's function for each element of a walk.
    User(UserHook, Dims),
    Pass(Box<Pass>),
}
