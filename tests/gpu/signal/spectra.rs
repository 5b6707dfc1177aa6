//! The jobs that cut a signal into frames.

use super::{Signal, each_kind, one_of, random_batch, sweep};
use crate::support::reference::{self, C64, assert_close, band_sums};
use crate::support::*;
use cuguard::expr::{Expr, Map, ViewMut, position};
use cuguard::fft::Real;
use cuguard::signal::*;
use cuguard::*;
use fastrand::Rng;

type R32 = Real<f32>;

#[derive(Debug)]
struct Frames {
    batch: Vec<usize>,
    len: usize,
    window: Vec<f64>,
    fft_len: usize,
    hop: usize,
    centering: Centering,
    scale: f64,
}

impl Frames {
    fn plain(len: usize, window: Vec<f64>, hop: usize, centering: Centering) -> Self {
        Self { batch: Vec::new(), len, fft_len: window.len(), window, hop, centering, scale: 1.0 }
    }

    /// With `covers`, each sample lies under some window.
    fn random(rng: &mut Rng, covers: bool) -> Self {
        let fft_len: usize = one_of(rng, &[1, 2, 7, 16, 45, 74, 101, 400, 512]);
        let centering = one_of(rng, &[Centering::Reflect, Centering::Zero, Centering::None]);
        let width = if covers && centering == Centering::None {
            fft_len
        } else {
            rng.usize(fft_len.div_ceil(2)..=fft_len)
        };
        let longest = if covers { width.div_ceil(2) } else { 2 * fft_len };
        let hop =
            if fft_len < 50 && rng.bool() { 1 } else { rng.usize(longest.div_ceil(8)..=longest) };
        let least = if centering == Centering::None { fft_len } else { fft_len / 2 + 1 };
        Self {
            batch: random_batch(rng),
            len: least + if rng.u8(..4) == 0 { 0 } else { rng.usize(..4 * fft_len) },
            window: (0..width).map(|_| f64::from(0.5 + rng.f32())).collect(),
            fft_len,
            hop,
            centering,
            scale: if rng.bool() { 1.0 } else { (fft_len as f64).sqrt().recip() },
        }
    }

    fn builder<K: Signal>(&self) -> StftBuilder<K> {
        let builder =
            Stft::builder(&[&self.batch[..], &[self.len]].concat(), &self.window, self.hop);
        let builder = builder.fft_len(self.fft_len).centering(self.centering);
        if self.scale == 1.0 { builder } else { builder.normalized() }
    }

    fn channels(&self) -> usize {
        self.batch.iter().product()
    }

    fn margin(&self) -> usize {
        if self.centering == Centering::None { 0 } else { self.fft_len / 2 }
    }

    fn count(&self) -> usize {
        1 + (self.len + 2 * self.margin() - self.fft_len) / self.hop
    }

    fn weight(&self, place: usize) -> f64 {
        let index = place.checked_sub((self.fft_len - self.window.len()) / 2);
        index.and_then(|it| self.window.get(it)).map_or(0.0, |weight| weight * self.scale)
    }

    fn spectra(&self, signal: &[C64], is_real: bool) -> Vec<C64> {
        let mut frames = Vec::new();
        for channel in signal.chunks(self.len) {
            let edge = |at: usize| {
                if self.centering == Centering::Reflect { channel[at] } else { C64::ZERO }
            };
            let (before, after) =
                ((1..=self.margin()).rev(), (1..=self.margin()).map(|at| self.len - 1 - at));
            let padded = Vec::from_iter(
                before.map(edge).chain(channel.iter().copied()).chain(after.map(edge)),
            );
            for frame in padded.windows(self.fft_len).step_by(self.hop) {
                frames.extend(
                    frame.iter().enumerate().map(|(place, sample)| sample * self.weight(place)),
                );
            }
        }
        reference::forward(&frames, &[frames.len() / self.fft_len, self.fft_len], &[1], is_real)
    }
}

