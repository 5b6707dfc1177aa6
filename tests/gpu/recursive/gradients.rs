//! The gradients of scans, and of what is made of transforms.

use super::host::sections_of;
use crate::gradients::differences::{check_twice, flattened, noise};
use crate::support::*;
use cuguard::expr::Expr;
use cuguard::job::*;
use cuguard::signal::{Channelizer, Passband, butter};
use cuguard::*;

type Real = Expr<f64>;
type Field = Expr<Complex<f64>>;

fn paired(x: Real) -> Field {
    Field::complex(x, x.flip(..).roll(-1, 1))
}

pub fn running_values_have_two_derivatives() -> Outcome {
    let (stream, x) = (Context::primary(0)?.new_stream()?, noise(1, 2 * 100));
    check_twice(&stream, "reals", &x, |x| {
        let x = x.reshape([100, 2]);
        flattened(
            &[
                x.cumsum(0).sin(),
                (x * 0.1 + 1.0).cumprod(0),
                x.cummin(0).powi(2),
                x.cummax(1).powi(2),
            ],
            &[],
        )
    })?;
    check_twice(&stream, "complex", &x, |x| {
        flattened(&[], &[paired(x).cumsum(0).powi(2), (paired(x) * 0.1 + 1.0).cumprod(0)])
    })
}

/// The lanes of a warp share the runs of these lines, in one tile, in two, and in several warps.
pub fn a_long_product_has_its_gradient() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, fastrand::Rng::with_seed(3));
    let slopes = Job::new(|x: Expr<f64>| x.cumprod(0).sum(0)).value_and_gradient(|x| x);
    for len in [600, 2000, 5000] {
        let factors = Vec::from_iter((0..len).map(|_| 0.95 + 0.1 * rng.f64()));
        let products = Vec::from_iter(
            factors.iter().scan(1.0, |all, it| Some(std::mem::replace(all, *all * it) * it)),
        );
        let found = stream.download(&slopes.call(&stream, &stream.upload(&factors)?)?.1)?;
        for at in 0..len {
            let expected = products[at..].iter().sum::<f64>() / factors[at];
            assert!(
                (found[at] / expected - 1.0).abs() < 1e-11,
                "{} for {expected} at {at} of {len}",
                found[at]
            );
        }
    }
    Ok(())
}

pub fn corners_of_running_values_are_those_of_pytorch() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let slopes = |function: fn(Expr<f32>) -> Expr<f32>, x: &[f32]| {
        stream.download(&Job::new(function).vjp(|x| x).call(&stream, (&stream.upload(x)?, 1.0))?)
    };
    assert_eq!(slopes(|x| x.cumprod(0), &[2.0, 0.0, 3.0, 0.0, 5.0])?, [1.0, 8.0, 0.0, 0.0, 0.0]);
    assert_eq!(
        slopes(|x| x.cumprod(0), &[&[0.0; 2][..], &[1e30; 100]].concat())?,
        [&[1.0][..], &[0.0; 101]].concat()
    );
    assert_eq!(
        slopes(|x| x.cummax(0), &[1.0, 5.0, 2.0, 5.0, 0.0, 0.0])?,
        [1.0, 2.0, 0.0, 3.0, 0.0, 0.0]
    );
    Ok(())
}

/// The first half of `x` is a signal of this shape. Stable coefficients and a state come from the second.
fn split(x: Real, shape: [usize; 2]) -> [Real; 3] {
    let [signal, others] = x.reshape([2, shape[0] * shape[1]]).unstack(0);
    let sos = others.slice(0, ..24).reshape([2, 2, 6]) * 0.3
        + constant::<f64>(&[1.0, 0.0, 0.0, 1.2, 0.0, 0.0], 6);
    [signal.reshape(shape), sos, others.slice(0, 24..28).reshape([2, 2])]
}

pub fn sections_have_two_derivatives() -> Outcome {
    let (stream, x) = (Context::primary(0)?.new_stream()?, noise(2, 4 * 70));
    check_twice(&stream, "real", &x, |x| {
        let [signal, sos, state] = split(x, [70, 2]);
        let (output, end) = signal.sosfilt_from(0, sos, state);
        flattened(&[output, end], &[])
    })?;
    check_twice(&stream, "complex", &x[..56], |x| {
        let [signal, sos, state] = split(x, [2, 14]);
        let (output, end) = paired(signal).sosfilt_from(
            1,
            Field::complex(sos.at(1, 0), 0.1 * sos.at(1, 1)).insert_axis(1),
            paired(state).slice(0, ..1),
        );
        flattened(&[], &[output, end, paired(signal).sosfilt(1, sos.at(0, 0).slice(0, ..1))])
    })?;
    let sos = butter(3, Passband::Below(0.3), 2.0)?;
    check_twice(&stream, "both ways", &x[..80], move |x| x.sosfiltfilt(0, sections_of(&sos)).sin())
}

pub fn polynomials_and_spectra_have_two_derivatives() -> Outcome {
    let (stream, x) = (Context::primary(0)?.new_stream()?, noise(3, 56));
    check_twice(&stream, "polynomials", &x, |x| {
        let [signal, sos, state] = split(x, [1, 28]);
        let [b, a] = [sos.at(0, 0).at(0, 0).slice(0, ..5), sos.at(0, 1).at(0, 0).slice(0, 3..)];
        let (output, end) = signal.lfilter_from(1, b, a, state.reshape(4));
        flattened(&[output, end, signal.lfilter(1, b, a.slice(0, ..1))], &[])
    })?;
    check_twice(&stream, "spectra", &x, |x| {
        let bands = Channelizer::<fft::Real<f64>>::builder(4, &noise(4, 10)).hop(3).apply(x);
        flattened(
            &[x.hilbert(0).abs(), x.resample(0, 30).sin()],
            &[x.zoom_fft(0, 9, [0.1, 0.3], 1.0), bands],
        )
    })
}
