"""One second listen, in the background. When it is late or overloaded, the first hearing's word stands."""

import logging
import time
from concurrent.futures import Future

from heedful.hearing import second_listen
from heedful.workers import deep_pool, host_code

logger = logging.getLogger("heedful")


class DeepListen:
    def __init__(self, suspect: second_listen.Suspect, patience: float) -> None:
        """It is given `patience` seconds from now."""
        self._until = time.monotonic() + patience
        self._future: Future[float] | None = None
        if (pool := deep_pool()).slots.acquire(blocking=False):
            self._future = pool.threads.submit(second_listen.listen, suspect)
            self._future.add_done_callback(lambda _: pool.slots.release())

    @property
    def over(self) -> bool:
        return not self._future or self._future.done() or time.monotonic() > self._until

    def cancel(self) -> None:
        if self._future:
            self._future.cancel()

    def shift(self) -> float:
        """Waits for what `second_listen.listen` gives, or gives 0."""
        if not self._future:
            logger.warning("the deep hearing is overloaded, and skipped a turn")
            return 0.0
        try:
            with host_code():
                return self._future.result(max(self._until - time.monotonic(), 0))
        except TimeoutError:
            self.cancel()
            logger.warning("the deep hearing was too late for a turn; load it first with heedful.warm_up")
        except Exception:
            logger.exception("the deep hearing failed")
        return 0.0
