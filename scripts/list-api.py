#!/usr/bin/env python3
"""Prints the crate's public API, one item a line, from the pages that rustdoc writes."""

import html
import json
import re
import subprocess
from pathlib import Path

HEADERS = re.compile(r'<h([34]) class="code-header">(.*?)</h\1>', re.DOTALL)
DECLARATION = re.compile(r'<pre class="rust item-decl">(.*?)</pre>', re.DOTALL)
# Their presence depends on the compiler's version, not on this crate.
UNSTABLE_AUTO_TRAITS = re.compile(r"\b(Freeze|UnsafeUnpin|StructuralPartialEq) for ")


def plain(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>", "", markup).replace("<div", " <div")
    text = " ".join(
        html.unescape(re.sub(r"<[^>]*>", "", markup)).replace("ⓘ", "").split()
    )
    return text.replace("( ", "(").replace(", )", ")").rstrip(",")


def items(page: str) -> list[str]:
    page = page.split('id="blanket-implementations"')[0]
    lines = [plain(match).split(" { // ")[0] for match in DECLARATION.findall(page)]
    owner = ""
    for level, markup in HEADERS.findall(page):
        line = plain(markup)
        if level == "3" and line.startswith("impl"):
            owner = line
            if " for " in line and not UNSTABLE_AUTO_TRAITS.search(line):
                lines.append(line)
        elif line.startswith(("pub ", "type ")):
            lines.append(f"{owner} {{ {line} }}".strip())
    return lines


def main() -> None:
    root = Path(__file__).resolve().parent.parent
    command = [
        "cargo",
        "doc",
        "--quiet",
        "--no-deps",
        "--lib",
        "--features",
        "dlpack,half,nccl",
    ]
    subprocess.run(command, cwd=root, check=True)
    metadata = subprocess.check_output(
        ["cargo", "metadata", "--format-version=1"], cwd=root
    )
    docs = Path(json.loads(metadata)["target_directory"]) / "doc/cuguard"
    for link in sorted(
        re.findall(r'<li><a href="([^"#]+)"', (docs / "all.html").read_text())
    ):
        folder, _, file = link.rpartition("/")
        print("::".join(filter(None, ["cuguard", folder, file.split(".")[1]])))
        for line in sorted(set(items((docs / link).read_text()))):
            print("   ", line)


if __name__ == "__main__":
    main()
