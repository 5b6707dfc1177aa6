#!/usr/bin/env python3
"""Runs every side of the benchmark, writes bench.tsv and bench.svg, and judges the targets.

Usage: compare.py SPEED_BINARY [--measured] [--no-python] [--no-fused-peers] [FILTER...]

A filter is a prefix of case names, or with a trailing $ a whole name. --measured adds
the side cuguard-measured. The exit status is non-zero if a side failed or gave a wrong
output; a missed target is only reported.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import chart
import libraries
import peers
import report
from results import Results, Timing, write_tsv

NO_PYTHON = "--no-python"
NO_FUSED_PEERS = "--no-fused-peers"


@dataclass
class RustSides:
    """Runs the binary, and starts it again if a case crashes it or faults the device."""

    binary: str
    # Called while the binary runs.
    meanwhile: Callable[[], None]
    setup: str = ""
    results: Results = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def read(self, rows: list[str]) -> list[str]:
        """Takes in the rows of speed/table.rs, and returns the cases that began."""
        begun = []
        for row in rows:
            match row.split("\t"):
                case [name]:
                    begun.append(name)
                case [name, side, reason]:
                    self.failures.append(f"{name} ({side}): {reason}")
                case [name, side, median, spread, note]:
                    timing = Timing(float(median), float(spread), note)
                    self.results.setdefault(name, {})[side] = timing
        return begun

    def run(self, cases: list[str], flags: list[str]) -> None:
        while cases:
            with tempfile.NamedTemporaryFile("r") as file:
                names = [f"{case}$" for case in cases]
                command = [self.binary, "--rows", file.name, *flags, *names]
                with subprocess.Popen(command) as process:
                    self.meanwhile()
                setup, *rows = file.read().splitlines() or [""]
            self.setup, begun = self.setup or setup, self.read(rows)
            # The status 1 is for sides that failed and left the process whole.
            if begun == cases and process.returncode in (0, 1):
                return
            where = begun[-1] if begun else "the start"
            self.failures.append(f"{where}: status {process.returncode}")
            if not begun:
                return
            if NO_FUSED_PEERS not in flags:
                # If a peer was to blame, this saves the case's other sides.
                self.run(begun[-1:], [*flags, NO_FUSED_PEERS])
            cases = cases[len(begun) :]


def list_cases(binary: str, arguments: list[str]) -> list[str]:
    command = [binary, "--list", *arguments]
    listing = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if listing.returncode:
        sys.exit(1)
    return listing.stdout.split()


def save(results: Results) -> None:
    write_tsv(Path("bench.tsv"), results)
    Path("bench.svg").write_text(chart.draw(results))


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    start, binary = time.monotonic(), sys.argv[1]
    arguments = [it for it in sys.argv[2:] if it != NO_PYTHON]
    cases = list_cases(binary, arguments)
    python_cases = [] if NO_PYTHON in sys.argv else list(filter(peers.has_job, cases))

    # Importing takes seconds but not the GPU, so it can overlap.
    rust = RustSides(binary, libraries.preload if python_cases else lambda: None)
    rust.run(cases, [it for it in arguments if it.startswith("--")])
    setup, results, failures = rust.setup, rust.results, rust.failures
    if not setup:
        return 1
    # A crash inside a peer must not lose what has been measured.
    save(results)
    if python_cases:
        setup = ", ".join([setup, *peers.run(python_cases, results, failures)])
        save(results)

    print(f"\n{setup}; {time.monotonic() - start:.0f} s in all.\n")
    print(report.render(results, cases, list_cases(binary, [])))
    if failures:
        reasons = "\n".join(it[:160] for it in failures)
        print(f"\n{len(failures)} FAILED:\n{reasons[:1200]}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
