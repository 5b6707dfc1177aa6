//! Closures that are generic over their types, and the types that Rust infers for constants.

use crate::support::*;
use cuguard::expr::*;
use cuguard::*;

/// The result of a closure for one element.
fn result<I: Element, O: Number>(
    stream: &Stream,
    input: I,
    closure: impl FnOnce(Expr<I>) -> Expr<O>,
) -> Result<O> {
    let mut output = stream.zeros(1)?;
    Map::new(closure).run(stream, input, &mut output)?;
    Ok(stream.download(&output)?[0])
}

fn real_with_literals<T: Float>(x: Expr<T>, three: T) -> Expr<T> {
    let mut y = ((x * 0.5).abs() + 1.0).max(0.0) * three % 4.0;
    y *= 2.0;
    y -= (x * 0.0).sin().powf(1.5);
    let inverse = Expr::<T>::literal(1.0) / y.clamp(-8.0, 8.0).mul_add(three, 4.0);
    x.gt(1e-3).select(inverse, Expr::literal(-1.0))
}

fn complex_with_literals<T: Float>(z: Expr<Complex<T>>, three: T) -> Expr<Complex<T>> {
    let both = Complex::new(three, three);
    ((z / 2.0).conj() * three + 1.0 - three) * both + z.re() * both - z.powf(1.0)
}

pub fn generic_closures_take_literals() -> Outcome {
    fn check<T: Float>(stream: &Stream, three: T) -> Outcome {
        let real = |x: Expr<f64>| real_with_literals(x.cast(), three).cast::<f64>();
        assert_eq!([result(stream, 2.0, real)?, result(stream, 0.0, real)?], [0.0625, -1.0]);
        let complex =
            |z: Expr<Complex<f64>>| complex_with_literals(z.cast(), three).cast::<Complex<f64>>();
        assert_eq!(result(stream, Complex::new(2.0, 4.0), complex)?, Complex::new(25.0, -13.0));
        Ok(())
    }
    let stream = Context::primary(0)?.new_stream()?;
    #[cfg(feature = "half")]
    check(&stream, half::f16::from_f32(3.0))?;
    check(&stream, 3.0f32)?;
    check(&stream, 3.0f64)?;

    fn tenth<T: Inexact>(x: Expr<T>) -> Expr<T> {
        x * 0.1
    }
    assert_eq!(result(&stream, 3.0f32, tenth)?, 3.0 * 0.1f32);
    assert_eq!(result(&stream, 3.0f64, tenth)?, 3.0 * 0.1f64);
    // A real constant is not made complex, which would give NaN here.
    let infinite = Complex::new(f32::INFINITY, 1.0);
    assert_eq!(result(&stream, infinite, tenth)?, Complex::new(f32::INFINITY, 0.1));
    let sum = result(&stream, Complex::new(1.0f32, -0.0), |z| z + 1.0)?;
    assert!(sum.re == 2.0 && sum.im.is_sign_negative());
    Ok(())
}

pub fn one_closure_serves_real_and_complex() -> Outcome {
    fn mixed<T: Inexact>(x: Expr<T>) -> Expr<T> {
        (x.conj() * x * x / x.scale(2.0)).scale(x.re() - x.im() * 2.0) + x.scale(x.norm_sqr()) - 1.0
    }
    fn with_constant<T: Number>(constant: T) -> impl Fn(Expr<T>) -> Expr<T> {
        move |x| (x + constant) * x / constant
    }
    let stream = Context::primary(0)?.new_stream()?;
    assert_eq!(result(&stream, -2.0f32, mixed)?, -13.0);
    assert_eq!(result(&stream, Complex::new(2.0f64, 2.0), mixed)?, Complex::new(7.0, 16.0));
    assert_eq!(result(&stream, 3i16, with_constant(2))?, 7);
    assert_eq!(result(&stream, Complex::ONE, with_constant(Complex::I))?, Complex::new(1f32, -1.0));
    Ok(())
}

pub fn constants_decide_types() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    // No type of a result is given, so each size shows what was inferred.
    let sizes = [
        size_of_val(&result(&stream, 1f32, |x| (x * 0.5).sin() + (0.5 * x).sin())?),
        size_of_val(&result(&stream, true, |is| is.select(1.0f32, 2.0))?),
        size_of_val(&result(&stream, true, |is| is.select(1.0, 2.0))?),
        size_of_val(&result(&stream, true, |_| Expr::from(1.0f32))?),
        size_of_val(&result(&stream, 1u8, |x| (x * 2 % 3).max(1).abs())?),
        size_of_val(&result(&stream, 1f32, |x| (x * Complex::new(0.0, 1.0)).exp())?),
        size_of_val(&result(&stream, 1f32, |x| (Expr::complex(0.0, x) * Complex::I).im())?),
        size_of_val(&result(&stream, Complex::<f32>::I, |u| u * Expr::cis(0.1 * u.norm_sqr()))?),
        size_of_val(&result(&stream, Complex::<f32>::I, |u| Expr::cis(0.1 * u.norm_sqr()).conj())?),
    ];
    assert_eq!(sizes, [4, 4, 8, 4, 1, 8, 4, 8, 8]);
    Ok(())
}