fn check_forward<K: Signal>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let frames = Frames::random(rng, false);
    let (stft, signal) = (
        frames.builder::<K>().build(stream.context())?,
        K::random(rng, frames.channels() * frames.len),
    );
    assert_eq!(
        stft.output_shape()[..=frames.batch.len()],
        [&frames.batch[..], &[frames.count()]].concat()
    );
    let mut spectra = K::spoiled(stream, stft.output_len())?;
    stft.forward(stream, &K::upload(stream, &signal)?, &mut spectra)?;
    K::check(stream, &spectra, &frames.spectra(&signal, K::REAL), frames.builder::<K>())
}

pub fn short_time_transforms_follow_their_definition() -> Outcome {
    sweep(60, each_kind!(check_forward))
}

fn check_inverse<K: Signal>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let frames = Frames::random(rng, true);
    check_inverse_of::<K>(stream, rng, frames)
}

fn check_inverse_of<K: Signal>(stream: &Stream, rng: &mut Rng, mut frames: Frames) -> Outcome {
    let (count, fft_len, mut builder) = (frames.count(), frames.fft_len, frames.builder::<K>());
    // A stated length may stop early, or run on beyond the frames where their windows reach the end.
    if frames.window.len() == fft_len && rng.bool() {
        frames.len = rng.usize(1..frames.len + 2 * fft_len);
        builder = frames.builder::<K>().frames(count);
    }
    let istft = builder.build_inverse(stream.context())?;
    let spectra =
        reference::random::<K::Scalar>(rng, istft.spectrum_shape().iter().product(), true);
    let pieces = reference::inverse(&spectra, &[frames.channels() * count, fft_len], &[1], K::REAL);
    let mut expected = Vec::new();
    for channel in pieces.chunks(count * fft_len) {
        let mut sums = vec![(C64::ZERO, 0.0); count * frames.hop + 2 * fft_len + frames.len];
        for (at, value) in channel.iter().enumerate() {
            let (sum, weight) =
                (&mut sums[at / fft_len * frames.hop + at % fft_len], frames.weight(at % fft_len));
            *sum = (sum.0 + value * weight / fft_len as f64, sum.1 + weight * weight);
        }
        expected.extend(
            sums[frames.margin()..][..frames.len]
                .iter()
                .map(|(sum, envelope)| sum / envelope.max(1e-99)),
        );
    }
    let mut signal = K::spoiled(stream, expected.len())?;
    istft.inverse(stream, &reference::upload::<K::Scalar, _>(stream, &spectra)?, &mut signal)?;
    K::check(stream, &signal, &expected, (builder, fft_len, frames.centering))
}

pub fn inverses_follow_their_definition() -> Outcome {
    sweep(60, each_kind!(check_inverse))
}

/// The two transforms that it stands for have been checked against their definitions.
fn check_short_time_filter<K: Signal>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let frames = Frames::random(rng, true);
    let (context, builder) = (stream.context(), frames.builder::<K>());
    let shaped =
        Map::new(|z: Expr<Complex<K::Scalar>>, by: Expr<Complex<K::Scalar>>| z * by + z.conj());
    let (stft, istft) = (builder.build_fused(context, &shaped)?, builder.build_inverse(context)?);
    let gains = reference::random::<K::Scalar>(rng, stft.output_len() / frames.channels(), true);
    let gains = reference::upload::<K::Scalar, Complex<K::Scalar>>(stream, &gains)?;
    let signal = K::upload(stream, &K::random(rng, frames.channels() * frames.len))?;
    let (mut spectra, mut apart) = (stream.zeros(stft.output_len())?, stream.zeros(signal.len())?);
    stft.forward_with(stream, &signal, &gains, &mut spectra)?;
    istft.inverse(stream, &spectra, &mut apart)?;
    let mut output = K::spoiled(stream, signal.len())?;
    builder.build_filter(context, &shaped)?.apply_with(stream, &signal, &gains, &mut output)?;
    K::check(stream, &output, &reference::download::<K::Scalar, _>(stream, &apart)?, builder)
}

pub fn short_time_filters_are_the_two_transforms() -> Outcome {
    sweep(40, each_kind!(check_short_time_filter))
}

