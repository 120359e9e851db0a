"""From a history to the Call that it describes: the same on any replica, however late or slow."""

import asyncio
import base64
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Protocol

from heedful.call import Call
from heedful.call.history import HistoryCall
from heedful.call.journal import Log
from heedful.call.listener import MAX_TEXT
from heedful.call.resumable import Raised
from heedful.call.saved import SavedCall
from heedful.errors import AudioError, DataError, ModelError
from heedful.guard.action import Action
from heedful.records import Arguments, Turn, Verdict
from heedful.stacks.chat.cache import Cache
from heedful.stacks.chat.history import BREAK, History, Said, Spoke, Step

logger = logging.getLogger("heedful")


class Host(Protocol):
    @property
    def shadow(self) -> bool: ...
    def new_call(self, *, id: str) -> Call: ...
    async def check(self, call: Call, tool: str, arguments: Arguments, *, asked: bool = ...) -> Verdict: ...
    async def escalated(self, call_id: str, key: bytes, raised: Raised) -> None: ...


class Replayer:
    def __init__(self, host: Host, log: Log | None, on_turn: Callable[[Turn], None]) -> None:
        self.host, self._log, self._on_turn = host, log, on_turn
        self._cache = Cache()
        self._asked = Cache()  # actions with an unspoken bound value, by the history before the question

    async def replay(self, history: History) -> SavedCall:
        """Only what follows the last reply is news: nothing before it is logged or counted again."""
        done, cached = self._cache.longest(history.keys)
        saved = (
            SavedCall.model_validate_json(cached)
            if cached
            else await _save(self.host.new_call(id=history.call_id))
        )
        saved = saved.model_copy(update={"log_key": history.log_key})
        if saved.settings.words == "host":
            _require_words(history.steps)
        if not cached or done < history.settled:
            saved = await self._recall(saved, history, done, afresh=not cached)
        for place in range(max(done, history.settled), len(history.steps)):
            async with self.resumed(saved, history.keys[place + 1]) as call:
                step = history.steps[place]
                assert isinstance(step, Spoke)
                self._on_turn(await _hear(call, step))
                saved = await _save(call)
        self._cache.put(history.keys[-1], saved.model_dump_json())
        return saved

    @asynccontextmanager
    async def resumed(self, saved: SavedCall, key: bytes) -> AsyncIterator[HistoryCall]:
        """The call, on the record: its verdicts are logged, and the host hears of an escalation."""
        with _restored(saved, self.host.shadow, self._log) as call:
            try:
                yield call
            finally:
                if not (saved.guard.escalated or call.shadow) and call.escalation is not None:
                    await self.host.escalated(saved.id, key, call.raised)

    def remember(self, key: bytes, action: Action | None) -> None:
        """What the reply to this history asks about, if its words alone will not tell."""
        if action and not action.exact:
            self._asked.put(key, action.model_dump_json())

    def _remembered(self, key: bytes) -> Action | None:
        _, saved = self._asked.longest([key])
        return Action.model_validate_json(saved) if saved else None

    async def _recall(self, saved: SavedCall, history: History, done: int, afresh: bool) -> SavedCall:
        # Logging to nowhere leaves in the saved call just the events that the real log has yet to get.
        with _restored(saved, False, self._log and Path(os.devnull)) as call:
            if afresh:
                call.start_afresh()
            untold = None  # the history up to an escalation that the caller has not been told of
            for place, step in enumerate(history.steps[done : history.settled], done):
                was_escalated = call.escalation is not None
                if isinstance(step, Spoke):
                    await _hear(call, step)
                elif isinstance(step, Said):
                    remembered = self._remembered(history.keys[place])
                    await call.recall_said(step.text, step.text.rpartition(BREAK)[2], remembered)
                else:
                    await call.recall_run(step.tool, step.arguments or {})
                await call.aflush()
                if not was_escalated and call.escalation is not None:
                    untold = history.keys[place + 1]
            # The request that should have reported it failed, or the model itself asked once too often.
            if untold and call.has_line and not self.host.shadow:
                await self.host.escalated(saved.id, untold, call.raised)
            return await _save(call)


@contextmanager
def _restored(saved: SavedCall, shadow: bool, log: Log | None) -> Iterator[HistoryCall]:
    call = HistoryCall.from_json(saved.model_copy(update={"shadow": shadow}).model_dump_json(), log=log)
    try:
        yield call
    finally:
        call.detach()


async def _save(call: Call) -> SavedCall:
    return SavedCall.model_validate_json(await asyncio.to_thread(call.to_json))


async def _hear(call: Call, step: Spoke) -> Turn:
    """A fault ends the request. To go on without the turn would give a verdict that no replica shares."""
    if step.audio is None:
        return await call.aunheard(step.text[:MAX_TEXT])
    try:
        data = step.audio.rpartition(",")[2]  # some providers take a data URL
        audio = await asyncio.to_thread(base64.b64decode, data)
    except ValueError as error:
        raise DataError(f"messages.{step.message}: input_audio.data is not base64") from error
    try:
        return await call.ahear(audio, step.text or None)
    except (AudioError, DataError) as error:
        raise DataError(f"messages.{step.message}: {error}") from error
    except Exception as error:
        logger.exception("hearing failed in call %r", call.id)
        raise ModelError(f"messages.{step.message}: the hearing failed; try again") from error


def _require_words(history: list[Step]) -> None:
    for step in history:
        if isinstance(step, Spoke) and step.audio and not step.text:
            raise DataError(f"messages.{step.message}: this server needs the words: add a text part")
