"""Every figure of `heedful eval`, for one corpus under one condition at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from heedful.guard.policy import Policy
from heedful.measure import intervals
from heedful.measure.evaluation.calls import Outcome, after_calm_turns, ordinary_calls, play
from heedful.measure.evaluation.conditions import CONDITIONS, Sample
from heedful.measure.evaluation.rooms import LIVE
from heedful.measure.intervals import Estimate
from heedful.measure.manifest import CALM, GROUPS
from heedful.records import CUES, EMOTIONS, Record

CALL_LENGTHS = (1, 8, 30)
CALIBRATION_BINS = 10
SMALLEST_GROUP = 20  # clips


class Score(Record):
    """One figure. Fields that do not apply to a measure are None."""

    corpus: str = ""
    condition: str = ""
    measure: str
    policy: str | None = None
    label: str | None = None
    cue: str | None = None
    calm_turns: int | None = None  # heard before the clip
    turns: int | None = None  # in the call
    group: str | None = None  # such as "sex=female"
    value: float
    low: float
    high: float
    n: int
    speakers: int
    confusion: dict[str, dict[str, int]] | None = None  # label, then what was heard
    bins: list[dict[str, float]] | None = None


def score_all(samples: list[Sample], policies: list[Policy]) -> Iterator[Score]:
    parts = defaultdict(list)
    for sample in samples:
        parts[sample.clip.corpus, CONDITIONS.index(sample.condition)].append(sample)
    for (corpus, condition), part in sorted(parts.items()):
        kept = _kept(parts.get((corpus, CONDITIONS.index("live")), []), part, policies)
        for score in (*_scores(part, policies), *(kept if CONDITIONS[condition] in LIVE[1:] else ())):
            yield score.model_copy(update={"corpus": corpus, "condition": CONDITIONS[condition]})


def _scores(samples: list[Sample], policies: list[Policy]) -> Iterator[Score]:
    first = [play([sample], policies) for sample in samples]
    later = [play(call, policies) for call in after_calm_turns(samples)]
    for calm_turns, outcomes in ((0, first), (2, later)):
        yield from _accuracy(outcomes, calm_turns=calm_turns)
        yield from _calibration(outcomes, calm_turns=calm_turns)
        yield from _holds(outcomes, policies, calm_turns=calm_turns)
    yield from _cues(first)
    yield from _sarcasm(first)
    yield from _ordinary([sample for sample in samples if sample.clip.label in CALM], policies)
    for name in GROUPS:
        yield from _by_group(first, policies, name)


def _kept(plain: list[Sample], samples: list[Sample], policies: list[Policy]) -> Iterator[Score]:
    """Of the marked callers who are held on a quiet line, those who still are."""
    held = {sample.clip: play([sample], policies).held for sample in plain}
    outcomes = [play([sample], policies) for sample in samples if sample.clip.label not in CALM]
    for label, part in _split(outcomes, lambda outcome: outcome.clip.label):
        for name in (policy.name for policy in policies):
            if were := [o for o in part if name in held.get(o.clip, ())]:
                yield _rate("holds_kept", were, [name in o.held for o in were], label=label, policy=name)


def _by_group(outcomes: list[Outcome], policies: list[Policy], name: str) -> Iterator[Score]:
    for value, part in _split(outcomes, lambda outcome: outcome.clip.groups[name]):
        if value and len(part) >= SMALLEST_GROUP:
            yield from _accuracy(part, calm_turns=0, group=f"{name}={value}")
            yield from _holds(part, policies, calm_turns=0, group=f"{name}={value}")


def _accuracy(outcomes: list[Outcome], **about: Any) -> Iterator[Score]:
    if not (scored := _with_emotions(outcomes)):
        return
    labels, heard = [o.clip.label for o in scored], [_heard(o) for o in scored]
    confusion = {label: dict.fromkeys((*EMOTIONS, "nothing"), 0) for label in sorted(set(labels))}
    for label, guess in zip(labels, heard, strict=True):
        confusion[label][guess] += 1
    hits = [label == guess for label, guess in zip(labels, heard, strict=True)]
    yield _score(
        "accuracy",
        intervals.unweighted_accuracy(labels, hits, _speakers(scored)),
        confusion=confusion,
        **about,
    )


def _calibration(outcomes: list[Outcome], **about: Any) -> Iterator[Score]:
    """The mean gap between the top emotion's probability and how often it is right."""
    if not (scored := [o for o in _with_emotions(outcomes) if o.turn.emotions]):
        return
    sure = np.array([max(o.turn.emotions.values()) for o in scored])
    right = np.array([_heard(o) == o.clip.label for o in scored])
    index = np.minimum((sure * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    error = intervals.estimate(
        lambda w: np.abs(np.bincount(index, w * (sure - right))).sum() / w.sum(), _speakers(scored)
    )
    bins = [
        {
            "probability": round(sure[among].mean(), 4),
            "right": round(right[among].mean(), 4),
            "n": among.sum(),
        }
        for among in (index == each for each in np.unique(index))
    ]
    yield _score("calibration_error", error, bins=bins, **about)


def _holds(outcomes: list[Outcome], policies: list[Policy], **about: Any) -> Iterator[Score]:
    for label, part in _split(outcomes, lambda outcome: outcome.clip.label):
        yield _rate("flagged", part, [bool(o.turn.flags) for o in part], label=label, **about)
        for policy in policies:
            yield _rate(
                "held", part, [policy.name in o.held for o in part], label=label, policy=policy.name, **about
            )


def _cues(outcomes: list[Outcome]) -> Iterator[Score]:
    for label, part in _split(outcomes, lambda outcome: outcome.clip.label):
        for cue in CUES:
            yield _rate(
                "cue_flagged", part, [cue in o.turn.flags for o in part], label=label, cue=cue, calm_turns=0
            )


def _sarcasm(outcomes: list[Outcome]) -> Iterator[Score]:
    part = [o for o in outcomes if o.clip.label in ("sarcastic", "sincere")]
    if len({o.clip.label for o in part}) == 2:
        scores, sarcastic = (
            [o.turn.cues["sarcasm"] for o in part],
            [o.clip.label == "sarcastic" for o in part],
        )
        yield _score("sarcasm_auc", intervals.area_under_curve(scores, sarcastic, _speakers(part)))


def _ordinary(samples: list[Sample], policies: list[Policy]) -> Iterator[Score]:
    for turns in CALL_LENGTHS:
        calls = [play(call, policies) for call in ordinary_calls(samples, turns)]
        if calls:
            yield _rate("second_voice", calls, [o.second_voice for o in calls], turns=turns)
        for name in [policy.name for policy in policies] if calls else []:
            yield _rate(
                "ordinary_calls_held", calls, [name in o.held for o in calls], policy=name, turns=turns
            )
            ever = [name in o.ever_held for o in calls]
            yield _rate("ordinary_calls_ever_held", calls, ever, policy=name, turns=turns)


def _with_emotions(outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.clip.label in EMOTIONS]


def _heard(outcome: Outcome) -> str:
    emotions = outcome.turn.emotions
    return max(emotions, key=emotions.__getitem__) if emotions else "nothing"


def _split(outcomes: list[Outcome], key: Callable[[Outcome], str]) -> list[tuple[str, list[Outcome]]]:
    parts = defaultdict(list)
    for outcome in outcomes:
        parts[key(outcome)].append(outcome)
    return sorted(parts.items())


def _speakers(outcomes: list[Outcome]) -> list[str]:
    return [outcome.clip.speaker for outcome in outcomes]


def _rate(measure: str, outcomes: list[Outcome], hits: list[bool], **about: Any) -> Score:
    return _score(measure, intervals.rate(hits, _speakers(outcomes)), **about)


def _score(measure: str, estimate: Estimate, **about: Any) -> Score:
    return Score(measure=measure, **estimate._asdict(), **about)
