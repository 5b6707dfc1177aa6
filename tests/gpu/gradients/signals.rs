//! The signal jobs as functions inside a job.

use super::differences::{check_parts, dot, flattened, noise};
use super::{Field, Real};
use crate::support::*;
use cuguard::expr::{Array, Expr};
use cuguard::fft;
use cuguard::job::Job;
use cuguard::signal::*;
use cuguard::{Complex, Context, DeviceBuffer, Result, Stream};

const SHAPE: [usize; 2] = [2, 150];

fn frames(centering: Centering) -> StftBuilder<fft::Real<f64>> {
    Stft::builder(&SHAPE, &Window::Hamming.periodic(24), 7).centering(centering)
}

fn mel() -> MelBuilder<f64> {
    Mel::builder(&frames(Centering::Reflect), 8000.0, 4).exponent(1.5)
}

fn welch() -> WelchBuilder<fft::Real<f64>> {
    Welch::builder(&SHAPE, &Window::Hann.periodic(32)).overlap(11).detrend(Detrend::Linear)
}

fn assert_same(stream: &Stream, actual: &DeviceBuffer<f64>, expected: &[f64]) -> Outcome {
    let actual = stream.download(actual)?;
    let errors = Vec::from_iter(actual.iter().zip(expected).map(|(a, b)| a - b));
    assert_eq!(actual.len(), expected.len());
    assert!(
        dot(&errors, &errors) < 1e-24 * dot(expected, expected),
        "{actual:?} is not {expected:?}"
    );
    Ok(())
}

/// Those that are built are checked against references in `signal`.
pub fn signal_jobs_give_the_same_inside_a_job() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (context, x) = (stream.context(), Array::upload(&stream, &noise(1, 300), &SHAPE)?);
    let inside =
        |job: Job<f64, f64>| -> Result<Vec<f64>> { stream.download(&job.call(&stream, &x)?) };
    let in_pairs = |job: Job<f64, Complex<f64>>| -> Result<Vec<f64>> {
        Ok(cuguard::bytemuck::cast_slice(&stream.download(&job.call(&stream, &x)?)?).into())
    };
    for centering in [Centering::Reflect, Centering::Zero, Centering::None] {
        let (stft, istft) =
            (frames(centering).build(context)?, frames(centering).build_inverse(context)?);
        let (mut spectra, mut back) =
            (stream.zeros::<f64>(2 * stft.output_len())?, stream.zeros(300)?);
        stft.forward(&stream, &x, spectra.as_mut_slice().cast::<Complex<f64>>()?)?;
        assert_same(
            &stream,
            &spectra,
            &in_pairs(Job::new(move |x: Real| frames(centering).apply(x)))?,
        )?;
        istft.inverse(&stream, spectra.as_slice().cast::<Complex<f64>>()?, &mut back)?;
        assert_same(
            &stream,
            &back,
            &inside(Job::new(move |x: Real| {
                frames(centering).apply_inverse(frames(centering).apply(x))
            }))?,
        )?;
    }
    let (built, mut bands) = (mel().build(context)?, stream.zeros(2 * 22 * 4)?);
    built.forward(&stream, &x, &mut bands)?;
    assert_same(&stream, &bands, &inside(Job::new(|x: Real| mel().apply(x)))?)?;

    let (built, mut powers, mut cross) =
        (welch().build(context)?, stream.zeros(2 * 17)?, stream.zeros::<f64>(4 * 17)?);
    built.power(&stream, &x, &mut powers)?;
    assert_same(&stream, &powers, &inside(Job::new(|x: Real| welch().apply(x)))?)?;
    built.cross(
        &stream,
        &x,
        &Job::new(|x: Real| x.flip(1)).call(&stream, &x)?,
        cross.as_mut_slice().cast::<Complex<f64>>()?,
    )?;
    assert_same(
        &stream,
        &cross,
        &in_pairs(Job::new(|x: Real| welch().apply_cross(x, x.flip(1))))?,
    )?;

    for (up, down, taps) in [(3usize, 2, 0), (2, 7, 0), (4, 4, 0), (5, 3, 2), (1, 200, 6)] {
        let builder = move || {
            let builder = Resampler::<Complex<f64>>::builder(1, up, down);
            if taps == 0 { builder } else { builder.taps(&noise(2, taps)) }
        };
        let mut output = stream.zeros::<f64>(2 * (150 * up).div_ceil(down))?;
        builder().build(context)?.resample(
            &stream,
            x.as_slice().cast::<Complex<f64>>()?,
            output.as_mut_slice().cast::<Complex<f64>>()?,
        )?;
        let job = Job::new(move |x: Real| {
            let [re, im] = x.reshape([-1, 2]).unstack(1);
            builder().apply(Field::complex(re, im))
        });
        assert_same(&stream, &output, &in_pairs(job)?)?;
    }
    Ok(())
}

pub fn signal_jobs_have_their_gradients() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let functions: [fn(Real) -> Real; 5] = [
        |x| frames(Centering::Zero).apply_inverse(frames(Centering::Reflect).apply(x).powi(2)),
        |x| (mel().apply(x) + 1e-6).ln(),
        |x| welch().apply(x),
        |x| flattened(&[], &[welch().apply_cross(x, x.sin())]),
        |x| Resampler::<fft::Real<f64>>::builder(2, 3, 4).apply(x),
    ];
    for function in functions {
        let job = Job::new(move |x: Real| function(x.reshape(SHAPE)));
        assert!(check_parts(&stream, &job, &noise(1, 300), &[0..12, 12..288, 288..300])?);
    }
    Ok(())
}

pub fn whispers_features_have_their_gradient() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let samples = Vec::from_iter(noise(1, 800).into_iter().map(|it| it as f32));
    let (clip, mut built) = (stream.upload(&samples)?, stream.zeros::<f32>(80 * 3000)?);
    WhisperFeatures::new(stream.context(), &[800], 80)?.forward(&stream, &clip, &mut built)?;
    let job = Job::new(|x: Expr<f32>| WhisperFeatures::apply(x, 80));
    let features = job.call(&stream, &clip)?;
    assert_eq!(features.shape(), [80, 3000]);
    assert!(
        stream
            .download(&features)?
            .iter()
            .zip(stream.download(&built)?)
            .all(|(a, b)| (a - b).abs() < 1e-4)
    );

    // A gain of `e` raises every feature, also those at the floor, by half of its decimal logarithm.
    let slopes = stream.download(&job.vjp(|x| x).call(&stream, (&clip, 1.0 / 240_000.0))?)?;
    let rise: f32 = slopes.iter().zip(&samples).map(|(slope, sample)| slope * sample).sum();
    assert!((rise - std::f32::consts::LOG10_E / 2.0).abs() < 1e-4, "{rise}");
    Ok(())
}
