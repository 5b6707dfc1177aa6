//! Each element-wise function, and the sums that random programs lack.

use super::differences::{check_twice, flattened, noise};
use super::{Field, Real};
use crate::support::*;
use cuguard::Context;
use cuguard::job::{Band, constant};

type Unary<T> = (&'static str, fn(T) -> T);
type Binary<T> = (&'static str, fn(T, T) -> T);

macro_rules! named {
    ($($function:expr),+ $(,)?) => { [$((stringify!($function), $function)),+] };
}

pub fn each_real_function_has_two_derivatives() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let functions: [Binary<Real>; 14] = named![
        |x, y| x / (y + 2.0) - (x * 3.0) % (y + 1.5),
        |x, y| x.mul_add(y, x.abs() * y).copysign(y),
        |x, y| x.min(y) * x.max(-y) * x.clamp(y - 0.3, y.abs()),
        |x, y| (x * 4.0).floor() * y * y + (y * 4.0).ceil() * x * x + y.round_ties_even(),
        |x, y| (x + 1.5).sqrt() * y.exp(),
        |x, y| (x + 1.5).ln() * (y + 1.5).log2() + (x * y + 1.5).log10(),
        |x, y| (x + 1.5).powf(y) + (x + 1.5).powi(-3) + y.powi(5) + x.powi(20),
        |x, y| x.sin() * y.cos() + (x * y).tan(),
        |x, y| (x * 0.9).asin() * (y * 0.9).acos() + (x * y).atan(),
        |x, y| x.sinh() * y.cosh() + (x * y).tanh(),
        |x, y| x.atan2(y),
        |x, y| x.hypot(y),
        |x, y| x.erf() * (y * 12.0).i0() * 1e-3,
        |x, y| x.lt(y).select(x * x * y, y.exp()),
    ];
    functions.into_iter().try_for_each(|(name, function)| {
        check_twice(&stream, name, &noise(5, 40), move |all| {
            function(all.slice(0, ..20), all.slice(0, 20..))
        })
    })
}

fn check_complex(values: &[f64], functions: &[Binary<Field>]) -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    functions.iter().try_for_each(|&(name, function)| {
        check_twice(&stream, name, values, move |all| {
            let [a, b, c, d] = all.reshape([4, -1]).unstack(0);
            flattened(&[], &[function(Field::complex(a, b), Field::complex(c, d))])
        })
    })
}

pub fn each_complex_function_has_two_derivatives() -> Outcome {
    let functions: [Binary<Field>; 7] = named![
        |z, w| z * w.conj() * z,
        |z, w| z / (w + 2.0) + w / (z.re() + 2.0),
        |z, w| z.exp() * w.ln(),
        |z, w| z.sqrt() * w.powi(3) + (w + 2.0).powi(-2),
        |z, w| z.powf(w.re() + 2.0),
        |z, w| Field::from_polar(z.abs(), w.arg()),
        |z, w| Field::cis(z.norm_sqr()) * w.at(0, 1),
    ];
    check_complex(&noise(6, 40), &functions)
}

/// There the code that keeps these functions exact takes ways of its own.
pub fn complex_functions_are_smooth_on_the_axes() -> Outcome {
    let functions: [Binary<Field>; 4] =
        named![|z, w| z.exp() * w.sqrt(), |z, w| z.ln() / w, |z, w| z.powf(w.re()), |z, w| {
            Field::from_polar(w.re(), z.im())
        },];
    check_complex(&[1.0, 0.0, 2.0, 0.0, 1.0, 0.0, 1.0, 2.0, 0.0, 0.0, 0.0, 3.0], &functions)
}

pub fn sums_in_passes_have_their_gradients() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let functions: [Unary<Real>; 3] = named![
        |x| {
            let bands = [
                Band::new(3, [0.5, 1.0, 2.0]),
                Band::new(0, []),
                Band::new(1, [1.0, -1.0, 0.0, 3.0]),
            ];
            x.frames(0, 16, 5).rfft(-1).norm_sqr().band_sums(-1, &bands)
        },
        |x| (x.frames(0, 16, 4).rfft(-1).powi(2) * constant::<f64>(&noise(7, 9), 9))
            .irfft(-1)
            .overlap_add(0, 4),
        |x| x.reshape([-1, 4]).max_with_index(0).0.powi(3)
            + x.reshape([4, -1]).min_with_index(1).0.powi(2),
    ];
    functions
        .into_iter()
        .try_for_each(|(name, function)| check_twice(&stream, name, &noise(8, 80), function))
}
