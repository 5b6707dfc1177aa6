//! Recursive filters.

use super::host::*;
use crate::jobs::poison_the_pool;
use crate::support::reference::{C64, assert_close};
use crate::support::*;
use cuguard::expr::{Array, Expr};
use cuguard::job::*;
use cuguard::signal::{Passband, butter};
use cuguard::*;
use fastrand::Rng;

/// The channels, or some of their last axes with some lengths of 1.
fn shared_or_own(rng: &mut Rng, channels: &[usize]) -> Vec<usize> {
    channels[rng.usize(..=channels.len())..]
        .iter()
        .map(|&len| if rng.u8(..4) == 0 { 1 } else { len })
        .collect()
}

/// The values for one channel, of an array that broadcasts to them all.
fn of_channel<'a>(
    values: &'a [C64],
    own: &[usize],
    channels: &[usize],
    mut channel: usize,
) -> &'a [C64] {
    let (mut first, mut step) = (0, values.len() / own.iter().product::<usize>());
    let len = step;
    for (&own, &all) in own.iter().rev().zip(channels.iter().rev()) {
        (first, step, channel) = (first + channel % all % own * step, step * own, channel / all);
    }
    &values[first..][..len]
}

/// `b` or `a` for each of some channels, whose first value outweighs the others, so that `a` is stable.
fn polynomials<C: Sample>(rng: &mut Rng, count: usize, len: usize) -> Vec<C64> {
    let mut all = noise::<C>(rng, &[count, len]);
    all.chunks_mut(len).for_each(|own| {
        own[0] = (own[1..].iter().map(|it| it.norm()).sum::<f64>() * 64.0 + 2.0).floor() / 64.0
            * C64::ONE
    });
    all
}

fn sections_case<T: Sample, C: Sample>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let (lines, count) =
        (random_lines(rng, effort(3000, 200_000)), [1, 2, 3, 4, 9][rng.usize(..5)]);
    check_sections::<T, C>(stream, rng, lines, count)
}

fn check_sections<T: Sample, C: Sample>(
    stream: &Stream,
    rng: &mut Rng,
    (axis, shape): (usize, Vec<usize>),
    count: usize,
) -> Outcome {
    let channels = [&shape[..axis], &shape[axis + 1..]].concat();
    let [of_sos, of_state] = [(); 2].map(|()| shared_or_own(rng, &channels));
    let sos = polynomials::<C>(rng, of_sos.iter().product::<usize>() * count * 2, 3);
    let (signal, state) =
        (noise::<T>(rng, &shape), noise::<T>(rng, &[of_state.iter().product(), count, 2]));
    let job = Job::new(move |x: Expr<T>, sos: Expr<C>, state: Expr<T>| {
        (x.sosfilt_from(axis, sos, state), x.sosfilt(axis, sos))
    });
    let given = (
        upload::<T>(stream, &signal, &shape)?,
        upload::<C>(stream, &sos, &[&of_sos[..], &[count, 6]].concat())?,
        upload::<T>(stream, &state, &[&of_state[..], &[count, 2]].concat())?,
    );
    poison_the_pool(stream)?;
    let ((output, end), from_rest) = job.call(stream, (&given.0, &given.1, &given.2))?;

    let (mut ends, own) = (Vec::new(), |at| of_channel(&sos, &of_sos, &channels, at));
    let expected = by_lines(&signal, (axis, &shape), |at, line| {
        ends.extend(of_channel(&state, &of_state, &channels, at));
        sosfilt(own(at), &line, &mut ends[at * 2 * count..])
    });
    let (tolerance, what) = (10.0 * T::EPSILON + 1e-13, (axis, &shape, count, &of_sos, &of_state));
    assert_eq!(end.shape(), [&channels[..], &[count, 2]].concat());
    assert_close(&download(stream, &output)?, &expected, tolerance, what);
    assert_close(&download(stream, &end)?, &ends, tolerance, what);
    let expected =
        by_lines(&signal, (axis, &shape), |at, line| sosfilt(own(at), &line, &mut [C64::ZERO; 18]));
    assert_close(&download(stream, &from_rest)?, &expected, tolerance, what);
    Ok(())
}

fn with_any_coefficients(real: [fn(&Stream, &mut Rng) -> Outcome; 6]) -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(3));
    real.iter().cycle().take(effort(18, 24)).try_for_each(|case| case(&stream, rng))
}

macro_rules! for_each_pair {
    ($case:ident) => {
        with_any_coefficients([
            $case::<f32, f32>,
            $case::<f32, f64>,
            $case::<f64, f64>,
            $case::<Complex<f32>, f64>,
            $case::<Complex<f32>, Complex<f32>>,
            $case::<C64, C64>,
        ])
    };
}

