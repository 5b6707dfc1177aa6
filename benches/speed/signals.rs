//! The signal jobs, on real `f32` samples.

use crate::batch::{Batch, Element, batched};
use crate::bench::{Bench, ELEMENTS};
use crate::contest::Contest;
use crate::failure::Result;
use crate::peers::{cufftdx, peers, vkfft};
use crate::race::{Case, Outcome, case};
use crate::reference::{C32, C64, Probes, Sample, dft_row, pick, sample_indices};
use cuguard::bytemuck::cast_slice;
use cuguard::expr::{Expr, Map};
use cuguard::fft::Real;
use cuguard::signal::{Dct, Detrend, Mel, Resampler, Stft, StftBuilder, Welch, Window};
use cuguard::{DeviceAttribute, DeviceSlice, DeviceSliceMut};
use std::f64::consts::PI;

const SAMPLES: usize = ELEMENTS / 4;
/// Ten seconds of sound.
const CLIP: usize = 480_000;

pub fn cases() -> Vec<Case> {
    vec![
        case("power", power),
        case("istft", istft),
        case("logmel", log_mel),
        case("welch", welch),
        case("dct/1024", |bench| dct(bench, &[1024])),
        case("dct/1024x1024", |bench| dct(bench, &[1024, 1024])),
        case("resample", |bench| resample(bench, SAMPLES, [160, 147])),
        case("decimate/48", |bench| resample(bench, CLIP, [1, 48])),
        case("decimate/100", |bench| resample(bench, CLIP, [1, 100])),
        case("decimate/4800", |bench| resample(bench, CLIP, [1, 4800])),
        case("gate", gate),
    ]
}

/// The first samples of the random data, on the host and on the device.
fn samples(bench: &Bench, len: usize) -> Result<(&[f32], DeviceSlice<'_, f32>)> {
    Ok((&cast_slice(&bench.data)[..len], bench.input.as_slice().cast()?.slice(..len)?))
}

fn probes(len: usize, count: usize, expected: impl Fn(usize) -> f64) -> Probes {
    Probes(sample_indices(len).take(count).map(|at| (at, expected(at))).collect())
}

/// `run` writes `len` numbers.
fn contest<'a>(
    bench: &'a Bench,
    len: usize,
    probes: &'a Probes,
    mut run: impl FnMut(DeviceSliceMut<f32>) -> cuguard::Result<()> + 'a,
) -> Contest<'a, f32> {
    Contest::new(bench, len.div_ceil(2), probes).ours(move || {
        bench.complete(len.div_ceil(2), |out| Ok(run(out.cast()?.slice_mut(..len)?)?))
    })
}

fn frames(shape: &[usize], width: usize, hop: usize) -> StftBuilder<Real<f32>> {
    Stft::builder(shape, &Window::Hann.periodic(width), hop)
}

/// One frequency of the Hann-windowed frame around a sample, with the signal reflected at its ends.
fn bin(signal: &[f32], middle: usize, width: usize, k: usize) -> C64 {
    let (window, last) = (Window::Hann.periodic(width), signal.len() - 1);
    let sample =
        |j: usize| f64::from(signal[last - last.abs_diff((middle + j).abs_diff(width / 2))]);
    dft_row(width, k, |j, weight| weight * window[j] * sample(j)).iter().map(|it| it.1).sum()
}

fn power(bench: &Bench) -> Result<Vec<Outcome>> {
    let (values, input) = samples(bench, SAMPLES)?;
    let stft = frames(&[SAMPLES], 1024, 256)
        .build_fused(&bench.context, &Map::new(|z: Expr<C32>| z.norm_sqr()))?;
    let probes =
        probes(stft.output_len(), 64, |at| bin(values, at / 513 * 256, 1024, at % 513).norm_sqr());
    let (len, window) = (stft.output_len(), Window::Hann.periodic(1024));
    contest(bench, len, &probes, |out| stft.forward(&bench.stream, input, out))
        .peer(cufftdx::SIDE, &peers().cufftdx, |dx| {
            dx.signal(bench, ("power", &[len / 513], 1), (input, len), &window)
        })
        .race()
}

