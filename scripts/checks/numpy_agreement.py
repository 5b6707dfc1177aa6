#!/usr/bin/env python3
"""Compares seeded transforms, products, expressions and signal jobs with their references.

Usage: numpy_agreement.py BUNDLE
"""

import itertools
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chain_cases
import edge_cases
import numpy as np
import signal_cases
from numpy.typing import NDArray
from scipy import signal

Array = NDArray[Any]
Shape = tuple[int, ...]

LIMITS = {"f32": 1e-6, "f64": 5e-15}
# A filter or convolution rounds in up to three transforms, and a shift not at all.
ALLOWANCES = {
    "transform": 1,
    "shift": 0,
    "filter": 3,
    "convolution": 3,
    "map": 1,
    "reduce": 1,
    "edges": 1,
    # A power's error grows with its logarithm.
    "powers": 80,
    "signal": 3,
    "chain": 3,
}
# torchaudio makes its bands in f32, and Whisper's extractor its whole spectrogram.
IN_F32 = {"mel": 2e-5, "whisper": 2e-5}
# SciPy's own rounding grows with a filter's sharpness, and with a chirp's angles.
LEAST_LIMITS = {"chain": 1e-11}
TYPES = list(itertools.product(["real", "complex"], LIMITS))
LENGTHS = [1, 2, 3, 7, 8, 12, 15, 32, 45, 131]
# Signal and kernel: small, even, batched, the kernel the larger, and long enough to be tiled.
CONVOLUTIONS: list[tuple[Shape, Shape]] = [
    ((131,), (7,)),
    ((3, 4093), (64,)),
    ((20,), (75,)),
    ((300_007,), (257,)),
    ((45, 32), (4, 7)),
    ((2, 700, 90), (9, 1)),
    ((600, 650), (5, 6)),
    ((12, 15, 21), (3, 4, 5)),
    ((2, 300, 9, 14), (4, 3, 2)),
]

# The closures of examples/transform_files/expressions.rs.
MAPS: dict[str, dict[str, Callable[[Array, Array], Any]]] = {
    "real": {
        "arithmetic": lambda a, b: (a * b - a) / (abs(b) + abs(a)),
        "select": lambda a, b: np.where(
            a > b, np.minimum(a, -b), np.clip(a, -abs(b), abs(b))
        ),
        "powers": lambda a, b: np.exp(a) + abs(a) ** abs(b) + np.log(np.sqrt(abs(b))),
        "angles": lambda a, b: (
            np.sin(a) * np.cos(b) + np.arctan2(a, b) + np.tan(np.tanh(a))
        ),
        "integers": lambda a, b: (
            (a.astype("i2") * 20_000 + np.floor(b).astype("i2"))
            + np.indices(a.shape, float)[0]
        ),
    },
    "complex": {
        "arithmetic": lambda a, b: a * b.conj() - a / b,
        "powers": lambda a, b: np.exp(a) + np.sqrt(b) * np.log(a),
        "angles": lambda a, b: abs(a) * np.exp(1j * np.angle(b)),
    },
}


@dataclass(frozen=True)
class Case:
    family: str
    operation: str
    kind: str
    precision: str
    shape: Shape
    along: Shape
    """The axes, or the kernel's shape."""
    option: str = "-"
    """The scaling, the mode, or the map."""

    def __str__(self) -> str:
        shape, along = (
            ",".join(map(str, numbers)) for numbers in (self.shape, self.along)
        )
        return f"{self.operation} {self.kind} {self.precision} {shape} {along} {self.option}"

    def dtype(self, values: Array) -> np.dtype[Any]:
        """The type in which the example reads or writes these values."""
        if values.dtype.kind == "i":
            return values.dtype
        return np.result_type(
            f"float{self.precision[1:]}", 1j if np.iscomplexobj(values) else 1.0
        )


