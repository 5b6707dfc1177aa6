//! Transforms of large arrays, timed to completion.

use crate::batch::{Batch, Element, batched};
use crate::bench::{Bench, CALLS};
use crate::contest::Contest;
use crate::failure::Result;
use crate::peers::{peers, vkfft};
use crate::race::Outcome;
use crate::raw::{Plan, handle};
use crate::reference::{C32, Probes, dft_row, inverse_row, outer, phases, pick};
use cuguard::bytemuck::cast_slice;
use cuguard::expr::{Expr, Map, View};
use cuguard::fft::{Direction, FftPlan, Fused, Real, Scaling};
use cuguard::{BoxAt, DeviceBuffer, DeviceSliceMut};
use std::cell::RefCell;

pub fn forward(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let (Bench { context, stream, .. }, (shape, axes, len)) = (bench, batched(lengths));
    let batch = Batch::of(bench, Element::Complex32, lengths)?;
    let (input, probes) = (batch.input, Probes::transform(&bench.data, &shape, &axes));
    let builder = FftPlan::<C32>::builder(&shape).axes(&axes).only(Direction::Forward);
    let build = |fusion| Ok(builder.clone().fusion(fusion).build(context)?);
    Contest::<f32>::new(bench, len, &probes)
        .cuguard(build, FftPlan::fusion, |plan| {
            bench.complete(len, |out| Ok(plan.forward(stream, input, out)?))
        })
        .raw(1, || {
            // SAFETY: the stream outlives the plan.
            let plan = unsafe { Plan::new(&bench.raw, &shape, handle(stream)) }?;
            // SAFETY: both arrays have the plan's shape, and are used on this stream only.
            let run = move |output| unsafe { plan.forward(input.as_raw(), output) };
            Ok(move || bench.complete(len, |out| run(out.as_raw())))
        })
        .peer(vkfft::SIDE, &peers().vkfft, |it| Ok(it.forward(bench, batch)))
        .race_with_copy()
}

pub fn inverse(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let (Bench { context, stream, .. }, (shape, axes, len)) = (bench, batched(lengths));
    let input = bench.input.slice(..len)?;
    let probes = Probes::separable(&bench.data, (&shape, &shape), |axis, k| match axis {
        0 => pick(k),
        _ => inverse_row(shape[axis], k),
    });
    let builder = FftPlan::<C32>::builder(&shape).axes(&axes).only(Direction::Inverse);
    let build = |fusion| Ok(builder.clone().fusion(fusion).build(context)?);
    Contest::<f32>::new(bench, len, &probes)
        .cuguard(build, FftPlan::fusion, |plan| {
            bench.complete(len, |out| Ok(plan.inverse(stream, input, out)?))
        })
        .raw(lengths.iter().product(), || {
            // SAFETY: the stream outlives the plan.
            let plan = unsafe { Plan::new(&bench.raw, &shape, handle(stream)) }?;
            // SAFETY: both arrays have the plan's shape, and are used on this stream only.
            let run = move |output| unsafe { plan.inverse(input.as_raw(), output) };
            Ok(move || bench.complete(len, |out| run(out.as_raw())))
        })
        .race_with_copy()
}

pub fn rfft(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let (Bench { context, stream, .. }, (shape, axes, len)) = (bench, batched(lengths));
    let (last, input) = (lengths.len(), bench.input.as_slice().cast::<f32>()?.slice(..len)?);
    let halved = [&shape[..last], &[shape[last] / 2 + 1]].concat();
    let probes = Probes::separable(
        cast_slice::<_, f32>(&bench.data),
        (&shape, &halved),
        |axis, k| match axis {
            0 => pick(k),
            _ => dft_row(shape[axis], k, |_, weight| weight),
        },
    );
    let builder = FftPlan::<Real<f32>>::builder(&shape).axes(&axes).only(Direction::Forward);
    let build = |fusion| Ok(builder.clone().fusion(fusion).build(context)?);
    // The copy moves as many bytes as the read and the write do together.
    let written = halved.iter().product::<usize>();
    Contest::<f32>::new(bench, (len / 2 + written) / 2, &probes)
        .cuguard(build, FftPlan::fusion, |plan| {
            bench.complete(written, |out| Ok(plan.forward(stream, input, out)?))
        })
        .race_with_copy()
}

