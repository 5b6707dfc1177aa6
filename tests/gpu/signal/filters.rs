//! Filters and resamplers, whole and in chunks.

use super::{Signal, each_kind, one_of, sweep};
use crate::support::reference::{self, C64, assert_close, filtered};
use crate::support::*;
use cuguard::fft::Real;
use cuguard::signal::*;
use cuguard::*;
use fastrand::Rng;
use std::f64::consts::PI;
use std::ops::Range;

type R32 = Real<f32>;

/// These samples of each of the rows, which have `len`.
fn columns(rows: &[C64], len: usize, samples: Range<usize>) -> Vec<C64> {
    rows.chunks(len).flat_map(|row| &row[samples.clone()]).copied().collect()
}

fn check_filter<K: Signal>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let (channels, count) = (rng.usize(1..4), one_of(rng, &[1, 2, 9, 24, 25, 129, 700]));
    let (rows, len) = (if rng.bool() { channels } else { 1 }, 7000);
    let ([taps, others], signal) =
        ([(); 2].map(|()| K::random(rng, rows * count)), K::random(rng, channels * len));
    let first = stream.download(&K::upload(stream, &others)?)?;
    let build = if rows == 1 { Fir::<K>::new } else { Fir::<K>::per_channel };
    let mut fir = build(stream.context(), channels, &first)?;
    let answer = |taps: &[C64]| {
        let rows = signal.chunks(len).zip(taps.chunks(count).cycle());
        Vec::from_iter(rows.flat_map(|(row, taps)| filtered(row, taps, [1, 1], 0, len)))
    };
    let mut output = K::spoiled(stream, signal.len())?;
    fir.process(stream, &K::upload(stream, &signal)?, &mut output)?;
    K::check(stream, &output, &answer(&others), &fir)?;

    fir.reset(stream)?;
    fir.set_taps(stream, &K::upload(stream, &taps)?)?;
    let (expected, mut start, mut both) = (answer(&taps), 0, [Vec::new(), Vec::new()]);
    while start < len {
        let samples = start..(start + one_of(rng, &[0, 1, 5, 100, 1000, 2500])).min(len);
        let mut output = K::spoiled::<K::Signal>(stream, channels * samples.len())?;
        fir.process(
            stream,
            &K::upload(stream, &columns(&signal, len, samples.clone()))?,
            &mut output,
        )?;
        both[0].extend(reference::download::<K::Scalar, _>(stream, &output)?);
        both[1].extend(columns(&expected, len, samples.clone()));
        start = samples.end;
    }
    assert_close(&both[0], &both[1], K::TOLERANCE, fir);
    Ok(())
}

pub fn filters_take_chunks_of_any_size() -> Outcome {
    sweep(28, each_kind!(check_filter))
}

/// What `scipy.signal.resample_poly` designs.
fn designed(factor: usize) -> Vec<f64> {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let window = Window::Kaiser(5.0).symmetric(20 * factor + 1).into_iter().enumerate();
    let taps = Vec::from_iter(
        window
            .map(|(at, weight)| weight * sinc((at as f64 - (10 * factor) as f64) / factor as f64)),
    );
    let sum: f64 = taps.iter().sum();
    taps.iter().map(|tap| tap / sum).collect()
}

fn check_resampler<K: Signal>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let ratio = one_of(
        rng,
        &[[160, 147], [1, 3], [2, 1], [3, 7], [1, 1], [441, 320], [1, 40], [1031, 900]],
    );
    let shape = [rng.usize(1..4), one_of(rng, &[1, 13, 700, 20_000])];
    check_ratio::<K>(stream, rng, ratio, shape, 4 * ratio[0] + 9)
}

/// Their outputs take a part of a warp, a warp, a part of a block, a block, and two blocks.
fn check_long_filter<K: Signal>(stream: &Stream, rng: &mut Rng) -> Outcome {
    for ratio @ [up, down] in [[1031, 4000], [1, 48], [3, 310], [1, 1700], [2, 13_201]] {
        let shape = [rng.usize(1..3), rng.usize(1..=4 * down)];
        check_ratio::<K>(stream, rng, ratio, shape, 20 * down + up)?;
    }
    Ok(())
}