/// Only two lookups of a global can overlap.
pub fn short_time_filters_do_not_overwrite_their_arguments() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let module = (stream.context()).load_ptx(
        ".version 8.0\n.target sm_50\n.address_size 64\n.visible .global .f32 all[109];",
    )?;
    let (gains, mut output) = (module.global::<f32>("all")?, module.global::<f32>("all")?);
    let weigh = Map::new(|z: Expr<Complex<f32>>, gain: Expr<f32>| z * gain);
    let frames = Stft::<R32>::builder(&[100], &Window::Hann.periodic(16), 4);
    let (filter, signal) = (frames.build_filter(stream.context(), &weigh)?, stream.zeros(100)?);
    let gains = gains.slice(..9)?;
    invalid(filter.apply_with(&stream, &signal, gains, output.slice_mut(8..108)?), &["overlaps"]);
    Ok(filter.apply_with(&stream, &signal, gains, output.slice_mut(9..)?)?)
}

/// With frames of odd length, the closure's results go to memory that another buffer has had.
pub fn short_time_filters_take_nothing_in_place() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let old = Map::new(|_: Expr<Complex<f32>>, old: Expr<Complex<f32>>| old);
    for width in [16, 17] {
        let frames = Stft::<R32>::builder(&[100], &Window::Hann.periodic(width), 4);
        let (filter, signal) = (frames.build_filter(stream.context(), &old)?, stream.zeros(100)?);
        let leak = filter.apply_with(&stream, &signal, expr::InPlace(0), &mut stream.zeros(100)?);
        invalid(leak, &["InPlace"]);
    }
    Ok(())
}

/// The first use is in a recording, the output is in PyTorch's order, and frames of 40,000 take several passes.
pub fn short_time_transforms_take_closures_and_no_memory() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(1));
    let tilt = Map::new(|z: Expr<Complex<f32>>, gain: Expr<f32>| {
        z.norm_sqr() * gain * position(1).cast::<f32>()
    });
    for (len, width, hop) in [(20_000, 1024, 64), (90_000, 80_000, 40_000)] {
        let frames = Frames::plain(len, Window::Hann.periodic(width), hop, Centering::Reflect);
        let (builder, signal) = (frames.builder::<R32>(), R32::random(&mut rng, len));
        let (stft, istft) =
            (builder.build(stream.context())?, builder.build_inverse(stream.context())?);
        let (power, [count, bins]) =
            (builder.build_fused(stream.context(), &tilt)?, [frames.count(), width / 2 + 1]);
        let (input, mut spectra) = (R32::upload(&stream, &signal)?, stream.zeros(count * bins)?);
        let (mut powers, mut back) = (stream.zeros(count * bins)?, stream.zeros(len)?);
        let used = stream.context().pool_usage()?.used;
        let graph = stream.context().record(|stream| {
            power.forward_with(
                stream,
                &input,
                2.0,
                ViewMut::strided(&mut powers, &[count, bins], &[1, count])?,
            )?;
            stft.forward(stream, &input, &mut spectra)?;
            istft.inverse(stream, &spectra, &mut back)
        })?;
        // Each job keeps its window.
        assert!(width > 1024 || stream.context().pool_usage()?.used <= used + 3 * 4 * width);
        (0..2).try_for_each(|_| graph.replay(&stream))?;
        let expected = frames.spectra(&signal, true);
        let transposed = (0..count * bins).map(|at| {
            C64::from(
                expected[at % count * bins + at / count].norm_sqr() * (2 * (at / count)) as f64,
            )
        });
        R32::check(&stream, &powers, &Vec::from_iter(transposed), width)?;
        R32::check(&stream, &back, &signal, width)?;
    }
    Ok(())
}

fn corners(scale: MelScale, range: [f64; 2], bands: usize) -> Vec<f64> {
    let pitch = |hertz: f64| match scale {
        MelScale::Htk => 2595.0 * (1.0 + hertz / 700.0).log10(),
        _ => {
            3.0 * hertz.min(1000.0) / 200.0
                + (hertz.max(1000.0) / 1000.0).ln() / (6.4f64.ln() / 27.0)
        }
    };
    let hertz_of = |wanted: f64| {
        (0..70).fold(0.0, |low, bit| {
            let middle = low + 65_536.0 / 2f64.powi(bit);
            if pitch(middle) <= wanted { middle } else { low }
        })
    };
    let [low, high] = range.map(pitch);
    (0..bands + 2).map(|at| hertz_of(low + (high - low) * at as f64 / (bands + 1) as f64)).collect()
}

