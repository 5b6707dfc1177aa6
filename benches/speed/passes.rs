//! The crate's own kernels, each against a copy of as many bytes.

use crate::Result;
use crate::batch::batched;
use crate::bench::{Bench, ELEMENTS};
use crate::race::{Outcome, Side};
use crate::reference::{C32, C64, Probes, dft_row, outer, phases, pick};
use cuguard::BoxAt;
use cuguard::fft::{Direction, Factor, FftPlan, FftPlanBuilder, Fusion, Scaling, fftshift};

const POINTS: usize = 1024;

/// Only with cuFFT are the scaling and the factors kernels of their own.
fn plain() -> FftPlanBuilder<C32> {
    FftPlan::builder(&batched(&[POINTS]).0).axes(&[1]).only(Direction::Forward).fusion(Fusion::Off)
}

/// Scale and multiply have no entry of their own. So this times the difference between an unfused
/// `plan`, which multiplies frequency `k` by `factor(k)`, and the plain transform.
fn extra_pass(
    bench: &Bench,
    plan: &FftPlan<C32>,
    factor: impl Fn(usize) -> C64,
) -> Result<Vec<Outcome>> {
    let (plain, shape) = (plain().build(&bench.context)?, plan.signal_shape());
    let probes = Probes::separable(&bench.data, (shape, shape), |axis, k| match axis {
        0 => pick(k),
        _ => dft_row(POINTS, k, |_, weight| weight * factor(k)),
    });
    let time = |plan: &FftPlan<C32>| {
        bench.complete(ELEMENTS, |out| Ok(plan.forward(&bench.stream, &bench.input, out)?))
    };
    let difference = || {
        let without = time(&plain)?;
        Ok(time(plan)? - without)
    };
    bench.race_with_copy::<f32>(ELEMENTS, &probes, vec![Side::new("cuguard", difference)])
}

pub fn scale(bench: &Bench) -> Result<Vec<Outcome>> {
    let plan = plain().scaling(Scaling::Forward).build(&bench.context)?;
    extra_pass(bench, &plan, |_| C64::ONE / POINTS as f64)
}

pub fn multiply(bench: &Bench) -> Result<Vec<Outcome>> {
    let (mut plan, factor) =
        (plain().after(Factor::Complex).build(&bench.context)?, [phases(POINTS)]);
    plan.set_after(&bench.stream, &bench.stream.upload(&outer::<f32>(&factor))?)?;
    extra_pass(bench, &plan, |k| factor[0][k])
}

pub fn shift(bench: &Bench) -> Result<Vec<Outcome>> {
    let (Bench { stream, input, .. }, (shape, axes, len)) = (bench, batched(&[POINTS, POINTS]));
    let probes = Probes::separable(&bench.data, (&shape, &shape), |axis, k| {
        pick(if axis == 0 { k } else { (k + POINTS / 2) % POINTS })
    });
    let shift = || bench.complete(len, |out| Ok(fftshift(stream, &shape, &axes, input, out)?));
    bench.race_with_copy::<f32>(len, &probes, vec![Side::new("cuguard", shift)])
}

pub fn crop(bench: &Bench) -> Result<Vec<Outcome>> {
    let Bench { stream, input, .. } = bench;
    let (shape, origin) = ([ELEMENTS.isqrt(); 2], [101, 77]);
    let extent = shape.map(|len| len - 192);
    let len = extent.iter().product();
    let probes =
        Probes::separable(&bench.data, (&shape, &extent), |axis, k| pick(origin[axis] + k));
    let (from, to) = (BoxAt::new(&shape, &origin), BoxAt::new(&extent, &[0, 0]));
    let crop = || bench.complete(len, |out| Ok(stream.copy_box(input, from, out, to, &extent)?));
    bench.race_with_copy::<f32>(len, &probes, vec![Side::new("cuguard", crop)])
}
