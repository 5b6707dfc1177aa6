#!/usr/bin/env python3
"""Passes tensors from PyTorch through the dlpack_fft example to CuPy, with no copy.

Usage: pytorch_interop.py BUNDLE
"""

import ctypes
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_bool, c_char_p, c_int, c_uint64, c_void_p, py_object
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import torch

SHAPE = (96, 250)
DELAY_CYCLES = 1_000_000_000  # About half a second.
LIMIT = 1e-6


@dataclass(frozen=True)
class Protocol:
    versioned: bool
    # A capsule only points to its name, so these have to outlive it.
    name: bytes
    used_name: bytes
    deleter_offset: int


PROTOCOLS = [
    Protocol(True, b"dltensor_versioned", b"used_dltensor_versioned", 16),
    Protocol(False, b"dltensor", b"used_dltensor", 56),
]

# Python's own functions need the GIL. CFUNCTYPE and CDLL release it, for deleters that take it.
new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
open_capsule = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
rename_capsule = ctypes.PYFUNCTYPE(c_int, py_object, c_char_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)
Deleter = ctypes.CFUNCTYPE(None, c_void_p)
# Kept for good: after a failed check, a deleter may still be called.
CALLBACKS: list[object] = []

SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "forward": (c_void_p, [c_void_p, c_bool, c_void_p]),
    "address": (c_uint64, [c_void_p]),
    "export": (c_void_p, [c_void_p, c_bool, c_void_p]),
    "synchronize": (c_bool, [c_void_p]),
}


class CheckError(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise CheckError(complaint)


def current_context() -> int | None:
    context = c_void_p()
    status = ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
    require(status == 0, f"cuCtxGetCurrent returned {status}")
    return context.value


@dataclass
class Example:
    """Calls the library, and checks that each call leaves its thread's context alone."""

    library: ctypes.CDLL
    on_new_thread: bool

    def __call__(self, name: str, *args: object) -> int:
        function = getattr(self.library, f"dlpack_fft_{name}")
        function.restype, function.argtypes = SIGNATURES[name]

        def call() -> int:
            before = current_context()
            result = function(*args)
            require(current_context() == before, f"{name} changed the current context")
            require(result, f"{name} failed")
            return int(result)

        if not self.on_new_thread:
            return call()
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(call).result()


@dataclass
class Spectrum:
    """A result of the library, for `from_dlpack` to consume once."""

    example: Example
    handle: int
    protocol: Protocol

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0  # CUDA, device 0.

    def __dlpack__(self, *, stream: int | None = None, **_: object) -> object:
        managed = self.example("export", self.handle, self.protocol.versioned, stream)
        # The consumer calls the deleter, so the capsule needs no destructor.
        return new_capsule(managed, self.protocol.name, None)


def take(tensor: Any, stream: int, protocol: Protocol, deletions: list[int]) -> int:
    """The tensor as a managed struct of ours, whose deleter notes each call in `deletions`."""
    capsule = tensor.__dlpack__(
        stream=stream, max_version=(1, 0) if protocol.versioned else None
    )
    managed: int = open_capsule(capsule, protocol.name)
    # Under its old name the capsule would delete the tensor too.
    rename_capsule(capsule, protocol.used_name)
    slot = c_void_p.from_address(managed + protocol.deleter_offset)
    original = Deleter(slot.value or 0)

    def delete(address: int) -> None:
        deletions.append(address)
        original(address)

    callback = Deleter(delete)
    CALLBACKS.append(callback)
    slot.value = ctypes.cast(callback, c_void_p).value
    return managed


def relative_error(got: Any, expected: Any) -> float:
    return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


def check(
    example: Example, protocol: Protocol, producer: Any, consumer: Any, warm: bool
) -> float:
    """One round trip. A `warm` one has nothing to plan or load, so it must not block."""
    context = current_context()
    deletions: list[int] = []
    with torch.cuda.stream(producer):
        source = torch.randn(SHAPE, dtype=torch.complex64, device="cuda")
        signal = torch.zeros_like(source)
        producer.synchronize()
        # Whoever fails to wait for this stream reads zeros, or an earlier round's result.
        torch.cuda._sleep(DELAY_CYCLES)
        signal.copy_(source)
        managed = take(signal, producer.cuda_stream, protocol, deletions)
        del signal

        handle = example("forward", managed, protocol.versioned, producer.cuda_stream)
        address = example("address", handle)
        with consumer:
            spectrum = cupy.from_dlpack(Spectrum(example, handle, protocol))
            if warm:
                require(not producer.query(), "the exchange waited for the device")
                require(not deletions, "the input was deleted before its last use")
            got = spectrum.get(stream=consumer)
            consumer.synchronize()
        require(spectrum.data.ptr == address, "CuPy has a copy of the result")
        require(
            got.shape == SHAPE and got.dtype == np.complex64,
            f"CuPy has {got.shape} {got.dtype}",
        )
        del spectrum
        example("synchronize", producer.cuda_stream)
        require(
            deletions == [managed], f"the input's deleter ran {len(deletions)} times"
        )

        require(current_context() == context, "PyTorch's context is no longer current")
        expected = torch.fft.fftn(source).cpu().numpy()
        reference = np.fft.fftn(source.cpu().numpy().astype(np.complex128))
    require(
        relative_error(expected, reference) <= LIMIT, "PyTorch's later work is wrong"
    )
    error = relative_error(got, expected)
    require(error <= LIMIT, f"the result differs from torch.fft by {error:.2e}")
    return error


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    library = ctypes.CDLL(str(Path(sys.argv[1], "examples/libdlpack_fft.so").resolve()))
    torch.manual_seed(1)
    producer, consumer = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
    rounds = [(False, PROTOCOLS[0]), *itertools.product([False, True], PROTOCOLS)]
    failed = False
    for index, (on_new_thread, protocol) in enumerate(rounds):
        where = (
            "new thread" if on_new_thread else "main thread" if index else "first call"
        )
        title = f"{protocol.name.decode()}, {where}"
        try:
            error = check(
                Example(library, on_new_thread),
                protocol,
                producer,
                consumer,
                warm=index > 0,
            )
            print(
                f"ok {title}: {error:.2e} from torch.fft, no copy, input deleted once"
            )
        except CheckError as failure:
            failed = True
            print(f"FAILED {title}: {failure}")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
