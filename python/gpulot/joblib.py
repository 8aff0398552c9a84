"""Importing this gives joblib the backend "gpulot", which runs each call as a job.

with joblib.parallel_config(backend="gpulot", gpu_mem="2G"):
    losses = joblib.Parallel()(joblib.delayed(train)(rate) for rate in rates)
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import joblib
from joblib.parallel import ParallelBackendBase

from . import Executor, Option


class GpulotBackend(ParallelBackendBase):
    """Keeps up to `n_jobs` jobs in the queue. The options are those of `gpulot.Executor`."""

    default_n_jobs = -1
    supports_retrieve_callback = True

    def __init__(self, nesting_level: int | None = None, **options: Option) -> None:
        super().__init__(nesting_level=nesting_level)
        self._options: dict[str, Option] = {"name": "joblib", **options}
        self._pools: tuple[Executor, ThreadPoolExecutor] | None = None

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        # Told 1, joblib would make the calls itself, outside any lot.
        return max(_count_jobs(n_jobs), 2)

    def configure(self, n_jobs: int = 1, parallel: Any = None, **_: object) -> int:
        self.parallel = parallel
        self._pools = Executor(**self._options), ThreadPoolExecutor(_count_jobs(n_jobs))
        return self.effective_n_jobs(n_jobs)

    def submit(
        self,
        func: Callable[[], Any],
        callback: Callable[[Future[Any]], None] | None = None,
    ) -> Future[Any]:
        assert self._pools
        jobs, threads = self._pools
        future = threads.submit(partial(_call_in_job, jobs, func))
        if callback:
            future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        return future.result()

    def terminate(self) -> None:
        if self._pools:
            jobs, threads = self._pools
            jobs.terminate()
            threads.shutdown()
            self._pools = None

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self.terminate()
        if ensure_ready:
            self.configure(self.parallel.n_jobs, self.parallel)


def _call_in_job(jobs: Executor, func: Callable[[], Any]) -> Any:
    return jobs.submit(func).result()


def _count_jobs(n_jobs: int | None) -> int:
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0")
    n_jobs = n_jobs or -1
    return n_jobs if n_jobs > 0 else max(int(joblib.cpu_count()) + 1 + n_jobs, 1)


joblib.register_parallel_backend("gpulot", GpulotBackend)
