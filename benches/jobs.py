"""The jobs as someone who cares for speed writes them in PyTorch or CuPy."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from libraries import Array, Library, Peer

# The same as in speed/bench.rs.
ELEMENTS = 1 << 26
# By the number of taps, the overlap-save blocks that were fastest on an H100 or H200.
BLOCKS = {129: (1024, 4096), 1025: (8192, 16384), 16385: (1 << 17, 1 << 18)}

Shape = tuple[int, ...]
Work = Callable[[Array], Array]


def scipy(module: str) -> Any:
    return import_module(f"scipy.{module}")


def random(shape: Shape, dtype: Any) -> Array:
    parts = np.random.default_rng().random((*shape, 2), dtype=np.float32) - 0.5
    values = parts.view(np.complex64)[..., 0]
    return np.ascontiguousarray(values.real if dtype is np.float32 else values, dtype)


def widen(array: Array) -> Array:
    return array.astype(np.result_type(array, np.float64))


def batched(lengths: Shape, elements: int = ELEMENTS) -> Shape:
    return (elements // math.prod(lengths), *lengths)


def after_first(x: Array) -> Shape:
    return tuple(range(1, x.ndim))


class Job(ABC):
    shape: Shape
    dtype: Any = np.complex64
    # The end of the output that is checked, and the end of the input that decides it.
    checked: Any = np.s_[-1:]
    needed: Any = np.s_[-1:]
    # Whether a library that can overwrite the input may do so.
    consumes = False

    def make_valid(self, x: Array) -> Array:
        return x

    @abstractmethod
    def expected(self, x: Array) -> Array:
        """SciPy's answer for an input in double precision."""

    @abstractmethod
    def variants(self, peer: Peer) -> dict[str, Work]:
        """The ways to do the job, with everything but the input prepared."""


class Transform(Job):
    """A job with one natural spelling, which SciPy runs too."""

    def __init__(self, run: Callable[..., Array], shape: Shape, *factors: Shape):
        self.run, self.shape = run, shape
        self.factors = [random(it, self.dtype) for it in factors]

    def expected(self, x: Array) -> Array:
        return self.run(Library(scipy("fft"), {}), x, *self.factors)

    def variants(self, peer: Peer) -> dict[str, Work]:
        factors = [peer.upload(it) for it in self.factors]
        return {"": lambda x: self.run(peer, x, *factors)}


def forward(library: Library, x: Array) -> Array:
    return library.fft.fftn(x, None, after_first(x))


def inverse(library: Library, x: Array) -> Array:
    return library.fft.ifftn(x, None, after_first(x))


def irfft(library: Library, x: Array) -> Array:
    return library.fft.irfftn(x, None, after_first(x), **library.consume)


def propagate(library: Library, x: Array, pre: Array, post: Array) -> Array:
    field = library.fft.fftn(pre * x, None, (1, 2), "ortho", **library.consume)
    field *= post
    return field


def along(axis: int, library: Library, x: Array) -> Array:
    return library.fft.fft(x, None, axis)


class Axis(Transform):
    def __init__(self, axis: int) -> None:
        super().__init__(partial(along, axis), batched((1024, 1024)))
        if axis == 0:
            self.checked = self.needed = np.s_[:, -1:]


