//! Points that are hard, or missing, or not the crate's.

use super::host::*;
use crate::support::reference::{C64, assert_close, random};
use crate::support::*;
use cuguard::expr::{Array, Expr};
use cuguard::job::{Job, zeros};
use cuguard::nufft::{Nufft, Type3};
use cuguard::*;
use fastrand::Rng;

type Field<F> = Expr<Complex<F>>;

/// Equal terms are rounded alike, and small ones vanish beside a large one. So a plain sum in `f32` would be far off.
pub fn many_points_in_one_place_add_up_exactly_enough() -> Outcome {
    const FIRST_AND_OTHERS: [f32; 6] = [0.7, 0.7, 1.783_333_3, 1.783_333_3, 1.0, 1e-9];
    let stream = Context::primary(0)?.new_stream()?;
    let strengths = Array::upload(&stream, &FIRST_AND_OTHERS, &[3, 2, 1])?;
    for (modes, tolerance, count) in [
        (&[32][..], 4e-6, effort(60_000, 10_000_000)),
        (&[8, 8], 1e-5, 6000),
        (&[8, 8], 1e-4, effort(20_000, 3_000_000)),
    ] {
        let nufft = Nufft::<f32>::new(modes, tolerance)?;
        let job = Job::new(move |x: Expr<f32>, strengths: Expr<f32>| {
            let [first, others] = strengths.unstack(1);
            nufft.type1(
                nufft.sort(x.broadcast_to([modes.len(), count])),
                job::arange(count).eq(0).select::<f32>(first, others),
            )
        });
        let found = values::<f32, _>(&stream, job.call(&stream, (0.75, &strengths))?)?;
        for (found, own) in found.chunks(found.len() / 3).zip(FIRST_AND_OTHERS.chunks(2)) {
            let total = f64::from(own[0]) + (count - 1) as f64 * f64::from(own[1]);
            assert_close(
                found,
                &Points(vec![vec![0.75]; modes.len()]).type1(modes, &[total.into()]),
                tolerance,
                (nufft, own),
            );
        }
    }
    Ok(())
}

/// The grid is large beside the points, so it stays in `f32`, and only the crowded bins are added up in `f64`.
pub fn crowds_among_scattered_points_add_up_exactly_enough() -> Outcome {
    const PLACES: usize = 7;
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(3));
    let cases =
        [(&[1 << 18][..], 4e-6, 40_000), (&[300, 400], 1e-5, 20_000), (&[128; 3], 1e-4, 8_000_000)];
    for &(modes, tolerance, count) in &cases[..effort(2, 3)] {
        let (nufft, rank) = (Nufft::<f32>::new(modes, tolerance)?, modes.len());
        let places = Points::random::<f32>(rng, Distribution::Uniform, [rank, PLACES]);
        // Each place has three times the points of the one before. The last has its first strength to itself.
        let place =
            |point: usize| PLACES - 1 - ((count / (point + 1)).ilog(3) as usize).min(PLACES - 1);
        let strength = |row: usize, point: usize| match (row, point) {
            (0, _) => C64::new(0.7f32.into(), 1.783_333_3f32.into()),
            _ if point == count / 3 => C64::new(1.0, -1.0),
            _ => C64::new(1e-9f32.into(), (-1e-9f32).into()),
        };
        let (mut strengths, mut totals) = (Vec::new(), [C64::ZERO; 2 * PLACES]);
        for (row, point) in (0..2).flat_map(|row| (0..count).map(move |point| (row, point))) {
            strengths.push(strength(row, point));
            totals[row * PLACES + place(point)] += strength(row, point);
        }
        let job = Job::new(move |x: Expr<f32>, at: Expr<u8>, c: Field<f32>| {
            nufft.type1(nufft.sort(x.take(1, at, job::Boundary::Zero)), c)
        });
        let plan = job.plan(stream.context(), &[&[rank, PLACES], &[count], &[2, count]])?;
        let has_slots = |step: &str| step.starts_with("spread") && step.contains("4 kernels");
        assert!(plan.explain().lines().any(|it| has_slots(it.trim())), "{}", plan.explain());
        let at = stream.upload(&Vec::from_iter((0..count).map(|it| place(it) as u8)))?;
        let given = array::<f32, Complex<f32>>(&stream, &strengths, &[2, count])?;
        let found = values::<f32, _>(
            &stream,
            plan.call(&stream, (&places.upload::<f32>(&stream)?, &at, &given))?,
        )?;
        for (found, totals) in found.chunks(found.len() / 2).zip(totals.chunks(PLACES)) {
            assert_close(found, &places.type1(modes, totals), tolerance, nufft);
        }
    }
    Ok(())
}

