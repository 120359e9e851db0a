"""The session's settings, as the upstream confirms them.

Server VAD would start a response before the note is ready. So the upstream is told `create_response: false`,
the relay creates those responses, and the client is shown the setting that it chose.
"""

import asyncio
import copy
from dataclasses import dataclass
from typing import Any

from heedful.errors import DataError
from heedful.stacks.realtime.events import Json, Send, dig, stamped

CONFIRM_SECONDS = 10


@dataclass(frozen=True)
class Format:
    encoding: str
    rate: int

    def seconds(self, size: float) -> float:
        return size / self.rate / (2 if self.encoding == "pcm16" else 1)


_PCM = Format("pcm16", 24_000)
_FORMATS = {
    **dict.fromkeys(["audio/pcm", "pcm16"], _PCM),
    **dict.fromkeys(["audio/pcmu", "g711_ulaw"], Format("mulaw", 8_000)),
    **dict.fromkeys(["audio/pcma", "g711_alaw"], Format("alaw", 8_000)),
}


class Session:
    def __init__(self, to_upstream: Send) -> None:
        self.input = self.output = _PCM
        self.settings: Json = {}
        self._to_upstream = to_upstream
        self._client_wants_responses = True
        self._update: Json | None = None  # the one that awaits its answer
        self._update_wants_responses = True
        self._update_is_ours = False
        self._answered = asyncio.Event()

    @property
    def transcribes(self) -> bool:
        nested = dig(self.settings, "audio", "input", "transcription")
        return nested is not None or self.settings.get("input_audio_transcription") is not None

    @property
    def relay_responds(self) -> bool:
        """Whether it falls to the relay to create a response when the caller stops."""
        return self._client_wants_responses and dig(_vad(self.settings), "create_response") is False

    @property
    def interrupts(self) -> bool:
        return dig(_vad(self.settings), "interrupt_response") is not False

    def output_of(self, response: Json) -> Format:
        """A response can have a format of its own."""
        return _format(response, "output") or self.output

    async def start(self) -> None:
        """Wait for `session.created`, and take over from its VAD."""
        await self._answer()
        if vad := _vad(self.settings):
            detection = {"turn_detection": dict(vad)}
            nested = {"type": "realtime", "audio": {"input": detection}}
            settings = detection if "turn_detection" in self.settings else nested
            await self.update({"type": "session.update", "session": settings}, ours=True)

    async def update(self, event: Json, ours: bool = False) -> None:
        """Returns once the upstream has answered, since only then is the next chunk's format known."""
        self._update_wants_responses = self._client_wants_responses
        if vad := _vad(event.get("session")):
            self._update_wants_responses = vad.get("create_response") is not False
            vad["create_response"] = False
        self._update, self._update_is_ours = stamped(event), ours
        self._answered.clear()
        await self._to_upstream(self._update)
        await self._answer()

    def confirm(self, event: Json) -> Json | None:
        """Take in `session.created` or `session.updated`. Returns what the client should see of it."""
        self.settings = event["session"]
        for settings in (dig(self._update, "session"), self.settings):
            self.input = _format(settings, "input") or self.input
            self.output = _format(settings, "output") or self.output
        if self._update:
            self._client_wants_responses = self._update_wants_responses
        shown = event
        if self._update and self.relay_responds:
            shown = copy.deepcopy(event)
            _vad(shown["session"])["create_response"] = True
        return None if self._finish() else shown

    def failed(self, event_id: object) -> bool:
        """Take in an error. Returns whether it answers an update that the client never sent."""
        return self._update is not None and event_id == self._update["event_id"] and self._finish()

    def _finish(self) -> bool:
        ours, self._update, self._update_is_ours = self._update_is_ours, None, False
        self._answered.set()
        return ours

    async def _answer(self) -> None:
        try:
            async with asyncio.timeout(CONFIRM_SECONDS):  # `wait_for` can swallow a cancellation in 3.11
                await self._answered.wait()
        except TimeoutError:
            raise DataError(f"the upstream did not confirm the session in {CONFIRM_SECONDS} s") from None


def _vad(settings: Any) -> Json:
    """Empty with manual turns, and in a session that never responds."""
    vad = dig(settings, "audio", "input", "turn_detection") or dig(settings, "turn_detection")
    return vad if isinstance(vad, dict) and settings.get("type") != "transcription" else {}


def _format(settings: Any, side: str) -> Format | None:
    stated = dig(settings, "audio", side, "format") or dig(settings, f"{side}_audio_format")
    if not stated:
        return None
    name = stated.get("type", "audio/pcm") if isinstance(stated, dict) else stated
    if (known := _FORMATS.get(str(name))) is None:
        raise DataError(f"heedful does not know the audio format {name!r}: use audio/pcm, pcmu or pcma")
    return Format("pcm16", dig(stated, "rate") or known.rate) if known is _PCM else known
