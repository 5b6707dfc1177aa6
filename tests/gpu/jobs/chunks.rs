//! Batches that are large enough to be done in chunks or in slabs.

use super::{Field, assert_explains, poison_the_pool};
use crate::support::reference::{self, C64, assert_close, random, weigh};
use crate::support::*;
use cuguard::expr::{Array, Expr, InPlace};
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;

/// Rows repeat with this period, which no chunk's length is a multiple of.
const PERIOD: usize = 7;
/// Just over two thirds of an H200's cache, from where on a batch has chunks.
const BYTES: usize = 41 << 20;

/// One period of rows, and the whole batch.
fn batch(stream: &Stream, row: &[usize]) -> Result<(Vec<C64>, Array<C64>)> {
    let len: usize = row.iter().product();
    let (period, rows) =
        (random::<f64>(&mut Rng::with_seed(1), PERIOD * len, true), BYTES / 16 / len);
    let repeated = &period.repeat(rows.div_ceil(PERIOD))[..rows * len];
    Ok((period, Array::upload(stream, repeated, &[&[rows], row].concat())?))
}

#[track_caller]
fn assert_periodic(actual: &[C64], period: &[C64]) {
    for (at, rows) in actual.chunks(period.len()).enumerate() {
        assert_close(rows, &period[..rows.len()], 1e-14, at);
    }
}

pub fn a_filter_of_images_in_chunks() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    // An axis of a large prime keeps the volumes from staying on chip, though their planes do.
    let (stream, shape, axes) = (Context::primary(0)?.new_stream()?, [PERIOD, 37, 2, 4], [1, 2, 3]);
    let (period, mut images) = batch(&stream, &shape[1..])?;
    let response = Array::upload(&stream, &period[100..][..296], &shape[1..])?;
    let spectra = reference::forward(&period, &shape, &axes, false);
    let product = weigh(&spectra, &period[100..][..296], &shape, &axes);
    let expected =
        reference::scaled(reference::inverse(&product, &shape, &axes, false), 1.0 / 296.0);

    let filter = Job::new(|images: Field, response: Field| (images.fft(1..) * response).ifft(1..));
    let plan = filter.plan(stream.context(), &[images.shape(), response.shape()])?;
    assert_explains(&plan, " chunks");
    for _ in 0..effort(0, 1) {
        poison_the_pool(&stream)?;
        assert_periodic(&stream.download(&plan.call(&stream, (&images, &response))?)?, &expected);
    }
    plan.run(&stream, (InPlace(0), &response), &mut images)?;
    // Another stream has to wait for both lanes.
    assert_periodic(&stream.context().new_stream()?.download(&images)?, &expected);
    Ok(())
}

/// The other axes stay in chunks, but what they leave for the rows must hold the whole batch.
pub fn a_deck_takes_its_chains_out_of_their_chunks() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, volume) = (Context::primary(0)?.new_stream()?, [37, 37, 30]);
    let ((period, pairs), count) = (batch(&stream, &[2, 37, 37, 16])?, 37 * 37 * 30);
    let fields =
        reference::inverse(&period, &[&[PERIOD, 2], &volume[..]].concat(), &[2, 3, 4], true);
    let product = |pair: &[C64]| Vec::from_iter((0..count).map(|at| pair[at] * pair[count + at]));
    let expected = Vec::from_iter(fields.chunks(2 * count).flat_map(product));

    let job = Job::new(move |pairs: Field| {
        let [first, second] = (pairs.irfft((2.., volume)) * count as f64).unstack(1);
        (first * second).cast::<C64>()
    });
    let plan = job.plan(stream.context(), &[pairs.shape()])?;
    assert_explains(&plan, " chunks");
    assert_explains(&plan, "; map");
    poison_the_pool(&stream)?;
    assert_periodic(&stream.download(&plan.call(&stream, &pairs)?)?, &expected);
    Ok(())
}

