"""The guard: when a tool is held, and the one life-cycle of a question."""

from typing import Literal

from heedful.guard import reasons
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
    LanguageSet,
    Occurrence,
    Pressed,
    Released,
    Resumed,
    Signalled,
    Voided,
    Withheld,
)
from heedful.guard.language import Language, load
from heedful.guard.memory import CueMemory
from heedful.guard.policy import Policy
from heedful.guard.state import Ending, GuardState, Outcome, Question
from heedful.guard.wording import Wording
from heedful.records import Answer, Cue, Decision, PutOff, Verdict

MAX_QUESTIONS = 2  # about one tool, before a person takes over
MAX_INSISTING = 2  # calls for an action that the caller has refused, likewise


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
        action = self._action(tool, event)
        if state.escalation is not None:
            return self._standing(state.escalation, action)
        self._end([each for each in state.agreed if event.time >= each.deadline], "unused")

        earlier = next((each for each in state.questions if each.action.key == action.key), None)
        sure = event.caught_up and not state.words_due
        if (
            earlier
            and earlier.state == "yes"
            and sure
            and not (rule.on_cue == "escalate" and self.holding(tool) and event.meets(rule.when, True))
        ):
            self._end([earlier], "yes")
            state.questions_asked.pop(tool, None)
            return Verdict(decision="allow", tool=tool, reason=reasons.agreed(earlier), answer="yes")

        decision, reason = self._cause(action, event)
        if decision == "allow":
            return Verdict(decision="allow", tool=tool, reason=reason)
        if decision == "escalate":
            return self._escalate(action, reason)
        state.held.add(action.key)
        if earlier and earlier.refused:
            if self.language.known:
                return self._decline(earlier)
            state.questions.remove(earlier)  # in this language we could not tell if they want it after all
        # One question is open at a time, so that one yes can only ever mean one thing.
        waiting = state.open_question
        if waiting and waiting.state != "unclear" and not (state.words_due and waiting.state == "spoken"):
            self._reword(waiting)
            return self._held(tool, reason, waiting.say)
        return self._ask(action, reason, event.time, event.position)

    def preview(self, event: Checked) -> Verdict:
        return Guard(self.policy, self.state.model_copy(deep=True), self.language).check(event)

    def overdue(self, time: float) -> bool:
        return (question := self.state.open_question) is not None and time >= question.deadline

    @property
    def wording(self) -> Wording:
        return Wording(self.policy, self.language)

    def holding(self, tool: str) -> list[str]:
        return self.state.memory.holding(tool, self.policy)

    def apply(self, event: Occurrence) -> None:
        state, question = self.state, self.state.open_question
        match event:
            case Heard():
                if event.kind == "heard":
                    self._void()
                self._hear(event)
                if not event.words_due:
                    self._void()
            case Pressed() if state.keyed:
                self._press(state.keyed, event.answer, event.position)
            case Signalled():
                before = {each.id: self.holding(each.action.tool) for each in state.agreed}
                state.memory.signal(event.name, event.strength, self.policy)
                news = [each for each in state.agreed if self.holding(each.action.tool) != before[each.id]]
                self._end(news, "withdrawn")
            case LanguageSet():
                self.language = load(event.language)
                if question:
                    self._translate(question)
            case Asked() if question and question.say:
                question.state, question.spoken_at, question.passed_over = "spoken", event.position, False
                state.void_due = False
            case Voided():
                state.void_due = True
                for each in state.questions if not event.interrupted else ():
                    each.passed_over = True
                if event.interrupted:  # the yes may be what cut it off, and so be to something else
                    self._end(state.agreed, "withdrawn")
                if event.interrupted or not state.words_due:
                    self._void()
            case FollowedUp() if question and question.say:
                self._ask(question.action, reasons.UNCLEAR, event.time, event.position)
            case AudioLost():
                state.lost = True
                self._end(state.agreed, "withdrawn")
                if question and question.spoken_at is not None:  # the gap may have held a "don't"
                    question.state, question.spoken_at = "unclear", None
            case Resumed():
                self._end(state.agreed, "withdrawn")
                state.reconnect(event.lost)
                if event.stranded and not state.escalated:
                    self._escalate(None, "a question was open about a tool that is no longer guarded")
            case Withheld() if question:
                question.say, question.state, question.spoken_at = "", "unclear", None
            case DeadlinePassed() if question:
                self._escalate(question.action, reasons.TIME_RAN_OUT, _unanswered(question))
            case HungUp() if question:
                self._escalate(question.action, reasons.HUNG_UP, "hung_up")
            case HungUp():
                self._end(state.agreed, "unused")
            case HandedOver():
                if not state.escalated:
                    self._escalate(None, "the call was handed over earlier")
                state.handed_over = True
            case Released():
                memory = CueMemory(unheard=state.memory.unheard)
                self.state = GuardState(memory=memory, questions_made=state.questions_made)

    # Asking

    def _action(self, tool: str, event: Checked) -> Action:
        rule, action = self.policy.tools[tool], event.action
        if event.details is not None:
            action = Action.described(self.policy, tool, event.details)
        action = action or Action.of(self.policy, tool, event.arguments, self.language)
        cools_off = rule.cool_off_hours and event.meets(rule.cool_off_when, True)
        until = event.time + 3600 * (rule.cool_off_hours or 0) if cools_off else None
        return action.model_copy(update={"put_off_until": until})

    def _cause(self, action: Action, event: Checked) -> tuple[Decision, str]:
        state, rule = self.state, self.policy.tools[action.tool]
        minded = bool(rule.cues) and event.meets(rule.when, True)
        if minded and (cues := self.holding(action.tool)):
            return rule.on_cue, f"heard {' and '.join(cues)} in this call{reasons.unknown(rule.when, event)}"
        unheard = "some audio was lost" if state.lost else state.memory.unheard
        if not event.caught_up:
            unheard = "the latest speech was not heard in time"
        if minded and unheard and rule.on_unheard != "allow":
            return rule.on_unheard, unheard
        if event.meets(rule.always, False):
            when = "" if rule.always == "true" else f" when {rule.always}"
            return "check", f"the policy always asks{when}{reasons.unknown(rule.always, event)}"
        refused = any(each.state == "no" and each.action.tool == action.tool for each in state.questions)
        if (minded and action.tool in state.questions_asked) or refused or action.key in state.held:
            return "check", "this was held earlier, and the caller has not agreed to it since"
        if rule.when and not minded:
            return "allow", f"cues hold this tool only when {rule.when}"
        return "allow", f"{unheard}, which this policy allows" if unheard else "no cue holds this tool"

    def _ask(self, action: Action, reason: str, time: float, position: float) -> Verdict:
        state, tool = self.state, action.tool
        last = state.open_question
        again = last is not None and last.action.key == action.key
        if last:
            self._end([last], _unanswered(last) if again else "replaced")
        if (asked := state.questions_asked.get(tool, 0)) >= MAX_QUESTIONS:
            return self._escalate(action, f"{MAX_QUESTIONS} questions did not settle it")
        self._end([each for each in state.agreed if each.action.key == action.key], "withdrawn")
        state.questions_asked[tool], state.questions_made = asked + 1, state.questions_made + 1
        deadline, warning = time + self.policy.answer_seconds, self._warning(tool)
        question = Question(
            id=state.questions_made, action=action, say="", deadline=deadline, made_at=position
        )
        question.plainer, question.warning = again, warning
        state.questions.append(question)
        return self._held(tool, reason, self._word(question), "unclear" if again else None)

    def _warning(self, tool: str) -> str | None:
        return self.state.memory.pressure if "pressure" in self.holding(tool) else None

    def _word(self, question: Question) -> str:
        warning = self.wording.warning(question.warning) if question.warning else ""
        question.say = self.wording.whole(question.action.wordings[question.plainer], warning)
        return question.say

    def _reword(self, question: Question) -> None:
        """Pressure that came to light after the question was made: the caller has yet to be warned."""
        if not question.warning and (warning := self._warning(question.action.tool)):
            question.warning, question.state, question.spoken_at = warning, "made", None
            self._word(question)

    def _translate(self, question: Question) -> None:
        if (old := question.action).arguments is not None:
            action = Action.of(self.policy, old.tool, old.arguments, self.language)
            question.action = action.model_copy(update={"put_off_until": old.put_off_until})
            self._word(question)

    def _decline(self, refused: Question) -> Verdict:
        """The agent calls for what the caller has refused. To ask again would be to press them."""
        tool, answer = refused.action.tool, _refusal(refused.state)
        refused.insisted += 1
        if refused.insisted > MAX_INSISTING:
            return self._escalate(
                refused.action,
                "the agent kept calling for an action that the caller had refused",
                answer=answer,
            )
        return self._held(tool, reasons.REFUSED[answer], self.wording.line(answer), answer)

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
        if topic and turn.answer in ("person", "duress") and not self._moved_on(topic, turn):
            self._escalate(topic.action, reasons.URGENT[turn.answer], turn.answer, turn.answer)
            return
        for question in [each for each in state.questions if not each.refused]:
            cues = self.policy.flags(turn.cues, question.action.tool)
            if question.state == "yes":
                self._reconsider(question, turn, cues, question is topic)
            elif turn.began >= question.made_at and not turn.background:
                self._answer(question, turn, cues)
            elif turn.background and turn.answer in ("no", "change"):  # it may be the caller, whispering
                question.state, question.spoken_at = "unclear", None
        if turn.wants and not turn.background:
            state.questions = [each for each in state.questions if not each.refused]

    def _moved_on(self, topic: Question, turn: Heard) -> bool:
        """Once a refusal has been dealt with, "I'm scared" is more likely about something else."""
        replied = topic.passed_over and not self.state.void_due
        return topic.refused and (replied or turn.began > topic.made_at + self.policy.answer_seconds)

    def _answer(self, question: Question, turn: Heard, cues: list[Cue]) -> None:
        after = question.spoken_at is not None and turn.began >= question.spoken_at
        if after and cues:
            self._escalate(
                question.action, f"heard {' and '.join(cues)} in the answer", "cue", _if_refusal(turn)
            )
        elif turn.answer in ("no", "change"):  # these count even if typed, or said over the question
            self._refuse(question, turn.answer)
        elif not (turn.heard and turn.speech_seconds):  # what we missed may have been a "don't"
            question.state, question.spoken_at = "unclear", None
        elif turn.words_due:
            return
        elif after and turn.answer == "yes":
            self._agree(question, by_voice=turn.by_voice)
        else:
            question.state = "unclear"

    def _press(self, question: Question, answer: Answer, position: float) -> None:
        if answer in ("person", "duress"):
            self._escalate(question.action, reasons.URGENT[answer], answer, answer)
        elif answer == "no":
            self._refuse(question, answer)
        elif answer == "yes" and not question.by_key:
            if question.open and question.spoken_at is not None and position >= question.spoken_at:
                self._agree(question, by_key=True)
        elif question.state == "yes":  # so the 1 began a longer number
            self._end([question], "withdrawn")
        else:
            question.state, question.spoken_at, question.passed_over = "unclear", None, True

    def _agree(self, question: Question, by_voice: bool = False, by_key: bool = False) -> None:
        self._reword(question)
        if question.spoken_at is None:
            return
        question.state, question.by_voice, question.by_key = "yes", by_voice, by_key
        if self.state.lost:  # the yes covers this action, and vouches for no other
            self.state.lost, self.state.memory.unheard = False, "some audio was lost"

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
        self, action: Action | None, reason: str, ending: Ending = "replaced", answer: Answer | None = None
    ) -> Verdict:
        """`ending` is that of the question which the caller was answering."""
        state, topic = self.state, self.state.topic
        if topic and (topic.open or (topic.state == "yes" and answer)):
            self._end([topic], ending)
        self._end(state.agreed, "unused")
        state.questions = []
        say, put_off = self.wording.of(self.policy.handover), None
        if action and action.put_off_until is not None:
            say, put_off = self._put_off(action, refused=answer in ("no", "change"))
        tool, cues = (action.tool, self.holding(action.tool)) if action else ("", [])
        state.escalated_about, state.escalation = (
            action,
            Verdict(
                decision="escalate",
                tool=tool,
                reason=reason,
                say=say,
                cues=cues,
                answer=answer,
                put_off=put_off,
            ),
        )
        return state.escalation

    def _standing(self, escalation: Verdict, action: Action) -> Verdict:
        """For a tool that is called after the call has escalated."""
        if escalation.put_off is None:
            return escalation.model_copy(update={"tool": action.tool})
        if action.tool == escalation.tool:
            action = action.model_copy(update={"put_off_until": escalation.put_off.until})
        say, put_off = self._put_off(action)
        return escalation.model_copy(update={"tool": action.tool, "say": say, "put_off": put_off})

    def _put_off(self, action: Action, refused: bool = False) -> tuple[str, PutOff | None]:
        """With nobody to hand over to: the line, and what the host may take up later."""
        if refused or action.put_off_until is None:
            return self.wording.of(self.policy.nobody_free), None
        line = self.wording.put_off(self.policy.tools[action.tool].cool_off_hours or 0)
        return line, PutOff(until=action.put_off_until, arguments=action.arguments or {})

    def _end(self, questions: list[Question], ending: Ending) -> None:
        for question in questions:
            self.state.questions.remove(question)
            self._record(question, ending)

    def _record(self, question: Question, ending: Ending) -> None:
        action = question.action
        self.outcomes.append(Outcome(question=question.id, tool=action.tool, action=action.key, ended=ending))


def _if_refusal(turn: Heard) -> Answer | None:
    return turn.answer if turn.answer in ("no", "change") else None


def _unanswered(question: Question) -> Ending:
    return "unclear" if question.state == "unclear" else "silence"


def _refusal(answer: str) -> Literal["no", "change"]:
    return "no" if answer == "no" else "change"