/// Their shares of a cell are subnormal.
pub fn tiny_strengths_keep_the_tolerance() -> Outcome {
    const COUNT: usize = 100;
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(2));
    for modes in [&[30][..], &[12, 9], &[4, 9, 5]] {
        let (nufft, points) = (
            Nufft::<f32>::new(modes, 1e-4)?,
            Points::random::<f32>(rng, Distribution::Uniform, [modes.len(), COUNT]),
        );
        let job = Job::new(move |x: Expr<f32>, c: Field<f32>| nufft.type1(nufft.sort(x), c));
        let coordinates = points.upload::<f32>(&stream)?;
        for scale in [1e-30, 1e-34, 1e-37] {
            let strengths =
                Vec::from_iter(random::<f32>(rng, COUNT, true).into_iter().map(|it| it * scale));
            let given = array::<f32, Complex<f32>>(&stream, &strengths, &[COUNT])?;
            let found = values::<f32, _>(&stream, job.call(&stream, (&coordinates, &given))?)?;
            assert_close(&found, &points.type1(modes, &strengths), 1e-4, (modes, scale));
        }
    }
    Ok(())
}

pub fn extents_of_type_3_may_be_huge_or_none() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for [x, s] in
        [[[-2e307, 2e307], [-5e-308, 5e-308]], [[3.0; 2], [-4.0, 1.0]], [[1.0, 9.0], [0.0; 2]]]
    {
        let [sources, targets] = [x, s].map(|it| Points(vec![it.into()]));
        let transform = Type3::new(
            &stream,
            sources.upload::<f64>(&stream)?.view(),
            targets.upload::<f64>(&stream)?.view(),
            1e-6,
        )?;
        let strengths = [C64::ONE, C64::I];
        let sums = stream.download(&transform.call(&stream, &stream.upload(&strengths)?)?)?;
        assert_close(&sums, &sources.type3(&targets, &strengths), 1e-6, (x, s));
    }
    Ok(())
}

pub fn any_finite_coordinate_wraps() -> Outcome {
    let (stream, nufft) = (Context::primary(0)?.new_stream()?, Nufft::<f64>::new(&[5], 1e-13)?);
    let sizes = (-1074..1024).step_by(7).map(|power| 1.2345 * 2f64.powf(power.into()));
    let sizes =
        sizes.chain([0.0, f64::MAX, 1.0 / 1024.0, std::f64::consts::PI, std::f64::consts::TAU]);
    let coordinates = Vec::from_iter(sizes.flat_map(|it| [it, -it]));
    let job = Job::new(move |x: Expr<f64>| {
        nufft.type2(nufft.sort(x), job::arange(5).eq(1).cast::<f64>().cast())
    });
    let waves = stream.download(&job.call(&stream, &stream.upload(&coordinates)?)?)?;
    for (x, wave) in coordinates.into_iter().zip(waves) {
        assert!((wave - C64::cis(x)).norm() < 1e-13, "{wave} at {x:e}");
    }
    Ok(())
}

