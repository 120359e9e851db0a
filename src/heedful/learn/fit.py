"""Fitting one cue's correction: a logistic head on top of the voice model's own score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heedful.hearing import heads
from heedful.hearing.baseline import Baseline
from heedful.hearing.correction import HEADS, Learnable, Linear
from heedful.hearing.reading import by_stretch
from heedful.learn.examples import Example
from heedful.records import Floats

REGULARISATION = 0.05  # chosen on nEMO and ASED, with 25 marks
_FEW_MARKS = 25
_GROWTH = 0.75  # the power of the number of marks by which the regularisation grows past a few
_STRONGEST = 3  # stretches stand for an example, so that a calm tail does not dilute it
_STEPS = 200


class Row(NamedTuple):
    features: Floats
    score: float  # the voice model's, in standard deviations of ordinary callers
    marked: bool


def row(example: Example, cue: Learnable) -> Row | None:
    """None if it has no speech, or another cue."""
    model, head = heads.load(), HEADS[cue]
    spoken = [measured for measured, _ in example.said if measured and measured.spoken]
    if not spoken or example.label not in (cue, "none"):
        return None
    scores = np.concatenate([by_stretch(model, measured, Baseline())[:, head] for measured in spoken])
    stretches = [stretch.sounding for measured in spoken for stretch in measured.stretches]
    features = np.mean([stretches[index] for index in np.argsort(scores)[-_STRONGEST:]], axis=0)
    return Row(features, float(scores.max() / model.marked_spreads[head]), example.label == cue)


def fit(rows: Sequence[Row], cue: Learnable) -> Linear:
    """It leaves the average ordinary example as it is."""
    features, scores, marked = map(np.array, zip(*rows, strict=True))
    ordinary, known = features[~marked].mean(axis=0), _known_directions()
    views = [features - ordinary, (features - ordinary) @ known.T]
    scales = [(view.std(axis=0) + 1e-4) * view.shape[1] ** 0.5 for view in views]
    inputs = np.hstack(
        [*(view / scale for view, scale in zip(views, scales, strict=True)), np.ones((len(rows), 1))]
    )
    offsets = scores - (scores[marked].mean() + scores[~marked].mean()) / 2
    free, along_known, _ = np.split(_logistic(inputs, offsets, marked), [len(ordinary), -1])
    weights = (free / scales[0] + (along_known / scales[1]) @ known) * heads.load().marked_spreads[HEADS[cue]]
    return Linear.of(weights, -float(weights @ ordinary))


def _known_directions() -> Floats:
    """Those of the model's emotions and sounds. Hundreds of speakers shaped them, so they count for most.

    With the free features alone, a few marks teach who is speaking and not how.
    """
    model = heads.load()
    emotions = model.emotion_weights[0].mean(axis=0)
    return np.vstack([each - each.mean(axis=0) for each in (emotions, model.sound_weights)])


def _logistic(inputs: np.ndarray, offsets: np.ndarray, marked: np.ndarray) -> Floats:
    """By Nesterov's method, whose cost is linear in the marks. Both classes weigh the same."""
    count = marked.sum()
    each_class = 2 * count * (len(marked) - count) / len(marked)
    weights = (each_class / np.where(marked, count, len(marked) - count)).astype(np.float32)
    inputs = inputs.astype(np.float32)
    # Left fixed, it lets many marks make the head so steep that cues saturate and no threshold parts them.
    penalty = REGULARISATION * max(1, len(marked) / _FEW_MARKS) ** _GROWTH
    curvature = float(weights @ (inputs**2).sum(axis=1)) / 4 + penalty
    momentum = 1 - 2 / (1 + (curvature / penalty) ** 0.5)
    solution = ahead = np.zeros(inputs.shape[1], np.float32)
    for _ in range(_STEPS):
        errors = (0.5 + np.tanh((inputs @ ahead + offsets) / 2) / 2 - marked).astype(np.float32)
        stepped = ahead - ((weights * errors) @ inputs + penalty * ahead) / curvature
        solution, ahead = stepped, stepped + momentum * (stepped - solution)
    return solution
