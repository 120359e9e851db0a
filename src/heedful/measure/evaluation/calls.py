"""Calls made of measured clips. They pass through the same baseline, cues and guard as a live one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heedful.guard import language
from heedful.guard.cues import as_event, interpret
from heedful.guard.policy import Policy
from heedful.guard.rules import Guard
from heedful.hearing.baseline import Baseline
from heedful.hearing.reading import judge, worded
from heedful.hearing.second_listen import revised
from heedful.measure.evaluation.conditions import WHOLE, Heard, Sample
from heedful.measure.manifest import CALM, Clip
from heedful.records import Turn

CALLS_A_SPEAKER = 10


@dataclass(frozen=True)
class Outcome:
    """How a call stands after its last turn."""

    clip: Clip
    turn: Turn  # under the default thresholds
    held: set[str]  # the policies under which a cue holds a tool
    ever_held: set[str]  # the same, after any turn
    second_voice: bool  # in any turn


def play(call: list[Sample], policies: list[Policy]) -> Outcome:
    baseline, guards, default = Baseline(), [Guard(policy) for policy in policies], Policy()
    ever_held, second_voice = set[str](), False
    for sample in call:
        turns = []
        for measured, shift in sample.turns or [Heard(None)]:
            reading = worded(revised(judge(measured, 0, 0, baseline), shift), sample.clip.text)
            turns.append(turn := interpret(reading, default, language.load()))
            if reading.emotions or sample.condition in WHOLE:  # a live call makes no turn of a mere sound
                for guard in guards:
                    guard.apply(as_event(reading, turn, 0))
        second_voice |= any("second_voice" in each.flags for each in turns)
        turn = max(turns, key=lambda each: each.concern)
        held = {g.policy.name for g in guards if any(g.holding(tool) for tool in g.policy.tools)}
        ever_held |= held
    return Outcome(call[-1].clip, turn, held, ever_held, second_voice)


def after_calm_turns(samples: list[Sample]) -> Iterator[list[Sample]]:
    """Each clip, after two other calm ones by its speaker, where there are two."""
    calm, random = _by_speaker([s for s in samples if s.clip.label in CALM]), np.random.default_rng(0)
    for sample in samples:
        own = calm[sample.clip.speaker]
        drawn = [own[i] for i in random.choice(len(own), min(len(own), 3), replace=False)]
        if len(others := [other for other in drawn if other is not sample]) >= 2:
            yield [*others[:2], sample]


def ordinary_calls(samples: list[Sample], turns: int) -> Iterator[list[Sample]]:
    """For each speaker with enough clips, consecutive runs and random draws; no clip twice in a call."""
    if turns == 1:
        yield from ([sample] for sample in samples)
        return
    random = np.random.default_rng(0)
    for own in _by_speaker(samples).values():
        for _ in range(CALLS_A_SPEAKER // 2 if len(own) >= turns else 0):
            start = random.integers(len(own) - turns + 1)
            yield own[start : start + turns]
            yield [own[i] for i in random.choice(len(own), turns, replace=False)]


def _by_speaker(samples: list[Sample]) -> dict[str, list[Sample]]:
    speakers = defaultdict(list)
    for sample in samples:
        speakers[sample.clip.speaker].append(sample)
    return speakers
