"""A head for each marked emotion: that emotion against calm, happy and ordinary speech."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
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


# Chosen on the dev split, nEMO, ASED, AMI and the coffee orders.
RECIPES = {
    "fearful": Recipe(2, 0.00004, 0.2, voiced=True, handset=True),
    "sad": Recipe(3, 0.001, 0.1, handset=True),
    "angry": Recipe(3, 0.002, 0.8),
    "disgusted": Recipe(4, 0.0005, 0.4, voiced=True, handset=True),
}
# The actors' own calm clips weigh as much in all as ordinary speech, or the head learns "this is an actor".
CALM_WEIGHTS = {"neutral": 10, "happy": 14, "ordinary": 15}
PART_WEIGHT = 0.3  # of a word or a stretch, against a whole clip
EMODB_WEIGHT = 2  # of its marked clips, which are few, and the only ones not in English that hold fear
DEEP_REGULARISATION, DEEP_CALM_WEIGHT = 0.0002, 3


def fit(usual: list[Utterance], by_handset: list[Utterance]) -> dict[str, np.ndarray]:
    heads = np.zeros((len(MARKED), 2, len(usual[0].features)))
    for head, emotion in zip(heads, MARKED, strict=True):
        recipe = RECIPES[emotion]
        weights = _head(emotion, recipe, usual + by_handset if recipe.handset else usual)
        head[int(recipe.voiced), : len(weights)] = weights
    return {"marked_weights": heads, "marked_trust": np.array([RECIPES[name].trust for name in MARKED])}


def fit_deep(utterances: list[Utterance]) -> np.ndarray:
    """Fear, from the large encoder's features. It hears fewer calm clips, so each weighs less."""
    weights = [DEEP_CALM_WEIGHT if u.label in CALM_WEIGHTS else _weight(u) for u in utterances]
    features, frightened = (
        np.array([u.features for u in utterances]),
        [u.label == "fearful" for u in utterances],
    )
    return direction(features, frightened, DEEP_REGULARISATION, weights)


def direction(
    features: np.ndarray, marked: ArrayLike, regularisation: float, weights: ArrayLike = None
) -> np.ndarray:
    """A logistic head, less its bias: thresholds are set later."""
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-4
    model = LogisticRegression(C=regularisation, max_iter=300).fit((features - mean) / scale, marked, weights)
    return model.coef_[0] / scale


def _head(emotion: str, recipe: Recipe, utterances: list[Utterance]) -> np.ndarray:
    width = recipe.layers * WIDTH
    features = np.array([(u.voiced_features if recipe.voiced else u.features)[:width] for u in utterances])
    labels = np.array([u.label for u in utterances])
    weights = np.array([_weight(u) for u in utterances])
    used = np.isin(labels, [emotion, *CALM_WEIGHTS])
    return direction(features[used], labels[used] == emotion, recipe.regularisation, weights[used])


def _weight(utterance: Utterance) -> float:
    marked = min(2 * utterance.weight, 1.5) * (EMODB_WEIGHT if utterance.corpus == "emodb" else 1)
    return CALM_WEIGHTS.get(utterance.label, marked) * (PART_WEIGHT if utterance.part else 1)
