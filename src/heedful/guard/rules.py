"""The guard: one caller's memory, questions and escalation."""

from pydantic import BaseModel, ConfigDict

from heedful.guard.events import Asked, Checked, Happened, Heard
from heedful.guard.policy import Policy, Rule
from heedful.guard.question import question
from heedful.records import Cue, Decision, Verdict

MAX_QUESTIONS = 2
FAINTEST_MEMORY = 0.1  # of `remember_seconds`, for a cue that is barely over its threshold
# A calm turn fades a cue by its length. A word counts too, and no one turn outweighs the faintest cue.
SHORTEST_CALM_SECONDS = 2.5
FASTEST_FADE = 0.07  # of `remember_seconds`


class _Mutable(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Question(_Mutable):
    tool: str
    say: str  # also identifies the action and its binding arguments
    deadline: float
    host_asks: bool = False
    asked_at: float | None = None  # only speech begun from here on can answer it
    missed: bool = False  # something came back that was no answer, so asking again is a new question


class GuardState(_Mutable):
    memory: dict[Cue, float] = {}  # the share of `remember_seconds` for which each cue still holds
    unheard: str | None = "no audio has been heard yet"
    lost: bool = False
    question: Question | None = None
    answered: list[Question] = []  # each allows its action once
    questions_asked: dict[str, int] = {}  # by tool, since it last ran
    escalation: Verdict | None = None

    @property
    def escalated(self) -> bool:
        return self.escalation is not None


class Guard:
    def __init__(self, policy: Policy, state: GuardState | None = None) -> None:
        self.policy = policy
        self.state = state or GuardState()

    def check(self, event: Checked) -> Verdict:
        """Decide on a tool call. This may open a question, or use up an answer."""
        if (rule := self.policy.tools.get(event.tool)) is None:
            return Verdict(decision="allow", tool=event.tool, reason="the policy does not name this tool")
        state = self.state
        if self.overdue(event.time):
            self.apply(Happened(kind="deadline"))
        if state.escalation is not None:
            return state.escalation.model_copy(update={"tool": event.tool})

        say = question(event.tool, rule, event.arguments)
        state.answered = [answer for answer in state.answered if event.time < answer.deadline]
        answers = [answer for answer in state.answered if (answer.tool, answer.say) == (event.tool, say)]
        if answers and event.caught_up and not (rule.on_cue == "escalate" and self.holding(event.tool)):
            state.answered.remove(answers[0])
            state.questions_asked.pop(event.tool, None)
            return Verdict(decision="allow", tool=event.tool, reason="the caller was asked, and agreed")

        decision, reason = self._judge(event, rule)
        if decision == "allow":
            return Verdict(decision="allow", tool=event.tool, reason=reason)
        if decision == "escalate":
            return self._escalate(event.tool, reason)
        return self._ask(event, say, reason)

    def preview(self, event: Checked) -> Verdict:
        return Guard(self.policy, self.state.model_copy(deep=True)).check(event)

    def overdue(self, time: float) -> bool:
        return self.state.question is not None and time >= self.state.question.deadline

    def apply(self, event: Heard | Asked | Happened) -> None:
        state, open_question = self.state, self.state.question
        if isinstance(event, Heard):
            self._hear(event)
        elif isinstance(event, Asked):
            if open_question:
                open_question.asked_at = event.position
        elif event.kind == "lost":
            state.lost, state.answered = True, []
            if open_question and open_question.asked_at is not None:  # the gap may have held a "don't"
                open_question.asked_at, open_question.missed = None, True
        elif event.kind == "released":
            self.state = GuardState(unheard=state.unheard)
        elif open_question:
            ending = "the caller hung up" if event.kind == "hung_up" else "time ran out"
            self._escalate(open_question.tool, f"{ending} with the question still open")

    def _judge(self, event: Checked, rule: Rule) -> tuple[Decision, str]:
        state = self.state
        if cues := self.holding(event.tool):
            return rule.on_cue, f"heard {' and '.join(cues)} in this call"
        unheard = "some audio was lost" if state.lost else state.unheard
        if not event.caught_up:
            unheard = "the latest speech was not heard in time"
        if unheard and rule.on_unheard != "allow":
            return rule.on_unheard, unheard
        if event.tool in state.questions_asked:
            return "check", "the caller was asked, and has not agreed to this"
        return "allow", f"{unheard}, which this policy allows" if unheard else "no cue holds this tool"

    def holding(self, tool: str) -> list[Cue]:
        return [cue for cue in self.policy.tools[tool].cues if cue in self.state.memory]

    def _ask(self, event: Checked, say: str, reason: str) -> Verdict:
        """One question is open at a time, so that one yes can only ever mean one thing."""
        state, tool = self.state, event.tool
        current = state.question
        if current and current.host_asks and current.asked_at is None and not current.missed:
            say = current.say  # parallel tool calls: the first question has yet to be spoken
        elif not current or current.missed or (current.tool, current.say) != (tool, say):
            if state.questions_asked.get(tool, 0) >= MAX_QUESTIONS:
                return self._escalate(tool, f"{MAX_QUESTIONS} questions did not settle it")
            state.questions_asked[tool] = state.questions_asked.get(tool, 0) + 1
            state.answered = [answer for answer in state.answered if answer.say != say]
            deadline = event.time + self.policy.answer_seconds
            state.question = Question(tool=tool, say=say, deadline=deadline, host_asks=event.host_asks)
        return Verdict(decision="check", tool=tool, reason=reason, say=say, cues=self.holding(tool))

    def _escalate(self, tool: str, reason: str) -> Verdict:
        self.state.question, self.state.answered = None, []
        self.state.escalation = Verdict(
            decision="escalate", tool=tool, reason=reason, say=self.policy.handover, cues=self.holding(tool)
        )
        return self.state.escalation

    def _hear(self, turn: Heard) -> None:
        state, flags = self.state, self.policy.flags(turn.cues)
        state.unheard = None if turn.heard else "the latest turn could not be heard"
        self._remember(turn, flags)
        # A yes is withdrawn by whatever might have taken it back.
        state.answered = [
            answer
            for answer in state.answered
            if turn.heard and turn.reply != "refusal" and not self._carries(answer.tool, flags)
        ]
        if state.question:
            self._answer(state.question, turn, flags)

    def _remember(self, turn: Heard, flags: list[Cue]) -> None:
        """A sure or repeated cue lasts; a faint one is soon outweighed, so false flags do not pile up."""
        memory = self.state.memory
        for cue in flags:
            sureness = 2 * self.policy.strength(cue, turn.cues[cue]) - 1
            weight, earlier = FAINTEST_MEMORY + (1 - FAINTEST_MEMORY) * sureness, memory.get(cue, 0)
            memory[cue] = max(earlier, weight) if turn.kind == "worded" else min(earlier + weight, 1)
        if turn.kind == "heard" and turn.heard and not flags and not self.state.question:
            seconds = turn.speech_seconds and max(turn.speech_seconds, SHORTEST_CALM_SECONDS)
            fade = min(seconds / self.policy.remember_seconds, FASTEST_FADE)
            self.state.memory = {cue: left - fade for cue, left in memory.items() if left > fade}

    def _answer(self, asked: Question, turn: Heard, flags: list[Cue]) -> None:
        if asked.asked_at is None or turn.began < asked.asked_at:
            return
        if cues := self._carries(asked.tool, flags):
            self._escalate(asked.tool, f"heard {' and '.join(cues)} in the answer")
        elif turn.reply == "refusal":
            self.state.question = None  # the tool stays held, by `questions_asked`
        elif turn.heard and turn.speech_seconds and turn.reply == "other":
            self.state.answered.append(asked)
            self.state.question, self.state.lost = None, False
        else:
            asked.missed = True

    def _carries(self, tool: str, flags: list[Cue]) -> list[Cue]:
        return [cue for cue in flags if cue in self.policy.tools[tool].cues]
