"""Is it speech, and is there a sob in it?"""

from dataclasses import dataclass

import numpy as np

from heedful.hearing import voice
from heedful.hearing.heads import SOUNDS, Heads, softmax
from heedful.hearing.spectrum import HOP, Spectrum, analyse
from heedful.records import Floats

_SPEECH, _MURMUR, _SOB, _LAUGH, _COUGH, _NOISE = range(len(SOUNDS))
_BURSTS = [_MURMUR, _SOB, _LAUGH, _COUGH]
_MURMUR_ALLOWANCE = 4.0  # a sob that sounds somewhat like a sigh is still a sob
_BLOCK = voice.BLOCK * voice.STRIDE * HOP  # samples


@dataclass(frozen=True)
class Sounds:
    speech: float  # the probability that some window holds speech
    burst: float  # log-odds that two neighbouring windows hold a sob, as against speech or noise
    sob: float  # log-odds that what is not speech is a sob, as against a laugh, a cough or a sigh


def name(spectrum: Spectrum, features: voice.Features, heads: Heads) -> Sounds:
    logits = heads.sound_logits(features.windows)
    sobbing = logits[:, _SOB] - np.logaddexp(logits[:, _SPEECH], logits[:, _NOISE])
    burst = float(((sobbing[1:] + sobbing[:-1]) / 2 if len(sobbing) > 1 else sobbing).max())
    speech = float(softmax(logits)[:, [_SPEECH, _MURMUR]].sum(axis=1).max())
    # The encoder spreads the speech around a burst into it. Heard again alone, it is named far better.
    if burst > 0 and (alone := _cut_out(spectrum, features, logits, int(sobbing.argmax()))):
        logits = heads.sound_logits(voice.encode(alone).windows)
    return Sounds(speech, burst, _sob_odds(logits))


def _cut_out(spectrum: Spectrum, features: voice.Features, logits: Floats, peak: int) -> Spectrum | None:
    """The burst around window `peak`; None if there is no speech to cut away."""
    spoken = np.flatnonzero(logits[:, _SPEECH] >= np.logaddexp.reduce(logits[:, _BURSTS], axis=1))
    if not len(spoken):
        return None
    first, last = (
        spoken[spoken < peak].max(initial=-1) + 1,
        spoken[spoken > peak].min(initial=len(logits)) - 1,
    )
    return analyse(spectrum.samples[features.blocks[first] * _BLOCK : (features.blocks[last] + 1) * _BLOCK])


def _sob_odds(logits: Floats) -> float:
    """Telling a sob from a laugh takes all the windows that it spans."""
    pooled = np.average(logits, axis=0, weights=softmax(logits)[:, _BURSTS].sum(axis=1) ** 3 + 1e-12)
    rival = max(np.logaddexp(pooled[_LAUGH], pooled[_COUGH]), pooled[_MURMUR] - _MURMUR_ALLOWANCE)
    return float(pooled[_SOB] - rival)
