"""The voice model's trained part: linear heads on the encoder's features. `training/` fits them."""

import hashlib
from dataclasses import dataclass, fields
from functools import cache, cached_property

import numpy as np

from heedful.hearing import voice
from heedful.records import EMOTIONS, Floats

SOUNDS = ("speech", "murmur", "sob", "laugh", "cough", "noise", "music", "animal", "infant", "garbled")
MARKED = ("fearful", "sad", "angry", "disgusted")  # each has a head of its own, against calm and happy speech
SCORES = (*MARKED, "burst", "sob", "flatter", "drawl")
MAX_CALM_TURNS = 3

_MARKED = [EMOTIONS.index(name) for name in MARKED]
_AT_EASE = [EMOTIONS.index("neutral"), EMOTIONS.index("happy")]
_BLEND = 4.0  # softens the choice between an emotion's prototypes


@dataclass(frozen=True)
class Heads:
    emotion_weights: Floats  # (calm turns, prototypes, emotions, features)
    emotion_biases: Floats  # (calm turns, prototypes, emotions)
    calm_weights: Floats  # as `emotion_weights`, from one calm turn on
    marked_weights: Floats  # (MARKED, 2, features), for all of the turn and for its voiced steps
    marked_trust: Floats  # (MARKED,), how much the six-way discriminant adds to each
    sound_weights: Floats  # (SOUNDS, features)
    sound_biases: Floats
    temperatures: Floats  # (calm turns,), so that a probability means what it says
    score_thresholds: Floats  # (SCORES,), the value of each that ordinary callers seldom pass
    score_scales: Floats
    marked_spreads: Floats  # (MARKED,), the standard deviation of each over ordinary callers' stretches
    deep_weights: Floats  # of the large encoder's features: fear, in standard deviations of suspicious turns
    deep_bias: Floats
    voiceprint_weights: Floats  # (features, dimensions)
    voiceprint_centre: Floats  # (dimensions,)
    stranger_weights: Floats  # of `speakers.differences`
    overlap_weights: Floats  # (features,), for two people talking at once
    speaker_thresholds: Floats  # of each of `voice_evidence`
    answer_threshold: Floats  # of the last of those, for an answer to a question

    @cached_property
    def version(self) -> str:
        weights = b"".join(getattr(self, field.name).tobytes() for field in fields(self))
        return hashlib.sha256(weights).hexdigest()[:8]

    # einsum keeps to the calling thread; a matrix product would wake BLAS's pool.

    def emotion_logits(self, turn: Floats, calm_turns: int = 0, offsets: Floats | None = None) -> Floats:
        """`offsets` is the mean of `calm_offsets` over the caller's calm turns."""
        logits = (
            np.einsum("pef,f->pe", self.emotion_weights[calm_turns], turn) + self.emotion_biases[calm_turns]
        )
        if calm_turns and offsets is not None:
            logits -= offsets[calm_turns - 1]
        return np.logaddexp.reduce(logits / _BLEND)

    def calm_offsets(self, turn: Floats) -> Floats:
        return np.einsum("npef,f->npe", self.calm_weights, turn)

    def marked(self, turn: Floats, voiced: Floats, logits: Floats) -> Floats:
        """Each marked emotion's own head hears the turn alone; `logits` bring in the caller's baseline."""
        own = np.einsum("mpf,pf->m", self.marked_weights, np.array([turn, voiced]))
        against_ease = logits[_MARKED] - np.logaddexp.reduce(logits[_AT_EASE])
        return own + self.marked_trust * against_ease

    def sound_logits(self, windows: Floats) -> Floats:
        return np.einsum("wf,sf->ws", windows, self.sound_weights) + self.sound_biases


@cache
def load() -> Heads:
    with np.load(voice.HEADS) as arrays:
        return Heads(**arrays)


def softmax(logits: Floats) -> Floats:
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))
