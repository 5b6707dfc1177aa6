//! Sums that have schedules of their own: products of matrices, bands, and overlapping frames.

use super::{Field, Real, poison_the_pool};
use crate::support::reference::{self, C64, assert_close, download, random, upload};
use crate::support::*;
use cuguard::expr::{Array, Expr};
use cuguard::fft::Fusion;
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;

/// A thread takes the results of several rows, whose axis comes after the reduced one.
pub fn peaks_of_products_keep_their_places() -> Outcome {
    let ([terms, rows, columns], rng) = ([40, 6, 512], &mut Rng::with_seed(6));
    let stream = Context::primary(0)?.new_stream()?;
    let [a, b] =
        [rows, columns].map(|len| Vec::from_iter((0..terms * len).map(|_| rng.i32(-99..99))));
    let (left, right) = (
        Array::upload(&stream, &a, &[terms, rows, 1])?,
        Array::upload(&stream, &b, &[terms, 1, columns])?,
    );
    let places =
        Job::new(|a: Expr<i32>, b: Expr<i32>| (a * b).argmin(0)).call(&stream, (&left, &right))?;
    let place = |at: usize| {
        (0..terms).min_by_key(|k| a[k * rows + at / columns] * b[k * columns + at % columns])
    };
    assert!(
        stream
            .download(&places)?
            .into_iter()
            .map(|it| Some(it as usize))
            .eq((0..rows * columns).map(place))
    );
    Ok(())
}

/// Short sums are maps and long ones reductions. The columns are split among blocks if they divide into warps.
pub fn a_small_matrix_times_a_large_one() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(4));
    let product = Job::new(|a: Expr<i64>, b: Expr<i64>| (a.insert_axis(-1) * b).sum(1));
    let many = [8, 33, effort(512, 1 << 17)];
    for [rows, terms, columns] in
        [[3, 4, 1 << 14], [2, 5, 16_411], [3, 17, 1024], [9, 20, 821], many]
    {
        let [a, b] =
            [rows, columns].map(|len| Vec::from_iter((0..len * terms).map(|_| rng.i64(-99..99))));
        let entry = |at: usize| {
            (0..terms)
                .map(|k| a[at / columns * terms + k] * b[k * columns + at % columns])
                .sum::<i64>()
        };
        let (left, right) = (
            Array::upload(&stream, &a, &[rows, terms])?,
            Array::upload(&stream, &b, &[terms, columns])?,
        );
        let mut transposed = Array::zeros(&stream, &[columns, rows])?;
        product.run(&stream, (&left, &right), transposed.view_mut().permute([1, 0])?)?;
        poison_the_pool(&stream)?;
        let again = transposed.view().permute([1, 0])?.to_array(&stream)?;
        for result in [product.call(&stream, (&left, &right))?, again] {
            let actual = stream.download(&result)?;
            assert!(
                actual.into_iter().eq((0..rows * columns).map(entry)),
                "{rows}, {terms}, {columns}"
            );
        }
    }
    Ok(())
}

pub fn many_short_rows_are_summed() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(5));
    for len in [4, 5, 16] {
        let values = Vec::from_iter((0..4099 * len).map(|_| rng.i64(-99..99)));
        let rows = Array::upload(&stream, &values, &[4099, len])?;
        let sums = Job::new(|x: Expr<i64>| x.sum(-1) + 1).call(&stream, &rows)?;
        let expected = values.chunks(len).map(|row| row.iter().sum::<i64>() + 1);
        assert!(stream.download(&sums)?.into_iter().eq(expected), "{len}");
    }
    Ok(())
}

