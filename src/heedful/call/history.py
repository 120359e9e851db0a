"""A call that is acted out from its messages, as a stateless proxy must do on every request."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from heedful.call.call import Call
from heedful.call.checker import Checker, Wait
from heedful.call.resumable import Raised
from heedful.guard.action import Action
from heedful.guard.events import Checked, HandedOver, Released
from heedful.records import Verdict

_PATIENCE_SECONDS = 600


class HistoryCall(Call):
    """It has no clock, so that any replica reaches the same verdicts, however late or slow.

    A history keeps the question about a held tool call, and not its arguments. So an action is known here
    by its question, unless that leaves a bound value unspoken. Then it must have been remembered.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._runner.now = lambda: 0.0
        self._checker = _HistoryChecker(self._runner, self._listener, self._intake)

    def start_afresh(self) -> None:
        """Tells a replay of the log to forget any earlier call that had this id."""
        self._runner.apply(Released())

    @property
    def escalation(self) -> Verdict | None:
        """Only here does the time matter, to say how long an action is put off."""
        verdict = self._runner.guard.state.escalation
        if verdict is None or not verdict.put_off:
            return verdict
        put_off = verdict.put_off.model_copy(update={"until": time.time() + verdict.put_off.until})
        return verdict.model_copy(update={"put_off": put_off})

    @property
    def raised(self) -> Raised:
        found = Raised.of(self._runner.guard.state.without_words(self.policy))
        return found._replace(verdict=self.escalation if self.escalation is not None else found.verdict)

    @property
    def asked_about(self) -> Action | None:
        question = self._runner.guard.state.open_question
        return question.action if question else None

    async def recall_said(self, text: str, last_line: str, remembered: Action | None) -> None:
        """An earlier reply. If it ends on a line of the guard's, the tool call behind it is made again."""
        await self.aflush()
        guard = self._runner.guard
        if guard.wording.ends_the_matter(last_line):
            self._runner.apply(HandedOver())
        elif action := Action.asked_in(guard.wording.bare(last_line), guard.wording):
            action = (
                remembered if remembered and remembered.wordings == action.wordings else _by_question(action)
            )
            if self._runner.preview(self._about(action)):
                self._lose()  # we cannot see why it was asked, but it was, so it needs an answer
            self._runner.check(self._about(action))
            text = last_line
        elif (
            (topic := guard.state.topic)
            and topic.refused
            and last_line == guard.wording.line("no" if topic.state == "no" else "change")
        ):
            self._runner.check(self._about(topic.action))
        self.agent_said(text)

    @property
    def has_line(self) -> bool:
        state = self._runner.guard.state
        unclear = state.open_question and state.open_question.state == "unclear"
        return not self.shadow and bool(unclear or (state.escalated and not state.handed_over))

    def take_line(self) -> str:
        """Also the handover, until the history shows that it was said."""
        return self.escalation.say if self.escalation is not None and self.has_line else super().take_line()

    async def recall_run(self, tool: str, arguments: Mapping[str, Any]) -> None:
        """An earlier tool call. One that we would have held ran in shadow mode, and nobody was asked."""
        await self.aflush()
        self._runner.shadow = not self.preview(tool, arguments)  # no switch, so it is not logged as one
        await self.acheck(tool, arguments)
        self._runner.shadow = False

    def _about(self, action: Action) -> Checked:
        return Checked(time=0, position=self.seconds, tool=action.tool, action=action)


class _HistoryChecker(Checker):
    def waits(self, called: str) -> Iterator[Wait]:
        yield self._intake.queue(self._listener.catch_up), _PATIENCE_SECONDS

    def event(self, tool: str, arguments: Mapping[str, Any] | None, caught_up: bool = True) -> Checked:
        event = super().event(tool, arguments, caught_up)
        if (guarded := self._policy.guards(tool)) is None:
            return event
        action = Action.of(self._policy, guarded, event.arguments, self._runner.guard.language)
        return event.model_copy(
            update={"arguments": {}, "action": _by_question(action) if action.exact else action}
        )


def _by_question(action: Action) -> Action:
    return action.model_copy(update={"details": action.wordings[0]})
