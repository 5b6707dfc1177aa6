//! Complex functions, whole powers and casts at the ends of each type's range.

use super::model::{Model, Wide};
use crate::support::reference::C64;
use crate::support::*;
use cuguard::expr::*;
use cuguard::*;
use fastrand::Rng;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const PI: f64 = std::f64::consts::PI;

/// The parts of a complex number.
type Parts = (f64, f64);

#[derive(Clone, Copy, Debug)]
enum Formula {
    Exp,
    Ln,
    Sqrt,
    Abs,
    FromPolar,
    Div,
    /// These two take the real part of the second operand.
    DivReal,
    Powf,
    Powi(i32),
}

use Formula::*;

impl Formula {
    fn run<T: Float + Model>(self, stream: &Stream, operands: &[[C64; 2]]) -> Result<Vec<C64>> {
        let map = Map::new(|a: Expr<Complex<T>>, b: Expr<Complex<T>>| match self {
            Exp => a.exp(),
            Ln => a.ln(),
            Sqrt => a.sqrt(),
            Abs => a.abs().cast(),
            FromPolar => Expr::from_polar(a.re(), a.im()),
            Div => a / b,
            DivReal => a / b.re(),
            Powf => a.powf(b.re()),
            Powi(exponent) => a.powi(exponent),
        });
        let narrow =
            |z: C64| Complex::new(T::narrow(Wide::Real(z.re)), T::narrow(Wide::Real(z.im)));
        let upload =
            |at: usize| stream.upload(&Vec::from_iter(operands.iter().map(|it| narrow(it[at]))));
        let mut results = stream.zeros(operands.len())?;
        map.run(stream, (&upload(0)?, &upload(1)?), &mut results)?;
        Ok(stream.download(&results)?.iter().map(|z| C64::new(z.re.real(), z.im.real())).collect())
    }

    /// The textbook formula, for which `f64` has the range and the digits if the operands are `f32`.
    fn on_host(self, a: C64, b: C64) -> C64 {
        let [small, large] = [f64::min, f64::max].map(|pick| pick(a.re.abs(), a.im.abs()));
        let ln_magnitude = match (0.5..2.0).contains(&large) {
            true => ((large * large - 1.0) + small * small).ln_1p() / 2.0,
            false => a.norm().ln(),
        };
        // Beyond this, each part that is not 0 overflows `f32`.
        let polar = |ln: f64, angle| C64::from_polar(ln.min(700.0).exp(), angle);
        match self {
            Exp => polar(a.re, a.im),
            Ln => C64::new(ln_magnitude, a.arg()),
            Sqrt if a.re < 0.0 => (-a.conj()).sqrt().conj() * C64::new(0.0, a.im.signum()),
            Sqrt => a.sqrt(),
            Abs => a.norm().into(),
            FromPolar => C64::from_polar(a.re, a.im),
            Div => a / b,
            DivReal => a / b.re,
            Powf => polar(b.re * ln_magnitude, b.re * a.arg()),
            Powi(exponent) => Powf.on_host(a, f64::from(exponent).into()),
        }
    }
}

/// Each part must be within `tolerance` of its own size, with the same infinities, NaN and zeros.
fn check_table<T: Float + Model>(
    stream: &Stream,
    tolerance: f64,
    function: Formula,
    rows: &[(Parts, Parts, Parts)],
) -> Outcome {
    let complex = |(re, im): Parts| C64::new(re, im);
    let operands = Vec::from_iter(rows.iter().map(|row| [complex(row.0), complex(row.1)]));
    for ((a, b, expected), actual) in rows.iter().zip(function.run::<T>(stream, &operands)?) {
        let is_close = |actual: f64, expected: f64| {
            actual.is_like(expected) || ((actual - expected) / expected).abs() <= tolerance
        };
        assert!(
            is_close(actual.re, expected.0) && is_close(actual.im, expected.1),
            "{function:?} of {a:?} and {b:?} is {expected:?}, not {actual:?}"
        );
    }
    Ok(())
}