pub fn random_sections_agree_with_the_host() -> Outcome {
    let (stream, most_axes) = (Context::primary(0)?.new_stream()?, vec![2, 2, 2, 70, 2, 2, 2, 2]);
    check_sections::<C64, C64>(&stream, &mut Rng::with_seed(13), (3, most_axes), 3)?;
    // Lines end with a whole run, and one step short of a whole tile.
    let rng = &mut Rng::with_seed(16);
    check_sections::<f32, f64>(&stream, rng, (1, vec![3, 1023]), 2)?;
    check_sections::<Complex<f32>, Complex<f32>>(&stream, rng, (1, vec![3, 1024]), 3)?;
    for_each_pair!(sections_case)
}

/// Each channel has its own filter, which never forgets. The first shape gives a block of threads one channel, the
/// second ends in a whole run, and the third has so many samples that a channel's last run is cut into shorter ones.
pub fn long_channels_end_in_their_own_states() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(15));
    for [channels, len] in [[5, 4090], [5, 4096], [260, 65_500]] {
        let kinds = [0.3f64, 1.1, 2.0].map(|angle| {
            [angle, angle + 0.7].map(|angle| [1.0, 0.5, 0.25, 1.0, -2.0 * angle.cos(), 1.0])
        });
        let signal = noise::<f32>(rng, &[len]);
        let job = Job::new(move |x: Expr<f32>, kinds: Expr<f64>| {
            let sos = kinds.take(0, arange(channels), Boundary::Wrap);
            x.broadcast_to([channels, len]).sosfilt_from(1, sos, zeros::<f64>([2, 2])).1
        });
        let sos = Array::upload(&stream, kinds.as_flattened().as_flattened(), &[3, 2, 6])?;
        let ends = job.call(&stream, (&upload::<f32>(&stream, &signal, &[len])?, &sos))?;
        let end_of = |sos: [[f64; 6]; 2]| {
            let mut state = [C64::ZERO; 4];
            sosfilt(&widened(&sos), &signal, &mut state);
            state
        };
        let expected = kinds.map(end_of).as_flattened().repeat(channels);
        assert_close(&download(&stream, &ends)?, &expected[..4 * channels], 1e-10, len);
    }
    Ok(())
}

fn polynomials_case<T: Sample, C: Sample>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let (axis, shape) = random_lines(rng, effort(1500, 100_000));
    let (taps, poles) = ([1, 2, 5, 13, 70][rng.usize(..5)], [1, 2, 4, 11][rng.usize(..4)]);
    check_polynomials::<T, C>(stream, rng, (axis, &shape), [taps, poles])
}

fn check_polynomials<T: Sample, C: Sample>(
    stream: &Stream,
    rng: &mut Rng,
    (axis, shape): (usize, &[usize]),
    [taps, poles]: [usize; 2],
) -> Outcome {
    let (channels, order) = ([&shape[..axis], &shape[axis + 1..]].concat(), taps.max(poles) - 1);
    let [of_b, of_a] = [(); 2].map(|()| shared_or_own(rng, &channels));
    let (b, a) = (
        noise::<C>(rng, &[of_b.iter().product(), taps]),
        polynomials::<C>(rng, of_a.iter().product(), poles),
    );
    let (signal, mut state) =
        (noise::<T>(rng, shape), noise::<T>(rng, &[channels.iter().product(), order]));
    let job = Job::new(move |x: Expr<T>, b: Expr<C>, a: Expr<C>, state: Expr<T>| {
        x.lfilter_from(axis, b, a, state)
    });
    let (x, start) = (
        upload::<T>(stream, &signal, shape)?,
        upload::<T>(stream, &state, &[&channels[..], &[order]].concat())?,
    );
    let given = [
        upload::<C>(stream, &b, &[&of_b[..], &[taps]].concat())?,
        upload::<C>(stream, &a, &[&of_a[..], &[poles]].concat())?,
    ];
    poison_the_pool(stream)?;
    let (output, end) = job.call(stream, (&x, &given[0], &given[1], &start))?;
    let expected = by_lines(&signal, (axis, shape), |at, line| {
        let own = [of_channel(&b, &of_b, &channels, at), of_channel(&a, &of_a, &channels, at)];
        lfilter_rounded(own, &line, &mut state[at * order..][..order], |it| it)
    });
    let (tolerance, what) = (20.0 * T::EPSILON + 1e-13, (axis, shape, taps, poles, &of_b, &of_a));
    assert_close(&download(stream, &output)?, &expected, tolerance, what);
    assert_close(&download(stream, &end)?, &state, tolerance, what);
    Ok(())
}

pub fn random_polynomials_agree_with_the_host() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(4));
    check_polynomials::<f32, f64>(&stream, rng, (0, &[200]), [65, 65])?;
    check_polynomials::<f32, f64>(&stream, rng, (0, &[512]), [5, 4])?;
    for_each_pair!(polynomials_case)
}

