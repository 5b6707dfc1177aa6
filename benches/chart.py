#!/usr/bin/env python3
"""Draws the default's speed against the strongest peers.

Usage: chart.py BENCH.tsv CHART.svg
"""

import math
import sys
from pathlib import Path

from results import FUSED, PYTHON, Results, fastest, read_tsv

CASES = {
    "filter/1024": "filter, rows of 1024",
    "filter/4096": "filter, rows of 4096",
    "filter/1009": "filter, rows of 1009 (a prime)",
    "filter/1024x1024": "filter, 1024 by 1024",
    "filter/256x256x256": "filter, 256 by 256 by 256",
    "rfilter/1024": "real filter, rows of 1024",
    "fir/1025": "FIR, 1025 taps",
    "forward/1024": "plain transform, rows of 1024",
    "power": "power spectrogram",
    "istft": "inverse short-time transform",
    "logmel": "log-mel spectrogram",
    "welch": "Welch's power spectrum",
    "dct/1024": "cosine transform, rows of 1024",
}
RIVALS = [
    (FUSED, "the better of VkFFT and hand-fused cuFFTDx", "#1f6fb2"),
    (PYTHON, "the better of tuned CuPy and PyTorch", "#e08a1e"),
]
WIDTH, LEFT, TOP, ROW, BAR = 760, 220, 78, 32, 12


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def bar(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.1f}" height="{height:.0f}"'
    return f'<rect x="{x:.1f}" y="{y:.0f}" {size} fill="{colour}"/>'


def draw(results: Results) -> str:
    cases = [case for case in CASES if "cuguard" in results.get(case, {})]
    speeds = {
        (row, kind): fastest(results, case, *sides) / fastest(results, case, "cuguard")
        for row, case in enumerate(cases)
        for kind, (sides, _, _) in enumerate(RIVALS)
    }
    speeds = {place: it for place, it in speeds.items() if not math.isnan(it)}
    unit = (WIDTH - LEFT - 60) / max([1, *speeds.values()])
    bottom = TOP + ROW * len(cases)
    parts = [
        bar(0, 0, WIDTH, bottom + 26, "white"),
        text(LEFT, 20, "With no options, cuguard is this many times as fast as"),
    ]
    for kind, (_, name, colour) in enumerate(RIVALS):
        parts.append(bar(LEFT, 30 + 18 * kind, BAR, BAR, colour))
        parts.append(text(LEFT + 18, 41 + 18 * kind, name))
    for row, case in enumerate(cases):
        parts.append(text(LEFT - 8, TOP + ROW * row + 17, CASES[case], "end"))
    for (row, kind), speed in speeds.items():
        y = TOP + ROW * row + (BAR + 1) * kind
        parts.append(bar(LEFT, y, unit * speed, BAR, RIVALS[kind][2]))
        parts.append(text(LEFT + unit * max(speed, 1) + 5, y + 11, f"{speed:.2f}"))
    parts.append(bar(LEFT + unit, TOP - 4, 1, bottom - TOP + 4, "black"))
    parts.append(text(LEFT + unit, bottom + 15, "equal speed", "middle"))
    size = f'width="{WIDTH}" height="{bottom + 26}"'
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([head, *parts, "</svg>\n"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Path(sys.argv[2]).write_text(draw(read_tsv(Path(sys.argv[1]))))
