"""The verdict log: JSON Lines, a line a verdict or ended question, with the events since the line before."""

import os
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


class Entry(Record):
    version: Literal[1, 2] = 2
    call: str
    time: float  # Unix seconds
    policy: str
    model: str
    verdict: Verdict  # without its line to speak, which would hold the arguments
    events: list[Event]  # arguments are digests
    outcomes: list[Outcome] = []  # of the questions that have ended since the line before

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, line: Any) -> Any:
        if isinstance(line, dict) and line.get("version") == 1 and isinstance(line.get("events"), list):
            return line | {"events": [version1.event(event) for event in line["events"]]}
        return line


class Totals(NamedTuple):
    endings: Counter[tuple[str, Ending]]  # by tool
    prevented: Counter[
        str
    ]  # actions that the caller was asked about, that never ran, and were not just changed


def append(path: str | os.PathLike[str], entry: Entry) -> None:
    # One unbuffered write in append mode, so that calls and processes can share a file.
    with Path(path).open("ab", buffering=0) as file:
        file.write(entry.model_dump_json().encode() + b"\n")


def read(path: str | os.PathLike[str]) -> Iterator[Entry]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield Entry.model_validate_json(line)
                except ValidationError as error:
                    raise DataError(f"{path}, line {number}: not a verdict: {explain(error)}") from error
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not a verdict log, which is UTF-8 text") from error


def replay(path: str | os.PathLike[str], policy: Policy) -> Iterator[tuple[Entry, Verdict]]:
    """Each logged tool call, with what `policy` would have decided.

    Where the caller was never asked, later speech cannot count as an answer, so no question is opened.
    """
    guards: dict[str, Guard] = {}
    for entry in read(path):
        guard = guards.setdefault(entry.call, Guard(policy))
        for event in entry.events:
            if not isinstance(event, Checked):
                guard.apply(event)
                continue
            verdict = guard.preview(event)
            if verdict.allowed or not entry.verdict.allowed:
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
