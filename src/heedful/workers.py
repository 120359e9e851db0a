"""One caller's work runs in order, on a pool of threads that all callers share."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


def cores() -> int:
    """Those that this process may use, which in a container can be fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    # Each model runs on the thread that calls it. The spare threads keep a slow transcription from
    # stalling other callers.
    return ThreadPoolExecutor(cores() + 2, thread_name_prefix="heedful")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


class SerialQueue:
    def __init__(self) -> None:
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._lock = threading.Lock()
        self._worker: int | None = None

    @property
    def inside(self) -> bool:
        """Whether one of this lane's own jobs is asking."""
        return self._worker == threading.get_ident()

    @property
    def backlog(self) -> int:
        return len(self._jobs)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Queue a job. It cannot be cancelled: a waiter who gives up must not drop the caller's audio."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        if self.inside:  # a host's callback; queued behind itself, it would wait for ever
            _run(job, future)
            return future
        with self._lock:
            self._jobs.append((job, future))
            idle = len(self._jobs) == 1
        if idle:
            _pool().submit(self._drain)
        return future

    def _drain(self) -> None:
        more = True
        while more:
            self._worker = threading.get_ident()
            _run(*self._jobs[0])
            self._worker = None
            with self._lock:
                self._jobs.popleft()
                more = bool(self._jobs)


def _run(job: Callable[[], T], future: Future[T]) -> None:
    try:
        future.set_result(job())
    except Exception as error:  # noqa: BLE001 - raised again in whoever waits
        future.set_exception(error)
