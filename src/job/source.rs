//! A job apart from any context: how to trace it, and which forms it leans to.

use super::layouts::{CallLayout, TypedCall, completed, dense, shape_of};
use crate::engine::options::Form;
use crate::engine::recipe::Method;
use crate::error::{Result, ensure};
use crate::expr::Call;
use crate::graph::ArrayGraph;
use crate::schedule::{CallOperand, Schedule, schedule};
use crate::shape::{ElementType, count_of};
use std::panic::{RefUnwindSafe, UnwindSafe};

type Trace = dyn Fn(&[(ElementType, &[usize])]) -> Result<ArrayGraph> + Send + Sync;

pub(crate) struct JobSource {
    trace: Box<Trace>,
    /// Those of the arguments, and then of the results.
    pub types: Vec<ElementType>,
    pub arguments: usize,
    /// The form that the default takes if it works. Without one, the cost model decides.
    pub favoured: Option<Form>,
    pub plan: Option<PlanRules>,
}

// Each trace runs a clone of the user's closure, and one that panics leaves nothing behind here.
impl UnwindSafe for JobSource {}
impl RefUnwindSafe for JobSource {}

/// What sets a plan, a filter or a convolution apart from other jobs. With `Fusion::Off` it is cuFFT as it is,
/// and as it is linear, the results of its forms can be compared.
#[derive(Clone)]
pub(crate) struct PlanRules {
    /// What fault reports and logs call it.
    pub name: String,
    pub can_be_direct: bool,
    /// Whether its work area also holds the temporaries of its passes.
    pub reserves_temporaries: bool,
}

/// A job's graph for one layout, which has the results' shapes.
pub(crate) struct Traced {
    pub graph: ArrayGraph,
    pub operands: Vec<CallOperand>,
}

impl Traced {
    pub fn schedule(&self, method: Method) -> Result<Schedule> {
        schedule(&self.graph, &self.operands, method)
    }
}

impl JobSource {
    /// `trace` gets the type and the shape of each argument.
    pub fn new(
        [arguments, results]: [Vec<ElementType>; 2],
        favoured: Option<Form>,
        trace: impl Fn(&[(ElementType, &[usize])]) -> Result<ArrayGraph> + Send + Sync + 'static,
    ) -> Self {
        let (arguments, types) = (arguments.len(), [arguments, results].concat());
        Self { trace: Box::new(trace), types, arguments, favoured, plan: None }
    }

    pub fn name(&self) -> &str {
        self.plan.as_ref().map_or("job", |plan| &plan.name)
    }

    pub(super) fn typed<'a, 'c>(&'c self, call: &'c Call<'a>) -> TypedCall<'a, 'c> {
        TypedCall { call, types: &self.types, arguments: self.arguments }
    }

    /// That of a call with dense arrays of these shapes, and a scalar for each empty one.
    pub(super) fn dense_layout(&self, shapes: &[&[usize]]) -> Result<CallLayout> {
        crate::sys::fork::check()?;
        let (given, needed) = (shapes.len(), self.arguments);
        ensure!(given == needed, "there are {given} shapes for its {needed} arguments");
        shapes.iter().try_for_each(|shape| count_of(shape).map(drop))?;
        let arguments = shapes
            .iter()
            .map(|shape| if shape.is_empty() { CallOperand::Scalar } else { dense(shape) });
        Ok(arguments.chain((needed..self.types.len()).map(|_| dense(&[]))).collect())
    }

    pub fn traced(&self, layout: &CallLayout) -> Result<Traced> {
        let arguments =
            (0..self.arguments).map(|index| (self.types[index], shape_of(layout, index)));
        let graph = (self.trace)(&Vec::from_iter(arguments))?;
        let results = Vec::from_iter(graph.results.iter().map(|parts| graph.shape_of(parts)));
        Ok(Traced { operands: completed(layout, &results)?, graph })
    }
}
