//! The design of filters.

use crate::support::reference::C64;
use crate::support::*;
use cuguard::signal::Passband::{Above, Below, Between, Outside};
use cuguard::signal::{Window, butter, firwin, iirnotch};
use std::f64::consts::PI;

/// At a rate of 2.
fn response(polynomial: &[f64], frequency: f64) -> C64 {
    polynomial.iter().enumerate().map(|(at, it)| it * C64::cis(-PI * frequency * at as f64)).sum()
}

pub fn butterworth_filters_have_their_response() -> Outcome {
    let warped = |frequency: f64| (PI * frequency / 2.0).tan();
    for (order, passband) in (1..10).chain([40]).flat_map(|it| {
        [
            Below(0.01),
            Above(0.7),
            Between(0.1, 0.15),
            Between(0.02, 0.9),
            Outside(0.2, 0.5),
            Outside(0.01, 0.8),
        ]
        .map(|band| (it, band))
    }) {
        let sections = butter(order, passband, 2.0)?;
        assert!(
            sections.iter().all(|&[.., a0, a1, a2]| a0 == 1.0 && a2 < 1.0 && a1.abs() < 1.0 + a2),
            "{order} {passband:?} is unstable"
        );
        for frequency in (1..200).map(|it| f64::from(it) / 200.0) {
            let own = warped(frequency);
            let of_band = |low, high| {
                (own * own - warped(low) * warped(high)) / (own * (warped(high) - warped(low)))
            };
            let in_prototype = match passband {
                Below(edge) => own / warped(edge),
                Above(edge) => -warped(edge) / own,
                Between(low, high) => of_band(low, high),
                Outside(low, high) => -1.0 / of_band(low, high),
                _ => unreachable!(),
            };
            let poles = (0..order)
                .map(|at| C64::cis(PI * (2 * at + order + 1) as f64 / (2 * order) as f64));
            let expected: C64 = poles.map(|pole| (C64::I * in_prototype - pole).inv()).product();
            let actual: C64 = sections
                .iter()
                .map(|it| response(&it[..3], frequency) / response(&it[3..], frequency))
                .product();
            assert!(
                (actual - expected).norm() < 1e-10,
                "{order} {passband:?} has {actual} at {frequency}, not {expected}"
            );
        }
    }
    Ok(())
}

pub fn notches_and_windowed_taps_are_those_of_scipy() -> Outcome {
    let cases = [
        (
            iirnotch(60.0, 12.0, 500.0)?.to_vec(),
            vec![
                0.9695312529087,
                -1.4135157333501,
                0.9695312529087,
                1.0,
                -1.4135157333501,
                0.9390625058175,
            ],
        ),
        (
            firwin(4, Below(0.3), 2.0, Window::Hamming)?,
            vec![0.0350326977771, 0.4649673022229, 0.4649673022229, 0.0350326977771],
        ),
        (
            firwin(5, Above(3000.0), 8000.0, Window::Kaiser(3.0))?,
            vec![
                0.0507564915048,
                -0.2546753233918,
                0.3891363702069,
                -0.2546753233918,
                0.0507564915048,
            ],
        ),
        (
            firwin(6, Between(0.2, 0.5), 2.0, Window::Hamming)?,
            vec![
                -0.0406571532612,
                -0.020117522559,
                0.5405085344211,
                0.5405085344211,
                -0.020117522559,
                -0.0406571532612,
            ],
        ),
        (
            firwin(5, Outside(0.2, 0.5), 2.0, Window::Hamming)?,
            vec![
                0.0207880359312,
                -0.1216366433945,
                1.2016972149266,
                -0.1216366433945,
                0.0207880359312,
            ],
        ),
    ];
    for (actual, expected) in cases {
        assert!(
            actual.len() == expected.len()
                && actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-12),
            "{actual:?} is not {expected:?}"
        );
    }
    Ok(())
}
