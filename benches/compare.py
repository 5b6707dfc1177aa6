#!/usr/bin/env python3
"""Runs every side of the benchmark, writes bench.tsv, and judges the targets.

Usage: compare.py SPEED_BINARY [FILTER...]

A filter is a prefix of case names. The exit status is non-zero if a side failed or
gave a wrong output; a missed target is only reported.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import peers
import report
from report import Results, Timing


def read_rows(path: Path) -> tuple[str, Results]:
    setup, *rows = path.read_text().splitlines()
    results: Results = {}
    for row in rows:
        case, side, median, spread, note = row.split("\t")
        results.setdefault(case, {})[side] = Timing(float(median), float(spread), note)
    return setup, results


def write_tsv(results: Results) -> None:
    lines = ["case\tside\tmedian_ns\n"]
    for case, sides in results.items():
        lines += [f"{case}\t{side}\t{it.median_ns:.0f}\n" for side, it in sides.items()]
    Path("bench.tsv").write_text("".join(lines))


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    start, binary, filters = time.monotonic(), sys.argv[1], sys.argv[2:]
    prefixes = tuple(filters) or ("",)
    jobs = {name: job for name, job in peers.JOBS.items() if name.startswith(prefixes)}

    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "rows.tsv")
        with subprocess.Popen([binary, "--rows", str(rows), *filters]) as process:
            # Importing takes seconds but not the GPU, so it can overlap.
            if jobs:
                peers.preload()
        if not rows.exists():
            return 1
        setup, results = read_rows(rows)
    failures = []
    if process.returncode:
        failures.append(f"the Rust sides (status {process.returncode})")
    # A crash inside a peer must not lose what has been measured.
    write_tsv(results)
    if jobs:
        setup = ", ".join([setup, *peers.run(jobs, results, failures)])
        write_tsv(results)

    print(f"\n{setup}; {time.monotonic() - start:.0f} s in all.\n")
    print(report.render(results, prefixes))
    if failures:
        print(f"\nFAILED: {', '.join(failures)[:400]}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
