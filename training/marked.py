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
    voiced: bool = False  # it hears only the steps with a pitch: a calm caller's breath can sound like fear
    handset: bool = False  # it also learns from the clips put through poor telephones


# Chosen on CREMA-D dev, nEMO and the telephone dev calls.
RECIPES = {
    "fearful": Recipe(2, 0.0003, 0.4, voiced=True, handset=True),
    "sad": Recipe(3, 0.005, 0.1),
    "angry": Recipe(3, 0.002, 0.8),
    "disgusted": Recipe(3, 0.002, 0.4),
}
# The actors' own calm clips weigh as much in all as ordinary speech, or the head learns "this is an actor".
CALM_WEIGHTS = {"neutral": 10, "happy": 10, "ordinary": 15}


def fit(usual: list[Utterance], by_handset: list[Utterance]) -> dict[str, np.ndarray]:
    heads = np.zeros((len(MARKED), 2, len(usual[0].features)))
    for head, emotion in zip(heads, MARKED, strict=True):
        recipe = RECIPES[emotion]
        weights = _head(emotion, recipe, usual + by_handset if recipe.handset else usual)
        head[int(recipe.voiced), : len(weights)] = weights
    return {"marked_weights": heads, "marked_trust": np.array([RECIPES[name].trust for name in MARKED])}


def _head(emotion: str, recipe: Recipe, utterances: list[Utterance]) -> np.ndarray:
    width = recipe.layers * WIDTH
    features = np.array([(u.voiced_features if recipe.voiced else u.features)[:width] for u in utterances])
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-4
    labels = np.array([u.label for u in utterances])
    weights = np.array([CALM_WEIGHTS.get(u.label) or min(2 * u.weight, 1.5) for u in utterances])
    used = np.isin(labels, [emotion, *CALM_WEIGHTS])
    model = LogisticRegression(C=recipe.regularisation, max_iter=300)
    model.fit((features[used] - mean) / scale, labels[used] == emotion, weights[used])
    return model.coef_[0] / scale
