"""How a reply should sound and what it should do, given how the caller sounded."""

import re
from typing import Annotated, Literal

from pydantic import Field

from heedful.guard.phrasing import telling
from heedful.records import Cue, Emotion, Record, Turn

Mood = Literal["neutral", "cheerful", "gentle", "reassuring", "calm", "curious"]
Strategy = Literal["answer", "celebrate", "comfort", "reassure", "acknowledge", "ask", "close"]

_FOR_CUE: dict[Cue, tuple[Mood, Strategy]] = {
    "fear": ("reassuring", "reassure"),
    "distress": ("gentle", "comfort"),
    "frustration": ("calm", "acknowledge"),
    "reluctance": ("curious", "ask"),
    "sarcasm": ("curious", "ask"),
    "second_voice": ("calm", "ask"),
    "pressure": ("calm", "ask"),
}
# Short of a flag, an emotion colours the voice and changes nothing else: being wrong then costs little.
_FOR_EMOTION: dict[Emotion, Mood] = {
    "fearful": "reassuring",
    "sad": "gentle",
    "angry": "calm",
    "disgusted": "calm",
    "happy": "cheerful",
    "neutral": "neutral",
}
_LIKELY = 0.45


def _any_of(phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{phrases})\b", re.IGNORECASE)


CLOSES = _any_of(
    r"(?:good)?bye|take care|have a (?:\w+ )?(?:day|night|evening|weekend|one)|thank(?:s| you) for calling"
    r"|(?:anything|something) else|all set|that(?:'s| is| will be) all"
)
CELEBRATES = _any_of(
    r"congratulations|wonderful|fantastic|awesome|exciting|amazing|enjoy|well done|yay|haha"
    r"|(?:that's|that is|sounds|how|what) (?:really |so )?(?:great|lovely|nice|good|fun)|great news"
    r"|(?:glad|great|good|happy|nice|lovely) to hear"
)
CONSOLES = _any_of(
    r"(?:so|very|really) sorry|sorry (?:to hear|for your|you|that|about)|condolences"
    r"|(?:sounds|must be|that's|that is) (?:really |so |very )?(?:hard|tough|difficult|painful|awful|scary)"
)


class Tone(Record):
    emotion: Mood = "neutral"
    intensity: Annotated[float, Field(ge=0, le=1)] = 0.0
    strategy: Strategy = "answer"


def plan(turn: Turn) -> Tone:
    """What the voice alone calls for."""
    if turn.flags:
        mood, strategy = _FOR_CUE[telling(turn.flags)[0]]
        return Tone(emotion=mood, intensity=round(turn.concern, 2), strategy=strategy)
    if turn.state == "unknown":
        return Tone(strategy="ask")
    emotion, share = max(turn.emotions.items(), key=lambda item: item[1], default=("neutral", 0.0))
    if emotion == "neutral" or share < _LIKELY:
        return Tone()
    return Tone(emotion=_FOR_EMOTION[emotion], intensity=round(share / 2, 2))


def settle(turn: Turn, reply: str) -> Tone:
    """A marked voice sets the tone. Otherwise the reply may: bad news can be told in a calm voice."""
    planned = plan(turn)
    if turn.state != "resolved":
        return planned
    if CONSOLES.search(reply):
        return Tone(emotion="gentle", intensity=0.6, strategy="comfort")
    if CELEBRATES.search(reply) and planned.emotion in ("neutral", "cheerful"):
        return Tone(emotion="cheerful", intensity=max(planned.intensity, 0.4), strategy="celebrate")
    return planned.model_copy(update={"strategy": "close"}) if CLOSES.search(reply) else planned


def words_only(turn: Turn) -> Turn:
    """The turn as an agent with only a transcript would have it."""
    cues = dict.fromkeys(turn.cues, 0.0)
    unheard: dict[str, object] = {
        "emotions": {},
        "flags": [],
        "note": "",
        "description": "",
        "answer": None,
        "prosody": type(turn.prosody)(),
    }
    return turn.model_copy(update={**unheard, "cues": cues, "state": "resolved", "concern": 0.0})
