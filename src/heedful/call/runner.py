"""What the pure guard leaves out: a lock, a clock, the log, and telling the host."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from heedful.call.journal import Journal
from heedful.guard.events import (
    Asked,
    Checked,
    DeadlinePassed,
    FollowedUp,
    Heard,
    Occurrence,
    Pressed,
    Released,
    Voided,
    Withheld,
)
from heedful.guard.rules import Guard
from heedful.guard.state import Outcome
from heedful.records import Verdict
from heedful.workers import call_later

SILENCE_SECONDS = 15.0  # after a question, before it is asked again; at most half of `answer_seconds`


class GuardRunner:
    """Every change to one call's guard goes through here."""

    def __init__(
        self, guard: Guard, journal: Journal, shadow: bool, position: Callable[[], float | None]
    ) -> None:
        """`position` gives the seconds of audio so far, or None while the caller may be speaking."""
        self.guard, self.journal, self.shadow = guard, journal, shadow
        self.lock = threading.RLock()
        self.now: Callable[[], float] = time.time
        self.on_escalate: Callable[[Verdict], None] | None = None
        self.on_say: Callable[[str], None] | None = None
        self.on_change: Callable[[], object] | None = None
        self._position = position
        self._alarm: tuple[Future[None], float] | None = None
        self._quiet_since = self.now()
        self.untold = False  # an escalation in shadow mode, of which the host hears when that ends
        self._voided = 0  # the last question that was cut off or talked past
        self._line = ""  # what the guard has to say, until the host takes it
        self._taken = ""  # the line that the host has taken since the caller last spoke

    def set_shadow(self, on: bool) -> None:
        with self._changing():
            if on != self.shadow:
                self.journal.write("shadow on" if on else "shadow off", [])
            self.shadow = on

    def release(self) -> None:
        with self.lock:
            if self.guard.state.escalated:  # or a repeated release would erase a new cue
                self.apply(Released())
                self.journal.write("released", [])

    def detach(self) -> None:
        with self._changing():
            self.journal.file = self.on_escalate = self.on_say = self.on_change = None

    def apply(self, event: Occurrence) -> None:
        self.tick()
        with self._changing():
            callers_turn = isinstance(event, Heard) and not event.background
            if callers_turn or isinstance(event, Asked | Voided | Pressed):
                self._quiet_since = self.now()
            if isinstance(event, Voided | Pressed) or (callers_turn and event.kind == "heard"):
                self._taken = ""
            if callers_turn and event.kind == "heard" and not self.guard.state.escalated:
                self._line = ""
            if isinstance(event, Asked | Withheld) or (isinstance(event, Pressed) and event.answer == "no"):
                self._line = ""
            if isinstance(event, Voided) and (question := self.guard.state.open_question):
                self._voided = question.id
            self._apply(event)

    def check(self, event: Checked) -> Verdict:
        self.tick()
        with self._changing():
            verdict = self.preview(event) if self.shadow else self.guard.check(event)
            question = self.guard.state.open_question
            if verdict.say and not (question and question.say == verdict.say and question.state == "spoken"):
                self._line = verdict.say
            self.journal.note(event)
            self.journal.write(verdict, self._take_outcomes())
            return verdict

    def preview(self, event: Checked) -> Verdict:
        with self.lock:
            verdict = self.guard.preview(event)
        if not self.shadow:
            return verdict
        return verdict.model_copy(
            update={"decision": "allow", "say": "", "would": verdict.decision, "put_off": None}
        )

    def take_line(self, position: float) -> str:
        with self._changing():
            state = self.guard.state
            if self.shadow:
                return ""
            if not self._line and (question := state.open_question) and question.state == "unclear":
                self._follow_up(position)
            line, self._line = "" if self._line == self._taken else self._line, ""
            self._taken = line or self._taken
            return line

    def tick(self) -> None:
        """Escalate a question whose time has run out."""
        with self.lock:
            if self.guard.overdue(self.now()):
                with self._changing():
                    self._apply(DeadlinePassed())
                    self._speak_up()

    def _apply(self, event: Occurrence) -> None:
        before = self.guard.state.escalated
        self.guard.apply(event)
        self.journal.note(event)
        outcomes, escalation = self._take_outcomes(), self.guard.state.escalation
        if escalation is not None and not before:
            self._line = escalation.say
            self.journal.write(escalation, outcomes)
        elif outcomes:  # the tool may never be called again, so this cannot wait for a verdict
            reason = f"a question ended: {outcomes[-1].ended}"
            self.journal.write(Verdict(decision="check", tool=outcomes[-1].tool, reason=reason), outcomes)

    def _take_outcomes(self) -> list[Outcome]:
        outcomes, self.guard.outcomes = self.guard.outcomes, []
        return outcomes

    def _follow_up(self, position: float) -> None:
        if not self.guard.state.words_due:
            self._apply(FollowedUp(time=self.now(), position=position))
            self._taken = ""
            if question := self.guard.state.open_question:
                self._line = question.say

    def _speak_up(self) -> None:
        """No turn has ended, so the host will not come for the line."""
        if self.on_say and self._line and not self.shadow:
            self._taken, self._line = self._line, ""
            self.on_say(self._taken)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.lock:
            before = self.guard.state.escalated
            yield
            self.untold = self.guard.state.escalated and (self.untold or not before)
            if self.untold and not self.shadow:
                escalation, self.untold = self.guard.state.escalation, False
                if escalation is not None and self.on_escalate:
                    self.on_escalate(escalation)
            self._set_alarm()
            if self.on_change:
                self.on_change()

    # A silent caller causes no event, so something must wake to ask again, and at the deadline.

    def _silence_ends(self) -> float:
        question = self.guard.state.open_question
        waiting = question and (question.state != "made" or question.id == self._voided)
        if not (waiting and self.on_say) or self.shadow:
            return float("inf")
        return self._quiet_since + min(SILENCE_SECONDS, self.guard.policy.answer_seconds / 2)

    def _set_alarm(self) -> None:
        watched = self.on_escalate or self.on_say or self.journal.file
        question = self.guard.state.open_question if watched else None
        when = min(question.deadline, self._silence_ends()) if question else None
        if self._alarm and self._alarm[1] != when:
            self._alarm[0].cancel()
            self._alarm = None
        if when is not None and not self._alarm:
            self._alarm = call_later(when - self.now(), self._ring), when

    def _ring(self) -> None:
        self.tick()
        with self._changing():
            self._alarm = None
            if self.now() >= self._silence_ends():
                self._quiet_since = self.now()
                if (position := self._position()) is not None:
                    self._follow_up(position)
                    self._speak_up()