pub fn irfft(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let (Bench { context, stream, .. }, (shape, axes, len)) = (bench, batched(lengths));
    let (last, n) = (lengths.len(), shape[lengths.len()]);
    let (rows, kept) = (len / n, n / 2 + 1);

    // Zeros at the lowest and highest frequency make any random spectrum Hermitian.
    let (mut spectrum, zeros) = (stream.zeros(rows * kept)?, stream.zeros::<C32>(rows)?);
    stream.copy(bench.input.slice(..rows * kept)?, &mut spectrum)?;
    for column in [0, kept - 1] {
        let (extent, whole, origin) = ([rows, 1], [rows, kept], [0, column]);
        let (from, to) = (BoxAt::new(&extent, &[0, 0]), BoxAt::new(&whole, &origin));
        stream.copy_box(&zeros, from, &mut spectrum, to, &extent)?;
    }
    let halved = [&shape[..last], &[kept]].concat();
    let probes = Probes::separable(&bench.data, (&halved, &shape), |axis, k| match axis {
        0 => pick(k),
        // Each frequency also stands for its mirror image.
        _ if axis == last => {
            inverse_row(n, k)[1..n / 2].iter().map(|&(j, w)| (j, 2.0 * w)).collect()
        }
        _ => inverse_row(shape[axis], k),
    })
    .real_parts();

    // Each call of a sample consumes a copy of its own, restored before the clock starts.
    let copies = (0..CALLS).map(|_| stream.zeros(spectrum.len()));
    let copies = RefCell::new(copies.collect::<cuguard::Result<Vec<_>>>()?);
    let consume = |work: &dyn Fn(&mut DeviceBuffer<C32>, DeviceSliceMut<C32>) -> Result| {
        let mut copies = copies.borrow_mut();
        copies.iter_mut().try_for_each(|copy| stream.copy(&spectrum, copy))?;
        let mut fresh = copies.iter_mut();
        bench.complete(len / 2, |out| work(fresh.next().ok_or("too few copies")?, out))
    };
    let builder = FftPlan::<Real<f32>>::builder(&shape).axes(&axes).only(Direction::Inverse);
    let build = |fusion| Ok(builder.clone().fusion(fusion).build(context)?);
    Contest::<f32>::new(bench, len / 2, &probes)
        .cuguard(build, FftPlan::fusion, |plan| {
            consume(&|copy, out| Ok(plan.inverse(stream, copy, out.cast()?)?))
        })
        .raw(lengths.iter().product(), || {
            // SAFETY: the stream outlives the plan.
            let plan = unsafe { Plan::complex_to_real(&bench.raw, &shape, handle(stream)) }?;
            // SAFETY: both arrays have the plan's shapes, and are used on this stream only.
            let run = move |input, output| unsafe { plan.real_inverse(input, output) };
            Ok(move || consume(&|copy, out| run(copy.as_raw(), out.as_raw())))
        })
        .race_with_copy()
}

pub fn propagate(bench: &Bench) -> Result<Vec<Outcome>> {
    const N: usize = 256;
    let (Bench { context, stream, input, .. }, (shape, axes, len)) = (bench, batched(&[N, N]));
    let (pre, post) = ([phases(N), phases(N)], [phases(N), phases(N)]);
    let probes = Probes::separable(&bench.data, (&shape, &shape), |axis, k| match axis {
        0 => pick(k),
        _ => dft_row(N, k, |j, w| post[axis - 1][k] * w * pre[axis - 1][j] / (N as f64).sqrt()),
    });
    let (pre, post) = (stream.upload(&outer::<f32>(&pre))?, stream.upload(&outer::<f32>(&post))?);
    let builder = FftPlan::<C32>::builder(&shape).axes(&axes).only(Direction::Forward);
    let (builder, times) =
        (builder.scaling(Scaling::Ortho), Map::new(|z: Expr<C32>, by: Expr<C32>| z * by));
    let (pre, post) = (View::new(&pre, &[N, N])?, View::new(&post, &[N, N])?);
    let build =
        |fusion| Ok(builder.clone().fusion(fusion).build_forward(context, &times, &times)?);
    Contest::<f32>::new(bench, len, &probes)
        .cuguard(build, Fused::fusion, |plan| {
            bench.complete(len, |out| Ok(plan.run(stream, ((input, &pre), &post), out)?))
        })
        .race_with_copy()
}

pub fn axis(bench: &Bench, axis: usize) -> Result<Vec<Outcome>> {
    let (shape, _, len) = batched(&[1024, 1024]);
    let probes = Probes::transform(&bench.data, &shape, &[axis]);
    let builder = FftPlan::<C32>::builder(&shape).axes(&[axis]).only(Direction::Forward);
    let build = |fusion| Ok(builder.clone().fusion(fusion).build(&bench.context)?);
    Contest::<f32>::new(bench, len, &probes)
        .cuguard(build, FftPlan::fusion, |plan| {
            bench.complete(len, |out| Ok(plan.forward(&bench.stream, &bench.input, out)?))
        })
        .race_with_copy()
}
