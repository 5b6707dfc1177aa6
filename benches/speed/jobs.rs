//! Whole jobs on large arrays, timed to completion.

use crate::Result;
use crate::bench::{Bench, CALLS, ELEMENTS};
use crate::race::{Outcome, Side};
use crate::raw::{Plan, handle};
use crate::reference::{
    C32, Probes, dft_row, inverse_row, outer, phases, pick, random, sample_indices,
};
use cuguard::BoxAt;
use cuguard::bytemuck::cast_slice;
use cuguard::fft::{Convolution, Direction, Factor, FftPlan, Filter, Fusion, Real, Scaling};
use std::cell::RefCell;
use std::time::Instant;

/// The shape, the transformed axes and the element count of as many transforms as fit.
pub fn batched(lengths: &[usize]) -> (Vec<usize>, Vec<usize>, usize) {
    let points: usize = lengths.iter().product();
    let batch = ELEMENTS / points;
    ([&[batch], lengths].concat(), (1..=lengths.len()).collect(), batch * points)
}

/// Races a job's measured and default forms, and notes what was chosen and what planning cost.
fn race_forms<P>(
    bench: &Bench,
    (len, probes): (usize, &Probes),
    build: impl Fn(Fusion) -> Result<P>,
    chosen: fn(&P) -> Fusion,
    sample: impl Fn(&P) -> Result<f64>,
) -> Result<Vec<Outcome>> {
    let side = |name, fusion| -> Result<Side> {
        let start = Instant::now();
        let plan = build(fusion)?;
        let planning = format!("{:.3} s", start.elapsed().as_secs_f64());
        let note = match chosen(&plan) {
            Fusion::Exact { forward, inverse } if fusion == Fusion::Measured => {
                format!("{forward:?}/{inverse:?} {planning}")
            }
            _ => planning,
        };
        let sample = &sample;
        Ok(Side { note, ..Side::new(name, move || sample(&plan)) })
    };
    // The default goes first, so that it does not find its kernels loaded by the measuring.
    let default = side("cuguard-default", Fusion::default())?;
    bench.race_with_copy(len, probes, vec![side("cuguard", Fusion::Measured)?, default])
}

pub fn forward(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let (Bench { context, stream, .. }, (shape, axes, len)) = (bench, batched(lengths));
    let input = bench.input.slice(..len)?;
    let builder = FftPlan::<C32>::builder(&shape).axes(&axes).only(Direction::Forward);
    let start = Instant::now();
    let plan = builder.build(context)?;
    let note = format!("{:.3} s", start.elapsed().as_secs_f64());
    // SAFETY: the stream outlives the plan.
    let raw_plan = unsafe { Plan::new(&bench.raw, &shape, handle(stream)) }?;

    let ours = || bench.complete(len, |out| Ok(plan.forward(stream, input, out)?));
    // SAFETY: both arrays have the plan's shape, and are used on this stream only.
    let raw =
        || bench.complete(len, |out| unsafe { raw_plan.forward(input.as_raw(), out.as_raw()) });
    let sides = vec![Side { note, ..Side::new("cuguard", ours) }, Side::new("raw", raw)];
    bench.race_with_copy(len, &Probes::transform(&bench.data, &shape, &axes), sides)
}

pub fn inverse(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let (shape, axes, len) = batched(lengths);
    let input = bench.input.slice(..len)?;
    let probes = Probes::separable(&bench.data, (&shape, &shape), |axis, k| match axis {
        0 => pick(k),
        _ => inverse_row(shape[axis], k),
    });
    let builder = FftPlan::<C32>::builder(&shape).axes(&axes).only(Direction::Inverse);
    let build = |fusion| Ok(builder.clone().fusion(fusion).build(&bench.context)?);
    race_forms(bench, (len, &probes), build, FftPlan::fusion, |plan| {
        bench.complete(len, |out| Ok(plan.inverse(&bench.stream, input, out)?))
    })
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
    });

    // Each call of a sample consumes a copy of its own, restored before the clock starts.
    let copies = (0..CALLS).map(|_| stream.zeros(spectrum.len()));
    let copies = RefCell::new(copies.collect::<cuguard::Result<Vec<_>>>()?);
    let builder = FftPlan::<Real<f32>>::builder(&shape).axes(&axes).only(Direction::Inverse);
    let build = |fusion| Ok(builder.clone().fusion(fusion).build(context)?);
    race_forms(bench, (len / 2, &probes.real_parts()), build, FftPlan::fusion, |plan| {
        let mut copies = copies.borrow_mut();
        copies.iter_mut().try_for_each(|copy| stream.copy(&spectrum, copy))?;
        let mut fresh = copies.iter_mut();
        bench.complete(len / 2, |out| {
            Ok(plan.inverse(stream, fresh.next().ok_or("too few copies")?, out.cast()?)?)
        })
    })
}

