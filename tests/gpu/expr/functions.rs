//! The functions whose results are rounded in their own way, against the host's in `f64`.

use super::model::{Model, Wide};
use super::series;
use crate::support::reference::C64;
use crate::support::*;
use cuguard::expr::*;
use cuguard::*;
use fastrand::Rng;

type Function<E, H> = (&'static str, fn(Expr<E>, Expr<E>) -> Expr<E>, fn(H, H) -> H);

/// Pairs of a name and a formula that reads the same on the device and on the host.
macro_rules! alike {
    ($(|$a:tt, $b:tt| $body:expr),+ $(,)?) => {
        [$((stringify!($body), |$a, $b| $body, |$a, $b| $body)),+]
    };
}

/// Runs all the functions in one map, and returns the results of each.
fn run_all<E: Element<Stored = E> + bytemuck::Pod, H, const N: usize>(
    stream: &Stream,
    functions: &[Function<E, H>; N],
    [a, b]: &[Vec<E>; 2],
) -> Result<Vec<Vec<E>>> {
    let map = Map::new(|a: Expr<E>, b: Expr<E>| functions.each_ref().map(|it| it.1(a, b)));
    let mut outputs = [(); N].map(|()| stream.zeros(a.len()).unwrap());
    map.run(stream, (&stream.upload(a)?, &stream.upload(b)?), outputs.each_mut())?;
    outputs.iter().map(|output| stream.download(output)).collect()
}

fn check_real<T: Float + Model>(stream: &Stream, tolerance: f64, tiny: f64) -> Outcome {
    let functions: [Function<T, f64>; 17] = alike![
        |a, _| a.exp(),
        |a, _| a.ln(),
        |a, _| a.log2(),
        |a, _| a.log10(),
        |a, b| a.powf(b),
        |a, _| a.sin(),
        |a, _| a.cos(),
        |a, _| a.tan(),
        |a, _| a.asin(),
        |a, _| a.acos(),
        |a, _| a.atan(),
        |a, b| a.atan2(b),
        |a, _| a.sinh(),
        |a, _| a.cosh(),
        |a, _| a.tanh(),
        |a, b| a.hypot(b),
        |a, b| a.copysign(b.atan2(a).powi(3)),
    ];
    let mut rng = Rng::with_seed(1);
    let most = if size_of::<T>() == 8 { 1080.0 } else { 150.0 };
    let mut value = |_| {
        let (kind, small) = (rng.u8(..4), 3.0 * rng.f64() - 1.0);
        match kind {
            0 => T::random(&mut rng),
            1 => T::narrow(Wide::Real(small)),
            2 => T::narrow(Wide::Real(small * most)),
            _ => T::narrow(Wide::Real(small * (most * (2.0 * rng.f64() - 1.0)).exp2())),
        }
    };
    let operands = [(); 2].map(|()| Vec::from_iter((0..8000).map(&mut value)));
    for ((name, _, host), results) in functions.iter().zip(run_all(stream, &functions, &operands)?)
    {
        for ((a, b), actual) in operands[0].iter().zip(&operands[1]).zip(results) {
            let exact = host(a.real(), b.real());
            // The sign of a NaN is nobody's promise.
            let is_close = actual.is_like(T::narrow(Wide::Real(exact)))
                || (actual.real() - exact).abs() <= tolerance * exact.abs() + tiny
                || (name.contains("copysign") && b.real().is_nan());
            assert!(is_close, "{name} of {a:?} and {b:?} is {exact:e}, not {actual:?}");
        }
    }
    Ok(())
}

pub fn real_functions_are_accurate() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    #[cfg(feature = "half")]
    check_real::<half::f16>(&stream, 1e-3, 1e-7)?;
    check_real::<f32>(&stream, 5.0 * f64::from(f32::EPSILON), 1e-44)?;
    check_real::<f64>(&stream, 3.0 * f64::EPSILON, 1e-322)
}

/// The bounds are those that CUDA documents, in units in the last place.
fn check_special<T: Float + Model>(stream: &Stream, epsilon: f64, largest: f64) -> Outcome {
    let functions: [Function<T, f64>; 2] = [
        ("erf", |a, _| a.erf(), |a, _| series::erf(a)),
        ("i0", |a, _| a.i0(), |a, _| series::i0(a)),
    ];
    let mut rng = Rng::with_seed(3);
    let mut values =
        vec![0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e4, -1e4, largest];
    for reach in [1e-20, 1e-3, 1.0, 6.0, 20.0, largest] {
        values.extend((0..100).map(|_| reach * (2.0 * rng.f64() - 1.0)));
    }
    let values = Vec::from_iter(values.into_iter().map(|it| T::narrow(Wide::Real(it))));
    let all = run_all(stream, &functions, &[values.clone(), values.clone()])?;
    for (((name, _, host), results), ulps) in functions.iter().zip(all).zip([2.0, 6.0]) {
        for (a, actual) in values.iter().zip(results) {
            let rounded = T::narrow(Wide::Real(host(a.real(), 0.0)));
            let ulp = epsilon * rounded.real().abs().log2().floor().exp2();
            let is_close = actual.is_like(rounded)
                || (ulp.is_finite() && (actual.real() - rounded.real()).abs() <= ulps * ulp);
            assert!(is_close, "{name} of {a:?} is {rounded:?}, not {actual:?}");
        }
    }
    Ok(())
}

