"""A scan counted under a policy, a part at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heedful.guard.policy import Policy
from heedful.records import CUES
from heedful.scan.replay import Moment, Replay, stored_turns
from heedful.scan.store import Store
from heedful.scan.worker import call_row

THRESHOLDS = np.arange(30, 100, 5) / 100


class Held(NamedTuple):
    moment: Moment  # of the strongest cue that holds a tool
    cues: str  # those of that turn that do
    concern: float
    seconds: float  # of the whole call
    was_held: bool  # by the scan's own policy


@dataclass
class Summary:
    calls: int = 0
    turns: int = 0
    hours: float = 0.0
    was_held: int = 0
    held: list[Held] = field(default_factory=list)  # strongest first
    silent: list[str] = field(default_factory=list)  # calls in which no speech was found
    warned: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # calls, by the warning
    over: dict[str, int] = field(default_factory=dict)  # calls over each cue's threshold
    curves: dict[str, list[int]] = field(default_factory=dict)  # the same, at each of THRESHOLDS

    @property
    def warnings(self) -> int:
        return sum(map(len, self.warned.values()))

    @property
    def newly_held(self) -> int:
        return sum(not call.was_held for call in self.held)

    @property
    def no_longer_held(self) -> int:
        return self.was_held - (len(self.held) - self.newly_held)


def summarise(store: Store, policy: Policy) -> Summary:
    summary = Summary()
    over, curves = np.zeros(len(CUES), int), np.zeros((len(CUES) + 1, len(THRESHOLDS)), int)
    for part in store.parts():
        calls = store.read("calls", part)
        peaks = np.array([calls[cue].to_numpy() for cue in CUES])  # (cues, calls)
        holding = peaks[[CUES.index(cue) for cue in policy.cues]].max(axis=0, initial=0)
        over += (peaks > [[policy.threshold(cue)] for cue in CUES]).sum(axis=1)
        curves += (np.vstack([peaks, holding])[..., None] > THRESHOLDS).sum(axis=1)
        summary.calls += len(calls)
        summary.turns += int(calls["turns"].to_numpy().sum())
        summary.hours += float(calls["end"].to_numpy().sum()) / 3600
        summary.was_held += int(calls["held"].to_numpy().sum())
        summary.held += _held(store, part, calls, policy)
        summary.silent += calls["file"].filter(pc.equal(calls["turns"], 0)).to_pylist()
        for call in calls.select(["file", "warning"]).drop_null().to_pylist():
            summary.warned[call["warning"]].append(call["file"])
    summary.held.sort(key=lambda call: (-call.concern, call.moment.file))
    summary.over = dict(zip(CUES, over.tolist(), strict=True))
    summary.curves = dict(zip((*CUES, "held"), curves.tolist(), strict=True))
    return summary


def _held(store: Store, part: str, calls: pa.Table, policy: Policy) -> Iterator[Held]:
    """The guard decides. It is spared the turns under every threshold, which begin no hold."""
    reaches = pc.scalar(False)
    for tool, cue in policy.holds:
        reaches |= pc.field(cue) >= policy.threshold(cue, tool)
    suspects = calls.filter(reaches).select(["file", "end", "held"]).to_pylist()
    stored = stored_turns(store, part, [call["file"] for call in suspects], reaches)
    for call in suspects:
        turns = list(map(Replay(policy).hear, stored[call["file"]]))
        if (row := call_row(turns, policy))["held"]:
            turn = next(turn for turn in turns if turn["start"] == row["moment"] and turn["held_tools"])
            values = {cue: turn[cue] for cue in CUES}
            cues = dict.fromkeys(cue for tool in policy.tools for cue in policy.flags(values, tool))
            moment = Moment(part, call["file"], turn["start"], turn["end"])
            yield Held(moment, " ".join(cues), row["concern"], call["end"], call["held"])
