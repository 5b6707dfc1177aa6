//! The transforms among a job's other operations.

use super::host::*;
use crate::gradients::differences::{check_twice, flattened, noise};
use crate::support::reference::{C64, assert_close, random};
use crate::support::*;
use cuguard::expr::{Expr, InPlace, View, ViewMut};
use cuguard::job::{Job, constant, repeat};
use cuguard::nufft::Nufft;
use cuguard::*;
use fastrand::Rng;

type Field<F> = Expr<Complex<F>>;

pub fn the_normal_operator_is_both_transforms() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(1));
    for (modes, tolerance) in [(&[25][..], 1e-4), (&[20, 9], 1e-7), (&[3, 1, 4], 1e-3)] {
        let (nufft, points) = (
            Nufft::<f32>::new(modes, tolerance)?,
            Points::random::<f32>(rng, Distribution::Radial, [modes.len(), 48]),
        );
        let job = Job::new(move |x: Expr<f32>, weights: Expr<f32>, f: Field<f32>| {
            [nufft.normal_response(x, weights), nufft.normal_response(x, 2.0)]
                .map(|it| nufft.normal(it, f))
        });
        let (weights, shape) = (random::<f32>(rng, 48, false), [&[2][..], modes].concat());
        let images = random::<f32>(rng, shape.iter().product(), true);
        let given = (
            array::<f32, f32>(&stream, &weights, &[48])?,
            array::<f32, Complex<f32>>(&stream, &images, &shape)?,
        );
        let results = job.call(&stream, (&points.upload::<f32>(&stream)?, &given.0, &given.1))?;
        for (result, weights) in results.into_iter().zip([weights, vec![2.0.into()]]) {
            let weighted = Vec::from_iter(
                points.type2(modes, &images).iter().zip(weights.iter().cycle()).map(|(a, b)| a * b),
            );
            assert_close(
                &values::<f32, _>(&stream, result)?,
                &points.type1(modes, &weighted),
                tolerance,
                modes,
            );
        }
    }
    Ok(())
}

pub fn transforms_have_two_derivatives() -> Outcome {
    let (stream, nufft) = (Context::primary(0)?.new_stream()?, Nufft::<f64>::new(&[3, 4], 1e-3)?);
    let sorted = move || nufft.sort(constant::<f64>(&noise(1, 24), [2, 12]) * 3.0);
    let paired = |x: Expr<f64>| Field::complex(x, x.flip(..).sin());
    check_twice(&stream, "type 1", &noise(2, 24), move |x| {
        let rows = x.reshape([2, 12]);
        flattened(&[], &[nufft.type1(sorted(), rows).powi(2), nufft.type1(sorted(), paired(rows))])
    })?;
    check_twice(&stream, "type 2", &noise(3, 12), move |x| {
        let modes = paired(x).reshape([3, 4]);
        flattened(&[nufft.real_type2(sorted(), modes).powi(2)], &[nufft.type2(sorted(), modes)])
    })
}

/// So many points are spread in `f64`, which the gradient must undo.
pub fn points_may_move_in_a_loop_that_has_a_gradient() -> Outcome {
    const COUNT: usize = 2000;
    let (stream, nufft) = (Context::primary(0)?.new_stream()?, Nufft::<f32>::new(&[1], 4e-6)?);
    let job = Job::new(move |x: Expr<f32>, c: Expr<f32>| {
        let step = |(x, c): (Expr<f32>, Expr<f32>)| {
            (
                x + 0.1,
                nufft.real_type2(nufft.sort(x), nufft.type1(nufft.sort(x), c)) / COUNT as f32 * 3.0,
            )
        };
        repeat(2, (x, c), step).1.sum(..)
    });
    let ones = stream.upload(&[1.0f32; COUNT])?;
    let (_, slopes) = job.value_and_gradient(|(_, c)| c).call(&stream, (&ones, &ones))?;
    assert_close(&values::<f32, _>(&stream, slopes)?, &[9.0.into(); COUNT], 2e-5, "slopes");
    invalid(
        job.value_and_gradient(|(x, _)| x).call(&stream, (&ones, &ones)),
        &["no gradient for its coordinates"],
    );
    Ok(())
}

pub fn each_axis_is_one_pass_over_the_lines_that_matter() -> Outcome {
    const GRID_BYTES: usize = 8 << 27;
    let (context, nufft) = (Context::primary(0)?, Nufft::<f32>::new(&[256; 3], 1e-4)?);
    let first = Job::new(move |p: Expr<u32>, c: Field<f32>| nufft.type1(p, c));
    let second = Job::new(move |p: Expr<u32>, f: Field<f32>| nufft.type2(p, f));
    for (job, input) in [(first, &[1 << 24][..]), (second, &[256; 3])] {
        let plan = job.plan(&context, &[&[1 << 24, 4, 1, 1], input])?;
        let steps = plan.explain();
        for shape in ["[512, 512, 512]", "[512, 512, 256]", "[512, 256, 256]"] {
            assert!(
                steps.lines().count() == 4 && steps.contains(&format!("of {shape}: 1 pass")),
                "{steps}"
            );
        }
        assert!(
            plan.temporary_bytes() <= GRID_BYTES + GRID_BYTES / 16,
            "{}",
            plan.temporary_bytes()
        );
    }
    Ok(())
}

