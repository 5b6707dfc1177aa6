//! The arithmetic of one step of each recurrence. A number is a list of its one or two parts.

use crate::codegen::{Dynamic, Operation, Predicate, Value};
use crate::graph::{Recurrence, Running, Sections};
use crate::shape::{Format, Primitive};

const DOUBLE: Primitive = Primitive::Float(Format::F64);
/// A product's factors stay within 2 to the power of plus and minus this, so that no two overflow.
const WIDEST_POWER: i32 = 400;
/// What 1 in a product's exponent stands for, as a power of 2.
const EXPONENT_UNIT: i32 = 640;

type Number<'k> = Vec<Value<'k, f64>>;
/// The next state, and the way to the step's value.
type Stepped<'k> = (Vec<Dynamic<'k>>, Box<dyn Fn() -> Vec<Dynamic<'k>> + 'k>);

fn typed<'k>(values: &[Dynamic<'k>]) -> Number<'k> {
    values.iter().map(|it| it.typed()).collect()
}

fn dynamic<'k>(values: &[Value<'k, f64>]) -> Vec<Dynamic<'k>> {
    values.iter().map(|&it| Dynamic::of(it, DOUBLE)).collect()
}

/// `factor * x + term`, where the factor may be real although the others are not.
fn times_add<'k>(
    factor: &[Value<'k, f64>],
    x: &[Value<'k, f64>],
    term: Option<&[Value<'k, f64>]>,
) -> Number<'k> {
    let by_real = |part: usize| {
        term.map_or_else(|| factor[0] * x[part], |term| factor[0].mul_add(x[part], term[part]))
    };
    let sums = Vec::from_iter((0..x.len()).map(by_real));
    match factor {
        &[_, im] => vec![(-im).mul_add(x[1], sums[0]), im.mul_add(x[0], sums[1])],
        _ => sums,
    }
}

fn is_zero<'k>(number: &[Value<'k, f64>]) -> Predicate<'k> {
    number.iter().map(|it| it.equals(0.0)).reduce(|a, b| a & b).expect("it has a part")
}

/// The number with as many units of the exponent put into it as are given, which is 1, 0 or -1.
fn shifted<'k>(
    number: &[Value<'k, f64>],
    [up, down]: [Predicate<'k>; 2],
    exponent: Value<'k, f64>,
) -> (Number<'k>, Value<'k, f64>) {
    let choose = |[if_up, if_down, otherwise]: [f64; 3]| {
        up.select(exponent.with(if_up), down.select(exponent.with(if_down), otherwise))
    };
    let factor = choose([EXPONENT_UNIT, -EXPONENT_UNIT, 0].map(|it| 2f64.powi(it)));
    (number.iter().map(|&it| it * factor).collect(), exponent + choose([-1.0, 1.0, 0.0]))
}

fn normalised<'k>(
    number: &[Value<'k, f64>],
    exponent: Value<'k, f64>,
) -> (Number<'k>, Value<'k, f64>) {
    let size = number.iter().map(|&it| it.max(-it)).reduce(|a, b| a.max(b)).expect("it has a part");
    shifted(
        number,
        [
            size.is_below(2f64.powi(-WIDEST_POWER)),
            size.with(2f64.powi(WIDEST_POWER)).is_below(size),
        ],
        exponent,
    )
}

/// An element of the array has no exponent, and a run's product has.
fn product<'k>(state: &[Value<'k, f64>], inputs: &[Value<'k, f64>]) -> Stepped<'k> {
    let (&exponent, own) = state.split_last().expect("it has an exponent");
    let (factor, exponent) = normalised(
        &inputs[..own.len()],
        inputs.get(own.len()).map_or(exponent, |&it| it + exponent),
    );
    let (own, exponent) = normalised(&times_add(&factor, own, None), exponent);
    let next = dynamic(&[&own[..], &[exponent]].concat());
    // Any further unit would change nothing.
    let restore = |(own, exponent): (Number<'k>, Value<'k, f64>), _| {
        shifted(&own, [exponent.with(0.0).is_below(exponent), exponent.is_below(0.0)], exponent)
    };
    (next, Box::new(move || dynamic(&(0..3).fold((own.clone(), exponent), restore).0)))
}

/// A factor or a value of 0 gives 0, even if the other has overflowed.
fn affine<'k>(state: &[Value<'k, f64>], inputs: &[Value<'k, f64>]) -> Stepped<'k> {
    let ((factor, term), (all, value)) =
        (inputs.split_at(state.len() / 2), state.split_at(state.len() / 2));
    let times = |x: &[Value<'k, f64>]| {
        let vanishes = is_zero(factor) | is_zero(x);
        Vec::from_iter(times_add(factor, x, None).into_iter().map(|it| (!vanishes).select(it, 0.0)))
    };
    let value =
        Vec::from_iter(times(value).into_iter().zip(term).map(|(product, &term)| product + term));
    (dynamic(&[times(all), value.clone()].concat()), Box::new(move || dynamic(&value)))
}

fn filtered<'k>(
    sections: Sections,
    state: &[Value<'k, f64>],
    inputs: &[Value<'k, f64>],
    coefficient: &dyn Fn(usize) -> Value<'k, f64>,
) -> Stepped<'k> {
    let (Sections { count, order, is_complex }, mut next, mut signal) =
        (sections, state.to_vec(), inputs.to_vec());
    for section in 0..count {
        let own = |at: usize| {
            Vec::from_iter(
                (0..=usize::from(is_complex))
                    .map(|part| coefficient((part * count + section) * sections.width() + at)),
            )
        };
        let places =
            |at: usize| (0..inputs.len()).map(move |part| (part * count + section) * order + at);
        let sum = |at: usize| {
            let delayed = (at < order).then(|| Vec::from_iter(places(at).map(|it| state[it])));
            times_add(&own(at), &signal, delayed.as_deref())
        };
        let output = sum(0);
        for at in 1..=order {
            let feedback = Vec::from_iter(own(order + at).into_iter().map(|it| -it));
            places(at - 1)
                .zip(times_add(&feedback, &output, Some(&sum(at))))
                .for_each(|(place, value)| next[place] = value);
        }
        signal = output;
    }
    (dynamic(&next), Box::new(move || dynamic(&signal)))
}

/// The matrix is in row-major order.
fn multiplied<'k>(
    sections: Sections,
    state: &[Value<'k, f64>],
    inputs: &[Value<'k, f64>],
    coefficient: &dyn Fn(usize) -> Value<'k, f64>,
) -> Stepped<'k> {
    let (len, mut next) = (sections.block_len(), inputs.to_vec());
    for [row, column] in sections.entries() {
        let entry = coefficient(row * len + column);
        for (next, state) in next.chunks_mut(len).zip(state.chunks(len)) {
            next[row] = entry.mul_add(state[column], next[row]);
        }
    }
    (dynamic(&next), Box::new(Vec::new))
}

/// A sum, and what its rounding has lost.
fn exact_sum<'k>(a: Value<'k, f64>, b: Value<'k, f64>) -> [Value<'k, f64>; 2] {
    let sum = a + b;
    let of_b = sum - a;
    [sum, (a - (sum - of_b)) + (b - of_b)]
}

