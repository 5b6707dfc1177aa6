//! A recipe, and the steps that it can have.

use super::array::Array;
use super::buffer::Buffer;
use super::chunks::Chunks;
use super::problem::UserHook;
use crate::engine::kernels::{Blocking, Hermitian, Multiply, Tiling};
use crate::engine::native::Pass;
use crate::engine::options::Direction;
use crate::error::Result;
use crate::expr::{Binding, Mapping, ReduceLevel, Reduction};
use crate::shape::{Dims, Format};
use std::sync::Arc;

/// Steps that take an input to an output.
pub(crate) struct Recipe {
    pub name: String,
    pub input: Array,
    pub output: Array,
    /// That the two buffers need, in bytes.
    pub alignment: usize,
    pub consumes_input: bool,
    pub works_in_place: bool,
    pub steps: Vec<RecipeStep>,
    /// Only passes are done in chunks, and other steps follow the last chunk. Scratch memory then has a half
    /// for each of two lanes.
    pub chunks: Option<Chunks>,
    pub scratch_bytes: usize,
    pub pooled_bytes: usize,
}

impl Recipe {
    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.steps.iter().filter_map(|step| {
            if let Action::Pass(pass) = &step.action { Some(&**pass) } else { None }
        })
    }

    /// Whether a step other than a pass names this buffer.
    pub fn reads(&self, buffer: Buffer) -> bool {
        self.steps.iter().any(|step| step.buffers.contains(&buffer))
    }

    #[inline]
    pub fn check_lengths(&self, input_bytes: usize, output_bytes: usize) -> Result<()> {
        self.input.check_buffer(input_bytes)?;
        self.output.check_buffer(output_bytes)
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
    Hermitian(Hermitian),
    Tiles(Tiling),
    Sum(Box<Blocking>),
    /// A kernel that calls the user's function for each element of a walk.
    User(UserHook, Dims),
    Pass(Box<Pass>),
}

/// The arguments of one cuFFT plan.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CufftCall {
    pub format: Format,
    pub lengths: Vec<usize>,
    pub batch: usize,
    pub input: Embedding,
    pub output: Embedding,
    /// The user's functions that cuFFT links into its kernels.
    pub callbacks: Vec<UserHook>,
}

/// One array in cuFFT's terms.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Embedding {
    pub complex: bool,
    pub embed: Vec<usize>,
    pub stride: usize,
    pub distance: usize,
}
