"""The CuPy and PyTorch sides, timed as the Rust sides are and checked against SciPy."""

import contextlib
import math
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from report import SHAPES, Results, Timing

# The same as in speed/bench.rs.
ELEMENTS = 1 << 26
CALLS = 4
ROUNDS = 18
TOLERANCE = 2e-5

Array = Any
Shape = tuple[int, ...]


@dataclass
class Library:
    """The three share their FFTs' leading parameters: input, lengths, axes, norm."""

    fft: Any
    oaconvolve: Any
    # The keywords that let a transform overwrite its input.
    consume: dict[str, bool]


@dataclass
class Peer(Library):
    version: str
    upload: Callable[[Array], Array]
    download: Callable[[Array], Array]
    copy: Callable[[Array], Array]
    synchronize: Callable[[], None]


def load_torch() -> Peer:
    torch = import_module("torch")
    return Peer(
        fft=torch.fft,
        oaconvolve=None,
        consume={},
        version=f"PyTorch {torch.__version__}",
        upload=lambda array: torch.from_numpy(array).cuda(),
        download=lambda array: array.cpu().numpy(),
        copy=torch.clone,
        synchronize=torch.cuda.current_stream().synchronize,
    )


def load_cupy() -> Peer:
    cupy = import_module("cupy")
    return Peer(
        fft=import_module("cupyx.scipy.fft"),
        oaconvolve=import_module("cupyx.scipy.signal").oaconvolve,
        consume={"overwrite_x": True},
        version=f"CuPy {cupy.__version__}",
        upload=cupy.asarray,
        download=cupy.asnumpy,
        copy=lambda array: array.copy(),
        synchronize=cupy.cuda.get_current_stream().synchronize,
    )


def preload() -> None:
    for name in ("torch", "cupyx.scipy.fft", "cupyx.scipy.signal", "scipy.signal"):
        # `run` meets the same error again, and reports it.
        with contextlib.suppress(Exception):
            import_module(name)


def transformed(x: Array) -> Shape:
    return tuple(range(1, x.ndim))


def forward(library: Library, x: Array) -> Array:
    return library.fft.fftn(x, None, transformed(x))


def inverse(library: Library, x: Array) -> Array:
    return library.fft.ifftn(x, None, transformed(x))


def irfft(library: Library, x: Array) -> Array:
    return library.fft.irfftn(x, None, transformed(x), **library.consume)


def apply_filter(library: Library, x: Array, response: Array) -> Array:
    spectrum = forward(library, x)
    spectrum *= response
    return library.fft.ifftn(spectrum, None, transformed(x), **library.consume)


def propagate(library: Library, x: Array, pre: Array, post: Array) -> Array:
    field = library.fft.fftn(pre * x, None, (1, 2), "ortho", **library.consume)
    field *= post
    return field


def along(axis: int, library: Library, x: Array) -> Array:
    return library.fft.fft(x, None, axis)


def fir(library: Library, x: Array, taps: Array) -> Array:
    return library.oaconvolve(x, taps)


@dataclass
class Job:
    run: Callable[..., Array]
    shape: Shape
    operands: tuple[Shape, ...] = ()
    # The end of the output that is checked, and the end of the input that decides it.
    checked: Any = (slice(-1, None),)
    needed: Any = (slice(-1, None),)

    def array(self, data: Array, shape: Shape, offset: int = 0) -> Array:
        array = data[offset : offset + math.prod(shape)].reshape(shape)
        return array.real if self.run is fir else array

    def operand_arrays(self, data: Array) -> list[Array]:
        return [self.array(data, it, 1 + n) for n, it in enumerate(self.operands)]

    def make_valid(self, x: Array) -> Array:
        if self.run is irfft:
            # Zeros at the lowest and highest frequency make any spectrum Hermitian.
            x[..., 0] = 0
            x[..., -1] = 0
        return x


