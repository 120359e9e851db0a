"""From marked examples to all the calls that they stand for.

A score is an example's `calibration.excess`: how far it is over the policy's thresholds, in log-odds.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from heedful.learn.examples import Example, Label
from heedful.measure import intervals
from heedful.measure.evaluation.calibration import calls_needed
from heedful.measure.intervals import Estimate

Numbers = NDArray[np.float64]

_BEYOND_CHANCE = 2.5  # standard errors


class _Separation(NamedTuple):
    """How far a label's scores are from ordinary ones."""

    pooled: float  # in the standard deviations of both (d')
    ordinary: float  # in those of the ordinary ones, which set the threshold
    error: float  # of `pooled`


class Sample:
    def __init__(self, examples: Sequence[Example], false_holds: float) -> None:
        self.labels = np.array([each.label for each in examples])
        self._weights = np.array([each.weight for each in examples])
        self._callers = np.array([each.caller for each in examples])
        self._false_holds = false_holds

    def threshold(self, scores: Numbers) -> float:
        """For the asked rate. Where the marks are too few to show it, by the tail of a normal curve."""
        if len(allowed := self._allowed(scores)):
            return float(allowed.min())
        mean, variance, _ = self._moments("none", scores)
        tail = mean + NormalDist().inv_cdf(1 - self._false_holds) * variance**0.5
        return max(tail, float(scores[self.labels == "none"].max()))

    def shows_rate(self, scores: Numbers) -> bool:
        """Unequal weights make a sample worth fewer marks than it has."""
        weights = self._weights[self.labels == "none"]
        worth = weights.sum() ** 2 / (weights**2).sum()
        return bool(len(self._allowed(scores)) and round(worth, 6) >= calls_needed(self._false_holds))

    def share(self, label: Label, held: NDArray[np.bool_]) -> Estimate:
        own = self.labels == label
        weights, hits = self._weights[own], held[own]
        return intervals.estimate(lambda n: (n * weights) @ hits / (n @ weights), self._callers[own].tolist())

    def gains(self, label: Label, old: Numbers, new: Numbers) -> bool:
        """Whether the new scores set this label further from ordinary calls, and further than chance would.

        A count of the held is too coarse to decide on, with a few marks.
        """
        was, now = self._separation(label, old), self._separation(label, new)
        further = now.pooled > was.pooled or now.ordinary > was.ordinary
        return further and now.pooled > _BEYOND_CHANCE * now.error

    def holds_fewer(self, old: Numbers, new: Numbers) -> bool:
        """Of the calls marked with any cue, at the asked rate, where there are marks enough to count it.

        A few ordinary callers who score very high raise every threshold, however well the rest separate.
        """
        if not self.shows_rate(new):
            return False
        marked = self._weights * (self.labels != "none")
        return bool(marked @ (new > self.threshold(new)) < marked @ (old > self.threshold(old)))

    def surely_gains(self, label: Label, old: Numbers, new: Numbers) -> bool:
        """Whether the gain stands in nearly every resample of the callers."""

        def gain(counts: Numbers) -> float:
            return self._separation(label, new, counts).pooled - self._separation(label, old, counts).pooled

        return intervals.estimate(gain, self._callers.tolist()).low > 0

    def _allowed(self, scores: Numbers) -> Numbers:
        """The highest ordinary scores, as far as the rate goes. With equal weights, as `calibrate` has it."""
        ordinary = np.flatnonzero(self.labels == "none")
        ordinary = ordinary[np.argsort(-scores[ordinary])]
        weights = self._weights[ordinary]
        return scores[ordinary][
            weights.cumsum() <= self._false_holds * (weights.sum() + weights.mean()) + 1e-9
        ]

    def _separation(self, label: Label, scores: Numbers, counts: Numbers | int = 1) -> _Separation:
        """`counts` are those of a resample."""
        means, variances, sizes = np.array(
            [self._moments(each, scores, counts) for each in ("none", label)]
        ).T
        pooled, ordinary = (means[1] - means[0]) / np.sqrt([variances.mean() + 1e-9, variances[0] + 1e-9])
        return _Separation(pooled, ordinary, (1 / sizes).sum() ** 0.5)

    def _moments(self, label: Label, scores: Numbers, counts: Numbers | int = 1) -> tuple[float, float, int]:
        weights = self._weights * counts * (own := self.labels == label)
        mean = float(weights @ scores / weights.sum())
        return mean, float(weights @ (scores - mean) ** 2 / weights.sum()), int(own.sum())
