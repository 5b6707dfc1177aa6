//! Signals that come in chunks of any size.

use super::host::*;
use crate::jobs::poison_the_pool;
use crate::support::reference::{C64, assert_close};
use crate::support::*;
use cuguard::expr::{Array, Expr};
use cuguard::fft::Real;
use cuguard::job::Job;
use cuguard::signal::*;
use cuguard::*;
use fastrand::Rng;
use std::f64::consts::TAU;

const CHANNELS: usize = 2;

/// Gives `process` some chunks of each channel, which are multiples of `unit`, and says which is the last. Returns its
/// outputs joined.
fn in_chunks<T: Sample, O: Sample>(
    stream: &Stream,
    rng: &mut Rng,
    (signal, unit): (&[C64], usize),
    mut process: impl FnMut(&Array<T>, usize, bool) -> Result<Array<O>>,
) -> Result<Vec<C64>> {
    let (len, mut first, mut joined) =
        (signal.len() / CHANNELS / unit, 0, vec![Vec::<C64>::new(); CHANNELS]);
    loop {
        let count =
            [0, 1, rng.usize(..12), rng.usize(..=len / 2 + 1)][rng.usize(..4)].min(len - first);
        let rows = Vec::from_iter(
            (0..CHANNELS)
                .flat_map(|it| &signal[(it * len + first) * unit..][..count * unit])
                .copied(),
        );
        first += count;
        let is_last = first == len && rng.bool();
        poison_the_pool(stream)?;
        let output =
            download(stream, &process(&upload(stream, &rows, &[rows.len()])?, count, is_last)?)?;
        let each = output.len() / CHANNELS;
        joined
            .iter_mut()
            .enumerate()
            .for_each(|(at, row)| row.extend(&output[at * each..][..each]));
        if is_last {
            return Ok(joined.concat());
        }
    }
}

/// An output that is NaN until it is written.
fn unwritten<O: Sample>(stream: &Stream, each: usize) -> Result<Array<O>> {
    upload(stream, &vec![C64::new(f64::NAN, f64::NAN); CHANNELS * each], &[CHANNELS * each])
}

macro_rules! for_each_kind {
    ($test:ident, $seed:expr, $rounds:expr) => {{
        let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed($seed));
        for round in 0..$rounds {
            $test::<Real<f32>>(&stream, rng, round)?;
            $test::<Complex<f64>>(&stream, rng, round)?;
        }
        Ok(())
    }};
}

fn bank_case<K: SignalKind<Signal: Sample>>(stream: &Stream, rng: &mut Rng, round: usize) -> Outcome
where
    Complex<K::Scalar>: Sample,
{
    let (bands, len) = (rng.usize(1..20), rng.usize(1..300));
    let (hop, taps) = (
        [bands, bands.div_ceil(2), rng.usize(1..90)][round % 3],
        Vec::from_iter((0..rng.usize(1..70)).map(|_| rng.f64() - 0.5)),
    );
    let (builder, signal) = (
        Channelizer::<K>::builder(bands, &taps).hop(hop),
        noise::<K::Signal>(rng, &[CHANNELS, len]),
    );
    let of_frame = |line: &[C64], time: usize, band: usize| {
        let mixed =
            |time: usize| line[time] * C64::cis(-TAU * (band * time % bands) as f64 / bands as f64);
        taps.iter()
            .take(time + 1)
            .enumerate()
            .map(|(age, tap)| tap * mixed(time - age))
            .sum::<C64>()
    };
    let expected = by_lines(&signal, (1, &[CHANNELS, len]), |_, line| {
        (0..len.div_ceil(hop) * bands)
            .map(|at| of_frame(&line, at / bands * hop, at % bands))
            .collect()
    });
    let (mut bank, tolerance, what) = (
        builder.build(stream.context(), CHANNELS)?,
        30.0 * <K::Signal>::EPSILON,
        (bands, hop, taps.len(), len),
    );
    let whole = Job::new(move |x: Expr<K::Signal>| builder.apply(x))
        .call(stream, &upload::<K::Signal>(stream, &signal, &[CHANNELS, len])?)?;
    assert_eq!(whole.shape(), [CHANNELS, len.div_ceil(hop), bands]);
    assert_close(&download(stream, &whole)?, &expected, tolerance, what);
    for _ in 0..2 {
        let joined = in_chunks(stream, rng, (&signal, 1), |chunk, samples, _| {
            let mut output =
                unwritten::<Complex<K::Scalar>>(stream, bank.process_frames(samples) * bands)?;
            bank.process(stream, chunk, &mut output).map(|()| output)
        })?;
        assert_close(&joined, &expected, tolerance, what);
        bank.reset(stream)?;
    }
    Ok(())
}

pub fn channelizers_mix_filter_and_decimate() -> Outcome {
    for_each_kind!(bank_case, 9, 3)
}

