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
_FOR_EMOTION: dict[Emotion, tuple[Mood, Strategy]] = {
    "fearful": ("reassuring", "reassure"),
    "sad": ("gentle", "comfort"),
    "angry": ("calm", "acknowledge"),
    "disgusted": ("calm", "acknowledge"),
    "happy": ("cheerful", "celebrate"),
    "neutral": ("neutral", "answer"),
}
_UNHAPPY: tuple[Emotion, ...] = ("fearful", "sad", "angry", "disgusted")
_VAGUE_CUES: tuple[Cue, ...] = ("fear", "reluctance")  # anger can raise the one, and sadness the other
_LIKELY, _GLAD, _ANNOYED = 0.45, 0.3, 0.25  # shares, chosen on the dev speakers

SERIOUS: tuple[Strategy, ...] = ("comfort", "reassure", "acknowledge", "ask")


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


def plan(turn: Turn, feeling: Emotion | None = None) -> Tone:
    """What the voice calls for, together with the `feeling` that usually goes with the words."""
    told = None if feeling == "neutral" else feeling
    tone = _likeliest(turn, told)
    # Annoyance is split between two emotions, so it is often there without being the likeliest.
    annoyance = turn.emotions.get("angry", 0) + turn.emotions.get("disgusted", 0)
    if told or annoyance < _ANNOYED:
        return tone
    return Tone(
        emotion="calm", intensity=max(tone.intensity, round(annoyance / 2, 2)), strategy=tone.strategy
    )


def _likeliest(turn: Turn, told: Emotion | None) -> Tone:
    if turn.state == "unknown" and not turn.flags:
        return Tone(strategy="ask")
    heard, share = max(turn.emotions.items(), key=lambda item: item[1], default=("neutral", 0.0))
    # Joy is as excited as fear, and can raise that flag. The guard holds its tools all the same.
    if turn.flags and not (heard == "happy" and turn.flags == ["fear"] and told in (None, "happy")):
        mood, strategy = _FOR_CUE[cue := telling(turn.flags)[0]]
        emotion = told if told in _UNHAPPY else heard if cue in _VAGUE_CUES else None
        if emotion in _UNHAPPY:
            mood, fitting = _FOR_EMOTION[emotion]
            strategy = "ask" if strategy == "ask" else fitting
        return Tone(emotion=mood, intensity=round(turn.concern, 2), strategy=strategy)
    if told:
        mood, strategy = _FOR_EMOTION[told]
        return Tone(emotion=mood, intensity=0.6, strategy=strategy)
    if heard == "neutral" or share < (_GLAD if heard == "happy" else _LIKELY):
        return Tone()
    # With no flag and no such words, an emotion only colours the voice: being wrong then costs little.
    return Tone(emotion=_FOR_EMOTION[heard][0], intensity=round(share / 2, 2))


def settle(planned: Tone, reply: str) -> Tone:
    """A serious plan stands. Otherwise the reply may set the tone: bad news can be told in a calm voice."""
    if planned.strategy in SERIOUS:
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
