//! A job with its inputs and its answer, whatever their types, and how it is run and checked.

use super::host::Values;
use crate::failure::Result;
use cuguard::bytemuck::Pod;
use cuguard::expr::Array;
use cuguard::fft::Fusion;
use cuguard::job::{Fused, Job, Results};
use cuguard::{Complex, Graph, Stream};
use cuguard_reference::{C64, relative_error};
use std::rc::Rc;

/// About this many elements of a larger result are compared.
const COMPARED: usize = 1 << 20;

pub trait Widen: Pod {
    fn widen(self) -> C64;
}

impl<T: Pod + Into<f64>> Widen for Complex<T>
where
    Self: Pod,
{
    fn widen(self) -> C64 {
        C64::new(self.re.into(), self.im.into())
    }
}

impl Widen for f32 {
    fn widen(self) -> C64 {
        f64::from(self).into()
    }
}

impl Widen for i64 {
    fn widen(self) -> C64 {
        (self as f64).into()
    }
}

#[cfg(feature = "half")]
impl Widen for cuguard::half::bf16 {
    fn widen(self) -> C64 {
        self.to_f64().into()
    }
}

/// The arrays that a call returned.
pub trait Arrays {
    fn read(&self, stream: &Stream) -> Result<Vec<Values>>;
}

impl<T: Widen> Arrays for Array<T> {
    fn read(&self, stream: &Stream) -> Result<Vec<Values>> {
        // An odd step meets every column.
        let step = (self.len() / COMPARED) | 1;
        Ok(vec![stream.download(self)?.into_iter().step_by(step).map(T::widen).collect()])
    }
}

impl<A: Arrays, B: Arrays> Arrays for (A, B) {
    fn read(&self, stream: &Stream) -> Result<Vec<Values>> {
        Ok([self.0.read(stream)?, self.1.read(stream)?].concat())
    }
}

impl<A: Arrays, B: Arrays, C: Arrays> Arrays for (A, B, C) {
    fn read(&self, stream: &Stream) -> Result<Vec<Values>> {
        Ok([self.0.read(stream)?, self.1.read(stream)?, self.2.read(stream)?].concat())
    }
}

type Call = Box<dyn Fn(&Stream) -> cuguard::Result<Box<dyn Arrays>>>;
type Planner = Box<dyn Fn(&Stream, Fusion) -> Result<Planned>>;

pub struct Problem {
    planner: Planner,
    answer: Box<dyn Fn() -> Vec<Values>>,
    /// For the relative error of each result.
    tolerance: f64,
    /// Whether it runs from a recorded graph.
    is_replayed: bool,
}

impl Problem {
    /// `call` gives the plan its inputs, and `answer` computes the results on the host.
    pub fn new<I: 'static, O: Results<Arrays: Arrays> + 'static>(
        job: Job<I, O>,
        shapes: &[&[usize]],
        call: impl Fn(&Fused<I, O>, &Stream) -> cuguard::Result<O::Arrays> + 'static,
        answer: impl Fn() -> Vec<Values> + 'static,
    ) -> Self {
        let (shapes, call) = (Vec::from_iter(shapes.iter().map(|it| it.to_vec())), Rc::new(call));
        let planner = move |stream: &Stream, fusion| {
            let shapes = Vec::from_iter(shapes.iter().map(Vec::as_slice));
            let plan = job.clone().fusion(fusion).plan(stream.context(), &shapes)?;
            let (explanation, call) = (plan.explain(), call.clone());
            let call: Call = Box::new(move |stream| Ok(Box::new(call(&plan, stream)?)));
            Ok(Planned { explanation, call, graph: None, results: None })
        };
        Self {
            planner: Box::new(planner),
            answer: Box::new(answer),
            tolerance: 2e-5,
            is_replayed: false,
        }
    }

    pub fn within(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    pub fn replayed(self) -> Self {
        Self { is_replayed: true, ..self }
    }

    pub fn plan(&self, stream: &Stream, fusion: Fusion) -> Result<Planned> {
        let planned = (self.planner)(stream, fusion)?;
        if !self.is_replayed {
            return Ok(planned);
        }
        let (graph, results) = stream.context().record_returning(&planned.call)?;
        Ok(Planned { graph: Some(graph), results: Some(results), ..planned })
    }

    /// Only a reduced problem is quick enough for this.
    pub fn check_against_host(&self, stream: &Stream, fusion: Fusion) -> Result {
        let results = self.plan(stream, fusion)?.run_and_read(stream)?;
        self.compare(&results, &(self.answer)(), "the host's")
    }

    pub fn compare(&self, results: &[Values], expected: &[Values], whose: &str) -> Result {
        let lengths = |arrays: &[Values]| Vec::from_iter(arrays.iter().map(Vec::len));
        assert_eq!(lengths(results), lengths(expected));
        let errors =
            Vec::from_iter(results.iter().zip(expected).map(|(a, b)| relative_error(a, b)));
        match errors.iter().all(|&error| error <= self.tolerance) {
            true => Ok(()),
            false => Err(format!("the results differ from {whose} by {errors:?}").into()),
        }
    }
}

pub struct Planned {
    pub explanation: String,
    call: Call,
    graph: Option<Graph>,
    results: Option<Box<dyn Arrays>>,
}

impl Planned {
    pub fn run(&mut self, stream: &Stream) -> Result {
        if let Some(graph) = &self.graph {
            return Ok(graph.replay(stream)?);
        }
        // The new results can then take the memory of the last ones, as they do in PyTorch.
        self.results = None;
        self.results = Some((self.call)(stream)?);
        Ok(())
    }

    pub fn run_and_read(&mut self, stream: &Stream) -> Result<Vec<Values>> {
        self.run(stream)?;
        self.results.as_ref().expect("it has run").read(stream)
    }
}