/// A third of the time, the filter is random and has fewer taps than `most_taps`.
fn check_ratio<K: Signal>(
    stream: &Stream,
    rng: &mut Rng,
    ratio @ [up, down]: [usize; 2],
    [channels, len]: [usize; 2],
    most_taps: usize,
) -> Outcome {
    let (mut builder, mut taps) =
        (Resampler::<K>::builder(channels, 6 * up, 6 * down), designed(up.max(down)));
    if up == down {
        taps = vec![1.0];
    } else if rng.u8(..3) == 0 {
        taps = Vec::from_iter((0..rng.usize(1..most_taps)).map(|_| rng.f64()));
        builder = builder.taps(&taps);
    }
    let (mut resampler, signal) =
        (builder.build(stream.context())?, K::random(rng, channels * len));
    let (count, delay, middle) =
        ((len * up).div_ceil(down), resampler.delay(), (taps.len() - 1) / 2);
    assert_eq!((resampler.output_samples(len), resampler.period()), (count, down));
    let taps = Vec::from_iter(taps.iter().map(|tap| C64::from(tap * up as f64)));
    let shift = middle as isize - (delay * down) as isize;
    let late = Vec::from_iter(
        signal.chunks(len).flat_map(|row| filtered(row, &taps, ratio, shift, delay + count)),
    );

    // The second time shows that `finish` has started afresh.
    for _ in 0..2 {
        let (mut start, mut both) = (0, [Vec::new(), Vec::new()]);
        loop {
            let end = start + down * one_of(rng, &[0, 1, 4, 900]);
            let outputs =
                start / down * up..if end < len { end / down * up } else { delay + count };
            let chunk = K::upload(stream, &columns(&signal, len, start..end.min(len)))?;
            let mut output = K::spoiled::<K::Signal>(stream, channels * outputs.len())?;
            if end < len {
                resampler.process(stream, &chunk, &mut output)
            } else {
                resampler.finish(stream, &chunk, &mut output)
            }?;
            both[0].extend(reference::download::<K::Scalar, _>(stream, &output)?);
            both[1].extend(columns(&late, delay + count, outputs));
            start = end;
            if end >= len {
                break;
            }
        }
        assert_close(&both[0], &both[1], K::TOLERANCE, (&resampler, len));
    }
    resampler.process(
        stream,
        &K::upload(stream, &K::random(rng, channels * down))?,
        &mut stream.zeros(channels * up)?,
    )?;
    let mut whole = K::spoiled(stream, channels * count)?;
    resampler.resample(stream, &K::upload(stream, &signal)?, &mut whole)?;
    K::check(stream, &whole, &columns(&late, delay + count, delay..delay + count), (resampler, len))
}

pub fn resamplers_follow_their_definition() -> Outcome {
    sweep(40, each_kind!(check_resampler))
}

pub fn long_filters_follow_their_definition() -> Outcome {
    sweep(effort(4, 24), each_kind!(check_long_filter))
}

/// Each signal is longer than its filter, whose taps all count as much, and is replayed from a graph when whole.
pub fn chunks_of_long_filters_have_the_bits_of_the_whole() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(2));
    for (down, count) in [(70, 301), (999, 4000), (50_001, 140_000)] {
        let [taps, signal] = [count, 6 * down].map(|len| R32::random(&mut rng, len));
        let builder = Resampler::<R32>::builder(1, 1, down);
        let mut resampler =
            builder.taps(&Vec::from_iter(taps.iter().map(|tap| tap.re))).build(stream.context())?;
        let (samples, delay) = (R32::upload(&stream, &signal)?, resampler.delay());
        let (mut whole, mut joined) = (stream.zeros(6)?, stream.zeros(6 + delay)?);
        let graph =
            stream.context().record(|stream| resampler.resample(stream, &samples, &mut whole))?;
        graph.replay(&stream)?;
        let expected = filtered(&signal, &taps, [1, down], (count as isize - 1) / 2, 6);
        R32::check(&stream, &whole, &expected, down)?;
        for outputs in [0..1, 1..4] {
            let chunk = samples.slice(outputs.start * down..outputs.end * down)?;
            resampler.process(&stream, chunk, joined.slice_mut(outputs)?)?;
        }
        resampler.finish(&stream, samples.slice(4 * down..)?, joined.slice_mut(4..)?)?;
        assert_eq!(stream.download(&joined)?[delay..], stream.download(&whole)?, "by 1/{down}");
    }
    Ok(())
}

pub fn a_long_filters_padding_spreads_nothing() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let tripling = Resampler::<R32>::builder(1, 3, 1).taps(&[1.0; 901]).build(stream.context())?;
    let (mut samples, mut output) = ([1.0; 400], stream.zeros(1200)?);
    samples[200] = f32::NAN;
    tripling.resample(&stream, &stream.upload(&samples)?, &mut output)?;
    let output = stream.download(&output)?;
    assert!((0..1200).filter(|&at| output[at].is_nan()).eq(150..1051));
    Ok(())
}