/// Kahan's sum. A plain one of a long window has a larger error than the jobs may have.
fn compensated_sum(values: impl Iterator<Item = f64>) -> f64 {
    let add = |(sum, excess): (f64, f64), value: f64| {
        let next = sum + (value - excess);
        (next, (next - sum) - (value - excess))
    };
    values.fold((0.0, 0.0), add).0
}

fn check_mel(stream: &Stream, rng: &mut Rng, frames: Frames, bands: usize) -> Outcome {
    let scale = one_of(rng, &[MelScale::Htk, MelScale::Slaney]);
    let (range, exponent) = (
        one_of(rng, &[[0.0, 8000.0], [300.0, 5000.0], [50.0, 9000.0]]),
        one_of(rng, &[1.0, 2.0, 2.0, 0.7]),
    );
    let mut builder = Mel::builder(&frames.builder::<Real<f64>>(), 16_000.0, bands)
        .scale(scale)
        .exponent(exponent);
    let has_equal_areas = rng.bool();
    builder = if has_equal_areas { builder.equal_areas() } else { builder };
    builder = if range[0] > 0.0 { builder.range(range[0], range[1]) } else { builder };
    let mel =
        builder.build_fused(stream.context(), &Map::new(|sum: Expr<f64>| (sum + 1e-3).ln()))?;
    let signal = Real::<f64>::random(rng, frames.channels() * frames.len);
    // If the frames are normalized, it is by their window's norm.
    let energy = compensated_sum((0..frames.fft_len).map(|place| frames.weight(place).powi(2)));
    let norm = if frames.scale == 1.0 { 1.0 } else { energy.sqrt() };
    let spectra = frames.spectra(&signal, true);
    let sizes = Vec::from_iter(spectra.iter().map(|z| (z.norm() / norm).powf(exponent)));
    let sums = band_sums(
        &sizes,
        frames.fft_len / 2 + 1,
        16_000.0,
        &corners(scale, range, bands),
        has_equal_areas,
    );
    let mut output = Real::<f64>::spoiled(stream, mel.output_len())?;
    mel.forward(stream, &Real::<f64>::upload(stream, &signal)?, &mut output)?;
    let expected = Vec::from_iter(sums.iter().map(|sum| C64::from((sum + 1e-3).ln())));
    assert_close(&reference::download::<f64, _>(stream, &output)?, &expected, 1e-11, mel);
    Ok(())
}

pub fn mel_spectrograms_follow_their_definition() -> Outcome {
    sweep(
        20,
        &[|stream, rng| {
            let frames = std::iter::repeat_with(|| Frames::random(rng, false))
                .find(|it| it.fft_len > 1)
                .unwrap();
            let bands = one_of(rng, &[1, 5, 40]);
            check_mel(stream, rng, frames, bands)
        }],
    )
}

pub fn whisper_features_follow_their_definition() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(2));
    for (clips, len, bands) in [(2, 9000, 80), (1, 480_100, 128)] {
        let (mut signal, mut expected) = (R32::random(&mut rng, clips * len), Vec::new());
        signal[..len].iter_mut().for_each(|sample| *sample /= 64.0);
        let frames = Frames::plain(480_000, Window::Hann.periodic(400), 160, Centering::Reflect);
        for clip in signal.chunks(len) {
            let clip = Vec::from_iter(
                clip.iter().copied().chain(std::iter::repeat(C64::ZERO)).take(480_000),
            );
            let powers =
                Vec::from_iter(frames.spectra(&clip, true)[..3000 * 201].iter().map(C64::norm_sqr));
            let sums = band_sums(
                &powers,
                201,
                16_000.0,
                &corners(MelScale::Slaney, [0.0, 8000.0], bands),
                true,
            );
            let levels = Vec::from_iter(sums.iter().map(|sum| sum.max(1e-10).log10()));
            let floor = levels.iter().copied().fold(f64::MIN, f64::max) - 8.0;
            expected.extend((0..bands * 3000).map(|at| {
                C64::from((levels[at % 3000 * bands + at / 3000].max(floor) + 4.0) / 4.0)
            }));
        }
        let features = WhisperFeatures::new(stream.context(), &[clips, len], bands)?;
        assert_eq!(features.output_shape(), [clips, bands, 3000]);
        let mut output = R32::spoiled(&stream, features.output_len())?;
        features.forward(&stream, &R32::upload(&stream, &signal)?, &mut output)?;
        R32::check(&stream, &output, &expected, len)?;

        // Inside a job they can also be in `f64`.
        let job = job::Job::new(move |x: Expr<f64>| {
            WhisperFeatures::apply(x.reshape([clips, len]), bands)
        });
        let precise = job.call(&stream, &Real::<f64>::upload(&stream, &signal)?)?;
        Real::<f64>::check(&stream, &precise.into_buffer(), &expected, len)?;
    }
    Ok(())
}

