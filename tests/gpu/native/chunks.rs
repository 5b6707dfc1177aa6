//! Batches that are large enough to be done in chunks, on two lanes.

use crate::support::products::convolve;
use crate::support::reference::{self, C64, assert_close, random, upload, weigh};
use crate::support::transforms::GENERATED;
use crate::support::*;
use cuguard::bytemuck::Pod;
use cuguard::fft::*;
use cuguard::*;
use fastrand::Rng;

/// Rows repeat with this period, which no chunk's length is a multiple of.
const PERIOD: usize = 7;
/// Three chunks could take this in an H100's cache of 50 MiB or an H200's of 60, and four share it
/// between the lanes.
const BYTES: usize = 41 << 20;

/// Runs `job` on `rows` of the repeated input, and checks each row of its output.
fn check_rows<A: Pod, B: Pod>(
    stream: &Stream,
    rows: usize,
    [input, expected]: [&[C64]; 2],
    job: impl Fn(&Stream, &mut DeviceBuffer<A>, &mut DeviceBuffer<B>) -> Result<()>,
) -> Outcome {
    let period = stream.download(&upload::<f32, A>(stream, input)?)?;
    let repeated: Vec<_> =
        period.iter().copied().cycle().take(input.len() / PERIOD * rows).collect();
    let (mut from, row_len) = (stream.upload(&repeated)?, expected.len() / PERIOD);
    let (mut to, other) = (stream.zeros::<B>(rows * row_len)?, stream.context().new_stream()?);
    let launches = || simulator().map(|simulator| simulator.call_count("cuLaunchKernelEx"));
    let before = launches();
    job(stream, &mut from, &mut to)?;
    assert!(launches().zip(before).is_none_or(|(after, before)| after - before >= 8));

    // Another stream has to wait for both lanes.
    let (scalars, parts) = (other.download(to.as_slice().cast::<f32>()?)?, size_of::<B>() / 4);
    let first = &scalars[..expected.len() * parts];
    assert_close(&Vec::from_iter(first.chunks(parts).map(reference::widen)), expected, 3e-6, rows);
    assert!(scalars.chunks(first.len()).all(|later| later == &first[..later.len()]));
    Ok(())
}

fn values(row: &[usize], complex: bool) -> (Vec<C64>, Vec<usize>) {
    let count = PERIOD * row.iter().product::<usize>();
    (random::<f32>(&mut Rng::with_seed(40), count, complex), [&[PERIOD], row].concat())
}

pub fn transforms_in_chunks() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let stream = Context::primary(0)?.new_stream()?;
    let (len, (signal, shape)) = (40_000, values(&[40_000], true));
    let rows = BYTES / 8 / len;
    let builder =
        FftPlan::<Complex<f32>>::builder(&[rows, len]).axes(&[1]).only(Direction::Forward);
    let (plan, expected) = (
        builder.fusion(GENERATED).build(stream.context())?,
        reference::forward(&signal, &shape, &[1], false),
    );
    check_rows(&stream, rows, [&signal, &expected], |stream, from, to| {
        plan.forward(stream, &*from, to)
    })?;

    // Rows of an odd length start misaligned, and this inverse takes its memory from the pool.
    let (rows, (spectrum, _)) = (BYTES / 8 / (37 * 8), values(&[37, 8], true));
    let builder =
        FftPlan::<Real<f32>>::builder(&[rows, 37, 15]).axes(&[1, 2]).scaling(Scaling::None);
    let plan = builder.only(Direction::Inverse).fusion(GENERATED).build(stream.context())?;
    let expected = reference::inverse(&spectrum, &[PERIOD, 37, 15], &[1, 2], true);
    check_rows(&stream, rows, [&spectrum, &expected], |stream, from, to| {
        stream
            .context()
            .record(|recorder| plan.inverse_preserving(recorder, &*from, &mut *to))?
            .replay(stream)
    })
}

pub fn filters_and_convolutions_in_chunks() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, axes) = (Context::primary(0)?.new_stream()?, [1, 2]);
    // The images are too large to stay on chip.
    let (rows, (signal, shape)) = (BYTES / 8 / 32768, values(&[128, 256], true));
    let mut filter =
        Filter::<Complex<f32>>::builder(&[rows, 128, 256]).axes(&axes).build(stream.context())?;
    let response = &signal[100..][..32768];
    filter.set_response(&stream, &upload::<f32, _>(&stream, response)?)?;
    let product =
        weigh(&reference::forward(&signal, &shape, &axes, false), response, &shape, &axes);
    let expected =
        reference::scaled(reference::inverse(&product, &shape, &axes, false), 1.0 / 32768.0);
    check_rows(&stream, rows, [&signal, &expected], |stream, from, to| {
        filter.apply_in_place(stream, &mut *from)?;
        stream.copy(&*from, to)
    })?;

    let (rows, (signal, shape)) = (BYTES / 4 / 900, values(&[30, 30], false));
    let builder = Convolution::<Real<f32>>::builder(&[rows, 30, 30], &[3, 3]).mode(Mode::Same);
    let mut convolution = builder.fusion(GENERATED).build(stream.context())?;
    convolution.set_kernel(&stream, &upload::<f32, _>(&stream, &signal[..9])?)?;
    let expected = convolve(&signal, &shape, &signal[..9], &[3, 3], Mode::Same).0;
    check_rows(&stream, rows, [&signal, &expected], |stream, from, to| {
        // The last sample is in the last chunk, and is summed after them all.
        let last = from.len() - 1;
        let kept = stream.duplicate(from.slice(last..)?)?;
        stream.fill(from.slice_mut(last..)?, f32::NAN)?;
        convolution.apply(stream, &*from, &mut *to)?;
        let output: Vec<f32> = stream.download(&*to)?;
        assert!((0..=last).filter(|&at| output[at].is_nan()).eq([
            last - 31,
            last - 30,
            last - 1,
            last
        ]));
        stream.copy(&kept, from.slice_mut(last..)?)?;
        convolution.apply(stream, &*from, to)
    })
}
