"""The targets, and how the results compare with them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from results import FUSED, PYTHON, Results, fastest

# Two sides that run the same kernels can differ by this much.
NOISE = 1.02
# The most misses that a verdict names.
NAMED = 3
GROUPS: dict[tuple[str, ...], str] = {PYTHON: "Python", FUSED: "fused"}


@dataclass
class Target:
    """A bound on the speed-up over the fastest of `rivals`, or on its reciprocal.

    With no rivals, it bounds the time in milliseconds.
    """

    # Cases, and with a trailing slash whole families.
    scope: str
    rivals: tuple[str, ...]
    # With ">=" the figure is their time over ours, and with "<=" ours over theirs.
    relation: str
    bound: float
    mean: bool = False
    side: str = "cuguard"
    rival_case: str = ""
    title: str = ""

    def cases(self, among: list[str]) -> list[str]:
        scope = self.scope.split()
        return [it for it in among if it in scope or f"{it.split('/')[0]}/" in scope]

    def figures(self, results: Results, cases: list[str]) -> dict[str, float]:
        figures = {}
        for case in cases:
            theirs = fastest(results, self.rival_case or case, *self.rivals)
            speed_up = (theirs if self.rivals else 1e6) / fastest(
                results, case, self.side
            )
            if not math.isnan(speed_up):
                figures[case] = speed_up if self.relation == ">=" else 1 / speed_up
        return figures

    def describe(self) -> str:
        if not self.rivals:
            return f"{self.side} <= {self.bound:g} ms"
        rival = self.rival_case or GROUPS.get(self.rivals, self.rivals[0])
        kind = "mean " * self.mean + ("speed" if self.relation == ">=" else "time")
        return f"{kind} {self.relation} {self.bound:.3g}x {rival}"

    def caveats(self, results: Results, cases: list[str], measured: list[str]) -> str:
        """Says what is missing, since that could only have made the verdict worse."""
        absent = [
            rival
            for rival in self.rivals
            if any(rival not in results[self.rival_case or it] for it in measured)
        ]
        count = f", on {len(measured)} of {len(cases)}" * (len(measured) < len(cases))
        return count + "".join(f", lacking {rival}" for rival in absent)

    def row(self, results: Results, every_case: list[str]) -> list[str]:
        cases = self.cases(every_case)
        figures = self.figures(results, cases)
        row = [self.title or self.scope, self.describe()]
        if not figures:
            return [*row, "not measured", "MISSED"]

        sign = 1 if self.relation == ">=" else -1
        worst, *rest = sorted(figures, key=lambda case: sign * figures[case])
        figure = geometric_mean(figures.values()) if self.mean else figures[worst]
        text = f"{figure:.3f}"
        if len(cases) > 1 and not self.mean:
            misses = [it for it in rest if sign * figures[it] < sign * self.bound]
            text = ", ".join(
                f"{figures[it]:.3f} {it.removeprefix(self.scope)}"
                for it in [worst, *misses][:NAMED]
            )
            text += f", {len(misses) + 1 - NAMED} more" * (len(misses) >= NAMED)
        verdict = "met" if sign * figure >= sign * self.bound else "MISSED"
        return [*row, text, verdict + self.caveats(results, cases, list(figures))]


def fft_targets() -> Iterator[Target]:
    yield Target("filter/", FUSED, ">=", 1.15, mean=True)
    yield Target("filter/", FUSED, ">=", 0.95)
    yield Target("filter/", PYTHON, ">=", 2.1, mean=True)
    yield Target("filter/256 filter/1024", ("copy",), "<=", 1.08)
    yield Target("filter/4096", ("copy",), "<=", 1.3)
    yield Target("rfilter/ filter64/", FUSED, ">=", 1)
    yield Target("fir/", ("cufftdx",), ">=", 1.25, mean=True)
    yield Target("fir/", ("cufftdx",), ">=", 1)
    yield Target("fir/1025", PYTHON, ">=", 5)
    yield Target("forward/", ("raw",), "<=", 1.02)
    yield Target("forward/1009 forward/4093", ("vkfft",), ">=", 1)
    yield Target("forward/256x256x256", ("vkfft",), "<=", NOISE)
    yield Target("inverse/", ("raw",), "<=", 1.05)
    yield Target("irfft/", ("raw",), "<=", 1.05)
    short = "irfft/256 irfft/1000 irfft/1024 irfft/4096"
    yield Target(short, ("copy",), "<=", 1.2, title="irfft/ to 4096")
    yield Target("conv/", ("torch",), ">=", 1.5)
    yield Target("propagate", PYTHON, ">=", 1.8)
    yield Target("axis/", PYTHON, ">=", 1)
    yield Target("distributed/", ("cuguard-ordinary",), "<=", 1.15)

    planned = "filter/ rfilter/ filter64/ fir/ forward/ inverse/ irfft/ conv/"
    for side, bound in (("plan-cold", 1000), ("plan-cached", 20)):
        yield Target(planned, (), "<=", bound, side=side, title="planning")
    for side, bound in (("plan-cold", 1000), ("plan-cached", 100)):
        yield Target("awkward-plan/", (), "<=", bound, side=side)
    every_job = f"{planned} neighbour/ propagate axis/"
    title = f"none slower than Off, with {NOISE - 1:.0%} for noise"
    yield Target(every_job, ("cuguard-off",), "<=", NOISE, title=title)


def small_job_targets() -> Iterator[Target]:
    yield Target("step/", ("raw",), ">=", 2.2, mean=True)
    yield Target("step/", ("raw",), ">=", 1.8)
    yield Target("closure/", ("plain",), "<=", 1.35)
    yield Target("single/", ("cuguard-off",), ">=", 1.8, mean=True)
    yield Target("new-length/", (), "<=", 1)
    yield Target("fir-chunks", ("cuguard-equal",), "<=", 2)
    yield Target("tiny/", ("cuguard-off",), "<=", 1.1)
    groups = {
        "to 64x64": "8x8 32x32 64x64 16x16x16 real-32x32 real-64x64",
        "128x128": "128x128 real-128x128",
    }
    for family, bounds in (
        ("small-forward", (1.15, 1.3)),
        ("small-filter", (1.3, 1.7)),
    ):
        for (title, shapes), bound in zip(groups.items(), bounds, strict=True):
            scope = " ".join(f"{family}/{it}" for it in shapes.split())
            yield Target(scope, ("copy",), "<=", bound, title=f"{family}/ {title}")


def expression_targets() -> Iterator[Target]:
    yield Target("map/", ("copy",), "<=", 1.05)
    yield Target("reduce/", ("torch",), ">=", 1)
    yield Target("phase lucy2d lucy3d", ("torch",), ">=", 1.7)
    yield Target("map-call", ("cuguard-launch",), "<=", 1.1)


def signal_targets() -> Iterator[Target]:
    yield Target("power istft logmel welch", ("cufftdx",), ">=", 1)
    yield Target("power istft logmel welch", PYTHON, ">=", 2.2)
    yield Target("dct/1024", FUSED, ">=", 1)
    yield Target("dct/1024x1024", ("vkfft",), ">=", 1)
    yield Target("resample", PYTHON, ">=", 2.5)
    yield Target("decimate/", ("cuguard",), "<=", 3, rival_case="decimate/48")
    yield Target("gate", ("torch",), ">=", 4)
    yield Target("sosfilt/", ("copy",), "<=", 2.5)
    yield Target("sosfiltfilt", ("copy",), "<=", 5)
    yield Target("cumsum", ("copy",), "<=", 1.6)
    yield Target("envelope/", ("copy",), "<=", 2)
    yield Target("normal", ("copy",), "<=", 1.3)
    yield Target("zoom/", ("cupy",), ">=", 4)


class MemoryTarget(Target):
    """A bound on the memory against one rival's. Each side's note starts with its MiB."""

    def figures(self, results: Results, cases: list[str]) -> dict[str, float]:
        def peak(case: str, side: str) -> float:
            return float(results[case][side].note.split()[0])

        sides = {self.side, *self.rivals}
        measured = [it for it in cases if sides <= results.get(it, {}).keys()]
        return {it: peak(it, self.side) / peak(it, self.rivals[0]) for it in measured}

    def describe(self) -> str:
        return super().describe().replace("time", "memory")


def whole_job_targets() -> Iterator[Target]:
    names = "sense ptycho long_convolution-4096 long_convolution-32768 filter_bank"
    scope = " ".join(f"job/{it}" for it in f"{names} matched flow-256 flow-512".split())
    yield Target(scope, ("torch",), ">=", 3.5, mean=True, title="job/")
    yield Target(scope, ("torch",), ">=", 2, title="job/")
    for name in ("matvec", "beams"):
        yield Target(f"job/einsum-{name}", ("torch",), ">=", 1)
    yield Target("grad/", ("torch",), ">=", 3, mean=True)
    yield Target("grad/", ("torch",), ">=", 1.8)
    yield MemoryTarget("grad/", ("torch",), "<=", 0.5)


def nufft_targets() -> Iterator[Target]:
    scope = "nufft1/ nufft2/"
    yield Target(scope, ("cufinufft",), ">=", 1.5, mean=True)
    yield Target(scope, ("cufinufft",), ">=", 1)
    yield Target(scope, ("cufinufft-sorting",), ">=", 1, side="cuguard-sorting")
    for name, bound in (("tenfold", 10), ("clustered", 2)):
        side, title = f"cuguard-{name}", f"{scope}, {name}"
        yield Target(scope, ("cuguard",), "<=", bound, side=side, title=title)
    yield MemoryTarget(scope, ("cufinufft",), "<=", 1)


def other_targets() -> Iterator[Target]:
    for case in ("launch", "fft-call"):
        yield Target(case, ("raw",), "<=", 1.05)
        yield Target(case, ("cudarc",), "<=", 0.85)
    yield Target("launch-8-threads", ("raw",), "<=", 1.1)
    yield Target("alloc", ("cudarc",), "<=", 1)
    for case in ("upload", "download"):
        yield Target(case, ("raw",), ">=", 2)
    yield Target("kernel/", ("copy",), ">=", 0.9)
    yield Target("pipeline", ("raw",), "<=", 1.1)
    yield Target("graph", ("raw",), "<=", 1.05)
    yield Target("graph", ("cuguard",), ">=", 2, rival_case="graph-stream")
    yield Target("crowded", ("cuguard-tenth",), "<=", 1.1)
    yield Target("small-upload", ("raw",), "<=", 1.1)
    yield Target("service", ("spin",), "<=", NOISE)
    yield Target(
        "service",
        ("cuguard",),
        "<=",
        1.05,
        side="cuguard-pooled",
        title="service, pooled",
    )
    yield Target(
        "service",
        ("cuguard",),
        ">=",
        4,
        side="cuguard-batched",
        title="service, batched",
    )
    yield Target("service-cpu", ("spin",), "<=", 0.1)
    yield Target("compile-cache", ("raw",), ">=", 20)
    yield Target("growth/", ("cuguard-few",), "<=", 1.5)
    yield Target("compile-cache-write", ("cuguard-few",), "<=", 1.5)


def verdicts(
    results: Results, selected: list[str], every_case: list[str]
) -> list[list[str]]:
    targets = [*other_targets(), *fft_targets(), *expression_targets()]
    targets += [*signal_targets(), *small_job_targets(), *whole_job_targets()]
    targets += nufft_targets()
    return [it.row(results, every_case) for it in targets if it.cases(selected)]