fn check_welch<K: Signal>(
    stream: &Stream,
    rng: &mut Rng,
    shape: &[usize],
    width: usize,
) -> Outcome {
    let (len, window) =
        (shape[shape.len() - 1], Vec::from_iter((0..width).map(|_| f64::from(0.2 + rng.f32()))));
    let (overlap, fft_len) =
        (one_of(rng, &[0, width / 2, width * 3 / 4]), width + one_of(rng, &[0, 0, 1, 8]));
    let (detrend, is_density) =
        (one_of(rng, &[Detrend::None, Detrend::Constant, Detrend::Linear]), rng.bool());
    let builder = Welch::<K>::builder(shape, &window)
        .overlap(overlap)
        .fft_len(fft_len)
        .detrend(detrend)
        .sample_rate(3.0);
    let welch = if is_density { builder } else { builder.per_bin() }.build(stream.context())?;
    let signals = [(); 2].map(|()| K::random(rng, shape.iter().product()));

    let middle = (width - 1) as f64 / 2.0;
    let spectra = signals.each_ref().map(|signal| {
        let mut rows = Vec::new();
        for segment in
            signal.chunks(len).flat_map(|channel| channel.windows(width).step_by(width - overlap))
        {
            let mean = if detrend == Detrend::None {
                C64::ZERO
            } else {
                segment.iter().sum::<C64>() / width as f64
            };
            let moment: C64 =
                segment.iter().enumerate().map(|(at, x)| x * (at as f64 - middle)).sum();
            let slope = if detrend == Detrend::Linear {
                12.0 * moment / (width.pow(3) - width) as f64
            } else {
                C64::ZERO
            };
            rows.extend(
                (0..width)
                    .map(|at| (segment[at] - mean - slope * (at as f64 - middle)) * window[at]),
            );
            rows.resize(rows.len() + fft_len - width, C64::ZERO);
        }
        reference::forward(&rows, &[rows.len() / fft_len, fft_len], &[1], K::REAL)
    });
    let (bins, segments) =
        (welch.output_shape()[shape.len() - 1], (len - overlap) / (width - overlap));
    let gain = if is_density {
        3.0 * compensated_sum(window.iter().map(|it| it * it))
    } else {
        compensated_sum(window.iter().copied()).powi(2)
    };
    let [power, cross] = spectra.each_ref().map(|other| {
        Vec::from_iter((0..welch.output_len()).map(|at| {
            let places =
                (0..segments).map(|segment| (at / bins * segments + segment) * bins + at % bins);
            let sides =
                if K::REAL && at % bins > 0 && 2 * (at % bins) != fft_len { 2.0 } else { 1.0 };
            places.map(|it| spectra[0][it].conj() * other[it]).sum::<C64>() * sides
                / gain
                / segments as f64
        }))
    });

    let ([x, y], what) = (
        signals.map(|it| K::upload(stream, &it).unwrap()),
        (shape, width, overlap, fft_len, detrend),
    );
    let (mut powers, mut products) =
        (K::spoiled(stream, power.len())?, K::spoiled(stream, power.len())?);
    welch.power(stream, &x, &mut powers)?;
    welch.cross(stream, &x, &y, &mut products)?;
    K::check(stream, &powers, &power, what)?;
    K::check(stream, &products, &cross, what)
}

