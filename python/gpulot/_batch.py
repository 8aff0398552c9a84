"""The files of the calls that were submitted together, in a directory of their own.

function        sys.path and sys.argv, marshalled, and then the pickled function
N.arguments     the pickled arguments and keywords of call N
N.outcome       None, marshalled, and then the pickled result; or the exception's summary and
                traceback, marshalled, and then the exception if it could be pickled
"""

from __future__ import annotations

import marshal
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ._errors import JobError, error_for, lacked_gpu_memory
from ._job import Job

Arguments = tuple[Sequence[object], Mapping[str, object]]


class RemoteTraceback(Exception):
    """The cause of an exception from a job, so that Python prints the job's traceback with it."""


class Batch:
    def __init__(
        self, parent: str, function: Callable[..., object], calls: Iterable[Arguments]
    ) -> None:
        """Writes the files, and leaves none if something cannot be pickled."""
        import cloudpickle

        from ._function_pickler import FunctionPickler

        self.directory = Path(tempfile.mkdtemp(dir=parent))
        self.size = 0
        try:
            with (self.directory / "function").open("wb") as file:
                path = [os.path.abspath(entry) for entry in sys.path]
                marshal.dump((path, list(map(str, sys.argv))), file)
                FunctionPickler(file).dump(function)
            for arguments in calls:
                with (self.directory / f"{self.size}.arguments").open("wb") as file:
                    cloudpickle.dump(arguments, file)
                self.size += 1
        except BaseException:
            self.remove()
            raise
        self._unfinished = self.size

    def command(self) -> list[str]:
        """What a job runs. It takes the call's index as one more word, or from its array."""
        worker = Path(__file__).absolute().with_name("_worker.py")
        return [sys.executable, str(worker), str(self.directory)]

    def result(self, index: int, describe: Callable[[], Job], succeeded: bool) -> Any:
        """Returns what the call returned, or raises what it raised or what ended its job."""
        try:
            file = (self.directory / f"{index}.outcome").open("rb")
        except FileNotFoundError:
            raise error_for(describe()) from None
        with file:
            failure = marshal.load(file)
            if failure is None and succeeded:
                return pickle.load(file)
            job = describe()
            if failure is None or job.state != "failed" or job.signal:
                raise error_for(job)
            error = _load_exception(file, job, *failure)
        if lacked_gpu_memory(job):
            raise error_for(job) from error
        raise error

    def finish(self, index: int) -> None:
        """Removes the files of that call, and after the last call the directory."""
        for kind in ("arguments", "outcome"):
            (self.directory / f"{index}.{kind}").unlink(missing_ok=True)
        self._unfinished -= 1
        if not self._unfinished:
            self.remove()

    def remove(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)


def _load_exception(
    file: BinaryIO, job: Job, summary: str, traceback: str
) -> BaseException:
    cause = RemoteTraceback(f"in job {job.id}\n{traceback.rstrip()}")
    error: BaseException
    try:
        error = pickle.load(file)
        error.__cause__ = cause
    except Exception:  # noqa: BLE001 - unpickling can raise anything
        message = f"job {job.id} raised an exception that cannot be pickled: {summary}"
        error = JobError(message, job)
        error.__cause__ = cause
    return error