fn unary(rows: &[(Parts, Parts)]) -> Vec<(Parts, Parts, Parts)> {
    rows.iter().map(|&(operand, expected)| (operand, (0.0, 0.0), expected)).collect()
}

/// The expected values are NumPy's, and for `from_polar` those of Python's `cmath.rect`.
fn check_special_values<T: Float + Model>(stream: &Stream, tolerance: f64) -> Outcome {
    let check = |function, rows: &[_]| check_table::<T>(stream, tolerance, function, rows);
    let exp = [
        ((-0.0, -0.0), (1.0, -0.0)),
        ((2000.0, 0.0), (INF, 0.0)),
        ((2000.0, 2.0), (-INF, INF)),
        ((INF, -0.0), (INF, -0.0)),
        ((-INF, 2.0), (-0.0, 0.0)),
        ((-INF, INF), (0.0, 0.0)),
        ((-INF, NAN), (0.0, 0.0)),
        ((INF, INF), (INF, NAN)),
        ((INF, NAN), (INF, NAN)),
        ((-2000.0, INF), (NAN, NAN)),
        ((NAN, 0.0), (NAN, 0.0)),
        ((NAN, 1.0), (NAN, NAN)),
    ];
    check(Exp, &unary(&exp))?;
    let ln = [
        ((0.0, -0.0), (-INF, -0.0)),
        ((-0.0, 0.0), (-INF, PI)),
        ((1.0, 0.0), (0.0, 0.0)),
        ((-1.0, -0.0), (0.0, -PI)),
        ((-INF, 1.0), (INF, PI)),
        ((INF, -INF), (INF, -PI / 4.0)),
        ((NAN, INF), (INF, NAN)),
        ((NAN, 1.0), (NAN, NAN)),
    ];
    check(Ln, &unary(&ln))?;
    let sqrt = [
        ((-0.0, -0.0), (0.0, -0.0)),
        ((-4.0, -0.0), (0.0, -2.0)),
        ((1.0, INF), (INF, INF)),
        ((-INF, -INF), (INF, -INF)),
        ((NAN, INF), (INF, INF)),
        ((-INF, 1.0), (0.0, INF)),
        ((INF, -1.0), (INF, -0.0)),
        ((INF, NAN), (INF, NAN)),
        ((NAN, 0.0), (NAN, NAN)),
    ];
    check(Sqrt, &unary(&sqrt))?;
    check(Abs, &unary(&[((NAN, -INF), (INF, 0.0)), ((NAN, 0.0), (NAN, 0.0))]))?;
    let polar = [((INF, 0.0), (INF, 0.0)), ((-INF, 0.0), (-INF, -0.0)), ((INF, 2.0), (-INF, INF))];
    check(FromPolar, &unary(&polar))?;
    let quotients = [
        ((1.0, -1.0), (-0.0, -0.0), (INF, -INF)),
        ((INF, 1.0), (0.0, 0.0), (INF, INF)),
        ((1.0, 0.0), (0.0, 0.0), (INF, NAN)),
        ((1.0, 1.0), (INF, 1.0), (0.0, 0.0)),
        ((1.0, 0.0), (-1.0, 0.0), (-1.0, -0.0)),
        ((0.0, 0.0), (1.0, 2.0), (0.0, 0.0)),
        ((1.0, 1.0), (NAN, 0.0), (NAN, NAN)),
    ];
    check(Div, &quotients)?;
    let powers = [
        ((NAN, 0.0), 0.0, (1.0, 0.0)),
        ((-0.0, 0.0), 2.5, (0.0, 0.0)),
        ((0.0, 0.0), -1.0, (NAN, NAN)),
        ((1.0, INF), 1.0, (1.0, INF)),
        ((-2.0, 0.0), 5.0, (-32.0, 0.0)),
        ((-2.0, 0.0), 2.0, (4.0, -0.0)),
        ((4.0, -0.0), 0.5, (2.0, -0.0)),
        ((2.0, 0.0), 2000.5, (INF, 0.0)),
        ((2.0, 0.0), INF, (INF, NAN)),
        ((2.0, 0.0), NAN, (NAN, NAN)),
    ];
    check(Powf, &powers.map(|(base, exponent, expected)| (base, (exponent, 0.0), expected)))
}