pub fn the_peaks_of_long_inverses_in_chunks() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, len) = (Context::primary(0)?.new_stream()?, 1 << 15);
    let (period, spectra) = batch(&stream, &[len])?;
    let peaks =
        Job::new(|spectra: Field| -> (Expr<f64>, _) { spectra.ifft(1).re().max_with_index(1) });
    let plan = peaks.plan(stream.context(), &[spectra.shape()])?;
    assert_explains(&plan, " chunks");
    poison_the_pool(&stream)?;
    let (heights, places) = plan.call(&stream, &spectra)?;

    let signals = reference::inverse(&period, &[PERIOD, len], &[1], false);
    let peak = |row: &[C64]| {
        let place = (0..len).max_by(|&a, &b| row[a].re.total_cmp(&row[b].re)).unwrap();
        (C64::from(row[place].re / len as f64), place as i64)
    };
    let (expected, at): (Vec<_>, Vec<_>) = signals.chunks(len).map(peak).unzip();
    assert_periodic(
        &Vec::from_iter(stream.download(&heights)?.into_iter().map(C64::from)),
        &expected,
    );
    assert!(stream.download(&places)?.iter().eq(at.iter().cycle().take(spectra.shape()[0])));
    Ok(())
}

pub fn chunks_give_what_a_small_batch_does() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, row) = (Context::primary(0)?.new_stream()?, [37, 5]);
    let (period, images) = batch(&stream, &row)?;
    let few = Array::upload(&stream, &period, &[PERIOD, row[0], row[1]])?;
    let closures: [fn(Field) -> [Field; 2]; 3] = [
        // Padding, a gain for each row, a crop, and a result on the way.
        |z| {
            let spectra = z.fft((1.., [41, 6]));
            [(spectra * z.slice(1, ..1).slice(2, ..1)).ifft(1..).slice(1, 1..14), spectra]
        },
        // Real rows of an odd length, and a sum in the last pass.
        |z| {
            let smooth = (z.re().rfft((1.., [41, 9])) * 0.5).irfft(1..);
            [smooth.cast(), smooth.sum(2).cast()]
        },
        |z| [repeat(2, z, |z| (z.fft(1..) * 0.5).ifft(1..)).fftshift(1..), z],
    ];
    for closure in closures {
        let job = Job::new(closure);
        let plan = job.plan(stream.context(), &[images.shape()])?;
        assert_explains(&plan, " chunks");
        poison_the_pool(&stream)?;
        for (all, some) in plan.call(&stream, &images)?.iter().zip(job.call(&stream, &few)?) {
            assert_periodic(&stream.download(all)?, &stream.download(&some)?);
        }
    }
    Ok(())
}

pub fn slabs_add_up_their_sums_and_follow_any_strides() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, rows, len) = (Context::primary(0)?.new_stream()?, 4 * 52_501, 15);
    let mut rng = Rng::with_seed(1);
    let period = Vec::from_iter((0..PERIOD * len).map(|_| rng.i8(..)));
    let samples =
        Array::upload(&stream, &period.repeat(rows / PERIOD + 1)[..rows * len], &[rows, len])?;
    let wide = Vec::from_iter(period.iter().map(|&it| C64::from(f64::from(it))));
    let spectra = reference::forward(&wide, &[PERIOD, len], &[1], false);
    let product = |row: usize, at: usize| {
        let spectrum = &spectra[(rows - 1 - row) % PERIOD * len..];
        spectrum[at] * spectrum[(at + 1) % len]
    };

    let job = Job::new(|samples: Expr<i8>, scale: Expr<f64>| {
        let spectra = samples.cast::<f64>().fft(1);
        let products = spectra * spectra.roll(1, -1);
        (products.mean(0) * scale, products.slice(1, 3..4).re().cast::<f32>())
    });
    let plan = job.plan(stream.context(), &[&[rows, len], &[]])?;
    assert!(
        plan.explain().contains("times:") && plan.temporary_bytes() < 8 * rows * len + (1 << 20),
        "{}",
        plan.explain()
    );
    poison_the_pool(&stream)?;
    let (means, thirds) = job.call(&stream, (samples.view().flip(0)?, 2.0))?;
    let mean = |at| (0..rows).map(|row| product(row, at)).sum::<C64>() * 2.0 / rows as f64;
    assert_close(&stream.download(&means)?, &Vec::from_iter((0..len).map(mean)), 1e-11, "means");
    let thirds =
        Vec::from_iter(stream.download(&thirds)?.into_iter().map(|it| C64::from(f64::from(it))));
    assert_close(
        &thirds,
        &Vec::from_iter((0..rows).map(|row| C64::from(product(row, 3).re))),
        1e-6,
        "rows",
    );
    Ok(())
}
