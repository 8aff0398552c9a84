"""Checks that the source files and functions which a page names exist."""

import re
from collections.abc import Iterator
from pathlib import Path

SOURCE_PATH = re.compile(
    r"(?<![\w./-])(?:\.ci|bench|docs|examples|packaging|scripts|src|tests)/[\w./*-]*[\w/*]"
)
FUNCTION_IN_FILE = re.compile(r"`(\w+)\(\)`\s+in\s+`?(src/[\w/]+\.c)\b")


def faults_in_paths(page: Path, root: Path) -> Iterator[str]:
    text = page.read_text(encoding="utf-8-sig")

    def place(match: re.Match[str]) -> str:
        number = text.count("\n", 0, match.start()) + 1
        return f"line {number}"

    for match in SOURCE_PATH.finditer(text):
        if not any(root.glob(match[0])):
            yield f"{place(match)}: {match[0]} does not exist"
    for match in FUNCTION_IN_FILE.finditer(text):
        name, file = match[1], root / match[2]
        definition = re.compile(rf"^\w.*[ *]{name}\(", re.MULTILINE)
        if file.exists() and not definition.search(file.read_text()):
            yield f"{place(match)}: {match[2]} does not define {name}()"
