//! Schedules that random programs seldom reach, and values that they never have.

use super::sums::assert_forms_agree;
use super::{Field, Real, poison_the_pool};
use crate::support::reference::{self, C64, assert_close, download, random, upload};
use crate::support::*;
use cuguard::expr::{Array, Expr, InPlace};
use cuguard::fft::{Fusion, Mode};
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;

const BOTH: [Fusion; 2] = [Fusion::Auto, Fusion::Off];

pub fn a_filter_bank_adds_up_its_powers_in_the_pass() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(2));
    let (taps, bands, channels) = (2, 3, 16);
    let bank = Job::new(move |samples: Expr<Complex<i8>>, window: Real| {
        let weighted = samples.cast::<C64>().frames(0, taps, 1) * window;
        weighted.sum(1).fft(-1).norm_sqr().reshape([bands as isize, -1, channels as isize]).mean(1)
    });
    // With many frames, each line adds up several, and the last has fewer.
    for frames in [17, 30_011] {
        let rows = bands * frames + taps - 1;
        let samples =
            Vec::from_iter((0..rows * channels).map(|_| Complex::new(rng.i8(..), rng.i8(..))));
        let window = Vec::from_iter((0..taps * channels).map(|_| rng.f64()));
        let term = |at: usize, tap: usize| {
            let Complex { re, im } = samples[at + tap * channels];
            C64::new(re.into(), im.into()) * window[tap * channels + at % channels]
        };
        let folded =
            (0..bands * frames * channels).map(|at| (0..taps).map(|tap| term(at, tap)).sum());
        let spectra =
            reference::forward(&Vec::from_iter(folded), &[bands * frames, channels], &[1], false);
        let mut expected = vec![C64::ZERO; bands * channels];
        for (at, value) in spectra.iter().enumerate() {
            expected[at / (frames * channels) * channels + at % channels] +=
                value.norm_sqr() / frames as f64;
        }

        let plan = bank.plan(stream.context(), &[&[rows, channels], &[taps, channels]])?;
        assert!(plan.explain().starts_with("fft, mean along"), "{}", plan.explain());
        assert!(frames < 100 || plan.temporary_bytes() < 8 * spectra.len() * 2 / 3);
        let (samples, window) = (stream.upload(&samples)?, stream.upload(&window)?);
        poison_the_pool(&stream)?;
        let powers = plan.call(&stream, (&samples, &window))?.into_buffer();
        assert_close(&download::<f64, _>(&stream, &powers)?, &expected, 1e-13, frames);
    }
    Ok(())
}

/// Each round of these moves the elements by one place along the last axis.
pub fn turned_loops_and_those_on_chip_do_each_round_once() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let delay = |frequencies: Real| Expr::cis(frequencies * -std::f64::consts::TAU);
    for (shape, count) in
        [[1, 16], [6, 16]].into_iter().flat_map(|it| [1, 2, 5].map(|count| (it, count)))
    {
        let values = random::<f64>(&mut Rng::with_seed(3), shape[0] * 16, false);
        let mut expected = values.clone();
        expected.chunks_mut(16).for_each(|row| row.rotate_right(count));
        let signal = Array::new(upload::<f64, f64>(&stream, &values)?, &shape)?;
        let moved = Job::new(move |x: Real| {
            let step = |z: Field| (z.fft(..) * delay(fftfreq(16, 1.0))).ifft(..);
            [
                repeat(count, x.cast(), step).re(),
                repeat(count, x, |x| step(x.cast()).re()),
                repeat(count, x, |x| (x.rfft(..) * delay(rfftfreq(16, 1.0))).irfft(..)),
            ]
        });
        for result in moved.call(&stream, &signal)? {
            let actual = download::<f64, _>(&stream, &result.into_buffer())?;
            assert_close(&actual, &expected, 1e-13, (shape, count));
        }
    }
    Ok(())
}

