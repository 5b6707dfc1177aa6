//! Padding and cutting, banks, and part of a batch, with each engine.

use crate::support::products::convolve;
use crate::support::reference::{
    self, C64, assert_close, dense, download, offsets, random, upload,
};
use crate::support::transforms::GENERATED;
use crate::support::*;
use cuguard::fft::*;
use cuguard::*;
use fastrand::Rng;

const ENGINES: [Fusion; 3] = [Fusion::Off, Fusion::Auto, GENERATED];
const TOLERANCE: f64 = 1e-14;

fn with_each_engine<T: Copy>(
    cases: &[T],
    check: impl Fn(&Stream, T, Fusion) -> Result<()>,
) -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    Ok(cases
        .iter()
        .try_for_each(|&case| ENGINES.into_iter().try_for_each(|it| check(&stream, case, it)))?)
}

/// Pads with zeros or cuts, at the end of each axis.
fn resized(values: &[C64], from: &[usize], to: &[usize]) -> Vec<C64> {
    let common: Vec<_> = from.iter().zip(to).map(|(a, b)| *a.min(b)).collect();
    let mut result = vec![C64::ZERO; to.iter().product()];
    let pairs = offsets(&common, &dense(from)).into_iter().zip(offsets(&common, &dense(to)));
    pairs.for_each(|(source, target)| result[target] = values[source]);
    result
}

/// Repeats an array along its axes of length 1.
fn broadcast(values: &[C64], from: &[usize], to: &[usize]) -> Vec<C64> {
    let strides: Vec<_> =
        dense(from).iter().zip(from).map(|(stride, &len)| stride * usize::from(len > 1)).collect();
    offsets(to, &strides).into_iter().map(|at| values[at]).collect()
}

fn values(shape: &[usize], complex: bool) -> Vec<C64> {
    let count = shape.iter().product();
    random::<f64>(&mut Rng::with_seed(count as u64), count, complex)
}

fn is_real<K: Kind>() -> bool {
    size_of::<K::Signal>() == size_of::<K::Scalar>()
}

fn forward<K: Kind<Scalar = f64>>(
    stream: &Stream,
    plan: &FftPlan<K>,
    signal: &[C64],
) -> Result<Vec<C64>> {
    let mut spectrum = stream.upload(&vec![C64::from(f64::NAN); plan.spectrum_len()])?;
    plan.forward(stream, &upload::<f64, _>(stream, signal)?, &mut spectrum)?;
    stream.download(&spectrum)
}

fn inverse<K: Kind<Scalar = f64>>(
    stream: &Stream,
    plan: &FftPlan<K>,
    spectrum: &[C64],
) -> Result<Vec<C64>> {
    let mut signal = upload::<f64, _>(stream, &vec![C64::from(f64::NAN); plan.signal_len()])?;
    plan.inverse_preserving(stream, &stream.upload(spectrum)?, &mut signal)?;
    download::<f64, _>(stream, &signal)
}

/// A batch of three, with the last two axes transformed.
fn batch_of<K: Kind>(lengths: [usize; 2], fusion: Fusion) -> FftPlanBuilder<K> {
    FftPlan::builder(&[3, lengths[0], lengths[1]])
        .axes(&[1, 2])
        .scaling(Scaling::None)
        .fusion(fusion)
}

pub fn lengths_pad_or_cut_the_signal() -> Outcome {
    fn check<K: Kind<Scalar = f64>>(
        stream: &Stream,
        [given, lengths]: [[usize; 2]; 2],
        fusion: Fusion,
    ) -> Result<()> {
        let plan = batch_of::<K>(given, fusion).lengths(&lengths).build(stream.context())?;
        let (shape, whole) = (plan.signal_shape(), [3, lengths[0], lengths[1]]);
        let signal = values(shape, !is_real::<K>());
        let expected =
            reference::forward(&resized(&signal, shape, &whole), &whole, &[1, 2], is_real::<K>());
        assert_close(
            &forward(stream, &plan, &signal)?,
            &expected,
            TOLERANCE,
            (given, lengths, fusion),
        );
        let spectrum = values(plan.spectrum_shape(), true);
        let back = inverse(stream, &plan, &spectrum);
        if given[0] > lengths[0] || given[1] > lengths[1] {
            invalid(back, &["can only be read"]);
        } else {
            let expected = resized(
                &reference::inverse(&spectrum, &whole, &[1, 2], is_real::<K>()),
                &whole,
                shape,
            );
            assert_close(&back?, &expected, TOLERANCE, (given, lengths, fusion));
        }
        Ok(())
    }
    let cases = [
        [[5, 13], [8, 16]],
        [[5, 13], [5, 37]],
        [[9, 20], [4, 15]],
        [[2, 50], [6, 12]],
        [[4, 1], [1, 6]],
    ];
    with_each_engine(&cases, check::<C64>)?;
    with_each_engine(&cases, check::<Real<f64>>)?;
    let context = Context::primary(0)?;
    invalid(batch_of::<C64>([4, 4], Fusion::Auto).lengths(&[8]).build(&context), &["1 lengths"]);
    invalid(batch_of::<C64>([4, 4], Fusion::Auto).lengths(&[8, 0]).build(&context), &["length 0"]);
    Ok(())
}

