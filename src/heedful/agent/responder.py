"""Drafts a reply. The LLM's part is the wording and the tools; code chooses the tone and what to look up."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from heedful.agent.knowledge import Commonsense, Source
from heedful.agent.tone import Strategy, Tone, plan
from heedful.errors import one_line
from heedful.guard.phrasing import with_answer
from heedful.providers.llm import Message
from heedful.records import Emotion, Turn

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
    "reassure": "Be steady and unhurried, then ask one question about what they need.",
    "comfort": "Show that you care, then ask one gentle question.",
    "acknowledge": "Apologise briefly, then ask one question that helps to put it right.",
    "celebrate": "Be glad with them, and ask about their news.",
    "ask": "Do not take this as a yes. Ask what they would really prefer.",
}
_QUESTION = re.compile(
    r"\?|^(?:what|when|where|who|why|how|which)\b|\b(?:tell me|(?:to|you) know|wondering|explain)\b",
    re.IGNORECASE,
)

logger = logging.getLogger("heedful")


@dataclass(frozen=True)
class Brief:
    """What code has decided about a reply before any of it is written."""

    turn: Turn
    tone: Tone
    facts: list[str]
    feeling: Emotion | None  # that usually goes with their words

    @property
    def explained(self) -> bool:
        """Whether the caller has said what the matter is, or what their good news is."""
        return self.feeling not in (None, "neutral")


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

    def brief(self, turn: Turn) -> Brief:
        wanted = self._look_up == "always" or (self._look_up != "never" and _calls_for_facts(turn))
        facts, feeling = list[str](), None
        for source in self._sources if wanted and turn.text else ():
            try:
                if not isinstance(source, Commonsense):
                    facts += source.look_up(_words(turn))
                elif situation := source.situation(_words(turn), turn.emotions):
                    feeling = situation.feeling
                    # A small model reads slowly, so it gets only the gist, and nothing about an errand.
                    if not self._small:
                        facts.append(situation.fact)
                    elif feeling != "neutral":
                        facts.append(f"They need {situation.need}.")
            except Exception:  # a reply without them is better than none
                logger.exception("a knowledge source failed")
        return Brief(turn, plan(turn, feeling), facts, feeling)

    def prompt(
        self, brief: Brief, status: str, results: list[Message], start: str = "", correction: str = ""
    ) -> list[Message]:
        """The caller's words are only ever a user message, so they cannot pass for ours."""
        turn = brief.turn
        notes = [f"Background: {one_line(' '.join(brief.facts))[:MAX_FACTS]}"] if brief.facts else []
        if not self._small:  # which ignores instructions, and would talk about pace and pauses
            notes += [f"The caller's voice: {turn.description}"] if turn.description else []
            notes += [f'The record, which they have been told: "{status}"'] if status else []
            notes += filter(None, [_TASKS.get(brief.tone.strategy), with_answer("", turn.answer), correction])
        messages = self._messages(_words(turn), " ".join(notes)) + results
        return [*messages, {"role": "assistant", "content": start}] if start and not results else messages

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
    """A question, a marked voice, or a whole sentence. A yes or a hello needs nothing."""
    return bool(turn.flags or len(turn.text.split()) >= 4 or _QUESTION.search(turn.text))


def _words(turn: Turn) -> str:
    return one_line(turn.text)[-MAX_WORDS_HEARD:] or "..."
