//! What is refused, and with which words.

use crate::support::*;
use cuguard::expr::{Array, Expr};
use cuguard::job::{Job, zeros};
use cuguard::nufft::{Nufft, Type3};
use cuguard::*;

pub fn mistakes_in_transforms_are_named() -> Outcome {
    for modes in [&[][..], &[4, 0], &[2; 4], &[usize::MAX]] {
        invalid(Nufft::<f32>::new(modes, 1e-3), &[&format!("{modes:?}"), "1 to 3"]);
    }
    for tolerance in [0.0, -1e-3, 1.0, f64::NAN] {
        invalid(Nufft::<f32>::new(&[8], tolerance), &["tolerance", "below 1"]);
    }
    invalid(Nufft::<f32>::new(&[8], 1e-9), &["1e-9", "f32 allows 1e-7"]);
    invalid(Nufft::<f64>::new(&[8, 8], 1e-300), &["f64 allows", "e-14"]);
    invalid(Nufft::<f32>::new(&[1 << 30; 3], 1e-2), &["2^31 cells"]);

    let (context, nufft) = (Context::primary(0)?, Nufft::<f32>::new(&[8, 6], 1e-3)?);
    let refuses = |work: fn(Nufft<f32>, Expr<f32>) -> Expr<Complex<f32>>, words: &[&str]| {
        invalid(
            Job::new(move |x: Expr<f32>| work(nufft, x)).plan(&context, &[&[2, 10]]),
            &[words, &[file!()]].concat(),
        )
    };
    refuses(|it, x| it.type1(it.sort(x.permute([1, 0])), x), &["[10, 2]", "a row for each"]);
    refuses(|it, x| it.type1(it.sort(x.at(0, 0)), x), &["[10]", "[8, 6]"]);
    refuses(|it, x| it.type1(it.sort(x), x.slice(1, 1..)), &["[2, 9]", "10 points"]);
    refuses(|it, x| it.type1(it.sort(x), x.sum(..)), &["[]", "10 points"]);
    refuses(|it, x| it.type2(it.sort(x), zeros([6, 8])), &["[6, 8]", "[8, 6]"]);
    refuses(|it, x| it.type1(x.cast(), x), &["[2, 10]", "`sort` did not make them"]);
    refuses(
        |it, x| it.type1(Nufft::<f64>::new(&[8], 1e-12).unwrap().sort(x.at(0, 0)), x),
        &["`sort` did not make them"],
    );
    refuses(
        |it, x| it.type1(it.sort(zeros::<f32>([2, 1usize << 31])), x),
        &["2147483648 points", "2^31"],
    );
    refuses(|it, x| it.normal(x, zeros([8, 6])), &["[2, 10]", "`normal_response`"]);
    refuses(
        |it, x| it.normal(it.normal_response(x, x.slice(1, 1..)), zeros([8, 6])),
        &["[2, 9]", "10 points"],
    );
    let large = Nufft::<f32>::new(&[800; 3], 1e-2)?;
    invalid(
        Job::new(move |x: Expr<f32>| large.normal_response(x, 1.0)).plan(&context, &[&[3, 10]]),
        &["[800, 800, 800]", "normal"],
    );
    Ok(())
}

pub fn mistakes_in_type_3_are_named() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (good, list) = (Array::upload(&stream, &[0.0f32, 1.0], &[2])?, |values: &[f32]| {
        Array::upload(&stream, values, &[2])
    });
    let plan = |targets: &Array<f32>, tolerance| {
        Type3::new(&stream, good.view(), targets.view(), tolerance)
    };
    invalid(plan(&good, 2.0), &["tolerance is 2"]);
    invalid(plan(&good, 1e-9), &["f32 allows 5e-7"]);
    invalid(plan(&list(&[0.0, f32::NAN])?, 1e-3), &["targets", "NaN", "finite"]);
    invalid(plan(&list(&[0.0, 1e20])?, 1e-3), &["2^31 cells"]);
    invalid(plan(&list(&[0.0, 1.0])?.reshape([2, 1])?, 1e-3), &["1 axes", "targets 2"]);
    let transform = plan(&good, 1e-3)?;
    invalid(transform.call(&stream, &stream.zeros(3)?), &["[3]", "2 points"]);
    assert!(
        (stream.download(&transform.call(&stream, &stream.upload(&[Complex::ONE; 2])?)?)?[0] - 2.0)
            .norm()
            < 2e-3
    );
    Ok(())
}
