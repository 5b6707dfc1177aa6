//! Runs programs, and finds how far rounding can move their results.
//!
//! A program is run again with noise wherever the device rounds. What that does to a result bounds its error, whatever
//! has cancelled or grown on the way.

use super::operations::apply;
use super::program::{Op, Program, Step};
use super::tensor::Tensor;
use fastrand::Rng;

/// With several, it is unlikely that the noise cancels in all.
const NOISY_RUNS: u64 = 3;
/// How many times the noise's effect an error may be.
const MARGIN: f64 = 64.0;
/// `f32` may flush what is far below this.
const NEGLIGIBLE: f64 = 1e-25;

#[derive(Clone)]
pub struct Evaluator {
    pub values: Vec<Tensor>,
    /// The greatest magnitude so far.
    pub peak: f64,
    seed: u64,
    is_single: bool,
    /// Relative to an array's greatest magnitude.
    noise: f64,
    rng: Rng,
}

pub struct Expected {
    pub tensor: Tensor,
    /// For each element.
    pub tolerance: f64,
}

fn rounds(op: &Op) -> bool {
    use Op::*;
    matches!(op, Arange(_) | Frequencies { .. } | Random { .. } | Unary(_) | Binary(_))
        || matches!(op, OverlapAdd { .. } | ScatterAdd { .. })
        || matches!(op, Transform { .. } | Convolve(..) | Reduce(..))
}

impl Evaluator {
    pub fn new(seed: u64, is_single: bool) -> Self {
        Self { values: Vec::new(), peak: 0.0, seed, is_single, noise: 0.0, rng: Rng::with_seed(0) }
    }

    fn disturbed(&mut self, mut tensor: Tensor, op: &Op) -> Tensor {
        if self.noise > 0.0 && rounds(op) {
            let size = self.noise * tensor.largest();
            let mut noise = || size * (2.0 * self.rng.f64() - 1.0);
            for value in &mut tensor.values {
                value.re += noise();
                value.im += if tensor.is_complex { noise() } else { 0.0 };
            }
        }
        tensor
    }

    /// Pushes the step's results.
    pub fn run(&mut self, step: &Step) {
        match step {
            Step::Apply(op, operands) => {
                let operand = |&id: &usize| self.disturbed(self.values[id].clone(), op);
                let operands = Vec::from_iter(operands.iter().map(operand));
                let result = self.disturbed(apply(op, &operands, self.seed, self.is_single), op);
                self.peak = self.peak.max(result.largest());
                self.values.push(result);
            }
            Step::Repeat { count, initial, body, next } => {
                let first = self.values.len();
                let mut states = Vec::from_iter(initial.iter().map(|&id| self.values[id].clone()));
                for _ in 0..*count {
                    self.values.extend(states);
                    body.iter().for_each(|step| self.run(step));
                    let spread = |(state, &id): (&Tensor, &usize)| {
                        self.values[id].gathered(&state.shape, |_| Some(()))
                    };
                    states = self.values[first..].iter().zip(next).map(spread).collect();
                    self.values.truncate(first);
                }
                self.values.extend(states);
            }
        }
    }
}

impl Program {
    /// Each result, and then the value whose extreme is looked for.
    pub fn expected(&self) -> Vec<Expected> {
        let epsilon = if self.is_single { f32::EPSILON.into() } else { f64::EPSILON };
        // The noise has to stand out from the host's own rounding.
        let noise = epsilon.max(1e-13);
        let evaluate = |noise, run| {
            let exact = Evaluator::new(self.seed, self.is_single);
            let mut evaluator = Evaluator { noise, rng: Rng::with_seed(run), ..exact };
            self.steps.iter().for_each(|step| evaluator.run(step));
            evaluator.values
        };
        let exact = evaluate(0.0, 0);
        let noisy = Vec::from_iter((0..NOISY_RUNS).map(|run| evaluate(noise, run)));
        let expected = |&id: &usize| {
            let pairs = noisy.iter().flat_map(|run| run[id].values.iter().zip(&exact[id].values));
            let effect = pairs.map(|(a, b)| (a - b).norm_sqr()).fold(0.0, f64::max).sqrt();
            // In a chaotic program, less noise has no less effect.
            let is_chaotic = effect > 1e-3 * exact[id].largest();
            let tolerance = MARGIN * effect * if is_chaotic { 1.0 } else { epsilon / noise };
            let tolerance = tolerance + NEGLIGIBLE;
            Expected { tensor: exact[id].clone(), tolerance }
        };
        self.results.iter().chain(self.extreme.iter().map(|it| &it.0)).map(expected).collect()
    }
}
