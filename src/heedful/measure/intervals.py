"""95% intervals that resample speakers, since one speaker's clips are not independent."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000

Weights = NDArray[np.float64]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    n: int
    speakers: int


def estimate(statistic: Callable[[Weights], Any], speakers: Sequence[str], least: float = 0) -> Estimate:
    """`statistic` is given how many times each item counts, and lies between `least` and 1."""
    names, index = np.unique(speakers, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    with np.errstate(invalid="ignore"):  # a resample may lack a class
        value = float(statistic(np.ones(len(index))))
        low, high = np.nanquantile([statistic(draw[index].astype(float)) for draw in draws], [0.025, 0.975])
    if low == high:  # every speaker agrees, which so few speakers cannot make certain
        doubt = 1 - 0.025 ** (1 / len(names))
        low, high = value - (value - least) * doubt, value + (1 - value) * doubt
    return Estimate(round(value, 4), round(float(low), 4), round(float(high), 4), len(index), len(names))


def rate(hits: Sequence[bool], speakers: Sequence[str]) -> Estimate:
    values = np.array(hits, float)
    return estimate(lambda weights: (weights * values).sum() / weights.sum(), speakers)


def unweighted_accuracy(labels: Sequence[str], hits: Sequence[bool], speakers: Sequence[str]) -> Estimate:
    """The mean, over the labels that occur, of the share of each that is recognised."""
    index, values = np.unique(labels, return_inverse=True)[1], np.array(hits, float)
    return estimate(lambda w: np.nanmean(np.bincount(index, w * values) / np.bincount(index, w)), speakers)


def area_under_curve(scores: Sequence[float], positive: Sequence[bool], speakers: Sequence[str]) -> Estimate:
    rank, marked = np.unique(scores, return_inverse=True)[1], np.array(positive)

    def area(weights: Weights) -> float:
        yes, no = np.bincount(rank, weights * marked), np.bincount(rank, weights * ~marked)
        return (yes * (no.cumsum() - no / 2)).sum() / (yes.sum() * no.sum())

    return estimate(area, speakers)
