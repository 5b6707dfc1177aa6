"""The functions of examples/transform_files/gradients.rs, written with PyTorch."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.fft
import scipy.signal
import torch
from torch import Tensor, fft
from torch.nn import functional
from transformers.audio_utils import mel_filter_bank

Shape = tuple[int, ...]
NORMS = ["backward", "forward", "ortho"]
# NumPy's names for cuguard's boundaries.
BOUNDARIES: dict[str, Any] = {
    "zero": "constant",
    "edge": "edge",
    "reflect": "reflect",
    "wrap": "wrap",
}
INDICES = np.array([3, 0, -2, 3, 9, 1, 3])


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    shapes: tuple[Shape, Shape]
    function: Callable[..., Tensor]
    has_ties: bool = False
    """Whether its inputs are a few whole numbers, so that they meet corners."""
    signal: Shape = ()
    """If it is given, `x` is the half spectrum of real noise of this shape."""
    signal_axes: Shape = (-1,)


def table(values: Any, like: Tensor) -> Tensor:
    return torch.tensor(np.ascontiguousarray(values)).to(like)


def hann(length: int, like: Tensor) -> Tensor:
    return torch.hann_window(length, dtype=torch.float64, device=like.device)


def linear(operator: Callable[..., Any], x: Tensor) -> Tensor:
    """One of SciPy's linear maps along the last axis, as a matrix."""
    return x @ table(operator(np.eye(x.shape[-1])), x)


def places(length: int, indices: Any, boundary: str, like: Tensor) -> Tensor:
    """Where indices lead in an axis that has one zero put before it."""
    continued = np.pad(np.arange(1, length + 1), 20, BOUNDARIES[boundary])
    return torch.tensor(continued[indices + 20], device=like.device)


def take(x: Tensor, indices: Any, boundary: str) -> Tensor:
    return functional.pad(x, (1, 0))[..., places(x.shape[-1], indices, boundary, x)]


def pad(x: Tensor, w: Tensor, boundary: str) -> Tensor:
    rows = take(x * w, np.arange(-3, x.shape[1] + 2), boundary)
    return take(rows.T, np.arange(-3, x.shape[0] + 2), boundary).T


def gather(x: Tensor, w: Tensor, boundary: str) -> Tensor:
    return take(x, INDICES, boundary) * w


def scatter_add(x: Tensor, w: Tensor, boundary: str) -> Tensor:
    index = places(len(x), INDICES, boundary, x)
    return functional.pad(x, (1, 0)).index_add(0, index, w * w)[1:]


def overlap_add(x: Tensor, w: Tensor) -> Tensor:
    last = 3 * (len(x) - 1)
    placed = [functional.pad(f, (3 * i, last - 3 * i)) for i, f in enumerate(x * w)]
    return torch.stack(placed).sum(0)


