"""Between a voice framework's events and one Call. Nothing here blocks the audio path or raises into it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

import numpy as np

from heedful.call import Call
from heedful.call.hearer import Words
from heedful.call.listener import MAX_TEXT
from heedful.errors import AudioError, DataError
from heedful.stacks.gate import refusal

KEY_SECONDS = 0.6  # after a key, in case it begins a longer number
NOTE_SECONDS = 1.0  # the longest that a reply waits for its note; a later note goes with the next reply

logger = logging.getLogger("heedful")


class Bridge:
    def __init__(self, say: Callable[[str], Coroutine[Any, Any, None]], words: Words, **options: Any) -> None:
        """`say` speaks a line when the caller has stayed silent."""
        self.call = Call(words=words, **{"on_say": self._speak_up, **options})
        self._say, self._host_words = say, words == "host"
        self._tasks: set[asyncio.Task[Any]] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._ending: asyncio.Task[Any] | None = None
        self._replying = False  # to a key

    def feed(self, pcm: bytes, rate: int, channels: int, encoding: str = "pcm16") -> None:
        """One frame of the caller's audio. Only 16-bit audio may have several channels."""
        try:
            if channels > 1:
                pcm = np.frombuffer(pcm, "<i2").reshape(-1, channels).mean(axis=1).astype("<i2").tobytes()
            self.spawn(self.call.afeed(pcm, rate=rate, encoding=encoding))
        except (AudioError, ValueError):
            self.call.lost()
            logger.exception("cannot read the audio of call %s", self.call.id)

    def transcript(self, text: str) -> None:
        if self._host_words and text.strip():
            self.call.transcript(text[-MAX_TEXT:])

    def typed(self, text: str) -> None:
        self._ending = self.spawn(self.call.aunheard(text[:MAX_TEXT]))

    def press(self, keys: str, reply: Callable[[], Awaitable[object]]) -> None:
        """If the keys answer a question, `reply` has the agent go on, as a spoken answer would."""

        async def follow(pressing: Awaitable[object]) -> None:
            if await pressing and not self._replying:
                self._replying = True
                await asyncio.sleep(KEY_SECONDS)
                self._replying = False
                await reply()

        try:
            self.spawn(follow(self.call.apress(keys)))
        except DataError as error:
            logger.warning("call %s: %s", self.call.id, error)

    def end_turn(self) -> None:
        """Once for each of the caller's turns: a second time would count as a turn that was not heard."""
        self._ending = self.spawn(self.call.aend_turn())

    async def note(self) -> str:
        """As `Call.take_note`, once the turn that has just ended is heard."""
        ending, self._ending = self._ending, None
        if ending and not self.call.shadow:
            await asyncio.wait([ending], timeout=NOTE_SECONDS)
        return self.call.take_note()

    async def veto(self, tool: str, arguments: Mapping[str, Any]) -> str | None:
        """What to tell the LLM in place of the tool's result, or None if the tool may run."""
        if not self.call.policy.guards(tool):
            return None
        checking = self.call.acheck(tool, arguments, asked=False)
        if self.call.shadow:  # it is only for the log, so the tool does not wait for it
            self.spawn(checking)
            return None
        return None if (verdict := await checking) else refusal(verdict)

    def hang_up(self) -> asyncio.Task[Any]:
        return self.spawn(self.call.ahang_up())

    async def close(self) -> None:
        """Hang up, and give the last words time to be heard."""
        await asyncio.wait([self.hang_up()], timeout=self.call.policy.hearing_seconds)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """A fault is only logged here: Call has already counted that audio as lost."""
        task = asyncio.create_task(work)
        self._loop = task.get_loop()
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _speak_up(self, line: str) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(lambda: self.spawn(self._say(line)))

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("a fault in call %s", self.call.id, exc_info=error)
