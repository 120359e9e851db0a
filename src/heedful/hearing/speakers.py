"""Whether somebody else is speaking: over the caller, between their phrases, or in their place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heedful.hearing import stretches, voice
from heedful.hearing.heads import MARKED, Heads
from heedful.hearing.pitch import Pitch
from heedful.records import Floats, Record

ABSENT = -10.0
DISTANT_DB = 17  # a voice further than this under the caller's is not at the telephone
_LOUDER_DB = 8  # a voice this far over an earlier one is the caller, whoever that was
_SHORTEST_SECONDS = 0.15  # with a pitch
_CALM_MARGIN = 1.3  # standard deviations under every marked threshold
# In log-odds:
_QUIETER, _QUIETEST_DB = 0.15, 12  # for each dB by which a phrase is quieter, as somebody further off is
_MOOD_DOUBT = 3.5  # emotion changes a voice as much as another speaker does
_SHORT_DOUBT, _MANY_DOUBT = 4.0, 0.5  # of an overlap, as `stretches` has them of a cue


class Phrase(NamedTuple):
    features: Floats  # as `Features.mean`
    voiced_seconds: float
    semitones: float
    level_db: float


class Voiceprint(Record):
    """Enough to tell two people on one line apart. It is too coarse to say who anybody is."""

    vector: list[float]
    seconds: float
    semitones: float
    level_db: float = 0.0
    calm: bool = True


def phrases(features: voice.Features, talk: voice.Blocks, pitch: Pitch, loud_db: float) -> list[Phrase]:
    """Those with a pitch, the loudest first."""
    found = [
        Phrase(
            features.mean(blocks),
            float(features.seconds(blocks)[1]),
            pitch.median(features.frames(blocks)),
            loud_db + float(features.levels_db[blocks].max()),
        )
        for blocks in features.by_phrase(talk)
    ]
    usable = [
        each for each in found if each.voiced_seconds >= _SHORTEST_SECONDS and np.isfinite(each.semitones)
    ]
    return sorted(usable, key=lambda each: -each.level_db)


def overlap(features: voice.Features, model: Heads) -> float:
    """The log-odds, up to a constant, that two people talk at once somewhere in the turn."""
    means = np.array([features.mean(blocks)[0] for blocks in stretches.windows(features.blocks)])
    doubt = _MANY_DOUBT * np.log(len(means)) + _SHORT_DOUBT * max(1 - features.seconds(features.blocks)[0], 0)
    return float(np.einsum("wf,f->w", means, model.overlap_weights).max() - doubt)


def voiceprint(phrase: Phrase, model: Heads) -> Voiceprint:
    sounding, voiced = phrase.features
    marked = model.marked(sounding, voiced, model.emotion_logits(sounding))
    calm = (marked < model.score_thresholds[: len(MARKED)] - _CALM_MARGIN * model.marked_spreads).all()
    vector = np.einsum("f,fd->d", voiced[: len(model.voiceprint_weights)], model.voiceprint_weights)
    return Voiceprint(
        vector=(vector - model.voiceprint_centre).astype(float).round(3).tolist(),
        seconds=phrase.voiced_seconds,
        semitones=phrase.semitones,
        level_db=phrase.level_db,
        calm=bool(calm),
    )


def differences(first: Voiceprint, second: Voiceprint) -> list[float]:
    """What the stranger head reads: how unlike two voices are, how little was heard, and their pitches."""
    a, b = np.array(first.vector), np.array(second.vector)
    distance = 1 - float((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum() + 1e-12))
    brevity = sum((each.seconds + 0.1) ** -0.5 for each in (first, second))
    return [distance, brevity, min(abs(first.semitones - second.semitones), 10)]


def stranger(turn: Sequence[Voiceprint], earlier: Sequence[Voiceprint], model: Heads) -> float:
    """The log-odds, up to a constant, that some phrase is in none of the voices taken for the caller's.

    Those are the `earlier` ones and, for every phrase but itself, the turn's loudest. Between turns, only
    calm speech is compared: a frightened caller's own calm answer would often be taken for somebody else's.
    """
    strongest = ABSENT
    for index, phrase in enumerate(turn):
        calm = [each for each in earlier if phrase.calm and each.level_db > phrase.level_db - _LOUDER_DB]
        known = calm + ([turn[0]] if index else [])
        if known and min(each.level_db for each in known) < phrase.level_db + DISTANT_DB:
            strongest = max(strongest, min(_unlike(each, phrase, model) for each in known))
    return strongest


def _unlike(known: Voiceprint, phrase: Voiceprint, model: Heads) -> float:
    quieter = _QUIETER * min(max(known.level_db - phrase.level_db, 0), _QUIETEST_DB)
    log_odds = float((model.stranger_weights * differences(known, phrase)).sum())
    return log_odds + quieter - _MOOD_DOUBT * (not (known.calm and phrase.calm))
