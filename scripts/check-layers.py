#!/usr/bin/env python3
"""Refuses imports in src/ that run against the layers, and files that import each other.

The benchmark has no layers, but may have no circle either.

A `use` and a path in the code both count, and each is followed through re-exports to the file that
defines the name. Comments and `#[cfg(test)]` items do not count.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

LAYERS = [
    "library",
    "error",
    "sync",
    "shape",
    "codegen",
    "sys",
    "raw",
    "driver",
    "memory",
    "exec",
    "cache",
    "nvrtc",
    "program",
    "kernels",
    "graph",
    "expr",
    "engine",
    "schedule",
    "job",
    "fft",
    "signal",
    "nufft",
    "distributed",
    "interop",
    "lib",
]
PURE = {"shape", "codegen"}
OPEN_TO_PURE = {"library", "error", "shape"}
DEFINERS = {"fn", "struct", "enum", "union", "trait", "type", "const", "static"}
TOKEN = re.compile(
    r"""//[^\n]* | /\* | [bc]?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])'
    | :: | \w+ | \S""",
    re.VERBOSE | re.DOTALL,
)
COMMENT_EDGE = re.compile(r"/\*|\*/")

Names = tuple[str, ...]
Graph = dict[str, dict[str, str]]


@dataclass
class Module:
    file: str
    imports: list[tuple[str, Names]] = field(default_factory=list)
    reexported: set[str] = field(default_factory=set)
    defined: set[str] = field(default_factory=set)
    # Every path in the code, down to single words.
    paths: set[Names] = field(default_factory=set)


def tokens_of(text: str) -> list[str]:
    tokens, at = [], 0
    while match := TOKEN.search(text, at):
        token, at = match[0], match.end()
        depth = int(token == "/*")
        while depth and (edge := COMMENT_EDGE.search(text, at)):
            depth, at = depth + (1 if edge[0] == "/*" else -1), edge.end()
        if not token.startswith(("//", "/*")):
            tokens.append(token)
    return tokens


def item_end(tokens: list[str], at: int) -> int:
    """The position after the item that starts at `at`."""
    depth = 0
    for end in range(at, len(tokens)):
        depth += (tokens[end] in "{([") - (tokens[end] in "})]")
        if depth < 0:
            return end
        if depth == 0 and tokens[end] in ";}":
            return end + 1
    return len(tokens)


def use_tree(tokens: list[str]) -> Iterator[tuple[str, Names]]:
    """Each name that a `use` brings in, with its path."""
    prefixes: list[Names] = [()]
    words: list[str] = []
    for token in [*tokens, ","]:
        if token == "{":
            prefixes.append((*prefixes[-1], *words))
            words = []
        elif token in ",}":
            if words:
                own = words[:-2] if "as" in words else words
                path = (*prefixes[-1], *([] if own == ["self"] else own))
                yield (words[-1] if "as" in words else path[-1]), path
            words = []
            if token == "}":
                prefixes.pop()
        elif token != "::":
            words.append(token)


class Crate:
    def __init__(self, files: dict[str, str]) -> None:
        self.modules: dict[Names, Module] = {}
        for file, text in files.items():
            parts = Path(file).with_suffix("").parts
            name = parts[:-1] if parts[-1] == "mod" or file == "lib.rs" else parts
            self.read(name, file, tokens_of(text))

    def read(self, name: Names, file: str, tokens: list[str]) -> None:
        module, at = self.modules.setdefault(name, Module(file)), 0
        while at < len(tokens):
            token, ahead, end = tokens[at], tokens[at + 1 : at + 3], at + 1
            if token == "#" and "".join(tokens[at : at + 7]) == "#[cfg(test)]":
                end = item_end(tokens, at + 7)
            elif token == "mod":
                end = item_end(tokens, at)
                if ahead[1] == "{":
                    self.read((*name, ahead[0]), file, tokens[at + 3 : end - 1])
            elif token == "use" and ahead[0] != "<":
                end = tokens.index(";", at)
                found = list(use_tree(tokens[at + 1 : end]))
                module.imports += found
                if tokens[at - 1] in ("pub", ")"):
                    module.reexported.update(alias for alias, _ in found)
            elif token.isidentifier():
                while (
                    tokens[end : end + 1] == ["::"] and tokens[end + 1].isidentifier()
                ):
                    end += 2
                if tokens[at - 1] != "." or tokens[at - 2] == ".":
                    module.paths.add(tuple(tokens[at:end:2]))
                if token in DEFINERS:
                    module.defined.update(ahead[:1])
            at = end

    def definer(
        self, at: Names, path: Names, seen: frozenset[tuple[Names, str]] = frozenset()
    ) -> str | None:
        """The file that defines `path`, as written in the module `at`."""
        module = self.modules[at]
        if not path or path == ("*",):
            return None
        first, rest = path[0], path[1:]
        relative = {"crate": (), "super": at[:-1], "self": at}
        if first in relative:
            return self.inside(relative[first], rest, seen)
        # A module and a function may share a name, and only the module can have members.
        if rest and (*at, first) in self.modules:
            return self.inside((*at, first), rest, seen)
        if (at, first) in seen:
            return None
        seen |= {(at, first)}
        for alias, source in module.imports:
            if alias == first:
                return self.definer(at, source + rest, seen)
        if first in module.defined:
            return module.file
        for alias, source in module.imports:
            if alias == "*" and (file := self.definer(at, source[:-1] + path, seen)):
                return file if first in self.names_in(file) else None
        return None

    def inside(
        self, at: Names, path: Names, seen: frozenset[tuple[Names, str]]
    ) -> str | None:
        if (
            not path
            or path == ("*",)
            or (len(path) == 1 and self.only_module(at, path[0]))
        ):
            return None
        # A macro may have defined the name.
        return self.definer(at, path, seen) or (self.modules[at].file if at else None)

    def only_module(self, at: Names, name: str) -> bool:
        imported = any(alias == name for alias, _ in self.modules[at].imports)
        return (*at, name) in self.modules and not imported

    def names_in(self, file: str) -> set[str]:
        owned = (module for module in self.modules.values() if module.file == file)
        return {name for module in owned for name in module.defined}

    def imports(self) -> Iterator[tuple[str, str, str, bool]]:
        """The importer, the definer, the path, and whether it is only passed on."""
        for at, module in self.modules.items():
            has_glob = any(alias == "*" for alias, _ in module.imports)
            mentioned = {path[0] for path in module.paths}
            paths = [
                (path, alias in module.reexported and alias not in mentioned)
                for alias, path in module.imports
            ]
            paths += [
                (p, False) for p in sorted(module.paths) if len(p) > 1 or has_glob
            ]
            for path, passed_on in paths:
                file = self.definer(at, path)
                if file and file != module.file:
                    yield module.file, file, "::".join(path), passed_on


def layer_of(file: str) -> str:
    return Path(file).parts[0].removesuffix(".rs")


def may_import(user: str, used: str) -> bool:
    if user in PURE and used not in OPEN_TO_PURE:
        return user == used
    return LAYERS.index(used) <= LAYERS.index(user)


def shortest_circle(graph: Graph, start: str) -> list[str] | None:
    routes, reached = [[start]], set()
    for route in routes:
        for file in graph.get(route[-1], {}):
            if file == start:
                return route
            if file not in reached:
                reached.add(file)
                routes.append([*route, file])
    return None


def circles_among(imports: Iterable[tuple[str, str, str, bool]]) -> list[str]:
    found = []
    graph: Graph = {}
    for user, used, path, passed_on in imports:
        if not passed_on:
            graph.setdefault(user, {}).setdefault(used, path)
    circles = (shortest_circle(graph, file) for file in sorted(graph))
    for circle in {frozenset(circle): circle for circle in circles if circle}.values():
        steps = zip(circle, circle[1:] + circle[:1], strict=True)
        lines = (f"\n    {a} uses `{graph[a][b]}` of {b}" for a, b in steps)
        found.append(f"a circle:{''.join(lines)}")
    return found


def faults(files: dict[str, str]) -> list[str]:
    if strays := sorted({layer_of(file) for file in files} - set(LAYERS)):
        return [f"`{name}` is in no layer; add it to LAYERS" for name in strays]
    found, allowed = [], []
    for user, used, path, passed_on in Crate(files).imports():
        if may_import(layer_of(user), layer_of(used)):
            allowed.append((user, used, path, passed_on))
        else:
            found.append(f"against the layers: {user} uses `{path}` of {used}")
    return found + circles_among(allowed)


def check_planted_cases() -> None:
    """Each line, added to a clean crate, must give its fault and nothing else."""
    clean = {
        "lib.rs": "mod raw; pub use driver::Device;",
        "sync.rs": "pub fn lock() {}",
        "shape/mod.rs": "",
        "raw/mod.rs": "mod a; mod b; pub(crate) use a::A; pub use b::{B as Renamed};",
        "raw/a.rs": "pub struct A;",
        "raw/b.rs": "use super::A; pub struct B;",
        "raw/c.rs": "use crate::raw::Renamed; pub fn c() {}",
        "driver/mod.rs": "pub use device::*;",
        "driver/device.rs": "use crate::raw::A; pub struct Device;",
    }
    against, circle = "against the layers", "a circle"
    cases = [
        ("raw/a.rs", "use crate::driver::Device;", against),
        ("raw/a.rs", "use crate::{sync::lock, Device as D};", against),
        (
            "raw/a.rs",
            "fn f<'a>(_: char = '\"') { $crate::driver::Device::get() }",
            against,
        ),
        ("raw/a.rs", "use crate::driver; fn f(_: driver::Device) {}", against),
        ("raw/mod.rs", "pub use crate::driver::Device;", against),
        ("shape/mod.rs", "use crate::sync::lock;", against),
        ("raw/a.rs", "use super::Renamed;", circle),
        ("raw/a.rs", "fn f() { super::c::c() }", circle),
        ("raw/a.rs", "use super::b::*; fn f(_: B) {}", circle),
        ("raw/a.rs", "mod inner { use super::super::b::B; }", circle),
        ("raw/a.rs", "#[cfg(test)] mod tests { } use super::b::B;", circle),
        ("stray.rs", "", "`stray` is in no layer"),
        ("raw/a.rs", "/// [`crate::Device`]\n/* /* */ crate::Device */", None),
        ("raw/a.rs", 'const S: &str = r#"" crate::Device "#;', None),
        ("raw/a.rs", "#[cfg(test)] mod tests { use crate::Device; }", None),
    ]
    for file, line, expected in cases:
        found = faults(clean | {file: clean.get(file, "") + line})
        right = all(expected and fault.startswith(expected) for fault in found)
        if not right or (expected and not found):
            sys.exit(f"the check is broken: `{line}` in {file} gave {found}")


def read_crate(folder: str) -> dict[str, str]:
    root = Path(__file__).resolve().parent.parent / folder
    return {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(root.rglob("*.rs"))
    }


def main() -> None:
    check_planted_cases()
    bench = read_crate("benches/speed")
    bench["lib.rs"] = bench.pop("main.rs")
    found = faults(read_crate("src")) + circles_among(Crate(bench).imports())
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
