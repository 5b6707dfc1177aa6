//! Each operation by its definition in NumPy or SciPy.

use super::program::{Binary, Border, Indices, Kept, Op, Reducer, Transform, Unary};
use super::tensor::{Tensor, broadcast, each_index};
use crate::{C64, Cosine, Norm, dense, forward, inverse, normal_at, uniform_at};

fn spliced(list: &[usize], axes: std::ops::Range<usize>, others: &[usize]) -> Vec<usize> {
    [&list[..axes.start], others, &list[axes.end..]].concat()
}

fn resolved(border: Border, index: i64, len: usize) -> Option<usize> {
    let len = len as i64;
    let place = match border {
        Border::Zero => Some(index).filter(|it| (0..len).contains(it))?,
        Border::Edge => index.clamp(0, len - 1),
        Border::Wrap => index.rem_euclid(len),
        Border::Reflect if len == 1 => 0,
        Border::Reflect => {
            let phase = index.rem_euclid(2 * len - 2);
            if phase < len { phase } else { 2 * len - 2 - phase }
        }
    };
    Some(place as usize)
}

/// Turns an index of what `take` gives into one of its operand, which has `len` elements along `axis`.
fn look_up(
    index: &mut Vec<usize>,
    (axis, len): (usize, usize),
    indices: &Indices,
    border: Border,
) -> Option<()> {
    let own = index.drain(axis..axis + indices.shape.len()).zip(&indices.shape);
    let flat = own.fold(0, |flat, (at, len)| flat * len + at);
    resolved(border, indices.values[flat], len).map(|place| index.insert(axis, place))
}

fn rolled(x: &Tensor, axes: &[usize], shift: impl Fn(i64) -> i64) -> Tensor {
    axes.iter().fold(x.clone(), |x, &axis| {
        let len = x.shape[axis];
        x.along(axis, len, |at| resolved(Border::Wrap, at as i64 - shift(len as i64), len))
    })
}

fn concatenated(arrays: &[Tensor], axis: usize) -> Tensor {
    let len = arrays.iter().map(|it| it.shape[axis]).sum();
    let shape = spliced(&arrays[0].shape, axis..axis + 1, &[len]);
    Tensor::from_fn(&shape, arrays.iter().any(|it| it.is_complex), |index| {
        let (mut index, mut array) = (index.to_vec(), 0);
        while index[axis] >= arrays[array].shape[axis] {
            index[axis] -= arrays[array].shape[axis];
            array += 1;
        }
        arrays[array].at(&index)
    })
}

fn with_axis(x: &Tensor, axis: usize) -> Tensor {
    Tensor { shape: spliced(&x.shape, axis..axis, &[1]), ..x.clone() }
}

fn unary(op: Unary, x: &Tensor) -> Tensor {
    match op {
        Unary::Neg => x.mapped(x.is_complex, |z| -z),
        Unary::Conj => x.mapped(x.is_complex, |z| z.conj()),
        Unary::Re => x.mapped(false, |z| z.re.into()),
        Unary::Im => x.mapped(false, |z| z.im.into()),
        Unary::Abs => x.mapped(false, |z| z.norm().into()),
        Unary::NormSqr => x.mapped(false, |z| z.norm_sqr().into()),
        Unary::ToComplex => x.mapped(true, |z| z),
        Unary::Sin => x.mapped(false, |z| z.re.sin().into()),
        Unary::Cis => x.mapped(true, |z| C64::cis(z.re)),
        Unary::Squash => x.mapped(x.is_complex, |z| z / (1.0 + z.norm_sqr())),
        Unary::Scale(factor) => x.mapped(x.is_complex, |z| z * factor),
    }
}

fn binary(op: Binary, x: &Tensor, y: &Tensor) -> Tensor {
    let is_complex = match op {
        Binary::Max | Binary::SelectLess => false,
        _ => op == Binary::Pair || x.is_complex || y.is_complex,
    };
    Tensor::from_fn(&broadcast(&x.shape, &y.shape), is_complex, |index| {
        let (a, b) = (x.at(index), y.at(index));
        match op {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Max => a.re.max(b.re).into(),
            Binary::SelectLess => a.re.min(b.re).into(),
            Binary::Pair => C64::new(a.re, b.re),
        }
    })
}

fn resized(x: &Tensor, axis: usize, len: usize) -> Tensor {
    x.along(axis, len, |at| (at < x.shape[axis]).then_some(at))
}

fn fourier(x: &Tensor, lines: &[(usize, usize)], is_real: bool, is_inverse: bool) -> Tensor {
    let (axes, mut signal) = (Vec::from_iter(lines.iter().map(|it| it.0)), x.shape.clone());
    lines.iter().for_each(|&(axis, len)| signal[axis] = len);
    let mut spectrum = signal.clone();
    lines.last().filter(|_| is_real).inspect(|&&(axis, len)| spectrum[axis] = len / 2 + 1);
    let (taken, shape) = if is_inverse { (&spectrum, &signal) } else { (&signal, &spectrum) };
    let x = axes.iter().fold(x.clone(), |x, &axis| resized(&x, axis, taken[axis]));
    let transform = if is_inverse { inverse } else { forward };
    let values = match x.values.is_empty() {
        true => Vec::new(),
        false => transform(&x.values, &signal, &axes, is_real),
    };
    Tensor { shape: shape.clone(), values, is_complex: !(is_real && is_inverse) }
}

