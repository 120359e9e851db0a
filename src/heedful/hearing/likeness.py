"""Scoring a vector by its likeness to known ones. Products use einsum, which starts no threads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from heedful.records import Floats

SHARPNESS = 1.5
STEPS = 127  # known vectors are stored as bytes, in this many steps to 1


@dataclass(frozen=True)
class Space:
    mean: Floats  # (features,)
    axes: Floats  # (dimensions, features)
    known: Floats  # (vectors, dimensions), of length 1
    weights: Floats  # (scores, vectors)

    @classmethod
    def of(cls, arrays: Mapping[str, Any], name: str) -> Self:
        mean, axes, known, weights = (
            arrays[f"{name}.{field}"].astype(np.float32) for field in ("mean", "axes", "known", "weights")
        )
        known /= STEPS
        return cls(mean, axes, known, weights)

    def place(self, vector: Floats) -> Floats:
        point = np.einsum("df,f->d", self.axes, vector - self.mean)
        return point / np.linalg.norm(point)

    def scores(self, vector: Floats) -> Floats:
        """Kernel regression."""
        likeness = np.exp(SHARPNESS * (cosines(self.known, self.place(vector)) - 1))
        return np.einsum("sv,v->s", self.weights, likeness)


def cosines(points: Floats, point: Floats) -> Floats:
    return np.einsum("vd,d->v", points, point)
