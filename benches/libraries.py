"""PyTorch and CuPy behind one interface, so that each job is written once."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

Array = Any


@dataclass
class Library:
    """With SciPy, they share their FFTs' first parameters: input, lengths, axes, norm."""

    fft: Any
    # The keywords that let a transform overwrite its input.
    consume: dict[str, bool]


@dataclass
class Peer(Library):
    # `torch` or `cupy`.
    module: Any
    version: str
    upload: Callable[[Array], Array]
    download: Callable[[Array], Array]
    copy: Callable[[Array], Array]
    to_complex128: Callable[[Array], Array]
    # Takes a signal, and the number of zeros before it and after it.
    pad: Callable[[Array, tuple[int, int]], Array]
    # Takes a signal, a frame's length and the hop, and returns a view.
    frames: Callable[[Array, int, int], Array]
    synchronize: Callable[[], None]
    # The ways to get the phases of one spectrum less those of another, as complex numbers.
    cross_powers: dict[str, Callable[[Array, Array], Array]]


def load_torch() -> Peer:
    torch = import_module("torch")

    # The compiler takes no complex numbers.
    def of_parts(a: Array, b: Array) -> Array:
        re = a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1]
        im = a[..., 1] * b[..., 0] - a[..., 0] * b[..., 1]
        size = torch.hypot(re, im) + 1e-12
        return torch.stack((re / size, im / size), -1)

    compiled, parts = torch.compile(of_parts), torch.view_as_real
    return Peer(
        fft=torch.fft,
        consume={},
        module=torch,
        version=f"PyTorch {torch.__version__}",
        upload=lambda array: torch.from_numpy(array).cuda(),
        download=lambda array: array.cpu().numpy(),
        copy=torch.clone,
        to_complex128=lambda array: array.to(torch.complex128),
        pad=torch.nn.functional.pad,
        frames=lambda x, length, hop: x.unfold(0, length, hop),
        synchronize=torch.cuda.current_stream().synchronize,
        cross_powers={
            "eager": lambda a, b: (a * b.conj()).sgn_(),
            "compiled": lambda a, b: torch.view_as_complex(
                compiled(parts(a), parts(b))
            ),
        },
    )


def load_cupy() -> Peer:
    cupy = import_module("cupy")

    def frames(x: Array, length: int, hop: int) -> Array:
        shape = ((len(x) - length) // hop + 1, length)
        strides = (hop * x.itemsize, x.itemsize)
        return cupy.lib.stride_tricks.as_strided(x, shape, strides)

    def cross_power(a: Array, b: Array) -> Array:
        product = a * cupy.conj(b)
        return product / (cupy.abs(product) + 1e-12)

    return Peer(
        fft=import_module("cupyx.scipy.fft"),
        consume={"overwrite_x": True},
        module=cupy,
        version=f"CuPy {cupy.__version__}",
        upload=cupy.asarray,
        download=cupy.asnumpy,
        copy=lambda array: array.copy(),
        to_complex128=lambda array: array.astype(cupy.complex128),
        pad=cupy.pad,
        frames=frames,
        synchronize=cupy.cuda.get_current_stream().synchronize,
        cross_powers={"fused": cupy.fuse(cross_power)},
    )


LOADERS = {"torch": load_torch, "cupy": load_cupy}


def preload() -> None:
    for name in ("torch", "cupyx.scipy.fft", "scipy.signal"):
        # Whoever needs the module meets the same error again, and reports it.
        with contextlib.suppress(Exception):
            import_module(name)
