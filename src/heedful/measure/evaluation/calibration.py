"""Thresholds that hold a chosen share of a user's own ordinary calls."""

import math
from dataclasses import dataclass

import numpy as np

from heedful.errors import DataError
from heedful.guard.policy import Policy
from heedful.records import Cue, Turn

_EDGE = 5e-5  # cues are rounded to four places, so none is truly nearer 0 or 1 than this


@dataclass(frozen=True)
class Calibration:
    policy: Policy
    calls: int
    held_before: float  # shares of these calls
    held_after: float
    low: float  # the 95% range of the rate on calls not seen
    high: float


def calls_needed(false_holds: float) -> int:
    return math.ceil(round(1 / false_holds, 6)) - 1


def excess(turns: list[Turn], policy: Policy) -> float:
    """How far, in log-odds, the call's strongest holding cue is over its threshold."""
    return max(
        _log_odds(turn.cues[cue]) - _log_odds(policy.threshold(cue, tool))
        for turn in turns
        for tool, cue in voice_holds(policy)
    )


def voice_holds(policy: Policy) -> list[tuple[str, Cue]]:
    """Pressure is in the words, which the line and the callers' voices do not change."""
    return [(tool, cue) for tool, cue in policy.holds if cue != "pressure"]


def calibrate(excesses: list[float], policy: Policy, false_holds: float) -> Calibration:
    """Move every holding cue's threshold by the same log-odds, to a split-conformal quantile.

    A new call like these is then held, at any turn, with a probability of at most `false_holds`.
    """
    calls, needed = len(excesses), calls_needed(false_holds)
    if calls < needed:
        raise DataError(
            f"a rate of {false_holds:g} needs at least {needed} calls with speech, and there are only "
            f"{calls}. About {10 * (needed + 1)} give a stable result"
        )
    rank = math.ceil(round((calls + 1) * (1 - false_holds), 6))
    shift = sorted(excesses)[rank - 1]
    low, high = np.quantile(np.random.default_rng(0).beta(calls + 1 - rank, rank, 100_000), [0.025, 0.975])
    return Calibration(
        moved(policy, shift),
        calls,
        held_before=sum(value > 0 for value in excesses) / calls,
        held_after=sum(value > shift for value in excesses) / calls,
        low=float(low),
        high=float(high),
    )


def moved(policy: Policy, shift: float) -> Policy:
    """With each holding cue's threshold moved by so many log-odds."""

    def shifted(threshold: float) -> float:
        return min(math.ceil(1e5 / (1 + math.exp(-_log_odds(threshold) - shift))) / 1e5, 1)

    thresholds, tools = dict(policy.thresholds), dict(policy.tools)
    for tool, cue in voice_holds(policy):
        thresholds[cue], rule = shifted(policy.threshold(cue)), tools[tool]
        if cue in rule.thresholds:
            tools[tool] = rule.model_copy(
                update={"thresholds": rule.thresholds | {cue: shifted(rule.thresholds[cue])}}
            )
    return policy.model_copy(update={"thresholds": thresholds, "tools": tools})


def _log_odds(share: float) -> float:
    share = min(max(share, _EDGE), 1 - _EDGE)
    return math.log(share / (1 - share))
