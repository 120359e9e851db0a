"""The verdict log: JSON Lines, a line a verdict, each with the events since the line before."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from heedful.errors import DataError, explain
from heedful.guard.events import Checked, Event
from heedful.guard.policy import Policy
from heedful.guard.rules import Guard
from heedful.records import Record, Verdict


class Entry(Record):
    version: Literal[1] = 1
    call: str
    time: float  # Unix seconds
    policy: str
    model: str
    verdict: Verdict  # without its line to speak, which would hold the arguments
    events: list[Event]  # arguments are digests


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
