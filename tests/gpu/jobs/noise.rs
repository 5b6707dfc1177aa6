//! Random numbers.

use super::Real;
use crate::support::reference::{self, C64, assert_close, normal_at, philox, uniform_at};
use crate::support::*;
use cuguard::expr::Expr;
use cuguard::fft::Fusion;
use cuguard::job::*;
use cuguard::*;

pub fn uniform_numbers_are_those_of_philox() -> Outcome {
    // From Random123's known answers.
    assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(philox([!0; 4], [!0; 2]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);

    let stream = Context::primary(0)?.new_stream()?;
    let draw = Job::new(|seed: Expr<u64>| {
        let far = uniform::<f64>(seed, [1 << 20, 1 << 20]).at(0, -1).slice(0, ..100);
        (uniform::<f32>(seed, [4, 25]), uniform::<f64>(seed, 100), far)
    });
    for seed in [0, 1, u64::MAX, 0x299f_31d0_a409_3822] {
        let expected = |first: u64, bits| {
            Vec::from_iter((0..100).map(|at| uniform_at(seed, first + at, bits)))
        };
        let (singles, doubles, far) = draw.call(&stream, seed)?;
        assert!(stream.download(&singles)?.into_iter().map(f64::from).eq(expected(0, 24)));
        assert_eq!(stream.download(&doubles)?, expected(0, 53));
        assert_eq!(stream.download(&far)?, expected((1 << 40) - (1 << 20), 53));
    }
    Ok(())
}

pub fn normal_numbers_have_their_moments() -> Outcome {
    let (stream, count) = (Context::primary(0)?.new_stream()?, effort(40_000, 1 << 24));
    let moments = Job::new(move |seed: Expr<u64>| {
        let x: Real = normal::<f32>(seed, count).cast();
        let (next, even) = (normal::<f64>(seed + 1, count), uniform::<f64>(seed, count));
        stack(0, &[x, x * x, x.powi(3), x.powi(4), x * next, x * even].map(|it| it.mean(0)))
    });
    // Each one's mean, and the variance of its terms.
    let expected = [(0.0, 1.0), (1.0, 2.0), (0.0, 15.0), (3.0, 96.0), (0.0, 1.0), (0.0, 1.0 / 3.0)];
    for (actual, (mean, variance)) in
        stream.download(&moments.call(&stream, 9)?)?.iter().zip(expected)
    {
        assert!(
            (actual - mean).abs() < 5.0 * (variance / count as f64).sqrt(),
            "{actual} for {mean}"
        );
    }
    Ok(())
}

pub fn no_schedule_changes_the_random_numbers() -> Outcome {
    let (stream, shape) = (Context::primary(0)?.new_stream()?, [6, 64]);
    let alone = Job::new(move |seed: Expr<u64>| normal::<f64>(seed, shape));
    let numbers = stream.download(&alone.call(&stream, 5)?)?;
    let expected = Vec::from_iter((0..6 * 64).map(|at| C64::from(normal_at(5, at, false))));
    assert_close(&Vec::from_iter(numbers.iter().map(C64::from)), &expected, 1e-14, shape);
    let spectra = reference::forward(&expected, &shape, &[0], false);
    let fused = Job::new(move |seed: Expr<u64>| {
        let noise = normal::<f64>(seed, shape);
        (noise, noise.fft(0))
    });
    for fusion in [Fusion::Auto, Fusion::Off] {
        let (noise, transformed) = fused.clone().fusion(fusion).call(&stream, 5)?;
        assert_eq!(stream.download(&noise)?, numbers);
        assert_close(&stream.download(&transformed)?, &spectra, 1e-14, fusion);
    }
    // A large array is written in another way, unless its seed is a constant.
    for shape in [[257, 259], [3, 1 << 15]] {
        let draw = move |seed: Expr<u64>| (normal::<f32>(seed, shape), normal::<f64>(seed, shape));
        let (stored, each) = Job::new(move |seed| (draw(seed), draw(5.into()))).call(&stream, 5)?;
        assert!(
            stream.download(&stored.0)? == stream.download(&each.0)?
                && stream.download(&stored.1)? == stream.download(&each.1)?
        );
        assert_eq!(stream.download(&stored.1)?[..numbers.len()], numbers);
        for (at, single) in (0..).zip(stream.download(&stored.0)?) {
            let error = f64::from(single) - normal_at(5, at, true);
            assert!(error.abs() < 1e-4, "{single} at {at} is off by {error}");
        }
    }
    Ok(())
}