pub fn filter(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let (Bench { context, stream, .. }, (shape, axes, len)) = (bench, batched(lengths));
    let input = bench.input.slice(..len)?;
    // A separable response is a circular convolution along each axis.
    let responses: Vec<_> = lengths.iter().map(|&n| phases(n)).collect();
    let response = stream.upload(&outer(&responses))?;
    let mut impulses = responses;
    for impulse in &mut impulses {
        rustfft::FftPlanner::new().plan_fft_inverse(impulse.len()).process(impulse);
    }
    let probes =
        Probes::separable(&bench.data, (&shape, &shape), |axis, k| match (axis, shape[axis]) {
            (0, _) => pick(k),
            (_, n) => (0..n).map(|j| (j, impulses[axis - 1][(k + n - j) % n] / n as f64)).collect(),
        });
    let build = |fusion| {
        let mut filter =
            Filter::<C32>::builder(&shape).axes(&axes).fusion(fusion).build(context)?;
        filter.set_response(stream, &response)?;
        Ok(filter)
    };
    race_forms(bench, (len, &probes), build, Filter::fusion, |filter| {
        bench.complete(len, |out| Ok(filter.apply(stream, input, out)?))
    })
}

pub fn propagate(bench: &Bench) -> Result<Vec<Outcome>> {
    const N: usize = 256;
    let (Bench { context, stream, input, .. }, (shape, axes, len)) = (bench, batched(&[N, N]));
    let (pre, post) = ([phases(N), phases(N)], [phases(N), phases(N)]);
    let probes = Probes::separable(&bench.data, (&shape, &shape), |axis, k| match axis {
        0 => pick(k),
        _ => dft_row(N, k, |j, w| post[axis - 1][k] * w * pre[axis - 1][j] / (N as f64).sqrt()),
    });
    let (pre, post) = (stream.upload(&outer(&pre))?, stream.upload(&outer(&post))?);
    let builder = FftPlan::<C32>::builder(&shape).axes(&axes).only(Direction::Forward);
    let builder = builder.scaling(Scaling::Ortho).before(Factor::Complex).after(Factor::Complex);
    let build = |fusion| {
        let mut plan = builder.clone().fusion(fusion).build(context)?;
        plan.set_before(stream, &pre)?;
        plan.set_after(stream, &post)?;
        Ok(plan)
    };
    race_forms(bench, (len, &probes), build, FftPlan::fusion, |plan| {
        bench.complete(len, |out| Ok(plan.forward(stream, input, out)?))
    })
}

pub fn axis(bench: &Bench, axis: usize) -> Result<Vec<Outcome>> {
    let (shape, _, len) = batched(&[1024, 1024]);
    let probes = Probes::transform(&bench.data, &shape, &[axis]);
    let builder = FftPlan::<C32>::builder(&shape).axes(&[axis]).only(Direction::Forward);
    let build = |fusion| Ok(builder.clone().fusion(fusion).build(&bench.context)?);
    race_forms(bench, (len, &probes), build, FftPlan::fusion, |plan| {
        bench.complete(len, |out| Ok(plan.forward(&bench.stream, &bench.input, out)?))
    })
}

pub fn fir(bench: &Bench) -> Result<Vec<Outcome>> {
    const TAPS: usize = 1025;
    const FULL: usize = ELEMENTS + TAPS - 1;
    let Bench { context, stream, .. } = bench;
    let signal: &[f32] = cast_slice(&bench.data[..ELEMENTS / 2]);
    let taps: Vec<_> = random(TAPS).iter().map(|it| it.re).collect();
    let expected = |at: usize| {
        let term = |j| Some(f64::from(*signal.get(at.checked_sub(j)?)?) * f64::from(taps[j]));
        (at, (0..TAPS).filter_map(term).sum())
    };
    let probes = Probes(sample_indices(FULL).take(64).map(expected).collect());
    let (input, taps) = (bench.input.slice(..ELEMENTS / 2)?.cast()?, stream.upload(&taps)?);
    let build = |fusion| {
        let builder = Convolution::<Real<f32>>::builder(&[ELEMENTS], &[TAPS]);
        let mut fir = builder.fusion(fusion).build(context)?;
        fir.set_kernel(stream, &taps)?;
        Ok(fir)
    };
    race_forms(bench, (FULL / 2, &probes), build, Convolution::fusion, |fir| {
        bench.complete(FULL / 2, |out| Ok(fir.apply(stream, input, out.cast()?)?))
    })
}