fn istft(bench: &Bench) -> Result<Vec<Outcome>> {
    let (istft, window) =
        (frames(&[SAMPLES], 1024, 256).build_inverse(&bench.context)?, Window::Hann.periodic(1024));
    let count = istft.spectrum_shape()[0];
    let expected = |at: usize| {
        let (mut sum, mut envelope) = (0.0, 0.0);
        for frame in (at.saturating_sub(256) / 256..=at / 256 + 2).filter(|&it| it < count) {
            let place = at + 512 - 256 * frame;
            let term = |k: usize| {
                let turned =
                    bench.data[513 * frame + k].widen() * C64::cis(PI * (k * place) as f64 / 512.0);
                turned.re * if k.is_multiple_of(512) { 1.0 } else { 2.0 }
            };
            sum += window[place] * (0..513).map(term).sum::<f64>() / 1024.0;
            envelope += window[place].powi(2);
        }
        sum / envelope
    };
    // cuFFTDx needs the lowest and the highest frequencies to be real.
    let mut spectra = bench.data[..513 * count].to_vec();
    spectra.chunks_mut(513).for_each(|frame| (frame[0].im, frame[512].im) = (0.0, 0.0));
    let spectra = bench.stream.upload(&spectra)?;
    let spectra = spectra.as_slice();
    // Its blocks take 16 frames for 13 hops.
    let lines = [(count - 1).div_ceil(13) * 16];
    contest(bench, SAMPLES, &probes(SAMPLES, 64, expected), |out| {
        istft.inverse(&bench.stream, spectra, out)
    })
    .peer(cufftdx::SIDE, &peers().cufftdx, |dx| {
        dx.signal(bench, ("istft", &lines, count), (spectra.cast()?, SAMPLES), &window)
    })
    .race()
}

fn log_mel(bench: &Bench) -> Result<Vec<Outcome>> {
    let ((values, input), logarithm) =
        (samples(bench, SAMPLES)?, Map::new(|sum: Expr<f32>| (sum + 1e-6).ln()));
    let mel = Mel::builder(&frames(&[SAMPLES], 400, 160), 16_000.0, 80)
        .build_fused(&bench.context, &logarithm)?;
    let corner =
        |at: usize| 700.0 * ((1.0 + 8000.0 / 700.0f64).powf(at as f64 / 81.0) - 1.0) / 40.0;
    let weight = |band: usize, k: usize| {
        let [low, peak, high] = [0, 1, 2].map(|step| corner(band + step));
        ((k as f64 - low) / (peak - low)).min((high - k as f64) / (high - peak)).max(0.0)
    };
    // No band is wider than 16 frequencies.
    let first = |band: usize| (corner(band).ceil() as usize).min(185);
    let expected = |at: usize| {
        let term = |k| weight(at % 80, k) * bin(values, at / 80 * 160, 400, k).norm_sqr();
        ((first(at % 80)..).take(16).map(term).sum::<f64>() + 1e-6).ln()
    };
    let (len, mut constants) = (mel.output_len(), Window::Hann.periodic(400));
    constants.extend((0..80).map(|band| first(band) as f64));
    constants.extend((0..16 * 80).map(|at| weight(at % 80, first(at % 80) + at / 80)));
    contest(bench, len, &probes(len, 64, expected), |out| mel.forward(&bench.stream, input, out))
        .peer(cufftdx::SIDE, &peers().cufftdx, |dx| {
            dx.signal(bench, ("logmel", &[len.div_ceil(160)], len / 80), (input, len), &constants)
        })
        .race()
}

