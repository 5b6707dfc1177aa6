//! The sine, cosine and tangent of angles of every size, against the host's in `f64`.

use super::model::{Model, Wide};
use crate::support::*;
use cuguard::expr::*;
use cuguard::job::Job;
use cuguard::*;
use fastrand::Rng;
use std::f64::consts::FRAC_PI_2;

/// Some of every exponent up to `most`, and the floats that come closest to whole quarter turns.
fn angles(rng: &mut Rng, most: i32) -> Vec<f64> {
    let mut angles = vec![0.0, f64::INFINITY, f64::NAN, 1e-42, 1e-320, f64::MAX, f32::MAX.into()];
    angles.push(16367173.0 * 2f64.powi(72));
    for exponent in -30..most {
        let (power, count) = (2f64.powi(exponent), if exponent < 44 { 40 } else { 4 });
        angles.push(power);
        for _ in 0..count {
            let angle = power * (1.0 + rng.f64());
            angles.extend([angle, (angle / FRAC_PI_2).round() * FRAC_PI_2]);
        }
    }
    angles.iter().flat_map(|&angle| [angle, -angle]).collect()
}

fn check_angles<T: Float + Model + Element<Stored = T> + bytemuck::Pod>(
    stream: &Stream,
    (most, epsilon): (i32, f64),
    ulps: [f64; 3],
) -> Outcome {
    let map = Map::new(|angle: Expr<T>| [angle.sin(), angle.cos(), angle.tan()]);
    let host = [("sin", f64::sin as fn(f64) -> f64), ("cos", f64::cos), ("tan", f64::tan)];
    let mut rng = Rng::with_seed(4);
    let mut angles =
        Vec::from_iter(angles(&mut rng, most).into_iter().map(|it| T::narrow(Wide::Real(it))));
    // In order, few threads have both small and huge angles. Shuffled, most do.
    for _ in 0..2 {
        let mut outputs = [(); 3].map(|()| stream.zeros::<T>(angles.len()).unwrap());
        map.run(stream, &stream.upload(&angles)?, outputs.each_mut())?;
        for (((name, host), output), ulps) in host.iter().zip(&outputs).zip(ulps) {
            for (angle, actual) in angles.iter().zip(stream.download(output)?) {
                let exact = host(angle.real());
                let ulp = epsilon * exact.abs().log2().floor().exp2();
                let is_close = actual.is_like(T::narrow(Wide::Real(exact)))
                    || (exact != 0.0 && (actual.real() - exact).abs() <= ulps * ulp);
                assert!(is_close, "{name} of {angle:?} is {exact:e}, not {actual:?}");
            }
        }
        rng.shuffle(&mut angles);
    }
    Ok(())
}

pub fn angles_of_any_size_are_accurate() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_angles::<f32>(&stream, (f32::MAX_EXP, f32::EPSILON.into()), [2.0, 2.0, 4.0])?;
    check_angles::<f64>(&stream, (f64::MAX_EXP, f64::EPSILON), [2.0, 2.0, 3.0])?;

    // No `f64` is closer to a whole quarter turn, and the host's own cosine may be wrong there.
    let (closest, mut cosine) = (6381956970095103.0 * 2f64.powi(797), stream.zeros(1)?);
    Map::new(|angle: Expr<f64>| angle.cos()).run(&stream, closest, &mut cosine)?;
    assert_eq!(stream.download(&cosine)?, [-4.687165924254628e-19]);
    Ok(())
}

/// An angle's result must not depend on whether another in its thread is huge.
pub fn huge_angles_are_right_inside_a_pass() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let turn = Job::new(|x: Expr<Complex<f32>>, angle: Expr<f32>| x.fft(-1) * Expr::cis(angle));
    let (mut rng, len) = (Rng::with_seed(5), 1024);
    let mut impulse = vec![Complex::ZERO; len];
    impulse[0] = Complex::ONE;
    let impulse = stream.upload(&impulse)?;
    let small = Vec::from_iter((0..len).map(|_| 200.0 * rng.f32() - 100.0));
    let mut mixed = small.clone();
    for _ in 0..100 {
        let index = rng.usize(..len);
        mixed[index] = small[index] * 2f32.powi(rng.i32(12..118));
    }
    let run =
        |angles: &[f32]| stream.download(&turn.call(&stream, (&impulse, &stream.upload(angles)?))?);
    let (of_small, of_mixed) = (run(&small)?, run(&mixed)?);
    for (index, (&angle, actual)) in mixed.iter().zip(of_mixed).enumerate() {
        let exact = Complex::cis(f64::from(angle));
        let error = (Complex::<f64>::new(actual.re.into(), actual.im.into()) - exact).norm();
        assert!(error < 4e-7, "at {angle:e} it is {exact}, not {actual}");
        assert!(angle != small[index] || actual == of_small[index], "{angle} has two results");
    }
    Ok(())
}
