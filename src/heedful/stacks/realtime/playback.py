"""Telling the Call what the agent said, once the client has played it."""

import asyncio
from dataclasses import dataclass

from heedful.call import Call
from heedful.stacks.realtime.events import Json, objects
from heedful.stacks.realtime.session import Format, Session

_TAIL_SECONDS = 0.3  # a cut this near the end loses only silence


@dataclass
class _Sound:
    """Of one response."""

    format: Format
    seconds: float = 0.0


class Playback:
    """The model speaks faster than real time, so `response.done` comes long before the last word."""

    def __init__(self, call: Call, session: Session) -> None:
        self._call, self._session = call, session
        self._loop = asyncio.get_running_loop()
        self._ends_at = 0.0  # when the client will have played all the audio that it has
        self._running: dict[object, _Sound] = {}  # by response, since they can overlap
        self._latest = _Sound(session.output)
        self._playing: list[tuple[asyncio.TimerHandle, str]] = []

    def started(self, response: Json) -> None:
        self._latest = self._running[response["id"]] = _Sound(self._session.output_of(response))

    def audio(self, response_id: object, delta: str) -> None:
        self._latest = self._running.get(response_id, self._latest)
        seconds = self._latest.format.seconds(len(delta) * 3 / 4)  # base64
        if not (self._latest.seconds or self._playing):
            self._call.agent_started()
        self._latest.seconds += seconds
        self._ends_at = max(self._ends_at, self._loop.time()) + seconds

    def done(self, response: Json, in_conversation: bool) -> None:
        sound = self._running.pop(response["id"], self._latest)
        parts = [part for item in objects(response, "output") for part in objects(item, "content")]
        text = " ".join(str(part.get("transcript") or part.get("text") or "") for part in parts).strip()
        if not (sound.seconds or (text and in_conversation)):
            return
        if response.get("status") != "completed" or not text:  # sound with no words may have asked anything
            self._call.agent_said(text, interrupted=True)
        elif self._ends_at > self._loop.time():
            self._playing.append((self._loop.call_at(self._ends_at, self._played), text))
        else:
            self._call.agent_said(text)

    def truncated(self, end_ms: object) -> None:
        """The client may be further behind than we took it to be."""
        last_word = self._latest.seconds - _TAIL_SECONDS
        if not (isinstance(end_ms, int | float) and end_ms / 1000 >= last_word > 0):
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
