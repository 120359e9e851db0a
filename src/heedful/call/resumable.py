"""A call that can go on in another process, from a summary that holds no audio or words."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from heedful.call.call import Call, Later
from heedful.call.reported import ReportedTranscript
from heedful.call.utterances import Utterance
from heedful.errors import StoreError
from heedful.guard.events import Resumed, Withheld
from heedful.guard.state import GuardState
from heedful.records import Arguments, Record, Turn, Verdict


class Summary(Record):
    guard: GuardState
    untold: bool  # it escalated in shadow mode, of which the host hears when that ends
    log_key: str


class Raised(NamedTuple):
    """An escalation, with no more of its arguments than the policy lets out."""

    verdict: Verdict
    action: str
    arguments: Arguments | None

    @classmethod
    def of(cls, state: GuardState) -> "Raised":
        """`state` is without words."""
        assert state.escalation is not None
        about = state.escalated_about
        return cls(state.escalation, about.phrase if about else "", about.arguments if about else None)


class ResumableCall(Call):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._raised: list[Raised] = []
        self._runner.on_escalate = lambda _: self._raised.append(Raised.of(self._without_words()))
        self.before_check: Callable[[], None] = lambda: None  # to take in audio that is still held back
        self._reported = ReportedTranscript(self._listener, self._transcript, self._runner)

    @property
    def escalation(self) -> Verdict | None:
        return self._runner.guard.state.escalation

    def speak_with(self, on_say: Callable[[str], None]) -> None:
        """For a way of speaking that comes to light during the call. It is called under the call's lock."""
        self._runner.on_say = on_say

    def follow(self, utterances: Sequence[Utterance], whole: bool, final: bool) -> Later[None]:
        """A platform's transcript: the `whole` of it, or what is new. `final` if the caller has finished."""
        return self._later(self._queue(partial(self._reported.take, utterances, whole, final)))

    def agent_said(self, text: str, interrupted: bool = False) -> None:
        self._reported.tells_of_agent = False
        super().agent_said(text, interrupted)

    def asked(self) -> None:
        self._reported.tells_of_agent = False
        super().asked()

    def watch(self, on_change: Callable[[], object]) -> None:
        """It is called from any thread, under the call's lock."""
        self._runner.on_change = on_change

    def take_chunk(self, chunk: bytes, rate: int | None, encoding: str | None) -> Later[list[Turn]] | None:
        """As `afeed`, but most chunks only join a buffer, and there is then nothing to await."""
        hearing = self._intake.feed(chunk, rate=rate, encoding=encoding)
        return self._later(hearing) if hearing else None

    def summary(self) -> tuple[Summary, list[Raised]]:
        """With the escalations since the last one."""
        runner = self._runner
        with runner.lock:
            raised, self._raised = self._raised, []
            summary = Summary(guard=self._without_words(), untold=runner.untold, log_key=runner.journal.key)
            return summary, raised

    def resume(self, earlier: Summary, ended: bool) -> None:
        """Unless the earlier part `ended`, it may have heard more than was stored."""
        runner = self._runner
        with runner.lock:
            if not runner.guard.state.escalated:
                runner.untold = earlier.untold
            runner.guard.state.take_over(earlier.guard, self.policy)
            runner.journal.key = earlier.log_key
            held = any(earlier.guard.memory.holding(tool, self.policy) for tool in self.policy.tools)
            question = earlier.guard.open_question
            stranded = question is not None and question.action.tool not in self.policy.tools
            runner.apply(Resumed(lost=held or not ended, stranded=stranded))

    async def check_once_stored(
        self,
        tool: str,
        arguments: Arguments,
        asked: bool,
        ready: Awaitable[None],
        store: Callable[[], Awaitable[None]],
    ) -> Verdict:
        """Decides once `ready`. A verdict that cannot be stored is not given, nor its question asked."""
        self.before_check()
        # Not awaited yet, as the check must keep its place in the audio.
        getting_ready, decided = asyncio.ensure_future(ready), False
        caught_up = await self._checker.acatch_up(tool)
        try:
            await getting_ready
            verdict = self._runner.check(self._checker.event(tool, arguments, caught_up))
            decided = True
            if verdict.would is None:
                await store()
        except StoreError as error:
            if decided:
                self._runner.apply(Withheld())
                self._runner.journal.write("withheld", [])
            return self.withhold(tool, str(error))
        return self._vouched(verdict) if asked else verdict

    def withhold(self, tool: str, reason: str, escalation: Verdict | None = None) -> Verdict:
        """A hold that opens no question, for when the guard's own verdict cannot be trusted."""
        runner = self._runner
        with runner.lock:
            say = runner.guard.wording.of(self.policy.nobody_free)
            verdict = Verdict(decision="check", tool=tool, reason=reason, say=say)
            if escalation is not None:
                verdict = escalation.model_copy(update={"tool": tool, "put_off": None})
            if self.shadow:
                verdict = Verdict(decision="allow", tool=tool, reason=verdict.reason, would=verdict.decision)
            runner.journal.write(verdict, [])
        return verdict

    def _lose(self) -> None:
        self._reported.note_loss()
        super()._lose()

    def _without_words(self) -> GuardState:
        return self._runner.guard.state.without_words(self.policy)
