"""How many calls come in. A new one is refused, so that those already open are served."""

import asyncio
import time

from starlette.types import ASGIApp, Receive, Scope, Send

from heedful.server.access import error_response
from heedful.server.disconnect import until_client_leaves
from heedful.server.metrics import Metrics
from heedful.workers import SerialQueue, hearing_pool

# A check on a call that is already open must get through a full house.
_COUNTED = ("/v1/hear", "/v1/chat/completions", "/v1/realtime", "/v1/calls", "/page/talk")

DRAINING = "this server is shutting down"
MAX_LAG_SECONDS = 0.5
_TICK_SECONDS, _SMOOTHING = 0.1, 0.2
_ALWAYS_ADMITTED = 8  # so few cannot be the cause of a lag


class Capacity:
    def __init__(self, max_calls: int, metrics: Metrics) -> None:
        self.open, self.draining, self.metrics = 0, False, metrics
        self._max_calls, self._lag = max_calls, 0.0

    @property
    def refusal(self) -> tuple[str, str] | None:
        """The name of the limit, and what the client is told."""
        if self.draining:
            return "draining", DRAINING
        if self.open >= self._max_calls:
            return "calls", f"the limit of {self._max_calls} calls at once is reached"
        if self._lag > MAX_LAG_SECONDS and self.open >= _ALWAYS_ADMITTED:
            return "load", f"this server is at its capacity, with {self.open} calls"
        return None

    def count(self, change: int) -> None:
        self.open += change
        self.metrics.calls.set(self.open)

    async def watch_lag(self) -> None:
        """How long a job waits that goes as audio does: by the event loop, then the hearing's threads."""
        while True:
            due = time.monotonic() + _TICK_SECONDS
            await asyncio.sleep(_TICK_SECONDS)
            await asyncio.wrap_future(SerialQueue(hearing_pool).submit(lambda: None))
            self._lag += _SMOOTHING * (time.monotonic() - due - self._lag)
            self.metrics.lag.set(self._lag)


class Admission:
    def __init__(self, app: ASGIApp, capacity: Capacity) -> None:
        self._app, self._capacity = app, capacity

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") not in _COUNTED:
            return await self._app(scope, receive, send)
        if refusal := self._capacity.refusal:
            self._capacity.metrics.refused.labels(refusal[0]).inc()
            return await error_response(503, refusal[1])(scope, receive, send)
        self._capacity.count(1)
        try:
            if scope["type"] == "http":
                await until_client_leaves(self._app, scope, receive, send)
            else:
                await self._app(scope, receive, send)
        finally:
            self._capacity.count(-1)
