//! What is refused, and with which words.

use crate::support::*;
use cuguard::expr::Expr;
use cuguard::fft::Real;
use cuguard::job::*;
use cuguard::signal::*;
use cuguard::*;

type Signal = Expr<f32>;

pub fn mistakes_in_filters_are_named() -> Outcome {
    let context = Context::primary(0)?;
    let refuses = |work: fn(Signal) -> Signal, words: &[&str]| {
        invalid(Job::new(work).plan(&context, &[&[3, 100]]), &[words, &[file!()]].concat())
    };
    refuses(|x| x.cumsum(2), &["axis 2", "[3, 100]"]);
    refuses(|x| x.sosfilt(1, zeros::<f64>([2, 5])), &["[2, 5]", "6 coefficients"]);
    refuses(|x| x.sosfiltfilt(1, zeros::<f64>([0, 6])), &["[0, 6]"]);
    refuses(|x| x.sosfilt(1, zeros::<f64>([4, 2, 6])), &["[4, 2, 6]", "[3, 2, 6]"]);
    refuses(|x| x.sosfilt(1, zeros::<Complex<f64>>([2, 6])), &["complex", "cast the signal"]);
    refuses(
        |x| x.sosfilt_from(1, zeros::<f64>([2, 6]), zeros::<f32>([2, 3, 2])).0,
        &["state", "[2, 3, 2]", "[3, 2, 2]"],
    );
    refuses(
        |x| x.sosfilt_from(1, zeros::<f64>([2, 6]), zeros::<Complex<f32>>([2, 2])).0,
        &["both real"],
    );
    refuses(|x| x.lfilter(1, zeros::<f64>(2), zeros(0)), &["[0]", "a coefficient"]);
    refuses(|x| x.lfilter(1, zeros::<f64>(2), zeros(66)), &["66", "65"]);
    refuses(
        |x| x.reshape([1, 1, 1, 1, 1, 1, 1, 3, 100]).sosfilt(-1, zeros::<f64>([2, 6])),
        &["8 axes"],
    );
    refuses(|x| x.resample(1, 0), &["100 samples", "to 0"]);
    refuses(|x| x.czt(1, 5, Complex::ZERO, Complex::ONE).abs(), &["`w` is 0"]);
    refuses(|x| x.zoom_fft(1, usize::MAX, [0.0, 1.0], 2.0).abs(), &["2^30"]);
    refuses(|x| x.zoom_fft(1, 5, [0.0, f64::NAN], 2.0).abs(), &["NaN"]);

    let stream = context.new_stream()?;
    let job = Job::new(|x: Signal, state: Signal| {
        x.sosfilt_from(0, constant::<f64>(&[1.0; 6], [1, 6]), state.insert_axis(0))
    });
    let (output, end) =
        job.call(&stream, (&stream.zeros::<f32>(0)?, &stream.upload(&[2.0f32, 3.0])?))?;
    assert_eq!((output.len(), stream.download(&end)?), (0, vec![2.0, 3.0]));
    Ok(())
}

pub fn mistakes_in_designs_and_chunks_are_named() -> Outcome {
    invalid(butter(0, Passband::Below(0.1), 2.0), &["order is 0"]);
    invalid(butter(2, Passband::Below(1.0), 2.0), &["[1.0]", "half of the rate"]);
    invalid(butter(2, Passband::Between(0.5, 0.2), 2.0), &["[0.5, 0.2]", "rise"]);
    invalid(butter(2, Passband::Above(0.5), f64::NAN), &["NaN"]);
    invalid(iirnotch(50.0, 0.0, 1000.0), &["quality is 0", "above 0.1"]);
    invalid(firwin(10, Passband::Above(0.5), 2.0, Window::Hamming), &["10 taps", "odd"]);
    invalid(firwin(usize::MAX, Passband::Above(0.5), 2.0, Window::Hamming), &["2^30"]);

    let context = Context::primary(0)?;
    invalid(Channelizer::<Real<f32>>::builder(0, &[1.0]).build(&context, 1), &["0 bands"]);
    invalid(Channelizer::<Real<f32>>::builder(4, &[f64::NAN]).build(&context, 1), &["NaN"]);
    invalid(Channelizer::<Real<f32>>::builder(4, &[1.0]).build(&context, 0), &["no channels"]);
    let frames = |hop| Stft::<Real<f32>>::builder(&[2, 0], &Window::Hann.periodic(16), hop);
    invalid(frames(4).frames(3).build_chunked(&context), &["leave out `frames`"]);
    invalid(frames(0).build_chunked(&context), &["hop is 0"]);
    invalid(frames(16).build_chunked_inverse(&context), &["no inverse"]);
    let (stream, other) = (context.new_stream()?, Context::create(0)?);
    let (mut stft, mut istft) =
        (frames(4).build_chunked(&context)?, frames(4).build_chunked_inverse(&context)?);
    let (chunk, mut spectra) = (stream.upload(&[1.0f32; 2 * 12])?, stream.zeros(2 * 2 * 9)?);
    invalid(stft.process(&stream, chunk.slice(..5)?, &mut spectra), &["5 elements", "2 channels"]);
    invalid(stft.process(&stream, &chunk, spectra.slice_mut(..9)?), &["output", "[2, 2, 9]"]);
    invalid(stft.finish(&stream, chunk.slice(..4)?, &mut spectra), &["2 samples", "too short"]);
    crossed(stft.process(&other.new_stream()?, &chunk, &mut spectra), &context, &other);
    invalid(
        istft.process(&stream, spectra.slice(..9)?, &mut stream.zeros(0)?),
        &["9 elements", "whole frames"],
    );
    stft.process(&stream, &chunk, &mut spectra)?;
    assert!(stream.download(&spectra)?.chunks(9).all(|frame| (frame[0].re - 8.0).abs() < 1e-5));
    Ok(())
}