def convolve(x: Tensor, w: Tensor, axes: int, mode: str) -> Tensor:
    """A direct sum."""
    taps = w.shape[-axes:]
    for axis, length in zip(range(x.ndim - axes, x.ndim), taps, strict=True):
        margins = {
            "full": (length - 1, length - 1),
            "same": (length // 2, (length - 1) // 2),
            "valid": (0, 0),
        }[mode]
        padded = functional.pad(x.movedim(axis, -1), margins).movedim(-1, axis)
        x = padded.unfold(axis, length, 1)
    last = list(range(-axes, 0))
    kernel = w.flip(last).reshape(*w.shape[:-axes], *[1] * axes, *taps)
    return (x * kernel).sum(last)


def stft(x: Tensor, length: int = 32, hop: int = 12) -> Tensor:
    return torch.stft(x, length, hop, window=hann(length, x), return_complex=True).mT


def stft_zeros(x: Tensor, w: Tensor) -> Tensor:
    options: dict[str, Any] = {"pad_mode": "constant", "normalized": True}
    return torch.stft(x * w, 45, 12, 32, hann(32, x), return_complex=True, **options).mT


def csd(x: Tensor, y: Tensor) -> Tensor:
    window = hann(16, x)
    segments = torch.stack([x, y]).unfold(-1, 16, 8)
    a, b = fft.fft((segments - segments.mean(-1, keepdim=True)) * window)
    density: Tensor = (a.conj() * b).mean(-2) / window.square().sum()
    if x.is_complex():
        return density
    return density[..., :9] * table([1, *[2] * 7, 1], x)


def whisper(x: Tensor, w: Tensor) -> Tensor:
    bank = table(mel_filter_bank(201, 80, 0, 8000, 16_000, "slaney", "slaney"), x)
    clip = functional.pad(x * w, (0, 480_000 - len(x)))
    levels = (stft(clip, 400, 160)[:-1].abs() ** 2 @ bank).clamp(min=1e-10).log10()
    return (torch.maximum(levels, levels.amax() - 8).T + 4) / 4


def log_mel(x: Tensor, w: Tensor) -> Tensor:
    bank = table(mel_filter_bank(17, 6, 0, 4000, 8000), x)
    return (stft(x * w).abs() ** 2 @ bank + 1e-3).log()


def pendulum(x: Tensor, w: Tensor, count: int) -> Tensor:
    v = w
    for _ in range(count):
        x, v = x + v * 0.1, v - (x * w).sin() * 0.1
    return x


def nested(x: Tensor, w: Tensor) -> Tensor:
    for _ in range(5):
        x = x * w.cos()
        for _ in range(7):
            x = (x.roll(1, 0) + w).tanh()
    return x


def cis(angle: Tensor) -> Tensor:
    return torch.complex(angle.cos(), angle.sin())


def split_step(x: Tensor, w: Tensor, count: int) -> Tensor:
    for _ in range(count):
        x = fft.ifft(fft.fft(x * cis(x.abs() ** 2 * 0.01)) * cis(w.real))
    return x


def second_order(x: Tensor, w: Tensor) -> Tensor:
    energy = (fft.rfft(x.tanh() * w).abs() ** 4).mean()
    return torch.autograd.grad(energy, x, create_graph=True)[0]


def on_product(function: Callable[..., Tensor], **options: Any) -> Any:
    return lambda x, w: function(x * w, **options)


def scaled_by_real(function: Callable[..., Tensor], **options: Any) -> Any:
    return lambda x, w: function(x, **options) * w.real


def either_kind(kind: str) -> Iterator[Case]:
    def case(name: str, x: Shape, w: Shape, function: Callable[..., Tensor]) -> Case:
        return Case(name, kind, (x, w), function)

    for norm, length in zip(NORMS, [16, 37, 30], strict=True):
        along: dict[str, Any] = {"norm": norm}
        yield case(f"fft+{norm}", (3, length), (length,), on_product(fft.fft, **along))
        inverse = on_product(fft.ifft, dim=0, **along)
        yield case(f"ifft+{norm}", (length, 3), (length, 1), inverse)
        resized = on_product(fft.fft2, s=(8, 5), **along)
        yield case(f"fft_resized+{norm}", (6, 7), (7,), resized)
    for boundary in BOUNDARIES:
        yield case(f"pad+{boundary}", (4, 6), (6,), partial(pad, boundary=boundary))
        yield case(f"take+{boundary}", (5,), (7,), partial(gather, boundary=boundary))
        scatter = partial(scatter_add, boundary=boundary)
        yield case(f"scatter_add+{boundary}", (5,), (7,), scatter)
    for mode in ["full", "same", "valid"]:
        line, image = (partial(convolve, axes=axes, mode=mode) for axes in (1, 2))
        yield case(f"convolve+{mode}", (3, 40), (6,), line)
        yield case(f"convolve+{mode}", (2, 1500), (2, 301), line)
        yield case(f"convolve_image+{mode}", (2, 12, 15), (3, 4), image)
    yield case(
        "arithmetic",
        (4, 6),
        (6,),
        lambda x, w: (x * w - x.conj()) / (w * w.conj() + 1) + x * x * x,
    )
    yield case("slices", (4, 9), (2, 4), lambda x, w: x[:, 1:-1:2].flip(0).T * w[1])
    yield case(
        "shifts",
        (5, 6),
        (2,),
        lambda x, w: fft.ifftshift(fft.fftshift(x.roll(3, 1), 0).reshape(-1, 2), 0) * w,
    )
    yield case("broadcast", (4, 6), (3, 1), lambda x, w: x[:, None].expand(4, 3, 6) * w)
    yield case(
        "joins",
        (3, 4),
        (3, 2),
        lambda x, w: torch.stack(
            [torch.cat([x, w, x], 1), torch.cat([w, x * x, x], 1)]
        ),
    )
    yield case("frames", (2, 30), (8,), lambda x, w: x.unfold(-1, 8, 3) * w)
    yield case("overlap_add", (6, 8), (8,), overlap_add)
    yield case(
        "sum",
        (70, 6),
        (70, 6),
        lambda x, w: (x * w).sum(0) * x.mean() + w.mean(-1).sum(),
    )
    yield case("matrix", (5, 7), (7, 3), lambda x, w: x @ w)
    yield case("stft", (2, 101), (101,), on_product(stft))
    yield case("stft_zeros", (2, 101), (101,), stft_zeros)
    yield case("welch", (2, 70), (70,), lambda x, w: csd(x * w, x * w).real)
    yield case("csd", (2, 70), (2, 70), csd)
    resample = partial(scipy.signal.resample_poly, up=3, down=2, axis=-1)
    yield case("resample", (2, 41), (41,), on_product(partial(linear, resample)))


def reals() -> Iterator[Case]:
    def case(name: str, x: Shape, w: Shape, function: Callable[..., Tensor]) -> Case:
        return Case(name, "real", (x, w), function)

    for norm, length in itertools.product(NORMS, [12, 13]):
        for name, function in [("rfft", fft.rfft), ("rfft_image", fft.rfft2)]:
            transform = on_product(function, norm=norm)
            yield case(f"{name}+{norm}", (5, length), (length,), transform)
    for length in [1, 2, 131, 40_000]:
        transform = on_product(fft.rfft, norm="ortho")
        yield case("rfft+ortho", (2, length), (length,), transform)
    resized = on_product(fft.rfft2, s=(4, 13), norm="ortho")
    yield case("rfft_resized+ortho", (6, 10), (10,), resized)
    for shape in [(6, 10), (5, 9)]:
        yield case(
            "filter",
            shape,
            shape,
            lambda x, w: fft.irfft2(fft.rfft2(x) * fft.rfft2(w), x.shape),
        )
    names = ["dct1", "dct2", "idct3", "dst4", "idst2"]
    for name, (norm, length) in itertools.product(
        names, zip(NORMS, [8, 9, 15], strict=True)
    ):
        cosines = partial(getattr(scipy.fft, name[:-1]), type=int(name[-1]), norm=norm)
        transform = on_product(partial(linear, cosines))
        yield case(f"{name}+{norm}", (3, length), (length,), transform)
    bands = [[1, 0], [2, 0.5], [0, -1], [0, 3], [0, 0]]
    yield case("band_sums", (3, 5), (5,), lambda x, w: (x * w) @ table(bands, x))
    for count in [1, 7, 50]:
        yield case(f"repeat+{count}", (9,), (9,), partial(pendulum, count=count))
    yield case("repeat_nested", (9,), (9,), nested)
    yield case("second_order", (3, 11), (11,), second_order)
    yield case("log_mel", (2, 150), (150,), log_mel)
    yield case("whisper", (3000,), (1,), whisper)

    smooth: dict[str, Callable[..., Tensor]] = {
        "polar": lambda x, w: x * cis(w) + torch.complex(w.expand_as(x), x * x),
        "powers": lambda x, w: (
            x.exp() + (x.abs() + 0.5) ** w + (w * w + 1).log() * (x * x + 1).sqrt()
        ),
        "logarithms": lambda x, w: (
            (x * x + 0.5).log2() * (w * w + 0.5).log10() + x.hypot(w)
        ),
        "angles": lambda x, w: (
            x.sin() * w.cos() + x.atan2(w) + x.tanh().tan() + w.atan()
        ),
        "arcs": lambda x, w: (
            (x.sin() * 0.9).asin() * (w.cos() * 0.9).acos() + x.sinh() * w.cosh()
        ),
        "special": lambda x, w: (
            x.erf() * w.i0() + x.fmod(w * w + 1) + x.copysign(w) * w.floor()
        ),
    }
    for name, function in smooth.items():
        yield case(name, (4, 25), (25,), function)


def corners() -> Iterator[Case]:
    functions: dict[str, Callable[..., Tensor]] = {
        "abs": lambda x, w: x.abs() * w,
        "maximum": lambda x, w: (
            x.maximum(w) + x.minimum(w) * 3 + x.maximum(torch.zeros_like(x)) * 7
        ),
        "clamp": lambda x, w: x.clamp(-1, 1) * w,
        "clamp_between": lambda x, w: x.clamp(w[0], w[1] + (w[0] == w[1])),
        "select": lambda x, w: torch.where(
            x >= w, x * w, torch.where(x > 0, x * 3, -w)
        ),
        "select_singular": lambda x, w: torch.where(x > 0, x.sqrt(), w),
        "amax": lambda x, w: x.amax(0) * w.amin() + x.amin(0),
        "max_with_index": lambda x, w: x.max(0).values * w.min(0).values,
        "power_at_zero": lambda x, w: x.abs() ** (w.abs() * 2),
    }
    shapes = ((6, 200), (6, 200))
    for name, function in functions.items():
        yield Case(name, "real", shapes, function, has_ties=True)
    yield Case("abs", "complex", shapes, lambda x, w: x.abs() * w.real, has_ties=True)
    yield Case("arg", "complex", shapes, lambda x, w: x.angle() * w.imag, has_ties=True)


def complexes() -> Iterator[Case]:
    shapes = ((4, 25), (25,))
    yield Case(
        "powers", "complex", shapes, lambda x, w: x.exp() + w.sqrt() * x.log() + w**1.5
    )
    yield Case(
        "parts",
        "complex",
        shapes,
        lambda x, w: x.real * w.imag + x.abs() ** 2 * w.angle() + (x * w).abs(),
    )
    yield Case("repeat+20", "complex", shapes, partial(split_step, count=20))
    for norm, (parity, length) in itertools.product(NORMS, [("even", 12), ("odd", 13)]):
        for name, axes in [("irfft", (-1,)), ("irfft_image", (0, 1))]:
            signal = (5, length)
            lengths = signal[-len(axes) :]
            yield Case(
                f"{name}_{parity}+{norm}",
                "complex",
                ((5, 7), (length,)),
                scaled_by_real(fft.irfftn, s=lengths, dim=axes, norm=norm),
                signal=signal,
                signal_axes=axes,
            )
    yield Case(
        "istft",
        "complex",
        ((9, 17), (100,)),
        lambda x, w: torch.istft(x.T, 32, 12, window=hann(32, x), length=100) * w.real,
        signal=(9, 32),
    )


def cases() -> list[Case]:
    kinds = [*either_kind("real"), *either_kind("complex")]
    return [*kinds, *reals(), *complexes(), *corners()]
