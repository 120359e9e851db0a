"""The heads that tell one voice from two."""

import numpy as np
from scipy.linalg import eigh
from sklearn.linear_model import LogisticRegression

from heedful.hearing.speakers import Voiceprint, differences
from training.encoder import WIDTH
from training.examples import Line, Phrase, Utterance
from training.marked import direction

# Chosen on the dev split, nEMO and ASED.
FEATURES, DIMENSIONS = 2 * WIDTH, 80  # the first two layers know most about who is speaking
SHRINKAGE = 0.1
OVERLAP_REGULARISATION = 0.005


def fit(lines: list[Line], utterances: list[Utterance]) -> dict[str, np.ndarray]:
    weights, centre = _discriminant(lines, utterances)

    def voiceprint(phrase: Phrase) -> Voiceprint:
        vector = (phrase.features[1, :FEATURES] @ weights - centre).tolist()
        return Voiceprint(vector=vector, seconds=phrase.voiced_seconds, semitones=phrase.semitones)

    pairs = [
        differences(voiceprint(line.caller), voiceprint(each))
        for line in lines
        for each in (line.again, line.other)
    ]
    sounds = [
        each.features[0] for line in lines for each in (line.together, line.caller, line.again, line.apart)
    ]
    return {
        "voiceprint_weights": weights,
        "voiceprint_centre": centre,
        "stranger_weights": LogisticRegression(C=100).fit(pairs, [False, True] * len(lines)).coef_[0],
        "overlap_weights": direction(
            np.array(sounds), [True, False, False, False] * len(lines), OVERLAP_REGULARISATION
        ),
    }


def _discriminant(lines: list[Line], utterances: list[Utterance]) -> tuple[np.ndarray, np.ndarray]:
    """The directions in which callers differ most, against how one caller's words and moods do."""
    first, again = (
        np.array([getattr(line, name).features[1, :FEATURES] for line in lines])
        for name in ("caller", "again")
    )
    scale = first.std(axis=0) + 1e-4
    features = np.array([u.voiced_features[:FEATURES] for u in utterances]) / scale
    calls = np.unique([u.call for u in utterances], return_inverse=True)[1]
    means = np.array([features[calls == call].mean(axis=0) for call in range(calls.max() + 1)])
    within = (np.cov((features - means[calls]).T) + np.cov(((first - again) / scale).T) / 2) / 2
    within += SHRINKAGE * np.trace(within) / FEATURES * np.eye(FEATURES)
    weights = (
        eigh(np.cov(means.T), within, subset_by_index=(FEATURES - DIMENSIONS, FEATURES - 1))[1]
        / scale[:, None]
    )
    return weights, first.mean(axis=0) @ weights
