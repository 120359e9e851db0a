"""What the agent did, joined to how the caller sounded at that moment."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from heedful.csvfile import read_table
from heedful.errors import DataError
from heedful.guard.policy import Policy
from heedful.scan.naming import fitting, parse_time, require_clear_commas
from heedful.scan.store import Store
from heedful.scan.worker import ANY_CUE, Row

ALWAYS_LISTED = ("fear", "distress", "reluctance")

_LATE_SECONDS = 60  # an action may be logged a little after the recording stops


class Action(NamedTuple):
    line: int
    file: str
    time: float
    tool: str


class Overridden(NamedTuple):
    file: str
    time: float
    tool: str
    cues: str
    would_be_held: bool
    heard_at: float  # the start of the latest turn that carried one of the cues
    text: str


@dataclass(frozen=True)
class Joined:
    matched: int
    overridden: list[Overridden]
    unmatched: list[str]  # why, for each


def read(path: Path) -> list[Action]:
    actions, times = [], []
    for line, row in read_table(path, ("file", "time", "tool")):
        if not (row["file"] and row["tool"]):
            raise DataError(f"{path}, line {line}: the file or the tool is empty")
        if (time := parse_time(row["time"])) is None:
            raise DataError(
                f"{path}, line {line}: {row['time']!r} is no time into a recording, like 83.5 or 1:23"
            )
        times.append((line, row["time"]))
        actions.append(Action(line, row["file"], time, row["tool"]))
    require_clear_commas(path, times)
    return actions


def join(actions: list[Action], store: Store, policy: Policy) -> Joined:
    calls, by_part, unmatched = fitting({action.file for action in actions}, store), defaultdict(list), []
    for action in actions:
        fits = calls[action.file]
        if len(fits) != 1:
            why = f"could be any of {len(fits)} recordings" if fits else "is no recording that was heard"
            unmatched.append(f"line {action.line}: {action.file} {why}")
        elif action.time > (call := fits[0])["end"] + _LATE_SECONDS:
            unmatched.append(f"line {action.line}: {action.time:g} s is after the end of {action.file}")
        else:
            by_part[call["part"]].append(action._replace(file=call["file"]))

    overridden = []
    for part, own in by_part.items():
        table = store.read("turns", part, ["file", "start", "text", "flags", "remembered"])
        turns = defaultdict(list)
        for turn in table.filter(pc.is_in(table["file"], pa.array({each.file for each in own}))).to_pylist():
            turns[turn["file"]].append(turn)
        overridden += [found for each in own if (found := _overridden(each, turns[each.file], policy))]
    return Joined(len(actions) - len(unmatched), sorted(overridden), unmatched)


def _overridden(action: Action, turns: list[Row], policy: Policy) -> Overridden | None:
    before = turns[: bisect_right(turns, action.time, key=lambda turn: turn["start"])]
    holding = [
        cue
        for name, rule in policy.tools.items()
        if policy == ANY_CUE or name.lower() == action.tool.lower()
        for cue in rule.cues
    ]
    cues = [cue for cue in (before[-1]["remembered"] if before else ()) if cue in (*ALWAYS_LISTED, *holding)]
    if not cues:
        return None
    turn = next(turn for turn in reversed(before) if set(turn["flags"]) & set(cues))
    held = any(cue in holding for cue in cues)
    return Overridden(
        action.file, action.time, action.tool, " ".join(cues), held, turn["start"], turn["text"]
    )
