//! Grows a program one operation at a time. It evaluates each as it goes, and so knows every shape and magnitude.

use super::tracing::{ARGUMENTS, RESULTS};
use crate::support::reference::Norm;
use crate::support::reference::programs::*;
use fastrand::Rng;

/// A larger value is scaled down.
const LARGEST_MAGNITUDE: f64 = 1e3;
const BORDERS: [Border; 4] = [Border::Zero, Border::Edge, Border::Reflect, Border::Wrap];

#[derive(Clone)]
pub struct Builder {
    pub rng: Rng,
    pub host: Evaluator,
    pub steps: Vec<Step>,
    pub most_elements: usize,
    /// The real arrays and the complex ones that have been taken from the arguments.
    taken: [usize; 2],
    has_taken_indices: bool,
}

impl Builder {
    pub fn new(seed: u64, is_single: bool, most_elements: usize) -> Self {
        let (rng, host) = (Rng::with_seed(seed), Evaluator::new(seed, is_single));
        Self {
            rng,
            host,
            steps: Vec::new(),
            most_elements,
            taken: [0; 2],
            has_taken_indices: false,
        }
    }

    pub fn one_in(&mut self, cases: u8) -> bool {
        self.rng.u8(..cases) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn shape(&self, id: ValueId) -> Vec<usize> {
        self.host.values[id].shape.clone()
    }

    pub fn is_complex(&self, id: ValueId) -> bool {
        self.host.values[id].is_complex
    }

    pub fn any_value(&mut self) -> ValueId {
        self.rng.usize(..self.host.values.len())
    }

    /// One to three axes of an array that has some, in any order.
    pub fn axes(&mut self, id: ValueId) -> Vec<usize> {
        let mut axes = Vec::from_iter(0..self.shape(id).len());
        self.rng.shuffle(&mut axes);
        axes.truncate(self.pick(&[1, 1, 1, 2, 2, 3]));
        if self.rng.bool() {
            axes.sort_unstable();
        }
        axes
    }

    /// Adds an operation. If its result would be too large, its first operand stands for it.
    pub fn push(&mut self, op: Op, operands: &[ValueId]) -> ValueId {
        let (step, id) = (Step::Apply(op, operands.into()), self.host.values.len());
        self.host.run(&step);
        let result = &self.host.values[id];
        let room =
            |&id: &ValueId| self.host.values[id].shape.iter().map(|&len| len.max(1)).product();
        let most = operands.iter().map(room).max().map(|own: usize| own.max(self.most_elements));
        if most.is_some_and(|most| room(&id) > most || result.shape.len() > 5) {
            self.host.values.pop();
            return operands[0];
        }
        self.steps.push(step);
        match result.largest() {
            largest @ LARGEST_MAGNITUDE.. => self.unary(id, Unary::Scale(1.0 / largest.round())),
            _ => id,
        }
    }

    pub fn unary(&mut self, id: ValueId, op: Unary) -> ValueId {
        self.push(Op::Unary(op), &[id])
    }

    pub fn of_kind(&mut self, id: ValueId, is_complex: bool) -> ValueId {
        let to_real = self.pick(&[Unary::Re, Unary::Re, Unary::Im, Unary::Abs, Unary::NormSqr]);
        match (self.is_complex(id), is_complex) {
            (true, false) => self.unary(id, to_real),
            (false, true) => self.unary(id, Unary::ToComplex),
            _ => id,
        }
    }

    /// A new array, which is an argument while there are some left.
    pub fn input(&mut self, shape: &[usize], is_complex: bool) -> ValueId {
        let input = Input { shape: shape.into(), is_complex, seed: self.rng.u64(..1000) };
        let slot = self.taken[usize::from(is_complex)];
        if slot == ARGUMENTS - 1 || self.one_in(8) {
            return self.push(Op::Constant(input), &[]);
        }
        self.taken[usize::from(is_complex)] += 1;
        self.push(Op::Argument(slot, input), &[])
    }

    /// A new array that broadcasts to `shape`.
    pub fn fresh_partner(&mut self, shape: &[usize]) -> ValueId {
        let (mut own, is_complex) = (shape.to_vec(), self.rng.bool());
        if self.rng.bool() {
            own.drain(..self.rng.usize(..=own.len()));
            own.iter_mut().filter(|_| self.one_in(3)).for_each(|len| *len = 1);
        }
        let op = match (self.rng.u8(..14), shape.last()) {
            (0, Some(&len)) => Op::Arange(len),
            (1, Some(&len @ 1..)) => Op::Frequencies { len, is_half: false },
            (2, Some(&len @ 1..)) => Op::Frequencies { len: 2 * len - 1, is_half: true },
            (3, _) => Op::Random {
                shape: own,
                is_normal: self.rng.bool(),
                seed: self.rng.u64(..),
                is_fixed: self.one_in(3),
            },
            (4 | 5, _) => Op::Argument(ARGUMENTS - 1, Input { shape: vec![], is_complex, seed: 1 }),
            (6, _) if self.one_in(3) => Op::Zeros(own),
            _ => return self.input(&own, is_complex),
        };
        self.push(op, &[])
    }

    /// An array that broadcasts to `shape`, and may well be in use already.
    pub fn partner(&mut self, shape: &[usize]) -> ValueId {
        let fits = |&id: &ValueId| {
            let own = &self.host.values[id].shape;
            let mut pairs = own.iter().rev().zip(shape.iter().rev());
            own.len() <= shape.len() && pairs.all(|(&own, &len)| own == len || own == 1)
        };
        let fitting = Vec::from_iter((0..self.host.values.len()).filter(fits));
        let known = self.rng.choice(fitting).filter(|_| !self.one_in(3));
        known.unwrap_or_else(|| self.fresh_partner(shape))
    }

    pub fn element_wise(&mut self, id: ValueId) -> ValueId {
        use {Binary::*, Unary::*};
        if self.one_in(3) {
            let op = self.pick(&[Neg, Conj, Re, Im, Abs, NormSqr, Sin, Cis, Squash, Scale(0.75)]);
            return self.unary(id, op);
        }
        let mut operands = [id, self.partner(&self.shape(id))];
        self.rng.shuffle(&mut operands);
        let op = self.pick(&[Add, Add, Sub, Sub, Mul, Mul, Mul, Mul, Max, SelectLess, Pair]);
        self.push(Op::Binary(op), &operands)
    }

    /// The same elements in a shape where an axis is split, or two are merged.
    pub fn reshape(&mut self, id: ValueId, axis: usize) -> ValueId {
        let mut shape = self.shape(id);
        let len = shape[axis];
        if axis + 1 < shape.len() && self.rng.bool() {
            shape[axis] = len * shape.remove(axis + 1);
        } else if len > 0 {
            let factor = self.pick(&Vec::from_iter((1..=len).filter(|it| len.is_multiple_of(*it))));
            shape.splice(axis..=axis, [factor, len / factor]);
        }
        self.push(Op::Reshape(shape), &[id])
    }

    /// A view that has each element at most once, so that a pass can write it.
    pub fn rearrangement(&mut self, id: ValueId) -> ValueId {
        let shape = self.shape(id);
        let axes = self.axes(id);
        let Some(&axis) = axes.first() else { return self.push(Op::InsertAxis(0), &[id]) };
        let len = shape[axis];
        let op = match self.rng.u8(..11) {
            0 | 1 => {
                let start = if self.rng.bool() { 0 } else { self.rng.usize(..=len / 2) };
                Op::Slice { axis, start, end: self.rng.usize(len.min(start + 1)..=len) }
            }
            2 => Op::StepBy { axis, step: self.rng.usize(1..4) },
            3 if len > 0 => Op::At { axis, index: self.rng.usize(..len) },
            4 => Op::InsertAxis(self.rng.usize(..=shape.len())),
            5 => Op::Flip(axes),
            6 => Op::Roll(axes, self.rng.isize(-40..40)),
            7 => Op::Shift { axes, is_inverse: self.rng.bool() },
            8 => return self.reshape(id, axis),
            _ => {
                let mut order = Vec::from_iter(0..shape.len());
                self.rng.shuffle(&mut order);
                Op::Permute(order)
            }
        };
        self.push(op, &[id])
    }

    fn indices(&mut self, len: usize) -> Indices {
        let shape = self.pick::<&[usize]>(&[&[], &[1], &[5], &[12], &[2, 3], &[3, 1]]).to_vec();
        let (len, is_argument) = (len as i64, !self.has_taken_indices && !self.one_in(3));
        let index = |_| match self.rng.u8(..8) {
            0 => self.pick(&[i64::MIN, i64::MAX, 1 << 32, -(1 << 31), 1 << 61, -1, len]),
            1 | 2 => self.rng.i64(-3 * len..=3 * len),
            _ => self.rng.i64(0..len.max(1)),
        };
        let values = (0..shape.iter().product()).map(index).collect();
        self.has_taken_indices |= is_argument;
        Indices { shape, values, is_argument }
    }

    /// An operation that pads, repeats, joins or adds up elements.
    pub fn extension(&mut self, id: ValueId) -> ValueId {
        let (mut shape, axes) = (self.shape(id), self.axes(id));
        let Some(&axis) = axes.first() else { return self.push(Op::BroadcastTo(vec![3]), &[id]) };
        let border = if shape.contains(&0) { Border::Zero } else { self.pick(&BORDERS) };
        let (len, is_complex) = (shape[axis], self.is_complex(id));
        let op = match self.rng.u8(..10) {
            0 => Op::BroadcastTo([&[self.rng.usize(1..4)], &shape[..]].concat()),
            1 => Op::Frames {
                axis,
                len: self.rng.usize(len.min(1)..=len.min(20)),
                hop: self.rng.usize(1..6),
            },
            2 if axis + 1 < shape.len() => Op::OverlapAdd { axis, hop: self.rng.usize(1..6) },
            3 => Op::Take { axis, indices: self.indices(len), border },
            4 => {
                let indices = self.indices(len);
                let base =
                    if self.one_in(3) { self.push(Op::Zeros(shape.clone()), &[]) } else { id };
                shape.splice(axis..=axis, indices.shape.clone());
                let values = self.partner(&shape);
                return self.push(Op::ScatterAdd { axis, indices, border }, &[base, values]);
            }
            5 => {
                shape[axis] = self.rng.usize(..6);
                let mut arrays = vec![id, self.input(&shape, is_complex), id];
                arrays.truncate(self.rng.usize(2..4));
                self.rng.shuffle(&mut arrays);
                return self.push(Op::Concatenate(axis), &arrays);
            }
            6 => {
                let (other, axis) = (self.element_wise(id), self.rng.usize(..=shape.len()));
                let other = if self.shape(other) == shape { other } else { id };
                return self.push(Op::Stack(axis), &[id, other]);
            }
            _ => {
                let [before, after] = [(); 2].map(|()| self.pick(&[0, 0, 1, 2, 3, 8, 13]));
                Op::Pad { axes, before, after, border }
            }
        };
        self.push(op, &[id])
    }

    /// Lengths that the array does not have are said in any case.
    pub fn transform_to(
        &mut self,
        id: ValueId,
        (kind, is_inverse): (Transform, bool),
        axes: &[usize],
        lengths: &[usize],
    ) -> ValueId {
        let takes_complex = kind == Transform::Complex || (kind == Transform::Real && is_inverse);
        let id = if takes_complex { id } else { self.of_kind(id, false) };
        let shape = self.shape(id);
        if axes.is_empty() || axes.iter().any(|&axis| axis >= shape.len()) {
            return id;
        }
        let says_lengths = (kind == Transform::Real && is_inverse)
            || axes.iter().zip(lengths).any(|(&axis, &len)| shape[axis] != len);
        let norms = [Norm::Backward, Norm::Backward, Norm::Ortho, Norm::Forward];
        let norm = Some(self.pick(&norms)).filter(|_| !self.one_in(8));
        let (axes, lengths) = (axes.into(), lengths.into());
        self.push(Op::Transform { kind, is_inverse, axes, lengths, says_lengths, norm }, &[id])
    }

    /// Mostly the array's own.
    pub fn lengths(&mut self, id: ValueId, axes: &[usize]) -> Vec<usize> {
        let (shape, is_own) = (self.shape(id), !self.one_in(4));
        let length = |&axis: &usize| {
            let len = shape[axis].max(1);
            let others = [2 * len, len + 1, len.div_ceil(2), len.next_power_of_two()];
            if is_own { len } else { self.pick(&others) }
        };
        axes.iter().map(length).collect()
    }

    pub fn transform(&mut self, id: ValueId) -> ValueId {
        let axes = self.axes(id);
        self.transform_along(id, &axes)
    }

    pub fn transform_along(&mut self, id: ValueId, axes: &[usize]) -> ValueId {
        if axes.iter().any(|&axis| axis >= self.shape(id).len()) {
            return id;
        }
        let (number, is_inverse) = (self.rng.u8(1..=4), self.rng.bool());
        let mut lengths = self.lengths(id, axes);
        // The host's cosine transforms take quadratic time.
        let is_short = lengths.iter().all(|len| (2..=128).contains(len));
        let kind = match self.rng.u8(..8) {
            0 if is_short => Transform::Cosine(number),
            1 if is_short => Transform::Sine(number),
            2..5 => Transform::Real,
            _ => Transform::Complex,
        };
        if let Some(last) = lengths.last_mut().filter(|_| kind == Transform::Real && is_inverse) {
            *last = self.pick(&[*last, 2 * *last - 1, (2 * *last - 2).max(1)]);
        }
        self.transform_to(id, (kind, is_inverse), axes, &lengths)
    }

    pub fn convolution(&mut self, id: ValueId) -> ValueId {
        let (shape, axes) = (self.shape(id), self.axes(id));
        if axes.is_empty() || shape.contains(&0) {
            return id;
        }
        let kept = self.pick(&[Kept::Full, Kept::Same, Kept::Valid]);
        let longest = if axes.len() == 1 { self.pick(&[4, 12, 150]) } else { 4 };
        let length = |(axis, &len): (usize, &usize)| match axes.contains(&axis) {
            true if kept == Kept::Valid => self.rng.usize(1..=longest.min(len)),
            true => self.rng.usize(1..=longest),
            false => self.pick(&[1, 1, len]),
        };
        let own = Vec::from_iter(shape.iter().enumerate().map(length));
        let mut operands = [id, self.input(&own, self.is_complex(id))];
        if self.one_in(6) && self.host.values[id].values.len() < 500 {
            operands.reverse();
        }
        self.push(Op::Convolve(axes, kept), &operands)
    }

    pub fn reduction(&mut self, id: ValueId, axes: &[usize]) -> ValueId {
        use Reducer::*;
        let is_empty = self.shape(id).contains(&0);
        let reducer = if is_empty { Sum } else { self.pick(&[Sum, Sum, Mean, Min, Max]) };
        let id = if matches!(reducer, Min | Max) { self.of_kind(id, false) } else { id };
        self.push(Op::Reduce(reducer, axes.into()), &[id])
    }

    /// The program that gives as many of `wanted` as a job has room for.
    pub fn finish(mut self, seed: u64, is_single: bool, wanted: &[ValueId]) -> Program {
        let mut results = Vec::new();
        for &id in wanted {
            let alike = results.iter().filter(|&&it| self.is_complex(it) == self.is_complex(id));
            results.extend((alike.count() < RESULTS).then_some(id));
        }
        self.rng.shuffle(&mut results);
        let searched = if self.rng.bool() { wanted[0] } else { self.any_value() };
        let extreme = (self.one_in(4) && !self.shape(searched).contains(&0)).then(|| {
            let searched = self.of_kind(searched, false);
            (searched, self.pick(&[Reducer::Min, Reducer::Max]), self.axes(searched))
        });
        Program { seed, is_single, steps: self.steps, results, extreme }
    }
}
