//! Writes a program with the crate's operations.

use crate::support::reference::programs::*;
use crate::support::reference::{self, Norm};
use cuguard::Complex;
use cuguard::expr::{self, Expr};
use cuguard::fft::{Mode, Scaling};
use cuguard::job::*;

pub trait Scalar: expr::Float + reference::Float {}

impl<T: expr::Float + reference::Float> Scalar for T {}

/// The real arguments, and the complex ones. The last of each is a scalar from the host.
pub const ARGUMENTS: usize = 4;
/// The real results, and the complex ones.
pub const RESULTS: usize = 3;
/// A loop's variables, of each kind.
pub const MOST_VARIABLES: usize = 3;

/// The first is apart, since it may be in place.
type Given<E> = (E, [E; ARGUMENTS - 2], E);
pub type Inputs<T> = (Given<T>, Given<Complex<T>>, i64, u64);
pub type Outputs<T> = ([T; RESULTS], [Complex<T>; RESULTS], i64);

#[derive(Clone, Copy)]
enum Value<T> {
    Real(Expr<T>),
    Complex(Expr<Complex<T>>),
}

/// Does the same to a value of either kind.
macro_rules! either {
    ($value:expr, |$x:ident| $result:expr) => {
        match $value {
            Value::Real($x) => Value::Real($result),
            Value::Complex($x) => Value::Complex($result),
        }
    };
}

/// The same for several, which are all made complex if one is.
macro_rules! alike {
    ($values:expr, |$all:ident| $result:expr) => {
        if $values.iter().all(|it| matches!(it, Value::Real(_))) {
            let $all = Vec::from_iter($values.iter().map(|it| it.re()));
            Value::Real($result)
        } else {
            let $all = Vec::from_iter($values.iter().map(|it| it.complex()));
            Value::Complex($result)
        }
    };
}

impl<T: Scalar> Value<T> {
    fn re(self) -> Expr<T> {
        match self {
            Self::Real(x) => x,
            Self::Complex(z) => z.re(),
        }
    }

    fn complex(self) -> Expr<Complex<T>> {
        match self {
            Self::Real(x) => x.cast(),
            Self::Complex(z) => z,
        }
    }

    fn cast<U: Scalar>(self) -> Value<U> {
        either!(self, |x| x.cast())
    }

    fn unary(self, op: Unary) -> Self {
        match (op, self) {
            (Unary::Neg, _) => either!(self, |x| -x),
            (Unary::Conj, _) => either!(self, |x| x.conj()),
            (Unary::Re, _) => Self::Real(self.re()),
            (Unary::Im, _) => Self::Real(self.complex().im()),
            (Unary::Abs, Self::Real(x)) => Self::Real(x.abs()),
            (Unary::Abs, Self::Complex(z)) => Self::Real(z.abs()),
            (Unary::NormSqr, Self::Real(x)) => Self::Real(x.norm_sqr()),
            (Unary::NormSqr, Self::Complex(z)) => Self::Real(z.norm_sqr()),
            (Unary::ToComplex, _) => Self::Complex(self.complex()),
            (Unary::Sin, _) => Self::Real(self.re().sin()),
            (Unary::Cis, _) => Self::Complex(Expr::cis(self.re())),
            (Unary::Squash, _) => either!(self, |x| x / (x.norm_sqr() + Expr::<T>::literal(1.0))),
            (Unary::Scale(factor), _) => either!(self, |x| x * Expr::<T>::literal(factor)),
        }
    }

