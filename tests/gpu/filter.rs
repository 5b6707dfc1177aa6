//! Factors, filters and convolutions.

use crate::support::reference::{self, C64, Float, assert_close, download, random, upload, weigh};
use crate::support::*;
use cuguard::fft::*;
use cuguard::*;
use fastrand::Rng;
use std::f64::consts::PI;

tests! {
    factors_apply_before_and_after_in_both_directions,
    filters_match_the_reference_and_take_new_responses,
    a_gaussian_beam_spreads_as_theory_says,
    convolutions_match_direct_sums,
    long_convolutions_are_tiled_rightly,
    misuse_is_refused,
}

type Transform = fn(&[C64], &[usize], &[usize], bool) -> Vec<C64>;

const LAYOUTS: [(&[usize], &[usize]); 7] = [
    (&[3, 64], &[1]),
    (&[5, 7], &[1]),
    (&[2, 6, 10], &[1, 2]),
    (&[9, 4], &[0]),
    (&[6, 5, 7], &[1]),
    (&[4, 2, 3, 5, 2], &[3, 0, 4, 2]),
    (&[4, 1], &[1]),
];

/// Returns the forms that the plan chose.
pub fn check_factors<T: Float>(
    stream: &Stream,
    (shape, axes): (&[usize], &[usize]),
    kinds: [Option<Factor>; 2],
    fusion: Fusion,
) -> Result<Fusion> {
    let (rng, points) = (&mut Rng::with_seed(9), axes.iter().map(|&axis| shape[axis]).product());
    let builder =
        FftPlan::<Complex<T>>::builder(shape).axes(axes).scaling(Scaling::Ortho).fusion(fusion);
    let builder = kinds[0].into_iter().fold(builder, FftPlanBuilder::before);
    let mut plan =
        kinds[1].into_iter().fold(builder, FftPlanBuilder::after).build(stream.context())?;
    let [before, after] = kinds.map(|kind| {
        kind.map_or(vec![C64::ONE; points], |kind| {
            random::<T>(rng, points, kind == Factor::Complex)
        })
    });
    match kinds[0] {
        Some(Factor::Real) => plan.set_before(stream, &upload::<T, T>(stream, &before)?)?,
        Some(_) => plan.set_before(stream, &upload::<T, Complex<T>>(stream, &before)?)?,
        None => {}
    }
    match kinds[1] {
        Some(Factor::Real) => plan.set_after(stream, &upload::<T, T>(stream, &after)?)?,
        Some(_) => plan.set_after(stream, &upload::<T, Complex<T>>(stream, &after)?)?,
        None => {}
    }
    let values = random::<T>(rng, plan.signal_len(), true);
    let expected = |transform: Transform| {
        let transformed = transform(&weigh(&values, &before, shape, axes), shape, axes, false);
        reference::scaled(weigh(&transformed, &after, shape, axes), (points as f64).powf(-0.5))
    };
    let (mut input, mut output) = (upload::<T, _>(stream, &values)?, stream.zeros(values.len())?);
    plan.forward(stream, &input, &mut output)?;
    assert_close(
        &download::<T, _>(stream, &output)?,
        &expected(reference::forward),
        T::TOLERANCE,
        (shape, kinds, fusion),
    );
    plan.inverse_in_place(stream, &mut input)?;
    assert_close(
        &download::<T, _>(stream, &input)?,
        &expected(reference::inverse),
        T::TOLERANCE,
        (shape, kinds, fusion),
    );
    Ok(plan.fusion())
}

fn factors_apply_before_and_after_in_both_directions() -> Outcome {
    let (stream, kinds) =
        (Context::primary(0)?.new_stream()?, [None, Some(Factor::Real), Some(Factor::Complex)]);
    for (layout, index) in
        LAYOUTS.into_iter().flat_map(|layout| (1..9).map(move |index| (layout, index)))
    {
        check_factors::<f32>(&stream, layout, [kinds[index / 3], kinds[index % 3]], Fusion::Off)?;
        check_factors::<f64>(&stream, layout, [kinds[index / 3], kinds[index % 3]], Fusion::Off)?;
    }
    Ok(())
}

