"""Gives a reply its voice: from the target tone first, then adapted to the caller."""

from typing import NamedTuple

from heedful.agent.speakable import plain
from heedful.agent.tone import Mood, Tone
from heedful.providers.speech import Delivery
from heedful.records import Turn


class _Style(NamedTuple):
    """Changes from the voice's own delivery, at full intensity."""

    words: str
    rate: float = 0.0
    pitch_semitones: float = 0.0
    liveliness: float = 0.0
    pause_seconds: float = 0.0
    level_db: float = 0.0


_STYLES: dict[Mood, _Style] = {
    "neutral": _Style("friendly and matter-of-fact"),
    "cheerful": _Style("cheerful and bright", 0.14, 2.0, 0.2, -0.08, 2.5),
    "gentle": _Style("gentle, soft and caring", -0.2, -1.5, -0.2, 0.35, -4.0),
    "reassuring": _Style("reassuring, steady and unhurried", -0.17, -1.8, -0.3, 0.3, -2.0),
    "calm": _Style("calm, even and respectful", -0.1, -1.0, -0.3, 0.15, -1.5),
    "curious": _Style("open and curious, with no pressure", -0.07, 0.8, 0.1, 0.1, -1.0),
}
_FOR_THE_UNSURE = _Style("Leave them room: slow down a little.", rate=-0.06, pause_seconds=0.12)
_FOR_THE_QUIET = _Style("They have gone quiet, so lower your voice.", level_db=-2.5)
_SOOTHING = ("gentle", "reassuring", "calm")
_STRONG_FEELING = 0.85


def shape(text: str, tone: Tone) -> str:
    text = plain(text).replace(" (", ", ").replace(")", ",").replace(",.", ".").replace(",?", "?")
    return text.replace("!", ".") if tone.emotion in _SOOTHING else text


def delivery(tone: Tone, turn: Turn) -> Delivery:
    heard, style = turn.prosody, _STYLES[tone.emotion]
    stronger = tone.emotion in _SOOTHING and turn.concern > _STRONG_FEELING
    layers = [(style, tone.intensity * (1.2 if stronger else 1))]
    if (heard.certainty is not None and heard.certainty < 0.4) or heard.pause_ratio > 0.4:
        layers.append((_FOR_THE_UNSURE, 1))
    # Against their own earlier turns: an absolute level would measure the microphone.
    if (heard.energy_change_db or 0) < -6:
        layers.append((_FOR_THE_QUIET, 1))

    degree = (
        "" if not tone.intensity else "slightly " if tone.intensity < 0.5 else "very " if stronger else ""
    )
    instruction = " ".join([f"Sound {degree}{style.words}.", *(layer.words for layer, _ in layers[1:])])
    usual = Delivery()
    numbers = {
        name: getattr(usual, name) + sum(weight * getattr(layer, name) for layer, weight in layers)
        for name in _Style._fields[1:]
    }
    return Delivery(instruction=instruction, **numbers)
