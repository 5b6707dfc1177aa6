//! The tolerance, for all kinds of shapes and points.

use super::host::*;
use crate::support::reference::{C64, assert_close, random};
use crate::support::*;
use cuguard::expr::Expr;
use cuguard::fft::Fusion;
use cuguard::job::Job;
use cuguard::nufft::{Nufft, Type3};
use cuguard::*;
use fastrand::Rng;

type Field<F> = Expr<Complex<F>>;

fn sorted<F: Real>(stream: &Stream, nufft: Nufft<F>, points: &Points) -> Result<expr::Array<u32>> {
    Job::new(move |x: Expr<F>| nufft.sort(x)).call(stream, &points.upload::<F>(stream)?)
}

/// Both types in a row, for one seed. The tolerance has up to so many digits.
fn check_seed<F: Real>(stream: &Stream, seed: usize, digits: f64) -> Outcome {
    let (rng, rank) = (&mut Rng::with_seed(seed as u64), 1 + seed % 3);
    let modes = Vec::from_iter(
        (0..rank).map(|_| rng.usize(1..=effort([300, 24, 7], [3000, 90, 24])[rank - 1])),
    );
    let (distribution, tolerance) =
        (DISTRIBUTIONS[seed % 5], 0.1f64.powf(1.0 + (digits - 1.0) * rng.f64()));
    let (count, batch) = (
        rng.usize(1..=effort([700, 300, 80], [5000, 1500, 500])[rank - 1]),
        [1, 1, 2, 3][rng.usize(..4)],
    );
    let (is_complex, fusion) =
        (seed % 4 != 3, if seed % 7 == 6 { Fusion::Off } else { Fusion::Auto });
    let what = format!(
        "seed {seed}: {batch} of {modes:?} and {count} points, {distribution:?}, {fusion:?}"
    );
    let (points, nufft) = (
        Points::random::<F>(rng, distribution, [rank, count]),
        Nufft::<F>::new(&modes, tolerance)?,
    );
    let (strengths, shape) =
        (random::<F>(rng, batch * count, is_complex), [&[batch][..], &modes].concat());
    let spectra = random::<F>(rng, shape.iter().product(), true);
    let (records, given) =
        (sorted(stream, nufft, &points)?, array::<F, Complex<F>>(stream, &spectra, &shape)?);

    let (first, second, expected) = if is_complex {
        let job = Job::new(move |p: Expr<u32>, c: Field<F>, f: Field<F>| {
            (nufft.type1(p, c), nufft.type2(p, f))
        });
        let strengths = array::<F, Complex<F>>(stream, &strengths, &[batch, count])?;
        let (first, second) = job.fusion(fusion).call(stream, (&records, &strengths, &given))?;
        (first, values::<F, _>(stream, second)?, points.type2(&modes, &spectra))
    } else {
        let job = Job::new(move |p: Expr<u32>, c: Expr<F>, f: Field<F>| {
            (nufft.type1(p, c), nufft.real_type2(p, f))
        });
        let strengths = array::<F, F>(stream, &strengths, &[batch, count])?;
        let (first, second) = job.fusion(fusion).call(stream, (&records, &strengths, &given))?;
        (first, values::<F, _>(stream, second)?, real_parts(&points.type2(&modes, &spectra)))
    };
    assert_eq!(first.shape(), shape);
    assert_close(
        &values::<F, _>(stream, first)?,
        &points.type1(&modes, &strengths),
        tolerance,
        (1, &what),
    );
    assert_close(&second, &expected, tolerance, (2, &what));
    Ok(())
}

pub fn random_transforms_in_f32_keep_their_tolerance() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    (0..effort(15, 21)).try_for_each(|seed| check_seed::<f32>(&stream, seed, 7.0))
}

pub fn random_transforms_in_f64_keep_their_tolerance() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    (100..effort(115, 121)).try_for_each(|seed| check_seed::<f64>(&stream, seed, 13.0))
}

/// Each value of type 2 for the mode in a corner, and each mode of type 1 for one point.
fn check_terms<F: Real>(stream: &Stream, modes: &[usize], tolerance: f64) -> Outcome {
    let (nufft, mut corner) =
        (Nufft::<F>::new(modes, tolerance)?, vec![C64::ZERO; modes.iter().product()]);
    let diagonal =
        Points::random::<F>(&mut Rng::with_seed(1), Distribution::Uniform, [1, effort(40, 400)]);
    let points = Points(vec![diagonal.0[0].clone(); modes.len()]);
    corner[0] = C64::ONE;
    let job = Job::new(move |x: Expr<F>, f: Field<F>| {
        let first = job::arange(x.len_along(1)).eq(0).cast::<F>().cast::<Complex<F>>();
        [nufft.type1(nufft.sort(x), first), nufft.type2(nufft.sort(x), f)]
    });
    let results = job.call(
        stream,
        (&points.upload::<F>(stream)?, &array::<F, Complex<F>>(stream, &corner, modes)?),
    )?;
    for (result, expected) in
        results.into_iter().zip([points.waves(0, modes), points.type2(modes, &corner)])
    {
        let worst = values::<F, _>(stream, result)?
            .iter()
            .zip(expected)
            .map(|(a, b)| (a - b).norm())
            .fold(0.0, f64::max);
        assert!(worst <= tolerance, "{worst:e} for {nufft:?}");
    }
    Ok(())
}

