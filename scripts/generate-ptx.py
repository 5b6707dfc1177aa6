#!/usr/bin/env python3
"""Compiles the tests', examples' and benchmarks' kernels to the PTX beside them.

Usage: generate-ptx.py PATH/TO/libnvrtc.so.12 [--check]

Use NVRTC 12.4, whose PTX every supported driver accepts.
"""

import ctypes
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

SOURCES = [
    source
    for folder in ("benches", "examples", "tests")
    for source in sorted((ROOT / folder).rglob("kernels.cu"))
]


def compile_ptx(nvrtc: ctypes.CDLL, source: Path) -> bytes:
    program = ctypes.c_void_p()
    name = source.name.encode()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source.read_bytes(), name, 0, None, None
    )
    options = ["-arch=compute_52", "-std=c++17", f"-I{source.parent}"]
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
    for source in SOURCES:
        ptx, path = compile_ptx(nvrtc, source), source.with_suffix(".ptx")
        if "--check" not in sys.argv:
            path.write_bytes(ptx)
        elif path.read_bytes() != ptx:
            sys.exit(f"{path} does not match {source}; run scripts/generate")


if __name__ == "__main__":
    main()
