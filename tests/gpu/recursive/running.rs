//! Running sums, products and extremes.

use super::host::*;
use crate::jobs::poison_the_pool;
use crate::support::reference::{C64, assert_close};
use crate::support::*;
use cuguard::expr::{Array, Expr, InPlace};
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;

fn accumulated<T: Copy>(values: &[T], combine: impl Fn(T, T) -> T) -> Vec<T> {
    values
        .iter()
        .scan(None, |all, &it| Some(*all.insert(all.map_or(it, |all| combine(all, it)))))
        .collect()
}

fn one_case<T: Sample>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let (axis, shape) = random_lines(rng, effort(5000, 300_000));
    let values = noise::<T>(rng, &shape);
    let given = upload::<T>(stream, &values, &shape)?;
    let job = Job::new(move |x: Expr<T>| {
        let factors = x * (1.0 / 1024.0) + 1.0;
        (
            x.cumsum(axis),
            (factors, factors.cumprod(axis)),
            (x.re().cummin(axis), x.re().cummax(axis)),
        )
    });
    poison_the_pool(stream)?;
    // A view that goes backwards has the same lines in another order.
    let (sums, (factors, products), (least, most)) = job.call(stream, given.view().flip(..)?)?;
    let values = Vec::from_iter(values.into_iter().rev());
    let on_host = |values: &[C64], combine: fn(C64, C64) -> C64| {
        by_lines(values, (axis, &shape), |_, line| accumulated(&line, combine))
    };
    let (tolerance, what) = (T::EPSILON + 1e-13, (axis, &shape));
    assert_close(&download(stream, &sums)?, &on_host(&values, |a, b| a + b), tolerance, what);
    assert_close(
        &download(stream, &products)?,
        &on_host(&download(stream, &factors)?, |a, b| a * b),
        10.0 * tolerance,
        what,
    );
    let reals = Vec::from_iter(values.iter().map(|it| C64::from(it.re)));
    let [least, most] = [least, most]
        .map(|it| stream.download(&it).unwrap().into_iter().map(|it| C64::new(it.into(), 0.0)));
    assert!(
        least.eq(on_host(&reals, |a, b| a.re.min(b.re).into()))
            && most.eq(on_host(&reals, |a, b| a.re.max(b.re).into())),
        "{what:?}"
    );
    Ok(())
}

pub fn random_running_values_agree_with_the_host() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(1));
    for _ in 0..effort(4, 8) {
        for_each_sample!(one_case(&stream, rng));
    }
    // So many lines are one run each. A warp shares one of the longer ones, over three tiles.
    for shape @ [_, len] in [[1 << 16, 67], [1 << 11, 2100]] {
        let values = noise::<f32>(rng, &shape);
        let sums = Job::new(|x: Expr<f32>| x.cumsum(-1))
            .call(&stream, &upload::<f32>(&stream, &values, &shape)?)?;
        let expected =
            Vec::from_iter(values.chunks(len).flat_map(|line| accumulated(line, |a, b| a + b)));
        assert_close(&download(&stream, &sums)?, &expected, 6e-8, shape);
    }
    Ok(())
}

pub fn integers_and_bools_run_exactly() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(2));
    let values = Vec::from_iter((0..5000).map(|at| (rng.i8(..) >> (7 - at / 700)) | 1));
    let job = Job::new(|x: Expr<i8>| {
        (
            x.cumsum(0),
            x.cumprod(0),
            x.cummin(0),
            x.gt(100).cummax(0),
            x.cast::<u8>().cumsum(0),
            x.gt(0).cumsum(0),
        )
    });
    let (sums, products, least, any, unsigned, counts) =
        job.call(&stream, &stream.upload(&values)?)?;
    let mapped = |change: fn(i8) -> i64| Vec::from_iter(values.iter().copied().map(change));
    assert_eq!(stream.download(&sums)?, accumulated(&mapped(i64::from), i64::wrapping_add));
    assert_eq!(stream.download(&products)?, accumulated(&mapped(i64::from), i64::wrapping_mul));
    assert_eq!(stream.download(&least)?, accumulated(&values, i8::min));
    assert!(
        stream
            .download(&any)?
            .into_iter()
            .map(i64::from)
            .eq(accumulated(&mapped(|it| (it > 100).into()), i64::max))
    );
    assert_eq!(
        stream.download(&unsigned)?[4999] as i64,
        mapped(|it| (it as u8).into()).iter().sum::<i64>()
    );
    assert_eq!(
        stream.download(&counts)?,
        accumulated(&mapped(|it| (it > 0).into()), i64::wrapping_add)
    );
    let none = job.call(&stream, &Array::<i8>::upload(&stream, &[], &[0, 3])?)?;
    assert_eq!((none.0.shape(), none.2.shape()), (&[0, 3][..], &[0, 3][..]));
    Ok(())
}

