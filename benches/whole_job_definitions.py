"""The six jobs of speed/whole_jobs/definitions.rs, in eager PyTorch."""

import torch
from libraries import Array
from torch.fft import fft, fft2, ifft, ifft2, irfft, irfft2, rfft, rfft2


def sense(maps: Array, mask: Array, kspace: Array, steps: int, weight: float) -> Array:
    def dot(a: Array, b: Array) -> Array:
        return torch.vdot(a.flatten(), b.flatten()).real

    r = (maps.conj() * ifft2(kspace, norm="ortho")).sum(0)
    x, p, rr = torch.zeros_like(r), r, dot(r, r)
    for _ in range(steps):
        ap = (maps.conj() * ifft2(mask * fft2(maps * p))).sum(0) + weight * p
        alpha = rr / dot(p, ap)
        x, r = x + alpha * p, r - alpha * ap
        new = dot(r, r)
        p, rr = r + new / rr * p, new
    return x


def ptycho(
    image: Array, probe: Array, waves: Array, amplitudes: Array, index: Array
) -> tuple[Array, ...]:
    def scattered(values: Array) -> Array:
        # `index_put_` sorts the places first, and takes several times as long.
        return values.new_zeros(image.shape).index_add_(
            0, index.flatten(), values.flatten()
        )

    guess = image[index] * probe
    z = fft2(2 * guess - waves)
    waves = waves + ifft2(z * (amplitudes / (z.abs() + 1e-6))) - guess
    lit = scattered(probe.abs().square().expand_as(amplitudes))
    image = scattered(probe.conj() * waves) / (lit + 1e-3)
    patches = image[index]
    probe = (patches.conj() * waves).sum(0) / (patches.abs().square().sum(0) + 1e-3)
    return image, probe, waves


def long_convolution(u: Array, kernel: Array) -> Array:
    n = 2 * u.shape[-1]
    spectrum = rfft(u.to(kernel.dtype), n) * rfft(kernel, n)
    return irfft(spectrum)[..., : n // 2].to(u.dtype)


def filter_bank(samples: Array, window: Array) -> Array:
    taps, channels = window.shape
    rows = len(samples) - taps + 1
    summed = sum(samples[it : it + rows] * window[it, :, None] for it in range(taps))
    powers = fft(torch.view_as_complex(summed)).abs().square()
    return powers.view(16, -1, channels).mean(1)


def matched(series: Array, bank: Array) -> Array:
    return ifft(rfft(series) * bank, len(series)).abs().max(1)


def flow(w: Array, slopes: Array, weights: Array, steps: int) -> Array:
    def advect(w: Array) -> Array:
        u, v, wx, wy = irfft2(w * slopes)
        return rfft2(u * wx + v * wy)

    e, e2, q, f1, f2, f3 = weights
    for _ in range(steps):
        nw = advect(w)
        a = e2 * w + q * nw
        na = advect(a)
        nb = advect(e2 * w + q * na)
        w = e * w + f1 * nw + f2 * (na + nb) + f3 * advect(e2 * a + q * (2 * nb - nw))
    return w
