"""What a guard knows of one call. A question's life is

    made -> spoken -> yes | no | change | unclear

and it ends in an `Outcome`. Only a question in the state "yes" lets its action run, and only once.
"""

from typing import Literal

from heedful.guard.action import Action
from heedful.guard.memory import CueMemory
from heedful.guard.policy import Policy
from heedful.records import Mutable, Record, Verdict

Ending = Literal[
    "yes",  # and the action ran
    "unused",  # a yes, but the tool was not called in time
    "withdrawn",  # a yes, then something that may have taken it back
    "no",
    "change",
    "person",
    "duress",
    "cue",  # the answer carried a cue that holds the tool
    "unclear",
    "silence",
    "hung_up",
    "replaced",  # by a question about another action, or by a handover for another reason
]


class Question(Mutable):
    id: int
    action: Action
    say: str
    deadline: float
    state: Literal["made", "spoken", "unclear", "yes", "no", "change"] = "made"
    made_at: float = 0.0  # seconds into the call's audio; speech begun earlier is not about it
    spoken_at: float | None = None  # only speech begun from here on can agree; None once it is void
    by_voice: bool = False  # its yes rests on no words
    by_key: bool = False
    plainer: bool = False  # it is the second about its action
    warning: str | None = None  # the kind of pressure that it warns of first
    passed_over: bool = False  # the talk has moved on, so keys may be for something else, such as a PIN
    insisted: int = 0  # calls for the action since the caller refused it

    @property
    def open(self) -> bool:
        return self.state in ("made", "spoken", "unclear")

    @property
    def refused(self) -> bool:
        return self.state in ("no", "change")


class Outcome(Record):
    """How one question ended."""

    question: int
    tool: str
    action: str  # a digest, the same for each question about this action
    ended: Ending


class GuardState(Mutable):
    memory: CueMemory = CueMemory()
    lost: bool = False
    words_due: bool = False
    void_due: bool = False  # the agent has moved on, but the answer that came first still awaits its words
    questions: list[Question] = []  # oldest first; only the last can be open
    questions_made: int = 0
    questions_asked: dict[str, int] = {}  # by tool, since it last ran
    held: set[str] = set()  # the keys of actions that were once held, and so always need their own yes
    escalation: Verdict | None = None
    escalated_about: Action | None = None
    handed_over: bool = False  # the caller is known to have been told so

    @property
    def escalated(self) -> bool:
        return self.escalation is not None

    @property
    def open_question(self) -> Question | None:
        return self.questions[-1] if self.questions and self.questions[-1].open else None

    @property
    def topic(self) -> Question | None:
        """The question that the caller's words are about: the last live one, or else the last refused."""
        live = [question for question in self.questions if not question.refused]
        return next(reversed(live or self.questions), None)

    @property
    def agreed(self) -> list[Question]:
        return [question for question in self.questions if question.state == "yes"]

    @property
    def keyed(self) -> Question | None:
        """The question that keys would answer."""
        topic = self.topic
        return topic if topic and not (topic.refused or topic.passed_over) else None

    def reconnect(self, lost: bool) -> None:
        """Whoever is on the line now has heard no question. An open one keeps its deadline."""
        self.lost, self.words_due = self.lost or lost, False
        for question in self.questions:
            question.made_at, question.spoken_at = 0, None
            question.state = "unclear" if question.open else question.state

    def without_words(self, policy: Policy) -> "GuardState":
        """A copy whose questions cannot be spoken."""

        def bare(action: Action) -> Action:
            return action.without_words(policy.tools[action.tool])

        questions = [
            each.model_copy(update={"say": "", "action": bare(each.action)}) for each in self.questions
        ]
        about = self.escalated_about and bare(self.escalated_about)
        return self.model_copy(update={"questions": questions, "escalated_about": about}).model_copy(
            deep=True
        )

    def take_over(self, earlier: "GuardState", policy: Policy) -> None:
        """All that gave cause in an earlier part of the call, perhaps under another policy."""
        self.memory.take_over(earlier.memory)
        self.lost, self.held = self.lost or earlier.lost, self.held | earlier.held
        self.questions_asked = earlier.questions_asked | self.questions_asked
        self.questions_made = max(self.questions_made, earlier.questions_made)
        if not self.escalated:
            about = earlier.escalated_about
            self.escalation, self.escalated_about = (
                earlier.escalation,
                about if about and about.tool in policy.tools else None,
            )
        known = [each.model_copy() for each in earlier.questions if each.action.tool in policy.tools]
        self.questions = [] if self.escalated else self.questions or known
