"""What ran and what did not. Whatever the caller is told about either is written or checked here."""

import re
from dataclasses import dataclass

from heedful.agent import claims
from heedful.agent.speakable import plain, sentences, speakable
from heedful.providers.llm import ToolCall

_FAILURE = re.compile(
    r"fail|error|declin|denied|reject|refus|insufficient|invalid|unable|pending|\bfalse\b|not\b|n't\b", re.I
)
_GENERAL = ("done", "complete", "processed", "successful", "gone", "went", "on its", "all set", "taken")
_COMMON = {"the", "thi", "tha", "you", "and", "has", "hav", "bee", "was", "for", "can", "not"}
_VAGUE = {"it", "that", "this", "you", "i", "everything"}


@dataclass
class Run:
    call: ToolCall
    action: str  # completes "your request to ..."
    about: str  # the tool's description
    guarded: bool
    result: str | None = None  # None if the tool raised
    told: bool = False

    @property
    def sentence(self) -> str:
        """The result, if it is fit to be read out as it stands."""
        said = speakable(result := (self.result or "").strip())
        whole = said == plain(result)  # half of a result could mean its opposite
        return said if whole and result[:1].isupper() and result.endswith((".", "!")) else ""

    @property
    def succeeded(self) -> bool:
        return self.result is not None and not _FAILURE.search(self.result)

    @property
    def report(self) -> str:
        if self.sentence:
            return self.sentence
        if self.succeeded:
            return f"I have acted on your request to {self.action}."
        return f"I tried to {self.action}, but I can't confirm that it worked."

    def is_mentioned_in(self, reply: str) -> bool:
        known = f"{self.action} {self.result}"
        return bool(_stems(reply) & _stems(known) or _figures(reply) & _figures(known))

    def bears_out(self, verb: str, sentence: str) -> bool:
        known = f"{self.call.name} {self.about} {self.action} {self.call.arguments} {self.result}"
        named = verb.startswith(_GENERAL) or verb[:3] in _stems(known)
        return self.succeeded and named and _figures(sentence) <= _figures(known)


class Ledger:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self._before = 0  # so many ran before the present reply
        self._just_told: list[Run] = []
        self._wanted = ""  # a guarded action that was asked for after the last one ran, and has not run

    @property
    def fresh(self) -> list[Run]:
        """Those of the present reply."""
        return self.runs[self._before :]

    @property
    def status(self) -> str:
        """Where things stand, in words for the caller. Empty if nothing of consequence was asked for."""
        last = self._last
        other = "later " if last else ""
        stopped = f"I have not acted on the {other}request to {self._wanted}." if self._wanted else ""
        return f"{last.report if last else ''} {stopped}".strip()

    def next_reply(self) -> list[Run]:
        """Returns those that the caller has not been told of."""
        self._before, self._just_told = len(self.runs), []
        return [run for run in self.runs if not run.told]

    def wanted(self, action: str) -> None:
        self._wanted = action

    def ran(self, run: Run) -> None:
        self.runs.append(run)
        if run.guarded:
            self._wanted = ""

    def told(self, runs: list[Run]) -> None:
        self._just_told += runs
        for run in runs:
            run.told = True

    def unheard(self) -> None:
        for run in self._just_told:
            run.told = False

    def earlier(self, call: ToolCall) -> Run | None:
        return next((run for run in reversed(self.runs) if run.guarded and run.call == call), None)

    def is_asked_about(self, words: str) -> bool:
        """As in "Did it go through?". An LLM's bare yes or no to that could not be checked."""
        if not self.status or (what := claims.asked_about(words)) is None:
            return False
        ours = f"{self.status} {self._last.about if self._last else ''}"
        return what in _VAGUE or bool(_stems(what) & _stems(ours))

    def corrected(self, draft: str, words: str) -> str:
        """Our own account in place of any that the record does not bear out. `words` are the caller's."""
        kept = [each for each in sentences(draft) if not self._misstates(each, words)]
        return draft if kept == sentences(draft) else " ".join([*sentences(self.status), *kept])

    def _misstates(self, sentence: str, words: str) -> bool:
        # The LLM may put into words a result that it has just read, unless that has been read out.
        fresh = [run for run in self.fresh if not (run.guarded and run.sentence)]
        results = " ".join(run.result or "" for run in fresh).lower()
        for kind, verb, own in claims.found_in(sentence):
            if kind == "undone":
                true = self._last is None
            elif kind == "held":
                true = any(word in results for word in ("held", "hold", "pending", "paused"))
            elif kind == "done":
                theirs = not own and re.search(rf"\b(?:was|were|been|got) {verb}\b[^?]*$", words.lower())
                true = bool(theirs) or any(run.bears_out(verb, sentence) for run in fresh)
            else:
                true = False
            if not true:
                return True
        return False

    @property
    def _last(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.guarded), None)


def _stems(text: str) -> set[str]:
    """Three letters are enough to match "sent" with "send", and "approved" with "approve_transfer"."""
    return {word[:3] for word in re.findall(r"[a-z]{3,}", text.lower())} - _COMMON


def _figures(text: str) -> set[float]:
    return {float(figure) for figure in re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", text))}
