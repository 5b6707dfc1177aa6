"""The final tables: what was measured, and how it compares with the targets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

SHAPES = [
    "256",
    "1000",
    "1024",
    "4096",
    "16384",
    "65536",
    "1048576",
    "1024x1024",
    "256x256x256",
]
PEERS = ("cupy", "torch")
RIVALS = ("raw", "cudarc", "copy", "cuguard-tenth")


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


@dataclass
class Target:
    """A bound on the speed-up over the fastest of `rivals`, or on its reciprocal."""

    cases: list[str]
    rivals: tuple[str, ...]
    # With ">=" the figure is their time over ours, and with "<=" ours over theirs.
    relation: str
    bound: float
    mean: bool = False
    side: str = "cuguard"
    rival_case: str = ""

    def figures(self, results: Results) -> dict[str, float]:
        figures = {}
        for case in self.cases:
            theirs = fastest(results, self.rival_case or case, *self.rivals)
            speed_up = theirs / fastest(results, case, self.side)
            if not math.isnan(speed_up):
                figures[case] = speed_up if self.relation == ">=" else 1 / speed_up
        return figures

    def row(self, results: Results) -> list[str]:
        several, figures = len(self.cases) > 1, self.figures(results)
        name = self.cases[0]
        if several:
            name = f"{name.split('/')[0]}, {'geomean' if self.mean else 'worst'}"
        if self.side != "cuguard":
            name += ", default"
        kind = "speed" if self.relation == ">=" else "time"
        rival = self.rival_case or ("peers" if self.rivals == PEERS else self.rivals[0])
        row = [name, f"{kind} {self.relation} {self.bound:g}x {rival}"]
        if not figures:
            return [*row, "not measured", "MISSED"]

        sign = 1 if self.relation == ">=" else -1
        worst = min(figures, key=lambda case: sign * figures[case])
        figure = geometric_mean(figures.values()) if self.mean else figures[worst]
        text = f"{figure:.3f}"
        if several and not self.mean:
            text += f" at {worst.split('/')[1]}"
        verdict = "met" if sign * figure >= sign * self.bound else "MISSED"
        if len(figures) < len(self.cases):
            verdict += f" (on {len(figures)} of {len(self.cases)} cases)"
        return [*row, text, verdict]


def targets() -> Iterator[Target]:
    def family(name: str) -> list[str]:
        return [f"{name}/{shape}" for shape in SHAPES]

    for case in ("launch", "fft-call"):
        yield Target([case], ("raw",), "<=", 1.05)
        yield Target([case], ("cudarc",), "<=", 0.85)
    yield Target(["launch-8-threads"], ("raw",), "<=", 1.1)
    yield Target(["alloc"], ("cudarc",), "<=", 1)
    yield Target(family("forward"), ("raw",), "<=", 1.02)
    for cases, rivals, mean, least in [
        (family("inverse"), PEERS, 1.4, 0.98),
        (family("irfft"), PEERS, 1.5, 1),
        (family("filter"), PEERS, 1.4, 1.1),
        (["propagate"], PEERS, None, 1.8),
        (["axis/0", "axis/1"], PEERS, None, 1),
        (["fir"], ("cupy",), None, 3),
    ]:
        if mean:
            yield Target(cases, rivals, ">=", mean, mean=True)
        yield Target(cases, rivals, ">=", least)
        yield Target(cases, rivals, ">=", 0.98, side="cuguard-default")
    for case in ("upload", "download"):
        yield Target([case], ("raw",), ">=", 2)
    for kernel in ("scale", "multiply", "shift", "box"):
        yield Target([f"kernel/{kernel}"], ("copy",), ">=", 0.9)
    yield Target(["pipeline"], ("raw",), "<=", 1.1)
    yield Target(["graph"], ("raw",), "<=", 1.05)
    yield Target(["graph"], ("cuguard",), ">=", 2, rival_case="graph-stream")
    yield Target(["crowded"], ("cuguard-tenth",), "<=", 1.1)
    yield Target(["compile-cache"], ("raw",), ">=", 20)


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = "|---" * len(header) + "|"
    first, *rest = (f"| {' | '.join(row)} |" for row in [header, *rows])
    return "\n".join([first, rule, *rest]) if rows else ""


def times(sides: dict[str, Timing], columns: tuple[str, ...], unit: float) -> list[str]:
    def cell(timing: Timing) -> str:
        value = timing.median_ns / unit
        return f"{value:.{3 if value < 10 else 1}f} ({timing.spread:.0%})"

    return [cell(sides[side]) if side in sides else "" for side in columns]


def speed_up(results: Results, case: str, side: str, *rivals: str) -> str:
    ratio = fastest(results, case, *rivals) / fastest(results, case, side)
    return "" if math.isnan(ratio) else f"{ratio:.2f}"


def render(results: Results, prefixes: tuple[str, ...]) -> str:
    ours = ("cuguard", "cuguard-default")
    jobs, forwards, others = [], [], []
    for case, sides in results.items():
        notes = "; ".join(sides[it].note for it in ours if it in sides)
        if case.startswith("forward"):
            row = times(sides, ("cuguard", "raw", *PEERS, "copy"), 1e6)
            ratios = [speed_up(results, case, ours[0], *it) for it in (["raw"], PEERS)]
            forwards.append([case, *row, *ratios, notes])
        elif sides.keys() & {ours[1], *PEERS}:
            ratios = [speed_up(results, case, side, *PEERS) for side in ours]
            jobs.append([case, *times(sides, (*ours, *PEERS), 1e6), *ratios, notes])
        else:
            ratios = [speed_up(results, case, ours[0], rival) for rival in RIVALS]
            row = times(sides, ("cuguard", *RIVALS), 1e3)
            others.append([case, *row, ", ".join(filter(None, ratios))])
    verdicts = [
        target.row(results)
        for target in targets()
        if any(case.startswith(prefixes) for case in target.cases)
    ]
    legend = (
        "Medians, with the interquartile range in brackets. A speed-up is the other "
        "side's time over ours; for the peers, the faster one's. Planning gives the "
        "forward/inverse forms that were chosen and the time, then the default's time."
    )
    parts = [
        legend,
        table(
            ["ms", "cuguard", "raw", *PEERS, "copy", "vs raw", "vs peers", "planning"],
            forwards,
        ),
        table(["ms", *ours, *PEERS, "speed-up", "default's", "planning"], jobs),
        table(["us", "cuguard", *RIVALS, "speed-ups"], others),
        table(["case", "target", "measured", "verdict"], verdicts),
    ]
    return "\n\n".join(filter(None, parts))