def cases() -> Iterator[Case]:
    choose = random.Random(1)

    def layout(length: int) -> tuple[Shape, Shape]:
        """A shape, and axes in any order of which one has this length."""
        while True:
            shape = choose.choices(LENGTHS, k=choose.randint(1, 5))
            axes = choose.sample(range(len(shape)), choose.randint(1, len(shape)))
            shape[choose.choice(axes)] = length
            if math.prod(shape) <= 200_000:
                return tuple(shape), tuple(axes)

    for kind, precision in TYPES:
        operations = ["forward", "inverse", "forward_in_place", "inverse_in_place"]
        operations += ["inverse_preserving"] if kind == "real" else []
        for operation in operations:
            norms = choose.sample(["backward", "forward", "ortho", "none"] * 2, 8)
            for length, norm in zip(
                [1, 2, 9, 30, 64, 131, 1024, 4093], norms, strict=True
            ):
                yield Case(
                    "transform", operation, kind, precision, *layout(length), norm
                )
        for operation, length in itertools.product(
            ["fftshift", "ifftshift"], [2, 9, 131]
        ):
            yield Case("shift", operation, kind, precision, *layout(length))
        for operation, length in itertools.product(
            ["filter", "filter_in_place"], [9, 64, 131]
        ):
            yield Case("filter", operation, kind, precision, *layout(length))

    # Four types over six cases a shape: each shape meets every type, and not always in one mode.
    types = itertools.cycle(TYPES)
    for (shape, kernel), operation, mode in itertools.product(
        CONVOLUTIONS, ["convolve", "correlate"], ["full", "same", "valid"]
    ):
        yield Case("convolution", operation, *next(types), shape, kernel, mode)

    for (kind, precision), length in itertools.product(TYPES, [3, 131, 50_000]):
        for name in MAPS[kind]:
            yield Case("map", "map", kind, precision, *layout(length), name)
        extremes = ["min", "max", "argmin", "argmax"] * (kind == "real")
        for operation in ["sum", "mean", *extremes]:
            yield Case("reduce", operation, kind, precision, *layout(length))
    for name, length in itertools.product(["bytes", "flags"], [3, 131, 50_000]):
        yield Case("reduce", "sum", "real", "f32", *layout(length), name)


def expression_answer(case: Case, a: Array, b: Array) -> Any:
    if case.family == "map":
        return MAPS[case.kind][case.option](a, b)
    if case.option in ("bytes", "flags"):
        return (a.astype("i1") if case.option == "bytes" else a > b).sum(case.along)
    if case.operation in ("sum", "mean", "min", "max"):
        return getattr(a * b, case.operation)(case.along)
    # An index counts through the reduced axes in their order.
    last = range(-len(case.along), 0)
    moved = np.moveaxis(a * b, sorted(case.along), last)
    return getattr(moved.reshape(b.size, -1), case.operation)(1)


def prepare(case: Case, rng: np.random.Generator, folder: Path) -> Array:
    """Writes the case's files and returns the answer for them."""
    real, axes = case.kind == "real", case.along
    lengths = (
        [] if case.family == "convolution" else [case.shape[axis] for axis in axes]
    )
    forward: Any = np.fft.rfftn if real else np.fft.fftn
    inverse: Any = np.fft.irfftn if real else np.fft.ifftn

    def noise(shape: Shape, real: bool = real) -> Array:
        values = rng.standard_normal(shape)
        return values if real else values + 1j * rng.standard_normal(shape)

    def write(name: str, values: Array) -> Array:
        """Returns the values as rounded, so that only the computation's error counts."""
        rounded = values.astype(case.dtype(values))
        rounded.tofile(folder / name)
        return rounded.astype(values.dtype)

    # A sum near 0 would have no relative accuracy.
    data = noise(case.shape) + (case.family == "reduce")
    if case.operation.startswith("inverse"):
        data = forward(data, axes=axes)
        if case.operation == "inverse_preserving":
            data = noise(data.shape, real=False)
    data = write("input", data)

    if case.family == "shift":
        answer = getattr(np.fft, case.operation)(data, axes)
    elif case.family in ("map", "reduce"):
        shape = tuple(1 if axis in axes else n for axis, n in enumerate(case.shape))
        answer = expression_answer(case, data, write("operand", noise(shape)))
    elif case.family == "filter":
        taps = noise(
            tuple(n if axis in axes else 1 for axis, n in enumerate(case.shape))
        )
        response = write("operand", forward(taps, axes=axes))
        answer = inverse(forward(data, axes=axes) * response, lengths, axes)
    elif case.family == "convolution":
        kernel = write(
            "operand", noise((1,) * (data.ndim - len(case.along)) + case.along)
        )
        answer = getattr(signal, case.operation)(data, kernel, case.option)
    elif case.operation.startswith("forward"):
        answer = forward(data, lengths, axes, case.option.replace("none", "backward"))
    else:
        answer = inverse(data, lengths, axes, case.option.replace("none", "forward"))
    return np.asarray(answer)


