"""Runs functions and commands in shares of a GPU, through the `gpulot` program on PATH.

with gpulot.Executor(gpu_mem="2G") as pool:
    losses = list(pool.map(train, configs))
"""

from ._errors import (
    Error,
    JobCancelled,
    JobError,
    JobKilled,
    JobLost,
    JobTimedOut,
    OutOfGpuMemory,
)
from ._executor import Executor
from ._future import Future
from ._job import Job
from ._program import Option
from ._queue import cancel, jobs, submit, wait

__all__ = [
    "Error",
    "Executor",
    "Future",
    "Job",
    "JobCancelled",
    "JobError",
    "JobKilled",
    "JobLost",
    "JobTimedOut",
    "Option",
    "OutOfGpuMemory",
    "cancel",
    "jobs",
    "submit",
    "wait",
]