pub fn special_functions_are_accurate() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    #[cfg(feature = "half")]
    check_special::<half::bf16>(&stream, half::bf16::EPSILON.into(), 91.5)?;
    // `i0` overflows just above these.
    check_special::<f32>(&stream, f32::EPSILON.into(), 91.8)?;
    check_special::<f64>(&stream, f64::EPSILON, 713.9)
}

fn check_complex<T: Float + Model>(stream: &Stream, tolerance: f64) -> Outcome {
    let functions: [Function<Complex<T>, C64>; 21] = [
        ("+", |a, b| a + b, |a, b| a + b),
        ("-", |a, b| a - b, |a, b| a - b),
        ("*", |a, b| a * b, |a, b| a * b),
        ("/", |a, b| a / b, |a, b| a / b),
        ("neg conj", |a, _| -a.conj(), |a, _| -a.conj()),
        ("+ - real", |a, b| a + b.re() - b.im(), |a, b| a + b.re - b.im),
        ("* / real", |a, b| a * b.re() / b.im(), |a, b| a * b.re / b.im),
        ("real + -", |a, b| (b.im() - (b.re() + a)).ln(), |a, b| (b.im - (b.re + a)).ln()),
        ("real * /", |a, b| b.im() / (b.re() * a), |a, b| b.im / (b.re * a)),
        ("abs arg", |a, _| Expr::complex(a.abs(), a.arg()), |a, _| C64::new(a.norm(), a.arg())),
        ("norm_sqr", |a, _| a.norm_sqr().cast(), |a, _| a.norm_sqr().into()),
        ("polar", |a, _| Expr::from_polar(a.re(), a.im()), |a, _| C64::from_polar(a.re, a.im)),
        ("cis", |a, _| Expr::cis(a.re() * 2.0), |a, _| C64::cis(a.re * 2.0)),
        ("exp", |a, _| a.exp(), |a, _| a.exp()),
        ("ln", |a, _| a.ln(), |a, _| a.ln()),
        ("sqrt", |a, _| a.sqrt(), |a, _| a.sqrt()),
        ("powf", |a, b| a.powf(b.re()), |a, b| a.powf(b.re)),
        ("powi", |a, _| a.powi(3) + a.powi(0) + a.powi(-2), |a, _| a.powi(3) + 1.0 + a.powi(-2)),
        ("eq", |a, _| a.eq(a.conj()).cast(), |a, _| f64::from(a.im == 0.0).into()),
        ("select", |a, b| a.re().lt(b.re()).select(a, b), |a, b| if a.re < b.re { a } else { b }),
        (
            "cast",
            |a, _| a.cast::<Complex<f32>>().cast(),
            |a, _| C64::new((a.re as f32).into(), (a.im as f32).into()),
        ),
    ];
    let mut rng = Rng::with_seed(2);
    let mut part = || T::narrow(Wide::Real(4.0 * rng.f64() - 2.0));
    let mut operands =
        [(); 2].map(|()| Vec::from_iter((0..200).map(|_| Complex::new(part(), part()))));
    operands[0][..20].iter_mut().for_each(|z| z.im = T::narrow(Wide::Whole(0)));
    let widen = |z: &Complex<T>| C64::new(z.re.real(), z.im.real());
    for ((name, _, host), results) in functions.iter().zip(run_all(stream, &functions, &operands)?)
    {
        for ((a, b), actual) in operands[0].iter().zip(&operands[1]).zip(&results) {
            let exact = host(widen(a), widen(b));
            let is_close = (widen(actual) - exact).norm() <= tolerance * exact.norm().max(1.0);
            assert!(is_close, "{name} of {a:?} and {b:?} is {exact}, not {actual:?}");
        }
    }
    Ok(())
}

pub fn complex_functions_are_accurate() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_complex::<f32>(&stream, 2e-6)?;
    check_complex::<f64>(&stream, 4e-15)?;
    #[cfg(feature = "half")]
    check_complex::<half::bf16>(&stream, 0.08)?;

    let (exact, mut results) =
        (Map::new(|z: Expr<Complex<f32>>| z * 5.0 / z.abs()), stream.zeros(1)?);
    exact.run(&stream, Complex::new(3.0, 4.0), &mut results)?;
    assert_eq!(stream.download(&results)?, [Complex::new(3.0, 4.0)]);

    // Squares of these would overflow or vanish, and constants can stand on either side.
    let extremes = Map::new(|a: Expr<Complex<f32>>, b: Expr<Complex<f32>>| {
        [
            a / b,
            Complex::new(0.0, 1.0) * (2.0 * a.abs() / b.abs() - 1.0),
            (a * 0.0).sqrt(),
            a / (b * 0.0),
        ]
    });
    for scale in [1e30, 1e-30] {
        let mut results = [(); 4].map(|()| stream.zeros(1).unwrap());
        extremes.run(
            &stream,
            (Complex::new(3.0, 4.0) * scale, Complex::new(0.0, 2.0) * scale),
            results.each_mut(),
        )?;
        let [quotient, ratio, root, by_zero] = results.map(|it| stream.download(&it).unwrap()[0]);
        assert!(
            (quotient - Complex::new(2.0, -1.5)).norm() + (ratio - Complex::new(0.0, 4.0)).norm()
                < 1e-5
        );
        assert_eq!((root, by_zero), (Complex::ZERO, Complex::new(f32::INFINITY, f32::INFINITY)));
    }
    Ok(())
}
