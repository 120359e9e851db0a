"""The emotion head: a linear discriminant that models who is speaking apart from how.

A turn's features are an emotion's prototype, plus an offset for the call (voice, room, line), plus noise.
Every prototype mixes the acted corpora in the same shares, and ordinary speech is never a class: it
only shows which variation to ignore. So no corpus can stand in for a label. Calm turns reveal part of the
call's offset, which gives one discriminant for each count of them.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from heedful.hearing.heads import MAX_CALM_TURNS
from heedful.records import EMOTIONS
from training.examples import Utterance

ORDINARY = ("librispeech", "speechocean762", "commonvoice")
CORPORA = ("cremad", "emodb", *ORDINARY)  # the acted ones are those with all six emotions

# Chosen on CREMA-D dev, nEMO, and how much ordinary speech comes out neutral.
SHRINKAGE = 0.7  # towards the diagonal
CALL_WEIGHT = 0.6  # of the spread between calls
CORPUS_WEIGHT = 0.3  # of how other corpora's plain speech differs from CREMA-D's
COVARIANCE_SHARES = {"cremad": 0.5, "emodb": 0.2, "ordinary": 0.3}
SETUP_WEIGHT = 0.15  # of a clip in a made-up setup, against a plain one; with none, noise costs 5 points
EMODB_SHARE = 0.25  # of each prototype
INTENSITIES = (0.6, 1.1)  # each emotion has a mild and a strong prototype, for lower and for higher voices
NEUTRAL = EMOTIONS.index("neutral")


@dataclass(frozen=True)
class _Group:
    features: np.ndarray
    labels: np.ndarray
    calls: np.ndarray
    weights: np.ndarray
    higher: np.ndarray  # whether the call's pitch, emotion aside, is above the group's median

    @classmethod
    def of(cls, utterances: list[Utterance], mean: np.ndarray, scale: np.ndarray) -> "_Group":
        labels = np.array([EMOTIONS.index(u.label) if u.label in EMOTIONS else NEUTRAL for u in utterances])
        calls = np.unique([u.call for u in utterances], return_inverse=True)[1]
        pitch = np.array([u.semitones for u in utterances])
        typical = {label: np.nanmean(pitch[labels == label]) for label in set(labels)}
        level = pitch - np.array([typical[label] for label in labels])
        usual = np.array([np.median(np.nan_to_num(level[calls == call])) for call in range(calls.max() + 1)])
        features = (np.array([u.features for u in utterances]) - mean) / scale
        weights = np.array([u.weight * (1 if u.plain else SETUP_WEIGHT) for u in utterances], np.float32)
        return cls(features, labels, calls, weights, (usual > np.median(usual))[calls])

    def means(self, higher: bool) -> np.ndarray:
        """Each emotion's mean, in which a clip counts as far as listeners heard that emotion."""
        chosen = [(self.higher == higher) & (self.labels == label) for label in range(len(EMOTIONS))]
        return np.array([np.average(self.features[each], 0, self.weights[each]) for each in chosen])

    def covariances(self) -> np.ndarray:
        """Within a call, and between calls."""
        centres = {label: self.features[self.labels == label].mean(axis=0) for label in set(self.labels)}
        residuals = self.features - np.array([centres[label] for label in self.labels])
        sizes = np.bincount(self.calls)
        offsets = np.array([residuals[self.calls == call].mean(axis=0) for call in range(len(sizes))])
        noise = (residuals - offsets[self.calls]) * np.sqrt(self.weights / self.weights.mean())[:, None]
        within = noise.T @ noise / (len(noise) - len(sizes))
        # A call's mean holds some noise too. Not all is taken out, which keeps the estimate positive.
        return np.array([within, offsets.T @ offsets / len(offsets) - 0.8 * within * np.mean(1 / sizes)])


def fit(utterances: list[Utterance]) -> dict[str, np.ndarray]:
    everything = np.array([u.features for u in utterances])
    mean, scale = everything.mean(axis=0), everything.std(axis=0) + 1e-4

    def group(*corpora: str) -> _Group:
        return _Group.of([u for u in utterances if u.corpus in corpora], mean, scale)

    groups = {"cremad": group("cremad"), "emodb": group("emodb"), "ordinary": group(*ORDINARY)}
    within, between = sum(share * groups[name].covariances() for name, share in COVARIANCE_SHARES.items())
    plain = np.array(
        [(g := group(name)).features[g.labels == NEUTRAL].mean(0) for name in ("cremad", "emodb", *ORDINARY)]
    )
    within, others = _shrunk(within), plain[1:] - plain[0]
    between = CALL_WEIGHT * _shrunk(between) + CORPUS_WEIGHT * others.T @ others / len(others)
    studios = np.mean([groups["emodb"].means(h) - groups["cremad"].means(h) for h in (False, True)], (0, 1))
    between += np.outer(studios, studios)  # what tells the acted corpora apart, whatever the emotion

    prototypes = _prototypes(groups["cremad"], groups["emodb"])
    fitted = [_discriminant(prototypes, within, between, turns) for turns in range(MAX_CALM_TURNS + 1)]
    weights, calm_weights, biases = (np.array(part) for part in zip(*fitted, strict=True))
    # Fold the standardisation in, so that serving is one product with the raw features.
    weights, calm_weights = weights / scale, calm_weights / scale
    biases = biases - (weights - calm_weights) @ mean
    shape = (len(fitted), *prototypes.shape[:2])
    return {
        "emotion_weights": weights.reshape(*shape, -1),
        "calm_weights": calm_weights.reshape(*shape, -1)[1:],
        "emotion_biases": biases.reshape(shape),
    }


def _prototypes(cremad: _Group, emodb: _Group) -> np.ndarray:
    """(kinds, emotions, features)"""
    kinds = []
    for higher, intensity in product((False, True), INTENSITIES):
        means = (1 - EMODB_SHARE) * cremad.means(higher) + EMODB_SHARE * emodb.means(higher)
        kinds.append(means[NEUTRAL] + intensity * (means - means[NEUTRAL]))
    return np.array(kinds)


def _discriminant(
    prototypes: np.ndarray, within: np.ndarray, between: np.ndarray, calm_turns: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights for the turn, weights for the mean of the calm turns, and biases: a row a prototype."""
    revealed = np.linalg.solve(between + within / calm_turns, between).T if calm_turns else 0 * between
    # Each prototype as it looks once the revealed offset is taken away, about the typical calm turn.
    typical = prototypes[:, NEUTRAL].mean(axis=0)
    expected = (prototypes - (prototypes[:, [NEUTRAL]] - typical) @ revealed.T).reshape(-1, len(within))
    weights = np.linalg.solve(within + between - revealed @ between, expected.T).T
    calm_weights = weights @ revealed
    return weights, calm_weights, calm_weights @ typical - (expected * weights).sum(axis=1) / 2


def _shrunk(covariance: np.ndarray) -> np.ndarray:
    return (1 - SHRINKAGE) * covariance + SHRINKAGE * np.diag(np.diag(covariance))
