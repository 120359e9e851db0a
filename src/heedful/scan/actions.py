"""What the agent did, joined to how the caller sounded at that moment."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from heedful.errors import DataError
from heedful.evaluation.table import read_table
from heedful.guard.policy import Policy
from heedful.scan.store import Store
from heedful.scan.worker import Row

ALWAYS_LISTED = ("fear", "distress", "reluctance")

_TIME = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{1,6}(?:[.,]\d+)?) ?s?")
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
    actions = []
    for line, row in read_table(path, ("file", "time", "tool")):
        if not (row["file"] and row["tool"]):
            raise DataError(f"{path}, line {line}: the file or the tool is empty")
        if not (match := _TIME.fullmatch(row["time"])):
            raise DataError(
                f"{path}, line {line}: {row['time']!r} is no time into a recording, like 83.5 or 1:23"
            )
        hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups())
        actions.append(
            Action(line, row["file"].replace("\\", "/"), 3600 * hours + 60 * minutes + seconds, row["tool"])
        )
    return actions


def join(actions: list[Action], store: Store, policy: Policy) -> Joined:
    calls, by_part, unmatched = _candidates(actions, store), defaultdict(list), []
    for action in actions:
        fitting = _fitting(action.file, calls[_stem(action.file)])
        if len(fitting) != 1:
            why = (
                f"could be any of {len(fitting)} recordings" if fitting else "is no recording that was heard"
            )
            unmatched.append(f"line {action.line}: {action.file} {why}")
        elif action.time > (call := fitting[0])["end"] + _LATE_SECONDS:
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
        cue for name, rule in policy.tools.items() if name.lower() == action.tool.lower() for cue in rule.cues
    ]
    cues = [cue for cue in (before[-1]["remembered"] if before else ()) if cue in (*ALWAYS_LISTED, *holding)]
    if not cues:
        return None
    turn = next(turn for turn in reversed(before) if set(turn["flags"]) & set(cues))
    held = any(cue in holding for cue in cues)
    return Overridden(
        action.file, action.time, action.tool, " ".join(cues), held, turn["start"], turn["text"]
    )


def _candidates(actions: list[Action], store: Store) -> dict[str, list[Row]]:
    calls: dict[str, list[Row]] = {_stem(action.file): [] for action in actions}
    for part in store.parts():
        for call in store.read("calls", part, ["file", "end"]).to_pylist():
            calls.get(_stem(call["file"]), []).append(call | {"part": part})
    return calls


def _fitting(given: str, calls: list[Row]) -> list[Row]:
    """The path as it is; else in any case, with more or fewer folders before it, or without its suffix."""
    typed = f"/{given.lower().removeprefix('./')}"
    paths = [(f"/{call['file'].lower()}", call) for call in calls]
    longer = [(len(path), call) for path, call in paths if typed.endswith(path)]
    return (
        [call for call in calls if call["file"] == given]
        or [call for length, call in longer if length == max(length for length, _ in longer)]
        or [call for path, call in paths if path.endswith(typed) or path.rpartition(".")[0].endswith(typed)]
    )


def _stem(name: str) -> str:
    return PurePosixPath(name).name.lower().partition(".")[0]
