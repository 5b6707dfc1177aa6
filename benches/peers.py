"""The CuPy and PyTorch sides, timed as the Rust sides are and checked against SciPy."""

import math
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
from chain_jobs import CHAIN_CASES
from expression_jobs import EXPRESSION_CASES
from jobs import ELEMENTS, FAMILIES, Job, Work, job_of, random, scipy, widen
from libraries import LOADERS, Array, Peer
from results import Results, Timing
from signal_jobs import SIGNAL_CASES

# The same as in speed/bench.rs and speed/reference.rs.
CALLS = 4
ROUNDS = 18
TOLERANCE = {np.float32: 2e-5, np.complex64: 2e-5, np.complex128: 1e-12}
# The calls and the rounds of a job that takes a tenth of a second.
SLOW = (1, 4)
# Enough samples to rank a side's variants.
TRIALS = 3
# The families that only PyTorch has, each with its module.
WHOLE_JOBS = {"job": "whole_jobs", "grad": "layers"}
CASES = EXPRESSION_CASES | SIGNAL_CASES | CHAIN_CASES

# Returns the seconds that one call took.
Sample = Callable[[], float]
# With its name.
Variant = tuple[str, Sample]


def has_job(case: str) -> bool:
    return case in CASES or case.partition("/")[0] in (*FAMILIES, *WHOLE_JOBS)


def input_of(job: Job, data: Array) -> Array:
    x = data[: math.prod(job.shape)].reshape(job.shape)
    return x.real if job.dtype is np.float32 else x


def reference(job: Job, data: Array) -> Array:
    x = job.make_valid(widen(input_of(job, data)[job.needed]))
    with scipy("fft").set_workers(-1):
        return job.expected(x)[job.checked]


def checked(job: Job, peer: Peer, work: Work, x: Array, expected: Array) -> Sample:
    def inputs(count: int) -> list[Array]:
        is_lost = job.consumes and peer.consume
        return [peer.copy(x) if is_lost else x for _ in range(count)]

    actual = peer.download(work(*inputs(1))[job.checked])
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    if not error <= TOLERANCE[job.dtype]:
        raise ValueError(f"wrong output, with a relative error of {error:.1e}")

    def sample() -> float:
        fresh = inputs(CALLS)
        peer.synchronize()
        start = time.perf_counter()
        for each in fresh:
            work(each)
        peer.synchronize()
        return (time.perf_counter() - start) / CALLS

    return sample


def prepare(job: Job, peer: Peer, data: Array, expected: Array) -> list[Variant]:
    """Checks each variant of one side, and returns the fastest, if it has any."""
    # A real copy, since CuPy would copy a view again inside every transform.
    copy = peer.to_complex128 if job.dtype is np.complex128 else peer.copy
    x = job.make_valid(copy(input_of(job, data)))
    variants = [
        (name, checked(job, peer, work, x, expected))
        for name, work in job.variants(peer).items()
    ]
    return sorted(variants, key=lambda it: min(it[1]() for _ in range(TRIALS)))[:1]


class Attempt:
    """Reports an exception as a failure of `what`, and lets the run go on."""

    def __init__(self, what: str, failures: list[str]) -> None:
        self.what, self.failures = what, failures

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _at: object) -> bool:
        if not isinstance(error, Exception):
            return False
        print(f"{self.what} FAILED", *traceback.format_exception(error, limit=-2))
        self.failures.append(f"{self.what}: {error}")
        return True


def race(sides: dict[str, Sample], rounds: int = ROUNDS) -> dict[str, Timing]:
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    order = list(sides)
    for _ in range(rounds // 6 + rounds):
        for name in order:
            seconds[name].append(sides[name]())
        order.reverse()
    return {name: Timing.of(samples[-rounds:]) for name, samples in seconds.items()}


def time_whole_job(case: str, peer: Peer) -> Timing:
    # Those modules import PyTorch, which a run with no Python sides need not have.
    variants = import_module(WHOLE_JOBS[case.partition("/")[0]]).checked(case)
    calls, rounds = SLOW if case.startswith("job/flow") else (CALLS, ROUNDS)

    def sample(work: Callable[[], Array]) -> float:
        peer.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        peer.synchronize()
        return (time.perf_counter() - start) / calls

    timings = race({name: partial(sample, it) for name, it in variants.items()}, rounds)
    best = min(timings, key=lambda name: timings[name].median_ns)
    mebibytes = import_module("whole_jobs").peak_bytes(variants[best]) >> 20
    times = (f"{name} {it.median_ns / 1e3:.0f} µs" for name, it in timings.items())
    return replace(timings[best], note=f"{mebibytes} MiB; {', '.join(times)}")


def add(results: Results, case: str, side: str, timing: Timing) -> None:
    results.setdefault(case, {})[side] = timing
    figures = f"{timing.median_ns / 1e3:12.3f} {timing.spread:7.1%}"
    print(f"{case:24} {side:16} {figures} {timing.note}", flush=True)


def run(cases: list[str], results: Results, failures: list[str]) -> list[str]:
    """Adds to `results` and `failures`, and returns the peers' versions."""
    data, peers = random((ELEMENTS,), np.complex64), {}
    for name, load in LOADERS.items():
        with Attempt(name, failures):
            peer = load()
            peers[name] = (peer, peer.upload(data))

    for case in cases if peers else ():
        if case.partition("/")[0] in WHOLE_JOBS:
            if "torch" in peers:
                with Attempt(f"{case} (torch)", failures):
                    add(results, case, "torch", time_whole_job(case, peers["torch"][0]))
            continue
        with Attempt(f"{case} (peers)", failures):
            job, notes, sides = CASES[case]() if case in CASES else job_of(case), {}, {}
            expected = reference(job, data)
            for name, (peer, on_device) in peers.items():
                with Attempt(f"{case} ({name})", failures):
                    for note, sample in prepare(job, peer, on_device, expected):
                        notes[name], sides[name] = note, sample
            for name, timing in race(sides).items():
                add(results, case, name, replace(timing, note=notes[name]))
    return [peer.version for peer, _ in peers.values()]
