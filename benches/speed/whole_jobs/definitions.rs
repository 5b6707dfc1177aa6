//! Six whole jobs, as a user writes them. `benches/whole_job_definitions.py` has them in PyTorch.

use cuguard::Complex;
use cuguard::expr::Expr;
use cuguard::fft::Scaling;
#[cfg(feature = "half")]
use cuguard::half::bf16;
use cuguard::job::{Boundary, repeat, zeros};

type Real = Expr<f32>;
type Field = Expr<Complex<f32>>;
type Modes = Expr<Complex<f64>>;

/// An MRI image from the spectra that several coils have sampled, by conjugate gradients.
pub fn sense(maps: Field, mask: Real, kspace: Field, steps: usize, weight: f32) -> Field {
    let dot = |a: Field, b: Field| (a.conj() * b).re().sum(..);
    let r = (maps.conj() * kspace.ifft((-2.., Scaling::Ortho))).sum(0);
    let (x, ..) = repeat(steps, (zeros(r.shape()), r, r, dot(r, r)), |(x, r, p, rr)| {
        let ap = (maps.conj() * (mask * (maps * p).fft(-2..)).ifft(-2..)).sum(0) + weight * p;
        let alpha = rr / dot(p, ap);
        let (x, r) = (x + alpha * p, r - alpha * ap);
        let new = dot(r, r);
        (x, r, r + new / rr * p, new)
    });
    x
}

/// The next image, probe and exit waves of a ptychographic reconstruction. The image is flat, and `index`
/// has the place in it of each pixel of each patch.
pub fn ptycho(
    image: Field,
    probe: Field,
    waves: Field,
    amplitudes: Real,
    index: Expr<i32>,
) -> (Field, Field, Field) {
    let guess = image.take(0, index, Boundary::Zero) * probe;
    let z = (2.0 * guess - waves).fft(-2..);
    let waves = waves + (z * (amplitudes / (z.abs() + 1e-6))).ifft(-2..) - guess;
    let lit = zeros::<f32>(image.shape()).scatter_add(0, index, probe.norm_sqr(), Boundary::Zero);
    let seen: Field =
        zeros(image.shape()).scatter_add(0, index, probe.conj() * waves, Boundary::Zero);
    let image = seen / (lit + 1e-3);
    let patches = image.take(0, index, Boundary::Zero);
    (image, (patches.conj() * waves).sum(0) / (patches.norm_sqr().sum(0) + 1e-3), waves)
}

/// A causal convolution with a kernel for each channel, as long as the signal.
#[cfg(feature = "half")]
pub fn long_convolution(u: Expr<bf16>, kernel: Real) -> Expr<bf16> {
    let n = 2 * u.len_along(-1);
    (u.cast::<f32>().rfft((-1, n)) * kernel.rfft((-1, n))).irfft(-1).slice(-1, ..n / 2).cast()
}

/// The 16 mean power spectra of a polyphase filter bank.
pub fn filter_bank(samples: Expr<Complex<i8>>, window: Real) -> Real {
    let taps = samples.cast::<Complex<f32>>().frames(0, window.len_along(0), 1) * window;
    taps.sum(1).fft(-1).norm_sqr().reshape([16, -1, window.len_along(1) as isize]).mean(1)
}

/// The peak of a series' correlation with each half spectrum of a bank, and where it is.
pub fn matched(series: Real, bank: Field) -> (Real, Expr<i64>) {
    (series.rfft(-1) * bank).ifft((-1, series.len_along(0))).abs().max_with_index(1)
}

/// The half spectrum of a square flow's vorticity, after some steps of Navier-Stokes by ETDRK4.
pub fn flow(
    w: Modes,
    slopes: Modes,
    [e, e2, q, f1, f2, f3]: [Expr<f64>; 6],
    steps: usize,
) -> Modes {
    let advect = |w: Modes| {
        let [u, v, wx, wy] = (w * slopes).irfft((-2.., [w.len_along(0); 2])).unstack(0);
        (u * wx + v * wy).rfft(..)
    };
    repeat(steps, w, |w| {
        let nw = advect(w);
        let a = e2 * w + q * nw;
        let na = advect(a);
        let nb = advect(e2 * w + q * na);
        e * w + f1 * nw + f2 * (na + nb) + f3 * advect(e2 * a + q * (2.0 * nb - nw))
    })
}
