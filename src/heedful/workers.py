"""The threads that all callers share. One caller's work runs in order, and never holds up another's."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

MAX_IN_HOST_CODE = 64  # calls that can be inside a slow callback at once, before others wait for them

_current = threading.local()


def cores() -> int:
    """Those that this process may use, which in a container can be fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Runs `slots` jobs at once. It starts threads only as it needs them."""

    def __init__(self, slots: int, spare: int = 0) -> None:
        self.slots = threading.Semaphore(slots)
        self.threads = ThreadPoolExecutor(slots + spare, thread_name_prefix="heedful")


@cache
def hearing_pool() -> Pool:
    # Each model runs on the thread that calls it. The extra slots keep a slow transcription from
    # stalling other callers.
    return Pool(cores() + 2, MAX_IN_HOST_CODE)


@cache
def deep_pool() -> Pool:
    """Its slots count the jobs that wait, too. More of them would only be late."""
    pool = Pool(cores())
    pool.slots.release(2 * cores())
    return pool


@cache
def callback_pool() -> Pool:
    return Pool(MAX_IN_HOST_CODE)


@cache
def _clock() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="heedful-clock", daemon=True).start()
    return loop


if hasattr(os, "register_at_fork"):
    for _threads in (hearing_pool, deep_pool, callback_pool, _clock):
        os.register_at_fork(after_in_child=_threads.cache_clear)  # threads do not survive a fork


def current_pool() -> Pool | None:
    return getattr(_current, "pool", None)


@contextmanager
def host_code() -> Iterator[None]:
    """Give this job's slot to another caller, while waiting for code that may be slow."""
    if pool := current_pool():
        pool.slots.release()
    try:
        yield
    finally:
        if pool:
            pool.slots.acquire()


def call_later(seconds: float, job: Callable[[], None]) -> Future[None]:
    """One thread keeps every call's time, so the job must be quick. It can be cancelled."""

    async def run() -> None:
        await asyncio.sleep(seconds)
        job()

    return asyncio.run_coroutine_threadsafe(run(), _clock())


def either(future: Future[None], seconds: float) -> Future[None]:
    """Done when `future` is, or after so long."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()

    def finish(_: object = None) -> None:
        with suppress(InvalidStateError):
            done.set_result(None)

    future.add_done_callback(finish)
    call_later(seconds, finish)
    return done


class SerialQueue:
    """Jobs that run one after another, on whichever thread of a pool is free."""

    def __init__(self, pool: Callable[[], Pool]) -> None:
        self._pool = pool
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._lock = threading.Lock()

    @property
    def backlog(self) -> int:
        return len(self._jobs)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Queue a job. It cannot be cancelled: a waiter who gives up must not drop the caller's audio."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            self._jobs.append((job, future))
            idle = len(self._jobs) == 1
        if idle:
            self._pool().threads.submit(self._drain)
        return future

    def _drain(self) -> None:
        _current.pool = pool = self._pool()
        more = True
        with pool.slots:
            while more:
                _run(*self._jobs[0])
                with self._lock:
                    self._jobs.popleft()
                    more = bool(self._jobs)


def _run(job: Callable[[], T], future: Future[T]) -> None:
    try:
        future.set_result(job())
    except Exception as error:  # noqa: BLE001 - raised again in whoever waits
        future.set_exception(error)