    fn binary(self, op: Binary, other: Self) -> Self {
        macro_rules! mixed {
            ($operator:tt) => {
                match (self, other) {
                    (Self::Real(a), Self::Real(b)) => Self::Real(a $operator b),
                    (Self::Real(a), Self::Complex(b)) => Self::Complex(a $operator b),
                    (Self::Complex(a), Self::Real(b)) => Self::Complex(a $operator b),
                    (Self::Complex(a), Self::Complex(b)) => Self::Complex(a $operator b),
                }
            };
        }
        match (op, (self.re(), other.re())) {
            (Binary::Add, _) => mixed!(+),
            (Binary::Sub, _) => mixed!(-),
            (Binary::Mul, _) => mixed!(*),
            (Binary::Max, (a, b)) => Self::Real(a.max(b)),
            (Binary::SelectLess, (a, b)) => Self::Real(a.lt(b).select(a, b)),
            (Binary::Pair, (a, b)) => Self::Complex(Expr::complex(a, b)),
        }
    }

    fn transformed(self, kind: Transform, is_inverse: bool, along: impl Along) -> Self {
        match (kind, is_inverse) {
            (Transform::Complex, false) => Self::Complex(match self {
                Self::Real(x) => x.fft(along),
                Self::Complex(z) => z.fft(along),
            }),
            (Transform::Complex, true) => Self::Complex(self.complex().ifft(along)),
            (Transform::Real, false) => Self::Complex(self.re().rfft(along)),
            (Transform::Real, true) => Self::Real(self.complex().irfft(along)),
            (Transform::Cosine(kind), false) => Self::Real(self.re().dct(along, kind)),
            (Transform::Cosine(kind), true) => Self::Real(self.re().idct(along, kind)),
            (Transform::Sine(kind), false) => Self::Real(self.re().dst(along, kind)),
            (Transform::Sine(kind), true) => Self::Real(self.re().idst(along, kind)),
        }
    }
}

/// Some steps are done in `f64`, so that the precisions meet in one job.
fn transformed<T: Scalar>(
    x: Value<T>,
    id: ValueId,
    kind: Transform,
    is_inverse: bool,
    along: impl Along,
) -> Value<T> {
    match id.is_multiple_of(9) {
        true => x.cast::<f64>().transformed(kind, is_inverse, along).cast(),
        false => x.transformed(kind, is_inverse, along),
    }
}

fn boundary(border: Border) -> Boundary {
    [Boundary::Zero, Boundary::Edge, Boundary::Reflect, Boundary::Wrap][border as usize]
}

fn scaling(norm: Option<Norm>) -> Scaling {
    norm.map_or(Scaling::None, |it| {
        [Scaling::Backward, Scaling::Forward, Scaling::Ortho][it as usize]
    })
}

struct Tracer<T> {
    values: Vec<Value<T>>,
    arguments: [[Value<T>; ARGUMENTS]; 2],
    indices: Expr<i64>,
    seed: Expr<u64>,
}

impl<T: Scalar> Tracer<T> {
    fn indices(&self, indices: &Indices) -> Expr<i64> {
        if indices.is_argument { self.indices } else { constant(&indices.values, &indices.shape) }
    }

    fn source(&self, op: &Op) -> Value<T> {
        Value::Real(match *op {
            Op::Argument(slot, ref input) => {
                return self.arguments[usize::from(input.is_complex)][slot];
            }
            Op::Constant(ref input) => {
                let round = |z: &reference::C64| Complex::new(T::round(z.re), T::round(z.im));
                let values = Vec::from_iter(Tensor::of(input).values.iter().map(round));
                if input.is_complex {
                    return Value::Complex(constant(&values, &input.shape));
                }
                constant::<T>(&Vec::from_iter(values.iter().map(|z| z.re)), &input.shape)
            }
            Op::Zeros(ref shape) => zeros(shape),
            Op::Arange(len) => arange(len).cast::<T>() / Expr::<T>::literal(len as f64),
            Op::Frequencies { len, is_half: true } => rfftfreq(len, 1.0),
            Op::Frequencies { len, .. } => fftfreq(len, 1.0),
            Op::Random { ref shape, is_normal, seed, is_fixed } => {
                let seed = if is_fixed { seed.into() } else { self.seed + seed };
                if is_normal { normal(seed, shape) } else { uniform(seed, shape) }
            }
            _ => unreachable!("{op:?} has operands"),
        })
    }

