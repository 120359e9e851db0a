"""Who spoke when, where two people share a channel. It reads voiceprints, and never an emotion.

The recording is cut into pieces at its shortest pauses. Each person's voiceprints scatter round a mean of
their own, a short piece's more widely, and the speaker is likelier to change after a long pause.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from heedful.audio.turns import Segment, TurnCutter
from heedful.hearing import heads, pitch, speakers, voice
from heedful.hearing.spectrum import FRAME_RATE, analyse
from heedful.records import RATE, Floats

Labels = NDArray[np.bool_]  # for each piece, whether it is the second speaker's
Numbers = NDArray[np.float64]

_PAUSE, _MARGIN, _LONGEST = 0.19, 0.06, 3.0  # seconds, as the turn cutter takes them
_SHORTEST = 0.05  # seconds with a pitch
# Variances, in each dimension of a voiceprint:
_OF_A_VOICE, _OF_A_SECOND, _OF_MEANS = 0.5, 0.5, 0.4
_TRUST = 0.2  # the dimensions are far from independent
# The log-odds of a change of speaker rise with the pause, between these limits:
_EVEN_PAUSE, _SLOPE, _LEAST, _MOST = 0.33, 6.0, -3.0, 0.5
_ROUNDS, _AXES = 6, 3


class Piece(NamedTuple):
    start: float
    end: float
    vector: Floats
    seconds: float  # with a pitch


class Split(NamedTuple):
    second: Labels
    evidence: float  # the log of how much better two voices explain the pieces than one

    @property
    def clarity(self) -> float:
        return self.evidence / max(len(self.second), 1)


def pieces(blocks: Iterable[Floats]) -> list[Piece]:
    """Those that hold voiced speech."""
    model, found = heads.load(), []
    for segment in _segments(blocks):
        if segment.has_speech and (spectrum := analyse(segment.samples)):
            features = voice.encode(spectrum, pitch.track(spectrum))
            if (seconds := float(features.seconds(features.blocks)[1])) > _SHORTEST:
                end = segment.start + len(segment.samples) / RATE
                found.append(Piece(segment.start, end, speakers.vector(features.mean(), model), seconds))
    return found


def calm_pieces(phrases: Sequence[speakers.Phrase], start: float) -> list[Piece]:
    """Of a turn that has been heard anyway. Emotion changes a voice as much as another speaker does."""
    model, found = heads.load(), []
    for phrase in sorted(phrases, key=lambda phrase: phrase.frames[0]):
        if speakers.voiceprint(phrase, model).calm:
            first, last = (start + phrase.frames[[0, -1]] / FRAME_RATE).tolist()
            found.append(Piece(first, last, speakers.vector(phrase.features, model), phrase.voiced_seconds))
    return found


def split(heard: Sequence[Piece]) -> Split:
    """The best way found to share the pieces between two people. The first piece is the first speaker's."""
    alone = np.zeros(len(heard), bool)
    if len(heard) < 2:
        return Split(alone, 0.0)
    voices = _Voices(heard)
    pauses = np.array([after.start - before.end for before, after in pairwise(heard)])
    change = np.clip(_SLOPE * (pauses - _EVEN_PAUSE), _LEAST, _MOST)
    tried = []
    for second in (np.cumsum(np.append(0, change > 0)) % 2 == 1, *voices.along_main_axes()):
        for _ in range(_ROUNDS):
            tried += [second] if second.any() else []
            earlier, second = second, _viterbi(voices.odds(second), change)
            if np.array_equal(earlier, second):
                break
    best = max(tried, key=lambda second: voices.fit(second) + change[np.diff(second)].sum(), default=alone)
    return Split(best, voices.fit(best) - voices.fit(alone))


def mean(heard: Sequence[Piece]) -> Numbers:
    return np.average([piece.vector for piece in heard], axis=0, weights=1 / _variances(heard))


def _segments(blocks: Iterable[Floats]) -> Iterator[Segment]:
    cutter = TurnCutter(_PAUSE, _MARGIN, _LONGEST)
    for block in blocks:
        yield from cutter.push(block)
    yield from cutter.end()


def _variances(heard: Sequence[Piece]) -> Numbers:
    return np.array([_OF_A_VOICE + _OF_A_SECOND / (piece.seconds + _SHORTEST) for piece in heard])


class _Voices:
    def __init__(self, heard: Sequence[Piece]) -> None:
        self._vectors = np.array([piece.vector for piece in heard]) - mean(heard)
        self._variances = _variances(heard)

    def along_main_axes(self) -> list[Labels]:
        """First guesses."""
        sides = np.linalg.svd(self._vectors / np.sqrt(self._variances)[:, None], full_matrices=False)[0]
        return [side * side[0] < 0 for side in sides.T[:_AXES]]

    def odds(self, second: Labels) -> Numbers:
        """The log-odds that each piece is the second speaker's, going by all the other pieces."""
        likelihoods = []
        for own in (~second, second):
            weights = own / self._variances
            weighted, precision = weights[:, None] * self._vectors, weights.sum() + 1 / _OF_MEANS - weights
            errors = self._vectors - (weighted.sum(axis=0) - weighted) / precision[:, None]
            variance = (self._variances + 1 / precision)[:, None]
            likelihoods.append(-(errors**2 / variance + np.log(variance)).sum(axis=1) / 2)
        return _TRUST * (likelihoods[1] - likelihoods[0])

    def fit(self, second: Labels) -> float:
        """The log-likelihood, up to a constant, whatever the two means are."""
        total = 0.0
        for own in (~second, second):
            weights = own / self._variances
            sums, precision = np.einsum("p,pd->d", weights, self._vectors), weights.sum() + 1 / _OF_MEANS
            total += (sums**2 / precision - np.log(precision * _OF_MEANS)).sum() / 2
        return _TRUST * total


def _viterbi(odds: Numbers, change: Numbers) -> Labels:
    """The likeliest sequence of speakers that starts with the first."""
    first, second, came_from = 0.0, -np.inf, []
    for own, changing in zip(odds[1:].tolist(), change.tolist(), strict=True):
        came_from.append((second + changing > first, second >= first + changing))
        first, second = max(first, second + changing), max(second, first + changing) + own
    path = [second > first]
    for earlier in reversed(came_from):
        path.append(earlier[path[-1]])
    return np.array(path[::-1])
