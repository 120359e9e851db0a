"""Telling the Call what the agent said, once the client has played it."""

import asyncio

from heedful.call import Call
from heedful.stacks.realtime.events import Json, objects
from heedful.stacks.realtime.session import Session

_TAIL_SECONDS = 0.3  # a cut this near the end loses only silence


class Playback:
    """The model speaks faster than real time, so `response.done` comes long before the last word."""

    def __init__(self, call: Call, session: Session) -> None:
        self._call, self._session, self._format = call, session, session.output
        self._loop = asyncio.get_running_loop()
        self._ends_at = 0.0  # when the client will have played all the audio that it has
        self._seconds = 0.0  # of audio in the latest response
        self._playing: list[tuple[asyncio.TimerHandle, str]] = []

    def started(self, response: Json) -> None:
        self._format, self._seconds = self._session.output_of(response), 0.0

    def audio(self, delta: str) -> None:
        seconds = self._format.seconds(len(delta) * 3 / 4)  # base64
        self._ends_at, self._seconds = (
            max(self._ends_at, self._loop.time()) + seconds,
            self._seconds + seconds,
        )

    def done(self, response: Json, in_conversation: bool) -> None:
        parts = [part for item in objects(response, "output") for part in objects(item, "content")]
        text = " ".join(str(part.get("transcript") or part.get("text") or "") for part in parts).strip()
        if not (self._seconds or (text and in_conversation)):
            return
        if response.get("status") != "completed" or not text:  # sound with no words may have asked anything
            self._call.agent_said(text, interrupted=True)
        elif self._ends_at > self._loop.time():
            self._playing.append((self._loop.call_at(self._ends_at, self._played), text))
        else:
            self._call.agent_said(text)

    def truncated(self, end_ms: object) -> None:
        """The client may be further behind than we took it to be."""
        if not (isinstance(end_ms, int | float) and end_ms / 1000 >= self._seconds - _TAIL_SECONDS > 0):
            self.interrupted()
            self._call.agent_said("", interrupted=True)

    def interrupted(self) -> None:
        """The rest of the audio is thrown away."""
        for timer, text in self._playing:
            timer.cancel()
            self._call.agent_said(text, interrupted=True)
        self._playing, self._ends_at = [], 0.0

    def _played(self) -> None:
        self._call.agent_said(self._playing.pop(0)[1])
