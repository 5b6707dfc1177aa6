"""The jobs of speed/signals.rs, as PyTorch and CuPy do them best."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jobs import ELEMENTS, Job, Work, scipy
from libraries import Array, Peer

SAMPLES = ELEMENTS // 4


def hann(length: int) -> Array:
    return scipy("signal").get_window("hann", length)


def host_frames(x: Array, length: int, hop: int) -> Array:
    return np.lib.stride_tricks.sliding_window_view(x, length)[::hop]


def host_power(x: Array, length: int, hop: int) -> Array:
    frames = host_frames(np.pad(x, length // 2, "reflect"), length, hop)
    return abs(scipy("fft").rfft(frames * hann(length))) ** 2


def overlap_add(pad: Callable[[Array, int, int], Array], frames: Array) -> Array:
    """For frames of 1024 that are 256 apart. `pad` adds rows before and after."""
    hops: Array = sum(
        pad(frames[..., k * 256 : k * 256 + 256], k, 3 - k) for k in range(4)
    )
    return hops.reshape(*hops.shape[:-2], -1)[..., 512:-512]


def host_overlap_add(frames: Array) -> Array:
    return overlap_add(lambda x, *rows: np.pad(x, (rows, (0, 0))), frames)


def inverse_envelope(frames: int) -> Array:
    return 1 / host_overlap_add(np.broadcast_to(hann(1024) ** 2, (frames, 1024)))


class Torch:
    """The steps of these jobs. Its compiler takes no complex numbers, so they use parts."""

    def __init__(self, peer: Peer) -> None:
        self.module, self.fft = peer.module, peer.fft
        self.pad = peer.module.nn.functional.pad

    def spectra(self, x: Array, window: Array, hop: int, margin: int) -> Array:
        if margin:
            x = self.pad(x[None], (margin, margin), "reflect")[0]
        return self.fft.rfft(x.unfold(-1, len(window), hop) * window)

    def power(self, spectra: Array) -> Array:
        parts = self.module.view_as_real(spectra)
        return parts[..., 0] ** 2 + parts[..., 1] ** 2

    def overlap_add(self, frames: Array) -> Array:
        return overlap_add(lambda x, *rows: self.pad(x, (0, 0, *rows)), frames)

    def forms(self, work: Work) -> dict[str, Work]:
        return {"eager": work, "compiled": self.module.compile(work, dynamic=False)}


class Cupy:
    def __init__(self, peer: Peer) -> None:
        self.module, self.fft, self.frames = peer.module, peer.fft, peer.frames
        body = "p = z.real() * z.real() + z.imag() * z.imag()"
        self.power = peer.module.ElementwiseKernel("complex64 z", "float32 p", body)

    def spectra(self, x: Array, window: Array, hop: int, margin: int) -> Array:
        if margin:
            x = self.module.pad(x, margin, "reflect")
        return self.fft.rfft(self.frames(x, len(window), hop) * window)

    def overlap_add(self, frames: Array) -> Array:
        hops = self.module.zeros((len(frames) + 3, 256), frames.dtype)
        for k in range(4):
            hops[k : k + len(frames)] += frames[:, k * 256 : k * 256 + 256]
        return hops.reshape(-1)[512:-512]

    def forms(self, work: Work) -> dict[str, Work]:
        return {"": work}


class SignalJob(Job):
    """Its output is checked at the start, which the start of its input decides."""

    shape: tuple[int, ...] = (SAMPLES,)
    dtype: Any = np.float32
    checked: Any = np.s_[:64]
    needed: Any = np.s_[: 1 << 16]

    @abstractmethod
    def constants(self) -> list[Array]:
        """What `work` takes on the device besides the input."""

    @abstractmethod
    def work(self, steps: Any, peer: Peer, constants: list[Array], x: Array) -> Array:
        pass

    def variants(self, peer: Peer) -> dict[str, Work]:
        steps = Torch(peer) if peer.module.__name__ == "torch" else Cupy(peer)
        constants = [peer.upload(it.astype(np.float32)) for it in self.constants()]
        return steps.forms(partial(self.work, steps, peer, constants))


class Power(SignalJob):
    def constants(self) -> list[Array]:
        return [hann(1024)]

    def expected(self, x: Array) -> Array:
        return host_power(x, 1024, 256)

    def work(self, steps: Any, peer: Peer, constants: list[Array], x: Array) -> Array:
        return steps.power(steps.spectra(x, constants[0], 256, 512))


class LogMel(SignalJob):
    def constants(self) -> list[Array]:
        corners = 700 * (np.geomspace(1, 1 + 8000 / 700, 82) - 1)
        hertz = np.arange(201) * 40.0
        bands = [np.interp(hertz, it, [0, 1, 0]) for it in host_frames(corners, 3, 1)]
        return [hann(400), np.stack(bands, 1)]

    def expected(self, x: Array) -> Array:
        return np.log(host_power(x, 400, 160) @ self.constants()[1] + 1e-6)

    def work(self, steps: Any, peer: Peer, constants: list[Array], x: Array) -> Array:
        power = steps.power(steps.spectra(x, constants[0], 160, 200))
        return peer.module.log(power @ constants[1] + 1e-6)


class Istft(SignalJob):
    shape, dtype = (SAMPLES // 256 + 1, 513), np.complex64
    checked, needed = np.s_[:4096], np.s_[:64]

    def make_valid(self, x: Array) -> Array:
        x[:, ::512] = x[:, ::512].real + 0
        return x

    def constants(self) -> list[Array]:
        return [hann(1024) / 1024, inverse_envelope(self.shape[0])]

    def expected(self, x: Array) -> Array:
        frames = scipy("fft").irfft(x) * hann(1024)
        return host_overlap_add(frames) * inverse_envelope(len(x))

    def work(self, steps: Any, peer: Peer, constants: list[Array], x: Array) -> Array:
        frames = peer.fft.irfft(x, None, -1, "forward") * constants[0]
        return steps.overlap_add(frames) * constants[1]


class Welch(SignalJob):
    shape = (ELEMENTS,)
    checked = needed = np.s_[:]

    def constants(self) -> list[Array]:
        sides = np.r_[1, np.full(2047, 2), 1]
        return [hann(4096), sides / 1536 / (ELEMENTS // 2048 - 1)]

    def expected(self, x: Array) -> Array:
        spectra = scipy("fft").rfft(host_frames(x, 4096, 2048) * hann(4096))
        return (spectra.real**2 + spectra.imag**2).sum(0) * self.constants()[1]

    def work(self, steps: Any, peer: Peer, constants: list[Array], x: Array) -> Array:
        power = steps.power(steps.spectra(x, constants[0], 2048, 0))
        return power.sum(0) * constants[1]


class Resample(SignalJob):
    """Each 147 samples give 160, as the product of 168 samples with a matrix."""

    checked = np.s_[:4096]
    OUTPUTS = -(-SAMPLES * 160 // 147)

    def constants(self) -> list[Array]:
        taps = 160 * scipy("signal").firwin(3201, 1 / 160, window=("kaiser", 5.0))
        index = np.arange(160) * 147 - np.arange(168)[:, None] * 160 + 3200
        return [np.where(abs(index - 1600) <= 1600, taps[index.clip(0, 3200)], 0)]

    def expected(self, x: Array) -> Array:
        return scipy("signal").resample_poly(x, 160, 147)

    def work(self, steps: Any, peer: Peer, constants: list[Array], x: Array) -> Array:
        frames = peer.frames(peer.pad(x, (10, 168)), 168, 147)
        return (frames @ constants[0]).reshape(-1)[: self.OUTPUTS]


class Gate(SignalJob):
    """The floors are 0, so that the output is the input."""

    shape = (8, 60 * 48_000)
    checked = needed = np.s_[-1:]

    def constants(self) -> list[Array]:
        frames = self.shape[1] // 256 + 1
        return [hann(1024), np.zeros(513), inverse_envelope(frames) / 1024]

    def expected(self, x: Array) -> Array:
        return x

    def work(self, steps: Any, peer: Peer, constants: list[Array], x: Array) -> Array:
        (window, floors, scales), torch = constants, peer.module
        spectra = steps.spectra(x, window, 256, 512)
        kept = torch.view_as_real(spectra) * (steps.power(spectra) >= floors)[..., None]
        frames = peer.fft.irfft(torch.view_as_complex(kept), None, -1, "forward")
        return steps.overlap_add(frames * window) * scales

    def variants(self, peer: Peer) -> dict[str, Work]:
        if peer.module.__name__ != "torch":
            return {}
        window, floors = (peer.upload(it.astype("f4")) for it in self.constants()[:2])

        def built_in(x: Array) -> Array:
            spectra = peer.module.stft(x, 1024, 256, window=window, return_complex=True)
            spectra *= spectra.abs() >= floors[:, None]
            return peer.module.istft(spectra, 1024, 256, window=window)

        return super().variants(peer) | {"torch.stft": built_in}


SIGNAL_CASES: dict[str, Callable[[], Job]] = {
    "power": Power,
    "istft": Istft,
    "logmel": LogMel,
    "welch": Welch,
    "resample": Resample,
    "gate": Gate,
}
