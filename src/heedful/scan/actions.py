"""What the agent did, joined to how the caller sounded at that moment, and to what the guard would say."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from heedful.csvfile import read_table
from heedful.errors import DataError, did_you_mean
from heedful.guard.policy import Policy
from heedful.scan.naming import fitting, parse_time, require_clear_commas
from heedful.scan.replay import Moment, Replay, stored_turns
from heedful.scan.store import Store
from heedful.scan.worker import ANY_ACTION, ANY_CUE, Row

ALWAYS_LISTED = ("fear", "distress", "reluctance")

_LATE_SECONDS = 60  # an action may be logged a little after the recording stops
_NAMED = 3  # of the recordings that a name could mean


class Action(NamedTuple):
    line: int
    file: str
    time: float
    tool: str


class Overridden(NamedTuple):
    """An action that the guard would have held, or that was taken over a cue."""

    file: str
    time: float
    tool: str
    cues: str
    would_be_held: bool
    why: str  # in the guard's words
    moment: Moment | None  # the latest turn that carried one of the cues
    text: str


class ToolCount(NamedTuple):
    tool: str
    taken: int
    held: int
    unguarded: str  # why it is never held, if the policy does not name it


@dataclass(frozen=True)
class Joined:
    overridden: list[Overridden]  # the held ones first
    tools: list[ToolCount]  # likewise
    unmatched: list[str]  # why, for each

    @property
    def matched(self) -> int:
        return sum(tool.taken for tool in self.tools)

    @property
    def held(self) -> int:
        return sum(tool.held for tool in self.tools)

    @property
    def over_a_cue(self) -> int:
        return sum(bool(action.cues) for action in self.overridden)


def read(path: Path) -> list[Action]:
    actions, times = [], []
    for line, row in read_table(path, ("file", "time", "tool")):
        where = f"{path}, line {line}"
        if not (row["file"] and row["tool"]):
            raise DataError(f"{where}: the row must name both a file and a tool")
        times.append((line, row["time"]))
        actions.append(Action(line, row["file"], parse_time(row["time"], where), row["tool"]))
    require_clear_commas(path, times)
    return actions


def join(actions: list[Action], store: Store, policy: Policy, broken: Iterable[str] = ()) -> Joined:
    calls, unmatched, taken = fitting({action.file for action in actions}, store, broken), [], Counter[str]()
    by_part: dict[str, dict[str, list[Action]]] = defaultdict(lambda: defaultdict(list))
    for action in actions:
        if why := _mismatch(action, fits := calls[action.file]):
            unmatched.append(f"line {action.line}: {why}")
        else:
            by_part[fits[0]["part"]][fits[0]["file"]].append(action)
            taken[action.tool] += 1

    overridden: list[Overridden] = []
    for part, by_file in by_part.items():
        turns = stored_turns(store, part, list(by_file))
        for file, own in by_file.items():
            overridden += _overridden(part, file, own, turns[file], policy)
    overridden.sort(key=lambda each: (not each.would_be_held, not each.cues, each.file, each.time))
    held = Counter(each.tool for each in overridden if each.would_be_held)
    tools = [ToolCount(tool, count, held[tool], _unguarded(tool, policy)) for tool, count in taken.items()]
    return Joined(overridden, sorted(tools, key=lambda each: (-each.held, -each.taken)), unmatched)


def _mismatch(action: Action, fits: list[Row]) -> str | None:
    if len(fits) > 1:
        names = ", ".join(sorted(call["file"] for call in fits[:_NAMED])) + ", ..." * (len(fits) > _NAMED)
        fix = "add its folder, or ./ if it is at the top of the archive"
        return f"{action.file} could be any of {len(fits)} recordings ({names}): {fix}"
    if not fits:
        return f"{action.file} matches no recording in the scan"
    if fits[0]["part"] is None:
        return f"{action.file} could not be heard"
    if action.time > fits[0]["end"] + _LATE_SECONDS:
        return f"{action.time:g} s is after the end of {action.file}"
    return None


def _overridden(
    part: str, file: str, actions: list[Action], turns: list[Row], policy: Policy
) -> Iterator[Overridden]:
    """A turn that has begun counts, as it does live. Each action is judged as if it were the call's first."""
    replay, heard = Replay(policy), list[Row]()
    for action in sorted(actions, key=lambda action: action.time):
        while len(heard) < len(turns) and turns[len(heard)]["start"] <= action.time:
            heard.append(replay.hear(turns[len(heard)]))
        verdict = replay.preview(tool := _guarded(action.tool, policy) or action.tool)
        cues = verdict.cues or [cue for cue in ALWAYS_LISTED if heard and cue in heard[-1]["remembered"]]
        if verdict.allowed and not cues:
            continue
        turn = _latest_with(cues, heard, policy, policy.guards(tool) if verdict.cues else None)
        moment = Moment(part, file, turn["start"], turn["end"]) if turn else None
        held, text = not verdict.allowed, turn["text"] if turn else ""
        yield Overridden(file, action.time, action.tool, " ".join(cues), held, verdict.reason, moment, text)


def _latest_with(cues: list[str], heard: list[Row], policy: Policy, tool: str | None) -> Row | None:
    carrying = (turn for turn in reversed(heard) if policy.flags({cue: turn[cue] for cue in cues}, tool))
    return next(carrying, None) if cues else None


def _guarded(tool: str, policy: Policy) -> str | None:
    """The policy's name for a tool. With no policy given, every tool is guarded."""
    return ANY_ACTION if policy.tools == ANY_CUE.tools else policy.guards(tool)


def _unguarded(tool: str, policy: Policy) -> str:
    return "" if _guarded(tool, policy) else f"not in the policy{did_you_mean(tool, policy.tools)}"
