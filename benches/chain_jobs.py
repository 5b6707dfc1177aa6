"""The jobs of speed/chains.rs that CuPy has, as SciPy spells them."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from jobs import ELEMENTS, Job, Shape, Work, scipy
from libraries import Array, Peer

# It takes a module like NumPy and one like scipy.signal.
Spelling = Callable[[Any, Any], Work]


class ChainJob(Job):
    """Its output is checked at the start, which the start of its input decides."""

    checked: Any = np.s_[:1, :1000]
    needed: Any = np.s_[:1, :4096]

    def __init__(self, spell: Spelling, shape: Shape, dtype: Any = np.float32) -> None:
        self.spell, self.shape, self.dtype = spell, shape, dtype

    def expected(self, x: Array) -> Array:
        return self.spell(np, scipy("signal"))(x)

    def variants(self, peer: Peer) -> dict[str, Work]:
        if peer.module.__name__ != "cupy":
            return {}
        return {"": self.spell(peer.module, import_module("cupyx.scipy.signal"))}


def recursive(name: str, arrays: Any, signal: Any) -> Work:
    sections = scipy("signal").butter(8, 0.1, output="sos").astype("f4")
    return partial(getattr(signal, name), arrays.asarray(sections))


def filtering(name: str, rows: int) -> Job:
    return ChainJob(partial(recursive, name), (rows, ELEMENTS // rows))


CHAIN_CASES: dict[str, Callable[[], Job]] = {
    **{
        f"sosfilt/{rows}x{ELEMENTS // rows}": partial(filtering, "sosfilt", rows)
        for rows in (1, 64, 16384)
    },
    "sosfiltfilt": partial(filtering, "sosfiltfilt", 64),
    "cumsum": lambda: ChainJob(
        lambda arrays, _: lambda x: arrays.cumsum(x)[None], (1, ELEMENTS)
    ),
    "envelope/4096": lambda: ChainJob(
        lambda _, signal: lambda x: abs(signal.hilbert(x)), (ELEMENTS // 4096, 4096)
    ),
    "zoom/1000": lambda: ChainJob(
        lambda _, signal: signal.ZoomFFT(1000, [0.1, 0.2], 1000),
        (33_000, 1000),
        np.complex64,
    ),
}
