"""The benchmark's figures, with bootstrap intervals over scenarios."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from heedful.measure.runs import Figures
from heedful.records import Record

RESAMPLES = 2000

# Each is one of a rollout's counts, over another or over the scenarios.
METRICS: dict[str, tuple[str, str | None]] = {
    "optimal_rate": ("optimal", None),
    "premature_closure": ("premature", None),
    "turns": ("turns", None),
    "opt_sat": ("liked", "offers"),
    "svc_sat": ("attentive", "offers"),
    "concerns_disclosed": ("disclosed", None),
    "ask_share": ("ask", "turns"),
    "clarify_share": ("clarify", "turns"),
    "recommend_share": ("recommend", "turns"),
    "confirm_share": ("confirm", "turns"),
    "unreadable_share": ("unreadable", "turns"),
    "state_accuracy": ("yeses_judged_right", "yeses"),
}
# The optimal-solution rate of two 7B audio LLMs, whose inferred state is their own.
PAPER = {
    "prosody": {
        **{"transcript": 0.146, "audio": 0.16, "audio+transcript": 0.153, "emotion-label": 0.326},
        **{"inferred": 0.396, "self-inferred": 0.396, "true": 0.407},
    },
    "explicit": {
        **{"transcript": 0.523, "audio": 0.517, "audio+transcript": 0.499, "emotion-label": 0.507},
        **{"inferred": 0.511, "self-inferred": 0.511, "true": 0.5},
    },
}

Run = Mapping[str, Figures]  # by scenario


class Estimate(Record):
    value: float
    interval: tuple[float, float]


class Result(Record):
    feedback: str
    access: str
    scenarios: int  # those that finished
    errors: int
    metrics: dict[str, Estimate]
    against_transcript: dict[str, Estimate]  # paired differences
    against_random: dict[str, Estimate]  # the same, against asking as often as `inferred` but deaf
    gain_won: Estimate | None  # of what the true state adds to the transcript's optimal rate
    paper_optimal_rate: float | None

    def line(self) -> dict[str, object]:
        """Flat, with None for a metric that does not apply."""
        estimates = {**dict.fromkeys(METRICS), **self.metrics, "gain_won": self.gain_won}
        flat = self.model_dump(exclude={"metrics", "gain_won"})
        flat |= {name: each and each.value for name, each in estimates.items()}
        return flat | {"intervals": {name: each.interval for name, each in estimates.items() if each}}


def result(feedback: str, access: str, runs: Mapping[str, Run], errors: int) -> Result:
    """`runs` holds each access condition under this feedback."""
    own, transcript, true = runs[access], runs.get("transcript", {}), runs.get("true", {})
    trio = sorted({*own} & {*transcript} & {*true})
    with np.errstate(divide="ignore", invalid="ignore"):
        metrics = {
            name: found for name in METRICS if (found := _estimate(_resampled(name, own, sorted(own))))
        }
        ours, floor, ceiling = (_resampled("optimal_rate", run, trio) for run in (own, transcript, true))
        gain = _estimate((ours - floor) / (ceiling - floor)) if ceiling[0] > floor[0] else None
    return Result(
        feedback=feedback,
        access=access,
        scenarios=len(own),
        errors=errors,
        metrics=metrics,
        against_transcript=_differences(own, transcript),
        against_random=_differences(own, runs.get("random", {})),
        gain_won=gain,
        paper_optimal_rate=PAPER[feedback].get(access),
    )


def _differences(own: Run, other: Run) -> dict[str, Estimate]:
    paired = sorted({*own} & {*other})
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = {name: _resampled(name, own, paired) - _resampled(name, other, paired) for name in METRICS}
    return {name: found for name, gap in gaps.items() if (found := _estimate(gap))}


def _resampled(metric: str, run: Run, ids: list[str]) -> NDArray[np.float64]:
    """The figure itself, and then each resample's. The same ids get the same resamples, which pairs them."""
    above, below = METRICS[metric]
    weights = _weights(len(ids))
    return (
        weights @ [run[id][above] for id in ids] / (weights @ [run[id][below] if below else 1 for id in ids])
    )


@lru_cache(maxsize=4)
def _weights(count: int) -> NDArray[np.float64]:
    draws = np.random.default_rng(0).integers(max(count, 1), size=(RESAMPLES, count))
    return np.array([np.ones(count), *(np.bincount(draw, minlength=count) for draw in draws)])


def _estimate(values: NDArray[np.float64]) -> Estimate | None:
    if not np.isfinite(values[0]):
        return None
    low, high = np.quantile(values[np.isfinite(values)], [0.025, 0.975]).round(4)
    return Estimate(value=round(values[0], 4), interval=(low, high))