pub fn nothing_is_overwritten_before_it_is_read() -> Outcome {
    let (stream, len) = (Context::primary(0)?.new_stream()?, 5000);
    let values = Vec::from_iter(0..len as i64);
    let mut data = stream.upload(&values)?;
    Job::new(|x: Expr<i64>| x.flip(0)).run(&stream, InPlace(0), &mut data)?;
    assert!(stream.download(&data)?.iter().eq(values.iter().rev()));

    let fibonacci = Job::new(|x: Expr<i64>| repeat(10, [x, x], |[a, b]| [b, a + b.roll(0, 1)]));
    let mut expected = [values.clone(), values.clone()];
    for _ in 0..10 {
        let [a, b] = expected;
        let sum = (0..len).map(|at| a[at] + b[(at + len - 1) % len]).collect();
        expected = [b, sum];
    }
    let results = fibonacci.call(&stream, &stream.upload(&values)?)?;
    assert!([stream.download(&results[0])?, stream.download(&results[1])?] == expected);
    Ok(())
}

/// The sum is last read early in a round, and later temporaries of that round must not take its memory.
pub fn what_a_loop_reads_lasts_through_all_its_rounds() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let job = Job::new(|x: Expr<i64>| {
        let spread = |x: Expr<i64>| x.sum(0).broadcast_to(20);
        let total = spread(x);
        repeat(3, x, |x| spread(spread(spread(x + total) + x) + x) % 997)
    });
    let round = |x: i64, total: i64| 20 * (20 * (20 * (x + total) + x) + x) % 997;
    let values = Vec::from_iter(1..=20i64);
    let first = 20 * (20 * (210 + 20 * 210) + 210) + 210;
    let expected = round(round(first % 997, 210), 210);
    assert_eq!(stream.download(&job.call(&stream, &stream.upload(&values)?)?)?, [expected; 20]);
    Ok(())
}

pub fn a_nan_reaches_only_its_own_outputs_of_a_convolution() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let smooth = Job::new(|x: Real, kernel: Real| (x * 2.0).convolve(-1, kernel, Mode::Full) + 1.0);
    let mut values = vec![1.0; 2 * 1000];
    values[1500] = f64::NAN;
    let signal = Array::upload(&stream, &values, &[2, 1000])?;
    for (fusion, taps) in BOTH.into_iter().flat_map(|it| [3, 300].map(|taps| (it, taps))) {
        let kernel = stream.upload(&vec![1.0; taps])?;
        let output =
            stream.download(&smooth.clone().fusion(fusion).call(&stream, (&signal, &kernel))?)?;
        let (spoilt, first) =
            ((0..output.len()).filter(|&at| output[at].is_nan()), 999 + taps + 500);
        assert!(spoilt.eq(first..first + taps), "{fusion:?} with {taps} taps");
    }
    Ok(())
}

pub fn a_real_inverse_inherits_its_length_even_with_no_rows() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let there_and_back = Job::new(|x: Real| (x.rfft(-1) * 2.0).irfft(-1));
    for shape in [[3, 8], [3, 9], [3, 1], [0, 8], [0, 9]] {
        let result = there_and_back.call(&stream, &Array::zeros(&stream, &shape)?)?;
        assert_eq!(result.shape(), shape);
    }
    Ok(())
}

pub fn a_long_real_filter_takes_one_gain_for_each_line() -> Outcome {
    fn gains(shape: [usize; 2]) -> Field {
        constant(&[C64::new(0.3, 0.6), C64::new(-2.0, 1.0)][..shape[0] * shape[1]], shape)
    }
    let closures: [fn(Field) -> Field; 3] = [
        |z| (z.re().rfft(1) * gains([2, 1])).irfft(1).cast(),
        |z| (z.re().rfft(1) * gains([1, 1])).irfft(1).cast(),
        |z| (z.permute([1, 0]).im().rfft(0) * gains([1, 2])).irfft(0).cast(),
    ];
    for (case, closure) in closures.into_iter().enumerate() {
        [12_000, 1 << 16]
            .into_iter()
            .try_for_each(|len| assert_forms_agree(closure, &[2, len], case))?;
    }
    Ok(())
}
