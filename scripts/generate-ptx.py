#!/usr/bin/env python3
"""Compiles the tree's CUDA sources to the PTX that is committed beside them.

Usage: generate-ptx.py PATH/TO/libnvrtc.so.12 [--check]

Use NVRTC 12.4, whose PTX every supported driver accepts.
"""

import ctypes
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Output, source, defines.
JOBS = [
    ("src/kernels/ptx/copy.ptx", "src/kernels/cuda/copy.cu", []),
    ("src/kernels/ptx/tiles.ptx", "src/kernels/cuda/copy.cu", ["WITH_TILES"]),
    (
        "src/kernels/ptx/f16.ptx",
        "src/kernels/cuda/arithmetic.cu",
        ["FORMAT=f16", "FOUR_LANES"],
    ),
    (
        "src/kernels/ptx/bf16.ptx",
        "src/kernels/cuda/arithmetic.cu",
        ["FORMAT=bf16", "FOUR_LANES"],
    ),
    (
        "src/kernels/ptx/f32.ptx",
        "src/kernels/cuda/arithmetic.cu",
        ["FORMAT=f32", "FOUR_LANES"],
    ),
    ("src/kernels/ptx/f64.ptx", "src/kernels/cuda/arithmetic.cu", ["FORMAT=f64"]),
] + [
    (str(source.with_suffix(".ptx")), str(source), [])
    for folder in ("benches", "examples", "tests")
    for source in sorted((ROOT / folder).rglob("kernels.cu"))
]


def compile_ptx(nvrtc: ctypes.CDLL, source: Path, defines: list[str]) -> bytes:
    program = ctypes.c_void_p()
    name = source.name.encode()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source.read_bytes(), name, 0, None, None
    )
    options = ["-arch=compute_52", "-std=c++17", f"-I{source.parent}"] + [
        f"-D{d}" for d in defines
    ]
    array = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), array)

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return buffer.value

    if log := fetch("ProgramLog").decode() or status:
        sys.exit(f"{source}: {log}")
    return fetch("PTX")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    nvrtc = ctypes.CDLL(sys.argv[1])
    for output, source, defines in JOBS:
        ptx, path = compile_ptx(nvrtc, ROOT / source, defines), ROOT / output
        if "--check" not in sys.argv:
            path.write_bytes(ptx)
        elif path.read_bytes() != ptx:
            sys.exit(f"{output} does not match {source}; run scripts/generate")


if __name__ == "__main__":
    main()
