"""An Executor's end of its guard process: the stream of events, and its private directory."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ._program import find_program, run

READ_BYTES = 1 << 16


class EventStream:
    """Follows your jobs from now on. If Python dies before `close`, guarded jobs are cancelled."""

    def __init__(self) -> None:
        seq = int(run("events", "--last-seq", detached=True).stdout)
        self.directory = os.path.abspath(tempfile.mkdtemp(prefix="gpulot-python-"))
        self._messages = Path(self.directory, "messages")
        guard = [sys.executable, "-I", "-S", Path(__file__).with_name("_guard.py")]
        with self._messages.open("wb") as messages:
            self._guard = subprocess.Popen(
                [*map(str, guard), find_program(), str(seq), self.directory],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=messages,
                bufsize=0,
                start_new_session=True,
            )
        assert self._guard.stdin and self._guard.stdout
        self._input, self._output = self._guard.stdin, self._guard.stdout

    def guard(self, ids: Iterable[int]) -> None:
        self._tell(" ".join(map(str, ids)))

    def __iter__(self) -> Iterator[list[tuple[int, str]]]:
        """Blocks for events, and yields the job and the state of all those that have arrived."""
        rest = b""
        while chunk := self._output.read(READ_BYTES):
            *lines, rest = (rest + chunk).split(b"\n")
            yield [(event["id"], event["state"]) for event in map(json.loads, lines)]

    def last_message(self) -> str:
        """Why the events ended, if they did so by themselves."""
        with suppress(OSError, IndexError):
            return self._messages.read_text(errors="replace").splitlines()[-1]
        return "`gpulot events` was killed"

    def stop(self) -> None:
        """Ends the events and removes the directory, leaving the jobs alone."""
        self._tell("")

    def close(self) -> None:
        """Returns when the guard is gone. Without `stop`, it first cancels the jobs."""
        self.disown()
        self._guard.wait()

    def disown(self) -> None:
        """In a forked child, keeps the child from holding up the guard."""
        self._input.close()
        self._output.close()

    def _tell(self, line: str) -> None:
        data = f"{line}\n".encode()
        with suppress(BrokenPipeError, ValueError):  # the guard is gone already
            while data:
                data = data[self._input.write(data) :]
