"""A head for each marked emotion: that emotion against calm, happy and ordinary speech."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from heedful.hearing.heads import MARKED
from training.encoder import WIDTH
from training.examples import Utterance


class Recipe(NamedTuple):
    layers: int  # of the encoder; fear carries over to other corpora best from the earliest
    regularisation: float  # scikit-learn's C
    trust: float  # in the six-way discriminant, which knows the caller's baseline


# Chosen on CREMA-D dev, nEMO and the telephone dev calls.
RECIPES = {
    "fearful": Recipe(2, 0.0005, 0.2),
    "sad": Recipe(3, 0.005, 0.1),
    "angry": Recipe(3, 0.002, 0.8),
    "disgusted": Recipe(3, 0.002, 0.4),
}
# The actors' own calm clips weigh as much in all as ordinary speech, or the head learns "this is an actor".
CALM_WEIGHTS = {"neutral": 10, "happy": 10, "ordinary": 15}


def fit(utterances: list[Utterance]) -> dict[str, np.ndarray]:
    features = np.array([u.features for u in utterances])
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-4
    standard, labels = (features - mean) / scale, np.array([u.label for u in utterances])
    weights = np.array([CALM_WEIGHTS.get(u.label) or min(2 * u.weight, 1.5) for u in utterances])
    heads = np.zeros((len(MARKED), len(scale)))
    for head, emotion in zip(heads, MARKED, strict=True):
        recipe, used = RECIPES[emotion], np.isin(labels, [emotion, *CALM_WEIGHTS])
        width, model = recipe.layers * WIDTH, LogisticRegression(C=recipe.regularisation, max_iter=300)
        head[:width] = model.fit(standard[used, :width], labels[used] == emotion, weights[used]).coef_[0]
    return {
        "marked_weights": heads / scale,
        "marked_trust": np.array([RECIPES[name].trust for name in MARKED]),
    }