fn welch(bench: &Bench) -> Result<Vec<Outcome>> {
    let ((values, input), window) = (samples(bench, ELEMENTS)?, Window::Hann.periodic(4096));
    let welch = Welch::<Real<f32>>::builder(&[ELEMENTS], &window)
        .detrend(Detrend::None)
        .build(&bench.context)?;
    let expected = |k: usize| {
        let (row, segments) =
            (dft_row(4096, k, |j, weight| weight * window[j]), values.windows(4096).step_by(2048));
        let scale = if k.is_multiple_of(2048) { 1.0 } else { 2.0 } / (1536 * segments.len()) as f64;
        segments
            .map(|it| {
                row.iter().map(|&(j, weight)| weight * f64::from(it[j])).sum::<C64>().norm_sqr()
            })
            .sum::<f64>()
            * scale
    };
    let segments = ELEMENTS / 2048 - 1;
    let scaled = Vec::from_iter(window.iter().map(|it| it / ((1536 * segments) as f64).sqrt()));
    let multiprocessors =
        bench.context.device().attribute(DeviceAttribute::MULTIPROCESSOR_COUNT)? as usize;
    let lines = [2, 3, 4, 8].map(|each| each * multiprocessors);
    contest(bench, 2049, &probes(2049, 2, expected), |out| welch.power(&bench.stream, input, out))
        .peer(cufftdx::SIDE, &peers().cufftdx, |dx| {
            dx.signal(bench, ("welch", &lines, segments), (input, 2049), &scaled)
        })
        .race()
}

fn dct(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let ((values, input), (shape, axes, _)) = (samples(bench, ELEMENTS)?, batched(lengths));
    let weights = |axis: usize, k: usize| match shape[axis] {
        _ if axis == 0 => pick(k),
        n => (0..n)
            .map(|j| (j, (2.0 * (PI * (k * (2 * j + 1)) as f64 / (2 * n) as f64).cos()).into()))
            .collect(),
    };
    let (dct, probes) = (
        Dct::<f32>::builder(&shape).axes(&axes).build(&bench.context)?,
        Probes::separable(values, (&shape, &shape), weights).real_parts(),
    );
    let batch = Batch::of(bench, Element::Real32, lengths)?;
    let mut contest =
        contest(bench, ELEMENTS, &probes, |out| dct.forward(&bench.stream, input, out)).peer(
            vkfft::SIDE,
            &peers().vkfft,
            |vk| Ok(vk.cosine(bench, batch)),
        );
    if let [len] = *lengths {
        let turns = (0..=len / 2).map(|k| C64::from_polar(2.0, -PI * k as f64 / (2 * len) as f64));
        let turns = Vec::from_iter(turns);
        contest = contest.peer(cufftdx::SIDE, &peers().cufftdx, |dx| {
            dx.signal(bench, ("dct", &[batch.count()], 1), (input, ELEMENTS), cast_slice(&turns))
        });
    }
    contest.race_with_copy()
}

fn resample(bench: &Bench, count: usize, [up, down]: [usize; 2]) -> Result<Vec<Outcome>> {
    let (factor, middle) = (up.max(down), 10 * up.max(down));
    let ((values, input), mut taps) =
        (samples(bench, count)?, Window::Kaiser(5.0).symmetric(2 * middle + 1));
    let resampler = Resampler::<Real<f32>>::builder(1, up, down).build(&bench.context)?;
    for (at, tap) in taps.iter_mut().enumerate().filter(|(at, _)| *at != middle) {
        let angle = PI * (at as f64 - middle as f64) / factor as f64;
        *tap *= angle.sin() / angle;
    }
    let (len, gain) = (resampler.output_samples(count), up as f64 / taps.iter().sum::<f64>());
    let expected = |at: usize| {
        let time = down * at + middle;
        let term = |age: usize| {
            Some(gain * taps[age] * f64::from(*values.get(time.checked_sub(age)? / up)?))
        };
        (time % up..taps.len()).step_by(up).filter_map(term).sum()
    };
    contest(bench, len, &probes(len, 64, expected), |out| {
        resampler.resample(&bench.stream, input, out)
    })
    .race()
}

/// The floor is an argument, so the time is the same when it lets everything through to be checked.
fn gate(bench: &Bench) -> Result<Vec<Outcome>> {
    const SHAPE: [usize; 2] = [8, 60 * 48_000];
    let (stream, (values, input)) = (&bench.stream, samples(bench, SHAPE[0] * SHAPE[1])?);
    let gate = Map::new(|z: Expr<C32>, floor: Expr<f32>| z * z.norm_sqr().ge(floor).cast::<f32>());
    let gate = frames(&SHAPE, 1024, 256).build_filter(&bench.context, &gate)?;
    let (floors, probes) =
        (stream.zeros::<f32>(513)?, probes(values.len(), 64, |at| values[at].into()));
    contest(bench, values.len(), &probes, |out| gate.apply_with(stream, input, &floors, out)).race()
}
