"""The PyTorch side of the cases job/, with the sizes of speed/whole_jobs/problems.rs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
import whole_job_definitions as definitions
from libraries import Array

DEVICE = "cuda"
# The same as in speed/whole_jobs/vorticity.rs.
VISCOSITY = DT = 1e-3


@dataclass
class Problem:
    job: Callable[..., Array]
    inputs: list[Array]
    tolerance: float = 2e-5
    has_loop: bool = False

    def run(self) -> Array:
        return self.job(*self.inputs)

    def on_host(self) -> Array:
        """The results in double precision."""
        return self.job(*(widened(it.cpu()) for it in self.inputs))

    def compare(self, results: Array, expected: Array) -> None:
        arrays = [it if isinstance(it, tuple) else (it,) for it in (results, expected)]
        for pair in zip(*arrays, strict=True):
            actual, right = (it.to(DEVICE, torch.complex128) for it in pair)
            error = float((actual - right).norm() / right.norm())
            if not error <= self.tolerance:
                raise ValueError(f"wrong output, with a relative error of {error:.1e}")


def widened(array: Array) -> Array:
    if array.is_complex():
        return array.to(torch.complex128)
    return array.double() if array.is_floating_point() else array


def real(*shape: int) -> Array:
    return torch.rand(shape, device=DEVICE) * 2 - 1


def complex_(*shape: int) -> Array:
    return torch.view_as_complex(real(*shape, 2))


def sense(is_full: bool) -> Problem:
    coils, side, steps = (16, 320, 20) if is_full else (4, 20, 4)
    maps = complex_(coils, side, side) * math.sqrt(1.5 / coils)
    mask = (real(side, side) > 1 / 3).float()
    job = partial(definitions.sense, steps=steps, weight=0.01)
    inputs = [maps, mask, complex_(coils, side, side) * mask]
    return Problem(job, inputs, 1e-4, has_loop=True)


def ptycho(is_full: bool) -> Problem:
    patches, side, width = (1024, 128, 1024) if is_full else (20, 16, 40)
    top, left = torch.randint(width - side + 1, (2, patches, 1, 1), device=DEVICE)
    along = torch.arange(side, device=DEVICE)
    index = (top + along[:, None]) * width + left + along
    image, probe = 1 + complex_(width * width) / 2, 1 + complex_(side, side) / 2
    waves, amplitudes = complex_(*index.shape), side * (1 + real(*index.shape) / 2)
    return Problem(definitions.ptycho, [image, probe, waves, amplitudes, index], 1e-4)


def long_convolution(full: tuple[int, ...], is_full: bool) -> Problem:
    shape = full if is_full else (2, 3, 128)
    inputs = [real(*shape).bfloat16(), real(*shape[1:])]
    return Problem(definitions.long_convolution, inputs, 4e-3)


def filter_bank(is_full: bool) -> Problem:
    taps, (averaged, channels) = 8, (1024, 4096) if is_full else (20, 32)
    shape = (16 * averaged + taps - 1, channels, 2)
    samples = torch.randint(-128, 128, shape, dtype=torch.int8, device=DEVICE)
    return Problem(definitions.filter_bank, [samples, real(taps, channels)])


def matched(is_full: bool) -> Problem:
    templates, length = (256, 1 << 20) if is_full else (3, 1024)
    inputs = [real(length), complex_(templates, length // 2 + 1)]
    return Problem(definitions.matched, inputs)


def phi(order: int, z: Array) -> Array:
    """The function of exponential integrators, for a small argument."""
    return sum(z**term / math.factorial(order + term) for term in range(16))


def flow(full_side: int, is_full: bool) -> Problem:
    side, steps = (full_side, 1000) if is_full else (16, 3)
    along = torch.arange(side, dtype=torch.float64, device=DEVICE)
    signed = torch.where(2 * along < side, along, along - side)
    x, y = torch.meshgrid(signed, along[: side // 2 + 1], indexing="ij")
    square, kept = x * x + y * y, (3 * torch.maximum(x.abs(), y) < side).double()
    w = torch.fft.rfft2(real(side, side).double()) * 0.2 * side * (-square / 32).exp()
    divisor = square.clamp(min=1)
    slopes = 1j * torch.stack([y / divisor, -x / divisor, x, y]) * kept

    z, step = -VISCOSITY * DT * square, -DT * kept
    first, second, third = (step * phi(order, z) for order in (1, 2, 3))
    weights = [z.exp(), (z / 2).exp(), step / 2 * phi(1, z / 2)]
    weights += [first - 3 * second + 4 * third, 2 * second - 4 * third]
    inputs = [w.contiguous(), slopes, torch.stack([*weights, 4 * third - second])]
    job = partial(definitions.flow, steps=steps)
    return Problem(job, inputs, 1e-11, has_loop=True)


def matrix_times_vector(is_full: bool) -> Problem:
    batches = 1 << 16 if is_full else 5
    inputs = [complex_(batches, 16, 16), complex_(batches, 16)]
    return Problem(partial(torch.einsum, "bij,bj->bi"), inputs)


def beams(is_full: bool) -> Problem:
    samples = complex_(32, 512, 512) if is_full else complex_(32, 5, 8)
    return Problem(partial(torch.einsum, "bc,ctf->btf"), [complex_(8, 32), samples])


PROBLEMS: dict[str, Callable[[bool], Problem]] = {
    "job/sense": sense,
    "job/ptycho": ptycho,
    "job/long_convolution-4096": partial(long_convolution, (8, 768, 4096)),
    "job/long_convolution-32768": partial(long_convolution, (2, 256, 32768)),
    "job/filter_bank": filter_bank,
    "job/matched": matched,
    "job/flow-256": partial(flow, 256),
    "job/flow-512": partial(flow, 512),
    "job/einsum-matvec": matrix_times_vector,
    "job/einsum-beams": beams,
}


def recorded(problem: Problem) -> Callable[[], Array]:
    # A capture cannot plan or load, so the job runs once before, on the same stream.
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        eager = problem.run()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        results = problem.run()

    # The graph holds only the inputs' addresses, so the default keeps them alive.
    def replay(_inputs: list[Array] = problem.inputs) -> Array:
        graph.replay()
        return results

    problem.compare(replay(), eager)
    return replay


def checked(case: str) -> dict[str, Callable[[], Array]]:
    """The ways to run the job once at full size, if it gives the host's answer at a reduced one."""
    torch.manual_seed(1)
    reduced, full = PROBLEMS[case](False), PROBLEMS[case](True)
    reduced.compare(reduced.run(), reduced.on_host())
    # The compiler would unroll a loop, and could fuse none of its complex arithmetic.
    if full.has_loop:
        return {"graphed": recorded(full)}
    compiled = replace(full, job=torch.compile(full.job, dynamic=False))
    # This also refuses a NaN, and leaves the plans made.
    full.compare(compiled.run(), full.run())
    return {
        "eager": full.run,
        "graphed": recorded(full),
        "compiled": compiled.run,
        "compiled and graphed": recorded(compiled),
    }


def peak_bytes(work: Callable[[], Array]) -> int:
    """What one run takes besides its inputs. A graph's own memory is not counted."""
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    work()
    return int(torch.cuda.max_memory_allocated() - before)
