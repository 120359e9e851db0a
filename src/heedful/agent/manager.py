"""Verifies a draft's emotion, intensity and strategy against the caller's state."""

import difflib
import json
import re
from collections.abc import Callable, Sequence

from heedful.agent.responder import Brief
from heedful.agent.speakable import sentences
from heedful.agent.tone import CELEBRATES, CLOSES, SERIOUS
from heedful.errors import ProviderError
from heedful.providers.llm import Completion, Message

_TELLS = re.compile(
    r"\byou (?:sound|seem|are clearly|must be feeling)\b|\byour (?:voice|tone)\b|calm down", re.I
)
_DISCLAIMS = re.compile(r"\bas an AI\b|language model|(?:don't|do not) have the ability", re.IGNORECASE)
_WORRIES = re.compile(
    r"\b(?:wrong|the matter|problem|trouble|issue|bother\w*|worr\w+|upset|sorry to hear|so sorry)\b"
    r"|\b(?:you|everything) (?:ok(?:ay)?|all ?right)\?",
    re.IGNORECASE,
)
_PRESUMES = re.compile(r"what(?:'s| is) (?:wrong|the matter)\?", re.IGNORECASE)
_ASKS_WHAT = re.compile(r"what(?:'s| is| has)? (?:wrong|happened|going on|the (?:matter|problem))\?", re.I)
_EMPTY = ("i'm sorry", "i'm sorry to hear that")
_SAME = 0.85
_JUDGE = (
    "You check a telephone agent's reply before it is spoken. Does its emotion, its intensity and its "
    "strategy suit the caller's state? Answer with the one word PASS, or with FAIL and the smallest change."
)


def fault(reply: str, brief: Brief, earlier: Sequence[str], opener: str = "") -> str:
    """What to change, by rules that cost nothing; empty if the reply will do. `opener` is not the LLM's."""
    written, words = reply.removeprefix(opener).strip(), brief.turn.text
    if _DISCLAIMS.search(written):
        return "Stay in your role, and ask how you can help."
    repeated = any(_same(written, other) or other.endswith(f". {written}") for other in earlier[-3:])
    if repeated and "again" not in words.lower():
        return "Do not repeat yourself."
    said, heard = _words(written), _words(words)
    if not sentences(written) or len(said) >= 2 * len(set(said)) or " ".join(said) in _EMPTY:
        return "Say something of use."
    if len(heard) > 2 and (_same(sentences(written)[0], words) or (len(said) > 1 and {*said} <= {*heard})):
        return "Do not repeat their words."
    if brief.tone.emotion == "cheerful" and _WORRIES.search(written):
        return "They sound happy, so do not suggest that anything is wrong."
    if brief.tone.strategy not in SERIOUS:
        unprompted = _PRESUMES.search(written) and not _WORRIES.search(words)
        return "Nothing shows that anything is wrong, so do not ask what is." if unprompted else ""
    if CELEBRATES.search(written) or written.count("!") > 1:
        return "Be quiet and serious, not cheerful."
    if CLOSES.search(written) or "?" not in written:
        return "Do not close the call. End with one question."
    if brief.explained and _ASKS_WHAT.search(written):
        return "They have told you what happened. Ask about that."
    return "Do not say how they sound." if _TELLS.search(written) else ""


def judged_fault(judge: Callable[[list[Message]], Completion], reply: str, brief: Brief) -> str:
    """What an LLM would change. Only a clear PASS is one."""
    turn = brief.turn
    case = {"caller": turn.text, "state": turn.note, "wanted": brief.tone.model_dump(), "reply": reply}
    try:
        answer = judge(
            [{"role": "system", "content": _JUDGE}, {"role": "user", "content": json.dumps(case)}]
        ).text
    except ProviderError:
        answer = ""
    if re.fullmatch(r"\W*pass\W*", answer, re.IGNORECASE):
        return ""
    change = re.fullmatch(r"\W*fail\W+(.{1,300})", answer.strip(), re.IGNORECASE)
    return change[1] if change else "Keep it short, and suit it to how they sound."


def _same(one: str, other: str) -> bool:
    return difflib.SequenceMatcher(None, _words(one), _words(other)).ratio() >= _SAME


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())
