"""A head for each marked emotion: that emotion against calm, happy and ordinary speech."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from heedful.hearing.heads import MARKED
from training.examples import Utterance

# Chosen on CREMA-D dev, nEMO and the telephone dev calls.
REGULARISATION = 0.002
# The actors' own calm clips count more than ordinary speech, or the head learns "this is an actor".
CALM_WEIGHTS = {"neutral": 10, "happy": 3, "ordinary": 6}
TRUST = {"fearful": 2.0, "sad": 0.1, "angry": 0.8, "disgusted": 0.4}  # in the six-way discriminant


def fit(utterances: list[Utterance]) -> dict[str, np.ndarray]:
    features = np.array([u.features for u in utterances])
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-4
    standard, labels = (features - mean) / scale, np.array([u.label for u in utterances])
    weights = np.array([CALM_WEIGHTS.get(u.label) or min(2 * u.weight, 1.5) for u in utterances])
    heads = []
    for emotion in MARKED:
        used = np.isin(labels, [emotion, *CALM_WEIGHTS])
        model = LogisticRegression(C=REGULARISATION, max_iter=300)
        heads.append(model.fit(standard[used], labels[used] == emotion, weights[used]).coef_[0] / scale)
    return {"marked_weights": np.array(heads), "marked_trust": np.array([TRUST[name] for name in MARKED])}