/// The response is random, so for a real signal it is not Hermitian.
pub fn check_filter<K: Kind<Scalar: Float>>(
    stream: &Stream,
    (shape, axes): (&[usize], &[usize]),
    fusion: Fusion,
) -> Result<Fusion> {
    let (rng, real) = (&mut Rng::with_seed(10), size_of::<K::Signal>() == size_of::<K::Scalar>());
    let mut filter =
        Filter::<K>::builder(shape).axes(axes).fusion(fusion).build(stream.context())?;
    let spectrum_shape: Vec<_> = (0..shape.len())
        .map(|axis| if axes.contains(&axis) { filter.response_shape()[axis] } else { shape[axis] })
        .collect();
    for in_place in [false, true] {
        let (values, response) = (
            random::<K::Scalar>(rng, filter.signal_len(), !real),
            random::<K::Scalar>(rng, filter.response_len(), true),
        );
        filter.set_response(stream, &upload::<K::Scalar, _>(stream, &response)?)?;
        let (input, mut output) =
            (upload::<K::Scalar, _>(stream, &values)?, upload::<K::Scalar, _>(stream, &values)?);
        if in_place {
            filter.apply_in_place(stream, &mut output)
        } else {
            filter.apply(stream, &input, &mut output)
        }?;
        let product = weigh(
            &reference::forward(&values, shape, axes, real),
            &response,
            &spectrum_shape,
            axes,
        );
        let scale = axes.iter().map(|&axis| 1.0 / shape[axis] as f64).product();
        let expected = reference::scaled(reference::inverse(&product, shape, axes, real), scale);
        assert_close(
            &download::<K::Scalar, _>(stream, &output)?,
            &expected,
            2.0 * K::Scalar::TOLERANCE,
            (shape, axes, real, fusion),
        );
        assert_eq!(download::<K::Scalar, _>(stream, &input)?, values);
    }
    Ok(filter.fusion())
}

fn filters_match_the_reference_and_take_new_responses() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for check in [
        check_filter::<Real<f32>>,
        check_filter::<Real<f64>>,
        check_filter::<Complex<f32>>,
        check_filter::<C64>,
    ] {
        LAYOUTS.into_iter().try_for_each(|layout| check(&stream, layout, Fusion::Off).map(drop))?;
    }
    Ok(())
}

fn a_gaussian_beam_spreads_as_theory_says() -> Outcome {
    let (stream, spacing, wavelength, waist) =
        (Context::primary(0)?.new_stream()?, 10.0, 0.1, 160.0f64);
    let (distance, spread) = (PI * waist.powi(2) / wavelength, C64::new(1.0, 1.0));
    for n in [256, 384] {
        let squares = |line: Vec<f64>| {
            line.iter().flat_map(|y| line.iter().map(move |x| x * x + y * y)).collect::<Vec<_>>()
        };
        let radii = squares((0..n).map(|i| (i as f64 - (n / 2) as f64) * spacing).collect());
        let beam = |q: C64| {
            radii.iter().map(|r2| (-r2 / (waist.powi(2) * q)).exp() / q).collect::<Vec<_>>()
        };
        let transfer: Vec<_> = squares(fftfreq(n, spacing))
            .iter()
            .map(|f2| C64::cis(-PI * wavelength * distance * f2))
            .collect();
        let (mut filter, mut field) = (
            Filter::<C64>::builder(&[n, n]).build(stream.context())?,
            stream.upload(&beam(C64::ONE))?,
        );
        filter.set_response(&stream, &stream.upload(&transfer)?)?;
        filter.apply_in_place(&stream, &mut field)?;
        let field = stream.download(&field)?;
        assert_close(&field, &beam(spread), 1e-12, n);
        assert!((field[n / 2 * n + n / 2] - C64::new(0.5, -0.5)).norm() < 1e-13);
        assert!((field.iter().map(C64::norm_sqr).sum::<f64>() - 128.0 * PI).abs() < 1e-9);
    }
    Ok(())
}

/// SciPy's definition, one product at a time.
fn convolve(
    signal: &[C64],
    shape: &[usize],
    kernel: &[C64],
    kernel_shape: &[usize],
    mode: Mode,
) -> (Vec<C64>, Vec<usize>) {
    let kernel_shape = [&vec![1; shape.len() - kernel_shape.len()], kernel_shape].concat();
    let full_shape: Vec<_> = shape.iter().zip(&kernel_shape).map(|(n, k)| n + k - 1).collect();
    let (strides, mut full) =
        (reference::dense(&full_shape), vec![C64::ZERO; full_shape.iter().product()]);
    let shifts = reference::offsets(&kernel_shape, &strides);
    for (at, value) in reference::offsets(shape, &strides).into_iter().zip(signal) {
        shifts.iter().zip(kernel).for_each(|(shift, weight)| full[at + shift] += value * weight);
    }
    let kept: Vec<_> = match mode {
        Mode::Full => full_shape.clone(),
        Mode::Same => shape.into(),
        _ => shape.iter().zip(&kernel_shape).map(|(n, k)| n.abs_diff(*k) + 1).collect(),
    };
    let start: usize =
        (0..shape.len()).map(|axis| (full_shape[axis] - kept[axis]) / 2 * strides[axis]).sum();
    (reference::offsets(&kept, &strides).into_iter().map(|at| full[start + at]).collect(), kept)
}

