"""The reductions and the image jobs of speed/expressions, as PyTorch and CuPy do them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jobs import Job, Work, random, scipy, widen
from libraries import Array, Peer


class Reduction(Job):
    shape, dtype = (8192, 8192), np.float32
    checked = needed = np.s_[...]

    def __init__(self, method: str, axis: int | None) -> None:
        self.method, self.axis = method, axis

    def make_valid(self, x: Array) -> Array:
        # A sum near 0 would have no relative accuracy. This undoes a subtraction, exactly.
        return x + 0.5

    def expected(self, x: Array) -> Array:
        return np.asarray(getattr(x, self.method)(axis=self.axis))

    def variants(self, peer: Peer) -> dict[str, Work]:
        return {"": lambda x: getattr(x, self.method)(axis=self.axis)}


class Phase(Job):
    shape, dtype = (2, 64, 512, 512), np.float32
    needed = np.s_[:, -1:]
    SHIFT = 5

    def make_valid(self, x: Array) -> Array:
        x[1, :, self.SHIFT :] = x[0, :, : -self.SHIFT]
        x[1, :, : self.SHIFT] = x[0, :, -self.SHIFT :]
        return x

    def expected(self, x: Array) -> Array:
        return np.array([512 * self.SHIFT])

    def variants(self, peer: Peer) -> dict[str, Work]:
        def work(cross_power: Any, x: Array) -> Array:
            spectra = peer.fft.rfftn(x, None, (2, 3))
            whitened = cross_power(spectra[1], spectra[0])
            surface = peer.fft.irfftn(whitened, None, (1, 2), "forward", **peer.consume)
            return surface.reshape(64, -1).argmax(axis=1)

        return {name: partial(work, it) for name, it in peer.cross_powers.items()}


class Lucy(Job):
    """One step from the estimate x[0] towards the image x[1]."""

    dtype = np.float32
    needed = np.s_[...]

    def __init__(self, *lengths: int) -> None:
        self.shape, self.axes = (2, *lengths), tuple(range(len(lengths)))
        blur = widen(random((3,) * len(lengths), np.float32)) + 1
        self.response = scipy("fft").rfftn(blur, lengths, None, "forward", workers=-1)

    def make_valid(self, x: Array) -> Array:
        return x + 2

    def step(self, fft: Any, consume: Any, responses: list[Array], x: Array) -> Array:
        def convolve(values: Array, response: Array) -> Array:
            spectrum = fft.rfftn(values, None, self.axes)
            spectrum *= response
            return fft.irfftn(spectrum, None, self.axes, "forward", **consume)

        correction = convolve(x[1] / convolve(x[0], responses[0]), responses[1])
        correction *= x[0]
        return correction

    def expected(self, x: Array) -> Array:
        return self.step(scipy("fft"), {}, [self.response, self.response.conj()], x)

    def variants(self, peer: Peer) -> dict[str, Work]:
        response = self.response.astype(np.complex64)
        responses = [peer.upload(it) for it in (response, response.conj())]
        return {"": partial(self.step, peer.fft, peer.consume, responses)}


EXPRESSION_CASES: dict[str, Callable[[], Job]] = {
    f"reduce/{method}-{name}": partial(Reduction, method, axis)
    for method in ("sum", "argmax")
    for name, axis in (("whole", None), ("rows", 1), ("columns", 0))
}
EXPRESSION_CASES |= {
    "phase": Phase,
    "lucy2d": partial(Lucy, 2048, 2048),
    "lucy3d": partial(Lucy, 64, 512, 512),
}
