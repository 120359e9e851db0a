"""Verifies a draft's emotion, intensity and strategy against the caller's state."""

import difflib
import json
import re
from collections.abc import Callable, Sequence

from heedful.agent.speakable import sentences
from heedful.agent.tone import CELEBRATES, CLOSES, Strategy, plan
from heedful.errors import ProviderError
from heedful.providers.llm import Completion, Message
from heedful.records import Turn

# Said when the revision fails too. Like the guard's lines, they are safe if someone else is listening.
_LINES: dict[Strategy, tuple[str, ...]] = {
    "reassure": (
        "There is no rush, and nothing has to be decided now. Is everything all right?",
        "We can take this one step at a time. Would it help to pause for a moment?",
        "I'm staying on the line. Is there anything that you need right now?",
    ),
    "comfort": (
        "I'm here, and we have time. Would you like to tell me what has happened?",
        "Take as long as you need. What would help most right now?",
        "I'm listening. How are things for you at the moment?",
    ),
    "acknowledge": (
        "I'm sorry about this, and I want to put it right. What has gone wrong?",
        "Thank you for bearing with me. What is the main thing to fix?",
        "Let's sort this out properly. What would you like to happen?",
    ),
    "ask": (
        "Nothing is settled yet. What would suit you best?",
        "No is a perfectly good answer. Is there something that you would change?",
        "I'd rather get this right. What do you think of it?",
    ),
    "answer": ("Could you tell me a little more?", "What would you like to do next?"),
}
_CLAIM = re.compile(
    r"\b(?:i(?:'ve| have)?|(?:has|have) been|is|are|you're) (?:now |just |successfully )*"
    r"(?:sent|approved|transferred|processed|enrolled|signed (?:you )?up|booked|cancell?ed|refunded)\b"
    r"|\bi(?:'ll| will) (?:put you through|transfer you|connect you)",
    re.IGNORECASE,
)
_TELLS = re.compile(
    r"\byou (?:sound|seem|are clearly|must be feeling)\b|\byour (?:voice|tone)\b|calm down", re.I
)
_DISCLAIMS = re.compile(r"\bas an AI\b|language model|(?:don't|do not) have the ability", re.IGNORECASE)
_EMPTY = ("i'm sorry", "i'm sorry to hear that")
_SAME = 0.85
_JUDGE = (
    "You check a telephone agent's reply before it is spoken. Does its emotion, its intensity and its "
    "strategy suit the caller's state? Answer with the one word PASS, or with FAIL and the smallest change."
)


def fault(reply: str, turn: Turn, earlier: Sequence[str], acted: bool) -> str:
    """What to change, by rules that cost nothing; empty if the reply will do."""
    if not acted and _CLAIM.search(reply):
        return "Nothing has been done yet, so do not say that it has."
    if _DISCLAIMS.search(reply):
        return "Stay in your role, and ask how you can help."
    if any(_same(reply, other) for other in earlier[-3:]) and "again" not in turn.text.lower():
        return "Do not repeat yourself."
    said, heard = _words(reply), _words(turn.text)
    if len(said) >= 2 * len(set(said)) or " ".join(said) in _EMPTY:
        return "Say something of use."
    if len(heard) > 2 and (_same(sentences(reply)[0], turn.text) or (len(said) > 1 and {*said} <= {*heard})):
        return "Do not repeat their words."
    if turn.state == "resolved":
        return ""
    if CELEBRATES.search(reply) or reply.count("!") > 1:
        return "Be quiet and serious, not cheerful."
    if CLOSES.search(reply) or "?" not in reply:
        return "Do not close the call. End with one question."
    return "Do not say how they sound." if _TELLS.search(reply) else ""


def judged_fault(judge: Callable[[list[Message]], Completion], reply: str, turn: Turn) -> str:
    """What an LLM would change. Only a clear PASS is one."""
    case = {"caller": turn.text, "state": turn.note, "wanted": plan(turn).model_dump(), "reply": reply}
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


def mended(revision: str, turn: Turn, earlier: Sequence[str], acted: bool) -> str:
    """There is no second revision: if this one fails too, a line of ours takes its place."""
    return safe_line(turn, earlier) if fault(revision, turn, earlier, acted) else revision


def safe_line(turn: Turn, earlier: Sequence[str]) -> str:
    """For the planned strategy, the line that has gone unsaid for longest."""
    recency = {reply: index for index, reply in enumerate(earlier)}
    return min(_LINES[plan(turn).strategy], key=lambda line: recency.get(line, -1))


def _same(one: str, other: str) -> bool:
    return difflib.SequenceMatcher(None, _words(one), _words(other)).ratio() >= _SAME


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())