/// Each pass works in the grid's own memory, also where a line takes several.
pub fn long_lines_are_cut_and_padded_in_place() -> Outcome {
    const COUNT: usize = 3;
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(4));
    for modes in [&[2, 12_001][..], &[12_000, 2], &[2, 9000, 1]] {
        let (nufft, points) = (
            Nufft::<f64>::new(modes, 1e-2)?,
            Points::random::<f64>(rng, Distribution::Uniform, [modes.len(), COUNT]),
        );
        let job = Job::new(move |x: Expr<f64>, c: Field<f64>| {
            let (sorted, given) = (nufft.sort(x), nufft.type1(nufft.sort(x), c));
            (given, nufft.type1(sorted, c.re()), nufft.type2(sorted, given))
        });
        let strengths = random::<f64>(rng, COUNT, true);
        let given = array::<f64, C64>(&stream, &strengths, &[COUNT])?;
        let (first, real, second) = job.call(&stream, (&points.upload::<f64>(&stream)?, &given))?;
        let first = values::<f64, _>(&stream, first)?;
        assert_close(&first, &points.type1(modes, &strengths), 1e-2, modes);
        assert_close(
            &values::<f64, _>(&stream, real)?,
            &points.type1(modes, &real_parts(&strengths)),
            1e-2,
            modes,
        );
        assert_close(
            &values::<f64, _>(&stream, second)?,
            &points.type2(modes, &first),
            1e-2,
            modes,
        );
    }
    Ok(())
}

pub fn a_large_batch_is_gridded_in_slabs() -> Outcome {
    const MODES: [usize; 2] = [60, 70];
    let (context, nufft, batch) = (Context::primary(0)?, Nufft::<f32>::new(&MODES, 1e-2)?, 1024);
    let (stream, rng) = (context.new_stream()?, &mut Rng::with_seed(1));
    let job = Job::new(move |p: Expr<u32>, c: Field<f32>| nufft.type2(p, nufft.type1(p, c)));
    let (points, strengths) = (
        Points::random::<f32>(rng, Distribution::Uniform, [2, 5]),
        random::<f32>(rng, 5 * batch, true),
    );
    let records = Job::new(move |x: Expr<f32>| nufft.sort(x))
        .call(&stream, &points.upload::<f32>(&stream)?)?;
    let plan = job.plan(&context, &[records.shape(), &[batch, 5]])?;
    assert!(plan.explain().contains("times:"), "{}", plan.explain());
    let sums = plan.call(
        &stream,
        (&records, &array::<f32, Complex<f32>>(&stream, &strengths, &[batch, 5])?),
    )?;
    let units = Vec::from_iter((0..25).map(|at| C64::from(f64::from(at % 6 == 0))));
    let matrix = points.type2(&MODES, &points.type1(&MODES, &units));
    let sum = |at: usize| {
        (0..5).map(|from| strengths[at / 5 * 5 + from] * matrix[5 * from + at % 5]).sum()
    };
    assert_close(
        &values::<f32, _>(&stream, sums)?,
        &Vec::from_iter((0..5 * batch).map(sum)),
        2e-2,
        "in slabs",
    );
    Ok(())
}

pub fn transforms_take_any_layout_and_are_recorded() -> Outcome {
    const COUNT: usize = 70;
    let (context, rng, nufft) =
        (Context::primary(0)?, &mut Rng::with_seed(1), Nufft::<f32>::new(&[4, 7], 1e-4)?);
    let (stream, points) =
        (context.new_stream()?, Points::random::<f32>(rng, Distribution::Uniform, [2, COUNT]));
    let strengths = random::<f32>(rng, COUNT, true);
    let both = |values: &[C64]| points.type2(&[4, 7], &points.type1(&[4, 7], values));
    let expected = both(&both(&strengths));

    // The coordinates are pairs, and the values lie at an address that is aligned only for their parts.
    let pairs =
        stream.upload(&Vec::from_iter((0..2 * COUNT).map(|at| points.0[at % 2][at / 2] as f32)))?;
    let parts = Vec::from_iter(
        [0.0].into_iter().chain(strengths.iter().flat_map(|it| [it.re as f32, it.im as f32])),
    );
    let mut memory = stream.upload(&parts)?;
    let job = Job::new(move |x: Expr<f32>, c: Field<f32>| {
        nufft.type2(nufft.sort(x), nufft.type1(nufft.sort(x), c))
    });
    for _ in 0..2 {
        let output = ViewMut::new(memory.slice_mut(1..)?.cast::<Complex<f32>>()?, &[COUNT])?;
        job.run(&stream, (View::new(&pairs, &[COUNT, 2])?.permute([1, 0])?, InPlace(0)), output)?;
    }
    let found = Vec::from_iter(stream.download(&memory)?[1..].chunks(2).map(reference::widen));
    assert_close(&found, &expected, 4e-4, "in place");

    let looped = Job::new(move |x: Expr<f32>, c: Field<f32>| repeat(2, c, |c| job.apply((x, c))));
    let (plan, coordinates) =
        (looped.plan(&context, &[&[2, COUNT], &[COUNT]])?, points.upload::<f32>(&stream)?);
    let (given, mut result) = (
        array::<f32, Complex<f32>>(&stream, &strengths, &[COUNT])?,
        expr::Array::zeros(&stream, &[COUNT])?,
    );
    let graph =
        context.record(|recorder| plan.run(recorder, (&coordinates, &given), &mut result))?;
    (0..2).try_for_each(|_| graph.replay(&stream))?;
    assert_close(&values::<f32, _>(&stream, result)?, &expected, 4e-4, "recorded");
    Ok(())
}
