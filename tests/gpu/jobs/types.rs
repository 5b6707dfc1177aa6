//! Elements other than `f32` and `f64`, and code that is generic over them.

use crate::support::reference::{self, C64, assert_close, download, random, upload};
use crate::support::*;
use cuguard::expr::{Array, Expr, Float};
use cuguard::fft::Fusion;
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;

/// Half of the circular autocorrelation.
fn correlation<T: Float>(x: Expr<T>) -> Expr<T> {
    let spectrum = x.rfft(-1);
    (spectrum * spectrum.conj() * 0.5).irfft(-1)
}

fn check_generic<T: Float + reference::Float>() -> Outcome {
    let (stream, len) = (Context::primary(0)?.new_stream()?, 30);
    let values = random::<T>(&mut Rng::with_seed(4), len, false);
    let at_lag = |lag| (0..len).map(|at| values[at] * values[(at + lag) % len] * 0.5).sum();
    let expected: Vec<C64> = (0..len).map(at_lag).collect();
    let total = Job::new(|x: Expr<T>| {
        let counted = zeros::<T>(2).scatter_add(0, arange(30) & 1, x, Boundary::Zero);
        stack(0, &[x.sum(0), x.mean(0) * 30.0, x.reshape([2, 15]).sum(1).sum(0), counted.sum(0)])
    });
    let signal = upload::<T, T>(&stream, &values)?;
    for fusion in [Fusion::Auto, Fusion::Off] {
        let result =
            Job::new(correlation::<T>).fusion(fusion).call(&stream, &signal)?.into_buffer();
        assert_close(&download::<T, T>(&stream, &result)?, &expected, 3.0 * T::TOLERANCE, fusion);
    }
    let squares = Vec::from_iter(values.iter().map(|it| C64::from(T::round(it.norm_sqr()).into())));
    let totals = total.call(&stream, &upload::<T, T>(&stream, &squares)?)?.into_buffer();
    assert_close(
        &download::<T, T>(&stream, &totals)?,
        &[squares.iter().sum(); 4],
        T::TOLERANCE,
        len,
    );
    Ok(())
}

pub fn one_function_serves_f32_and_f64() -> Outcome {
    check_generic::<f32>().and(check_generic::<f64>())
}

pub fn halves_are_transformed_and_summed() -> Outcome {
    #[cfg(feature = "half")]
    check_generic::<half::f16>().and(check_generic::<half::bf16>())?;
    Ok(())
}

pub fn scattered_halves_are_rounded_once() -> Outcome {
    #[cfg(feature = "half")]
    {
        use half::f16;
        let stream = Context::primary(0)?.new_stream()?;
        let job = Job::new(|x: Expr<f16>, terms: Expr<f16>| {
            x.scatter_add(0, arange(4) / 2, terms, Boundary::Zero)
        });
        let before = stream.upload(&[-60_000.0, -2048.0].map(f16::from_f32))?;
        let terms = stream.upload(&[40_000.0, 40_000.0, 2048.0, 1.0].map(f16::from_f32))?;
        assert_eq!(
            stream.download(&job.call(&stream, (&before, &terms))?)?,
            [20_000.0, 1.0].map(f16::from_f32)
        );
    }
    Ok(())
}

pub fn integers_are_summed_widely_and_scattered_with_wrapping() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(5));
    let job = Job::new(|x: Expr<i8>, bins: Expr<u64>| {
        let flat = x.reshape(-1);
        let scattered = zeros::<i8>(5).scatter_add(0, bins, flat, Boundary::Wrap);
        (x.sum(1), x.mean(1), x.min_with_index(1), scattered, flat.take(0, bins, Boundary::Edge))
    });
    // A short sum is unrolled, and a long one is a reduction.
    for len in [7, 300] {
        let values = Vec::from_iter((0..3 * len).map(|_| rng.i8(..)));
        let bins = Vec::from_iter(values.iter().map(|_| rng.u64(..) >> rng.u32(..64)));
        let arguments = (&Array::upload(&stream, &values, &[3, len])?, &stream.upload(&bins)?);
        let (sums, means, (least, places), scattered, taken) = job.call(&stream, arguments)?;
        let (sums, means) = (stream.download(&sums)?, stream.download(&means)?);
        let (least, places) = (stream.download(&least)?, stream.download(&places)?);
        for (at, row) in values.chunks(len).enumerate() {
            let sum: i64 = row.iter().map(|&it| i64::from(it)).sum();
            let place = (0..len).min_by_key(|&it| row[it]).unwrap();
            assert_eq!((sums[at], least[at], places[at]), (sum, row[place], place as i64));
            assert!((means[at] - sum as f64 / len as f64).abs() < 1e-12);
        }
        let mut expected = [0i8; 5];
        for (bin, &value) in bins.iter().map(|bin| (bin % 5) as usize).zip(&values) {
            expected[bin] = expected[bin].wrapping_add(value);
        }
        assert_eq!(stream.download(&scattered)?, expected);
        let nearest = bins.iter().map(|&bin| values[bin.min(3 * len as u64 - 1) as usize]);
        assert_eq!(stream.download(&taken)?, Vec::from_iter(nearest));
    }
    Ok(())
}

/// The GPU's own atomic addition takes a subnormal number for 0. Each sum here is exact in any order.
pub fn tiny_values_are_scattered_exactly() -> Outcome {
    let (stream, count) = (Context::primary(0)?.new_stream()?, effort(1 << 10, 1 << 20));
    let job = Job::new(move |terms: Expr<f32>| {
        let bins = arange(5 * count) % 5;
        let values = terms.take(0, arange(5 * count) % 10, Boundary::Edge);
        zeros::<f32>(5).scatter_add(0, bins, values, Boundary::Edge)
    });
    let (least, normal) = (f32::from_bits(1), f32::MIN_POSITIVE);
    let even = [least, 1.5 * normal, least, least, 0.0];
    let odd = [2.0 * least, -normal, 1.0, f32::INFINITY, -least];
    let sums = stream.download(&job.call(&stream, &stream.upload(&[even, odd].concat())?)?)?;
    let expected = even.iter().zip(odd).map(|(even, odd)| (even + odd) * (count / 2) as f32);
    assert_eq!(sums, Vec::from_iter(expected));
    Ok(())
}

pub fn bools_are_carried_padded_and_reduced() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let grow = Job::new(|seeds: Expr<bool>| {
        let step = |mask: Expr<bool>| mask | mask.pad(1, 1, 0, Boundary::Zero).slice(1, ..-1);
        let mask = repeat(3, seeds, step);
        (mask, mask.sum(1), mask.amax(1), mask.amin(1), mask.argmax(1))
    });
    let seeds = [[0u8; 20], [1; 20], std::array::from_fn(|at| (at % 9 == 8).into())].concat();
    let (mask, counts, any, all, first) =
        grow.call(&stream, &Array::upload(&stream, &seeds, &[3, 20])?)?;
    let grown = (0..20).map(|at| u8::from(matches!(at, 8..12 | 17..)));
    assert_eq!(stream.download(&mask)?[40..], Vec::from_iter(grown));
    assert_eq!([stream.download(&counts)?, stream.download(&first)?], [[0, 20, 7], [0, 0, 8]]);
    assert_eq!([stream.download(&any)?, stream.download(&all)?], [[0, 1, 1], [0, 1, 0]]);
    Ok(())
}
