"""What was measured."""

import math
from dataclasses import dataclass
from pathlib import Path

PYTHON = ("torch", "cupy")
FUSED = ("vkfft", "cufftdx")


@dataclass
class Timing:
    median_ns: float
    # The interquartile range over the median.
    spread: float
    note: str = ""

    @classmethod
    def of(cls, seconds: list[float]) -> "Timing":
        low, median, high = (sorted(seconds)[len(seconds) * n // 4] for n in (1, 2, 3))
        return cls(median * 1e9, (high - low) / median)


# By case, then by side.
Results = dict[str, dict[str, Timing]]


def fastest(results: Results, case: str, *sides: str) -> float:
    """The least median among `sides`, or NaN if none was measured."""
    measured = results.get(case, {})
    medians = [measured[side].median_ns for side in sides if side in measured]
    return min(medians, default=math.nan)


def write_tsv(path: Path, results: Results) -> None:
    lines = ["case\tside\tmedian_ns\n"]
    for case, sides in results.items():
        lines += [f"{case}\t{side}\t{it.median_ns:.0f}\n" for side, it in sides.items()]
    path.write_text("".join(lines))


def read_tsv(path: Path) -> Results:
    results: Results = {}
    for line in path.read_text().splitlines()[1:]:
        case, side, median = line.split("\t")
        results.setdefault(case, {})[side] = Timing(float(median), 0)
    return results
