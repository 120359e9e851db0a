"""Between a voice framework's events and one Call. Nothing here blocks the audio path or raises into it."""

import asyncio
import logging
from collections.abc import Coroutine, Mapping
from typing import Any

import numpy as np

from heedful.call import Call
from heedful.call.listener import MAX_TEXT, Words
from heedful.errors import AudioError
from heedful.stacks.gate import refusal, was_asked

NOTE_SECONDS = 1.0  # the longest that a reply waits for its note; a later note goes with the next reply

logger = logging.getLogger("heedful")


class Bridge:
    def __init__(self, call: Call, words: Words) -> None:
        self.call = call
        self._host_words = words == "host"
        self._tasks: set[asyncio.Task[Any]] = set()
        self._ending: asyncio.Task[Any] | None = None
        self._noted = 0  # turns whose notes have been handed out
        self._typed: set[str] = set()  # the words of turns that get none: the LLM can read them
        self._unspoken = ""  # the question that the agent has been told to ask

    def feed(self, pcm: bytes, rate: int, channels: int) -> None:
        """One frame of the caller's 16-bit audio."""
        try:
            if channels > 1:
                pcm = np.frombuffer(pcm, "<i2").reshape(-1, channels).mean(axis=1).astype("<i2").tobytes()
            self.spawn(self.call.afeed(pcm, rate=rate, encoding="pcm16"))
        except (AudioError, ValueError):
            self.call.lost()
            logger.exception("cannot read the audio of call %s", self.call.id)

    def transcript(self, text: str) -> None:
        if self._host_words and text.strip():
            self.call.transcript(text)

    def typed(self, text: str) -> None:
        """A turn that was not heard. It takes back a spoken yes, since it may say "stop"."""
        self._typed.add(text := text[:MAX_TEXT])
        self.spawn(self.call.aunheard(text))

    def end_turn(self) -> None:
        """Once for each of the caller's turns: a second time would count as a turn that was not heard."""
        self._ending = self.spawn(self.call.aend_turn())

    async def note(self) -> str:
        """As `take_note`, once the turn that has just ended is heard."""
        ending, self._ending = self._ending, None
        if ending:
            await asyncio.wait([ending], timeout=NOTE_SECONDS)
        return self.take_note()

    def take_note(self) -> str:
        """The latest note that the LLM has not had, or nothing."""
        turns = self.call.turns[self._noted :]
        self._noted += len(turns)
        spoken = [turn for turn in turns if turn.emotions or turn.text not in self._typed]
        return next((turn.note for turn in reversed(spoken) if turn.note), "")

    async def veto(self, tool: str, arguments: Mapping[str, Any]) -> str | None:
        """What to tell the LLM in place of the tool's result, or None if the tool may run."""
        if tool not in self.call.policy.tools:
            return None
        verdict = await self.call.acheck(tool, arguments, asked=False)
        if verdict.decision == "check":
            self._unspoken = verdict.say
        return None if verdict.allowed else refusal(verdict)

    def agent_said(self, text: str, *, interrupted: bool) -> None:
        """Goes by the words, so that a yes to a filler or to some other question clears nothing."""
        if self._unspoken and not interrupted and was_asked(self._unspoken, text):
            self._unspoken = ""
            self.call.asked()

    def hang_up(self) -> asyncio.Task[Any]:
        return self.spawn(self.call.ahang_up())

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """A fault is only logged here: Call has already counted that audio as lost."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("a fault in call %s", self.call.id, exc_info=error)
