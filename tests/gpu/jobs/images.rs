//! Real filters of small images, whose passes take pairs of neighbours as complex numbers.

use super::{Field, Real};
use crate::support::reference::{self, C64, assert_close, random, weigh};
use crate::support::transforms::GENERATED;
use crate::support::*;
use cuguard::expr::{Array, InPlace};
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;

/// No real kernel has these responses, so the inverse has something to drop at the lowest and the highest frequency.
pub fn real_images_are_filtered_in_pairs() -> Outcome {
    let (folder, mut rng) = (tempfile::tempdir()?, Rng::with_seed(29));
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    set_variable("CUGUARD_DUMP_PTX", folder.path());
    let stream = Context::primary(0)?.new_stream()?;
    let images =
        [&[8, 8][..], &[5, 2], &[7, 6], &[9, 30], &[12, 20], &[4, 3, 10], &[32, 64], &[6, 256]];
    for (index, image) in images.into_iter().enumerate() {
        let (count, last) = (image.iter().product::<usize>(), image.len());
        let (shape, axes) = ([&[4000 / count + 3], image].concat(), Vec::from_iter(1..=last));
        let halved = [&shape[..last], &[shape[last] / 2 + 1]].concat();
        // Every other one is padded along its first axis and its last.
        let cut = index % 2;
        let inside =
            |at: usize| at % count >= cut * (count / image[0]) && at % image[last - 1] >= cut;
        let signal = random::<f64>(&mut rng, shape[0] * count, false);
        let response = random::<f64>(&mut rng, halved[1..].iter().product(), true);
        let squared = |(at, it): (usize, &C64)| if inside(at) { it * it } else { C64::ZERO };
        let spectra = reference::forward(
            &Vec::from_iter(signal.iter().enumerate().map(squared)),
            &shape,
            &axes,
            true,
        );
        let filtered =
            reference::inverse(&weigh(&spectra, &response, &halved, &axes), &shape, &axes, true);
        let expected =
            Vec::from_iter(filtered.iter().zip(&signal).map(|(y, x)| y / count as f64 + x));

        let job = Job::new(move |x: Real, response: Field| {
            let padded = [1, -1]
                .iter()
                .fold(x * x, |all, &axis| all.slice(axis, cut..).pad(axis, cut, 0, Boundary::Zero));
            (padded.rfft(1..) * response).irfft(1..) + x
        });
        let mut x = Array::upload(&stream, &Vec::from_iter(signal.iter().map(|it| it.re)), &shape)?;
        let response = Array::upload(&stream, &response, &halved[1..])?;
        let job = job.fusion(GENERATED);
        let apart = job.call(&stream, (&x, &response))?;
        job.run(&stream, (InPlace(0), &response), &mut x)?;
        for result in [apart, x] {
            let values = Vec::from_iter(stream.download(&result)?.into_iter().map(C64::from));
            assert_close(&values, &expected, 1e-14, image);
        }
        // A pass is named after the elements of its image.
        let name = format!("cuguard_pass_{}-", count / 2);
        let is_named =
            |file: std::fs::DirEntry| file.file_name().to_string_lossy().starts_with(&name);
        assert!(
            simulator().is_none() || folder.path().read_dir()?.flatten().any(is_named),
            "{image:?}"
        );
    }
    Ok(())
}