fn check_random_welch<K: Signal>(stream: &Stream, rng: &mut Rng) -> Outcome {
    let width = one_of(rng, &[4, 9, 37, 64, 250]);
    let shape = [random_batch(rng), vec![width + rng.usize(..6 * width)]].concat();
    check_welch::<K>(stream, rng, &shape, width)
}

pub fn welch_follows_its_definition() -> Outcome {
    sweep(32, each_kind!(check_random_welch))
}

/// Blocks have 16 MiB. The cross-spectra take several along the frames, and then along the channels,
/// and the last of each moves back. So do the bands, which outnumber the frequencies.
pub fn many_frames_go_in_blocks() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(3));
    check_welch::<Complex<f64>>(&stream, rng, &[521 * 1024], 1024)?;
    check_welch::<Complex<f64>>(&stream, rng, &[521, 1024], 1024)?;
    let frames = Frames::plain(4100 * 8, Window::Hamming.periodic(1024), 8, Centering::Zero);
    check_mel(&stream, rng, frames, 514)
}

pub fn frames_may_be_too_long_for_the_chip() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(4));
    check_welch::<Real<f64>>(&stream, rng, &[2, 70_000], 32_768)?;
    let frames = Frames::plain(50_000, Window::Hann.periodic(65_536), 20_000, Centering::Reflect);
    check_mel(&stream, rng, frames, 40)
}

/// There are more frames than the device takes at once, so each line adds up a run of them.
pub fn long_signals_are_summed_in_runs() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(5));
    check_welch::<R32>(&stream, rng, &[2, 1_500_001], 4)?;
    for (width, hop) in [(4, 2), (6, 3), (256, 64)] {
        let window = Window::Hamming.periodic(width);
        let frames = Frames::plain(1_000_003, window, hop, Centering::Zero);
        check_inverse_of::<R32>(&stream, rng, Frames { batch: vec![2], ..frames })?;
    }
    Ok(())
}

/// A frame that is not a number spoils only the samples under it.
pub fn inverses_keep_frames_apart() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let istft = Stft::<R32>::builder(&[3200], &[1.0; 64], 16).build_inverse(stream.context())?;
    let (mut spectra, mut signal) = (vec![Complex::ONE; 201 * 33], stream.zeros(3200)?);
    [100, 200].into_iter().for_each(|frame| spectra[frame * 33 + 1].re = f32::NAN);
    istft.inverse(&stream, &stream.upload(&spectra)?, &mut signal)?;
    let signal = stream.download(&signal)?;
    assert!((0..3200).filter(|&at| signal[at].is_nan()).eq((1568..1632).chain(3168..3200)));
    Ok(())
}

