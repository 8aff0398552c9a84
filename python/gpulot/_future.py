"""The future of a call that runs as a job."""

from __future__ import annotations

import concurrent.futures
import threading
from collections.abc import Iterable
from typing import Any, TypeVar

from . import _queue

T = TypeVar("T")


class Future(concurrent.futures.Future[T]):
    """A standard future that also has `job_id`."""

    def __init__(self, job_id: int) -> None:
        super().__init__()
        self.job_id = job_id
        self._has_left_pending = threading.Lock()

    def cancel(self) -> bool:
        """Takes the job out of the queue, unless it has started."""
        cancel_waiting([self])
        return self.cancelled()

    def _mark_cancelled(self) -> bool:
        """Returns whether this call cancelled the future."""
        if not self._has_left_pending.acquire(blocking=False):
            return False
        super().cancel()
        self.set_running_or_notify_cancel()  # wakes as_completed
        return True

    def _mark_running(self) -> bool:
        """Returns whether the future awaits a result, which it does unless it was cancelled."""
        if self._has_left_pending.acquire(blocking=False):
            self.set_running_or_notify_cancel()
        return self.running()


def cancel_waiting(futures: Iterable[Future[Any]]) -> None:
    """Cancels those that have not started, with one command."""
    _queue.cancel([future.job_id for future in futures if future._mark_cancelled()])