class RealInverse(Transform):
    consumes = True

    def __init__(self, lengths: Shape) -> None:
        super().__init__(irfft, (*batched(lengths)[:-1], lengths[-1] // 2 + 1))

    def make_valid(self, x: Array) -> Array:
        # Zeros at the lowest and highest frequency make any spectrum Hermitian.
        x[..., 0] = 0
        x[..., -1] = 0
        return x


def circular(peer: Peer, kernel: Array, lengths: Shape) -> Work:
    """Convolves the last axes with `kernel`, both padded to `lengths`.

    The response holds the 1/n, the product is in place, and the inverse does not scale.
    """
    is_real, axes = np.isrealobj(kernel), tuple(range(-len(lengths), 0))
    there, back = ("rfftn", "irfftn") if is_real else ("fftn", "ifftn")
    values = getattr(scipy("fft"), there)(kernel, lengths, axes, "forward", workers=-1)
    response = peer.upload(values)
    transform, invert = getattr(peer.fft, there), getattr(peer.fft, back)

    def work(x: Array) -> Array:
        spectrum = transform(x, lengths, axes)
        spectrum *= response
        return invert(spectrum, lengths, axes, "forward", **peer.consume)

    return work


class Filter(Job):
    def __init__(self, dtype: Any, lengths: Shape) -> None:
        elements = ELEMENTS // 2 if dtype is np.complex128 else ELEMENTS
        self.dtype, self.shape = dtype, batched(lengths, elements)
        self.impulse = random(lengths, dtype)

    def expected(self, x: Array) -> Array:
        fft = scipy("fft")
        spectrum = fft.fftn(x, None, after_first(x)) * fft.fftn(widen(self.impulse))
        return fft.ifftn(spectrum, None, after_first(x))

    def variants(self, peer: Peer) -> dict[str, Work]:
        return {"": circular(peer, self.impulse, self.impulse.shape)}


class Fir(Job):
    shape, dtype = (ELEMENTS,), np.float32
    checked = needed = np.s_[-300_000:]

    def __init__(self, taps: int) -> None:
        self.taps = random((taps,), self.dtype)

    def expected(self, x: Array) -> Array:
        return scipy("signal").fftconvolve(x, widen(self.taps))

    def overlap_save(self, peer: Peer, block: int) -> Work:
        overlap, convolve = len(self.taps) - 1, circular(peer, self.taps, (block,))
        hop, outputs = block - overlap, ELEMENTS + overlap
        zeros = (overlap, math.ceil(outputs / hop) * hop - ELEMENTS)

        def work(x: Array) -> Array:
            blocks = convolve(peer.frames(peer.pad(x, zeros), block, hop))
            return blocks[:, overlap:].reshape(-1)[:outputs]

        return work

    def variants(self, peer: Peer) -> dict[str, Work]:
        blocks = BLOCKS[len(self.taps)]
        return {f"blocks of {it}": self.overlap_save(peer, it) for it in blocks}


def fast_length(least: int, primes: Shape) -> int:
    """The first even length from `least` on that has no other prime factors."""
    # A length has only these factors if it divides a high power of their product.
    power = math.prod(primes) ** least.bit_length()
    return next(n for n in range(least, 2 * least) if n % 2 == 0 and power % n == 0)


class Convolution(Job):
    """SciPy's mode "same", for kernels of odd lengths."""

    dtype = np.float32

    def __init__(self, shape: Shape, extent: Shape) -> None:
        self.shape, self.kernel = shape, random(extent, self.dtype)
        self.checked = tuple(np.s_[-32:] for _ in extent)
        self.needed = tuple(np.s_[-32 - taps :] for taps in extent)

    def expected(self, x: Array) -> Array:
        return scipy("signal").fftconvolve(x, widen(self.kernel), "same")

    def variants(self, peer: Peer) -> dict[str, Work]:
        # Half a kernel of padding is enough: what wraps around is cropped.
        halves = [taps // 2 for taps in self.kernel.shape]
        kept = tuple(np.s_[it : it + n] for it, n in zip(halves, self.shape))
        paddings = {
            tuple(fast_length(axis.stop, primes) for axis in kept)
            for primes in ((2, 3), (2, 3, 5), (2, 3, 5, 7))
        }

        def padded_to(lengths: Shape) -> Work:
            convolve = circular(peer, self.kernel, lengths)
            return lambda x: peer.copy(convolve(x)[kept])

        return {f"padded to {it}": padded_to(it) for it in paddings}


# By family. Each takes the shapes in the rest of a case's name.
FAMILIES: dict[str, Callable[..., Job]] = {
    "forward": lambda lengths: Transform(forward, batched(lengths)),
    "inverse": lambda lengths: Transform(inverse, batched(lengths)),
    "irfft": RealInverse,
    "filter": partial(Filter, np.complex64),
    "rfilter": partial(Filter, np.float32),
    "filter64": partial(Filter, np.complex128),
    "fir": lambda taps: Fir(*taps),
    "conv": Convolution,
    "propagate": lambda: Transform(propagate, batched((256, 256)), *[(256, 256)] * 2),
    "axis": lambda axis: Axis(*axis),
}


def job_of(case: str) -> Job:
    family, _, rest = case.partition("/")
    shapes = [tuple(map(int, it.split("x"))) for it in rest.split("-") if it]
    return FAMILIES[family](*shapes)
