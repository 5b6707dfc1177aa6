#!/usr/bin/env python3
"""Compares two examples with scikit-image, on its own sample images.

Usage: scikit_image.py BUNDLE
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from imageio.v3 import imread, imwrite
from numpy.typing import NDArray
from scipy import signal
from skimage import data, registration, restoration

Array = NDArray[Any]
WHITE, STEPS = 65535, 20
# The result is rounded to 16 bits, after 20 steps in f32.
LIMIT = 1e-4


class Examples:
    def __init__(self, bundle: Path, folder: Path) -> None:
        self.bundle, self.folder = bundle, folder

    def run(self, name: str, images: list[Array], *more: str) -> str:
        paths = [self.folder / f"{index}.png" for index in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            imwrite(path, image)
        command = [str(self.bundle / "examples" / name), *map(str, paths), *more]
        return subprocess.check_output(command, text=True).strip()


def shifts(examples: Examples) -> Iterator[tuple[str, bool]]:
    for name, down, right in [("camera", 22, -13), ("coins", -9, 30), ("moon", 0, 17)]:
        image = getattr(data, name)()
        # Two crops, so that what leaves one side does not come back at the other.
        first = image[40:-40, 40:-40]
        second = image[40 + down : down - 40, 40 + right : right - 40]
        shift = registration.phase_cross_correlation(first, second)[0].astype(int)
        ours = examples.run("phase_correlation", [first, second])
        yield (
            f"{name}: {ours}; scikit-image has {shift}",
            ours == f"shift: {shift[0]} rows, {shift[1]} columns",
        )


def deconvolutions(examples: Examples) -> Iterator[tuple[str, bool]]:
    rng = np.random.default_rng(1)
    for name, shape in [("camera", (5, 5)), ("coins", (4, 9)), ("text", (11, 6))]:
        weights = rng.integers(20, 256, shape, np.uint8)
        blur = weights / weights.sum()
        blurred = signal.convolve(getattr(data, name)() / 255, blur, "same")
        levels = np.round(blurred * WHITE).astype(np.uint16)
        output = examples.folder / f"{name}.png"
        examples.run("richardson_lucy", [levels, weights], str(output), str(STEPS))
        expected = restoration.richardson_lucy(levels / WHITE, blur, STEPS)
        error = np.abs(imread(output) / WHITE - expected).max()
        yield f"{name}: deconvolved to within {error:.1e}", bool(error <= LIMIT)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        examples = Examples(Path(sys.argv[1]).resolve(), Path(folder))
        results = [*shifts(examples), *deconvolutions(examples)]
    for report, agrees in results:
        print(report if agrees else f"FAILED {report}")
    sys.exit(0 if all(agrees for _, agrees in results) else 1)


if __name__ == "__main__":
    main()
