"""The caller's audio into the Call, and notes out to the model. The audio never waits for the hearing."""

import asyncio
import base64
import logging
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from heedful.call import Call
from heedful.call.listener import MAX_TEXT
from heedful.records import RATE, Audio
from heedful.stacks.realtime import events
from heedful.stacks.realtime.events import Json, Send
from heedful.stacks.realtime.ports import Host
from heedful.stacks.realtime.session import Session

logger = logging.getLogger("heedful")

MAX_BEHIND_SECONDS = 30  # of audio; past this, a sender faster than the hearing must wait
_CHUNK_SECONDS, _TURN_SECONDS = 0.02, 0.2  # the least that each counts for, so that tiny ones add up too
_PAUSE = Audio([0.0] * RATE, RATE)


@dataclass(frozen=True)
class _Job:
    hearing: Coroutine[Any, Any, object]
    seconds: float
    noted: asyncio.Event | None  # for the end of a turn


class CallerInput:
    def __init__(self, call: Call, host: Host, session: Session, to_upstream: Send) -> None:
        self._call, self._host, self._session, self._to_upstream = call, host, session, to_upstream
        self._jobs: asyncio.Queue[_Job] = asyncio.Queue()
        self._behind = 0.0
        self._in_turn = False
        self._last_note: asyncio.Event | None = None
        self._counted = self._committed = 0  # turns

    def append(self, audio: object) -> None:
        if chunk := self._decode(audio):
            form, self._in_turn = self._session.input, True
            hearing = self._call.afeed(chunk, rate=form.rate, encoding=form.encoding)
            self._add(hearing, max(form.seconds(len(chunk)), _CHUNK_SECONDS))

    def end_turn(self) -> None:
        if self._in_turn:
            self._in_turn = False
            self._add(self._call.aend_turn(), _TURN_SECONDS, note=True)

    async def discard(self) -> None:
        """The model will never hear the uncommitted audio. Any speech in it must answer nothing."""
        if self._in_turn:
            self._in_turn = False
            self._add(self._call.afeed(_PAUSE), _PAUSE.seconds)  # ends any turn that is open
            await self._jobs.join()
            if len(self._call.turns) > self._committed:
                self._call.lost()

    def message(self, item: Json) -> None:
        """A whole turn of the caller's, spoken or typed."""
        parts = events.objects(item, "content")
        for part in (spoken := [part for part in parts if part.get("audio")]):
            if chunk := self._decode(part["audio"]):
                form, text = self._session.input, str(part.get("transcript") or "")[:MAX_TEXT] or None
                hearing = self._call.ahear(chunk, text, rate=form.rate, encoding=form.encoding)
                self._add(hearing, max(form.seconds(len(chunk)), _TURN_SECONDS), note=True)
        if (typed := " ".join(str(part.get("text") or "") for part in parts).strip()) or not spoken:
            self._add(self._call.aunheard(typed[:MAX_TEXT]), _TURN_SECONDS, note=bool(typed))

    async def room(self) -> None:
        if self._behind > MAX_BEHIND_SECONDS:
            await self._jobs.join()

    async def noted(self) -> None:
        """Wait for the notes on all turns so far. A late note costs only itself: the guard still waits."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._call.policy.hearing_seconds):
                while self._last_note and not self._last_note.is_set():
                    await self._last_note.wait()

    async def run(self) -> None:
        while True:
            job = await self._jobs.get()
            try:
                await job.hearing
            except Exception:  # the guard already counts it as not heard
                logger.exception("hearing failed on call %r", self._call.id)
                self._host.audio_lost()
            self._count()
            if job.noted:
                self._committed = len(self._call.turns)
                if note := self._call.take_note():
                    await self._to_upstream(events.system_message(note))
                job.noted.set()
            self._behind -= job.seconds
            self._jobs.task_done()

    def close(self) -> None:
        while not self._jobs.empty():
            self._jobs.get_nowait().hearing.close()  # the Call goes on with the work; nobody awaits it
        self._count()

    def _add(self, hearing: Coroutine[Any, Any, object], seconds: float, note: bool = False) -> None:
        job = _Job(hearing, seconds, asyncio.Event() if note else None)
        self._last_note = job.noted or self._last_note
        self._behind += seconds
        self._jobs.put_nowait(job)

    def _decode(self, audio: Any) -> bytes:
        try:
            return base64.b64decode(audio, validate=True)
        except (TypeError, ValueError):
            self._call.lost()
            return b""

    def _count(self) -> None:
        for turn in self._call.turns[self._counted :]:
            self._counted += 1
            self._host.heard(turn)
