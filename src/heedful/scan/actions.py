"""What the agent did, joined to how the caller sounded at that moment."""

import re
import unicodedata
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
from heedful.scan.store import Store
from heedful.scan.worker import ANY_CUE, Row

ALWAYS_LISTED = ("fear", "distress", "reluctance")

_TIME = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{1,6}(?:[.,]\d+)?) ?s?")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?,\d{3}")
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
    actions, commas = [], []
    for line, row in read_table(path, ("file", "time", "tool")):
        if not (row["file"] and row["tool"]):
            raise DataError(f"{path}, line {line}: the file or the tool is empty")
        if not (match := _TIME.fullmatch(row["time"])):
            raise DataError(
                f"{path}, line {line}: {row['time']!r} is no time into a recording, like 83.5 or 1:23"
            )
        commas += [(line, row["time"])] if "," in row["time"] else []
        hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups())
        actions.append(
            Action(line, row["file"].replace("\\", "/"), 3600 * hours + 60 * minutes + seconds, row["tool"])
        )
    if commas and all(_MAYBE_THOUSANDS.fullmatch(time) for _, time in commas):
        line, time = commas[0]
        raise DataError(
            f"{path}, line {line}: the comma in {time!r} could mark thousands or decimals: "
            f"write {time.replace(',', '')} or {time.replace(',', '.')}"
        )
    return actions


def join(actions: list[Action], store: Store, policy: Policy) -> Joined:
    calls, by_part, unmatched = _fitting({action.file for action in actions}, store), defaultdict(list), []
    for action in actions:
        fitting = calls[action.file]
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


def _fitting(names: set[str], store: Store) -> dict[str, list[Row]]:
    """The path as it is; else in any case, with more or fewer folders before it, or without its suffix."""
    tails = {name: _tails(name) for name in names}
    whole: dict[str, list[Row]] = {tail: [] for own in tails.values() for tail in own}
    ending: dict[str, list[Row]] = {own[0]: [] for own in tails.values()}
    for part in store.parts():
        for call in store.read("calls", part, ["file", "end"]).to_pylist():
            call["part"], own = part, _tails(call["file"])
            whole.get(own[0], []).append(call)
            for tail in {*own, *(tail.rpartition(".")[0] for tail in own)}:
                ending.get(tail, []).append(call)
    return {
        name: [call for call in whole[own[0]] if call["file"] == name]
        or next((whole[tail] for tail in own if whole[tail]), ending[own[0]])
        for name, own in tails.items()
    }


def _tails(path: str) -> list[str]:
    """a/b/c, b/c and c. macOS keeps an accent apart from its letter, and a spreadsheet does not."""
    steps = unicodedata.normalize("NFC", path).lower().removeprefix("./").split("/")
    return ["/".join(steps[first:]) for first in range(len(steps))]