def prepared(bundle: Path, folder: Path) -> Iterator[tuple[Case, Array]]:
    """Writes each case's files in turn, and gives its answer."""
    for seed, case in enumerate(cases()):
        yield case, prepare(case, np.random.default_rng(seed), folder)
    for precision, name in itertools.product(LIMITS, edge_cases.FUNCTIONS):
        a, b, answer = edge_cases.make(name, precision)
        a.tofile(folder / "input")
        b.tofile(folder / "operand")
        family = "powers" if name == "power" else "edges"
        yield Case(family, "map", "complex", precision, (a.size, 1), (1,), name), answer
    for kind, precision, job in signal_cases.jobs(bundle):
        family = job.operation if job.operation in IN_F32 else "signal"
        described = (job.shape, tuple(job.numbers), "+".join(job.options))
        case = Case(family, f"signal-{job.operation}", kind, precision, *described)
        for name, values in [("input", job.input), ("operand", job.operand)]:
            values.astype(case.dtype(values)).tofile(folder / name)
        yield case, job.expected
    for kind, precision, x, axis, step in chain_cases.steps():
        name, numbers, option, operand, answer = step
        along = (axis, *numbers)
        case = Case("chain", f"chain-{name}", kind, precision, x.shape, along, option)
        x.astype(case.dtype(x)).tofile(folder / "input")
        np.asarray(operand, float).tofile(folder / "operand")
        yield case, answer


def limit_of(family: str, precision: str) -> float:
    own = IN_F32.get(family) or LIMITS[precision] * ALLOWANCES[family]
    return max(own, LEAST_LIMITS.get(family, 0))


def error_of(case: Case, got: Array, expected: Array) -> float:
    if case.family in ("edges", "powers"):
        return edge_cases.worst_error(case.option, got, expected)
    return float(np.linalg.norm(got - expected) / (np.linalg.norm(expected) or 1))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    program = Path(sys.argv[1], "examples/transform_files").resolve()
    errors: dict[tuple[str, str], list[float]] = {}
    count, failures = 0, 0
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [program, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as child,
    ):
        assert child.stdin and child.stdout
        for case, answer in prepared(Path(sys.argv[1]), Path(folder)):
            count, expected = count + 1, answer.ravel()
            print(case, file=child.stdin, flush=True)
            outcome = child.stdout.readline().strip()
            if not outcome:
                sys.exit(f"FAILED {case}: the example ended with status {child.wait()}")
            if outcome == "ok":
                got = np.fromfile(Path(folder, "output"), case.dtype(expected))
                if got.size != expected.size:
                    outcome = f"{got.size} elements in place of {expected.size}"
                else:
                    error = error_of(case, got, expected)
                    errors.setdefault((case.family, case.precision), []).append(error)
                    if not error <= limit_of(case.family, case.precision):
                        outcome = f"relative error {error:.2e}"
            if outcome != "ok":
                failures += 1
                print(f"FAILED {case}: {outcome}", flush=True)

    for (family, precision), found in sorted(errors.items()):
        limit = limit_of(family, precision)
        print(
            f"{family:11} {precision} {len(found):3} cases, worst {np.max(found):.2e}, limit {limit:.1e}"
        )
    print(f"{count - failures} of {count} cases agree with their references")
    sys.exit(1 if failures or child.returncode else 0)


if __name__ == "__main__":
    main()
