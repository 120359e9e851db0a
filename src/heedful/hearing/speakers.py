"""Whether somebody else is speaking: over the caller, between their phrases, or in their place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from heedful.hearing import segmentation, stretches, voice
from heedful.hearing.heads import MARKED, Heads
from heedful.hearing.pitch import Pitch
from heedful.hearing.spectrum import FRAME_RATE, cut
from heedful.records import Floats, Record

ABSENT = -10.0
DISTANT_DB = 18  # a voice further than this under the caller's is not at the telephone
_LOUDER_DB = 8  # a voice this far over an earlier one is the caller, whoever that was
_SHORTEST_SECONDS = 0.15  # with a pitch
_CALM_MARGIN = 0.8  # standard deviations under the thresholds of fear and of anger, which change a voice most
_AROUSED = [MARKED.index("fearful"), MARKED.index("angry")]
_WINDOW = 10 * FRAME_RATE  # frames that the segmentation model hears at most
# In log-odds:
_QUIETER, _QUIETEST_DB = 0.15, 12  # for each dB by which a phrase is quieter, as somebody further off is
_SUSPICIOUS = 3.0  # only phrases this unlike are worth the segmentation model's time
_UNSUSPECTED = -3.0  # stands for its word on the others
_MOOD_DOUBT = 5.0  # emotion changes a voice as much as another speaker does
_SHORT_DOUBT, _MANY_DOUBT = 4.0, 0.5  # of an overlap, as `stretches` has them of a cue


class Phrase(NamedTuple):
    features: Floats  # as `Features.mean`
    voiced_seconds: float
    semitones: float
    level_db: float
    frames: NDArray[np.intp]  # of the spectrum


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
            features.frames(blocks),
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


def second_opinion(turn: Sequence[Phrase], samples: Floats, model: Heads) -> float:
    """The segmentation model's, on the loudest phrase and the one least like it, in a spectrum's samples."""
    if len(turn) < 2:
        return _UNSUSPECTED
    loudest, *others = (_voiceprint(phrase, model) for phrase in turn)
    unlike = [_unlike(loudest, other, model) for other in others]
    if max(unlike) < _SUSPICIOUS:
        return _UNSUSPECTED
    both = np.concatenate([turn[0].frames, turn[1 + int(np.argmax(unlike))].frames])
    frames = np.arange(both.min(), both.max() + 1)
    return segmentation.two_speakers(
        cut(samples, np.union1d(frames[: _WINDOW // 2], frames[-_WINDOW // 2 :]))
    )


def voiceprint(phrase: Phrase, model: Heads) -> Voiceprint:
    sounding, voiced = phrase.features
    marked = model.marked(sounding, voiced, model.emotion_logits(sounding))
    calm = marked < model.score_thresholds[: len(MARKED)] - _CALM_MARGIN * model.marked_spreads
    return _voiceprint(phrase, model).model_copy(update={"calm": bool(calm[_AROUSED].all())})


def vector(features: Floats, model: Heads) -> Floats:
    """A voiceprint's, from `Features.mean`."""
    voiced = features[1, : len(model.voiceprint_weights)]
    return np.einsum("f,fd->d", voiced, model.voiceprint_weights) - model.voiceprint_centre


def _voiceprint(phrase: Phrase, model: Heads) -> Voiceprint:
    return Voiceprint(
        vector=vector(phrase.features, model).astype(float).round(3).tolist(),
        seconds=phrase.voiced_seconds,
        semitones=phrase.semitones,
        level_db=phrase.level_db,
    )


def differences(first: Voiceprint, second: Voiceprint) -> list[float]:
    """What the stranger head reads: how unlike two voices are, how little was heard, and their pitches."""
    a, b = np.array(first.vector), np.array(second.vector)
    distance = 1 - float((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum() + 1e-12))
    brevity = sum((each.seconds + 0.1) ** -0.5 for each in (first, second))
    return [distance, brevity, min(abs(first.semitones - second.semitones), 10)]


def beside(turn: Sequence[Voiceprint], earlier: Sequence[Voiceprint], model: Heads) -> float:
    """The log-odds, up to a constant, that a phrase is by neither the loudest voice nor an earlier one."""
    scores = [
        min(_unlike(each, phrase, model) for each in [turn[0], *_comparable(phrase, earlier)])
        for phrase in turn[1:]
        if phrase.level_db > turn[0].level_db - DISTANT_DB
    ]
    return max(scores, default=ABSENT)


def instead(turn: Sequence[Voiceprint], earlier: Sequence[Voiceprint], model: Heads) -> float:
    """Likewise, that the turn's loudest voice is none of the earlier ones."""
    known = _comparable(turn[0], earlier) if turn else []
    return min((_unlike(each, turn[0], model) for each in known), default=ABSENT)


def _comparable(phrase: Voiceprint, earlier: Sequence[Voiceprint]) -> list[Voiceprint]:
    """Only calm speech is: a frightened caller's own calm answer would often be taken for somebody else's."""
    return [each for each in earlier if phrase.calm and each.level_db > phrase.level_db - _LOUDER_DB]


def _unlike(known: Voiceprint, phrase: Voiceprint, model: Heads) -> float:
    quieter = _QUIETER * min(max(known.level_db - phrase.level_db, 0), _QUIETEST_DB)
    log_odds = float((model.stranger_weights * differences(known, phrase)).sum())
    return log_odds + quieter - _MOOD_DOUBT * (not (known.calm and phrase.calm))
