"""What the heads are fitted to: encoded turns, and encoded windows of sound."""

from dataclasses import dataclass

import numpy as np

from heedful.records import EMOTIONS, RATE, Floats
from training.corpus import Row

ORDINARY = ("librispeech", "speechocean762", "commonvoice", "dictation")
ACTED = ("cremad", "emodb", "banglaser", "indowave")


@dataclass(frozen=True)
class Utterance:
    """Speech, for the emotion heads."""

    corpus: str
    call: str  # one speaker through one setup
    label: str
    weight: float
    semitones: float  # median pitch; NaN if there is none
    plain: bool  # clean, or only by telephone
    features: np.ndarray
    voiced_features: np.ndarray
    part: bool = False  # a word or a stretch of a clip, and not the whole


@dataclass(frozen=True)
class Sound:
    """One window, for the sound head."""

    kind: str
    features: np.ndarray


@dataclass(frozen=True)
class Phrase:
    features: np.ndarray  # (2, features), as `Features.mean`
    voiced_seconds: float
    semitones: float


@dataclass(frozen=True)
class Line:
    """What one telephone line carries, for the heads that tell voices apart."""

    caller: Phrase
    again: Phrase  # the caller, in other words and perhaps in another mood
    other: Phrase  # somebody else
    together: Phrase  # the caller, with somebody else close by
    apart: Phrase  # the caller, with distant talk or a household sound
    acted: bool


Example = Utterance | Sound


def crop(samples: Floats, seconds: float, random: np.random.Generator, tries: int = 2) -> Floats:
    """The loudest of `tries` random pieces, so that a short one is seldom a pause."""
    length = min(int(seconds * RATE), len(samples))
    starts = random.integers(len(samples) - length + 1, size=tries)
    return max((samples[start : start + length] for start in starts), key=np.std)


def agreement(row: Row) -> float:
    """How far listeners heard the emotion that the actor was asked for."""
    if not row["votes"]:
        return 1
    votes = np.array(row["votes"].split(), float)
    return 0.05 + votes[EMOTIONS.index(row["label"])] / votes.sum()
