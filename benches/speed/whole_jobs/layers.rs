//! Layers of neural networks, forward and then backward, as two calls. `benches/layers.py` has them in PyTorch.
//!
//! Each is checked against the same job in `f64` on cuFFT.

use super::problem::{Problem, Twins};
use super::problems::{Maker, Noise, Size, complex, real};
use crate::failure::Result;
use cuguard::expr::{Expr, Float};
use cuguard::fft::{Precision, Real, SignalKind};
use cuguard::job::Job;
use cuguard::signal::{Mel, Stft, Window};
use cuguard::{Complex, Stream};

pub const LAYERS: &[(&str, Maker)] = &[
    #[cfg(feature = "half")]
    ("longconv-1024", |stream, size| gated_convolution(stream, size, [64, 768, 1024])),
    #[cfg(feature = "half")]
    ("longconv-4096", |stream, size| gated_convolution(stream, size, [8, 768, 4096])),
    #[cfg(feature = "half")]
    ("longconv-32768", |stream, size| gated_convolution(stream, size, [2, 768, 32768])),
    ("logmel", log_mel),
    ("filter2d", filter),
    ("stft-loss", stft_loss),
];

#[cfg(feature = "half")]
fn gated_convolution(stream: &Stream, size: Size, full: [usize; 3]) -> Result<Problem> {
    use cuguard::half::bf16;
    fn layer<T: Float>(u: Expr<bf16>, gate: Expr<bf16>, kernel: Expr<f32>) -> Expr<bf16> {
        let n = 2 * u.len_along(-1);
        let spectrum = u.cast::<T>().rfft((-1, n)) * kernel.cast::<T>().rfft((-1, n));
        spectrum.irfft(-1).slice(-1, ..n / 2).cast::<bf16>() * gate
    }
    let (shape, mut noise) = (size.choose(full, [2, 3, 128]), Noise::new());
    let mut halves = || stream.upload(&noise.array(&shape, |rng| bf16::from_f32(real(rng))));
    let (u, gate, seed) = (halves()?, halves()?, halves()?);
    let kernel = stream.upload(&noise.array(&shape[1..], real))?;
    let jobs = Twins::of([Job::new(layer::<f32>), Job::new(layer::<f64>)], |it| it.vjp(|all| all));
    let problem = jobs.problem(
        stream,
        &[&shape, &shape, &shape[1..], &shape],
        move |forward, backward, stream| {
            let arguments = (&u, &gate, &kernel);
            Ok((forward.call(stream, arguments)?, backward.call(stream, (arguments, &seed))?))
        },
    );
    // The results are rounded to 8 bits.
    Ok(problem.within(4e-3))
}

fn log_mel(stream: &Stream, size: Size) -> Result<Problem> {
    fn layer<T: Float + Precision>(clips: Expr<f32>) -> Expr<f32>
    where
        Real<T>: SignalKind<Scalar = T, Signal = T>,
    {
        let frames = Stft::<Real<T>>::builder(&clips.shape(), &Window::Hann.periodic(400), 160);
        (Mel::builder(&frames, 16_000.0, 80).apply(clips.cast()) + 1e-6).ln().cast()
    }
    let (shape, mut noise) = (size.choose([64, 1 << 17], [2, 1000]), Noise::new());
    let bands = [shape[0], 1 + shape[1] / 160, 80];
    let (clips, seed) =
        (stream.upload(&noise.array(&shape, real))?, stream.upload(&noise.array(&bands, real))?);
    let jobs =
        Twins::of([Job::new(layer::<f32>), Job::new(layer::<f64>)], |it| it.vjp(|clips| clips));
    let problem = jobs.problem(stream, &[&shape, &bands], move |forward, backward, stream| {
        Ok((forward.call(stream, &clips)?, backward.call(stream, (&clips, &seed))?))
    });
    // A faint band has a steep logarithm.
    Ok(problem.within(1e-3))
}

fn filter(stream: &Stream, size: Size) -> Result<Problem> {
    fn layer<T: Float>(images: Expr<f32>, response: Expr<Complex<f32>>) -> Expr<f32> {
        (images.cast::<T>().rfft(-2..) * response.cast::<Complex<T>>()).irfft(-2..).cast()
    }
    let (shape, mut noise) = (size.choose([64, 512, 512], [20, 16, 16]), Noise::new());
    let modes = [shape[1], shape[2] / 2 + 1];
    let (images, seed) =
        (stream.upload(&noise.array(&shape, real))?, stream.upload(&noise.array(&shape, real))?);
    let response = stream.upload(&noise.array(&modes, complex))?;
    let jobs =
        Twins::of([Job::new(layer::<f32>), Job::new(layer::<f64>)], |it| it.vjp(|both| both));
    Ok(jobs.problem(stream, &[&shape, &modes, &shape], move |forward, backward, stream| {
        let arguments = (&images, &response);
        Ok((forward.call(stream, arguments)?, backward.call(stream, (arguments, &seed))?))
    }))
}

fn stft_loss(stream: &Stream, size: Size) -> Result<Problem> {
    fn layer<T: Float + Precision>(clips: Expr<f32>, target: Expr<f32>) -> Expr<f32>
    where
        Real<T>: SignalKind<Scalar = T, Signal = T>,
    {
        let at_resolution = |len: usize| {
            let frames =
                Stft::<Real<T>>::builder(&clips.shape(), &Window::Hann.periodic(len), len / 4);
            let [own, wanted] =
                [clips, target].map(|it| (frames.apply(it.cast()).abs() + 1e-5).ln());
            (own - wanted).abs().mean(..)
        };
        (at_resolution(512) + at_resolution(1024) + at_resolution(2048)).cast()
    }
    let (shape, mut noise) = (size.choose([64, 1 << 17], [1, 2100]), Noise::new());
    let (clips, target) =
        (stream.upload(&noise.array(&shape, real))?, stream.upload(&noise.array(&shape, real))?);
    let jobs = Twins::of([Job::new(layer::<f32>), Job::new(layer::<f64>)], |it| {
        it.vjp(|(clips, _)| clips)
    });
    let problem = jobs.problem(stream, &[&shape, &shape, &[]], move |forward, backward, stream| {
        let arguments = (&clips, &target);
        Ok((forward.call(stream, arguments)?, backward.call(stream, (arguments, 1.0))?))
    });
    // The faintest frequencies, whose digits are the fewest, have most of the gradient.
    Ok(problem.within(5e-2))
}
