"""Fitting what hearing/likeness.py reads."""

import numpy as np
from scipy.linalg import solve
from sklearn.cluster import KMeans

from heedful.hearing.likeness import SHARPNESS, STEPS

RIDGE = 0.1
Arrays = dict[str, np.ndarray]


def regression(name: str, vectors: np.ndarray, targets: np.ndarray, dimensions: int) -> Arrays:
    mean, axes, points = _project(vectors, dimensions)
    known = _bytes(points)
    kernel = np.exp(SHARPNESS * ((known / STEPS) @ (known / STEPS).T - 1))
    weights = solve(kernel + RIDGE * np.eye(len(kernel)), targets, assume_a="pos")
    return _named(name, mean=mean, axes=axes, known=known, weights=weights.T.astype(np.float32, order="C"))


def clusters(name: str, vectors: np.ndarray, count: int, dimensions: int) -> Arrays:
    """Only a summary of the vectors, which scores nothing."""
    mean, axes, points = _project(vectors, dimensions)
    known = _bytes(_unit(KMeans(count, random_state=0).fit(points).cluster_centers_))
    return _named(name, mean=mean, axes=axes, known=known, weights=np.zeros((0, count), np.float32))


def _project(vectors: np.ndarray, dimensions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean, spread = vectors.mean(axis=0), vectors.std(axis=0) + 1e-3
    standard = (vectors - mean) / spread
    axes = np.linalg.eigh(standard.T @ standard)[1].T[-dimensions:] / spread
    axes = axes.astype(np.float16, order="C")
    return mean, axes, _unit((vectors - mean) @ axes.T.astype(np.float32))


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _bytes(points: np.ndarray) -> np.ndarray:
    return np.round(points * STEPS).astype(np.int8)


def _named(name: str, **arrays: np.ndarray) -> Arrays:
    return {f"{name}.{field}": array for field, array in arrays.items()}