pub fn complex_functions_have_numpys_special_values() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_special_values::<f32>(&stream, 3e-7)?;
    check_special_values::<f64>(&stream, 6e-16)?;
    #[cfg(feature = "half")]
    {
        check_special_values::<half::f16>(&stream, 1e-3)?;
        // The terms overflow `f16`, but not their difference.
        let (square, mut result) =
            (Map::new(|z: Expr<Complex<half::f16>>| (z * z).re()), stream.zeros(1)?);
        let part = half::f16::from_f32(300.0);
        square.run(&stream, Complex::new(part, part), &mut result)?;
        assert_eq!(stream.download(&result)?, [half::f16::ZERO]);
    }
    Ok(())
}

/// Any size, and often one near the top of the range, the bottom, or 1.
fn any_f32(rng: &mut Rng) -> f64 {
    let exponent = [-149..128, -149..-120, 124..128, -2..8][rng.usize(..4)].clone();
    let size = ((1.0 + rng.f64()) * 2f64.powi(rng.i32(exponent))) as f32;
    f64::from(if rng.bool() { size } else { -size })
}

pub fn complex_functions_cover_the_range_of_f32() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(11));
    let rounded = |z: C64| C64::new((z.re as f32).into(), (z.im as f32).into());
    let mut operands = Vec::from_iter((0..3000).map(|index| {
        let [a, b] = [(); 2].map(|()| C64::new(any_f32(&mut rng), any_f32(&mut rng)));
        let on_circle = C64::cis(rng.f64() / f64::from(1 << rng.u8(..20)));
        [if index % 8 == 0 { rounded(on_circle) } else { a }, b]
    }));
    let known = [(200.0, 0.0), (2e38, 3e38), (3e38, 3e38), (1.0, 1e-4), (190.0, 1e-45)];
    operands.extend(known.map(|(re, im)| [rounded(C64::new(re, im)); 2]));
    let with_exponent =
        |exponent: f64| Vec::from_iter(operands.iter().map(|it| [it[0], exponent.into()]));
    // The tolerances are in units in the last place. A power's grows with its logarithm, as NumPy's does.
    let cases = [Exp, Ln, Sqrt, Abs, FromPolar, Div, DivReal].map(|it| (it, operands.clone(), 6.0));
    let powers = [0.5, -0.25, 1.0625, 2.0].map(|it| (Powf, with_exponent(it), 200.0));
    let whole_powers = [(Powi(-1), operands.clone(), 6.0)];
    for (function, operands, ulps) in cases.into_iter().chain(powers).chain(whole_powers) {
        for (&[a, b], actual) in operands.iter().zip(function.run::<f32>(&stream, &operands)?) {
            let exact = function.on_host(a, b);
            let is_close = |actual: f64, part: f64| {
                let is_partwise = matches!(function, Exp | Ln | FromPolar | DivReal);
                let size = if is_partwise { part.abs() } else { exact.norm() };
                let slack = ulps * (f64::from(f32::EPSILON) * size + 2f64.powi(-149));
                let [least, most] = [part - slack, part + slack].map(|it| f64::from(it as f32));
                (least..=most).contains(&actual)
            };
            assert!(
                is_close(actual.re, exact.re) && is_close(actual.im, exact.im),
                "{function:?} of {a:e} and {b:e} is {exact:e}, not {actual:e}"
            );
        }
    }
    // A magnitude that rounds to 1 still grows.
    let base = rounded(C64::new(1.0, 1e-4));
    for (function, exponent) in [(Powf, 1e3), (Powf, 1e6), (Powi(1_000_000), 1e6)] {
        let actual = function.run::<f32>(&stream, &[[base, exponent.into()]])?[0];
        assert!((actual.norm() / base.norm().powf(exponent) - 1.0).abs() < 1e-6, "{actual}");
    }
    Ok(())
}

