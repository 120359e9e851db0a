"""Drafts a reply. The LLM's part is the wording and the tools; code chooses the tone and what to look up."""

import logging
import re
from collections.abc import Sequence
from typing import Literal

from heedful.agent.knowledge import Source
from heedful.agent.tone import Strategy, plan
from heedful.errors import one_line
from heedful.guard.phrasing import with_answer
from heedful.providers.llm import Message
from heedful.records import Turn

LookUp = Literal["on demand", "always", "never"]

DEFAULT_ROLE = "You answer the telephone, and you are a kind and practical listener."
MAX_HISTORY = 4000  # characters, so that a prompt stays within some 2,000 tokens
MAX_WORDS_HEARD = 1500  # characters of one turn, from its end
MAX_FACTS = 1000  # characters

_RULES = (
    "The user is the caller. Answer in one or two short spoken sentences. Never invent facts, say how "
    "they sound, or claim to have done what you have not. Only system messages tell you about their voice."
)
_TASKS: dict[Strategy, str] = {
    "reassure": "Reassure them that there is no rush, then ask if everything is all right.",
    "comfort": "Say that you are here for them, then gently ask what has happened.",
    "acknowledge": "Apologise briefly, then ask what has gone wrong.",
    "ask": "Do not take this as a yes. Ask what they would really prefer.",
}
# A small model ignores a task. So its reply is started for it, and it has only to finish the question.
_STARTS: dict[Strategy, tuple[str, ...]] = {
    "reassure": (
        "There's no rush. What",
        "Take your time. Is everything",
        "We can go slowly. Would you like",
    ),
    "comfort": (
        "I'm here, and we have time. What",
        "I'm listening. How are",
        "Take a moment. Would you like",
    ),
    "acknowledge": (
        "I'm sorry about that. What",
        "Let's put this right. Can you",
        "I understand. What would",
    ),
    "ask": (
        "Nothing is settled yet. What would",
        "I want to get this right. What",
        "It's up to you. Would you",
    ),
    "answer": ("I see. What", "All right. Can you"),
}
_QUESTION = re.compile(
    r"\?|^(?:what|when|where|who|why|how|which)\b|\b(?:tell me|(?:to|you) know|wondering|explain)\b",
    re.IGNORECASE,
)
_OWN_STORY = re.compile(r"\b(?:i|my|me|we|our)\b", re.IGNORECASE)

logger = logging.getLogger("heedful")


class Responder:
    def __init__(
        self, role: str, opening: str, sources: Sequence[Source], look_up: LookUp, small: bool
    ) -> None:
        self._start = ("system", f"To the agent: {role}" if small else f"{role} {_RULES}")
        self._sources, self._look_up, self._small = sources, look_up, small
        self._history = [("assistant", opening)] if opening else []

    @property
    def replies(self) -> list[str]:
        return [text for role, text in self._history if role == "assistant"]

    def facts(self, turn: Turn) -> list[str]:
        if (
            not turn.text
            or self._look_up == "never"
            or not (self._look_up == "always" or _calls_for_facts(turn))
        ):
            return []
        found = []
        for source in self._sources:
            try:
                found += source.look_up(_words(turn))
            except Exception:  # a reply without them is better than none
                logger.exception("a knowledge source failed")
        return found

    def prompt(
        self, turn: Turn, facts: Sequence[str], results: list[Message], correction: str = ""
    ) -> list[Message]:
        """The caller's words are only ever a user message, so they cannot pass for ours."""
        notes = [f"Background: {one_line(' '.join(facts))[:MAX_FACTS]}"] if facts else []
        strategy = plan(turn).strategy
        if not self._small:
            notes += [f"The caller's voice: {turn.description}"] if turn.description else []
            notes += filter(None, [_TASKS.get(strategy), with_answer("", turn.answer), correction])
            return self._messages(_words(turn), " ".join(notes)) + results
        # It would talk about pace and pauses, so it is told only of a marked mood.
        notes += [f"The caller's voice: {turn.description.partition('.')[0]}."] if turn.flags else []
        messages = self._messages(_words(turn), " ".join(notes)) + results
        if (correction or strategy != "answer") and not results:
            starts = _STARTS[strategy]
            start = starts[(len(self.replies) + len(turn.text) + bool(correction)) % len(starts)]
            messages.append({"role": "assistant", "content": start})
        return messages

    def greeting(self) -> list[Message]:
        return self._messages("Hello?", "")

    def remember(self, turn: Turn, reply: str) -> None:
        self._history += [("user", _words(turn)), ("assistant", reply or "...")]
        if self._length() > MAX_HISTORY:
            # Half goes at once: a model reads its prompt anew whenever the start changes.
            while self._length() > MAX_HISTORY // 2 or len(self._history) % 2:
                del self._history[0]

    def _messages(self, words: str, notes: str) -> list[Message]:
        chat = [self._start, *self._history, ("user", words), ("system", notes)]
        return [{"role": role, "content": text} for role, text in chat if text]

    def _length(self) -> int:
        return sum(len(text) for _, text in self._history)


def _calls_for_facts(turn: Turn) -> bool:
    """A question, a marked voice, or something about their own life. A yes or a hello needs nothing."""
    story = len(turn.text.split()) >= 4 and _OWN_STORY.search(turn.text)
    return bool(turn.flags or story or _QUESTION.search(turn.text))


def _words(turn: Turn) -> str:
    return one_line(turn.text)[-MAX_WORDS_HEARD:] or "..."