/// It finds the states at rest by running the filter for long.
fn both_ways(sos: &[C64], line: &[C64], margin: usize) -> Vec<C64> {
    let pass = |line: Vec<C64>| {
        let mut state = [C64::ZERO; 16];
        sosfilt(sos, &[line[0]; 3000], &mut state);
        Vec::from_iter(sosfilt(sos, &line, &mut state).into_iter().rev())
    };
    let last = line.len() - 1;
    let before = (1..=margin).rev().map(|at| 2.0 * line[0] - line[at]);
    let after = (1..=margin).map(|at| 2.0 * line[last] - line[last - at]);
    pass(pass(before.chain(line.iter().copied()).chain(after).collect()))[margin..][..line.len()]
        .into()
}

fn both_ways_case<T: Sample>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let ((axis, shape), order) = (random_lines(rng, effort(2000, 100_000)), rng.usize(1..7));
    let (sos, signal) = (
        butter(order, [Passband::Below(0.2), Passband::Above(0.1)][rng.usize(..2)], 2.0)?,
        noise::<T>(rng, &shape),
    );
    let (on_host, margin) = (widened(&sos), (3 * (order + 1)).min(shape[axis] - 1));
    let output = Job::new(move |x: Expr<T>| x.sosfiltfilt(axis, sections_of(&sos)))
        .call(stream, &upload::<T>(stream, &signal, &shape)?)?;
    let expected = by_lines(&signal, (axis, &shape), |_, line| both_ways(&on_host, &line, margin));
    // A high-pass filter may leave nothing to compare an error with.
    let [output, expected] =
        [download(stream, &output)?, expected].map(|it| [it, signal.clone()].concat());
    assert_close(&output, &expected, 10.0 * T::EPSILON + 1e-13, (axis, &shape, order));
    Ok(())
}

pub fn filtering_both_ways_agrees_with_the_host() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(5));
    for _ in 0..effort(2, 3) {
        for_each_sample!(both_ways_case(&stream, rng));
    }
    let sos = butter(5, Passband::Below(0.3), 2.0)?;
    let mut state = [C64::ZERO; 6];
    sosfilt(&widened(&sos), &[C64::ONE; 3000], &mut state);
    let resting = Job::new(move || sections_of(&sos).sosfilt_zi()).call(&stream, ())?;
    assert_close(&download(&stream, &resting)?, &state, 1e-14, "at rest");
    Ok(())
}

/// A filter's output with each state kept as a sum of two numbers, which has twice the digits.
fn exactly(sos: &[[f64; 6]], signal: &[C64]) -> Vec<C64> {
    let add = |[high, low]: [f64; 2], factor: f64, [x, rest]: [f64; 2]| {
        let (product, sum) = (factor * x, high + factor * x);
        let lost = (high - (sum - (sum - high)))
            + (product - (sum - high))
            + factor.mul_add(x, -product)
            + factor * rest
            + low;
        [sum + lost, lost - (sum + lost - sum)]
    };
    let mut states = vec![[[0.0; 2]; 2]; sos.len()];
    let step = |x: &C64| {
        let section = |x, (&[b0, b1, b2, _, a1, a2], state): (&[f64; 6], &mut [[f64; 2]; 2])| {
            let y = add(state[0], b0, x);
            *state = [add(add(state[1], b1, x), -a1, y), add(add([0.0; 2], b2, x), -a2, y)];
            y
        };
        C64::from(sos.iter().zip(&mut states).fold([x.re, 0.0], section)[0])
    };
    signal.iter().map(step).collect()
}

pub fn hard_filters_are_as_accurate_as_a_plain_loop() -> Outcome {
    let (stream, len) = (Context::primary(0)?.new_stream()?, effort(40_000, 1 << 22));
    let signal = Vec::from_iter(
        noise::<f64>(&mut Rng::with_seed(6), &[len]).into_iter().map(|it| (it + 0.5) / 3.0),
    );
    let on_the_circle = [
        [1.0, 0.0, 0.0, 1.0, -1.0, 0.0],
        [1.0, 0.0, 0.0, 1.0, -2.0 * 0.01f64.cos(), 1.0],
        [1.0, 0.0, 0.0, 1.0, -2.0, 1.0],
    ];
    let slow = [Passband::Below(0.0005), Passband::Above(0.0005), Passband::Between(0.0005, 0.001)]
        .map(|it| butter(4, it, 2.0).unwrap());
    let job = Job::new(|x: Expr<f64>, sos: Expr<f64>| {
        (x.cast::<f32>().sosfilt(0, sos), x.sosfilt(0, sos))
    });
    for sos in slow.into_iter().chain(on_the_circle.map(|it| vec![it])) {
        let (single, double) = job.call(
            &stream,
            (
                &upload::<f64>(&stream, &signal, &[len])?,
                &Array::upload(&stream, sos.as_flattened(), &[sos.len(), 6])?,
            ),
        )?;
        let exact = exactly(&sos, &signal);
        let error = |values: Vec<C64>| {
            values.iter().zip(&exact).map(|(a, b)| (a - b).norm_sqr()).sum::<f64>().sqrt()
        };
        let plain =
            |round| error(sosfilt_rounded(&widened(&sos), &signal, &mut [C64::ZERO; 8], round));
        let [single, double] =
            [download(&stream, &single)?, download(&stream, &double)?].map(error);
        assert!(single <= plain(|it| C64::from(it.re as f32 as f64)), "{sos:?}");
        // Two runs that round as often differ by chance.
        assert!(
            double <= 4.0 * plain(|it| it),
            "{sos:?}: {double:.1e} against {:.1e}",
            plain(|it| it)
        );
    }
    Ok(())
}