    fn apply(&self, op: &Op, operands: &[Value<T>]) -> Value<T> {
        let Some(&first) = operands.first() else { return self.source(op) };
        let id = self.values.len();
        // Every other step counts its axes from the end.
        let rank = first.re().shape().len() * (id % 2);
        let signed = |axis: usize| axis as isize - rank as isize;
        let all = |axes: &[usize]| Vec::from_iter(axes.iter().copied().map(signed));
        match *op {
            Op::Unary(op) => first.unary(op),
            Op::Binary(op) => first.binary(op, operands[1]),
            Op::Slice { axis, start, end } => either!(first, |x| x.slice(signed(axis), start..end)),
            Op::StepBy { axis, step } => either!(first, |x| x.step_by(signed(axis), step)),
            Op::At { axis, index } => either!(first, |x| x.at(signed(axis), index)),
            Op::InsertAxis(axis) => either!(first, |x| x.insert_axis(axis)),
            Op::Permute(ref order) => either!(first, |x| x.permute(all(order))),
            Op::Flip(ref axes) => either!(first, |x| x.flip(all(axes))),
            Op::Roll(ref axes, shift) => either!(first, |x| x.roll(all(axes), shift)),
            Op::Shift { ref axes, is_inverse: true } => either!(first, |x| x.ifftshift(all(axes))),
            Op::Shift { ref axes, .. } => either!(first, |x| x.fftshift(all(axes))),
            Op::Reshape(ref shape) => either!(first, |x| x.reshape(shape)),
            Op::BroadcastTo(ref shape) => either!(first, |x| x.broadcast_to(shape)),
            Op::Frames { axis, len, hop } => either!(first, |x| x.frames(signed(axis), len, hop)),
            Op::Pad { ref axes, before, after, border } => {
                either!(first, |x| x.pad(all(axes), before, after, boundary(border)))
            }
            Op::Take { axis, ref indices, border } => {
                either!(first, |x| x.take(signed(axis), self.indices(indices), boundary(border)))
            }
            Op::Concatenate(axis) => alike!(operands, |x| concatenate(signed(axis), &x)),
            Op::Stack(axis) => alike!(operands, |x| stack(axis, &x)),
            Op::OverlapAdd { axis, hop } => either!(first, |x| x.overlap_add(signed(axis), hop)),
            Op::ScatterAdd { axis, ref indices, border } => alike!(operands, |x| {
                x[0].scatter_add(signed(axis), self.indices(indices), x[1], boundary(border))
            }),
            Op::Transform { kind, is_inverse, ref axes, ref lengths, says_lengths, norm } => {
                match says_lengths {
                    true => transformed(
                        first,
                        id,
                        kind,
                        is_inverse,
                        (all(axes), lengths, scaling(norm)),
                    ),
                    false => transformed(first, id, kind, is_inverse, (all(axes), scaling(norm))),
                }
            }
            Op::Convolve(ref axes, kept) => {
                let mode = [Mode::Full, Mode::Same, Mode::Valid][kept as usize];
                alike!(operands, |x| x[0].convolve(all(axes), x[1], mode))
            }
            Op::Reduce(Reducer::Sum, ref axes) => either!(first, |x| x.sum(all(axes))),
            Op::Reduce(Reducer::Mean, ref axes) => either!(first, |x| x.mean(all(axes))),
            Op::Reduce(Reducer::Min, ref axes) => Value::Real(first.re().amin(all(axes))),
            Op::Reduce(Reducer::Max, ref axes) => Value::Real(first.re().amax(all(axes))),
            _ => unreachable!("{op:?} has no operands"),
        }
    }

