"""The plain calls: submitting commands, and listing, waiting for and cancelling jobs."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Union

from ._errors import Error
from ._job import Job
from ._program import Option, as_ranges, flags, message_of, run, run_submit

Ids = Union[int, str, Iterable[Union[int, str]]]
"""One job or several. A string is a name, or any other ID that the commands take."""

EXIT_GAVE_UP = 124


def submit(
    command: Sequence[object] | os.PathLike[str], **options: Option
) -> list[int]:
    """Queues a command, which is a list of words, or a script, which is a path.

    The options are those of `gpulot submit`. Returns the ids of the new jobs, which go on after
    Python has exited.
    """
    if isinstance(command, (str, os.PathLike)):
        if not os.path.exists(command):
            raise Error(
                f"there is no script {command}; to submit a command, give a list of its words"
            )
        return run_submit([_as_operand(os.fspath(command))], options)
    return run_submit(["--", *map(str, command)], options)


def jobs(
    ids: Ids | None = None,
    *,
    finished: bool = False,
    where: Mapping[str, object] | None = None,
) -> list[Job]:
    """Lists those jobs, or else your unfinished ones, and with `finished` all of yours.

    `where` keeps only the jobs whose parameters have those values.
    """
    chosen = ["--mine"] if ids is None else _selectors(ids)
    if not chosen:
        return []
    listing = run("queue", "--json", *flags({"all": finished}), *chosen, detached=True)
    wanted = {name: str(value) for name, value in (where or {}).items()}
    found = map(Job.from_json, json.loads(listing.stdout))
    return [job for job in found if wanted.items() <= job.params.items()]


def wait(ids: Ids, *, timeout: float | None = None) -> list[Job]:
    """Waits for the jobs to finish, and returns them, whether they succeeded or not.

    Raises TimeoutError after `timeout` seconds, rounded up. The jobs then go on.
    """
    chosen = _selectors(ids)
    if not chosen:
        return []
    limit = [] if timeout is None else [f"--timeout={max(math.ceil(timeout), 0)}s"]
    result = run("wait", *limit, *chosen, statuses=(0, 1, EXIT_GAVE_UP))
    if result.returncode == EXIT_GAVE_UP:
        raise TimeoutError(f"the jobs did not finish within {timeout} s")
    found = jobs(chosen)
    # 1 also means that the command itself failed.
    if result.returncode and not (found and all(job.finished for job in found)):
        raise Error(message_of(result))
    return found


def cancel(ids: Ids) -> None:
    """Cancels those of the jobs that are unfinished, and returns when their processes are gone."""
    if chosen := _selectors(ids):
        run("cancel", *chosen, detached=True)


def _selectors(ids: Ids) -> list[str]:
    given = [ids] if isinstance(ids, (int, str)) else list(ids)
    names = [each for each in given if isinstance(each, str)]
    if options := [name for name in names if name.startswith("-")]:
        raise ValueError(f"{options[0]} is not the id or the name of a job")
    return as_ranges(each for each in given if not isinstance(each, str)) + names


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