/// The same with twice the digits.
fn multiplied_precisely<'k>(
    sections: Sections,
    state: &[Value<'k, f64>],
    inputs: &[Value<'k, f64>],
    coefficient: &dyn Fn(usize) -> Value<'k, f64>,
) -> Stepped<'k> {
    let (len, half, mut next) = (sections.block_len(), state.len() / 2, inputs.to_vec());
    for [row, column] in sections.entries() {
        let [entry, rest] = [row, len + row].map(|row| coefficient(row * len + column));
        for (from, to) in (0..half).step_by(len).map(|first| (first + column, first + row)) {
            let product = entry * state[from];
            let [sum, lost] = exact_sum(next[to], product);
            let small = rest.mul_add(
                state[from],
                entry.mul_add(state[half + from], entry.mul_add(state[from], -product)),
            );
            [next[to], next[half + to]] = [sum, next[half + to] + (lost + small)];
        }
    }
    (0..half).for_each(|at| [next[at], next[half + at]] = exact_sum(next[at], next[half + at]));
    (dynamic(&next), Box::new(Vec::new))
}

/// The inputs have the state's type.
pub(super) fn step<'k>(
    recurrence: Recurrence,
    (state, primitive): (&[Dynamic<'k>], Primitive),
    inputs: &[Dynamic<'k>],
    coefficient: &dyn Fn(usize) -> Value<'k, f64>,
) -> Stepped<'k> {
    let by_parts = |combine: &dyn Fn(Dynamic<'k>, Dynamic<'k>) -> Dynamic<'k>| -> Stepped<'k> {
        let next =
            Vec::from_iter(state.iter().zip(inputs).map(|(&own, &input)| combine(own, input)));
        (next.clone(), Box::new(move || next.clone()))
    };
    match recurrence {
        Recurrence::Running(Running::Sum) => by_parts(&|sum, x| sum.apply(Operation::Add, &[x])),
        Recurrence::Running(Running::Min) => {
            by_parts(&|least, x| x.where_else(x.is_below(least) | x.is_nan(), least))
        }
        Recurrence::Running(Running::Max) => {
            by_parts(&|most, x| x.where_else(most.is_below(x) | x.is_nan(), most))
        }
        Recurrence::Running(Running::Product) if !primitive.is_float() => {
            by_parts(&|all, x| all.apply(Operation::Mul, &[x]))
        }
        Recurrence::Running(Running::Product) => product(&typed(state), &typed(inputs)),
        Recurrence::Running(Running::Affine) => affine(&typed(state), &typed(inputs)),
        Recurrence::Sections(sections) => {
            filtered(sections, &typed(state), &typed(inputs), coefficient)
        }
        Recurrence::Matrix { of, is_precise: true } => {
            multiplied_precisely(of, &typed(state), &typed(inputs), coefficient)
        }
        Recurrence::Matrix { of, .. } => multiplied(of, &typed(state), &typed(inputs), coefficient),
    }
}