pub fn random_bands_of_a_spectrum() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(6));
    for (len, count) in [(16, 1), (30, 7), (64, 33), (37, 5), (8, 12)] {
        let (bins, values) = (len / 2 + 1, random::<f64>(rng, 3 * len, false));
        let band = |_| {
            let first = rng.usize(..bins);
            (first, Vec::from_iter((0..rng.usize(1..=bins - first)).map(|_| rng.f64())))
        };
        let rows = Vec::from_iter((0..count).map(band));
        let spectra = reference::forward(&values, &[3, len], &[1], true);
        let expected = Vec::from_iter(spectra.chunks(bins).flat_map(|spectrum| {
            rows.iter().map(|(first, weights)| {
                let terms = weights.iter().zip(&spectrum[*first..]);
                C64::from(terms.map(|(weight, z)| weight * z.norm_sqr()).sum::<f64>())
            })
        }));
        let bands =
            Vec::from_iter(rows.into_iter().map(|(first, weights)| Band::new(first, weights)));
        let levels = Job::new(move |x: Real| x.rfft(-1).norm_sqr().band_sums(-1, &bands));
        let signal = Array::new(upload::<f64, f64>(&stream, &values)?, &[3, len])?;
        for fusion in [Fusion::Auto, Fusion::Off] {
            poison_the_pool(&stream)?;
            let actual = levels.clone().fusion(fusion).call(&stream, &signal)?.into_buffer();
            assert_close(
                &download::<f64, _>(&stream, &actual)?,
                &expected,
                1e-13,
                (len, count, fusion),
            );
        }
    }
    Ok(())
}

pub fn inverses_overlap_at_any_hop() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(7));
    for (frames, len, hop) in
        [(1, 8, 3), (40, 16, 4), (9, 30, 7), (5, 12, 12), (4, 6, 9), (6, 37, 10)]
    {
        let (shape, samples) = ([2, frames, len], (frames - 1) * hop + len);
        let spectra = random::<f64>(rng, 2 * frames * len, true);
        let mut expected = vec![C64::ZERO; 2 * samples];
        for (at, value) in reference::inverse(&spectra, &shape, &[2], false).into_iter().enumerate()
        {
            let (channel, frame) = (at / len / frames, at / len % frames);
            expected[channel * samples + frame * hop + at % len] += value / len as f64;
        }
        let join = Job::new(move |z: Field| z.ifft(-1).overlap_add(1, hop));
        let spectra = Array::upload(&stream, &spectra, &shape)?;
        for fusion in [Fusion::Auto, Fusion::Off] {
            poison_the_pool(&stream)?;
            let actual = stream.download(&join.clone().fusion(fusion).call(&stream, &spectra)?)?;
            assert_close(&actual, &expected, 1e-13, (shape, hop, fusion));
        }
    }
    Ok(())
}

#[track_caller]
pub(super) fn assert_forms_agree(
    closure: fn(Field) -> Field,
    shape: &[usize],
    case: usize,
) -> Outcome {
    let (stream, len) = (Context::primary(0)?.new_stream()?, shape.iter().product());
    let input = Array::upload(&stream, &random::<f64>(&mut Rng::with_seed(8), len, true), shape)?;
    let result = |fusion| {
        poison_the_pool(&stream)?;
        stream.download(&Job::new(closure).fusion(fusion).call(&stream, &input)?)
    };
    assert_close(&result(Fusion::Auto)?, &result(Fusion::Off)?, 1e-13, (case, shape));
    Ok(())
}

/// The sum has 34 places, and its pass covers 36.
pub fn views_of_overlapped_frames_agree_with_cufft() -> Outcome {
    let closures: [fn(Field) -> Field; 4] = [
        |z| z.ifft(-1).overlap_add(1, 6).roll(-1, 1),
        |z| z.ifft(-1).overlap_add(1, 6).reshape(-1),
        |z| z.ifft(-1).overlap_add(1, 6).flip(1),
        |z| z.ifft(-1).overlap_add(1, 6).slice(1, 3..),
    ];
    closures
        .into_iter()
        .enumerate()
        .try_for_each(|(case, it)| assert_forms_agree(it, &[2, 4, 16], case))
}

/// Lines that would stay on chip as rows, where a sum could join their pass, are too long for that as columns.
pub fn sums_of_filtered_columns_agree_with_cufft() -> Outcome {
    let closures: [fn(Field) -> Field; 2] = [
        |z| z.permute([1, 0]).fft(-1).ifft(-1).overlap_add(0, 1024),
        |z| z.permute([1, 0]).fft(-1).ifft(-1).sum(0),
    ];
    for (case, closure) in closures.into_iter().enumerate() {
        assert_forms_agree(closure, &[4096, 20], case)?;
        assert_forms_agree(closure, &[8192, 20], case)?;
    }
    Ok(())
}