/// The expected values were worked out with mpmath.
pub fn complex_functions_cover_the_range_of_f64() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let check = |function, rows: &[_]| check_table::<f64>(&stream, 1.4e-15, function, rows);
    let rows = [
        ((710.0, 1.2), (8.095053269789992e307, INF)),
        ((1450.0, 5e-324), (INF, 2.6350169706336343e306)),
    ];
    check(Exp, &unary(&rows))?;
    let rows = [
        ((1.7e308, 1.1e308), (709.9017021290211, 0.5743048301747018)),
        ((5e-324, 1.5e-323), (-743.2887793748843, 1.2490457723982544)),
        ((1.0, 1e-9), (5e-19, 1e-9)),
        ((0.6, 0.8), (2.2204460492503132e-17, 0.9272952180016123)),
    ];
    check(Ln, &unary(&rows))?;
    let rows = [
        ((1.2e308, 1.7e308), (1.2807937391845107e154, 6.636509642381608e153)),
        ((-5e-324, 1.5e-323), (2.3111762250628896e-162, 3.2065857234305175e-162)),
        ((1e300, 1e-150), (1e150, 5e-301)),
    ];
    check(Sqrt, &unary(&rows))?;
    let rows = [
        ((1.7e308, 1e308), (1.2e308, -3e307), (1.1372549019607843, 1.1176470588235294)),
        ((1e-320, 3e-320), (7e-321, -5e-324), (1.4253450139200852, 4.286115275239181)),
    ];
    check(Div, &rows)?;
    let rows = [((3e-320, 1e-300), (5e-320, 0.0), (0.6, 2.000022265882516e19))];
    check(DivReal, &rows)?;
    let rows = [
        ((1e200, 1e200), (0.5, 0.0), (1.09868411346781e100, 4.550898605622274e99)),
        ((3.0, 4.0), (-2.5, 0.0), (-0.01216, -0.01312)),
        ((-2.0, 1e-30), (3.0, 0.0), (-8.0, 1.2e-29)),
        ((1e-30, -2.0), (2.0, 0.0), (-4.0, -4e-30)),
    ];
    check(Powf, &rows)?;
    let rows = [
        ((1.7e308, 1.7e308), (0.5, 0.0), (1.4325088230154573e154, 5.933645827121221e153)),
        ((1e-3, 1.7e308), (2.0, 0.0), (-INF, 3.4e305)),
    ];
    check_table::<f64>(&stream, 5e-13, Powf, &rows)
}

fn check_whole_powers<T: Float + Model>(stream: &Stream, epsilon: f64, least: f64) -> Outcome {
    const EXPONENTS: [i32; 10] = [-1, -2, -5, -16, -130, -1070, 7, 1001, i32::MAX, i32::MIN];
    let mut bases = vec![2.0, -2.0, -1.0, 1.0 + epsilon, 1.01, 0.0, -0.0, -INF, NAN];
    // Powers of these are subnormal, or the reciprocals of subnormal numbers.
    for root in [2.0, 5.0, 16.0] {
        bases.extend([(least * 1e3).powf(-1.0 / root), (least / epsilon / 3.0).powf(1.0 / root)]);
    }
    let bases = Vec::from_iter(bases.into_iter().map(|it| T::narrow(Wide::Real(it))));
    let powers = Map::new(|x: Expr<T>| EXPONENTS.map(|exponent| x.powi(exponent)));
    let mut outputs = EXPONENTS.map(|_| stream.zeros(bases.len()).unwrap());
    powers.run(stream, &stream.upload(&bases)?, outputs.each_mut())?;
    for (exponent, output) in EXPONENTS.into_iter().zip(&outputs) {
        for (base, actual) in bases.iter().zip(stream.download(output)?) {
            let exact = base.real().powf(exponent.into());
            let is_close = actual.is_like(T::narrow(Wide::Real(exact)))
                || (actual.real() - exact).abs() <= 8.0 * epsilon * exact.abs() + least;
            assert!(is_close, "{base:?} to the {exponent} is {exact:e}, not {actual:?}");
        }
    }
    Ok(())
}

