#!/usr/bin/env python3
"""Fails if a line of a released API listing is gone from a new one.

Usage: check-listing.py RELEASED NEW

A declaration with members, such as an enum, may gain more. cargo-semver-checks judges whether that
type allows it. A method of the complex kind may become one of every kind, which takes the same calls.
"""

import re
import sys
from pathlib import Path

DECLARATION = re.compile(
    r"((?:#\[.*?\] ?)*pub (?:unsafe )?(?:enum|struct|trait) .*?) \{(.*)\}"
)


def items(listing: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    lines: set[str] = set()
    for line in listing.splitlines():
        if line.startswith(" "):
            lines.update(parts(line.strip()))
        else:
            lines = found.setdefault(line, {"the item itself"})
    return found


def parts(line: str) -> list[str]:
    """A declaration's head and each of its members; any other line whole."""
    if not (match := DECLARATION.fullmatch(line)):
        return [line]
    head, members, depth = match[1], [""], 0
    for character in match[2].replace("->", "→"):
        depth += (character in "({[<") - (character in ")}]>")
        if depth == 0 and character in ",;":
            members.append("")
        else:
            members[-1] += character
    # rustdoc heads a trait's members with comments such as "// Required methods".
    bare = (re.sub(r"// \w+ (methods?|associated \w+)", "", m).strip() for m in members)
    return [head, *(f"{head} {{ {member} }}" for member in bare if member)]


def for_every_kind(line: str) -> str:
    return re.sub(
        r"^impl<T: Precision> (\w+)<Complex<T>> \{", r"impl<K: Kind> \1<K> {", line
    )


def losses(released: str, new: str) -> list[str]:
    kept = items(new)
    return [
        f"{name} lost: {line}"
        for name, lines in items(released).items()
        for line in sorted(lines)
        if not {line, for_every_kind(line)} & kept.get(name, set())
    ]


def check_planted_cases() -> None:
    old = "c::E\n    #[non_exhaustive]pub enum E { A, B(u8, u8), }\n    impl E { pub fn f(u8) }"
    for before, after, is_loss in [
        ("A,", "A, New,", False),
        ("    impl", "    impl Copy for E\n    impl", False),
        ("A,", "", True),
        ("(u8, u8)", "(u8, u8, u8)", True),
        ("f(u8)", "f(u16)", True),
        ("c::E", "c::m::E", True),
    ]:
        if bool(losses(old, old.replace(before, after))) != is_loss:
            sys.exit(f"the check is broken: it misjudges `{before}` becoming `{after}`")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    check_planted_cases()
    released, new = (Path(name).read_text(encoding="utf-8") for name in sys.argv[1:])
    sys.exit("\n".join(losses(released, new)) or None)


if __name__ == "__main__":
    main()
