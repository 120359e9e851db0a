"""A marked turn or call, heard once and then judged under any correction."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from heedful.guard import language
from heedful.guard.cues import interpret
from heedful.guard.policy import Policy
from heedful.hearing.baseline import Baseline
from heedful.hearing.correction import Correction
from heedful.hearing.reading import Measured, judge, worded
from heedful.records import Cue, Turn

Label = Cue | Literal["none"]

MAX_MARKS = 20_000


class Said(NamedTuple):
    measured: Measured | None
    text: str


@dataclass(frozen=True, eq=False)
class Example:
    caller: str  # a caller's examples all go into one fold
    label: Label
    said: list[Said]  # the marked turn, or the strongest turns of a marked call, in their order
    weight: float = 1.0  # how many calls it stands for

    def turns(self, policy: Policy, correction: Correction | None) -> Iterator[Turn]:
        baseline = Baseline()
        for measured, text in self.said:
            yield interpret(
                worded(judge(measured, 0, 0, baseline, correction), text), policy, language.load()
            )