def list_jobs() -> dict[str, Job]:
    jobs = {}
    for name in SHAPES:
        lengths = tuple(map(int, name.split("x")))
        shape = (ELEMENTS // math.prod(lengths), *lengths)
        jobs[f"forward/{name}"] = Job(forward, shape)
        jobs[f"inverse/{name}"] = Job(inverse, shape)
        jobs[f"irfft/{name}"] = Job(irfft, (*shape[:-1], shape[-1] // 2 + 1))
        jobs[f"filter/{name}"] = Job(apply_filter, shape, (lengths,))
    frame, stack, row = (256, 256), (ELEMENTS >> 20, 1024, 1024), np.s_[:, -1:]
    return jobs | {
        "propagate": Job(propagate, (ELEMENTS >> 16, *frame), (frame, frame)),
        "axis/0": Job(partial(along, 0), stack, (), row, row),
        "axis/1": Job(partial(along, 1), stack),
        "fir": Job(fir, (ELEMENTS,), ((1025,),), np.s_[-30000:], np.s_[-40000:]),
    }


JOBS = list_jobs()


def reference(job: Job, data: Array) -> Array:
    fft, signal = import_module("scipy.fft"), import_module("scipy.signal")
    arrays = [job.array(data, job.shape)[job.needed], *job.operand_arrays(data)]
    x, *operands = (it.astype(np.result_type(it, np.float64)) for it in arrays)
    with fft.set_workers(-1):
        scipy = Library(fft, signal.oaconvolve, {})
        return job.run(scipy, job.make_valid(x), *operands)[job.checked]


def prepare(job: Job, peer: Peer, data: Array, expected: Array) -> Callable[[], float]:
    """Checks one side, and returns what takes a sample of its seconds per call."""
    # Real copies, since CuPy would copy a view again inside every transform.
    x = job.make_valid(peer.copy(job.array(data, job.shape)))
    operands = [peer.copy(it) for it in job.operand_arrays(data)]
    consumes = job.run is irfft and peer.consume

    def inputs(count: int) -> list[Array]:
        return [peer.copy(x) if consumes else x for _ in range(count)]

    actual = peer.download(job.run(peer, *inputs(1), *operands)[job.checked])
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    if not error <= TOLERANCE:
        raise ValueError(f"wrong output, with a relative error of {error:.1e}")

    def sample() -> float:
        fresh = inputs(CALLS)
        peer.synchronize()
        start = time.perf_counter()
        for each in fresh:
            job.run(peer, each, *operands)
        peer.synchronize()
        return (time.perf_counter() - start) / CALLS

    return sample


class Attempt:
    """Reports an exception as a failure of `what`, and lets the run go on."""

    def __init__(self, what: str, failures: list[str]) -> None:
        self.what, self.failures = what, failures

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _at: object) -> bool:
        if not isinstance(error, Exception):
            return False
        print(f"{self.what} FAILED", *traceback.format_exception(error, limit=-2))
        self.failures.append(self.what)
        return True


def race(sides: dict[str, Callable[[], float]]) -> dict[str, Timing]:
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    order = list(sides)
    for _ in range(ROUNDS // 6 + ROUNDS):
        for name in order:
            seconds[name].append(sides[name]())
        order.reverse()
    return {name: Timing.of(samples[-ROUNDS:]) for name, samples in seconds.items()}


def run(jobs: dict[str, Job], results: Results, failures: list[str]) -> list[str]:
    """Adds to `results` and `failures`, and returns the peers' versions."""
    parts = np.random.default_rng().random(2 * ELEMENTS, dtype=np.float32)
    parts -= 0.5
    data = parts.view(np.complex64)
    peers = {}
    for name, load in (("torch", load_torch), ("cupy", load_cupy)):
        with Attempt(name, failures):
            peer = load()
            peers[name] = (peer, peer.upload(data))

    for case, job in jobs.items() if peers else ():
        with Attempt(f"{case} (peers)", failures):
            expected, sides = reference(job, data), {}
            for name, (peer, on_device) in peers.items():
                if job.run is not fir or peer.oaconvolve:
                    with Attempt(f"{case} ({name})", failures):
                        sides[name] = prepare(job, peer, on_device, expected)
            for name, timing in race(sides).items():
                results.setdefault(case, {})[name] = timing
                figures = f"{timing.median_ns / 1e3:12.3f} {timing.spread:7.1%}"
                print(f"{case:20} {name:15} {figures}", flush=True)
    return [peer.version for peer, _ in peers.values()]
