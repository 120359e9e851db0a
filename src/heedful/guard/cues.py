"""From a Reading to cues, flags and a state. Words can raise a cue; nothing in them lowers one."""

import math

from heedful.guard import answers, phrasing
from heedful.guard.events import Heard
from heedful.guard.language import Language
from heedful.guard.policy import Policy
from heedful.records import CUES, Cue, Reading, State, Turn

# All in log-odds, like the scores.
_SHORT_OF_DISTRESS = 0.6  # a voice this far short of distress is still disappointed
_BEYOND_RELUCTANCE = 0.7  # disgust this far past reluctance is frustration too
_AGREEABLE_WORDS = 1.5
_FAINT = 0.1  # a share; under it, the kind of pressure is noise, and would only hint at the words in a log
_SHORT_REPLY = 12  # words; in a longer turn, fillers and pauses are only thinking


def interpret(reading: Reading, policy: Policy, language: Language) -> Turn:
    agreeable, hedged = (
        answers.sounds_agreeable(reading.text, language),
        answers.hedges(reading.text, language),
    )
    log_odds = _of_the_voice(reading, agreeable, hedged) if reading.emotions else {}
    cues = {cue: _share(log_odds.get(cue, reading.scores.get(cue, -math.inf))) for cue in CUES}
    flags = policy.flags(cues)
    strengths = {cue: policy.strength(cue, value) for cue, value in cues.items()}
    state: State = "unknown" if not reading.emotions else "unresolved" if flags else "resolved"
    return Turn(
        start=reading.start,
        end=reading.end,
        text=reading.text,
        emotions=reading.emotions,
        cues=cues,
        flags=flags,
        prosody=reading.prosody,
        state=state,
        concern=max(strengths.values()),
        note=phrasing.note(reading, {cue: strengths[cue] for cue in flags}, agreeable),
        description=phrasing.description(reading, flags),
    )


def as_event(reading: Reading, turn: Turn, began: float) -> Heard:
    """What the guard is told of a turn's sound."""
    return Heard(
        began=began,
        heard=turn.state != "unknown",
        cues=turn.cues,
        pressure=reading.pressure if turn.cues["pressure"] > _FAINT else None,
        speech_seconds=turn.prosody.speech_seconds if reading.spoken else 0,
    )


def _of_the_voice(reading: Reading, agreeable: bool, hedged: bool) -> dict[Cue, float]:
    scores = reading.scores
    disappointed = max(scores["sad"] + _SHORT_OF_DISTRESS, scores["disgusted"])
    return {
        "fear": scores["fearful"],
        "distress": max(scores["sad"], reading.sobbing),
        "frustration": max(scores["angry"], scores["disgusted"] - _BEYOND_RELUCTANCE),
        "reluctance": max(disappointed, scores["flatter"], _hesitation(reading, agreeable, hedged)),
        "sarcasm": _sarcasm(reading, agreeable),
    }


def _share(log_odds: float) -> float:
    return round(0.5 + math.tanh(log_odds / 2) / 2, 4)


def _hesitation(reading: Reading, agreeable: bool, hedged: bool) -> float:
    """In a short yes, any two of a filler, a long pause and a hedge. One alone is how people talk."""
    if not reading.spoken:
        return -math.inf
    prosody, text = reading.prosody, reading.text
    pausing = 2 * min(prosody.pause_ratio / 0.35, 1)
    if len(text.split()) > _SHORT_REPLY or not (hedged or agreeable):
        return pausing - 5
    return pausing + 2 * bool(prosody.filler_ratio) + 2 * hedged - 3.5


def _sarcasm(reading: Reading, agreeable: bool) -> float:
    scores = reading.scores
    disagreeing = max(scores["disgusted"], scores["angry"])
    deadpan = max(scores["drawl"], scores["flatter"])
    return 0.7 * disagreeing + 0.3 * deadpan - 0.8 + _AGREEABLE_WORDS * agreeable
