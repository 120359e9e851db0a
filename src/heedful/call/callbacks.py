"""The host's own functions. However slow or faulty, they change no verdict and hold up no other caller."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from heedful.errors import HeedfulError
from heedful.guard.dialogue import ReadAnswer
from heedful.records import ANSWERS, Answer, Verdict
from heedful.workers import SerialQueue, callback_pool, current_pool, host_code

T = TypeVar("T")
OnEscalate = Callable[[Verdict], object]
OnSay = Callable[[str], object]

SETTLE_SECONDS = 0.5  # a callback this quick has run before the method that caused it returns

logger = logging.getLogger("heedful")


class Callbacks:
    """Runs one call's callbacks in order: a plain one on a thread, and an async one on its event loop."""

    def __init__(self) -> None:
        self._queue = SerialQueue(callback_pool)
        self._latest: tuple[Future[None], float] | None = None  # and until when it is waited for

    def wrap(self, name: str, callback: Callable[[T], object] | None) -> Callable[[T], None] | None:
        """A function that starts the callback, and so can be called from any thread, under a lock."""
        if callback is None:
            return None
        if inspect.iscoroutinefunction(callback):
            return _on_this_loop(name, callback)

        def run(value: T) -> None:
            try:
                callback(value)
            except Exception:
                logger.exception("%s failed", name)

        def start(value: T) -> None:
            self._latest = self._queue.submit(lambda: run(value)), time.monotonic() + SETTLE_SECONDS

        return start

    def settle(self) -> None:
        if pending := self._pending():
            wait([pending[0]], pending[1])

    async def asettle(self) -> None:
        if pending := self._pending():
            await asyncio.wait([asyncio.wrap_future(pending[0])], timeout=pending[1])

    def _pending(self) -> tuple[Future[None], float] | None:
        if not self._latest or self._latest[0].done() or current_pool():  # a callback cannot await itself
            return None
        future, until = self._latest
        return (future, left) if (left := until - time.monotonic()) > 0 else None


def safe_reader(reader: ReadAnswer) -> ReadAnswer:
    """A reader that fails, or gives anything but one of the answers, has read no yes."""
    if inspect.iscoroutinefunction(reader):
        raise HeedfulError(
            "read_answer must be a plain function, not an async one: it runs on a worker thread"
        )

    def read(text: str, question: str) -> Answer:
        try:
            with host_code():
                answer = reader(text, question)
        except Exception:
            logger.exception("read_answer failed")
            return "unclear"
        if answer not in ANSWERS:
            logger.error("read_answer must return one of %s", ", ".join(ANSWERS))
            return "unclear"
        return answer

    return read


def _on_this_loop(name: str, callback: Callable[[T], Any]) -> Callable[[T], None]:
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        raise HeedfulError(f"with an async {name}, make the Call inside the event loop") from None

    async def run(value: T) -> None:
        try:
            await callback(value)
        except Exception:
            logger.exception("%s failed", name)

    def start(value: T) -> None:
        if not loop.is_closed():
            asyncio.run_coroutine_threadsafe(run(value), loop)

    return start
