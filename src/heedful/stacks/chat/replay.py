"""From a history to the Call that it describes: the same on any replica, however late or slow."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from heedful.call import Call
from heedful.call.saved import SavedCall
from heedful.errors import DataError
from heedful.guard.events import Happened
from heedful.records import Arguments, Turn, Verdict
from heedful.stacks.chat import steps
from heedful.stacks.chat.cache import Cache
from heedful.stacks.chat.history import Asked, HandedOver, History, Ran, Spoke, Step

# A history has no clock, so the policy's deadlines are put as far off as a policy allows.
_DAY = 86_400
_NO_HURRY = {"answer_seconds": _DAY, "hearing_seconds": 600}


class Host(Protocol):
    @property
    def shadow(self) -> bool: ...
    def new_call(self) -> Call: ...
    async def check(self, call: Call, tool: str, arguments: Arguments, *, asked: bool = ...) -> Verdict: ...
    def escalated(self, call_id: str, verdict: Verdict) -> None: ...


class Replayer:
    def __init__(self, host: Host, log: Path | None, on_turn: Callable[[Turn], None]) -> None:
        self.host, self._log, self._on_turn = host, log, on_turn
        self._cache = Cache()

    async def replay(self, history: History) -> SavedCall:
        """Only what follows the last reply is news: nothing before it is logged or counted again."""
        done, cached = self._cache.longest(history.keys)
        saved = SavedCall.model_validate_json(cached) if cached else await self._begin(history.call_id)
        if saved.settings.words == "host":
            _require_words(history.steps)
        if past := history.steps[done : history.settled]:
            saved = await self._recall(saved, past)
        if news := history.steps[max(done, history.settled) :]:
            with self.resumed(saved) as call:
                for step in news:
                    assert isinstance(step, Spoke)
                    self._on_turn(await steps.hear(call, step))
                saved = (await _save(call)).model_copy(update={"policy": saved.policy})
        self._cache.put(history.keys[-1], saved.model_dump_json())
        return saved

    @contextmanager
    def resumed(self, saved: SavedCall) -> Iterator[Call]:
        """The call, on the record: its verdicts are logged, and the host hears of an escalation."""
        escalations: list[Verdict] = []
        saved = saved.model_copy(update={"shadow": self.host.shadow})
        try:
            with _restored(saved, self._log, escalations.append) as call:
                # The guard keeps the real policy, which the log names; only the wait for a thread is eased.
                call.policy = call.policy.model_copy(update=_NO_HURRY)
                yield call
        finally:
            for verdict in escalations:
                self.host.escalated(saved.id, verdict)

    async def _begin(self, call_id: str) -> SavedCall:
        # The release tells a replay of the log to start afresh, should an earlier call have had this id.
        saved = await _save(self.host.new_call())
        return saved.model_copy(update={"id": call_id, "unlogged": [Happened(kind="released")]})

    async def _recall(self, saved: SavedCall, past: list[Step]) -> SavedCall:
        policy = saved.policy
        quiet = saved.model_copy(update={"policy": policy.model_copy(update=_NO_HURRY), "shadow": False})
        escalations: list[Verdict] = []
        # Logging to nowhere leaves in `unlogged` just the events that the real log has yet to get.
        with _restored(quiet, self._log and Path(os.devnull), escalations.append) as call:
            for step in past:
                escalations.clear()
                if isinstance(step, Spoke):
                    await steps.hear(call, step)
                elif isinstance(step, Asked):
                    await steps.ask(call, step)
                elif isinstance(step, Ran):
                    await steps.run(call, step)
            saved = (await _save(call)).model_copy(update={"policy": policy})
        if HandedOver() in past:
            _hand_over(saved)
        elif escalations and isinstance(past[-1], Asked) and not self.host.shadow:
            self.host.escalated(saved.id, escalations[0])  # the model itself asked once too often
        return saved


@contextmanager
def _restored(saved: SavedCall, log: Path | None, on_escalate: Callable[[Verdict], None]) -> Iterator[Call]:
    for question in filter(None, (saved.guard.question, *saved.guard.answered)):
        question.deadline = time.time() + _DAY
    call = Call.from_json(saved.model_dump_json(), log=log, on_escalate=on_escalate)
    try:
        yield call
    finally:
        call.detach()  # or an open question would leave a timer behind, and escalate when it rang


async def _save(call: Call) -> SavedCall:
    return SavedCall.model_validate_json(await asyncio.to_thread(call.to_json))


def _hand_over(saved: SavedCall) -> None:
    """The call that caused the escalation was held, so the history may show nothing of it but our line."""
    state = saved.guard
    if not state.escalated:
        reason = "the call was handed over earlier"
        state.question, state.answered = None, []
        state.escalation = Verdict(decision="escalate", tool="", reason=reason, say=saved.policy.handover)


def _require_words(history: list[Step]) -> None:
    for step in history:
        if isinstance(step, Spoke) and step.audio and not step.text:
            raise DataError(f"messages.{step.message}: this server needs the words: add a text part")