/// The whole signal's transforms are checked against references in `signal`.
fn frames_case<K: SignalKind<Signal: Sample>>(
    stream: &Stream,
    rng: &mut Rng,
    round: usize,
) -> Outcome
where
    Complex<K::Scalar>: Sample,
{
    let (width, centering) =
        (rng.usize(2..30), [Centering::Reflect, Centering::Zero, Centering::None][round % 3]);
    let (hop, fft_len, len) = (
        rng.usize(1..=if centering == Centering::None { width } else { width / 2 }),
        width + rng.usize(..3) * usize::from(centering != Centering::None),
        rng.usize(40..300),
    );
    let builder = |len| {
        Stft::<K>::builder(&[CHANNELS, len], &Window::Hamming.periodic(width), hop)
            .fft_len(fft_len)
            .centering(centering)
    };
    let (context, signal) = (stream.context(), noise::<K::Signal>(rng, &[CHANNELS, len]));
    let (stft, istft, what) = (
        builder(len).build(context)?,
        builder(len).build_inverse(context)?,
        (width, fft_len, hop, len, centering),
    );
    let (mut spectra, mut restored) = (
        unwritten::<Complex<K::Scalar>>(stream, stft.output_len() / CHANNELS)?,
        unwritten::<K::Signal>(stream, len)?,
    );
    stft.forward(
        stream,
        &upload::<K::Signal>(stream, &signal, &[CHANNELS, len])?,
        spectra.as_mut_slice(),
    )?;
    istft.inverse(stream, &spectra, &mut restored)?;
    let (spectra, restored) = (download(stream, &spectra)?, download(stream, &restored)?);

    let (mut stft, mut istft) =
        (builder(0).build_chunked(context)?, builder(0).build_chunked_inverse(context)?);
    for _ in 0..2 {
        let joined = in_chunks(stream, rng, (&signal, 1), |chunk, samples, is_last| {
            let frames =
                if is_last { stft.finish_frames(samples) } else { stft.process_frames(samples) };
            let mut output = unwritten::<Complex<K::Scalar>>(stream, frames * stft.frequencies())?;
            if is_last {
                stft.finish(stream, chunk, &mut output)
            } else {
                stft.process(stream, chunk, &mut output)
            }
            .map(|()| output)
        })?;
        assert_close(&joined, &spectra, 20.0 * <K::Signal>::EPSILON, what);
        let mut left = len;
        let joined =
            in_chunks(stream, rng, (&spectra, stft.frequencies()), |chunk, frames, is_last| {
                let samples = if is_last { left } else { istft.process_samples(frames) };
                let mut output = unwritten::<K::Signal>(stream, samples)?;
                left -= samples;
                if is_last {
                    istft.finish(stream, chunk, &mut output)
                } else {
                    istft.process(stream, chunk, &mut output)
                }
                .map(|()| output)
            })?;
        assert_close(&joined, &restored, 100.0 * <K::Signal>::EPSILON, what);
    }
    Ok(())
}

pub fn chunked_transforms_give_the_whole_signals_values() -> Outcome {
    for_each_kind!(frames_case, 10, effort(6, 3))
}

fn resampler_case<K: SignalKind<Signal: Sample>>(
    stream: &Stream,
    rng: &mut Rng,
    round: usize,
) -> Outcome {
    // The last three have taps in shared memory, outside it, and shared among threads.
    let ([up, down], len) =
        ([[3, 1], [2, 3], [160, 147], [1201, 1200], [3, 100]][round], rng.usize(500..1500));
    let (mut resampler, signal) = (
        Resampler::<K>::builder(CHANNELS, up, down).build(stream.context())?,
        noise::<K::Signal>(rng, &[CHANNELS, len]),
    );
    let mut whole = unwritten::<K::Signal>(stream, resampler.output_samples(len))?;
    resampler.resample(
        stream,
        &upload::<K::Signal>(stream, &signal, &[CHANNELS, len])?,
        &mut whole,
    )?;
    for _ in 0..2 {
        let joined = in_chunks(stream, rng, (&signal, 1), |chunk, samples, is_last| {
            let mut output = unwritten::<K::Signal>(
                stream,
                if is_last {
                    resampler.finish_samples(samples)
                } else {
                    resampler.process_samples(samples)
                },
            )?;
            if is_last {
                resampler.finish(stream, chunk, &mut output)
            } else {
                resampler.process(stream, chunk, &mut output)
            }
            .map(|()| output)
        })?;
        let on_time =
            joined.chunks(joined.len() / CHANNELS).flat_map(|row| &row[resampler.delay()..]);
        assert!(on_time.eq(&download(stream, &whole)?), "{up}/{down}");
    }
    Ok(())
}

pub fn resamplers_take_any_chunk() -> Outcome {
    for_each_kind!(resampler_case, 11, 5)
}

pub fn what_a_replay_could_not_carry_on_is_refused() -> Outcome {
    let context = Context::primary(0)?;
    let (stream, mut resampler) =
        (context.new_stream()?, Resampler::<Real<f32>>::builder(1, 2, 3).build(&context)?);
    let (chunk, mut output) = (stream.upload(&[1.0f32; 6])?, stream.zeros::<f32>(100)?);
    let mut process = |resampler: &mut Resampler<_>, stream: &Stream, len: usize| {
        resampler.process(
            stream,
            chunk.slice(..len)?,
            output.slice_mut(..resampler.process_samples(len))?,
        )
    };
    invalid(
        context.record(|recorder| process(&mut resampler, recorder, 4)),
        &["whole periods", "3 samples"],
    );
    process(&mut resampler, &stream, 4)?;
    invalid(context.record(|recorder| process(&mut resampler, recorder, 6)), &["whole periods"]);
    process(&mut resampler, &stream, 2)?;
    context.record(|recorder| process(&mut resampler, recorder, 6))?.replay(&stream)?;
    invalid(process(&mut resampler, &stream, 4), &["whole periods"]);
    process(&mut resampler, &stream, 3)?;

    let frames = Stft::<Real<f32>>::builder(&[0], &Window::Hann.periodic(16), 4);
    let (mut stft, mut istft) =
        (frames.build_chunked(&context)?, frames.build_chunked_inverse(&context)?);
    let mut none = stream.zeros::<Complex<f32>>(0)?;
    invalid(
        context.record(|recorder| stft.process(recorder, &chunk, &mut none)),
        &["cannot be recorded"],
    );
    invalid(
        context.record(|recorder| istft.finish(recorder, &none, &mut output)),
        &["cannot be recorded"],
    );
    Ok(())
}
