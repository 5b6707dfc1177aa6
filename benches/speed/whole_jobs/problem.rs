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
    fn bytes(&self) -> usize;
}

impl<T: Widen> Arrays for Array<T> {
    fn read(&self, stream: &Stream) -> Result<Vec<Values>> {
        // An odd step meets every column.
        let step = (self.len() / COMPARED) | 1;
        Ok(vec![stream.download(self)?.into_iter().step_by(step).map(T::widen).collect()])
    }

    fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }
}

impl<A: Arrays, B: Arrays> Arrays for (A, B) {
    fn read(&self, stream: &Stream) -> Result<Vec<Values>> {
        Ok([self.0.read(stream)?, self.1.read(stream)?].concat())
    }

    fn bytes(&self) -> usize {
        self.0.bytes() + self.1.bytes()
    }
}

impl<A: Arrays, B: Arrays, C: Arrays> Arrays for (A, B, C) {
    fn read(&self, stream: &Stream) -> Result<Vec<Values>> {
        Ok([self.0.read(stream)?, self.1.read(stream)?, self.2.read(stream)?].concat())
    }

    fn bytes(&self) -> usize {
        self.0.bytes() + self.1.bytes() + self.2.bytes()
    }
}

type Call = Box<dyn Fn(&Stream) -> cuguard::Result<Box<dyn Arrays>>>;
type Planner = Box<dyn Fn(&Stream, Fusion) -> Result<Planned>>;

pub struct Problem {
    planner: Planner,
    answer: Box<dyn Fn() -> Result<Vec<Values>>>,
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
            let (explanation, temporary_bytes, call) =
                (plan.explain(), plan.temporary_bytes(), call.clone());
            let call: Call = Box::new(move |stream| Ok(Box::new(call(&plan, stream)?)));
            Ok(Planned { explanation, temporary_bytes, call, graph: None, results: None })
        };
        Self::of_parts(Box::new(planner), move || Ok(answer()))
    }

    fn of_parts(planner: Planner, answer: impl Fn() -> Result<Vec<Values>> + 'static) -> Self {
        Self { planner, answer: Box::new(answer), tolerance: 2e-5, is_replayed: false }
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
    pub fn check_answer(&self, stream: &Stream, fusion: Fusion) -> Result {
        let results = self.plan(stream, fusion)?.run_and_read(stream)?;
        self.compare(&results, &(self.answer)()?, "the answer")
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

type Backward<I, O, G> = Job<(I, O), G>;
type BothWays<I, O, G> = (Job<I, O>, Backward<I, O, G>);

/// A job and its gradient, in `f32` and in `f64`.
pub struct Twins<I, O, G>([BothWays<I, O, G>; 2]);

impl<I: 'static, O: 'static, G: 'static> Twins<I, O, G> {
    pub fn of(jobs: [Job<I, O>; 2], backward: impl Fn(&Job<I, O>) -> Backward<I, O, G>) -> Self {
        Self(jobs.map(|job| (job.clone(), backward(&job))))
    }

    /// The last shape is the seed's. `call` runs both plans.
    pub fn problem<R: Arrays + 'static>(
        self,
        stream: &Stream,
        shapes: &[&[usize]],
        call: impl Fn(&Fused<I, O>, &Fused<(I, O), G>, &Stream) -> cuguard::Result<R> + 'static,
    ) -> Problem {
        let (shapes, call) = (Vec::from_iter(shapes.iter().map(|it| it.to_vec())), Rc::new(call));
        let [own, wide] = self.0.map(|(forward, backward)| -> Planner {
            let (shapes, call) = (shapes.clone(), call.clone());
            Box::new(move |stream, fusion| {
                let (shapes, call) =
                    (Vec::from_iter(shapes.iter().map(Vec::as_slice)), call.clone());
                let forward = forward
                    .clone()
                    .fusion(fusion)
                    .plan(stream.context(), &shapes[..shapes.len() - 1])?;
                let backward = backward.clone().fusion(fusion).plan(stream.context(), &shapes)?;
                let explanation =
                    format!("{}and backward:\n{}", forward.explain(), backward.explain());
                let temporary_bytes = forward.temporary_bytes().max(backward.temporary_bytes());
                let call: Call =
                    Box::new(move |stream| Ok(Box::new(call(&forward, &backward, stream)?)));
                Ok(Planned { explanation, temporary_bytes, call, graph: None, results: None })
            })
        });
        let stream = stream.clone();
        Problem::of_parts(own, move || wide(&stream, Fusion::Off)?.run_and_read(&stream))
    }
}

pub struct Planned {
    pub explanation: String,
    temporary_bytes: usize,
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

    /// What it takes besides its inputs, once it has run.
    pub fn peak_bytes(&self) -> usize {
        self.temporary_bytes + self.results.as_ref().map_or(0, |it| it.bytes())
    }

    pub fn run_and_read(&mut self, stream: &Stream) -> Result<Vec<Values>> {
        self.run(stream)?;
        self.results.as_ref().expect("it has run").read(stream)
    }
}
