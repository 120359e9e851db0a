"""The sound head: names each window as speech, a sob, or another of `SOUNDS`."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from heedful.hearing.heads import SOUNDS
from training.examples import Sound

REGULARISATION = 0.0007  # scikit-learn's C, chosen on EmoGator dev


def fit(sounds: list[Sound]) -> dict[str, np.ndarray]:
    features = np.array([sound.features for sound in sounds])
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-4
    kinds = [SOUNDS.index(sound.kind) for sound in sounds]
    model = LogisticRegression(C=REGULARISATION, max_iter=200).fit((features - mean) / scale, kinds)
    weights = model.coef_ / scale
    return {"sound_weights": weights, "sound_biases": model.intercept_ - weights @ mean}
