#!/usr/bin/env python3
"""Compiles the math functions, and the kernels outside the library, to PTX.

Usage: generate-ptx.py PATH/TO/libnvrtc.so.12 [--check]

Use NVRTC 12.4, whose PTX every supported driver accepts.
"""

import ctypes
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

MATH = ROOT / "src/codegen/math.cu"
SOURCES = [MATH] + [
    source
    for folder in ("benches", "examples", "tests")
    for source in sorted((ROOT / folder).rglob("kernels.cu"))
]

# A branch keeps a thread's elements from overlapping, and these take little longer with none.
STRAIGHTENED = re.compile(
    r"cuguard_((exp|log|log2|log10|atan|atan2|erf|sqrt|quotient)_f\d+|(pow|sinh|tanh|sinpi|cospi)_f32)"
)


def compile_ptx(nvrtc: ctypes.CDLL, source: Path) -> bytes:
    program = ctypes.c_void_p()
    name = source.name.encode()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source.read_bytes(), name, 0, None, None
    )
    options = ["-arch=compute_52", "-std=c++17", f"-I{source.parent}"]
    options += ["-rdc=true"] * (source == MATH)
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


def as_block(function: str) -> str:
    """A function's body, in the form that src/codegen/math.rs describes."""
    body = function[function.index("{") :]
    for pattern, replacement in [
        (r"ld\.param\.\w(\d+\s+%\w+), \[cuguard_\w+_param_(\d)\]", r"mov.b\1, given\2"),
        (r"st\.param(\.\w+)\s+\[func_retval0\+0\]", r"mov\1 returned"),
        (r"\bret;", "bra $Lreturn;"),
        (r"\}$", "$Lreturn:\n}"),
    ]:
        body = re.sub(pattern, replacement, body)
    if re.search(r"_param_\d|\s\.local ", body):
        sys.exit(f"this function cannot be inlined:\n{body}")
    return body


def straightened(body: str) -> str:
    """Runs every block in turn. Only a write to a register that another block has written is guarded."""
    # Each block has its lines, and the blocks that lead to it with the tests that they pass on the way.
    lines: dict[int, list[str]] = {}
    ways: dict[int, list[tuple[int, str | None]]] = {0: []}
    current, falls_through = 0, True
    labels = {
        name: -1 - index
        for index, name in enumerate(re.findall(r"^(\$\w+):", body, re.MULTILINE))
    }
    for line in body.splitlines()[1:-1]:
        if label := re.match(r"(\$\w+):", line):
            if falls_through:
                ways.setdefault(labels[label[1]], []).append((current, None))
            current, falls_through = labels[label[1]], True
        elif jump := re.match(r"\s*(?:@(%\w+) )?bra(?:\.uni)?\s+(\$\w+);", line):
            ways.setdefault(labels[jump[2]], []).append((current, jump[1]))
            if falls_through := bool(jump[1]):
                following = len(ways)
                ways[following] = [(current, f"!{jump[1]}")]
                current = following
        elif line.strip():
            lines.setdefault(current, []).append(line)
    if re.search(r"\b(ld|st|call)\.", body):
        sys.exit(f"this function cannot be straightened:\n{body}")

    order = TopologicalSorter(
        {block: [it for it, _ in own] for block, own in ways.items()}
    )
    text: list[str] = []
    guards: dict[int, str | None] = {}
    written: set[str] = set()

    def predicate(instruction: str, *inputs: str) -> str:
        text.append(f"\t{instruction}.pred %way{len(text)}, {', '.join(inputs)};")
        return f"%way{len(text) - 1}"

    def guard(block: int) -> str | None:
        """Holds where the block would have run. It is `None` for the first."""
        if block not in guards:
            guards[block] = None
            for source, test in ways[block]:
                test = predicate("not", test[1:]) if test and test[0] == "!" else test
                way = guard(source)
                way = predicate("and", way, test) if way and test else way or test
                others = guards[block]
                guards[block] = predicate("or", others, way) if others and way else way
        return guards[block]

    for block in order.static_order():
        for line in lines.get(block, []):
            target = re.match(r"\s*\w\S*\s+(\{.*?\}|%\w+),", line)
            targets = set(re.findall(r"%[a-z]+\d+", target[1])) if target else set()
            if targets & written and guard(block):
                line = f"\t@{guard(block)} {line.strip()}"
            written |= targets
            text.append(line)
    return "\n".join(["{", f"\t.reg .pred %way<{len(text)}>;", *text, "}"])


def as_library(ptx: bytes) -> bytes:
    """Puts each definition after its name, and after those it needs, with no other comments."""
    text = re.sub(r"\s*//.*", "", ptx.decode()).replace(".visible ", "")
    tables = re.finditer(r"^\.global .* (\w+)\[.*;$", text, re.MULTILINE)
    header = r"^\.func +(?:\(.*?\) )?(\w+)\([^;{]*\{$"
    functions = list(re.finditer(header + r"(?s:.*?)^\}$", text, re.MULTILINE))
    ours = [it for it in functions if it[1].startswith("cuguard_")]
    items = [(it[1], it[0]) for it in [*tables, *functions] if it not in ours]
    for function in ours:
        name, body = function[1], as_block(function[0])
        items.append(
            (name, straightened(body) if STRAIGHTENED.fullmatch(name) else body)
        )
    library = "".join(f"// {name}\n{item}\n" for name, item in items)
    return re.sub(r"\n\s*\n", "\n", library).encode()


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    nvrtc = ctypes.CDLL(sys.argv[1])
    for source in SOURCES:
        ptx, path = compile_ptx(nvrtc, source), source.with_suffix(".ptx")
        if source == MATH:
            ptx = as_library(ptx)
        if "--check" not in sys.argv:
            path.write_bytes(ptx)
        elif path.read_bytes() != ptx:
            sys.exit(f"{path} does not match {source}; run scripts/generate")


if __name__ == "__main__":
    main()