fn cosines(x: &Tensor, axis: usize, cosine: Cosine) -> Tensor {
    let x = resized(x, axis, cosine.len);
    let stride = dense(&x.shape)[axis];
    Tensor::from_fn(&x.shape, false, |index| {
        cosine.output(&x.values[x.place(index) - index[axis] * stride..], stride, index[axis])
    })
}

fn transformed(
    x: &Tensor,
    kind: Transform,
    is_inverse: bool,
    lines: &[(usize, usize)],
    norm: Option<Norm>,
) -> Tensor {
    // As a forward transform would name the same scale.
    let norm = match (norm, is_inverse) {
        (Some(Norm::Ortho), _) => Norm::Ortho,
        (Some(Norm::Backward), true) | (Some(Norm::Forward), false) => Norm::Forward,
        _ => Norm::Backward,
    };
    if let Transform::Cosine(number) | Transform::Sine(number) = kind {
        let is_sine = matches!(kind, Transform::Sine(_));
        let kind = if is_inverse { [1, 3, 2, 4][usize::from(number) - 1] } else { number };
        return lines.iter().fold(x.clone(), |x, &(axis, len)| {
            cosines(&x, axis, Cosine { kind, is_sine, norm, len })
        });
    }
    let points: f64 = lines.iter().map(|it| it.1 as f64).product();
    let divisor = match norm {
        Norm::Backward => 1.0,
        Norm::Forward => points,
        Norm::Ortho => points.sqrt(),
    };
    unary(Unary::Scale(1.0 / divisor), &fourier(x, lines, kind == Transform::Real, is_inverse))
}

/// The two have one rank.
fn convolved(x: &Tensor, kernel: &Tensor, axes: &[usize], kept: Kept) -> Tensor {
    let mut shape = broadcast(&x.shape, &kernel.shape);
    let (mut starts, mut own, mut tap) = (Vec::new(), Vec::new(), Vec::new());
    for &axis in axes {
        let (n, k) = (x.shape[axis], kernel.shape[axis]);
        shape[axis] = [n + k - 1, n, n.abs_diff(k) + 1][kept as usize];
        starts.push((n + k - 1 - shape[axis]) / 2);
    }
    let taps = Vec::from_iter(axes.iter().map(|&axis| kernel.shape[axis]));
    Tensor::from_fn(&shape, x.is_complex || kernel.is_complex, |index| {
        let mut sum = C64::ZERO;
        index.clone_into(&mut own);
        index.clone_into(&mut tap);
        each_index(&taps, |lags| {
            for ((&axis, &lag), start) in axes.iter().zip(lags).zip(&starts) {
                (own[axis], tap[axis]) = ((index[axis] + start).wrapping_sub(lag), lag);
            }
            if axes.iter().all(|&axis| own[axis] < x.shape[axis]) {
                sum += x.at(&own) * kernel.at(&tap);
            }
        });
        sum
    })
}

fn reduced(x: &Tensor, reducer: Reducer, axes: &[usize]) -> Tensor {
    let (groups, shape) = x.groups(axes);
    let reduce = |group: &Vec<C64>| match reducer {
        Reducer::Sum => pairwise_sum(group),
        Reducer::Mean => pairwise_sum(group) / group.len() as f64,
        Reducer::Min => group.iter().map(|it| it.re).fold(f64::MAX, f64::min).into(),
        Reducer::Max => group.iter().map(|it| it.re).fold(f64::MIN, f64::max).into(),
    };
    Tensor { shape, values: groups.iter().map(reduce).collect(), is_complex: x.is_complex }
}

/// A long sum in order would be less accurate than the device's.
fn pairwise_sum(terms: &[C64]) -> C64 {
    let (front, back) = terms.split_at(terms.len() / 2);
    if terms.len() < 8 { terms.iter().sum() } else { pairwise_sum(front) + pairwise_sum(back) }
}

