//! Inputs for which cuFFT's answer is not NumPy's. The default gives NumPy's with either engine.

use crate::support::reference::{self, C64, assert_close, download, random, upload};
use crate::support::transforms::GENERATED;
use crate::support::*;
use cuguard::fft::*;
use cuguard::*;
use fastrand::Rng;

/// The default leaves these small jobs to cuFFT.
pub const ENGINES: [Fusion; 2] = [Fusion::Auto, GENERATED];

pub fn rows_of_a_batch_never_mix() -> Outcome {
    const SPOILED: usize = 3;
    let stream = Context::primary(0)?.new_stream()?;
    let context = stream.context();
    for (len, fusion) in
        [1009, 2047, 4095, 1024].into_iter().flat_map(|len| ENGINES.map(|it| (len, it)))
    {
        let (shape, clean) = ([8, len], random::<f32>(&mut Rng::with_seed(30), 8 * len, false));
        let plan =
            FftPlan::<Real<f32>>::builder(&shape).axes(&[1]).fusion(fusion).build(context)?;
        let mut filter =
            Filter::<Real<f32>>::builder(&shape).axes(&[1]).fusion(fusion).build(context)?;
        filter.set_response(&stream, &stream.upload(&vec![Complex::ONE; len / 2 + 1])?)?;
        let mut fir =
            Convolution::<Real<f32>>::builder(&shape, &[1]).fusion(fusion).build(context)?;
        fir.set_kernel(&stream, &stream.upload(&[1.0])?)?;
        let check = |actual: Vec<C64>, expected: &[C64], what| {
            let rows = actual.chunks(actual.len() / 8).zip(expected.chunks(actual.len() / 8));
            for (row, (actual, expected)) in rows.enumerate().filter(|(row, _)| *row != SPOILED) {
                assert_close(actual, expected, 2e-6, (what, len, row, fusion));
            }
        };
        for outlier in [f64::NAN, 1e8] {
            let mut values = clean.clone();
            values[SPOILED * len + 5].re = outlier;
            let signal = upload::<f32, f32>(&stream, &values)?;
            let (mut spectrum, mut output) =
                (stream.zeros(plan.spectrum_len())?, stream.zeros(8 * len)?);
            plan.forward(&stream, &signal, &mut spectrum)?;
            check(
                download::<f32, _>(&stream, &spectrum)?,
                &reference::forward(&clean, &shape, &[1], true),
                "forward",
            );
            plan.inverse(&stream, &mut spectrum, &mut output)?;
            check(download::<f32, _>(&stream, &output)?, &clean, "inverse");
            filter.apply(&stream, &signal, &mut output)?;
            check(download::<f32, _>(&stream, &output)?, &clean, "filter");
            fir.apply(&stream, &signal, &mut output)?;
            check(download::<f32, _>(&stream, &output)?, &clean, "convolution");
        }
    }
    Ok(())
}

pub fn a_real_inverse_ignores_what_numpy_does() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for (len, fusion) in
        [8192, 1000, 1009, 4094].into_iter().flat_map(|len| ENGINES.map(|it| (len, it)))
    {
        let builder = FftPlan::<Real<f32>>::builder(&[len]).only(Direction::Inverse).fusion(fusion);
        let mut values = random::<f32>(&mut Rng::with_seed(31), len / 2 + 1, true);
        let expected =
            reference::scaled(reference::inverse(&values, &[len], &[0], true), 1.0 / len as f64);
        values[0].im = 1e6;
        values[len / 2].im += if len % 2 == 0 { 1e6 } else { 0.0 };
        let (mut spectrum, mut signal) = (upload::<f32, _>(&stream, &values)?, stream.zeros(len)?);
        builder.build(stream.context())?.inverse(&stream, &mut spectrum, &mut signal)?;
        assert_close(&download::<f32, _>(&stream, &signal)?, &expected, 1e-6, (len, fusion));
    }
    Ok(())
}

pub fn slices_may_start_at_any_element() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for (shape, fusion) in
        [[5, 5, 5], [3, 4, 16]].into_iter().flat_map(|shape| ENGINES.map(|it| (shape, it)))
    {
        let (start, len) = (125, shape.iter().product::<usize>());
        let plan = FftPlan::<Real<f32>>::builder(&shape).fusion(fusion).build(stream.context())?;
        let mut filter =
            Filter::<Real<f32>>::builder(&shape).fusion(fusion).build(stream.context())?;
        filter.set_response(
            &stream,
            &stream.upload(&vec![Complex::from(0.5); plan.spectrum_len()])?,
        )?;
        let values = random::<f32>(&mut Rng::with_seed(32), start + len + 1, false);
        let (mut blocks, second) = (upload::<f32, f32>(&stream, &values)?, start..start + len);
        // A complex slice can be off its natural alignment too.
        let mut scalars = stream.zeros::<f32>(2 * plan.spectrum_len() + 1)?;

        plan.forward(&stream, blocks.slice(second.clone())?, scalars.slice_mut(1..)?.cast()?)?;
        let spectrum: Vec<_> =
            stream.download(scalars.slice(1..)?)?.chunks(2).map(reference::widen).collect();
        assert_close(
            &spectrum,
            &reference::forward(&values[second.clone()], &shape, &[0, 1, 2], true),
            1e-6,
            fusion,
        );
        stream.fill(blocks.slice_mut(second.clone())?, 0.0)?;
        plan.inverse(&stream, scalars.slice_mut(1..)?.cast()?, blocks.slice_mut(second.clone())?)?;
        filter.apply_in_place(&stream, blocks.slice_mut(second.clone())?)?;
        let halved =
            |(at, &value): (usize, &C64)| if second.contains(&at) { value / 2.0 } else { value };
        let expected: Vec<_> = values.iter().enumerate().map(halved).collect();
        assert_close(&download::<f32, _>(&stream, &blocks)?, &expected, 1e-6, (shape, fusion));
    }
    Ok(())
}

pub fn a_half_transform_whose_answer_fits_does_not_overflow() -> Outcome {
    #[cfg(feature = "half")]
    {
        use half::f16;
        let (stream, len) = (Context::primary(0)?.new_stream()?, 1 << 18);
        let builder = FftPlan::<Complex<f16>>::builder(&[len])
            .scaling(Scaling::Ortho)
            .only(Direction::Forward);
        let near_a_half =
            random::<f16>(&mut Rng::with_seed(33), len, false).into_iter().map(|it| it / 8.0 + 0.5);
        let mut data = upload::<f16, _>(&stream, &Vec::from_iter(near_a_half))?;
        let unscaled =
            reference::forward(&download::<f16, _>(&stream, &data)?, &[len], &[0], false);
        builder.build(stream.context())?.forward_in_place(&stream, &mut data)?;
        assert_close(
            &download::<f16, _>(&stream, &data)?,
            &reference::scaled(unscaled, 1.0 / 512.0),
            1e-3,
            len,
        );
    }
    Ok(())
}
