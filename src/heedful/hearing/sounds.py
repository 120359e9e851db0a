"""What each part of a turn is: the caller's speech, a sob, or something that is nobody's voice."""

from dataclasses import dataclass

import numpy as np

from heedful.hearing import voice
from heedful.hearing.heads import SOUNDS, Heads, softmax
from heedful.hearing.spectrum import Spectrum, analyse, cut
from heedful.records import Floats

_SPEECH, _MURMUR, _SOB, _LAUGH, _COUGH, _NOISE, _MUSIC, _ANIMAL, _INFANT, _GARBLED = range(len(SOUNDS))
_BURSTS = [_MURMUR, _SOB, _LAUGH, _COUGH]
_NOBODY = [_NOISE, _MUSIC, _ANIMAL, _INFANT, _GARBLED]
_MURMUR_ALLOWANCE = 4.0  # a sob that sounds somewhat like a sigh is still a sob
DISTANT_DB = 12  # a block this far under the caller's loudest is somebody else, or the room


@dataclass(frozen=True)
class Sounds:
    speech: float  # the probability that some window holds speech
    burst: float  # log-odds that two neighbouring windows hold a sob, as against speech or anything else
    sob: float  # log-odds that what is not speech is a sob, as against a laugh, a cough or a sigh
    own: voice.Blocks  # those that hold the caller's own speech; all of them, if none does
    talk: voice.Blocks  # those that hold anybody's speech
    garbled_seconds: float
    noise_seconds: float


def name(spectrum: Spectrum, features: voice.Features, heads: Heads) -> Sounds:
    logits = heads.sound_logits(features.windows)
    shares, levels = softmax(logits), features.levels_db[features.blocks]
    speaking = shares[:, [_SPEECH, _MURMUR]].sum(axis=1)
    kinds, near = logits.argmax(axis=1), _near(levels, shares[:, _NOBODY].sum(axis=1) < 0.5)
    own = near & (speaking > min(0.3, speaking.max() / 2))

    sobbing = logits[:, _SOB] - np.logaddexp.reduce(logits[:, [_SPEECH, *_NOBODY]], axis=1)
    burst = float(((sobbing[1:] + sobbing[:-1]) / 2 if len(sobbing) > 1 else sobbing).max())
    # The encoder spreads the speech around a burst into it. Heard again alone, it is named far better.
    if burst > 0 and (alone := _cut_out(spectrum, features, logits, int(sobbing.argmax()))):
        logits = heads.sound_logits(voice.encode(alone).windows)
    garbled, noise = (float((kinds == kind).sum()) * voice.BLOCK_SECONDS for kind in (_GARBLED, _NOISE))
    blocks = features.blocks[own] if own.any() else features.blocks
    talk = features.blocks[shares[:, _SPEECH] > 0.5]
    return Sounds(float(speaking.max()), burst, _sob_odds(logits), blocks, talk, garbled, noise)


def _near(levels: Floats, voices: np.ndarray) -> np.ndarray:
    return voices & (levels > levels[voices].max(initial=-np.inf) - DISTANT_DB)


def _cut_out(spectrum: Spectrum, features: voice.Features, logits: Floats, peak: int) -> Spectrum | None:
    """The burst around window `peak`; None if there is no speech to cut away."""
    spoken = np.flatnonzero(logits[:, _SPEECH] >= np.logaddexp.reduce(logits[:, _BURSTS], axis=1))
    if not len(spoken):
        return None
    first, last = (
        spoken[spoken < peak].max(initial=-1) + 1,
        spoken[spoken > peak].min(initial=len(logits)) - 1,
    )
    return analyse(cut(spectrum.samples, features.frames(features.blocks[first : last + 1])))


def _sob_odds(logits: Floats) -> float:
    """Telling a sob from a laugh, or from a baby, takes all the windows that it spans."""
    pooled = np.average(logits, axis=0, weights=softmax(logits)[:, _BURSTS].sum(axis=1) ** 3 + 1e-12)
    rival = np.logaddexp.reduce(pooled[[_LAUGH, _COUGH, _ANIMAL, _INFANT]])
    return float(pooled[_SOB] - max(rival, pooled[_MURMUR] - _MURMUR_ALLOWANCE))
