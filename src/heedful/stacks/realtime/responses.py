"""Who may start a response. One runs at a time, and none starts before the note on the last turn."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from heedful.errors import DataError
from heedful.stacks.realtime.events import Json, Send, dig, stamped

MAX_WAITING = 16

_ANSWER: Json = {"type": "response.create"}
_SPEAK: Json = {"type": "response.create", "response": {"tool_choice": "none"}}  # or it might retry for ever


class ResponseQueue:
    def __init__(self, to_upstream: Send, ready: Callable[[], Awaitable[None]]) -> None:
        self._to_upstream, self._ready = to_upstream, ready
        self._waiting: deque[list[Json]] = deque()  # the client's requests, each with its cancellation
        self._owed: Json | None = None  # our own request, which any other response makes needless
        self._sent: str | None = None  # the request that is yet to start or fail
        self._active: set[str] = set()
        self._asides: list[str] = []  # requests outside the conversation that are yet to start
        self._changed = asyncio.Event()

    async def request(self, event: Json) -> None:
        if dig(event, "response", "conversation") == "none":
            event = stamped(event)
            self._asides.append(event["event_id"])
            await self._to_upstream(event)
        elif len(self._waiting) < MAX_WAITING:
            self._waiting.append([event])
            self._changed.set()
        else:
            raise DataError(f"more than {MAX_WAITING} responses are waiting to start")

    async def cancel(self, event: Json) -> None:
        """A cancellation must not overtake the request that it is meant for."""
        if self._waiting and not (self._active or self._sent or event.get("response_id")):
            self._waiting[0][1:] = [event]
        else:
            await self._to_upstream(event)

    def answer_caller(self) -> None:
        self._owed = self._owed or _ANSWER
        self._changed.set()

    def caller_resumed(self) -> None:
        if self._owed is _ANSWER:
            self._owed = None

    def speak_line(self) -> None:
        self._owed = _SPEAK
        self._changed.set()

    def started(self, response: Json) -> None:
        if self._asides and response.get("conversation_id") is None:
            del self._asides[0]
            return
        if not self._sent:  # the upstream's own idea, as after its idle time-out
            self._owed = None
        self._sent = None
        self._active.add(response["id"])

    def holds(self, response: Json) -> bool:
        return response["id"] in self._active

    def finished(self, response: Json) -> None:
        self._active.discard(response["id"])
        self._changed.set()

    def failed(self, event_id: object) -> None:
        if event_id in self._asides:
            self._asides.remove(str(event_id))
        elif event_id in (self._sent, None):  # better a second error than a model that never speaks again
            self._sent = None
            self._changed.set()

    async def run(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            if self._may_start:
                await self._ready()
            if self._may_start:
                await self._start()

    @property
    def _may_start(self) -> bool:
        return bool(self._waiting or self._owed) and not (self._active or self._sent)

    async def _start(self) -> None:
        request, *cancellation = self._waiting.popleft() if self._waiting else [self._owed or _ANSWER]
        request = stamped(request)
        self._owed, self._sent = None, request["event_id"]
        for event in (request, *cancellation):
            await self._to_upstream(event)