pub fn spectrum_lengths_pad_or_cut_the_spectrum() -> Outcome {
    fn check<K: Kind<Scalar = f64>>(
        stream: &Stream,
        [lengths, kept]: [[usize; 2]; 2],
        fusion: Fusion,
    ) -> Result<()> {
        let (real, shape, kept_shape) =
            (is_real::<K>(), [3, lengths[0], lengths[1]], [3, kept[0], kept[1]]);
        let all = [3, lengths[0], if real { lengths[1] / 2 + 1 } else { lengths[1] }];
        let builder = batch_of::<K>(lengths, fusion).spectrum_lengths(&kept);
        let (plan, spectrum) = (
            builder.clone().only(Direction::Inverse).build(stream.context())?,
            values(&kept_shape, true),
        );
        let expected =
            reference::inverse(&resized(&spectrum, &kept_shape, &all), &shape, &[1, 2], real);
        assert_close(
            &inverse(stream, &plan, &spectrum)?,
            &expected,
            TOLERANCE,
            (lengths, kept, fusion),
        );
        let plan = builder.only(Direction::Forward).build(stream.context());
        if kept[0] > all[1] || kept[1] > all[2] {
            invalid(plan, &["can only be read"]);
        } else {
            let signal = values(&shape, !real);
            let expected =
                resized(&reference::forward(&signal, &shape, &[1, 2], real), &all, &kept_shape);
            assert_close(
                &forward(stream, &plan?, &signal)?,
                &expected,
                TOLERANCE,
                (lengths, kept, fusion),
            );
        }
        Ok(())
    }
    let cases = [
        [[8, 16], [5, 6]],
        [[6, 15], [6, 3]],
        [[4, 10], [7, 12]],
        [[5, 37], [2, 30]],
        [[3, 12], [3, 6]],
    ];
    with_each_engine(&cases, check::<C64>)?;
    with_each_engine(&cases, check::<Real<f64>>)
}

/// The signal's batch, the other array's, and the output's.
type Batches = [[usize; 2]; 3];

const BATCHES: [Batches; 4] = [
    [[2, 3], [2, 3], [2, 3]],
    [[1, 1], [1, 5], [1, 5]],
    [[2, 1], [1, 3], [2, 3]],
    [[2, 3], [2, 1], [2, 3]],
];

pub fn responses_broadcast_with_the_batch() -> Outcome {
    fn check<K: Kind<Scalar = f64>>(
        stream: &Stream,
        (batches, lengths): (Batches, &[usize]),
        fusion: Fusion,
    ) -> Result<()> {
        let ([shape, _, output_shape], real) =
            (batches.map(|batch| [&batch, lengths].concat()), is_real::<K>());
        let axes = Vec::from_iter(2..shape.len());
        let builder =
            Filter::<K>::builder(&shape).axes(&axes).response_batch(&batches[1]).fusion(fusion);
        let mut filter = builder.build(stream.context())?;
        let (signal, response) = (values(&shape, !real), values(filter.response_shape(), true));
        let mut output = stream.zeros(filter.output_len())?;
        filter.set_response(stream, &stream.upload(&response)?)?;
        filter.apply(stream, &upload::<f64, _>(stream, &signal)?, &mut output)?;

        let spectrum = reference::forward(
            &broadcast(&signal, &shape, &output_shape),
            &output_shape,
            &axes,
            real,
        );
        let responses = broadcast(
            &response,
            filter.response_shape(),
            &[&batches[2], &filter.response_shape()[2..]].concat(),
        );
        let scale = 1.0 / lengths.iter().product::<usize>() as f64;
        let product: Vec<_> =
            spectrum.iter().zip(responses).map(|(x, by)| x * by * scale).collect();
        let expected = reference::inverse(&product, &output_shape, &axes, real);
        assert_eq!(filter.output_shape(), output_shape);
        assert_close(
            &download::<f64, _>(stream, &output)?,
            &expected,
            TOLERANCE,
            (batches, lengths, fusion),
        );
        Ok(())
    }
    let cases: Vec<_> =
        BATCHES.into_iter().flat_map(|it| [(it, &[24][..]), (it, &[37]), (it, &[6, 10])]).collect();
    with_each_engine(&cases, check::<C64>)?;
    with_each_engine(&cases, check::<Real<f64>>)?;
    let uneven = Filter::<C64>::builder(&[3, 8]).axes(&[1]).response_batch(&[2]);
    invalid(uneven.build(&Context::primary(0)?), &["[2] does not broadcast", "[3]"]);
    Ok(())
}