pub fn a_point_that_is_not_finite_gives_what_the_direct_sum_does() -> Outcome {
    let (stream, nufft) = (Context::primary(0)?.new_stream()?, Nufft::<f32>::new(&[6, 5], 1e-4)?);
    let job = Job::new(move |x: Expr<f32>| {
        let (points, ones) = (nufft.sort(x), zeros::<Complex<f32>>([6, 5]) + 1.0);
        (nufft.type1(points, zeros::<f32>(3)), nufft.type2(points, ones))
    });
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let (modes, sums) =
            job.call(&stream, &Array::upload(&stream, &[0.0, 1.0, 0.0, 0.0, bad, 0.0], &[2, 3])?)?;
        let sums = stream.download(&sums)?;
        assert!(stream.download(&modes)?.iter().all(|it| it.is_nan()) && sums[1].is_nan());
        assert!([sums[0], sums[2]].iter().all(|it| (it - 30.0).norm() < 3e-3), "{sums:?}");
    }
    Ok(())
}

pub fn no_points_and_an_empty_batch_give_empty_sums() -> Outcome {
    let (stream, nufft) = (Context::primary(0)?.new_stream()?, Nufft::<f32>::new(&[3, 2], 1e-3)?);
    let job = Job::new(move |x: Expr<f32>, c: Field<f32>| {
        let modes = nufft.type1(nufft.sort(x), c);
        (modes, nufft.type2(nufft.sort(x), modes))
    });
    for shape @ [batch, count] in [[2, 0], [0, 5]] {
        let (modes, sums) = job.call(
            &stream,
            (&Array::zeros(&stream, &[2, count])?, &Array::zeros(&stream, &shape)?),
        )?;
        assert_eq!(
            (stream.download(&modes)?, sums.shape()),
            (vec![Complex::ZERO; 6 * batch], &shape[..])
        );
    }
    let (none, some) =
        (Array::<f32>::zeros(&stream, &[0])?, Array::upload(&stream, &[1.0, 5.0], &[2])?);
    let sums =
        Type3::new(&stream, none.view(), some.view(), 1e-3)?.call(&stream, &stream.zeros(0)?)?;
    assert_eq!(stream.download(&sums)?, [Complex::ZERO; 2]);
    assert!(
        Type3::new(&stream, some.view(), none.view(), 1e-3)?
            .call(&stream, &stream.zeros(2)?)?
            .is_empty()
    );
    Ok(())
}

/// The simulator and the sanitizer report any stray access. Records in another order are only slower.
pub fn forged_points_stay_inside_the_arrays() -> Outcome {
    const COUNT: usize = 300;
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(1));
    for modes in [&[9][..], &[20, 9], &[3, 9, 4]] {
        let (nufft, points) = (
            Nufft::<f32>::new(modes, 1e-3)?,
            Points::random::<f32>(rng, Distribution::Uniform, [modes.len(), COUNT]),
        );
        let records = Job::new(move |x: Expr<f32>| nufft.sort(x))
            .call(&stream, &points.upload::<f32>(&stream)?)?;
        let job = Job::new(move |p: Expr<u32>, c: Field<f32>| {
            (nufft.type1(p, c), nufft.type2(p, zeros(modes) + 1.0))
        });
        let strengths = random::<f32>(rng, COUNT, true);
        let given = array::<f32, Complex<f32>>(&stream, &strengths, &[COUNT])?;
        let run = |words: &[u32]| {
            job.call(&stream, (&Array::upload(&stream, words, records.shape())?, &given))
        };
        let mut rows = Vec::from_iter(
            stream.download(&records)?.chunks(records.shape()[1]).map(<[u32]>::to_vec),
        );
        rng.shuffle(&mut rows);
        assert_close(
            &values::<f32, _>(&stream, run(&rows.concat())?.0)?,
            &points.type1(modes, &strengths),
            1e-3,
            modes,
        );

        for row in &mut rows {
            row.fill_with(|| [rng.u32(..), u32::MAX, 0][rng.usize(..3)]);
            row[0] = [7, COUNT as u32, rng.u32(COUNT as u32..1 << 31)][rng.usize(..3)];
        }
        let sums = stream.download(&run(&rows.concat())?.1)?;
        assert!(sums.iter().enumerate().all(|(at, sum)| at == 7 || *sum == Complex::ZERO));
    }
    Ok(())
}
