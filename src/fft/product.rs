//! What a filter and a convolution both are: a job that multiplies a spectrum by a stored response.

use super::choose::Chooser;
use super::routine::Solution;
use crate::driver::{Context, Stream};
use crate::engine::options::Fusion;
use crate::engine::prepared::begin_planning;
use crate::engine::recipe::{Problem, Recipe};
use crate::engine::work_area::{WorkArea, WorkMemory};
use crate::error::Result;
use crate::memory::Region;
use crate::raw::Filled;
use std::sync::Arc;

/// The options that the two builders share.
#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub fusion: Fusion,
    pub work_area: Option<WorkArea>,
}

pub(super) struct Product {
    pub solution: Solution,
    has_response: Arc<Filled>,
    work: Arc<WorkMemory>,
    pub context: Context,
}

impl Product {
    /// `unset` is the error for running it before it has a response.
    pub fn new(
        context: &Context,
        problem: Problem,
        options: &Options,
        unset: &'static str,
    ) -> Result<Self> {
        begin_planning(context)?;
        let work = WorkArea::memory_for(options.work_area.as_ref(), context)?;
        let solution = Chooser { context, problem, cache: Arc::default(), work: &work }
            .choose(options.fusion)?;
        Ok(Self { solution, has_response: Filled::new(unset), work, context: context.clone() })
    }

    pub fn recipe(&self) -> &Recipe {
        &self.solution.main.aligned.recipe
    }

    pub fn fusion(&self) -> Fusion {
        self.solution.main.spec.method.form.pinned()
    }

    fn check_context(&self, stream: &Stream) -> Result<()> {
        self.context.raw().check_stream("the job", &stream.raw.context, "build it there too")
    }

    #[track_caller]
    pub fn set_response(&mut self, stream: &Stream, values: Region) -> Result<()> {
        self.check_context(stream)?;
        self.solution.set_up(stream, &self.work, values)?;
        stream.raw.note_filled(&self.has_response);
        Ok(())
    }

    #[track_caller]
    pub fn run(&self, stream: &Stream, input: Region, output: Region) -> Result<()> {
        self.check_context(stream)?;
        self.recipe().check_lengths(input.bytes, output.bytes)?;
        stream.raw.require_filled(&self.has_response)?;
        self.solution.main.run(stream, &self.work, input, output)
    }
}
