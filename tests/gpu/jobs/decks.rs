//! Passes that transform the rows of several layers, and combine those on chip.

use super::{Field, Real, assert_explains, poison_the_pool};
use crate::support::reference::{self, C64, assert_close, random};
use crate::support::transforms::GENERATED;
use crate::support::*;
use cuguard::expr::{Array, Expr, InPlace};
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;

/// One layer of an array of `[outer, layers, inner]`.
fn layer(values: &[C64], [layers, inner]: [usize; 2], at: usize) -> Vec<C64> {
    values.chunks(inner).skip(at).step_by(layers).flatten().copied().collect()
}

/// The products of a pseudo-spectral solver, with the layers first or inside a batch, and with rows that are short, odd or
/// cut.
pub fn products_of_fields_share_a_pass_with_their_transforms() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(4));
    for (outer, rows, len) in [(1, 5, 256), (3, 7, 60), (2, 33, 8), (1, 9, 45), (5, 1, 2)] {
        let (half, kept) = (len / 2 + 1, len / 3 + 1);
        let (fields, product) = ([outer, 3, rows, len], [outer, rows, len]);
        let spectra = random::<f64>(&mut rng, outer * 3 * rows * half, true);
        let values = reference::inverse(&spectra, &fields, &[3], true);
        let [u, v, w] = [0, 1, 2].map(|at| layer(&values, [3, rows * len], at));
        let terms = (0..u.len())
            .map(|at| (u[at] * v[at] / len as f64 - w[at]) / len as f64 + (at / len % rows) as f64);
        let whole = reference::forward(&Vec::from_iter(terms), &product, &[2], true);
        let expected = Vec::from_iter(whole.chunks(half).flat_map(|it| &it[..kept]).copied());

        let job = Job::new(move |spectra: Field| {
            let [u, v, w] = spectra.irfft((-1, len)).unstack(1);
            (u * v - w + arange(rows).insert_axis(1).cast::<f64>()).rfft(-1).slice(-1, ..kept)
        });
        let plan = job.fusion(GENERATED).plan(stream.context(), &[&[outer, 3, rows, half]])?;
        assert_explains(&plan, "; rfft");
        poison_the_pool(&stream)?;
        let result = plan.call(&stream, &stream.upload(&spectra)?)?;
        assert_close(&stream.download(&result)?, &expected, 1e-14, fields);
    }
    Ok(())
}

/// Both axes are transformed, so the rows have to come last. The norm follows in kernels of its own.
pub fn coils_are_summed_in_the_pass_of_their_rows() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(5));
    for shape @ [coils, rows, len] in [[16, 120, 320], [5, 300, 100], [2, 700, 34]] {
        let [spectra, maps] = [(); 2].map(|()| random::<f32>(&mut rng, coils * rows * len, true));
        let images = reference::forward(&spectra, &shape, &[1, 2], false);
        let pixel = |at: usize| {
            (at..images.len()).step_by(rows * len).map(|it| maps[it].conj() * images[it]).sum()
        };
        let expected: Vec<C64> = (0..rows * len).map(pixel).collect();

        let job = Job::new(|spectra: Expr<Complex<f32>>, maps: Expr<Complex<f32>>| {
            let image = (maps.conj() * spectra.fft(1..)).sum(0);
            (image, image.norm_sqr().sum(..))
        });
        let plan = job.fusion(GENERATED).plan(stream.context(), &[&shape, &shape])?;
        assert_explains(&plan, "; map");
        let [spectra, maps] =
            [spectra, maps].map(|it| reference::upload::<f32, Complex<f32>>(&stream, &it));
        poison_the_pool(&stream)?;
        let (image, norm) = plan.call(&stream, (&spectra?, &maps?))?;
        assert_close(
            &reference::download::<f32, _>(&stream, &image.into_buffer())?,
            &expected,
            1e-6,
            shape,
        );
        let total = expected.iter().map(C64::norm_sqr).sum::<f64>();
        assert_close(&[f64::from(stream.download(&norm)?[0]).into()], &[total.into()], 1e-5, shape);
    }
    Ok(())
}

/// A block must not read what another writes, and a sum cannot follow by itself if its terms are never written.
pub fn a_deck_waits_for_all_that_it_reads() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, shape @ [_, rows, len]) = (Context::primary(0)?.new_stream()?, [2, 40, 256]);
    let values = random::<f64>(&mut Rng::with_seed(7), 2 * rows * len, true);
    let x = Array::upload(&stream, &values, &shape)?;
    let spectra = reference::forward(&values, &shape, &[2], false);
    let sums = Vec::from_iter((0..rows * len).map(|at| spectra[at] + spectra[rows * len + at]));

    let job = Job::new(|x: Field| {
        let doubled = x * 2.0;
        (doubled, doubled.fft(-1).sum(0) + doubled.at(0, 0).flip(0))
    });
    let flipped = values[..rows * len].chunks(len).rev().flatten();
    let expected = Vec::from_iter(sums.iter().zip(flipped).map(|(sum, it)| 2.0 * (sum + it)));
    let (_, result) = job.fusion(GENERATED).call(&stream, &x)?;
    assert_close(&stream.download(&result)?, &expected, 1e-14, "flipped");

    let job = Job::new(|x: Field| {
        let costly = x.fft(-1).sum(0).norm_sqr().ln();
        (costly + 1.0, costly.sum(..))
    });
    let (_, total) = job.fusion(GENERATED).call(&stream, &x)?;
    let expected = sums.iter().map(|it| it.norm_sqr().ln()).sum::<f64>();
    assert_close(&[stream.download(&total)?[0].into()], &[expected.into()], 1e-12, "total");
    Ok(())
}

/// In place, one block would write rows that another has yet to read, and a sum would see the new values.
pub fn a_deck_overwrites_nothing_unread() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, shape @ [rows, len]) = (Context::primary(0)?.new_stream()?, [40, 256]);
    let values = random::<f64>(&mut Rng::with_seed(6), rows * len, true);
    let spectra = reference::forward(&values, &shape, &[1], false);
    let squared = |it: Field| {
        let [once, twice] =
            (it * (arange(2) + 1).cast::<f64>().reshape([2, 1, 1])).fft(-1).unstack(0);
        once * twice
    };
    let of_spectrum = |it: &C64| 2.0 * it * it;

    let mut x = Array::upload(&stream, &values, &shape)?;
    Job::new(move |x: Field| squared(x.flip(0))).fusion(GENERATED).run(
        &stream,
        InPlace(0),
        &mut x,
    )?;
    let flipped = Vec::from_iter(spectra.chunks(len).rev().flatten().map(of_spectrum));
    assert_close(&stream.download(&x)?, &flipped, 1e-14, "flipped");

    let job = Job::new(move |x: Field, y: Field| -> (Field, Real) {
        let new = squared(y) + x;
        (new, (new - x).norm_sqr().sum(..))
    });
    let (y, mut change) =
        (Array::upload(&stream, &values, &shape)?, Array::<f64>::zeros(&stream, &[])?);
    job.fusion(GENERATED).run(&stream, (InPlace(0), &y), (&mut x, &mut change))?;
    let total = flipped.iter().map(C64::norm_sqr).sum::<f64>();
    assert_close(&[stream.download(&change)?[0].into()], &[total.into()], 1e-12, "change");
    Ok(())
}
