"""Knowing when the guard's question has been put to the caller. Until then, nothing answers it."""

import asyncio

from heedful.call import Call
from heedful.stacks.gate import was_asked
from heedful.stacks.realtime.events import Json, objects
from heedful.stacks.realtime.session import Session


class Question:
    def __init__(self, call: Call, session: Session) -> None:
        self._call, self._session = call, session
        self._loop = asyncio.get_running_loop()
        self._say = ""
        self._played_at = 0.0  # when the client will have played all the audio that it has
        self._timer: asyncio.TimerHandle | None = None

    def expect(self, say: str) -> None:
        self.cancel()
        self._say = say

    def playing(self, audio: str) -> None:
        """The model speaks faster than real time, so `response.done` comes long before the last word."""
        seconds = self._session.output.seconds(len(audio) * 3 / 4)  # base64
        self._played_at = max(self._played_at, self._loop.time()) + seconds

    def interrupted(self) -> None:
        """The rest of the audio is thrown away, and with it any question that it held."""
        self.cancel()
        self._played_at = 0.0

    def responded(self, response: Json) -> None:
        if response.get("status") != "completed" or not self._is_in(response):
            return
        self.cancel()
        if self._played_at > self._loop.time():
            self._timer = self._loop.call_at(self._played_at, self._call.asked)
        else:
            self._call.asked()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _is_in(self, response: Json) -> bool:
        """A yes to something else that the model chose to say must not clear the tool."""
        if not self._say:
            return False
        parts = [part for item in objects(response, "output") for part in objects(item, "content")]
        return was_asked(
            self._say, " ".join(part.get("transcript") or part.get("text") or "" for part in parts)
        )
