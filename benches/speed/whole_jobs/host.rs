//! The jobs' answers on the host, in `f64` and element by element. Real arrays are held as complex ones.

use cuguard_reference::{C64, forward, inverse, scaled};

pub type Values = Vec<C64>;

fn tabulate(len: usize, element: impl Fn(usize) -> C64) -> Values {
    (0..len).map(element).collect()
}

/// The sum of `count` arrays of `len` that lie one after another.
fn sum_of_arrays(count: usize, len: usize, element: impl Fn(usize) -> C64) -> Values {
    tabulate(len, |at| (0..count).map(|array| element(array * len + at)).sum())
}

fn fft2(squares: &[C64], side: usize) -> Values {
    forward(squares, &[squares.len() / (side * side), side, side], &[1, 2], false)
}

fn ifft2(squares: &[C64], side: usize) -> Values {
    let shape = [squares.len() / (side * side), side, side];
    scaled(inverse(squares, &shape, &[1, 2], false), 1.0 / (side * side) as f64)
}

pub fn sense([maps, mask, kspace]: [Values; 3], side: usize, steps: usize, weight: f64) -> Values {
    let (len, all) = (side * side, maps.len());
    let dot = |a: &[C64], b: &[C64]| a.iter().zip(b).map(|(a, b)| (a.conj() * b).re).sum::<f64>();
    let combine = |spectra: &[C64]| {
        let images = ifft2(spectra, side);
        sum_of_arrays(all / len, len, |i| maps[i].conj() * images[i])
    };
    let mut r = scaled(combine(&kspace), side as f64);
    let (mut x, mut p) = (vec![C64::ZERO; len], r.clone());
    for _ in 0..steps {
        let spectra = fft2(&tabulate(all, |i| maps[i] * p[i % len]), side);
        let seen = combine(&tabulate(all, |i| mask[i % len] * spectra[i]));
        let (ap, before) = (tabulate(len, |i| seen[i] + weight * p[i]), dot(&r, &r));
        let alpha = before / dot(&p, &ap);
        x = tabulate(len, |i| x[i] + alpha * p[i]);
        r = tabulate(len, |i| r[i] - alpha * ap[i]);
        let beta = dot(&r, &r) / before;
        p = tabulate(len, |i| r[i] + beta * p[i]);
    }
    x
}

pub fn ptycho(
    [image, probe, waves, amplitudes]: [Values; 4],
    index: &[i32],
    side: usize,
) -> Vec<Values> {
    let (len, all, place) = (side * side, waves.len(), |i: usize| index[i] as usize);
    let guess = tabulate(all, |i| image[place(i)] * probe[i % len]);
    let z = fft2(&tabulate(all, |i| 2.0 * guess[i] - waves[i]), side);
    let fitted = ifft2(&tabulate(all, |i| z[i] * amplitudes[i] / (z[i].norm() + 1e-6)), side);
    let waves = tabulate(all, |i| waves[i] + fitted[i] - guess[i]);
    let (mut seen, mut lit) = (vec![C64::ZERO; image.len()], vec![1e-3; image.len()]);
    for (i, wave) in waves.iter().enumerate() {
        seen[place(i)] += probe[i % len].conj() * wave;
        lit[place(i)] += probe[i % len].norm_sqr();
    }
    let image = tabulate(image.len(), |i| seen[i] / lit[i]);
    let seen = sum_of_arrays(all / len, len, |i| image[place(i)].conj() * waves[i]);
    let lit = sum_of_arrays(all / len, len, |i| image[place(i)].norm_sqr().into());
    vec![image, tabulate(len, |i| seen[i] / (lit[i] + 1e-3)), waves]
}

#[cfg(feature = "half")]
pub fn long_convolution(u: &[C64], kernel: &[C64], len: usize) -> Values {
    tabulate(u.len(), |i| {
        let taps = &kernel[(i - i % len) % kernel.len()..];
        (0..=i % len).map(|delay| u[i - delay] * taps[delay]).sum()
    })
}

pub fn filter_bank(samples: &[C64], window: &[C64], channels: usize) -> Values {
    let (taps, all) = (window.len() / channels, samples.len() - window.len() + channels);
    let term =
        |i: usize, tap: usize| samples[i + tap * channels] * window[tap * channels + i % channels];
    let summed = tabulate(all, |i| (0..taps).map(|tap| term(i, tap)).sum());
    let spectra = forward(&summed, &[all / channels, channels], &[1], false);
    let rows = all / channels / 16;
    let mean = |group: &[C64]| {
        sum_of_arrays(rows, channels, |i| (group[i].norm_sqr() / rows as f64).into())
    };
    spectra.chunks(rows * channels).flat_map(mean).collect()
}

pub fn matched(series: &[C64], bank: &[C64]) -> Vec<Values> {
    let len = series.len();
    let spectrum = forward(series, &[len], &[0], true);
    let peak = |template: &[C64]| {
        let mut product = tabulate(spectrum.len(), |k| spectrum[k] * template[k]);
        product.resize(len, C64::ZERO);
        let heights = inverse(&product, &[len], &[0], false).into_iter().map(|it| it.norm());
        let (at, height) = heights.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        (C64::from(height / len as f64), C64::from(at as f64))
    };
    let (heights, places) = bank.chunks(spectrum.len()).map(peak).unzip();
    vec![heights, places]
}

pub fn flow(
    start: &[C64],
    slopes: &[C64],
    weights: &[Vec<f64>; 6],
    side: usize,
    steps: usize,
) -> Values {
    let ([e, e2, q, f1, f2, f3], modes, len) = (weights, start.len(), side * side);
    let advect = |w: &[C64]| {
        let spectra = tabulate(4 * modes, |i| w[i % modes] * slopes[i]);
        let fields = scaled(inverse(&spectra, &[4, side, side], &[1, 2], true), 1.0 / len as f64);
        let along = |axis: usize, i: usize| fields[axis * len + i] * fields[(2 + axis) * len + i];
        forward(&tabulate(len, |i| along(0, i) + along(1, i)), &[side, side], &[0, 1], true)
    };
    let half_step =
        |from: &[C64], slope: &[C64]| tabulate(modes, |i| e2[i] * from[i] + q[i] * slope[i]);
    (0..steps).fold(start.to_vec(), |w, _| {
        let nw = advect(&w);
        let a = half_step(&w, &nw);
        let na = advect(&a);
        let nb = advect(&half_step(&w, &na));
        let nc = advect(&half_step(&a, &tabulate(modes, |i| 2.0 * nb[i] - nw[i])));
        tabulate(modes, |i| e[i] * w[i] + f1[i] * nw[i] + f2[i] * (na[i] + nb[i]) + f3[i] * nc[i])
    })
}

pub fn matrix_times_vector(matrices: &[C64], vectors: &[C64], side: usize) -> Values {
    tabulate(vectors.len(), |row| {
        (0..side).map(|j| matrices[row * side + j] * vectors[row - row % side + j]).sum()
    })
}

pub fn beams(weights: &[C64], samples: &[C64], channels: usize) -> Values {
    let len = samples.len() / channels;
    let beam = |weights: &[C64]| sum_of_arrays(channels, len, |i| weights[i / len] * samples[i]);
    weights.chunks(channels).flat_map(beam).collect()
}
