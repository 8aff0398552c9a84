"""An Executor that runs each call as a job. One thread reads events and resolves the futures."""

from __future__ import annotations

import atexit
import concurrent.futures
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from importlib.util import find_spec
from itertools import chain, islice
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from . import _queue
from ._batch import Arguments, Batch
from ._events import EventStream
from ._future import Future, cancel_waiting
from ._job import UNFINISHED_STATES, Job
from ._program import Option, run_submit

T = TypeVar("T")
if TYPE_CHECKING:
    from typing_extensions import ParamSpec, Self

    P = ParamSpec("P")

# These decide which jobs there are, which is the Executor's own business.
RESERVED_OPTIONS = frozenset({"array", "dry_run", "from", "param", "params", "wait"})
INDEX_PARAM = "call"

_open_executors: set[Executor] = set()


class Call(NamedTuple):
    future: Future[Any]
    batch: Batch
    number: int


class Executor(concurrent.futures.Executor):
    """Runs each call as a job, in a new Python process.

    The options are those of `gpulot submit`, as in `Executor(gpu_mem="2G", time="1h")`.
    """

    def __init__(self, **options: Option) -> None:
        if reserved := sorted(RESERVED_OPTIONS & options.keys()):
            raise TypeError(
                f"an Executor makes a job for each call: omit {reserved[0]}"
            )
        if not find_spec("cloudpickle"):
            raise ModuleNotFoundError(
                f"gpulot.Executor needs cloudpickle; install it for {sys.executable}",
                name="cloudpickle",
            )
        run_submit(["--", sys.executable], {**options, "dry_run": True}, detached=True)
        self._options = options
        # Held from before a submit until its calls are listed, so that no event comes too early.
        self._lock = threading.Lock()
        self._calls: dict[int, Call] = {}
        self._refusal: RuntimeError | None = None
        self._closed = threading.Event()
        self._events = EventStream()
        _open_executors.add(self)
        self._thread = threading.Thread(target=self._follow, name="gpulot", daemon=True)
        self._thread.start()

    def submit(
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Queues `fn(*args, **kwargs)`. Raises at once if they cannot be pickled or queued."""
        return self._submit(fn, [(args, kwargs)], _name_of(fn))[0]

    def submit_each(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        params: Sequence[Mapping[str, object]] | None = None,
    ) -> list[Future[T]]:
        """Queues the calls that `map` would, with one submit, and returns their futures.

        `params` has a dict for each call, which `gpulot queue` and `report` show as its values.
        """
        calls: Iterator[Arguments] = ((args, {}) for args in zip(*iterables))
        return self._submit(fn, calls, _name_of(fn), params)

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        **newer: Any,
    ) -> Iterator[T]:
        """Queues all the calls with one submit, `chunksize` to a job, and yields their results."""
        if newer:  # Python 3.14's buffersize, which submits as the results are taken
            return super().map(fn, *iterables, timeout=timeout, **newer)
        if chunksize < 1:
            raise ValueError("chunksize must be at least 1")
        deadline = None if timeout is None else time.monotonic() + timeout
        if chunksize == 1:
            return _in_order(deque(self.submit_each(fn, *iterables)), deadline)
        rows = zip(*iterables)
        chunks = iter(lambda: list(islice(rows, chunksize)), [])
        calls: Iterator[Arguments] = (((chunk,), {}) for chunk in chunks)
        # A lambda is pickled whole, so the job need not import this package.
        futures: list[Future[Iterable[T]]] = self._submit(
            lambda chunk: [fn(*args) for args in chunk], calls, _name_of(fn)
        )
        return chain.from_iterable(_in_order(deque(futures), deadline))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """As for any Executor. Ctrl-C during the wait cancels all the jobs."""
        futures = self._refuse(RuntimeError("cannot submit a call after shutdown"))
        if cancel_futures:
            cancel_waiting(futures)
        if wait and threading.current_thread() is not self._thread:
            try:
                self._closed.wait()
            except KeyboardInterrupt:
                self.terminate()
                raise

    def terminate(self) -> None:
        """Shuts down and cancels every job, also the running ones. Returns when they are gone."""
        futures = self._refuse(RuntimeError("cannot submit a call after terminate"))
        _queue.cancel(future.job_id for future in futures)
        if threading.current_thread() is not self._thread:
            self._closed.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, KeyboardInterrupt):
            self.terminate()
        else:
            self.shutdown()

    def _submit(
        self,
        fn: Callable[..., T],
        calls: Iterable[Arguments],
        name: str,
        params: Sequence[Mapping[str, object]] | None = None,
    ) -> list[Future[T]]:
        self._check_open()
        batch = Batch(self._events.directory, fn, calls)
        futures: list[Future[T]] = []
        try:
            index, options = _numbering(batch.size, params)
            options = {"name": name, **self._options, **options}
            with self._lock:
                self._check_open()
                if batch.size:
                    command = ["--", *batch.command(), *index]
                    ids = run_submit(command, options, detached=True)
                    self._events.guard(ids)
                    futures = [Future(job) for job in ids]
                for number, future in enumerate(futures):
                    self._calls[future.job_id] = Call(future, batch, number)
        finally:
            if not futures:
                batch.remove()
        return futures

    def _check_open(self) -> None:
        if self._refusal:
            raise type(self._refusal)(*self._refusal.args)

    def _refuse(self, refusal: RuntimeError) -> list[Future[Any]]:
        """Takes no more calls from now on, and returns the futures of the unfinished jobs."""
        with self._lock:
            self._refusal = self._refusal or refusal
            self._stop_if_finished()
            return [call.future for call in self._calls.values()]

    def _stop_if_finished(self) -> None:
        if self._refusal and not self._calls:
            self._events.stop()

    def _follow(self) -> None:
        try:
            for events in self._events:
                self._apply(events)
        finally:
            cause = self._events.last_message()
            broken = concurrent.futures.BrokenExecutor(
                f"cannot follow the jobs: {cause}"
            )
            for future in self._refuse(broken):
                if future._mark_running():
                    future.set_exception(broken)
            self._events.close()
            self._calls.clear()
            _open_executors.discard(self)
            self._closed.set()

    def _apply(self, events: list[tuple[int, str]]) -> None:
        with self._lock:
            ours = [(job, state) for job, state in events if job in self._calls]

        @cache
        def failures() -> dict[int, Job]:
            ids = (job for job, state in ours if state not in UNFINISHED_STATES)
            return {job.id: job for job in _queue.jobs(ids)}

        for job, state in ours:
            call = self._calls.get(job)
            if call and state == "running":
                call.future._mark_running()
            elif call and state not in UNFINISHED_STATES:
                _resolve(call, state, partial(lambda job: failures()[job], job))
                call.batch.finish(call.number)
                with self._lock:
                    del self._calls[job]
                    self._stop_if_finished()


def _resolve(call: Call, state: str, describe: Callable[[], Job]) -> None:
    if state == "cancelled":
        call.future._mark_cancelled()
    if not call.future._mark_running():
        return
    try:
        result = call.batch.result(call.number, describe, state == "done")
    except BaseException as error:  # noqa: BLE001 - whatever the function raised
        call.future.set_exception(error)
    else:
        call.future.set_result(result)


def _numbering(
    size: int, params: Sequence[Mapping[str, object]] | None
) -> tuple[list[str], dict[str, Option]]:
    """The last word of the command, and the options, that give each job the index of its call."""
    if params is None:
        return (["0"], {}) if size == 1 else ([], {"array": f"0-{size - 1}"})
    if len(params) != size:
        raise ValueError(f"there are {size} calls, but params has {len(params)} dicts")
    if any(INDEX_PARAM in row for row in params):
        raise ValueError(f"the parameter {INDEX_PARAM} is taken: it numbers the calls")
    rows = [dict(row, **{INDEX_PARAM: number}) for number, row in enumerate(params)]
    return [f"{{{INDEX_PARAM}}}"], {"params": rows}


def _in_order(futures: deque[Future[T]], deadline: float | None) -> Iterator[T]:
    try:
        while futures:
            futures[0].result(None if deadline is None else deadline - time.monotonic())
            yield futures.popleft().result()
    finally:
        cancel_waiting(futures)


def _name_of(fn: object) -> str:
    while isinstance(fn, partial):
        fn = fn.func
    return str(getattr(fn, "__name__", type(fn).__name__)).strip("<>")


@atexit.register
def _finish_at_exit() -> None:
    """Waits for the calls, as the standard executors do, unless Ctrl-C ended the program."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for executor in list(_open_executors):
        if interrupted:
            executor.terminate()
        else:
            executor.shutdown()


def _disown_after_fork() -> None:
    for executor in _open_executors:
        executor._events.disown()
        executor._lock, executor._calls = threading.Lock(), {}
        executor._refusal = RuntimeError(
            "a forked process needs an Executor of its own"
        )
        executor._closed = threading.Event()
        executor._closed.set()
    _open_executors.clear()


os.register_at_fork(after_in_child=_disown_after_fork)
