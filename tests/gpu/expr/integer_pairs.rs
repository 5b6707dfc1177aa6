//! Pairs of `i8` and of `i16` as complex elements, whether or not they are aligned as pairs.

use crate::support::reference::{C64, assert_close};
use crate::support::transforms::{GENERATED, UNFUSED};
use crate::support::*;
use cuguard::expr::*;
use cuguard::fft::*;
use cuguard::*;
use fastrand::Rng;

type C32 = Complex<f32>;

/// Random parts, which start with the extremes wherever the pairs start.
fn random_parts<T: Integer>(pairs: usize, narrow: fn(i16) -> T) -> Vec<T> {
    let mut rng = Rng::with_seed(4);
    let parts =
        [0, i16::MIN, i16::MAX, -1].into_iter().chain(std::iter::repeat_with(|| rng.i16(..)));
    parts.take(2 * pairs + 1).map(narrow).collect()
}

fn widened<T: Copy + Into<f64>>(parts: &[T]) -> Vec<C64> {
    parts.chunks(2).map(|it| C64::new(it[0].into(), it[1].into())).collect()
}

fn high_byte(part: i16) -> i8 {
    (part >> 8) as i8
}

fn check_maps<T: Integer + Into<f64>>(stream: &Stream, narrow: fn(i16) -> T) -> Outcome
where
    Complex<T>: Element<Stored = Complex<T>, Sum = C64, Mean = C64>,
{
    // That is enough for a reduction to have two levels.
    const LEN: usize = 9000;
    let parts = random_parts(LEN, narrow);
    let (buffer, [least, greatest]) = (stream.upload(&parts)?, [i16::MIN, i16::MAX].map(narrow));
    let marker = Complex::new(least, greatest);
    let convert = Map::new(|z: Expr<Complex<T>>, other: Expr<Complex<T>>| {
        let doubled = (z.cast::<C32>() * 2.0).cast::<Complex<T>>();
        (z.cast::<C32>(), z.eq(marker).select::<Complex<T>>(other, doubled))
    });
    for start in [0, 1] {
        let range = start..start + 2 * LEN;
        let pairs = buffer.slice(range.clone())?.cast::<Complex<T>>()?;
        let expected = widened(&parts[range.clone()]);
        let (mut floats, mut written) =
            (stream.zeros::<C32>(LEN)?, stream.zeros::<T>(parts.len())?);
        let outputs = (&mut floats, written.slice_mut(range.clone())?.cast::<Complex<T>>()?);
        convert.run(stream, (&pairs, Complex::new(greatest, least)), outputs)?;
        assert_eq!(widened::<f32>(bytemuck::cast_slice(&stream.download(&floats)?)), expected);

        let (least, greatest) = (least.into(), greatest.into());
        let doubled = |part: f64| (2.0 * part).clamp(least, greatest);
        let chosen = expected.iter().map(|&z| match z == C64::new(least, greatest) {
            true => C64::new(greatest, least),
            false => C64::new(doubled(z.re), doubled(z.im)),
        });
        assert_eq!(widened(&stream.download(&written)?[range]), Vec::from_iter(chosen));

        let (sum, mut result) = (expected.iter().sum::<C64>(), stream.zeros::<C64>(1)?);
        for (reduce, expected) in [
            (Reduce::sum(|z: Expr<Complex<T>>| z), sum),
            (Reduce::sum(|z: Expr<Complex<T>>| z.cast::<C64>().conj()), sum.conj()),
            (Reduce::mean(|z: Expr<Complex<T>>| z), sum / LEN as f64),
        ] {
            reduce.run(stream, pairs, &mut result)?;
            assert_eq!(stream.download(&result)?, [expected]);
        }
    }
    Ok(())
}

pub fn integer_pairs_are_mapped_and_reduced() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    assert_eq!(format!("{:?}", Expr::from(Complex::new(1i8, 2))), "Expr<Complex<i8>>");
    check_maps(&stream, high_byte)?;
    check_maps(&stream, std::convert::identity)
}

fn check_transforms<T: Integer + Into<f64>>(stream: &Stream, narrow: fn(i16) -> T) -> Outcome
where
    Complex<T>: Element<Stored = Complex<T>>,
{
    const LEN: usize = 64;
    let parts = random_parts(3 * LEN, narrow);
    let (buffer, mut spectra) = (stream.upload(&parts)?, stream.zeros::<C32>(3 * LEN)?);
    let convert = Map::new(|z: Expr<Complex<T>>| z.cast::<C32>());
    let bin = |row: &[C64], bin: usize| -> C64 {
        let angle = |at: usize| -std::f64::consts::TAU * (at * bin) as f64 / LEN as f64;
        row.iter().enumerate().map(|(at, z)| z * C64::cis(angle(at))).sum()
    };
    for fusion in [GENERATED, UNFUSED] {
        let plan = FftPlan::<C32>::builder(&[3, LEN]).axes(&[1]).fusion(fusion);
        let plan = plan.build_forward(stream.context(), &convert, ())?;
        for start in [0, 1] {
            let range = start..start + 6 * LEN;
            let pairs = buffer.slice(range.clone())?.cast::<Complex<T>>()?;
            plan.run(stream, (&pairs, ()), &mut spectra)?;
            let samples = widened(&parts[range]);
            let expected = samples.chunks(LEN).flat_map(|row| (0..LEN).map(move |at| bin(row, at)));
            let actual = widened::<f32>(bytemuck::cast_slice(&stream.download(&spectra)?));
            assert_close(&actual, &Vec::from_iter(expected), 4e-6, (fusion, start));
        }
    }
    Ok(())
}

pub fn integer_pairs_are_transformed() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_transforms(&stream, high_byte)?;
    check_transforms(&stream, std::convert::identity)
}