pub fn the_worst_mode_at_the_worst_point_keeps_it_too() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for (modes, [single, double]) in
        [(&[512][..], [2e-6, 5e-14]), (&[32, 32], [1e-5, 1e-9]), (&[12; 3], [1e-4, 1e-13])]
    {
        check_terms::<f32>(&stream, modes, single)?;
        check_terms::<f64>(&stream, modes, double)?;
    }
    check_terms::<f32>(&stream, &[16, 16], 0.92)?;
    check_terms::<f32>(&stream, &[64], 1e-7)
}

fn check_type3<F: Real>(stream: &Stream, seed: usize, digits: f64) -> Outcome {
    let (rng, rank) = (&mut Rng::with_seed(seed as u64), 1 + seed % 3);
    let tolerance = 0.1f64.powf(2.0 + (digits - 2.0) * rng.f64());
    let mut moved = |distribution, scale: f64| {
        let (count, centre) = (rng.usize(1..effort(60, 600)), 20.0 * rng.f64());
        let rows = Points::random::<F>(rng, distribution, [rank, count]).0.into_iter();
        Points(
            rows.map(|row| row.iter().map(|it| F::round(it * scale + centre).into()).collect())
                .collect(),
        )
    };
    let (sources, targets) = (
        moved(Distribution::Uniform, [30.0, 2.0, 0.5][rank - 1]),
        moved(DISTRIBUTIONS[[0, 2, 3, 4][seed % 4]], 1.0),
    );
    let transform = Type3::new(
        stream,
        sources.upload::<F>(stream)?.view(),
        targets.upload::<F>(stream)?.view(),
        tolerance,
    )?;
    let strengths = random::<F>(rng, 2 * sources.count(), true);
    let sums = transform
        .call(stream, &array::<F, Complex<F>>(stream, &strengths, &[2, sources.count()])?)?;
    assert_eq!(sums.shape(), [2, targets.count()]);
    assert_close(
        &values::<F, _>(stream, sums)?,
        &sources.type3(&targets, &strengths),
        tolerance,
        seed,
    );
    Ok(())
}

pub fn random_transforms_of_type_3_keep_their_tolerance() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    (0..effort(3, 6)).try_for_each(|seed| check_type3::<f32>(&stream, seed, 6.0))?;
    (10..effort(13, 16)).try_for_each(|seed| check_type3::<f64>(&stream, seed, effort(8.0, 10.0)))
}

/// Few modes are set or compared, so that the host can sum for many points. On a GPU, those fill several segments.
pub fn a_million_modes_keep_the_tolerance_in_f32() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(1));
    let (len, count, step) = effort((600_000, 2000, 199_999), (1_000_000, 2_500_000, 333_333));
    let (nufft, points) = (
        Nufft::<f32>::new(&[len], 1e-4)?,
        Points::random::<f32>(rng, Distribution::Uniform, [1, count]),
    );
    let job = Job::new(move |p: Expr<u32>, c: Field<f32>| {
        let few = (job::arange(len) % step as i64).eq(0).cast::<f32>().cast();
        (nufft.type1(p, c).step_by(0, step), nufft.type2(p, few))
    });
    let strengths = random::<f32>(rng, count, true);
    let (first, second) = job.call(
        &stream,
        (
            &sorted(&stream, nufft, &points)?,
            &array::<f32, Complex<f32>>(&stream, &strengths, &[count])?,
        ),
    )?;
    let (mut modes, mut sums) = (Vec::new(), vec![C64::ZERO; count]);
    for frequency in (0..len).step_by(step).map(|it| it as f64 - (len / 2) as f64) {
        let waves = Vec::from_iter(points.0[0].iter().map(|&x| wave(frequency, x)));
        modes.push(waves.iter().zip(&strengths).map(|(wave, it)| wave * it).sum());
        sums.iter_mut().zip(waves).for_each(|(sum, wave)| *sum += wave.conj());
    }
    assert_close(&values::<f32, _>(&stream, first)?, &modes, 1e-4, 1);
    assert_close(&values::<f32, _>(&stream, second)?, &sums, 1e-4, 2);
    Ok(())
}
