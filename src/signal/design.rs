//! The design of common filters, on the host.

use super::window::{Window, check_values, sum};
use crate::error::{Result, ensure};
use num_complex::Complex;
use std::f64::consts::PI;

/// As a job's filter takes, with two poles in each section.
const HIGHEST_ORDER: usize = 256;
const MOST_TAPS: usize = 1 << 30;

/// The frequencies that a filter lets through. They are in the unit of the rate that is given with them.
///
/// ```
/// use cuguard::signal::{Passband, butter};
///
/// let telephone = butter(4, Passband::Between(300.0, 3400.0), 8000.0)?;
/// assert_eq!(telephone.len(), 4);
/// # Ok::<(), cuguard::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Passband {
    /// A low-pass filter.
    Below(f64),
    /// A high-pass filter.
    Above(f64),
    /// A band-pass filter.
    Between(f64, f64),
    /// A band-stop filter.
    Outside(f64, f64),
}

impl Passband {
    /// With each frequency as its angle from one sample to the next.
    fn in_radians(self, rate: f64) -> Result<Self> {
        let angle = |frequency: f64| 2.0 * PI * frequency / rate;
        let (own, edges) = match self {
            Self::Below(edge) => (Self::Below(angle(edge)), vec![edge]),
            Self::Above(edge) => (Self::Above(angle(edge)), vec![edge]),
            Self::Between(low, high) => (Self::Between(angle(low), angle(high)), vec![low, high]),
            Self::Outside(low, high) => (Self::Outside(angle(low), angle(high)), vec![low, high]),
        };
        let rises =
            [&[0.0], &edges[..], &[rate / 2.0, f64::INFINITY]].concat().is_sorted_by(|a, b| a < b);
        ensure!(
            rises,
            "the frequencies are {edges:?} at a rate of {rate}; make them rise, from above 0 to below half of the rate"
        );
        Ok(own)
    }
}

/// The section with these roots in the analog plane, one at infinity being `None`. Its gain is 1 at the angle `passed`.
fn section(zeros: &[Option<Complex<f64>>], poles: &[Complex<f64>], passed: f64) -> [f64; 6] {
    let digital = |root: Complex<f64>| (1.0 + root) / (1.0 - root);
    let roots = [
        Vec::from_iter(zeros.iter().map(|it| it.map_or(-Complex::ONE, digital))),
        poles.iter().copied().map(digital).collect(),
    ];
    let [above, below] = roots
        .each_ref()
        .map(|roots| roots.iter().map(|&it| (Complex::cis(passed) - it).norm()).product::<f64>());
    let [b, a] = roots.map(|roots| {
        let other = roots.get(1).copied().unwrap_or_default();
        [1.0, -(roots[0] + other).re, (roots[0] * other).re]
    });
    let [b0, b1, b2] = b.map(|it| it * below / above);
    [b0, b1, b2, a[0], a[1], a[2]]
}

/// The sections of a Butterworth filter, for [`sosfilt`](crate::expr::Expr::sosfilt). It has the response of SciPy's
/// `butter`, and so twice the `order` for a band. The gain is shared among the sections.
///
/// ```
/// # use cuguard::{*, expr::*, job::*, signal::*}; cuguard_doctest::start!(context, stream);
/// let sections = butter(4, Passband::Above(20.0), 48_000.0)?;
/// let without_offset = Job::new(move |x: Expr<f32>| x.sosfiltfilt(-1, constant::<f64>(sections.as_flattened(), [2, 6])));
/// let filtered = without_offset.call(&stream, &stream.upload(&[5.0f32; 100])?)?;
/// assert!(stream.download(&filtered)?.iter().all(|x| x.abs() < 1e-4));
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// It fails with `ErrorKind::InvalidArgument` unless the order is from 1 to 256, and the frequencies rise from above 0
/// to below half of the rate.
pub fn butter(order: usize, passband: Passband, rate: f64) -> Result<Vec<[f64; 6]>> {
    ensure!(
        (1..=HIGHEST_ORDER).contains(&order),
        "the order is {order}; make it from 1 to {HIGHEST_ORDER}"
    );
    let (passband, warped) = (passband.in_radians(rate)?, |angle: f64| (angle / 2.0).tan());
    // Each pole of the prototype stands for its conjugate too, unless it is real. The sharpest come last.
    let sections = (0..order.div_ceil(2)).flat_map(|at| {
        let steps = 2 * at + (order + 1) % 2;
        let (pole, count) =
            (-Complex::cis(PI * steps as f64 / (2 * order) as f64), if steps == 0 { 1 } else { 2 });
        let with_conjugate = |root: Complex<f64>| [root, root.conj()];
        let of_band = |[low, high]: [f64; 2],
                       moved: Complex<f64>,
                       zeros: [Option<Complex<f64>>; 2],
                       passed: f64| {
            let middle = moved * (high - low) / 2.0;
            let roots =
                [1.0, -1.0].map(|sign| middle + sign * (middle * middle - low * high).sqrt());
            let pairs = if count == 1 { vec![roots] } else { roots.map(with_conjugate).into() };
            pairs.iter().map(|poles| section(&zeros, poles, passed)).collect()
        };
        match passband {
            Passband::Below(edge) => vec![section(
                &[None; 2][..count],
                &with_conjugate(pole * warped(edge))[..count],
                0.0,
            )],
            Passband::Above(edge) => vec![section(
                &[Some(Complex::ZERO); 2][..count],
                &with_conjugate(warped(edge) / pole)[..count],
                PI,
            )],
            Passband::Between(low, high) => {
                let edges @ [low, high] = [low, high].map(warped);
                of_band(edges, pole, [None, Some(Complex::ZERO)], 2.0 * (low * high).sqrt().atan())
            }
            Passband::Outside(low, high) => {
                let edges @ [low, high] = [low, high].map(warped);
                of_band(
                    edges,
                    pole.inv(),
                    with_conjugate(Complex::I * (low * high).sqrt()).map(Some),
                    0.0,
                )
            }
        }
    });
    Ok(sections.collect())
}

