#!/usr/bin/env python3
"""Compares the values and gradients of jobs with those of PyTorch's autograd.

Usage: autograd.py BUNDLE [PREFIX...]

PyTorch works in f64, on inputs that f32 holds exactly. It must have a GPU if
CUGUARD_REQUIRE_GPU is set. Given prefixes, only cases with such names run.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gradient_cases import Case, cases
from numpy.typing import NDArray

Array = NDArray[Any]

LIMITS = {"f32": 2e-5, "f64": 1e-12}
WORKERS = min(8, os.cpu_count() or 1)
ON_GPU = "CUGUARD_REQUIRE_GPU" in os.environ or torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"


def noise(random: Any, shape: tuple[int, ...], kind: str, has_ties: bool) -> Array:
    size = (2, *shape)
    parts = random.integers(-2, 3, size) if has_ties else random.normal(size=size)
    re, im = parts.astype("f4").astype("f8")
    return np.asarray(re + 1j * im if kind == "complex" else re)


def reference(case: Case) -> tuple[list[Array], list[Array]]:
    """The two arguments and the seed, then the value and the two gradients."""
    random = np.random.default_rng(1)
    x, w = (noise(random, shape, case.kind, case.has_ties) for shape in case.shapes)
    if case.signal:
        # cuFFT's real inverse is defined only for the spectrum of a real signal.
        spectrum = np.fft.rfftn(random.normal(size=case.signal), axes=case.signal_axes)
        x = (np.round(spectrum * 1024) / 1024).astype("c16")
    arguments = [torch.tensor(it, device=DEVICE, requires_grad=True) for it in (x, w)]
    value = case.function(*arguments)
    seed = noise(random, tuple(value.shape), "complex", has_ties=False)
    own_seed = torch.tensor(seed if value.is_complex() else seed.real, device=DEVICE)
    gradients = torch.autograd.grad(value, arguments, own_seed)
    value_array, *gradient_arrays = (it.numpy(force=True) for it in (value, *gradients))
    return [x, w, seed], [value_array.astype("c16"), *gradient_arrays]


def in_precision(values: Array, precision: str) -> Array:
    real = np.dtype(f"float{precision[1:]}")
    return values.astype(np.result_type(real, 1j if np.iscomplexobj(values) else 1.0))


def relative_error(actual: Array, expected: Array) -> float:
    """Infinities and NaNs must be the same ones, in the same places."""
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    wrong = np.linalg.norm(actual[finite] - expected[finite])
    return float(np.nan_to_num(wrong / np.linalg.norm(expected[finite]), nan=np.inf))


def errors(output: bytes, expected: list[Array], precision: str) -> Iterator[float]:
    stored = [in_precision(values, precision) for values in expected]
    if len(output) != sum(it.nbytes for it in stored):
        yield np.inf
        return
    for values, like in zip(expected, stored, strict=True):
        actual = np.frombuffer(output, like.dtype, like.size).reshape(like.shape)
        output = output[like.nbytes :]
        yield relative_error(actual, values)


def check(program: Path, share: list[Case]) -> list[tuple[str, float]]:
    """The precision and the largest error of each run. It prints the failures."""
    results = []
    with (
        tempfile.TemporaryDirectory() as name,
        subprocess.Popen(
            [program, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as child,
    ):
        assert child.stdin and child.stdout
        folder = Path(name)
        for case in share:
            given, expected = reference(case)
            shapes = " ".join(",".join(map(str, shape)) for shape in case.shapes)
            for precision, limit in LIMITS.items():
                for file, values in zip(
                    ["input", "operand", "seed"], given, strict=True
                ):
                    in_precision(values, precision).tofile(folder / file)
                line = f"gradient {case.kind} {precision} {shapes} {case.name}"
                print(line, file=child.stdin, flush=True)
                answer = child.stdout.readline().strip() or "the program has ended"
                found = [np.inf]
                if answer == "ok":
                    output = (folder / "output").read_bytes()
                    found = list(errors(output, expected, precision))
                    answer = "errors of " + ", ".join(f"{it:.1e}" for it in found)
                if max(found) > limit:
                    print(f"FAILED {line}: {answer}")
                results.append((precision, max(found)))
    return results


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    program = Path(sys.argv[1], "examples", "transform_files")
    prefixes = tuple(sys.argv[2:]) or ("",)
    chosen = [case for case in cases() if case.name.startswith(prefixes)]
    if not chosen:
        sys.exit(f"no case starts with any of {prefixes}")
    where = torch.cuda.get_device_name() if ON_GPU else "the CPU"
    print(f"PyTorch {torch.__version__} on {where}")
    shares = [chosen[first::WORKERS] for first in range(min(WORKERS, len(chosen)))]
    with ThreadPoolExecutor(WORKERS) as pool:
        results = [
            it for some in pool.map(partial(check, program), shares) for it in some
        ]
    failures = sum(error > LIMITS[precision] for precision, error in results)
    for precision, limit in LIMITS.items():
        own = [error for name, error in results if name == precision]
        print(f"{precision}: {len(own)} cases, worst {max(own):.1e}, limit {limit:.0e}")
    if failures:
        sys.exit(f"{failures} of {len(results)} cases disagree with autograd")
    print(f"all {len(results)} cases agree with autograd")


if __name__ == "__main__":
    main()
