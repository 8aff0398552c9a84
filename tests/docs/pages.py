"""Reads a Markdown page: its code blocks, the comments that mark them, its code spans and links."""

import re
from dataclasses import dataclass, field
from pathlib import Path

MARK = re.compile(r"\s*<!-- (not run|first|exits \d+|file|machine|needs): (.+) -->")


class PageError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


@dataclass
class Block:
    line: int
    lines: list[str]
    not_run: str = ""  # the reason
    file: str = ""
    status: int = 0

    def typed(self) -> list[tuple[int, str]]:
        """What a user would type, with line numbers: after `$ ` if any line has it, or else all."""
        numbered = list(enumerate(self.lines, self.line))
        if not any(text.startswith("$ ") for text in self.lines):
            return [] if self.not_run.startswith(("output", "source")) else numbered
        typed: list[tuple[int, str]] = []
        for number, text in numbered:
            if text.startswith("$ "):
                typed.append((number, text[2:]))
            elif typed and typed[-1][1].endswith("\\"):
                typed.append((number, text))
        return typed


@dataclass
class Page:
    path: Path
    machine: str = "--gpus 4x8G --cpus 16"
    needs: str = ""  # "python" for the real one and its libraries, or a program
    blocks: list[Block] = field(default_factory=list)
    prose: list[tuple[int, str]] = field(
        default_factory=list
    )  # paragraphs, each on one line

    def find(self, pattern: str) -> list[tuple[int, str]]:
        return [
            (line, found)
            for line, text in self.prose
            for found in re.findall(pattern, text)
        ]

    def anchors(self) -> set[str]:
        headings = self.find(r"^#+ (.*)")
        return {
            re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            for _, text in headings
        }


def take_block(lines: list[str], start: int) -> tuple[Block, int] | None:
    """The block that begins at that index, and the index after it."""
    if lines[start].lstrip().startswith("```"):
        indent = lines[start].index("`")
        for end in range(start + 1, len(lines)):
            if lines[end].strip() == "```":
                return Block(
                    start + 2, [text[indent:] for text in lines[start + 1 : end]]
                ), end + 1
        raise PageError(start + 1, "this block has no end")
    before = lines[start - 1] if start else ""
    if not lines[start].startswith("    ") or (
        before.strip() and not MARK.fullmatch(before)
    ):
        return None
    end = start
    while end < len(lines) and (
        lines[end].startswith("    ") or not lines[end].strip()
    ):
        end += 1
    text = "\n".join(line[4:] for line in lines[start:end])
    return Block(start + 1, text.rstrip().split("\n")), end


def apply_marks(block: Block, marks: dict[str, str]) -> None:
    block.not_run, block.file = marks.pop("not run", ""), marks.pop("file", "")
    if marks:
        block.status = int(marks.popitem()[0].split()[1])


def read_page(path: Path) -> Page:
    page = Page(path)
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    marks: dict[str, str] = {}
    index = 0
    while index < len(lines):
        text, number = lines[index], index + 1
        index += 1
        if mark := MARK.fullmatch(text):
            if mark[1] == "machine":
                page.machine = mark[2]
            elif mark[1] == "needs":
                page.needs = mark[2]
            elif mark[1] == "first":
                page.blocks.append(Block(number, [mark[2]]))
            else:
                marks[mark[1]] = mark[2]
        elif not text.strip():
            continue
        elif taken := take_block(lines, number - 1):
            block, index = taken
            apply_marks(block, marks)
            page.blocks.append(block)
        elif marks or text.startswith("<!--"):
            raise PageError(
                number, "a comment here is no known mark, or has no block after it"
            )
        elif (
            page.prose and lines[number - 2].strip() and not text.startswith(("|", "#"))
        ):
            page.prose[-1] = (page.prose[-1][0], f"{page.prose[-1][1]} {text.strip()}")
        else:
            page.prose.append((number, text))
    return page