/// The one section of a notch, as SciPy's `iirnotch`. Its width at half power is `frequency / quality`.
///
/// ```
/// let hum = cuguard::signal::iirnotch(50.0, 30.0, 1000.0)?;
/// assert!((hum[0] - 0.99479).abs() < 1e-5);
/// # Ok::<(), cuguard::Error>(())
/// ```
///
/// # Errors
/// It fails with `ErrorKind::InvalidArgument` unless the frequency and the width are above 0 and below half of the rate.
pub fn iirnotch(frequency: f64, quality: f64, rate: f64) -> Result<[f64; 6]> {
    Passband::Below(frequency).in_radians(rate)?;
    let [angle, width] = [frequency, frequency / quality].map(|it| 2.0 * PI * it / rate);
    ensure!(
        0.0 < width && width < PI,
        "the quality is {quality}; make it finite, and above {}",
        angle / PI
    );
    let gain = 1.0 / (1.0 + (width / 2.0).tan());
    let middle = -2.0 * gain * angle.cos();
    Ok([gain, middle, gain, 1.0, middle, 2.0 * gain - 1.0])
}

/// The taps of a filter with a linear phase, as SciPy's `firwin`, whose default window is `Hamming`. The gain is 1 in
/// the middle of the passband.
///
/// ```
/// use cuguard::signal::{Passband, Window, firwin};
///
/// let taps = firwin(101, Passband::Below(4000.0), 48_000.0, Window::Hamming)?;
/// assert!((taps.iter().sum::<f64>() - 1.0).abs() < 1e-12);
/// # Ok::<(), cuguard::Error>(())
/// ```
///
/// # Errors
/// It fails with `ErrorKind::InvalidArgument` unless there are 1 to 2^30 taps, and the frequencies rise from above 0 to
/// below half of the rate. A filter that passes half of the rate needs an odd number.
pub fn firwin(len: usize, passband: Passband, rate: f64, window: Window) -> Result<Vec<f64>> {
    ensure!((1..=MOST_TAPS).contains(&len), "there are {len} taps; make them from 1 to 2^30");
    let (bands, passed) = match passband.in_radians(rate)? {
        Passband::Below(edge) => (vec![[0.0, edge]], 0.0),
        Passband::Above(edge) => (vec![[edge, PI]], PI),
        Passband::Between(low, high) => (vec![[low, high]], (low + high) / 2.0),
        Passband::Outside(low, high) => (vec![[0.0, low], [high, PI]], 0.0),
    };
    ensure!(
        len % 2 == 1 || bands[bands.len() - 1][1] < PI,
        "{len} taps cannot pass half of the rate; make their number odd"
    );
    let time = |at: usize| at as f64 - (len - 1) as f64 / 2.0;
    let ideal = |time: f64| {
        let below = |edge: f64| if time == 0.0 { edge } else { (edge * time).sin() / time };
        bands.iter().map(|&[low, high]| below(high) - below(low)).sum::<f64>()
    };
    let mut taps = window.symmetric(len);
    taps.iter_mut().enumerate().for_each(|(at, tap)| *tap *= ideal(time(at)));
    let gain = sum(&Vec::from_iter(
        taps.iter().enumerate().map(|(at, tap)| tap * (passed * time(at)).cos()),
    ));
    taps.iter_mut().for_each(|tap| *tap /= gain);
    check_values("filter", &taps).map(|()| taps)
}
