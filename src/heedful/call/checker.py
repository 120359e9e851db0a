"""Getting a tool call ready for the guard: what its check must wait for, and what the guard is told."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from typing import Any

from heedful.call import given
from heedful.call.intake import Intake
from heedful.call.listener import Listener
from heedful.call.runner import GuardRunner
from heedful.guard.action import as_json
from heedful.guard.events import Checked
from heedful.records import Arguments
from heedful.workers import either

PRESSURE_SECONDS = 1.5  # that a check waits for the host's words, which it may never send, to look for it

Wait = tuple[Future[Any], float]  # with the seconds that are left for it


class Checker:
    def __init__(self, runner: GuardRunner, listener: Listener, intake: Intake) -> None:
        self.facts: Arguments = {}
        self._runner, self._listener, self._intake = runner, listener, intake
        self._policy = runner.guard.policy

    def waits(self, called: str) -> Iterator[Wait]:
        """In turn: each is known only once the one before it is over."""
        tool, state, seconds = (
            self._policy.guards(called),
            self._runner.guard.state,
            self._policy.hearing_seconds,
        )
        if tool is None or state.escalated:
            return
        deadline, rule = time.monotonic() + seconds, self._policy.tools[tool]
        yield self._intake.queue(self._listener.catch_up), seconds
        may_refuse = tool in state.questions_asked or state.questions
        if (words := self._listener.awaited_words) and (may_refuse or rule.reads_words):
            yield words, max(deadline - time.monotonic(), 0)
        elif words and "pressure" in rule.cues:
            yield either(words, min(PRESSURE_SECONDS, seconds)), seconds + 1

    def catch_up(self, tool: str) -> bool:
        """Whether all that the check must wait for came in time."""
        return all(wait([step], seconds).done for step, seconds in self.waits(tool))

    async def acatch_up(self, tool: str) -> bool:
        for step, seconds in self.waits(tool):
            if not (await asyncio.wait([asyncio.wrap_future(step)], timeout=seconds))[0]:
                return False
        return True

    def event(self, tool: str, arguments: Mapping[str, Any] | None, caught_up: bool = True) -> Checked:
        values, guarded = given.arguments(arguments), self._policy.guards(tool)
        values = as_json(values) if guarded else values
        return Checked(
            time=self._runner.now(),
            position=self._listener.position,
            tool=tool,
            arguments=values,
            conditions=self._policy.work_out(guarded, values, self.facts) if guarded else {},
            caught_up=caught_up,
        )
