"""What the marks teach, judged on callers that were not fitted: a policy, and figures before and after."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from heedful.guard.policy import Policy
from heedful.hearing import heads
from heedful.hearing.correction import HEADS, Correction, Learnable, Linear
from heedful.learn import fit
from heedful.learn.examples import Example, Label
from heedful.learn.sample import Numbers, Sample
from heedful.measure.evaluation import calibration
from heedful.measure.intervals import Estimate

MIN_MARKED, MIN_ORDINARY, MIN_CALLERS = 5, 10, 2
FOLDS = 5

Learnt = dict[Learnable, Linear]


class Held(NamedTuple):
    """The share of the examples with one label that is held."""

    label: Label
    before: Estimate  # by the policy as it was given
    recalibrated: Estimate  # with new thresholds alone
    after: Estimate


@dataclass
class Lesson:
    policy: Policy
    corrected: list[Learnable] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def learn(examples: Sequence[Example], policy: Policy, false_holds: float) -> Lesson:
    lesson, given = Lesson(policy), len(examples)
    examples = [each for each in examples if any(turn.emotions for turn in each.turns(policy, None))]
    if len(examples) < given:
        lesson.notes.append(f"{given - len(examples)} marks are left out, as no voice is heard in them.")
    sample = Sample(examples, false_holds)
    if lack := _lack(examples, "none", MIN_ORDINARY):
        lesson.notes.append(f"Too few ordinary marks, so the model and thresholds stay as they were: {lack}.")
        return lesson
    folds, earlier = _folds(examples), dict(policy.correction.cues) if policy.correction else {}

    def excesses(by_fold: Sequence[Learnt]) -> Numbers:
        corrections = [_correction(each) for each in by_fold]
        turns = (each.turns(policy, corrections[folds[each.caller]]) for each in examples)
        return np.array([calibration.excess(list(own), policy) for own in turns])

    final, unseen = earlier, [earlier] * FOLDS  # each fold's is fitted without that fold's callers
    before = after = excesses(unseen)
    for cue in (cue for cue in HEADS if cue in policy.cues):
        if lack := _lack(examples, cue, MIN_MARKED):
            lesson.notes.append(f"Too few marks of {cue}, so the old model is kept for it: {lack}.")
            continue
        rows = [(folds[each.caller], row) for each in examples if (row := fit.row(each, cue))]
        kept = [[row for own, row in rows if own != fold] for fold in range(FOLDS)]
        if any(len({row.marked for row in each}) < 2 for each in kept):
            lesson.notes.append(
                f"Too few callers' marks of {cue} contain speech, so the old model is kept for it."
            )
            continue
        tried = [learnt | {cue: fit.fit(own, cue)} for learnt, own in zip(unseen, kept, strict=True)]
        # An earlier correction may have been fitted to these very callers, so it is no fair rival.
        plain = excesses([_without(learnt, cue) for learnt in unseen]) if cue in earlier else after
        scores = excesses(tried)
        if sample.gains(cue, plain, scores) and not sample.holds_fewer(plain, scores):
            final, unseen, after = final | {cue: fit.fit([row for _, row in rows], cue)}, tried, scores
            lesson.corrected.append(cue)
            if not sample.surely_gains(cue, plain, scores):
                lesson.notes.append(f"The gain for {cue} could be chance. Mark more calls to be sure.")
        else:
            lesson.notes.append(f"No gain for {cue} in cross-validation, so the old model is kept for it.")

    if not sample.shows_rate(after):
        lesson.notes.append(
            f"Too few ordinary marks to measure a rate of {false_holds:g}, so the thresholds are rough: "
            "mark more, or run heedful calibrate on the result."
        )
    moved = calibration.moved(policy, sample.threshold(after))
    lesson.policy = moved.model_copy(update={"correction": _correction(final)})
    labels: list[Label] = ["none", *policy.cues]
    for label in labels:
        if label in sample.labels:
            held = (before > 0, before > sample.threshold(before), after > sample.threshold(after))
            lesson.held.append(Held(label, *(sample.share(label, each) for each in held)))
    return lesson


def _lack(examples: Sequence[Example], label: Label, least: int) -> str:
    callers = [each.caller for each in examples if each.label == label]
    if len(callers) >= least and len(set(callers)) >= MIN_CALLERS:
        return ""
    return f"it needs {least} from {MIN_CALLERS} callers, but has {len(callers)} from {len(set(callers))}"


def _folds(examples: Sequence[Example]) -> dict[str, int]:
    """Callers are dealt out by their rarest label, so that each fold has its share of it."""
    counts = Counter(each.label for each in examples)
    ordered = sorted(examples, key=lambda each: (counts[each.label], each.label, each.caller))
    return {caller: place % FOLDS for place, caller in enumerate(dict.fromkeys(e.caller for e in ordered))}


def _without(learnt: Learnt, cue: Learnable) -> Learnt:
    return {other: linear for other, linear in learnt.items() if other != cue}


def _correction(learnt: Learnt) -> Correction | None:
    return Correction(model=heads.load().version, cues=learnt) if learnt else None
