"""The guard: when a tool is held, and the one life-cycle of a question."""

from typing import Literal

from heedful.guard.action import Action
from heedful.guard.events import (
    Asked,
    AudioLost,
    Checked,
    DeadlinePassed,
    FollowedUp,
    HandedOver,
    Heard,
    HungUp,
    Occurrence,
    Released,
    Voided,
)
from heedful.guard.language import Language, load
from heedful.guard.memory import CueMemory
from heedful.guard.policy import Policy, Rule
from heedful.guard.state import Ending, GuardState, Outcome, Question
from heedful.records import Answer, Cue, Decision, Verdict

MAX_QUESTIONS = 2  # about one tool, before a person takes over
MAX_INSISTING = 2  # calls for an action that the caller has refused, likewise

_AGREED = "the caller was asked, and agreed"
_AGREED_BY_VOICE = "the caller was asked, and answered calmly; with no words, the voice alone decided"
_URGENT = {"person": "the caller asked for a person", "duress": "the caller's answer suggests duress"}
_REFUSED = {"no": "the caller said no", "change": "the caller wants other details"}


class Guard:
    def __init__(
        self, policy: Policy, state: GuardState | None = None, language: Language | None = None
    ) -> None:
        self.policy, self.language = policy, language or load()
        self.state = state or GuardState()
        self.outcomes: list[Outcome] = []  # for whoever keeps the log to take

    def check(self, event: Checked) -> Verdict:
        """Decide on a tool call. This may open a question, or use up a yes."""
        if (tool := self.policy.guards(event.tool)) is None:
            return Verdict(decision="allow", tool=event.tool, reason="the policy does not name this tool")
        state, rule = self.state, self.policy.tools[tool]
        if self.overdue(event.time):
            self.apply(DeadlinePassed())
        if state.escalation is not None:
            return state.escalation.model_copy(update={"tool": tool})
        self._end([each for each in state.agreed if event.time >= each.deadline], "unused")

        if event.details is None:
            action = Action.of(self.policy, tool, event.arguments)
        else:
            action = Action.described(self.policy, tool, event.details)
        earlier = next((each for each in state.questions if each.action.key == action.key), None)
        sure = event.caught_up and not state.words_due
        if (
            earlier
            and earlier.state == "yes"
            and sure
            and not (rule.on_cue == "escalate" and self.holding(tool))
        ):
            self._end([earlier], "yes")
            state.questions_asked.pop(tool, None)
            reason = _AGREED_BY_VOICE if earlier.by_voice else _AGREED
            return Verdict(decision="allow", tool=tool, reason=reason, answer="yes")

        decision, reason = self._cause(action, rule, event.caught_up)
        if decision == "allow":
            return Verdict(decision="allow", tool=tool, reason=reason)
        if decision == "escalate":
            return self._escalate(tool, reason)
        state.held.add(action.key)
        if earlier and earlier.refused:
            if self.language.known:
                return self._decline(earlier)
            state.questions.remove(earlier)  # in this language we could not tell if they want it after all
        # One question is open at a time, so that one yes can only ever mean one thing.
        waiting = state.open_question
        if waiting and waiting.state != "unclear" and not (state.words_due and waiting.state == "spoken"):
            return self._held(tool, reason, waiting.say)
        return self._ask(action, reason, event.time, event.position)

    def preview(self, event: Checked) -> Verdict:
        return Guard(self.policy, self.state.model_copy(deep=True), self.language).check(event)

    def overdue(self, time: float) -> bool:
        return (question := self.state.open_question) is not None and time >= question.deadline

    def holding(self, tool: str) -> list[Cue]:
        return self.state.holding(self.policy.tools[tool].cues)

    def wordings(self, action: Action) -> tuple[str, str]:
        """The first question about an action, and the plainer one."""
        first = self.policy.tools[action.tool].question
        return action.question(first), action.question(self.language.lines.get("plainer", first))

    def apply(self, event: Occurrence) -> None:
        state, question = self.state, self.state.open_question
        match event:
            case Heard():
                if event.kind == "heard":
                    self._void()
                self._hear(event)
                if not event.words_due:
                    self._void()
            case Asked() if question:
                question.state, question.spoken_at = "spoken", event.position
                state.void_due = False
            case Voided():
                state.void_due = True
                if event.interrupted:  # the yes may be what cut it off, and so be to something else
                    self._end(state.agreed, "withdrawn")
                if event.interrupted or not state.words_due:
                    self._void()
            case FollowedUp() if question:
                self._ask(question.action, "the question got no clear answer", event.time, event.position)
            case AudioLost():
                state.lost = True
                self._end(state.agreed, "withdrawn")
                if question and question.spoken_at is not None:  # the gap may have held a "don't"
                    question.state, question.spoken_at = "unclear", None
            case DeadlinePassed() if question:
                ending = _unanswered(question)
                self._escalate(question.action.tool, "time ran out with the question still open", ending)
            case HungUp() if question:
                self._escalate(
                    question.action.tool, "the caller hung up with the question still open", "hung_up"
                )
            case HungUp():
                self._end(state.agreed, "unused")
            case HandedOver():
                if not state.escalated:
                    self._escalate("", "the call was handed over earlier")
                state.handed_over = True
            case Released():
                memory = CueMemory(unheard=state.memory.unheard)
                self.state = GuardState(memory=memory, questions_made=state.questions_made)

    # Asking

    def _cause(self, action: Action, rule: Rule, caught_up: bool) -> tuple[Decision, str]:
        state = self.state
        if cues := self.holding(action.tool):
            return rule.on_cue, f"heard {' and '.join(cues)} in this call"
        unheard = "some audio was lost" if state.lost else state.memory.unheard
        if not caught_up:
            unheard = "the latest speech was not heard in time"
        if unheard and rule.on_unheard != "allow":
            return rule.on_unheard, unheard
        if action.tool in state.questions_asked or action.key in state.held:
            return "check", "this was held earlier, and the caller has not agreed to it since"
        return "allow", f"{unheard}, which this policy allows" if unheard else "no cue holds this tool"

    def _ask(self, action: Action, reason: str, time: float, position: float) -> Verdict:
        state, tool = self.state, action.tool
        last = state.open_question
        again = last is not None and last.action.key == action.key
        if last:
            self._end([last], _unanswered(last) if again else "replaced")
        if (asked := state.questions_asked.get(tool, 0)) >= MAX_QUESTIONS:
            return self._escalate(tool, f"{MAX_QUESTIONS} questions did not settle it")
        self._end([each for each in state.agreed if each.action.key == action.key], "withdrawn")
        state.questions_asked[tool], state.questions_made = asked + 1, state.questions_made + 1
        first, plainer = self.wordings(action)
        say, deadline = plainer if again else first, time + self.policy.answer_seconds
        state.questions.append(
            Question(id=state.questions_made, action=action, say=say, deadline=deadline, made_at=position)
        )
        return self._held(tool, reason, say, "unclear" if again else None)

    def _decline(self, refused: Question) -> Verdict:
        """The agent calls for what the caller has refused. To ask again would be to press them."""
        tool, answer = refused.action.tool, _refusal(refused.state)
        refused.insisted += 1
        if refused.insisted > MAX_INSISTING:
            return self._escalate(tool, "the agent kept calling for an action that the caller had refused")
        return self._held(tool, _REFUSED[answer], self.language.lines[answer], answer)

    def _held(self, tool: str, reason: str, say: str, answer: Answer | None = None) -> Verdict:
        return Verdict(
            decision="check", tool=tool, reason=reason, say=say, cues=self.holding(tool), answer=answer
        )

    def _void(self) -> None:
        for each in self.state.questions if self.state.void_due else ():
            each.state, each.spoken_at = "made" if each.state == "spoken" else each.state, None
        self.state.void_due = False

    # Answers

    def _hear(self, turn: Heard) -> None:
        state, topic = self.state, self.state.topic
        state.memory.take(turn, self.policy, answering=topic is not None and not topic.refused)
        state.words_due = turn.words_due
        if topic and turn.answer in ("person", "duress") and (turn.kind == "worded" or not topic.refused):
            self._escalate(topic.action.tool, _URGENT[turn.answer], turn.answer, turn.answer)
            return
        for question in [each for each in state.questions if not each.refused]:
            cues = [
                cue
                for cue in self.policy.flags(turn.cues)
                if cue in self.policy.tools[question.action.tool].cues
            ]
            if question.state == "yes":
                self._reconsider(question, turn, cues, question is topic)
            elif turn.began >= question.made_at and not turn.background:
                self._answer(question, turn, cues)
            elif turn.background and turn.answer in ("no", "change"):  # it may be the caller, whispering
                question.state, question.spoken_at = "unclear", None
        if turn.wants and not turn.background:
            state.questions = [each for each in state.questions if not each.refused]

    def _answer(self, question: Question, turn: Heard, cues: list[Cue]) -> None:
        after = question.spoken_at is not None and turn.began >= question.spoken_at
        if after and cues:
            self._escalate(question.action.tool, f"heard {' and '.join(cues)} in the answer", "cue")
        elif turn.answer in ("no", "change"):  # these count even if typed, or said over the question
            self._refuse(question, turn.answer)
        elif not (turn.heard and turn.speech_seconds):  # what we missed may have been a "don't"
            question.state, question.spoken_at = "unclear", None
        elif turn.words_due:
            return
        elif after and turn.answer == "yes":
            question.state, question.by_voice = "yes", turn.by_voice
            if self.state.lost:  # the yes covers this action, and vouches for no other
                self.state.lost, self.state.memory.unheard = False, "some audio was lost"
        else:
            question.state = "unclear"

    def _reconsider(self, question: Question, turn: Heard, cues: list[Cue], topical: bool) -> None:
        """A yes stands only while all that follows it still agrees."""
        if turn.began < question.made_at and not cues:
            return  # the late words of an earlier turn
        if turn.answer in ("no", "change") and topical and not turn.background:
            self._refuse(question, turn.answer)
        elif cues or (turn.background and turn.answer not in (None, "yes")):
            self._end([question], "withdrawn")
        elif not turn.background:
            agrees = turn.answer == "yes" or (turn.words_due and turn.answer not in ("no", "change"))
            if not (agrees and turn.heard and question.spoken_at is not None):
                self._end([question], "withdrawn")

    def _refuse(self, question: Question, answer: Answer) -> None:
        question.state = refusal = _refusal(answer)
        self._record(question, refusal)

    # Endings

    def _escalate(
        self, tool: str, reason: str, ending: Ending = "replaced", answer: Answer | None = None
    ) -> Verdict:
        """`ending` is that of the question which the caller was answering."""
        state, topic = self.state, self.state.topic
        if topic and (topic.open or (topic.state == "yes" and answer)):
            self._end([topic], ending)
        self._end(state.agreed, "unused")
        state.questions = []
        cues = self.holding(tool) if tool else []
        state.escalation = Verdict(
            decision="escalate", tool=tool, reason=reason, say=self.policy.handover, cues=cues, answer=answer
        )
        return state.escalation

    def _end(self, questions: list[Question], ending: Ending) -> None:
        for question in questions:
            self.state.questions.remove(question)
            self._record(question, ending)

    def _record(self, question: Question, ending: Ending) -> None:
        action = question.action
        self.outcomes.append(Outcome(question=question.id, tool=action.tool, action=action.key, ended=ending))


def _unanswered(question: Question) -> Ending:
    return "unclear" if question.state == "unclear" else "silence"


def _refusal(answer: str) -> Literal["no", "change"]:
    return "no" if answer == "no" else "change"