pub fn narrow_filters_of_a_high_order_stay_stable() -> Outcome {
    let (stream, len) = (Context::primary(0)?.new_stream()?, effort(20_000, 5_000_000));
    let signal = noise::<f32>(&mut Rng::with_seed(14), &[len]);
    let job = Job::new(|x: Expr<f32>, b: Expr<f64>, a: Expr<f64>| {
        (x.lfilter(0, b, a), x.cast::<f64>().lfilter(0, b, a))
    });
    for (order, cutoff) in [(4, 0.002), (6, 0.02), (8, 0.05), (16, 0.2), (20, 0.3)] {
        let sections = butter(order, Passband::Below(cutoff), 2.0)?;
        let times = |all: Vec<f64>, own: &[f64]| {
            let at = |at: usize| {
                (0..3).filter_map(|lag| Some(own[lag] * all.get(at.checked_sub(lag)?)?)).sum()
            };
            (0..all.len() + 2).map(at).collect()
        };
        let [b, a] =
            [0, 3].map(|first| sections.iter().map(|it| &it[first..]).fold(vec![1.0], times));
        let (single, double) = job.call(
            &stream,
            (&upload::<f32>(&stream, &signal, &[len])?, &stream.upload(&b)?, &stream.upload(&a)?),
        )?;
        let [b, a] = [b, a].map(|it| Vec::from_iter(it.iter().map(C64::from)));
        let expected = lfilter_rounded([&b, &a], &signal, &mut vec![C64::ZERO; order], |it| it);
        // The plain loop is itself off by up to 5e-8.
        for output in [download(&stream, &single)?, download(&stream, &double)?] {
            assert_close(&output, &expected, 3e-7, (order, cutoff));
        }
    }
    Ok(())
}

pub fn a_nan_reaches_only_later_outputs() -> Outcome {
    let (stream, sos) = (Context::primary(0)?.new_stream()?, butter(4, Passband::Below(0.1), 2.0)?);
    let job = Job::new(move |x: Expr<f32>| {
        (
            x.sosfilt(1, sections_of(&sos)),
            x.cast::<f64>().sosfilt(1, sections_of(&sos)).cast::<f32>(),
        )
    });
    for place in [0, 31, 32, 2047, 4999] {
        let mut values = vec![1.0f32; 3 * 5000];
        values[5000 + place] = f32::NAN;
        let (single, double) = job.call(&stream, &Array::upload(&stream, &values, &[3, 5000])?)?;
        for output in [stream.download(&single)?, stream.download(&double)?] {
            assert!(
                output
                    .iter()
                    .enumerate()
                    .all(|(at, it)| it.is_nan() == (5000 + place..10_000).contains(&at)),
                "{place}"
            );
        }
    }
    Ok(())
}

pub fn an_unstable_filter_grows_from_where_its_input_starts() -> Outcome {
    let (stream, sos) = (Context::primary(0)?.new_stream()?, [[1.0, 0.0, 0.0, 1.0, -2.9, 2.25]]);
    let mut signal = vec![C64::ZERO; 70_000];
    signal[66_000] = C64::ONE;
    let output = Job::new(move |x: Expr<f64>| x.sosfilt(0, sections_of(&sos)))
        .call(&stream, &upload::<f64>(&stream, &signal, &[70_000])?)?;
    let (output, expected) =
        (stream.download(&output)?, sosfilt(&widened(&sos), &signal, &mut [C64::ZERO; 2]));
    assert!(output[..66_000].iter().all(|it| *it == 0.0));
    // It grows by half with each sample, and overflows after about 1750.
    assert!((0..1700).all(|at| (output[66_000 + at] - expected[66_000 + at].re).abs()
        < 1e-10 * 1.5f64.powi(at as i32)));
    assert!(output[67_800..].iter().all(|it| !it.is_finite()));
    Ok(())
}
