"""The verdict log: JSON Lines, a line a verdict or ended question, with the events since the line before."""

import json
import math
import os
import re
import warnings
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError, model_validator

from heedful.errors import DataError, explain
from heedful.guard import version1
from heedful.guard.events import Checked, Event
from heedful.guard.policy import Policy
from heedful.guard.rules import Guard
from heedful.guard.state import Ending, Outcome
from heedful.records import Record, Verdict

Note = Literal["released", "shadow on", "shadow off", "policy", "gap", "withheld"]

AFTER_A_GAP = "lines of this call are missing from the log, so the logged decision stands"
UNKNOWN_GAP_SECONDS = 600  # a lost line that names no call may be of any that is logged so soon after it

_START = b'{"version":'
_NEXT = re.compile(rb'(?=\{"version":[0-9]+,"call":)')
_CALL = re.compile(rb'"call":("(?:[^"\\]|\\.)*")')


class Entry(Record):
    version: Literal[1, 2] = 2
    call: str  # empty for a note on the whole server
    time: float  # Unix seconds
    policy: str
    model: str
    verdict: Verdict | None = None  # without its line to speak, which would hold the arguments
    note: Note | None = None  # in its place
    events: list[Event] = []  # arguments are digests
    outcomes: list[Outcome] = []  # of the questions that have ended since the line before

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, line: Any) -> Any:
        if isinstance(line, dict) and line.get("version") == 1 and isinstance(line.get("events"), list):
            return line | {"events": [version1.event(event) for event in line["events"]]}
        return line


class Totals(NamedTuple):
    endings: Counter[tuple[str, Ending]]  # by tool
    # Actions that the caller was asked about, that never ran, and were not just changed.
    prevented: Counter[str]


def read(path: str | os.PathLike[str]) -> Iterator[Entry]:
    """A torn line becomes a note of a gap, unless its call's next line is the same one, written whole."""
    torn: dict[str, bytes] = {}  # by call
    for number, line in _lines(path):
        try:
            entry = Entry.model_validate_json(line)
        except ValidationError as error:
            if error.errors()[0]["type"] != "json_invalid" or not _START.startswith(line[: len(_START)]):
                raise DataError(f"{path}, line {number}: not a verdict: {explain(error)}") from error
            warnings.warn(f"{path}, line {number}: it is cut short, so it was skipped", stacklevel=2)
            torn[json.loads(call[1]) if (call := _CALL.search(line)) else ""] = line
            continue
        for name in {"", entry.call} & torn.keys():
            start = torn.pop(name)
            if not (b',"policy"' in start and line.startswith(start)):  # only the time tells lines apart
                yield Entry(call=name, time=entry.time, policy=entry.policy, model=entry.model, note="gap")
        yield entry


def _lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, bytes]]:
    """Version 1 wrote a line straight on from a torn one, and a power cut can leave zeros."""
    try:
        with Path(path).open("rb") as file:
            for number, line in enumerate(file, 1):
                parts = _NEXT.split(line.removeprefix(BOM_UTF8))
                yield from ((number, part) for each in parts if (part := each.strip(b"\0 \t\r\n")))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error


def replay(path: str | os.PathLike[str], policy: Policy) -> Iterator[tuple[Entry, Verdict]]:
    """Each logged tool call, with what `policy` would have decided.

    Where the caller was never asked, later speech cannot count as an answer, so no question is opened.
    """
    guards: dict[str, Guard] = {}
    gaps, unknown_until = set[str](), -math.inf
    for entry in read(path):
        guard, logged = guards.setdefault(entry.call, Guard(policy)), entry.verdict
        if entry.note == "gap" and not entry.call:
            unknown_until = entry.time + UNKNOWN_GAP_SECONDS
        if entry.note == "gap" or entry.time <= unknown_until:
            gaps.add(entry.call)
        for event in entry.events:
            if not isinstance(event, Checked):
                guard.apply(event)
            elif logged is not None and entry.call in gaps:
                decision = logged.would or logged.decision
                yield entry, Verdict(decision=decision, tool=logged.tool, reason=AFTER_A_GAP)
            elif logged is not None:
                verdict = guard.preview(event)
                if verdict.allowed or not logged.allowed:
                    guard.check(event)
                yield entry, verdict


def totals(path: str | os.PathLike[str]) -> Totals:
    """How the logged questions really ended, whatever another policy would have done."""
    endings, last = Counter[tuple[str, Ending]](), dict[tuple[str, str], Outcome]()
    for entry in read(path):
        for outcome in entry.outcomes:
            endings[outcome.tool, outcome.ended] += 1
            last[entry.call, outcome.action] = outcome
    return Totals(
        endings, Counter(outcome.tool for outcome in last.values() if outcome.ended not in ("yes", "change"))
    )
