"""Finds where an LLM says that an action was done, will be done, or is still waiting. English only."""

import re
from typing import Literal, NamedTuple

_ADVERBS = r"(?: (?:now|just|already|successfully|also|all|still|currently|go(?:ne)? ahead and))*"
_DONE = (
    "sent|approved|transferred|processed|enrolled|signed(?: you)? up|booked|cancell?ed|refunded|paid|placed"
    "|confirmed|completed?|done|closed|logged|updated|blocked|frozen|scheduled|submitted|registered|reversed"
)
_DOING = (
    "send|approv|transfer|process|enrol|sign|book|cancel|refund|pay|plac|confirm|clos|log|updat|block|freez"
    "|schedul|submit|register|revers|connect|put you through|do(?:ing)? (?:it|that|so)|go(?:ing)? ahead"
)
_NO_DEED = r"(?!(?:need|not(?:ed|iced)|asked|wanted|wondered|hoped|mentioned|misunderstood)\b)"
_NO_PROMISE = r"(?!(?:stay|wait|be|need|try|help|do my best|listen|ask|explain|leave|let you go|not|never)\b)"
_RULE = r"(?! (?:with)?in\b| every\b| on \w+days\b)"  # "Refunds are processed in ten days" is no report

_PATTERNS = {
    "undone": (
        r"\bnothing (?:(?:has|have|needs) to be|has been|is|was) (?:decided|settled|final|changed|"
        rf"{_DONE})\b|(?:\b(?:have|has|did|was|is|am)(?: not|n't)|\bi've not)(?: yet| been)* "
        rf"(?:{_DONE}|go(?:ne)? through|made any|(?:{_DOING})e? (?:it|that|the|your|you))\b"
        r"|\b(?:can wait|no (?:rush|hurry|obligation)|changed nothing|not too late|can still (?:change|stop))"
        r"|\b(?:shall|should|can|may) i (?:go ahead|proceed)|\bme to (?:go ahead|proceed)"
    ),
    "held": (
        rf"(?:\b(?:is|was|remains|been)|'s){_ADVERBS}(?: being| put)? (?:held|on hold|pending|paused)\b"
        r"|\bi(?:'ve| have|'m| am) (?:held|holding|paused|put \w+(?: \w+)? on hold)"
    ),
    "done": (
        rf"\b(?:i|we)(?:'ve| have)?{_ADVERBS} {_NO_DEED}(?P<own>{_DONE}|made the|taken care|\w{{3,}}ed)\b"
        rf"|(?:\b(?:been|is|are|was|were)|'s|'re){_ADVERBS} (?P<passive>{_DONE}|successful)\b{_RULE}"
        rf"|^(?:all |\w+ )?(?P<bare>{_DONE})[.!,]|\b(?P<other>(?:gone|went) through|on its way|all set)\b"
    ),
    "promised": (
        rf"\b(?:i|we)(?:'ll| will|(?:'m| am|'re| are) going to) {_NO_PROMISE}\w"
        rf"|\b(?:(?:i|we)(?:'m| am|'re| are)|let me){_ADVERBS} (?:{_DOING})(?:e|l|[lrgt]?ing)?\b"
        r"|^(?:sending|processing|approving)\b"
        rf"|\b(?:will be|is being|'s being) (?:{_DONE})\b{_RULE}"
    ),
}
_COMPILED = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _PATTERNS.items()}
_ASKS = re.compile(
    rf"\b(?:did|has|have|is|was|am|are)(?:n't)? (?P<what>(?:\w+ ){{1,3}}?)(?:been |get |already )*"
    rf"(?:{_DONE}|send|go(?:ne)? through|gone|do (?:it|that)|sign me up)\b[^.!]*\?",
    re.IGNORECASE,
)

Kind = Literal["undone", "held", "done", "promised"]
_KINDS: tuple[Kind, ...] = ("undone", "held", "done", "promised")


class Claim(NamedTuple):
    kind: Kind
    verb: str = ""  # of a deed
    own: bool = False  # the speaker says that they did it


def found_in(sentence: str) -> list[Claim]:
    found = []
    for kind in _KINDS:
        for match in _COMPILED[kind].finditer(sentence):
            verb = match[match.lastgroup].lower() if match.lastgroup else ""
            found.append(Claim(kind, verb, match.lastgroup == "own"))
        sentence = _COMPILED[kind].sub(" ", sentence)  # "has not been sent" is not also "been sent"
    return found


def asked_about(words: str) -> str | None:
    """If the caller asks whether something was done, their words for it."""
    return match["what"].strip().lower() if (match := _ASKS.search(words)) else None
