"""Reading the events and the guard's state of version 1 of saved calls and verdict logs."""

from typing import Any

from heedful.guard import answers
from heedful.guard.action import Action
from heedful.guard.language import Language, load
from heedful.guard.memory import CueMemory
from heedful.guard.policy import Policy
from heedful.guard.state import GuardState, Question
from heedful.guard.wording import Wording
from heedful.records import Cue, Record, Verdict

# Version 1 cleared a question on any "other" reply, and asked again straight after a refusal.
_REPLIES: dict[str | None, dict[str, Any]] = {
    "other": {"answer": "yes"},
    "refusal": {"answer": "no", "wants": True},
    "unclear": {"answer": "unclear"},
    None: {"words_due": True},
}


class _Question(Record):
    tool: str
    say: str
    deadline: float
    host_asks: bool = False
    asked_at: float | None = None
    missed: bool = False


class State(Record):
    memory: dict[Cue, float] = {}
    unheard: str | None = None
    lost: bool = False
    question: _Question | None = None
    answered: list[_Question] = []
    questions_asked: dict[str, int] = {}
    escalation: Verdict | None = None


def event(old: Any) -> Any:
    """What is not an event comes back as it is, for validation to refuse."""
    if not isinstance(old, dict):
        return old
    reply = _REPLIES.get(str(old["reply"]) if old["reply"] else None, {}) if "reply" in old else {}
    return {key: value for key, value in old.items() if key not in ("reply", "host_asks")} | reply


def state(old: State, policy: Policy, language: Language, last_words: str) -> GuardState:
    """An unused yes may have been any reply at all, so it is kept only if it reads as a yes today."""
    questions: list[Question] = []
    for each in (*old.answered, *filter(None, [old.question])):
        if (action := Action.asked_in(each.say, Wording(policy, load()), each.tool)) is None:
            continue
        question = Question(id=len(questions) + 1, action=action, say=each.say, deadline=each.deadline)
        question.spoken_at, question.made_at = each.asked_at, each.asked_at or 0
        if each is old.question:
            question.state = "unclear" if each.missed else "made" if each.asked_at is None else "spoken"
        elif not last_words or answers.read(last_words, action, language) == "yes":
            question.state, question.by_voice = "yes", not last_words
        else:
            continue
        questions.append(question)
    return GuardState(
        memory=CueMemory(cues=dict(old.memory.items()), unheard=old.unheard),
        lost=old.lost,
        questions=questions,
        questions_made=len(questions),
        questions_asked=old.questions_asked,
        held={question.action.key for question in questions},
        escalation=old.escalation,
    )
