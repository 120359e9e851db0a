"""The upstream's transcripts, which come when they like: after the tool call, out of order, or never.

A Call counts the transcripts that it is owed, but only with `words="host"`, and by its own turns. Here the
upstream's turns are followed by their ids, which also covers transcription that fails or is turned on late.
"""

import asyncio

from heedful.call import Call
from heedful.call.listener import MAX_TEXT
from heedful.stacks.realtime.events import Json
from heedful.stacks.realtime.session import Session

_IN_PROGRESS = "speech that is not yet committed"


class Transcripts:
    def __init__(self, call: Call, session: Session) -> None:
        self._call, self._session = call, session
        self._due: set[str] = set()
        self._failed = False
        self._changed = asyncio.Event()

    def take(self, event: Json) -> None:
        match event["type"]:
            case "input_audio_buffer.speech_started" if self._session.transcribes:
                self._due.add(_IN_PROGRESS)
            case "input_audio_buffer.cleared":
                self._due.discard(_IN_PROGRESS)
            case "input_audio_buffer.committed":
                self._due.discard(_IN_PROGRESS)
                if self._session.transcribes:
                    self._due.add(event["item_id"])
            case "conversation.item.input_audio_transcription.completed":
                self._call.transcript(event["transcript"][-MAX_TEXT:])
                self._due.discard(event["item_id"])
            case "conversation.item.input_audio_transcription.failed":
                self._failed |= event["item_id"] in self._due
                self._due.discard(event["item_id"])
            case _:
                return
        self._changed.set()

    def forget(self) -> None:
        """A question is about to be asked, and no earlier turn can be its answer."""
        self._due.clear()
        self._failed = False

    async def catch_up(self) -> None:
        """Words that never come may have been a refusal, so they count as lost."""
        try:
            async with asyncio.timeout(self._call.policy.hearing_seconds):
                while self._due and not self._failed:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            self._failed = True
        if self._failed:
            self._call.lost()
            self.forget()