pub fn kernels_broadcast_with_the_batch() -> Outcome {
    type Shapes<'a> = [&'a [usize]; 2];
    fn check<K: Kind<Scalar = f64>>(
        stream: &Stream,
        (batches, shapes): (Batches, Shapes),
        fusion: Fusion,
    ) -> Result<()> {
        let correlates = shapes[0].len() == 2;
        let whole = [0, 1].map(|which| [&batches[which], shapes[which]].concat());
        let builder = Convolution::<K>::builder(&whole[0], shapes[1])
            .kernel_batch(&batches[1])
            .fusion(fusion);
        let mut convolution =
            if correlates { builder.correlate() } else { builder }.build(stream.context())?;
        let given = whole.each_ref().map(|shape| values(shape, !is_real::<K>()));
        let mut output = stream.zeros(convolution.output_len())?;
        convolution.set_kernel(stream, &upload::<f64, _>(stream, &given[1])?)?;
        convolution.apply(stream, &upload::<f64, _>(stream, &given[0])?, &mut output)?;

        let [signals, kernels] =
            [0, 1].map(|it| broadcast(&given[it], &whole[it], &[&batches[2], shapes[it]].concat()));
        let pairs = signals
            .chunks(shapes[0].iter().product())
            .zip(kernels.chunks(shapes[1].iter().product()));
        let expected: Vec<_> = pairs
            .flat_map(|(signal, kernel)| {
                let flipped = Vec::from_iter(kernel.iter().rev().map(C64::conj));
                let kernel = if correlates { &flipped } else { kernel };
                convolve(signal, shapes[0], kernel, shapes[1], Mode::Full).0
            })
            .collect();
        assert_eq!(convolution.output_shape()[..2], batches[2]);
        assert_close(
            &download::<f64, _>(stream, &output)?,
            &expected,
            TOLERANCE,
            (batches, shapes, fusion),
        );
        Ok(())
    }
    let shapes: [Shapes; 2] = [[&[700], &[9]], [&[12, 9], &[3, 4]]];
    let cases: Vec<_> =
        BATCHES.into_iter().flat_map(|batches| shapes.map(|it| (batches, it))).collect();
    with_each_engine(&cases, check::<C64>)?;
    with_each_engine(&cases, check::<Real<f64>>)?;
    let uneven = Convolution::<C64>::builder(&[3, 8], &[2]).kernel_batch(&[2]);
    invalid(uneven.build(&Context::primary(0)?), &["[2] does not broadcast", "[3]"]);
    Ok(())
}

pub fn a_plan_runs_on_its_first_rows() -> Outcome {
    with_each_engine(&[[1, 48], [6, 37]], |stream, lengths, fusion| {
        let plan = batch_of::<C64>(lengths, fusion).build(stream.context())?;
        let (partial, shape) = (plan.first_rows(2)?, [2, lengths[0], lengths[1]]);
        let signal = values(&shape, true);
        let expected = reference::forward(&signal, &shape, &[1, 2], false);
        assert_close(&forward(stream, &partial, &signal)?, &expected, TOLERANCE, fusion);
        assert_eq!((partial.fusion(), plan.first_rows(0)?.signal_len()), (plan.fusion(), 0));
        invalid(plan.first_rows(4), &["only 3 rows"]);
        invalid(
            FftPlan::<C64>::builder(&[8]).build(stream.context())?.first_rows(4),
            &["axis 0 is transformed"],
        );
        Ok(())
    })
}

pub fn first_rows_have_only_their_plans_directions() -> Outcome {
    let context = Context::primary(0)?;
    let stream = context.new_stream()?;
    let frames = FftPlan::<Real<f64>>::builder(&[8, 64]).axes(&[1]).signal_strides(&[16, 1]);
    let plan = frames.build(&context)?;
    let inverse =
        plan.first_rows(1)?.inverse(&stream, &mut stream.zeros(33)?, &mut stream.zeros(64)?);
    invalid(inverse, &["no Inverse transform"]);
    Ok(())
}

pub fn a_stride_of_zero_repeats_an_element() -> Outcome {
    with_each_engine(&[[3, 64], [4, 37], [2, 40_000]], |stream, shape @ [rows, len], fusion| {
        let column = values(&[rows], false);
        let input = stream.upload(&Vec::from_iter(column.iter().map(|value| value.re)))?;
        let repeated = Vec::from_iter((0..rows * len).map(|at| column[at / len]));
        for axes in [&[1][..], &[0], &[0, 1]] {
            let builder = FftPlan::<Real<f64>>::builder(&shape).axes(axes).signal_strides(&[1, 0]);
            let plan = builder.fusion(fusion).build(stream.context())?;
            let mut spectrum = stream.zeros(plan.spectrum_len())?;
            plan.forward(stream, &input, &mut spectrum)?;
            let expected = reference::forward(&repeated, &shape, axes, true);
            assert_close(&stream.download(&spectrum)?, &expected, TOLERANCE, (shape, axes, fusion));
        }
        Ok(())
    })
}

pub fn strides_too_wide_to_pad_are_refused() -> Outcome {
    let builder = FftPlan::<C64>::builder(&[2]).signal_strides(&[1 << 45]).lengths(&[1 << 20]);
    refused(
        builder.fusion(GENERATED).build(&Context::primary(0)?),
        ErrorKind::Unsupported,
        &["stride", "2^51"],
    );
    Ok(())
}