pub fn a_sample_reaches_only_its_own_outputs() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let halving =
        Resampler::<Real<f32>>::builder(1, 1, 2).taps(&[1.0; 3]).build(stream.context())?;
    let mut samples = vec![1.0; 30_003];
    samples[5003] = f32::NAN;
    let (samples, mut output) = (stream.upload(&samples)?, stream.zeros(15_000)?);
    for (start, spoiled) in [2501..2503, 2501..2502, 2500..2502, 2500..2501].into_iter().enumerate()
    {
        halving.resample(&stream, samples.slice(start..start + 30_000)?, &mut output)?;
        let output = stream.download(&output)?;
        assert!((1..15_000).filter(|&at| output[at] != 3.0).eq(spoiled), "from {start}");
    }
    Ok(())
}

/// Replays and plain calls take turns, on streams that take turns.
pub fn replays_carry_a_signal_on() -> Outcome {
    const CHUNK: usize = 300;
    let (rig, mut rng) = (Rig::primary()?, Rng::with_seed(1));
    let streams @ [stream, _] = &rig.streams();
    for count in [5, 400] {
        let (taps, signal) = (R32::random(&mut rng, count), R32::random(&mut rng, 5 * CHUNK));
        let mut fir =
            Fir::<R32>::new(&rig.context, 1, &Vec::from_iter(taps.iter().map(|it| it.re as f32)))?;
        let mut resampler = Resampler::<R32>::builder(1, 2, 3).build(&rig.context)?;
        let [mut chunk, mut between, mut output] =
            [CHUNK, CHUNK, 200].map(|len| stream.zeros(len).unwrap());
        let mut step =
            |stream: &Stream, chunk: &DeviceBuffer<f32>, output: &mut DeviceBuffer<f32>| {
                fir.process(stream, chunk, &mut between)?;
                resampler.process(stream, &between, output)
            };
        let (graph, mut actual) =
            (rig.context.record(|stream| step(stream, &chunk, &mut output))?, stream.zeros(1000)?);
        let whole = R32::upload(stream, &signal)?;
        for (turn, stream) in streams.iter().cycle().take(5).enumerate() {
            rig.hold_for(stream, 5000)?;
            stream.copy(whole.slice(turn * CHUNK..)?.slice(..CHUNK)?, &mut chunk)?;
            if turn == 2 { step(stream, &chunk, &mut output) } else { graph.replay(stream) }?;
            stream.copy(&output, actual.slice_mut(200 * turn..200 * (turn + 1))?)?;
        }
        let (smooth, shift) = (
            filtered(&signal, &taps, [1, 1], 0, signal.len()),
            30 - 3 * resampler.delay() as isize,
        );
        let taps = Vec::from_iter(designed(3).iter().map(|tap| C64::from(2.0 * tap)));
        R32::check(stream, &actual, &filtered(&smooth, &taps, [2, 3], shift, 1000), count)?;
    }
    Ok(())
}

pub fn bad_chunks_change_nothing() -> Outcome {
    let (stream, elsewhere) =
        (Context::primary(0)?.new_stream()?, Context::create(0)?.new_stream()?);
    let context = stream.context();
    invalid(Fir::<R32>::new(context, 0, &[1.0]), &["no channels"]);
    invalid(Fir::<R32>::new(context, 1, &[]), &["0 taps"]);
    invalid(Fir::<R32>::per_channel(context, 2, &[1.0; 3]), &["3 taps", "2 channels"]);
    let builder = Resampler::<R32>::builder;
    invalid(builder(1, 0, 2).build(context), &["a rate is 0"]);
    invalid(builder(1, 1 << 21, 3).build(context), &["2097152/3", "2^20"]);
    invalid(builder(1, 1, 2).taps(&[f64::INFINITY]).build(context), &["value 0 of the filter"]);
    let (mut resampler, four) =
        (builder(2, 1, 3).build(context)?, stream.upload(&[1.0, 2.0, 3.0, 4.0])?);
    invalid(resampler.process(&stream, &four, &mut stream.zeros(4)?), &["output has 4", "[2, 1]"]);
    invalid(resampler.finish(&stream, &four, &mut stream.zeros(2)?), &["output has 2", "[2, 11]"]);

    let (mut delay, mut output) = (Fir::<R32>::new(context, 2, &[0.0, 1.0])?, stream.zeros(4)?);
    delay.process(&stream, &four, &mut output)?;
    invalid(
        delay.process(&stream, four.slice(..3)?, output.slice_mut(..3)?),
        &["3 elements", "2 channels"],
    );
    invalid(delay.process(&stream, &stream.zeros(4)?, output.slice_mut(..2)?), &["output has 2"]);
    invalid(delay.set_taps(&stream, &four), &["4", "2"]);
    crossed(
        delay.process(&stream, &stream.zeros(4)?, &mut elsewhere.zeros(4)?),
        context,
        elsewhere.context(),
    );
    delay.process(&stream, &four, &mut output)?;
    assert_eq!(stream.download(&output)?, [2.0, 1.0, 4.0, 3.0]);
    Ok(())
}
