"""Seeded steps of a signal chain for numpy_agreement.py, with SciPy's answers."""

import itertools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import signal

Array = NDArray[Any]
# The operation, its numbers after the axis, its option, its operand and its answer.
Step = tuple[str, list[int], str, Any, Array]
BANDS = ["lowpass", "highpass", "bandpass", "bandstop"]


def running(x: Array, axis: int) -> Iterator[Step]:
    yield "cumsum", [], "-", [], np.cumsum(x, axis)
    yield "cummin", [], "-", [], np.minimum.accumulate(x.real, axis)
    yield "cummax", [], "-", [], np.maximum.accumulate(x.real, axis)
    yield "cumprod", [], "-", [], np.cumprod(x, axis)


def filters(x: Array, axis: int, choose: random.Random, band: str) -> Iterator[Step]:
    edges = sorted(choose.uniform(0.05, 0.9) for _ in range(1 + ("band" in band)))
    given, order = np.squeeze(edges), choose.randint(1, 6)
    sos = signal.butter(order, given, band, output="sos")
    yield "butter", [order], band, edges, signal.sosfilt(sos, x, axis)
    sos = signal.cheby1(order, 1, given, band, output="sos")
    yield "sosfilt", [], "-", sos, signal.sosfilt(sos, x, axis)
    yield "sosfiltfilt", [], "-", sos, signal.sosfiltfilt(sos, x, axis)
    yield "sosfilt_zi", [], "-", sos, signal.sosfilt_zi(sos)
    taps = signal.firwin(2 * choose.randint(0, 50) + 1, given, pass_zero=band)
    yield "firwin", [len(taps)], band, edges, taps
    a = 1.5 * signal.butter(order, 0.4)[1]
    yield "lfilter", [len(taps)], "-", [*taps, *a], signal.lfilter(taps, a, x, axis)
    notch = [edges[0], choose.uniform(2, 30)]
    yield "iirnotch", [], "-", notch, signal.lfilter(*signal.iirnotch(*notch), x, axis)


def spectra(x: Array, axis: int, choose: random.Random) -> Iterator[Step]:
    count, band = choose.randint(1, 300), sorted([choose.random(), choose.random()])
    yield "hilbert", [], "-", [], signal.hilbert(x.real, axis=axis)
    yield "resample", [count], "-", [], signal.resample(x, count, axis=axis)
    yield "zoom_fft", [count], "-", band, signal.zoom_fft(x, band, count, axis=axis)
    w, a = np.exp([1e-9 - 0.01j * band[0], 1e-4 + 1j * band[1]])
    answer = signal.czt(x, count, w, a, axis=axis)
    yield "czt", [count], "-", [w.real, w.imag, a.real, a.imag], answer

    bands = choose.choice([4, 12, 64])
    hop, taps = bands // choose.choice([1, 2]), signal.firwin(6 * bands, 1 / bands)
    turns = np.outer(np.arange(bands), np.arange(x.shape[-1])) % bands / bands
    mixed = x[..., None, :] * np.exp(-2j * np.pi * turns)
    kept = signal.lfilter(taps, 1, mixed)[..., ::hop].swapaxes(-1, -2)
    yield "channelizer", [bands, hop], "-", taps, kept


def steps() -> Iterator[tuple[str, str, Array, int, Step]]:
    """Each with its kind, its precision, its input and its axis."""
    types = itertools.product(["real", "complex"], ["f32", "f64"])
    for seed, (kind, precision) in enumerate(types):
        choose, axis = random.Random(seed), seed // 2 ^ seed % 2
        shape = np.roll([choose.randint(100, 3000), 3], axis)
        parts = np.random.default_rng(seed).standard_normal((2, *shape), np.float32)
        x = parts[0].astype(float) + (1j * parts[1] if kind == "complex" else 0)
        near_one = np.round(x * 64) / 4096 + 1
        yield from (
            (kind, precision, near_one, axis, it) for it in running(near_one, axis)
        )
        others = [*filters(x, axis, choose, BANDS[seed]), *spectra(x, axis, choose)]
        yield from ((kind, precision, x, axis, it) for it in others)