fn source(op: &Op, program_seed: u64, is_single: bool) -> Tensor {
    let real = |shape: &[usize], value: &dyn Fn(usize) -> f64| Tensor {
        shape: shape.into(),
        values: (0..shape.iter().product()).map(|place| value(place).into()).collect(),
        is_complex: false,
    };
    match *op {
        Op::Argument(_, ref input) | Op::Constant(ref input) => Tensor::of(input),
        Op::Zeros(ref shape) => real(shape, &|_| 0.0),
        Op::Arange(len) => real(&[len], &|at| at as f64 / len as f64),
        Op::Frequencies { len, is_half: true } => {
            real(&[len / 2 + 1], &|at| at as f64 / len as f64)
        }
        Op::Frequencies { len, .. } => real(&[len], &|at| {
            (at as f64 - if 2 * at < len { 0.0 } else { len as f64 }) / len as f64
        }),
        Op::Random { ref shape, is_normal, seed, is_fixed } => {
            let seed = seed.wrapping_add(if is_fixed { 0 } else { program_seed });
            real(shape, &|at| match is_normal {
                true => normal_at(seed, at as u64, is_single),
                false => uniform_at(seed, at as u64, if is_single { 24 } else { 53 }),
            })
        }
        _ => unreachable!("{op:?} has operands"),
    }
}

pub(super) fn apply(op: &Op, operands: &[Tensor], program_seed: u64, is_single: bool) -> Tensor {
    let Some(x) = operands.first() else { return source(op, program_seed, is_single) };
    let shape = &x.shape[..];
    match *op {
        Op::Unary(op) => unary(op, x),
        Op::Binary(op) => binary(op, x, &operands[1]),
        Op::Slice { axis, start, end } => x.along(axis, end - start, |at| Some(start + at)),
        Op::StepBy { axis, step } => {
            x.along(axis, shape[axis].div_ceil(step), |at| Some(at * step))
        }
        Op::At { axis, index } => Tensor {
            shape: spliced(shape, axis..axis + 1, &[]),
            ..x.along(axis, 1, |_| Some(index))
        },
        Op::InsertAxis(axis) => with_axis(x, axis),
        Op::Permute(ref order) => {
            x.gathered(&Vec::from_iter(order.iter().map(|&axis| shape[axis])), |index| {
                order.iter().zip(index.clone()).for_each(|(&axis, at)| index[axis] = at);
                Some(())
            })
        }
        Op::Flip(ref axes) => axes.iter().fold(x.clone(), |x, &axis| {
            x.along(axis, shape[axis], |at| Some(shape[axis] - 1 - at))
        }),
        Op::Roll(ref axes, shift) => rolled(x, axes, |_| shift as i64),
        Op::Shift { ref axes, is_inverse } => {
            rolled(x, axes, |len| if is_inverse { -(len / 2) } else { len / 2 })
        }
        Op::Reshape(ref shape) => Tensor { shape: shape.clone(), ..x.clone() },
        Op::BroadcastTo(ref shape) => x.gathered(shape, |_| Some(())),
        Op::Frames { axis, len, hop } => {
            let frames = (shape[axis] - len) / hop + 1;
            x.gathered(&spliced(shape, axis..axis + 1, &[frames, len]), |index| {
                index[axis] = index[axis] * hop + index.remove(axis + 1);
                Some(())
            })
        }
        Op::Pad { ref axes, before, after, border } => axes.iter().fold(x.clone(), |x, &axis| {
            let len = shape[axis];
            x.along(axis, before + len + after, |at| {
                resolved(border, at as i64 - before as i64, len)
            })
        }),
        Op::Take { axis, ref indices, border } => x
            .gathered(&spliced(shape, axis..axis + 1, &indices.shape), |index| {
                look_up(index, (axis, shape[axis]), indices, border)
            }),
        Op::Concatenate(axis) => concatenated(operands, axis),
        Op::Stack(axis) => {
            concatenated(&Vec::from_iter(operands.iter().map(|it| with_axis(it, axis))), axis)
        }
        Op::OverlapAdd { axis, hop } => {
            let len = shape[axis].checked_sub(1).map_or(0, |last| last * hop + shape[axis + 1]);
            let mut sum = x.gathered(&spliced(shape, axis..axis + 2, &[len]), |_| None);
            each_index(shape, |index| {
                let time = index[axis] * hop + index[axis + 1];
                let place = sum.place(&spliced(index, axis..axis + 2, &[time]));
                sum.values[place] += x.at(index);
            });
            sum
        }
        Op::ScatterAdd { axis, ref indices, border } => {
            let mut sum =
                Tensor { is_complex: x.is_complex || operands[1].is_complex, ..x.clone() };
            each_index(&spliced(shape, axis..axis + 1, &indices.shape), |index| {
                let mut own = index.to_vec();
                if look_up(&mut own, (axis, shape[axis]), indices, border).is_some() {
                    sum.values[x.place(&own)] += operands[1].at(index);
                }
            });
            sum
        }
        Op::Transform { kind, is_inverse, ref axes, ref lengths, norm, .. } => {
            let lines = Vec::from_iter(axes.iter().copied().zip(lengths.iter().copied()));
            transformed(x, kind, is_inverse, &lines, norm)
        }
        Op::Convolve(ref axes, kept) => convolved(x, &operands[1], axes, kept),
        Op::Reduce(reducer, ref axes) => reduced(x, reducer, axes),
        _ => unreachable!("{op:?} has no operands"),
    }
}