pub fn running_values_keep_their_range_and_their_nans() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let products = |values: &[f64]| {
        stream.download(
            &Job::new(|x: Expr<f64>| x.cumprod(0)).call(&stream, &stream.upload(values)?)?,
        )
    };
    assert_eq!(products(&[&[0.0][..], &[1e30; 3000]].concat())?, [0.0; 3001]);
    let powers = products(&[[0.5; 3000], [2.0; 3000], [2.0; 3000]].concat())?;
    assert_eq!(
        [1000, 2999, 5999, 6999, 8999].map(|at| powers[at]),
        [0.5f64.powi(1001), 0.0, 1.0, 2f64.powi(1000), f64::INFINITY]
    );

    let mut values = [1.0f32; 3000];
    values[1234] = f32::NAN;
    let all =
        Job::new(|x: Expr<f32>| stack(0, &[x.cumsum(0), x.cumprod(0), x.cummin(0), x.cummax(0)]));
    for line in stream.download(&all.call(&stream, &stream.upload(&values)?)?)?.chunks(3000) {
        assert!(line.iter().enumerate().all(|(at, it)| it.is_nan() == (at >= 1234)));
    }
    Ok(())
}

pub fn a_long_sum_has_the_same_bits_each_time() -> Outcome {
    let (stream, len) = (Context::primary(0)?.new_stream()?, effort(100_003, 20_000_003));
    let job = Job::new(move |seed: Expr<u64>| normal::<f64>(seed, len).cumsum(0));
    let first = stream.download(&job.call(&stream, 1)?)?;
    for _ in 0..3 {
        assert!(stream.download(&job.call(&stream, 1)?)? == first);
    }
    let terms = stream
        .download(&Job::new(move |seed: Expr<u64>| normal::<f64>(seed, len)).call(&stream, 1)?)?;
    assert!(accumulated(&terms, |a, b| a + b).iter().zip(first).all(|(a, b)| (a - b).abs() < 1e-8));
    Ok(())
}

pub fn scans_join_their_neighbours_and_serve_in_loops() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let phases = Job::new(|x: Expr<i16>, gain: Expr<f32>| {
        Expr::cis((x.cast::<f32>() * 0.25).cumsum(1)) * gain
    });
    let explained = phases.plan(stream.context(), &[&[3, 50], &[50]])?.explain();
    assert_eq!(explained.lines().count(), 1, "{explained}");
    let gains = Vec::from_iter((0..50u8).map(f32::from));
    let given = Array::upload(&stream, &[1i16; 150], &[3, 50])?;
    let expected = Vec::from_iter(
        (0..150).map(|at| C64::from_polar(f64::from(at % 50), 0.25 * f64::from(at % 50 + 1))),
    );
    assert_close(
        &download(&stream, &phases.call(&stream, (&given, &stream.upload(&gains)?))?)?,
        &expected,
        2e-7,
        "phases",
    );

    // Each round reads the whole of what it replaces, from the other end.
    let job = Job::new(|x: Expr<i64>| repeat(3, x, |x| x.flip(0).cumsum(0) - x));
    let (mut values, mut expected) = (stream.upload(&[1i64; 700])?, vec![1i64; 700]);
    let plan = job.plan(stream.context(), &[&[700]])?;
    let graph = stream.context().record(|recorder| plan.run(recorder, InPlace(0), &mut values))?;
    graph.replay(&stream)?;
    for _ in 0..3 {
        let sums = accumulated(&Vec::from_iter(expected.iter().rev().copied()), i64::wrapping_add);
        expected = sums.iter().zip(expected).map(|(sum, own)| sum - own).collect();
    }
    assert_eq!(stream.download(&values)?, expected);
    Ok(())
}