pub fn check_convolution<K: Kind<Scalar: Float>>(
    stream: &Stream,
    shapes: [&[usize]; 2],
    mode: Mode,
    correlate: bool,
    fusion: Fusion,
) -> Result<()> {
    let (rng, complex) =
        (&mut Rng::with_seed(11), size_of::<K::Signal>() != size_of::<K::Scalar>());
    let builder = Convolution::<K>::builder(shapes[0], shapes[1]).mode(mode).fusion(fusion);
    let mut convolution =
        if correlate { builder.correlate() } else { builder }.build(stream.context())?;
    let [signal, mut kernel] =
        shapes.map(|shape| random::<K::Scalar>(rng, shape.iter().product(), complex));
    convolution.set_kernel(stream, &upload::<K::Scalar, _>(stream, &kernel)?)?;
    let mut output =
        upload::<K::Scalar, _>(stream, &vec![C64::from(f64::NAN); convolution.output_len()])?;
    convolution.apply(stream, &upload::<K::Scalar, _>(stream, &signal)?, &mut output)?;
    if correlate {
        kernel = kernel.iter().rev().map(C64::conj).collect();
    }
    let (expected, shape) = convolve(&signal, shapes[0], &kernel, shapes[1], mode);
    assert_eq!(convolution.output_shape(), shape);
    assert_close(
        &download::<K::Scalar, _>(stream, &output)?,
        &expected,
        3.0 * K::Scalar::TOLERANCE,
        (shapes, mode, correlate, complex),
    );
    Ok(())
}

fn in_every_mode(cases: &[[&[usize]; 2]]) -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let kinds = [
        check_convolution::<Real<f32>>,
        check_convolution::<C64>,
        check_convolution::<Real<f64>>,
        check_convolution::<Complex<f32>>,
    ];
    for (case, &shapes) in cases.iter().enumerate() {
        for (index, mode) in [Mode::Full, Mode::Same, Mode::Valid].into_iter().enumerate() {
            for kind in (0..effort(2, 4)).map(|kind| (kind + case) % 4) {
                kinds[kind](&stream, shapes, mode, (kind / 2 + index) % 2 == 1, Fusion::Off)?;
            }
        }
    }
    Ok(())
}

fn convolutions_match_direct_sums() -> Outcome {
    in_every_mode(&[
        [&[50], &[7]],
        [&[3, 50], &[8]],
        [&[5], &[12]],
        [&[4, 1], &[1]],
        [&[9], &[1]],
        [&[2, 13, 17], &[4, 5]],
        [&[3, 4], &[6, 7]],
        [&[9, 1], &[3, 1]],
        [&[7, 8, 9], &[2, 3, 4]],
        [&[2, 3, 5, 4, 6], &[3, 1, 2]],
    ])
}

fn long_convolutions_are_tiled_rightly() -> Outcome {
    in_every_mode(&[
        [&[20_001], &[130]],
        [&[2, 5000], &[1]],
        [&[530, 20], &[4, 3]],
        [&[6, 600], &[2, 5]],
        [&[270, 3, 4], &[3, 2, 2]],
    ])?;
    let (stream, all_axes) = (
        Context::primary(0)?.new_stream()?,
        effort([&[520, 515][..], &[2, 3]], [&[260, 258, 259], &[2, 2, 2]]),
    );
    Ok(check_convolution::<Real<f32>>(&stream, all_axes, Mode::Same, true, Fusion::Off)?)
}

fn misuse_is_refused() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (context, mut data) = (stream.context(), stream.zeros::<C64>(8)?);
    let mut filter = Filter::<C64>::builder(&[2, 4]).axes(&[1]).build(context)?;
    invalid(filter.apply_in_place(&stream, &mut data), &["set_response"]);
    invalid(filter.set_response(&stream, &data), &["response has 8", "needs 4"]);
    let mut plan = FftPlan::<C64>::builder(&[8]).before(Factor::Real).build(context)?;
    invalid(plan.forward_in_place(&stream, &mut data), &["set_before"]);
    invalid(plan.set_before(&stream, &data), &["Real in f64"]);
    invalid(plan.set_after(&stream, &data), &["no factor after"]);

    let of = Convolution::<C64>::builder;
    invalid(of(&[4], &[2, 2]).build(context), &["1 to 3 axes"]);
    invalid(of(&[4], &[0]).build(context), &["length 0"]);
    invalid(of(&[4, 2], &[2, 4]).mode(Mode::Valid).build(context), &["valid mode"]);
    invalid(of(&[1 << 40, 1 << 40], &[2]).build(context), &["overflows"]);
    let mut convolution = of(&[6], &[3]).build(context)?;
    invalid(convolution.apply(&stream, &stream.zeros(6)?, &mut data), &["set_kernel"]);
    invalid(convolution.set_kernel(&stream, &data), &["kernel has 8"]);
    invalid(convolution.apply(&stream, &stream.zeros(7)?, &mut data), &["signal has 7"]);
    Ok(())
}