    /// The real values and the complex ones, each followed by empty arrays.
    fn sorted<const N: usize>(&self, ids: &[ValueId]) -> ([Expr<T>; N], [Expr<Complex<T>>; N]) {
        let (mut reals, mut complexes, mut counts) = ([zeros(0); N], [zeros(0); N], [0; 2]);
        for &id in ids {
            match self.values[id] {
                Value::Real(x) => (reals[counts[0]], counts[0]) = (x, counts[0] + 1),
                Value::Complex(z) => (complexes[counts[1]], counts[1]) = (z, counts[1] + 1),
            }
        }
        (reals, complexes)
    }

    /// Undoes `sorted`, for values of the same kinds as `like`.
    fn push_like(&mut self, like: &[ValueId], reals: &[Expr<T>], complexes: &[Expr<Complex<T>>]) {
        let (mut reals, mut complexes) = (reals.iter(), complexes.iter());
        for &id in like {
            self.values.push(match self.values[id] {
                Value::Real(_) => Value::Real(*reals.next().unwrap()),
                Value::Complex(_) => Value::Complex(*complexes.next().unwrap()),
            });
        }
    }

    fn run(&mut self, step: &Step) {
        match step {
            Step::Apply(op, operands) => {
                let operands = Vec::from_iter(operands.iter().map(|&id| self.values[id]));
                self.values.push(self.apply(op, &operands));
            }
            Step::Repeat { count, initial, body, next } => {
                let first = self.values.len();
                let last = repeat(*count, self.sorted::<MOST_VARIABLES>(initial), |state| {
                    self.push_like(initial, &state.0, &state.1);
                    body.iter().for_each(|step| self.run(step));
                    self.sorted(next)
                });
                self.values.truncate(first);
                self.push_like(initial, &last.0, &last.1);
            }
        }
    }
}

pub fn job_of<T: Scalar>(program: &Program) -> Job<Inputs<T>, Outputs<T>> {
    let program = program.clone();
    Job::new(
        move |x: Given<Expr<T>>,
              z: Given<Expr<Complex<T>>>,
              indices: Expr<i64>,
              seed: Expr<u64>| {
            let arguments = [
                [x.0, x.1[0], x.1[1], x.2].map(Value::Real),
                [z.0, z.1[0], z.1[1], z.2].map(Value::Complex),
            ];
            let mut tracer = Tracer { values: Vec::new(), arguments, indices, seed };
            program.steps.iter().for_each(|step| tracer.run(step));
            let (reals, complexes) = tracer.sorted::<RESULTS>(&program.results);
            let place = match program.extreme {
                Some((id, Reducer::Min, axes)) => tracer.values[id].re().argmin(axes),
                Some((id, _, axes)) => tracer.values[id].re().argmax(axes),
                None => zeros(0),
            };
            (reals, complexes, place)
        },
    )
}

fn operations(steps: &[Step]) -> Vec<&Op> {
    Vec::from_iter(steps.iter().flat_map(|step| match step {
        Step::Apply(op, _) => vec![op],
        Step::Repeat { body, .. } => operations(body),
    }))
}

/// A program's real arguments or its complex ones.
pub fn inputs_of(program: &Program, is_complex: bool) -> [Input; ARGUMENTS] {
    let mut inputs = std::array::from_fn(|_| Input { shape: vec![1], is_complex, seed: 0 });
    for op in operations(&program.steps) {
        if let Op::Argument(slot, input) = op
            && input.is_complex == is_complex
        {
            inputs[*slot] = input.clone();
        }
    }
    inputs
}

/// The values and the shape of its argument of indices.
pub fn indices_of(program: &Program) -> (&[i64], &[usize]) {
    let given = operations(&program.steps).into_iter().find_map(|op| match op {
        Op::Take { indices, .. } | Op::ScatterAdd { indices, .. } if indices.is_argument => {
            Some((&indices.values[..], &indices.shape[..]))
        }
        _ => None,
    });
    given.unwrap_or((&[0], &[1]))
}
