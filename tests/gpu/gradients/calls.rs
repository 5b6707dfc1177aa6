//! The jobs that `vjp` and `value_and_gradient` give, as users call them.

use super::{Field, Real};
use crate::support::reference::{C64, random};
use crate::support::*;
use cuguard::expr::{Array, Expr, InPlace};
use cuguard::job::{Boundary, Job, repeat};
use cuguard::{Context, ErrorKind};
use fastrand::Rng;

pub fn a_linear_jobs_vjp_is_its_adjoint() -> Outcome {
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(1));
    let encode = Job::new(|image: Field, coils: Field, taken: Expr<i32>| {
        (coils * image).pad(-2.., 1, 2, Boundary::Zero).fft(-2..).fftshift(-2..).take(
            1,
            taken,
            Boundary::Wrap,
        )
    });
    let [image, coils, samples] =
        [6 * 5, 3 * 6 * 5, 3 * 4 * 8].map(|len| random::<f64>(rng, len, true));
    let (x, maps) =
        (Array::upload(&stream, &image, &[6, 5])?, Array::upload(&stream, &coils, &[3, 6, 5])?);
    let (y, taken) =
        (Array::upload(&stream, &samples, &[3, 4, 8])?, stream.upload(&[0, 7, -2, 3])?);
    let encoded = stream.download(&encode.call(&stream, (&x, &maps, &taken))?)?;
    // The adjoint does not depend on the image, only on its shape.
    let blank = Array::<C64>::zeros(&stream, &[6, 5])?;
    let decoded = stream
        .download(&encode.vjp(|(image, ..)| image).call(&stream, ((&blank, &maps, &taken), &y))?)?;
    let inner = |a: &[C64], b: &[C64]| a.iter().zip(b).map(|(a, b)| a.conj() * b).sum::<C64>();
    assert!((inner(&encoded, &samples) - inner(&image, &decoded)).norm() < 1e-11);
    Ok(())
}

pub fn a_gradient_descends_inside_a_recorded_loop() -> Outcome {
    let (context, target) = (Context::primary(0)?, [3.0, -1.0, 4.0, 1.0, -5.0, 9.0]);
    let stream = context.new_stream()?;
    let error = Job::new(|x: Real, target: Real| (x.fft(0) - target.fft(0)).norm_sqr().mean(..));
    let slope = error.value_and_gradient(|(x, _)| x);
    let descend = Job::new(move |x: Real, target: Real| {
        repeat(20, x, |x| x - 0.25 * slope.apply((x, target)).1)
    });
    let (plan, mut x, wanted) =
        (descend.plan(&context, &[&[6], &[6]])?, stream.zeros::<f64>(6)?, stream.upload(&target)?);
    let graph = context.record(|recorder| plan.run(recorder, (InPlace(0), &wanted), &mut x))?;
    graph.replay(&stream)?;
    graph.replay(&stream)?;
    assert!(stream.download(&x)?.iter().zip(target).all(|(x, target)| (x - target).abs() < 1e-10));
    Ok(())
}

pub fn halves_have_gradients_of_their_own_type() -> Outcome {
    #[cfg(feature = "half")]
    check_halves()?;
    Ok(())
}

#[cfg(feature = "half")]
fn check_halves() -> Outcome {
    use cuguard::half::bf16;
    let stream = Context::primary(0)?.new_stream()?;
    // In `bf16`, a sum of ones would stop at 256.
    let job =
        Job::new(|x: Expr<bf16>, gain: Expr<bf16>| ((x * gain).rfft(0).irfft(0), x.argmax(0)));
    let (x, one) = (stream.upload(&[bf16::ONE; 1024])?, bf16::ONE);
    let slopes =
        job.vjp(|(x, gain)| [x, gain]).call(&stream, ((&x, bf16::from_f32(3.0)), (one, 0)))?;
    assert_eq!(stream.download(&slopes[0])?, [bf16::from_f32(3.0); 1024]);
    assert_eq!(stream.download(&slopes[1])?, [bf16::from_f32(1024.0)]);
    Ok(())
}

pub fn mistakes_in_a_gradient_are_named() -> Outcome {
    let context = Context::primary(0)?;
    let (job, line) = (Job::new(|x: Real, y: Real, _: Expr<i32>| x * y), line!());
    let refused = |error: cuguard::Error, words: &[&str]| {
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    };
    let (vjp, shapes): (_, [&[usize]; 4]) = (job.vjp(|(x, ..)| x), [&[3], &[3], &[], &[3]]);
    refused(
        vjp.plan(&context, &[&[3], &[4], &[], &[3]]).unwrap_err(),
        &["[3]", "[4]", &format!("calls.rs:{line}")],
    );
    refused(vjp.plan(&context, &[&[3], &[3], &[], &[5]]).unwrap_err(), &["seed", "[3]", "[5]"]);
    refused(job.vjp(|(.., index)| index).plan(&context, &shapes).unwrap_err(), &["floats", "i32"]);
    refused(job.vjp(|(x, y, _)| x + y).plan(&context, &shapes).unwrap_err(), &["arguments"]);
    refused(
        job.value_and_gradient(|(x, ..)| x).plan(&context, &shapes[..3]).unwrap_err(),
        &["no axes", "[3]"],
    );
    let deep = (0..5).fold(Job::new(|x: Real| x.sin()), |inner, _| {
        Job::new(move |x: Real| repeat(9, x, |x| inner.apply(x)))
    });
    refused(deep.vjp(|x| x).plan(&context, &[&[3], &[3]]).unwrap_err(), &["nest"]);
    assert_eq!(vjp.plan(&context, &shapes)?.output_shape(), [3]);
    Ok(())
}