pub fn impossible_frames_are_refused() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (context, hann) = (stream.context(), Window::Hann.periodic(16));
    let stft = |len, hop| Stft::<R32>::builder(&[2, len], &hann, hop);
    invalid(stft(100, 0).build(context), &["the hop is 0"]);
    invalid(stft(8, 4).build(context), &["too short to reflect", "at least 9"]);
    invalid(
        stft(15, 4).centering(Centering::None).build(context),
        &["15 samples", "a frame has 16"],
    );
    invalid(stft(100, 4).fft_len(15).build(context), &["`fft_len` is 15", "16"]);
    invalid(stft(100, 4).frames(0).build_inverse(context), &["`frames`"]);
    invalid(stft(100, 4).frames(usize::MAX).build_inverse(context), &["overflows"]);
    invalid(Stft::<R32>::builder(&[100], &[], 1).build(context), &["window has no values"]);
    invalid(
        Stft::<R32>::builder(&[100], &[1.0, f64::NAN], 1).build(context),
        &["value 1 of the window"],
    );
    invalid(Stft::<R32>::builder(&[1; 16], &[1.0], 1).build(context), &["at most 15 axes"]);
    for hop in [16, 17, 40] {
        invalid(
            stft(100, hop).build_inverse(context),
            &["no inverse", &format!("hop of {hop} smaller")],
        );
    }
    invalid(
        stft(100, 4).centering(Centering::None).build_inverse(context),
        &["sample 0", "centre the frames"],
    );
    invalid(Mel::builder(&stft(100, 4), 0.0, 4).build(context), &["sample rate"]);
    let endless = Mel::builder(&stft(100, 4), 8.0, usize::MAX);
    invalid(endless.build_fused(context, &Map::new(|it: Expr<f32>| it)), &["bands"]);
    invalid(Mel::builder(&stft(100, 4), 8.0, 0).build(context), &["0 bands"]);
    invalid(
        Mel::builder(&stft(100, 4), 8.0, 4).range(3.0, 2.0).build(context),
        &["from 3 to 2 Hz"],
    );
    invalid(Mel::builder(&stft(100, 4), 8.0, 4).exponent(0.0).build(context), &["exponent"]);
    let welch = |len| Welch::<R32>::builder(&[len], &hann);
    invalid(welch(15).build(context), &["15 samples", "shorten the window"]);
    invalid(welch(99).overlap(16).build(context), &["the overlap is 16"]);
    invalid(welch(99).fft_len(8).build(context), &["`fft_len` is 8"]);
    invalid(welch(99).sample_rate(f64::NAN).build(context), &["sample rate"]);
    invalid(Welch::<R32>::builder(&[9], &[1.0, -1.0]).per_bin().build(context), &["sums to 0"]);

    let (istft, mut signal) = (stft(100, 4).build_inverse(context)?, stream.upload(&[7.0; 200])?);
    invalid(
        istft.inverse(&stream, &stream.zeros(9)?, &mut signal),
        &["spectrum has 9", "[2, 26, 9]"],
    );
    let elsewhere = Context::create(0)?.new_stream()?;
    crossed(
        istft.inverse(&stream, &elsewhere.zeros(2 * 26 * 9)?, &mut signal),
        context,
        elsewhere.context(),
    );
    invalid(
        stft(99, 4).build(context)?.forward(&stream, &signal, &mut stream.zeros(2 * 25 * 9)?),
        &["signal has 200"],
    );
    assert_eq!(stream.download(&signal)?, [7.0; 200]);

    // No channels are no work.
    let (empty, nothing) = (Stft::<R32>::builder(&[0, 100], &hann, 4), stream.zeros(0)?);
    empty.build(context)?.forward(&stream, &nothing, &mut stream.zeros(0)?)?;
    empty.build_inverse(context)?.inverse(&stream, &stream.zeros(0)?, &mut stream.zeros(0)?)?;
    Mel::builder(&empty, 8.0, 4).build(context)?.forward(
        &stream,
        &nothing,
        &mut stream.zeros(0)?,
    )?;
    WhisperFeatures::new(context, &[0, 5], 80)?.forward(
        &stream,
        &nothing,
        &mut stream.zeros(0)?,
    )?;
    Ok(Welch::<R32>::builder(&[0, 99], &hann).build(context)?.power(
        &stream,
        &nothing,
        &mut stream.zeros(0)?,
    )?)
}

pub fn windows_have_scipys_values() -> Outcome {
    let cases = [
        (Window::Hann, [0.0, 0.25, 0.75]),
        (Window::Hamming, [0.08, 0.31, 0.77]),
        (Window::Blackman, [0.0, 0.13, 0.63]),
        (
            Window::Kaiser(5.0),
            [0.036_710_892_271_286_676, 0.328_201_957_372_321_2, 0.775_322_104_445_406_7],
        ),
        (Window::Tukey(0.5), [0.0, 0.75, 1.0]),
        (Window::Tukey(0.0), [1.0; 3]),
    ];
    for (window, [a, b, c]) in cases {
        let values = window.symmetric(7);
        assert!(
            values
                .iter()
                .zip([a, b, c, 1.0, c, b, a])
                .all(|(value, wanted)| (value - wanted).abs() < 1e-14),
            "{values:?}"
        );
        assert_eq!(
            (&window.periodic(6)[..], window.periodic(1), window.symmetric(0)),
            (&values[..6], vec![1.0], vec![])
        );
    }
    Ok(())
}
