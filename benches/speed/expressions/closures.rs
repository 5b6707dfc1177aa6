//! A filter of rows with a nonlinear phase in its middle, against one with a product there.

use crate::bench::{Bench, ELEMENTS, ROUNDS};
use crate::failure::Result;
use crate::race::{Outcome, Side, race};
use crate::reference::{
    C32, C64, Probes, Sample, Weights, dft_row, inverse_row, outer, phases, sample_indices,
};
use cuguard::expr::{Expr, View, ViewMut};
use cuguard::job::Job;

/// `middle` takes a frequency and the spectrum's value there.
fn probes(data: &[C32], len: usize, middle: impl Fn(usize, C64) -> C64) -> Probes {
    let dot = |weights: Weights, values: &[C64]| -> C64 {
        weights.iter().map(|&(index, weight)| weight * values[index]).sum()
    };
    let mut probes = Vec::new();
    for row in sample_indices(ELEMENTS / len).take(2) {
        let signal = Vec::from_iter(data[row * len..][..len].iter().map(|it| it.widen()));
        let bin = |k: usize| middle(k, dot(dft_row(len, k, |_, weight| weight), &signal));
        let spectrum = Vec::from_iter((0..len).map(bin));
        for index in sample_indices(len).take(32) {
            let (at, value) = (2 * (row * len + index), dot(inverse_row(len, index), &spectrum));
            probes.extend([(at, value.re), (at + 1, value.im)]);
        }
    }
    Probes(probes)
}

pub fn phase_filter(bench: &Bench, len: usize) -> Result<Vec<Outcome>> {
    let (stream, shape) = (&bench.stream, &[ELEMENTS / len, len]);
    // The spectrum is then near 1. An angle of hundreds would turn its rounding into a wrong phase.
    let gain = (len as f32).sqrt().recip();
    let data = Vec::from_iter(bench.data[..ELEMENTS].iter().map(|it| it * gain));
    let gains = phases(len);
    let (input, response) = (stream.upload(&data)?, stream.upload(&outer(&[gains.to_vec()]))?);

    let phase = Job::new(|x: Expr<C32>| {
        let z = x.fft(-1);
        (z * Expr::cis(0.1 * z.norm_sqr())).ifft(-1)
    });
    let product = Job::new(|x: Expr<C32>, response: Expr<C32>| (x.fft(-1) * response).ifft(-1));
    let sides = vec![
        Side::new("cuguard", || {
            bench.complete(ELEMENTS, |out| {
                Ok(phase.run(stream, View::new(&input, shape)?, ViewMut::new(out, shape)?)?)
            })
        }),
        Side::new("plain", || {
            bench.complete(ELEMENTS, |out| {
                let arguments = (View::new(&input, shape)?, View::new(&response, &[len])?);
                Ok(product.run(stream, arguments, ViewMut::new(out, shape)?)?)
            })
        }),
    ];
    race(bench, ROUNDS, sides, |side| {
        let expected = match side.name {
            "plain" => probes(&data, len, |k, z| z * gains[k]),
            _ => probes(&data, len, |_, z| z * C64::cis(0.1 * z.norm_sqr())),
        };
        bench.check::<f32>(side, &expected)
    })
}