pub fn whole_powers_cover_the_range() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_whole_powers::<f32>(&stream, f32::EPSILON.into(), f32::from_bits(1).into())?;
    check_whole_powers::<f64>(&stream, f64::EPSILON, f64::from_bits(1))?;
    #[cfg(feature = "half")]
    check_whole_powers::<half::f16>(&stream, 2f64.powi(-10), 2f64.powi(-24))?;

    // In 8 bits, 3 to the 64th wraps to 1.
    let (inverse, mut results) = (Map::new(|n: Expr<i8>| n.powi(-64)), stream.zeros(4)?);
    inverse.run(&stream, &stream.upload(&[3, 1, -1, 0])?, &mut results)?;
    assert_eq!(stream.download(&results)?, [0, 1, 1, 0]);
    let tiny = Powi(-2).run::<f32>(&stream, &[[C64::new(2f64.powi(70), 2f64.powi(70)); 2]])?;
    assert_eq!(tiny, [C64::new(0.0, -(2f64.powi(-141)))]);
    Ok(())
}

fn check_casts<From: Number + Model, To: Float + Model>(
    stream: &Stream,
    rows: &[(From, f64)],
) -> Outcome {
    let (values, expected): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
    let mut results = stream.zeros(rows.len())?;
    Map::new(|x: Expr<From>| x.cast::<To>()).run(stream, &stream.upload(&values)?, &mut results)?;
    let actual = Vec::from_iter(stream.download(&results)?.into_iter().map(Model::real));
    assert_eq!(actual, expected, "{values:?}");
    Ok(())
}

/// The simulator plays a GPU without the instruction here, and one with it in other tests.
pub fn bf16_is_rounded_alike_on_old_gpus() -> Outcome {
    #[cfg(feature = "half")]
    {
        use half::bf16;
        set_variable("CUGUARD_SIM_GPU", "sm_75");
        let stream = Context::primary(0)?.new_stream()?;
        let near = |upper: u32| {
            [0, 1, 0x7fff, 0x8000, 0x8001, 0xffff].map(|it| f32::from_bits(upper << 16 | it))
        };
        let values = Vec::from_iter((0..1 << 16).flat_map(near));
        let mut results = stream.zeros(values.len())?;
        Map::new(|x: Expr<f32>| x.cast::<bf16>()).run(
            &stream,
            &stream.upload(&values)?,
            &mut results,
        )?;
        for (result, value) in stream.download(&results)?.into_iter().zip(values) {
            let is_same = result.to_bits() == bf16::from_f32(value).to_bits();
            assert!(if value.is_nan() { result.is_nan() } else { is_same }, "{value:e}");
        }
    }
    Ok(())
}

/// Most values are so near a tie that rounding them to a type in between would make them one.
pub fn casts_round_once() -> Outcome {
    let (stream, two) = (Context::primary(0)?.new_stream()?, |exponent| 2f64.powi(exponent));
    #[cfg(feature = "half")]
    {
        use half::{bf16, f16};
        let rows = [
            (1.0 + two(-11) + two(-40), 1.0 + two(-10)),
            (1.0 + two(-11), 1.0),
            (-1.0 - 3.0 * two(-11) + two(-40), -1.0 - two(-10)),
            (65_520.0 - two(-20), 65_504.0),
            (two(-25) + two(-70), two(-24)),
            (1e300, INF),
        ];
        check_casts::<f64, f16>(&stream, &rows)?;
        let rows = [(1.0 + two(-8) + two(-40), 1.0 + two(-7)), (two(-134) + two(-170), two(-133))];
        check_casts::<f64, bf16>(&stream, &rows)?;
        check_casts::<i32, bf16>(&stream, &[(-(1 << 30) - (1 << 22) - 1, -two(30) - two(23))])?;
        let rows = [((1 << 63) + (1 << 55) + 1, two(63) + two(56)), (u64::MAX, two(64))];
        check_casts::<u64, bf16>(&stream, &rows)?;
    }
    check_casts::<i64, f32>(&stream, &[((1 << 62) + (1 << 38) + 1, two(62) + two(39))])
}
